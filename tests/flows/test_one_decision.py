"""Over random series with random mishaps, every output tells one decision, and no mishap ends in exit code 0."""

import json
import os
import random
import re
import shutil
import sys
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import MagicMock

import polars as pl
import pytest

from command import run
from discordant import flows
from discordant.flows.on_prefect.nightly import nightly_flow
from discordant.flows.runner import Runner
from nights import SAMPLES, Traffic, day

CODES = {"pass": 0, "fail": 3, "inconclusive": 4}
STATES = {"pass": "Completed", "fail": "GateFailed", "inconclusive": "GateInconclusive"}
RUNS = 9, 10, 11
ALWAYS, OF_POOLS, OF_LATE_LABELS = ["absent", "broken"], ["lost", "damaged", "settings"], ["stopped", "bad labels"]
KINDS = [
    (pooled, late, mishap)
    for pooled in (True, False)
    for late in (True, False)
    for mishap in ALWAYS + OF_LATE_LABELS * late + OF_POOLS * (pooled and not late) + ["damaged"] * (pooled and late)
]
ROUNDS = int(os.environ.get("DISCORDANT_TEST_ROUNDS", "1"))  # for a longer search


@pytest.fixture
def prefect(monkeypatch):
    """The command runs the body of the flow, and what that would send to a server is kept here."""
    seen = SimpleNamespace(events=[], artifacts=[], state=None)
    stand_ins = {
        "emit_event": lambda event, payload, **_: seen.events.append((event.rpartition(".")[2], payload)),
        "create_markdown_artifact": lambda markdown, *_, **__: seen.artifacts.append(markdown),
        "get_client": MagicMock(),
        "get_run_logger": MagicMock(),
        "flow_run": MagicMock(),
        "flow_body": nullcontext,
        "prefect_runner": lambda settings: nullcontext(Runner(1)),
    }
    for module in [module for name, module in sys.modules.items() if name.startswith("discordant.flows.on_prefect.")]:
        for name in stand_ins.keys() & vars(module).keys():
            monkeypatch.setattr(module, name, stand_ins[name])

    def call_flow(*arguments):
        seen.state = nightly_flow.fn(*arguments)
        if seen.state.is_failed():  # as Prefect's engine does
            raise seen.state.data
        return seen.state.data

    monkeypatch.setitem(vars(flows), "nightly_flow", call_flow)
    monkeypatch.setattr("discordant.cli.nightly.start_prefect", lambda: None)
    return seen


def verdict_in(text):
    """What a reader takes from the first sentence below the title."""
    first = next(line for line in text.splitlines() if line and not line.startswith("#"))
    lead = first.removeprefix("**").partition(".")[0]
    if lead.endswith((" yet", " at your own risk")):
        return "inconclusive"
    return "fail" if lead.startswith("Don't ship") else "pass" if lead.startswith("Ship ") else None


class World(Traffic):
    """Good candidates, until a mishap comes and stays. Late labels take one day."""

    def __init__(self, folder, rng, pooled, late, mishap):
        super().__init__(folder, accumulate=pooled, revisit_days=int(late), on_inconclusive=rng.choice([None, "pass"]))
        self.rng, self.pooled, self.late, self.mishap = rng, pooled, late, mishap
        self.candidates = ["a", "b"][: rng.randint(1, 2)]
        self.begins = rng.choice(RUNS[:2])
        earlier = (1, 3, 5, 7, 8) if pooled and late else (2, 4, 6, 8) if pooled else (8,)
        for number in earlier:
            self.predict(number)
        self.earlier = earlier[:-1]
        assert self.backfill(1, 8).code == 0

    def has(self, mishap, number):
        return self.mishap == mishap and number >= self.begins

    def labels(self, number):
        return self.folder / "labels" / f"{day(number)}.parquet"

    def predict(self, number):
        for name in self.candidates:
            is_broken = name == "a" and self.has("broken", number)
            self.add(number, lost=200 if is_broken else self.rng.randint(0, 4), won=40, labelled=SAMPLES, name=name)
        for name in self.candidates[: 1 if self.pooled else 2] if self.has("absent", number) else ():
            (self.folder / "runs" / day(number) / f"{name}.parquet").unlink()
        if self.late and number >= 8:
            self.labels(number).rename(self.folder / f"held-{number}")

    def live_through(self, number):
        self.predict(number)
        if self.late and not self.has("stopped", number):
            (self.folder / f"held-{number - 1}").rename(self.labels(number - 1))
        if self.has("bad labels", number):
            self.labels(number - 1).write_text("cut short")
        if number == self.begins and self.mishap == "settings":
            self.set(missing=self.rng.choice(["wrong", "drop"]))
        if number == self.begins and self.mishap == "lost":
            shutil.rmtree(self.night(self.rng.choice(self.earlier)))
        if number == self.begins and self.mishap == "damaged":
            files = sorted(file for file in self.night(self.rng.choice(self.earlier)).rglob("*") if file.is_file())
            os.truncate(self.rng.choice(files), 20)

    def right_verdict(self, number):
        """The naive oracle. A broken model shows only once its night has labels."""
        if self.mishap == "broken":
            return "fail" if self.has("broken", number - self.late) else "pass"
        return "inconclusive" if self.has(self.mishap, number) else "pass"


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize(("pooled", "late", "mishap"), KINDS)
def test_every_output_tells_the_right_decision(tmp_path, prefect, pooled, late, mishap, seed):
    world = World(tmp_path, random.Random(f"{pooled} {late} {mishap} {seed}"), pooled, late, mishap)
    for number in range(RUNS[0], world.begins + 1 + (late and mishap == "broken")):
        world.live_through(number)
        prefect.events.clear()
        prefect.artifacts.clear()
        prefect.state = None
        outcome = run("nightly", world.config, "--date", day(number), "--json")
        verdict = world.right_verdict(number)

        if world.has("bad labels", number):  # the flow fails, so there is no result
            assert outcome.code == 2 and prefect.state.is_failed()
        else:
            answer, result = json.loads(outcome.out), prefect.state.data
            assert (outcome.code, answer["verdict"], answer["outcome"]) == (CODES[verdict], verdict, verdict)
            assert (prefect.state.name, result.passed) == (STATES[verdict], verdict == "pass")
            assert {verdict_in(text) for text in (answer["text"], result.verdict, prefect.state.message)} == {verdict}
        assert [verdict_in(text) for text in (world.history(), *prefect.artifacts)] == [verdict] * 2
        check_events(prefect.events, verdict, pooled)
        check_stored(world, number, verdict)


def check_events(events, verdict, pooled):
    alerts = {name for name, _ in events} & {"failed", "inconclusive"}
    assert alerts == {"pass": set(), "fail": {"failed"}, "inconclusive": {"inconclusive"}}[verdict]
    for name, payload in events:
        assert verdict_in(payload["summary"]) == payload["verdict"]
        # Each candidate of a pool is announced by itself, and only `a` has mishaps of its own.
        assert payload["verdict"] == verdict or (pooled and name == "decided" and payload["model"] == "b")


def check_stored(world, number, verdict):
    if not world.pooled:
        for name in ("report.md", "summary.md") if world.night(number).exists() else ():
            assert verdict_in((world.night(number) / name).read_text()) == verdict
        return
    assert verdict_in((world.store / "summary.md").read_text()) == verdict
    for file in [*world.store.glob("date=*/report.md"), *world.store.glob("date=*/summary.md")]:
        assert not re.search(r"\bShip\b", file.read_text(errors="replace"))
    table = world.cumulative()
    latest = table.filter(pl.col("date") == pl.col("date").max().over("model"))["verdict"].to_list()
    assert min(latest or ["inconclusive"], key=["fail", "inconclusive", "pass"].index) == verdict
