"""Finding columns in a table's header, by name or by role, and describing it in messages."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

import polars as pl

from discordant.configs.errors import InputError, shared_as
from discordant.configs.reading import ReadOptions
from discordant.configs.words import flag, listed, nearest
from discordant.tasks.read.columns import PANDAS_INDEX, ROWS_PEEKED, USUAL_NAMES, Request
from discordant.tasks.read.formats.header import column_numbers, no_header_error
from discordant.tasks.read.table import Table, column_key
from discordant.tasks.read.values import NUMBER, as_text, filled_cells

LIKE_AN_ID = re.compile(r"(?i:(\b|_)((uu|gu)?id|idx|index|key|file_?name))$|[A-Za-z]Id$|[a-z]ID$|#$")
LIKE_A_ROLE = re.compile(r"score|correct|metric|(\b|_)acc|pred|prob|label|target|answer|output|model", re.IGNORECASE)
COLUMNS_LISTED = 15


class MissingColumnError(InputError):
    """A table lacks a column that predictions need, as a labels file rightly does."""


class Header:
    """A table's column names, in which columns are looked up by name or by role."""

    def __init__(self, columns: Sequence[str], shown: str, table: Table | None = None) -> None:
        self.columns, self.shown, self._table = list(columns), shown, table
        self.keys = [column_key(name) for name in columns]

    def describe(self) -> str:
        """List the columns. Of many, list the first, the last and those that a flag is likeliest to need."""
        names = [name for name in self.columns if name]
        if len(names) <= COLUMNS_LISTED:
            return f"Its columns are {listed(names, most=COLUMNS_LISTED)}."
        likely = [name for name in names if LIKE_A_ROLE.search(name) or LIKE_AN_ID.search(name)]
        chosen = list(dict.fromkeys([*names[:4], *names[-3:], *likely, *names]))[:COLUMNS_LISTED]
        text = f"Its {len(names):,} columns include {listed(sorted(chosen, key=names.index), most=COLUMNS_LISTED)}."
        numeric = self._numeric_columns()
        return f"{text} Those that hold numbers are {listed(numeric, most=COLUMNS_LISTED)}." if numeric else text

    def _numeric_columns(self) -> list[str]:
        """Return the columns whose first rows are numbers, apart from the id."""
        uses, likely_id = Counter(self.columns), self.likely_id()
        places = [at for at, name in enumerate(self.columns) if name and uses[name] == 1 and self.keys[at] != likely_id]
        try:
            columns = first_rows(self._table, places) if self._table else []
        except InputError:  # the message at hand comes first
            return []
        return [self.columns[place] for place, column in zip(places, columns, strict=False) if holds_numbers(column)]

    def find(self, name: str) -> int | None:
        """Return a column's place, or None. Refuse a name that several columns have."""
        exact = [place for place, column in enumerate(self.columns) if column == name]
        places = exact or [place for place, key in enumerate(self.keys) if key == column_key(name)]
        if len(places) > 1:
            raise InputError(
                f'{self.shown} has {len(places)} columns called "{name}".', "Rename or remove all but one."
            )
        return places[0] if places else None

    def find_all(self, names: Iterable[str]) -> dict[str, int]:
        """Return the places of those of the named columns that the table has."""
        return {name: place for name in names if (place := self.find(name)) is not None}

    def spare(self, taken: Collection[int | None]) -> dict[str, int]:
        """Return the places of the columns that aren't `taken`, apart from a pandas index."""
        free = {name: place for place, name in enumerate(self.columns) if place not in taken}
        return {name: place for name, place in free.items() if not PANDAS_INDEX.fullmatch(name)}

    def require(self, name: str, setting: str) -> int:
        """Return the place of a column that `setting` names, and refuse if there is none."""
        place = self.find(name)
        if place is None:
            problem = f'{self.shown} has no column "{name}", which {flag(setting)} names.'
            # The columns' names are a sample's values if the file has no header.
            raise shared_as(problem, MissingColumnError(problem + nearest(name, self.columns), self.describe()))
        return place

    def usual(self, setting: str, names: Sequence[str] = ()) -> int | None:
        """Return the place of the column with a usual name for a role. Ask if several could be meant."""
        first, *others = names or USUAL_NAMES[setting]
        found = [first] if first in self.keys else [name for name in others if name in self.keys]
        if len(found) > 1 and "task_id" in found:  # beside another id, it names a task of many samples
            found.remove("task_id")
        if len(found) > 1:
            role = setting.removesuffix("_column")
            raise InputError(
                f"in {self.shown}, any of {listed(found)} could be the {role}.", f"Choose with {flag(setting)}."
            )
        return self.find(found[0]) if found else None

    def likely_id(self) -> str:
        """Return the key of the column that is the id unless another is named, or nothing."""
        return next((name for name in USUAL_NAMES["id_column"] if name in self.keys), "")

    def role(self, name: str | None, setting: str) -> int | None:
        """Return the place of the named column or, without a name, of the usual one."""
        return self.require(name, setting) if name else self.usual(setting)

    def find_model(self, names: Sequence[str]) -> tuple[int | None, list[int]]:
        """Return the place of the column that names the model, and those of a grid's further factors."""
        places = [self.require(name, "model_column") for name in names]
        return places[0] if places else self.usual("model_column"), places[1:]


def text_batches(table: Table, places: Sequence[int]) -> Iterator[pl.DataFrame]:
    """Yield the batches of some columns as text."""
    return map(_as_text, table.batches(places))


def first_rows(table: Table, places: Sequence[int]) -> list[pl.Series]:
    """Return the start of some columns as text, so that a message can offer the one that fits."""
    return _as_text(next(table.batches(places)).head(ROWS_PEEKED)).get_columns() if places else []


def _as_text(batch: pl.DataFrame) -> pl.DataFrame:
    return batch.select(as_text(pl.nth(place), dtype).alias(str(place)) for place, dtype in enumerate(batch.dtypes))


def holds_numbers(column: pl.Series) -> bool:
    """Tell whether a column of text has values, and all are numbers, percentages, or true and false."""
    cells = filled_cells(column)
    return not cells.is_empty() and cells.str.contains(f"^({NUMBER.pattern} ?%?|true|false)$").all()


def choice_of(setting: str, names: Sequence[str]) -> str:
    """Return a flag with its value where only one fits, and else with the choices."""
    if len(names) == 1:
        return f"{flag(setting)} {shlex.quote(names[0])}"
    return f"{flag(setting)} (perhaps one of {listed(names)})" if names else flag(setting)


def header_of(table: Table, shown: str, request: Request, value: str) -> Header:
    """Return a table's header. If it has none, the first column is the id, and the only spare one the `value`."""
    header, reading = Header(table.columns, shown, table), request.reading
    if reading.header or header.columns != column_numbers(len(header.columns)):
        return header
    if reading.align == "id" and len(header.columns) == 1:
        raise InputError(
            f"{shown} has a single column, and so no ids.",
            "If all files hold the same samples in the same order, use --align position.",
        )
    values = [
        reading.prediction_column,
        *reading.score_column,
        *reading.probability_column,
        *reading.model_columns(),
        *request.columns,
    ]
    if request.is_labels or value == "rating":
        values.append(reading.label_column)
    named = {*values, *reading.id_column, *reading.model_column, reading.run_column, reading.gold_column}
    named.update(request.attributes)
    if not request.has_labels:
        named.add(reading.label_column)
    spare = [place for place, name in enumerate(header.columns) if name not in named]
    if reading.align == "id" and not reading.id_column and 0 in spare:
        header.keys[spare.pop(0)] = "id"
    if any(name in header.columns for name in values):
        return header
    if len(spare) > 1 and value != "rating":
        raise InputError(
            f"{shown} has {len(header.columns)} columns, and no header to say what they hold.",
            "Name them by number, from 1, with --id-column, --label-column, and --prediction-column or --score-column.",
        )
    if len(spare) == 1:
        header.keys[spare[0]] = value
    return header


def refuse_data_as_header(header: Header, table: Table, reading: ReadOptions) -> None:
    """Refuse a header that looks like a sample. Advice to name one of its columns would lose that sample."""
    if table.header_is_data:
        raise no_header_error(header.shown, header.columns, reading.align == "position")
