"""Digests of values and files. Stored nights hold them, so they must stay the same in every release."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from discordant.stats.arrays import Array


def digest(*things: object) -> str:
    """A digest of JSON-like values."""
    return digest_bytes([json.dumps(things, sort_keys=True).encode()])[:32]


def digest_bytes(pieces: Iterable[bytes | Array]) -> str:
    hasher = hashlib.sha256()  # the quickest of the standard ones, since processors have instructions for it
    for piece in pieces:
        hasher.update(piece if isinstance(piece, bytes) else np.ascontiguousarray(piece).data)
    return hasher.hexdigest()


def digest_file(path: str | Path) -> str:
    """As `sha256sum` gives it."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
