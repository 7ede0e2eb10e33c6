"""Single samples: the input and both models' answers side by side, with the differences marked."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby

import polars as pl

from discordant.configs.words import clipped
from discordant.tasks.report.document import Grid, Limit, Passage, rows_to_build
from discordant.tasks.report.views import ComparisonView
from discordant.tasks.results import schemas

LONGEST_TEXT = 20_000  # characters
_MEASURED = ("label", "prediction", "baseline_prediction")


def examples_grid(view: ComparisonView, samples: pl.DataFrame, limit: Limit) -> Grid:
    """Return the first of one pair's rows of `samples`, which has the worst first."""
    model, reference = samples["model"][0], samples["baseline"][0]
    numbers = "errors" in view.tables  # then the truth and the predictions are numbers, held as text
    shared = {"change": "Change", "id": "Id"} | ({"label": "Truth"} if samples["label"].is_not_null().any() else {})
    answered, scored = (
        samples[name].is_not_null().any() or samples[f"baseline_{name}"].is_not_null().any()
        for name in ("prediction", "score")
    )
    own = {"prediction": ""} if answered else {}
    carried = [name for name in samples.columns if name not in schemas.SAMPLES]
    if scored:
        own["score"] = ("Error of " if numbers else "Score of ") if answered or carried else ""
    for name in carried:
        if (other := f"baseline_{name}") in carried and other not in view.record.settings.shown_columns:
            own[name] = f"{name} of "
        elif not (name.startswith("baseline_") and name.removeprefix("baseline_") in own):
            shared[name] = name

    rows = []
    for row in samples.head(rows_to_build(view.record.settings.top, limit.most)).to_dicts():
        if numbers:
            row |= {name: f"{float(row[name]):.7g}" for name in _MEASURED if row[name]}
        cells = [_passage([(_text(row[name]), False)]) if name in carried else _text(row[name]) for name in shared]
        for name in own:
            cells += side_by_side(_text(row[name]), _text(row[f"baseline_{name}"]))
        rows.append(cells)
    header = [*shared.values(), *(kind + name for kind in own.values() for name in (model, reference))]
    return Grid(header, rows, limit, cards=any(len(cell) > 30 for row in rows for cell in row[2:]))


def side_by_side(first: str, second: str) -> list[Passage]:
    """Return two texts, each with the words marked that the other lacks. Texts with nothing in common need no marks."""
    words = [re.findall(r"\w+(?:[.,]\d+)*\s*|\W\s*", text) for text in (first, second)]
    bare_first, bare_second = ([word.rstrip() for word in text] for text in words)
    matches = SequenceMatcher(None, bare_first, bare_second).get_matching_blocks()
    passages = []
    for side, text in enumerate(words):
        parts, end = [], 0
        for match in matches:
            start = match[side]
            parts += [("".join(text[end:start]), len(matches) > 1), ("".join(text[start : start + match.size]), False)]
            end = start + match.size
        passages.append(_passage(parts))
        passages[-1].is_paired = True
    return passages


def _passage(parts: Sequence[tuple[str, bool]]) -> Passage:
    passage = Passage("".join(text for text, _ in parts))
    # Neighbours are joined, or Markdown would escape "@" and "name" apart and then make a mention of them.
    runs = groupby((part for part in parts if part[0]), key=lambda part: part[1])
    passage.parts = [("".join(text for text, _ in run), marked) for marked, run in runs]
    return passage


def cell_text(value: object, most: int = 70) -> str:
    """Write a sample's value, in at `most` so many characters."""
    if value is None:
        return "(none)"
    return clipped(value, most) if isinstance(value, str) else f"{value:.4g}"


def _text(value: object) -> str:
    return cell_text(value, LONGEST_TEXT).replace("\r\n", "\n").expandtabs(4)
