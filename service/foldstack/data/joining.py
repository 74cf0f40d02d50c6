"""Several tables as one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from foldstack.data.arrow_types import TEXT, as_text, no_cells
from foldstack.data.names import match_names
from foldstack.data.readers.source import check_width
from foldstack.data.table import Table, spool
from foldstack.errors import InvalidInput, quoted
from foldstack.schemas.base import Notice, without_repeats
from foldstack.settings import Limits


def _joined(tables: Sequence[Table], limits: Limits) -> Table:
    """Match columns by name. One is empty where a table lacks it, and text if its types differ."""
    names, spellings = list(tables[0].names), []
    for table in tables:
        matched = set(match_names(names, table.names).values())
        names += [name for name in table.names if name not in matched]
        spellings.append(match_names(names, table.names))
    check_width(len(names), limits)

    types: dict[str, pa.DataType] = {}
    for table, spelling in zip(tables, spellings, strict=True):
        for name, key in spelling.items():
            type_ = table.normalised(key, no_cells(0, table.types[key])).type
            types[name] = type_ if types.get(name, type_) == type_ else TEXT

    def batches() -> Iterator[list[pa.Array]]:
        for table, spelling in zip(tables, spellings, strict=True):
            for batch in table.raw_batches():
                own = {
                    name: table.normalised(key, batch.column(key)) for name, key in spelling.items()
                }
                own |= {name: as_text(own[name]) for name in own if types[name] == TEXT}
                yield [
                    own[name] if name in own else no_cells(len(batch), types[name])
                    for name in names
                ]

    whole = spool(names, batches(), tables[0].read_as)
    for table, spelling in reversed(list(zip(tables, spellings, strict=True))):
        whole.metadata |= {name: table.metadata[key] for name, key in spelling.items()}
    whole.warnings = without_repeats([warning for table in tables for warning in table.warnings])
    for name in names:
        if lacking := [str(at) for at, own in enumerate(spellings, 1) if name not in own]:
            message = (
                f"Of the {len(tables)} tables, the column {quoted(name)} is absent from number "
                f"{', '.join(lacking)}, where it counts as missing."
            )
            whole.warnings.append(Notice(code="absent_column", message=message, column=name))
    return whole


@contextmanager
def as_one(tables: Sequence[Table], limits: Limits, target: str | None = None) -> Iterator[Table]:
    labelled = [bool(target and match_names([target], table.names)) for table in tables]
    if any(labelled) and not all(labelled):
        number = labelled.index(False) + 1
        raise InvalidInput(
            f"Of the tables, number {number} lacks the target {quoted(target or '')}."
        )
    if len(tables) == 1:
        yield tables[0]
    else:
        with _joined(tables, limits) as whole:
            yield whole
