"""The form that Prefect's UI shows for a flow's `settings`, from the settings themselves."""

import inspect
from typing import Any

from pydantic import WithJsonSchema

from discordant.configs.settings import RunOptions, Settings

JsonSchema = dict[str, Any]


def settings_form(kind: type[Settings], without: tuple[str, ...] = ()) -> WithJsonSchema:
    """Return the form that Prefect's UI shows. The flow still gets a plain dict, which `load_settings` checks."""
    schema = kind.model_json_schema()
    # A command's own settings first, and last those on how it is run.
    declared = [name for base in kind.__mro__ for name in inspect.get_annotations(base) if name in kind.model_fields]
    names = sorted(dict.fromkeys(declared), key=lambda name: name in RunOptions.model_fields)
    fields = {
        name: _field(name, schema["properties"][name]) | {"position": position}
        for position, name in enumerate(names)
        if name not in ("direct", *without)
    }
    form = {"title": "Form", "type": "object", "properties": fields}
    # The server holds a deployment's parameters against this schema, and a setting has more spellings than its field.
    free = {"title": "JSON", "type": "object"}
    return WithJsonSchema({"anyOf": [form, free, {"type": "null"}]})


def _field(name: str, field: JsonSchema) -> JsonSchema:
    """Return a field that starts empty. The UI would send a default as if it were chosen, and so override the file."""
    kinds = [_input(kind) for kind in field.get("anyOf", [field]) if kind.get("type") != "null"]
    shown = kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
    description = field.get("description", "")
    if field.get("default") not in (None, [], {}):
        default = field["default"]
        description += f" Default: `{str(default).lower() if isinstance(default, bool) else default}`."
    return shown | {"title": name, "description": description}


def _input(kind: JsonSchema) -> JsonSchema:
    if kind.get("type") == "boolean":  # the UI sends false for a switch that nobody touched
        return {"type": "string", "enum": ["true", "false"]}
    if kind.get("type") == "object":  # entries as the flag takes them, in place of a box for JSON
        return {"type": "array", "items": {"type": "string"}}
    return {key: value for key, value in kind.items() if key != "default"}
