from types import SimpleNamespace

import pytest

from discordant.tasks.align.direction import direction_of

LOWER = "log_loss logloss valLoss RMSE mae wer error_rate latency_ms cost_usd runtime ppl wape der bpb lpips hd95"
HIGHER = "score accuracy neg_log_loss neg_mean_squared_error pass1 pass@1 Exact-Match"
UNKNOWN = """
n_errors cost_per_token fit_time negative_log_likelihood p95-latency error_free no_errors on_time tokens_per_second
answer sentiment lossless error_detection_f1 cost_savings watch_time hallucination_rate toxicity_score refusal_rate
"""
NAMES = dict.fromkeys(LOWER.split(), False) | dict.fromkeys(HIGHER.split(), True) | dict.fromkeys(UNKNOWN.split())


def stated(lower=(), higher=()):
    return SimpleNamespace(lower_is_better=lower, higher_is_better=higher)


@pytest.mark.parametrize(("name", "by_name"), NAMES.items())
def test_the_user_decides_and_then_the_format_and_then_the_whole_name(name, by_name):
    assert direction_of(name, stated()) is by_name
    for declared in (False, True):
        assert direction_of(name, stated(), {name: declared}) is declared
        assert direction_of(name, stated(lower=[name]), {name: declared}) is False
        assert direction_of(name, stated(higher=[name]), {name: declared}) is True
