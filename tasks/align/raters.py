"""Whether the raters' rows may be paired. Any rater may skip any item, so a gap is no fault by itself."""

from collections.abc import Sequence

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.words import counted, listed, nearest
from discordant.tasks.align.ids import RepeatedIdError
from discordant.tasks.align.runs import AlignedRun
from discordant.tasks.align.shards import IndexSources
from discordant.tasks.align.validate import check_named_models, check_spelling
from discordant.tasks.read.columns import ATTRIBUTE
from discordant.tasks.read.model_table import ModelTable

NAME_THE_RATERS = (
    "Give a file for each rater, name the column that tells them apart with --rater-column, or name each rater's "
    "column with --raters."
)


def check_raters(model_tables: Sequence[ModelTable], reading: ReadOptions, cluster: str | None) -> None:
    """Refuse fewer than two raters, and settings that name a rater or a column that isn't there."""
    if len(model_tables) < 2:
        found = f"there is only one rater, {model_tables[0].shown}" if model_tables else "no rater is left"
        raise InputError(f"{found}, and agreement takes two.", NAME_THE_RATERS)
    check_named_models(model_tables, reading, "rater")
    if cluster and not any(model_table.named(ATTRIBUTE) for model_table in model_tables):
        raise InputError(
            f'no file has the column "{cluster}", which --cluster names.{nearest(cluster, model_tables[0].header)}'
        )


def check_candidate(candidate: str | None, raters: Sequence[str]) -> None:
    """Refuse a candidate that is no rater, or that has fewer than two others to be held against."""
    if candidate is not None and candidate not in raters:
        raise InputError(
            f'there are no ratings by "{candidate}", which --candidate names.{nearest(candidate, raters)}',
            f"The raters are {listed(raters, most=30)}.",
        )
    if candidate is not None and len(raters) < 3:
        raise InputError(
            "--candidate needs two other raters, since their agreement is what it is held against.",
            "Add a rater, or leave --candidate out to get the kappa of these two.",
        )


def index_sources(tables: Sequence[ModelTable], attributes: Sequence[str]) -> list[IndexSources]:
    """Return the sources of the items to try in turn: the first file, which often has them all, and then every file."""
    distinct = {table.rows_key: table for table in reversed(tables)}
    # Those with the cluster column go first, as an item takes it from there.
    every = sorted(distinct.values(), key=lambda table: (not table.named(ATTRIBUTE), table.model))
    first = [table for table in every if table.parts[0].shown == every[0].parts[0].shown]
    return [IndexSources(chosen, [ATTRIBUTE + name for name in attributes]) for chosen in (first, every)]


def check_size(raters: int, items: int) -> None:
    """Refuse more ratings than memory holds."""
    way_out = "Choose fewer raters with --raters or --exclude, or take a sample of the items."
    limits.check("raters × items", raters * items, limits.RATING_CELLS, way_out)


def check_ids(runs: Sequence[AlignedRun], reference: ModelTable) -> None:
    """Refuse rows that would pass for ratings of other items than they are."""
    for rater in runs:
        absent, outside = rater.match.absent, rater.match.outside
        if rater.model_table.by_position and (absent or outside):
            raise InputError(
                f"{rater.model_table.shown} has {'fewer' if absent else 'more'} rows than another rater, so they "
                "can't be paired by position.",
                "Save an id with each row, or leave the label empty where there is no rating.",
            )
        check_spelling(rater, reference.parts[0].shown)
        if rater.match.differs:
            column, differs = next(iter(rater.match.differs.items()))
            raise InputError(
                f"{rater.model_table.shown} differs from another rater in the column "
                f'"{column.removeprefix(ATTRIBUTE)}", on '
                f"{counted(differs.count, 'id')} ({differs.ids}).",
                "--cluster needs a column that belongs to the item, such as its document or conversation.",
            )


def repeated_rating(error: RepeatedIdError) -> InputError:
    """Return the error of a repeated id, with the ways out that ratings have."""
    return InputError(
        error.problem,
        "A rater may rate an item once: keep one row of each. If the rows are "
        "different raters', use --rater-column; if an id is unique only within a task, give --id-column for both.",
    )
