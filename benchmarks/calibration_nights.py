"""Error rates of the decisions that span nights, as Markdown tables.

python benchmarks/calibration_nights.py [accuracy] [metrics] [lone] [history]

The decisions are made by the functions that make them for a store. Most rows draw each night as a table of right and
wrong answers; those on other metrics take samples through the steps of a pool's look.
"""

import datetime as dt
import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import signal

from discordant.configs.compare import CompareSettings
from discordant.configs.nightly import NIGHTS_IN_A_MONTH, NightlySettings
from discordant.flows.inputs import Inputs
from discordant.flows.loading import apply_missing, load_models
from discordant.flows.measuring import aggregate
from discordant.flows.planning import make_plan, measure_gate
from discordant.flows.runner import Runner
from discordant.stats.evidence import limits, stack
from discordant.stats.gate import Basis, Criterion, GateOptions, Measurements
from discordant.stats.metrics.classification import ACCURACY
from discordant.stats.paired.observed import observe_counts, weigh
from discordant.stats.proportions import tango
from discordant.tasks.io.cache import Cache
from discordant.tasks.read.load import FrameSource
from discordant.tasks.results.history import Gap, NightSummary, Regression
from discordant.tasks.store.history import regressions
from discordant.tasks.store.pool import Standings, Track
from worlds import Labels, Latencies, Probabilities, WordErrors, World, names

ALPHA, MARGIN = 0.05, 0.01
FIRST = dt.date(2026, 1, 5)  # a Monday
FALL = 30  # the night of a real fall, counted from 0
POOLED = NightlySettings(name="study", store="none", baseline="old", margin=MARGIN, accumulate=True)
rng = np.random.default_rng(0)


def checks(won, lost, samples, margin: float | None) -> list[Gap]:
    level = 1 - (ALPHA if margin is None else 2 * ALPHA)
    samples = np.broadcast_to(samples, won.shape)
    low, high = tango(won, lost, samples, level)
    error = np.sqrt(won + lost - (won - lost) ** 2 / samples) / samples
    columns = samples, (won - lost) / samples, low, high, error
    return [
        Gap("new", "old", "accuracy", None, None, n, difference, below, above, level, margin, 1, plain)
        for n, difference, below, above, plain in zip(*(column.tolist() for column in columns), strict=True)
    ]


def summaries(nightly: Sequence[Gap]) -> list[NightSummary]:
    blank = NightSummary(*[None] * len(NightSummary._fields))._replace(alpha=ALPHA, baseline="old")
    return [blank._replace(date=FIRST + dt.timedelta(day), checks=[check]) for day, check in enumerate(nightly)]


def fresh_nights(shape, samples: int, discordance: float, gain: float):
    chances = [(discordance + gain) / 2, (discordance - gain) / 2, 1 - discordance]
    counts = rng.multinomial(samples, chances, shape)
    return counts[..., 0], counts[..., 1]


def pooled_verdicts(samples: np.ndarray, discordance: float, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return whether the pool passes after each night, and whether it fails. No fall withholds a pass here."""
    gains = np.clip(gains, -discordance, discordance)
    chances = np.stack([(discordance + gains) / 2, (discordance - gains) / 2, 1 - discordance + 0 * gains], axis=1)
    won, lost, _ = rng.multinomial(samples, chances).cumsum(axis=0).T.tolist()
    criterion, track, looks = Criterion("new", "old", "accuracy", None, None, 1, MARGIN), Track(), []
    for day, total in enumerate(samples.cumsum().tolist()):
        basis, observed = Basis("accuracy", True, total, True), observe_counts(won[day], lost[day], total)
        looks.append(
            track.add(FIRST + dt.timedelta(day), weigh(criterion, basis, observed, ACCURACY, 1, None)).evidence
        )
    low, high = limits(stack(looks), np.full(len(looks), ALPHA))
    return low > -MARGIN, high < -MARGIN


def accuracy() -> None:
    print(
        "| Samples a night | Differ on | Days differ by | Nights | Wrong passes | Wrong fails | An equal model's wait |"
    )
    print("|--:|--:|---|--:|--:|--:|--:|")
    days = {
        "nothing": lambda nights: np.zeros(nights),
        "SD 0.5": lambda nights: rng.normal(0, 0.005, nights),
        "SD 1": lambda nights: rng.normal(0, 0.01, nights),
        "3.5 at weekends": lambda nights: np.where(np.arange(nights) % 7 < 5, 0.01, -0.025),
        "SD 1, half of it lasting a day": lambda nights: np.convolve(
            rng.normal(0, 0.01 / 2**0.5, nights + 1), [1, 1], "valid"
        ),
        "SD 1, fading by half each day": lambda nights: signal.lfilter(
            [0.75**0.5], [1, -0.5], rng.normal(0, 0.01, nights + 10)
        )[10:],
    }
    uneven = "1,000 to 100,000"
    cases = [(1_000, 0.06, "nothing", 365), (300, 0.012, "nothing", 365), (100, 0.06, "nothing", 60)]
    cases += [(20_000, 0.06, "nothing", 30), (1_000, 0.06, "SD 1", 30), (uneven, 0.06, "SD 1", 30)]
    cases += [(20_000, 0.06, name, 30) for name in list(days)[1:]]
    for size, discordance, name, nights in cases:

        def draw(gain: float, size=size, discordance=discordance, name=name, nights=nights):
            samples = (1_000 * 100 ** rng.random(nights)).astype(int) if size == uneven else np.full(nights, size)
            return pooled_verdicts(samples, discordance, gain + days[name](nights))

        wrong = np.mean([[side.any() for side in draw(-MARGIN)] for _ in range(400 if nights > 60 else 1_000)], axis=0)
        wait = np.median([np.append(draw(0)[0], True).argmax() + 1 for _ in range(50)])
        shown = size if size == uneven else f"{size:,}"
        rates = f"{wrong[0]:.1%} | {wrong[1]:.1%} | {f'{wait:g}' if wait <= nights else 'longer'}"
        print(f"| {shown} | {discordance:.1%} | {name} | {nights} | {rates} |", flush=True)


def look_at(nights: Sequence[tuple[pl.DataFrame, pl.DataFrame]], settings: CompareSettings) -> Measurements:
    predictions, labels = (
        FrameSource(name, name, pl.concat(own)) for name, own in zip("pl", zip(*nights, strict=True), strict=True)
    )
    inputs, runner, cache = Inputs([predictions], labels), Runner(1), Cache()
    aligned = apply_missing(settings, load_models(settings, inputs, runner, cache), runner, cache)
    plan = make_plan(settings, inputs, aligned, dict([names(2)[::-1]]), runner, cache)
    return measure_gate(settings, aggregate(plan, runner, cache), inputs, runner, cache)


def first_pass(world: World, settings: CompareSettings, candidate: tuple, daily: float, nights: int) -> int | None:
    """Return the night on which the pool first passes. The candidate's first number moves by `daily` each day."""
    standings, drawn = Standings(), []
    for day in range(nights):
        models = np.array([world.best, (candidate[0] + daily * rng.choice([-1, 1]), *candidate[1:])])
        drawn.append([table.with_columns(pl.col("id") + day * world.samples) for table in world.draw(models, rng)])
        standings.add(FIRST + dt.timedelta(day), look_at(drawn, settings))
        if day >= 6 and standings.decide(GateOptions(ALPHA), []).verdict == "pass":
            return day + 1
    return None


def metrics(series: int = 100, nights: int = 14) -> None:
    print("\n| Metric | Samples a night | Wrong passes | An equal model's wait |\n|---|--:|--:|--:|")
    probabilities = Probabilities(name="", samples=1_000, positives=50, best=(0.93, 1), worst=(0.9, 1))
    cases = [
        (Labels(name="Macro-F1", samples=1_000, metrics=("macro_f1",), skew=1, worst=(0.77,)), 0.015),
        (replace(probabilities, name="Weighted AUC, 5% positive", metrics=("roc_auc",), weights=0.5), 0.015),
        (Latencies(name="Log-normal latency", samples=300, best=(1,), worst=(1.15,)), 0.03),
        (WordErrors(name="Word error rate", samples=300, best=(0.1,), worst=(0.11,)), 0.005),
    ]
    for world, daily in cases:
        (metric,) = world.metrics

        def truth(model: tuple, daily: float, world=world, metric=metric) -> float:
            return np.mean(
                [world.true_value(metric, np.array([model[0] + day, *model[1:]])) for day in (-daily, daily)]
            )

        margin = abs(truth(world.best, 0) - truth(world.worst, daily))
        settings = CompareSettings(**world.all_settings(), baseline=names(1)[0], margin=margin)
        wrong = np.mean([bool(first_pass(world, settings, world.worst, daily, nights)) for _ in range(series)])
        wait = np.median([first_pass(world, settings, world.best, daily, nights) or np.inf for _ in range(15)])
        print(f"| {world.name} | {world.samples:,} | {wrong:.1%} | {wait:g} |", flush=True)


def lone() -> None:
    print("\n| Samples a night | True loss | Months with a lone failure | Plain gate |\n|--:|--:|--:|--:|")
    for samples, points in (1_000, 1), (100, 1), (20_000, 1), (1_000, 0):
        won, lost = fresh_nights((10_000, NIGHTS_IN_A_MONTH), samples, 0.06, -points / 100)
        rates = []
        for looks in POOLED.chances_to_fail, 1:
            _, high = tango(won.ravel(), lost.ravel(), samples, 1 - 2 * ALPHA / looks)
            rates.append((high.reshape(won.shape) < -MARGIN).any(axis=1).mean())
        print(f"| {samples:,} | {points} | {rates[0]:.1%} | {rates[1]:.1%} |", flush=True)


def retrained(losses, kind: str, margin: float | None, samples: int = 1_000) -> list[Regression]:
    """A model that is trained anew each night. Equal models are right on 87% of the samples."""
    nights = len(losses)
    ease = rng.beta(1.2, 0.18, (nights if kind == "fresh samples" else 1, samples))
    old = rng.random(ease.shape) < ease
    luck = rng.random((nights, samples))
    if kind == "one test set, similar models":  # most answers stay from night to night
        luck = np.where(rng.random(luck.shape) < 0.3, luck, rng.random(samples))
    new = luck < ease * (1 - losses[:, None] / 0.87)
    return regressions(summaries(checks((new & ~old).sum(axis=1), (old & ~new).sum(axis=1), samples, margin)))


def history(series: int = 600) -> None:
    print(
        "\n| Nights | Margin | False regression | False 'clear again' | Fall found | Nights it took | Dated exactly |",
        end="",
    )
    print(" Within the dates given | Recovery found |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    days, fall = np.arange(90), FIRST + dt.timedelta(FALL)
    for kind in "one test set", "one test set, similar models", "fresh samples":
        for margin in None, MARGIN:
            limit = np.full(90, margin or 0.0)  # the most that is no regression
            false = np.mean([bool(retrained(limit, kind, margin)) for _ in range(series)])
            stayed = [retrained((limit + 0.025) * (days >= FALL), kind, margin) for _ in range(series)]
            cleared = np.mean([any(each.ended and each.ended > fall for each in found) for found in stayed])
            hits = [found[0] for found in stayed if found and found[0].found >= fall]
            took = np.median([(hit.found - fall).days + 1 for hit in hits])
            exact = np.mean([hit.began.date == fall for hit in hits])
            spans = [hit.doubt or (hit.began.date, hit.began.date) for hit in hits]
            within = np.mean([first <= fall <= last for first, last in spans])
            spell = (limit + 0.025) * ((days >= FALL) & (days < 2 * FALL))
            over = [found[0].ended is not None for _ in range(series // 2) if (found := retrained(spell, kind, margin))]
            print(
                f"| {kind} | {1 if margin else 'none'} | {false:.1%} | {cleared:.1%} | {len(hits) / series:.0%} | "
                f"{took:g} | {exact:.0%} | {within:.0%} | {np.mean(over):.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    for study in accuracy, metrics, lone, history:
        if study.__name__ in sys.argv or len(sys.argv) == 1:
            study()
