"""Working out how each column writes its numbers and dates, and saying so where it is a guess."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow.compute as pc

from foldstack.arrays import Mask
from foldstack.data.arrow_types import TEXT
from foldstack.data.cells import Cells
from foldstack.data.parsing.dates import CLOCK_PATTERN, ZONE_PATTERN, parse_moment
from foldstack.data.parsing.notation import DateNotation, NumberNotation, number_cell
from foldstack.data.parsing.values import CURRENCY_SIGNS
from foldstack.data.table import Found, Table
from foldstack.errors import listed, quoted
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import DateOrder, ReadOptions

_PLAIN = NumberNotation(".")
_NUMBER_NOTATIONS = [
    NumberNotation(decimal, thousands)
    for thousands in (None, ",", ".", " ", "'")
    for decimal in ".,"
    if decimal != thousands
]
_THREE_DECIMALS = number_cell(r"[1-9][0-9]{0,2}\.[0-9]{3}")
_MARKED = number_cell(f"[0-9]+[^0-9].*[0-9Mm](?:{ZONE_PATTERN})?")
_SIGNS = f"{CURRENCY_SIGNS}%"
_IP_ADDRESS = r"^(?:(?:25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})(?:\.|$)){4}$"
_DATES_TO_TRY = 5000
_FEWEST_MONTHS = 3
_SHORT_DATE = (
    r"^(?:[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]{2}-[0-9]{2}-[0-9]{2}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}"
    rf"|[0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.][0-9]{{4}}){CLOCK_PATTERN}"
    rf"(?:{ZONE_PATTERN})?$"
)
_SHORT_YEAR = (
    r"^(?:[0-9]{1,2}[-/. ]+[0-9]{1,2}[-/. ]|[0-9]{1,2}[-/. ]*[A-Za-z]{3,9}[-/. ]?"
    r"|[A-Za-z]{3,9}(?: [0-9]{1,2},? |-))[0-9]{2}(?:$|[ :])"
)
_ORDERS: dict[DateOrder, str] = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

Inspector = Callable[[str, Cells], None]
"""It is shown whole columns in standard notation, perhaps on several threads at once."""


@dataclass
class _Readings:
    """The readings that suit a column equally well, and a cell on which they differ."""

    name: str
    telling: Found
    numbers: list[NumberNotation]
    dates: list[DateOrder]
    monthly: DateOrder | None = None
    """The order, if any, in which the dates are the first days of several months."""


def settle_notations(table: Table, options: ReadOptions, inspect: Inspector | None) -> None:
    texts = [name for name in table.names if table.types[name] == TEXT]
    surveys = table.for_each(partial(_survey, options, inspect), texts)
    found = [readings for readings, _ in surveys if readings]
    _settle_numbers(table, [each for each in found if each.numbers], options)
    _settle_dates(table, [each for each in found if each.dates])
    signed = [name for name, (_, has_signs) in zip(texts, surveys, strict=True) if has_signs]
    for warnings in table.for_each(_sign_warnings, signed):
        table.warnings += warnings


def _survey(
    options: ReadOptions, inspect: Inspector | None, table: Table, name: str
) -> tuple[_Readings | None, bool]:
    """Return the column's possible notations, and whether it has signs, mostly in one pass."""
    # With the whole column at hand, the searches look at each distinct value only once.
    cells = table.cells(name) if inspect else None
    found, metadata = table.search(name, _clues), table.metadata[name]
    metadata.is_empty, metadata.has_short_years = not found["filled"], bool(found["short year"])
    if not found["marked"]:
        readings = None
    elif found["dated"].count > found["filled"].count / 4:
        readings = _date_readings(table, name, options)
    elif not found["not plain"] and found["not three decimals"]:
        readings = _Readings(name, found["marked"], [_PLAIN], [])
    else:
        readings = _number_readings(table, name, options)
    if readings and len(readings.numbers + readings.dates) > 1:
        metadata.two_way_cell = readings.telling.example
    if inspect and cells and (not readings or readings.numbers == [_PLAIN]):
        inspect(name, cells)  # No other column can change how this one is read.
    return readings, bool(found["signed"])


def _clues(cells: Cells) -> dict[str, Mask]:
    if not cells.matching("[0-9]").any():
        return {"filled": cells.filled}
    clues = {
        "filled": cells.filled,
        "short year": cells.matching(_SHORT_YEAR),
        "signed": cells.matching(f"[{_SIGNS}]"),
        "dated": cells.matching(_SHORT_DATE),
    }
    if (marked := cells.matching(_MARKED)).any():
        clues["marked"] = marked
        clues["not plain"] = marked & ~cells.matching(_PLAIN.pattern)
        clues["not three decimals"] = marked & ~cells.matching(_THREE_DECIMALS)
    return clues


def _number_readings(table: Table, name: str, options: ReadOptions) -> _Readings | None:
    allowed = [
        notation
        for notation in _NUMBER_NOTATIONS
        if options.decimal in (None, notation.decimal)
        and (options.thousands is None or notation.thousands == options.thousands)
    ]

    def ask(cells: Cells) -> dict[object, Mask]:
        fitting = {notation: cells.matching(notation.pattern) for notation in allowed}
        return {
            "no address": cells.matching("[0-9]") & ~cells.matching(_IP_ADDRESS),
            "not in brackets": cells.filled & ~cells.matching(r"^\([0-9]+,[0-9]+\)$"),
            "not a thousand": cells.filled & ~cells.matching(r",[0-9]{3}\)"),
            "no missing marker": cells.matching("[0-9]|[^#].{7}"),
            **{("fits", each): fits for each, fits in fitting.items()},
            **{("marked", each): fits & cells.matching(_MARKED) for each, fits in fitting.items()},
        }

    found = table.search(name, ask)
    if not found["no address"]:
        return None
    # With no gain among them and no currency, (10,20) and (20,30) are ranges and not losses.
    if not found["not in brackets"] and found["not a thousand"]:
        return None
    most = max(found["fits", notation].count for notation in allowed)
    # A column of text, or of lists such as 1,2,3, is left alone. Missing markers may be many.
    if most < 0.6 * found["no missing marker"].count:
        return None
    best: dict[str, NumberNotation] = {}
    for notation in allowed:
        if found["fits", notation].count == most:
            best.setdefault(notation.decimal, notation)
    numbers = list(best.values())
    telling = found["marked", numbers[0]]
    return _Readings(name, telling, numbers, []) if telling else None


def _date_readings(table: Table, name: str, options: ReadOptions) -> _Readings:
    texts: dict[str, None] = {}
    for cells in table.pieces(name):
        dated = cells.distinct.filter(cells.matching(_SHORT_DATE))
        days = pc.replace_substring_regex(dated, "[ T,].*", "").unique()
        texts |= dict.fromkeys(days[:_DATES_TO_TRY].to_pylist())
        if len(texts) >= _DATES_TO_TRY:
            break
    orders, telling = _date_orders(list(texts)[:_DATES_TO_TRY], options)
    pattern = f"^{re.escape(telling)}(?:$|[ T,])"
    found = table.search(name, lambda cells: {telling: cells.matching(pattern)})
    monthly = (order for order in orders if _are_months(list(texts), order))
    return _Readings(name, found[telling], [], orders, next(monthly, None))


def _are_months(texts: list[str], order: DateOrder) -> bool:
    moments = (parse_moment(text, order) for text in texts)
    return len(texts) >= _FEWEST_MONTHS and all(each.day == 1 for each in moments if each)


def _sign_warnings(table: Table, name: str) -> list[Notice]:
    """Warn where a currency or percent sign changes a number, or is all that tells two apart."""

    def ask(cells: Cells) -> dict[str, Mask]:
        return {sign: ~np.isnan(cells.numbers) & cells.matching(f"[{sign}]") for sign in _SIGNS}

    found = table.search(name, ask)
    examples = {sign: found[sign].example for sign in _SIGNS if found[sign]}
    warnings = []
    if percentage := examples.pop("%", None):
        message = (
            f"The column {quoted(name)} has percentages such as {quoted(percentage)}. They are "
            "read as fractions, so 12% is 0.12."
        )
        warnings.append(Notice(code="percentages", message=message, column=name))
    if len(examples) > 1:
        message = (
            f"The column {quoted(name)} mixes currencies: {listed(examples.values())}. The numbers "
            "are used as written, without converting between currencies."
        )
        warnings.append(Notice(code="mixed_currencies", message=message, column=name))
    return warnings


def _date_orders(texts: list[str], options: ReadOptions) -> tuple[list[DateOrder], str]:
    """Return the orders that parse the most of these dates, and a date on which they differ."""
    if options.date_order:
        return [options.date_order], texts[0]
    readings = {order: [parse_moment(day, order) for day in texts] for order in _ORDERS}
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
            # Money seldom has three decimals.
            if len(by_mark) > 1 and set(each.telling.example) & set(CURRENCY_SIGNS):
                _warn(table, each, "number", "a decimal mark", "thousands")
            continue
        unmarked = {option.thousands for option in each.numbers} in ({" "}, {"'"})
        if len(by_mark) > 1 and len(proven) != 1 and not unmarked:
            if table.has_match(each.name, number_cell("[1-9][0-9]{2}")):
                # Beside 403, the likelier neighbour is a thousand and more, and not a fraction.
                notation = next((option for option in each.numbers if option.thousands), notation)
            elif not pointed and read_as.delimiter == ";":
                notation = by_mark[","]
            read_as.decimal = notation.decimal
            role = "a thousands separator" if notation.thousands else "a decimal mark"
            _warn(table, each, "number", role, "decimal")
        if notation != _PLAIN:
            spare = not (is_text or _all_typed_as_text(table, each, options))
            table.set_format(each.name, notation=replace(notation, spare_plain_numbers=spare))
            read_as.thousands = read_as.thousands or notation.thousands


def _all_typed_as_text(table: Table, column: _Readings, options: ReadOptions) -> bool:
    """Tell whether a workbook's 1.406 is text: it is beside 1.234,5, unless real fractions are."""

    def ask(cells: Cells) -> dict[str, Mask]:
        doubtful = cells.matching(_THREE_DECIMALS)
        return {
            "doubtful": doubtful,
            "grouped": cells.matching(r"\.[0-9]{3},"),
            "fraction": cells.matching(r"^-?[0-9]*\.[0-9]+$") & ~doubtful,
        }

    found = table.search(column.name, ask)
    if not (found["doubtful"] and found["grouped"]):
        return False
    if found["fraction"]:
        if not options.decimal:
            mixed = replace(column, telling=found["doubtful"])
            _warn(table, mixed, "number", "a decimal mark", "decimal")
        return False
    return True


def _settle_dates(table: Table, columns: list[_Readings]) -> None:
    proven = {each.dates[0] for each in columns if len(each.dates) == 1}
    monthly = [each.monthly for each in columns if each.monthly]
    for each in columns:
        likely = [order for order in each.dates if order in proven] or each.dates
        order = likely[0]
        if len(likely) > 1:
            # A table by month is likelier than one of the first days of January.
            usual: list[DateOrder] = [] if table.read_as.delimiter == ";" else ["mdy"]
            order = next(guess for guess in monthly + usual + likely if guess in likely)
            _warn(table, each, "date", f"the {_ORDERS[order]}", "date_order")
        table.set_format(each.name, notation=DateNotation(order))
        table.read_as.date_order = table.read_as.date_order or order


def _warn(table: Table, column: _Readings, what: str, reading: str, option: str) -> None:
    message = (
        f"{quoted(column.telling.example)} in row {column.telling.row} of the column "
        f"{quoted(column.name)} can be read in more than one way. The best guess is that it is "
        f"written with {reading}. Set `{option}` to confirm or correct that."
    )
    table.warnings.append(Notice(code=f"ambiguous_{what}", message=message, column=column.name))
