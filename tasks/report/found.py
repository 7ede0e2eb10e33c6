"""What the report says of the slices that `--find-slices` found."""

from collections.abc import Iterator

from discordant.configs.words import counted, joined, level, sentences, share
from discordant.stats.metrics.registry import find_metric
from discordant.tasks.report.charts import Estimate, Intervals, Rule
from discordant.tasks.report.columns import Column, counts, grid_of, numbers
from discordant.tasks.report.document import Block, Heading, Limit, Paragraph
from discordant.tasks.report.examples import examples_grid
from discordant.tasks.report.phrases import Units
from discordant.tasks.report.svg import BLUE, LONGEST_LABEL, ORANGE, shortened
from discordant.tasks.report.views import ComparisonView
from discordant.tasks.results.ranking import Row

IN_VERDICT, EXAMPLES = 3, 2
LIMIT = Limit(20, "first", "findings", "found_slices")


def _findings(view: ComparisonView) -> list[Row]:
    """Return the findings of the verdict's pair first, and of each pair its losses first."""
    return view.focus_rows(view.tables["found_slices"])


def _units(view: ComparisonView, name: str) -> tuple[str, Units]:
    """Return the title of the searched metric, and how to write it. It need not be among those that rank."""
    if metric := next((metric for metric in view.metrics if metric.name == name), None):
        return metric.title, metric.units
    known = find_metric(name)
    return (known.title, Units(known.percent)) if known else (name, Units(percent=False))


def found_verdict(view: ComparisonView) -> list[Block]:
    """Say where the verdict's pair parts, or else what the search could have found."""
    if "slice_search" not in view.tables:
        return []
    search, rows = view.focus_rows(view.tables["slice_search"])[0], _findings(view)
    model, reference, (title, units) = search["model_a"], search["model_b"], _units(view, search["metric"])
    own, said = [row for row in rows if row["model_a"] == model], []
    words = view.first.words
    for change, word in (("loss", words.worse), ("gain", words.better)):
        found = [row for row in own if row["change"] == change]
        places = [
            f"where {row['description']} ({units.value(row['estimate_a'])} against {units.value(row['estimate_b'])}, "
            f"on {counted(row['n'], 'sample')})"
            for row in found[:IN_VERDICT]
        ]
        if found:
            more = f"; and in {counted(len(found) - IN_VERDICT, 'more slice')}" if found[IN_VERDICT:] else ""
            said.append(f"{model} is {word} than {reference} on {title} {'; and '.join(places)}{more}.")
        elif change == "loss":
            none = f"No slice of the {search['slices']:,} searched stands out as one where {model} is {word}."
            said.append(sentences(none, _detectable(search, units)))
    if others := len({row["model_a"] for row in rows} - {model}):
        said.append(f"There are findings for {counted(others, 'other model')} below.")
    return [Paragraph(sentences(*said), "Where:")]


def _detectable(search: Row, units: Units) -> str:
    if (loss := search["detectable_loss"]) is None or (units.percent and loss > 1):
        return "With so few samples or clusters, even a large gap on a tenth of them could be missed."
    return (
        f"A gap of {units.rough(loss)} on a tenth of the samples would probably have been found; a smaller one may not."
    )


def found_slices(view: ComparisonView) -> Iterator[Block]:
    """Yield every finding, with how little its gap could be once the search is allowed for."""
    if "found_slices" not in view.tables:
        return
    if not (rows := _findings(view)):
        yield Paragraph(f"None, for {joined([model for model, _ in view.focus])} against {view.reference}.")
        return
    title, units = _units(view, rows[0]["metric"])
    columns = [
        Column("Model", str, ["model_a"]),
        Column("Where", str, ["description"]),
        counts("Samples", "n"),
        numbers(f"Difference in {title}{units.in_unit}", units.gap, "difference", "ci_low", "ci_high"),
        numbers("Allowing for the search", units.gap_range, "simultaneous_low", "simultaneous_high"),
        numbers("Share of its losses or gains", share, "share_of_change"),
    ]
    yield _figure(view, rows, title, units)
    yield grid_of(rows, columns, LIMIT)
    yield Paragraph(
        f"Each is against {view.reference}. The chance that any of them is mere luck is at most "
        f"{level(view.record.settings.alpha)}. A slice that was picked for its gap looks more extreme than it is, "
        "so go by the limits that allow for the search. A share is of all that the model lost, or gained, on single "
        "samples."
    )
    if (examples := view.tables.get("found_examples")) is None:  # a night may have dropped them
        return
    for row in (row for row in rows if row["model_a"] == view.focus[0][0]):
        own = examples.filter(model=row["model_a"], description=row["description"]).drop("description")
        if len(own):
            word = view.first.words.worse if row["change"] == "loss" else view.first.words.better
            yield Heading(f"{row['model_a']} is {word} where {row['description']}", 4)
            yield examples_grid(view, own, Limit(EXAMPLES, "clearest", "examples", "found_examples", total=len(own)))


def _figure(view: ComparisonView, rows: list[Row], title: str, units: Units) -> Intervals:
    models, words = {row["model_a"] for row in rows}, view.first.words
    estimates = [
        Estimate(
            f"{row['model_a']}: " * (len(models) > 1) + row["description"],
            *(row["difference"], row["simultaneous_low"], row["simultaneous_high"]),
            ORANGE if row["change"] == "loss" else BLUE,
            f"{units.gap(row['difference'], row['ci_low'], row['ci_high'])}  (n = {row['n']:,})",
        )
        for row in rows
    ]
    who = shortened(rows[0]["model_a"]) if len(models) == 1 else "each model"
    return Intervals(
        "found_slices",
        f"Where {who} differs from {shortened(view.reference)}",
        f"Difference in {title}{units.in_unit}, with {view.interval}s that allow for the search.",
        estimates,
        units.gap_tick,
        [Rule(0)],
        long_labels=any(len(row.label) > LONGEST_LABEL for row in estimates),
        legend=[(ORANGE, words.worse), (BLUE, words.better)],
        limit=LIMIT,
    )
