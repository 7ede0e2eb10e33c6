"""The command line. Each command is a module of its name, imported only when it is run.

A command imports its pipeline in its body, so that its help needs no NumPy, SciPy or Polars.
"""

import atexit
import gc
from collections.abc import Sequence

from discordant.cli.stopping import stop_on_signals
from discordant.flows.environment import tune_own_process


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. Without `arguments`, take those of the process, and its signals."""
    if arguments is None:
        stop_on_signals()
        tune_own_process()
        atexit.register(gc.freeze)  # collections at exit would add a third to a small comparison's time
    from discordant.cli.app import run_command  # only now, so that Ctrl-C during the imports is handled too

    return run_command(arguments)
