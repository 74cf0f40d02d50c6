"""A faster way through small trees for many rows: test every split on every row, 32 at a time.

Each feature is reduced to a byte, its rank among the thresholds, and each row's place in a tree is
a byte too. A split then moves the rows in one place whose byte lies in a range to a new place,
which is a few vector instructions with no branch and no scattered read.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Mask, Matrix, Vector
from foldstack.runtime.compiled import INDICES, INTEGER, MATRIX, OUTPUT, VECTOR, given, kernel

MOST_LEAVES = 256
OTHER_CATEGORY = 63
_RANKS = 254  # Thresholds per byte. A feature with more has several bytes; 255 is "missing".
_BLOCK = 1024


def count_moves(nodes: NDArray[np.uint64], categorical: Mask) -> int:
    """A split on a number is one move, and one on a category has a move for each run of codes."""
    slots = (nodes[:, 1] & np.uint64(0xFFFFFFFF)).astype(np.int64)
    sets = nodes[(slots > 0) & categorical[(slots - 1) // 2], 0]
    runs = np.bitwise_count(sets & ~(sets << np.uint64(1))).sum()
    return int(np.count_nonzero(slots)) - len(sets) + int(runs)


def ranked_tests(slots: Integers, tests: NDArray[Any]) -> tuple[Integers, Any, Integers, Integers]:
    """Sort the distinct tests by slot. Return each slot with its range of them, and those tests.

    Then follow, for each of the given tests, its slot's line and its rank within that range.
    """
    order = np.lexsort((tests, slots))
    slots, tests, is_new = slots[order], tests[order], np.ones(len(order), bool)
    is_new[1:] = (slots[1:] != slots[:-1]) | (tests[1:] != tests[:-1])
    owners, starts, counts = np.unique(slots[is_new], return_index=True, return_counts=True)
    lines, ranks = np.empty((2, len(order)), np.int64)
    lines[order] = own = np.searchsorted(owners, slots)
    ranks[order] = np.cumsum(is_new) - 1 - starts[own]
    return np.column_stack([owners, starts, counts]), tests[is_new], lines, ranks


class Sweep:
    def __init__(
        self,
        nodes: NDArray[np.uint64],
        roots: Integers,
        values: Matrix,
        outputs: Integers,
        categorical: Mask,
    ) -> None:
        slots = (nodes[:, 1] & np.uint64(0xFFFFFFFF)).astype(np.int64)
        features, thresholds = (slots - 1) // 2, nodes[:, 0].view(np.float64)
        numeric = np.flatnonzero((slots > 0) & ~categorical[features])
        ranks, cut_counts = np.zeros(len(nodes), np.int64), np.zeros(len(categorical), np.int64)
        owners, cuts, _, ranks[numeric] = ranked_tests(features[numeric], thresholds[numeric])
        cut_counts[owners[:, 0]] = owners[:, 2]
        cut_starts = np.concatenate([[0], np.cumsum(cut_counts)])
        byte_counts = np.where(categorical, 1, -(-cut_counts // _RANKS))
        byte_starts = np.concatenate([[0], np.cumsum(byte_counts)])

        ranges = count_moves(nodes, categorical)
        moves, move_starts, leaves = _plan(nodes, roots, ranks, byte_starts, categorical, ranges)
        leaf_starts = (roots + np.arange(len(roots))) // 2
        self._arrays = (
            *(cuts, cut_starts, byte_starts, categorical),
            *(moves, move_starts, values, leaves, leaf_starts, outputs),
        )

    def add_scores(self, rows: Matrix, scores: Matrix) -> None:
        _sweep(rows, *self._arrays, scores)


@kernel(given("uint64", 2), INDICES, INDICES, INDICES, given("boolean", 1), INTEGER)
def _plan(
    nodes: NDArray[np.uint64],
    roots: Integers,
    ranks: Integers,
    byte_starts: Integers,
    categorical: Mask,
    ranges: int,
) -> tuple[NDArray[np.int32], Integers, Integers]:
    """List the moves as (byte, from place, to place, range start, range length - 1)."""
    moves = np.empty((ranges, 5), np.int32)
    move_starts = np.zeros(len(roots), np.int64)
    leaves = np.empty((len(nodes) + len(roots) - 1) // 2, np.int64)
    places = np.zeros(len(nodes), np.int64)
    move = 0
    for tree in range(len(roots) - 1):
        newest = 0
        for node in range(roots[tree], roots[tree + 1]):
            word, place = np.int64(nodes[node, 1]), places[node]
            child, slot = int(word >> 32), int(word & 0xFFFFFFFF)
            if slot == 0:
                leaves[(roots[tree] + tree) // 2 + place] = nodes[node, 0]
                continue
            newest += 1
            places[child], places[child + 1] = place, newest
            feature, missing_right = divmod(slot - 1, 2)
            if categorical[feature]:
                codes, previous = np.int64(nodes[node, 0]), np.int64(0)
                for code in range(OTHER_CATEGORY + 1):
                    present = (codes >> code) & 1
                    if present and previous:
                        moves[move - 1, 4] += 1
                    elif present:
                        for at, entry in enumerate((byte_starts[feature], place, newest, code, 0)):
                            moves[move, at] = entry
                        move += 1
                    previous = present
            else:
                extra, rank = divmod(ranks[node], _RANKS)
                byte, length = byte_starts[feature] + extra, _RANKS + missing_right - rank - 1
                for at, entry in enumerate((byte, place, newest, rank + 1, length)):
                    moves[move, at] = entry
                move += 1
        move_starts[tree + 1] = move
    return moves, move_starts, leaves


@kernel(
    *(MATRIX, VECTOR, INDICES, INDICES, given("boolean", 1)),
    *(given("int32", 2), INDICES, MATRIX, INDICES, INDICES, INDICES, OUTPUT),
)
def _sweep(
    rows: Matrix,
    cuts: Vector,
    cut_starts: Integers,
    byte_starts: Integers,
    categorical: Mask,
    moves: NDArray[np.int32],
    move_starts: Integers,
    values: Matrix,
    leaves: Integers,
    leaf_starts: Integers,
    outputs: Integers,
    scores: Matrix,
) -> None:
    tallest = min(_BLOCK, len(rows))
    table = np.zeros((byte_starts[-1], (tallest + 127) // 128 * 128), np.uint8)
    places = np.empty(_BLOCK, np.uint8)
    sums = np.empty((scores.shape[1], tallest))
    leaf_values = np.empty(MOST_LEAVES)
    for first in range(0, len(rows), _BLOCK):
        height = min(_BLOCK, len(rows) - first)
        padded = (height + 127) // 128 * 128  # Whole vectors, with no slow remainder.
        for feature in range(len(categorical)):
            first_byte, last_byte = byte_starts[feature], byte_starts[feature + 1]
            start, stop = cut_starts[feature], cut_starts[feature + 1]
            for row in range(height if last_byte > first_byte else 0):
                x = rows[first + row, feature]
                if categorical[feature]:
                    table[first_byte, row] = x if 0 <= x < OTHER_CATEGORY else OTHER_CATEGORY
                    continue
                low, span = start, stop - start
                while span > 1:
                    half = span >> 1
                    low += half * (cuts[np.uint64(low + half - 1)] < x)
                    span -= half
                rank = low - start + (cuts[np.uint64(low)] < x)
                for byte in range(first_byte, last_byte):
                    table[byte, row] = 255 if np.isnan(x) else min(max(rank, 0), _RANKS)
                    rank -= _RANKS
        sums[:] = 0
        for tree in range(len(outputs)):
            places[:padded] = 0
            for move in range(move_starts[tree], move_starts[tree + 1]):
                line = np.uint64(moves[move, 0])
                old, new = np.uint8(moves[move, 1]), np.uint8(moves[move, 2])
                lowest, length = np.uint8(moves[move, 3]), np.uint8(moves[move, 4])
                for row in range(padded):
                    moving = (places[row] == old) & (np.uint8(table[line, row] - lowest) <= length)
                    places[row] = max(places[row], np.uint8(new * moving))
            lines = leaves[leaf_starts[tree] : leaf_starts[tree + 1]]
            for column in range(values.shape[1]):
                for leaf in range(len(lines)):
                    leaf_values[leaf] = values[np.uint64(lines[leaf]), column]
                output = np.uint64(outputs[tree] + column)
                for row in range(height):
                    sums[output, row] += leaf_values[places[row]]
        for row in range(height):
            for column in range(scores.shape[1]):
                scores[first + row, column] = sums[column, row]
