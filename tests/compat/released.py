"""What a release offered and stored, as the tests of compatibility hold it.

`python tests/compat/released.py FOLDER`, run with that release installed, records it. A recorded folder never changes.
"""

import importlib
import inspect
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import polars as pl

import discordant
from discordant import stats
from discordant.cli import main

COMMANDS = ("compare", "nightly", "backfill", "schedule", "agreement", "scores", "power", "work")
DATES = ("2026-03-01", "2026-03-02")
ODD_NAMES = ("org/model 50%", "naïve|@name", "模型_v2")
SERIES = {
    "labels": {"labels": "inputs/labels.csv", "baseline": f"{ODD_NAMES[0]}@{DATES[0]}", "margin": 0.2, "slice": "part"},
    "scores": {
        "score_column": ["score", "loss"],
        "lower_is_better": ["loss"],
        "run_column": "seed",
        "missing": "drop",
        "baseline": "@previous",
        "margin": 0.2,
    },
    "probabilities": {"labels": "inputs/spam.csv", "threshold": 0.4, "positive": "spam", "baseline": "old"},
}
LABELS = f"inputs/labels/{DATES[0]} --labels inputs/labels.csv"
SCORES = f"inputs/scores/{DATES[0]} --score-column score --score-column loss --lower-is-better loss"
PROBABILITIES = f"inputs/probabilities/{DATES[0]} --labels inputs/spam.csv"
# Together, these write every table.
CALLS = [
    f"compare {LABELS}",
    f"compare {LABELS} --baseline 模型_v2 --margin 0.5 --margin macro_f1=0.6 --gate-slice part=x --slice size --bins 2 "
    "--carry part --max-examples 3 --on-inconclusive pass --pairs baseline --test mid-p --adjust bonferroni",
    f"compare {LABELS} --scale 0,1,2 --costs inputs/costs.csv --positive 1 --metric f1 --metric mcc --metric kappa "
    "--metric balanced_accuracy --metric macro_precision --metric macro_recall --metric linear_kappa "
    "--metric quadratic_kappa --interval bootstrap --alpha 0.1 --seed 3 --no-grouping --no-explain",
    f"compare {LABELS} --cluster day --block week --average-over part --exclude 模型_v2 --label-map 0=1 --trust-labels "
    "--id-column id --label-column label --prediction-column prediction --model-column model --encoding utf-8 "
    "--workers 1 --shard-size 16 --work-limit-gb 1 --work-dir work",
    f"compare {SCORES} --run-column seed --missing drop --models new --models old",
    f"compare {PROBABILITIES} --threshold 0.4 --positive spam --probability-column probability",
    f"compare {PROBABILITIES} --threshold 0.5 --positive spam --align position",
    f"agreement inputs/labels/{DATES[0]} --rater-column model --scale 0,1,2 --weights linear --candidate 模型_v2 "
    "--label-map unsure=",
    "scores inputs/folds.csv --design 5x2cv --test dietterich-t --baseline old --pairs baseline",
    "scores inputs/folds.csv --design repeated-cv --test-train-ratio 1/4 --repeat-column repeat --fold-column fold",
    "scores inputs/folds.csv --design datasets --dataset-column name --lower-is-better score --adjust none",
]
# A later release may correct an interval or a test, but these follow from the data alone.
PLAIN_COLUMNS = {
    "leaderboard": ["metric", "model", "n", "estimate", "rank"],
    "pairs": ["metric", "model_a", "model_b", "difference"],
    "coefficients": ["coefficient", "estimate"],
}


def run(*arguments):
    with redirect_stdout(StringIO()) as printed:
        code = main([str(argument) for argument in arguments])
    return code, printed.getvalue()


def flags_of(command):
    _, text = run(command, "--help")
    return sorted(set(re.findall(r"--[a-z][a-z-]*[a-z]", text)))


def outcome_of(call, out):
    """Run it in a folder that holds `inputs`."""
    arguments = shlex.split(call)
    quick = [] if arguments[0] == "scores" else ["--direct", "--resamples", "99"]
    code, _ = run(*arguments, *quick, "--out", out)
    tables = {file.stem: pl.read_parquet(file) for file in sorted(Path(out).glob("*.parquet"))}
    record = json.loads(Path(out, "run.json").read_bytes())
    return {
        "code": code,
        "schemas": {name: [f"{key}: {dtype}" for key, dtype in table.schema.items()] for name, table in tables.items()},
        "values": {name: tables[name].select(kept).rows() for name, kept in PLAIN_COLUMNS.items() if name in tables},
        "record": list(record),
        "settings": record["settings"],
    }


def parameters_of(function):
    parameters = inspect.signature(function).parameters.values()
    return [member.name for member in parameters if member.kind == member.POSITIONAL_OR_KEYWORD]


def python_surface():
    functions = [getattr(module, name) for module in (discordant, stats) for name in module.__all__]
    classes = (discordant.Comparison, discordant.Agreement, stats.KappaResult, stats.TestResult)
    flows = {name: importlib.import_module(f"discordant.flows.{name}_on_prefect") for name in ["nightly"]}
    return {
        "names": {module.__name__: sorted(module.__all__) for module in (discordant, stats)},
        "parameters": {member.__name__: parameters_of(member) for member in functions if inspect.isfunction(member)},
        "attributes": {
            kind.__name__: sorted(name for name in {*dir(kind), *kind.__annotations__} if name[0] != "_")
            for kind in classes
        },
        # Deployments store these modules' names.
        "flows": {
            f"{module.__name__}.{name}_flow": [(flow := getattr(module, f"{name}_flow")).name, *parameters_of(flow.fn)]
            for name, module in flows.items()
        },
    }


def write_inputs():
    def save(name, table):
        Path("inputs", name).parent.mkdir(parents=True, exist_ok=True)
        table.write_csv(Path("inputs", name))

    rng, rows = np.random.default_rng(0), np.arange(48)
    ids, truth = [f"s{row:02}" for row in rows], rows % 3
    days = [f"2026-{1 + row // 16:02}-{1 + row % 16:02}" for row in rows]
    about = {"part": np.where(rows % 2, "x", "y"), "size": rows, "day": days}
    save("labels.csv", pl.DataFrame({"id": ids, "label": truth} | about))
    save("spam.csv", pl.DataFrame({"id": ids, "label": np.where(truth, "ham", "spam")}))
    save("costs.csv", pl.DataFrame({"label": [0, 1, 2], "0": [0, 1, 4], "1": [1, 0, 1], "2": [2, 1, 0]}))
    folds = [(model, r, f, f"d{r}{f}") for model in ("new", "old") for r in range(5) for f in range(2)]
    table = pl.DataFrame(folds, ["model", "repeat", "fold", "name"], orient="row")
    save("folds.csv", table.with_columns(score=rng.uniform(0.7, 0.9, 20).round(3)))
    for date in DATES:
        answers = [np.where(rng.random(48) < 0.8, truth, (truth + 1) % 3).astype(str).tolist() for _ in ODD_NAMES]
        answers[1][:2] = [None, "unsure"]
        parts = [
            {"model": name, "id": ids, "prediction": given} for name, given in zip(ODD_NAMES, answers, strict=True)
        ]
        save(f"labels/{date}/all.csv", pl.concat(map(pl.DataFrame, parts)))
        for model in ("new", "old"):
            runs = {"seed": np.repeat([1, 2], 48), "id": ids * 2, "score": rng.integers(2, size=96)}
            loss = [None if model == "new" else 0.5, *rng.random(95).round(3)]
            save(f"scores/{date}/{model}.csv", pl.DataFrame(runs | {"loss": loss}))
            chance = np.clip(0.7 - 0.4 * (truth > 0) + rng.normal(0, 0.2, 48), 0.01, 0.99).round(2)
            save(f"probabilities/{date}/{model}.csv", pl.DataFrame({"id": ids, "probability": chance}))


def write_store():
    for name, specific in SERIES.items():
        settings = {
            "name": name,
            "store": "store",
            "predictions": f"inputs/{name}/{{date}}",
            "resamples": 99,
        } | specific
        settings["explain"] = name == "labels"
        lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items()]
        Path(f"{name}.toml").write_text("".join(lines), encoding="utf-8")
        assert run("backfill", f"{name}.toml", "--from", DATES[0], "--to", DATES[-1], "--direct")[0] == 0
    shutil.rmtree("store/.discordant")


def record(folder):
    folder.mkdir()
    with chdir(folder), tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"DISCORDANT_WORK_DIR": scratch, "COLUMNS": "200"}
        write_inputs()
        write_store()
        calls = {call: outcome_of(call, Path(scratch, str(number))) for number, call in enumerate(CALLS)}
        shutil.rmtree("work")
        surface = {"flags": {command: flags_of(command) for command in COMMANDS}, "calls": calls} | python_surface()
        Path("surface.json").write_text(json.dumps(surface, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
