"""A shard of the index, and a table's match with it, against Python's own sorting and look-up."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from discordant.tasks.align import shards
from discordant.tasks.align.index import SampleTable
from discordant.tasks.align.match import MatchedRows, match_shard
from discordant.tasks.align.shards import shard_of
from discordant.tasks.align.stored_ids import read_ids
from discordant.tasks.io.entries import CacheEntry
from discordant.tasks.read.columns import ID, PREDICTION
from discordant.tasks.read.model_table import ModelTable, Part

FORMS = {
    "numbers": str,
    "a shared start": "sample-{:06}".format,
    "a start that ends within a letter": lambda row: chr(0x4E00 + row),
    "zero bytes": "\0{:03}\0".format,
    "long and short": lambda row: "x" * (row % 7 * 50) + str(row),
}


def shard(ids, **columns):
    return CacheEntry("", shard_of(pl.DataFrame({"id": ids, **columns}).iter_slices(70)))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("rows", [1, 2, 300])
def test_the_ids_are_read_back_in_order(rng, form, rows):
    numbers = rng.permutation(rows).tolist()
    ids, values = [form(number) for number in numbers], [number**3 for number in numbers]
    expected, entry = sorted(zip(ids, values, strict=True)), shard(ids, value=values)
    start = rows // 3
    assert SampleTable([entry]).frame(slice(start, rows), ["id", "value"]).rows() == expected[start:]
    ended = "".join(name + "\0" for name, _ in expected[start:]).encode()
    assert read_ids(entry, slice(start, rows), b"\0").content.tobytes() == ended
    assert entry.facts.ends == [expected[0][0], expected[-1][0]]


@pytest.mark.parametrize("space", [" ", "\t", "\u00a0", "\u3000"])
def test_spaces_around_an_id_are_no_part_of_it(space):
    assert SampleTable([shard([f"b{space}", "c", f"{space}a"])]).ids(np.arange(3)).to_list() == ["a", "b", "c"]
    assert all(shard(["a", empty]).facts.faults.empty for empty in (space, "", None))


def test_words_for_a_total_are_found_among_the_ids():
    assert sorted(shard(["1", "Total", "Totem", "mean", "zz", "AVG"]).facts.summary_words) == ["AVG", "Total", "mean"]


@pytest.mark.parametrize(("first", "second", "spare"), [(4, 5, 0), (3, 4, 2), (8, 31, 4), (31, 32, 5), (0, 2**30, 7)])
def test_the_spare_bits_leave_the_hashes_distinct(monkeypatch, first, second, spare):
    hashes = {f"{row:03}": row << 40 for row in range(100)} | {"050": 50 << 40 | first, "007": 50 << 40 | second}
    hashed = lambda ids, *_: np.array([hashes[name] for name in ids.column("id")], np.uint64)  # noqa: E731
    monkeypatch.setattr(shards, "_hashed", hashed)
    assert shard(list(hashes)).facts.spare_bits == spare
    assert len({value >> spare for value in hashes.values()}) == len(hashes)


@pytest.mark.parametrize("spare_bits", [1, 9])
@pytest.mark.parametrize(
    "labels", [[0, 1, 2], [-5, 300, 10**12], ["cat", " dog", None], [True, False, None], range(280)]
)
def test_labels_ride_on_the_hashes_only_where_there_is_room(rng, monkeypatch, labels, spare_bits):
    monkeypatch.setattr("discordant.tasks.align.match.HASHES_AT_ONCE", 70)
    given = {f"s{row}": labels[row % len(labels)] for row in rng.permutation(300).tolist()}
    payload = shard_of([pl.DataFrame({"id": sorted(given, reverse=True)})])
    entry = CacheEntry("", replace(payload, facts=replace(payload.facts, spare_bits=spare_bits)))
    rows = SimpleNamespace(table=lambda: pl.LazyFrame({"id": list(given), "answer": list(given.values())}))
    table = ModelTable("a", None, (Part("a", "", rows, {ID + "0": 0, PREDICTION: 1}, ()),))
    match = CacheEntry("", match_shard(table, entry, only_labels=True))
    assert ("codes" in match.names) == (spare_bits == 9)

    matched = MatchedRows(table, SampleTable([entry]), [table], [match])
    answers = matched.labels(str.strip).kept()  # each reading numbers the labels anew
    (codes,) = matched.in_order(answers.map(lambda part: part.codes), 0)
    expected = ["" if given[name] is None else str(given[name]).strip().lower() for name in sorted(given)]
    assert [answers[0].labels[code] for code in codes] == expected
