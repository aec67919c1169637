import pytest
import reference
import torch
from reference import assert_same_with_gradients, layer_arguments, random_hypergraph, randomized
from torch.testing import assert_close
from torch_geometric.data import Batch

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.loader import HypergraphNeighborLoader, layerwise_inference
from torch_geometric_hmn.nn import ChargeMatrix, HyperMagConv, HyperMagNet, LearnableCharge
from torch_geometric_hmn.operators import (
    MagneticOperator,
    components,
    eigenpairs,
    magnetic_laplacian,
)
from torch_geometric_hmn.transforms import MagneticLaplacian

both_kinds = pytest.mark.parametrize("directed", [False, True])


@both_kinds
@pytest.mark.parametrize("seed", range(4))
def test_operator_is_the_dense_equation(seed, directed):
    graph = random_hypergraph(seed, directed=directed)
    expected = reference.step_laplacian(graph, 0.2)
    z = torch.randn(12, 3, dtype=torch.complex128)
    for reuse in (False, True):
        operator = MagneticOperator.from_incidence(**graph, q=0.2, phase="step", reuse=reuse)
        assert_close(torch.eye(12) - operator.to_dense(), expected)
        assert_close(operator @ z, z - expected @ z)
    index, weight = magnetic_laplacian(**graph, q=0.2, phase="step")
    assert_close(torch.sparse_coo_tensor(index, weight, (12, 12)).to_dense(), expected)
    values = torch.linalg.eigvalsh(expected)
    assert values[0] >= -1e-9 and values[-1] <= 2 + 1e-9
    assert_close(eigenpairs(operator, 4)[0], values[:4])


def test_many_hyperedges_on_few_nodes_are_multiplied_out():
    graph = random_hypergraph(0, 20, 300, 1600)
    operator = MagneticOperator.from_incidence(**graph, phase="step")
    assert operator.num_stored
    assert_close(torch.eye(20) - operator.to_dense(), reference.step_laplacian(graph))
    assert_close(
        torch.eye(20) - operator.with_charge(0.1).to_dense(), reference.step_laplacian(graph, 0.1)
    )


def test_spectrum_of_a_large_directed_component():
    graph = random_hypergraph(0, 400, 300, 3000, directed=True)
    operator = MagneticOperator.from_incidence(**graph, phase="step")
    assert_close(
        eigenpairs(operator, 3)[0], torch.linalg.eigvalsh(reference.step_laplacian(graph))[:3]
    )
    assert components(operator).bincount().max() > 300


@both_kinds
@pytest.mark.parametrize("output", ["real", "complex"])
@pytest.mark.parametrize("channels", [(2, 9), (9, 2)])
@pytest.mark.parametrize("lambda_max", [1.7, 2])
def test_layer_with_learned_charge_and_weights(lambda_max, directed, output, channels, device):
    graph = random_hypergraph(1, odd=False, directed=directed)
    conv = randomized(
        HyperMagConv(
            *channels, LearnableCharge(), phase="step", output=output, lambda_max=lambda_max
        )
    )
    x = torch.randn(12, channels[0], dtype=torch.float64)
    inputs = [x, graph["hyperedge_weight"], graph["incidence_weight"]]
    inputs = [value.requires_grad_() for value in inputs] + list(conv.parameters())
    expected = reference.magnetic_layer(conv, x, reference.step_laplacian(graph, conv.q.value))
    if device.type == "cpu":
        assert_same_with_gradients(conv(x, **layer_arguments(graph)), expected, inputs)
    moved = {key: value.to(device) for key, value in layer_arguments(graph).items()}
    assert_close(conv.to(device)(x.to(device), **moved).cpu(), expected)


@both_kinds
def test_transform_loader_and_inference_keep_the_stored_phase(directed):
    graph = random_hypergraph(2, directed=directed)
    data = MagneticLaplacian(q=0.1, phase="step")(
        IncidenceData(x=torch.randn(12, 3).double(), **graph)
    )
    model = randomized(HyperMagNet(3, 4, 2, 2))
    expected = reference.magnetic_network(model, data.x, reference.step_laplacian(graph, 0.1))
    assert_close(model(data.x, data.operator()), expected)
    assert_close(layerwise_inference(model, data), expected)
    batch = next(iter(HypergraphNeighborLoader(data, [-1, -1], batch_size=5)))
    assert_close(model(batch.x, batch.hyperedge_index)[:5], expected[:5])
    both = Batch.from_data_list([data, data])
    assert_close(model(both.x, both.operator()), expected.repeat(2, 1))
    assert_close(
        model(data.x, MagneticLaplacian(q=0.1, phase="step")(both)[1].operator()), expected
    )
    for hypergraph in (data.operator(), batch.hyperedge_index):
        with pytest.raises(ValueError, match="phase='pair'.*phase='step'"):
            HyperMagConv(3, 2, phase="pair")(torch.ones(hypergraph.num_nodes, 3), hypergraph)


def test_one_huge_hyperedge_stores_nothing():
    index = torch.stack([torch.arange(200_000), torch.zeros(200_000, dtype=torch.long)])
    data = MagneticLaplacian(phase="step")(IncidenceData(hyperedge_index=index))
    assert (
        data.operator().num_stored
        == MagneticOperator.from_incidence(index, phase="step").num_stored
        == 0
    )


def test_what_has_no_meaning_raises():
    with pytest.raises(ValueError, match="Leave out 'tolerance'"):
        HyperMagConv(1, 1, phase="step", tolerance=0.01)
    with pytest.raises(ValueError, match="no pairs for a ChargeMatrix"):
        HyperMagNet(1, 1, 1, q=ChargeMatrix(), phase="step")
    with pytest.raises(ValueError, match="'pair' or 'step'"):
        MagneticLaplacian(phase="walk")
