"""Output for people. Results go to standard output, and progress and warnings to standard error."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from foldstack.errors import FoldstackError
from foldstack.evaluation.figures import figure_format, with_interval
from foldstack.schemas.warnings import QUIET, has

if TYPE_CHECKING:
    from foldstack.client.client import Client

# No markup: a column named [red] is only a name.
_out = Console(markup=False, highlight=False, emoji=False)
if not _out.is_terminal:  # A pipe has no width to fold a table to.
    _out.width = 200
_err = Console(markup=False, highlight=False, emoji=False, stderr=True)
_flags: dict[str, str] = {}


def use_flags(by_field: Mapping[str, str]) -> None:
    """Give the running command's flags, which messages then name in place of the API's fields."""
    _flags.clear()
    _flags.update(by_field)


def with_flags(message: str) -> str:
    return re.sub(r"`(\w+)`", lambda name: _flags.get(name[1], name[0]), message)


def silence(wanted: bool) -> None:
    _out.quiet = wanted


def is_silent() -> bool:
    return _out.quiet


def as_json(reply: Any) -> Any:
    """Return one of the client's replies as the service sent it."""
    return reply.model_dump(mode="json") if hasattr(reply, "model_dump") else reply


def when(time: str | None) -> str | None:
    return time and time[:19].replace("T", " ")


def row_count(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def printable(value: object) -> str:
    """Format a value, escaping any control codes that a terminal would obey."""
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.4f}" if not value or 1e-4 <= abs(value) < 1e12 else f"{value:.3e}"
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def told_apart(values: Sequence[float | None]) -> list[str | None]:
    """Write numbers that are to be compared with each other."""
    write = figure_format(values)
    return [None if value is None else write(value) for value in values]


def say(text: str) -> None:
    _out.print(printable(text), soft_wrap=not _out.is_terminal)


def warn_of(reply: dict[str, Any]) -> None:
    warn(each["message"] for each in reply["warnings"] if not has(each["code"], QUIET))


def warn(messages: Iterable[str]) -> None:
    for message in () if _out.quiet else messages:
        _err.print(f"warning: {printable(with_flags(message))}", style="yellow", soft_wrap=True)


def fail(message: str) -> None:
    """Show an error that comes with a reply, so that --json can still print the reply."""
    _err.print(f"foldstack: {printable(message)}", soft_wrap=True)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Show a table without the columns that no row has a value in."""
    table, lines = Table(box=box.SIMPLE_HEAD, pad_edge=False), list(rows)
    shown = [
        at for at in range(len(headings)) if not lines or any(x[at] is not None for x in lines)
    ]
    for at in shown:
        table.add_column(printable(headings[at]), overflow="fold")
    for line in lines:
        table.add_row(*(printable(line[at]) for at in shown))
    _out.print(table)


def show_joins(joins: list[Any]) -> None:
    def line(join: Any) -> tuple[object, ...]:
        keys = ", ".join(k if k == v else f"{k} = {v}" for k, v in join["on"].items())
        time = join["time_column"] or ("none: a look-up" if join["is_lookup"] else "none")
        count = len(join["features"]) if "features" in join else None
        return join["name"], join["parent"] or "the main table", keys, time, count

    if joins:
        show_table(("Related table", "Joined to", "Key", "Time", "In features"), map(line, joins))


def show_report(client: "Client", report: dict[str, Any], own_metrics: Sequence[str]) -> None:
    """Show the report's metric, the models' own metrics, and the main ones of their task."""
    task = client.connection.tasks[report["task"]]
    shown = (report.get("metric") or "", *own_metrics, *task["headlines"], "coverage")
    scored = report["entries"][0]["metrics"]
    headings = {metric: task["metrics"].get(metric, metric) for metric in shown if metric in scored}
    _show_entries(report["entries"], dict(headings))
    if report.get("segments"):
        _show_segments(report["segments"], headings)
    _show_targets(client, report.get("targets", {}))
    if report["task"] == "multilabel":
        for stack in (each for each in report["entries"] if each["per_class"]):
            names = "label", "support", "precision", "recall", "f1", "roc_auc"
            rows = [[each[name] for name in names] for each in stack["per_class"]]
            show_table(
                (f"Tag of {stack['id']}", "Rows", "Precision", "Recall", "F1", "ROC AUC"), rows
            )
    show_groups(report.get("fairness", []), report["summary"])
    say(with_flags(report["summary"]))
    say(f"Full report: {client.connection.url}/#/reports/{report['id']}")


def _show_targets(client: "Client", reports: dict[str, Any]) -> None:
    rows = []
    for name, own in reports.items():
        metric = own["metric"]
        heading = client.connection.tasks[own["task"]]["metrics"][metric]
        for stack in (each for each in own["entries"] if each["kind"] == "stack"):
            blind = (
                e for e in own["entries"] if (e["kind"], e["model_id"]) == ("no_skill", stack["id"])
            )
            scores = told_apart([each["metrics"][metric] for each in (stack, next(blind, stack))])
            rows.append((name, stack["id"], f"{own['row_count']:,}", heading, *scores))
    if rows:
        show_table(("Target", "Model", "Rows", "Metric", "Score", "No skill"), rows)
    for name, own in reports.items():
        if own["fairness"]:
            say(f"For the target {name!r}:")
            show_groups(own["fairness"], "")


def _show_entries(entries: list[dict[str, Any]], headings: dict[str, str]) -> None:
    if has_thresholds := any(entry.get("threshold") is not None for entry in entries):
        headings |= {"recall": "Recall", "precision": "Precision"}
    columns = [told_apart([each["metrics"].get(name) for each in entries]) for name in headings]
    if has_thresholds:
        columns.append(told_apart([each.get("threshold") for each in entries]))
    rows = [
        (each["id"], *cells, each.get("weight"))
        for each, *cells in zip(entries, *columns, strict=True)
    ]
    show_table(("Model", *headings.values(), *["Threshold"] * has_thresholds, "Weight"), rows)


def _show_segments(segments: list[dict[str, Any]], headings: dict[str, str]) -> None:
    from foldstack.schemas.reports import Comparison

    def score(segment: dict[str, Any], metric: str) -> str | None:
        value, ends = segment["metrics"][metric], segment["intervals"].get(metric, {})
        return None if value is None else with_interval(value, ends.get("low"), ends.get("high"))

    has_winners = any(each.get("lead") for each in segments)
    rows = [
        (
            f"{each['column']}: {each['value'] or '(empty)'}",
            each["model_id"],
            f"{each['row_count']:,}" + " (small)" * each["small"],
            *(score(each, metric) for metric in headings),
            *[Comparison(**each["lead"]).as_verdict if each.get("lead") else ""] * has_winners,
        )
        for each in segments
    ]
    show_table(("Segment", "Model", "Rows", *headings.values(), *["Verdict"] * has_winners), rows)


def show_groups(fairness: list[dict[str, Any]], said: str) -> None:
    """Show the groups, and any disparity that the summary has not `said`."""
    for item in fairness:
        from foldstack.evaluation.fairness.measures import MEASURES

        names = [name for name in MEASURES if any(name in group for group in item["groups"])]
        rows = [
            (
                group["value"] or "(empty)",
                f"{group['row_count']:,}" + " (small)" * group["small"],
                *map(group.get, names),
            )
            for group in item["groups"]
        ]
        selected = "" if item["label"] is None else f", selecting {item['label']!r}"
        say(f"{item['model_id']} by {item['column']!r}{selected}:")
        show_table(("Group", "Rows", *(MEASURES[name].heading for name in names)), rows)
        for sentence in (each for each in item["disparities"] if each not in said):
            say(sentence)


@contextmanager
def progress() -> Iterator[Callable[[float, str], None]]:
    """Show a job's progress while it is waited for. Interrupting the wait cancels the job."""
    stage = TextColumn("{task.description}", markup=False)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), stage
    with Progress(*columns, console=_err, transient=True, disable=not _err.is_terminal) as bar:
        task = bar.add_task("", total=1)
        try:
            yield lambda share, stage: bar.update(task, completed=share, description=stage)
        except KeyboardInterrupt:
            raise FoldstackError("The job was cancelled.") from None
