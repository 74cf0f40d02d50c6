"""The presets that adapt: fitting a portfolio, in order, for as long as it pays and time allows."""

import math
import time
from collections.abc import Callable

import numpy as np

from foldstack.contracts.base import Notice
from foldstack.errors import OutOfTime, TrainingFailed, listed
from foldstack.labelled.data import TrainingData
from foldstack.preprocessing.size import FoldSize
from foldstack.search.budget import cut_to_fit, estimate
from foldstack.search.pruning import blend
from foldstack.stacking.cross_fit import CrossFitter, FittedMember
from foldstack.stacking.fold_fit import MemberSpec
from foldstack.stacking.recipes import StackSpec, make_member_spec

CUT_SHORT = "cut_short"

# When to stop.
CORE_MEMBERS = 8
"""So many are tried in any case. The rest follow while the stack keeps improving."""
_WORTHWHILE_GAIN = 0.001
_IDLE_MEMBERS_TO_STOP = 3
_NEGLIGIBLE_LOSS = 1e-4
_SECONDS_FOR_ANY_TABLE = 10
_ROWS_PER_USEFUL_SECOND = 100

# How the time that is left is shared out.
_MEMBERS_IN_VIEW = 4
_LEAST_SHARE, _MOST_SHARE, _MOST_SHARE_OF_THE_FIRST = 0.3, 0.9, 0.5
_SCRAPS, _SHARE_OF_SCRAPS = 0.1, 0.7
_SHARE_FOR_ROUNDS = 0.9  # The rest of a fit's time goes on exporting it.
_GRACE = 0.02  # Of the whole time, before a late fit is given up.
_SHARE_FOR_A_CUSTOM_TOP = 0.3

# How this machine compares with the estimates.
_ROUNDS_RUN_PER_ROUND_KEPT = 1.25
_SHORTEST_TELLING_FIT = 0.05
_LEAST_SLOWNESS, _MOST_SLOWNESS, _BUSY_SLOWNESS = 0.5, 20, 2


class Planner:
    def __init__(
        self,
        spec: StackSpec,
        fitter: CrossFitter,
        deadline: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._fitter, self._clock, self._started = fitter, clock, clock()
        rows, folds = fitter.rows, fitter.folds
        fitted = max(len(fold.fit) for fold in folds)
        self._size = FoldSize.of(rows, fitted, max(len(fold.held) for fold in folds))
        portfolio = rows.task.portfolio(spec.recipe.preset or "", fitted)
        self._queue = [make_member_spec(member) for member in portfolio]
        self._end, self._finishing = (
            deadline,
            _seconds_to_finish(spec, rows, deadline - self._started),
        )
        self._wave_size = max(1, fitter.pool.width // (len(folds) + fitter.refit))
        refit_turns = fitter.refit * len(rows) / fitted
        self._turns = math.ceil(len(folds) / fitter.pool.width) + refit_turns
        self._slowness = 1.0
        self._hurried: list[str] = []
        self.members: list[FittedMember] = []
        self.warnings: list[Notice] = []

    def run(self, progress: Callable[[float, str], None]) -> None:
        self._drop_unavailable()
        total, losses = len(self._queue), []
        while self._queue and (not self.members or self._clock() < self._deadline):
            seconds = self._allowance()
            wave = self._next_wave(seconds)
            if not wave:
                continue
            elapsed = (self._clock() - self._started) / max(self._budget, 1e-3)
            done = max(elapsed, 1 - (len(self._queue) + len(wave)) / total)
            progress(min(done, 1), "fitting " + ", ".join(spec.name for spec in wave))
            self._fit(wave, seconds)
            if self.members:
                losses += [blend(self._fitter.rows, self.members)[1]] * len(wave)
            if len(losses) >= CORE_MEMBERS and (_has_levelled_off(losses) or self._had_enough()):
                self._queue.clear()
        if not self.members:
            raise TrainingFailed("No member could be fitted. " + self.warnings[-1].message)
        self._hurried += [spec.name for spec in self._queue]
        if self._hurried:
            self.warnings.append(self._cut_short(total))

    def _cut_short(self, total: int) -> Notice:
        busy = " The machine was slow or busy." if self._slowness > _BUSY_SLOWNESS else ""
        names = list(dict.fromkeys(self._hurried))
        message = (
            f"The time limit cut the search short: {len(names)} of the {total} members were left "
            f"out or got fewer rows or rounds ({listed(names, 4)}).{busy} A longer `time_limit` "
            "may give a better model."
        )
        return Notice(code=CUT_SHORT, message=message, count=len(names))

    @property
    def _deadline(self) -> float:
        """On a slow machine, what comes after the members takes longer too."""
        return self._end - self._finishing * max(1, min(self._slowness, _BUSY_SLOWNESS))

    @property
    def _budget(self) -> float:
        return self._deadline - self._started

    def _drop_unavailable(self) -> None:
        learners = [spec.learner for spec in self._queue]
        reasons = {each.algorithm: why for each in learners if (why := each.why_unavailable())}
        self._queue = [spec for spec in self._queue if spec.learner.algorithm not in reasons]
        self.warnings += [Notice(code=f"no_{name}", message=why) for name, why in reasons.items()]

    def _had_enough(self) -> bool:
        """On few rows, what yet more members seem to gain is mostly noise."""
        useful = max(_SECONDS_FOR_ANY_TABLE, len(self._fitter.rows) / _ROWS_PER_USEFUL_SECOND)
        return self._clock() - self._started > useful

    def _allowance(self) -> float:
        """Seconds for each fit of the next member. The early members get the larger shares."""
        left = max(self._deadline - self._clock(), 0)
        usual = [estimate(spec, self._size).usual for spec in self._queue[:_MEMBERS_IN_VIEW]]
        most = _MOST_SHARE if self.members else _MOST_SHARE_OF_THE_FIRST
        share = np.clip(self._wave_size * usual[0] / sum(usual), _LEAST_SHARE, most)
        if self.members and left < _SCRAPS * self._budget:  # Of use to one member only.
            share = _SHARE_OF_SCRAPS
        return left / self._turns * share

    def _next_wave(self, seconds: float) -> list[MemberSpec]:
        wave: list[MemberSpec] = []
        while self._queue and len(wave) < self._wave_size:
            spec = self._queue.pop(0)
            must = not (self.members or wave) and spec.learner.cheap_on_few_rows
            cut = cut_to_fit(spec, self._size, seconds / self._slowness, must)
            unhurried = cut_to_fit(spec, self._size, math.inf) or spec
            if not cut or cut.max_rows != unhurried.max_rows:
                self._hurried.append(spec.name)
            if cut:
                wave.append(cut)
            elif not wave:
                break
        return wave

    def _fit(self, wave: list[MemberSpec], seconds: float) -> None:
        started = self._clock()
        deadline = self._deadline + _GRACE * self._budget if self.members else math.inf
        results = self._fitter.fit(
            wave, seconds_per_job=_SHARE_FOR_ROUNDS * seconds, deadline=deadline
        )
        expected = 0.0
        for spec, result in zip(wave, results, strict=True):
            if isinstance(result, TrainingFailed):
                self._hurried += [spec.name] * isinstance(result.__cause__, OutOfTime)
                self.warnings.append(Notice(code="member_dropped", message=str(result)))
                continue
            self.members.append(result)
            if result.ran_out_of_time:
                self._hurried.append(result.spec.name)
            cost, kept = estimate(result.spec, self._size), max(result.spec.rounds or [0])
            rounds = _ROUNDS_RUN_PER_ROUND_KEPT * kept + cost.fewest_rounds / 2
            expected = max(expected, cost.fixed + rounds * cost.per_round)
        if expected > _SHORTEST_TELLING_FIT:
            measured = (self._clock() - started) / self._turns / expected
            slowness = math.sqrt(self._slowness * measured)
            self._slowness = min(max(slowness, _LEAST_SLOWNESS), _MOST_SLOWNESS)


def _has_levelled_off(losses: list[float]) -> bool:
    before = min(losses[:-_IDLE_MEMBERS_TO_STOP])
    return min(losses) > before * (1 - _WORTHWHILE_GAIN) or min(losses) < _NEGLIGIBLE_LOSS


def _seconds_to_finish(spec: StackSpec, rows: TrainingData, seconds: float) -> float:
    """Set aside for the combiner, the report, and saving and checking the model."""
    cells = len(rows) * rows.task.outputs
    reporting = min(cells, 500_000) * 5e-6
    combining_and_saving = 0.3 + _GRACE * seconds + cells * 1.5e-6 + rows.matrix.size * 5e-8
    custom = 0 if spec.has_the_adaptive_top(rows.task) else _SHARE_FOR_A_CUSTOM_TOP * seconds
    return reporting + combining_and_saving + custom
