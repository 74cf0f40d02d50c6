"""Scores that predict the target from a text alone, by ridge regression on its TF-IDF terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from foldstack.anonymity import crowd_among
from foldstack.arrays import Integers, Matrix, Texts, Vector
from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.runtime.compiled import training_kernel
from foldstack.runtime.graph import Node, Program, flatten
from foldstack.runtime.terms import cases_with_each_term, directory_of, joined_texts, tf_idf
from foldstack.training.preprocessing.fold_cache import once_per_fold
from foldstack.training.validation.folds import covering_folds

MOST_SIGNALS = 20
MOST_BYTES = 20_000_000
"""At most this much of one column is used for fitting. Further rows are only scored."""
_FEWEST_TERMS, _MOST_TERMS, _MOST_WEIGHTS = 2000, 100_000, 600_000
_MOST_HEADS_WITH_ROOM = 6
_INNER_FOLDS, _EPOCHS = 5, 5
_PENALTY = 1.0
# Each pair of rows meets twice across the folds, so chance alone spreads the evidence by about 1.5.
_LEAST_EVIDENCE = 4


@dataclass(frozen=True)
class Vocabulary:
    hashes: Integers
    idf: Vector
    """The inverse document frequencies."""

    @classmethod
    def of(cls, positions: Vector, texts: Texts, most_terms: int, cases: Integers) -> "Vocabulary":
        """Keep the commonest of the terms that a crowd of cases has."""
        order = np.argsort(cases, kind="stable")
        numbers = np.unique(cases[order], return_inverse=True)[1]
        counts = cases_with_each_term(*joined_texts(positions[order], texts), numbers)
        recurring = np.flatnonzero(counts >= crowd_among(numbers[-1] + 1))
        hashes = np.sort(recurring[np.argsort(-counts[recurring], kind="stable")[:most_terms]])
        return cls(hashes, 1 + np.log((2 + numbers[-1]) / (1 + counts[hashes])))

    def __len__(self) -> int:
        return len(self.hashes)

    def tf_idf(self, positions: Vector, texts: Texts) -> Any:
        """Return the texts' TF-IDF as a sparse matrix with a column for each term."""
        values, places, starts = tf_idf(
            *joined_texts(positions, texts), self.hashes, directory_of(self.hashes), self.idf
        )
        return csr_array((values, places, starts.astype(np.int32)), (len(positions), len(self)))

    def times(self, texts: Node, weights: Matrix) -> Node:
        """Return the operator that computes `tf_idf(texts) @ weights`."""
        weights = weights.astype(np.float32)
        return texts.then("tf_idf", vocabulary=self.hashes, idf=self.idf, weights=weights)


@dataclass(frozen=True)
class TextScores:
    length_column: int
    column: int
    vocabulary: Vocabulary
    weights: Matrix
    in_training: Matrix
    """The training rows' out-of-fold scores. A learner would trust in-sample ones far too much."""


def telling_texts(rows: TrainingData, seed: int) -> list[TextScores]:
    """Fit the texts that predict the target better than chance. The others would only add noise."""
    return _telling_texts(rows, seed) if rows.columns_of("text") else []


@once_per_fold(folds=8)
def _telling_texts(rows: TrainingData, seed: int) -> list[TextScores]:
    columns = rows.text_columns()
    room = _MOST_WEIGHTS * min(len(rows.task.heads), _MOST_HEADS_WITH_ROOM)
    affordable = room // (rows.task.loss.scores * len(columns))
    most_terms = int(np.clip(affordable, _FEWEST_TERMS, _MOST_TERMS))
    fitted = (_fit(rows, at, own, most_terms, seed) for at, own in columns.items())
    return [each for each in fitted if each]


def _fit(
    rows: TrainingData, length_column: int, column: int, most_terms: int, seed: int
) -> TextScores | None:
    positions = rows.matrix[:, column]
    size = len(joined_texts(positions, rows.texts)[0])
    chosen = sample(rows.strata, len(rows) * MOST_BYTES // max(size, 1), seed)
    cases = chosen if rows.groups is None else rows.groups[chosen]
    vocabulary = Vocabulary.of(positions[chosen], rows.texts, most_terms, cases)
    taught = rows.without_columns().take(chosen)
    weights, unbiased, evidence = _cross_fitted(vocabulary, positions[chosen], taught, seed)
    if not evidence > _LEAST_EVIDENCE:
        return None
    scores, source = np.empty((len(rows), weights.shape[1])), Node()
    scores[chosen] = unbiased
    others = np.delete(np.arange(len(rows)), chosen)
    program = Program(flatten(vocabulary.times(source, weights), [source]))
    scores[others] = program.in_blocks(positions[others, None], rows.texts)
    return TextScores(length_column, column, vocabulary, weights, scores)


def _cross_fitted(
    vocabulary: Vocabulary, positions: Vector, rows: TrainingData, seed: int
) -> tuple[Matrix, Matrix, float]:
    """Return the weights, the out-of-fold scores, and a z-score for how far those beat chance."""
    importance = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
    signals = np.array(rows.task.signals(rows.targets, MOST_SIGNALS)).reshape(-1, len(rows)).T
    signals = signals - np.average(signals, 0, importance)
    signals /= np.maximum(signals.std(axis=0), 1e-300)
    # All the fits share each pass over the terms. The last is the one on all rows.
    folds, count = covering_folds(rows, _INNER_FOLDS, seed), signals.shape[1]
    costs = np.zeros((len(rows), len(folds) + 1), np.float32)
    for number, fit in enumerate([*(fold.fit for fold in folds), np.arange(len(rows))]):
        costs[fit, number] = importance[fit] / _PENALTY
    terms, random = vocabulary.tf_idf(positions, rows.texts), np.random.default_rng(seed)
    order = np.concatenate([random.permutation(len(rows)) for _ in range(_EPOCHS)])
    weights = np.zeros((len(vocabulary), costs.shape[1] * count), np.float32)
    wanted = np.ascontiguousarray(signals, np.float32)
    _ridge(terms.data, terms.indices, terms.indptr, wanted, costs, order, weights)
    by_fit = weights.reshape(len(vocabulary), costs.shape[1], count)
    scores = np.zeros(signals.shape)
    for number, fold in enumerate(folds):
        scores[fold.held] = terms[fold.held] @ by_fit[:, number]
    evidence = _evidence(scores, signals, importance, rows.groups)
    return by_fit[:, -1].astype(np.float64), scores, evidence


def _evidence(
    scores: Matrix, signals: Matrix, importance: Vector, groups: Integers | None
) -> float:
    centred = scores - np.average(scores, 0, importance)
    agreement = (centred * signals).sum(axis=1) * importance
    chance = (centred**2).sum(axis=1) * importance**2
    if groups is not None:  # The rows of a group may all agree for one reason.
        group_of = np.unique(groups, return_inverse=True)[1]
        chance = np.bincount(group_of, np.sqrt(chance)) ** 2
    return float(agreement.sum() / np.sqrt(chance.sum() + 1e-300))


@training_kernel()
def _ridge(
    values: Vector,
    places: Integers,
    starts: Integers,
    signals: Matrix,
    costs: Matrix,
    order: Integers,
    weights: Matrix,
) -> None:
    """Run coordinate descent on the dual problem. `weights` has a column for each (fit, signal)."""
    count, lanes = signals.shape[1], weights.shape[1]
    duals, steps = np.zeros((len(signals), lanes), np.float32), np.empty(lanes, np.float32)
    for row in order:
        steps[:], length = 0, 0.0
        for at in range(starts[row], starts[row + 1]):
            place, value = np.uint32(places[at]), values[at]
            length += value * value
            for lane in range(lanes):
                steps[lane] += value * weights[place, lane]
        for lane in range(lanes):
            cost, error = costs[row, lane // count], signals[row, lane % count] - steps[lane]
            steps[lane] = (cost * error - duals[row, lane]) / (cost * length + 1)
            duals[row, lane] += steps[lane]
        for at in range(starts[row], starts[row + 1]):
            place, value = np.uint32(places[at]), values[at]
            for lane in range(lanes):
                weights[place, lane] += value * steps[lane]
