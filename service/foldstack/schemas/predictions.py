from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from foldstack.schemas.base import Notice, Request, Shape, SomeRows
from foldstack.schemas.datasets import ReadOptions
from foldstack.schemas.monitoring import Ids

DEFAULT_COVERAGE, HIGHEST_COVERAGE = 0.9, 0.999
Coverage = Annotated[float, Field(ge=0.01, le=HIGHEST_COVERAGE)]
OutputFormat = Literal["csv", "parquet", "arrow"]


class PredictRequest(Request):
    model: str
    """`churn:3`, `churn@production`, or `churn` for the newest version."""
    rows: SomeRows
    include_members: bool = False
    """Also give each level-0 member's probabilities, or its `value`."""
    strict: bool = False
    """Refuse absent keys, unseen categories and unreadable numbers instead of warning."""
    coverage: Coverage | None = None
    """For regression: how often the truth is to lie from `low` to `high`. 0.9 by default."""
    ids: Ids | None = None
    """One for each row. The rows are then logged, so that their labels can follow."""

    @model_validator(mode="after")
    def _has_an_id_for_each_row(self) -> Self:
        if self.ids is not None and len(self.ids) != len(self.rows):
            raise ValueError(f"there are {len(self.ids)} `ids` for {len(self.rows)} `rows`")
        return self


class PredictFileForm(ReadOptions):
    model: str
    strict: bool = False
    coverage: Coverage | None = None
    keep: list[str] = []
    """Columns to copy through to the output."""
    id_column: str | None = None
    """Log the rows under these IDs, so that their labels can follow."""
    reasons: int = Field(0, ge=0, le=100)
    """How many of the columns that speak most for each row's answer to name."""
    output_format: OutputFormat = "csv"
    """`arrow` is Arrow's file format, also known as Feather."""


class Prediction(Shape):
    """A classifier gives `label` and `probabilities`, and a regression the next three."""

    omitted = ("label", "probabilities", "value", "low", "high", "members")

    label: str | None = None
    probabilities: dict[str, float] | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    members: dict[str, dict[str, float]] | None = None


class Predictions(Shape):
    omitted = ("classes",)

    model_id: str
    classes: list[str] | None = None
    """Absent for regression."""
    predictions: list[Prediction]
    warnings: list[Notice]
