"""Digests of values and files. Stored nights hold them, so they must stay the same in every release."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from discordant.stats.arrays import Array


def digest(*things: object) -> str:
    """Return a digest of JSON-like values."""
    return digest_bytes([json.dumps(things, sort_keys=True).encode()])[:32]


def digest_bytes(parts: Iterable[bytes | Array]) -> str:
    """Return the SHA-256 of some bytes and arrays, taken end to end."""
    hasher = hashlib.sha256()  # the quickest of the standard ones, since processors have instructions for it
    for part in parts:
        hasher.update(part if isinstance(part, bytes) else np.ascontiguousarray(part).data)
    return hasher.hexdigest()


def digest_file(path: str | Path) -> str:
    """Return what `sha256sum` gives."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
