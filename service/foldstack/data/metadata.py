"""Column metadata that normalising would lose."""

from dataclasses import dataclass, field

from pydantic import TypeAdapter

from foldstack.data.parsing.notation import ColumnFormat


@dataclass
class ColumnMetadata:
    column_format: ColumnFormat = field(default_factory=ColumnFormat)
    two_way_cell: str | None = None
    """Set where the column alone does not settle its notation."""
    has_short_years: bool = False
    is_empty: bool = False
    is_untyped: bool = False
    """The file's format gives columns no type, as CSV does."""
    declared_kind: str | None = None
    why_no_feature: str | None = None


METADATA_BY_NAME = TypeAdapter(dict[str, ColumnMetadata])
