"""Output for people. Results go to standard output, and progress and warnings to standard error."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

_HEADLINES = {"log_loss": "Log loss", "accuracy": "Accuracy", "roc_auc": "ROC AUC"}
_HEADLINES |= {"rmse": "RMSE", "mae": "MAE", "r2": "R²", "coverage": "Coverage"}
_LONGEST_ABBREVIATION = 5
# No markup: a column named [red] is only a name.
_out = Console(markup=False, highlight=False, emoji=False)
if not _out.is_terminal:  # A pipe has no width to fold a table to.
    _out.width = 200
_err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def silence(is_silent: bool) -> None:
    _out.quiet = is_silent


def when(time: str | None) -> str | None:
    return time and time[:19].replace("T", " ")


def row_count(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def heading(metric: str) -> str:
    plain = metric.upper() if len(metric) <= _LONGEST_ABBREVIATION else metric.capitalize()
    return _HEADLINES.get(metric, "Brier" if metric == "brier" else plain.replace("_", " "))


def printable(value: object) -> str:
    """Users' text, without the control codes that a terminal would obey."""
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.4f}" if not value or 1e-4 <= abs(value) < 1e12 else f"{value:.3e}"
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def say(text: str) -> None:
    _out.print(printable(text), soft_wrap=not _out.is_terminal)


def warn_of(reply: dict[str, Any]) -> None:
    warn(each["message"] for each in reply["warnings"] if each["code"] != "undefined_metric")


def warn(messages: Iterable[str]) -> None:
    for message in () if _out.quiet else messages:
        _err.print(f"warning: {printable(message)}", style="yellow", soft_wrap=True)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in headings:
        table.add_column(printable(heading), overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    _out.print(table)


def headlines(scored: list[dict[str, Any]], own: Sequence[str]) -> dict[str, str]:
    """The headings of the models' own metrics, and of the main ones that these scores have."""
    return {m: heading(m) for m in (*own, *_HEADLINES) if any(m in e["metrics"] for e in scored)}


def show_report(report: dict[str, Any], own_metrics: Sequence[str], url: str) -> None:
    _show_entries(report["entries"], own_metrics)
    if report.get("segments"):
        _show_segments(report["segments"], own_metrics)
    say(report["summary"])
    say(f"Full report: {url}/#/reports/{report['id']}")


def _show_entries(entries: list[dict[str, Any]], own_metrics: Sequence[str]) -> None:
    headings = headlines(entries, own_metrics)
    if has_thresholds := any(entry.get("threshold") is not None for entry in entries):
        headings |= {"recall": "Recall", "precision": "Precision"}
    extras = ["threshold", "weight"] if has_thresholds else ["weight"]
    rows = [(e["id"], *map(e["metrics"].get, headings), *map(e.get, extras)) for e in entries]
    show_table(("Entry", *headings.values(), *map(str.capitalize, extras)), rows)


def _show_segments(segments: list[dict[str, Any]], own_metrics: Sequence[str]) -> None:
    def with_interval(segment: dict[str, Any], metric: str) -> str | None:
        value, interval = segment["metrics"][metric], segment["intervals"].get(metric)
        return interval and f"{value:.3f} ({interval['low']:.2f}-{interval['high']:.2f})"

    headings = headlines(segments, own_metrics)
    rows = [
        (
            f"{each['column']}: {each['value'] or '(empty)'}",
            each["model_id"],
            f"{each['row_count']:,}" + " (small)" * each["small"],
            *(with_interval(each, metric) for metric in headings),
        )
        for each in segments
    ]
    show_table(("Segment", "Model", "Rows", *headings.values()), rows)


def progress_bar() -> Progress:
    stage = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), stage
    return Progress(*columns, console=_err, transient=True, disable=not _err.is_terminal)
