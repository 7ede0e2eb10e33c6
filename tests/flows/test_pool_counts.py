"""A pool grows by sums, with the looks that reading all its nights again would give."""

import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from discordant.flows import series
from discordant.tasks.decide.gate import measure_checks
from discordant.tasks.store.index import SeriesIndex
from discordant.tasks.store.pool_samples import OutcomeReader
from discordant.tasks.store.series import Store
from nights import Traffic, day


def add_night(traffic, number, rng, parts="ab", gaps=0, stars=5, **columns):
    size = int(rng.integers(150, 250))
    ids, truth = [f"{number}-{row}" for row in range(size)], rng.integers(3, size=size)
    shared = {"id": ids, "part": rng.choice(list(parts), size)} | {name: make(size) for name, make in columns.items()}
    pl.DataFrame(shared | {"label": truth}).write_parquet(traffic.folder / f"labels/{day(number)}.parquet")
    (folder := traffic.folder / f"runs/{day(number)}").mkdir(parents=True)
    for model, errs in {"production": 0.1, "a": 0.1, "b": 0.3}.items():
        table = pl.DataFrame({"id": ids, "prediction": (truth + (rng.random(size) < errs)) % 3})
        table = table.with_columns(latency=rng.lognormal(errs, 1, size), stars=1.0 + rng.integers(stars, size=size))
        table.slice(gaps if model == "a" else 0).write_parquet(folder / f"{model}.parquet")


def looks(traffic):
    index = SeriesIndex(Store(str(traffic.folder / "results"), "demo"))
    index.refresh()
    return [look.measured for look in index.looks.values()]


def figures(look):
    found = [look.dropped, *look.own_gaps.values()]
    for _, basis, evidence, *_ in (*look.checks, *look.if_gaps_wrong):
        found += [*evidence, basis.samples, *basis.estimates, basis.assumed_loss or 0, basis.larger_loss or 0]
    return found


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
        ({"metric": "macro_f1", "margin": "2%rel"}, [{}, {}], [1, 2]),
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
