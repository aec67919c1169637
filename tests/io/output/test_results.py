import itertools
import os
import tempfile
from pathlib import Path

import pytest

from torch_geometric_hmn.io import results_folder


def run(folder, **files):
    with results_folder(folder, list(files)) as draft:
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


def test_a_run_of_the_first_release_is_known_without_a_manifest(tmp_path):
    (tmp_path / "classes.csv").write_text("class,positives,f_score,auprc\n")
    (tmp_path / "predictions.csv").write_text("class,rank,node\n")
    (tmp_path / "report.txt").write_text("My report")
    run(tmp_path, a="2")
    assert shown(tmp_path) == {"a": "2", "report.txt": "My report"}


def test_a_read_only_folder_is_found_before_the_work(tmp_path, monkeypatch):
    def refuse(dir):
        raise PermissionError(13, "Permission denied")

    run(tmp_path, a="1")
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # permissions do not bind root
    with pytest.raises(ValueError, match="is read-only"), results_folder(tmp_path, ["a"]):
        pytest.fail("the work began")
