import csv
import gzip
import io
import json
import random
import sys
from datetime import datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from command import refusal
from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.tasks.read.discover import discover
from discordant.tasks.read.formats import delimited, json_tables, text
from discordant.tasks.read.sources.registry import FORMATS, frame_table, open_table
from discordant.tasks.read.table import FormatOptions

NEEDS = {"id": ["id", "sample_id"]}
HEADER = ["id", "label", "pred"]
VALUES = ["cat", "007", "NA", "null", "a,b", "a;b", "a|b", "two\nlines", '5" disk', '"', "né", "😀", "x^", "1.50", None]


def opened(path, needs=NEEDS, **options):
    [source], _ = discover([str(path)])
    return open_table(source, FormatOptions(needs, ReadOptions(**options)))


def rows_of(table, names=None):
    positions = [table.columns.index(name) for name in names] if names else range(len(table.columns))
    return [row for batch in table.batches(positions) for row in batch.rows()]


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(params=[1 << 20, 23], ids=["one batch", "many batches"])
def batch_size(request, monkeypatch):
    monkeypatch.setattr(text, "BATCH_CHARACTERS", request.param)


def as_csv(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return buffer.getvalue()


def as_workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            if name == "hidden":
                sheet.hide()
    return buffer.getvalue()


def as_bytes(frame, method):
    buffer = io.BytesIO()
    getattr(frame, method)(buffer)
    return buffer.getvalue()


def spellings(rows):
    table, records = [HEADER, *rows], [dict(zip(HEADER, row, strict=True)) for row in rows]
    frame = pl.DataFrame(rows, schema=dict.fromkeys(HEADER, pl.String), orient="row")
    quoted = [[json.dumps(name) for name in HEADER]]
    quoted += [['"' + (value or "").replace('"', '""') + '"' for value in row] for row in rows]
    return {
        "plain.csv": as_csv(table),
        "unended.CSV": as_csv(table).removesuffix("\n"),
        "windows.csv": "\ufeff" + as_csv(table, delimiter=";", lineterminator="\r\n"),
        "declared.csv": "sep=;\n" + as_csv(table, delimiter=";"),
        "old_mac.csv": as_csv(table).replace("\n", "\r"),
        "tabs.tsv": as_csv(table, delimiter="\t"),
        "pipes.txt": as_csv(table, delimiter="|", quoting=csv.QUOTE_ALL),
        "spaced.csv": "".join(", ".join(row) + "\n" for row in quoted),
        "titled.csv": '"Results, run 3\n\n,,\n' + as_csv(table),
        "gaps.csv": as_csv([line for row in table for line in (row, [], ["", "", ""])]) + "\n\n",
        "trailing.csv": as_csv([[*row, ""] for row in table]),
        "trailing_rows.csv": as_csv([HEADER, *([*row, ""] for row in rows)]),
        "trailing_header.csv": as_csv([[*HEADER, ""], *rows]),
        "index.csv": as_csv([["", *HEADER], *([number, *row] for number, row in enumerate(rows))]),
        "zipped.csv.gz": gzip.compress(as_csv(table).encode()),
        "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, records)),
        "sparse.json": "\n".join(json.dumps({k: v for k, v in r.items() if v}, ensure_ascii=False) for r in records),
        "array.json": json.dumps(records, indent=2),
        "array.json.gz": gzip.compress(json.dumps(records).encode()),
        "table[1].parquet": as_bytes(frame, "write_parquet"),
        "table.feather": as_bytes(frame, "write_ipc"),
        "stream.arrow": as_bytes(frame, "write_ipc_stream"),
        "book.xlsx": as_workbook(about=[["Notes"]], data=[["Title"], [], HEADER, [], *rows], hidden=table),
    }


@pytest.mark.parametrize("seed", range(3))
def test_one_data_set_reads_the_same_in_every_format(saved, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(text, "BATCH_CHARACTERS", [1 << 20, 700, 90][seed])
    rows = [(f"{number:03}", rng.choice(VALUES), rng.choice(VALUES)) for number in range(110)]
    for name, content in spellings(rows).items():
        assert rows_of(opened(saved(name, content)), ["pred", "id"]) == [(row[2], row[0]) for row in rows], name


def test_polars_is_trusted_only_where_the_csv_module_agrees(tmp_path):
    rng = random.Random(0)
    layout = delimited._Dialect(tmp_path, "a.csv", "utf-8", ",", ["id", "b"], 1, 2)
    pieces = ["a,b\n"] * 3 + ['"a,b",\n', '"",""\n', "a", ",", ",", '"', '""', "\n", "\n", " "]
    trusted = 0
    for _ in range(1500):
        block = "".join(rng.choices(pieces, k=rng.randint(1, 7))) + "\n"
        if fast := delimited._parse_regular(block, layout):
            rows, lines = delimited._parse_by_line(block, io.StringIO(), 1, layout)
            assert (fast[0].rows(), fast[1]) == (rows.rows(), lines), block
            trusted += 1
    assert trusted > 150


GOOD = "".join(f"{number},a,b\n" for number in range(20))
LINES = '{"id": 1, "pred": "a"}\n' * 20
PARQUET = as_bytes(pl.DataFrame({"id": range(500)}), "write_parquet")
FAULTS = {
    "short.csv": (f"id,label,pred\n{GOOD}7,a\n{GOOD}", "line 22, has 2 fields, but the header has 3"),
    "long.csv": (f"id,label,pred\n{GOOD}7,a,b,c\n{GOOD}", "line 22, has 4 fields"),
    "shifted.csv": (f"id,label,pred\n{GOOD}7,a,b,\n", "line 22, has 4 fields"),
    "both.csv": (f"id,label,pred\n{GOOD}7,a\n8,a,b,c\n", "line 22, has 2 fields"),
    "hidden.csv": (f'id,label,pred\n{GOOD}7,"a,b"\n', "line 22, has 2 fields"),
    "first.csv": (f"id,label,pred\n7,a\n{GOOD}", "line 2, has 2 fields"),
    "spill.csv": ("id,pred\n1,a,\n2,a,b\n", "line 3, has 3 fields, but the header has 2"),
    "counted.csv": (f'Title\nid,label,pred\n1,"a\nb",c\n\n\n{GOOD}7\n', "line 27, has 1 field,"),
    "quote.csv": (f'id,label,pred\n{GOOD}7,"a,b\n{GOOD}', "line 22, opens a quote"),
    "quotes.csv": (f'id,label,pred\n{GOOD}7,"a "b" c",d\n', "line 22, opens a quote"),
    "joined.csv": (f"id,label,pred\n{GOOD}\ufeffid,label,pred\n{GOOD}", "line 22, repeats the header"),
    "twice.csv": ("id,pred,pred\n1,a,b\n", '2 columns named "pred"'),
    "gap.csv": ("id\n1\n\n2\n", "line 3, is blank"),
    "empty.csv": ("\n,,\n", "is empty"),
    "header.csv": ("id,pred\n,\n\n", "no rows"),
    "latin.csv": (f"id,label,pred\n{GOOD}7,é,a\n".encode("cp1252"), r"not UTF-8 text, at '7,\\xe9,a'.*\n.*--encoding"),
    "wide.csv": ("id,pred\n1,a\n".encode("utf-16"), "--encoding"),
    "unmarked.csv": ("id,pred\n1,a\n".encode("utf-16-le"), "--encoding"),
    "cut.csv.gz": (gzip.compress(f"id,label,pred\n{GOOD}".encode())[:-9], "cut short"),
    "plain.csv.gz": ("id,pred\n1,a\n", "not a gzip file"),
    "cut.jsonl": (LINES + '{"id": 2, "pr', "line 21, is not valid JSON"),
    "fenced.jsonl": ("```json\n" + LINES, "line 1, is not valid JSON.*```json"),
    "twice.jsonl": (LINES + '{"id": 2, "pred": "a", "pred": "b"}', 'line 21, has the key "pred" twice'),
    "dotted.jsonl": ('{"id": 1, "a.b": 1, "a": {"b": 2}}', '2 columns named "a.b"'),
    "list.jsonl": (LINES + "[1]\n", "line 21, holds a value that is not a JSON object"),
    "half.jsonl": (LINES + '{"id": 2, "pred": "\\ud83d"}', "surrogate"),
    "empty.jsonl": ("\n", "is empty"),
    "empty.json": ("[]", "is empty"),
    "cut.json": ("[\n" + '{"id": 1},\n' * 900, "line 902, is not valid JSON"),
    "two.json": ('[{"id": 1}]\n[{"id": 2}]', "goes on after its array"),
    "twice.json": ('[{"id": 1}, {"id": 2, "id": 3}]', 'item 2, has the key "id" twice'),
    "comma.json": ('[{"id": 1}, {"id": 2},]', r"line 1, is not valid JSON.*near .*2},\]"),
    "list.json": ('[{"id": 1}, [2]]', "item 2, holds a value that is not a JSON object"),
    "columns.json": ('{"id": {"0": 1}, "pred": {"0": 1}}', 'orient="records"'),
    "config.json": ('{\n  "id": 1\n}', "not a table"),
    "cut.parquet": (PARQUET[:-20], "damaged"),
    "holed.parquet": (PARQUET[:4] + b"\xff" * 60 + PARQUET[64:], "damaged"),
    "nothing.parquet": (b"", "damaged"),
    "rowless.parquet": (as_bytes(pl.DataFrame(schema={"id": pl.Int64}), "write_parquet"), "no rows"),
    "cut.arrow": (as_bytes(pl.DataFrame({"id": range(500)}), "write_ipc")[:-20], "damaged"),
    "text.xlsx": ("id,pred\n", "not an Excel workbook"),
    "sheets.xlsx": (as_workbook(bert=[HEADER, [1, 2, 3]], gpt=[HEADER, [1, 2, 3]]), "sheets .*: bert, gpt"),
    "joined.xlsx": (as_workbook(a=[[], HEADER, [1, 2, 3], HEADER]), "row 4, repeats the header"),
    "gap.xlsx": (as_workbook(a=[["id"], [1], [], [2]]), "row 3, is blank"),
    "header.xlsx": (as_workbook(a=[HEADER]), "no rows"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_with_its_place(saved, batch_size, name):
    content, message = FAULTS[name]
    with pytest.raises(InputError, match=message) as raised:
        rows_of(opened(saved(name, content)))
    assert name in str(raised.value)


def test_a_ragged_row_is_found_whichever_columns_are_read(saved):
    with pytest.raises(InputError, match="line 22"):
        rows_of(opened(saved("a.csv", FAULTS["long.csv"][0])), ["id"])


def test_duplicates_that_are_not_read_do_no_harm(saved):
    assert rows_of(opened(saved("a.csv", "id,x,x\n1,2,3\n")), ["id"]) == [("1",)]
    assert rows_of(opened(saved("a.jsonl", '{"id": 1, "x": 2, "x": 3}')), ["id"]) == [("1",)]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("Results, run 3\nqid,gold,guess\n1,a,b\n2,a,b\n", ["qid", "gold", "guess"]),
        ("Results;;\nqid;a;b\n1;0,5;0,25\n2;0,5;0,75\n", ["qid", "a", "b"]),
        ("guess\na\nb\n", ["guess"]),
        (" Sample ID ;a,b,c\n1;2\n", ["Sample ID", "a,b,c"]),
    ],
)
def test_the_likeliest_header(saved, content, columns):
    assert opened(saved("a.csv", content)).columns == columns


def test_stray_quotes_in_unquoted_fields_do_not_join_rows(saved):
    assert rows_of(opened(saved("a.csv", 'id,size\n1,5"\n2,7"\n'))) == [("1", '5"'), ("2", '7"')]


def test_one_column_keeps_its_missing_values(saved, batch_size):
    assert rows_of(opened(saved("a.csv", 'id\na\n""\nb\n\n\n'))) == [("a",), (None,), ("b",)]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "gb18030"])
def test_a_named_encoding(saved, encoding):
    assert rows_of(opened(saved("a.csv", "id,pred\n1,né\n".encode(encoding)), encoding=encoding)) == [("1", "né")]


@pytest.mark.parametrize("encoding", ["klingon", "hex", "utf-16"])
def test_a_wrong_encoding(saved, encoding):
    path = saved("a.csv", "id,pred\n1,a\n")
    assert "--encoding" in refusal("compare", path, "--encoding", encoding, "--direct", "--out", path.parent / "out")


@pytest.mark.parametrize("by_polars", [True, False])
def test_json_values_are_spelled_alike_by_both_parsers(saved, monkeypatch, by_polars):
    if not by_polars:
        monkeypatch.setattr(json_tables, "_read_regular", lambda block, wanted: None)
    expected = {
        "1.0": "1", "true": "true", '"007"': "007", '""': None, "null": None, "1e-7": "0.0000001", "-0.25": "-0.25",
        "18446744073709551617": "18446744073709551617", '[1, "x"]': '[1, "x"]', '"\\u00e9\\n"': "é\n", "2E3": "2000",
        "0.30000000000000004": "0.30000000000000004", "1e22": "1" + "0" * 22,
    }  # fmt: skip
    path = saved("a.jsonl", "".join(f'{{"id": 1, "^a$": {{"*": {value}}}}}\n' for value in expected))
    assert rows_of(opened(path), ["^a$.*"]) == [(value,) for value in expected.values()]


def test_json_keys_that_come_late_or_change_their_type(saved, batch_size):
    content = '{"id": 1, "m": null}\n' * 120 + f'{{"id": {10**45 + 1}, "m": {{"a": NaN, "b": 2}}, "late": [[1]]}}\n'
    table = opened(saved("a.jsonl", content))
    assert table.columns == ["id", "m.a", "m.b", "late"]
    assert rows_of(table)[-2:] == [("1", None, None, None), (str(10**45 + 1), None, "2", "[[1]]")]
    mixed = opened(saved("b.jsonl", '{"id": 1, "m": 3}\n{"id": 2, "m": {"a": 4}}\n'))
    assert rows_of(mixed, ["m.a"]) == [(None,), ("4",)]
    assert rows_of(mixed, ["m", "m.a"]) == [("3", None), ('{"a": 4}', "4")]


def test_a_workbook_keeps_every_digit(saved):
    values = [1, 0.1234567890123, 1e-12, 123456789012345, "007", True]
    rows = rows_of(opened(saved("a.xlsx", as_workbook(a=[["id"], *([value] for value in values)]))))
    assert rows == [("1",), ("0.1234567890123",), ("1e-12",), ("123456789012345",), ("007",), ("true",)]


def test_a_workbook_without_the_extra(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(InputError, match=r'pip install "\.\[xlsx\]"'):
        opened(saved("a.xlsx", b""))


def test_typed_columns_keep_their_types_and_structs_are_flattened(saved):
    frame = pl.DataFrame({"id": [7], "^x$": [0.5], "m": [{"*": True, "n": {"k": "a"}}]})
    nested = opened(saved("a.parquet", as_bytes(frame, "write_parquet")))
    for table in nested, frame_table(frame.lazy(), "predictions"):
        assert (table.columns, table.schema) == (["id", "^x$", "m.*", "m.n.k"], None)
        assert rows_of(table) == [(7, 0.5, True, "a")]
    plain = opened(saved("b.parquet", PARQUET))
    assert plain.schema == pl.read_parquet(PARQUET).schema
    assert pl.concat(plain.batches([plain.columns.index("id")])).to_series().to_list() == list(range(500))


def test_part_files_are_matched_by_column_name(saved):
    saved("m/part-10.csv", "pred,id\nc,3\n")
    saved("m/part-2.csv", "id,pred\n")
    folder = saved("m/part-1.csv", "id,pred\n1,a\n").parent
    assert rows_of(opened(folder)) == [("1", "a"), ("3", "c")]
    saved("m/part-3.csv", "id,guess\n2,b\n")
    with pytest.raises(InputError, match=r"part-1.csv.*part-3.csv.*first has pred, and only the second has guess"):
        opened(folder)
    saved("m/part-3.csv", "id\n2\n")
    with pytest.raises(InputError, match=r"part-1.csv.*part-3.csv.*: only the first has pred\."):
        opened(folder)


def test_parquet_parts_must_agree_on_their_types(saved):
    saved("m/part-0.parquet", PARQUET)
    folder = saved("m/part-1.parquet", PARQUET).parent
    assert len(rows_of(opened(folder))) == 1000
    saved("m/part-2.parquet", as_bytes(pl.DataFrame({"id": ["a"]}), "write_parquet"))
    with pytest.raises(InputError, match=r'part-2.parquet\) holds "id" as String'):
        rows_of(opened(folder))


@pytest.mark.parametrize("extension", [*(suffix for known in FORMATS for suffix in known.suffixes), ".eval"])
@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n", "Git LFS"),
        ("/annex/objects/SHA256E-s12345--00ff.csv\n", "git-annex"),
    ],
    ids=["lfs", "annex"],
)
def test_a_pointer_in_place_of_a_file_says_what_it_is(saved, extension, content, kind):
    with pytest.raises(InputError, match=f"a{extension} is a {kind} pointer"):
        opened(saved("a" + extension, content).parent)


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.eval"])
def test_a_link_to_an_annexed_file_that_is_absent(tmp_path, name):
    (tmp_path / name).symlink_to("../.git/annex/objects/x/y/SHA256E-s1--00")
    with pytest.raises(InputError, match="git-annex pointer"):
        opened(tmp_path)


@pytest.mark.parametrize("layout", ['{{"id": 1, "x": {}}}\n{{"id": 2}}', '[{{"id": 1, "x": {}}}, {{"id": 2}}]'])
def test_extreme_json(saved, layout):
    assert rows_of(opened(saved("a.json", layout.format("9" * 5000))), ["id"]) == [("1",), ("2",)]
    for deep in ("[" * 200_000 + "]" * 200_000, '{"a": ' * 2000 + "1" + "}" * 2000, '{"a": ' * 500 + "1" + "}" * 500):
        with pytest.raises(InputError, match="nested too deeply"):
            opened(saved("a.json", layout.format(deep)).parent)


def test_a_workbook_without_a_header(saved):
    path = saved("a.xlsx", as_workbook(a=[[], [1, "cat"], [2, "dog"], [3, "cat"]]))
    assert opened(path).header_is_data
    assert rows_of(opened(path, header=False), ["1", "2"]) == [("1", "cat"), ("2", "dog"), ("3", "cat")]


def test_part_files_without_a_header(saved):
    saved("m/part-0.csv", "1,cat\n2,dog\n3,cat\n")
    folder = saved("m/part-1.csv", "4,dog\n5,dog\n").parent
    with pytest.raises(InputError, match="--no-header"):
        opened(folder)
    assert [row[0] for row in rows_of(opened(folder, header=False))] == list("12345")


@pytest.mark.parametrize(
    ("ids", "dtype", "options"),
    [
        ([2**63, 2**63 + 1], "uint64", {}),
        ([2**31, 2**31 + 1], "uint32", {"version": "1.0", "write_statistics": False, "compression": "lz4"}),
        (["b", "a"], "category", {"compression": "brotli", "data_page_version": "2.0", "row_group_size": 1}),
        ([datetime(2026, 3, 1, 4), datetime(2026, 3, 1, 5)], "M8[ns]", {"use_deprecated_int96_timestamps": True}),
    ],
)
def test_parquet_of_other_writers_and_versions_keeps_its_ids(tmp_path, ids, dtype, options):
    frame = pd.DataFrame({"id": pd.Series(ids, dtype=dtype), "prediction": [0, 1]})
    frame.to_parquet(tmp_path / "a.parquet", **options)
    table = opened(tmp_path / "a.parquet")
    assert pl.concat(table.batches([0])).to_series().to_list() == ids
