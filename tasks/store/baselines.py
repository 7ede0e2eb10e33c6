"""What each of a night's models is held against: a model of the same night, or one from the store."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from discordant.configs.errors import InputError, listed, nearest
from discordant.configs.nightly import PREVIOUS, Pin, pin_of
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.compare.choices import choose_baselines
from discordant.tasks.io.cache import Cache
from discordant.tasks.read.model_table import ModelTable
from discordant.tasks.store.outcomes import fields_not_kept, stored_tables
from discordant.tasks.store.record import StoredBaseline
from discordant.tasks.store.series import Store, StoredNight

Sources = Mapping[str, StoredNight]  # the night from which each baseline model comes


@dataclass(frozen=True)
class Baselines:
    of: Mapping[str, str] = field(default_factory=dict)  # each candidate's, by its name in the aligned models
    model_tables: Sequence[ModelTable] = ()  # those that come from the store
    sources: Mapping[str, StoredBaseline] = field(default_factory=dict)
    not_comparable: Mapping[str, str] = field(default_factory=dict)  # the cause, for each model that has none
    pin_unusable: bool = False


def find_sources(store: Store, baseline: str | None, date: dt.date, models: Sequence[str]) -> Sources:
    """The stored nights that a night looks to, whether or not they turn out to be comparable."""
    if (pin := pin_of(baseline)) and pin.date != date:
        night = store.night(pin.date)
        return {pin.model: night} if night and pin.model in night.facts.models else {}
    sources: dict[str, StoredNight] = {}
    for earlier in reversed(store.dates() if baseline == PREVIOUS else []):
        if earlier < date and len(sources) < len(models) and (night := store.night(earlier)):
            sources = {model: night for model in models if model in night.facts.models} | sources
    return sources


def describe_sources(sources: Sources) -> dict[str, StoredBaseline]:
    """For `run.json`. A night is out of date once this differs from what it recorded."""
    return {
        model: StoredBaseline(date=night.date, digest=night.facts.models[model])
        for model, night in sorted(sources.items())
    }


def is_outdated(store: Store, night: StoredNight) -> bool:
    """Whether the store would now give the night other baselines than those that it was held against."""
    sources = find_sources(store, night.record.settings.baseline, night.date, list(night.facts.models))
    return describe_sources(sources) != night.facts.stored_baselines


def load_baselines(
    cache: Cache, store: Store, baseline: str | None, date: dt.date, aligned: AlignedModels
) -> Baselines:
    pin, models = pin_of(baseline), aligned.models
    if pin and pin.date == date and pin.model in models:
        return _same_night(pin.model, models)
    if not pin and baseline != PREVIOUS:
        return _same_night(baseline, models)

    sources = find_sources(store, baseline, date, models)
    obstacles = {model: cause for model, night in sources.items() if (cause := _obstacle(night, aligned))}
    usable = {model: night for model, night in sources.items() if model not in obstacles}
    model_tables = []
    for night in {night.date: night for night in usable.values()}.values():
        own = [model for model in usable if usable[model] is night]
        model_tables += stored_tables(cache, night, own)
    absence = _absence(store, pin, date, models) if pin and not sources else "there is no earlier run yet"
    if clash := next((model_table.model for model_table in model_tables if model_table.model in models), None):
        raise InputError(f'a model of this night is named "{clash}", as its stored baseline is.', "Rename it.")
    wanted = {model: pin.model if pin else model for model in models}
    return Baselines(
        {model: str(Pin(source, usable[source].date)) for model, source in wanted.items() if source in usable},
        model_tables,
        describe_sources(sources),
        {model: obstacles.get(source, absence) for model, source in wanted.items() if source not in usable},
        pin_unusable=bool(pin) and not usable,
    )


def _same_night(baseline: str | None, models: Sequence[str]) -> Baselines:
    chosen = choose_baselines(baseline, models)
    alone = baseline is not None and not chosen
    return Baselines(chosen, not_comparable={models[0]: "it is the baseline, and the only model"} if alone else {})


def _obstacle(night: StoredNight, aligned: AlignedModels) -> str | None:
    if night.record.data.test_set != aligned.test_set:
        return f"the test set is not the same as on {night.date}"
    if lacking := fields_not_kept(night, aligned.fields):
        return f"the night of {night.date} didn't keep {listed(lacking)}"
    return None


def _absence(store: Store, pin: Pin, date: dt.date, models: Sequence[str]) -> str:
    if pin.date != date:
        if not (night := store.night(pin.date)):
            return f"the store has no night of {pin.date}"
        models = list(night.facts.models)
    hint = nearest(pin.model, models) or f" It has {listed(models)}"
    return f'the night of {pin.date} has no model "{pin.model}".{hint}'
