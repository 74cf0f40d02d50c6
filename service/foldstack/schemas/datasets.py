from dataclasses import dataclass, field
from datetime import datetime
from typing import IO, Literal

from pydantic import Field, model_validator

from foldstack.schemas.base import Form, Notice, Page, Shape

DateOrder = Literal["dmy", "mdy", "ymd"]


class ReadOptions(Form):
    """How to read a file. Whatever is left out is guessed, and stated in `read_as`."""

    sheet: str | None = None
    """The name of the workbook's sheet that holds the table."""
    encoding: str | None = None
    """A text encoding such as `utf-8` or `cp1252`."""
    delimiter: str | None = Field(None, pattern=r'^([^"\r\n]|tab|\\t)$')
    """The one character between fields, or `tab`."""
    decimal: str | None = Field(None, pattern=r"^[.,]$")
    """The decimal mark: a point or a comma."""
    thousands: str | None = Field(None, pattern=r"^[.,' ]$")
    """The mark between thousands: a point, comma, apostrophe or space."""
    date_order: DateOrder | None = None
    """How to read dates such as 03/04/25."""
    missing_values: list[str] = []
    """Cells that count as empty, such as `?` or `-999`."""
    header_row: int | None = Field(None, ge=0)
    """The line that holds the column names, counted from 1. 0 if there is none."""

    @model_validator(mode="after")
    def _marks_differ(self) -> "ReadOptions":
        if self.decimal and self.decimal == self.thousands:
            raise ValueError(
                "The decimal mark and the thousands separator are the same. Change `decimal`. Or "
                "change `thousands`."
            )
        return self

    @property
    def for_related(self) -> "ReadOptions":
        """The options that hold for related tables too: all but where in its file the table is."""
        return self.model_copy(update={"sheet": None, "header_row": None})


@dataclass
class Upload:
    file: IO[bytes]
    options: ReadOptions
    name: str | None = None
    related: dict[str, "Upload | str"] = field(default_factory=dict)
    """The related tables that came with it, each as a file or as the ID of a data set."""


class ReadAs(Shape):
    """How a file was read. Each field but `format` and `compression` is also a reading option."""

    format: str
    """`csv`, `workbook`, `parquet`, `json`, `jsonl` or `arff`."""
    compression: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str = "."
    thousands: str | None = None
    date_order: DateOrder | None = None
    missing_values: list[str] = []
    header_row: int | None = None


class Column(Shape):
    name: str
    kind: str
    """`number`, `category`, `datetime`, `text`, `list`, `vector`, `time_of_day`, `duration` or
    `ignored`. Later releases may add kinds."""
    missing: int
    distinct: int
    reason: str | None = None
    """Why the column is ignored."""


class Dataset(Shape):
    id: str
    created_at: datetime
    file_name: str | None = None
    collected_from: str | None = None
    """The name of the model whose logged rows these are."""
    erased_at: datetime | None = None
    """When an erasure last took rows out."""
    row_count: int
    columns: list[Column]
    read_as: ReadAs
    warnings: list[Notice]


class DatasetPage(Page):
    items: list[Dataset]
