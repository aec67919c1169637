"""Stored models with one part changed are refused as they load, or else still work."""

import json
import zipfile
from pathlib import Path

import pytest
import torch

from torch_geometric_hmn import HyperedgePredictor, HyperMagClassifier, HyperMagRegressor
from torch_geometric_hmn.annotation import AnnotationModel
from torch_geometric_hmn.cli import main
from torch_geometric_hmn.io.output.archive import (
    ArchiveError,
    archive_kind,
    read_archive,
    write_archive,
)

STORED = Path(__file__).parents[2] / "stored"
MODELS = {
    "0.1.0/featureless.hmn": HyperMagClassifier,
    "0.2.0/featureless.hmn": HyperMagClassifier,
    "0.2.0/multi-label.hmn": HyperMagClassifier,
    "0.2.0/predictor-dense.hmn": HyperedgePredictor,
    "0.3.0/regressor-dense.hmn": HyperMagRegressor,
    "0.2.0/annotation.hmn": AnnotationModel,
}


def parts(name):
    return read_archive(STORED / name, kind=archive_kind(STORED / name), version=2)


def changed(name, path, tensors=(), fields=()):
    old = parts(name)
    about = {"kind": archive_kind(STORED / name), "version": old.version}
    write_archive(path, old.tensors | dict(tensors), old.settings | dict(fields), **about)
    return path


def assert_refused(name, path, **changes):
    with pytest.raises(ArchiveError, match="damaged"):
        MODELS[name].load(changed(name, path, **changes))


@pytest.mark.parametrize("name", MODELS)
def test_a_tensor_of_another_shape(name, tmp_path):
    for key, tensor in parts(name).tensors.items():
        long = tensor.new_zeros(5000, *[1] * (tensor.dim() - 1))
        for other in (tensor.new_zeros(10**12, 0), long):
            assert_refused(name, tmp_path / "m", tensors={key: other})


@pytest.mark.parametrize(
    "name, key",
    [
        ("0.2.0/featureless.hmn", "num_classes"),
        ("0.2.0/featureless.hmn", "num_hyperedges"),
        ("0.2.0/multi-label.hmn", "num_classes"),
        ("0.2.0/multi-label.hmn", "num_features"),
        ("0.2.0/predictor-dense.hmn", "num_features"),
    ],
)
def test_a_count_that_nothing_bears_out(name, key, tmp_path):
    for count in (-1, 3_000_000, 10**30):
        assert_refused(name, tmp_path / "m", fields={key: count})


@pytest.mark.parametrize("name", list(MODELS)[1:])
def test_names_that_are_not_text(name, tmp_path):
    keys = [key for key in parts(name).settings if key.endswith(("names", "symbols", "parents"))]
    assert keys
    for key in keys:
        for value in (7, "x", [[10**9]]):
            assert_refused(name, tmp_path / "m", fields={key: value})


def test_parts_that_agree_on_a_huge_network(tmp_path):
    folds = {"smoothing.output.bias": torch.zeros(100_000, 3)}
    assert_refused("0.2.0/featureless.hmn", tmp_path / "m", tensors=folds)
    heads = {"network.weight.partners": torch.zeros(3000, 1, 1)}
    with pytest.raises(ArchiveError, match="partners"):  # and not what is built from it
        HyperedgePredictor.load(changed("0.2.0/predictor-dense.hmn", tmp_path / "m", heads))


def test_an_index_out_of_range_in_an_annotation_model(tmp_path):
    name = "0.2.0/annotation.hmn"
    for key in ("labels.ptr", "labels.nodes", "labels.group", "node_category"):
        for value in (-5, 10**9):
            damaged = parts(name).tensors[key]
            damaged[-1] = value
            assert_refused(name, tmp_path / "m", tensors={key: damaged})


def test_lines_are_not_matched_to_more_hyperedges_than_a_model_can_have(tmp_path, capsys):
    fields = {"num_hyperedges": 10**9, "hyperedge_names": None}
    model = changed("0.2.0/featureless.hmn", tmp_path / "m", fields=fields)
    (lines := tmp_path / "lines.txt").write_text("n0 n1 n2\n")
    assert (
        main(["predict", str(model), str(lines), "--format=lines", f"--out={tmp_path}/p.csv"]) == 1
    )
    assert "counts 1,000,000,000 hyperedges" in capsys.readouterr().err


def test_members_that_share_their_bytes(tmp_path):
    write_archive(path := tmp_path / "m", {"a": torch.zeros(1000)}, {}, kind="test", version=1)
    with zipfile.ZipFile(path, "a") as archive:
        archive.filelist += archive.filelist[1:] * 3
        archive.writestr("other", json.dumps(None))
    with pytest.raises(ArchiveError, match="larger than the file"):
        read_archive(path, kind="test", version=1)
