"""The geometry of the report's plots. The template draws them as SVG, so labels stay text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from foldstack.contracts.reports import Curve, Entry, Report, Segment
from foldstack.metrics import METRICS

COLOURS = ("#1d4ed8", "#ea580c", "#059669", "#db2777", "#ca8a04", "#78350f", "#0891b2", "#64748b")
_CURVE_AXES = {
    "roc": ("ROC", "False positive rate", "True positive rate"),
    "precision_recall": ("Precision and recall", "Recall", "Precision"),
    "gain": ("Gain", "Share of the rows, likeliest first", "Recall"),
    "calibration": ("Calibration", "Predicted probability", "Observed share"),
}


@dataclass
class Line:
    label: str
    colour: str
    bold: bool
    points: list[tuple[float, float]]


@dataclass
class CurvePlot:
    kind: str
    title: str
    x_label: str
    y_label: str
    lines: list[Line]


@dataclass
class Scale:
    """Places the values of one metric along a strip, from 0 to 100."""

    low: float
    high: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low or 1)
        return round(4 + 92 * min(max(share, 0), 1), 2)


def scale_of(entries: Sequence[Entry | Segment], metric: str, whole: bool = False) -> Scale:
    values = []
    for entry in entries:
        if (value := entry.metrics[metric]) is not None:
            interval = entry.intervals.get(metric)
            values.append((interval.low, interval.high) if interval else (value, value))
    if not values:
        return Scale(0, 1)
    # One vote's huge log loss would squeeze all else into a dot, so it is drawn at the edge.
    best = min(high for _, high in values)
    ceiling = 2 * best if METRICS[metric].highest == math.inf and not whole else math.inf
    return Scale(
        min(low for low, _ in values), max(best, *(h for _, h in values if h <= ceiling), 0)
    )


def curve_plots(report: Report) -> list[CurvePlot]:
    """With two classes, a line per entry. With more, a line per class of the first stack."""
    stacks = [entry for entry in report.entries if entry.kind == "stack"]
    series: list[tuple[str, bool, list[Curve]]]
    if report.positive_class is None:
        labels = dict.fromkeys(curve.label for curve in stacks[0].curves)
        series = [
            (c, False, [each for each in stacks[0].curves if each.label == c]) for c in labels
        ]
    else:
        kinds = ("member", "baseline") if len(stacks) == 1 else ("baseline",)
        shown = stacks + [entry for entry in report.entries if entry.kind in kinds]
        series = [(entry.id, entry.kind == "stack", entry.curves) for entry in shown]
    plots = []
    for kind, axes in _CURVE_AXES.items():
        lines = [
            Line(label, colour, bold, _pixels(curve))
            for (label, bold, curves), colour in zip(series, COLOURS, strict=False)
            for curve in curves
            if curve.kind == kind
        ]
        if lines:
            plots.append(CurvePlot(kind, *axes, lines))
    return plots


def _pixels(curve: Curve) -> list[tuple[float, float]]:
    return [
        (round(240 * x, 1), round(240 - 240 * y, 1)) for x, y in zip(curve.x, curve.y, strict=True)
    ]
