from foldstack.schemas.base import Notice, Shape
from foldstack.schemas.datasets import Column, ReadAs
from foldstack.schemas.models import Forecasting
from foldstack.schemas.related import Link
from foldstack.schemas.reports import Validation


class SampledColumn(Column):
    samples: list[str]
    """Its first few different values as they were read: 1234.5 for a number, ISO for a date."""


class Preview(Shape):
    """What training would make of a table. The last six fields need a `target`."""

    row_count: int
    read_as: ReadAs
    columns: list[SampledColumn]
    warnings: list[Notice]
    related: list[Link] = []
    """How each related table is joined, with the keys and times that were found."""
    task: str | None = None
    tasks: dict[str, str] = {}
    """With several targets, the task of each."""
    classes: list[str] | None = None
    positive_class: str | None = None
    validation: Validation | None = None
    forecasting: Forecasting | None = None
