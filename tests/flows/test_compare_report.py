import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

import discordant
from command import refusal, run
from contest import Contest, from_counts, read_tables

ODD_NAMES = ["a|b", "$x$", "<b>", "模型甲", "[red]*y*", "`z` & {0}"]


def rendered_text(markdown):
    """Each run of text that a reader sees, and the kinds of markup around them."""
    tokens = MarkdownIt().enable("table").parse(markdown)
    inline = [child for token in tokens for child in token.children or []]
    return [token.content for token in inline if token.type == "text"], {token.type for token in inline + tokens}


def test_odd_names_stay_text_in_the_report_its_figures_and_the_terminal(tmp_path):
    contest = Contest.simulate({name: 0.9 - 0.05 * place for place, name in enumerate(ODD_NAMES)}, classes=6)
    names = np.array(ODD_NAMES)
    contest = Contest(names[contest.truth], {model: names[own] for model, own in contest.models.items()})
    contest.columns = {"<i>|": names[np.arange(600) % 6]}
    options = ["--slice", "<i>|", "--carry", "<i>|", "--trust-labels", "--resamples", 99, "--direct"]
    outcome = run("compare", *contest.save(tmp_path), *options, "--out", tmp_path / "out")
    texts, kinds = rendered_text((tmp_path / "out" / "report.md").read_text(encoding="utf-8"))
    assert not kinds & {"html_inline", "html_block", "em_open", "code_inline", "link_open"}
    assert set(ODD_NAMES) <= set(texts)
    assert all(name in outcome.out for name in ODD_NAMES)
    for figure in ("forest", "pair_matrix", "kappa_matrix", "slices"):
        shown = " ".join(ElementTree.parse(tmp_path / "out" / "figures" / f"{figure}.svg").getroot().itertext())
        assert all(name in shown for name in ODD_NAMES)


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        (
            (700, 120, 60, 120),
            "new leads with 82.0% accuracy, and is ahead of old. On these samples, new is 6.0 points better than old; "
            "with 95% confidence, it is really 3.4 to 8.6 points better. What to do: Choose new",
        ),
        (
            (700, 60, 70, 170),
            "old leads with 77.0% accuracy, but can't be told apart from new. On these samples, old is 1.0 points "
            "better than new, but it could really be anywhere from 1.2 points worse to 3.3 points better (95% "
            "confidence). What to do: Don't name a winner.",
        ),
        ((700, 60, 60, 180), "new and old share the lead with 76.0% accuracy"),
    ],
)
def test_the_verdict_on_two_models(counts, verdict):
    result = from_counts(*counts).compare()
    assert result.verdict.startswith(verdict)
    assert result.verdict.endswith("1,000 samples, the same for every model (all matched by id).")
    assert "The smallest gap in accuracy that this test set can detect" in result._repr_markdown_()


def test_a_report_on_49_models_stays_short_and_links_only_figures_that_exist(tmp_path):
    result = Contest.simulate({f"model-{place}": 0.9 - place / 100 for place in range(49)}, samples=164).compare()
    report = result.write(tmp_path).read_text(encoding="utf-8")
    assert len(result.verdict) < 650 and len(report.splitlines()) < 160
    assert set(re.findall(r"\(figures/(.*?)\)", report)) == {file.name for file in (tmp_path / "figures").iterdir()}
    assert {"forest.svg", "fixed_broken.svg", "pair_matrix.svg"} <= set(re.findall(r"\(figures/(.*?)\)", report))


def test_run_json_records_the_run_and_its_columns_never_vary(tmp_path):
    labels = from_counts(70, 12, 6, 12).compare(seed=3)
    labels.write(tmp_path / "labels")
    discordant.compare({"a": [0.1, 0.5, 0.7], "b": [0.2, 0.4, 0.9]}).write(tmp_path / "scores")
    record = json.loads((tmp_path / "labels" / "run.json").read_text())
    assert (record["format_version"], record["settings"]["seed"], record["data"]["samples"]) == (1, 3, 100)
    assert record["warnings"] == labels.warnings and len(record["inputs"]) == 3
    first, second = read_tables(tmp_path / "labels"), read_tables(tmp_path / "scores")
    assert all(first[name].schema == second[name].schema for name in ("leaderboard", "pairs", "agreement"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--resamples", "2000000"], "less than or equal to 1000000"),
        (["--slice", "id"], "1,200 slices are more than the limit of 1,000"),
        (["--metric", "macro-f1"], 'Did you mean "macro_f1"'),
        (["--metric", "linear_kappa"], "needs --scale"),
        (["--adjust", "sidak"], "'holm', 'bonferroni'"),
        (["--basline", "old"], "--baseline"),
        (["--dask", "local"], "can't be used with --direct"),
    ],
)
def test_bad_settings_are_refused_and_nothing_is_written(tmp_path, options, message):
    files = from_counts(1_000, 50, 50, 100).save(tmp_path)
    assert message in refusal("compare", *files, "--direct", "--out", tmp_path / "out", *options)
    assert not (tmp_path / "out").exists()


def test_flags_override_a_config_whose_paths_start_at_its_folder(tmp_path):
    from_counts(70, 12, 6, 12).save(tmp_path)
    config = tmp_path / "compare.toml"
    config.write_text('predictions = "predictions"\nlabels = "labels.parquet"\nout = "out"\nseed = 1\nalpha = 0.1\n')
    assert run("compare", "--config", config, "--seed", 2, "--direct").code == 0
    settings = json.loads((tmp_path / "out" / "run.json").read_text())["settings"]
    assert (settings["seed"], settings["alpha"]) == (2, 0.1)
