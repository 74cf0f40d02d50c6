"""Shapley values of a whole stack, in the user's own columns.

A walk turns a background row into the explained row one column at a time, and credits each column
with the change that it makes. So the credits add up exactly, whatever the stack is made of. Each
background row has an order of its own, which it walks forwards and backwards.
"""

import math
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Encoded, Integers, Matrix, Vector, concatenated
from foldstack.cancellation import checkpoint
from foldstack.errors import TooLarge
from foldstack.model.predictor import Predictor
from foldstack.settings import Limits

_AIMED_ERROR, _WALKED_TWICE, _MOST_ROUNDS = 0.04, 12, 10
_CELLS_AT_ONCE = 1_000_000
_STEPS_FOR_IMPORTANCE, _CELLS_FOR_IMPORTANCE = 8000, 20_000_000
_MOST_PARTNERS, _FEWEST_ROWS = 8, 2


@dataclass
class Explained:
    labels: list[str | None]
    """The class whose probability is explained. None for regression."""
    bases: Vector
    values: Vector
    contributions: Matrix
    """A column for each of the encoder's."""


def check_cost(predictor: Predictor, rows: int, limits: Limits) -> None:
    columns, most = len(predictor.encoder.names), limits.max_explained_cells
    if rows * columns > most:
        raise TooLarge(
            f"{rows:,} rows of {columns:,} columns are more than the {most:,} cells that are "
            f"explained at once (FOLDSTACK_MAX_EXPLAINED_CELLS). Send at most {most // columns:,}."
        )


class Explainer:
    """Where a model has a second stack for known rows, each row is explained by its own stack.

    All rows have one base, and the column that chose the stack is credited with any difference.
    """

    def __init__(self, predictor: Predictor, threads: Executor | None = None) -> None:
        self._predictor, self._threads = predictor, threads
        self._background, self._texts = predictor.required_sample().background
        # Known groups come again after launch, and the training period does not.
        self._expects_known_rows = any(e.rows == "known_groups" for e in predictor.spec.expected)
        validation, names = predictor.spec.validation, predictor.encoder.names
        gate = validation.group_column or validation.time_column
        self._gate = names.index(gate) if gate in names else 0
        widths = predictor.encoder.widths
        self._column_of_input = np.repeat(np.arange(len(widths)), widths)
        self._first_inputs = np.array(predictor.encoder.first_inputs)

    def explain(self, encoded: Encoded, label: str | None = None) -> Explained:
        """Each row is walked alone, so that its values do not depend on the others."""
        background = self._predictor.required_sample().background
        rows, self._texts = concatenated(
            [encoded], self._predictor.encoder.text_inputs, background.texts
        )
        outputs = self._predictor.score(Encoded(rows, self._texts), self._threads).outputs
        places, labels = self._predictor.target.explained(outputs, label)
        contributions = np.empty((len(rows), len(self._first_inputs)))
        self._use_stack(self._expects_known_rows)
        bases = self._starts.mean(axis=0)[places]
        known = self._predictor.stack.knows(self._predictor.settled(Encoded(rows, self._texts)))
        for is_known in np.unique(known):
            if is_known != self._is_known:
                self._use_stack(is_known)
            for at in np.flatnonzero(known == is_known):
                contributions[at] = self._shapley_values(rows[at], places[at])
                if is_known != self._expects_known_rows:
                    contributions[at, self._gate] += self._starts[:, places[at]].mean() - bases[at]
        return Explained(labels, bases, outputs[np.arange(len(rows)), places], contributions)

    def importance(self) -> dict[str, float]:
        """Return each column's share of the absolute contributions to the background rows."""
        (count, width), names = self._background.shape, self._predictor.encoder.names
        self._use_stack(self._expects_known_rows)
        steps = 2 * len(names)
        each = int(np.clip(_STEPS_FOR_IMPORTANCE // (steps * count), 1, _MOST_PARTNERS))
        rows = self._background[: max(_FEWEST_ROWS, _CELLS_FOR_IMPORTANCE // (steps * width))]
        ends = np.repeat(np.arange(len(rows)), each)
        # Not its neighbours, which were chosen to differ from it.
        partners = (ends + np.random.default_rng(0).integers(1, max(2, count), len(ends))) % count
        places, _ = self._predictor.target.explained(self._starts[: len(rows)], None)
        credits = self._credits(rows, places, ends, partners, _orders(len(ends), len(names), 0))
        sizes = np.abs(credits.reshape(len(rows), each, -1).mean(axis=1)).mean(axis=0)
        shares = (sizes / (sizes.sum() or 1)).round(4)
        return {names[at]: float(shares[at]) for at in np.argsort(-shares, kind="stable")}

    def _shapley_values(self, row: Vector, place: int) -> Vector:
        """One round of walks is mostly enough. A few that are made twice show when it is not."""
        count, columns = len(self._background), len(self._first_inputs)

        def walked(partners: Integers, seed: int) -> Matrix:
            orders, ends = _orders(len(partners), columns, seed), np.zeros_like(partners)
            return self._credits(row[None], np.array([place]), ends, partners, orders)

        everyone, again = np.arange(count), np.arange(count)[:_WALKED_TWICE]
        first, second = np.split(walked(np.concatenate([everyone, again]), 0), [count])
        variance = ((first[again] - second) ** 2).sum(axis=1).mean() / 2 / count
        allowed = (_AIMED_ERROR * np.linalg.norm(first.mean(axis=0))) ** 2
        rounds = math.ceil(variance / max(allowed, variance / _MOST_ROUNDS)) if variance else 1
        if 2**columns <= 2 * columns * rounds and rounds > 1:
            return self._exact_values(row, place)
        more = [walked(everyone, seed) for seed in range(1, rounds)]
        return np.mean([first, *more], axis=(0, 1))

    def _exact_values(self, row: Vector, place: int) -> Vector:
        """Compute the values from every subset of the columns."""
        columns = len(self._first_inputs)
        subsets = (np.arange(2**columns)[:, None] >> np.arange(columns)) % 2 == 1
        mixed = np.where(subsets[:, None, self._column_of_input], row, self._background)
        worths = self._outputs(mixed.reshape(-1, len(row)))[:, place].reshape(len(subsets), -1)
        sizes = subsets.sum(axis=1, keepdims=True)
        ways = np.array([math.comb(columns - 1, size) for size in range(columns)])
        weights = np.where(subsets, 1, -1) / (columns * ways[sizes - subsets])
        return worths.mean(axis=1) @ weights

    def _credits(
        self, rows: Matrix, places: Integers, ends: Integers, partners: Integers, orders: Integers
    ) -> Matrix:
        """Return a line for each pair of a row (`ends`) and a background row (`partners`).

        `places` has the output that is explained for each of the rows.
        """
        finals = self._outputs(rows)[np.arange(len(rows)), places]
        ends, partners = np.tile(ends, 2), np.tile(partners, 2)
        orders = np.vstack([orders, orders[:, ::-1]])
        own, other = rows[ends], self._background[partners]
        unequal = (own != other) & ~(np.isnan(own) & np.isnan(other))
        differs = np.logical_or.reduceat(unequal, self._first_inputs, axis=1)
        # Where the two rows agree, a step changes nothing and is not scored.
        walks, steps = np.nonzero(np.take_along_axis(differs, orders, 1))
        step_of_input = orders.argsort(axis=1)[:, self._column_of_input]

        after = finals[ends[walks]]
        halfway = np.flatnonzero(np.diff(walks) == 0)
        height = 1 + _CELLS_AT_ONCE // rows.shape[1]
        for chosen in (halfway[at : at + height] for at in range(0, len(halfway), height)):
            checkpoint()
            walk = walks[chosen]
            mixed = np.where(step_of_input[walk] <= steps[chosen, None], own[walk], other[walk])
            after[chosen] = self._outputs(mixed)[np.arange(len(walk)), places[ends[walk]]]
        before = self._starts[partners[walks], places[ends[walks]]]
        before[halfway + 1] = after[halfway]
        credits = np.zeros(orders.shape)
        credits[walks, orders[walks, steps]] = after - before
        return credits.reshape(2, -1, orders.shape[1]).mean(axis=0)

    def _use_stack(self, of_known_rows: bool) -> None:
        self._is_known = of_known_rows
        self._starts = self._outputs(self._background)

    def _outputs(self, rows: Matrix) -> Matrix:
        stack, settled = self._predictor.stack, self._predictor.settled(Encoded(rows, self._texts))
        if self._is_known:
            return stack.outputs_as_known(settled, self._threads)
        return stack.score_as_new(settled, self._threads).outputs


def _orders(count: int, columns: int, seed: int) -> Integers:
    """Random ones and their rotations, so that each column comes equally often at each step."""
    random, turns = np.random.default_rng(seed), np.arange(count)[:, None]
    drawn = np.array([random.permutation(columns) for _ in range(-(-count // columns))])
    return drawn[turns // columns, (np.arange(columns) + turns) % columns]
