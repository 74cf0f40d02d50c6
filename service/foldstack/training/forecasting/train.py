"""Training a forecasting model, from a long table to a predictor with its history and report."""

from dataclasses import replace

import numpy as np

from foldstack.arrays import Integers
from foldstack.data.series.panel import Panel
from foldstack.data.table import Table
from foldstack.evaluation.forecasts import stack_answers, truth_of
from foldstack.evaluation.report import evaluate_stacks
from foldstack.model.forecasting.answers import codes_of
from foldstack.model.forecasting.features import as_amounts
from foldstack.model.forecasting.forecaster import entry_outputs, entry_values
from foldstack.model.forecasting.history import History
from foldstack.model.predictor import Predictor
from foldstack.model.trained import Trained
from foldstack.schemas.base import without_repeats
from foldstack.schemas.jobs import TrainRequest
from foldstack.tasks.forecasting.predicting import SPREAD, VALUE
from foldstack.training import scoring
from foldstack.training.context import Context
from foldstack.training.forecasting import errors
from foldstack.training.forecasting.stack import FittedForecaster, fit_forecaster
from foldstack.training.forecasting.study import study
from foldstack.training.publishing import DEFAULT_NAME, finished, specification

_MOST_REPORTED_ROWS = 60_000


def train_forecaster(
    request: TrainRequest,
    table: Table,
    sources: Integers | None,
    context: Context,
) -> Trained:
    found = study(table, request, sources)
    fitted = fit_forecaster(found, request, context.part(0.05, 0.97))
    context.progress(0.98, "writing the report")
    stack, tests, panel, layout = fitted.stack, fitted.tests, found.panel, found.target.layout
    is_scored = tests.is_whole & ~np.isnan(stack.outputs[:, 0])
    history = History(panel, _latest_backtests(fitted, is_scored, layout.horizon))
    is_shown = is_scored & _of_some_series(fitted, is_scored, panel)
    shown, windows = np.flatnonzero(is_shown), tests.windows.with_rows(is_shown)
    truth = replace(truth_of(panel, windows, layout.horizon), foretells=True)

    members = {name: own[shown] for name, own in stack.member_outputs.items()}
    values, outputs = entry_values(members, fitted.frames[shown]), stack.outputs[shown]

    def size(own: np.ndarray) -> float:
        return float(np.mean(np.abs(own[:, 0] - stack.rows.targets[shown]) / outputs[:, 1])) + 1e-9

    relative = {name: round(size(own) / size(outputs), 4) for name, own in values.items()}
    by_entry = entry_outputs(outputs, values, relative, fitted.frames[shown])
    own, series = by_entry[""], windows.series[windows.owners]
    codes = codes_of(layout, panel, series, windows.positions - panel.stops[series])
    misses = (truth.labels - own[:, VALUE]) / own[:, SPREAD]
    target = replace(
        found.target,
        quantiles=errors.quantiles_of(own, truth),
        components=errors.components_of(layout, misses, own[:, SPREAD], tests.back[shown], codes),
        relative_spreads=relative,
    )
    metric, name = found.roles.task.metric_of(request), request.name or DEFAULT_NAME
    answers = stack_answers(f"{name}:1", target, by_entry, stack.weights, truth, metric)
    answers.members_won_on_the_rows = True
    result = evaluate_stacks(truth, [answers], metric)
    warnings = without_repeats(found.warnings + stack.warnings + target.warnings())
    report = result.as_report("training", found.roles, len(shown), warnings)
    report.expected = [scoring.expectation("later", result.entries[0].model_dump())]
    spec = specification(
        request,
        found.roles,
        stack.recipe,
        report,
        warnings + result.warnings,
        target=target,
        example_row=found.example_row,
        row_count=found.row_count,
    )
    return Trained(
        finished(Predictor(spec, stack.graphs, stack.canary, history=history), report), report
    )


def _of_some_series(fitted: FittedForecaster, is_scored: np.ndarray, panel: Panel) -> np.ndarray:
    """Mark the rows of as many whole series as a report needs."""
    windows = fitted.tests.windows
    ranks = np.random.default_rng(0).permutation(len(panel))[windows.series[windows.owners]]
    sizes = np.cumsum(np.bincount(ranks[is_scored]))
    return ranks <= np.searchsorted(sizes, _MOST_REPORTED_ROWS)


def _latest_backtests(fitted: FittedForecaster, is_scored: np.ndarray, horizon: int) -> np.ndarray:
    """Keep the origins whose forecasts do not overlap, so that a plot can show them all."""
    tests, kept = fitted.tests, list[int]()
    for back in np.unique(tests.back[is_scored]).tolist():
        kept += [back] * (not kept or back >= kept[-1] + horizon)
    rows = np.flatnonzero(is_scored & np.isin(tests.back, kept))
    rows = rows[np.argsort(tests.windows.positions[rows], kind="stable")]
    outputs = as_amounts(fitted.stack.outputs[rows], fitted.frames[rows])
    return np.column_stack([tests.windows.positions[rows], tests.windows.steps[rows], outputs])
