"""From model tables to codes: the test set's index, and each model's rows matched to it by id."""
