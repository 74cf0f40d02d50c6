"""The presets that adapt: fitting a portfolio, in order, for as long as it pays and time allows."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from foldstack.contracts.base import Notice
from foldstack.contracts.recipes import Recipe
from foldstack.errors import TrainingFailed
from foldstack.stacking import costs, portfolio
from foldstack.stacking.cross_fit import Fitted, Level
from foldstack.stacking.fitting import Plan
from foldstack.stacking.learners.boosting import LightGbm, why_unavailable
from foldstack.stacking.recipes import Blueprint, overlay
from foldstack.stacking.rows import Rows
from foldstack.stacking.selection import blend

_WORTHWHILE_GAIN = 0.001
_IDLE_MEMBERS_TO_STOP = 3
_MANY_ROWS = 20_000
_MANY_CLASSES = 4


def with_scheme(blueprint: Blueprint, rows: Rows, deadline: float, width: int) -> Blueprint:
    """Fill in the folds and the final fit, which the presets that adapt leave open.

    On a small table the mean of six fold models is the more accurate. With many rows one refitted
    model is as good and answers several times as fast, and with many classes that speed is needed.
    """
    chosen = Recipe(folds=4, final_fit="average_folds")
    if blueprint.recipe.preset == "auto":
        size = costs.Size.of(rows, len(rows), len(rows) // 6)
        per_fold = sum(costs.estimate(p, size).usual for p in portfolio.plans("auto", size)[:4])
        if per_fold * math.ceil(6 / width) < 1.5 * (deadline - time.monotonic()):
            if len(rows) > _MANY_ROWS or rows.classes > _MANY_CLASSES:
                chosen.final_fit = "refit"
            if len(rows) <= _MANY_ROWS:
                chosen.folds = 6
    if rows.times is not None:  # The early folds have seen too little to be served.
        chosen.final_fit = "refit"
    return replace(blueprint, recipe=overlay(chosen, blueprint.recipe))


class Planner:
    def __init__(self, blueprint: Blueprint, level: Level, deadline: float) -> None:
        self._level, self._started = level, time.monotonic()
        fitted = max(len(fold.fit) for fold in level.folds)
        self._size = costs.Size.of(level.rows, fitted, max(len(fold.held) for fold in level.folds))
        self._queue = portfolio.plans(blueprint.recipe.preset or "", self._size)
        self._deadline = deadline - _seconds_to_finish(
            blueprint, level.rows, deadline - self._started
        )
        tasks = len(level.folds) + level.refit
        self._wave_size = max(1, level.pool.width // tasks)
        refit_turns = level.refit * len(level.rows) / fitted
        self._turns = math.ceil(len(level.folds) / level.pool.width) + refit_turns
        self._slowness = 1.0
        self.members: list[Fitted] = []
        self.warnings: list[Notice] = []

    def run(self, progress: Callable[[float, str], None]) -> None:
        if reason := why_unavailable():
            self._queue = [plan for plan in self._queue if not isinstance(plan.learner, LightGbm)]
            self.warnings.append(Notice(code="no_lightgbm", message=reason))
        total, losses = len(self._queue), []
        while self._queue and (not self.members or time.monotonic() < self._deadline):
            seconds = self._allowance()
            wave = self._next_wave(seconds)
            if not wave:
                continue
            elapsed = (time.monotonic() - self._started) / max(self._deadline - self._started, 1e-3)
            done = max(elapsed, 1 - (len(self._queue) + len(wave)) / total)
            progress(0.95 * min(done, 1), "fitting " + ", ".join(plan.name for plan in wave))
            self._fit(wave, seconds)
            if self.members:
                losses += [blend(self._level.rows, self.members)[1]] * len(wave)
            if len(losses) >= portfolio.CORE and (
                _has_levelled_off(losses) or self._has_had_enough()
            ):
                break
        if not self.members:
            raise TrainingFailed("No member could be fitted. " + self.warnings[-1].message)

    def _has_had_enough(self) -> bool:
        """On few rows, what yet more members seem to gain is mostly noise."""
        return time.monotonic() - self._started > max(10, len(self._level.rows) / 100)

    def _allowance(self) -> float:
        """Seconds for each task of the next member. The early members get the larger shares."""
        left = max(self._deadline - time.monotonic(), 0) / self._turns
        usual = [costs.estimate(plan, self._size).usual for plan in self._queue[:4]]
        share = np.clip(self._wave_size * usual[0] / sum(usual), 0.3, 0.9 if self.members else 0.5)
        # Scraps of time are of use to one member only.
        return left * (0.7 if self.members and left < 0.1 * self._budget_per_turn else share)

    @property
    def _budget_per_turn(self) -> float:
        return (self._deadline - self._started) / self._turns

    def _next_wave(self, seconds: float) -> list[Plan]:
        wave: list[Plan] = []
        while self._queue and len(wave) < self._wave_size:
            plan = self._queue.pop(0)
            affordable = seconds / self._slowness
            # Until there is a member, one that is cheap goes in whatever the time.
            must = not (self.members or wave) and not isinstance(plan.learner, LightGbm)
            if cut := costs.cut_to_fit(plan, self._size, affordable, must):
                wave.append(cut)
            elif not wave:
                break
        return wave

    def _fit(self, wave: list[Plan], seconds: float) -> None:
        started = time.monotonic()
        deadline = self._deadline + 0.02 * (self._deadline - self._started)
        results = self._level.fit(
            wave, seconds_per_task=0.9 * seconds, deadline=deadline if self.members else math.inf
        )
        expected = 0.0
        for result in results:
            if isinstance(result, TrainingFailed):
                self.warnings.append(Notice(code="member_dropped", message=str(result)))
                continue
            self.members.append(result)
            cost = costs.estimate(result.plan, self._size)
            rounds = 1.25 * max(result.plan.rounds or [0]) + cost.fewest_rounds / 2
            expected = max(expected, cost.fixed + rounds * cost.per_round)
        if expected > 0.05:
            measured = (time.monotonic() - started) / self._turns / expected
            self._slowness = float(np.clip(math.sqrt(self._slowness * measured), 0.5, 20))


def _has_levelled_off(losses: list[float]) -> bool:
    before = min(losses[:-_IDLE_MEMBERS_TO_STOP])
    return min(losses) > before * (1 - _WORTHWHILE_GAIN) or min(losses) < 1e-4


def _seconds_to_finish(blueprint: Blueprint, rows: Rows, seconds: float) -> float:
    """Set aside for the combiner, the report, and saving and checking the model."""
    cells = len(rows) * rows.classes
    usual = (
        0.3 + 0.02 * seconds + min(cells, 500_000) * 5e-6 + cells * 1.5e-6 + rows.matrix.size * 5e-8
    )
    is_custom = blueprint.layers or blueprint.combiner.learner.algorithm != "log_weights"
    return usual + (0.3 * seconds if is_custom else 0)
