"""Which members earn their place in a stack."""

from dataclasses import replace

import numpy as np

from foldstack.runtime.compiled import Matrix
from foldstack.stacking.cross_fit import Fitted, Level
from foldstack.stacking.head import Head, fit_head
from foldstack.stacking.learners import Lesson
from foldstack.stacking.learners.base import log_loss
from foldstack.stacking.learners.blends import LogWeights
from foldstack.stacking.recipes import Blueprint
from foldstack.stacking.rows import Rows, sample

# A member with less weight than this changes the answers too little to pay for its latency.
_LEAST_SHARE = 0.07
_MOST_CELLS = 60_000


def blend(rows: Rows, members: list[Fitted]) -> tuple[Matrix, float]:
    """The members' weights under the default combiner, and its loss on the rows that it saw."""
    scored = np.flatnonzero(~np.isnan(members[0].out_of_fold[:, 0]))
    scored = scored[sample(rows.labels[scored], max(2000, _MOST_CELLS // rows.classes), 0)]
    outputs = np.hstack([member.out_of_fold[scored] for member in members])
    combined = Rows(outputs, [], rows.labels[scored], rows.classes)
    weights = LogWeights().fit(Lesson(combined, np.zeros(0, bool), 0, member_count=len(members)))
    return weights.weights, log_loss(weights.predict_proba(outputs), combined.labels)


def prune(
    blueprint: Blueprint, level: Level, members: list[Fitted], head: Head
) -> tuple[list[Fitted], Head]:
    """Drop the lightest member and weigh again, until each one left carries its share."""
    if head.layers or not isinstance(blueprint.combiner.learner, LogWeights):
        return members, head
    kept = list(members)
    while len(kept) > 1:
        weights, _ = blend(level.rows, kept)
        # The last two stay while both count at all: one member alone has no second opinion.
        if weights.min() > (_LEAST_SHARE if len(kept) > 2 else 0) * weights.sum():
            break
        del kept[weights.argmin()]
    if len(kept) == len(members):
        return members, head
    # The pruning saw every row, so the score from before it is the honest one.
    return kept, replace(fit_head(blueprint, level, kept), probabilities=head.probabilities)
