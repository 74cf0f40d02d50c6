"""Which members earn their place in a stack."""

from dataclasses import replace

import numpy as np

from foldstack.arrays import Vector
from foldstack.labelled.data import TrainingData, sample
from foldstack.learners import LEARNERS, FitInput
from foldstack.stacking.cross_fit import CrossFitter, FittedMember
from foldstack.stacking.recipes import StackSpec
from foldstack.stacking.upper_layers import UpperLayers, fit_upper_layers

# A member with less weight than this changes the answers too little to pay for its latency.
_LEAST_SHARE = 0.07
_MOST_CELLS = 60_000
_FEWEST_ROWS = 2000


def blend(rows: TrainingData, members: list[FittedMember]) -> tuple[Vector, float]:
    """The members' weights under the task's combiner, and its loss on the rows that it saw."""
    task, scored = rows.task, np.flatnonzero(~np.isnan(members[0].out_of_fold[:, 0]))
    scored = scored[sample(rows.strata[scored], max(_FEWEST_ROWS, _MOST_CELLS // task.outputs), 0)]
    outputs = np.hstack([member.out_of_fold[scored] for member in members])
    combined = replace(rows.without_columns().take(scored), matrix=outputs)
    combiner = LEARNERS[task.adaptive_combiner.algorithm](**task.adaptive_combiner.params)
    model = combiner.fit(FitInput(combined, np.zeros(0, bool), 0, member_count=len(members)))
    assert model.member_weights is not None
    return model.member_weights, task.loss.of_outputs(model.predict(outputs), combined.targets)


def prune(
    stack_spec: StackSpec, fitter: CrossFitter, members: list[FittedMember], upper: UpperLayers
) -> tuple[list[FittedMember], UpperLayers]:
    """Drop the lightest member and weigh again, until each one left carries its share."""
    if not stack_spec.has_the_adaptive_top(fitter.rows.task):
        return members, upper
    kept = list(members)
    while len(kept) > 1:
        weights, _ = blend(fitter.rows, kept)
        # The last two stay while both count at all: one member alone has no second opinion.
        if weights.min() > (_LEAST_SHARE if len(kept) > 2 else 0) * weights.sum():
            break
        del kept[weights.argmin()]
    if len(kept) == len(members):
        return members, upper
    # The pruning saw every row, so the score from before it is the honest one.
    return kept, replace(fit_upper_layers(stack_spec, fitter, kept), outputs=upper.outputs)
