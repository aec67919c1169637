import numpy as np
import pytest
import raw_files

from benchmarks import hypergraph_classes, incidence_labels
from benchmarks.common.ledger import Ledger


@pytest.fixture
def options(tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.common.data.OUT", tmp_path)
    return ["--data", str(tmp_path), "--out", str(tmp_path)]


def test_only_the_layers_see_what_degrees_and_sizes_hide(tmp_path, options, monkeypatch):
    monkeypatch.setattr(hypergraph_classes, "FOLDS", 2)
    items = raw_files.rings_with_pendants(np.random.default_rng(0), is_noise=False)
    raw_files.write_small_hypergraphs(tmp_path / "small-hypergraphs" / "RHG_3.txt", items)
    hypergraph_classes.main([*options, "--sets", "rhg-3", "--epochs", "30"])
    results = Ledger(tmp_path / "hypergraph-classes.jsonl").results
    assert len(results) == 6
    for (method, *_), (accuracy, _) in results.items():
        assert accuracy < 65 if method == "extra trees" else accuracy > 90


@pytest.mark.parametrize("is_noise", [False, True])
def test_every_method_labels_incidences_and_reads_no_test_label(tmp_path, options, is_noise):
    mails = raw_files.mails_down_the_ranks(np.random.default_rng(0), is_noise)
    raw_files.write_incidence_labels(tmp_path / "incidence-labels" / "emailEu", *mails)
    choice = ["--sets", "email-eu-senders", "--inputs", "shares", "--rounds", "25"]
    incidence_labels.main([*options, *choice])
    results = Ledger(tmp_path / "incidence-labels.jsonl").results
    assert len(results) == 4
    for micro, macro, _ in results.values():
        assert max(micro, macro) < 0.58 if is_noise else min(micro, macro) > 0.88
