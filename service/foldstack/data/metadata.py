"""Column metadata that normalising would lose."""

from dataclasses import dataclass, field

from pydantic import TypeAdapter

from foldstack.data.parsing.notation import ColumnFormat


@dataclass
class ColumnMetadata:
    column_format: ColumnFormat = field(default_factory=ColumnFormat)
    two_way_cell: str | None = None
    """An ambiguous cell, if the column alone does not settle its notation."""
    has_short_years: bool = False
    is_empty: bool = False
    is_untyped: bool = False
    """Whether the cells lost their type, as those of a CSV file do."""
    declared_kind: str | None = None
    why_no_feature: str | None = None
    is_computed: bool = False
    """Whether it is a feature from related tables, and so in no file's notation."""


METADATA_BY_NAME = TypeAdapter(dict[str, ColumnMetadata])
