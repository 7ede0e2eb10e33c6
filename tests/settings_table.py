"""What follows from the settings: the tables of `docs/settings.md`, and the keywords of the Python API.

`python tests/settings_table.py` writes both.
"""

import json
import textwrap
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from discordant.configs.agreement import AgreementSettings
from discordant.configs.compare import CompareSettings
from discordant.configs.nightly import NightlySettings, Schedule
from discordant.configs.power import PowerSettings
from discordant.configs.reading import Matching, ReadOptions
from discordant.configs.scores import ScoresSettings
from discordant.configs.settings import PATH, PER_SAMPLE, RunOptions, Testing

ROOT = Path(__file__).resolve().parents[1]

# A heading, its settings, and those of them that are listed under another heading.
SECTIONS = [
    ("`compare`", CompareSettings, (ReadOptions, Testing, RunOptions)),
    ("Reading predictions: `compare`", ReadOptions, (Matching,)),
    ("Reading files: `compare` and `agreement`", Matching, ()),
    ("Tests and intervals: `compare` and `agreement`", Testing, ()),
    ("Running: `compare` and `agreement`", RunOptions, ()),
    ("`nightly`, `schedule` and `backfill`", NightlySettings, (CompareSettings,)),
    ("Their `[schedule]` table", Schedule, ()),
    ("`agreement`", AgreementSettings, (Matching, Testing, RunOptions)),
    ("`scores`", ScoresSettings, ()),
    ("`power`", PowerSettings, ()),
]


def choices(annotation):
    for part in get_args(annotation):
        yield from [f"`{part}`"] if get_origin(annotation) is Literal else choices(part)


def row(name, field):
    default = "required" if field.is_required() else "" if field.default in (None, [], {}) else f"`{field.default}`"
    options = ", ".join(choices(field.annotation))
    meaning = f"{field.description} One of {options}." if ", " in options else field.description
    return f"| `{name}` | {default.lower() if field.annotation is bool else default} | {meaning} |"


def settings_tables():
    lines = []
    for heading, kind, elsewhere in SECTIONS:
        listed = {"schedule", *(name for other in elsewhere for name in other.model_fields)}
        rows = [row(name, field) for name, field in kind.model_fields.items() if name not in listed]
        lines += [f"## {heading}", "", "| Key | Default | Meaning |", "|---|---|---|", *rows, ""]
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


def keywords_module():
    lines = [
        '"""The keywords of the Python API. `python tests/settings_table.py` writes this file from the settings."""',
        "",
        "from collections.abc import Mapping",
        "from typing import Any, Literal, TypedDict",
        "",
        "from discordant import hints",
    ]
    for title, kind, parameters in KEYWORDS:
        lines += ["", "", f"class {title}(TypedDict, total=False):"]
        for name, field in kind.model_fields.items():
            if name in parameters:
                continue
            hints = [hint(each, field.json_schema_extra) for each in alternatives(field.annotation)]
            lines.append(f"    {name}: {OWN_HINTS.get(name) or ' | '.join(hints)} | None")
            meaning = (field.description or name).replace("\\", "\\\\")
            wrapped = textwrap.wrap(f'"""{meaning}"""', 120, initial_indent="    ", subsequent_indent="    ")
            if len(wrapped) > 1:
                wrapped[-1:] = [wrapped[-1].removesuffix('"""'), '    """']
            lines += wrapped
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    page = ROOT / "docs/settings.md"
    introduction = page.read_text(encoding="utf-8").partition(f"## {SECTIONS[0][0]}")[0]
    page.write_text(introduction + settings_tables(), encoding="utf-8")
    (ROOT / "src/discordant/keywords.py").write_text(keywords_module(), encoding="utf-8")
