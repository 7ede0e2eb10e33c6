"""The manual is true: its examples run, and what it lists is what the code has."""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import discordant
from command import run
from discordant.configs.compare import CompareSettings
from discordant.configs.load import load_settings
from discordant.configs.nightly import NightlySettings
from discordant.stats.metrics.registry import FAMILIES, METRICS
from discordant.tasks.read.columns import USUAL_NAMES
from discordant.tasks.results import agreement_schemas, schemas
from nights import day
from settings_table import settings_tables

ROOT = Path(__file__).resolve().parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
RUNNABLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
ON_PREFECT = ("compare", "agreement", "nightly", "backfill")


def text_of(name):
    return PAGES[name].read_text(encoding="utf-8")


def run_line(line):
    if not (words := shlex.split(line, comments=True)):
        return
    program, *arguments = words
    if program == "python":
        subprocess.run([sys.executable, *arguments], check=True)
    elif program == "discordant":
        if arguments[0] in ON_PREFECT and "--direct" not in arguments:
            arguments.append("--direct")
        outcome = run(*arguments)
        stated = re.search(r"# exits with (\d)", line)
        assert outcome.code == (int(stated[1]) if stated else 0), (line, outcome)
    else:
        assert program == "make", f"nothing runs {line}"


def run_page(name, folder):
    shutil.copytree(ROOT / "examples", folder / "examples", ignore=shutil.ignore_patterns("runs", "results"))
    with chdir(folder):
        for language, code in RUNNABLE.findall(text_of(name)):
            if language == "python":
                exec(code, {})
            else:
                for line in code.replace("\\\n", "").splitlines():
                    run_line(line)
    return folder / "examples"


@pytest.mark.parametrize("name", [name for name in PAGES if RUNNABLE.search(text_of(name)) and name != "nightly.md"])
def test_a_pages_examples_run_in_order(name, tmp_path):
    run_page(name, tmp_path)


@pytest.fixture(scope="module")
def after_nightly_page(tmp_path_factory):
    """The examples' folder. That page stores two months of nights, so it is run once for the tests of a group."""
    return run_page("nightly.md", tmp_path_factory.mktemp("nightly-page"))


@pytest.mark.xdist_group("nightly-page")
def test_the_example_points_at_the_night_of_its_fault(after_nightly_page):
    store = after_nightly_page / "nightly/results/digits"
    history = (store / "history.md").read_text()
    decision, other_candidate, news = history.split("\n\n")[1:4]
    assert decision.startswith("**Don't ship candidate.**") and other_candidate.startswith("**Ship ")
    assert news.startswith(f"**candidate regressed on {day(18)}.**")
    assert history.count("regressed") == 1
    gates = pl.read_parquet(store / "date=*/gate.parquet", hive_partitioning=True)
    assert gates.filter(verdict="fail")["date"].dt.day().sort().to_list() == list(range(18, 32))


@pytest.mark.xdist_group("nightly-page")
def test_the_example_of_live_traffic_is_decided_though_most_of_its_nights_are_not(after_nightly_page):
    store = after_nightly_page / "shadow/results/topics"
    history = (store / "history.md").read_text()
    decision = history.splitlines()[2]
    assert decision.startswith("**Ship it.**") and "It was decided on 2026-11-" in decision
    assert history.count("| pending |") == 3 and "| 2026-11-11 | missing |" in history
    gates = pl.read_parquet(store / "date=*/gate.parquet")
    assert (gates["verdict"] == "inconclusive").mean() > 0.5


def test_the_readme_shows_the_examples_own_verdict():
    result = discordant.compare(ROOT / "examples/digits/predictions", ROOT / "examples/digits/labels.csv")
    quoted = " ".join(re.findall(r"^> (.*)", text_of("README.md"), re.MULTILINE))
    assert quoted.endswith(".") and result.verdict.startswith(quoted)


def test_the_settings_page_is_what_settings_table_prints():
    assert text_of("settings.md").endswith(settings_tables())


def test_the_example_settings_load():
    assert load_settings(CompareSettings, {}, ROOT / "configs/compare.toml").predictions
    assert load_settings(NightlySettings, {}, ROOT / "configs/nightly.toml").schedule.cron


def test_every_output_column_and_usual_name_is_documented():
    tables = [
        value for module in (schemas, agreement_schemas) for name, value in vars(module).items() if name.isupper()
    ]
    columns = {column for table in tables if isinstance(table, dict) for column in table}
    assert columns - set(re.findall(r"`(\w+)`", text_of("outputs.md"))) == set()
    for names in USUAL_NAMES.values():
        assert ", ".join(f"`{name}`" for name in names) in text_of("inputs.md")


def test_every_metric_is_documented():
    documented = set(re.findall(r"`(\w+)[`@]", text_of("metrics.md")))
    assert {*(metric.name for metric in METRICS), *FAMILIES} - documented == set()


def test_the_gate_on_rare_positives_catches_what_accuracy_misses(tmp_path):
    example = ROOT / "examples/health"
    outcome = run("compare", "--config", example / "compare.toml", "--direct", "--out", tmp_path)
    assert outcome.code == 3 and "92 of them positive" in outcome.out
    assert dict(pl.read_parquet(tmp_path / "gate.parquet")["metric", "verdict"].rows()) == {
        "roc_auc": "fail",
        "accuracy": "pass",
    }
    truth = pl.read_csv(example / "labels.csv")["label"]
    scores = [pl.read_csv(example / f"predictions/{name}.csv")["probability"] for name in ("production", "candidate")]
    stated = "from {:.2f} to {:.2f}".format(*(roc_auc_score(truth, own) for own in scores))
    assert stated in text_of("metrics.md") and f"{truth.sum()} of {len(truth):,}" in text_of("metrics.md")


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text_of(name)):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
