"""The slices that are searched: values of columns, their crosses, and words. No outcome has a say in them.

So their number is known beforehand, and Bonferroni's bound over it holds however the search goes about its work.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from discordant.stats.arrays import Floats, Ints, floats
from discordant.stats.caching import cached_property

FEWEST_SAMPLES = 20  # of a slice
MOST_CROSSED = 3
MOST_CELLS = 2**18  # of a cross; one with more is not searched
BLOCK_CELLS = 40  # columns with no more joint values than this are counted together
WORDS = -1  # stands for the words, where a column's number would

Columns = tuple[int, ...]


@dataclass(frozen=True)
class SliceRule:
    """A slice: the samples that have these values in these columns."""

    columns: Columns
    values: tuple[int, ...]


@dataclass(frozen=True)
class Candidates:
    """Each sample's value in each column, and each word's samples."""

    samples: int
    codes: Sequence[Ints]  # by column. A code equal to the column's size is a value too rare to search
    sizes: Sequence[int]
    word_rows: Ints  # the samples of the first word, then those of the second, and so on
    word_starts: Ints  # one more than there are words

    def rows(self, rule: SliceRule) -> Ints:
        """Return the samples of a slice."""
        if rule.columns == (WORDS,):
            return self.word_rows[self.word_starts[rule.values[0]] : self.word_starts[rule.values[0] + 1]]
        pairs = zip(rule.columns, rule.values, strict=True)
        return np.flatnonzero(np.all([self.codes[column] == value for column, value in pairs], axis=0))

    @property
    def count(self) -> int:
        """At most how many slices there are."""
        return self._slices((WORDS,)) + sum(map(self._slices, self._crosses(range(len(self.sizes)))))

    def multiplier(self, columns: Columns) -> int:
        """Return by what a slice's p-value is multiplied, which is least for the simplest.

        α is split evenly over the kinds of slice, then over the crosses of a kind, and then over a cross's slices.
        """
        return len(self._kinds) * self._kinds[WORDS if columns == (WORDS,) else len(columns)] * self._slices(columns)

    @cached_property
    def _kinds(self) -> Counter[int]:
        """The crosses of each number of columns. The words are one more."""
        return Counter(map(len, self._crosses(range(len(self.sizes))))) + Counter(
            {WORDS: int(len(self.word_starts) > 1)}
        )

    def _slices(self, columns: Columns) -> int:
        if columns == (WORDS,):
            return len(self.word_starts) - 1
        return min(math.prod(self.sizes[column] for column in columns), self.samples // FEWEST_SAMPLES)

    def sums(self, values: Sequence[Floats]) -> Iterator[tuple[Columns, Floats]]:
        """Yield each cross with the sums of `values` over its slices, which have an axis for each of its columns."""
        if len(self.word_starts) > 1:
            words = np.split(self.word_rows, self.word_starts[1:-1])
            yield (WORDS,), floats([[column.take(rows).sum() for rows in words] for column in values])
        # One count over three blocks serves every cross of their columns, which saves nine passes in ten.
        seen = set[Columns]()
        for count in range(min(MOST_CROSSED, len(self._blocks)), 0, -1):
            for blocks in combinations(self._blocks, count):
                together = [column for columns, _ in blocks for column in columns]
                crosses = [columns for columns in self._crosses(together) if columns not in seen]
                seen.update(crosses)
                if crosses and self._cells(together) <= MOST_CELLS:
                    table = self._table(together, blocks, values)
                    yield from ((columns, self._margin(table, together, columns)) for columns in crosses)
                else:
                    for columns in crosses:
                        table = self._table(columns, [([column], self.codes[column]) for column in columns], values)
                        yield columns, self._margin(table, columns, columns)

    def _crosses(self, columns: Sequence[int]) -> Iterator[Columns]:
        for count in range(1, MOST_CROSSED + 1):
            for cross in combinations(columns, count):
                if self._cells(cross) <= MOST_CELLS:
                    yield cross

    @cached_property
    def _blocks(self) -> list[tuple[list[int], Ints]]:
        """Neighbouring columns, with each sample's joint value in them."""
        blocks: list[tuple[list[int], Ints]] = []
        for column, codes in enumerate(self.codes):
            if blocks and self._cells([*blocks[-1][0], column]) <= BLOCK_CELLS:
                columns, joint = blocks.pop()
                blocks.append(([*columns, column], joint * self._cells([column]) + codes))
            else:
                blocks.append(([column], codes))
        return blocks

    def _cells(self, columns: Sequence[int]) -> int:
        return math.prod(self.sizes[column] + 1 for column in columns)

    def _table(
        self, columns: Sequence[int], blocks: Sequence[tuple[list[int], Ints]], values: Sequence[Floats]
    ) -> Floats:
        cell = np.zeros(self.samples, np.int32)
        for members, joint in blocks:
            cell *= self._cells(members)
            cell += joint
        places = cell.astype(np.intp)
        table = floats([np.bincount(places, column, self._cells(columns)) for column in values])
        return table.reshape(len(values), *(self.sizes[column] + 1 for column in columns))

    def _margin(self, table: Floats, together: Sequence[int], columns: Columns) -> Floats:
        others = tuple(1 + place for place, column in enumerate(together) if column not in columns)
        margin: Floats = table.sum(axis=others)
        return margin[:, *(slice(self.sizes[column]) for column in columns)]
