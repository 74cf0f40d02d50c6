from typing import Any

from foldstack.schemas.base import Shape


class Classes(Shape):
    classes: list[str]
    """The classes or the tags. Empty for regression."""
    labels: list[Any]
    """Each class as the training table held it: a text, a number or a boolean."""


class Signature(Classes):
    """What a client needs to give a model's answers as a typed table."""

    model_id: str
    columns: list[str]
    """The columns that the model reads, in its own order."""
    outputs: list[str]
    """The columns of answers that `/predict/file` gives."""
    targets: dict[str, Classes] = {}
    """The classes of each target, if there are several."""
    reads_periods_as_text: bool
    """A pandas period is to be sent as its text. This is true only in some earlier models."""

    @property
    def by_prefix(self) -> dict[str, Classes]:
        """Each target's classes, under the text that the names of its outputs begin with."""
        return {f"{name}.": own for name, own in self.targets.items()} or {"": self}
