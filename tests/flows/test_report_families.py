"""Each kind of prediction gets its own figures and words, in every format, though the report knows no metric."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import discordant
from discordant.tasks.report.document import Figure, cut
from discordant.tasks.report.result import document_of

N = 600
RNG = np.random.default_rng(0)
RARE, THREE, AMOUNT = (RNG.random(N) < 0.2).astype(int), RNG.integers(3, size=N), RNG.lognormal(3, 0.5, N)
TAGS = RNG.random((N, 3)) < 0.4
NOISE = {"good": 0.8, "poor": 1.6}
CHANCES = {name: 1 / (1 + np.exp(2 - 3 * RARE - RNG.normal(0, noise, N))) for name, noise in NOISE.items()}


def by_class(noise):
    odds = np.exp(2 * np.eye(3)[THREE] + RNG.normal(0, noise, (N, 3)))
    return {f"p_{code}": own for code, own in enumerate((odds / odds.sum(axis=1, keepdims=True)).T)}


def tag_lists(flags):
    return [[tag for tag, has in zip("xyz", row, strict=True) if has] for row in flags]


FAMILIES = {
    "probabilities": (RARE, {name: {"p": own} for name, own in CHANCES.items()}, {"probability_column": "p"}),
    "classes": (
        THREE,
        {name: by_class(noise) for name, noise in NOISE.items()},
        {"probability_column": "p_*", "metric": ["roc_auc", "log_loss", "accuracy@2"]},
    ),
    "numbers": (
        AMOUNT,
        {name: {"prediction": AMOUNT + 5 * RNG.normal(noise, noise, N)} for name, noise in NOISE.items()},
        {"metric": ["mae", "rmse", "r2"]},
    ),
    "tags": (
        tag_lists(TAGS),
        {name: {"prediction": tag_lists(TAGS ^ (RNG.random((N, 3)) < noise / 9))} for name, noise in NOISE.items()},
        {"metric": ["micro_f1", "hamming_loss"]},
    ),
}
FIGURES = {
    "probabilities": {"roc", "precision_recall", "reliability"},
    "classes": {"roc", "precision_recall", "reliability"},
    "numbers": {"errors", "bias"},
    "tags": set(),
}


def compare(family, **settings):
    truth, models, own = FAMILIES[family]
    labels = pl.DataFrame({"id": range(N), "label": truth, "amount": AMOUNT, "part": np.arange(N) % 2})
    frames = {name: pl.DataFrame({"id": range(N), **columns}) for name, columns in models.items()}
    return discordant.compare(frames, labels, resamples=99, **own, **settings)


def curves(result, name):
    chart = next(each for each in cut(document_of(result).blocks) if isinstance(each, Figure) and each.name == name)
    return {curve.label: np.array(curve.points) for curve in chart.rows}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_is_reported_in_every_format(family, weighted, tmp_path):
    settings = {"baseline": "poor", "margin": 0.02, "slice": "part", "weight": "amount" if weighted else None}
    result = compare(family, format=["html", "csv", "latex"], out=tmp_path, **settings)
    text = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert (
        text.startswith(f"# good and poor on {N} samples\n\n**Ship it.** good is no worse than poor")
        and "good is ahead of the baseline poor" in text
    )
    assert FIGURES[family] <= set(re.findall(r"figures/(\w+)\.svg", text))
    assert all(ElementTree.parse(file) for file in (tmp_path / "figures").iterdir())
    assert not re.search(r"\b(None|nan|inf)\b|\(none\)", text.split("## Methods")[0].replace("\\", ""))
    assert ("weighted by amount" in result.verdict) == weighted


def test_the_drawn_curves_have_scikit_learns_areas():
    result = compare("probabilities")
    for name, chance in CHANCES.items():
        roc, precision = curves(result, "roc")[name], curves(result, "precision_recall")[name]
        assert np.trapezoid(roc[:, 1], roc[:, 0]) == pytest.approx(metrics.roc_auc_score(RARE, chance), abs=0.002)
        area = np.trapezoid(precision[:, 1], precision[:, 0])
        assert area == pytest.approx(metrics.average_precision_score(RARE, chance), abs=0.005)
        lowest = chance < 0.1
        assert curves(result, "reliability")[name][0] == pytest.approx([chance[lowest].mean(), RARE[lowest].mean()])


def test_a_model_that_predicts_too_much_is_drawn_above_zero():
    bias = curves(compare("numbers"), "bias")
    assert [bias[name][:, 1].mean() for name in NOISE] == pytest.approx([4, 8], abs=0.7)


def test_the_table_of_tags_has_each_models_f1_in_its_own_column():
    text = compare("tags", baseline="poor")._repr_markdown_()
    good, poor = (["x" in tags for tags in FAMILIES["tags"][1][name]["prediction"]] for name in NOISE)
    first, second = (metrics.f1_score(TAGS[:, 0], own) for own in (good, poor))
    assert "| F1 of good | F1 of poor |" in text
    assert f"| x | {TAGS[:, 0].sum()} | {first:.1%} | {second:.1%} | {100 * (first - second):+.1f} |" in text


def test_the_report_names_no_metric():
    source = "".join(
        file.read_text(encoding="utf-8") for file in (Path(__file__).parents[2] / "tasks/report").glob("*.py")
    )
    assert not re.findall(
        r"""["'](accuracy|macro\w*|roc_auc|log_loss|brier|mae|rmse|micro_f1|cost|pass@)["']""", source
    )
