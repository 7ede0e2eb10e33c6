"""Counts and sums of powers of differences, for all pairs of models at once. Those of separate samples add up."""

import numpy as np

from discordant.stats.arrays import Array, Floats, Ints

WORDS_AT_ONCE = 12_000  # of each binary digit, so that all of them stay in the processor's cache
COLUMNS_AT_ONCE = 2_048  # so that their powers stay in the processor's cache


def pack(flags: Array) -> Array:
    """Return one bit per sample, in 64-bit words; the last word is padded with zeros."""
    packed = np.zeros(-(-len(flags) // 64) * 8, np.uint8)
    packed[: -(-len(flags) // 8)] = np.packbits(flags.astype(bool, copy=False))
    return packed.view(np.uint64)


def pack_codes(codes: Array, bits: int) -> Array:
    """Return each binary digit of `codes`, packed: bits × words."""
    unsigned = codes.view(f"u{codes.itemsize}")  # a signed type cannot hold the mask of its own top digit
    return np.stack([pack((unsigned & (1 << bit)) != 0) for bit in range(max(bits, 1))])


def count_both(words: Array) -> Ints:
    """Count, for each two rows of packed flags, the samples at which both are set."""
    counts = np.zeros((len(words), len(words)), np.int64)
    for row in range(len(words)):
        counts[row, row:] = counts[row:, row] = np.bitwise_count(words[row] & words[row:]).sum(axis=1)
    return counts


def count_unequal(planes: Array) -> Ints:
    """Count, for each two models of `planes` (models × bits × words), the samples at which their codes differ."""
    counts = np.zeros((len(planes), len(planes)), np.int64)
    by_bit = np.ascontiguousarray(planes.swapaxes(0, 1))
    together = max(1, WORDS_AT_ONCE // planes.shape[2])
    for start in range(1, len(planes), together):
        others = by_bit[:, start : start + together]
        stop = start + others.shape[1]
        for row in range(stop - 1):
            differ = by_bit[0, row] ^ others[0]
            for bit in range(1, len(by_bit)):
                differ |= by_bit[bit, row] ^ others[bit]
            counts[row, start:stop] = counts[start:stop, row] = np.bitwise_count(differ).sum(axis=1, dtype=np.int32)
    return counts


def squared_distances(values: Floats, gram: Floats | None = None) -> Floats:
    """Return Σ(x − y)² for each two rows, from their Gram matrix."""
    gram = values @ values.T if gram is None else gram
    scale = np.diag(gram)[:, None] + np.diag(gram)[None, :]
    distances: Floats = scale - 2 * gram
    # For near-identical rows the subtraction above cancels, and leaves only rounding.
    for a, b in zip(*np.nonzero(np.triu(distances < 1e-6 * scale, 1)), strict=True):
        distances[a, b] = distances[b, a] = np.sum((values[a] - values[b]) ** 2)
    np.fill_diagonal(distances, 0)
    return distances


def higher_powers(values: Floats, a: Ints, b: Ints, distances: Floats) -> tuple[Floats, Floats]:
    """Return Σ(x − y)³ and Σ(x − y)⁴ for rows `a` and `b`, whose Σ(x − y)² are `distances`."""
    cubes, fourths = np.zeros((2, len(a)))
    one_by_one = distances > 0
    if len(a) > 2 * len(values):  # then matrix products are quicker
        products = np.zeros((3, len(values), len(values)), values.dtype)
        for start in range(0, values.shape[1], COLUMNS_AT_ONCE):
            some = np.ascontiguousarray(values[:, start : start + COLUMNS_AT_ONCE])
            squares = some * some
            products += squares @ some.T, (squares * some) @ some.T, squares @ squares.T
        two_one, three_one, two_two = products
        cubes = two_one[a, a] - two_one[b, b] - 3 * (two_one[a, b] - two_one[b, a])
        fourths = two_two[a, a] + two_two[b, b] - 4 * (three_one[a, b] + three_one[b, a]) + 6 * two_two[a, b]
        cubes[~one_by_one] = fourths[~one_by_one] = 0
        # Where that cancels, it leaves rounding.
        one_by_one &= fourths < 8 * np.finfo(values.dtype).eps ** 0.5 * (two_two[a, a] + two_two[b, b])
    for pair in np.flatnonzero(one_by_one):
        gaps = values[a[pair]] - values[b[pair]]
        squared = gaps * gaps
        cubes[pair], fourths[pair] = squared @ gaps, squared @ squared
    return cubes, fourths


def fourth_norms(values: Floats) -> Floats:
    """Return (Σx⁴)^¼ for each row. That of two rows' difference is at most their sum, by Minkowski's inequality."""
    return np.array([float(np.einsum("g,g", *[row * row] * 2)) ** 0.25 for row in values])


def count_differing(values: Array, a: Ints, b: Ints, cap: int) -> Ints:
    """Return the columns in which rows `a` and `b` differ, counted no further than `cap`."""
    counts = np.zeros(len(a), np.int64)
    for start in range(0, values.shape[1], 128):
        columns, open_pairs = values[:, start : start + 128], np.flatnonzero(counts < cap)
        if not len(open_pairs):
            break
        for some in np.array_split(open_pairs, 1 + len(open_pairs) // 4096):
            counts[some] += np.count_nonzero(columns[a[some]] != columns[b[some]], axis=1)
    return np.minimum(counts, cap)
