import re
from datetime import datetime
from typing import Annotated, NamedTuple

from pydantic import Field

from foldstack.errors import InvalidInput, quoted
from foldstack.schemas.base import (
    NAME_PATTERN,
    Form,
    Name,
    Notice,
    Page,
    Request,
    Row,
    Shape,
    Sparse,
)
from foldstack.schemas.datasets import Column, DateOrder
from foldstack.schemas.decisions import DecisionRule
from foldstack.schemas.history import Reason
from foldstack.schemas.recipes import Recipe
from foldstack.schemas.related import RelatedTable
from foldstack.schemas.reports import CustomMetric, Direction, Entry, Expectation, Validation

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
                f"{quoted(text)} is not a model reference. Write a name such as 'churn', a version "
                "such as 'churn:3', or an alias such as 'churn@production'. Names and aliases have "
                "only lower-case letters, digits, - and _."
            )
        name, version, alias = match.groups()
        return cls(name, int(version) if version else None, alias)


LONGEST_TEXT, LONGEST_VECTOR = 3000, 4096
MOST_LISTED_CATEGORIES = 1000


class ColumnReading(Shape):
    """How training read a column. New rows are read the same way."""

    missing_values: list[str] = []
    decimal: str | None = Field(None, pattern=r"^[.,]$")
    thousands: str | None = Field(None, pattern=r"^[.,' ]$")
    date_order: DateOrder | None = None
    optional: bool = False
    """A table may lack the column. This holds for a group column, and in some earlier models."""
    is_key: bool = False
    """The categories are groups, such as customers, so a new one draws no warning."""
    fewest_rows: int | None = None
    """A value that fewer training rows had is not among the categories, and counts as unknown."""
    personal: list[int] = []
    """The positions of the categories that only a few groups had."""
    salt: str | None = Field(None, pattern="^[0-9a-f]{16}$")
    """The model came from a file, which held some categories only as hashes with this salt."""
    lowest: float | None = None
    highest: float | None = None
    """A number beyond these lies far outside the training range, and draws a warning."""
    exact: bool = False
    """Only the plainest spellings are read. This is true only in the first release's models."""
    unit: str | None = None
    """The unit that was written beside each number."""
    currency: str | None = Field(None, min_length=1, max_length=1)
    """The one currency sign that the numbers had."""
    own_sign_only: bool = False
    """A number with another sign than training's, as €5 is beside $5, counts as missing."""
    magnitudes: bool = False
    """Numbers may be shortened, as in $9.0M or 800K."""
    local_time: bool = False
    """Times are read as local times, and a duration is not a time. Otherwise zones become UTC."""
    has_zones: bool = False
    """The times had zones, none of which was UTC."""
    size: int | None = Field(None, ge=1, le=LONGEST_VECTOR)
    """How many numbers each cell of a vector holds, or how many different items a list had."""
    has_markup: bool = False
    """The texts are HTML, of which only the words are read."""
    letters: str | None = None
    words: list[str] = []
    """Nearly every text had mostly these letters, and one of these words if any are given."""
    has_short_clocks: bool = False
    """Durations were written as minutes and seconds, such as 1:30."""
    is_flag: bool = False
    """It held 0 and 1, so false and true count as those."""
    has_dates: bool = False
    """The categories are dates, so any way of writing one of them is that category."""
    stamp: str | None = Field(None, pattern="^(serial|yyyymm(dd)?|(milli|micro|nano)?seconds)$")
    """The dates were plain numbers of this form. A serial is a spreadsheet's count of days."""
    first_year: int | None = Field(None, ge=-100_000, le=100_000)
    last_year: int | None = Field(None, ge=-100_000, le=100_000)
    latest_year: int | None = Field(None, ge=2000, le=2100)
    """Years had two digits, so one after this and up to 2068 is taken as a century earlier."""
    separator: str | None = Field(None, min_length=1)
    """The separator between the items of a list."""
    max_bytes: int | None = Field(None, ge=1, le=LONGEST_TEXT)
    """How much of a text is read, in UTF-8."""


class ModelColumn(Column):
    categories: list[str] | None = None
    """The values that a category, a list or a text had in several training rows."""
    reading: ColumnReading | None = None
    """Null for an ignored column."""
    percentages: bool = False
    """Training had percentages up to 100% here. Send `12%` or `0.12`; a bare `12` is not used."""


def is_hashed(category: str) -> bool:
    """Tell the hashes of a category from a category, which never begins with a space."""
    return category.startswith(" ")


class TargetSummary(Shape):
    """The target values that a regression model was trained on."""

    column: ModelColumn
    """How the target column was read."""
    mean: float
    deviation: float
    lowest: float
    highest: float
    placeholder: float | None = None
    """This number stands for a missing value, so its rows were left out."""


class ErrorQuantiles(Shape):
    """The quantiles of the out-of-fold errors, in units of each row's predicted spread."""

    coverages: list[float]
    values: list[float]
    """The predicted values around which it was measured."""
    below: list[list[float]]
    """A line for each of `values`, with a number for each of `coverages`."""
    above: list[list[float]]
    row_count: int
    """The number of rows behind each line."""


class Forecasting(Shape):
    """How a forecasting model reads its table."""

    horizon: int
    frequency: str
    seasons: list[int]
    """The lengths in steps of the cycles that were found. MASE goes by the first."""
    time_column: str
    series_columns: list[str]
    known_ahead: list[str]
    past: list[str]
    """The columns that are used only up to the start of a forecast."""
    static: list[str]
    """The columns that are fixed for each series."""
    gaps: str
    """What a time with no row counts as: `missing` or `zero`."""
    series_count: int
    last_time: str
    """The latest time that had a target value in training."""


Version = Annotated[int, Field(ge=1, lt=10**9)]


class Challenger(Request):
    """A second version on an alias. Both score every row that has an ID."""

    version: Version
    share: float = Field(0, ge=0, le=1)
    """The share of the rows that it answers. With 0 it runs in shadow mode, and answers none."""


class ModelTarget(Sparse):
    """One of several targets. Its fields mean what those of a model with one target do."""

    omitted = ("classes", "thresholds")

    task: str
    target_summary: TargetSummary | None = None
    classes: list[str] | None = None
    positive_class: str | None = None
    threshold: float | None = None
    thresholds: dict[str, float] | None = None
    metric: str
    expected: list[Expectation]
    leaderboard: list[Entry]
    importance: dict[str, float]


class Model(Sparse):
    omitted = (
        "classes",
        "challenger",
        "class_weights",
        "custom_metric",
        "forecasting",
        "related",
        "targets",
        "thresholds",
    )

    id: str
    name: str
    version: int
    aliases: list[str] = []
    challenger: Challenger | None = None
    """Only in the reply to setting an alias with a challenger."""
    created_at: datetime
    description: str | None = None
    task: str
    target: str
    """Several targets have commas between them."""
    targets: dict[str, ModelTarget] | None = None
    """Present if the task is `multi_target`."""
    target_summary: TargetSummary | None = None
    error_quantiles: ErrorQuantiles | None = None
    """What the intervals of a regression model are made from."""
    forecasting: Forecasting | None = None
    """Present if the task is forecasting."""
    classes: list[str] | None = None
    """The classes or the tags. Absent for regression, and for several targets."""
    positive_class: str | None = None
    decision: DecisionRule | None = None
    """The rule that `threshold` was chosen by."""
    threshold: float | None = None
    """The positive class is predicted above this probability. Null: the likeliest class wins."""
    thresholds: dict[str, float] | None = None
    """A tag is predicted if its probability is above its threshold."""
    class_weights: list[float] | None = None
    """If present, the class wins whose probability times its weight is highest."""
    columns: list[ModelColumn]
    related: list[RelatedTable] | None = None
    """Present if it was trained with related tables."""
    example_row: Row
    recipe: Recipe
    """The recipe with every choice filled in. The same data and seed give the same model."""
    metric: str
    custom_metric: CustomMetric | None = None
    """Present if `metric` is the name of a Python function."""
    seed: int
    time_limit: float | None = None
    """The seconds that training had. Null if it had no limit, or if that was not recorded."""
    group_column: str | None = None
    time_column: str | None = None
    """These two are as the request named them. `validation` has those that were used."""
    weight_column: str | None = None
    monotone: dict[str, Direction] = {}
    """How the positive class's probability, or the value, is guaranteed to move with a column."""
    protected: list[str] = []
    """The columns that are not features, and that reports compare groups by."""
    validation: Validation
    expected: list[Expectation]
    """The scores to expect on each kind of new rows. The leaderboard shows the first, which is the
    most cautious."""

    dataset_ids: list[str] = []
    """The data sets that the base models were fitted on. Empty for an imported model."""
    added_dataset_ids: list[str] = []
    """Data sets that were added later, and that only the combiner was fitted on."""
    from_model: str | None = None
    row_count: int
    leaderboard: list[Entry]
    """Scores on rows that neither the base models nor the combiner were fitted on."""
    importance: dict[str, float] = {}
    """Each column's share of the influence on the predictions, largest first."""
    report_id: str
    warnings: list[Notice]


class ModelPage(Page):
    items: list[Model]
    """In a version with over 1,000 categories in all, the columns' `categories` are null here."""


class ImportForm(Form):
    name: Name | None = None
    """By default, the name that the model was saved under."""
    reason: Reason | None = None
    """The reason, which is kept in the history."""
