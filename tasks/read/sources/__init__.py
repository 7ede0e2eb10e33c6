"""The readers, which find sources among files and open them. `registry.py` lists them."""
