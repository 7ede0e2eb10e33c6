"""What the terminal shows: progress on standard error, and the answer on standard output."""

import json
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from discordant.flows.runner import Progress
from discordant.tasks.report.document import Block, Bullets, Document, Grid, Numeric, Paragraph, cut, printable

PATIENCE_SECONDS = 2.0  # a step that ends sooner is not worth a line in a log
PIPED_WIDTH = 200

JsonFlag = Annotated[
    bool, Parameter(negative=(), help="Print the verdict as JSON, and nothing else on standard output.")
]


def console() -> Console:
    """Return a console that prints text as it is, with no markup."""
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else PIPED_WIDTH)


def say(text: str) -> None:
    """Print a line for the user that is no part of the result."""
    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr)


def show_blocks(blocks: Iterable[Block]) -> None:
    """Print parts of a report on the terminal."""
    out = console()
    for block in cut(blocks):
        if isinstance(block, Paragraph):
            out.print(
                Text.assemble((printable(block.lead), "bold"), printable(block.after_lead)),
                soft_wrap=not out.is_terminal,
            )
        elif isinstance(block, Bullets):
            out.print("\n".join(f"- {printable(item)}" for item in block.items), soft_wrap=True)
        elif isinstance(block, Grid):
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for title in block.header:
                justify: JustifyMethod = "right" if isinstance(title, Numeric) else "left"
                table.add_column(Text(printable(title)), justify=justify, overflow="fold")
            for row in block.rows:
                table.add_row(*(Text(printable(cell)) for cell in row))
            out.print(table)
            if block.left_out:
                out.print(printable(block.left_out), soft_wrap=True)
        else:
            continue
        out.print()


def show_report(document: Document, path: Path | str | None, as_json: bool = False) -> None:
    """Print a report's verdict and warnings, as text or as JSON."""
    if as_json:
        answer = {"verdict": document.outcome, "text": document.verdict, "report": path and str(path)}
        print(json.dumps(answer | {"warnings": list(document.warnings), **document.details}, indent=2))
        return
    warnings = [Paragraph(warning, "Warning:") for warning in document.warnings]
    show_blocks([*document.opening, *warnings, *document.glance])
    if path is not None:
        console().print(f"Report: {printable(str(path))}", soft_wrap=True)


class TerminalProgress(Progress):
    """A bar on a terminal; in a log, a line for each step that takes a while."""

    @contextmanager
    def step(self, name: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """Show a step's progress while it runs, and yield the function that advances it."""
        if not sys.stderr.isatty():
            timer = threading.Timer(PATIENCE_SECONDS, say, [f"{name} ..."])
            timer.start()
            try:
                yield lambda done: None
            finally:
                timer.cancel()
            return
        from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn
        from rich.progress import Progress as Bars

        columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        with Bars(*columns, console=Console(stderr=True), transient=True) as bars:
            bar = bars.add_task(name, total=total)
            yield lambda done: bars.advance(bar, done)
