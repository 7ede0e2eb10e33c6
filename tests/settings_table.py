"""What follows from the settings: the tables of `docs/settings.md`, and the keywords of the Python API.

`python tests/settings_table.py` writes both.
"""

import json
import textwrap
from itertools import chain
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from discordant.cli.nightly import FILE_ONLY
from discordant.configs.agreement import AgreementSettings
from discordant.configs.compare import CompareSettings
from discordant.configs.nightly import NightlySettings, Schedule
from discordant.configs.power import PowerSettings
from discordant.configs.scores import ScoresSettings
from discordant.configs.settings import PATH, PER_SAMPLE
from discordant.configs.topics import MAIN, by_topic

ROOT = Path(__file__).resolve().parents[1]

# The topics of `compare` after the main one, each with the page that explains it.
PAGES = {
    "The gate": "gate.md",
    "Metrics": "metrics.md",
    "Slices, tasks and clusters": "guide.md",
    "Tests and intervals": "methods.md",
    "Reading files": "inputs.md",
    "Reading predictions": "inputs.md",
    "The report": "outputs.md",
    "Running": "performance.md",
}
COMMANDS = {
    "[`agreement`](agreement.md)": AgreementSettings,
    "[`scores`](scores.md)": ScoresSettings,
    "[`power`](guide.md#plan-a-test-set)": PowerSettings,
}


def choices(annotation):
    for part in get_args(annotation):
        yield from [f"`{part}`"] if get_origin(annotation) is Literal else choices(part)


def row(name, field):
    default = "required" if field.is_required() else "" if field.default in (None, [], {}) else f"`{field.default}`"
    options = ", ".join(choices(field.annotation))
    meaning = f"{field.description} One of {options}." if ", " in options else field.description
    return f"| `{name}` | {default.lower() if field.annotation is bool else default} | {meaning} |"


def table(heading, fields):
    rows = [row(name, field) for name, field in fields.items()]
    return [f"## {heading}", "", "| Key | Default | Meaning |", "|---|---|---|", *rows, ""]


def keys(heading, rows):
    lines = [f"| {title} | {', '.join(f'`{name}`' for name in names)} |" for title, names in rows.items()]
    return [f"## {heading}", "", "| For | Keys |", "|---|---|", *lines, ""]


def settings_tables():
    topics, of_compare = by_topic(CompareSettings), CompareSettings.model_fields
    main = {name: of_compare[name] for name in topics.pop(MAIN)}
    of_series = {name: field for name, field in NightlySettings.model_fields.items() if name not in of_compare}
    del of_series["schedule"]
    in_file = {name: of_series.pop(name) for name in FILE_ONLY if name in of_series}
    in_file |= {f"schedule.{name}": field for name, field in Schedule.model_fields.items()}
    lines = table(MAIN, main)
    lines += keys("The rest, by topic", {f"[{topic}]({PAGES[topic]})": names for topic, names in topics.items()})
    own = {title: [name for name in kind.model_fields if name not in of_compare] for title, kind in COMMANDS.items()}
    lines += keys("Keys that only other commands have", {"[A series](nightly.md)": of_series} | own)
    lines += table("Keys of a series that have no flag", in_file)
    return "\n".join(lines)


# A function's keywords, its settings, and those of them that are parameters of their own.
KEYWORDS = [
    ("CompareKeywords", CompareSettings, ("predictions", "labels")),
    ("AgreementKeywords", AgreementSettings, ("ratings",)),
]
# Settings of which Python takes more than their fields show.
OWN_HINTS = {"costs": "hints.Location | hints.Table", "metric": "hints.Metrics"}


def alternatives(annotation):
    if get_origin(annotation) is Annotated:
        yield from alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for part in get_args(annotation):
            yield from alternatives(part)
    elif annotation is not NoneType:
        yield annotation


def hint(annotation, marker):
    """Every spelling that `configs/fields.py` accepts for a type."""
    kind = get_origin(annotation) or annotation
    if kind is Literal:
        return f"Literal[{', '.join(map(json.dumps, get_args(annotation)))}]"
    if kind in (str, list):
        word = "Location" if marker == PATH else "Column" if marker == PER_SAMPLE else "Name"
        return f"hints.{word}s" if kind is list else f"hints.{word}"
    if kind is dict:
        return "hints.Names | Mapping[Any, Any]"
    return kind.__name__ if kind in (bool, int, float) else "Any"


def keyword_lines(name, field):
    hints = [hint(option, field.json_schema_extra) for option in alternatives(field.annotation)]
    meaning = (field.description or name).replace("\\", "\\\\")
    wrapped = textwrap.wrap(f'"""{meaning}"""', 120, initial_indent="    ", subsequent_indent="    ")
    if len(wrapped) > 1:
        wrapped[-1:] = [wrapped[-1].removesuffix('"""'), '    """']
    return [f"    {name}: {OWN_HINTS.get(name) or ' | '.join(hints)} | None", *wrapped]


def keywords_module():
    lines = [
        '"""The keywords of the Python API. `python tests/settings_table.py` writes this file from the settings."""',
        "",
        "from collections.abc import Mapping",
        "from typing import Any, Literal, TypedDict",
        "",
        "from discordant import hints",
    ]
    classes = {
        title: [keyword_lines(name, field) for name, field in kind.model_fields.items() if name not in parameters]
        for title, kind, parameters in KEYWORDS
    }
    first, *others = classes.values()
    common = [keyword for keyword in first if all(keyword in keywords for keywords in others)]
    lines += ["", "", "class CommonKeywords(TypedDict, total=False):", *chain(*common)]
    for title, keywords in classes.items():
        lines += ["", "", f"class {title}(CommonKeywords, total=False):"]
        lines += chain(*(keyword for keyword in keywords if keyword not in common))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    page = ROOT / "docs/settings.md"
    introduction = page.read_text(encoding="utf-8").partition(f"## {MAIN}")[0]
    page.write_text(introduction + settings_tables(), encoding="utf-8")
    (ROOT / "src/discordant/keywords.py").write_text(keywords_module(), encoding="utf-8")
