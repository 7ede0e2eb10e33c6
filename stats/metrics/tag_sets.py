"""Each sample's set of tags, one set after another, so that a long one costs only its own length."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from discordant.stats.arrays import Bools, Ints, spans
from discordant.stats.caching import cached_property


@dataclass(frozen=True)
class TagSets:
    """A set of tags for each sample."""

    sizes: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # each sample's number of tags
    codes: Ints = field(default_factory=lambda: np.zeros(0, np.int16))  # ascending within a sample

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, rows: Ints | slice) -> "TagSets":
        sizes = self.sizes[rows]
        return TagSets(sizes, self.codes[places_of(self.starts[rows], sizes)])

    @cached_property
    def starts(self) -> Ints:
        starts: Ints = np.cumsum(self.sizes) - self.sizes
        return starts

    @cached_property
    def rows(self) -> Ints:
        """Return the sample of each code."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def where(self, kept: Bools) -> "TagSets":
        """Keep the codes that are flagged."""
        return TagSets(np.bincount(self.rows[kept], minlength=len(self)), self.codes[kept])

    def has(self, code: int) -> Bools:
        """Flag the samples that have this tag."""
        found = np.zeros(len(self), bool)
        found[self.rows[self.codes == code]] = True
        return found

    def shared_with(self, other: "TagSets") -> "TagSets":
        """Return each sample's tags that it has in `other` too."""
        width = 1 + int(max(self.codes.max(initial=0), other.codes.max(initial=0)))
        ours, theirs = (sets.rows * width + sets.codes for sets in (self, other))
        return self.where(np.append(theirs, -1)[np.searchsorted(theirs, ours)] == ours)

    def padded(self, width: int, dtype: str) -> Iterator[Ints]:
        """Yield rows of `width` codes, with -1 after a sample's last, a few rows at a time."""
        for rows in spans(len(self), 16 * width):
            sets = self[rows]
            table = np.full((len(sets), width), -1, dtype)
            table[sets.rows, np.arange(len(sets.codes)) - sets.starts[sets.rows]] = sets.codes
            yield table


def places_of(starts: Ints, sizes: Ints) -> Ints:
    """Return the ranges that have these starts and sizes, one after another."""
    places: Ints = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    return places
