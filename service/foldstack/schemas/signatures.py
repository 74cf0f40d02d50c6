from typing import Any

from foldstack.schemas.base import Shape


class Signature(Shape):
    """What a client needs to give a model's answers as a typed table."""

    model_id: str
    columns: list[str]
    """The columns that the model reads, in its own order."""
    outputs: list[str]
    """The columns of answers that `/predict/file` gives."""
    classes: list[str]
    """Empty for regression."""
    labels: list[Any]
    """Each class as the training table held it: a text, a number or a boolean."""
    reads_periods_as_text: bool
    """A pandas period is to be sent as its text. This is true only in some earlier models."""
