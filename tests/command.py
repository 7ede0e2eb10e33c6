"""The command line, run in this process, which saves each test the imports."""

import io
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

from discordant.cli import main


@dataclass(frozen=True)
class Outcome:
    code: int
    out: str
    err: str


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    return Outcome(code, out.getvalue(), err.getvalue())


def refusal(*arguments):
    """The message of a command that must refuse its input."""
    outcome = run(*arguments)
    assert outcome.code == 2, outcome
    assert "Traceback" not in outcome.err
    return outcome.err
