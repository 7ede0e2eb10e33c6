"""The two containers of Inspect AI's logs: one JSON document, and the .eval archive of a document per sample."""

import json
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from discordant.configs.errors import InputError
from discordant.tasks.io import remote
from discordant.tasks.read.formats.json_tables import Record, invalid_json

ARCHIVE_EXTENSION = ".eval"

_JSON_START = re.compile(r'\s*\{\s*"version"\s*:\s*\d+\s*,\s*"status"\s*:\s*"\w+"\s*,\s*"eval"\s*:\s*(?=\{)')
_ZSTANDARD = 93  # a ZIP method that zipfile reads only from Python 3.14
_MEMBER_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the member's name and extra field


def read_spec(location: str, shown: str) -> Record | None:
    """A log's "eval" object, which names its task and model, from as little of it as can be. None for other JSON."""
    if location.lower().endswith(ARCHIVE_EXTENSION):
        with open_log(location, shown) as (header, _):
            return dict(header["eval"])
    with remote.open_binary(location) as file:
        data = file.read(4096)
        while start := _JSON_START.match(text := data.decode("utf-8-sig", errors="replace")):
            try:
                return dict(json.JSONDecoder().raw_decode(text, start.end())[0])
            except json.JSONDecodeError as error:
                if not (more := file.read(8 * len(data))):
                    raise invalid_json(shown, error.lineno, error.msg) from None
                data += more
    return None


@contextmanager
def open_log(location: str, shown: str) -> Iterator[tuple[Record, Iterator[Record]]]:
    """A log's header and its samples."""
    with remote.open_binary(location) as file:
        if not location.lower().endswith(ARCHIVE_EXTENSION):
            try:
                log = json.loads(file.read().decode("utf-8-sig", errors="replace"))
            except json.JSONDecodeError as error:
                raise invalid_json(shown, error.lineno, error.msg) from None
            yield log, iter(log.get("samples") or [])
            return
        with _damage_reported(shown):
            archive = zipfile.ZipFile(file)
        # A sample that was run again has two members of one name, and `getinfo` gives the later.
        names = dict.fromkeys(archive.namelist())
        header = _member(archive, file, "header.json" if "header.json" in names else "_journal/start.json", shown)
        members = (name for name in names if name.startswith("samples/") and name.endswith(".json"))
        yield header, (_member(archive, file, name, shown) for name in members)


def _member(archive: zipfile.ZipFile, file: BinaryIO, name: str, shown: str) -> Record:
    with _damage_reported(shown):
        member = archive.getinfo(name)
        if member.compress_type != _ZSTANDARD:
            return dict(json.loads(archive.read(member)))
        import pyarrow

        file.seek(member.header_offset)
        file.seek(sum(_MEMBER_HEADER.unpack(file.read(_MEMBER_HEADER.size))), 1)
        compressed = file.read(member.compress_size)
        try:
            data = pyarrow.decompress(compressed, member.file_size, codec="zstd", asbytes=True)
        except OSError as error:
            raise zipfile.BadZipFile(error) from None
        if zlib.crc32(data) != member.CRC:
            raise zipfile.BadZipFile(f"{name} fails its checksum")
        return dict(json.loads(data))


@contextmanager
def _damage_reported(shown: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, KeyError, ValueError) as error:
        raise InputError(
            f"{shown} is damaged, cut short or not a log of Inspect ({error}).", "Copy it again, or leave it out."
        ) from None
