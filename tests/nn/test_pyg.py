"""The layers inside what PyG and torch users already do."""

import copy
import pickle
from functools import partial

import pytest
import reference
import torch
from reference import (
    MORE_HYPEREDGES_THAN_NODES,
    WORKED,
    assert_same_with_gradients,
    layer_arguments,
    random_hypergraph,
    randomized,
)
from torch.testing import assert_close
from torch_geometric.data import InMemoryDataset
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.loader import DataLoader
from torch_geometric.nn import Sequential, global_mean_pool
from torch_geometric.transforms import Compose, NormalizeFeatures
from torch_geometric.utils import get_embeddings

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.nn import (
    HGNN,
    ChargeMatrix,
    HGNNConv,
    HypergraphLayer,
    HyperMagConv,
    HyperMagNet,
    LearnableCharge,
)
from torch_geometric_hmn.nn.conv import unigin_conv
from torch_geometric_hmn.operators import HGNNOperator, MagneticOperator, Walk
from torch_geometric_hmn.transforms import MagneticLaplacian

MODELS = {
    "HGNN": lambda **kw: HGNN(3, 4, 2, 2, **kw),
    "exact": lambda **kw: HyperMagNet(3, 4, 2, 2, **kw),
    "bounded": lambda **kw: HyperMagNet(3, 4, 2, 2, tolerance=0.05, **kw),
}
every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def examples():
    weights = {
        "hyperedge_weight": torch.rand(5).double(),
        "incidence_weight": torch.rand(10).double(),
    }
    graphs = [{**MORE_HYPEREDGES_THAN_NODES, **weights}, WORKED, *map(random_hypergraph, range(3))]
    return [IncidenceData(torch.rand(g["num_nodes"], 3).double(), **g) for g in graphs]


def run(model, data):
    return model(
        data.x, data.hyperedge_index, data.hyperedge_weight, incidence_weight=data.incidence_weight
    )


@every_model
def test_pooled_batches_equal_separate_runs(make):
    model, items = randomized(make(cached=True)), examples()
    batches = DataLoader(items, batch_size=3)
    pooled = torch.cat([global_mean_pool(run(model, batch), batch.batch) for batch in batches])
    assert_close(pooled, torch.stack([run(model, item).mean(0) for item in items]))


class Examples(InMemoryDataset):
    processed_file_names = ["data.pt"]

    def __init__(self, root, items, **kwargs):
        self.items = items
        super().__init__(str(root), log=False, **kwargs)
        self.load(self.processed_paths[0])

    def process(self):
        prepare = self.pre_transform or (lambda data: data)
        self.save([prepare(item) for item in self.items], self.processed_paths[0])


@pytest.mark.parametrize("tolerance", [0.0, 0.05])
@pytest.mark.parametrize("stage", ["pre_transform", "transform"])
def test_datasets_reload_and_load_in_forked_workers(stage, tolerance, tmp_path):
    items, model = examples(), randomized(HyperMagNet(3, 4, 2, 2, q=0.1, tolerance=tolerance))
    transform = Compose([NormalizeFeatures(), MagneticLaplacian(0.1, tolerance=tolerance)])
    expected = torch.cat([run(model, NormalizeFeatures()(item)) for item in items])
    # Threads that have already run in the parent are what breaks forked workers.
    MagneticOperator.from_incidence(**random_hypergraph(0, 2000, 500, 20_000))
    Examples(tmp_path, items, **{stage: transform})
    reloaded = Examples(tmp_path, None, **{stage: transform})
    loader = DataLoader(reloaded, batch_size=2, num_workers=2, multiprocessing_context="fork")
    assert_close(torch.cat([model(batch.x, batch.operator()) for batch in loader]), expected)


def test_a_stale_pre_transform_is_noticed(tmp_path):
    Examples(tmp_path, examples(), pre_transform=MagneticLaplacian(0.1))
    with pytest.warns(UserWarning, match="pre_transform"):
        Examples(tmp_path, None, pre_transform=MagneticLaplacian(0.2))


def test_sequential():
    first, second = HyperMagConv(3, 4), HGNNConv(4, 2)
    signature = "x, index, weight -> x"
    layers = [(first, signature), torch.nn.ReLU(inplace=True), (second, signature)]
    model, x = randomized(Sequential("x, index, weight", layers)), torch.randn(5, 3).double()
    graph = {**WORKED, "incidence_weight": None}
    hidden = reference.magnetic_layer(first, x, reference.laplacian(graph)).relu()
    expected = reference.hgnn(graph) @ hidden @ second.lin.weight.T + second.bias
    actual = model(x, graph["hyperedge_index"], graph["hyperedge_weight"])
    assert_same_with_gradients(actual, expected, list(model.parameters()))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_copies_of_a_used_model(clone):
    model, data = HyperMagNet(-1, 4, 2, 2, q=ChargeMatrix(), cached=True).double(), examples()[1]
    run(model, data).sum().backward()
    assert_close(run(clone(randomized(model)), data), run(model, data))


@every_model
def test_a_cache_filled_in_inference_mode_still_trains(make):
    model, data = randomized(make(cached=True)), examples()[2]
    fresh = copy.deepcopy(model)
    with torch.inference_mode():
        inferred = run(model, data.clone())
    outs = [run(module, data) for module in (model, fresh)]
    assert_close(inferred, outs[1])
    assert_close(
        *(torch.autograd.grad(o.sum(), m.parameters()) for o, m in zip(outs, (model, fresh)))
    )


@pytest.mark.parametrize(
    "make", [*MODELS.values(), lambda: HyperMagConv(3, 2, LearnableCharge(), output="complex")]
)
def test_bfloat16_autocast(make, device):
    model, data = make().to(device), examples()[2].to(device)
    data.x = data.x.float()
    with torch.autocast(device.type, torch.bfloat16):
        rough = run(model, data)
    exact = run(model, data)
    assert_close(rough.to(exact.dtype), exact, atol=0.03, rtol=0.03)
    grads = [torch.autograd.grad(out.real.mean(), model.parameters()) for out in (rough, exact)]
    assert_close(*grads, atol=0.05, rtol=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_a_mask_scales_each_incidence_after_normalising(seed):
    graph, x = random_hypergraph(seed), torch.randn(12, 3).double()
    per_membership = torch.rand(12, 9).double().requires_grad_()
    mask = per_membership[tuple(graph["hyperedge_index"])]
    magnetic, hgnn = randomized(HyperMagConv(3, 2)), randomized(HGNNConv(3, 2, cached=True))
    expected = [
        reference.magnetic_layer(magnetic, x, reference.laplacian(graph, mask=per_membership)),
        reference.hgnn(graph, mask=per_membership) @ x @ hgnn.lin.weight.T + hgnn.bias,
    ]
    for conv, value in zip([magnetic, hgnn], expected):
        set_masks(conv, mask, graph["hyperedge_index"], apply_sigmoid=False)
        assert_same_with_gradients(conv(x, **layer_arguments(graph)), value, [per_membership])


@pytest.mark.parametrize("kind", [HGNN, HyperMagNet])
def test_explainer_finds_a_planted_cause(kind):
    # Node 7 k has two hyperedges of four; its class is whether node 7 k + 1 is marked.
    sets = [[7 * k, *range(7 * k + s, 7 * k + s + 3)] for k in range(20) for s in (1, 4)]
    index, y = IncidenceData.from_sets(sets).hyperedge_index, torch.arange(20) % 2
    x = torch.zeros(140, 1)
    x[1::7, 0] = 4.0 * y
    model = kind(1, 8, 1, 2, cached=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    for _ in range(80):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x, index)[::7], y).backward()
        optimizer.step()
    before = model(x, index)
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(model, GNNExplainer(60, 0.05), "model", config, edge_mask_type="object")
    mask = explainer(x, index, index=7).edge_mask
    assert sorted(index[:, mask.topk(2).indices].T.tolist()) == [[7, 2], [8, 2]]
    assert_close(model(x, index), before)


COMPILED = {
    "HGNN": (lambda: HGNN(3, 4, 2, 2), HGNNOperator, {}),
    "real output": (lambda: HyperMagConv(3, 2), MagneticOperator, {}),
    "bounded, learned q": (
        lambda: HyperMagNet(3, 4, 2, 2, q=LearnableCharge()),
        MagneticOperator,
        {"tolerance": 0.05, "q_max": 0.5},
    ),
    "learned Q": (lambda: HyperMagNet(3, 4, 2, 2, q=ChargeMatrix()), MagneticOperator, {}),
}


@pytest.mark.parametrize(
    "name, backend",
    [*((name, "aot_eager") for name in COMPILED), ("bounded, learned q", "inductor")],
)
def test_compiles_as_one_graph(name, backend):
    torch.compiler.reset()
    make, kind, settings = COMPILED[name]
    model, x = make().double(), torch.randn(140, 3).double().requires_grad_()
    for seed in range(1 if name == "learned Q" or backend == "inductor" else 2):
        operator = kind.from_incidence(**random_hypergraph(seed, 140, 6, 400), **settings)
        if name == "learned Q":
            model(x, operator)  # sizes Q
        actual = torch.compile(model, fullgraph=True, backend=backend)(x, operator)
        expected = model(x, operator)
        assert_close(actual, expected)
        inputs = [x, *model.parameters()]
        assert_close(*(torch.autograd.grad(out.sum(), inputs) for out in (actual, expected)))


@every_model
def test_compiles_around_the_build_without_an_operator(make):
    torch.compiler.reset()
    model, data = randomized(make(cached=True)), examples()[2]
    assert_close(run(torch.compile(model, backend="aot_eager"), data), run(model, data))


@pytest.mark.parametrize("make", [MODELS["HGNN"], lambda: MODELS["exact"](q=LearnableCharge(0.1))])
def test_get_embeddings_sees_each_layer(make):
    model, x, index = make(), torch.randn(5, 3), WORKED["hyperedge_index"]
    first, _ = get_embeddings(model, x, index)
    assert_close(first, model.convs[0](x, index))
    expected = model(x, index)
    model.convs[1].register_forward_hook(lambda *_: None)
    assert_close(model(x, index), expected)


OPERATORS = {
    "HGNN": HGNNOperator.from_incidence,
    "HGNN, used once": partial(HGNNOperator.from_incidence, reuse=False),
    "exact": MagneticOperator.from_incidence,
    "step": partial(MagneticOperator.from_incidence, phase="step", reuse=False),
    "walk": lambda **graph: Walk.from_incidence(**graph).operator(),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operators_product_compiles(name):
    torch.compiler.reset()
    operator, x = OPERATORS[name](**WORKED), torch.randn(5, 3).double()
    assert_close(torch.compile(lambda x: operator @ x, backend="aot_eager")(x), operator @ x)


class OwnLayer(HypergraphLayer):
    def forward(self, x, hyperedge_index):
        up, down = self.incidence(x, hyperedge_index).derived(unigin_conv.hops).hops
        return self.send(down, self.send(up, x).tanh(), add=x)


@pytest.mark.parametrize("prebuilt", [False, True])
def test_traced_hops_with_dynamic_shapes(prebuilt):
    torch.compiler.reset()
    layer = HGNNConv(3, 3).double() if prebuilt else OwnLayer()
    compiled = torch.compile(layer, dynamic=True, backend="aot_eager")
    for seed, size in enumerate((12, 20)):
        index = random_hypergraph(seed, size)["hyperedge_index"]
        graph = OPERATORS["HGNN, used once"](index, num_nodes=size) if prebuilt else index
        x = torch.randn(size, 3).double().requires_grad_()
        outs = compiled(x, graph), layer(x, graph)
        assert_close(*((out, torch.autograd.grad(out.square().sum(), x)) for out in outs))
