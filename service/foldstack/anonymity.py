"""What a model may keep of its table: only that which several rows have in common."""

import numpy as np

from foldstack.arrays import Integers, Mask, Matrix, Vector

CROWD = 5
"""A number that fewer rows share is blurred, and an invented point stands for so many."""
_FEWEST_CASES, _SMALL_TABLE = 3, 36
_FEWEST_KEPT = 20


def crowd_among(cases: int) -> int:
    """Return how many of so many rows or groups must share a word or category for it to stay."""
    return _FEWEST_CASES - int(cases < _SMALL_TABLE)


def blurred(values: Vector) -> Vector:
    """Replace each rare number by the mean of a crowd of neighbours, which is microaggregation."""
    known = np.flatnonzero(~np.isnan(values))
    order, result = known[np.argsort(values[known], kind="stable")], values.astype(np.float64)
    result[order] = blurred_in_order(values[order])
    return result


def blurred_in_order(ordered: Vector) -> Vector:
    """Do what `blurred` does, for sorted numbers of which none is missing."""
    if not len(ordered):
        return ordered
    starts = np.arange(max(len(ordered) // CROWD, 1)) * CROWD
    sizes = np.diff(starts, append=len(ordered))
    means = np.repeat(np.add.reduceat(ordered, starts) / sizes, sizes)
    runs = np.diff(np.flatnonzero(np.diff(ordered, prepend=np.nan)), append=len(ordered))
    are_whole = (ordered == ordered.round()).all()
    return np.where(np.repeat(runs >= CROWD, runs), ordered, means.round() if are_whole else means)


def blurred_ends(values: Vector) -> tuple[float, float]:
    """Return the lowest and the highest of the blurred numbers, or zeros if there are none."""
    ordered = blurred_in_order(np.sort(values[~np.isnan(values)]))
    return (ordered.min(), ordered.max()) if len(ordered) else (0.0, 0.0)


def rounded_up(number: float) -> float:
    """Round up to two significant digits."""
    step = 10 ** (np.floor(np.log10(abs(number) or 1)) - 1)
    return float(f"{np.ceil(round(number / step, 9)) * step:.2g}")


def nearest_crowds(points: Matrix, rows: Matrix) -> Integers:
    """Return the positions of each point's nearest rows, in no order."""
    count = min(CROWD, len(rows))
    # A point's own length is the same for all rows, and so is left out.
    scores = points @ (-2 * rows.T)
    scores += (rows**2).sum(axis=1)
    return scores.argpartition(count - 1, axis=1)[:, :count]


def apart_from(
    rows: Matrix, points: Matrix, least: float, are_copies: Mask | bool = False, slack: float = 1e-9
) -> Mask:
    """Mark the points whose nearest row is at `least` so far, as a share of a whole crowd's reach.

    Distances below `slack` hardly count, since a crowd so close hides its rows anyway.
    In a tiny table every point may be near a row. The least near are then marked.
    """
    crowds = nearest_crowds(points, rows).T
    distances = np.array([np.linalg.norm(points - rows[each], axis=1) for each in crowds]) + slack
    ratios = np.where(are_copies, 0, distances.min(axis=0) / distances.max(axis=0))
    enough = min(_FEWEST_KEPT, -(-len(points) // 2))
    return ratios >= min(least, np.sort(ratios)[-enough])
