from foldstack.schemas.base import Notice, Request, Shape, SomeRows
from foldstack.schemas.datasets import ReadOptions


class ExplainRequest(Request):
    model: str
    rows: SomeRows
    label: str | None = None
    """The class whose probability to explain. By default the positive one, else the predicted."""


class ExplainForm(ReadOptions):
    model: str
    label: str | None = None


class Explanation(Shape):
    label: str | None = None
    """Null for regression."""
    base: float
    """The mean prediction for the training rows."""
    value: float
    """The row's probability of `label`, or its predicted value."""
    contributions: dict[str, float]
    """Each column's Shapley value, largest first. They add up to `value` minus `base`."""


class Explanations(Shape):
    model_id: str
    explanations: list[Explanation]
    warnings: list[Notice]
