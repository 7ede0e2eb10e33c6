"""Who and what stands out: each rater against the others, and the most disputed items."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from discordant.stats.adjust import adjust_pvalues
from discordant.stats.agreement.rater_profiles import Profile, Votes
from discordant.tasks.align.ids import readable
from discordant.tasks.decide.agreement.pairs import significance_columns
from discordant.tasks.decide.agreement.panel import Panel
from discordant.tasks.results import agreement_schemas as schemas
from discordant.tasks.results.record import AgreementData
from discordant.tasks.results.schemas import build_table, named


def find_outliers(panel: Panel) -> tuple[dict[str, pl.DataFrame], AgreementData]:
    """Return the tables of how each rater departs from the others and of the most disputed items, and the counts."""
    votes = Votes(panel.codes.T, len(panel.classes))
    clusters = panel.group if panel.clusters else None
    profiles = [votes.profile(rater, clusters) for rater in range(len(panel.raters))]
    raters = {"rater": panel.raters, "ratings": np.diag(panel.shared).copy()}
    raters |= {"n": [profile.items for profile in profiles], "agreement": [profile.agreement for profile in profiles]}
    tables = {
        "raters": build_table(schemas.RATERS, raters),
        "leanings": _leanings(panel, profiles),
        "disputed": _disputed(panel, votes),
    }
    shared = np.flatnonzero(votes.given > 1)
    return tables, AgreementData(
        items=panel.index.size,
        raters=len(panel.raters),
        classes=len(panel.classes),
        ratings=int(votes.given.sum()),
        shared_items=len(shared),
        disputed_items=len(votes.disputed),
        units=len(shared if clusters is None else np.unique(clusters[shared])),
        aligned_by=panel.settings.align,
        clusters=panel.clusters,
        groups=panel.groups,
    )


def _leanings(panel: Panel, profiles: Sequence[Profile]) -> pl.DataFrame:
    """Return a row for each rater and class."""
    raters, classes = len(panel.raters), len(panel.classes)
    share = np.concatenate([profile.share for profile in profiles])
    others_share = np.concatenate([profile.others_share for profile in profiles])
    pvalue = np.concatenate([profile.leaning.pvalue for profile in profiles])
    # Two raters' tests mirror each other, so they count once.
    adjusted = np.tile(adjust_pvalues(pvalue[:classes]), 2) if raters == 2 else adjust_pvalues(pvalue)
    columns = {
        "rater": named(panel.raters, np.repeat(np.arange(raters), classes)),
        "class": named(panel.classes, np.tile(np.arange(classes), raters)),
        "n": np.repeat([profile.items for profile in profiles], classes),
        "share": share,
        "others_share": others_share,
        "difference": share - others_share,
        "statistic": np.concatenate([profile.leaning.statistic for profile in profiles]),
        "pvalue": pvalue,
        "log10_pvalue": np.concatenate([profile.leaning.log10_pvalue for profile in profiles]),
        **significance_columns(adjusted, panel.settings.alpha),
    }
    return build_table(schemas.LEANINGS, columns)


def _disputed(panel: Panel, votes: Votes) -> pl.DataFrame:
    """Return the most disputed items.

    Of two that are equally so, the one with more ratings goes first, and then the first id.
    """
    disagreement = votes.disagreement(ordered=panel.weights is not None)
    order = np.lexsort((-votes.given[votes.disputed], -disagreement))[: panel.settings.max_examples]
    items = votes.disputed[order]
    ids_in_index_order = readable(panel.index.ids(items))
    ids = ids_in_index_order.gather(np.searchsorted(np.sort(items), items))
    place, rater = np.nonzero(panel.codes[:, items].T >= 0)
    return build_table(
        schemas.DISPUTED,
        {
            "rank": place + 1,
            "id": ids.gather(place),
            "disagreement": disagreement[order][place],
            "rater": named(panel.raters, rater),
            "label": named(panel.classes, panel.codes[rater, items[place]]),
        },
    )
