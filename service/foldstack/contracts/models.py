import re
from datetime import datetime
from typing import NamedTuple

from pydantic import Field, model_validator

from foldstack.contracts.base import NAME_PATTERN, Form, Name, Notice, Page, Request, Row, Shape
from foldstack.contracts.datasets import Column
from foldstack.contracts.decisions import DecisionRule
from foldstack.contracts.recipes import Recipe
from foldstack.contracts.reports import Entry
from foldstack.errors import InvalidInput, quoted

_REFERENCE = re.compile(f"({NAME_PATTERN})(?::([1-9][0-9]{{0,8}})|@({NAME_PATTERN}))?")


class Reference(NamedTuple):
    """`churn:3`, `churn@production`, or bare `churn` for the newest version."""

    name: str
    version: int | None = None
    alias: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Reference":
        if not (match := _REFERENCE.fullmatch(text)):
            raise InvalidInput(
                f"{quoted(text)} is not a model reference. Write name, name:version or "
                f"name@alias, where names and aliases match {NAME_PATTERN}."
            )
        name, version, alias = match.groups()
        return cls(name, int(version) if version else None, alias)


class ModelColumn(Column):
    categories: list[str] | None = None
    """The values that a category column held in training."""
    percentages: bool = False
    """Training had percentages up to 100% here. Send `12%` or `0.12`; a bare `12` is not used."""


class Model(Shape):
    id: str
    name: str
    version: int
    aliases: list[str] = []
    created_at: datetime
    description: str | None = None
    task: str = "classification"
    target: str
    classes: list[str]
    positive_class: str | None = None
    decision: DecisionRule | None = None
    """What `threshold` was fitted for."""
    threshold: float | None = None
    """The positive class is predicted above this probability. Null: the likeliest class wins."""
    columns: list[ModelColumn]
    example_row: Row
    recipe: Recipe
    """Fully resolved: with the same data and seed it gives the same model."""
    metric: str
    seed: int
    group_column: str | None = None
    time_column: str | None = None
    weight_column: str | None = None
    dataset_id: str
    """Empty for an imported model, whose table is not in this store."""
    dataset_ids: list[str] = []
    """All that the members were fitted on, of which `dataset_id` is the first."""
    added_dataset_ids: list[str] = []
    """Data sets that restacking added to the combiner's rows."""
    from_model: str | None = None
    row_count: int
    leaderboard: list[Entry]
    """Scores on rows that neither the member nor the combiner was fitted on."""
    report_id: str
    warnings: list[Notice]

    @model_validator(mode="after")
    def _list_a_lone_dataset(self) -> "Model":
        """Format 1 has only `dataset_id`."""
        if self.dataset_id and not self.dataset_ids:
            self.dataset_ids = [self.dataset_id]
        return self


class ModelPage(Page):
    items: list[Model]


class AliasRequest(Request):
    version: int = Field(ge=1, lt=10**9)


class ImportForm(Form):
    name: Name | None = None
    """By default, the name that the model was saved under."""
