"""The tables that batches are drawn from: built in blocks, mapped, and cached."""

import copy
import errno
import multiprocessing
import os
import pickle
import signal
import tracemalloc

import numpy as np
import pytest
import reference
import torch
from reference import random_hypergraph, randomized
from torch.testing import assert_close

from torch_geometric_hmn.data import IncidenceData
from torch_geometric_hmn.loader import (
    HypergraphNeighborLoader,
    drawing,
    layerwise_inference,
    source,
    tables,
)
from torch_geometric_hmn.nn import HGNN, HyperMagNet
from torch_geometric_hmn.transforms import MagneticLaplacian

both_modes = pytest.mark.parametrize("subgraph", [False, True])


def example(seed=0, directed=True):
    graph = random_hypergraph(seed, 200, 150, 900, directed=directed)
    return IncidenceData(torch.randn(200, 3, generator=torch.manual_seed(0)).double(), **graph)


def batches(data, subgraph=False, **options):
    generator = torch.Generator().manual_seed(0)
    loader = HypergraphNeighborLoader(
        data, [3, 2], subgraph=subgraph, batch_size=64, generator=generator, **options
    )
    return [batch.to_dict() for batch in loader]


def entries(folder):
    return sorted(path.name for path in folder.iterdir() if path.suffix != ".lock")


@pytest.fixture
def builds(monkeypatch):
    """The folders that tables were written to."""
    written, write = [], tables._write
    monkeypatch.setattr(tables, "_write", lambda *args: (written.append(args[1]), write(*args)))
    return written


@pytest.mark.parametrize("seed", range(12))
def test_blocks_of_any_size_give_the_equations(seed, monkeypatch):
    """Few ids, so that repeats, zeros and ignored hyperedges abound."""
    monkeypatch.setattr(source, "BLOCK", 1 + seed % 5)
    monkeypatch.setattr(source, "_BUCKET_BITS", 1 + seed % 3)
    graph = random_hypergraph(seed, 13, 9, 40, directed=seed % 2 == 1)
    if seed % 3 == 0:
        graph["incidence_weight"] = None
    if seed % 4 == 0:
        graph["hyperedge_weight"] = None
    data = IncidenceData(torch.eye(13).double(), **graph)
    pairs = next(iter(HypergraphNeighborLoader(data, [-1], batch_size=13))).hyperedge_index
    assert_close(pairs.hgnn("sym").to_dense(), reference.hgnn(graph))
    assert_close(pairs.magnetic(0.25).to_dense(), torch.eye(13) - reference.laplacian(graph))
    model = randomized(HyperMagNet(13, 4, 1, 2, phase="step"))
    assert_close(model(data.x, pairs), model(data.x, data.incidence()))

    whole = next(iter(HypergraphNeighborLoader(data, [-1], subgraph=True, batch_size=13)))
    assert sorted(whole.incidence_id.tolist()) == list(range(data.num_incidences))


def test_tiny_weights_keep_their_part_of_a_mean():
    """Node 0's EDVW, times its hyperedge's weight, is too small for float32."""
    graph = {
        "hyperedge_index": torch.tensor([[0, 1, 2], [0, 0, 0]]),
        "hyperedge_weight": torch.tensor([1e-30]),
        "incidence_weight": torch.tensor([1e-30, 1, 3]),
        "num_nodes": 3,
    }
    batch = next(iter(HypergraphNeighborLoader(IncidenceData(**graph), [-1], batch_size=3)))
    assert_close(batch.hyperedge_index.hgnn("rw").to_dense(), reference.hgnn(graph, "rw").float())


def test_a_node_that_next_to_nothing_reaches_has_a_finite_step_phase():
    graph = {
        "hyperedge_index": torch.tensor([[0, 1, 2, 0, 2], [0, 0, 0, 1, 1]]),
        "hyperedge_weight": torch.tensor([1e-30, 1e30]),
        "incidence_weight": torch.tensor([1, 1e-30, 1, 1, 1]),
        "incidence_role": torch.tensor([-1, 1, 1, -1, 1]),
        "num_nodes": 3,
    }
    batch = next(iter(HypergraphNeighborLoader(IncidenceData(**graph), [-1], batch_size=3)))
    expected = torch.eye(3) - reference.step_laplacian(graph)
    assert_close(batch.hyperedge_index.magnetic(0.25, "step").to_dense(), expected.cfloat())


@pytest.mark.parametrize("key", ["x", "hyperedge_y", "incidence_time"])
def test_an_attribute_with_too_few_rows_is_refused(key):
    data = example().update({key: torch.ones(20, 1000)})
    with pytest.raises(ValueError, match=f"'{key}' has 20 rows"):
        HypergraphNeighborLoader(data, [2], subgraph=True)


@pytest.mark.parametrize("count", [None, "all", float("inf")])
def test_what_is_no_count_is_refused(count):
    with pytest.raises(ValueError, match="at least 1, or -1"):
        HypergraphNeighborLoader(example(), [count])


@pytest.mark.parametrize("seed", range(4))
def test_a_sub_hypergraph_lists_each_drawn_incidence_once(seed, monkeypatch):
    monkeypatch.setattr(drawing, "_CHUNK", 7)
    data = example(seed, directed=seed % 2 == 1)
    for batch in HypergraphNeighborLoader(data, [2, (3, 2)], subgraph=True, batch_size=5):
        for ids in (batch.n_id, batch.hyperedge_id, batch.incidence_id):
            assert len(ids.unique()) == len(ids)
        node, hyperedge = batch.hyperedge_index
        named = torch.stack([batch.n_id[node], batch.hyperedge_id[hyperedge]])
        assert named.equal(data.hyperedge_index[:, batch.incidence_id])
        degree = data.hyperedge_index[0].bincount(minlength=200)[batch.n_id[:5]]
        assert (node.bincount(minlength=5)[:5] >= degree.clamp(max=2)).all()


@pytest.mark.parametrize("num_ids", [50, 5000, 2**30])
def test_ids_are_numbered_in_the_order_met(num_ids):
    random, numbering, expected = np.random.default_rng(0), drawing.Numbering(num_ids), {}
    for size in (0, 3, 40, 1, 900, 3000):
        ids = (random.integers(600, size=size) * 2**21 % (num_ids - 1)).astype(np.int32)
        numbers = [expected.setdefault(key, len(expected)) for key in ids.tolist()]
        assert numbering.number(ids).tolist() == numbers
    assert numbering.ids.tolist() == list(expected)


def test_exact_phases_among_many_hyperedges_and_a_hub():
    """Ids that agree in their low bits share a mark in the search for common hyperedges."""
    graph = random_hypergraph(3, 30, 700, 1500, directed=True)
    graph["hyperedge_index"][0, :700] = 0
    graph["hyperedge_weight"] = None
    node, hyperedge = graph["hyperedge_index"]
    spread = hyperedge % 350 + 2**18 * (hyperedge // 350)
    # Hyperedges of one further node keep those ids from being renumbered.
    filler = torch.arange(1000, 2**18)
    data = IncidenceData(
        hyperedge_index=torch.stack(
            [torch.cat([node, torch.full_like(filler, 30)]), torch.cat([spread, filler])]
        ),
        incidence_weight=torch.cat([graph["incidence_weight"], torch.ones(len(filler))]),
        incidence_role=torch.cat([graph["incidence_role"], torch.ones_like(filler)]),
    )
    expected = torch.eye(30) - reference.laplacian(graph)
    for count in (-1, 1):
        batch = next(iter(HypergraphNeighborLoader(data, [count], range(30), batch_size=30)))
        drawn = batch.hyperedge_index.magnetic(0.25).to_dense()
        assert_close(drawn.sgn(), expected.sgn() * (drawn != 0))
        assert drawn.imag.count_nonzero() > 5
        assert count == 1 or torch.allclose(drawn, expected)


@both_modes
def test_unused_hyperedge_ids_and_no_incidences(subgraph, tmp_path):
    index = torch.tensor([[0, 1, 1, 2], [5, 5, 9_000_000, 9_000_000]])
    for data in (IncidenceData(torch.eye(3), index), IncidenceData(torch.eye(3), index[:, :0])):
        options = {"subgraph": subgraph, "batch_size": 3, "cache_dir": tmp_path}
        batch = next(iter(HypergraphNeighborLoader(data, [-1], **options)))
        model = HGNN(3, 4, 1, 2)
        assert_close(model(batch.x, batch.hyperedge_index), model(data.x, data.hyperedge_index))
        assert not subgraph or batch.hyperedge_id.equal(data.hyperedge_index[1].unique())
        assert sum(path.stat().st_size for path in tmp_path.rglob("*.npy")) < 10_000


def mapped(data, folder, id_type=np.int64):
    arrays = {key: value.numpy() for key, value in data.items() if torch.is_tensor(value)}
    arrays["hyperedge_index"] = np.ascontiguousarray(data.hyperedge_index.numpy().T, id_type)
    for key, values in arrays.items():
        np.save(folder / f"{key}.npy", values)
    arrays = {key: np.load(folder / f"{key}.npy", mmap_mode="r") for key in arrays}
    return IncidenceData(
        **{**data.to_dict(), **arrays, "hyperedge_index": arrays["hyperedge_index"].T}
    )


@both_modes
@pytest.mark.parametrize("id_type", [np.int64, np.int32, np.uint32, np.uint16])
def test_a_mapped_hypergraph_gives_the_same_batches(subgraph, id_type, tmp_path):
    data = example()
    on_disk = mapped(data, tmp_path, id_type)
    assert on_disk.validate() and on_disk.num_incidences == data.num_incidences
    assert_close(batches(on_disk, subgraph), batches(data, subgraph))
    pair = [HypergraphNeighborLoader(d, [-1], input_hyperedges=[7, 3]) for d in (data, on_disk)]
    assert_close(*([batch.candidates.to_dict() for batch in loader] for loader in pair))
    model = randomized(HyperMagNet(3, 4, 2, 2))
    assert_close(layerwise_inference(model, on_disk), model(data.x, data.incidence()))


def test_unsigned_weights_and_big_endian_features():
    data = example().update({"hyperedge_weight": torch.arange(150, dtype=torch.int32)})
    arrays = {"x": data.x.numpy().astype(">f8"), "hyperedge_weight": np.arange(150, dtype="u4")}
    assert_close(batches(copy.copy(data).update(arrays), True), batches(data, True))


@both_modes
def test_a_last_block_of_one_strided_id(subgraph, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK", 899)
    on_disk = mapped(example(), tmp_path)
    assert_close(batches(on_disk, subgraph, cache_dir=tmp_path), batches(example(), subgraph))


@both_modes
def test_a_copy_of_a_loader_gives_the_same_batches(subgraph, tmp_path):
    options = {"batch_size": 64, "shuffle": True, "generator": torch.Generator()}
    loader = HypergraphNeighborLoader(
        example(), [2], subgraph=subgraph, cache_dir=tmp_path, **options
    )
    pair = loader, copy.deepcopy(loader)
    assert_close(*([batch.to_dict() for batch in each] for each in pair))


def test_what_needs_a_whole_hypergraph_reads_a_mapped_one(tmp_path):
    data = example()
    on_disk = mapped(data, tmp_path, np.uint32).update({"x": data.x})
    for use in (IncidenceData.from_data, lambda d: d.subgraph([5, 9, 2])):
        assert_close(use(on_disk).to_dict(), use(data).to_dict())
    assert_close(*(MagneticLaplacian()(d).operator().to_dense() for d in (on_disk, data)))
    assert isinstance(on_disk.hyperedge_index, np.memmap)


def test_bad_ids_in_a_mapped_hypergraph_are_named(tmp_path):
    data = example()
    data.hyperedge_index[0, 17] = 200
    with pytest.raises(ValueError, match="names node 200 at position 17"):
        HypergraphNeighborLoader(mapped(data, tmp_path), [2], cache_dir=tmp_path / "cache")


@both_modes
def test_neither_the_build_nor_a_worker_holds_a_copy(subgraph, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK", 2000)
    index, edvw = torch.randint(2000, (2, 400_000)), torch.rand(400_000)
    data = mapped(IncidenceData(hyperedge_index=index, incidence_weight=edvw), tmp_path)
    HypergraphNeighborLoader(data, [2], subgraph=subgraph, cache_dir=tmp_path / "compiled")
    monkeypatch.setattr("torch_geometric_hmn.kernels.cpu.buffers._MIN_BYTES", 4096)
    tracemalloc.start()
    loader = HypergraphNeighborLoader(data, [2], subgraph=subgraph, cache_dir=tmp_path / "cache")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 400_000
    assert len(pickle.dumps(loader.collate_fn)) < 100_000


@both_modes
def test_a_cache_is_built_once_and_gives_the_same_batches(subgraph, tmp_path, builds):
    expected = batches(example(), subgraph)
    for _ in range(2):
        assert_close(batches(example(), subgraph, cache_dir=tmp_path / "new"), expected)
    assert len(builds) == 1


def edited(key):
    data = example()
    if key == "hyperedge_index":
        data[key][0, -1] = (data[key][0, -1] + 1) % 200
    elif key == "num_nodes":
        data.x, data.num_nodes = torch.cat([data.x, data.x[:1]]), 201
    elif key == "incidence_role":
        data[key][-1] *= -1
    else:
        data[key][-1] += 1
    return data


@pytest.mark.parametrize(
    "key",
    ["hyperedge_index", "hyperedge_weight", "incidence_weight", "incidence_role", "num_nodes"],
)
def test_another_hypergraph_replaces_the_cache(key, tmp_path, builds):
    (tmp_path / "hmn-pairs-notes").mkdir()
    first = HypergraphNeighborLoader(example(), [-1], batch_size=200, cache_dir=tmp_path)
    before = next(iter(first)).to_dict()
    assert_close(batches(edited(key), cache_dir=tmp_path), batches(edited(key)))
    assert len(builds) == len(entries(tmp_path)) == 2 and "hmn-pairs-notes" in entries(tmp_path)
    # A loader whose files were replaced goes on, and so do workers that start later.
    assert_close(next(iter(first)).to_dict(), before)
    assert_close(pickle.loads(pickle.dumps(first.collate_fn))(range(200)).to_dict(), before)


def test_another_version_or_a_damaged_cache_is_built_again(tmp_path, builds, monkeypatch):
    expected = batches(example(), cache_dir=tmp_path)
    members = next(tmp_path.glob("*/members.npy"))
    damages = members.unlink, lambda: os.truncate(members, 500), lambda: os.truncate(members, 0)
    for damage in (*damages, lambda: monkeypatch.setattr(source, "__version__", "9.0")):
        damage()
        assert_close(batches(example(), cache_dir=tmp_path), expected)
    assert len(builds) == 5 and len(entries(tmp_path)) == 1


def test_a_full_disk_leaves_nothing(tmp_path, monkeypatch):
    def reserve(file, size):
        if "node_bounds" in file.name:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(tables, "reserve", reserve)
    with pytest.raises(OSError, match="No space left") as raised:
        batches(example(), cache_dir=tmp_path)
    assert "another cache_dir" in raised.value.__notes__[0] and not entries(tmp_path)


def test_a_cache_that_is_a_file_is_refused(tmp_path):
    (tmp_path / "tables").touch()
    with pytest.raises(OSError) as raised:
        batches(example(), cache_dir=tmp_path / "tables")
    assert "must be a writable folder" in raised.value.__notes__[0]


def forked(target, count=1):
    processes = [multiprocessing.get_context("fork").Process(target=target) for _ in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@needs_fork
def test_a_killed_build_is_never_read(tmp_path, monkeypatch, builds):
    expected = batches(example())

    def build_and_die():
        torch.set_num_threads(1)
        monkeypatch.setattr(np.memmap, "flush", lambda _: os.kill(os.getpid(), signal.SIGKILL))
        batches(example(), cache_dir=tmp_path)

    assert forked(build_and_die) == [-signal.SIGKILL]
    (left,) = entries(tmp_path)
    assert_close(batches(example(), cache_dir=tmp_path), expected)
    assert len(builds) == len(entries(tmp_path)) == 1 and left not in entries(tmp_path)


@needs_fork
def test_ranks_that_start_together_build_once(tmp_path, monkeypatch):
    expected, write = batches(example()), tables._write
    together = multiprocessing.get_context("fork").Barrier(4)

    def logged(build, folder):
        (tmp_path / f"built by {os.getpid()}").touch()
        write(build, folder)

    def rank():
        torch.set_num_threads(1)
        together.wait()
        assert_close(batches(example(), cache_dir=tmp_path / "cache"), expected)

    monkeypatch.setattr(tables, "_write", logged)
    assert forked(rank, 4) == [0] * 4
    assert len(list(tmp_path.glob("built by *"))) == 1
