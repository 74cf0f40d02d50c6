"""Saying in words how a feature has drifted."""

import numpy as np

from foldstack.arrays import Vector
from foldstack.errors import quoted
from foldstack.evaluation.figures import percents
from foldstack.model.histograms import MISSING, RARE, UNSEEN
from foldstack.model.predictor import Predictor

_CLEAR_SHIFT = 0.7
_SHARE_OF_A_CAUSE = 0.5
"""A renamed value empties one bin and fills that of unseen values, which is the one to name."""
_NEXT_TO_NONE = 0.01


def change_of(predictor: Predictor, line: int, before: Vector, now: Vector) -> str:
    """Describe a monitored feature, given the shares of its bins in training and now."""
    cuts, moves = predictor.required_sample().cuts[line], (np.sqrt(now) - np.sqrt(before)) ** 2
    at = int(moves.argmax())
    if now[UNSEEN] > before[UNSEEN] and moves[UNSEEN] >= _SHARE_OF_A_CAUSE * moves[at]:
        at = UNSEEN
    shares = percents(now[at], before[at], decimals=0)
    figures = f"in {shares[0]} of the rows, against {shares[1]} in training"
    if at == MISSING:
        return f"is missing or unreadable {figures}"
    if at == UNSEEN:
        return f"has values never seen before {figures}"
    if predictor.monitored.kinds[line] == "category":
        values = [kind.column.categories or [] for kind in predictor.encoder.kinds]
        categories = [*values, predictor.target.class_names][line]
        is_named = at < RARE and 0 <= cuts[at] < len(categories)
        return f"is {quoted(categories[int(cuts[at])]) if is_named else 'a rare value'} {figures}"
    if at in (0, np.isfinite(cuts).sum()) and before[at] < min(_NEXT_TO_NONE, now[at]):
        return f"is far {'above' if at else 'below'} its usual range {figures}"
    leads = np.cumsum(before[:UNSEEN]) / (before[:UNSEEN].sum() or 1)
    leads -= np.cumsum(now[:UNSEEN]) / (now[:UNSEEN].sum() or 1)
    if abs(leads.sum()) < _CLEAR_SHIFT * np.abs(leads).sum():
        return "has a different distribution than in training"
    return f"is {'higher' if leads.sum() > 0 else 'lower'} than in training"
