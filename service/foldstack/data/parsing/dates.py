"""Parsing dates into days since 1970."""

import re
from datetime import UTC, datetime

from dateutil import parser

SECONDS_PER_DAY = 86_400
PIVOT_YEAR = 2069
"""As in POSIX, a year of two digits is one of the hundred before this."""

CLOCK_PATTERN = r"(?:[ T,]+[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?: ?[AaPp][Mm])?)?"
ISO_DAY = "[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}"
ISO_CLOCK = r"[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?"
NAIVE_ISO = f"^{ISO_DAY}(?:{ISO_CLOCK})?$"
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_PART = r"([0-9]{1,4}|[A-Za-z]{3,9})"
_DATE = re.compile(rf"{_PART}[-/. ]+{_PART}[-/., ]+([0-9]{{1,4}})({CLOCK_PATTERN})")
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}

# Hours east of UTC. Those with several common meanings, such as IST, are left out.
_ZONES = {"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2}
_ZONES |= {"EEST": 3, "MSK": 3, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}
_ZONES |= {"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_OFFSET = "[-+][0-9]{1,2}(?::?[0-9]{2})?"
ZONE_PATTERN = f" ?(?:(?:{'|'.join(_ZONES)})(?:{_OFFSET})?|{_OFFSET})"
ZONED = f":[0-9]{{2}}(?:[.,][0-9]+)?(?: ?[AaPp][Mm])?(?:{ZONE_PATTERN})"
"""A clock that is followed by its zone or offset."""

_MONTH = f"(?:{'|'.join(_MONTHS)})"
_YEAR = "(?:1[89]|2[01])[0-9]{2}"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? +)?"
_DAY = "[0-9]{1,2}(?:st|nd|rd|th)?"
EXPORTED_DATE = (
    rf"(?i)^{_WEEKDAY}(?:{_YEAR}(?:[-/][0-9]{{2}}$|[-/ ]?[QWM][0-9]|[-/ ]{_MONTH}$| ?[年년]"
    rf"|[-/.:] ?[0-9]{{1,2}}[-/.:] ?[0-9]|[0-9]{{4}}[T ][0-9]{{2}})|Q[1-4][-/ ]{_YEAR}$"
    rf"|[0-9]{{1,2}}[-/](?:[0-9]{{1,2}}[-/])?{_YEAR}|(?:{_DAY}[-/. ]*)?{_MONTH}[-/., ]*[0-9]{{1,4}}"
    r"|/Date\().{0,64}$"
)
"""The beginnings of the less common date formats, so that the slow parser sees nothing else."""
# What the parser cannot take, each rewritten as something that it can.
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r" ?(\[[\w/]+\]|\([A-Za-z ]+\))$", ""),  # Java and JavaScript name the zone too.
        (rf"(?:GMT|UTC)({_OFFSET})$", r"\1"),  # The parser would turn the sign round.
        (r"(?<=[0-9]) ?(?:UTC|GMT)$", "+00:00"),
        (r"^([0-9]{1,2})/?([a-z]{3})/?([0-9]{2,4})(?::|\b)", r"\1 \2 \3 "),  # SAS, Stata, Apache
        (r" ([0-9]{2})\.([0-9]{2})\.([0-9]{2})", r" \1:\2:\3"),  # Oracle
        (r"^([0-9-]{10})-([0-9]{2})\.([0-9]{2})\.", r"\1 \2:\3:"),  # Db2
        (r"^([0-9]{4}):([0-9]{2}):", r"\1-\2-"),  # EXIF
        (r"^([0-9]{4}) ?[年년] ?([0-9]{1,2}) ?[月월]$", r"\1-\2-01"),
        (r"^([0-9]{4}) ?[年년.] ?([0-9]{1,2}) ?[月월.] ?([0-9]{1,2}) ?[日일.]", r"\1-\2-\3 "),
        (r"^([0-9]{4})(?:[-/]|-?M)([0-9]{1,2})$", r"\1-\2-01"),
        (r"^([0-9]{1,2})[-/]([0-9]{4})$", r"\2-\1-01"),
        (r"^([a-z]{3,9})[-/., ]*([0-9]{4})$", r"1 \1 \2"),
        (r"^([a-z]{3})-([0-9]{2})$", r"1 \1 \2"),  # Excel's way to show a month
        (r"^([0-9]{4})[-/ ]([a-z]{3,9})$", r"1 \2 \1"),
        (r"^Q([1-4])[-/ ]([0-9]{4})$", r"\2Q\1"),
        (rf"^({_ISO_DATE.pattern})/{_ISO_DATE.pattern}$", r"\1"),  # How pandas writes a week
    )
]
_QUARTER = re.compile(r"([0-9]{4})[-/ ]?[Qq]([1-4])")
_DOT_NET = re.compile(r"/Date\((-?[0-9]{1,15})(?:[-+][0-9]{4})?\)/")
_NO_DATE = (
    r"^(?:0000-00-00|00[-/.]00[-/.]0000|0001-01-01|1753-01-01|1899-12-3[01]|1900-01-0[01]|0?1/0/1900)"
    r"(?:[ T]0?0:00[0:.]*(?: ?(?:Z|UTC|\+00:?0*))?)?$"
)
NO_DATE = rf"{_NO_DATE}|^00:00:00$|^(?:9999-(?:12-31|99-99)|12/31/9999|31[-/.]12[-/.]9999)"
"""The placeholders that databases and spreadsheets write for a missing date."""
_TIME = "[0-9]{1,2}:[0-9]{2}(?: ?[AaPp][Mm])?"
SPAN = (
    f"(?:^|[^T0-9:]){_TIME} ?[-\u2013] ?{_TIME}$|:[0-9]{{2}} ?-(?:1[3-9]|2[0-9]):?[0-9]{{2}}$"
    r"|[0-9]{4}-[0-9]{2}.+[0-9]{4}-[0-9]{2}|[/.][0-9]{4}.+[/.][0-9]{2}[/.][0-9]{4}"
)
"""Two dates or two clocks. Programs write an offset only after seconds, or with a T."""
_SPAN = re.compile(SPAN)
_LONGEST_DATE = 100
# Two readings that agree took nothing from these, and did not have to guess an order.
_TRIALS = (datetime(2001, 1, 1), False), (datetime(2002, 3, 3), True)


def parse_moment(text: str, order: str | None = None) -> datetime | None:
    """Parse a date with an optional time. Without `order`, an ambiguous one gives None."""
    text = text.strip()
    if _ISO_DATE.match(text):
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    if not (match := _DATE.fullmatch(text)):
        return None
    first, second, third, clock = match.groups()
    if len(first) == 4 and first.isdigit():
        orders = ["ymd"]
    elif first.isalpha() or second.isalpha():
        orders = ["mdy" if first.isalpha() else "dmy"]
    elif order:
        orders = [order]
    else:
        orders = ["dmy", "mdy"] if len(third) == 4 else []
    readings = {
        _moment(dict(zip(each, (first, second, third), strict=True)), clock) for each in orders
    } - {None}
    return readings.pop() if len(readings) == 1 else None


def _moment(parts: dict[str, str], clock: str) -> datetime | None:
    try:
        year = int(parts["y"])
        if len(parts["y"]) == 2:
            year = _full_year(year)
        elif len(parts["y"]) != 4:
            return None
        hour, minute, second = [*map(int, re.findall("[0-9]+", clock)), 0, 0, 0][:3]
        if clock.lower().endswith("m"):
            hour = hour % 12 + 12 * clock.lower().endswith("pm")
        month = _MONTHS.get(parts["m"].lower()) or int(parts["m"])
        return datetime(year, month, int(parts["d"]), hour, minute, second)
    except ValueError:
        return None


def parse_days(text: str) -> float | None:
    """Read a date in one of the plainest formats."""
    return _days(parse_moment(text), local=False)


def parse_exported_days(text: str, local: bool = True) -> float | None:
    """Read a date as common tools export it. A month or a quarter is its first day.

    The time is the `local` one as it is written, or else that of UTC.
    """
    if local and (len(text) > _LONGEST_DATE or _SPAN.search(text)):
        return None
    if (moment := parse_moment(text)) or not re.match(EXPORTED_DATE, text):
        return _days(moment, local)
    if ticks := _DOT_NET.fullmatch(text):
        return int(ticks[1]) / 1000 / SECONDS_PER_DAY
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    if quarter := _QUARTER.fullmatch(text):
        text = f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}-01"
    return _days(parse_moment(text) or _parsed_freely(text), local)


def _parsed_freely(text: str) -> datetime | None:
    year_leads = text[:4].isdigit()
    try:
        if "W" in text[4:6] and year_leads:
            return datetime.fromisoformat(text)
        first, second = (
            parser.parse(text, default=base, dayfirst=day_first and not year_leads, tzinfos=_offset)
            for base, day_first in _TRIALS
        )
        if first != second:
            return None
    except (ValueError, ArithmeticError):
        return None
    # The parser moves the century of a two-digit year as time goes by, and a model must not.
    if str(first.year) not in text:
        return first.replace(year=_full_year(first.year % 100))
    return first


def _offset(zone: str | None, seconds: int | None) -> int | None:
    if abs(seconds or 0) >= SECONDS_PER_DAY:
        raise ValueError(seconds)
    if seconds is not None or zone is None:
        return seconds
    if zone not in _ZONES:
        raise ValueError(zone)
    return _ZONES[zone] * 3600


def _full_year(year: int) -> int:
    return year + (2000 if 2000 + year < PIVOT_YEAR else 1900)


def _days(moment: datetime | None, local: bool) -> float | None:
    if moment is None:
        return None
    if local or not moment.tzinfo:
        moment = moment.replace(tzinfo=UTC)
    return moment.timestamp() / SECONDS_PER_DAY
