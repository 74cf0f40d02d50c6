"""Scoring forecasting models on actuals, from origins that roll forward a horizon at a time."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
import pyarrow as pa

from foldstack.arrays import Integers, Matrix
from foldstack.data.names import find_column
from foldstack.data.readers import read_frame
from foldstack.data.series.layout import Layout
from foldstack.data.series.panel import Panel, spread_out
from foldstack.data.series.reading import Placed
from foldstack.data.table import Table
from foldstack.errors import InvalidInput
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.dataset.roles import ColumnRoles
from foldstack.evaluation.entries import Answers
from foldstack.evaluation.report import StackAnswers, best_member, evaluate_stacks
from foldstack.evaluation.segments import segments
from foldstack.model.forecasting import history as histories
from foldstack.model.forecasting.answers import naming
from foldstack.model.forecasting.features import Windows
from foldstack.model.forecasting.forecaster import UNSKILLED, Forecaster
from foldstack.model.forecasting.notes import history_warnings
from foldstack.model.predictor import Predictor
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import ReadOptions
from foldstack.schemas.reports import Report
from foldstack.settings import Limits
from foldstack.tasks.forecasting.predicting import SCALE, ForecastTarget
from foldstack.tasks.forecasting.training import ForecastTruth
from foldstack.tasks.metrics import Truth

_ENOUGH_SERIES, _PERIODS = 20, 4


def truth_of(panel: Panel, windows: Windows, horizon: int) -> ForecastTruth:
    """Errors that are near in one series are alike, so those rows are resampled together."""
    series, positions = windows.series[windows.owners], windows.positions
    back = (panel.stops[windows.series] - windows.origins)[windows.owners]
    groups = series
    if len(np.unique(series)) < _ENOUGH_SERIES:
        groups = series * len(panel.cells) + (panel.stops[series] - 1 - positions) // horizon
    backs, ranks = np.unique(back, return_inverse=True)
    periods = ranks * min(_PERIODS, len(backs)) // len(backs)
    return ForecastTruth(
        panel.values[positions], groups=groups, periods=periods, steps=windows.steps + 1
    )


def stack_answers(
    model_id: str,
    target: ForecastTarget,
    outputs: dict[str, Matrix],
    weights: dict[str, float | None],
    truth: Truth,
    metric: str | None,
) -> StackAnswers:
    """Sort each entry's outputs. With no `metric`, the first of the weights is the best member."""
    answers = {name: Answers.of(target, own) for name, own in outputs.items()}
    members = {name: answers[name] for name in weights}
    best = best_member(truth, members, metric) if metric else next(iter(weights))
    unskilled = {name: answers[name] for name in UNSKILLED}
    return StackAnswers(model_id, answers[""], members, answers["vote"], unskilled, weights, best)


def evaluate_forecasts(
    predictors: Sequence[Predictor],
    table: Table,
    limits: Limits,
    threads: Executor | None,
    by: Sequence[str],
    metric: str,
) -> Report:
    """Score the steps of the table that come after all the models' training rows."""
    forecasters = [each.forecaster for each in predictors]
    layout = _shared_layout(forecasters)
    horizon = min(each.layout.horizon for each in forecasters)
    read = [each.read(table) for each in forecasters]
    span, idle = histories.span_of(read[0]), [set(each.idle(read[0])) for each in forecasters]
    read = [histories.with_idle(own, sorted(set.intersection(*idle))) for own in read]
    for each in forecasters:
        if each.history is None and span[0] > each.layout.last_step:
            raise InvalidInput(
                f"{each.why_no_history} Put the earlier rows of each series in the table too."
            )
    panels, warnings = list[Panel](), list(read[0].warnings)
    for each, given in zip(forecasters, read, strict=True):
        layers = each.layers(given, span)
        panels.append(Panel.of(given.keys, given.offsets, layers, each.layout.horizon))
        if given is read[0]:
            warnings += history_warnings(each.layout, each.history, given, layers)
    starts, is_unseen = _first_steps(forecasters, read[0], panels, horizon)
    windows = [_rolling(panel, starts, horizon) for panel in panels]
    known = np.all(
        [~np.isnan(p.values[w.positions]) for p, w in zip(panels, windows, strict=True)], 0
    )
    if not known.any():
        raise InvalidInput(
            "The table has no actual with any history before it. Give it the earlier rows of each "
            "series too."
        )
    windows = [each.with_rows(known) for each in windows]
    truth, answers = truth_of(panels[0], windows[0], horizon), list[StackAnswers]()
    roles = ColumnRoles.of(predictors[0].spec)
    scored = [
        each.scored(panel, own, threads, all_entries=True)
        for each, panel, own in zip(forecasters, panels, windows, strict=True)
    ]
    # MASE needs one scale for all, whichever order they are named in.
    scales = scored[min(range(len(scored)), key=lambda at: predictors[at].id)][""][:, SCALE].copy()
    for each, predictor, outputs in zip(forecasters, predictors, scored, strict=True):
        for own in outputs.values():
            own[:, SCALE] = scales
        weights = {e.name: e.weight for e in predictor.spec.leaderboard if e.kind == "member"}
        answers.append(stack_answers(each.id, each.target, outputs, weights, truth, None))
        answers[-1].saw_the_rows = not is_unseen

    if not is_unseen:
        message = (
            "No row of the table is later than the training rows, so the last steps of each series "
            "are scored. The scores are too optimistic if a model was trained on those."
        )
        warnings.insert(0, Notice(code="training_rows", message=message))
    result = evaluate_stacks(truth, answers, metric)
    report = result.as_report("evaluation", roles, len(truth), warnings)
    if by:
        series = windows[0].series[windows[0].owners]
        steps = panels[0].firsts[series] + windows[0].positions - panels[0].bounds[series]
        named = {"step": truth.steps} | naming(layout, panels[0], series, steps)
        rows = TrainingData(
            np.empty((len(truth), 0)),
            [],
            truth.labels,
            roles.task,
            truth.groups,
            positions=np.arange(len(truth)),
        )
        by = list(dict.fromkeys(find_column(name, named, "by") for name in by))
        with read_frame(pa.table(named), ReadOptions(), limits) as parts:
            report.segments = segments(parts, by, rows, answers, result.metric, False)
    return report


def _shared_layout(forecasters: list[Forecaster]) -> Layout:
    def grid(each: Forecaster) -> tuple[object, ...]:
        own = each.layout
        return own.series_columns, replace(own.frequency, day=1), own.gaps

    for other in (each for each in forecasters if grid(each) != grid(forecasters[0])):
        raise InvalidInput.at(
            "/models",
            f"{forecasters[0].id} and {other.id} cannot be compared, because they differ in their "
            "series columns, their frequency or what a time with no row means.",
        )
    return forecasters[0].layout


def _first_steps(
    forecasters: list[Forecaster], given: Placed, panels: list[Panel], horizon: int
) -> tuple[Integers, bool]:
    """Return the first step to score in each series, and whether no model has seen those."""
    earliest = np.max([panel.firsts + 1 for panel in panels], axis=0)
    if forecasters[0].layout.gaps == "zero":
        earliest = np.maximum(earliest, histories.span_of(given)[0])
    else:
        earliest = np.maximum(earliest, given.points.measured.ends(len(given.keys))[0])
    starts, stops = earliest, panels[0].firsts + panels[0].lengths
    for each in forecasters:
        unseen = np.full(len(starts), each.layout.last_step + 1)
        if each.history:
            stored = each.history.panel
            numbers = histories.numbers_in(stored, given.keys)
            own = (stored.firsts + stored.lengths)[numbers]
            unseen = np.where(numbers >= 0, own, np.minimum(unseen, stops - horizon))
        starts = np.maximum(starts, unseen)
    if (starts < stops).any():
        return starts, True
    return np.maximum(earliest, stops - horizon), False


def _rolling(panel: Panel, starts: Integers, horizon: int) -> Windows:
    left = np.maximum(panel.firsts + panel.lengths - starts, 0)
    series, numbers = spread_out(-(-left // horizon))
    origins = (panel.bounds[:-1] + starts - panel.firsts)[series] + numbers * horizon
    return Windows.ahead(
        panel, series, origins, np.minimum(left[series] - numbers * horizon, horizon)
    )
