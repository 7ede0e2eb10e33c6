"""A gate that may be asked after every sample, so that a paid evaluation stops once the answer is clear.

It is the gate of a pool, without the nights: the same evidence, held to the same confidence sequence.
"""

import math
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from discordant.configs.errors import InputError
from discordant.configs.fields import Finite
from discordant.configs.load import load_settings
from discordant.configs.settings import Significance
from discordant.stats.arrays import Floats, floats
from discordant.stats.evidence import Evidence, limits, stack
from discordant.stats.gate import Basis, Criterion, Decision, GateOptions, Measured, Measurements, Verdict, gate
from discordant.tasks.report.decision import decision_paragraphs

FIRST_LOOK = 100  # samples: the sequence is tuned to it, and so is tightest at several hundred


class _MonitorSettings(Significance):
    margin: Finite
    bounds: tuple[Finite, Finite]
    higher_is_better: bool = Field(strict=True)


class Monitor:
    """Hold a candidate against its baseline as their scores come in. The samples must come in random order.

    Parameters
    ----------
    margin
        The loss in the mean score that is accepted; 0.01 is one point. Below 0 it demands a gain.
    bounds
        The lowest and the highest score that there can be.
    higher_is_better
        False for a loss or a cost.
    alpha
        The chance of ever passing a candidate that is worse by the margin, and that of ever failing one within it.

    Examples
    --------
    >>> monitor = Monitor(margin=0.01)
    >>> monitor.add(candidate=[1, 1, 0, 1] * 50, baseline=[0, 1, 0, 1] * 50)
    >>> monitor.verdict, monitor.samples
    ('pass', 200)
    """

    def __init__(
        self, margin: float, *, bounds: tuple[float, float] = (0, 1), higher_is_better: bool = True, alpha: float = 0.05
    ) -> None:
        if isinstance(margin, str) and "%" in margin:
            raise InputError("a Monitor's margin is in the scores' own unit, and no share.", "One point is 0.01.")
        given = {"margin": margin, "bounds": bounds, "higher_is_better": higher_is_better, "alpha": alpha}
        asked = load_settings(_MonitorSettings, given)
        self._bounds, self._range, self._alpha = asked.bounds, asked.bounds[1] - asked.bounds[0], asked.alpha
        if not 1e-70 < self._range < 1e70:
            raise InputError(f"the bounds can't be {bounds}.", "Give the lowest score, and then the highest.")
        if not abs(asked.margin) < self._range:
            raise InputError(
                f"a margin of {asked.margin:g} is beyond the scores' range of {self._range:g}.",
                "One point is 0.01. For scores that don't run from 0 to 1, give `bounds`.",
            )
        sign = 1 if asked.higher_is_better else -1
        self._criterion = Criterion("The candidate", "the baseline", "score", None, None, sign, asked.margin)
        self.samples = 0
        self._sums = np.zeros(5)  # of the two scores, and of the gain's first three powers

    def add(self, *, candidate: ArrayLike, baseline: ArrayLike) -> None:
        """Add both models' scores on one sample, or on several in the same order. A refused call adds nothing."""
        new, old = self._scores(candidate, "candidate"), self._scores(baseline, "baseline")
        if len(new) != len(old):
            raise InputError(
                f"the candidate has {len(new):,} scores and the baseline {len(old):,}.", "Give both for each sample."
            )
        gains = self._criterion.sign * (new - old)
        self._sums += np.sum([new, old, gains, gains**2, gains**3], axis=1)
        self.samples += len(gains)

    @property
    def verdict(self) -> Verdict:
        """One of "pass", "fail" and, while more samples are needed, "inconclusive"."""
        evidence, margin = self._evidence(), self._criterion.margin
        # The answer of `decision`, which takes a hundred times as long to work out the samples still needed.
        nearest_boundary = -2 * math.log(2 * self._alpha)  # in squared standard errors
        if self.samples < 2 or (evidence.gain + margin) ** 2 < nearest_boundary * evidence.variance:
            return "inconclusive"
        [low], [high] = limits(stack([evidence]), floats([self._alpha]))
        return "pass" if low > -margin else "fail" if high < -margin else "inconclusive"

    @property
    def passed(self) -> bool:
        """True only if the verdict is a pass."""
        return self.verdict == "pass"

    @property
    def decision(self) -> Decision:
        """The gate's whole decision. Its one check has the `gain`, and its limits `low` and `high`."""
        means = (self._sums[0] / self.samples, self._sums[1] / self.samples) if self.samples else None
        basis = Basis("the score", self._bounds == (0, 1), self.samples, estimates=means, monitored=True)
        return gate(Measurements([Measured(self._criterion, basis, self._evidence())]), GateOptions(self._alpha))

    def __str__(self) -> str:
        return " ".join(map(str, decision_paragraphs(self.decision))) if self.samples > 1 else "Don't ship yet."

    def __repr__(self) -> str:
        return f"<Monitor: {self.verdict} after {self.samples:,} samples>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a monitor is neither true nor false. Use monitor.passed or monitor.verdict.")

    def _evidence(self) -> Evidence[float]:
        count, widest = self.samples, self._range
        if count < 2:
            return Evidence(math.nan, math.nan)
        gain, squares, cubes = (self._sums[2:] / count).tolist()
        return Evidence(
            gain=gain,
            variance=max(squares - gain**2, 0) / (count - 1),
            df=count - 1,
            cubes=(cubes - 3 * gain * squares + 2 * gain**3) / count**2,
            heavy_units=count,
            heavy_share=1,
            max_loss=widest,
            max_gain=widest,
            lowest=-widest,
            highest=widest,
            growth=count / FIRST_LOOK,
        )

    def _scores(self, given: ArrayLike, whose: str) -> Floats:
        (low, high), values = self._bounds, np.atleast_1d(given)
        if values.ndim > 1 or values.dtype.kind not in "biuf":
            raise InputError(
                f"the {whose}'s scores must be a number, or a flat list of numbers.",
                "Give a sample that got no answer the worst score.",
            )
        if len(outside := values[~((values >= low) & (values <= high))]):
            raise InputError(
                f"the {whose} has a score of {outside[0]}, which is not from {low:g} to {high:g}.",
                "Give the scores' range as `bounds`, and a sample that got no answer the worst score.",
            )
        return floats(values)
