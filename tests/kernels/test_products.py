import itertools
from functools import partial

import pytest
import torch
from reference import assert_same_with_gradients
from torch.testing import assert_close

from torch_geometric_hmn.kernels import arrays, device_products, elementwise, products, segments
from torch_geometric_hmn.kernels.cpu import buffers, dense
from torch_geometric_hmn.kernels.wiring import Wiring
from torch_geometric_hmn.nn.activation import relu_dropout
from torch_geometric_hmn.operators import Hop, Term
from torch_geometric_hmn.operators.sparse_rows import SparseRows


@pytest.fixture(params=["loops", "torch", "chunks"])
def backend(request, monkeypatch):
    """Also runs, on the CPU, the code that other devices take."""
    if request.param != "loops":
        monkeypatch.setattr(arrays, "uses_loops", lambda tensor: False)
        monkeypatch.setattr(products, "_ON_CPU", products._ON_DEVICE)
    if request.param == "chunks":
        monkeypatch.setattr(device_products, "_has_csr", lambda x: False)
        monkeypatch.setattr(device_products, "_NUMBERS_AT_ONCE", 500)


def as_complex(parts):
    return parts[:, 0] + 1j * (parts[:, 1] if parts.size(1) == 2 else 0)


def random_hop(shape, count, parts, dtype=torch.float64, device="cpu", **flags):
    """Unsorted, with repeats and unused messages. Also its ``[targets, sources]`` matrix."""
    row, col = (torch.randint(size, (count,)).int().to(device) for size in shape)
    wiring = Wiring.between(row, col, shape).where((torch.rand(count) < 0.9).to(device))
    values = torch.randn(count, parts, dtype=dtype, device=device, requires_grad=True)
    entries = as_complex(values) * wiring.used
    full = entries.new_zeros(shape).index_put((row, col), entries, accumulate=True)
    hop = Hop(wiring, values.squeeze(1), is_complex=parts == 2, **flags)
    return hop, full.T if hop.is_reversed else full, values


@pytest.mark.parametrize("is_dense", [False, True])
@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize("parts", list(itertools.product([1, 2], repeat=3)), ids=str)
def test_real_and_complex_products(parts, is_reversed, is_dense, backend, device):
    matrix_parts, in_parts, out_parts = parts
    flags = {"is_reversed": is_reversed, "is_dense": is_dense and device.type == "cpu"}
    hop, full, values = random_hop((50, 40), 900, matrix_parts, device=device, **flags)
    sources, targets = hop.size
    shapes = (sources, in_parts, 3), (targets, min(in_parts, out_parts), 3), (3,)
    x, rows, bias = (torch.randn(shape).to(values).requires_grad_() for shape in shapes)
    for plus, added in ((rows, as_complex(rows)), (bias, bias)):
        out = hop.multiply(x, plus, out_parts=out_parts, scale=-0.7)
        expected = added - 0.7 * full @ as_complex(x)
        expected = torch.view_as_real(expected).transpose(1, 2)[:, :out_parts]
        assert_same_with_gradients(out, expected, [x, plus, values])
    back = hop.reversed().multiply(rows, out_parts=2)
    assert_close(as_complex(back), full.mH @ as_complex(rows))


@pytest.mark.parametrize("is_reversed", [False, True])
def test_heads_are_ranges_of_channels(is_reversed, backend, device):
    wiring = random_hop((30, 30), 200, 1, device=device)[0].wiring
    weight, x = (torch.randn(s).double().to(device).requires_grad_() for s in ((200, 4), (30, 12)))
    hop = Hop(wiring, weight, is_reversed=is_reversed)
    source, target = hop.ends
    messages = x[source] * (weight * wiring.used[:, None]).repeat_interleave(3, dim=1)
    expected = torch.zeros_like(x).index_add(0, target, messages)
    assert_same_with_gradients(hop.multiply(x), expected, [x, weight])


@pytest.mark.parametrize("channels", [0, 1, 7, 16, 100, 128, 300])
def test_any_width_in_float32(channels, backend):
    hop, full, _ = random_hop((40, 30), 120, 1, torch.float32)
    x = torch.randn(channels, 30).T
    assert_close(hop.multiply(x), full.real @ x, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("is_reversed", [False, True])
def test_second_derivatives_of_weights(is_reversed):
    hop, _, values = random_hop((3, 3), 8, 2)
    x = torch.randn(3, 2, 3, dtype=torch.float64, requires_grad=True)

    def product(x, values):
        return Hop(hop.wiring, values, True, is_reversed).multiply(x, out_parts=2, scale=0.5)

    assert torch.autograd.gradcheck(product, (x, values), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(product, (x, values))


def test_entries_outside_a_sparse_tensor_are_refused():
    matrix = torch.sparse_coo_tensor([[0], [9]], [1.0], (2, 2), check_invariants=False)
    with pytest.raises(ValueError, match="outside"):
        SparseRows.from_torch(matrix)


@pytest.mark.parametrize(
    "rows, width", [(1000, 90), (3001, 90), (3072, 90), (70_000, 90), (50, 5000)]
)
def test_large_linear_map(rows, width):
    x = torch.randn(rows, width, requires_grad=True)
    weight = (torch.randn(70, width) / width**0.5).requires_grad_()
    grad = torch.randn(rows, 70) / rows**0.5
    inputs = x, weight, torch.randn(70, requires_grad=True)
    outs = dense.linear(*inputs), x.double() @ weight.double().T + inputs[2]
    results = [(out.float(), *torch.autograd.grad(out, inputs, grad.to(out))) for out in outs]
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

    ptr, row, col, slot = arrays.coalesce(keys % 7, keys // 9, keys >= 0, (8, 6))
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


@pytest.mark.parametrize("channels", [3, 64, 256])
def test_two_hops_in_one_pass(channels):
    spread, full, _ = random_hop((30, 50), 400, 2)
    weights = spread.weight.detach(), torch.randn(400, 2).double()
    spread, gather = (
        Hop(spread.wiring, weights[0], True),
        Hop(spread.wiring, weights[1], True, True),
    )
    term = Term((gather, spread), is_real=True)
    there = as_complex(gather.multiply(torch.eye(30).double().unsqueeze(1), out_parts=2))
    matrix = (full.detach() @ there).real
    shapes = (30, channels), (30, channels), (channels,)
    x, rows, bias = (torch.randn(shape).double().requires_grad_() for shape in shapes)
    assert term.can_join
    for plus in (rows, bias):
        out = term.multiply_joined(x, plus, -0.5)
        assert_same_with_gradients(out, plus - 0.5 * matrix @ x, [x, plus])
    if channels == 3:
        run = partial(term.multiply_joined, scale=2.0)
        assert torch.autograd.gradcheck(run, (x, rows), check_forward_ad=True)
        assert torch.autograd.gradgradcheck(run, (x, rows))
