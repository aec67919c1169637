import hashlib
import itertools
import json
import os
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from torch_geometric_hmn.io import results_folder
from torch_geometric_hmn.io.output.archive import read_archive, write_archive

RELEASED_RUNS = [
    ("hmn fit", "model.hmn predictions.csv report.txt"),
    ("hmn fit", "model.hmn predictions.csv report.txt training.png"),
    ("hmn hopfield", "model.hmn predictions.csv classes.csv"),
    ("hmn suggest", "model.hmn report.txt hyperedges.csv"),
    ("hmn suggest", "model.hmn report.txt members.csv"),
    ("hmn cluster", "clusters.csv clusters.png"),
    ("hmn benchmark", "benchmark.csv"),
    ("a Python script", "a b"),
    ("a Python script", "model.hmn"),
]


def run(folder, command=None, **files):
    named = {"command": command} if command else {}
    with results_folder(folder, list(files), **named) as draft:
        for name, text in files.items():
            (draft / name).write_text(text)


def shown(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def test_a_run_replaces_the_last_and_nothing_else(tmp_path):
    run(tmp_path, a="1", b="1", c="1")
    (tmp_path / "mine").write_text("notes")
    (tmp_path / "c").write_text("edited")
    run(tmp_path, b="2", d="2")
    assert shown(tmp_path) == {"b": "2", "d": "2", "mine": "notes", "c": "edited"}
    for name in ("mine", "c"):
        with pytest.raises(ValueError, match=f"{name} is not from an earlier run"):
            run(tmp_path, **{name: "3"})


def test_a_failed_run_leaves_what_was_there(tmp_path):
    run(tmp_path, a="1")
    before = set(tmp_path.iterdir())
    for folder in (tmp_path, tmp_path / "new" / "deep"):
        with pytest.raises(KeyboardInterrupt), results_folder(folder, ["a"]) as draft:
            (draft / "a").write_text("2")
            raise KeyboardInterrupt
    assert shown(tmp_path) == {"a": "1"} and set(tmp_path.iterdir()) == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_kill_at_any_step_mixes_nothing_and_is_mended(tmp_path):
    old, new = {"a": "1", "b": "1"}, {"b": "2", "c": "2"}
    for step in itertools.count():
        run(folder := tmp_path / str(step), **old)
        if not (child := os.fork()):
            try:
                die_at(step)
                run(folder, **new)
            finally:
                os._exit(0)
        killed = os.waitpid(child, 0)[1]
        assert len(set(shown(folder).values())) <= 1
        with pytest.raises(ZeroDivisionError), results_folder(folder, ["a", "b", "c"]):
            raise ZeroDivisionError
        assert shown(folder) in (old, new) and len(list(folder.iterdir())) == 3
        if not killed:
            break
    assert step > 6 and shown(folder) == new


def die_at(step):
    calls = itertools.count()
    for name in ("rename", "unlink"):
        real = getattr(Path, name)

        def mortal(*args, real=real, **kwargs):
            return os._exit(9) if next(calls) == step else real(*args, **kwargs)

        setattr(Path, name, mortal)


def test_files_that_no_manifest_lists_are_never_removed(tmp_path):
    theirs = {"classes.csv": "class,positives,f_score,auprc", "predictions.csv": "class,rank,node"}
    for name, text in theirs.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match="not from an earlier run.*move it"):
        run(tmp_path, **{"classes.csv": "2"})
    (tmp_path / "classes.csv").rename(tmp_path / "moved.csv")
    run(tmp_path, **{"classes.csv": "2"})
    theirs["moved.csv"] = theirs["classes.csv"]
    assert shown(tmp_path) == theirs | {"classes.csv": "2"}


@pytest.mark.parametrize("names_its_command", [True, False])
def test_only_the_same_command_replaces_a_run(names_its_command, tmp_path):
    pairs = itertools.product(RELEASED_RUNS, repeat=2)
    for k, ((first, old_names), (second, new_names)) in enumerate(pairs):
        old, new = dict.fromkeys(old_names.split(), "1"), dict.fromkeys(new_names.split(), "2")
        run(folder := tmp_path / str(k), first, **old)
        if not names_its_command:
            checksums = dict.fromkeys(old, hashlib.sha256(b"1").hexdigest())
            (folder / ".hmn-run.json").write_text(json.dumps(checksums))
        if first != second:
            with pytest.raises(ValueError, match=f"holds a run of {first}") as refusal:
                run(folder, second, **new)
            assert shown(folder) == old and len(list(folder.iterdir())) == len(old) + 1
            for name in str(refusal.value).rpartition("(")[2][:-1].split(", "):  # as it advises
                (folder / name).unlink()
        run(folder, second, **new)
        assert shown(folder) == new


def test_runs_that_finish_together_leave_one_whole_run(tmp_path):
    def write(text):
        with results_folder(tmp_path, "abcdef") as draft:
            for name in "abcdef":
                (draft / name).write_text(text)
            together.wait(20)

    together = threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        for k in range(20):
            list(pool.map(write, texts := [f"{k} left", f"{k} right"]))
            assert shown(tmp_path) in [dict.fromkeys("abcdef", text) for text in texts]
            assert len(list(tmp_path.iterdir())) == 7


def test_a_model_is_read_whole_while_its_run_is_replaced(tmp_path, monkeypatch):
    def save(number):
        with results_folder(tmp_path, ["model.hmn"]) as draft:
            write_archive(draft / "model.hmn", {}, {"number": number}, kind="test", version=1)

    def rename_late(source, target):
        if target == tmp_path / "model.hmn" and not reads:  # the old one is gone by now
            reads.append(pool.submit(read_archive, target, kind="test", version=1))
            with pytest.raises(TimeoutError):
                reads[0].result(timeout=0.2)
        return rename(source, target)

    save(1)
    reads, rename = [], Path.rename
    monkeypatch.setattr(Path, "rename", rename_late)
    with ThreadPoolExecutor(1) as pool:
        save(2)
    assert reads[0].result().settings == {"number": 2}


def test_a_read_only_folder_is_found_before_the_work(tmp_path, monkeypatch):
    def refuse(dir):
        raise PermissionError(13, "Permission denied")

    run(tmp_path, a="1")
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # permissions do not bind root
    with pytest.raises(ValueError, match="is read-only"), results_folder(tmp_path, ["a"]):
        pytest.fail("the work began")
