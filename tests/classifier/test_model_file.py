import json
import zipfile
from pathlib import Path

import pytest
import torch

from torch_geometric_hmn import HyperMagClassifier
from torch_geometric_hmn.classifier.trust import fallback
from torch_geometric_hmn.datasets import direction_task
from torch_geometric_hmn.estimator.labels import Labelled
from torch_geometric_hmn.io.output.archive import ArchiveError, read_archive, write_archive

STORED = Path(__file__).parents[1] / "stored"
FORMAT = {"kind": "HyperMagClassifier", "version": 3}

# Users' files hold these names. A change needs a new version and a migration.
FIELDS = """settings metadata feature_source features_are_counts multi_label num_features
num_hyperedges num_classes node_names hyperedge_names feature_names class_names fitted_tolerance
grouped phase trust learned_charge ridge_rate weights_alone weights_with_labels history
features_are_mixed weights_with_some"""
TENSORS = """classes features.scale labels.nodes labels.targets labels.incidences bayes.weight
bayes.bias examples.targets examples.coefficients validation.mask validation.probabilities
smoothing.hidden.weight smoothing.hidden.bias smoothing.output.weight smoothing.output.bias
magnetic.hidden.self magnetic.hidden.neighbours magnetic.hidden.bias
magnetic.output.0.self magnetic.output.0.neighbours magnetic.output.0.bias """
DENSE = "features.center examples.features"
SPARSE = "features.columns examples.row_starts examples.columns examples.values charge.offset"


@pytest.mark.parametrize("dense", [True, False])
def test_the_layout_is_pinned(dense, tmp_path):
    data = direction_task(20, 2)
    mask = [int(data.y.argmin()), int(data.y.argmax())]
    data.x = data.x if dense else None
    HyperMagClassifier(learn_q=not dense, max_epochs=1).fit(data, mask).save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as archive:
        manifest = json.loads(archive.read("hmn.json"))
    assert manifest["version"] == 3 and set(manifest["settings"]) == set(FIELDS.split())
    assert set(manifest["tensors"]) == set((TENSORS + (DENSE if dense else SPARSE)).split())
    charge = None if dense else {"initial": 0.25, "limit": 0.5}
    assert manifest["settings"]["learned_charge"] == charge


def leaves(value):
    if isinstance(value, dict) and "tensor" not in value:
        skipped = {"record", "members"} | ({"columns"} if "csr" in value else set())
        return [leaf for key in value.keys() - skipped for leaf in leaves(value[key])]
    return [] if value is None or isinstance(value, dict) or "tensor" in str(value) else [value]


@pytest.mark.parametrize("path", sorted(STORED.glob("0.1.0/*.hmn")), ids=lambda path: path.stem)
def test_migration_loses_nothing(path, tmp_path):
    old = read_archive(path, **FORMAT)
    HyperMagClassifier.load(path).save(tmp_path / "m")
    new = read_archive(tmp_path / "m", **FORMAT)
    assert (old.version, new.version) == (1, 3)

    def contents(tensors):
        return sorted((str(t.dtype), t.shape, t.numpy().tobytes()) for t in tensors)

    assert [new.settings.pop(key) for key in ("grouped", "phase", "trust")] == [False, "pair", 1]
    assert new.settings.pop("features_are_mixed") is False
    assert new.settings.pop("weights_with_some") is None
    if charge := new.settings.pop("learned_charge"):
        name = old.settings["mapping"]["networks"]["mapping"]["magnetic.charge._extra_state"]
        held = old.tensors.pop(name["tensor"])[:2].view(torch.float64).tolist()
        assert held == [charge["initial"], charge["limit"]]
    state = old.settings["mapping"]["state"]["fields"]
    logits = old.tensors.pop(state["validation_logits"]["tensor"])
    expected = logits.sigmoid() if path.stem == "multi-label" else logits.softmax(1)
    assert torch.equal(new.tensors.pop("validation.probabilities"), expected)
    assert contents(new.tensors.values()) == contents(old.tensors.values())
    assert sorted(map(repr, leaves(new.settings))) == sorted(map(repr, leaves(old.settings)))


def test_version_1_keeps_what_users_can_read(tmp_path):
    tensors, described, _ = read_archive(STORED / "0.1.0/directed.hmn", **FORMAT)
    described["metadata"] = {"tensor": "0", "mapping": {"csr": None}}
    state = described["mapping"]["state"]["fields"]
    state.update(class_names=list("abc"), feature_names=list("uvwxyz"), tolerance=0.01)
    write_archive(tmp_path / "m", tensors, described, kind=FORMAT["kind"], version=1)
    model = HyperMagClassifier.load(tmp_path / "m")
    assert model.metadata == described["metadata"] and model.history == state["history"]["mapping"]
    assert {name: getattr(model, name) for name in described["settings"]} == described["settings"]
    assert (model.class_names, model.feature_names) == (list("abc"), list("uvwxyz"))
    assert model.fitted_tolerance == 0.01
    assert model.evidence_weights == state["blend"]["fields"]["with_labels"]["mapping"]
    assert torch.equal(model.validation_mask, tensors[state["validation_mask"]["tensor"]])
    logits = tensors[state["validation_logits"]["tensor"]]
    assert torch.equal(model.validation_proba, logits.softmax(1))


def test_version_2_keeps_its_validation_with_uneven_classes(tmp_path):
    tensors, fields, _ = read_archive(STORED / "0.2.0/dense.hmn", **FORMAT)
    targets = tensors["labels.targets"]
    targets[: len(targets) // 2] = targets[0].clone()
    write_archive(tmp_path / "m", tensors, fields | {"trust": 0.25}, kind=FORMAT["kind"], version=2)
    prior = fallback(Labelled(tensors["labels.nodes"], targets, multi_label=False))
    expected = 0.25 * tensors["validation.logits"].softmax(1) + 0.75 * prior
    assert prior.max() > 0.5
    torch.testing.assert_close(HyperMagClassifier.load(tmp_path / "m").validation_proba, expected)


def test_version_2_is_checked_before_it_is_converted(tmp_path):
    tensors, fields, _ = read_archive(STORED / "0.2.0/dense.hmn", **FORMAT)
    assert_refused(tmp_path / "m", tensors, fields | {"trust": 1e308})


def assert_refused(path, tensors, fields, version=2):
    write_archive(path, tensors, fields, kind=FORMAT["kind"], version=version)
    with pytest.raises(ArchiveError, match="damaged"):
        HyperMagClassifier.load(path)


@pytest.mark.parametrize(
    "name", ["0.3.0/dense.hmn", "0.2.0/directed.hmn", "0.2.0/featureless.hmn", "0.1.0/words.hmn"]
)
def test_any_missing_or_misshapen_part_is_refused(name, tmp_path):
    tensors, fields, version = read_archive(STORED / name, **FORMAT)
    for key, tensor in tensors.items():
        assert_refused(
            tmp_path / "m", {k: tensors[k] for k in tensors.keys() - {key}}, fields, version
        )
        assert_refused(tmp_path / "m", tensors | {key: tensor[None]}, fields, version)
    for key in fields:
        assert_refused(
            tmp_path / "m", tensors, {k: fields[k] for k in fields.keys() - {key}}, version
        )
    assert_refused(tmp_path / "m", tensors, fields, version=0)


@pytest.mark.parametrize("value", [-1, 10**6])
def test_any_index_out_of_range_is_refused(value, tmp_path):
    tensors, fields, _ = read_archive(STORED / "0.2.0/featureless.hmn", **FORMAT)
    indices = [key for key, t in tensors.items() if t.dtype in (torch.int32, torch.int64)]
    assert len(indices) == 6
    for key in indices:
        for position in (0, 1, -1):
            damaged = tensors[key].clone()
            damaged.view(-1)[position] = value
            assert_refused(tmp_path / "m", tensors | {key: damaged}, fields)
