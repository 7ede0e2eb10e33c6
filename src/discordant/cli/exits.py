"""Exit codes, on which users' scripts rely."""

DONE, FAULT, BAD_INPUT, GATE_FAILED, GATE_INCONCLUSIVE, INTERRUPTED = 0, 1, 2, 3, 4, 130


def gate_exit_code(verdict: str | None, on_inconclusive: str | None) -> int:
    if verdict == "inconclusive":
        verdict = on_inconclusive or verdict
    return {"fail": GATE_FAILED, "inconclusive": GATE_INCONCLUSIVE}.get(verdict or "", DONE)
