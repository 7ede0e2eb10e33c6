"""The columns of the agreement tables. Users' scripts rely on them: add columns, and never change or remove one."""

from discordant.tasks.results.schemas import COUNT, FLAG, NUMBER, TEXT, columns

RATER_PAIR = columns(TEXT, "rater_a rater_b")
TEST = columns(NUMBER, "statistic pvalue log10_pvalue pvalue_adjusted") | {"significant": FLAG}

COEFFICIENTS = {"coefficient": TEXT} | columns(NUMBER, "estimate ci_low ci_high") | columns(TEXT, "landis_koch note")
RATER_PAIRS = (
    RATER_PAIR
    | {"n": COUNT}
    | columns(NUMBER, "agreement kappa standard_error ci_low ci_high")
    | columns(NUMBER, "weighted_kappa weighted_standard_error weighted_ci_low weighted_ci_high")
    | {"note": TEXT}
)
RATER_CONFUSIONS = RATER_PAIR | columns(TEXT, "label_a label_b") | {"count": COUNT}
RATER_MARGINS = RATER_PAIR | {"class": TEXT} | columns(COUNT, "count_a count_b")
RATER_SHIFT = RATER_PAIR | {"df": COUNT} | TEST
RATERS = {"rater": TEXT} | columns(COUNT, "ratings n") | columns(NUMBER, "agreement mean_kappa mean_weighted_kappa")
LEANINGS = columns(TEXT, "rater class") | {"n": COUNT} | columns(NUMBER, "share others_share difference") | TEST
CLASS_AGREEMENT = {"class": TEXT, "ratings": COUNT} | columns(NUMBER, "share agreement ci_low ci_high")
DISPUTED = {"rank": COUNT, "id": TEXT, "disagreement": NUMBER} | columns(TEXT, "rater label")
