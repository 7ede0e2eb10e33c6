"""From counts and resamples to the tables of estimates, tests and verdicts."""
