"""Fitting a forecasting stack: a regression on windows, with rolling origins as its folds."""

import time
from dataclasses import dataclass, replace

import numpy as np

from foldstack.arrays import Matrix, Vector
from foldstack.data.columns.encoder import Encoder
from foldstack.errors import InvalidInput
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.model.forecasting.features import Features, Windows
from foldstack.runtime.rounding import Rounding
from foldstack.runtime.windows import ANCHOR, SCALE, UNIT
from foldstack.schemas.jobs import TrainRequest
from foldstack.schemas.recipes import Recipe
from foldstack.tasks.regression.predicting import RegressionTarget
from foldstack.tasks.regression.target import summary_of
from foldstack.tasks.regression.training import Regression
from foldstack.tasks.task import Task
from foldstack.training.context import Context
from foldstack.training.forecasting.backtests import Backtests, backtests
from foldstack.training.forecasting.members import fit_members, preset_members
from foldstack.training.forecasting.study import Study
from foldstack.training.stack import FittedStack, canary_rows, with_upper_layers
from foldstack.training.stacking.cross_fit import CrossFitter
from foldstack.training.stacking.presets import DEFAULT_TIME_LIMIT
from foldstack.training.stacking.recipes import StackSpec, make_stack_spec

_FOLDS = 3
_ROWS_PER_SECOND, _MOST_ROWS, _MOST_ROWS_OF_FAST, _MOST_CELLS = 2500, 600_000, 30_000, 30_000_000
_SHARE_KEPT_BACK, _SECONDS_PER_TESTED_ROW = 0.08, 2e-5
_LARGEST_TARGET, _SHARE_UNCLIPPED = (10, 50), 0.999
_MOST_BIAS = 0.01
_ENOUGH_HISTORY, _LEAST_WEIGHT = 32, 0.1
_FIXED = {
    "layers": [],
    "scheme": "kfold",
    "repeats": 1,
    "final_fit": "refit",
    "known_members": None,
}


@dataclass
class FittedForecaster:
    stack: FittedStack
    tests: Backtests
    frames: Matrix


def checked_spec(recipe: Recipe, most_members: int, task: Task) -> StackSpec:
    for name in (name for name, own in _FIXED.items() if getattr(recipe, name) not in (None, own)):
        message = f"A forecasting stack cannot have this setting. Leave `{name}` unset."
        raise InvalidInput.at(f"/recipe/{name}", message)
    return make_stack_spec(recipe, most_members, task)


def fit_forecaster(found: Study, request: TrainRequest, context: Context) -> FittedForecaster:
    layout, panel, task, seed = (
        found.target.layout,
        found.panel,
        found.roles.task,
        request.seed or 0,
    )
    spec = checked_spec(request.recipe, context.limits.max_members, task)
    seconds, features = (
        request.time_limit or DEFAULT_TIME_LIMIT,
        Features(layout, found.roles.columns),
    )
    most = _MOST_ROWS_OF_FAST if spec.recipe.preset == "fast" else _MOST_ROWS
    count = int(min(_ROWS_PER_SECOND * seconds, most, _MOST_CELLS / len(features.columns)))
    tests = backtests(panel, layout.horizon, request.recipe.folds or _FOLDS, count, seed)
    if not tests.folds:
        message = "The series are too short to test a forecast on. Lower `horizon`."
        raise InvalidInput.at("/horizon", message)

    context.progress(0, "fitting the statistical forecasters")
    kinds = Encoder(features.columns).inputs
    matrix, frames = features.of(panel).in_blocks(tests.windows)
    actuals = panel.values[tests.windows.positions]
    targets = (actuals - frames[:, ANCHOR]) / frames[:, UNIT]
    # A few jumps of a series that had hardly moved would otherwise decide every fit.
    largest = np.clip(np.quantile(np.abs(targets), _SHARE_UNCLIPPED), *_LARGEST_TARGET)
    targets = targets.clip(-largest, largest)
    is_even = _has_even_errors(targets, frames[:, UNIT], actuals)
    summary = summary_of(found.target.summary.column, targets).model_copy(
        update={"lowest": -largest}
    )
    wants_the_mean = not is_even or task.metrics.stand_in_for(task.metric_of(request)) == "rmse"
    rows = TrainingData(
        Rounding(kinds)(matrix),
        kinds,
        targets,
        Regression(
            RegressionTarget(found.target.name, summary), "rmse" if wants_the_mean else "mae"
        ),
        times=-tests.back.astype(float),
        weights=_weights(found, tests.windows, frames),
    )
    del matrix
    deadline = None
    if spec.members is None:
        members = preset_members(
            spec.recipe.preset, "squared_error" if wants_the_mean else "absolute_error"
        )
        spec = make_stack_spec(
            spec.recipe.model_copy(update={"members": members}), len(members), task
        )
        kept_back = _SHARE_KEPT_BACK * seconds + _SECONDS_PER_TESTED_ROW * tests.is_whole.sum()
        deadline = max(context.started + seconds - kept_back, time.monotonic())
    chosen = {"folds": request.recipe.folds or _FOLDS, "final_fit": "refit"}
    spec = replace(spec, recipe=spec.recipe.model_copy(update=chosen))
    fitter = CrossFitter(rows, tests.folds, canary_rows(rows), seed, True, context.pool)
    fitted, warnings = fit_members(spec.members or [], fitter, context.part(0.1, 0.9), deadline)
    context.progress(0.9, "fitting the combiner")
    stack = with_upper_layers(spec, fitter, fitted, warnings, weighs_errors=False)
    return FittedForecaster(stack, tests, frames)


def _weights(found: Study, windows: Windows, frames: Matrix) -> Vector:
    """Weigh each row as MASE does. A short history errs widely, and must not decide the fit."""
    units, scales = frames[:, UNIT], frames[:, SCALE]
    enough = min(
        max(2 * found.target.layout.season, _ENOUGH_HISTORY), np.median(found.panel.lengths) / 2
    )
    shares = ((windows.origins - windows.starts)[windows.owners] / enough).clip(_LEAST_WEIGHT, 1)
    return shares**2 * (units / np.where(scales > 0, scales, units)).clip(0.5, 4)


def _has_even_errors(targets: Vector, units: Vector, actuals: Vector) -> bool:
    """Tell whether aiming at the median leaves totals about where aiming at the mean would.

    The median is what MASE rewards, but with skewed values such as rare sales it sums too low.
    """
    low, middle, high = np.quantile(targets, [0.002, 0.5, 0.998])
    skew = (targets.clip(low, high).mean() - middle) * units.sum()
    return bool(abs(skew) <= _MOST_BIAS * np.abs(actuals).sum())
