"""The panel: every rater's class for every item, in one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discordant.configs import limits
from discordant.configs.agreement import PanelOptions
from discordant.configs.errors import InputError
from discordant.configs.words import counted, listed
from discordant.stats.agreement.kappa import Weights
from discordant.stats.agreement.rater_pairs import shared_counts
from discordant.stats.arrays import Ints
from discordant.stats.resampling import CHUNK
from discordant.tasks.align.index import Index, without_samples
from discordant.tasks.align.raters import NAME_THE_RATERS, check_candidate
from discordant.tasks.align.runs import AlignedRun
from discordant.tasks.decide.agreement.classes import rating_classes
from discordant.tasks.io.cache import Cache
from discordant.tasks.measure.grouping import build_subsets
from discordant.tasks.results.record import Clusters

# The bootstrap's cost is groups × classes. With fewer groups, chance moves a standard error by about 1.6%.
MANY_CLASSES, GROUPS_FOR_MANY_CLASSES = 100, 2_048


@dataclass(frozen=True)
class Panel:
    settings: PanelOptions
    index: Index
    raters: list[str]
    classes: list[str]
    codes: Ints  # raters × items, with −1 for no rating
    shared: Ints  # raters × raters: the items that both rated
    group: Ints
    groups: int
    clusters: Clusters | None
    notes: list[str]

    @property
    def weights(self) -> Weights | None:
        return self.settings.weights if self.settings.scale else None

    @property
    def pair_sizes(self) -> Ints:
        """The number of shared items of each pair that has any."""
        sizes: Ints = self.shared[np.triu(self.shared, 1) > 0]
        return sizes

    def pair_loads(self) -> list[tuple[str, int, int]]:
        """Return what going through all pairs would take: each kind of load, its size and its limit."""
        sizes = self.pair_sizes
        cells = int(np.minimum(sizes, len(self.classes) ** 2).sum())
        return [
            ("pairs of raters with shared items", len(sizes), limits.RATER_PAIRS),
            ("pairs of ratings", int(sizes.sum()), limits.RATING_PAIRS),
            ("possible cells in the pairs' confusion tables", cells, limits.CONFUSION_CELLS),
        ]

    @property
    def by_pairs(self) -> bool:
        """Whether pairs are analysed. A crowd too large for that still gets the pooled coefficients."""
        return all(size <= limit for _, size, limit in self.pair_loads())


def build_panel(cache: Cache, settings: PanelOptions, index: Index, runs: Sequence[AlignedRun]) -> Panel:
    """Return all ratings as one matrix of class codes, with the items' resampling groups."""
    classes = rating_classes(runs, settings)
    codes = np.stack([lookup[rater.codes()] for rater, lookup in zip(runs, classes.lookups, strict=True)])
    names, notes = np.array([rater.model_table.model for rater in runs], object), list(classes.notes)
    # A long table has no trace of a rater or an item without ratings, and every layout must give the same result.
    active, rated = codes.max(axis=1) >= 0, codes.max(axis=0) >= 0
    if not active.all():
        notes.append(f"Left out for having no rating: {listed(names[~active])}.")
        names, codes = names[active], codes[active]
    shared = shared_counts(codes.T)
    alone = np.count_nonzero(shared, axis=1) == 1
    if alone.all():
        raise InputError(
            f"no item has ratings by two raters, so there is no agreement to measure. The raters are "
            f"{listed(names) or 'all without ratings'}.",
            f"Check that they use the same ids. {NAME_THE_RATERS}",
        )
    if alone.any():
        notes.append(f"No other rater has any of the items of {listed(names[alone])}. Check that the ids match.")
    if not rated.all():
        notes.append(f"Left out for having no rating: {counted(int(np.count_nonzero(~rated)), 'item')}.")
        index = without_samples(cache, index, np.flatnonzero(~rated))
        codes = np.ascontiguousarray(codes[:, rated])
    check_candidate(settings.candidate, list(names))

    subsets = build_subsets(cache, index, settings)
    group, groups = subsets.group(slice(None)), subsets.groups
    if settings.grouping and len(classes.names) > MANY_CLASSES and groups > GROUPS_FOR_MANY_CLASSES:
        group, groups = group % GROUPS_FOR_MANY_CLASSES, GROUPS_FOR_MANY_CLASSES
    limits.check("units to resample", groups, limits.GROUP_CELLS // CHUNK, "Leave out --no-grouping.")
    limits.check("classes × resamples", len(classes.names) * settings.resamples, limits.DRAWS, "Lower --resamples.")
    panel = Panel(settings, index, list(names), classes.names, codes, shared, group, groups, subsets.clusters, notes)
    if settings.candidate:
        for load in panel.pair_loads():
            limits.check(*load, "--candidate goes through them all. Choose fewer raters with --raters or --exclude.")
    return panel
