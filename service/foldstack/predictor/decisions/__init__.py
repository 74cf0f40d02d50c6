"""From a stack's outputs to the answers that users get."""

from foldstack.predictor.decisions.amounts import AmountDecision
from foldstack.predictor.decisions.base import Decision
from foldstack.predictor.decisions.classes import ClassDecision

DECISIONS: dict[str, type[Decision]] = {
    "classification": ClassDecision,
    "regression": AmountDecision,
}
"""That of each task."""

__all__ = ["DECISIONS", "Decision"]
