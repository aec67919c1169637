"""Apple's rules: no float64, no CSR, and no scattered extremes of int64.

Only the simulated device can switch to those.
"""

import sys

import pytest
import torch
from layers import LAYERS
from reference import layer_arguments, random_hypergraph
from torch.testing import assert_close

from torch_geometric_hmn import HyperMagClassifier
from torch_geometric_hmn import transforms as T
from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.datasets import species_network
from torch_geometric_hmn.loader import HypergraphNeighborLoader
from torch_geometric_hmn.nn import (
    HGNN,
    ChargeMatrix,
    HGNNConv,
    HopfieldMultiCategory,
    HyperMagNet,
    LearnableCharge,
)
from torch_geometric_hmn.nn.models import cross_validate, rank_candidates
from torch_geometric_hmn.operators import Incidence, MagneticOperator
from torch_geometric_hmn.reports import validation_report

MODULES = {
    **LAYERS,
    "max": lambda: HGNNConv(3, 4, aggr="max"),
    "HGNN": lambda: HGNN(3, 4, 2, 2, cached=True),
    "scalar": lambda: HyperMagNet(3, 4, 2, 2, q=LearnableCharge(), tolerance=0.01),
    "matrix": lambda: HyperMagNet(3, 4, 2, 2, q=ChargeMatrix()),
}


@pytest.fixture
def narrow(device, monkeypatch):
    if device.type != "sim":
        pytest.skip("needs the simulated device")
    simulator = sys.modules["simdevice"]
    dispatch = simulator.Sim.__torch_dispatch__

    def refusing(cls, op, types, args=(), kwargs=None):
        scatters = op.overloadpacket.__name__.startswith(("scatter_reduce", "index_reduce"))
        if scatters and args[0].dtype == torch.int64 and args[4] in ("amin", "amax"):
            raise NotImplementedError(f"{op} with {args[4]} is not supported for torch.int64")
        return dispatch(op, types, args, kwargs)

    monkeypatch.setitem(simulator.RULES, "mps", True)
    monkeypatch.setattr(simulator.Sim, "__torch_dispatch__", classmethod(refusing))
    return device


def test_the_rules_refuse(narrow):
    ids = torch.arange(3).to(narrow)
    with pytest.raises(NotImplementedError, match="int64"):
        ids.scatter_reduce(0, ids, ids, "amin")
    with pytest.raises(TypeError, match="float64"):
        ids.double()


@pytest.mark.parametrize("name", MODULES)
def test_values_and_gradients(name, narrow):
    graph = layer_arguments(random_hypergraph(0, directed=True))
    graph = {key: v.float() if v.is_floating_point() else v for key, v in graph.items()}
    module, x, results = MODULES[name](), torch.randn(12, 3), []
    for where in ("cpu", narrow):
        moved = {key: value.detach().to(where) for key, value in graph.items()}
        leaves = x.detach().to(where).requires_grad_(), moved["incidence_weight"].requires_grad_()
        out = module.to(where)(leaves[0], **moved)
        results.append([out, *torch.autograd.grad(out.real.square().sum(), leaves)])
    assert_close([value.cpu() for value in results[1]], results[0], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("build", [Incidence, MagneticOperator.from_incidence])
def test_what_was_built_on_the_host_moves_there(build, narrow):
    built, model, x = build(**random_hypergraph(0)), HyperMagNet(3, 4, 2, 2), torch.randn(12, 3)
    expected = model(x, built)
    assert_close(model.to(narrow)(x.to(narrow), built.to(narrow)).cpu(), expected)


def example(directed=False):
    graph = random_hypergraph(0, num_nodes=40, num_edges=30, size=120, directed=directed)
    data = IncidenceData(x=torch.randn(40, 3), y=torch.arange(40) % 2, **graph)
    data.edge_index, data.edge_weight = torch.randint(40, (2, 60)), torch.rand(60)
    return data.apply(lambda value: value.float() if value.is_floating_point() else value)


INPUTS = {
    "dense": dict,
    "float64": lambda: {"x": torch.randn(40, 3).double()},
    "words": lambda: {"x": (torch.rand(40, 80) < 0.1).float().to_sparse_csr()},
    "no features": lambda: {"x": None},
    "multi-label": lambda: {"y": torch.rand(40, 3) < 0.5},
}


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("kind", INPUTS)
def test_the_classifier(kind, directed, narrow, tmp_path):
    data, groups = example(directed), torch.arange(40) // 2 if directed else None
    for key, value in INPUTS[kind]().items():
        setattr(data, key, value)
    on_host, there = (
        HyperMagClassifier(max_epochs=3, learn_q=directed, device=where).fit(
            data, range(30), groups
        )
        for where in ("cpu", narrow)
    )
    there.save(tmp_path / "m")
    for model in (there, HyperMagClassifier.load(tmp_path / "m", device=narrow)):
        assert_close(model.predict_proba(data), on_host.predict_proba(data), atol=0.01, rtol=0)
        assert_close(model.validation_proba, on_host.validation_proba, atol=0.01, rtol=0)


def test_the_classifier_follows_its_data(narrow):
    data = example()
    expected = HyperMagClassifier(max_epochs=3).fit(data, range(30)).predict_proba(data)
    data = data.to(narrow)
    model = HyperMagClassifier(max_epochs=3).fit(data, (torch.arange(40) < 30).to(narrow))
    assert model.predict(data).device == narrow
    assert_close(model.predict_proba(data).cpu(), expected, atol=0.01, rtol=0)
    assert validation_report(model, data).table.nodes.sum() == 30


@pytest.mark.parametrize("structure", ["edge_index", "hyperedge_index"])
@pytest.mark.parametrize("method", ["walks", "plain"])
def test_homcat(method, structure, narrow):
    def results(data):
        given = {"mask": data.train_mask, "category": data.category, structure: data.edge_index}
        if structure == "edge_index":
            given["edge_weight"] = torch.ones_like(data.edge_type).float()
        model, restored = HopfieldMultiCategory(method=method), HopfieldMultiCategory()
        scores = model(data.y, **given)
        restored.to(data.y.device).load_state_dict(model.state_dict())
        best = rank_candidates(scores, data.y, data.train_mask, top=2).score
        validated = cross_validate(model, data.y, **given).f_score
        return [scores, restored.predict_proba(data.y, **given), best, validated]

    data = species_network(60, 3)
    expected = results(data)
    assert_close([part.cpu() for part in results(data.to(narrow))], expected, atol=1e-3, rtol=1e-3)


TRANSFORMS = {
    **{
        type(transform).__name__: transform
        for transform in (
            *(T.AddSingletonHyperedges(), T.RemoveIsolatedNodes()),
            *(T.CliqueExpansion(), T.StarExpansion(), T.WalkGraph()),
            *(T.DegreeEDVW(), T.TfidfEDVW(), T.StdHyperedgeWeight()),
            *(T.KNNHypergraph(3), T.NeighborhoodHypergraph(2)),
            *(T.MagneticLaplacian(), T.MagneticEigenmap(1)),
        )
    },
    "split": lambda data: T.RandomHyperedgeSplit(seed=0)(data)[2].candidates,
    "subgraph": lambda data: data.subgraph(torch.arange(20)),
    "loader": lambda data: next(iter(HypergraphNeighborLoader(data, [-1], subgraph=True))),
}


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name, directed, narrow):
    data = example(directed)
    torch.manual_seed(0)
    expected = TRANSFORMS[name](data)
    torch.manual_seed(0)
    found = TRANSFORMS[name](data.clone().to(narrow))
    for key, value in expected.items():
        if isinstance(value, torch.Tensor):
            assert_close(found[key].cpu(), value, atol=1e-3, rtol=1e-3)
