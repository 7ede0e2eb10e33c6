"""The two containers of Inspect AI's logs: one JSON document, and the .eval archive of a document per sample."""

import json
import re
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from discordant.tasks.io.location import Location
from discordant.tasks.read.formats.json_values import (
    DOCUMENT_DECODER,
    JsonObject,
    invalid_json,
    nested_too_deeply,
    parse_document,
)
from discordant.tasks.read.formats.pointers import POINTER_BYTES, refuse_pointer, refuse_pointer_content

ARCHIVE_EXTENSION = ".eval"

_JSON_START = re.compile(r'\s*\{\s*"version"\s*:\s*\d+\s*,\s*"status"\s*:\s*"\w+"\s*,\s*"eval"\s*:\s*(?=\{)')
# A large sample may be "chunked": a folder with a shell, whose metadata and attachments are members of their own.
_SHELL = re.compile(r"(samples/.*_epoch_\d+/)sample\.json")
_CHUNK = re.compile(r"samples/.*_epoch_\d+/(\w+/)?(\d+|metadata|skeleton|stats|uuids)\.json")
_ATTACHMENTS = re.compile(r"(samples/.*_epoch_\d+/)attachments/(\d+)\.json")
_ZSTANDARD = 93  # a ZIP method that zipfile reads only from Python 3.14
_MEMBER_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the member's name and extra field


def read_spec(location: str, shown: str) -> JsonObject | None:
    """Return a log's "eval" object, which names its task and model, reading little else. None for other JSON."""
    refuse_pointer(location, shown)
    if location.lower().endswith(ARCHIVE_EXTENSION):
        with open_log(location, shown) as (header, _):
            return dict(header["eval"])
    with Location.of(location).open() as file:
        data = file.read(4096)
        while start := _JSON_START.match(text := data.decode("utf-8-sig", errors="replace")):
            try:
                return dict(DOCUMENT_DECODER.raw_decode(text, start.end())[0])
            except json.JSONDecodeError as error:
                if not (more := file.read(8 * len(data))):
                    raise invalid_json(shown, error.lineno, error.msg) from None
                data += more
            except RecursionError:
                raise nested_too_deeply(shown) from None
    return None


@contextmanager
def open_log(location: str, shown: str) -> Iterator[tuple[JsonObject, Iterator[JsonObject]]]:
    """Give a log's header and its samples."""
    with Location.of(location).open() as file:
        if not location.lower().endswith(ARCHIVE_EXTENSION):
            log = parse_document(file.read(), shown)
            yield log, iter(log.get("samples") or [])
            return
        refuse_pointer_content(file.read(POINTER_BYTES), shown)
        archive = _Archive(file, shown)
        header = archive.document("header.json" if "header.json" in archive.names else "_journal/start.json")
        yield header, archive.samples()


class _Archive:
    def __init__(self, file: BinaryIO, shown: str) -> None:
        self.file, self.shown = file, shown
        self.zip = zipfile.ZipFile(file)
        # A sample that was run again has two members of one name, and `getinfo` gives the later.
        self.names = dict.fromkeys(self.zip.namelist())

    def samples(self) -> Iterator[JsonObject]:
        attachments: dict[str, dict[int, str]] = defaultdict(dict)
        for name in self.names:
            if chunk := _ATTACHMENTS.fullmatch(name):
                attachments[chunk[1]][int(chunk[2])] = name
        for name in self.names:
            if shell := _SHELL.fullmatch(name):
                yield self._chunked_sample(shell[1], attachments[shell[1]])
            elif name.startswith("samples/") and name.endswith(".json") and not _CHUNK.fullmatch(name):
                yield self.document(name)

    def _chunked_sample(self, folder: str, attachments: dict[int, str]) -> JsonObject:
        """Return a sample from its folder. `attachments` are the members that hold those, by their first number."""
        sample: JsonObject = self.document(folder + "sample.json")
        if folder + "metadata.json" in self.names:
            sample["metadata"] = self.document(folder + "metadata.json")
        if "attachment://" in str(sample.get("input")):
            sample["attachments"] = {
                str(number): content
                for first, name in attachments.items()
                for number, content in enumerate(self.document(name), first)
            }
        return sample

    def document(self, name: str) -> Any:
        return parse_document(self._content(self.zip.getinfo(name)), f"{self.shown} ({name})")

    def _content(self, member: zipfile.ZipInfo) -> bytes:
        if member.compress_type != _ZSTANDARD:
            return self.zip.read(member)
        import pyarrow

        self.file.seek(member.header_offset)
        self.file.seek(sum(_MEMBER_HEADER.unpack(self.file.read(_MEMBER_HEADER.size))), 1)
        compressed = self.file.read(member.compress_size)
        try:
            data: bytes = pyarrow.decompress(compressed, member.file_size, codec="zstd", asbytes=True)
        except OSError as error:
            raise zipfile.BadZipFile(error) from None
        if zlib.crc32(data) != member.CRC:
            raise zipfile.BadZipFile(f"{member.filename} fails its checksum")
        return data
