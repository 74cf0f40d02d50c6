from foldstack.contracts.base import Notice, Request, Shape, SomeRows
from foldstack.contracts.datasets import ReadOptions


class PredictRequest(Request):
    model: str
    """`churn:3`, `churn@production`, or `churn` for the newest version."""
    rows: SomeRows
    include_members: bool = False
    """Also give each level-0 member's probabilities."""
    strict: bool = False
    """Refuse absent keys, unseen categories and unreadable numbers instead of warning."""


class PredictFileForm(ReadOptions):
    model: str
    strict: bool = False
    keep: list[str] = []
    """Columns to copy through to the output."""


class Prediction(Shape):
    label: str
    probabilities: dict[str, float]
    members: dict[str, dict[str, float]] | None = None


class Predictions(Shape):
    model_id: str
    classes: list[str]
    predictions: list[Prediction]
    warnings: list[Notice]
