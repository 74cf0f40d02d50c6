"""A report as one HTML page that needs nothing else."""

from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from foldstack.contracts.reports import Report
from foldstack.evaluation import plots
from foldstack.evaluation.metrics import LOWER_IS_BETTER, merit
from foldstack.evaluation.summary import p_text, spoken

_HEADLINE_METRICS = ("log_loss", "accuracy", "roc_auc")
_MISSING = "\N{EN DASH}"


def _figure(value: float | None, digits: int = 4) -> str:
    return _MISSING if value is None else f"{value:.{digits}f}"


_templates = Environment(
    loader=PackageLoader("foldstack.evaluation"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "spoken": spoken,
    "heading": lambda metric: spoken(metric)[0].upper() + spoken(metric)[1:],
    "figure": _figure,
    "signed": lambda value: f"{value:+.4f}".replace("-", "\N{MINUS SIGN}") if value else "0",
    "p": lambda value: _MISSING if value is None else p_text(value),
}


def render(report: Report) -> str:
    best = {
        metric: max((entry.metrics[metric] for entry in report.entries), key=partial(merit, metric))
        for metric in report.entries[0].metrics
    }
    return _templates.get_template("report.html").render(
        report=report,
        stacks=[entry for entry in report.entries if entry.kind == "stack"],
        scales={metric: plots.scale_of(report.entries, metric) for metric in _HEADLINE_METRICS},
        best=best,
        lower_is_better=LOWER_IS_BETTER,
        curve_plots=plots.curve_plots(report),
    )
