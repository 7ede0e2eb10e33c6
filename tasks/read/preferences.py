"""A judge's preferences between two answers become each model's win rate on each prompt, against a shared opponent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from discordant.configs import limits
from discordant.configs.errors import InputError
from discordant.configs.reading import ReadOptions
from discordant.configs.settings import refuse_if_set
from discordant.configs.words import clipped, counted, listed, share
from discordant.stats.position_bias import PositionBias, position_bias
from discordant.tasks.io.cache import Cache, Step
from discordant.tasks.io.entries import Payload
from discordant.tasks.read.column_search import Header
from discordant.tasks.read.columns import ATTRIBUTE, FINGERPRINT, SCORE, USUAL_NAMES, Layout, Request
from discordant.tasks.read.derived import SAMPLE, derived_part, number_samples, one_row_each
from discordant.tasks.read.id_columns import sample_layout
from discordant.tasks.read.load import LoadedSource
from discordant.tasks.read.model_table import SERIES, ModelTable
from discordant.tasks.read.table import column_key
from discordant.tasks.read.values import MISSING_WORDS, as_text

WIN_RATE = SCORE + "win_rate"
_SIDES = (("model_1", "model_2"), ("model_a", "model_b"), ("generator_1", "generator_2"))
_WINNERS = (("g1_winner", "g2_winner"), ("winner",), ("preference",))
_PROMPTS = ("question_id", "prompt_id", "instruction", "prompt", "question", *USUAL_NAMES["id_column"])
# The first side's score, by a winner's spelling in lower case and without "model".
_OUTCOMES = {"1": 1.0, "a": 1.0, "2": 0.0, "b": 0.0, "draw": 0.5, "tie": 0.5, "tiebothbad": 0.5, "bothbad": 0.5}
# Roles. AlpacaEval's `PREFERENCE` runs from 1 to 2, and its sides don't say which answer was shown first.
FIRST, SECOND, ANNOTATOR = "first", "second", "annotator"
WINNER, SWAPPED, PREFERENCE = "winner", "swapped", "preference"


@dataclass(frozen=True)
class WinRates(ModelTable):
    """A model's score on each prompt."""

    opponent: str | None = None  # None for the shared opponent itself, which scores a half throughout
    bias: PositionBias | None = None  # of the judge, over all models


@dataclass(frozen=True)
class BattleOptions:
    """What turning preferences into scores depends on, beside the reading."""

    baseline: str | None = None
    fixed: Sequence[str] = ()  # the columns that must have one value for each prompt
    alpha: float = 0.05
    has_bars: bool = False


@dataclass(frozen=True)
class BattleFacts:
    """What the step keeps beside the rows."""

    roles: list[str]
    opponents: dict[str, str | None]  # by model, in order of their series
    sources: dict[str, int]  # the first table that has each model
    bias: PositionBias | None
    notes: list[str]
    doubts: dict[str, str]  # by model


def battle_layout(header: Header, request: Request) -> Layout | None:
    """Return the layout of a table with two models and a winner in each row, or None if it is another."""
    reading = request.reading
    sides = next((names for names in _SIDES if set(names) <= set(header.keys)), None)
    usual = [names for names in _WINNERS if set(names) <= set(header.keys)]
    winners: Sequence[str] = reading.winner_column or next(iter(usual), ())
    other_use = reading.score_column or reading.prediction_column or reading.label_column
    is_wide = sides and sides[0] in map(column_key, reading.model_columns())
    if request.is_labels or not (reading.winner_column or (sides and winners and not (other_use or is_wide))):
        return None
    if sides is None:
        raise InputError(
            f"{header.shown} doesn't name the two models of each row, which --winner-column needs. {header.describe()}",
            "Call their columns model_1 and model_2, or model_a and model_b.",
        )
    unfit = ["align", "model_column", "run_column", "attempt_column", "gold_column", "score_column"]
    refuse_if_set(reading, unfit, f"{header.shown} holds pairwise preferences")
    layout = sample_layout(header, request, _PROMPTS, "prompt")
    roles = (PREFERENCE,) if sides == _SIDES[-1] and len(winners) == 1 else (WINNER, SWAPPED)
    for role, name in zip((FIRST, SECOND, *roles), (*sides, *winners), strict=False):
        layout.shared[role] = header.require(name, "winner_column")
    if SWAPPED in layout.shared and layout.shared[SWAPPED] == layout.shared[WINNER]:
        raise InputError("--winner-column names one column twice.", "The second is for the answers swapped.")
    if PREFERENCE in roles and (annotator := header.find("annotator")) is not None:
        layout.shared[ANNOTATOR] = annotator
    return layout


def with_win_rates(
    cache: Cache, reading: ReadOptions, options: BattleOptions, read: Sequence[LoadedSource | None]
) -> list[LoadedSource | None]:
    """Replace the sources' preferences, if that is what they hold, by a table for each model."""
    places = [place for place, loaded in enumerate(read) if loaded and FIRST in loaded.model_tables[0].columns]
    if not places:
        return list(read)
    sources = [loaded for loaded in read if loaded]
    if others := [loaded.shown for loaded in sources if FIRST not in loaded.model_tables[0].columns]:
        raise InputError(f"{others[0]} holds no pairwise preferences, as the other files do.", "Leave it out.")
    tables = [loaded.model_tables[0] for loaded in sources]
    entry = cache.run(Step(_win_rates, tables, reading.view(ReadOptions), options))
    facts, derived = entry.facts, list(read)
    for number, (place, loaded) in enumerate(zip(places, sources, strict=True)):
        part = tables[number].parts[0]
        models = [
            WinRates(
                model,
                None,
                (derived_part(part, entry, facts.roles, series),),
                doubt=facts.doubts.get(model, ""),
                opponent=opponent,
                bias=facts.bias,
            )
            for series, (model, opponent) in enumerate(facts.opponents.items())
            if facts.sources[model] == number
        ]
        derived[place] = replace(loaded, model_tables=models, notes=[*loaded.notes, *facts.notes])
    return derived


def _win_rates(tables: Sequence[ModelTable], reading: ReadOptions, options: BattleOptions) -> Payload[BattleFacts]:
    shown = listed([table.parts[0].shown for table in tables], most=2)
    parts = [_judgements(table).with_columns(source=number) for number, table in enumerate(tables)]
    rows, notes = pl.concat(parts, how="diagonal"), []
    if ANNOTATOR in rows and len(annotators := rows[ANNOTATOR].unique().sort()) > 1:
        raise InputError(f"{shown} mix the preferences of {listed(annotators)}.", "Give those of one annotator.")
    if alone := rows.filter(pl.col(FIRST) == pl.col(SECOND)).height:
        notes.append(f"Left out {counted(alone, 'judgement')} of a model against itself.")
        rows = rows.filter(pl.col(FIRST) != pl.col(SECOND))
    benchmark = [role for role in [ATTRIBUTE + (reading.benchmark or "")] if role in rows]
    rows = number_samples(rows, shown, benchmark)
    opponent = _shared_opponent(rows, reading, options.baseline, shown)

    # Each judgement, as the model's score against its opponent.
    sides = pl.concat(
        [
            rows.with_columns(model=FIRST, opponent=SECOND),
            rows.with_columns(model=SECOND, opponent=FIRST, score=1 - pl.col("score"), is_first=~pl.col("is_first")),
        ]
    ).filter(pl.col("model").ne_missing(opponent))
    sources = dict(sides.group_by("model").agg(pl.min("source")).sort("model").iter_rows())
    limits.check(f"models in {shown}", len(sources), limits.MODELS, "Split the table.")
    opponents: dict[str, str | None] = dict(sides.select("model", "opponent").unique().sort("model").iter_rows())
    orders = _means(sides, ["model", SAMPLE, "is_first"])
    scores = one_row_each(sides, options.fixed, shown, by=["model"])
    scores = scores.join(_means(orders, ["model", SAMPLE]), on=["model", SAMPLE], maintain_order="left")
    if opponent:
        scores = pl.concat([scores, _opponent_scores(scores, opponent, reading, options)])
        sources[opponent], opponents[opponent] = 0, None
    else:  # the second model's scores are the first's again
        orders = orders.filter(model=min(opponents))
    orders = orders.drop_nulls("is_first")
    bias, favour = _bias(orders.drop_nulls(), options.alpha)
    doubts = _doubts(orders, favour)
    if favour and not doubts:
        notes.append(f"The {favour}. Both orders count alike, which cancels that, but draws the win rates towards 50%.")
    if doubts and not opponent:
        doubts = dict.fromkeys(opponents, doubts[min(opponents)])
    series = pl.col("model").replace_strict({model: place for place, model in enumerate(opponents)}).cast(pl.UInt16)
    # By the fingerprint a night knows that its win rates are against another opponent than an earlier one's.
    scores = scores.with_columns(pl.lit(opponent or " and ".join(opponents)).alias(FINGERPRINT), series.alias(SERIES))
    scores = scores.drop("model", SAMPLE).rename({"score": WIN_RATE})
    return Payload(BattleFacts(scores.columns[:-1], opponents, sources, bias, notes, doubts), batches=[scores])


def _opponent_scores(scores: pl.DataFrame, opponent: str, reading: ReadOptions, options: BattleOptions) -> pl.DataFrame:
    """Return the shared opponent's rows: a half on each prompt that some chosen model has."""
    called = reading.rename.get(opponent, opponent)
    is_candidate = called in (reading.models or [called]) and called not in (options.baseline, *reading.exclude)
    if options.has_bars and is_candidate:
        raise InputError(
            f"{called} is every model's opponent, so it stands at 50% and can't be held against a bar.",
            "Name it with --baseline, or leave it out with --exclude.",
        )
    name = pl.col("model").replace(reading.rename)
    chosen = scores.filter(name.is_in(reading.models or name.unique().implode()), ~name.is_in(reading.exclude))
    return chosen.unique(SAMPLE, keep="first", maintain_order=True).with_columns(model=pl.lit(opponent), score=0.5)


def _judgements(table: ModelTable) -> pl.DataFrame:
    """Return a row for each judgement, with the `score` of the model in `FIRST`, and whether it was shown first."""
    frame = table.scan("id", *(role for role in table.columns if not role.startswith("id:")))
    rows = table.collect(
        frame.select(as_text(pl.col(role), dtype).alias(role) for role, dtype in frame.collect_schema().items())
    )
    rows = rows.with_columns(pl.col(FIRST, SECOND).str.normalize("NFC"))  # é is one name in either of its spellings
    shown, verdicts = table.parts[0].shown, [role for role in (WINNER, SWAPPED, PREFERENCE) if role in rows]
    if (blank := rows[FIRST].is_null() | rows[SECOND].is_null() | rows["id"].is_null()).any():
        raise InputError(f"{shown} lacks a model or the prompt in data row {blank.arg_true()[0] + 1:,}.", "Fill it in.")
    judged = []
    for role in verdicts:
        cell = pl.col(role).str.normalize("NFC")
        if role == PREFERENCE:
            number = cell.cast(pl.Float64, strict=False).replace(0, 1.5)  # early releases wrote 0 for a tie
            score, allowed = pl.when(number.is_between(1, 2)).then(2 - number).otherwise(None), "a number from 1 to 2"
        else:
            spelling = cell.str.to_lowercase().str.replace_all(r"model|[\s_()]|\.0$", "")
            word = spelling.replace_strict(_OUTCOMES, default=None)
            score = pl.when(cell == pl.col(FIRST)).then(1.0).when(cell == pl.col(SECOND)).then(0.0).otherwise(word)
            if len(odd := rows.filter(score != word)):
                raise InputError(
                    f'in {shown}, the winner "{odd[role][0]}" may be the model of that name, or the other one\'s side.',
                    "Give the models longer names in the file.",
                )
            allowed = "model_1 or model_a, model_2 or model_b, the winner's name, or tie"
        is_gap = cell.is_null() | cell.str.to_lowercase().is_in([*MISSING_WORDS, "error"])
        if len(odd := rows.with_row_index("row", 1).filter(score.is_null() & ~is_gap)):
            raise InputError(
                f'{shown} has the winner "{clipped(odd[role][0])}" in data row {odd["row"][0]:,}.',
                f"Write {allowed}, or leave it empty if the judge failed.",
            )
        is_first = pl.lit(None if role == PREFERENCE else role == WINNER, pl.Boolean)
        judged.append(rows.with_columns(score=score, is_first=is_first).drop(verdicts))
    return pl.concat(judged)


def _shared_opponent(rows: pl.DataFrame, reading: ReadOptions, baseline: str | None, shown: str) -> str | None:
    """Return the model that is in every row. Of two, it is the baseline, or AlpacaEval's reference, or neither."""
    pairs = rows.select(FIRST, SECOND).unique().rows()
    if not pairs:
        raise InputError(f"{shown} has no judgement between two different models.", "Add some.")
    shared = set(pairs[0]).intersection(*pairs)
    if not shared:
        models = sorted({model for pair in pairs for model in pair})
        raise InputError(
            f"{shown} holds open battles among {len(models):,} models ({listed(models, most=4)}), and no model is in "
            "all of them. Ranking those takes a model such as Bradley-Terry, which is out of scope.",
            "Give the rows of two models, or those against one shared opponent.",
        )
    if len(shared) == 2:
        shared = {model for model in shared if reading.rename.get(model, model) == baseline}
        shared = shared or ({pairs[0][0]} if len(pairs) == 1 and rows["is_first"].is_null().all() else set())
    return next(iter(shared), None)


def _means(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Return the mean score of each group, which is a gap if any of them is: the rest may favour one order."""
    scores = pl.col("score").list  # as sorted lists, since a grouped sum adds in an order that varies
    mean = pl.when(scores.drop_nulls().list.len() == scores.len()).then(scores.sort().list.mean())
    return rows.group_by(keys).agg("score").with_columns(mean).sort(keys)


def _bias(orders: pl.DataFrame, alpha: float) -> tuple[PositionBias | None, str]:
    """Test the judge's bias for a position, and put it in words if it has one."""
    if orders.is_empty():
        return None, ""
    model = (orders["model"].rank("dense") - 1).cast(pl.Int64).to_numpy()
    prompt, is_first, score = (orders[name].to_numpy() for name in (SAMPLE, "is_first", "score"))
    bias = position_bias(model, prompt, is_first, score, alpha)
    if bias is None or bias.pvalue > alpha:
        return bias, ""
    side, rate = ("first", bias.estimate) if bias.estimate > 0.5 else ("second", 1 - bias.estimate)
    return bias, f"judge favours the answer that is shown {side}, which wins {share(rate)} of the time"


def _doubts(orders: pl.DataFrame, favour: str) -> dict[str, str]:
    """Return why the order may have made a model's scores. Only both orders, or a random one and no bias, clear it."""
    doubts = {}
    counts = orders.group_by("model").agg(pl.n_unique(SAMPLE), pl.sum("is_first"), pl.len())
    for model, prompts, first, judged in counts.sort("model").iter_rows():
        fewer = min(first, judged - first)
        # Of the prompts with one order, more on one side than a coin would put there: 3.3 standard errors.
        is_uneven = not fewer or judged - 2 * fewer > 3.3 * (2 * prompts - judged) ** 0.5
        if judged < 2 * prompts and (is_uneven or favour):
            side = "first" if first > fewer else "second"
            seen = f"the judge saw {model} {side} in {judged - fewer:,} of {counted(judged, 'judgement')}"
            cause = f"{seen}, so a bias for that place can't be told from merit" if is_uneven else f"the {favour}"
            doubts[model] = f"{cause}. Judge each prompt in both orders."
    return doubts
