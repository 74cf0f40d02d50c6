"""The model card: one printable HTML page about a version, which holds no training row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice

import numpy as np

from foldstack.arrays import Integers, Vector
from foldstack.data.columns import IGNORED
from foldstack.data.columns.datetime import DAYS_PER_YEAR, Datetime
from foldstack.errors import quoted
from foldstack.evaluation import outlook, plots
from foldstack.evaluation.page import templates
from foldstack.evaluation.plots import CurvePlot, Layout, Line
from foldstack.model.effects import Effect, effect_of
from foldstack.model.predictor import Predictor
from foldstack.schemas.base import Notice
from foldstack.schemas.history import Change
from foldstack.schemas.reports import Curve, Entry, Report
from foldstack.schemas.warnings import EXPORTED, SERIOUS, has

_MOST_EFFECTS, _MOST_CLASSES, _MOST_COLUMNS = 9, 4, 60
_BINS, _FEWEST_ROWS = 10, 15
_FEWEST_YEARS = 4
_SECONDS = ((86_400, "Days"), (3600, "Hours"), (60, "Minutes"), (1, "Seconds"))


@dataclass
class Panel:
    """One column's effect: a plot for a number, or for categories a table with a dot for each."""

    title: str
    plot: CurvePlot | None = None
    levels: Sequence[tuple[str, list[float]]] = ()


def render(
    predictor: Predictor,
    report: Report,
    aliases: Sequence[str] = (),
    history: Sequence[Change] | None = None,
    is_a_part: bool = False,
) -> str:
    """`history` has the version's changes, oldest first, or is None outside a service.

    For one of several targets, it gives only the sections that are that target's own.
    """
    of_targets = {
        name: render(predictor.of_target(name), own, is_a_part=True)
        for name, own in (report.targets or {}).items()
    }
    spec, model = predictor.spec, predictor.spec.describe(list(aliases))
    metrics, stack = spec.metrics, next(each for each in report.entries if each.kind == "stack")
    shown = dict.fromkeys([spec.metric, *metrics.headlines, "recall", "precision", "coverage"])
    ranked = sorted(model.columns, key=lambda each: -spec.importance.get(each.name, 0))
    features = [each for each in ranked if each.kind != IGNORED]
    # Those under a constraint come first, since a reviewer will want to see each one hold.
    plotted = (
        dict.fromkeys([*spec.monotone, *spec.importance])
        if predictor.sample and not of_targets
        else {}
    )
    effects = (effect_of(predictor, name) for name in plotted if name in predictor.encoder.names)
    classes = _plotted_classes(predictor, report)
    panels = [
        _panel(each, classes)
        for each in islice(filter(None, effects), _MOST_EFFECTS + len(spec.monotone))
    ]
    return templates.get_template(
        "card.html"
    ).render(
        model=model,
        is_a_part=is_a_part,
        of_targets=of_targets,
        report=report,
        stack=stack,
        verdict=report.summary.partition(". ")[0] + ".",  # It is about the baseline.
        baselines=[each for each in report.entries if each.kind == "no_skill"],
        metrics=[metrics[name] for name in shown if stack.metrics.get(name) is not None],
        rows_spoken=outlook.ROWS_SPOKEN,
        features=features[:_MOST_COLUMNS],
        feature_count=len(features),
        unused=[each for each in ranked if each.kind == IGNORED],
        calibration=_calibration(predictor, stack, classes),
        panels=_on_one_scale(panels),
        classes=classes,
        colours=plots.COLOURS,
        cost=outlook.monotone_cost(report, metrics),
        warnings=[(has(each.code, SERIOUS), _without_cells(each)) for each in spec.warnings],
        history=history,
        today=datetime.now(UTC),
    )


def _plotted_classes(predictor: Predictor, report: Report) -> dict[int, str]:
    """Name the outputs to plot: the value, the positive class, or the commonest classes or tags."""
    if predictor.target.parts:
        return {}
    if not (classes := predictor.target.answer_names):
        return {0: predictor.target.name}
    if not predictor.target.class_names:
        commonest = sorted(report.entries[0].per_class, key=lambda each: -each.support)
        tags = {each.label for each in commonest[:_MOST_CLASSES]}
        return {head.outputs[1]: head.name for head in predictor.target.heads if head.name in tags}
    if report.positive_class is not None:
        return {classes.index(report.positive_class): report.positive_class}
    sizes = np.sum(report.entries[0].confusion_matrix, axis=1)
    return {at: classes[at] for at in sorted(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])}


def _panel(effect: Effect, classes: dict[int, str]) -> Panel:
    name, outputs = effect.kind.column.name, effect.outputs[:, list(classes)]
    if isinstance(effect.values[0], str):
        return Panel(name, levels=list(zip(map(str, effect.values), outputs.tolist(), strict=True)))
    x, unit = np.array(effect.values), effect.kind.reading.unit or effect.kind.reading.currency
    if effect.kind.column.percentages:
        x, unit = 100 * x, "%"
    elif isinstance(effect.kind, Datetime) and np.ptp(x) > _FEWEST_YEARS * DAYS_PER_YEAR:
        x, unit = 1970 + x / DAYS_PER_YEAR, "Year"
    elif isinstance(effect.kind, Datetime):
        x, unit = x - np.floor(x[0]), f"Days from {np.datetime64(int(np.floor(x[0])), 'D')}"
    elif effect.kind.name == "duration":
        seconds, unit = next(each for each in _SECONDS if x[-1] > 2 * each[0] or each[0] == 1)
        x = x / seconds
    lines = [
        Line(label, colour, True, Curve(kind="effect", label=label, x=x.tolist(), y=y.tolist()))
        for label, colour, y in zip(classes.values(), plots.COLOURS, outputs.T, strict=False)
    ]
    return Panel(name, CurvePlot.of(Layout(name, unit or "", "", "", (), ()), lines))


def _on_one_scale(panels: list[Panel]) -> tuple[list[Panel], plots.Axis | None]:
    """Give all effects the same axis, so that a small one looks small."""
    values = [y for each in panels if each.plot for line in each.plot.lines for y in line.curve.y]
    values += [y for each in panels for _, line in each.levels for y in line]
    if not values:
        return [], None
    axis = plots.Axis.around(values)
    plotted = [replace(each, plot=replace(each.plot, y_axis=axis)) for each in panels if each.plot]
    return plotted + [each for each in panels if not each.plot], axis


def _calibration(predictor: Predictor, stack: Entry, classes: dict[int, str]) -> list[CurvePlot]:
    """Plot means over many rows, where a report's own plots may show single ones."""
    curves = [each for each in stack.curves if "coverage" in each.kind or "step" in each.kind]
    if sample := predictor.sample:
        is_a_class = bool(predictor.target.answer_names)
        ideal = predictor.spec.task().ideal_outputs(sample.targets)
        for at, label in classes.items():
            predicted, actual = sample.outputs[:, at], ideal[:, at]
            bins = _bins(predicted)
            x, y = ([float(own[each].mean()) for each in bins] for own in (predicted, actual))
            kind = "calibration" if is_a_class else "mean_actual"
            curves.append(Curve(kind=kind, label=label if is_a_class else "", x=x, y=y))
    labels = dict.fromkeys(curve.label for curve in curves)
    return plots.plots_of([(c, True, [own for own in curves if own.label == c]) for c in labels])


def _bins(predicted: Vector) -> list[Integers]:
    """Space the bins half by rank and half by value, since the few high predictions matter."""
    order = np.argsort(predicted, kind="stable")
    places = np.linspace(0, 1, len(order)) + predicted[order] / (np.ptp(predicted) or 1)
    starts = [0]
    for start in places.searchsorted(np.linspace(places[0], places[-1], _BINS + 1)[1:-1]):
        if starts[-1] + _FEWEST_ROWS <= start <= len(order) - _FEWEST_ROWS:
            starts.append(start)
    return np.split(order, starts[1:])


def _without_cells(warning: Notice) -> str:
    """A warning that may quote a cell is given by its code alone."""
    if has(warning.code, EXPORTED):
        return warning.message
    where = f" in the column {quoted(warning.column)}" if warning.column else ""
    count = f" ({warning.count:,})" if warning.count else ""
    return (
        f"{warning.code.replace('_', ' ').capitalize()}{where}{count}. The training report has "
        "the whole warning, which may quote cells."
    )
