"""From a stack's outputs to the answers that users get."""

from foldstack.tasks.decisions.amounts import AmountDecision
from foldstack.tasks.decisions.base import Decision
from foldstack.tasks.decisions.classes import ClassDecision

DECISIONS: dict[str, type[Decision]] = {
    "classification": ClassDecision,
    "regression": AmountDecision,
}
"""That of each task."""

__all__ = ["DECISIONS", "Decision"]
