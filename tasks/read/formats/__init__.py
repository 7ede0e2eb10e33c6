"""The formats of files that hold one table. `sources/registry.py` lists them."""
