import os
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import torch
from torch_geometric import transforms as T

from torch_geometric_hmn import transforms
from torch_geometric_hmn.datasets.transform_key import transform_key


def written(source, **names):
    """The ``f`` of a user's script."""
    exec(source, names)
    return names["f"]


def config(k):
    module = ModuleType("config")
    module.k = k
    return module


def middle(k):
    return torch.zeros(5000).index_fill_(0, torch.tensor(2500), k)


KINDS = {
    "hidden argument": lambda k: T.RandomNodeSplit(num_test=k),
    "ours": lambda k: transforms.KNNHypergraph(k),
    "compose": lambda k: T.Compose([T.NormalizeFeatures(), T.RandomNodeSplit(num_val=k)]),
    "partial": lambda k: partial(lambda data, by: data, by=middle(k)),
    "sparse": lambda k: partial(print, middle(k).view(50, 100).to_sparse_csr()),
    "array": lambda k: partial(print, middle(k).numpy()),
    "method": lambda k: T.RandomNodeSplit(num_test=k).forward,
    "closure": lambda k: lambda data: data.x * k,
    "keyword default": lambda k: lambda data, *, by=k: data,
    "generator": lambda k: partial(
        print, torch.Generator().manual_seed(k), np.random.default_rng(0)
    ),
    "module": lambda k: torch.nn.Sequential(torch.nn.LeakyReLU(k), torch.nn.LayerNorm(2)),
    "global": lambda k: written("f = lambda d: [K for _ in d]", K=k),
    "helper": lambda k: written(f"def g(d): return {k} + g(d)\nf = lambda d: g(d)"),
    "cached": lambda k: written(f"import functools\nf = functools.cache(lambda d: {k})"),
    "decorated": lambda k: written(f"import torch\nf = torch.no_grad()(lambda d: {k})"),
    "library call": lambda k: written(f"import torch\nf = lambda d: torch.nn.functional.pad({k})"),
    "settings module": lambda k: written("f = lambda d: config.k", config=config(k)),
    "class body": lambda k: written(f"class C:\n def __call__(self, d): return {k}\nf = C()"),
    "subclass": lambda k: type("C", (T.BaseTransform,), {"k": k, "forward": lambda s, d: s.k})(),
    "dataclass": lambda k: written(
        f"import dataclasses\n@dataclasses.dataclass\nclass C:\n k: int\nf = C({k})"
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_key_follows_the_contents(kind):
    first, same, other = (transform_key(KINDS[kind](k)) for k in (1, 1, 2))
    assert first and other and first == same != other


@pytest.mark.parametrize(
    "transform",
    [
        partial(print, threading.Lock()),
        partial(print, Path("file")),
        lambda data: np.load("file"),
        written("def f(d):\n import config\n return config.k"),
        written("f = lambda d: getattr(config, 'k')", config=config(1)),
    ],
)
def test_what_cannot_be_told_has_no_key(transform):
    assert transform_key(transform) is None


def test_the_key_is_the_same_in_every_process():
    script = (
        "from torch_geometric_hmn.datasets.transform_key import *; K = set('abcdefgh');"
        "print(transform_key(lambda d: d in {'x', 'y', 'z'} and K and torch.ones(1)))"
    )
    keys = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": s}
        )
        for s in "12"
    }
    assert len(keys) == 1 and len(keys.pop().strip()) == 64
