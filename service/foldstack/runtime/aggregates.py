"""Aggregates over windows of a related table whose rows are sorted by key, and then by time.

A result depends on no row after its window, not even in its last bit, and on no other key's rows.
"""

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.runtime.compiled import INDICES, INTEGER, VECTOR, given, helper, kernel

STATISTICS = ("known", "sum", "mean", "std", "min", "max", "trend")
_BLOCK, _SHORT_RUN = 8, 24
Moments = tuple[float, float, float, float, float, float, float, float, float]
"""A count; the values' sum, mean, squared deviations, minimum and maximum; the times' mean and
squared deviations; and the products of both deviations."""
_NONE: Moments = 0.0, 0.0, 0.0, 0.0, np.inf, -np.inf, 0.0, 0.0, 0.0


@helper
def _sort_by(times: Vector, rows: Integers) -> None:
    for at in range(1, len(rows)):
        if times[rows[at]] < times[rows[at - 1]]:
            order = np.argsort(times[rows], kind="mergesort")
            for place, row in enumerate(rows[order]):
                rows[place] = row
            return


@kernel(INDICES, VECTOR, INTEGER)
def sorted_rows(keys: Integers, times: Vector, key_count: int) -> tuple[Integers, Integers]:
    """Order the rows whose key is not negative. Key k gets the rows from bound k + 1 to k + 2."""
    bounds = np.zeros(key_count + 3, np.int64)
    for key in keys:
        bounds[key + 3] += key >= 0
    for at in range(1, len(bounds)):
        bounds[at] += bounds[at - 1]
    order = np.empty(bounds[-1], np.int64)
    for row, key in enumerate(keys):
        if key >= 0:
            order[bounds[key + 2]] = row
            bounds[key + 2] += 1
    for key in range(key_count):
        _sort_by(times, order[bounds[key + 1] : bounds[key + 2]])
    return order, bounds[:-1]


@kernel(VECTOR, INDICES, INDICES, VECTOR)
def first_from(times: Vector, firsts: Integers, stops: Integers, moments: Vector) -> Integers:
    """Find in each range the first row that is at or after a moment."""
    found = np.empty(len(moments), np.int64)
    for at, moment in enumerate(moments):
        low, high = firsts[at], stops[at]
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if times[middle] < moment else (low, middle)
        found[at] = low
    return found


@helper
def _merged(a: Moments, b: Moments) -> Moments:
    """Combine two sets of rows as Chan, Golub and LeVeque do, which loses no digits."""
    if not (a[0] and b[0]):
        return a if a[0] else b
    count, step, wait = a[0] + b[0], b[2] - a[2], b[6] - a[6]
    share = b[0] / count
    return (
        count,
        a[1] + b[1],
        a[2] + step * share,
        a[3] + b[3] + step * step * a[0] * share,
        min(a[4], b[4]),
        max(a[5], b[5]),
        a[6] + wait * share,
        a[7] + b[7] + wait * wait * a[0] * share,
        a[8] + b[8] + step * wait * a[0] * share,
    )


@helper
def _scanned(values: Vector, times: Vector, start: int, stop: int) -> Moments:
    found = _NONE
    for row in range(start, stop):
        x = values[row]
        if not np.isnan(x):
            found = _merged(found, (1.0, x, x, 0.0, x, x, times[row] - times[0], 0.0, 0.0))
    return found


@helper
def _node(tree: Matrix, at: int) -> Moments:
    n = tree[at]
    return n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7], n[8]


@helper
def _set_node(tree: Matrix, at: int, moments: Moments) -> None:
    for field in range(len(moments)):
        tree[at, field] = moments[field]


@helper
def _segment_tree(values: Vector, times: Vector) -> Matrix:
    """Summarise each block of rows, each pair of blocks, and so on."""
    leaves = 2 ** int(np.log2(1 + 2 * (len(values) // _BLOCK)))
    tree = np.empty((2 * leaves, len(_NONE)))
    for leaf in range(leaves):
        stop = min((leaf + 1) * _BLOCK, len(values))
        _set_node(tree, leaves + leaf, _scanned(values, times, leaf * _BLOCK, stop))
    for at in range(leaves - 1, 0, -1):
        _set_node(tree, at, _merged(_node(tree, 2 * at), _node(tree, 2 * at + 1)))
    return tree


@helper
def _of_window(tree: Matrix, values: Vector, times: Vector, start: int, stop: int) -> Moments:
    low, high = -(-start // _BLOCK), stop // _BLOCK
    if low >= high:
        return _scanned(values, times, start, stop)
    left = _scanned(values, times, start, low * _BLOCK)
    right = _scanned(values, times, high * _BLOCK, stop)
    low, high = low + len(tree) // 2, high + len(tree) // 2
    while low < high:
        if low % 2:
            left = _merged(left, _node(tree, low))
        if high % 2:
            right = _merged(_node(tree, high - 1), right)
        low, high = (low + 1) // 2, high // 2
    return _merged(left, right)


@helper
def _with_ties_sorted(values: Vector, times: Vector) -> Vector:
    """Sort the values of each moment, so that the order of a table's rows changes no sum."""
    own, start = np.where(np.isnan(values), np.inf, values), 0
    for stop in range(1, len(own) + 1):
        if stop < len(own) and times[stop] == times[start]:
            continue
        gap = 1
        while gap * _SHORT_RUN < stop - start:
            gap = 3 * gap + 1
        while gap:  # Shell's sort allocates nothing, and most moments have one row or two.
            for row in range(start + gap, stop):
                while row - gap >= start and own[row - gap] > own[row]:
                    own[row], own[row - gap], row = own[row - gap], own[row], row - gap
            gap //= 3
        start = stop
    return np.where(own == np.inf, np.nan, own)


@kernel(VECTOR, VECTOR, INDICES, INDICES, given("int64", 2), INDICES)
def statistics(
    values: Vector,
    times: Vector,
    firsts: Integers,
    stops: Integers,
    starts: Integers,
    ends: Integers,
) -> Matrix:
    """Return the `STATISTICS` by window, statistic and row. Rows of one key must come together.

    A row's key has the range from `firsts` to `stops`, and its windows from `starts` to `ends`.
    """
    found = np.full((len(starts), len(STATISTICS), len(ends)), np.nan)
    own, moments, tree, built = values[:0].copy(), times[:0], np.empty((0, 0)), -1
    for at, first in enumerate(firsts):
        if first != built and ends[at] > first:
            moments, built = times[first : stops[at]], first
            own = _with_ties_sorted(values[first : stops[at]], moments)
            tree = _segment_tree(own, moments)
        for window in range(len(starts)):
            m = _of_window(tree, own, moments, starts[window, at] - first, ends[at] - first)
            line = found[window, :, at]
            line[0], line[1] = m[0], m[1]
            if m[0]:
                line[2], line[4], line[5] = m[1] / m[0], m[4], m[5]
            if m[0] > 1:
                line[3] = np.sqrt(m[3] / (m[0] - 1))
            if m[7]:
                line[6] = m[8] / m[7]
    return found


@kernel(INDICES, INDICES, INDICES)
def distinct_counts(codes: Integers, starts: Integers, ends: Integers) -> Vector:
    """Count the different codes, apart from -1, in windows of which neither end ever moves back."""
    counts = np.zeros(codes.max() + 1 if len(codes) else 0, np.int32)
    found = np.empty(len(ends))
    low, high, different = 0, 0, 0
    for at, end in enumerate(ends):
        while low < min(starts[at], high):
            code = codes[low]
            if code >= 0:
                counts[code] -= 1
                different -= counts[code] == 0
            low += 1
        low, high = starts[at], max(high, starts[at])
        while high < end:
            code = codes[high]
            if code >= 0:
                different += counts[code] == 0
                counts[code] += 1
            high += 1
        found[at] = different
    return found


@kernel(VECTOR, VECTOR, VECTOR, INDICES, INDICES)
def at_the_largest(
    values: Vector, sizes: Vector, times: Vector, firsts: Integers, ends: Integers
) -> Vector:
    """Return the value of the largest row so far. Ties go to the latest, and then to the highest.

    Neither `firsts` nor `ends` ever moves back.
    """
    found, best, row = np.full(len(ends), np.nan), -1, 0
    for at, end in enumerate(ends):
        if best < firsts[at]:
            best, row = -1, max(row, firsts[at])
        while row < end:
            if best < 0 or sizes[row] != sizes[best]:
                is_better = sizes[row] > sizes[best] if best >= 0 else not np.isnan(sizes[row])
            else:
                is_higher = values[row] > values[best] or np.isnan(values[best])
                is_better = times[row] > times[best] or is_higher
            best, row = row if is_better else best, row + 1
        if best >= 0:
            found[at] = values[best]
    return found
