import hashlib
import os
import pickle
import threading
from collections import defaultdict
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import torch

from torch_geometric_hmn.datasets import HouseCommittees, Source
from torch_geometric_hmn.datasets.pickles import load_plain_pickle
from torch_geometric_hmn.transforms import MagneticLaplacian

FILES = {"groups": b"1,2\n2,3,4\n", "labels": b"1\n1\n2\n2\n2\n", "classes": b"1 red\n2 blue\n"}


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
    assert requests == ["/groups", "/labels", "/classes"]


def test_a_wrong_hash_leaves_nothing_and_a_retry_works(served, tmp_path):
    dataset, public, _ = served
    (public / "labels").write_bytes(FILES["labels"][:-2])
    with pytest.raises(OSError, match="SHA-256 .* cut off or has changed"):
        dataset(tmp_path)
    assert os.listdir(tmp_path / "served" / "raw") == ["groups"]
    (public / "labels").write_bytes(FILES["labels"])
    assert dataset(tmp_path).num_classes == 2


def test_a_missing_file_says_where_to_put_it(served, tmp_path):
    dataset, public, _ = served
    (public / "groups").unlink()
    with pytest.raises(OSError, match="404.*put it at .*groups"):
        dataset(tmp_path)


def test_raw_files_are_used_as_they_are(served, tmp_path):
    dataset, _, requests = served
    (raw := tmp_path / "mine").mkdir()
    (raw / "groups").write_bytes(b"5,1\r\n")
    assert dataset(tmp_path, raw_dir=raw)[0].hyperedge_index.tolist() == [[4, 0], [0, 0]]
    assert "/groups" not in requests
    (raw / "groups").write_bytes(b"3\n")
    assert dataset(tmp_path, raw_dir=raw, force_reload=True)[0].num_incidences == 1


def test_another_pre_transform_is_never_stale(served, tmp_path):
    dataset = served[0]
    for q in (0.25, 0.1, 0.25):
        expected = MagneticLaplacian(q)(dataset(tmp_path)[0]).laplacian_weight
        stored = dataset(tmp_path, pre_transform=MagneticLaplacian(q))[0].laplacian_weight
        assert torch.equal(stored, expected)


def test_a_plain_function_as_pre_transform_is_found_again(served, tmp_path):
    def make():
        return lambda data: data.subgraph(torch.tensor([0, 1]))

    functions = make(), make()
    paths = [served[0](tmp_path, pre_transform=f).processed_paths for f in functions]
    assert paths[0] == paths[1]
    assert served[0](tmp_path, pre_transform=lambda data: data)[0].num_nodes == 5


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
