"""Worker processes only help: they change no table and no error, and they end with the run."""

import os
import pickle
import subprocess
import sys
import time
from contextlib import closing, suppress

import cloudpickle
import psutil
import pytest

import discordant
from command import run
from contest import Contest, assert_same_tables, read_tables
from discordant.flows import processes
from discordant.flows.processes import ProcessRunner
from discordant.stats.metrics.registry import METRICS
from every_metric import ORACLES, simulate


def ready(runner):
    runner.expect_much()
    runner.idle.put(runner.idle.get(timeout=120))
    return runner


class Elsewhere(ProcessRunner):
    """Gives every item to its process, and takes no failure of that for an answer."""

    def _batches(self, name, step, items, label):
        yield self.started[0].call(lambda: [step(item) for item in items])


@pytest.fixture(scope="module")
def elsewhere():
    with closing(ready(Elsewhere(2))) as runner:
        yield runner


@pytest.mark.parametrize("family", ORACLES)
def test_every_step_gives_the_same_in_another_process(family, elsewhere, monkeypatch):
    data = simulate(family)
    here = data.compare(slice="part")
    monkeypatch.setattr("discordant.api.direct_runner", lambda _: elsewhere)
    there = data.compare(slice="part")
    assert_same_tables(here.tables, there.tables)
    assert here.run["warnings"] == there.run["warnings"]


def test_a_metric_equals_its_copy_and_no_other():
    copies = pickle.loads(cloudpickle.dumps(METRICS))
    assert [METRICS.index(copy) for copy in copies] == list(range(len(METRICS)))


def test_items_are_shared_out_and_what_a_process_fails_at_is_done_here():
    here, items = os.getpid(), range(processes.MANY_ITEMS)

    def only_here(item):
        if os.getpid() != here:
            os._exit(1)
        return item

    def refusing(item):
        if item in (3, 30):
            raise discordant.InputError(f"item {item}")

    with closing(ready(ProcessRunner(2))) as runner:
        done = runner.map("", lambda item: (time.sleep(0.002), item, os.getpid()), items)
        assert [item for _, item, _ in done] == list(items)
        assert {pid for _, _, pid in done} == {here, runner.started[0].process.pid}
        assert runner.map("", only_here, items) == list(items) and runner.started[0].process.wait(10)
        with pytest.raises(discordant.InputError, match=r"item 3$"):
            runner.map("", refusing, items)


def test_the_command_uses_processes_for_many_files_and_leaves_none(tmp_path, monkeypatch):
    contest, runners = Contest.simulate({f"m{number}": 0.8 for number in range(processes.MANY_ITEMS)}, 200), []

    def waiting(workers):
        runners.append(ready(ProcessRunner(workers)))
        return runners[-1]

    monkeypatch.setattr("discordant.cli.launch.ProcessRunner", waiting)
    flags = ["--direct", "--workers", 2, "--resamples", 499, "--out", tmp_path / "out"]
    assert run("compare", *contest.save(tmp_path), *flags).code == 0
    assert_same_tables(read_tables(tmp_path / "out"), contest.compare().tables)
    assert runners[0].idle.qsize() == 1 and runners[0].started[0].process.wait(10)


def test_a_busy_process_ends_when_the_run_is_killed():
    program = """
import time
from discordant.flows.processes import Worker
worker = Worker(1)
print(worker.call(__import__("os").getpid), flush=True)
worker.call(lambda: time.sleep(600))
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as owner:
        worker = psutil.Process(int(owner.stdout.readline()))
        time.sleep(0.2)
        owner.kill()
    deadline = time.monotonic() + 30
    while worker.is_running() and time.monotonic() < deadline:
        with suppress(psutil.NoSuchProcess):
            if worker.status() == psutil.STATUS_ZOMBIE:
                return
        time.sleep(0.01)
    assert not worker.is_running()
