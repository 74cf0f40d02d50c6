"""JSON records and JSON Lines."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from foldstack.data.parsing.json_text import parse_json
from foldstack.data.parsing.values import cell_text, tidy
from foldstack.data.readers.source import Source, check_width, to_batches
from foldstack.errors import InvalidInput, TooLarge, UnreadableFile, quoted
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import ReadAs
from foldstack.settings import Limits


def read(text: IO[str], limits: Limits) -> Source:
    def parse(content: str, what: str) -> Any:
        if len(content) > limits.max_json_bytes:
            raise TooLarge(
                f"{what} is more than {limits.max_json_mb:g} MiB of JSON in one piece. Send it as "
                "JSON Lines or CSV. Or raise `FOLDSTACK_MAX_JSON_MB`."
            )
        return parse_json(content.removeprefix("\ufeff").encode(), limits.max_json_depth, what)

    def lines() -> Iterator[tuple[int, str]]:
        text.seek(0)
        numbered = enumerate(iter(lambda: text.readline(limits.max_json_bytes + 1), ""), 1)
        return ((number, line) for number, line in numbered if line.strip())

    opening = [line.strip("\ufeff \t\r\n") for _, (_, line) in zip((1, 2), lines(), strict=False)]
    if len(opening) == 2 and opening[0].endswith("}") and all(x.startswith("{") for x in opening):
        return from_records(
            lambda: (parse(line, f"Line {number}") for number, line in lines()),
            ReadAs(format="jsonl"),
            limits,
        )
    text.seek(0)
    records = _unwrapped(parse(text.read(limits.max_json_bytes + 1), "The file"))
    return from_records(lambda: records, ReadAs(format="json"), limits)


def _unwrapped(document: Any) -> list[Any]:
    """Return the records of `[…]`, of `{"rows": […]}` under any key, or of one lone object."""
    if isinstance(document, list):
        return document
    tables = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(tables) == 1:
        return tables[0]
    if any(isinstance(value, list | dict) for value in document.values()):
        raise UnreadableFile(
            'The JSON is not one list of records. Write it as [{"column": value, …}, …].'
        )
    return [document]


def from_records(records: Callable[[], Iterable[Any]], read_as: ReadAs, limits: Limits) -> Source:
    """Read records. `records` is called twice: once for the keys, and once for the values."""
    seen: Counter[str] = Counter()
    count = 0
    for count, record in enumerate(records(), 1):
        if not isinstance(record, dict):
            raise InvalidInput(f"Record {count} is not an object of column names and values.")
        seen.update(record.keys())
        if len(seen) > limits.max_columns:
            break
    check_width(len(seen), limits)
    keys = list(seen)
    warnings = [
        Notice(
            code="absent_key",
            message=f"The key {quoted(key)} is absent from {count - present} of the rows, where "
            "it counts as missing.",
            column=tidy(key),
            count=count - present,
        )
        for key, present in seen.items()
        if present < count
    ]
    rows = ([cell_text(record.get(key)) for key in keys] for record in records())
    return Source(keys, to_batches(rows, len(keys)), read_as, warnings)
