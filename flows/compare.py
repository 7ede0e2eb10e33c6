"""The compare pipeline: from prediction files to a ranked, tested result."""

from collections.abc import Mapping, Sequence
from functools import partial

from discordant.configs.errors import InputError
from discordant.configs.settings import CompareSettings
from discordant.flows.loading import Inputs, load_lineup, settle_lineup
from discordant.flows.runner import Runner
from discordant.tasks.align.costs import read_costs
from discordant.tasks.align.lineup import Lineup
from discordant.tasks.align.scopes import build_scopes
from discordant.tasks.choices import check_settings, choose_baselines, slice_columns
from discordant.tasks.conclude import conclude
from discordant.tasks.count import PairCounts, count_shard, plan_shards
from discordant.tasks.explain.contrast import contrast_pair
from discordant.tasks.infer.judge import judge_metric
from discordant.tasks.infer.material import Material, model_estimates
from discordant.tasks.infer.pairing import plan_pairs
from discordant.tasks.resample import find_draws, keep_draws, plan_jobs, resample
from discordant.tasks.result import Comparison
from discordant.tasks.study import Study, plan_study
from discordant.tasks.summarise import summarise
from discordant.tasks.work import Entry, Workspace


def run_comparison(settings: CompareSettings, inputs: Inputs, runner: Runner, work: Workspace) -> Comparison:
    check_settings(settings)
    lineup = settle_lineup(settings, load_lineup(settings, inputs, runner, work), runner, work)
    if len(lineup.models) < 2:
        raise InputError(
            f"there is only one model, {lineup.models[0]}, and nothing to compare it with.\n"
            "Give a file for each model, or name the column that tells them apart with --model-column."
        )
    result = analyse(settings, inputs, lineup, choose_baselines(settings.baseline, lineup.models), runner, work)
    if settings.out is not None:
        result.write(settings.out)
    work.prune(settings.work_limit_gb)
    return result


def analyse(
    settings: CompareSettings,
    inputs: Inputs,
    lineup: Lineup,
    baselines: Mapping[str, str],
    runner: Runner,
    work: Workspace,
) -> Comparison:
    models, costs = lineup.models, read_costs(work, inputs.costs, settings, lineup) if inputs.costs else None
    scopes = runner.call(
        "group",
        partial(
            build_scopes, work, lineup.index, settings, slice_columns(settings), settings.bins, settings.average_over
        ),
    )
    study = plan_study(settings, lineup, scopes, costs, baselines)

    summaries = runner.map(
        "summarise", partial(summarise, work, study), lineup.series, lambda series: series.feed.model
    )
    estimates = model_estimates(study, summaries)
    shards = runner.map(
        "count", partial(count_shard, work, study, estimates), plan_shards(study), lambda rows: f"from row {rows.start}"
    )
    material = Material(study, summaries, _resample(study, summaries, runner, work), PairCounts.merge(shards))

    pairing = plan_pairs(models, study.metrics[0].sign * estimates[:, 0, 0], baselines, settings.pairs == "all")
    judgements = runner.map("infer", partial(judge_metric, material, pairing), study.names)
    focus = list(zip(pairing.candidates.tolist(), pairing.references.tolist(), strict=True)) if settings.explain else []
    contrasts = runner.map("explain", partial(contrast_pair, work, study), focus, lambda pair: models[pair[0]])
    return runner.call("conclude", partial(conclude, material, pairing, judgements, contrasts))


def _resample(study: Study, summaries: Sequence[Entry], runner: Runner, work: Workspace) -> list[Entry]:
    """Each model's resamples. Only the models that have none from an earlier run are worked on."""
    distinct = {summary.key: summary for summary in summaries}
    draws = {key: found for key, summary in distinct.items() if (found := find_draws(work, study, summary))}
    batches = plan_jobs(study, [summary for key, summary in distinct.items() if key not in draws])
    chunks = iter(runner.map("resample", partial(resample, work, study), [job for jobs in batches for job in jobs]))
    for jobs in batches:
        kept = keep_draws(work, study, jobs, [next(chunks) for _ in jobs])
        draws |= {summary.key: entry for summary, entry in zip(jobs[0].summaries, kept, strict=True)}
    return [draws[summary.key] for summary in summaries]
