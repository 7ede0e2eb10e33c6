"""Exit codes, on which users' scripts rely."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from discordant.stats.gate import Decision

DONE, FAULT, BAD_INPUT, GATE_FAILED, GATE_INCONCLUSIVE, INTERRUPTED = 0, 1, 2, 3, 4, 130


def exit_code(decision: "Decision | None") -> int:
    """Return the exit code of a gate's decision, or 0 without a gate."""
    outcome = decision.outcome if decision else "pass"
    return {"pass": DONE, "fail": GATE_FAILED, "inconclusive": GATE_INCONCLUSIVE}[outcome]
