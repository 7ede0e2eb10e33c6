"""Whether a stored night is still what running it would give.

Only the user's side counts: the content of the inputs, the settings that they chose, and the stored baselines.
Discordant's version, the machine, and where the files lie do not.
"""

import datetime as dt
from collections.abc import Sequence

from discordant.configs.compare import CompareSettings
from discordant.tasks.io.digests import digest
from discordant.tasks.io.remote import content_digest
from discordant.tasks.read.load import FrameSource
from discordant.tasks.read.table import Source
from discordant.tasks.store.baselines import is_outdated
from discordant.tasks.store.record import chosen_settings
from discordant.tasks.store.series import DamagedNightError, Store


def inputs_digest(predictions: Sequence[Source | FrameSource], *others: Source | FrameSource | None) -> str:
    """A prediction file's name counts too, since it can name a model."""
    return digest([(source.name, _content(source)) for source in predictions], [_content(each) for each in others])


def _content(source: Source | FrameSource | None) -> list[str]:
    assert not isinstance(source, FrameSource)
    return [content_digest(location) for location in source.files] if source else []


def reason_to_run(store: Store, date: dt.date, settings: CompareSettings, inputs: str) -> str | None:
    """None if the stored night is unchanged."""
    try:
        if not (night := store.night(date)):
            return "new"
        for name in night.record.files:
            night.read(name)
    except DamagedNightError:
        return "damaged in the store"
    if night.facts.inputs != inputs:
        return "inputs changed"
    if night.facts.chosen_settings != chosen_settings(settings):
        return "settings changed"
    return "baseline changed" if is_outdated(store, night) else None


def only_lost_inputs(
    store: Store, date: dt.date, settings: CompareSettings, sources: Sequence[Source | FrameSource | None]
) -> bool:
    """Whether files are gone since the night was stored, while nothing else has changed."""
    try:
        night = store.night(date)
        if not night or night.facts.chosen_settings != chosen_settings(settings):
            return False
        for name in night.record.files:
            night.read(name)
    except DamagedNightError:
        return False
    contents = [_content(source) for source in sources if source]
    present = [files[0] if len(files) == 1 else digest(files) for files in contents]  # as the record has them
    return len(present) < len(night.record.inputs) and set(present) <= set(night.record.inputs.values())
