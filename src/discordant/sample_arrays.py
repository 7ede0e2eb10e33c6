"""Arrays in place of a column's name, as in `slice=languages`.

Each becomes a column of the table whose rows it follows, and the setting gets that column's name. An array has no ids,
so it is refused wherever it could follow two orders.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_origin

import polars as pl

from discordant.configs.errors import InputError
from discordant.configs.reading import Matching
from discordant.configs.settings import PER_SAMPLE, Settings
from discordant.configs.words import counted, listed
from discordant.frames import as_column, check_positions, is_array, is_pandas
from discordant.tasks.read.columns import USUAL_NAMES
from discordant.tasks.read.load import FrameSource
from discordant.tasks.read.table import Source, column_key

MOST_NAMES = 100  # a longer list is one of values
AS_A_COLUMN = "Make it a column of the table of labels or of predictions, and pass that column's name."


@dataclass
class Given:
    """An input as the caller passed it, and as it will be read."""

    value: Any
    source: Source | FrameSource

    @property
    def frame(self) -> pl.DataFrame:
        """Empty for a file."""
        return self.source.frame if isinstance(self.source, FrameSource) else pl.DataFrame()


def per_sample_settings(kind: type[Settings]) -> list[str]:
    """Return the settings that name a column of facts on each sample, and so may be given an array."""
    return [name for name, field in kind.model_fields.items() if field.json_schema_extra == PER_SAMPLE]


@dataclass(frozen=True)
class Tables:
    answers: Sequence[Given]  # of the models, or the raters
    labels: Given | None
    matching: Matching

    def names_for(self, setting: str, value: Any) -> Any:
        """Return what to pass for `setting` in place of `value`. The arrays in it are added to the tables."""
        several = get_origin(type(self.matching).model_fields[setting].annotation) is list
        if isinstance(value, pl.DataFrame) or is_pandas(value, "DataFrame"):
            value = {name: value[name] for name in value.columns}
        if isinstance(value, Mapping):
            names = [self._add(setting, array, str(name)) for name, array in value.items()]
        elif not is_array(value):
            return value
        elif several and isinstance(value, list | tuple) and any(map(is_array, value)):
            names = [self._add(setting, entry) if is_array(entry) else entry for entry in value]
        elif several and self._are_names(value):
            return value
        else:
            names = [self._add(setting, value)]
        return names[0] if len(names) == 1 else names

    @property
    def all(self) -> list[Given]:
        return [self.labels, *self.answers] if self.labels else list(self.answers)

    def _are_names(self, items: Any) -> bool:
        """Return whether a flat list or array holds the names of columns, and not a value for each sample."""
        if len(items) > MOST_NAMES:
            return False
        texts = as_column(items, "names").to_list()
        distinct = len(set(map(str, texts))) == len(texts)
        if distinct and set(map(str, texts)) <= {name for table in self.all for name in table.frame.columns}:
            return True
        if any(table.frame.height == len(items) for table in self.all):
            return False
        return isinstance(items, list | tuple) or (distinct and all(isinstance(text, str) for text in texts))

    def _add(self, setting: str, array: Any, name: str | None = None) -> str:
        if not is_array(array):
            raise InputError(f'{setting} has a {type(array).__name__} under "{name}", where an array is needed.')
        own_name = getattr(array, "name", None)
        column = as_column(array, name or (own_name if own_name and isinstance(own_name, str) else setting))
        if column.dtype.is_nested():
            raise InputError(f"the array for {setting} has several values for a sample.", "Pass one array for each.")

        holders = [table for table in self.all if column.name in table.frame.columns]
        if holders and holders[0].frame[column.name].equals(column) and self._is_read_from(holders[0], holders):
            check_positions({setting: array, holders[0].source.shown: holders[0].value})
            return column.name  # it is that table's own column

        tables = self._tables_for(setting, array, len(column))
        column = column.alias(self._free_name(column.name))
        for table in tables:
            assert isinstance(table.source, FrameSource)
            table.source = replace(table.source, frame=table.frame.with_columns(column))
        return column.name

    def _is_read_from(self, table: Given, holders: Sequence[Given]) -> bool:
        """Return whether a column's name is sure to mean that of `table`.

        The labels come first, and a file may have any.
        """
        return table is self.labels or (len(holders) == 1 and not self._labels_are_a_file)

    @property
    def _labels_are_a_file(self) -> bool:
        return self.labels is not None and isinstance(self.labels.source, Source)

    def _tables_for(self, setting: str, array: Any, length: int) -> list[Given]:
        """Return the tables to which an array is added."""
        in_memory = [table for table in self.all if isinstance(table.source, FrameSource)]
        if not in_memory:
            raise InputError(f"the array for {setting} has no ids to match with the rows of a file.", AS_A_COLUMN)
        tables = [table for table in in_memory if table.frame.height == length]
        if not tables:
            heights = listed((f"{table.frame.height:,} in {table.source.shown}" for table in in_memory), most=3)
            raise InputError(
                f"the array for {setting} has {counted(length, 'value')}, but the rows number {heights}.",
                "Pass one value for each row.",
            )
        if self.matching.align == "id":
            self._check_one_order(setting, array, tables)
        if is_pandas(array, "Series"):
            for table in tables:
                check_positions({setting: array, table.source.shown: table.value})
        return tables[:1] if tables[0] is self.labels else tables

    def _check_one_order(self, setting: str, array: Any, tables: Sequence[Given]) -> None:
        keys = {column_key(name) for name in self.matching.id_column or USUAL_NAMES["id_column"]}

        def ids(table: Given) -> list[pl.Series]:
            names = sorted((name for name in table.frame.columns if column_key(name) in keys), key=column_key)
            return [table.frame[name] for name in names]

        first = ids(tables[0])
        for table in tables[1:]:
            these = ids(table)
            if not these or len(these) != len(first) or not all(map(pl.Series.equals, these, first)):
                raise InputError(
                    f"the array for {setting} could follow the rows of {tables[0].source.shown} or those of "
                    f"{table.source.shown}, whose ids are not in the same order.",
                    AS_A_COLUMN,
                )
        has_index = any(is_pandas(table.value, "DataFrame") for table in tables)
        if is_pandas(array, "Series") and not has_index and list(array.index) != list(range(len(array))):
            raise InputError(
                f"the pandas Series for {setting} has an index of its own, which {tables[0].source.shown} lacks, so "
                "pairing them by position could pair different samples.",
                AS_A_COLUMN,
            )

    def _free_name(self, name: str) -> str:
        """Return a name that no reader takes for another column, such as the truth."""
        taken = {column_key(column) for table in self.all for column in table.frame.columns}
        taken |= {usual for names in USUAL_NAMES.values() for usual in names}
        if self._labels_are_a_file:
            taken.add(column_key(name))
        free, number = name, 0
        while column_key(free) in taken:
            number += 1
            free = f"{name} (array)" if number == 1 else f"{name} (array {number})"
        return free
