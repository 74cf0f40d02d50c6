"""The search for numeric features made of two columns: arithmetic, and statistics of groups."""

from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from foldstack.arrays import Vector
from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Node, merge
from foldstack.training.preprocessing import keys, numbers
from foldstack.training.preprocessing.fold_cache import once_per_fold
from foldstack.training.preprocessing.screening import BINS, Bins, Operation, binned
from foldstack.training.preprocessing.selection import Boosting
from foldstack.training.preprocessing.steps import Steps, Transform

_MOST_CELLS = 32_000_000
"""Candidates times rows in one round. Each takes a byte."""
_FEWEST_ROWS, _MOST_ROWS = 6000, 12_000
_MOST_CANDIDATES, _MOST_OPERANDS, _MOST_KEYS = 12_000, 160, 12
_MOST_ROUNDS, _MOST_SCREENINGS, _MOST_FEATURES = 4, 12, 48
_FEATURES_TO_BUILD_ON, _PRICE_OF_BUILDING_ON = 8, 1.5
_SHARE_THAT_PAYS = 0.1
_FEWEST_LEVELS = 3
# Columns of like spread may share a unit, and then their plain difference means something.
_LIKE_SPREADS, _UNLIKE_SPREADS = 10, 2


class Candidate(NamedTuple):
    operation: Operation
    x: int
    y: int
    factor: float = -1


def with_generated(
    rows: TrainingData, seed: int, source: Node, ranked: bool
) -> tuple[Node, TrainingData]:
    """Append the features that the search finds to the rows, and to the node that gives those."""
    if (found := generated_features(rows, seed)) is None:
        return source, rows
    node, values = found.after(source), found(rows.matrix)
    if ranked:  # A ratio's tails are so long that scaling would leave most rows at one value.
        steps = Steps(values)
        for slot in range(values.shape[1]):
            steps.emit(numbers.normal_ranks(steps, slot))
        ranks, values = steps.finish()
        node = ranks.after(node)
    matrix, kinds = np.hstack([rows.matrix, values]), rows.kinds + ["number"] * values.shape[1]
    return merge("join", [source, node]), replace(rows, matrix=matrix, kinds=kinds)


@once_per_fold(folds=64)
def generated_features(rows: TrainingData, seed: int) -> Transform | None:
    """Screen candidates in rounds, for as long as each round finds features that beat chance."""
    if not rows.columns_of("number", "datetime") or not rows.varies:
        return None
    search = _Search(rows, seed)
    for _ in range(_MOST_ROUNDS):
        if not search.widen():
            break
    for slot in search.best(_MOST_FEATURES):
        search.steps.emit(slot)
    return search.steps.transform() if search.gains else None


def seconds_to_search(rows: int, columns: int) -> float:
    """Estimate the search's time on one ordinary core, for so many numeric columns."""
    candidates = min(_MOST_CANDIDATES, (3 * columns + 2 * _MOST_KEYS) * columns)
    rows = _rows_to_screen(rows, columns) if columns else 0
    return 0.03 + min(_MOST_CELLS, rows * candidates) * 4e-8 + rows * 8e-5


def _rows_to_screen(rows: int, columns: int) -> int:
    return min(rows, int(np.clip(_MOST_CELLS // (3 * columns**2 + 1), _FEWEST_ROWS, _MOST_ROWS)))


class _Search:
    """Operands and features are slots of `steps`, so that a feature can be an operand too."""

    def __init__(self, rows: TrainingData, seed: int) -> None:
        self.steps, self._random = Steps(rows.matrix), np.random.default_rng(seed)
        self.gains: dict[int, float] = {}
        quantities, categories = numbers.quantities(self.steps, rows), rows.columns_of("category")
        count = _rows_to_screen(len(rows), len(quantities))
        self._chosen = self._random.permutation(sample(rows.strata, count, seed))
        self._rows = rows.without_columns().take(self._chosen)
        self._values: dict[int, Vector] = {}
        self._spreads: dict[int, float] = {}
        self._dates = {*rows.columns_of("datetime"), rows.clock}
        self._tried: set[Candidate] = set()

        model = Boosting(self._rows)
        self._columns = np.vstack([
            self._binned([Candidate(Operation.COLUMN, slot, slot) for slot in quantities]),
            *(keys.binned_levels(self._sampled(slot), model.slopes()[0]) for slot in categories),
        ])  # fmt: skip
        self._inflation = self._rows.design_effect(model.slopes().T)
        effects = sum(model.gains(self._columns, output) for output in range(model.outputs))
        slots = np.array(quantities + categories)[np.argsort(-effects, kind="stable")].tolist()
        self._operands = [
            slot for slot in slots if slot not in categories and self._levels(slot) > 1
        ][:_MOST_OPERANDS]
        self._keys = {
            keys.key_of(self.steps, slot, slot in categories): slot
            for slot in [slot for slot in slots if self._levels(slot) >= _FEWEST_LEVELS][
                :_MOST_KEYS
            ]
        }

    def best(self, most: int) -> list[int]:
        return sorted(self.gains, key=lambda slot: -self.gains[slot])[:most]

    def widen(self) -> bool:
        """Boost anew with more candidates, and return whether any of them was clearly of use."""
        if not (fresh := self._untried()):
            return False
        kept = self.best(_MOST_FEATURES)
        candidates = [Candidate(Operation.COLUMN, slot, slot) for slot in kept] + fresh
        bins, first = np.vstack([self._columns, self._binned(candidates)]), len(self._columns)
        # The best of so many candidates, or of one's many ranges, gains about this much by chance.
        chance = (2 * np.log(len(self._tried) + BINS**2 / 2) + 2) * self._inflation
        prices, totals = np.full(len(bins), chance), np.zeros(len(bins))
        prices[: first + len(kept)] = 0
        prices[first + len(kept) :] *= [
            _PRICE_OF_BUILDING_ON if each.x in kept else 1 for each in fresh
        ]
        model, idle = Boosting(self._rows), 0
        for screening in range(_MOST_SCREENINGS):
            output = screening % model.outputs
            net = model.gains(bins, output) - prices
            idle = 0 if net[first:].max() > 0 else idle + 1
            if idle >= model.outputs:
                break
            totals += model.advance(bins, prices, net, output)
            prices[totals > 0] = 0
        gains, of_fresh = totals[first:], totals[first + len(kept) :]
        self.gains = {
            kept[at] if at < len(kept) else self._added(candidates[at]): gains[at]
            for at in np.flatnonzero(gains).tolist()
        }
        return bool(
            of_fresh.sum() > _SHARE_THAT_PAYS * totals.sum() and of_fresh.max() > 2 * chance
        )

    def _untried(self) -> list[Candidate]:
        """Return as many new candidates as fit, with those of the most telling operands first."""
        operands, found = self._operands, self.best(_FEATURES_TO_BUILD_ON)
        pairs = sorted(combinations(range(len(operands)), 2), key=max)
        plain = (each for i, j in pairs for each in self._arithmetic(operands[i], operands[j]))
        grouped = (
            Candidate(operation, x, key)
            for x, (key, column) in product(operands, self._keys.items())
            if x != column and x not in self._dates and self._levels(x) > 2
            for operation in (Operation.GROUP_DIFFERENCE, Operation.GROUP_RATIO)
        )
        built_on = (
            each for y, x in product(found + operands, found) for each in self._arithmetic(x, y)
        )
        room, fresh = min(_MOST_CANDIDATES, _MOST_CELLS // len(self._chosen)), list[Candidate]()
        for family, share in (grouped, 0.15), (built_on, 0.5), (plain, 1):
            for candidate in family:
                if len(fresh) >= share * room:
                    break
                if candidate not in self._tried:
                    self._tried.add(candidate)
                    fresh.append(candidate)
        return fresh

    def _arithmetic(self, x: int, y: int) -> list[Candidate]:
        if x == y or (x in self._dates) != (y in self._dates):
            return []
        if x in self._dates:
            return [Candidate(Operation.SUM, x, y)]
        ratio = self._spread(x) / self._spread(y)
        apart = max(ratio, 1 / ratio)
        factors = [1.0] * (apart < _LIKE_SPREADS) + [ratio] * (apart > _UNLIKE_SPREADS)
        return [
            Candidate(Operation.RATIO, x, y),
            Candidate(Operation.PRODUCT, x, y),
            *(Candidate(Operation.SUM, x, y, sign * each) for each in factors for sign in (-1, 1)),
        ]

    def _binned(self, candidates: list[Candidate]) -> Bins:
        operations, firsts, seconds, factors = map(np.array, zip(*candidates, strict=True))
        slots, places = np.unique([*firsts, *seconds], return_inverse=True)
        columns = np.array([self._sampled(slot) for slot in slots.tolist()])
        return binned(columns, operations, *np.split(places, 2), factors.astype(np.float64))

    def _added(self, candidate: Candidate) -> int:
        operation, x, y, factor = candidate
        if operation in (Operation.GROUP_DIFFERENCE, Operation.GROUP_RATIO):
            y = keys.add_group_mean(self.steps, x, y)
        if operation in (Operation.RATIO, Operation.GROUP_RATIO):
            return self.steps.add(Step.RATIO, x, y)
        kind = Step.PRODUCT if operation == Operation.PRODUCT else Step.SUM
        return self.steps.add(kind, x, y, a=1, b=factor)

    def _sampled(self, slot: int) -> Vector:
        if slot not in self._values:
            self._values[slot] = self.steps.values(slot)[self._chosen]
        return self._values[slot]

    def _levels(self, slot: int) -> int:
        values = self._sampled(slot)[:1000]
        return len(np.unique(values[~np.isnan(values)]))

    def _spread(self, slot: int) -> float:
        """Return the median distance from the median, over the values that have any."""
        if slot not in self._spreads:
            values = self._sampled(slot)
            distances = np.abs(values - np.nanmedian(values))
            distances = distances[distances > 0]
            self._spreads[slot] = float(f"{np.median(distances):.2g}") if len(distances) else 1
        return self._spreads[slot]
