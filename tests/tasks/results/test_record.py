"""The typed records read what was stored, and write the same keys."""

import json
from pathlib import Path

import polars as pl
import pytest
from pydantic import ValidationError

import discordant
from discordant.configs.scores import ScoresSettings
from discordant.flows.scores import run_scores
from discordant.tasks.results.record import AgreementRecord, ComparisonRecord, ScoresRecord

STORED = sorted((Path(__file__).parents[2] / "compat/format-1").rglob("run.json"))


@pytest.mark.parametrize("path", STORED, ids=lambda path: "/".join(path.parts[-3:-1]))
def test_a_stored_record_is_read_and_written_again_as_it_was(path):
    stored = json.loads(path.read_bytes())
    record = ComparisonRecord.model_validate(stored)
    assert record.as_dict() == stored
    assert record.settings.resamples == stored["settings"]["resamples"]
    assert set(record.model_extra) == {"night"}


def test_a_later_releases_keys_do_not_stop_the_reading_but_a_lost_key_does():
    stored = json.loads(STORED[0].read_bytes())
    stored["settings"]["not_yet_invented"] = stored["data"]["not_yet_invented"] = 1
    assert ComparisonRecord.model_validate(stored).data.samples == stored["data"]["samples"]
    del stored["data"]["samples"]
    with pytest.raises(ValidationError):
        ComparisonRecord.model_validate(stored)


def test_the_records_of_scores_and_agreement_have_a_field_for_every_key(tmp_path):
    table = pl.DataFrame({"dataset": list("uvwxyz"), "a": [1, 2, 3, 4, 5, 6], "b": [2, 3, 5, 7, 9, 4], "c": [0] * 6})
    table.write_csv(tmp_path / "scores.csv")
    ratings = pl.DataFrame({"id": range(8), "ann": list("xxyyxxyy"), "bob": list("xxyyxyyy")})
    for kind, run in (
        (
            ScoresRecord,
            run_scores(ScoresSettings(file=tmp_path / "scores.csv", design="datasets", models=list("abc"))).run,
        ),
        (AgreementRecord, discordant.agreement(ratings, resamples=99).run),
    ):
        record = kind.model_validate(run)
        assert record.as_dict() == run
        assert not record.model_extra
        assert not record.data.model_extra
