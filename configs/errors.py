"""The one error that users can mend, and the phrases from which its messages are built.

Its problem says what is wrong and where, and its hint gives the way out.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

AnyError = TypeVar("AnyError", bound=BaseException)


class InputError(ValueError):
    """Bad input or settings. The command line prints the message and exits with 2."""

    def __init__(self, problem: object = "", hint: str = "") -> None:
        super().__init__(f"{problem}\n{hint}" if hint else problem)
        self.problem, self.hint = str(problem), hint


class SetupError(InputError):
    """Bad input whose message names only settings, files, dates and models, and so is shareable."""


class EmptyTableError(InputError):
    """A table has no rows, as one of labels may before they have come."""


def shareable(error: BaseException) -> str:
    """Return what a server may be told of an error. Any message may quote samples, unless it is known not to."""
    if isinstance(error, SetupError):
        return str(error)
    if text := vars(error).get("shareable"):
        return str(text)
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) + (f": {error.filename}" if error.filename else "")
    kind = "bad input" if isinstance(error, InputError) else f"a fault ({type(error).__name__})"
    return f"{kind}. Its message may quote samples, so it goes only to the run's caller or standard error."


def shared_as(text: str, error: AnyError) -> AnyError:
    """Give an error its shareable text."""
    vars(error)["shareable"] = text
    return error


@contextmanager
def checking_setup() -> Iterator[None]:
    """Make the InputErrors of a block or function shareable. It must look at no sample."""
    try:
        yield
    except InputError as error:
        shared_as(str(error), error)
        raise
