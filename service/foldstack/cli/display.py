"""Output for people. Results go to standard output, and progress and warnings to standard error."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

# No markup: a column named [red] is only a name.
_out = Console(markup=False, highlight=False, emoji=False)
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
    metrics = ("log_loss", "accuracy", "roc_auc")
    rows = [(e["id"], *(e["metrics"][metric] for metric in metrics), e["weight"]) for e in entries]
    show_table(("Entry", "Log loss", "Accuracy", "ROC AUC", "Weight"), rows)


def progress_bar() -> Progress:
    stage = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), stage
    return Progress(*columns, console=_err, transient=True, disable=not _err.is_terminal)
