"""Each message that suggests a flag, with the flags that follow it and the figures that must then come."""

import json
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
import pytest

from command import run
from discordant.configs import limits


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@dataclass(frozen=True)
class Case:
    files: dict[str, str | bytes]
    arguments: str
    says: str  # words of the error or warning; a value that it offers is among them
    advice: str
    expected: dict[str, float]
    without: str = ""  # the arguments that the advice replaces
    limits: dict[str, int] = field(default_factory=dict)


def csv(**columns):
    """A column is its cells, or those with spaces between."""
    cells = [own.split(" ") if isinstance(own, str) else map(str, own) for own in columns.values()]
    return "\n".join(map(";".join, [columns, *zip(*cells, strict=True)])) + "\n"


def pair(name="score", a="1 1 1 0", b="1 0 0 1", **shared):
    """A file for each of two models."""
    return {f"{model}.csv": csv(**shared, **{name: own}) for model, own in (("a", a), ("b", b))}


def long(a="1 1 1 0", b="1 0 0 1", name="score", who="model", **shared):
    shared = {column: f"{cells} {cells}" for column, cells in shared.items()}
    models = ["a"] * len(a.split(" ")) + ["b"] * len(b.split(" "))
    return {"all.csv": csv(**shared, **{who: models, name: f"{a} {b}"})}


def one(**columns):
    return {"all.csv": csv(**columns)}


IDS, TRUTH, TWICE = "1 2 3 4", "0 1 1 0", "1 1 2 2"
A, B = "0 1 1 1", "0 0 1 1"  # as labels, three and two are right
AB, ALL, RIGHT = "a.csv b.csv", "all.csv", {"a": 0.75, "b": 0.5}
LABELS = {"labels.csv": csv(id=IDS, label=TRUTH)}
PREDICTIONS = pair("prediction", A, B, id=IDS, label=TRUTH)
PROBABILITIES = pair("prediction", "0.1 0.8 0.7 0.75", "0.1 0.2 0.7 0.75", id=IDS, label=TRUTH)
UNNAMED = pair("p", "0.1 0.8 0.7 0.75", "0.1 0.2 0.7 0.75", id=IDS, label=TRUTH)
SCORES = pair(id=IDS)
SHORT = SCORES | {"b.csv": csv(id="1 2 3", score="1 0 0")}
SUITE = {"all.csv": long(id=TWICE, task="x y x y")["all.csv"] + "1;x;c;1\n2;x;c;1\n"}
OWN_SCORES = {
    "all.csv": "id;task;model;acc;f1\n1;x;a;1;\n2;x;a;1;\n1;y;a;;1\n2;y;a;;0\n1;x;b;1;\n2;x;b;0;\n1;y;b;;0\n2;y;b;;1\n"
}
APART = {"all.csv": "id;task;model;score\n1;x;a;1\n2;x;a;0\n1;x;b;1\n2;x;b;1\n1;y;c;1\n2;y;c;1\n"}
STRAY = {"all.csv": csv(id=[*range(10)] * 2, model=["new"] * 9 + ["nwe"] + ["old"] * 10, score=[1] * 15 + [0] * 5)}
TOTAL = {"all.csv": STRAY["all.csv"].replace("nwe", "new") + "0;Total;15\n"}
FILLERS = {f"note{number}": "x x x x" for number in range(12)}
MANY = {
    f"{model}.csv": csv(id=IDS, **FILLERS, hit=own, **{name + "b": cells for name, cells in FILLERS.items()})
    for model, own in (("a", "1 1 1 0"), ("b", "1 0 0 1"))
}
TAGS = pair("prediction", "x|y x y x", "x|y y x y", id=IDS, label="x|y x y y")
THREE = SCORES | {"c.csv": csv(id=IDS, score="0 0 0 0")}
JUDGED = {  # a judge who is always right, so that the correction changes nothing
    f"{model}.csv": csv(id=[n // 2 for n in range(40)], n=[0, 1] * 20, score=own * 10, human=own * 10)
    for model, own in (("a", [1, 1, 1, 0]), ("b", [1, 0, 0, 1]))
}
GOLD, BY_ATTEMPT = AB + " --gold-column human", " --id-column id --id-column n"

COMPARE = {
    "too many files": Case(THREE, "*.csv", "Choose among", "--models a --models b", RIGHT, limits={"MODELS": 2}),
    "gold and attempts": Case(
        JUDGED, GOLD + " --attempt-column n", "used with", BY_ATTEMPT + " --cluster id", RIGHT, "--attempt-column n"
    ),
    "gold and gaps": Case(
        JUDGED, GOLD + BY_ATTEMPT + " --missing wrong", "used with", "--missing drop", RIGHT, "--missing wrong"
    ),
    "gold as the score": Case(
        JUDGED,
        GOLD + BY_ATTEMPT + " --score-column human",
        "both",
        "--score-column score",
        RIGHT,
        "--score-column human",
    ),
    "an index": Case(
        pair(row_index=IDS, fold_id=TWICE), AB, "--id-column row_index or", "--id-column row_index", RIGHT
    ),
    "an id by another name": Case(
        pair(fold_id=TWICE, rank=IDS, request="p q r s"), AB, "--id-column request or", "--id-column request", RIGHT
    ),
    "an id of two parts": Case(
        pair(fold_id=TWICE, turn_id="1 2 1 2"),
        AB,
        "--id-column fold_id --id-column turn_id or",
        "--id-column fold_id --id-column turn_id",
        RIGHT,
    ),
    "the id of a long table": Case(
        long(fold_id=TWICE, case_id=IDS), ALL, "--id-column case_id or", "--id-column case_id", RIGHT
    ),
    "no id": Case(pair(fold_id=TWICE), AB, "with --id-column or", "--align position", RIGHT),
    "two usual ids": Case(pair(uid=IDS, doc_id=TWICE), AB, "any of doc_id, uid", "--id-column uid", RIGHT),
    "two kinds of id": Case(
        {"a.csv": csv(id="4 3 2 1", uid=IDS, score="1 1 1 0"), "b.csv": csv(uid=IDS, score="1 0 0 1")},
        AB,
        "--id-column uid",
        "--id-column uid",
        RIGHT,
    ),
    "no shared id": Case(
        SCORES | {"a.csv": csv(id="p q r s", n=IDS, score="1 1 1 0"), "b.csv": csv(id=IDS, n=IDS, score="1 0 0 1")},
        AB,
        "shares no id",
        "--id-column n",
        RIGHT,
    ),
    "seeds": Case(pair(id=TWICE, seed="0 1 0 1"), AB, "more than one row", "--run-column seed", RIGHT),
    "attempts": Case(pair(id="1 1 2 2", n="0 1 0 1"), AB, "more than one row", "--attempt-column n", RIGHT),
    "models": Case(long(who="system", id=IDS), ALL, "more than one row", "--model-column system", RIGHT),
    "tasks": Case(pair(id=TWICE, t="x y x y"), AB, "more than one row", "--id-column id --id-column t", RIGHT),
    "a stray name": Case(STRAY, ALL, "--rename nwe=new;", "--rename nwe=new", {"new": 1, "old": 0.5}),
    "a stray name beside gaps": Case(
        STRAY, ALL + " --missing wrong", 'only 1 row of the model "nwe"', "--rename nwe=new", {"new": 1, "old": 0.5}
    ),
    "a row of totals": Case(TOTAL, ALL, "--exclude Total", "--exclude Total", {"new": 1, "old": 0.5}),
    "names in two cases": Case(
        SCORES | {"A.tsv": csv(id="1 2", score="0 0")}, AB + " A.tsv", "letter case", "--exclude A", RIGHT
    ),
    "a score among many columns": Case(MANY, AB, "hold numbers are hit.", "--score-column hit", RIGHT),
    "an unnamed prediction": Case(
        long(A, B, "guess", id=IDS, label=TRUTH), ALL, "no column of pred", "--prediction-column guess", RIGHT
    ),
    "a wide table": Case(one(id=IDS, a="1 1 1 0", b="1 0 0 1"), ALL, "no column of", "--models a --models b", RIGHT),
    "labels read as scores": Case(
        one(id=IDS, a=A, b=B) | LABELS, ALL + " --models a --models b", "as scores", "--labels labels.csv", RIGHT
    ),
    "no truth": Case(pair("prediction", A, B, id=IDS) | LABELS, AB, "the truth", "--labels labels.csv", RIGHT),
    "the truth among the models": Case(
        pair("prediction", A, B, id=IDS) | LABELS, "*.csv", "this file is the truth", "--labels labels.csv", RIGHT
    ),
    "no model's file": Case(SCORES | {"x.csv": "k;v\np;q\n"}, "*.csv", "--exclude x", "--exclude x", RIGHT),
    "a submission": Case(
        pair("label", A, B, id=IDS) | LABELS, AB + " --prediction-column label", "both", "--labels labels.csv", RIGHT
    ),
    "an empty truth": Case(
        pair("prediction", A + " 1", B + " 1", id=IDS + " 5", label=TRUTH + " ") | LABELS,
        AB,
        "no truth for 1",
        "--labels labels.csv",
        RIGHT,
    ),
    "two kinds of value": Case(
        SCORES | {"c.csv": csv(id=IDS, label=TRUTH, prediction=A)}, "*.csv", "holds", "--exclude c", RIGHT
    ),
    "labels as scores": Case(
        pair("out", "x y y y", "x x y y", id=IDS, label="x y y x"),
        AB + " --score-column out",
        "can't be read as a number",
        "--prediction-column out",
        RIGHT,
        without="--score-column out",
    ),
    "gaps dropped": Case(SHORT, AB, "lacks 1", "--missing drop", {"a": 1, "b": 1 / 3}),
    "gaps as wrong": Case(SHORT, AB, "lacks 1", "--missing wrong", {"a": 0.75, "b": 0.25}),
    "gaps that can't be wrong": Case(
        PREDICTIONS | {"b.csv": csv(id="1 2 3", label="0 1 1", prediction="0 0 1")},
        AB + " --metric mae --missing wrong",
        "stands for wrong",
        "--missing drop",
        {"a": 0, "b": 1 / 3},
        without="--missing wrong",
    ),
    "an encoding": Case(
        {name: text.encode("cp1252") for name, text in pair(id="é 2 3 4").items()},
        AB,
        "such as cp1252",
        "--encoding cp1252",
        RIGHT,
    ),
    "UTF-16": Case(
        {name: text.encode("utf-16") for name, text in SCORES.items()}, AB, "or utf-16", "--encoding utf-16", RIGHT
    ),
    "a field of two lines": Case(
        {name: text.replace("1;x;", '1;"x;1\n9;y";') for name, text in pair(id=IDS, text="x x x x").items()},
        AB,
        "--quoting on",
        "--quoting on",
        RIGHT,
    ),
    "ranked probabilities": Case(PROBABILITIES, AB, "--metric roc_auc", "--metric roc_auc", RIGHT),
    "a grade as the prediction": Case(
        PROBABILITIES, AB, "grades each", "--score-column prediction", {"a": 2.35 / 4, "b": 1.75 / 4}
    ),
    "an unnamed probability": Case(UNNAMED, AB + " --metric roc_auc", "no column", "--probability-column p", RIGHT),
    "logits": Case(pair("prob", "-2 3 1 2", "-2 -1 1 2", id=IDS, label=TRUTH), AB, "logits", "--metric roc_auc", RIGHT),
    "whose probability": Case(
        pair("prob", "0.1 0.8 0.7 0.75", "0.1 0.2 0.7 0.75", id=IDS, label="x y y x"),
        AB,
        "which",
        "--positive y",
        RIGHT,
    ),
    "no threshold": Case(
        UNNAMED, AB + " --probability-column p --metric accuracy", "threshold", "--threshold 0.5", RIGHT
    ),
    "a regression": Case(
        pair(
            "prediction",
            [n + 1.25 for n in range(12)],
            [n + 1.0 for n in range(12)],
            id=range(12),
            label=[n + 0.5 for n in range(12)],
        ),
        AB,
        "--metric mae",
        "--metric mae",
        RIGHT,
    ),
    "tags": Case(TAGS, AB + " --metric accuracy", "--label-separator '|'", "--label-separator '|'", RIGHT),
    "a positive class": Case(
        pair("prediction", "x y y y", "x x y y", id=IDS, label="x y y x"),
        AB + " --metric recall",
        "needs",
        "--positive y",
        {"a": 1, "b": 0.5},
    ),
    "a margin's metric": Case(PREDICTIONS, AB + " --margin recall=0.1", "Add", "--metric recall", {"a": 1, "b": 0.5}),
    "ungraded attempts": Case(
        {name: text.replace("hit", "ok") for name, text in pair("hit", id=TWICE, n="0 1 0 1", pred=A).items()},
        AB + " --attempt-column n",
        "needs an id and a score",
        "--score-column ok",
        RIGHT,
    ),
    "pass@k of grades": Case(
        pair("ok", id=TWICE, n="0 1 0 1", score="0.5 0.5 0.5 0.5"),
        AB + " --attempt-column n --metric pass@1",
        "pass or fail",
        "--score-column ok",
        RIGHT,
    ),
    "a task that one model lacks": Case(
        SUITE,
        ALL + " --id-column task --id-column id --missing drop",
        "--benchmark task",
        "--benchmark task",
        RIGHT,
    ),
    "a benchmark without its score": Case(
        OWN_SCORES, ALL + " --benchmark task --score-column acc", "of its own", "--score-column y=f1", RIGHT
    ),
    "a benchmark left out": Case(
        OWN_SCORES,
        ALL + " --benchmark task --score-column acc",
        "--benchmark-weight y=0",
        "--benchmark-weight y=0",
        {"a": 1, "b": 0.5},
    ),
    "the other benchmarks' score": Case(
        OWN_SCORES, ALL + " --benchmark task --score-column y=f1", "no score for x", "--score-column acc", RIGHT
    ),
    "no model ran all": Case(
        APART, ALL + " --benchmark task", "no model ran", "--benchmark-weight y=0", {"a": 0.5, "b": 1}
    ),
    "a model in two spellings": Case(
        {"all.csv": SUITE["all.csv"] + "1;y;C;0\n2;y;C;0\n"},
        ALL + " --benchmark task",
        "--rename c=C",
        "--rename c=C",
        RIGHT | {"C": 0.5},
    ),
    "an idle model": Case(
        {"all.csv": SUITE["all.csv"].replace("c;1", "c;")}, ALL + " --benchmark task", "no result", "--exclude c", RIGHT
    ),
    "a baseline without a mean": Case(
        SUITE,
        ALL + " --benchmark task --baseline c",
        "didn't run y",
        "--benchmark-weight y=0",
        {"a": 1, "b": 0.5, "c": 1},
    ),
    "a candidate without a mean": Case(
        SUITE, ALL + " --benchmark task --baseline b --margin 0.1", "didn't run y", "--exclude c", RIGHT
    ),
    "pairs without a baseline": Case(SCORES, AB + " --pairs baseline", "needs", "--baseline b", RIGHT),
    "a choice without a gate": Case(
        SCORES, AB + " --on-inconclusive pass", "no gate", "--baseline b --margin 0.1", RIGHT
    ),
    "bins without a slice": Case(pair(id=IDS, t=TWICE), AB + " --bins 2", "can't apply", "--slice t", RIGHT),
}

# The figure is the share of items on which the two raters agree.
X, Y, AGREED = "x y y x", "x y y y", {"agreement": 0.75}
WIDE = {"id": IDS, "a": X, "b": Y}
AGREEMENT = {
    "too many raters": Case(one(**WIDE, c=X), ALL, "fewer raters", "--exclude c", AGREED, limits={"RATING_CELLS": 8}),
    "an id": Case(
        long(X, Y, "label", "rater", batch_id=TWICE, case_id=IDS),
        ALL,
        "--id-column case_id",
        "--id-column case_id",
        AGREED,
    ),
    "no id": Case(pair("label", X, Y, batch=TWICE), AB, "no id column", "--align position", AGREED),
    "the rater": Case(long(X, Y, "label", "who", id=IDS), ALL, "only one rater", "--rater-column who", AGREED),
    "the rating": Case(long(X, Y, "said", "rater", id=IDS), ALL, "no column", "--label-column said", AGREED),
    "tasks": Case(
        pair("label", X, Y, id=TWICE, t="p q p q"), AB, "rate an item once", "--id-column id --id-column t", AGREED
    ),
    "two raters with usual names": Case(
        one(id=IDS, label=X, prediction=Y),
        ALL,
        "--raters label --raters prediction",
        "--raters label --raters prediction",
        AGREED,
    ),
    "a rating beside the truth": Case(
        pair("prediction", X, Y, id=IDS, label=X), AB, "either", "--label-column prediction", AGREED
    ),
    "no rater's column": Case(one(**WIDE, text="p q r s"), ALL, "no rater's", "--exclude text", AGREED),
    "the raters' columns": Case(one(**WIDE, text="p q r s"), ALL, "no rater's", "--raters a --raters b", AGREED),
    "another encoding": Case(
        one(id=IDS, a=X, b="0 1 1 1"), ALL, "no other rater", "--label-map b:0=x --label-map b:1=y", AGREED
    ),
    "other classes": Case(one(id=IDS, a=X, b="0 1 1 1"), ALL, "no other rater", "--trust-labels", {"agreement": 0}),
    "a typing error": Case(one(id=IDS, a=X, b="x y yy y"), ALL, "one rater alone", "--label-map yy=y", AGREED),
    "a gap": Case(one(id=IDS, a=X, b="x y y N/A"), ALL, "--label-map N/A=", "--label-map N/A=", {"agreement": 1}),
    "a class like a gap": Case(one(id=IDS, a=X, b="x y y N/A"), ALL, "could be a class", "--trust-labels", AGREED),
    "off the scale": Case(
        one(id=IDS, a=X, b="x y y ?"), ALL + " --scale x,y", "not on the scale", "--label-map ?=", {"agreement": 1}
    ),
    "grades": Case(one(id=IDS, a="1 2 3 1", b="1 2 3 2"), ALL, "--scale 1,2,3", "--scale 1,2,3", AGREED),
    "sets": Case(one(id=IDS, a="x|y x y y|x", b="x|y x y y"), ALL, "multi-label", "--trust-labels", AGREED),
}

HIGH, LOW, MEANS = "0.9 0.8 0.7 0.6", "0.5 0.6 0.4 0.5", {"a": 0.75, "b": 0.5}
SETS, CV = " --design datasets", " --design repeated-cv"
BY_SET, FOLDS = long(HIGH, LOW, dataset="p q r s"), long(HIGH, LOW, repeat=TWICE, fold="1 2 1 2")
MATRIX = {"": "p q r s", "a": HIGH, "b": LOW}
SEARCH = one(params="a b", **{f"split{n}_test_f1": [HIGH.split()[n], LOW.split()[n]] for n in range(4)})
SUMMARIES = {
    "too many models": Case(
        one(**MATRIX, c=LOW), ALL + SETS, "Choose among", "--exclude c", MEANS, limits={"MODELS": 2}
    ),
    "a design": Case(BY_SET, ALL, "depends on how", "--design datasets", MEANS),
    "the data set": Case(long(HIGH, LOW, corpus="p q r s"), ALL + SETS, "no column", "--dataset-column corpus", MEANS),
    "the score": Case(long(HIGH, LOW, "f1", dataset="p q r s"), ALL + SETS, "no column", "--score-column f1", MEANS),
    "the model": Case(long(HIGH, LOW, who="who", dataset="p q r s"), ALL + SETS, "no col", "--model-column who", MEANS),
    "a wide table": Case(one(dataset="p q r s", a=HIGH, b=LOW), ALL + SETS, "no col", "--models a --models b", MEANS),
    "sizes in a matrix": Case(one(**MATRIX, n=IDS), ALL + SETS, "If some are not", "--models a --models b", MEANS),
    "text in a matrix": Case(one(**MATRIX, t=X), ALL + SETS, "doesn't look like", "--models a --models b", MEANS),
    "a search's metric": Case(SEARCH, ALL + CV + " --test-train-ratio 1/3", "only f1", "--score-column f1", MEANS),
    "no 5x2": Case(
        FOLDS, ALL + " --design 5x2cv", "--design repeated-cv", "--design repeated-cv", MEANS, without="--design 5x2cv"
    ),
    "the splits' sizes": Case(long(HIGH, LOW, fold=IDS), ALL + CV, "sizes", "--test-train-ratio 1/3", MEANS),
    "the repeat": Case(long(HIGH, LOW, round=TWICE, fold="1 2 1 2"), ALL + CV, "apart", "--repeat-column round", MEANS),
    "the fold": Case(long(HIGH, LOW, repeat=TWICE, k="1 2 1 2"), ALL + CV, "apart", "--fold-column k", MEANS),
    "an incomplete model": Case(
        {"all.csv": BY_SET["all.csv"] + "p;c;0.1\n"}, ALL + SETS, "incomplete", "--exclude c", MEANS
    ),
    "pairs without a baseline": Case(BY_SET, ALL + SETS + " --pairs baseline", "needs", "--baseline b", MEANS),
}
CASES = {"compare": COMPARE, "agreement": AGREEMENT, "scores": SUMMARIES}


def attempt(command, arguments, out):
    quick = [] if command == "scores" else ["--direct", "--resamples", "19"]
    return run(command, *shlex.split(arguments), *quick, "--out", out)


def figures(command, out):
    if command == "agreement":
        return {"agreement": pl.read_parquet(f"{out}/rater_pairs.parquet")["agreement"].item()}
    board = pl.read_parquet(f"{out}/leaderboard.parquet")
    return dict(board.filter(metric=board["metric"][0]).select("model", "estimate").rows())


@pytest.mark.parametrize(("command", "name"), [(command, name) for command in CASES for name in CASES[command]])
def test_the_advice_gives_the_right_result(command, name, monkeypatch):
    case = CASES[command][name]
    for limit, value in case.limits.items():
        monkeypatch.setattr(limits, limit, value)
    for file, content in case.files.items():
        Path(file).write_bytes(content if isinstance(content, bytes) else content.encode())
    first = attempt(command, case.arguments, "first")
    messages = [first.err] if first.code == 2 else json.loads(Path("first/run.json").read_text())["warnings"]
    (message,) = [text for text in messages if case.says in text] or [pytest.fail(str(messages))]
    assert set(re.findall(r"--[a-z-]+", case.advice)) <= set(re.findall(r"--[a-z-]+", message)), message

    second = attempt(command, f"{case.arguments.replace(case.without, '')} {case.advice}", "second")
    assert second.code in (0, 4), second.err
    assert figures(command, "second") == pytest.approx(case.expected)
