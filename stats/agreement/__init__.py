"""Agreement between raters, which needs no truth. Most coefficients are (observed − chance) / (1 − chance)."""
