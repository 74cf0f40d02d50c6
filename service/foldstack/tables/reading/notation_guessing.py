"""Working out how each column writes its numbers and dates, and saying so where it is a guess."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from foldstack.arrays import Mask
from foldstack.contracts.base import Notice
from foldstack.contracts.datasets import DateOrder, ReadOptions
from foldstack.errors import quoted
from foldstack.tables.cell_warnings import sign_warnings
from foldstack.tables.cells import Cells
from foldstack.tables.notation import DateNotation, NumberNotation, number_cell
from foldstack.tables.table import Table
from foldstack.tables.values import CLOCK_PATTERN, CURRENCY_SIGNS, parse_moment

_PLAIN = NumberNotation(".")
_NUMBER_NOTATIONS = [
    NumberNotation(decimal, thousands)
    for thousands in (None, ",", ".", " ", "'")
    for decimal in ".,"
    if decimal != thousands
]
_THREE_DECIMALS = number_cell(r"[1-9][0-9]{0,2}\.[0-9]{3}")
_SHORT_DATE = (
    r"^(?:[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]{2}-[0-9]{2}-[0-9]{2}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}"
    rf"|[0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.][0-9]{{4}}){CLOCK_PATTERN}$"
)
_ORDERS: dict[DateOrder, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass
class _Readings:
    """The readings that suit a column equally well, and a cell on which they differ."""

    name: str
    example: str
    row: int
    numbers: list[NumberNotation]
    dates: list[DateOrder]


def settle_notations(table: Table, options: ReadOptions) -> None:
    found, signed = [], []
    for name in table.names:
        cells = table.cells(name)
        found.append(_readings(name, cells, options))
        if cells.matching(f"[{CURRENCY_SIGNS}%]").any():
            signed.append(name)
    _settle_numbers(table, [each for each in found if each and each.numbers], options)
    _settle_dates(table, [each for each in found if each and each.dates])
    for name in signed:
        table.warnings += sign_warnings(name, table.cells(name))


def _readings(name: str, cells: Cells, options: ReadOptions) -> _Readings | None:
    marked = cells.matching(number_cell("[0-9]+[^0-9].*[0-9Mm]"))
    if not marked.any() or _are_ranges(cells):
        return None
    filled = cells.counts[cells.filled].sum()
    dated = cells.matching(_SHORT_DATE)
    if cells.counts[dated].sum() > filled / 4:
        orders, telling = _date_orders(cells.texts(dated, 5000), options)
        return _readings_at(
            name, cells, pc.equal(cells.distinct, telling).to_numpy(False), [], orders
        )

    plain = cells.matching(_PLAIN.pattern)
    three_decimals = cells.matching(_THREE_DECIMALS)
    if not (marked & ~plain).any() and (marked & ~three_decimals).any():
        return _readings_at(name, cells, marked, [_PLAIN], [])
    allowed = [
        notation
        for notation in _NUMBER_NOTATIONS
        if options.decimal in (None, notation.decimal)
        and (options.thousands is None or notation.thousands == options.thousands)
    ]
    fitting = [cells.counts[cells.matching(notation.pattern)].sum() for notation in allowed]
    # A column of text, or of lists such as 1,2,3, is left alone. Gap markers may be many.
    if max(fitting) < 0.6 * cells.counts[cells.matching("[0-9]|[^#].{7}")].sum():
        return None
    best: dict[str, NumberNotation] = {}
    for notation, count in zip(allowed, fitting, strict=True):
        if count == max(fitting):
            best.setdefault(notation.decimal, notation)
    example = marked & cells.matching(next(iter(best.values())).pattern)
    return _readings_at(name, cells, example, list(best.values()), [])


def _are_ranges(cells: Cells) -> bool:
    """With no gain among them and no currency, (10,20) and (20,30) are not losses."""
    bracketed = cells.matching(r"^\([0-9]+,[0-9]+\)$")[cells.filled]
    return bool(bracketed.all() and not cells.matching(r",[0-9]{3}\)")[cells.filled].all())


def _readings_at(
    name: str, cells: Cells, chosen: Mask, numbers: list[NumberNotation], dates: list[DateOrder]
) -> _Readings | None:
    if not chosen.any():
        return None
    row = int(np.argmax(chosen[cells.index])) + 1
    return _Readings(name, cells.texts(chosen, 1)[0], row, numbers, dates)


def _date_orders(texts: list[str], options: ReadOptions) -> tuple[list[DateOrder], str]:
    """The orders that read the most of these dates, and a date on which they differ."""
    if options.date_order:
        return [options.date_order], texts[0]
    readings = {order: [parse_moment(text, order) for text in texts] for order in _ORDERS}
    failures = {order: moments.count(None) for order, moments in readings.items()}
    best = [order for order in _ORDERS if failures[order] == min(failures.values()) < len(texts)]
    if "ymd" in best[1:] and "-" not in texts[0]:
        best.remove("ymd")
    if "." in texts[0][:3] and "dmy" in best:
        return ["dmy"], texts[0]  # Nobody writes month.day.year.
    for at, text in enumerate(texts):
        if len({readings[order][at] for order in best}) > 1:
            return best, text
    # Where all orders agree, the dates read by themselves and say nothing about other columns.
    return best if len(best) == 1 or parse_moment(texts[0]) is None else [], texts[0]


def _settle_numbers(table: Table, columns: list[_Readings], options: ReadOptions) -> None:
    read_as = table.read_as
    is_text = read_as.format == "csv"
    proven = {
        each.numbers[0].decimal
        for each in columns
        if len(each.numbers) == 1 and (is_text or each.numbers[0] != _PLAIN)
    }
    read_as.decimal = options.decimal or ("," if proven == {","} else ".")
    for each in columns:
        by_mark = {notation.decimal: notation for notation in each.numbers}
        notation = by_mark.get(read_as.decimal, each.numbers[0])
        # 1.234 needs a reason to be read as a thousand: decimal commas or semicolons around it.
        pointed = by_mark.get(".") == _PLAIN
        if pointed and (not is_text or (read_as.delimiter == "," and "," not in proven)):
            continue
        unmarked = {option.thousands for option in each.numbers} in ({" "}, {"'"})
        if len(by_mark) > 1 and len(proven) != 1 and not unmarked:
            if table.cells(each.name).matching(number_cell("[1-9][0-9]{2}")).any():
                # Beside 403, the likelier neighbour is a thousand and more, and not a fraction.
                notation = next((option for option in each.numbers if option.thousands), notation)
            elif not pointed and read_as.delimiter == ";":
                notation = by_mark[","]
            read_as.decimal = notation.decimal
            role = "a thousands separator" if notation.thousands else "a decimal mark"
            _warn(table, each, "number", role, "decimal")
        if notation != _PLAIN:
            spare = not (is_text or _all_typed_as_text(table, each, options))
            table.set_notation(each.name, replace(notation, spare_plain_numbers=spare))
            read_as.thousands = read_as.thousands or notation.thousands


def _all_typed_as_text(table: Table, column: _Readings, options: ReadOptions) -> bool:
    """Beside 1.234,5 a workbook's 1.406 is text too, unless real fractions are there as well."""
    cells = table.cells(column.name)
    doubtful = cells.matching(_THREE_DECIMALS)
    if not (doubtful.any() and cells.matching(r"\.[0-9]{3},").any()):
        return False
    if (cells.matching(r"^-?[0-9]*\.[0-9]+$") & ~doubtful).any():
        if not options.decimal and (mixed := _readings_at(column.name, cells, doubtful, [], [])):
            _warn(table, mixed, "number", "a decimal mark", "decimal")
        return False
    return True


def _settle_dates(table: Table, columns: list[_Readings]) -> None:
    proven = {each.dates[0] for each in columns if len(each.dates) == 1}
    for each in columns:
        likely = [order for order in each.dates if order in proven] or each.dates
        order = likely[0]
        if len(likely) > 1:
            if "mdy" in likely and table.read_as.delimiter != ";":
                order = "mdy"
            _warn(table, each, "date", f"the {_ORDERS[order]}", "date_order")
        table.set_notation(each.name, DateNotation(order))
        table.read_as.date_order = table.read_as.date_order or order


def _warn(table: Table, column: _Readings, what: str, reading: str, option: str) -> None:
    message = (
        f"{quoted(column.example)} in row {column.row} of the column {quoted(column.name)} can be "
        f"read in more than one way, most likely with {reading}. Set `{option}` to settle it."
    )
    table.warnings.append(Notice(code=f"ambiguous_{what}", message=message, column=column.name))
