"""Who and what stands out: each rater against the others, and the most disputed items."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from discordant.stats.adjust import adjust_pvalues
from discordant.stats.agreement.rater_profiles import Votes
from discordant.tasks.agreement import schemas
from discordant.tasks.agreement.panel import Panel
from discordant.tasks.align.ids import readable
from discordant.tasks.results.schemas import build_table, named


@dataclass(frozen=True)
class Outliers:
    tables: dict[str, pl.DataFrame]
    counts: dict[str, int]  # for `run.json`


def find_outliers(panel: Panel) -> Outliers:
    votes, raters, classes = Votes(panel.codes.T, len(panel.classes)), len(panel.raters), len(panel.classes)
    profiles = [votes.profile(rater, panel.group if panel.clusters else None) for rater in range(raters)]
    items = np.array([profile.items for profile in profiles])
    summary = {"rater": panel.raters, "ratings": np.diag(panel.shared).copy(), "n": items}
    summary["agreement"] = [profile.agreement for profile in profiles]

    share = np.concatenate([profile.share for profile in profiles])
    others = np.concatenate([profile.others_share for profile in profiles])
    tests = {
        name: np.concatenate([vars(each.leaning)[name] for each in profiles]) for name in vars(profiles[0].leaning)
    }
    # Two raters' tests mirror each other, so they count once.
    adjusted = np.tile(adjust_pvalues(tests["pvalue"][:classes]), 2) if raters == 2 else adjust_pvalues(tests["pvalue"])
    rater, code = np.divmod(np.arange(raters * classes), classes)
    leanings = {"rater": named(panel.raters, rater), "class": named(panel.classes, code), "n": items[rater]}
    leanings |= {"share": share, "others_share": others, "difference": share - others, **tests}
    leanings |= {"pvalue_adjusted": adjusted, "significant": adjusted < panel.settings.alpha}

    paired = votes.given > 1
    return Outliers(
        {
            "raters": build_table(schemas.RATERS, summary),
            "leanings": build_table(schemas.LEANINGS, leanings),
            "disputed": _disputed(panel, votes),
        },
        {
            "ratings": int(votes.given.sum()),
            "shared_items": int(np.count_nonzero(paired)),
            "disputed_items": len(votes.disputed),
            "units": len(np.unique(panel.group[paired])) if panel.clusters else int(np.count_nonzero(paired)),
        },
    )


def _disputed(panel: Panel, votes: Votes) -> pl.DataFrame:
    """Of two items that are equally disputed, the one with more ratings goes first, and then the first id."""
    disagreement = votes.disagreement(ordered=panel.weights is not None)
    order = np.lexsort((-votes.given[votes.disputed], -disagreement))[: panel.settings.max_examples]
    items = votes.disputed[order]
    ids = readable(panel.index.ids(items)).gather(np.argsort(np.argsort(items)))  # they come in the index's order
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
