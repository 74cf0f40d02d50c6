"""Output for people. Results go to standard output, and progress and warnings to standard error."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

_HEADLINES = {"log_loss": "Log loss", "accuracy": "Accuracy", "roc_auc": "ROC AUC"}
# No markup: a column named [red] is only a name.
_out = Console(markup=False, highlight=False, emoji=False)
if not _out.is_terminal:  # A pipe has no width to fold a table to.
    _out.width = 200
_err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def printable(value: object) -> str:
    """Users' text, without the control codes that a terminal would obey."""
    if value is None or isinstance(value, float):
        return "-" if value is None else f"{value:.4f}"
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def say(text: str) -> None:
    _out.print(printable(text), soft_wrap=not _out.is_terminal)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        _err.print(f"warning: {printable(message)}", style="yellow", soft_wrap=True)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings:
        table.add_column(printable(heading), overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    _out.print(table)


def show_entries(entries: list[dict[str, Any]]) -> None:
    headings = {**_HEADLINES}
    if has_thresholds := any(entry.get("threshold") is not None for entry in entries):
        headings |= {"recall": "Recall", "precision": "Precision"}
    extras = ["threshold", "weight"] if has_thresholds else ["weight"]
    rows = [(e["id"], *map(e["metrics"].get, headings), *map(e.get, extras)) for e in entries]
    show_table(("Entry", *headings.values(), *map(str.capitalize, extras)), rows)


def show_segments(segments: list[dict[str, Any]]) -> None:
    def with_interval(segment: dict[str, Any], metric: str) -> str | None:
        value, interval = segment["metrics"][metric], segment["intervals"].get(metric)
        return interval and f"{value:.3f} ({interval['low']:.2f}-{interval['high']:.2f})"

    rows = [
        (
            f"{each['column']}: {each['value'] or '(empty)'}",
            each["model_id"],
            f"{each['row_count']:,}" + " (small)" * each["small"],
            *(with_interval(each, metric) for metric in _HEADLINES),
        )
        for each in segments
    ]
    show_table(("Segment", "Model", "Rows", *_HEADLINES.values()), rows)


def progress_bar() -> Progress:
    stage = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), stage
    return Progress(*columns, console=_err, transient=True, disable=not _err.is_terminal)
