"""Forecasting with a predictor, from its stored history or from a newer one."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from foldstack.arrays import Encoded, Integers, Mask, Matrix
from foldstack.cancellation import checkpoint
from foldstack.data.columns.encoder import Encoder
from foldstack.data.names import find_column
from foldstack.data.parsing.values import canonical, cell_text
from foldstack.data.series.panel import ABSENT, Key, Panel, Points, bounds_of, spread_out
from foldstack.data.series.reading import Observations, Placed, SeriesReader, placed
from foldstack.errors import Conflict, InvalidInput, TooLarge, quoted
from foldstack.model.forecasting import history as histories
from foldstack.model.forecasting.features import Features, Windows, as_amounts
from foldstack.model.forecasting.history import History
from foldstack.model.forecasting.notes import ended_warnings, history_warnings, unplanned_warnings
from foldstack.runtime.rounding import Rounding
from foldstack.runtime.stack import Stack
from foldstack.runtime.windows import LAST_SEASON, LAST_VALUE
from foldstack.schemas.base import Notice, Row
from foldstack.schemas.models import ModelColumn
from foldstack.schemas.reports import NAIVE, NO_SKILL
from foldstack.tasks.forecasting.predicting import ForecastTarget

if TYPE_CHECKING:
    from foldstack.data.table import Table

    Source = Table | Sequence[Row]

MOST_FORECASTS = 5_000_000
_SHARE_OF_ALL_SERIES = 0.7
UNSKILLED = {NO_SKILL: LAST_SEASON, NAIVE: LAST_VALUE}


@dataclass
class Forecasted:
    """The forecasts of a panel's series. Each has one window, from its last value."""

    panel: Panel
    windows: Windows
    outputs: Matrix
    is_unplanned: Mask
    """The rows for which a column that is known ahead was not given."""
    warnings: list[Notice]

    @property
    def series(self) -> Integers:
        return self.windows.owners

    @property
    def steps(self) -> Integers:
        """The step number of each row."""
        return (self.panel.firsts + self.panel.lengths)[self.series] + self.windows.steps


class Forecaster:
    def __init__(
        self,
        model_id: str,
        target: ForecastTarget,
        columns: list[ModelColumn],
        stack: Stack,
        history: History | None,
    ) -> None:
        self.id, self.target, self.layout, self.history = model_id, target, target.layout, history
        self._stack, self._features = stack, Features(self.layout, columns)
        self._rounding = Rounding(Encoder(self._features.columns).inputs)
        self._reader = SeriesReader(self.layout, target.summary.column, columns)

    def forecast(
        self,
        history: "Source | None" = None,
        future: "Source | None" = None,
        series: Row | None = None,
        catches_up: bool = False,
        threads: Executor | None = None,
        most: int = MOST_FORECASTS,
    ) -> Forecasted:
        """Forecast each series from its last value.

        With `catches_up`, one that is a little behind the others goes on to their last step.
        """
        layout, horizon = self.layout, self.layout.horizon
        keys, offsets, layers, warnings = self._past(history, series or {})
        if len(keys) * horizon > most:
            raise TooLarge(
                f"{len(keys):,} series make {len(keys) * horizon:,} forecasts, and the limit is "
                f"{most:,}. Choose some with `series`. `POST /forecast/file` gives up to "
                f"{MOST_FORECASTS:,}."
            )
        if future is not None:
            plans, of_plans = self._plans(future, keys)
            layers, warnings = [*layers, plans], warnings + of_plans
        panel = Panel.of(keys, offsets, layers, horizon * (1 + catches_up))
        behind = (lasts := panel.firsts + panel.lengths).max() - lasts
        counts = horizon + behind * (behind < horizon) * catches_up
        windows = Windows.ahead(panel, np.arange(len(panel)), panel.stops, counts)
        unplanned = panel.cells[windows.positions, 1 : 1 + len(layout.known_ahead)] == ABSENT
        warnings += unplanned_warnings(layout, unplanned, lasts[windows.owners] + windows.steps)
        warnings += ended_warnings(layout, panel)
        outputs = self.scored(panel, windows, threads)[""]
        return Forecasted(panel, windows, outputs, unplanned.any(axis=1), warnings)

    def scored(
        self, panel: Panel, windows: Windows, threads: Executor | None, all_entries: bool = False
    ) -> dict[str, Matrix]:
        """Return the stack's outputs under "", and perhaps each other entry's under its name."""
        rows_of = self._features.of(panel).rows

        def score(block: Windows) -> dict[str, Matrix]:
            matrix, frames = rows_of(block)
            scores = self._stack.score(Encoded(self._rounding(matrix)))
            if not all_entries:
                return {"": as_amounts(scores.outputs, frames)}
            members = dict(zip(self._stack.member_names, scores.members, strict=True))
            values = entry_values(members, frames)
            return entry_outputs(scores.outputs, values, self.target.relative_spreads, frames)

        blocks, parts = list(windows.blocks()), []
        for part in (threads.map if threads and len(blocks) > 1 else map)(score, blocks):
            checkpoint()
            parts.append(part)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def read(self, history: "Source") -> Placed:
        read = self._observed(history)
        read.cells[read.cells[:, 0] == self.target.summary.placeholder, 0] = np.nan
        given = placed(read, self.layout)
        if not len(given.points.measured.steps):
            problem = f"No row of the table has a value in {quoted(self.target.name)}."
            raise InvalidInput(" ".join([problem, *(each.message for each in given.warnings)]))
        return histories.with_values(given)

    def _observed(self, source: "Source", is_future: bool = False) -> Observations:
        read = self._reader.read(source, is_future)
        return replace(read, keys=self.history.respelled(read.keys)) if self.history else read

    def idle(self, given: Placed) -> list[Key]:
        """Return the series that a table of all series lacks because they had only zeros."""
        if self.layout.gaps != "zero" or not self.history:
            return []
        stored, (first, last) = self.history.panel, histories.span_of(given)
        nonzero = bounds_of(np.nan_to_num(stored.values) != 0)
        since = np.maximum(stored.stops - (last - first + 1), stored.bounds[:-1])
        usual, named = np.sum(nonzero[stored.stops] > nonzero[since]), set(given.keys)
        if len(named) < max(_SHARE_OF_ALL_SERIES * usual, 2):
            return []
        return [
            key
            for key, own in zip(stored.keys, stored.firsts, strict=True)
            if own <= last and key not in named
        ]

    def layers(self, given: Placed, span: tuple[int, int]) -> list[Points]:
        stored = self.history.panel if self.history else None
        return histories.continued(stored, given, span, self.layout)

    @property
    def why_no_history(self) -> str:
        return (
            f"{self.id} came from a file that was saved without its training rows, so it has no "
            "history to forecast from."
        )

    def _past(
        self, history: "Source | None", series: Row
    ) -> tuple[list[Key], Any, list[Points], list[Notice]]:
        if history is None:
            if self.history is None:
                raise Conflict(f"{self.why_no_history} Give it one as `history`.")
            stored = self.history.panel
            chosen = self.chosen(stored, series)
            keys = [stored.keys[at] for at in chosen.tolist()]
            return keys, stored.offsets[chosen], [stored.points(chosen)], []
        given = self.read(history)
        span, given = histories.span_of(given), histories.with_idle(given, self.idle(given))
        given = histories.only(given, self.chosen(given, series)) if series else given
        layers = self.layers(given, span)
        warnings = given.warnings + history_warnings(self.layout, self.history, given, layers)
        return given.keys, given.offsets, layers, warnings

    def chosen(self, among: Panel | Placed, series: Row) -> Integers:
        """Return the numbers of the series that have the given values."""
        names = self.layout.series_columns
        wanted = {
            names.index(find_column(name, names, "series")): canonical(cell_text(value))
            for name, value in series.items()
        }
        found: Sequence[int] = range(len(among.keys))
        if isinstance(among, Panel) and len(wanted) == len(names):
            number = among.numbers.get(tuple(wanted[at] for at in range(len(names))))
            found = [] if number is None else [number]
        for at, value in wanted.items():
            found = [number for number in found if among.keys[number][at] == value]
        if not found:
            asked = ", ".join(f"{names[at]} {quoted(value)}" for at, value in wanted.items())
            raise InvalidInput.at("/series", f"No series in the history has {asked}.")
        return np.array(found, np.int64)

    def _plans(self, future: "Source", keys: list[Key]) -> tuple[Points, list[Notice]]:
        if not self.layout.known_ahead:
            raise InvalidInput.at(
                "/future",
                f"{self.id} has no column that is known ahead. Leave `future` unset. Or train "
                "again, and name such columns in `known_ahead`.",
            )
        read = self._observed(future, is_future=True)
        plans = placed(read, replace(self.layout, series_columns=read.series_columns))
        places = list(map(self.layout.series_columns.index, read.series_columns))
        numbers = {key: at for at, key in enumerate(plans.keys)}
        # The plan after the last one is empty, and is for the series that have none.
        own = np.array([numbers.get(tuple(key[at] for at in places), len(numbers)) for key in keys])
        bounds = bounds_of(np.bincount(plans.points.series, minlength=len(numbers) + 1))
        if (counts := np.diff(bounds)[own]).sum() > 4 * MOST_FORECASTS:
            raise TooLarge("The table of the future is too long. Give only the next steps.")
        series, rows = spread_out(counts)
        return plans.points.take(bounds[own][series] + rows)._replace(series=series), plans.warnings


def entry_values(members: dict[str, Matrix], frames: Matrix) -> dict[str, Matrix]:
    """Return the values of every entry of a report but the stack."""
    unskilled = {name: frames[:, [at]] for name, at in UNSKILLED.items()}
    return members | {"vote": np.mean(list(members.values()), axis=0)} | unskilled


def entry_outputs(
    stack: Matrix, values: dict[str, Matrix], relative_spreads: dict[str, float], frames: Matrix
) -> dict[str, Matrix]:
    """Give each entry the stack's spread, scaled to the size of its own errors."""
    outputs = {
        name: np.hstack([own, stack[:, 1:] * relative_spreads.get(name, 1)])
        for name, own in values.items()
    }
    return {name: as_amounts(own, frames) for name, own in ({"": stack} | outputs).items()}
