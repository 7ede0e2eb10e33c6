"""Whether a stored night is still what running it would give.

Only the user's side counts: the content of the inputs, the settings that they chose, and the stored baselines.
Discordant's version, the machine, and where the files lie do not.
"""

import datetime as dt
import hashlib
from collections.abc import Sequence
from typing import Any

from discordant.configs.compare import CompareSettings
from discordant.configs.settings import PATH, Running
from discordant.tasks.io.digests import digest
from discordant.tasks.io.remote import open_binary
from discordant.tasks.read.load import FrameSource
from discordant.tasks.read.table import Source
from discordant.tasks.store.baselines import is_outdated
from discordant.tasks.store.folder import DamagedNightError, Store


def inputs_digest(predictions: Sequence[Source | FrameSource], *others: Source | FrameSource | None) -> str:
    """A prediction file's name counts too, since it can name a model."""
    return digest([(source.name, _content(source)) for source in predictions], [_content(each) for each in others])


def _content(source: Source | FrameSource | None) -> list[str]:
    assert not isinstance(source, FrameSource)
    digests = []
    for location in source.files if source else ():
        with open_binary(location) as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())  # type: ignore[call-overload]
    return digests


def chosen_settings(settings: CompareSettings) -> dict[str, Any]:
    """Those away from their defaults, so that one which a later release adds changes nothing."""
    paths = {name for name, field in CompareSettings.model_fields.items() if field.json_schema_extra == PATH}
    return settings.model_dump(mode="json", exclude_defaults=True, exclude={*Running.model_fields, *paths})


def reason_to_run(store: Store, date: dt.date, settings: CompareSettings, inputs: str) -> str | None:
    """None if the stored night is unchanged."""
    with store.locked():
        try:
            if not (night := store.night(date)):
                return "new"
            for name in night.run["files"]:
                night.file(name)
        except DamagedNightError:
            return "damaged in the store"
        if night.facts["inputs"] != inputs:
            return "inputs changed"
        if night.facts["chosen_settings"] != chosen_settings(settings):
            return "settings changed"
        return "baseline changed" if is_outdated(store, night) else None
