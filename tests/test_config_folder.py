"""The folder of a settings file is taken as it is, whatever its name would mean in a pattern."""

import shutil

import polars as pl
import pytest

from command import run
from nights import Project, day


@pytest.mark.parametrize(("name", "decoy"), [("exp[v2]", "expv"), ("a*", "ab"), ("a?", "ab"), ("{date}", day(1))])
def test_every_command_reads_the_files_beside_its_config(name, decoy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path / name).add(1, production=20, new=20)
    Project(tmp_path / decoy).add(1, production=20, new=200, stranger=0)  # what the name matches as a pattern
    files = f'"runs/{day(1)}/*.parquet"'
    (project.folder / "compare.toml").write_text(f'predictions = {files}\nlabels = "labels.parquet"\nout = "out"')
    (project.folder / "agreement.toml").write_text(f'ratings = {files}\nout = "out"')

    for command in ("compare", "agreement"):
        outcome = run(command, "--config", f"{name}/{command}.toml", "--direct", "--resamples", "99")
        assert outcome.code == 0 and "stranger" not in (project.folder / "out/report.md").read_text(), outcome
        shutil.rmtree(project.folder / "out")
    for command, *dates in (["backfill", "--from", day(1), "--to", day(1)], ["nightly", "--date", day(1)]):
        outcome = run(command, f"{name}/nightly.toml", *dates, "--direct")
        assert outcome.code == 0, outcome
        assert pl.read_parquet(project.night(1) / "leaderboard.parquet", glob=False)["estimate"].to_list() == [
            0.95,
            0.95,
        ]
        shutil.rmtree(project.store)
