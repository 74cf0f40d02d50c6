import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from foldstack.errors import listed
from foldstack.schemas.base import Notice, Request, Shape, SomeRows, Sparse
from foldstack.schemas.datasets import ReadOptions
from foldstack.schemas.reports import Fairness, Score

Status = Literal["unmonitored", "waiting", "ok", "drifted", "contradicted"]
LONGEST_ID = 200
ID_RULE = f"a whole number, or a text of 1 to {LONGEST_ID} characters"
# How a whole number is written once it has been a double or a decimal.
_WHOLE_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,40})(?:\.0+|(?:\.[0-9]+)?[eE][-+][0-9]{1,2})")
_SHORT_DATE = re.compile(r"([0-9]{4})-?([0-9]{2})([0-9]{2})?")
_NUMBER, _UNIX_TIME = re.compile(r"[-+]?[0-9.]+"), re.compile(r"0|[0-9]{10}([0-9]{3}|\.[0-9]*)?")
EVENT_YEARS = "from 1971 to 2199"
EVENT_TIMES = [datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1971, 2200)]


def as_id(value: object) -> str | None:
    """Return the value as an ID, or None if it cannot be one. PostgreSQL's text holds no NUL."""
    is_whole = type(value) is float and value.is_integer()
    text = str(value).strip() if is_whole or type(value) in (str, int) else ""
    if _WHOLE_NUMBER.fullmatch(text) and (number := Decimal(text)) == number.to_integral_value():
        text = str(int(number))
    return text if 0 < len(text) <= LONGEST_ID and "\0" not in text else None


def repeat_warnings(keys: Iterable[tuple[str | None, float | None]]) -> list[Notice]:
    """Warn of IDs that come twice with the same event time, and so name one prediction."""
    if not (repeated := [id_ or "" for (id_, _), count in Counter(keys).items() if count > 1]):
        return []
    message = (
        f"Some IDs occur more than once ({listed(repeated, 3)}), and only the last row of each is "
        "kept. If the rows are from different times, name the column with the time in `at_column`."
    )
    return [Notice(code="repeated_ids", message=message, count=len(repeated))]


def _as_ids(values: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    if type(values) is not list:
        return validate(values)
    if None in (ids := list(map(as_id, values))):
        raise ValueError(f"The ID at position {ids.index(None) + 1} is not {ID_RULE}.")
    return ids


def _as_moment(value: Any, validate: ValidatorFunctionWrapHandler) -> datetime:
    """Read 20260601 and 2026-06 as dates. Pydantic would take the first for Unix time."""
    text = str(value).strip()
    if short := _SHORT_DATE.fullmatch(text):
        value = f"{short[1]}-{short[2]}-{short[3] or '01'}"
    elif _NUMBER.fullmatch(text) and not _UNIX_TIME.fullmatch(text):
        raise ValueError("A value is not a time such as 2026-06-01 or 2026-06-01T12:00:00Z.")
    at = validate(value)
    return at if at.tzinfo else at.replace(tzinfo=UTC)


def _as_event_time(at: datetime) -> datetime:
    if not EVENT_TIMES[0] <= at.timestamp() < EVENT_TIMES[1]:
        raise ValueError(f"The time must be in the years {EVENT_YEARS}.")
    return at


Ids = Annotated[list[str], WrapValidator(_as_ids)]
Moment = Annotated[datetime, WrapValidator(_as_moment)]
EventTime = Annotated[Moment, AfterValidator(_as_event_time)]


class TimedForm(ReadOptions):
    at: EventTime | None = None
    """The time that the predictions are logged under. A time without a zone is UTC."""
    at_column: str | None = None
    """In place of `at`: the column that has each row's own time."""

    @model_validator(mode="after")
    def _has_one_time(self) -> Self:
        if self.at and self.at_column:
            raise ValueError("The rows' time is given twice. Set either `at` or `at_column`.")
        return self


class Window(Request):
    """A time without a zone is UTC."""

    since: Moment | None = None
    until: Moment | None = None

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.since and self.until and self.since >= self.until:
            raise ValueError("The period ends before it begins. Set `since` before `until`.")
        return self


class LabelsRequest(Request):
    ids: Ids = []
    labels: list[Any] = []
    """The true class, value or list of tags for each of `ids`. With several targets, an object
    with those that are known. The others can follow later."""
    rows: SomeRows | None = None
    """For a forecasting model, in place of those two: rows with the series, the time and the
    target."""
    at: EventTime | None = None
    """Which prediction of each ID is meant: its time, or its date."""

    @model_validator(mode="after")
    def _pair_up(self) -> Self:
        if bool(self.rows) == bool(self.model_fields_set & {"ids", "labels"}) and (
            self.ids or not self.rows
        ):
            raise ValueError(
                "It is unclear which labels are meant. Set `ids` and `labels`, or `rows`."
            )
        if len(self.ids) != len(self.labels):
            raise ValueError(
                f"There are {len(self.ids):,} IDs and {len(self.labels):,} labels. "
                "Give `ids` and `labels` the same length."
            )
        return self


class LabelsForm(TimedForm):
    id_column: str | None = None
    label_column: str | None = None


class LabelCounts(Shape):
    matched: int
    """The number of labels that matched a logged prediction."""
    unknown: int
    """The number of labels that matched none. They are kept in case it is still to come."""
    replaced: int
    """How many of the matched predictions had a label already."""
    model_ids: list[str]
    """The versions that scored the matched rows, and whose monitoring now counts the labels."""
    warnings: list[Notice]


class EraseRequest(Request):
    ids: Ids | None = None
    all_rows: bool = False
    """Erase all the model's logged rows, in place of `ids`."""

    @model_validator(mode="after")
    def _says_which(self) -> Self:
        if self.all_rows == (self.ids is not None):
            raise ValueError("It is unclear which rows to erase. Set either `ids` or `all_rows`.")
        return self


class Erased(Shape):
    erased: int
    """How many logged rows were deleted. Those that were still on their way are not counted."""
    changed_dataset_ids: list[str] = []
    """The data sets made from logged rows that have lost some."""
    deleted_dataset_ids: list[str] = []
    """The data sets that were deleted, because no row was left or the disk had no room."""
    model_ids: list[str] = []
    """The versions that were trained on erased rows."""


class Drift(Shape):
    name: str
    distance: float
    """The Hellinger distance: 0 for training's distribution, and 1 for no values in common."""
    drifted: bool
    """Whether the distance is large, and more than chance explains."""
    change: str | None = None
    """What has changed, in words, if it has drifted."""


class Period(Shape):
    start: datetime
    end: datetime
    row_count: int
    labelled_count: int
    distance: float
    """The largest distance from training, over the columns and the predictions."""
    drifted: list[str]
    estimated: dict[str, Score]
    realised: dict[str, Score] | None = None


class Monitoring(Sparse):
    omitted = ("targets",)

    model_id: str
    since: datetime
    until: datetime
    row_count: int
    labelled_count: int
    status: str = Field(description="`ok`, `drifted`, `contradicted`, `waiting` or `unmonitored`.")
    summary: str
    columns: list[Drift]
    """The drifted columns come first, and then the others by their distance."""
    output: Drift | None = None
    estimated: dict[str, Score]
    """The scores to expect without labels, if `assumption` holds."""
    assumption: str
    realised: dict[str, Score] | None = None
    """The scores on the logged rows that have a label."""
    fairness: list[Fairness] = []
    """The groups of the protected columns, in the latest logged rows that have such a column."""
    periods: list[Period]
    targets: dict[str, "Monitoring"] | None = None
    """With several targets, the report on each, which has its scores. The status is their worst."""
