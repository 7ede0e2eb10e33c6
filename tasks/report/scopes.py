"""Sections that follow what a page's visitor chooses. Each is built again from a view of that choice."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from discordant.tasks.report.document import Block, Scoped, Variant
from discordant.tasks.report.views import RankingView
from discordant.tasks.results.ranking import RecordT

Build: TypeAlias = Callable[[RankingView[RecordT]], Iterable[Block]]

# These keep a page small, however many models and benchmarks it has.
MOST_PAIRS, MOST_BENCHMARKS = 20, 12


def overall(view: RankingView[RecordT], blocks: Sequence[Block]) -> Scoped:
    """Return blocks that are about all models and samples, and have no place beside a single benchmark."""
    return Scoped(blocks, lambda: [Variant(blocks, view.scope())])


def by_metric(view: RankingView[RecordT], build: Build[RecordT], *, benchmarks: bool = False) -> Scoped:
    """Return a section for each metric, and with `benchmarks` for each of those too."""
    blocks = list(build(view))

    def variants() -> Iterator[Variant]:
        boards = [("", metric) for metric in view.metrics]
        for name in list(view.benchmarks)[:MOST_BENCHMARKS] if benchmarks else ():
            boards += [(name, metric) for metric in view.benchmarks[name].values()]
        for name, metric in boards:
            own = blocks if metric is view.first else list(build(view.on(metric, name)))
            yield Variant(own, view.scope(metric, name), name, metric.name)

    return Scoped(blocks, variants)


def by_pair(view: RankingView[RecordT], build: Build[RecordT], *, metrics: bool = False) -> Scoped:
    """Return a section for each of the first focus pairs, and with `metrics` for each of those too."""
    blocks = list(build(view)) if view.focus else []

    def variants() -> Iterator[Variant]:
        for metric in view.metrics if metrics else [view.first]:
            for pair in view.focus[:MOST_PAIRS]:
                is_verdicts = metric is view.first and pair == view.focus[0]
                own = blocks if is_verdicts else list(build(view.on(metric, pair=pair)))
                words = view.scope(metric if metrics else None)
                yield Variant(own, words, "", metric.name if metrics else None, pair)

    return Scoped(blocks, variants)
