"""Whether more or less of a score is better: as stated, as its format says, or by its exact name. Else it is unknown.

No part of a name counts. `watch_time` and `response_time` end alike, and so do `pass_rate` and `refusal_rate`.
"""

import re
from collections.abc import Collection, Mapping
from shlex import quote
from typing import Protocol

from discordant.configs.errors import InputError
from discordant.configs.words import listed, nearest
from discordant.stats.metrics.base import BaseMetric

# Names are compared without case or punctuation. Times, prices and the like have a scale, so 1 is no bound of theirs.
_LOWER_WITH_SCALE = (
    "latency latency_ms latency_s latency_sec latency_seconds ttft ttft_ms runtime response_time inference_time cost "
    "cost_usd total_cost loss log_loss nll cross_entropy val_loss test_loss eval_loss perplexity ppl word_perplexity "
    "byte_perplexity bits_per_byte bpb mae mse rmse msle rmsle mape smape wape mase absolute_error abs_error "
    "squared_error pinball pinball_loss crps wis deviance regret edit_distance hd95 rmsd fid"
)
_LOWER = (
    "error errors error_rate is_error wer cer ter der word_error_rate brier brier_score ece fpr fnr "
    "false_positive_rate false_negative_rate hamming_loss lpips"
)
_HIGHER = (
    "score scores accuracy acc acc_norm test_accuracy test_score balanced_accuracy correct is_correct correctness "
    "exact exact_match em pass passed pass1 pass_at_1 pass_rate success solved resolved reward win win_rate quality "
    "judge judge_score "
    "precision recall f1 f1_score macro_f1 micro_f1 f1_macro f1_micro auc roc_auc auroc average_precision mcc kappa "
    "r2 bleu chrf meteor comet bertscore rouge rouge1 rouge2 rougel rougelsum ndcg mrr map iou miou dice ssim psnr "
    "neg_log_loss neg_mean_squared_error neg_root_mean_squared_error neg_mean_absolute_error neg_brier_score"
)


def _spelled(name: str) -> str:
    return re.sub(r"[\s_@-]", "", name.casefold())


_WITH_SCALE = frozenset(map(_spelled, _LOWER_WITH_SCALE.split()))
_KNOWN = dict.fromkeys(map(_spelled, _HIGHER.split()), True)
_KNOWN |= dict.fromkeys([*_WITH_SCALE, *map(_spelled, _LOWER.split())], False)


class Stated(Protocol):
    """Settings in which the user states the directions of scores."""

    @property
    def lower_is_better(self) -> Collection[str]:
        """The scores of which less is better."""

    @property
    def higher_is_better(self) -> Collection[str]:
        """The scores of which more is better."""


def direction_of(name: str, stated: Stated, declared: Mapping[str, bool] | None = None) -> bool | None:
    """Return whether higher is better, or None if nothing says. `declared` is what the files' format says."""
    if name in stated.higher_is_better or name in stated.lower_is_better:
        return name in stated.higher_is_better
    return (declared or {}).get(name, _KNOWN.get(_spelled(name)))


def has_scale(name: str) -> bool:
    """Return whether a score's name is that of a time, a price or the like, which 1 doesn't bound."""
    return _spelled(name) in _WITH_SCALE


def require_direction(metric: BaseMetric, purpose: str) -> None:
    """Refuse a metric whose direction is unknown. `purpose` says what needs it."""
    if score := metric.undirected:
        raise InputError(
            f'{purpose} needs to know whether more or less of "{score}" is better.',
            f"Say so with --higher-is-better {quote(score)} or --lower-is-better {quote(score)}.",
        )


def check_directions(
    scores: Collection[str], lower_is_better: Collection[str], higher_is_better: Collection[str]
) -> None:
    """Refuse a stated direction for what is no score, and two for one score."""
    for setting, names in (("--lower-is-better", lower_is_better), ("--higher-is-better", higher_is_better)):
        for name in names:
            if name not in scores:
                raise InputError(
                    f'{setting} names "{name}", which is not a score.{nearest(name, scores)}',
                    f"The scores are: {listed(scores) or 'none'}. pass@k goes by the first of them, and the other "
                    "metrics have a direction of their own.",
                )
    if both := [name for name in lower_is_better if name in higher_is_better]:
        raise InputError(f'--lower-is-better and --higher-is-better both name "{both[0]}".', "Keep one.")
