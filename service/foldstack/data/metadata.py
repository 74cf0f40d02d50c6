"""What reading a file showed of a column, and its respelt cells no longer do."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import AliasChoices, Field, TypeAdapter

from foldstack.data.parsing.notation import ColumnFormat


@dataclass
class ColumnMetadata:
    column_format: Annotated[
        ColumnFormat, Field(validation_alias=AliasChoices("habits", "column_format"))
    ] = field(default_factory=ColumnFormat)
    two_way_cell: str | None = None
    """Set where the column alone does not settle its notation."""
    has_short_years: bool = False
    is_empty: bool = False
    is_field: bool = False
    """It was taken out of a column of objects."""
    declared_kind: str | None = None
    why_no_feature: str | None = None


METADATA_BY_NAME = TypeAdapter(dict[str, ColumnMetadata])
