"""Whole reports, as they were last read and approved.

After a change that is meant, run `UPDATE_SNAPSHOTS=1 pytest tests/flows/test_snapshots.py`, and read the diff.
"""

import os
import re
from pathlib import Path

import pytest

from command import run

ROOT = Path(__file__).resolve().parents[2]
DIGITS = "compare examples/digits/predictions --labels examples/digits/labels.csv --direct --resamples 999"
CALLS = {
    "ranking": DIGITS,
    "gate": f"{DIGITS} --baseline logistic --margin 0.01 --gate-slice ink --carry ink",
    "clusters-and-tasks": f"{DIGITS} --models svm --models tree --cluster ink --average-over label --metric accuracy",
    "folds": "scores examples/scores/5x2cv.csv --design 5x2cv",
    "data-sets": "scores examples/scores/datasets.csv --design datasets --baseline tree",
    "agreement": "agreement examples/digits/predictions --candidate tree --direct --resamples 199",
}


@pytest.mark.parametrize("name", CALLS)
def test_a_report_and_its_summary_are_as_approved(name, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    outcome = run(*CALLS[name].split(), "--out", tmp_path)
    assert outcome.code in (0, 3, 4), outcome
    text = "\n---\n\n".join((tmp_path / file).read_text(encoding="utf-8") for file in ("summary.md", "report.md"))
    text = re.sub(r"(Signature: discordant) \S+", r"\1", text)
    snapshot = ROOT / "tests/snapshots" / f"{name}.md"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(text, encoding="utf-8")
    assert text == snapshot.read_text(encoding="utf-8")
