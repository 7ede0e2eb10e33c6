"""Error rates of the decisions that span nights, as Markdown tables. It takes about two minutes on one core.

python benchmarks/calibration_nights.py

Each night is a table of right and wrong answers. Its interval is Tango's, as in the gate, and the decisions are made by
the functions that make them for a store.
"""

import datetime as dt
from collections.abc import Sequence

import numpy as np

from discordant.configs.nightly import NIGHTS_IN_A_MONTH, NightlySettings
from discordant.stats.mcnemar import FEW_DISAGREEMENTS
from discordant.stats.proportions import tango
from discordant.tasks.store.history import Regression, regressions
from discordant.tasks.store.index import Check, Summary
from discordant.tasks.store.pool import PlannedLook, follow

ALPHA, MARGIN = 0.05, 0.01
FIRST = dt.date(2026, 1, 1)
FALL = 30  # the night of a real fall, counted from 0
POOLED = NightlySettings(name="study", store="none", baseline="old", margin=MARGIN, accumulate=True)
rng = np.random.default_rng(0)


def checks(won, lost, samples, margin: float | None) -> list[Check]:
    level = 1 - (ALPHA if margin is None else 2 * ALPHA)
    samples = np.broadcast_to(samples, won.shape)
    low, high = tango(won, lost, samples, level)
    error = np.sqrt(won + lost - (won - lost) ** 2 / samples) / samples
    columns = samples, (won - lost) / samples, low, high, won + lost < FEW_DISAGREEMENTS, error
    return [
        Check("new", "old", "accuracy", None, None, n, difference, below, above, level, margin, 1, few, plain)
        for n, difference, below, above, few, plain in zip(*(column.tolist() for column in columns), strict=True)
    ]


def summaries(nightly: Sequence[Check]) -> list[Summary]:
    blank = Summary(FIRST, "", "", "", "", 0, 0, None, ALPHA, "old", {}, {}, None, {}, [], [], [])
    return [blank._replace(date=FIRST + dt.timedelta(day), checks=[check]) for day, check in enumerate(nightly)]


def fresh_nights(shape, samples: int, discordance: float, gain: float):
    chances = [(discordance + gain) / 2, (discordance - gain) / 2, 1 - discordance]
    counts = rng.multinomial(samples, chances, shape)
    return counts[..., 0], counts[..., 1]


def pooled_gate() -> None:
    print("| Samples a night | Differ on | True loss | Pass in 30 nights | In 365 | Fail | Plain gate passes |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    cases = [(1_000, 0.06, 1), (100, 0.06, 1), (20_000, 0.06, 1), (300, 0.012, 1), (1_000, 0.06, 0), (1_000, 0.06, 2)]
    for samples, discordance, points in cases:
        series, tally = 1_000 if points == 1 else 300, np.zeros(4)
        nights = summaries(checks(*fresh_nights(365, samples, discordance, 0), samples, MARGIN))
        looks = [PlannedLook("", ["new"], nights, count) for count in range(1, 366)]
        for _ in range(series):
            won, lost = (each.cumsum() for each in fresh_nights(365, samples, discordance, -points / 100))
            pooled = checks(won, lost, samples * np.arange(1, 366), MARGIN)
            rows = follow([(look, [check]) for look, check in zip(looks, pooled, strict=True)], ALPHA)
            verdicts = [row.standing.verdict for row in rows]
            plain = any(check.low > -MARGIN for check in pooled)
            tally += ["pass" in verdicts[:30], "pass" in verdicts, "fail" in verdicts, plain]
        rates = " | ".join(f"{rate:.1%}" for rate in tally / series)
        print(f"| {samples:,} | {discordance:.1%} | {points} | {rates} |", flush=True)


def lone_failures() -> None:
    print("\n| Samples a night | True loss | Months with a lone failure | Plain gate |\n|--:|--:|--:|--:|")
    for samples, points in (1_000, 1), (100, 1), (20_000, 1), (1_000, 0):
        won, lost = fresh_nights((10_000, NIGHTS_IN_A_MONTH), samples, 0.06, -points / 100)
        rates = []
        for looks in POOLED.looks, 1:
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
    pooled_gate()
    lone_failures()
    history()
