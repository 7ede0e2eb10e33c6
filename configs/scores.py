"""The settings of `discordant scores`."""

from typing import Any, Literal

from pydantic import Field, field_validator

from discordant.configs.fields import Text, Texts
from discordant.configs.presenting import ReportOptions
from discordant.configs.reading import Decoding, ReadOptions
from discordant.configs.settings import PATH, Significance


class ScoreReadOptions(Decoding):
    """How tables of summary scores are read."""

    design: Literal["5x2cv", "repeated-cv", "datasets"] | None = None
    """How the scores came about, which decides the test. Required."""
    model_column: Text | None = None
    """Column that names the model. Default: `model`."""
    score_column: Texts = []
    """Columns with scores, of which the first ranks. Default: `score`."""
    repeat_column: Text | None = None
    """Column that names the repeat of a cross-validation. Default: `repeat`."""
    fold_column: Text | None = None
    """Column that names the fold within a repeat. Default: `fold`."""
    dataset_column: Text | None = None
    """Column that names the data set. Default: `dataset`."""
    models: Texts = []
    """Compare only these models. In a wide table, these columns."""
    exclude: Texts = []
    """Leave these models out."""

    @property
    def metrics(self) -> list[str]:
        return self.score_column or ["score"]

    def reading(self) -> ReadOptions:
        """Return the same settings in the words of the readers, to which a split or a data set is a sample."""
        keys = [name for name in (self.dataset_column, self.repeat_column, self.fold_column) if name]
        shared = self.model_dump(include={*Decoding.model_fields, "model_column", "score_column"})
        return ReadOptions(**shared, id_column=keys)


class ScoreTestOptions(Significance, ScoreReadOptions):
    """How summary scores are tested."""

    lower_is_better: Texts = []
    """Scores of which less is better. The usual names of losses, errors, costs and times need no flag."""
    higher_is_better: Texts = []
    """Scores of which more is better, whatever their names suggest."""

    test: Literal["alpaydin-f", "dietterich-t"] | None = None
    """The test for 5x2cv. Default: Alpaydin's F."""
    test_train_ratio: float | None = Field(None, gt=0, allow_inf_nan=False)
    """For repeated-cv, a split's test samples per training sample, as `0.25` or `200/800`. Default: from the folds."""
    adjust: Literal["holm", "bonferroni", "bh", "by", "none"] = "holm"
    """Adjustment for many comparisons."""
    pairs: Literal["all", "baseline"] = "all"
    """Test all pairs, or only each model against the baseline. Rank ranges need all."""
    baseline: Text | None = None
    """The model that the others are held against."""

    @field_validator("test_train_ratio", mode="before")
    @classmethod
    def _divided(cls, value: Any) -> Any:
        if not isinstance(value, str) or "/" not in value:
            return value
        try:
            test, train = map(float, value.split("/"))
            return test / train
        except (ValueError, ZeroDivisionError):
            raise ValueError("write it as a number, or as TEST/TRAIN with the sizes of a split") from None


class ScoresSettings(ReportOptions, ScoreTestOptions):
    """All settings of `scores`. Only the flow sees them whole."""

    file: Text | list[Text] | None = Field(None, json_schema_extra=PATH)
    """The table of scores, or several: files, folders or patterns."""
    out: Text | None = Field(None, json_schema_extra=PATH)
    """Folder for the tables and the report."""

    @property
    def files(self) -> list[str]:
        return [self.file] if isinstance(self.file, str) else self.file or []
