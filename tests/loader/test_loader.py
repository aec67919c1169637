import numpy as np
import pytest
import reference
import torch
from reference import assert_same_with_gradients, layer_arguments, random_hypergraph, randomized
from torch.testing import assert_close
from torch_geometric.nn import GCNConv

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.loader import HypergraphNeighborLoader, layerwise_inference
from torch_geometric_hmn.nn import HGNN, ChargeMatrix, HyperMagNet, LearnableCharge
from torch_geometric_hmn.operators import OperatorTooLargeError
from torch_geometric_hmn.transforms import MagneticLaplacian

MODELS = {
    "HGNN": lambda: HGNN(3, 4, 2, 2),
    "rw": lambda: HGNN(3, 4, 2, 2, normalization="rw"),
    "fixed q": lambda: HyperMagNet(3, 4, 2, 2, q=0.3),
    "learned q": lambda: HyperMagNet(3, 4, 2, 2, q=LearnableCharge(), lambda_max=1.5),
}


def example(seed=0, sizes=(60, 50, 130), directed=False):
    graph = random_hypergraph(seed, *sizes, directed=directed)
    return graph, IncidenceData(
        torch.randn(sizes[0], 3).double(), y=torch.arange(sizes[0]), **graph
    )


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("fan_out", [-1, 1000])
@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_full_fan_out_gives_the_full_graph_output(make, fan_out, directed, device):
    graph, data = example(directed=directed)
    model = randomized(make()).to(device)
    moved = {key: value.to(device) for key, value in layer_arguments(graph).items()}
    full = model(data.x.to(device), **moved)
    seeds = torch.tensor([59, 3, 3, *range(20)])
    for batch in HypergraphNeighborLoader(data, [fan_out] * 2, seeds, batch_size=4):
        batch = batch.to(device)
        out = model(batch.x, batch.hyperedge_index, batch.hyperedge_weight)[: batch.batch_size]
        assert_close(batch.y, batch.n_id)
        assert_same_with_gradients(out, full[seeds[batch.input_id.cpu()]], list(model.parameters()))


@pytest.mark.parametrize("directed", [False, True])
def test_samples_are_unbiased_and_keep_exact_phases(directed):
    graph, data = example(1, (14, 6, 45), directed)
    adjacency, draws = torch.eye(14) - reference.laplacian(graph), 1500
    loader = HypergraphNeighborLoader(data, [3], batch_size=14)
    samples = [loader.collate_fn(list(range(14))).hyperedge_index for _ in range(draws)]
    assert max(sample.pattern.ptr.diff().max() for sample in samples) == 4
    magnetic = torch.stack([sample.magnetic(0.25).to_dense() for sample in samples])
    hgnn = torch.stack([sample.hgnn("sym").to_dense() for sample in samples])
    assert_close(magnetic.sgn(), adjacency.sgn() * (magnetic != 0))
    for drawn, expected in (magnetic, adjacency), (hgnn, reference.hgnn(graph)):
        standard_error = drawn.std(0) / draws**0.5
        assert ((drawn.mean(0) - expected).abs() <= 4.5 * standard_error + 1e-9).all()


def test_a_huge_hyperedge_costs_its_fan_out():
    count = 400_000
    data = IncidenceData(
        hyperedge_index=torch.stack([torch.arange(count), torch.zeros(count, dtype=torch.long)])
    )
    batch = next(iter(HypergraphNeighborLoader(data, [5, 5])))
    assert 25 <= batch.num_nodes <= 31
    assert (batch.hyperedge_index.hgnn("sym") @ torch.ones(batch.num_nodes))[0] == pytest.approx(1)
    with pytest.raises(OperatorTooLargeError, match="smaller num_neighbors"):
        next(iter(HypergraphNeighborLoader(data, [-1, -1])))


@pytest.mark.parametrize("num_workers", [0, 2])
def test_a_generator_repeats_a_run(num_workers):
    _, data = example()

    def run(seed):
        generator = torch.Generator().manual_seed(seed)
        options = {"batch_size": 20, "shuffle": True, "num_workers": num_workers}
        loader = HypergraphNeighborLoader(data, [2], generator=generator, **options)
        return [batch.n_id.tolist() for batch in loader]

    assert run(0) == run(0) != run(1)


def mapped(x, folder):
    np.save(folder / "x.npy", x.numpy())
    return np.load(folder / "x.npy", mmap_mode="r")


@pytest.mark.parametrize("store", [mapped, lambda x, _: x.to_sparse()], ids=["mapped", "sparse"])
def test_features_out_of_memory_or_sparse(store, tmp_path):
    graph, data = example()
    x, data.x = data.x, store(data.x, tmp_path)
    batch = next(iter(HypergraphNeighborLoader(data, [2], data.y > 30, batch_size=5)))
    assert batch.n_id[:5].tolist() == [31, 32, 33, 34, 35]
    assert_close(batch.x.to_dense(), x[batch.n_id])
    model = randomized(HGNN(3, 4, 2, 2))
    assert_close(layerwise_inference(model, data), model(x, **layer_arguments(graph)))


@pytest.mark.parametrize(
    "make",
    [
        *MODELS.values(),
        lambda: HyperMagNet(3, 4, 3, 2, tolerance=0.1, dropout=0.5),
        lambda: HyperMagNet(3, 4, 2, 2, q=0),
    ],
)
def test_layerwise_inference(make, tmp_path):
    graph, data = example(directed=True)
    model = randomized(make())
    out = layerwise_inference(model, data, batch_size=7, directory=tmp_path)
    assert model.training and not list(tmp_path.iterdir())
    assert_close(out, model.eval()(data.x, **layer_arguments(graph)))


def test_what_a_sample_cannot_serve_is_refused():
    _, data = example()
    batch = next(iter(HypergraphNeighborLoader(data, [2])))
    with pytest.raises(ValueError, match="a count per layer"):
        HGNN(3, 4, 2, 2).double()(batch.x, batch.hyperedge_index)
    with pytest.raises(ValueError, match="cannot be used on a sampled batch"):
        HyperMagNet(3, 4, 1, 2, q=ChargeMatrix()).double()(batch.x, batch.hyperedge_index)
    with pytest.raises(ValueError, match="no node 60"):
        HypergraphNeighborLoader(data, [2], torch.tensor([60]))


def test_an_unnormalised_laplacian_is_not_replaced_by_the_normalised_one():
    data = MagneticLaplacian(normalization=None)(example()[1])
    with pytest.raises(ValueError, match="normalization=None"):
        layerwise_inference(HyperMagNet(3, 4, 1, 2).double(), data)
    with pytest.raises(ValueError, match="normalization=None"):
        next(iter(HypergraphNeighborLoader(data, [2], subgraph=True))).operator()
    batch = next(iter(HypergraphNeighborLoader(data, [2])))
    with pytest.raises(ValueError, match="normalization=None"):
        HyperMagNet(3, 4, 1, 2).double()(batch.x, batch.hyperedge_index)
    other = randomized(HGNN(3, 4, 2, 2))
    assert_close(layerwise_inference(other, data), other(data.x, data.incidence()))


def test_what_layerwise_inference_cannot_run():
    data = IncidenceData.from_sets([[0, 1, 2], [2, 3]])
    with pytest.raises(ValueError, match="Set data.x"):
        layerwise_inference([torch.relu, HGNN(4, 4, 1)], data)
    data.x = torch.eye(4)
    with pytest.raises(TypeError, match="GCNConv takes a graph's 'edge_index'"):
        layerwise_inference([HGNN(4, 4, 1), GCNConv(4, 2)], data)
