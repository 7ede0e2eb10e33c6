"""What the user has said about the classes: the positive one, their order and their costs."""

from collections.abc import Sequence

import numpy as np

from discordant.configs.compare import ScoringOptions
from discordant.configs.errors import InputError
from discordant.configs.words import flag, listed
from discordant.stats.arrays import Floats, Ints
from discordant.stats.metrics.samples import Classes
from discordant.tasks.align.costs import read_costs
from discordant.tasks.align.labels import Vocabulary, find_positive
from discordant.tasks.align.models import AlignedModels
from discordant.tasks.io.cache import Cache
from discordant.tasks.read.load import FrameSource
from discordant.tasks.read.table import Source


def read_classes(
    cache: Cache, options: ScoringOptions, costs: Source | FrameSource | None, aligned: AlignedModels
) -> tuple[Classes, dict[str, str]]:
    """Return the classes, and the digest of the table of costs if there is one."""
    if costs is None:
        return choose_classes(options, aligned, None), {}
    table, content = read_costs(cache, costs, options, aligned.index)
    return choose_classes(options, aligned, table), {costs.shown: content}


def choose_classes(options: ScoringOptions, aligned: AlignedModels, costs: Floats | None) -> Classes:
    """Return what the user has said about the classes, and refuse a metric that needs more."""
    vocabulary, classes = aligned.index.vocabulary, Classes()
    if vocabulary.classes:
        scale = scale_places(options.scale, vocabulary) if options.scale else None
        positive = None if aligned.index.has_tags else find_positive(vocabulary, options.positive)
        unused = len({*aligned.index.named_tags} - {*vocabulary.classes})
        classes = Classes(len(vocabulary.classes), positive, scale, len(options.scale), costs, unused)
    for metric in aligned.metrics:
        if metric.needs.setting and getattr(classes, metric.needs.setting) is None:
            raise InputError(
                f"the metric {metric.name} needs {flag(metric.needs.setting)}.",
                f"The truth's classes are {listed(vocabulary.classes)}.",
            )
    return classes


def scale_places(scale: Sequence[str], vocabulary: Vocabulary) -> Ints:
    """Return each class's place on the declared scale."""
    grades, classes = Vocabulary([vocabulary.spell(grade) for grade in scale]), vocabulary.classes
    if len(set(grades.classes)) < max(len(scale), 2):
        raise InputError(f"--scale needs two or more different grades, but it is {listed(scale)}.")
    unplaced = [name for name in classes if grades.code(name) is None]
    if unplaced:
        raise InputError(
            f"--scale lacks {listed(unplaced)}.", f"List every class, in order; it has {listed(scale, most=20)}."
        )
    return np.array([grades.code(name) for name in classes])
