"""A report as one HTML page that needs nothing else."""

import heapq
import re
from collections.abc import Callable, Iterable
from itertools import groupby
from operator import attrgetter

from jinja2 import Environment, PackageLoader, StrictUndefined

from foldstack.evaluation import plots
from foldstack.evaluation.fairness.measures import MEASURES, Measure
from foldstack.evaluation.fairness.wording import summary_of_groups
from foldstack.evaluation.figures import Format, figure, figure_format, percent_format
from foldstack.evaluation.outlook import ROWS_SPOKEN
from foldstack.evaluation.summary import p_text, ranked
from foldstack.schemas.reports import Entry, Fairness, Report
from foldstack.tasks import target_type
from foldstack.tasks.metrics import TIE

Cell = Callable[[float | None], str]

_MOST_MISTAKES = 20
_MISSING = "\N{EN DASH}"
_KINDS = {"stack": "model", "member": "base model", "no_skill": "no-skill baseline"}


def _or_missing(write: Format) -> Cell:
    return lambda value: _MISSING if value is None else write(value)


def _figures(values: Iterable[float | None]) -> Cell:
    return _or_missing(figure_format(values))


def _percents(shares: Iterable[float | None]) -> Cell:
    return _or_missing(percent_format(shares))


def _signed(values: Iterable[float | None]) -> Cell:
    write = figure_format(values)
    return lambda v: ("+" if v > 0 else "\N{MINUS SIGN}") + write(abs(v)) if v else "0"


def _figure(value: float | None, digits: int | None = None) -> str:
    return _MISSING if value is None else f"{value:.{digits}f}" if digits else figure(value)


def _amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _commonest_mistakes(entry: Entry, classes: list[str]) -> list[tuple[int, str, str]]:
    mistakes = (
        (count, truth, predicted)
        for truth, line in zip(classes, entry.confusion_matrix, strict=True)
        for predicted, count in zip(classes, line, strict=True)
        if count and predicted != truth
    )
    return heapq.nlargest(_MOST_MISTAKES, mistakes)


def _rounded(value: float) -> str:
    return (
        f"{value:,.0f}"
        if abs(value) >= 1000
        else f"{value:#.3g}"
        if abs(value) < 1
        else f"{value:.4g}"
    )


def _measures_in(item: Fairness) -> dict[str, Measure]:
    return {k: v for k, v in MEASURES.items() if any(dict(g)[k] is not None for g in item.groups)}


def _without_remedies(message: str) -> str:
    """Leave out the sentences that name an option, which a reviewer has no use for."""
    return " ".join(each for each in re.split(r"(?<=\.) ", message) if "`" not in each)


templates = Environment(
    loader=PackageLoader("foldstack.evaluation"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters |= {
    "figure": _figure,
    "amount": _amount,
    "percent": lambda share: _percents([share])(share),
    "p": _or_missing(p_text),
    # These take the numbers that are shown together, and return the format for each of them.
    "figures": _figures,
    "percents": _percents,
    "signed": _signed,
    "measures_in": _measures_in,
    "summary_of_groups": summary_of_groups,
    "without_remedies": _without_remedies,
}
templates.globals |= {"share": _or_missing("{:z.1%}".format), "amount": _or_missing(_rounded)}


def render(report: Report, is_a_part: bool = False) -> str:
    """Return the page or, for one of several targets, only what goes inside its section."""
    metrics = target_type(report.task).metrics.including(report.custom_metric)
    # A report that came in a model file may hold metrics of a newer release.
    shown = [name for name in report.entries[0].metrics if name in metrics]
    report = report.model_copy(
        update={"comparisons": [each for each in report.comparisons if each.metric in metrics]}
    )
    best = {name: ranked(report.entries, metrics[name])[0].metrics[name] for name in shown}
    leading = dict.fromkeys(name for name in (report.metric, *metrics.headlines) if name in shown)
    headlines = [metrics[name] for name in leading if name]
    is_unfair = any(warning.code == "training_rows" for warning in report.warnings)

    def is_best(metric: str, value: float | None) -> bool:
        top = best[metric]
        return not is_unfair and value is not None and top is not None and abs(value - top) <= TIE

    stacks = [entry for entry in report.entries if entry.kind == "stack"]
    # The first sentence is on the no-skill baseline, and the second on any rival.
    verdict_length = min(len(stacks), 2)
    sentences = re.split(r"(?<=\.) ", report.summary, maxsplit=verdict_length)
    return templates.get_template("report.html").render(
        report=report,
        is_a_part=is_a_part,
        of_targets={name: render(own, True) for name, own in (report.targets or {}).items()},
        metrics_of=lambda own: target_type(own.task).metrics,
        verdict=" ".join(sentences[:verdict_length]),
        rest_of_summary="".join(sentences[verdict_length:]),
        stacks=stacks,
        scales={metric.name: plots.scale_of(report.entries, metric) for metric in headlines},
        rows_spoken=ROWS_SPOKEN,
        kinds=_KINDS,
        formats={name: _figures(e.metrics.get(name) for e in report.entries) for name in shown},
        best=best,
        is_best=is_best,
        segments_by_column={
            c: list(own) for c, own in groupby(report.segments, attrgetter("column"))
        },
        segment_scales={m.name: plots.scale_of(report.segments, m, whole=True) for m in headlines},
        metrics=metrics,
        curve_plots=plots.curve_plots(report),
        undrawn=[entry.id for entry in plots.entries_to_draw(report)[len(plots.COLOURS) :]],
        commonest_mistakes=_commonest_mistakes,
    )
