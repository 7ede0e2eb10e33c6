import errno
import tempfile
from pathlib import Path

import pytest

import discordant
from contest import from_counts
from discordant.tasks.io.output import write_files

GATED = from_counts(70, 12, 6, 12).compare(baseline="old", margin=0.01)
PLAIN = from_counts(60, 6, 22, 12).compare()


def files_of(result):
    with tempfile.TemporaryDirectory() as folder:
        return contents(result.write(folder).parent)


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


@pytest.mark.parametrize("name", ["report.md", "figures/forest.svg"])
def test_a_file_that_was_edited_since_is_not_overwritten(tmp_path, name):
    GATED.write(tmp_path)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(discordant.InputError, match="changed since Discordant wrote it"):
        PLAIN.write(tmp_path)
    assert contents(tmp_path) == before
    (tmp_path / name).unlink()
    assert PLAIN.write(tmp_path).exists()


def test_an_output_on_s3_is_uploaded_by_the_same_rules(s3_bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    uri = f"{s3_bucket.uri}/out/"
    s3_bucket.put("out/notes.txt", "mine")
    write_files(uri, files_of(GATED))
    assert write_files(uri, files_of(PLAIN)) == f"{uri}report.md"
    stored = {key.removeprefix("out/"): s3_bucket.get(key) for key in s3_bucket.listing()}
    assert stored == files_of(PLAIN) | {"notes.txt": b"mine"}
    s3_bucket.put("out/report.md", "mine")
    for folder, message in [
        (uri, "changed since"),
        (Path(uri), "lost a slash"),
        (f"{s3_bucket.uri}-absent/out", "doesn't exist"),
        ("gs://bucket/out", "can't write to gs://"),
    ]:
        with pytest.raises(discordant.InputError, match=message):
            write_files(folder, files_of(GATED))
    assert not list(tmp_path.iterdir())
