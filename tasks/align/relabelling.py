"""Label maps that a model's answers bear out. A map is offered only if it is one to one, and no likely accident."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from discordant.configs.fields import parse_label_maps
from discordant.configs.words import listed
from discordant.stats.arrays import Floats, Ints, floats
from discordant.tasks.align.index import Index
from discordant.tasks.align.runs import AlignedRun, confusions

MOST_FLAGS = 30
SURE_Z = 4.0  # high, since the map is the best of many


@dataclass(frozen=True)
class Relabelling:
    """A label map under which a model's answers fit the truth."""

    model: str
    meanings: Mapping[str, str]
    accuracy: float  # under the map

    def advice(self) -> str:
        """Return the whole map as flags, or else as a setting. Part of it would give a wrong result."""
        if len(self.meanings) > MOST_FLAGS:
            pairs = listed((f"{answer} for {meaning}" for answer, meaning in self.meanings.items()), most=3)
            return f"a label_map in the settings for all {len(self.meanings):,} answers (it says {pairs})"
        entries = [f"{self.model}:{answer}={meaning}" for answer, meaning in self.meanings.items()]
        if parse_label_maps(entries) == {self.model: self.meanings}:
            return " ".join(shlex.quote(f"--label-map={entry}") for entry in entries)
        pairs = ", ".join(f"{json.dumps(answer)} = {json.dumps(meaning)}" for answer, meaning in self.meanings.items())
        return f"the setting label_map = {{ {json.dumps(self.model)} = {{ {pairs} }} }}"

    def warning(self) -> str:
        """Return the warning that the model's classes seem mixed up."""
        return (
            f"{self.model} seems to have its classes mixed up: it would be {self.accuracy:.1%} right if "
            f"{len(self.meanings):,} of its answers meant other classes. If they do, use {self.advice()}"
        )


def find_permutation(run: AlignedRun, classes: Sequence[str]) -> Relabelling | None:
    """Find a swap of valid answers under which the model is far better, as if it numbered its classes otherwise."""
    if run.labels.mapped:  # a second map would replace the user's, and not follow it
        return None
    right, given = floats(run.hits()), floats(run.answer_counts()[: len(classes)])
    if not (mostly_wrong := 2 * right < given).any():
        return None
    cells, members = confusions(run.entry)
    truth, answer = np.divmod(cells, len(classes) + 1)
    suspect = np.append(mostly_wrong, False)[answer]
    support = np.bincount(truth, members, len(classes))
    meanings = _likeliest(truth[suspect], answer[suspect], members[suspect] / support[truth[suspect]])
    meanings = {code: meaning for code, meaning in meanings.items() if code != meaning}
    if len(classes) == 2 and meanings:  # where a class is rare, just one of the two answers is mostly wrong
        meanings = {0: 1, 1: 0}
    while strays := meanings.keys() - set(meanings.values()):  # what is left is swapped among itself
        meanings = {code: meaning for code, meaning in meanings.items() if code not in strays}
    if not meanings:
        return None
    lookup = np.arange(len(classes) + 1)
    lookup[list(meanings)] = list(meanings.values())
    gained = members[(lookup[answer] == truth) & (answer != truth)].sum()
    lost, swapped = right[list(meanings)].sum(), given[list(meanings)].sum()
    chance = sum(given[code] * support[meaning] for code, meaning in meanings.items()) / members.sum()
    if 2 * gained <= swapped or gained - lost < SURE_Z * np.sqrt(gained + lost):
        return None
    if gained - chance < SURE_Z * np.sqrt(chance * (1 - chance / swapped)) / 2:
        return None
    names = {classes[code]: classes[meaning] for code, meaning in sorted(meanings.items())}
    return Relabelling(run.model_table.model, names, float((right.sum() + gained - lost) / members.sum()))


def find_translation(run: AlignedRun, index: Index) -> Relabelling | None:
    """Find what the answers of a model with another encoding mean, if the data leave no doubt."""
    classes = index.classes
    if run.labels.mapped or len(classes) < 2:
        return None
    names = [*classes, "", *run.labels.unknown_labels]
    cells, members = confusions(run.entry, every_answer=True)
    answered = cells % len(names) != len(classes)
    (truth, answer), members = np.divmod(cells[answered], len(names)), members[answered]
    support, given = np.bincount(truth, members, len(classes)), np.bincount(answer, members, len(names))
    meanings = _likeliest(truth, answer, members / support[truth])
    if len(meanings) > len(classes):  # the rarest answers are then merely invalid
        meanings = {code: meanings[code] for code in sorted(meanings, key=lambda code: -given[code])[: len(classes)]}

    def hits() -> int:
        return int(members[np.array([meanings.get(code, -1) for code in answer.tolist()]) == truth].sum())

    chance = sum(given[code] * support[meaning] for code, meaning in meanings.items()) / members.sum()
    beyond_chance = hits() - chance > 2 * np.sqrt(chance * max(1 - chance / members.sum(), 0))
    if not beyond_chance or len(set(meanings.values())) < len(meanings):
        unused, invalid = np.flatnonzero(given[: len(classes)] == 0), np.flatnonzero(given[len(classes) :])
        if len(unused) != 1 or len(invalid) != 1 or meanings.get(len(classes) + int(invalid[0])) != unused[0]:
            return None
        meanings = {code: code for code in range(len(classes))} | {len(classes) + int(invalid[0]): int(unused[0])}
    changes = {names[code]: classes[meaning] for code, meaning in sorted(meanings.items()) if code != meaning}
    return Relabelling(run.model_table.model, changes, hits() / index.size) if changes else None


def _likeliest(truth: Ints, answer: Ints, rate: Floats) -> dict[int, int]:
    """Return for each answer the class that draws it most readily. By counts, a large class would get them all."""
    order = np.lexsort((-rate, answer))
    _, firsts = np.unique(answer[order], return_index=True)
    return dict(zip(answer[order[firsts]].tolist(), truth[order[firsts]].tolist(), strict=True))
