"""A cached step's key, which follows from its function and arguments. So it can't read what its key omits."""

import dataclasses
import functools
import json
import uuid
from collections.abc import Mapping, Set
from enum import Enum
from pathlib import Path
from types import FunctionType

import numpy as np
import polars as pl
import scipy
from pydantic import BaseModel

from discordant.tasks.io.digests import digest, digest_bytes

PACKAGE = Path(__file__).resolve().parents[2]
_PLAIN = (str, int, float, type(None))


@functools.cache
def code_version() -> str:
    """Return a digest of the code and of the libraries that shape work files, such as Polars with its hashes."""
    sources = sorted(path for folder in ("configs", "stats", "tasks") for path in (PACKAGE / folder).rglob("*.py"))
    return digest(digest_bytes(path.read_bytes() for path in sources), *(m.__version__ for m in (np, pl, scipy)))


def key_of(*things: object) -> str:
    """Return a digest of a step's function and arguments, and of the code's version."""
    return digest_bytes([json.dumps([code_version(), _describe(things)]).encode()])


def _describe(thing: object) -> object:
    """Return all that a step can learn from `thing`, as JSON. A `cache_key` must stand for its whole object."""
    if isinstance(thing, _PLAIN):
        return thing
    if isinstance(thing, (list, tuple)):
        return [item if isinstance(item, _PLAIN) else _describe(item) for item in thing]
    if hasattr(thing, "cache_key"):
        return [type(thing).__name__, _describe(thing.cache_key)]
    if dataclasses.is_dataclass(thing):
        return [type(thing).__name__, _describe([getattr(thing, name) for name in thing.__dataclass_fields__])]
    if isinstance(thing, FunctionType) and str(thing.__module__).startswith("discordant."):
        closure = [cell.cell_contents for cell in thing.__closure__ or ()]
        return [thing.__module__, thing.__qualname__, thing.__code__.co_firstlineno, _describe(closure)]
    if isinstance(thing, Mapping):
        return {"keys": _describe(list(thing)), "values": _describe(list(thing.values()))}
    if isinstance(thing, Set):
        return sorted(json.dumps(_describe(item)) for item in thing)
    if isinstance(thing, np.ndarray | np.generic):
        return [thing.dtype.str, thing.shape, digest_bytes([np.asarray(thing)])]
    if isinstance(thing, Enum | range | slice):
        return repr(thing)
    if isinstance(thing, BaseModel):
        return [type(thing).__name__, _describe(vars(thing))]
    if isinstance(thing, functools.partial):
        return _describe([thing.func, thing.args, thing.keywords])
    if callable(thing):  # a user's function can read anything, so what rests on it is never found again
        return uuid.uuid4().hex
    raise TypeError(f"a cached step can't take a {type(thing).__name__}")
