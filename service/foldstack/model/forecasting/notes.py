"""The warnings about what a forecast had to go without."""

import numpy as np

from foldstack.arrays import Integers, Mask
from foldstack.data.series.frequency import written
from foldstack.data.series.layout import Layout
from foldstack.data.series.panel import ABSENT, Panel, Points
from foldstack.data.series.reading import Placed, series_name
from foldstack.errors import listed, quoted
from foldstack.model.forecasting import history as histories
from foldstack.model.forecasting.history import History
from foldstack.schemas.base import Notice

_SHORT = 16


def history_warnings(
    layout: Layout, history: History | None, given: Placed, layers: list[Points]
) -> list[Notice]:
    warnings = []
    is_absent = (given.points.cells[:, 1:] == ABSENT).all(axis=0)
    needed = layout.known_ahead + layout.past + layout.static * (history is None)
    if lacking := [name for name, own in zip(needed, is_absent, strict=False) if own]:
        message = f"The history lacks {listed(lacking)}, so the forecasts may be less accurate."
        warnings.append(Notice(code="absent_column", message=message, count=len(lacking)))
    if history is None:
        counts = np.bincount(given.points.measured.series, minlength=len(given.keys))
        if count := int((counts < max(2 * layout.season, _SHORT)).sum()):
            message = (
                f"The model was saved without its training rows, and {count:,} of the series "
                "have few rows here. For better forecasts, give the earlier rows too."
            )
            warnings.append(Notice(code="short_series", message=message, count=count))
        return warnings
    stored, numbers = history.panel, histories.numbers_in(history.panel, given.keys)
    if len(new := np.flatnonzero(numbers < 0)):
        message = (
            f"{len(new):,} of the series were not in training, such as "
            f"{series_name(layout, given.keys[new[0]])}. They have only these rows."
        )
        warnings.append(Notice(code="new_series", message=message, count=len(new)))
    firsts = np.min([each.measured.ends(len(numbers))[0] for each in layers[1:]], axis=0)
    skipped = (numbers >= 0) & (firsts > (stored.firsts + stored.lengths)[numbers])
    if count := int(skipped.sum()):
        message = (
            f"For {count:,} of the series there is a gap between the training rows and these. "
            "Its values count as unknown. To use them, send all rows since training."
        )
        warnings.append(Notice(code="missing_times", message=message, count=count))
    return warnings


def ended_warnings(layout: Layout, panel: Panel) -> list[Notice]:
    lasts = panel.firsts + panel.lengths - 1
    if not len(ended := np.flatnonzero(lasts.max() - lasts >= layout.horizon)):
        return []
    both = [int(ended[0]), int(lasts.argmax())]
    early, late = (series_name(layout, panel.keys[at]) for at in both)
    times = written(layout.frequency.times(lasts[both]))
    message = (
        f"{len(ended):,} of the series end early: {early} ends at {times[0]}, while {late} goes on "
        f"to {times[1]}. Each is forecast from its own last value, and a total with later series "
        "leaves it out."
    )
    return [Notice(code="ended_series", message=message, count=len(ended))]


def unplanned_warnings(layout: Layout, unplanned: Mask, steps: Integers) -> list[Notice]:
    warnings = []
    for name, own in zip(layout.known_ahead, unplanned.T, strict=True):
        if count := int(own.sum()):
            ends = written(layout.frequency.times(np.array([steps[own].min(), steps[own].max()])))
            message = (
                f"{quoted(name)} is not given for {count:,} of the forecasts, so they assume each "
                "series' usual recent value. Give the planned values in `future`, for the times "
                f"from {ends[0]} to {ends[1]}."
            )
            warnings.append(Notice(code="unplanned", message=message, column=name, count=count))
    return warnings
