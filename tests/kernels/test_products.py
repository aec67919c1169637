import itertools

import pytest
import torch
from reference import assert_same_with_gradients
from torch.testing import assert_close

from torch_geometric_hmn.kernels import arrays, buffers, dense, elementwise, segments
from torch_geometric_hmn.kernels.pattern import Pattern
from torch_geometric_hmn.kernels.sparse import Matrix
from torch_geometric_hmn.nn.activation import relu_dropout


@pytest.fixture(params=["loops", "torch"])
def backend(request, monkeypatch):
    """Also runs, on the CPU, the code that other devices take."""
    if request.param == "torch":
        monkeypatch.setattr(arrays, "uses_loops", lambda tensor: False)


def as_complex(parts):
    return parts[:, 0] + 1j * (parts[:, 1] if parts.size(1) == 2 else 0)


def random_matrix(shape, density, parts, dtype=torch.float64, device="cpu"):
    index = (torch.rand(shape) < density).nonzero().T
    row, col = index[:, torch.randperm(index.size(1))].to(device)
    pattern, _ = Pattern.sorted(row, col, shape)
    values = torch.randn(len(row), parts, dtype=dtype, device=device, requires_grad=True)
    entries = as_complex(values)
    full = entries.new_zeros(shape).index_put(tuple(index.to(device)), entries)
    return Matrix(pattern, *(part.contiguous() for part in values.T)).by_density(), full, values


@pytest.mark.parametrize("density", [0.05, 0.7])
@pytest.mark.parametrize("parts", list(itertools.product([1, 2], repeat=3)), ids=str)
def test_real_and_complex_products(parts, density, backend, device):
    matrix_parts, in_parts, out_parts = parts
    matrix, full, values = random_matrix((150, 120), density, matrix_parts, device=device)
    assert (matrix.dense is not None) == (density > 0.5)
    shapes = (120, in_parts, 3), (150, min(in_parts, out_parts), 3), (3,)
    x, base, bias = (torch.randn(shape).to(values).requires_grad_() for shape in shapes)
    out = matrix.multiply(x, base, bias, out_parts=out_parts, scale=-0.7)
    expected = as_complex(base) + bias - 0.7 * full @ as_complex(x)
    expected = torch.view_as_real(expected).transpose(1, 2)[:, :out_parts]
    assert_same_with_gradients(out, expected, [x, base, bias, values])


@pytest.mark.parametrize("channels", [0, 1, 7, 16, 100, 128, 300])
def test_any_width_in_float32(channels):
    matrix, full, _ = random_matrix((400, 300), 0.1, 1, torch.float32)
    x = torch.randn(channels, 300).T
    assert_close(matrix @ x, full.real @ x, atol=1e-4, rtol=1e-4)


def test_second_derivatives_of_entries():
    matrix, _, values = random_matrix((4, 3), 0.6, 2)
    x = torch.randn(3, 2, 3, dtype=torch.float64, requires_grad=True)

    def product(x, values):
        return Matrix(matrix.pattern, *values.T.contiguous()).multiply(x, out_parts=2)

    assert torch.autograd.gradcheck(product, (x, values), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(product, (x, values))


def test_entries_outside_a_sparse_tensor_are_refused():
    matrix = torch.sparse_coo_tensor([[0], [9]], [1.0], (2, 2), check_invariants=False)
    with pytest.raises(ValueError, match="outside"):
        Matrix.from_torch(matrix)


@pytest.mark.parametrize("rows", [3000, 70_000])
def test_large_linear_map(rows):
    x, weight = torch.randn(rows, 90, requires_grad=True), torch.randn(70, 90, requires_grad=True)
    grad = torch.randn(rows, 70) / rows**0.5
    outs = dense.linear(x, weight), x.double() @ weight.double().T
    results = [(out.float(), *torch.autograd.grad(out, [x, weight], grad.to(out))) for out in outs]
    assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shape", [(16, 3001), (700, 50), (300, 2, 77), (300, 77, 2), (9000, 2, 2)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_transposed(shape, dtype):
    x = torch.randn(shape, dtype=dtype, requires_grad=True)
    assert elementwise.transposed(x).is_contiguous()
    assert_same_with_gradients(elementwise.transposed(x), x.mT, [x])


@pytest.mark.parametrize("parts", [1, 2])
def test_fused_relu_and_dropout(parts):
    x = torch.randint(-2, 3, (2000, parts, 50)).float().requires_grad_()
    z = as_complex(x.detach())
    active = ((z.real > 0) | ((z.real == 0) & (z.imag < 0)))[:, None]
    assert_same_with_gradients(relu_dropout(x, 0.3, training=False), x * active, [x])
    out = relu_dropout(x, 0.3, training=True)
    kept = (out != 0).any(1, keepdim=True)
    assert_same_with_gradients(out, x * active * kept / 0.7, [x])
    assert kept.sum() / active.sum() == pytest.approx(0.7, abs=0.01)


def test_dropout_draws_are_independent_and_repeatable():
    def draw(seed):
        torch.manual_seed(seed)
        return relu_dropout(torch.ones(20_000, 1, 32), 0.5, training=True)[:, 0]

    first = draw(0)
    assert torch.equal(first, draw(0))
    columns = torch.cat([first, first.roll(1, 0), draw(1)], dim=1)
    assert (torch.corrcoef(columns.T) - torch.eye(96)).abs().max() < 0.04


def test_gather_and_grouping(backend):
    keys, values = torch.randint(50, (100_000,), dtype=torch.int32), torch.randn(50)
    assert_close(segments.take(values, keys), values[keys])
    ptr, order = arrays.group(keys, 52)
    assert_close(order.long(), keys.argsort(stable=True))
    assert_close(arrays.row_ids(ptr, len(keys)), keys.sort().values)

    ptr, row, col, slot = arrays.coalesce(keys % 7, keys // 9, (8, 6))
    pairs, inverse = torch.stack([keys % 7, keys // 9]).unique(dim=1, return_inverse=True)
    assert_close((torch.stack([row, col]), slot.long()), (pairs, inverse))
    assert_close(ptr.diff().long(), row.bincount(minlength=8))


def test_a_buffer_is_reused_only_after_its_last_view_is_gone():
    like = torch.empty(0)
    first = buffers.empty((3_000_000,), like).fill_(1)
    address, view = first.data_ptr(), first[5:].numpy()
    del first
    other = buffers.empty((3_000_000,), like).fill_(2)
    assert other.data_ptr() != address and (view == 1).all()
    del view
    assert buffers.empty((2_999_000,), like).data_ptr() == address
