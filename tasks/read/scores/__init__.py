"""Tables of summary scores, with one number for each model and split or data set."""
