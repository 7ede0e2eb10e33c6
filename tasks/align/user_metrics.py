"""Finds a user's own metric by `MODULE:NAME`."""

import importlib.util
import re
import runpy
import sys
from pathlib import Path
from typing import Any

from discordant.configs.compare import ScoringOptions
from discordant.configs.errors import InputError
from discordant.configs.words import listed
from discordant.stats.metrics.custom import Metric
from discordant.tasks.io.digests import digest_file

_REFERENCE = re.compile(r"[^\W\d][\w.]*:[^\W\d]\w*")


def is_reference(name: str, options: ScoringOptions) -> bool:
    """Return whether a metric's name has the form `MODULE:NAME`, and is no column's."""
    return bool(_REFERENCE.fullmatch(name)) and name not in (*options.score_column, *options.ratio)


def import_metric(reference: str, options: ScoringOptions) -> Metric:
    """Run the user's module, and return the metric that it defines."""
    module, _, name = reference.partition(":")
    file = _source_file(module, options)
    try:
        names = _run(module, file)
    except Exception as error:
        raise InputError(f"{file} raised {error!r}, so the metric {reference} is unknown.", "Mend it.") from None
    if not isinstance(found := names.get(name), Metric):
        offered = [f"{module}:{key}" for key, value in names.items() if isinstance(value, Metric)]
        hint = f"It has {listed(offered)}." if offered else f"Define it there, as {name} = discordant.Metric(...)."
        raise InputError(f'{file} has no discordant.Metric called "{name}".', hint)
    return found


def definition_digests(options: ScoringOptions) -> dict[str, str]:
    """Return the digests of the files that define the user's metrics, which are inputs like any other."""
    references = [name for name in options.metric if is_reference(name, options)]
    return {name: digest_file(_source_file(name.partition(":")[0], options)) for name in references}


def _source_file(module: str, options: ScoringOptions) -> Path:
    """Find a module beside the settings file, in the current folder, or among those installed."""
    for folder in (options.config_folder, ""):
        if (file := Path(folder, module.replace(".", "/") + ".py")).is_file():
            return file
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        spec = None
    if spec is None or not spec.origin:
        raise InputError(
            f'there is no module "{module}", which --metric names.',
            f"Put {module}.py beside the settings file or in the current folder, or install it.",
        )
    return Path(spec.origin)


def _run(module: str, file: Path) -> dict[str, Any]:
    """Run anew and not imported, so that a process which lives on never has an old definition."""
    full_name = f"{module}.__init__" if file.stem == "__init__" else module
    root = str(file.absolute().parents[full_name.count(".")])
    sys.path.append(root)  # for the module's own imports
    try:
        return runpy.run_path(str(file), run_name=full_name)
    finally:
        sys.path.remove(root)
