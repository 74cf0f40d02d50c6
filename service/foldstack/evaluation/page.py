"""A report as one HTML page that needs nothing else."""

import heapq
from itertools import groupby
from operator import attrgetter

from jinja2 import Environment, PackageLoader, StrictUndefined

from foldstack.evaluation import plots
from foldstack.evaluation.outlook import ROWS_SPOKEN
from foldstack.evaluation.summary import digits_for, figure, p_text, ranked
from foldstack.schemas.reports import Entry, Report
from foldstack.tasks import target_type
from foldstack.tasks.metrics import TIE

_MOST_MISTAKES = 20
_MISSING = "\N{EN DASH}"


def _figure(value: float | None, digits: int | None = None) -> str:
    return _MISSING if value is None else f"{value:.{digits}f}" if digits else figure(value)


def _signed(value: float) -> str:
    return f"{value:+.{digits_for(value)}f}".replace("-", "\N{MINUS SIGN}") if value else "0"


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


_templates = Environment(
    loader=PackageLoader("foldstack.evaluation"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "figure": _figure,
    "amount": _amount,
    "percent": lambda value: _MISSING if value is None else f"{value:.1%}",
    "signed": _signed,
    "p": lambda value: _MISSING if value is None else p_text(value),
}


def render(report: Report) -> str:
    metrics = target_type(report.task).metrics
    # A report that came in a model file may hold metrics of a newer release.
    shown = [name for name in report.entries[0].metrics if name in metrics]
    report = report.model_copy(
        update={"comparisons": [each for each in report.comparisons if each.metric in metrics]}
    )
    best = {name: ranked(report.entries, metrics[name])[0].metrics[name] for name in shown}
    headlines = [metrics[name] for name in metrics.headlines]
    is_unfair = any(warning.code == "training_rows" for warning in report.warnings)

    def is_best(metric: str, value: float | None) -> bool:
        top = best[metric] if metrics[metric].ranks else None
        return not is_unfair and value is not None and top is not None and abs(value - top) <= TIE

    return _templates.get_template("report.html").render(
        report=report,
        stacks=[entry for entry in report.entries if entry.kind == "stack"],
        scales={metric.name: plots.scale_of(report.entries, metric) for metric in headlines},
        rows_spoken=ROWS_SPOKEN,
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
