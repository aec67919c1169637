"""Results stay right when something that is not promised to us goes missing or changes."""

import numba
import pytest
import torch

from torch_geometric_hmn.kernels.cpu import dense
from torch_geometric_hmn.kernels.cpu.jit import kernel


def missing(a, b, bias=None):
    raise AttributeError("no such operation")


@pytest.mark.parametrize(
    "product", [dense._onednn_product, missing, lambda a, b, bias=None: a @ b + 1]
)
def test_dense_products_whatever_became_of_onednn(product, monkeypatch):
    monkeypatch.setattr(dense, "_onednn_product", product)
    monkeypatch.setattr(dense, "_onednn_works", dense._onednn_works.__wrapped__)
    x, weight = (torch.randint(-3, 4, (rows, 128)).float().requires_grad_() for rows in (1100, 128))
    actual, expected = dense.linear(x, weight), x @ weight.T
    assert actual.equal(expected)
    grads = [torch.autograd.grad(out, [x, weight], x.detach()) for out in (actual, expected)]
    assert all(map(torch.equal, *grads))


def doubled(value):
    return 2 * value


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", ["cut off", "not writable"])
def test_a_damaged_cache_is_compiled_again(suffix, damage, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert kernel(doubled)(2) == 4
    (file,) = tmp_path.rglob(f"*.{suffix}")
    if damage == "cut off":
        file.write_bytes(file.read_bytes()[:40])
    else:
        file.unlink()
        file.mkdir()
    assert kernel(doubled)(3) == 6
