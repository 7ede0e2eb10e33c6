"""A pool grows by sums, with the looks that reading all its nights again would give."""

import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import discordant
from discordant.flows import compare, series
from discordant.stats import pair_sums
from discordant.stats.gate import Measurements
from discordant.tasks.decide.gate import measure_checks
from discordant.tasks.store import looks as pool_looks
from discordant.tasks.store.index import SeriesIndex
from discordant.tasks.store.pool_samples import OutcomeReader
from discordant.tasks.store.series import Store
from nights import Traffic, day


def add_night(traffic, number, rng, parts="ab", gaps=0, stars=5, rare=0, runs=False, **columns):
    size = int(rng.integers(150, 250))
    ids, truth = [f"{number}-{row}" for row in range(size)], rng.integers(3, size=size)
    truth[:rare] = 3
    shared = {"id": ids, "part": rng.choice(list(parts), size)} | {name: make(size) for name, make in columns.items()}
    pl.DataFrame(shared | {"label": truth}).write_parquet(traffic.folder / f"labels/{day(number)}.parquet")
    (folder := traffic.folder / f"runs/{day(number)}").mkdir(parents=True)
    for model, errs in {"production": 0.1, "a": 0.1, "b": 0.3}.items():
        table = pl.DataFrame({"id": ids, "prediction": (truth + (rng.random(size) < errs)) % 3})
        table = table.with_columns(latency=rng.lognormal(errs, 1, size), stars=1.0 + rng.integers(stars, size=size))
        if runs:  # only of b
            second = table.with_columns(run=1, prediction=truth).head(size * (model == "b"))
            table = pl.concat([table.with_columns(run=0), second])
        table.slice(gaps if model == "a" else 0).write_parquet(folder / f"{model}.parquet")


def thirds(size):
    return (1 + np.arange(size) % 2) / 3


def sevenths(size):
    return np.arange(size) % 5 / 7


def looks(traffic):
    index = SeriesIndex(Store(str(traffic.folder / "results"), "demo"))
    index.refresh()
    return [look.measured for look in index.looks.values()]


def figures(look):
    found = [look.dropped, *look.own_gaps.values()]
    for _, basis, evidence, *_ in (*look.checks, *look.if_gaps_wrong):
        found += [*evidence, basis.samples, basis.assumed_loss or 0, basis.larger_loss or 0]
        found += basis.estimates or [np.nan] * 2
    return found


OF_LABELS = ["macro_f1", "macro_precision", "balanced_accuracy", "recall", "precision", "mcc", "quadratic_kappa"]


def some_slices(rng, runs):
    """Slices of 1 to 400 samples, each with its own rare classes, errors and weights, and gaps in the candidate."""
    parts = []
    for part, size in enumerate([1, *rng.choice([3, 12, 40, 150, 400], 5)]):
        truth = rng.choice(4, size, p=rng.dirichlet(np.full(4, rng.choice([0.4, 5]))))
        weights = rng.choice(rng.choice([0, 0.1, 1 / 3, 1, 1, 40], 3), size) + (np.arange(size) == 0)
        shared = {"id": [f"{part}-{row}" for row in range(size)], "label": truth, "part": "abcdef"[part], "w": weights}
        shared["task"] = rng.choice(list("xyz")[: rng.integers(1, 4)], size)
        for model, run in runs:
            answers = np.where(rng.random(size) < rng.choice([0, 0.05, 0.5]), rng.integers(5, size=size), truth)
            own = {"model": model, "run": run, "prediction": answers, "stars": 1.0 + rng.integers(5, size=size)}
            parts.append(pl.DataFrame(shared | own).slice(2 if model == "new" and size > 100 else 0))
    return pl.concat(parts)


@pytest.mark.parametrize(
    ("seed", "metrics", "settings"),
    [
        (0, OF_LABELS, {}),
        (1, [*OF_LABELS[::3], "accuracy", "stars"], {"weight": "w"}),
        (2, ["accuracy", "stars"], {"average_over": "task"}),
        (3, ["accuracy", "macro_f1"], {"run_column": "run"}),
    ],
)
def test_counts_give_each_check_as_its_samples_do(monkeypatch, seed, metrics, settings):
    rng = np.random.default_rng(seed)
    runs = [("new", 0), ("old", 0), *([("new", 1), ("new", 2), ("old", 1)] if "run_column" in settings else [])]
    margins = [f"{metric}={rng.choice(['0.02', '5%rel', '-1%rel'])}" for metric in metrics]
    settings = settings | {"margin": margins, "at_least": [f"{metric}=0.6" for metric in metrics]}
    settings |= {"metric": metrics, "gate_slice": ["part"], "missing": "wrong", "resamples": 99, "explain": False}
    settings |= {"score_column": "stars", "higher_is_better": ["stars"]} if "stars" in metrics else {}
    settings |= {"positive": "1", "scale": list("0123")} if "recall" in metrics else {}
    table = some_slices(rng, runs)

    def measure_both_ways(_, aggregates, *rest):
        expected = measure_checks(aggregates)
        monkeypatch.setattr(pool_looks, "measure_checks", lambda _: [it._replace(evidence=None) for it in expected])
        for counted, read in zip(pool_looks.measure_with_sums(aggregates), expected, strict=True):
            found, wanted = (figures(Measurements([check])) for check in (counted, read))
            assert found == pytest.approx(wanted, rel=1e-5, abs=1e-12, nan_ok=True), read.criterion
        return Measurements(expected)

    monkeypatch.setattr(compare, "measure_gate", measure_both_ways)
    result = discordant.compare(table, model_column="model", baseline="old", trust_labels=True, **settings)
    assert len(result.gate) == 2 * 7 * len(metrics)


@pytest.mark.parametrize(
    ("settings", "nights", "read"),
    [
        # The third night brings a new slice, and the fourth lacks one.
        (
            {"gate_slice": ["part"], "missing": "drop"},
            [{}, {"gaps": 5}, {"parts": "abc"}, {"parts": "ac"}],
            [1, 1, 1, 3, 1],
        ),
        ({"gate_slice": ["part=b"]}, [{}, {"parts": "a"}], [1, 1, 2]),
        (
            {"metric": ["macro_f1", "kappa", "recall"], "positive": "1", "gate_slice": ["part"]}
            | {"margin": ["macro_f1=0.02", "kappa=0.02", "recall=0.02"], "missing": "drop"},
            [{}, {"gaps": 5}, {}],
            [1, 1, 1],
        ),
        (
            {"metric": ["latency", "stars"], "score_column": ["latency", "stars"], "higher_is_better": ["stars"]}
            | {"margin": ["latency=10%", "stars=0.2"], "at_most": ["latency=3"], "max_loss": ["latency=5"]},
            [{}, {}, {}],
            [1, 1, 1],
        ),
        # The highest score, which bounds the loss on every slice, comes on a night that lacks one.
        (
            {"metric": "stars", "score_column": ["stars"], "higher_is_better": ["stars"], "gate_slice": ["part"]},
            [{"stars": 3}, {"stars": 20, "parts": "a"}],
            [1, 1, 2],
        ),
        ({"margin": "2%rel", "at_least": ["accuracy=0.8"]}, [{}, {}], [1, 1]),
        ({"metric": "macro_f1", "margin": "2%rel", "at_least": ["macro_f1=0.8"]}, [{}, {}], [1, 1]),
        # Each night has weights of its own, and on the third they are too many.
        ({"weight": "w"}, [{"w": thirds}, {"w": sevenths}, {"w": np.random.default_rng(0).random}], [1, 1, 1, 3]),
        # The second night lacks a task, and has a new one.
        ({"average_over": "part", "missing": "drop"}, [{}, {"parts": "bc", "gaps": 5}], [1, 1]),
        ({"run_column": "run"}, [{"runs": True}] * 2, [1, 1]),
        # With two candidates, the cap for a rare class goes by the answers of both.
        ({"metric": "macro_f1"}, [{"rare": 2}] * 2, [1, 1, 2]),
        ({"gate_slice": ["age"]}, [{"age": np.arange}] * 2, [1, 2]),
        ({}, [{"user_id": lambda size: np.arange(size) // 2}] * 2, [1, 2]),
    ],
)
def test_sums_give_what_a_full_reading_gives(tmp_path, monkeypatch, settings, nights, read):
    traffic, rng, sizes, measure = Traffic(tmp_path, **settings), np.random.default_rng(0), [], series._measure
    by_night = settings.get("gate_slice") == ["part=b"]
    traffic.set(**({"gate_slice": None, "slice": ["part"]} if by_night else {}))  # or such a night is refused
    for number, night in enumerate(nights, 1):
        add_night(traffic, number, rng, **night)
    if by_night:
        traffic.backfill(1, len(nights))
        traffic.set(**settings)
    monkeypatch.setattr(pair_sums, "MOST_VALUES", 100)
    monkeypatch.setattr(series, "_measure", lambda *given: sizes.append(len(given[2])) or measure(*given))
    traffic.backfill(1, len(nights))
    assert sizes == read
    quick, table = looks(traffic), traffic.cumulative()

    shutil.rmtree(tmp_path / "results/.discordant")
    monkeypatch.setattr(series, "measure_with_sums", measure_checks)
    traffic.backfill(1, len(nights))
    assert len(quick) == len(nights)
    for added, read_again in zip(quick, looks(traffic), strict=True):
        assert figures(added) == pytest.approx(figures(read_again), rel=1e-5, abs=1e-14)
    assert_frame_equal(table, traffic.cumulative())


def test_a_night_opens_no_earlier_samples_and_still_finds_repeats(tmp_path, monkeypatch):
    traffic, read, copy = Traffic(tmp_path).add(1).add(2).add(3).add(4, prefix=1), set(), OutcomeReader.copy
    traffic.backfill(1, 2)
    monkeypatch.setattr(OutcomeReader, "copy", lambda reader, night: read.add(night.date.day) or copy(reader, night))
    assert traffic.nightly(3).code == 4 and read == {3} and traffic.cumulative()["n"][-1] == 1200
    assert "would count twice" in traffic.nightly(4).err and read == {1, 3}


def test_on_s3_it_downloads_none_and_still_finds_damage(tmp_path, monkeypatch, s3_bucket):
    traffic, read, blocks = Traffic(tmp_path, store=s3_bucket.uri).add(1).add(2), set(), Store.checked_blocks
    traffic.nightly(1)
    monkeypatch.setattr(Store, "checked_blocks", lambda *given: read.add(given[1].day) or blocks(*given))
    assert traffic.nightly(2).code == 4 and read == {2}
    store = Store(s3_bucket.uri, "demo")
    store.backend.write({f"{store.backend.find(store.dates()[0]).folder}/figures/gate.svg": b"edited"})
    assert "damaged" in traffic.nightly(2).out
