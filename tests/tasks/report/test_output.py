import errno
from pathlib import Path

import pytest

import discordant
from contest import from_counts

GATED = from_counts(70, 12, 6, 12).compare(baseline="old", margin=0.01)
PLAIN = from_counts(60, 6, 22, 12).compare()


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_rerun_removes_its_own_stale_files_and_no_others(tmp_path):
    GATED.write(tmp_path / "out")
    (tmp_path / "out" / "notes.txt").write_text("mine")
    (tmp_path / "out" / "figures" / "mine.svg").write_text("mine")
    PLAIN.write(tmp_path / "out")
    PLAIN.write(tmp_path / "fresh")
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh") | {
        "notes.txt": b"mine",
        "figures/mine.svg": b"mine",
    }


def test_a_file_of_the_users_with_one_of_our_names_is_not_overwritten(tmp_path):
    (tmp_path / "report.md").write_text("mine")
    with pytest.raises(discordant.InputError, match=r"report\.md, which Discordant didn't write"):
        PLAIN.write(tmp_path)
    assert contents(tmp_path) == {"report.md": b"mine"}


def test_a_full_disk_leaves_the_earlier_output_whole(tmp_path, monkeypatch):
    GATED.write(tmp_path)
    before, write, room = contents(tmp_path), Path.write_bytes, iter(range(5))

    def until_full(path, content):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", until_full)
    with pytest.raises(OSError, match="No space"):
        PLAIN.write(tmp_path)
    assert contents(tmp_path) == before
