"""The form that Prefect's UI shows for a flow's `settings`, from the settings themselves."""

from typing import Any

from pydantic import WithJsonSchema

from discordant.configs.settings import Settings

Schema = dict[str, Any]


def settings_form(kind: type[Settings], without: tuple[str, ...] = ()) -> WithJsonSchema:
    """Changes only the parameter's schema: the flow gets a plain dict, which `load_settings` checks."""
    schema = kind.model_json_schema()
    fields = {
        name: _field(name, field, schema.get("$defs", {}))
        for name, field in schema["properties"].items()
        if name not in ("direct", *without)
    }
    form = {"title": "Form", "type": "object", "properties": fields}
    # The server holds a deployment's parameters against this schema, and a setting has more spellings than its field.
    free = {"title": "JSON", "type": "object"}
    return WithJsonSchema({"anyOf": [form, free, {"type": "null"}]})


def _field(name: str, field: Schema, definitions: dict[str, Schema]) -> Schema:
    """A field that starts empty. The UI would send a default as if it were chosen, and so override the file."""
    kinds = [kind for kind in field.get("anyOf", [field]) if kind.get("type") != "null"]
    shown: Schema = dict(kinds[0]) if len(kinds) == 1 else {"anyOf": kinds}
    if "$ref" in shown:
        table = definitions[shown["$ref"].rpartition("/")[2]]["properties"]
        shown = {"type": "object", "properties": {key: _field(key, own, definitions) for key, own in table.items()}}
    if shown.get("type") == "boolean":
        shown["enum"] = [True, False]  # a menu, since a switch can't be left empty
    shown.pop("default", None)

    description = field.get("description", "")
    if field.get("default") not in (None, [], {}):
        default = field["default"]
        description += f" Default: `{str(default).lower() if isinstance(default, bool) else default}`."
    return shown | {"title": name, "description": description}
