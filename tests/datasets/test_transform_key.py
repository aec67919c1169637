from functools import partial

import pytest
import torch
from torch_geometric import transforms as T

from torch_geometric_hmn import transforms
from torch_geometric_hmn.datasets.transform_key import transform_key

KNOWN = {
    "an argument that the repr hides": lambda k: T.RandomNodeSplit(num_test=k),
    "ours": lambda k: transforms.KNNHypergraph(k),
    "compose": lambda k: T.Compose([T.NormalizeFeatures(), T.RandomNodeSplit(num_val=k)]),
    "one name in two packages": lambda k: (T, transforms)[k - 1].RemoveIsolatedNodes(),
    "a count or a share": lambda k: T.RandomNodeSplit(num_test=(1, 1.0)[k - 1]),
}


@pytest.mark.parametrize("kind", KNOWN)
def test_the_key_follows_the_settings(kind):
    first, same, other = (transform_key(KNOWN[kind](k)) for k in (1, 1, 2))
    assert first and other and first == same != other


@pytest.mark.parametrize(
    "transform",
    [
        lambda data: data,
        partial(print),
        T.RandomNodeSplit().forward,
        type("Compose", (T.Compose,), {})([]),
        T.Compose([T.NormalizeFeatures(), print]),
        T.LinearTransformation(torch.eye(2)),
    ],
)
def test_what_cannot_be_described_in_full_has_no_key(transform):
    assert transform_key(transform) is None
