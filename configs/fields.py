"""Types of settings that accept each of the ways in which a flag, a TOML key or a keyword can spell them."""

import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

FIRST_METRIC = ""  # the key of a bare margin
EVERY_MODEL = "*"  # the key of a label map that names no model
SPELLED_AS_ONE = ("scale", "class_order")  # lists that one flag gives whole, with commas


def _text(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    value = value.item() if hasattr(value, "item") else value  # a NumPy scalar
    return str(value) if isinstance(value, int | float) else value


def _several(value: Any) -> Any:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]


def _comma_separated(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def _margins(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value
    margins = {}
    for entry in _several(value):
        metric, _, size = str(entry).rpartition("=")
        if metric in margins:
            raise ValueError(f"{metric or 'the first metric'} has two values; write each as METRIC=X")
        if size.endswith("%"):
            raise ValueError("a margin is a difference in the metric's own unit, not a share of the baseline's figure")
        margins[metric] = size
    return margins


def _weights(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value
    weights = {}
    for entry in _several(value):
        name, _, size = str(entry).rpartition("=")
        if not name:
            raise ValueError("write it as NAME=X")
        if name in weights:
            raise ValueError(f"{name} has two weights")
        weights[name] = size
    return weights


def _renames(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value
    names: dict[str, str] = {}
    for entry in _several(value):
        old, _, new = str(entry).rpartition("=")
        if not old or not new:
            raise ValueError("write it as OLD=NEW")
        if names.setdefault(old, new) != new:
            raise ValueError(f"{old} has two new names")
    return names


def _thresholds(value: Any) -> Any:
    """One number stays one, as stored nights hold it."""
    if value is None or isinstance(value, Mapping):
        return value
    thresholds = {}
    for entry in _several(value):
        model, _, size = str(entry).rpartition("=")
        if (model or EVERY_MODEL) in thresholds:
            raise ValueError(f"there are two thresholds for {model or 'all models'}; write each as MODEL=X")
        try:
            thresholds[model or EVERY_MODEL] = float(size)
        except ValueError:
            raise ValueError("write it as a number, or as MODEL=X") from None
    return thresholds.get(EVERY_MODEL) if thresholds.keys() <= {EVERY_MODEL} else thresholds


def _ratios(value: Any) -> Any:
    entries = [f"{name}={each}" for name, each in value.items()] if isinstance(value, Mapping) else _several(value)
    ratios: dict[str, str] = {}
    for entry in entries:
        name, _, fraction = str(entry).partition("=")
        if not name or fraction.count("/") != 1 or not all(fraction.split("/")):
            raise ValueError("write it as NAME=TOP/BOTTOM, such as wer=errors/words")
        if ratios.setdefault(name, fraction) != fraction:
            raise ValueError(f"{name} is defined twice")
    return ratios


def parse_label_maps(value: Any) -> Any:
    maps: dict[str, dict[Any, Any]] = {}
    if isinstance(value, Mapping):
        for key, entry in value.items():
            model, pairs = (key, entry) if isinstance(entry, Mapping) else (EVERY_MODEL, {key: entry})
            maps.setdefault(model, {}).update(pairs)
        return maps
    for entry in _several(value):
        left, equals, meaning = str(entry).rpartition("=")
        if not equals:
            raise ValueError("write it as MODEL:FROM=TO, or as FROM=TO for every model")
        model, _, answer = left.rpartition(":")
        maps.setdefault(model or EVERY_MODEL, {})[answer] = meaning
    return maps


Text = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[list[Text], BeforeValidator(_several), AfterValidator(lambda texts: list(dict.fromkeys(texts)))]
Grades = Annotated[list[Text], BeforeValidator(_comma_separated)]
Margins = Annotated[dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]], BeforeValidator(_margins)]
BenchmarkWeights = Annotated[dict[Text, Annotated[float, Field(ge=0, le=1e12)]], BeforeValidator(_weights)]
LabelMaps = Annotated[dict[Text, dict[Text, Text]], BeforeValidator(parse_label_maps)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Thresholds = Annotated[Finite | dict[str, Finite] | None, BeforeValidator(_thresholds)]
Ratios = Annotated[dict[str, str], BeforeValidator(_ratios)]
Renames = Annotated[dict[Text, Annotated[Text, Field(min_length=1)]], BeforeValidator(_renames)]
