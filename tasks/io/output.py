"""Writing a result into a folder that may hold an earlier one, and other people's files."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from discordant.configs.errors import InputError, listed
from discordant.tasks.io.digests import digest_file

RUN_FILE, REPORT_FILE = "run.json", "report.md"


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Everything is written aside first, so a failure, a full disk included, leaves an earlier output whole."""
    earlier = _earlier_files(folder)
    foreign = [name for name in files if (folder / name).exists() and name not in earlier]
    if foreign:
        raise InputError(
            f"{folder} has {listed(foreign)}, which Discordant didn't write.", "Name another folder with --out."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "figures").mkdir(exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".discordant-", dir=folder))
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(
            f"can't write to {error.filename}: {error.strerror}.", "Name another folder with --out."
        ) from None
    try:
        for number, content in enumerate(files.values()):
            (draft / str(number)).write_bytes(content)
        for number, name in enumerate(files):
            (draft / str(number)).replace(folder / name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    # A gate.parquet left from an earlier run would pass for this run's. One that was edited since is the user's.
    for name, digest in earlier.items():
        stale = folder / name
        if (
            name not in files
            and stale.parent in (folder, folder / "figures")
            and stale.is_file()
            and digest_file(stale) == digest
        ):
            stale.unlink()


def _earlier_files(folder: Path) -> dict[str, str]:
    try:
        record = json.loads((folder / RUN_FILE).read_bytes())
        return {RUN_FILE: ""} | dict(record["files"]) if "discordant" in record["versions"] else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}
