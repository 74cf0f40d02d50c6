"""The geometry of the report's plots. The template draws them as SVG, so labels stay text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from foldstack.data.parsing.values import LARGEST_NUMBER
from foldstack.schemas.predictions import DEFAULT_COVERAGE
from foldstack.schemas.reports import Curve, Entry, Report, Segment
from foldstack.tasks.metrics import Metric

COLOURS = ("#1d4ed8", "#ea580c", "#059669", "#db2777", "#ca8a04", "#78350f", "#0891b2", "#64748b")
SIDE = 240
_SHARES = (0.0, 1.0)
_ROUND_STEPS, _MOST_STEPS = (1, 2, 2.5, 5, 10), 4.5
_PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""))


@dataclass
class Layout:
    title: str
    x_label: str
    y_label: str
    guide: str = "diagonal"
    x_span: Sequence[float] = _SHARES
    """The range of the axis. If it is empty, the points decide."""
    y_span: Sequence[float] = _SHARES
    has_dots: bool = False


_LAYOUTS = {
    "roc": Layout("ROC", "False positive rate", "True positive rate"),
    "precision_recall": Layout("Precision and recall", "Recall", "Precision", ""),
    "gain": Layout("Gain", "Share of the rows, likeliest first", "Recall"),
    "calibration": Layout("Calibration", "Predicted probability", "Observed share"),
    "actual": Layout("Predicted against actual", "Predicted", "Actual", "diagonal", (), (), True),
    "mean_actual": Layout("Calibration", "Mean prediction", "Actual mean", "diagonal", (), ()),
    "residuals": Layout("Residuals", "Actual minus predicted", "Share of the rows", "zero", (), ()),
    "coverage": Layout("Coverage", "Predicted, by fifths", "Within the interval", "coverage", ()),
    "mase_by_step": Layout("Error by step", "Steps ahead", "MASE", "", (), ()),
    "coverage_by_step": Layout("Coverage", "Steps ahead", "Within the interval", "coverage", ()),
}


@dataclass
class Axis:
    """An axis that runs from the first to the last of some round tick values."""

    ticks: list[float]

    @classmethod
    def around(cls, values: Sequence[float]) -> "Axis":
        low, high = (
            max(min(end, LARGEST_NUMBER), -LARGEST_NUMBER) for end in (min(values), max(values))
        )
        least_step = max(high - low, abs(high) * 1e-6, 1e-30) / _MOST_STEPS
        unit = 10.0 ** math.floor(math.log10(least_step))
        step = unit * next((each for each in _ROUND_STEPS if each * unit >= least_step), 10)
        first = math.floor(low / step)
        return cls([at * step for at in range(first, max(math.ceil(high / step), first + 1) + 1)])

    def __call__(self, value: float) -> float:
        return round(SIDE * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 1)

    @property
    def marks(self) -> list[tuple[float, str]]:
        """The position and the short label of each tick."""
        size = max(map(abs, self.ticks))
        unit, letter = next(each for each in _PREFIXES if size >= 10 * each[0] or each[0] == 1)
        return [(self(tick), f"{tick / unit:.9g}{letter * bool(tick)}") for tick in self.ticks]


@dataclass
class Line:
    label: str
    colour: str
    bold: bool
    curve: Curve


@dataclass
class CurvePlot:
    layout: Layout
    x_axis: Axis
    y_axis: Axis
    lines: list[Line]

    @classmethod
    def of(cls, layout: Layout, lines: list[Line]) -> "CurvePlot":
        xs, ys = ([v for line in lines for v in getattr(line.curve, axis)] for axis in "xy")
        if layout.guide == "diagonal":
            xs = ys = xs + ys
        y_axis = Axis.around(layout.y_span or ys + [0.0] * (layout.guide != "diagonal"))
        return cls(layout, Axis.around(layout.x_span or xs), y_axis, lines)

    def points(self, line: Line) -> list[tuple[float, float]]:
        pairs = zip(line.curve.x, line.curve.y, strict=True)
        return [(self.x_axis(x), round(SIDE - self.y_axis(y), 1)) for x, y in pairs]

    @property
    def guide(self) -> str | None:
        """The SVG path of the dashed reference line."""
        return {
            "diagonal": f"M0 {SIDE}L{SIDE} 0",
            "zero": f"M{self.x_axis(0)} 0V{SIDE}",
            "coverage": f"M0 {SIDE - self.y_axis(DEFAULT_COVERAGE)}H{SIDE}",
        }.get(self.layout.guide)


@dataclass
class Scale:
    """Places the values of one metric along a strip, from 0 to 100."""

    low: float
    high: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low or 1)
        return round(4 + 92 * min(max(share, 0), 1), 2)


def scale_of(entries: Sequence[Entry | Segment], metric: Metric, whole: bool = False) -> Scale:
    values = []
    for entry in entries:
        if (value := entry.metrics[metric.name]) is not None:
            interval = entry.intervals.get(metric.name)
            values.append((interval.low, interval.high) if interval else (value, value))
    if not values:
        return Scale(0, 1)
    # One vote's huge log loss would squeeze all else into a dot, so it is drawn at the edge.
    best = min(high for _, high in values)
    ceiling = (
        2 * best if (metric.perfect, metric.highest) == (0, math.inf) and not whole else math.inf
    )
    return Scale(
        min(low for low, _ in values), max(best, *(h for _, h in values if h <= ceiling), 0)
    )


def entries_to_draw(report: Report) -> list[Entry]:
    """Return the entries in the order in which they get a colour, while colours last."""
    stacks = [entry for entry in report.entries if entry.kind == "stack"]
    kinds = ("member", "baseline") if len(stacks) == 1 else ("baseline",)
    return stacks + [entry for entry in report.entries if entry.kind in kinds and entry.curves]


def curve_plots(report: Report) -> list[CurvePlot]:
    """Plot a line per entry or, with more than two classes, per class of the first stack."""
    series: list[tuple[str, bool, list[Curve]]]
    if len(report.classes or ()) > 2:
        curves = entries_to_draw(report)[0].curves
        labels = dict.fromkeys(curve.label for curve in curves)
        series = [(c, False, [each for each in curves if each.label == c]) for c in labels]
    else:
        series = [(each.id, each.kind == "stack", each.curves) for each in entries_to_draw(report)]
    return plots_of(series)


def plots_of(series: Sequence[tuple[str, bool, list[Curve]]]) -> list[CurvePlot]:
    """Make a plot for each kind of curve. A series has a label, may be bold, and has curves."""
    plots = []
    for kind, layout in _LAYOUTS.items():
        lines = [
            Line(label, colour, bold, curve)
            for (label, bold, curves), colour in zip(series, COLOURS, strict=False)
            for curve in curves
            if curve.kind == kind and curve.x
        ]
        if lines:
            plots.append(CurvePlot.of(layout, lines))
    return plots
