"""A store on S3, which can't rename. A night's files go into a new folder, and one conditional write points to it.

STORE/NAME/nights/2026-03-01.json     {"date": "2026-03-01", "folder": "date=2026-03-01/ID"}
STORE/NAME/date=2026-03-01/ID/        that night's files
"""

import datetime as dt
import json
import re
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from discordant.tasks.io.bucket import Bucket
from discordant.tasks.store.backend import BLOCK, Commit

ABANDONED = dt.timedelta(days=1)  # a younger folder that nothing points to may be an upload in progress
UPLOADS = 8


class S3Backend:
    def __init__(self, root: str, name: str) -> None:
        self._bucket = Bucket(root)
        self.root = self._bucket.uri
        self._name = name

    def versions(self) -> dict[dt.date, str]:
        found = {}
        for pointer in self._bucket.objects(f"{self._name}/nights"):
            with suppress(ValueError):
                date = dt.date.fromisoformat(pointer.key.rpartition("/")[2].removesuffix(".json"))
                if pointer.key == self._pointer(date):
                    found[date] = pointer.etag
        return found

    def find(self, date: dt.date) -> Commit | None:
        if not (pointer := self._bucket.read(self._pointer(date))):
            return None
        content, etag = pointer
        folder = re.search(rf"date={date}/[0-9a-f]{{32}}", content.decode(errors="replace"))
        # A damaged pointer leads to a folder without a record, which is a damaged night.
        return Commit(f"{self._name}/{folder[0] if folder else f'date={date}'}", etag)

    def commit(
        self, date: dt.date, files: Mapping[str, bytes | Path], replaces: Commit | None, obsolete: Collection[str]
    ) -> bool:
        folder = f"date={date}/{uuid.uuid4().hex}"
        uploads = {f"{self._name}/{folder}/{name}": content for name, content in files.items()}
        with ThreadPoolExecutor(UPLOADS) as pool:
            list(pool.map(self._bucket.write, uploads, uploads.values()))
        pointer = json.dumps({"date": str(date), "folder": folder}).encode() + b"\n"
        if not self._bucket.swap(self._pointer(date), pointer, replaces.version if replaces else None):
            self._bucket.remove(list(uploads))
            return False
        with suppress(OSError):  # the night is stored, and what is left over does no harm
            self._clear_away(date, {*files, *obsolete}, replaces, f"{self._name}/{folder}")
        return True

    def _clear_away(self, date: dt.date, names: Collection[str], replaced: Commit | None, current: str) -> None:
        """The files of the night that was replaced, and those of runs that were killed long ago."""
        objects = self._bucket.objects(f"{self._name}/date={date}")
        now = max(each.written for each in objects) if objects else None  # by the store's clock, and not by ours
        doomed = []
        for each in objects:
            found = re.fullmatch(r"([^/]+/[^/]+/[0-9a-f]{32})/(.+)", each.key)
            if not found or not now or found[1] == current or found[2] not in names:
                continue
            if (replaced and found[1] == replaced.folder) or now - each.written > ABANDONED:
                doomed.append(each.key)
        self._bucket.remove(doomed)

    def files(self, folder: str) -> dict[str, str]:
        return {each.key.removeprefix(f"{folder}/"): each.etag for each in self._bucket.objects(folder)}

    def claim(self, path: str, content: bytes) -> bool:
        # The last line tells this run's write from another's, should the reply to it be lost.
        return self._bucket.swap(path, content + f"{uuid.uuid4().hex}\n".encode(), None)

    def read(self, path: str) -> bytes | None:
        found = self._bucket.read(path)
        return found[0] if found else None

    def blocks(self, path: str) -> Iterator[bytes]:
        return self._bucket.blocks(path, BLOCK)

    def write(self, files: Mapping[str, bytes]) -> None:
        for path, content in files.items():
            self._bucket.write(path, content)

    def remove(self, paths: Sequence[str]) -> None:
        self._bucket.remove(paths)

    def _pointer(self, date: dt.date) -> str:
        return f"{self._name}/nights/{date}.json"
