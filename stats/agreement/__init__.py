"""Agreement between raters, which needs no truth."""
