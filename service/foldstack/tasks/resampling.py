"""The bootstrap's draws, shared by every entry of a report so that differences are paired."""

from copy import copy

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector

_MOST_BLOCKS = 2000


class Resamples:
    """Counts how often each block of rows is drawn. Column 0 is the original sample.

    A block is a row, or a whole group. Past 2,000 of them they are dealt at random into 2,000
    blocks, which are as independent as their rows and keep the draws small.
    """

    def __init__(
        self,
        row_count: int,
        draws: int,
        groups: Integers | None = None,
        weights: Vector | None = None,
    ) -> None:
        self.row_weights = np.ones(row_count) if weights is None else weights / weights.mean()
        random = np.random.default_rng(0)
        units = (
            np.arange(row_count) if groups is None else np.unique(groups, return_inverse=True)[1]
        )
        count = int(units.max(initial=0)) + 1
        self.blocks = min(count, _MOST_BLOCKS)
        self.block_of_row = (random.permutation(count) % self.blocks)[units]
        self.counts = np.ones((self.blocks, 1 + draws))
        for draw in range(1, 1 + draws):
            drawn = random.integers(self.blocks, size=self.blocks)
            self.counts[:, draw] = np.bincount(drawn, minlength=self.blocks)
        block_weights = np.bincount(self.block_of_row, self.row_weights).astype(np.float64)
        self.effective_blocks = effective_count(block_weights)
        self.sizes = self.total(np.ones(row_count))

    @classmethod
    def of_parts(cls, parts: Integers, weights: Vector | None) -> "Resamples":
        """Return one "resample" for each part, which has that part's rows and no others."""
        made = cls(len(parts), 0, parts, weights)
        made.counts = np.hstack([made.counts, np.eye(made.blocks)])
        made.sizes = made.total(np.ones(len(parts)))
        return made

    def of_rows(self, chosen: Integers) -> "Resamples":
        """Return the same draws for some of the rows."""
        own = copy(self)
        own.row_weights, own.block_of_row = self.row_weights[chosen], self.block_of_row[chosen]
        own.sizes = own.total(np.ones(len(chosen)))
        return own

    def total(self, values: Vector) -> Vector:
        """Return the weighted sum of the values in each resample."""
        return np.bincount(self.block_of_row, values * self.row_weights, self.blocks) @ self.counts

    def mean(self, values: Vector) -> Vector:
        return self.total(values) / self.sizes

    def totals_by(self, keys: Integers, key_count: int, values: np.ndarray | None = None) -> Matrix:
        """Return, for each key, the weighted sum of its rows' values (or 1s) in each resample."""
        values = self.row_weights if values is None else self.row_weights * values
        by_block = np.bincount(
            keys * self.blocks + self.block_of_row, values, key_count * self.blocks
        )
        return by_block.reshape(key_count, self.blocks) @ self.counts


def effective_count(weights: Vector) -> float:
    """Return Kish's effective sample size: how many rows of equal weight tell as much."""
    return float(weights.sum() ** 2 / ((weights**2).sum() or 1))


def conformal_quantiles(
    values: Vector, weights: Vector, levels: Vector, floor: float | None = None
) -> Vector:
    """Return quantiles such that a new value is below the k-th of n with chance k / (n + 1).

    Levels below that of the first value give that value, or approach the `floor` if there is one.
    """
    order = np.argsort(values)
    own, newcomer = weights[order], weights.sum() / effective_count(weights)
    shares = (np.cumsum(own) + (newcomer - own) / 2) / (own.sum() + newcomer)
    ends = values[order[0]] if floor is None else floor
    return np.interp(levels, np.append(0, shares), np.append(ends, values[order]))
