"""The reader of Inspect AI's logs."""
