"""The agreement pipeline: from files of ratings to coefficients, and to where the raters differ."""

from collections.abc import Sequence
from functools import partial

from discordant.configs import limits
from discordant.configs.agreement import AgreementSettings
from discordant.configs.errors import InputError
from discordant.flows.loading import Inputs, align
from discordant.flows.runner import Runner
from discordant.stats.resampling import CHUNK
from discordant.tasks.agree import review
from discordant.tasks.agree.classes import scale_grades
from discordant.tasks.agree.coefficients import plan_tallies, resample_chunk
from discordant.tasks.agree.conclude import Agreement, conclude
from discordant.tasks.agree.layout import RatingsRequest
from discordant.tasks.agree.outliers import find_outliers
from discordant.tasks.agree.pairs import measure_pairs
from discordant.tasks.agree.panel import build_panel
from discordant.tasks.align.ids import RepeatedIdError
from discordant.tasks.align.index import Index, build_index
from discordant.tasks.align.match import Aligned
from discordant.tasks.read.discover import discover
from discordant.tasks.read.feeds import Feed, select_feeds
from discordant.tasks.read.layout import ATTRIBUTE
from discordant.tasks.read.stage import read_source
from discordant.tasks.work import WorkFolder, Workspace


def find_ratings(settings: AgreementSettings) -> Inputs:
    scale_grades(settings.scale)  # refused before the wait for Prefect
    if not settings.ratings:
        raise InputError("there are no ratings.\nName their files, a folder or a pattern.")
    sources, notes = discover(settings.ratings, [WorkFolder(settings.work_dir).folder])
    return Inputs(sources, notes=notes)


def run_agreement(settings: AgreementSettings, inputs: Inputs, runner: Runner, work: Workspace) -> Agreement:
    request = RatingsRequest(settings.reading(), [settings.cluster] if settings.cluster else [])
    staged = runner.map("read", partial(read_source, work, request), inputs.predictions, lambda source: source.name)
    feeds = select_feeds([feed for each in staged for feed in each.feeds], request.reading, request.noun)
    review.check_raters(feeds, settings)
    try:
        index, aligned = _align_raters(request, feeds, runner, work)
    except RepeatedIdError as error:
        raise review.repeated_rating(error) from None
    panel = runner.call("code", partial(build_panel, work, settings, index, aligned))

    plan, firsts = plan_tallies(panel), range(len(panel.raters) - 1 if panel.by_pairs else 0)
    tallies = runner.map("tally", lambda name: plan[name](), list(plan))
    draw = partial(resample_chunk, tallies, settings.seed, settings.resamples)
    chunks = runner.map("resample", draw, range(-(-settings.resamples // CHUNK)))
    by_first = runner.map("pairs", partial(measure_pairs, panel), firsts, lambda first: panel.raters[first])
    outliers = runner.call("outliers", partial(find_outliers, panel))
    pairs = [pair for own in by_first for pair in own]
    result = runner.call("conclude", partial(conclude, panel, staged, inputs.notes, tallies, chunks, pairs, outliers))
    if settings.out is not None:
        result.write(settings.out)
    work.prune(settings.work_limit_gb)
    return result


def _align_raters(
    request: RatingsRequest, feeds: Sequence[Feed], runner: Runner, work: Workspace
) -> tuple[Index, list[Aligned]]:
    """The items are all that any rater has. The first file's are tried first, as they often are all."""
    sources, columns = review.id_sources(feeds), [ATTRIBUTE + name for name in request.attributes]
    for chosen in ([feed for feed in sources if feed.parts[0].shown == sources[0].parts[0].shown], sources):
        index = runner.call("index", partial(build_index, work, columns, False, chosen, []))
        way_out = "Choose fewer raters with --raters or --exclude, or take a sample of the items."
        limits.check("raters × items", len(feeds) * index.size, limits.RATING_CELLS, way_out)
        aligned = align(runner, work, index, request.reading, feeds)
        review.check_ids(aligned, sources[0])
        if not any(rater.facts["outside"] for rater in aligned):
            break
    return index, aligned
