"""The presets that adapt: fitting a portfolio, in order, for as long as it pays and time allows."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from foldstack.contracts.base import Notice
from foldstack.contracts.recipes import Recipe
from foldstack.errors import TrainingFailed
from foldstack.labelled.data import TrainingData
from foldstack.learners.lightgbm import LightGbm, why_unavailable
from foldstack.search import budget, portfolio
from foldstack.search.pruning import blend
from foldstack.stacking.cross_fit import CrossFitter, FittedMember
from foldstack.stacking.fold_fit import MemberSpec
from foldstack.stacking.recipes import StackSpec, overlay

_WORTHWHILE_GAIN = 0.001
_IDLE_MEMBERS_TO_STOP = 3
_MANY_ROWS = 20_000
_MANY_CLASSES = 4


def with_scheme(
    stack_spec: StackSpec, rows: TrainingData, deadline: float, width: int
) -> StackSpec:
    """Fill in the folds and the final fit, which the presets that adapt leave open.

    On a small table the mean of six fold models is the more accurate. With many rows one refitted
    model is as good and answers several times as fast, and with many classes that speed is needed.
    """
    chosen = Recipe(folds=4, final_fit="average_folds")
    if stack_spec.recipe.preset == "auto":
        size = budget.Size.of(rows, len(rows), len(rows) // 6)
        per_fold = sum(budget.estimate(p, size).usual for p in portfolio.specs("auto", size)[:4])
        if per_fold * math.ceil(6 / width) < 1.5 * (deadline - time.monotonic()):
            if len(rows) > _MANY_ROWS or rows.classes > _MANY_CLASSES:
                chosen.final_fit = "refit"
            if len(rows) <= _MANY_ROWS:
                chosen.folds = 6
    if rows.times is not None:  # The early folds have seen too little to be served.
        chosen.final_fit = "refit"
    return replace(stack_spec, recipe=overlay(chosen, stack_spec.recipe))


class Planner:
    def __init__(self, stack_spec: StackSpec, fitter: CrossFitter, deadline: float) -> None:
        self._fitter, self._started = fitter, time.monotonic()
        fitted = max(len(fold.fit) for fold in fitter.folds)
        self._size = budget.Size.of(
            fitter.rows, fitted, max(len(fold.held) for fold in fitter.folds)
        )
        self._queue = portfolio.specs(stack_spec.recipe.preset or "", self._size)
        self._deadline = deadline - _seconds_to_finish(
            stack_spec, fitter.rows, deadline - self._started
        )
        tasks = len(fitter.folds) + fitter.refit
        self._wave_size = max(1, fitter.pool.width // tasks)
        refit_turns = fitter.refit * len(fitter.rows) / fitted
        self._turns = math.ceil(len(fitter.folds) / fitter.pool.width) + refit_turns
        self._slowness = 1.0
        self.members: list[FittedMember] = []
        self.warnings: list[Notice] = []

    def run(self, progress: Callable[[float, str], None]) -> None:
        if reason := why_unavailable():
            self._queue = [spec for spec in self._queue if not isinstance(spec.learner, LightGbm)]
            self.warnings.append(Notice(code="no_lightgbm", message=reason))
        total, losses = len(self._queue), []
        while self._queue and (not self.members or time.monotonic() < self._deadline):
            seconds = self._allowance()
            wave = self._next_wave(seconds)
            if not wave:
                continue
            elapsed = (time.monotonic() - self._started) / max(self._deadline - self._started, 1e-3)
            done = max(elapsed, 1 - (len(self._queue) + len(wave)) / total)
            progress(0.95 * min(done, 1), "fitting " + ", ".join(spec.name for spec in wave))
            self._fit(wave, seconds)
            if self.members:
                losses += [blend(self._fitter.rows, self.members)[1]] * len(wave)
            if len(losses) >= portfolio.CORE and (
                _has_levelled_off(losses) or self._has_had_enough()
            ):
                break
        if not self.members:
            raise TrainingFailed("No member could be fitted. " + self.warnings[-1].message)

    def _has_had_enough(self) -> bool:
        """On few rows, what yet more members seem to gain is mostly noise."""
        return time.monotonic() - self._started > max(10, len(self._fitter.rows) / 100)

    def _allowance(self) -> float:
        """Seconds for each task of the next member. The early members get the larger shares."""
        left = max(self._deadline - time.monotonic(), 0) / self._turns
        usual = [budget.estimate(spec, self._size).usual for spec in self._queue[:4]]
        share = np.clip(self._wave_size * usual[0] / sum(usual), 0.3, 0.9 if self.members else 0.5)
        # Scraps of time are of use to one member only.
        return left * (0.7 if self.members and left < 0.1 * self._budget_per_turn else share)

    @property
    def _budget_per_turn(self) -> float:
        return (self._deadline - self._started) / self._turns

    def _next_wave(self, seconds: float) -> list[MemberSpec]:
        wave: list[MemberSpec] = []
        while self._queue and len(wave) < self._wave_size:
            spec = self._queue.pop(0)
            affordable = seconds / self._slowness
            # Until there is a member, one that is cheap goes in whatever the time.
            must = not (self.members or wave) and not isinstance(spec.learner, LightGbm)
            if cut := budget.cut_to_fit(spec, self._size, affordable, must):
                wave.append(cut)
            elif not wave:
                break
        return wave

    def _fit(self, wave: list[MemberSpec], seconds: float) -> None:
        started = time.monotonic()
        deadline = self._deadline + 0.02 * (self._deadline - self._started)
        results = self._fitter.fit(
            wave, seconds_per_task=0.9 * seconds, deadline=deadline if self.members else math.inf
        )
        expected = 0.0
        for result in results:
            if isinstance(result, TrainingFailed):
                self.warnings.append(Notice(code="member_dropped", message=str(result)))
                continue
            self.members.append(result)
            cost = budget.estimate(result.spec, self._size)
            rounds = 1.25 * max(result.spec.rounds or [0]) + cost.fewest_rounds / 2
            expected = max(expected, cost.fixed + rounds * cost.per_round)
        if expected > 0.05:
            measured = (time.monotonic() - started) / self._turns / expected
            self._slowness = float(np.clip(math.sqrt(self._slowness * measured), 0.5, 20))


def _has_levelled_off(losses: list[float]) -> bool:
    before = min(losses[:-_IDLE_MEMBERS_TO_STOP])
    return min(losses) > before * (1 - _WORTHWHILE_GAIN) or min(losses) < 1e-4


def _seconds_to_finish(stack_spec: StackSpec, rows: TrainingData, seconds: float) -> float:
    """Set aside for the combiner, the report, and saving and checking the model."""
    cells = len(rows) * rows.classes
    usual = (
        0.3 + 0.02 * seconds + min(cells, 500_000) * 5e-6 + cells * 1.5e-6 + rows.matrix.size * 5e-8
    )
    is_custom = stack_spec.layers or stack_spec.combiner.learner.algorithm != "log_weights"
    return usual + (0.3 * seconds if is_custom else 0)
