"""Opens a text file, gzipped or not, so that every way in which that can fail is an InputError."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

import polars as pl

from discordant.configs.errors import InputError

# Text is read a block at a time, which bounds memory whatever the file's size or encoding. A block is copied several
# times on its way to Polars, which is quickest while it fits the processor's cache.
BLOCK_CHARACTERS = 1 << 22
BLOCKS_PER_BATCH = 4  # about a million short rows


@contextmanager
def open_text(path: Path, shown: str, encoding: str = "utf-8") -> Iterator[TextIO]:
    """The file's text without its byte order mark, and with every kind of line end as a newline."""
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f'--encoding "{encoding}" is unknown.', "Usual ones are cp1252, utf-16 and gb18030.") from None
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        with _open(path, codec, "strict") as stream:
            # UTF-16 without a byte order mark decodes as UTF-8, with a NUL beside each letter.
            if "\0" in stream.read(16):
                raise _wrong_encoding(shown, encoding, line=1)
            stream.seek(0)
            yield stream
    except UnicodeError:
        raise _wrong_encoding(shown, encoding, _first_undecodable_line(path, codec)) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{shown} is cut short, or is not a gzip file ({error}).", "Copy or write it again.") from None


def blocks(stream: TextIO) -> Iterator[str]:
    """The rest of the stream, in runs of whole lines that each end with a newline."""
    while block := stream.read(BLOCK_CHARACTERS):
        if not block.endswith("\n"):
            block += stream.readline().removesuffix("\n") + "\n"
        yield block


def in_batches(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The rows of several blocks at a time, as each batch becomes a work file."""
    while some := list(islice(frames, BLOCKS_PER_BATCH)):
        yield pl.concat(some)


def _open(path: Path, codec: str, errors: str) -> TextIO:
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=codec, errors=errors)
    return path.open(encoding=codec, errors=errors)


def _first_undecodable_line(path: Path, codec: str) -> int:
    try:
        with _open(path, codec, "replace") as stream:
            return next((number for number, line in enumerate(stream, 1) if "\ufffd" in line), 1)
    except UnicodeError:  # UTF-16 refuses a stream without a byte order mark outright
        return 1


def _wrong_encoding(shown: str, encoding: str, line: int) -> InputError:
    return InputError(
        f"{shown}, line {line:,}, is not {encoding.upper()} text.",
        "Name its encoding with --encoding, such as cp1252 (Excel's CSV on Windows) or utf-16, or save it as UTF-8.",
    )
