"""Dropping the members that add too little to a stack for the latency that they cost."""

from dataclasses import replace
from functools import partial

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.training.learners import LEARNERS, FitInput, Learner
from foldstack.training.learners.base import FittedModel
from foldstack.training.learners.fitting import suited
from foldstack.training.search.latency import folds_to_serve, microseconds_per_row
from foldstack.training.stacking.cross_fit import CrossFitter, FittedMember
from foldstack.training.stacking.recipes import StackSpec
from foldstack.training.stacking.upper_layers import UpperLayers, fit_upper_layers, upper_folds
from foldstack.training.validation.folds import Fold

# A member with less weight than this changes the answers too little to pay for its latency.
_LEAST_SHARE = 0.07
_SHARE_PER_MICROSECOND = 0.004  # Of one fold model.
_MANY_MEMBERS = 12
_MOST_LOSS_OVER_THE_BEST = 1.15
_SECONDS_PER_CELL = 5e-7
_MOST_CELLS = 60_000
_FEWEST_ROWS = 2000


def blend(rows: TrainingData, members: list[FittedMember]) -> tuple[Vector, float]:
    """Fit the task's combiner, and return the members' weights and its training loss."""
    combined = _side_by_side(rows, members, _sampled(rows, _scored(members)))
    model = weighed(combined)
    assert model.member_weights is not None
    return model.member_weights, combined.loss_of(model.predict(combined.matrix))


def own_loss(rows: TrainingData, member: FittedMember) -> float:
    return _loss_on(rows, member, _sampled(rows, _scored([member])))


def _loss_on(rows: TrainingData, member: FittedMember, chosen: Integers) -> float:
    alone = _side_by_side(rows, [member], chosen)
    return alone.loss_of(alone.matrix)


def seconds_to_prune(rows: TrainingData, members: int) -> float:
    return members * min(len(rows), _most_rows(rows)) * rows.task.outputs * _SECONDS_PER_CELL


def fit_pruned(
    spec: StackSpec, fitter: CrossFitter, members: list[FittedMember]
) -> tuple[list[FittedMember], UpperLayers]:
    """Prune the members, and fit the upper layers on those that are kept.

    Pruning looks at the labels. So the stack's outputs for a fold's rows come from members that
    were pruned, and weighed, without those rows.
    """
    rows = fitter.rows
    if not spec.has_the_adaptive_top(rows.task):
        members = fitter.refitted(members)
        return members, fit_upper_layers(spec, fitter, members)
    scored = _scored(members)
    prices = np.maximum(_LEAST_SHARE, _SHARE_PER_MICROSECOND * _latencies(fitter, members))
    kept = _pruned(rows, members, prices, scored)
    kept = fitter.refitted(kept) if fitter.refit else _thinned(fitter, kept)
    upper = fit_upper_layers(spec, fitter, kept)

    def held_outputs(fold: Fold, rows: TrainingData) -> Matrix:
        fit, held = scored[fold.fit], scored[fold.held]
        own = _pruned(rows, members, prices, fit)
        model = weighed(_side_by_side(rows, own, fit), spec.combiner.learner)
        return model.predict(_side_by_side(rows, own, held).matrix)

    if spec.recipe.member_output == "labels":  # The combiner then weighs what pruning did not see.
        return kept, upper
    folds = upper_folds(spec, rows.without_columns().take(scored), fitter.seed)
    futures = [fitter.pool.submit_here(partial(held_outputs, fold), rows) for fold in folds]
    outputs = np.empty((len(rows), rows.task.outputs))
    for fold, future in zip(folds, futures, strict=True):
        outputs[scored[fold.held]] = future.result()
    return kept, replace(upper, outputs=outputs[upper.scored])


def _latencies(fitter: CrossFitter, members: list[FittedMember]) -> Vector:
    """Estimate the microseconds that one fold model of each member takes for a row."""
    return np.array([microseconds_per_row(each.graph) for each in members]) / len(fitter.folds)


def _thinned(fitter: CrossFitter, members: list[FittedMember]) -> list[FittedMember]:
    (weights, loss), count = blend(fitter.rows, members), len(fitter.folds)
    shares, latencies = weights / (weights.sum() or 1), _latencies(fitter, members)
    served = folds_to_serve(shares, latencies, count, loss * len(fitter.rows))
    return [
        member.serving(folds) if len(folds) < count else member
        for member, folds in zip(members, served, strict=True)
    ]


def _pruned(
    rows: TrainingData, members: list[FittedMember], prices: Vector, chosen: Integers
) -> list[FittedMember]:
    """Drop the lightest members and refit, until each has a share of the weight above its price."""
    kept, chosen = np.arange(len(members)), _sampled(rows, chosen)
    if rows.is_shifted:  # The weights are then nearly equal, so a poor member would get its share.
        losses = np.array([_loss_on(rows, member, chosen) for member in members])
        kept = kept[losses <= _MOST_LOSS_OVER_THE_BEST * losses.min()]
    while len(kept) > 1:
        combined = _side_by_side(rows, [members[at] for at in kept], chosen)
        weights = weighed(combined).member_weights
        assert weights is not None
        worth = weights / (weights.sum() or 1) / prices[kept]
        # The last two stay while both count at all: one member alone has no second opinion.
        if worth.min() > (1 if len(kept) > 2 else 0):
            break
        lightest = np.quantile(worth, 1 / 4 if len(kept) > _MANY_MEMBERS else 0)
        kept = kept[worth > lightest] if worth.max() > lightest else kept[:1]
    return [members[at] for at in kept]


def weighed(combined: TrainingData, combiner: Learner | None = None) -> FittedModel:
    """Fit a combiner, by default the task's, on rows whose columns are members' outputs."""
    usual = combined.task.adaptive_combiner
    combiner = combiner or LEARNERS[usual.algorithm](**usual.params).weights_only()
    members = combined.matrix.shape[1] // combined.task.outputs
    combiner, combined, _ = suited(combiner, combined, 0)
    return combiner.fit(FitInput(combined, np.zeros(0, bool), 0, member_count=members))


def _scored(members: list[FittedMember]) -> Integers:
    return np.flatnonzero(~np.isnan(members[0].out_of_fold[:, 0]))


def _sampled(rows: TrainingData, chosen: Integers) -> Integers:
    return chosen[sample(rows.strata[chosen], _most_rows(rows), 0)]


def _most_rows(rows: TrainingData) -> int:
    return max(_FEWEST_ROWS, _MOST_CELLS // rows.task.outputs)


def _side_by_side(
    rows: TrainingData, members: list[FittedMember], chosen: Integers
) -> TrainingData:
    outputs = np.hstack([member.out_of_fold[chosen] for member in members])
    return replace(rows.without_columns().take(chosen), matrix=outputs)
