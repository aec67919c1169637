"""``Incidence.aggregate`` against gather and scatter, at once and in blocks."""

import pytest
import torch
import torch.nn.functional as F
from reference import assert_same_with_gradients, random_hypergraph, randomized
from torch.autograd import forward_ad
from torch.func import functional_call
from torch.nn import BatchNorm1d, Dropout, Embedding, LayerNorm, LazyLinear, Linear, ReLU, Tanh
from torch.nn.utils import parametrize
from torch.nn.utils.parametrizations import weight_norm
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.utils import scatter

from torch_geometric_hmn.kernels.cpu.dense import QuickLinear
from torch_geometric_hmn.nn import HGNNConv, HypergraphLayer
from torch_geometric_hmn.operators import Incidence, aggregate

INDEX = random_hypergraph(0, size=60)["hyperedge_index"]
INCIDENCE = Incidence(INDEX, num_nodes=12, num_edges=9)


@pytest.fixture(params=[1000, 7], ids=["at once", "in blocks"], autouse=True)
def block_size(request, monkeypatch):
    monkeypatch.setattr(aggregate, "_block_size", lambda tables: request.param)
    return request.param


class Joined(torch.nn.Sequential):
    def forward(self, *rows):
        return super().forward(torch.cat(rows, dim=1))


def perceptron(width=5):
    return randomized(Joined(Linear(width, 6), Tanh(), LayerNorm(6), Linear(6, 4)))


def features(device="cpu"):
    shapes = (12, 3), (9, 2), (60, 1)
    return [torch.randn(shape).double().to(device).requires_grad_() for shape in shapes]


def scattered(message, x, e, to="node", reduce="sum", *attr):
    index = INDEX.to(x.device)
    target, count = (index[0], 12) if to == "node" else (index[1], 9)
    return scatter(message(x[index[0]], e[index[1]], *attr), target, 0, count, reduce)


@pytest.mark.parametrize("to", ["node", "hyperedge"])
@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
@pytest.mark.parametrize("has_attr", [False, True])
def test_values_and_gradients(to, reduce, has_attr, device):
    message, (x, e, attr) = perceptron(5 + has_attr).to(device), features(device)
    more = [attr] if has_attr else []
    out = INCIDENCE.to(device).aggregate(message, x, e, to, reduce, *more)
    expected = scattered(message, x, e, to, reduce, *more)
    assert_same_with_gradients(out, expected, [x, e, *more, *message.parameters()])
    with torch.inference_mode():
        assert_close(INCIDENCE.to(device).aggregate(message, x, e, to, reduce, *more), expected)


def test_large_blocks_take_the_compiled_loops(monkeypatch):
    monkeypatch.undo()
    index = random_hypergraph(1, 500, 300, 20_000)["hyperedge_index"]
    message, sizes = Joined(Linear(256, 64), Tanh(), Linear(64, 8)), []
    message.register_forward_hook(lambda module, rows, out: sizes.append(len(out)))
    x, e = torch.randn(500, 128, requires_grad=True), torch.randn(300, 128)
    out = Incidence(index, num_nodes=500, num_edges=300).aggregate(message, x, e, reduce="mean")
    found = torch.autograd.grad(out.square().sum(), [x, *message.parameters()])
    assert max(sizes) == 4000
    expected = scatter(message(x[index[0]], e[index[1]]), index[0], 0, 500, "mean")
    wanted = torch.autograd.grad(expected.square().sum(), [x, *message.parameters()])
    assert_close((out, found), (expected, wanted), atol=1e-3, rtol=1e-3)


def test_the_first_of_equal_messages_gets_the_gradient():
    attr = torch.ones(60, 1, requires_grad=True)
    x, e = torch.zeros(12, 1), torch.zeros(9, 1)
    INCIDENCE.aggregate(lambda x, e, a: a, x, e, "hyperedge", "max", attr).sum().backward()
    firsts = {INDEX[1].tolist().index(hyperedge) for hyperedge in INDEX[1].tolist()}
    assert attr.grad.view(-1).tolist() == [float(place in firsts) for place in range(60)]


def test_shared_weights_and_second_derivatives():
    message, (x, e, _) = randomized(Joined(Linear(5, 3), Tanh())), features()
    results = []
    for step in (INCIDENCE.aggregate, scattered):
        out = step(message, step(message, x, e), e)
        (slope,) = torch.autograd.grad(out.square().sum(), x, create_graph=True)
        results.append(torch.autograd.grad(slope.square().sum(), [x, e, *message.parameters()]))
    assert_close(*results)


def test_dropout_draws_the_same_numbers_in_both_passes(device):
    incidence, (x, e, _) = INCIDENCE.to(device), features(device)
    message = randomized(Joined(Linear(5, 4, bias=False), Dropout(0.5))).to(device)
    out = incidence.aggregate(message, x, e)
    assert not torch.allclose(out, incidence.aggregate(message, x, e))
    state = torch.get_rng_state()
    message.eval()
    out.sum().backward()
    assert not message[1].training
    assert torch.equal(torch.get_rng_state(), state)
    # The result is linear in the weight, so with the same mask its gradient gives it back.
    assert_close((message[0].weight * message[0].weight.grad).sum(), out.sum())


def test_autocast(device):
    message, incidence = perceptron().float().to(device), INCIDENCE.to(device)
    x, e, _ = (rows.detach().float().requires_grad_() for rows in features(device))
    with torch.autocast(torch.device(device).type, torch.bfloat16):
        out, expected = incidence.aggregate(message, x, e), scattered(message, x, e)
    assert out.dtype == expected.dtype
    grads = [torch.autograd.grad(result.sum(), [x, e]) for result in (out, expected)]
    assert_close((out, grads[0]), (expected, grads[1]), atol=0.2, rtol=0.05)


def test_messages_as_people_write_them():
    class Typed(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.kinds, self.lin, self.unused = Embedding(3, 3), LazyLinear(6), Linear(1, 1)
            self.frozen, self.act = Linear(2, 3).requires_grad_(False), ReLU(inplace=True)

        def forward(self, x, e, kind):
            return self.lin(self.act(x) * self.kinds(kind) + self.frozen(e)).view(-1, 2, 3)

    message, (x, e, _), kind = Typed().double(), features(), torch.randint(3, (60,))
    before = x.detach().clone()
    out = INCIDENCE.aggregate(message, x, e, incidence_attr=kind)
    expected = scattered(message, x, e, "node", "sum", kind)
    assert_same_with_gradients(out, expected, [x, e, message.kinds.weight, message.lin.weight])
    out.sum().backward()
    assert message.unused.weight.grad is None and torch.equal(x, before)


class Layer(HypergraphLayer):
    def __init__(self):
        super().__init__()
        self.mlp = perceptron(6)

    def forward(self, x, index):
        incidence = self.incidence(x, index, num_edges=9)
        return incidence.aggregate(self.mlp, x, self.send(incidence.hop("hyperedge"), x))


def test_an_explainers_mask_scales_each_message():
    layer, x = Layer(), features()[0]
    mask = torch.rand(60, dtype=torch.float64, requires_grad=True)
    set_masks(layer, mask, INDEX, apply_sigmoid=True)
    scale = mask.sigmoid().unsqueeze(1)
    e = scatter(scale * x[INDEX[0]], INDEX[1], 0, 9)
    expected = scattered(lambda *rows: scale * layer.mlp(*rows), x, e)
    assert_same_with_gradients(layer(x, INDEX), expected, [x, mask])


def test_a_mask_that_would_miss_it_raises():
    class Beside(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = HGNNConv(3, 3)

        def forward(self, x):
            return self.conv(INCIDENCE.aggregate(torch.mul, x, x[:9]), INDEX)

    model = Beside()
    set_masks(model, torch.ones(60), INDEX)
    with pytest.raises(ValueError, match="forward method of a HypergraphLayer"):
        model(torch.randn(12, 3))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_export_compile_and_func():
    layer, x = Layer(), features()[0]
    expected = layer(x, INDEX)
    assert_close(torch.export.export(layer, (x.detach(), INDEX)).module()(x, INDEX), expected)
    assert_close(torch.compile(layer, backend="eager")(x, INDEX), expected)
    slope = torch.func.grad(lambda x: layer(x, INDEX).square().sum())(x)
    assert_close(slope, torch.autograd.grad(expected.square().sum(), x)[0])

    doubled = {name: 2 * tensor for name, tensor in layer.named_parameters()}
    out = functional_call(layer, doubled, (x, INDEX))
    own = {name.removeprefix("mlp."): tensor for name, tensor in doubled.items()}
    e = scatter(x[INDEX[0]], INDEX[1], 0, 9)
    expected = scattered(lambda *rows: functional_call(layer.mlp, own, rows), x, e)
    assert_same_with_gradients(out, expected, list(layer.parameters()))


@pytest.mark.parametrize(
    "message",
    [
        lambda x, e: x.softmax(0),
        lambda x, e: x - x.mean(0).detach(),
        lambda x, e: e / e.max(),
        lambda x, e: x.roll(1, 0),
        lambda x, e: x / len(x),
        lambda x, e: x * torch.arange(len(x)).unsqueeze(1),
        lambda x, e: torch.cat([x.detach().softmax(0), torch.full_like(e, 2024.0)], dim=1),
        lambda x, e: (x + x.softmax(0)).bfloat16(),
        lambda x, e: torch.dropout(x.softmax(0), 0.1, True),
        Joined(Dropout(0.1), BatchNorm1d(5, track_running_stats=False)).double(),
    ],
)
def test_a_message_that_mixes_rows_raises(message):
    with pytest.raises(ValueError, match="mixes rows"):
        INCIDENCE.aggregate(message, *features()[:2])


def test_a_gate_that_hid_the_mixing_opens():
    class Gated(torch.nn.Module):
        gate = 0.0

        def forward(self, x, e):
            return x + self.gate * x.softmax(0)

    message = Gated()
    INCIDENCE.aggregate(message, *features()[:2])
    message.gate = 0.1
    for _ in range(2):
        with pytest.raises(ValueError, match="mixes rows"):
            INCIDENCE.aggregate(message, *features()[:2])


def test_random_numbers_are_no_mixing():
    assert INCIDENCE.aggregate(Joined(torch.nn.RReLU()), *features()[:2]).shape == (12, 5)


def test_shared_modules_and_parameters_that_are_edited():
    class Clamped(Linear):
        def forward(self, x):
            with torch.no_grad():
                self.weight.clamp_(-10, 10)
            return super().forward(x)

    act, tied, (x, e, _) = torch.nn.PReLU(), Linear(5, 5), features()
    message = Joined(Linear(5, 5), act, Clamped(5, 5), act, tied).double()
    tied.weight = message[0].weight
    parameters = list(message.parameters())
    found = torch.autograd.grad(INCIDENCE.aggregate(message, x, e).square().sum(), parameters)
    assert_close(found, torch.autograd.grad(scattered(message, x, e).square().sum(), parameters))


def test_a_cached_parametrisation_raises():
    message = Joined(weight_norm(Linear(5, 4))).double()
    with parametrize.cached(), pytest.raises(ValueError, match="would miss its gradient"):
        INCIDENCE.aggregate(message, *features()[:2])


def test_within_a_checkpoint():
    message, (x, e, _) = perceptron(), features()
    for _ in range(2):  # of its calls, only some try the message
        out = checkpoint(INCIDENCE.aggregate, message, x, e, use_reentrant=False)
        assert_same_with_gradients(out, scattered(message, x, e), [x, *message.parameters()])


def test_forward_mode():
    message, (x, e, _), tangent = perceptron(), features(), torch.randn(12, 3).double()
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x.detach(), tangent)
        results = INCIDENCE.aggregate(message, dual, e), scattered(message, dual, e)
        assert_close(*(forward_ad.unpack_dual(out).tangent for out in results))


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
@pytest.mark.parametrize("rows", [128, 1])
def test_unusual_linear_maps_are_as_in_torch(dtype, rows):
    x, weight = (torch.randn(n, 129, dtype=dtype, requires_grad=True) for n in (1100, 128))
    arguments = x[:, 1:], weight[:, 1:], weight[:rows, 0]
    with QuickLinear():
        found = F.linear(*arguments)
    results = [found, F.linear(*arguments)]
    grads = [torch.autograd.grad(out.abs().mean(), [x, weight]) for out in results]
    assert_close((results[0], grads[0]), (results[1], grads[1]), atol=1e-4, rtol=1e-3)


def test_batch_norm_is_refused_in_training_and_left_as_it_was():
    message, (x, e, _) = Joined(BatchNorm1d(5)).double(), features()
    with pytest.raises(ValueError, match="batch norm in training"):
        INCIDENCE.aggregate(message, x, e)
    assert not message[0].running_mean.any() and message[0].num_batches_tracked == 0
    assert_close(INCIDENCE.aggregate(message.eval(), x, e), scattered(message, x, e))


def test_a_message_with_a_state_raises():
    class Counting(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("seen", torch.zeros(3))

        def forward(self, x, e):
            self.seen += x.detach().sum(0)
            return x

    with pytest.raises(ValueError, match="changes its buffer 'seen'"):
        INCIDENCE.aggregate(Counting(), *features()[:2])


def test_a_learned_tensor_outside_the_message_raises():
    message, (x, e, _) = perceptron(), features()
    with pytest.raises(ValueError, match="would miss its gradient"):
        INCIDENCE.aggregate(lambda *rows: message(*rows), x, e)
    with torch.no_grad():
        out = INCIDENCE.aggregate(lambda *rows: message(*rows), x, e)
    assert_close(out, scattered(message, x, e))


@pytest.mark.parametrize("block_size", [7], indirect=True)
def test_a_message_that_changes_between_the_passes_raises():
    message = Joined(Linear(5, 4), Dropout(0.5)).double()
    out = INCIDENCE.aggregate(message, *features()[:2])
    message[1].p = 0.0
    with pytest.raises(RuntimeError, match="gives other numbers"):
        out.sum().backward()


@pytest.mark.parametrize(
    "change, text",
    [
        ({"e": torch.zeros(12, 2)}, "'e' has 12 rows on cpu, but there are 9 hyperedges"),
        ({"x": torch.zeros(9, 2)}, "'x' has 9 rows on cpu, but there are 12 nodes"),
        ({"incidence_attr": torch.zeros(9)}, "'incidence_attr' has 9 rows"),
        ({"e": None}, "'e' must be a dense tensor"),
        ({"to": "edge"}, "Use 'node' or 'hyperedge'"),
        ({"reduce": "min"}, "Use 'sum', 'mean' or 'max'"),
        ({"message": lambda x, e: x.sum(0)}, "one real row for each row"),
        ({"message": lambda x, e: (x, e)}, "returned tuple"),
    ],
)
def test_bad_input(change, text):
    arguments = {"message": torch.mul, "x": torch.zeros(12, 2), "e": torch.zeros(9, 2)}
    with pytest.raises(ValueError, match=text):
        INCIDENCE.aggregate(**arguments | change)


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_no_incidences(reduce):
    empty, (x, e, _) = Incidence(INDEX[:, :0], num_nodes=12, num_edges=9), features()
    assert_close(empty.aggregate(perceptron(), x, e, reduce=reduce), torch.zeros(12, 4).double())


def test_degree():
    assert INCIDENCE.degree("node").tolist() == INDEX[0].bincount(minlength=12).tolist()
    assert INCIDENCE.degree("hyperedge").tolist() == INDEX[1].bincount(minlength=9).tolist()
