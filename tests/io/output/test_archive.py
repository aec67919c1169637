import io
import json
import os
import zipfile

import numpy as np
import pytest
import torch

from torch_geometric_hmn.io.output.archive import ArchiveError, read_archive, write_archive
from torch_geometric_hmn.utils.paths import atomic_write


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.hmn"
    write_archive(path, {"w": torch.arange(6.0)}, {"names": ["é"]}, kind="Model", version=2)
    return path


def test_round_trip(tmp_path, device):
    tensors = {
        "lin.weight": torch.randn(3, 2, device=device, requires_grad=True).T,
        "scalar": torch.tensor(0.25, dtype=torch.float64),
        "empty": torch.zeros(2, 0, dtype=torch.long),
        "mask": torch.tensor([True, False]),
        "complex": torch.randn(2, dtype=torch.cfloat).conj(),
    }
    settings = {"names": ["NA", "007", "ü"], "q": np.float64(0.1), "seed": np.int64(3)}
    write_archive(tmp_path / "new" / "m", tensors, settings, kind="Model", version=1)
    archive = read_archive(tmp_path / "new" / "m", kind="Model", version=2)
    assert (archive.settings, archive.version) == (settings, 1)
    torch.testing.assert_close(archive.tensors, tensors, rtol=0, atol=0, check_device=False)


def test_every_cut_is_reported(saved):
    whole = saved.read_bytes()
    for size in range(len(whole)):
        saved.write_bytes(whole[:size])
        with pytest.raises(ArchiveError, match="cut off"):
            read_archive(saved, kind="Model", version=2)


def test_a_changed_byte_is_reported_or_harmless(saved):
    whole = saved.read_bytes()
    for position in range(len(whole)):
        saved.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        try:
            archive = read_archive(saved, kind="Model", version=2)
        except ArchiveError:
            continue
        assert archive.tensors["w"].tolist() == [0, 1, 2, 3, 4, 5]
        assert archive.settings == {"names": ["é"]}


def test_newer_other_and_foreign_files(saved):
    with pytest.raises(ArchiveError, match="version 2.*upgrade"):
        read_archive(saved, kind="Model", version=1)
    with pytest.raises(ArchiveError, match="holds a Model, not a Network"):
        read_archive(saved, kind="Network", version=2)
    torch.save({"w": torch.ones(1)}, saved)
    with pytest.raises(ArchiveError, match="not a saved Model"):
        read_archive(saved, kind="Model", version=2)


def test_pickled_member_is_refused(saved):
    member = io.BytesIO()
    np.save(member, np.array([{}], dtype=object), allow_pickle=True)
    manifest = {"kind": "Model", "version": 1, "tensors": ["w"], "settings": {}}
    with zipfile.ZipFile(saved, "w") as archive:
        archive.writestr("hmn.json", json.dumps(manifest))
        archive.writestr("w.npy", member.getvalue())
    with pytest.raises(ArchiveError, match="OBJECT"):
        read_archive(saved, kind="Model", version=1)


def test_interrupted_write_leaves_the_old_file(saved):
    old = saved.read_bytes()
    with pytest.raises(KeyboardInterrupt), atomic_write(saved) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    with pytest.raises(TypeError, match="cannot be saved"):
        write_archive(saved, {}, {"bad": object()}, kind="Model", version=1)
    assert saved.read_bytes() == old
    assert os.listdir(saved.parent) == [saved.name]


def test_write_keeps_permissions_and_links(saved):
    saved.chmod(0o600)
    link = saved.with_name("link")
    link.symlink_to(saved)
    with atomic_write(link) as file:
        file.write(b"new")
    assert link.is_symlink() and saved.read_bytes() == b"new"
    assert saved.stat().st_mode & 0o777 == 0o600
