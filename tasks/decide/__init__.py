"""From sums to findings: tests, the gate and explanations, for each command."""
