"""The outline of every run's report: the answer, its warnings, what to do, the sections, and the methods."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from discordant.configs.words import clipped, verb
from discordant.tasks.report.document import Block, Document, PaperTable, Paragraph, section
from discordant.tasks.results.record import RunRecord

VAGUE = {"predictions", "labels", "runs", "results", "outputs", "scores", "ratings", "data", "logs"}


@dataclass(frozen=True)
class Answer:
    outcome: str  # in a word, for programs
    paragraphs: Sequence[Paragraph]
    advice: str = ""


def run_report(
    record: RunRecord[Any],
    title: str,
    about: str,
    answer: Answer,
    *,
    grounds: Sequence[Block],
    glance: Sequence[Block],
    body: Sequence[Block],
    methods: str,
    details: Mapping[str, Any],
    paper_tables: Sequence[PaperTable],
) -> Document:
    """Build a report that opens with the answer, the warnings that could overturn it, what to do, and `grounds`."""
    grave, advice = record.verdict_warnings, answer.advice
    opening: list[Block] = [*answer.paragraphs, *warning_paragraphs(grave)]
    if advice and grave:
        caution = f"Hold off until you have looked into the {verb(grave, 'warning', 'warnings')} above."
        advice = f"{caution} If you can accept {verb(grave, 'it', 'them')}: {advice}"
    if advice:
        opening.append(Paragraph(advice, "What to do:"))
    warnings = [warning for warning in record.warnings if warning not in grave]
    body = [*body, *section("Methods", [Paragraph(methods), Paragraph(f"Signature: {record.signature}")])]
    heading = subject(record.inputs, about)
    return Document(title, [*opening, *grounds], warnings, body, glance, answer.outcome, details, paper_tables, heading)


def warning_paragraphs(warnings: Iterable[str]) -> list[Paragraph]:
    """Return a paragraph for each warning."""
    return [Paragraph(warning, "Warning:") for warning in warnings]


def subject(inputs: Iterable[str], what: str) -> str:
    """Return a report's heading: the name of the file or folder that holds the inputs, and what was done with them."""
    paths = [PurePosixPath(path).parts for path in inputs if re.fullmatch(r"[\w./:+=,~-]+\.\w+", path)]  # no query
    shared = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))]
    if len(paths) == 1:
        shared[-1] = PurePosixPath(shared[-1]).stem
    if shared[1:2] in (["home"], ["Users"]):  # the next is a person's name, which a published page must not give away
        shared = shared[3:]
    names = [name for name in shared[-2:] if name.lower() not in VAGUE and name.strip("./") and name[-1] != ":"]
    return f"{clipped(names[-1])}: {what}" if names and not what.startswith(names[-1]) else what
