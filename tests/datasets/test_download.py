import hashlib
import os
import pickle
import threading
from collections import defaultdict
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import torch
from torch_geometric.transforms import Compose, RandomNodeSplit

from torch_geometric_hmn.datasets import HouseCommittees, Source
from torch_geometric_hmn.datasets.download import RETRIES, download
from torch_geometric_hmn.datasets.pickles import load_plain_pickle
from torch_geometric_hmn.transforms import MagneticLaplacian

GROUPS, LABELS, CLASSES = "hyperedges-x.txt", "node-labels-x.txt", "label-names-x.txt"
FILES = {GROUPS: b"1,2\n2,3,4\n", LABELS: b"1\n1\n2\n2\n2\n", CLASSES: b"1 red\n2 blue\n"}


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A data set published on a loopback server, its folder there, and the requests it gets."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    public, requests = tmp_path / "public", []
    public.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *args):
            requests.append(self.path)

    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=public))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    class Served(HouseCommittees):
        name = "served"
        sources = {
            name: Source(
                f"http://127.0.0.1:{server.server_port}/{name}", hashlib.sha256(content).hexdigest()
            )
            for name, content in FILES.items()
        }

    for name, content in FILES.items():
        (public / name).write_bytes(content)
    yield Served, public, requests
    server.shutdown()
    server.server_close()


def test_downloads_once(served, tmp_path):
    dataset, _, requests = served
    for _ in range(2):
        data = dataset(tmp_path)[0]
        assert data.hyperedge_index.tolist() == [[0, 1, 1, 2, 3], [0, 0, 1, 1, 1]]
        assert data.num_nodes == 5 and data.class_names == ["red", "blue"]
    assert requests == [f"/{name}" for name in FILES]


def test_a_wrong_hash_leaves_nothing_and_a_retry_works(served, tmp_path):
    dataset, public, _ = served
    (public / LABELS).write_bytes(FILES[LABELS][:-2])
    with pytest.raises(OSError, match="SHA-256 .* cut off or has changed"):
        dataset(tmp_path)
    assert os.listdir(tmp_path / "served" / "raw") == [GROUPS]
    (public / LABELS).write_bytes(FILES[LABELS])
    assert dataset(tmp_path).num_classes == 2


def test_a_missing_file_says_where_to_put_it(served, tmp_path):
    dataset, public, _ = served
    (public / GROUPS).unlink()
    with pytest.raises(OSError, match=f"404.*put it at .*{GROUPS}"):
        dataset(tmp_path)


def test_raw_files_are_used_as_they_are(served, tmp_path):
    dataset, _, requests = served
    (raw := tmp_path / "mine").mkdir()
    (raw / GROUPS).write_bytes(b"5,1\r\n")
    assert dataset(tmp_path, raw_dir=raw)[0].hyperedge_index.tolist() == [[4, 0], [0, 0]]
    assert f"/{GROUPS}" not in requests
    (raw / GROUPS).write_bytes(b"3\n")
    assert dataset(tmp_path, raw_dir=raw, force_reload=True)[0].num_incidences == 1


def test_another_pre_transform_is_never_stale(served, tmp_path):
    dataset = served[0]
    for q in (0.25, 0.1, 0.25):
        expected = MagneticLaplacian(q)(dataset(tmp_path)[0]).laplacian_weight
        stored = dataset(tmp_path, pre_transform=MagneticLaplacian(q))[0].laplacian_weight
        assert torch.equal(stored, expected)


def test_an_edited_raw_file_is_read_again(served, tmp_path):
    dataset = served[0](tmp_path)
    os.utime(dataset.processed_paths[0], (0, 0))  # so that a coarse clock shows the edit
    Path(dataset.raw_paths[0]).write_bytes(b"3\n")
    assert served[0](tmp_path)[0].hyperedge_index.tolist() == [[2], [0]]


def test_plain_pickles_load(tmp_path):
    matrix, path = scipy.sparse.random(5, 4, 0.5, "csr", random_state=0), tmp_path / "file"
    path.write_bytes(pickle.dumps(scipy.sparse.csr_matrix(matrix), 3))
    assert np.array_equal(load_plain_pickle(path).toarray(), matrix.toarray())
    path.write_bytes(pickle.dumps(defaultdict(set, a={np.int64(3), 4}), 3))
    assert load_plain_pickle(path) == {"a": {3, 4}}


def test_a_pickle_of_anything_else_is_refused(tmp_path):
    (path := tmp_path / "file").write_bytes(pickle.dumps(Path("somewhere")))
    with pytest.raises(ValueError, match="refers to pathlib"):
        load_plain_pickle(path)


@pytest.fixture
def flaky(monkeypatch):
    """A source whose loopback server first fails in the listed ways, and the client's waits."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    failures, waits, content = [], [], b"0123456789"
    monkeypatch.setattr("time.sleep", waits.append)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            failure = failures.pop(0) if failures else None
            if failure == "no answer":
                return
            self.send_response(failure if isinstance(failure, int) else 200)
            if failure == 429:
                self.send_header("retry-after", "7")
            if failure == "cut chunk":
                self.send_header("Transfer-Encoding", "chunked")
            elif failure != "cut, no size":
                self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(b"a\r\n01" if failure else content)

        def log_message(self, *args):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/file"
    yield Source(url, hashlib.sha256(content).hexdigest()), failures, waits
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("failure", [429, 503, "cut", "cut chunk", "cut, no size", "no answer"])
def test_a_passing_failure_is_retried_and_a_lasting_one_explained(failure, flaky, tmp_path):
    source, failures, waits = flaky
    failures += [failure] * (RETRIES.total + 1)
    with pytest.raises(OSError, match="Could not download") as raised:
        download(source, tmp_path / "file")
    assert source.url in str(raised.value) and str(tmp_path / "file") in str(raised.value)
    assert not failures and not os.listdir(tmp_path)
    assert waits == ([7] * 4 if failure == 429 else [1, 2, 4])
    failures += [failure] * RETRIES.total
    download(source, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == b"0123456789"


def test_a_refusal_is_not_retried(flaky, tmp_path):
    source, failures, _ = flaky
    failures += [403]
    with pytest.raises(OSError, match="403"):
        download(source, tmp_path / "file")


def test_a_split_is_kept_for_each_choice_of_arguments(served, tmp_path):
    def split(count):
        transform = RandomNodeSplit(num_val=0, num_test=count)
        return served[0](tmp_path, pre_transform=transform).test_mask

    first = split(2)
    assert first.sum() == 2 and split(3).sum() == 3
    assert all(torch.equal(split(2), first) for _ in range(5))


@pytest.mark.parametrize("kind", ["function", "subclass", "compose", "patched"])
def test_a_transform_that_reads_a_file_is_applied_anew(served, tmp_path, kind):
    file = str(tmp_path / "features.csv")

    def add_features(data):
        return data.update({"x": torch.from_numpy(np.genfromtxt(file))})

    patched = MagneticLaplacian()
    patched.apply = add_features
    subclass = type(
        "MagneticLaplacian", (MagneticLaplacian,), {"apply": staticmethod(add_features)}
    )
    transform = {
        "function": add_features,
        "subclass": subclass(),
        "compose": Compose([MagneticLaplacian(), Compose([add_features])]),
        "patched": patched,
    }[kind]
    for value in (1, 2):
        Path(file).write_text(f"{value}\n" * 5)
        assert served[0](tmp_path, pre_transform=transform)[0].x.tolist() == [value] * 5
    assert served[0](tmp_path)[0].x is None


def test_another_raw_folder_is_never_stale(served, tmp_path):
    for name, groups, count in (("a", b"1,2,3\n", 3), ("b", b"1\n", 1)):
        (raw := tmp_path / name).mkdir()
        (raw / GROUPS).write_bytes(groups)
        assert served[0](tmp_path, raw_dir=raw)[0].num_incidences == count


def test_files_that_the_first_release_processed_are_found(served, tmp_path):
    digest = hashlib.sha256(b"Served  (None, None, [])").hexdigest()
    assert served[0](tmp_path).processed_file_names == f"v1-{digest[:16]}.pt"


def test_a_data_set_has_its_hypergraph_s_attributes(served, tmp_path):
    whole = served[0](tmp_path, pre_transform=MagneticLaplacian())
    for dataset in (whole, whole[:1], whole.copy()):
        assert dataset.hyperedge_index.tolist() == [[0, 1, 1, 2, 3], [0, 0, 1, 1, 1]]
        assert (dataset.num_nodes, dataset.num_hyperedges, dataset.num_incidences) == (5, 2, 5)
        assert dataset.class_names == ["red", "blue"] and not hasattr(dataset, "edge_index")
        assert torch.equal(dataset.laplacian_index, whole[0].laplacian_index)
