"""Faults in what a verdict doesn't rest on, such as a page or a clean-up. They are named, and the run goes on."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from discordant.configs.errors import InputError
from discordant.configs.words import clipped

log = logging.getLogger("discordant")


@contextmanager
def reported(consequence: str, notes: list[str] | None = None) -> Iterator[None]:
    """Log any fault of the block as a warning that opens with `consequence`, and add that to `notes`."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, InputError | OSError) else f"unexpected {clipped(repr(error), 200)}."
        note = f"{consequence}: {' '.join(cause.splitlines())}"
        log.warning("%s", note)
        if notes is not None:
            notes.append(note)
