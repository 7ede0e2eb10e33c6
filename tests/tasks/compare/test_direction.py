import pytest

from discordant.tasks.compare.direction import direction_of

LOWER = """
log_loss logloss valLoss RMSE mae wer error_rate n_errors latency_ms cost_per_token cost_usd fit_time runtime
negative_log_likelihood ppl p95-latency
"""
HIGHER = """
score accuracy neg_log_loss neg_mean_squared_error error_free no_errors on_time tokens_per_second answer
sentiment lossless error_detection_f1 cost_savings pass1
"""


@pytest.mark.parametrize("name", [*LOWER.split(), *HIGHER.split()])
def test_a_usual_name_decides_with_a_note_unless_the_user_does(name):
    found = direction_of(name, [], [])
    assert found.higher_is_better == (name in HIGHER.split()) == (found.note is None)
    assert (direction_of(name, [name], []).higher_is_better, direction_of(name, [], [name]).higher_is_better) == (
        False,
        True,
    )
