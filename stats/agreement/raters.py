"""Agreement among many raters, from how often each item was given each class.

`ratings` is an items × raters matrix of codes below `classes`, with −1 for a missing rating. `group` is each item's
group, below `groups`. What depends on who gave which rating is in `rater_pairs.py`.

Sources: Fleiss (1971), "Measuring nominal scale agreement among many raters"; Gwet (2008), "Computing inter-rater
reliability and its variance in the presence of high agreement"; Krippendorff (2011), "Computing Krippendorff's
alpha-reliability".
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from discordant.stats.agreement.coefficients import Coefficients
from discordant.stats.arrays import Floats, Ints, floats, ratio
from discordant.stats.metrics.base import Cells, GroupSums
from discordant.stats.resampling import snap

DENSE_ENTRIES = 8_000_000  # a table up to this size is worth holding whole, since dense products are far quicker
RATINGS_AT_ONCE = 1_000_000
NOMINAL = ("agreement", "fleiss_kappa", "gwet_ac1", "krippendorff_alpha_nominal")
ORDERED = ("krippendorff_alpha_ordinal", "krippendorff_alpha_interval")


def pooled_agreement(
    ratings: Ints, group: Ints, groups: int, classes: int, scale: Floats | None = None
) -> Coefficients:
    """Return the `NOMINAL` coefficients, the `ORDERED` ones if there is a scale, and last the agreement on each class.

    `scale` holds the number that each code stands for, in order. Where items have varying numbers of ratings, Fleiss'
    kappa and AC1 follow Gwet: items weigh the same, and one with a single rating counts towards chance alone.
    A class's agreement is the chance that, given one rating of it, another rating of that item is the same.
    """
    tables = _tally(ratings, group, groups, classes, ordered=scale is not None)
    if scale is not None:
        mixed = np.unique(tables[-1].indices)  # only the pairs of classes that some item mixes keep a column
        tables[-1] = tables[-1][:, mixed]
        lower, upper = np.divmod(mixed, classes)

    def value(items: Floats, shares: Floats, pairable: Floats, matched: Floats, *mixes: Floats) -> Floats:
        agreement = ratio(items[..., 1], items[..., 0])
        chance = ratio(np.sum(shares**2, axis=-1), shares.sum(axis=-1) ** 2)
        gwet_chance = ratio(1 - chance, classes - 1)
        n = pairable.sum(axis=-1)
        values = [
            agreement,
            ratio(agreement - chance, 1 - chance),
            ratio(agreement - gwet_chance, 1 - gwet_chance),
            1 - ratio((n - 1) * (n - matched.sum(axis=-1)), n**2 - np.sum(pairable**2, axis=-1)),
        ]
        if scale is not None:
            midranks = np.cumsum(pairable, axis=-1) - pairable / 2
            values += [_metric_alpha(places, pairable, mixes[0], lower, upper) for places in (midranks, floats(scale))]
        return np.concatenate([np.stack(values, axis=-1), ratio(matched, pairable)], axis=-1)

    names = [*NOMINAL, *(() if scale is None else ORDERED), *(f"class_{code}" for code in range(classes))]
    return Coefficients(names, [_as_group_sums(table) for table in tables], value)


def _metric_alpha(places: Floats, pairable: Floats, mixes: Floats, lower: Ints, upper: Ints) -> Floats:
    """Return Krippendorff's alpha where two classes differ by the squared distance between their `places`."""
    n = pairable.sum(axis=-1)
    centre = ratio(np.sum(pairable * places, axis=-1), n)
    expected = n * np.sum(pairable * (places - centre[..., None]) ** 2, axis=-1)
    observed = np.sum(mixes * (places[..., lower] - places[..., upper]) ** 2, axis=-1)
    return np.where(np.count_nonzero(pairable, axis=-1) > 1, 1 - ratio((n - 1) * observed, expected), np.nan)


def _tally(ratings: Ints, group: Ints, groups: int, classes: int, ordered: bool) -> list[Any]:
    """Return sparse groups × columns tables, in the order in which `pooled_agreement` takes their totals."""
    from scipy import sparse  # slow to import

    widths = [2, classes, classes, classes, *([classes**2] if ordered else [])]
    tables = [sparse.csr_array((groups, width)) for width in widths]
    order = np.argsort(group, kind="stable")  # so that a step touches few groups, and its sums stay small
    step = max(RATINGS_AT_ONCE // ratings.shape[1], 1)
    for start in range(0, len(order), step):
        items = order[start : start + step]
        for table, item, column, amount in _contributions(ratings[items], classes, ordered):
            tables[table] += sparse.csr_array((amount, (group[items][item], column)), tables[table].shape)
    return tables


def _contributions(ratings: Ints, classes: int, ordered: bool) -> Iterator[tuple[int, Ints, Ints, Floats]]:
    """Yield what some items add: the table's number, and each entry's item, column and amount."""
    item, code, count = class_counts(ratings)
    given = np.bincount(item, count, len(ratings))
    yield 1, item, code, count / given[item]  # each class's share of the item

    paired = given[item] > 1
    item, code, count = item[paired], code[paired], count[paired]
    others = given[item] - 1
    matched = count * (count - 1) / others
    usable = np.flatnonzero(given > 1)
    yield 0, usable, np.zeros_like(usable), np.ones(len(usable))
    yield 0, usable, np.ones_like(usable), np.bincount(item, matched, len(ratings))[usable] / given[usable]
    yield 2, item, code, count  # the margin of Krippendorff's coincidence matrix,
    yield 3, item, code, matched  # its diagonal,
    for apart in range(1, min(classes, ratings.shape[1]) if ordered else 0):  # and the triangle above that
        low = np.flatnonzero(item[apart:] == item[:-apart])
        if not len(low):
            break
        yield 4, item[low], code[low] * classes + code[low + apart], count[low] * count[low + apart] / others[low]


def class_counts(ratings: Ints) -> tuple[Ints, Ints, Floats]:
    """Return each item, class and count for which the count isn't zero, in order."""
    ascending = np.sort(ratings, axis=1)
    opens = np.ones(ascending.shape, bool)
    opens[:, 1:] = ascending[:, 1:] != ascending[:, :-1]
    starts = np.flatnonzero(opens)
    code, count = ascending.ravel()[starts].astype(np.int64), np.diff(starts, append=opens.size)
    rated = code >= 0
    return starts[rated] // ratings.shape[1], code[rated], floats(count[rated])


def _as_group_sums(table: Any) -> GroupSums:
    if table.shape[0] * table.shape[1] <= DENSE_ENTRIES:
        return snap(table.toarray())
    cells = table.tocoo()
    return Cells(cells.row, cells.col, cells.data, cells.shape)
