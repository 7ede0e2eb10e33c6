"""The history of a series of nights."""
