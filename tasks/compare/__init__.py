"""From aligned models to the tables of estimates, tests and verdicts."""
