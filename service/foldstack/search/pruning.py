"""Which members earn their place in a stack."""

from dataclasses import replace
from functools import partial

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.labelled.data import TrainingData, sample
from foldstack.labelled.folds import Fold
from foldstack.learners import LEARNERS, FitInput, Learner
from foldstack.learners.base import FittedModel
from foldstack.learners.fitting import suited
from foldstack.stacking.cross_fit import CrossFitter, FittedMember
from foldstack.stacking.recipes import StackSpec
from foldstack.stacking.upper_layers import UpperLayers, fit_upper_layers, upper_folds

# A member with less weight than this changes the answers too little to pay for its latency.
_LEAST_SHARE = 0.07
_MOST_CELLS = 60_000
_FEWEST_ROWS = 2000


def blend(rows: TrainingData, members: list[FittedMember]) -> tuple[Vector, float]:
    """The members' weights under the task's combiner, and its loss on the rows that it saw."""
    combined = _side_by_side(rows, members, _sampled(rows, _scored(members)))
    model = _weighed(_adaptive_combiner(rows), combined)
    assert model.member_weights is not None
    return model.member_weights, combined.loss_of(model.predict(combined.matrix))


def fit_pruned(
    spec: StackSpec, fitter: CrossFitter, members: list[FittedMember]
) -> tuple[list[FittedMember], UpperLayers]:
    """The members that carry their share, and the upper layers over those alone.

    Pruning looks at the labels. So the stack's outputs for a fold's rows come from members that
    were pruned, and weighed, without those rows.
    """
    rows = fitter.rows
    if not spec.has_the_adaptive_top(rows.task):
        return members, fit_upper_layers(spec, fitter, members)
    scored = _scored(members)
    kept = _pruned(rows, members, scored)
    upper = fit_upper_layers(spec, fitter, kept)

    def held_outputs(fold: Fold, rows: TrainingData) -> Matrix:
        fit, held = scored[fold.fit], scored[fold.held]
        own = _pruned(rows, members, fit)
        model = _weighed(spec.combiner.learner, _side_by_side(rows, own, fit))
        return model.predict(_side_by_side(rows, own, held).matrix)

    if spec.recipe.member_output == "labels":  # The combiner then weighs what pruning did not see.
        return kept, upper
    folds = upper_folds(spec, rows.without_columns().take(scored), fitter.seed)
    futures = [fitter.pool.submit_here(partial(held_outputs, fold), rows) for fold in folds]
    outputs = np.empty((len(rows), rows.task.outputs))
    for fold, future in zip(folds, futures, strict=True):
        outputs[scored[fold.held]] = future.result()
    return kept, replace(upper, outputs=outputs[upper.scored])


def _pruned(
    rows: TrainingData, members: list[FittedMember], chosen: Integers
) -> list[FittedMember]:
    """Drop the lightest member and weigh again, until each one left carries its share."""
    kept, chosen = list(members), _sampled(rows, chosen)
    while len(kept) > 1:
        weights = _weighed(
            _adaptive_combiner(rows), _side_by_side(rows, kept, chosen)
        ).member_weights
        assert weights is not None
        # The last two stay while both count at all: one member alone has no second opinion.
        if weights.min() > (_LEAST_SHARE if len(kept) > 2 else 0) * weights.sum():
            break
        kept = [each for each, w in zip(kept, weights, strict=True) if w > weights.min()] or kept[
            :1
        ]
    return kept


def _adaptive_combiner(rows: TrainingData) -> Learner:
    combiner = rows.task.adaptive_combiner
    return LEARNERS[combiner.algorithm](**combiner.params)


def _weighed(combiner: Learner, combined: TrainingData) -> FittedModel:
    members = combined.matrix.shape[1] // combined.task.outputs
    combiner, combined, _ = suited(combiner, combined, 0)
    return combiner.fit(FitInput(combined, np.zeros(0, bool), 0, member_count=members))


def _scored(members: list[FittedMember]) -> Integers:
    return np.flatnonzero(~np.isnan(members[0].out_of_fold[:, 0]))


def _sampled(rows: TrainingData, chosen: Integers) -> Integers:
    most = max(_FEWEST_ROWS, _MOST_CELLS // rows.task.outputs)
    return chosen[sample(rows.strata[chosen], most, 0)]


def _side_by_side(
    rows: TrainingData, members: list[FittedMember], chosen: Integers
) -> TrainingData:
    outputs = np.hstack([member.out_of_fold[chosen] for member in members])
    return replace(rows.without_columns().take(chosen), matrix=outputs)
