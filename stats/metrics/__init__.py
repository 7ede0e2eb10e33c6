"""The metrics. Each is one definition, which says what it needs; `docs/architecture.md` shows how to add one."""
