from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from foldstack.schemas.base import Notice, Request, Shape, SomeRows
from foldstack.schemas.monitoring import EventTime, Ids, TimedForm
from foldstack.schemas.related import RelatedForm

DEFAULT_COVERAGE, HIGHEST_COVERAGE = 0.9, 0.999
Coverage = Annotated[float, Field(ge=0.01, le=HIGHEST_COVERAGE)]
MOST_REASONS = 100
LABEL_SET, LABELS = "label_set", "labels"
OutputFormat = Literal["csv", "parquet", "arrow"]
_ALWAYS_MONITORED = "Rows with IDs go into the prediction log, so they are always monitored."


def reason_columns(count: int, targets: Iterable[str] = ()) -> list[str]:
    parts = "", "_contribution", "_value", "_text"
    names = [f"reason_{number}{part}" for number in range(1, count + 1) for part in parts]
    return [f"{target}.{name}" for target in targets for name in names] or names


class PredictRequest(Request):
    model: str
    """`churn:3`, `churn@production`, or `churn` for the newest version."""
    rows: SomeRows
    include_members: bool = False
    """Also give each base model's probabilities, or its `value`."""
    strict: bool = False
    """Refuse absent keys, unseen categories and unreadable numbers instead of warning."""
    coverage: Coverage | None = None
    """How often the truth is to lie from `low` to `high`, which is 0.9 by default. For classes,
    how often it is to be in `label_set`, which is given only if this is set."""
    ids: Ids | None = None
    """An ID for each row. The rows are then logged, so that their labels can follow."""
    at: EventTime | None = None
    """The time to log the rows under. The default is now, and a time without a zone is UTC."""
    monitored: bool = True
    """False for rows that are only tried out, which are then not counted as traffic."""

    @model_validator(mode="after")
    def _has_an_id_for_each_row(self) -> Self:
        if self.ids is not None and len(self.ids) != len(self.rows):
            raise ValueError(
                f"There are {len(self.ids):,} IDs for {len(self.rows):,} rows. "
                "Give `ids` and `rows` the same length."
            )
        if self.ids and not self.monitored:
            raise ValueError(f"{_ALWAYS_MONITORED} Leave out `ids`. Or leave `monitored` on.")
        return self


class PredictFileForm(TimedForm, RelatedForm):
    model: str
    strict: bool = False
    coverage: Coverage | None = None
    keep: list[str] = []
    """Columns to copy through to the output."""
    id_column: str | None = None
    """Log the rows under these IDs, so that their labels can follow."""
    reasons: int = Field(0, ge=0, le=MOST_REASONS)
    """Give this many reasons for each row's prediction: the columns that speak for it most."""
    include_model_id: bool = False
    """Add a column `model_id` with the version that answered, which may be a challenger."""
    output_format: OutputFormat = "csv"
    """`arrow` is Arrow's file format, also known as Feather."""
    monitored: bool = True
    """False for rows that are only tried out, which are then not counted as traffic."""

    @model_validator(mode="after")
    def _counts_what_it_logs(self) -> Self:
        if self.id_column and not self.monitored:
            raise ValueError(f"{_ALWAYS_MONITORED} Leave out `id_column`. Or leave `monitored` on.")
        return self


class Prediction(Shape):
    """A classifier gives `label` and `probabilities`, a regression `value`, `low` and `high`.

    A model of tags gives `labels` and `probabilities`, and one of several targets `targets`.
    """

    omitted = (
        *("label", "labels", "probabilities", "label_set", "value", "low", "high"),
        *("targets", "members", "model_id"),
    )

    label: str | None = None
    labels: list[str] | None = None
    """The tags whose probability is above their threshold."""
    probabilities: dict[str, float] | None = None
    label_set: list[str] | None = None
    """With `coverage`: the labels that together hold the truth that often, whatever its class.
    The row is doubtful unless this is just its `label`."""
    value: float | None = None
    low: float | None = None
    high: float | None = None
    targets: dict[str, "Prediction"] | None = None
    """The prediction for each target column."""
    members: dict[str, dict[str, float]] | None = None
    model_id: str | None = None
    """Present if the alias's challenger gave this answer."""


class Predictions(Shape):
    omitted = ("classes",)

    model_id: str
    """The version that answered. It is a challenger's ID only if that answered every row."""
    classes: list[str] | None = None
    """The classes or the tags. Absent for regression, and for several targets."""
    predictions: list[Prediction]
    warnings: list[Notice]
