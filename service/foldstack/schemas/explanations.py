from foldstack.schemas.base import Notice, Request, Shape, SomeRows
from foldstack.schemas.related import RelatedForm


class ExplainRequest(Request):
    model: str
    rows: SomeRows
    target: str | None = None
    """The target to explain, if the model has several."""
    label: str | None = None
    """The class or the tag whose probability to explain. By default the positive class, else the
    predicted one or the clearest tag."""


class ExplainForm(RelatedForm):
    model: str
    target: str | None = None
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
