"""Every setting, declared once. Its flag, TOML key, API keyword and help text all follow from its field."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationInfo, field_validator

from discordant.configs import limits
from discordant.configs.errors import SetupError
from discordant.configs.fields import Grades, Text
from discordant.configs.words import flag

PATH: dict[str, Any] = {"path": True}  # in a TOML file, a relative one starts at the file's folder
PER_SAMPLE: dict[str, Any] = {"per_sample": True}  # names a column of facts on each sample; Python may pass an array
SMALLEST_ALPHA = 1e-12

Options = TypeVar("Options", bound="Settings")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)

    _config_file: str | None = PrivateAttr(None)

    def model_post_init(self, context: Any, /) -> None:
        """Note the file that the settings came from."""
        self._config_file = (context or {}).get("config_file")

    def view(self, kind: type[Options]) -> Options:
        """Return the part of these settings that `kind` declares. A step is given no more than that."""
        part = kind.model_construct(**{name: getattr(self, name) for name in kind.model_fields})
        part._config_file = self._config_file
        return part

    @property
    def config_file(self) -> str | None:
        """The settings file, if there was one."""
        return self._config_file

    @property
    def config_folder(self) -> str:
        return "" if self._config_file is None else f"{Path(self._config_file).parent}{os.sep}"

    def split_location(self, location: str) -> tuple[str, str]:
        """Split a path into the folder of the settings file, which is no template, and what the user wrote."""
        folder = self.config_folder if f"{location}{os.sep}".startswith(self.config_folder) else ""
        folder = folder.removesuffix(os.sep)
        return folder, location.removeprefix(folder)


class RunOptions(Settings):
    """Where and how the work is done. None of these changes a number."""

    direct: bool = False
    """Run without Prefect, which saves its start-up."""
    dask: Text | None = None
    """Run the tasks on Dask: `local`, or a scheduler's address. The workers must share the work folder."""
    workers: int | None = Field(None, ge=1, le=1024)
    """Tasks at a time. Default: one per core, up to 8."""
    work_dir: Text | None = Field(None, json_schema_extra=PATH)
    """Folder for work files. Default: `$DISCORDANT_WORK_DIR`, else the user's cache folder."""
    work_limit_gb: float = Field(5, gt=0)
    """After a run or a backfill's night, the work files unused for longest are removed down to this size."""
    memory_gb: float | None = Field(None, gt=0)
    """Memory for all workers together. A job that needs more is split into shards by id. Default: 1 per worker."""
    shard_size: int = Field(262_144, ge=1)
    """The most samples in one counting task."""


class Significance(Settings):
    alpha: float = Field(0.05, gt=0, lt=0.5)
    """The accepted rate of false findings. Intervals have confidence 1 − alpha."""

    @field_validator("alpha")
    @classmethod
    def _leaves_a_confidence(cls, alpha: float, info: ValidationInfo) -> float:
        if alpha < SMALLEST_ALPHA and info.context is not None:  # a stored record has no context, and must open
            raise ValueError(f"it must be at least {SMALLEST_ALPHA:g}, or 1 − alpha is lost in rounding")
        return alpha


class Testing(Significance):
    """What every test and interval on per-sample data shares."""

    resamples: int = Field(10_000, ge=19, le=limits.RESAMPLES)
    """Bootstrap resamples."""
    seed: int = Field(0, ge=0)
    """Seed of the resampling."""
    grouping: bool = True
    """Put more than 16,384 units into that many groups for resampling. Without it, each unit is resampled."""
    cluster: Text | None = Field(None, json_schema_extra=PER_SAMPLE)
    """Column whose values mark samples that depend on each other, such as a user or a passage."""
    block: Literal["hour", "day", "week", "month"] | None = None
    """Cut the dates of the cluster column into blocks of this length."""


class Ordering(Settings):
    scale: Grades = Field([], max_length=limits.GRADES)
    """The classes in order, separated by commas, which makes weighted kappa available."""


def refuse_if_set(settings: Settings, names: Iterable[str], reason: str, way_out: str = "") -> None:
    """Refuse the first of these settings that isn't at its default."""
    fields = type(settings).model_fields
    for name in names:
        if name in fields and getattr(settings, name) != fields[name].default:
            spelled = flag(f"no_{name}" if fields[name].default is True else name)
            raise SetupError(f"{spelled} can't apply, since {reason}.", f"Leave it out. {way_out}".strip())
