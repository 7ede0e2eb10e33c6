"""Whether more or less of a score is better. One rule serves every command."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from shlex import quote

from discordant.configs.errors import InputError, listed, nearest

_LOSS = re.compile(
    r"\b(\w*loss(es)?|errors?|err|r?msl?e|mae|s?mape|mase|wer|cer|ter|brier|perplexity|ppl|nll|ece|crps|fpr|fnr"
    r"|cross ?entropy|neg(ative)? log ?lik(elihood)?|deviance|regret|mistakes?|failures?|costs?|price|usd"
    r"|latency|(run)?time|duration|elapsed|delay|seconds|secs?|ms|ttft)\b"
)
# Words that turn a loss into a gain, as in neg_log_loss, error_free, on_time and error_detection_f1.
_GAIN = re.compile(
    r"\b(neg(?! log ?lik)|no|not|free|on time|in time|within|reduction|savings?|saved|gloss"
    r"|acc|accuracy|correct|match|f1|precision|recall|auc|pass|passed|success)\b"
)


@dataclass(frozen=True)
class Direction:
    higher_is_better: bool
    note: str | None = None  # for the reader, where the score's name alone decided


def direction_of(name: str, lower_is_better: Collection[str], higher_is_better: Collection[str]) -> Direction:
    """What the user said, or else what the name usually means."""
    if name in higher_is_better or name in lower_is_better:
        return Direction(name in higher_is_better)
    words = " ".join(re.findall(r"[a-z]+1?", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    subject = words.partition(" per ")[0]  # tokens per second are tokens
    if not _LOSS.search(subject) or _GAIN.search(subject):
        return Direction(True)
    return Direction(
        False, f"Lower {name} was taken to be better, by its name. If higher is, use --higher-is-better {quote(name)}."
    )


def check_directions(
    scores: Collection[str], lower_is_better: Collection[str], higher_is_better: Collection[str]
) -> None:
    for setting, names in (("--lower-is-better", lower_is_better), ("--higher-is-better", higher_is_better)):
        for name in names:
            if name not in scores:
                raise InputError(
                    f'{setting} names "{name}", which is not a score.{nearest(name, scores)}',
                    f"The scores are: {listed(scores) or 'none'}. The other metrics have a direction of their own.",
                )
    if both := [name for name in lower_is_better if name in higher_is_better]:
        raise InputError(f'--lower-is-better and --higher-is-better both name "{both[0]}".', "Keep one.")
