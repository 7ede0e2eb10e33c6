"""Paired methods, one to a module. `choose.py` says which suits the data, and `docs/methods.md` why."""
