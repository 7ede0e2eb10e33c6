"""Text files, gzipped or not. Every way in which reading one can fail is an InputError."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

import polars as pl

from discordant.configs.errors import InputError

# Text is read a batch at a time, which bounds memory whatever the file's size or encoding. A batch is copied several
# times on its way to Polars, which is quickest while it fits the processor's cache.
BATCH_CHARACTERS = 1 << 22
BATCHES_JOINED = 4  # about a million short rows


def with_gzip(*suffixes: str) -> tuple[str, ...]:
    """Return a text format's suffixes, and those of its gzipped files."""
    return (*suffixes, *(suffix + ".gz" for suffix in suffixes))


@contextmanager
def open_text(path: Path, shown: str, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Open a file's text, without its byte order mark and with every kind of line end as a newline."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding) as stream:
            # UTF-16 without a byte order mark is valid UTF-8, with a NUL beside each letter, so no library objects.
            if "\0" in stream.read(16):
                raise UnicodeError
            stream.seek(0)
            yield stream
    except UnicodeError as error:
        raise InputError(
            f"{shown} is not {encoding.upper()} text{_undecodable(error)}.",
            "Name its encoding with --encoding, such as cp1252 (Excel's CSV on Windows) or utf-16, or save it as "
            "UTF-8.",
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{shown} is cut short, or is not a gzip file ({error}).", "Copy or write it again.") from None


def _undecodable(error: UnicodeError) -> str:
    """Quote the bytes of the line on which decoding failed, if the error has them."""
    if not isinstance(error, UnicodeDecodeError):
        return ""
    before, after = error.object[: error.start].rpartition(b"\n")[2], error.object[error.start :].splitlines() or [b""]
    return f", at {(before[-20:] + after[0][:20])!r}".replace("at b", "at ", 1)


def line_batches(stream: TextIO) -> Iterator[str]:
    """Yield the rest of the stream in batches of whole lines, each of which ends with a newline."""
    while batch := stream.read(BATCH_CHARACTERS):
        if not batch.endswith("\n"):
            batch += stream.readline().removesuffix("\n") + "\n"
        yield batch


def joined_batches(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Yield several batches of rows as one, since each becomes a work file."""
    while some := list(islice(frames, BATCHES_JOINED)):
        yield pl.concat(some)
