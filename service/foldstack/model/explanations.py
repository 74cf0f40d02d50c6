"""Shapley values of a whole stack, in the user's own columns.

A walk turns a background row into the explained row one column at a time, and credits each column
with the change that it makes. So the credits add up exactly, whatever the stack is made of. Each
background row has an order of its own, which it walks forwards and backwards.
"""

import math
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Encoded, Integers, Matrix, Vector, concatenated
from foldstack.cancellation import checkpoint
from foldstack.errors import TooLarge
from foldstack.model.predictor import Predictor
from foldstack.settings import Limits, Settings

_AIMED_ERROR, _WALKED_TWICE, _MOST_ROUNDS = 0.025, 12, 10
_USUAL_ROUNDS = 3  # Real tables take from one to ten, so this is off by a factor of 3 at most.
_TIMED_HEIGHTS, _LONGEST_TIMING = (8, 64, 512), 0.02
_CELLS_AT_ONCE = 1_000_000
_STEPS_FOR_IMPORTANCE, _CELLS_FOR_IMPORTANCE = 8000, 20_000_000
_MOST_PARTNERS, _FEWEST_ROWS, _MOST_ROTATED = 8, 2, 8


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
            f"The request has {rows:,} rows of {columns:,} columns, and at most {most:,} cells "
            f"can be explained at once. Send at most {most // columns:,} rows at a time. Or raise "
            "`FOLDSTACK_MAX_EXPLAINED_CELLS`."
        )


class Explainer:
    """Where a model has a second stack for known rows, each row is explained by its own stack.

    All rows have one base, and the column that chose the stack is credited with any difference.
    """

    def __init__(
        self, predictor: Predictor, threads: Executor | None = None, is_trusted: bool = True
    ) -> None:
        """Use a synthetic background unless the caller is trusted with the training rows."""
        self._predictor, self._threads = predictor, threads
        (self._background, self._own_texts), self._weights = predictor.background(is_trusted)
        self._texts = self._own_texts
        self._starts_by_stack: dict[bool, Matrix] = {}
        self._expects_known_rows = predictor.expects_known_rows
        validation, names = predictor.spec.validation, predictor.encoder.names
        gate = validation.group_column or validation.time_column
        self._gate = names.index(gate) if gate in names else 0
        widths = predictor.encoder.widths
        self._column_of_input = np.repeat(np.arange(len(widths)), widths)
        self._first_inputs = np.array(predictor.encoder.first_inputs)

    def check_seconds(self, encoded: Encoded, settings: Settings) -> None:
        """Refuse rows that would take too long, going by the model's speed on some of them."""
        count, most = len(encoded.matrix), settings.max_explain_seconds
        scored = count * _USUAL_ROUNDS * 2 * len(self._first_inputs) * len(self._background)
        seconds = 0.0
        for speed in self._seconds_per_scored_row(encoded) if count else ():
            if (seconds := speed * scored) <= most:
                return
        if seconds:
            fitting = int(0.75 * count * most / seconds)  # The next timing may come out slower.
            raise TooLarge(
                f"Explaining {count:,} rows with {self._predictor.id} would take about "
                f"{seconds:,.0f} s of CPU, and the limit is {most:g} s. "
                + (f"Send at most {fitting:,} rows at a time. " if fitting else "")
                + "Raise `FOLDSTACK_MAX_EXPLAIN_SECONDS` to allow more."
            )

    def _seconds_per_scored_row(self, encoded: Encoded) -> Iterator[float]:
        """Yield ever closer upper bounds, since a larger block is quicker for each row."""
        text_inputs = self._predictor.encoder.text_inputs
        # A text takes as long as it is long, so the rows that are timed span all the lengths.
        lengths = np.array([*map(len, encoded.texts), 0])
        positions = np.nan_to_num(encoded.matrix[:, text_inputs], nan=-1).astype(np.int64)
        order = lengths[positions].sum(axis=1).argsort()
        for height in _TIMED_HEIGHTS:
            own = order[((np.arange(height) + 0.5) * len(order) / height).astype(int)]
            rows, texts = concatenated(
                [Encoded(encoded.matrix[own], encoded.texts)], text_inputs, self._own_texts
            )
            # Halfway through a walk, half of the cells are the background's.
            block = Encoded(np.vstack([rows, np.resize(self._background, rows.shape)]), texts)
            for _ in range(2):  # The first run may prepare the trees for large blocks.
                started = time.thread_time()
                self._predictor.outputs_by(self._expects_known_rows, block)
                yield (seconds := time.thread_time() - started) / len(block.matrix)
            if seconds > _LONGEST_TIMING:
                return

    def explain(self, encoded: Encoded, label: str | None = None) -> Explained:
        """Each row is walked alone, so that its values do not depend on the others."""
        rows, self._texts = concatenated(
            [encoded], self._predictor.encoder.text_inputs, self._own_texts
        )
        outputs = self._predictor.score(Encoded(rows, self._texts), self._threads).outputs
        places, labels = self._predictor.target.explained(outputs, label)
        contributions = np.empty((len(rows), len(self._first_inputs)))
        self._use_stack(self._expects_known_rows)
        bases = (self._weights @ self._starts)[places]
        known = self._predictor.stack.knows(self._predictor.settled(Encoded(rows, self._texts)))
        for is_known in np.unique(known):
            if is_known != self._is_known:
                self._use_stack(is_known)
            for at in np.flatnonzero(known == is_known):
                contributions[at] = self._shapley_values(rows[at], places[at])
                if is_known != self._expects_known_rows:
                    own_base = self._weights @ self._starts[:, places[at]]
                    contributions[at, self._gate] += own_base - bases[at]
        return Explained(labels, bases, outputs[np.arange(len(rows)), places], contributions)

    def importance(self) -> list[dict[str, float]]:
        """Return each column's share of the absolute contributions to the background rows.

        The mean over the targets comes first, and then each target's own.
        """
        (count, width), names = self._background.shape, self._predictor.encoder.names
        self._use_stack(self._expects_known_rows)
        steps = 2 * len(names)
        each = int(np.clip(_STEPS_FOR_IMPORTANCE // (steps * count), 1, _MOST_PARTNERS))
        rows = self._background[: max(_FEWEST_ROWS, _CELLS_FOR_IMPORTANCE // (steps * width))]
        ends, weights = np.repeat(np.arange(len(rows)), each), self._weights
        # All rows are partners equally often, so that a rare kind of row counts for its weight.
        shifts = np.random.default_rng(0).permutation(np.arange(1, max(2, count)))
        partners = (ends + np.tile(np.resize(shifts, each), len(rows))) % count
        outputs, parts = self._starts[: len(rows)], self._predictor.target.parts_or_whole
        places = np.column_stack(
            [p.outputs[p.target.explained(p.outputs_of(outputs), None)[0]] for p in parts]
        )
        credits = self._credits(rows, places, ends, partners, _orders(len(ends), len(names), 0))
        weighted = (credits * weights[partners, None]).reshape(len(parts), len(rows), each, -1)
        sizes = weights[: len(rows)] @ np.abs(weighted.sum(axis=2))
        shares = sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300)
        return [
            {names[at]: float(own[at]) for at in np.argsort(-own, kind="stable")}
            for own in np.vstack([shares.mean(axis=0), shares]).round(4)
        ]

    def _shapley_values(self, row: Vector, place: int) -> Vector:
        """One round of walks is mostly enough. A few that are made twice show when it is not."""
        count, columns = len(self._background), len(self._first_inputs)

        def walked(partners: Integers, seed: int) -> Matrix:
            orders, ends = _orders(len(partners), columns, seed), np.zeros_like(partners)
            return self._credits(row[None], np.array([[place]]), ends, partners, orders)[0]

        everyone, again = np.arange(count), np.arange(count)[:_WALKED_TWICE]
        first, second = np.split(walked(np.concatenate([everyone, again]), 0), [count])
        weights = self._weights
        variance = ((first[again] - second) ** 2).sum(axis=1).mean() / 2 * (weights @ weights)
        allowed = (_AIMED_ERROR * np.linalg.norm(weights @ first)) ** 2
        rounds = math.ceil(variance / max(allowed, variance / _MOST_ROUNDS)) if variance else 1
        if 2**columns <= 2 * columns * rounds and rounds > 1:
            return self._exact_values(row, place)
        more = [walked(everyone, seed) for seed in range(1, rounds)]
        return weights @ np.mean([first, *more], axis=0)

    def _exact_values(self, row: Vector, place: int) -> Vector:
        """Compute the values from every subset of the columns."""
        columns = len(self._first_inputs)
        subsets = (np.arange(2**columns)[:, None] >> np.arange(columns)) % 2 == 1
        mixed = np.where(subsets[:, None, self._column_of_input], row, self._background)
        worths = self._outputs(mixed.reshape(-1, len(row)))[:, place].reshape(len(subsets), -1)
        sizes = subsets.sum(axis=1, keepdims=True)
        ways = np.array([math.comb(columns - 1, size) for size in range(columns)])
        weights = np.where(subsets, 1, -1) / (columns * ways[sizes - subsets])
        return worths @ self._weights @ weights

    def _credits(
        self, rows: Matrix, places: Integers, ends: Integers, partners: Integers, orders: Integers
    ) -> Matrix:
        """Return a line for each pair of a row (`ends`) and a background row (`partners`).

        `places` has the outputs that are explained for each of the rows, and the result has such
        lines for each of its columns.
        """
        finals = np.take_along_axis(self._outputs(rows), places, 1)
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
            after[chosen] = np.take_along_axis(self._outputs(mixed), places[ends[walk]], 1)
        before = self._starts[partners[walks, None], places[ends[walks]]]
        before[halfway + 1] = after[halfway]
        credits = np.zeros((places.shape[1], *orders.shape))
        credits[:, walks, orders[walks, steps]] = (after - before).T
        return credits.reshape(len(credits), 2, -1, orders.shape[1]).mean(axis=1)

    def _use_stack(self, of_known_rows: bool) -> None:
        self._is_known = of_known_rows
        if of_known_rows not in self._starts_by_stack:
            self._starts_by_stack[of_known_rows] = self._outputs(self._background)
        self._starts = self._starts_by_stack[of_known_rows]

    def _outputs(self, rows: Matrix) -> Matrix:
        return self._predictor.outputs_by(self._is_known, Encoded(rows, self._texts), self._threads)


def _orders(count: int, columns: int, seed: int) -> Integers:
    """Draw independent orders, or with few columns all the rotations of each.

    Rotations put each column equally often at each step. With many columns they would leave too
    few different orders, in which columns that act together always meet in the same way.
    """
    each, turns = columns if columns <= _MOST_ROTATED else 1, np.arange(count)[:, None]
    drawn = np.random.default_rng(seed).random((-(-count // each), columns)).argsort(axis=1)
    return drawn[turns // each, (np.arange(columns) + turns % each) % columns]
