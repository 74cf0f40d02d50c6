from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from foldstack.schemas.base import Notice, Request, Shape, SomeRows
from foldstack.schemas.monitoring import EventTime, Ids, TimedForm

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
    at: EventTime | None = None
    """When the rows were, or were to be, scored. It is now by default, and UTC without a zone."""
    monitored: bool = True
    """False for rows that are only tried out, which are then not counted as traffic."""

    @model_validator(mode="after")
    def _has_an_id_for_each_row(self) -> Self:
        if self.ids is not None and len(self.ids) != len(self.rows):
            raise ValueError(f"there are {len(self.ids)} `ids` for {len(self.rows)} `rows`")
        if self.ids and not self.monitored:
            raise ValueError("rows with `ids` are logged, so they must be `monitored`")
        return self


class PredictFileForm(TimedForm):
    model: str
    strict: bool = False
    coverage: Coverage | None = None
    keep: list[str] = []
    """Columns to copy through to the output."""
    id_column: str | None = None
    """Log the rows under these IDs, so that their labels can follow."""
    reasons: int = Field(0, ge=0, le=100)
    """How many of the columns that speak most for each row's answer to name."""
    include_model_id: bool = False
    """Add a column `model_id` with the version that answered, which may be a challenger."""
    output_format: OutputFormat = "csv"
    """`arrow` is Arrow's file format, also known as Feather."""
    monitored: bool = True
    """False for rows that are only tried out, which are then not counted as traffic."""

    @model_validator(mode="after")
    def _counts_what_it_logs(self) -> Self:
        if self.id_column and not self.monitored:
            raise ValueError("rows with an `id_column` are logged, so they must be `monitored`")
        return self


class Prediction(Shape):
    """A classifier gives `label` and `probabilities`, and a regression the next three."""

    omitted = ("label", "probabilities", "value", "low", "high", "members", "model_id")

    label: str | None = None
    probabilities: dict[str, float] | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    members: dict[str, dict[str, float]] | None = None
    model_id: str | None = None
    """Present if the alias's challenger gave this answer."""


class Predictions(Shape):
    omitted = ("classes",)

    model_id: str
    """The version that answered. It is a challenger's ID only if that answered every row."""
    classes: list[str] | None = None
    """Absent for regression."""
    predictions: list[Prediction]
    warnings: list[Notice]
