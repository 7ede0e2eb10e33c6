"""What the last step of every command returns, and all that its report is built from."""

from collections.abc import Mapping
from typing import Generic, NamedTuple, TypeVar

import polars as pl

from discordant.tasks.results.record import Record

AnyRecord = TypeVar("AnyRecord", bound=Record)


class Conclusion(NamedTuple, Generic[AnyRecord]):
    tables: Mapping[str, pl.DataFrame]  # each by the name of its file
    record: AnyRecord  # what goes into `run.json`
