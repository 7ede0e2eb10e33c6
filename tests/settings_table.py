"""The tables of `docs/settings.md`, from the settings themselves. `python tests/settings_table.py` writes them."""

from pathlib import Path
from typing import Literal, get_args, get_origin

from discordant.configs.agreement import AgreementSettings
from discordant.configs.compare import CompareSettings
from discordant.configs.nightly import NightlySettings, Schedule
from discordant.configs.power import PowerSettings
from discordant.configs.reading import Matching, Reading
from discordant.configs.scores import ScoresSettings
from discordant.configs.settings import Running, Testing

# A heading, its settings, and those of them that are listed under another heading.
SECTIONS = [
    ("`compare`", CompareSettings, (Reading, Testing, Running)),
    ("Reading predictions: `compare`", Reading, (Matching,)),
    ("Reading files: `compare` and `agreement`", Matching, ()),
    ("Tests and intervals: `compare` and `agreement`", Testing, ()),
    ("Running: `compare` and `agreement`", Running, ()),
    ("`nightly`, `schedule` and `backfill`", NightlySettings, (CompareSettings,)),
    ("Their `[schedule]` table", Schedule, ()),
    ("`agreement`", AgreementSettings, (Matching, Testing, Running)),
    ("`scores`", ScoresSettings, ()),
    ("`power`", PowerSettings, ()),
]


def choices(annotation):
    for part in get_args(annotation):
        yield from [f"`{part}`"] if get_origin(annotation) is Literal else choices(part)


def row(name, field):
    default = "required" if field.is_required() else "" if field.default in (None, [], {}) else f"`{field.default}`"
    options = ", ".join(choices(field.annotation))
    meaning = f"{field.description} One of {options}." if options else field.description
    return f"| `{name}` | {default.lower() if field.annotation is bool else default} | {meaning} |"


def settings_tables():
    lines = []
    for heading, kind, elsewhere in SECTIONS:
        listed = {"schedule", *(name for other in elsewhere for name in other.model_fields)}
        rows = [row(name, field) for name, field in kind.model_fields.items() if name not in listed]
        lines += [f"## {heading}", "", "| Key | Default | Meaning |", "|---|---|---|", *rows, ""]
    return "\n".join(lines)


if __name__ == "__main__":
    page = Path(__file__).resolve().parents[1] / "docs/settings.md"
    introduction = page.read_text(encoding="utf-8").partition(f"## {SECTIONS[0][0]}")[0]
    page.write_text(introduction + settings_tables(), encoding="utf-8")
