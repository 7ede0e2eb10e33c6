"""Ctrl-C and SIGTERM end a command within seconds, and every process that it started.

An exception in the main thread is not enough: threads can't be interrupted, and Prefect and Polars set signal handlers
of their own. So a thread hears of every signal, gives the command a moment to unwind, and then ends it.
"""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil  # type: ignore[import-untyped]

UNWIND_SECONDS = 2.0
LAST_STEP_SECONDS = 10.0  # at most, for a busy server
MESSAGE = "Interrupted. The same command will resume from the work done so far."

last_steps: list[Callable[[], None]] = []  # they record the end of the runs that have not unwound in time

# The stages of stopping, in order.
_heard, _silenced, _unwound, _ending, _recorded = (threading.Event() for _ in range(5))


def stop_on_signals() -> None:
    """Handle the signals that end a run, for the rest of the process's life. A library must not call this."""
    if os.name != "posix" or threading.current_thread() is not threading.main_thread():
        return
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)  # gets each signal's number, whoever's handler is set
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, _unwind)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    threading.Thread(target=_watch, args=[signals], daemon=True).start()
    threading.Thread(target=_take_last_steps, daemon=True).start()
    # A terminal sends Ctrl-C to our children too. They inherit this mask, so that the embedded server stays to record
    # the run's end, and no worker prints a traceback.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    atexit.register(_at_exit)  # the first to register is the last to run


def _unwind(*_: Any) -> None:
    if not _heard.is_set():
        _heard.set()
        _silenced.wait(1)
        raise KeyboardInterrupt


def _at_exit() -> None:
    if _heard.is_set() or _silenced.is_set():
        _unwound.set()
        threading.Event().wait()  # for `_watch` to end the process


def _watch(signals: int) -> None:
    while (number := os.read(signals, 1)[0]) not in (signal.SIGINT, signal.SIGTERM):
        pass
    try:
        _say_last_line()
        if spawn := sys.modules.get("multiprocessing.spawn"):
            spawn.set_executable(os.devnull)  # or Dask would replace each worker that is killed
        children = _children()  # now, as some may lose their parent
        if number == signal.SIGINT:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)  # which Prefect handles best
        _unwound.wait(UNWIND_SECONDS)
        _ending.set()
        _recorded.wait(LAST_STEP_SECONDS)
        _kill([*children, *_children()])
    finally:
        os._exit(128 + number)


def _take_last_steps() -> None:
    """Wait for the end, then take the last steps.

    This has a thread of its own, since a server may not answer. It starts early: none can while Python exits.
    """
    _ending.wait()
    for step in last_steps:
        with suppress(Exception):
            step()
    _recorded.set()


def _children() -> list[psutil.Process]:
    return list(psutil.Process().children(recursive=True))


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(processes, timeout=1)


def _say_last_line() -> None:
    """Write the last line and silence the rest, since whatever fails after an interruption would only mislead."""
    with suppress(OSError):
        terminal = os.dup(2)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        _silenced.set()
        clear_bar = "\r\x1b[2K\x1b[?25h" if os.isatty(terminal) else ""  # and show the cursor, which the bar hid
        os.write(terminal, f"{clear_bar}{MESSAGE}\n".encode())
