"""Each message's advice is followed to the letter, and must end in the right result."""

import datetime as dt
import re
import shlex
import tomllib
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import discordant
from command import refusal, run
from discordant.tasks.align import ids
from discordant.tasks.read.values import MISSING_WORDS

FAULTS = Path(__file__).parents[1] / "faults"
QUICK = ("--direct", "--resamples", "19")
ABSOLUTE = 1e-12


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refused(*arguments, command="compare"):
    return refusal(command, *arguments, *QUICK, "--out", "out")


def scores(*arguments, metric="accuracy"):
    outcome = run("compare", *arguments, *QUICK, "--out", "out")
    assert outcome.code == 0, outcome.err
    board = pl.read_parquet("out/leaderboard.parquet").filter(pl.col("metric") == metric)
    return pytest.approx(dict(board.select("model", "estimate").rows()), abs=ABSOLUTE)


def score(path, *flags, metric="accuracy"):
    """Of one model's file, beside a copy, as it takes two to compare."""
    copy = Path(path).with_stem("copy")
    copy.write_bytes(Path(path).read_bytes())
    found = scores(path, copy, *flags, metric=metric).expected
    return pytest.approx(found["a"], abs=ABSOLUTE)


def warning(result, words):
    (found,) = [text for text in result.run["warnings"] if words in text]
    return found


def compare(*arguments, **settings):
    return discordant.compare(*arguments, resamples=19, **settings)


def advised(message, name):
    """A flag and its value, as the message spells them."""
    return [name, *shlex.split(re.search(rf"{name} ('[^']*'|\S*[^\s.,;])", message)[1])]


def label_maps(message):
    return [shlex.split(text)[0] for text in re.findall(r"'--label-map=[^']*'|--label-map=\S+", message)]


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


def save(name, **columns):
    pl.DataFrame(columns).with_row_index("id").write_csv(name)
    return name


def test_codes_that_are_one_number_are_warned_of_and_can_be_kept_apart():
    message = warning(compare(FAULTS / "codes.csv"), "in 3 ways (250, 250.0, 250.00)")
    assert "--exact-labels" in message
    assert scores(FAULTS / "codes.csv", "--exact-labels") == {"exact": 1, "coarse": 0.5}
    assert scores(FAULTS / "codes.csv") == {"exact": 1, "coarse": 1}


def test_stray_quotes_never_swallow_rows():
    arguments = FAULTS / "quotes.tsv", "--models", "A", "--models", "B"
    message = refused(*arguments)
    assert "line 5" in message
    rows = [line.split("\t") for line in arguments[0].read_text().splitlines()[1:]]
    expected = {"A": np.mean([row[2] == row[3] for row in rows]), "B": np.mean([row[2] == row[4] for row in rows])}
    assert scores(*arguments, *advised(message, "--quoting")) == expected
    assert compare(arguments[0], models=["A", "B"], quoting="on").run["data"]["samples"] == 10


@pytest.mark.parametrize("texts", [('"Hi" she said', "b"), ('"never closed', "b"), ('"a', '"b'), ('"', '"')])
def test_other_stray_quotes_name_the_same_way_out(texts):
    path = write("a.tsv", "id\ttext\tlabel\tprediction\n1\t{}\t0\t0\n2\t{}\t1\t0\n3\tc\t1\t1\n".format(*texts))
    assert score(path, *advised(refused(path), "--quoting")) == 2 / 3


def test_a_field_of_several_lines_needs_no_flag():
    assert score(write("a.csv", 'id,text,label,prediction\n1,"a\nb",0,0\n2,c,1,0\n')) == 0.5


def test_a_truth_that_means_no_label_is_warned_of():
    assert "--labels" in warning(compare(FAULTS / "unlabelled.csv"), 'No model ever predicts "-1"')
    table = pl.read_csv(FAULTS / "unlabelled.csv").filter(pl.col("label") >= 0)
    table.select("id", "label").write_csv("labels.csv")
    expected = {model: (table[model] == table["label"]).mean() for model in "AB"}
    assert scores(FAULTS / "unlabelled.csv", "--labels", "labels.csv") == expected


@pytest.mark.parametrize("word", MISSING_WORDS)
def test_every_missing_word_is_a_gap_among_numbers(word):
    path = write("gaps.csv", (FAULTS / "gaps.csv").read_text().replace("NA", word.upper()))
    slices = set(compare(path, models=["a", "b"], slice="age").tables["slices"]["slice"])
    assert len(slices) == 5
    assert "(empty)" in slices
    assert "is empty for 1 sample (ids 4)" in refused(path, "--models", "a", "--models", "b", "--cluster", "age")
    assert "has no score for 1" in refused(path, "--score-column", "age")
    ratings = write("ratings.csv", f"id,a,b\n1,1,1\n2,2,2\n3,1,2\n4,{word},2\n")
    assert warning(discordant.agreement(ratings, resamples=19), "was read as no rating")


@pytest.mark.parametrize("flag", ["--cluster", "--average-over"])
def test_an_empty_cluster_or_task_is_named(flag):
    assert "is empty for 1 sample (ids 4)" in refused(
        FAULTS / "gaps.csv", "--models", "a", "--models", "b", flag, "user"
    )


@pytest.mark.parametrize("word", ["?", "unknown", "#DIV/0!"])
def test_a_word_among_numbers_is_a_slice_beside_the_bins(word):
    path = write("gaps.csv", (FAULTS / "gaps.csv").read_text().replace("NA", word).replace(",0.5,", ",,"))
    sizes = dict(compare(path, models=["a", "b"], slice="age").tables["slices"].select("slice", "n").rows())
    assert (len(sizes), sizes[word], sizes["(empty)"], sum(sizes.values())) == (6, 1, 1, 200)


def test_full_width_letters_and_digits():
    wide = {code: 0xFEE0 + code for code in range(0x21, 0x7F)}
    assert score(save("a.csv", label=["cat", "dog"], prediction=["cat".translate(wide), "cat"])) == 0.5
    assert score(save("a.csv", score=["0.5".translate(wide), "1"]), metric="score") == 0.75


def test_both_readings_of_a_score_beside_a_truth():
    path = save("a.csv", label=[0, 1, 1, 0], score=[0.25, 0.75, 0.25, 0.25])
    assert score(path, *advised(refused(path), "--threshold")) == 0.75
    assert score(path, *advised(refused(path), "--score-column"), metric="score") == 0.375


def test_a_spare_column_that_is_no_model_is_excluded():
    path = save("all.csv", label=[0, 1], a=[0, 1], b=[1, 1], text=["one", "two"])
    assert scores(path, *advised(refused(path), "--exclude")) == {"a": 1, "b": 0.5}


def test_a_map_that_flags_cannot_spell_is_given_as_a_setting():
    truth = ["<=50K", ">50K"] * 20
    paths = save("a.csv", label=truth, prediction=[0, 1] * 20), save("b.csv", label=truth, prediction=truth)
    settings = tomllib.loads(re.search(r"label_map = .*}", refused(*paths))[0])
    assert set(compare(list(paths), **settings).leaderboard["estimate"]) == {1}


def test_ratings_without_a_header():
    paths = write("a.tsv", "s1\tx\ns2\ty\ns3\tx\ns4\ty\n"), write("b.tsv", "s1\ty\ns2\ty\ns3\tx\ns4\ty\n")
    assert "Use --no-header" in refused(*paths, command="agreement")
    assert discordant.agreement(list(paths), header=False, resamples=19).tables["raters"]["n"].to_list() == [4, 4]


def hourly(spell):
    times = [spell(hour) for hour in range(24)] * 2
    return save("times.csv", label=[0, 1] * 24, a=[0, 1, 1] * 16, b=[0, 1, 0, 0] * 12, time=times)


@pytest.mark.parametrize(
    "clock",
    [
        "{h}:30 {x}.m.",
        "{h}:30:15\u202f{X}M",
        "{h}:30 {x}. m.",
        "{h}{x}m",
        "{h}:30 {X}M EST",
        "{H}:30:00.5+02:00",
        "{H}:30Z",
    ],
)
def test_each_hour_is_a_block_however_the_clock_is_spelled(clock):
    def spell(hour):
        half = "ap"[hour // 12]
        return "2026-03-31 " + clock.format(h=hour % 12 or 12, H=hour, x=half, X=half.upper())

    result = compare(hourly(spell), cluster="time", block="hour")
    assert result.run["data"]["clusters"]["count"] == 24


def test_an_unknown_clock_is_refused():
    path = hourly(lambda hour: f"2026-03-31 {hour % 12 or 12}:30 {'vorm.' if hour < 12 else 'nachm.'}")
    assert "can't tell the hour" in refused(path, "--cluster", "time", "--block", "hour")


def test_the_column_that_holds_the_classes_is_offered():
    id_flag = advised(refused(FAULTS / "weka"), "--id-column")
    message = refused(FAULTS / "weka", *id_flag)
    assert "--threshold" not in message
    assert scores(FAULTS / "weka", *id_flag, *advised(message, "--prediction-column")) == {
        "good": 26 / 30,
        "poor": 20 / 30,
    }


def test_a_threshold_is_offered_for_two_classes_only():
    path = save("a.csv", label=[0, 1, 1, 0], prediction=[0.1, 0.8, 0.3, 0.2], correct=[1, 1, 0, 1])
    assert score(path, *advised(refused(path), "--threshold")) == 0.75
    assert "--threshold" not in refused(save("a.csv", label=[0, 1, 2, 0], prediction=[0.1, 0.8, 0.3, 0.2]))


def test_files_without_a_header_keep_their_first_row():
    folder = FAULTS / "no-header"
    arguments = folder / "predictions", "--labels", folder / "labels.tsv"
    assert "Use --no-header to" in refused(*arguments)
    truth = set(arguments[2].read_text().splitlines())
    expected = {path.stem: len(truth & set(path.read_text().splitlines())) / 20 for path in arguments[0].iterdir()}
    assert scores(*arguments, "--no-header") == expected
    headed = write("labels.tsv", "id\tlabel\n" + arguments[2].read_text())
    assert scores(arguments[0], "--labels", headed, "--no-header") == expected


@pytest.mark.parametrize("flags", [(), ("--align", "position")])
def test_bare_columns(flags):
    labels = write("labels.txt", "gold\ntin\ngold\ntin\n")
    files = write("a.txt", "tin\ntin\ngold\ntin\n"), write("b.txt", "gold\ngold\ngold\ngold\n")
    assert "--no-header" in refused(*files, "--labels", labels, *flags)
    assert scores(*files, "--labels", labels, "--no-header", "--align", "position") == {"a": 0.75, "b": 0.5}
    files = write("a.txt", "1\n0.5\n0.25\n0.25\n"), write("b.txt", "0.1\n0.2\n0.3\n0.4\n")
    assert "--no-header" in refused(*files, *flags)
    assert scores(*files, "--no-header", "--align", "position", metric="score") == {"a": 0.5, "b": 0.25}


def test_three_columns_without_a_header_are_named_by_number():
    path = write("a.csv", "1,0,\n2,1,1\n3,1,0\n4,0,0\n")
    assert "by number" in refused(path, "--no-header")
    assert score(path, "--no-header", "--label-column", "2", "--prediction-column", "3") == 0.5


def test_a_test_set_of_one_class_needs_no_map():
    assert scores(FAULTS / "one-class") == {"A": 0.95, "B": 0.4}


def test_no_map_is_offered_that_merges_answers_or_rests_on_chance():
    merged = save("a.csv", label=["cat", "dog"] * 20, prediction=["fox", "fox", "fox", "dog", "cat"] * 8)
    guessing = save("b.csv", label=[0, 1] * 20, prediction=["x", "x", "y", "y"] * 9 + ["x", "y"] * 2)
    assert not label_maps(refused(merged))
    assert not label_maps(refused(guessing))
    assert score(merged, "--trust-labels") == 0.2


def test_a_long_map_is_offered_whole():
    truth = np.arange(300) % 15
    path = save("a.csv", label=truth, prediction=truth + 1)
    other = save("b.csv", label=truth, prediction=truth)
    assert scores(path, other, *label_maps(refused(path, other))) == {"a": 1, "b": 1}


def test_permuted_classes_get_their_map():
    message = warning(compare(FAULTS / "permuted.csv"), "mixed up")
    assert "90.0% right" in message
    assert scores(FAULTS / "permuted.csv", *label_maps(message)).expected["new"] == pytest.approx(0.9)


@pytest.mark.parametrize("positives", [0.5, 0.1])
def test_a_flipped_model_gets_its_map_and_a_weak_one_none(positives):
    rng = np.random.default_rng(0)
    truth = (rng.random(1000) < positives).astype(int)
    good = truth ^ (rng.random(1000) < 0.15)
    path = save("a.csv", label=truth, flipped=1 - good, coin=rng.integers(2, size=1000), ones=np.ones(1000, int))
    message = warning(compare(path), "mixed up")
    assert scores(path, *label_maps(message)).expected["flipped"] == pytest.approx(np.mean(good == truth))


@pytest.mark.parametrize("folder", ["accents", "uuids"])
def test_equal_ids_match(folder):
    files = sorted((FAULTS / folder).iterdir())
    tables = {path.stem: (pl.read_csv if path.suffix == ".csv" else pl.read_parquet)(path) for path in files}
    assert scores(*files) == {name: (table["label"] == table["prediction"]).mean() for name, table in tables.items()}


UUIDS = [uuid.UUID(int=2**127 + number) for number in range(2)]


@pytest.mark.parametrize(
    ("stored", "texts"),
    [
        (pa.array([each.bytes for each in UUIDS], pa.uuid()), [each.hex for each in UUIDS]),
        (pa.array([each.bytes for each in UUIDS], pa.uuid()), [str(each) for each in UUIDS]),
        (pa.array(['"a"', "7"], pa.json_()), ["a", "7"]),
        (pa.array([0, 1], pa.int8()).cast(pa.bool8()), ["false", "true"]),
        (pa.array([dt.timedelta(seconds=1), dt.timedelta(seconds=2.5)]), ["1", "2.5"]),
        (pa.array([Decimal("10.00"), Decimal("2.00")]), ["10", "2"]),
        (pa.array([b"a1", b"b2"]), ["a1", "b2"]),
        (pa.array([dt.datetime(2026, 3, 1), dt.datetime(2026, 3, 1, 0, 0, 10)]), ["2026-03-01", "2026-03-01T00:00:10"]),
    ],
)
@pytest.mark.parametrize("long", [False, True])
def test_ids_and_labels_match_whatever_their_type(stored, texts, long):
    for name in "ab":
        model = {"model": [name, name]} if long else {}
        pq.write_table(pa.table({"id": stored, "prediction": ["x", "x"], "part": stored} | model), f"{name}.parquet")
        pq.write_table(pa.table({"id": [1, 2], "label": stored, "prediction": stored} | model), f"{name}.pq")
    pl.DataFrame({"id": texts[::-1], "label": ["y", "x"]}).write_csv("labels.csv")
    assert scores("a.parquet", "b.parquet", "--labels", "labels.csv", "--slice", "part") == {"a": 0.5, "b": 0.5}
    assert scores("a.pq", "b.pq") == {"a": 1, "b": 1}


@pytest.mark.parametrize("spellings", [(str, lambda each: each.hex), (lambda each: each.hex, str)])
def test_uuids_match_as_parts_of_an_id_and_where_a_model_lacks_some(spellings):
    for name, spell, rows in zip("ab", spellings, (UUIDS[:1], UUIDS), strict=True):
        write(f"{name}.csv", "x,y,score\n" + "".join(f"{spell(each)},{spell(each)},1\n" for each in rows))
    flags = "--id-column", "x", "--id-column", "y", "--missing", "wrong"
    assert scores("a.csv", "b.csv", *flags, metric="score") == {"a": 0.5, "b": 1}


def test_two_spellings_of_one_id_are_a_repeat():
    assert "more than one row" in refused(write("a.csv", "id,score\ncaf\u00e9,1\ncafe\u0301,0\nd,1\n"))


def test_rounded_ids_are_called_so():
    assert "rounded, as spreadsheets do" in refused(FAULTS / "rounded-ids")
    exact = [1234567890123456789 + 10**15 * step for step in range(5)]
    write("a.csv", "id,score\n" + "".join(f"{each},1\n" for each in exact))
    for spell in (lambda each: f"{each:.5E}", lambda each: each // 10**4 * 10**4, lambda each: int(float(each))):
        write("b.csv", "id,score\n" + "".join(f"{spell(each)},1\n" for each in exact))
        assert re.search("b.csv has ids such as .* rounded", refused("a.csv", "b.csv"))


def test_a_mass_of_equal_ids_is_refused_before_it_is_sorted(monkeypatch):
    monkeypatch.setattr(ids, "MANY_ROWS", 100)
    path = write("b.csv", "id,score\n" + "1,1\n" * 200)
    assert "200 rows but only about 1 id" in refused(path)
    assert "200 rows but only about 1 id" in refused(write("a.csv", "id,score\n1,1\n2,0\n"), path)


def test_files_that_call_their_one_column_differently():
    arguments = FAULTS / "two-headers", "--labels", FAULTS / "two-headers-labels.csv"
    assert "leave out --prediction-column" in refused(*arguments, "--prediction-column", "Survived")
    truth = pl.read_csv(arguments[2])["label"]
    assert scores(*arguments) == {
        path.stem: (pl.read_csv(path)[:, 1] == truth).mean() for path in arguments[0].iterdir()
    }


def test_a_crowds_id_is_the_column_that_tells_items_apart():
    flags = advised(refused(FAULTS / "crowd.csv", command="agreement"), "--id-column")
    assert flags == ["--id-column", "HITId"]
    assert "--label-column" in refused(FAULTS / "crowd.csv", *flags, command="agreement")
    result = discordant.agreement(FAULTS / "crowd.csv", id_column="HITId", label_column="Answer", resamples=19)
    assert sorted(result.tables["raters"]["rater"]) == ["w0", "w1", "w2"]


def test_a_truth_column_is_offered_only_if_no_other_could_be():
    path = save("a.csv", model_answer=[1, 1], expected=[0, 1], prediction=[1, 1])
    assert score(path, *advised(refused(path), "--label-column")) == 0.5
    assert "one of answer, expected" in refused(save("a.csv", answer=[1, 1], expected=[0, 1], prediction=[1, 1]))


def test_a_truth_is_offered_only_if_most_files_share_it():
    files = [
        save(f"{name}.csv", label=[0, 1, last], prediction=[0, 1, 1])
        for name, last in zip("abc", (0, 1, 1), strict=True)
    ]
    assert "--labels a.csv" not in refused(*files[:2])
    assert scores(*files, *advised(refused(*files), "--labels")) == dict.fromkeys("abc", 1)
    assert scores(*files, *advised(refused(*files), "--exclude")) == dict.fromkeys("bc", 1)


def test_task_id_is_the_id_unless_there_is_another():
    assert score(write("a.csv", "task_id,score\nt/0,1\nt/1,0\n"), metric="score") == 0.5
    assert score(write("a.csv", "task_id,sample_id,score\nt,0,1\nt,1,0\n"), metric="score") == 0.5


def test_labels_in_several_files():
    write("truth/north.csv", "id,label\n0,0\n1,1\n")
    write("truth/south.csv", "label,id\n1,2\n0,3\n")
    assert score(save("a.csv", prediction=[0, 1, 1, 1]), "--labels", "truth/*.csv") == 0.75


def test_each_sheet_has_its_own_work_files():
    path = FAULTS / "two-sheets.xlsx"
    first, second = (scores(path, "--id-column", name).expected for name in ("val_id", "test_id"))
    assert first["old"] > first["new"]
    assert second["old"] < second["new"]


def test_two_spellings_of_a_model_are_joined():
    path = write("all.csv", "id,model,score\n1,gpt-4,1\n2,gpt-4,1\n3,GPT4,0\n1,b,0\n2,b,0\n3,b,1\n")
    flags = advised(refused(path), "--rename")
    assert sorted(scores(path, *flags, metric="score").expected.values()) == pytest.approx([1 / 3, 2 / 3])


def test_a_new_name_is_the_one_that_other_settings_use():
    wide = save("wide.csv", label=[0, 1], x=[0, 1], y=[1, 1], z=[0, 0])
    assert scores(wide, "--rename", "x=new", "--models", "new", "--models", "y", "--baseline", "new") == {
        "new": 1,
        "y": 0.5,
    }
    assert scores(wide, "--rename", "x=new", "--exclude", "new") == {"y": 0.5, "z": 0.5}
    halves = write("a1.csv", "id,score\n1,1\n"), write("a2.csv", "id,score\n2,0\n")
    whole = write("b.csv", "id,score\n1,1\n2,1\n")
    assert scores(*halves, whole, "--rename", "a1=a", "--rename", "a2=a", metric="score") == {"a": 0.5, "b": 1}
    assert "more than one row" in refused(wide, "--rename", "x=y")
    assert warning(compare(wide, rename={"w": "v"}), 'no model "w"')
