"""The search of the adaptive presets, which fits members while that helps and time allows."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from foldstack.errors import OutOfTime, TrainingFailed, listed, quoted
from foldstack.schemas.base import Notice
from foldstack.training.preprocessing.size import FoldSize
from foldstack.training.search.agenda import LEADING_MEMBERS, Agenda, Outcome
from foldstack.training.search.budget import cut_to_fit, estimate
from foldstack.training.search.pace import Pace
from foldstack.training.search.portfolio import portfolio
from foldstack.training.search.pruning import blend, own_loss, seconds_to_prune
from foldstack.training.stacking.cross_fit import CrossFitter, FittedMember
from foldstack.training.stacking.fold_fit import MemberSpec
from foldstack.training.stacking.recipes import StackSpec, make_member_spec
from foldstack.training.stacking.spread import SPREAD_FOLDS

# When to stop.
_IDLE_MEMBERS_TO_STOP = 8
_MOST_MEMBERS = 120
_LEAST_WORTHWHILE_GAIN, _GAIN_BY_CHANCE_IN_ONE_ROW = 0.0003, 3
_NEGLIGIBLE_LOSS = 1e-4
_IDLE_MEMBERS_TO_YIELD, _GAIN_TO_KEEP_THE_TIME = 3, 0.005
_SECONDS_FOR_ANY_TABLE = 10
_ROWS_PER_USEFUL_SECOND, _ROWS_FOR_ANY_TIME = 50, 5000

# How the time that is left is shared out.
_MEMBERS_IN_VIEW = 4
_LEAST_SHARE, _MOST_SHARE, _MOST_SHARE_OF_THE_FIRST = 0.3, 0.9, 0.5
_SCRAPS, _SHARE_OF_SCRAPS = 0.1, 0.7
_ROOM_TO_SPARE = 1.3
_SHARE_FOR_ROUNDS = 0.9  # The rest of a fit's time goes on exporting it.
_GRACE = 0.02  # Of the whole time, before a late fit is given up.
_MARGIN = 0.07  # The grace, and more: a fit that was given up holds its core a while.
_SHARE_FOR_A_CUSTOM_TOP = 0.3
_MOST_SHARE_TO_GENERATE = 0.4
_WEIGHT_THAT_MAY_BE_KEPT = 0.03
_SECONDS_TO_WIDEN, _SECONDS_FOR_A_TARGETS_REPORT = 0.15, 0.2
_MOST_CORRECTED_CELLS = 2_000_000
_BUSY_SLOWNESS = 2

_LEFT_OUT = (
    "It was left out, and more time would not change that. The model is fit to use, and its "
    "scores were measured without this base model."
)


class Planner:
    """Fits members on the folds only, and leaves time to refit the few that are kept."""

    def __init__(
        self,
        spec: StackSpec,
        fitter: CrossFitter,
        deadline: float,
        is_awaited: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._is_awaited = is_awaited
        """Whether another search gets the time that this one leaves."""
        self._fitter, self._clock, self._started = fitter, clock, clock()
        rows, folds, threads = fitter.rows, fitter.folds, fitter.pool.width
        fitted = max(len(fold.fit) for fold in folds)
        size = FoldSize.of(rows, fitted, max(len(fold.held) for fold in folds), fitter.seed)
        if any(each and each.lines for each in fitter.extrapolations):
            size = replace(size, has_lines=True)
        self.warnings: list[Notice] = []
        members = self._available(portfolio(spec.recipe.preset or "", rows.task, size))
        self._agenda = Agenda(members, spec.recipe.preset == "auto", len(rows))
        self._end = deadline - _MARGIN * (deadline - clock())
        self.seconds_to_finish = _seconds_to_finish(spec, fitter, deadline - clock(), size)
        self._prunes = spec.has_the_adaptive_top(rows.task)
        self._wave_size = max(1, threads // len(folds))
        self._turns = math.ceil(len(folds) / threads)
        self._refit_turns = (spec.recipe.final_fit == "refit") * len(rows) / fitted
        self._repeats, self._pace = spec.recipe.repeats or 1, Pace(size)
        self._hurried: list[str] = []
        self._failures: list[str] = []
        self._losses: list[float] = []
        self._shares: dict[str, float] = {}
        self.members: list[FittedMember] = []

    def run(self, progress: Callable[[float, str], None]) -> None:
        leading = [spec.name for spec in self._agenda.portfolio[:LEADING_MEMBERS]]
        while not self.members or (self._clock() < self._deadline and not self._has_had_enough()):
            seconds = self._allowance()
            if not (wave := self._next_wave(seconds)):
                break
            done = (self._clock() - self._started) / max(self._budget, 1e-3)
            progress(min(done, 1), "fitting " + ", ".join(spec.name for spec in wave))
            self._fit(wave, seconds)
        if not self.members:
            raise TrainingFailed(" ".join(["No base model could be fitted.", *self._failures[-1:]]))
        for failure in self._failures:
            self.warnings.append(Notice(code="member_dropped", message=f"{failure} {_LEFT_OUT}"))
        untried = [] if self._has_had_enough() else self._agenda.portfolio
        missed = self._hurried + [spec.name for spec in untried]
        if names := [name for name in leading if name in missed]:
            self.warnings.append(self._cut_short(names))

    def _cut_short(self, names: list[str]) -> Notice:
        fitted = {member.spec.name for member in self.members}
        sentences = ["The time limit cut the search for base models short."]
        if self._pace.slowness > _BUSY_SLOWNESS:
            sentences.append("The machine was slow or busy.")
        if skipped := [name for name in names if name not in fitted]:
            sentences.append(f"There was no time to fit {listed(skipped)}.")
        if reduced := [name for name in names if name in fitted]:
            sentences.append(f"Fewer rows or rounds were used for {listed(reduced)}.")
        message = (
            f"{' '.join(sentences)} The model is fit to use, and its scores are valid. With more "
            "time these base models would be fitted in full, which may improve the scores. To "
            "allow that, set a longer `time_limit`."
        )
        return Notice(code="cut_short", message=message, count=len(names))

    @property
    def _deadline(self) -> float:
        """Return when the search must end. On a slow machine the later steps take longer too."""
        after = self.seconds_to_finish + seconds_to_prune(self._fitter.rows, len(self.members))
        after *= max(1, min(self._pace.slowness, _BUSY_SLOWNESS))
        return self._end - after - self._refitting

    @property
    def _refitting(self) -> float:
        """Estimate the seconds to refit the members that are likely to be kept."""
        kept = [
            member.spec
            for member in self.members
            if not self._prunes or self._shares.get(member.spec.name, 0) > _WEIGHT_THAT_MAY_BE_KEPT
        ]
        return self._pace.seconds_to_fit_again(kept, self._fitter.pool.width) * self._refit_turns

    @property
    def _budget(self) -> float:
        return self._deadline - self._started

    @property
    def _left_per_fit(self) -> float:
        return max(self._deadline - self._clock(), 0) / (self._turns + self._refit_turns)

    def _available(self, specs: list[MemberSpec]) -> list[MemberSpec]:
        learners = [spec.learner for spec in specs]
        reasons = {each.algorithm: why for each in learners if (why := each.why_unavailable())}
        for name, why in reasons.items():
            message = f"The algorithm {quoted(name)} is not available. {_LEFT_OUT} {why}"
            self.warnings.append(Notice(code=f"no_{name}", message=message))
        return [spec for spec in specs if spec.learner.algorithm not in reasons]

    def _has_had_enough(self) -> bool:
        """Return whether to stop. On few rows, the gain from yet more members is mostly noise."""
        losses, rows = self._losses, len(self._fitter.rows) * self._pace.size.heads
        if len(losses) < LEADING_MEMBERS:
            return False
        useful = max(_SECONDS_FOR_ANY_TABLE, rows / _ROWS_PER_USEFUL_SECOND) * self._repeats
        if rows < _ROWS_FOR_ANY_TIME and self._clock() - self._started > useful:
            return True
        # Unless members are pruned, each further one slows every prediction.
        if not self._prunes or len(losses) >= _MOST_MEMBERS or min(losses) < _NEGLIGIBLE_LOSS:
            return True
        lately = 1 - min(losses) / min(losses[:-_IDLE_MEMBERS_TO_YIELD])
        if self._is_awaited and lately < _GAIN_TO_KEEP_THE_TIME:
            return True
        if self._agenda.portfolio:  # Its last members are there for the few tables that need them.
            return False
        idle = max(_IDLE_MEMBERS_TO_STOP, len(losses) // 2)
        worthwhile = max(_LEAST_WORTHWHILE_GAIN, _GAIN_BY_CHANCE_IN_ONE_ROW / rows)
        return min(losses) > min(losses[:-idle], default=math.inf) * (1 - worthwhile)

    def _allowance(self) -> float:
        """Return the seconds for each fit of the next member. Early members get larger shares."""
        whole = self._left_per_fit
        coming = self._agenda.portfolio[:_MEMBERS_IN_VIEW]
        costs = [estimate(spec, self._pace.size) for spec in coming]
        usual = [cost.usual for cost in costs]
        most = _MOST_SHARE if self.members else _MOST_SHARE_OF_THE_FIRST
        share = np.clip(self._wave_size * sum(usual[:1]) / (sum(usual) or 1), _LEAST_SHARE, most)
        if self.members and self._deadline - self._clock() < _SCRAPS * self._budget:
            share = _SHARE_OF_SCRAPS  # They are of use to one member only.
        # One member on all the rows is worth more than several on a sample.
        needed = _ROOM_TO_SPARE * self._pace.slowness * costs[0].least if costs else 0
        return needed if share * whole < needed < most * whole else share * whole

    def _next_wave(self, seconds: float) -> list[MemberSpec]:
        wave: list[MemberSpec] = []
        while len(wave) < self._wave_size and (spec := self._agenda.take()):
            if spec.generates:
                self._pace.generate_if_under(_MOST_SHARE_TO_GENERATE * self._left_per_fit)
            must = not (self.members or wave) and spec.learner.cheap_on_few_rows
            cut = cut_to_fit(spec, self._pace.size, seconds / self._pace.slowness, must)
            unhurried = cut_to_fit(spec, self._pace.size, math.inf) or spec
            if not cut or cut.max_rows != unhurried.max_rows:
                self._hurried.append(spec.name)
                if self._agenda.is_a_variation(spec):  # On fewer rows it would not beat its parent.
                    continue
            if cut:
                wave.append(cut)
        return wave

    def _fit(self, wave: list[MemberSpec], seconds: float) -> None:
        started, rows = self._clock(), self._fitter.rows
        deadline = self._deadline + _GRACE * self._budget if self.members else math.inf
        results = self._fitter.fit(
            wave, seconds_per_job=_SHARE_FOR_ROUNDS * seconds, deadline=deadline
        )
        took = (self._clock() - started) / self._turns
        self._pace.record([each for each in results if isinstance(each, FittedMember)], took)
        for spec, result in zip(wave, results, strict=True):
            if isinstance(result, TrainingFailed):
                if self.members and isinstance(result.__cause__, OutOfTime):
                    self._hurried.append(spec.name)
                else:
                    self._failures.append(str(result))
                continue
            self.members.append(result)
            per_fit = self._pace.seconds_per_fit[spec.name]
            self._agenda.record(Outcome(result.spec, own_loss(rows, result), per_fit))
            self._weigh(result)
            if result.ran_out_of_time:
                self._hurried.append(spec.name)

    def _weigh(self, newest: FittedMember) -> None:
        """Blend it with only those members that have weight, so that a long search stays quick."""
        rivals = [each for each in self.members if self._shares.get(each.spec.name)] + [newest]
        weights, loss = blend(self._fitter.rows, rivals)
        shares = weights / (weights.sum() or 1)
        self._shares = {each.spec.name: own for each, own in zip(rivals, shares, strict=True)}
        self._losses.append(loss)
        self._agenda.weigh(self._shares)


def _seconds_to_finish(
    spec: StackSpec, fitter: CrossFitter, seconds: float, size: FoldSize
) -> float:
    """Estimate the time for the combiner, the spread, the report, explaining and saving."""
    rows, threads = fitter.rows, fitter.pool.width
    cells = sum(len(fold.held) for fold in fitter.folds) * rows.task.outputs
    reporting = min(cells, 500_000) * 5e-6
    # The combiner of several heads does more for each cell, and samples its rows.
    combined = cells * 1.5e-6 if size.heads == 1 else min(cells, _MOST_CORRECTED_CELLS) * 2.5e-6
    combining_and_saving = 0.3 + combined + rows.matrix.size * 5e-8
    custom = 0 if spec.has_the_adaptive_top(rows.task) else _SHARE_FOR_A_CUSTOM_TOP * seconds
    spreads = [
        estimate(make_member_spec(head.spread_member, head), size.of_a_head).usual
        for head, _ in rows.task.heads
        if head.spread_member
    ]
    spread = bool(spreads) * _SECONDS_TO_WIDEN + SPREAD_FOLDS / threads * sum(spreads)
    reporting += _SECONDS_FOR_A_TARGETS_REPORT * len(rows.task.parts)
    served_fits = 1 if spec.recipe.final_fit == "refit" else len(fitter.folds)
    width = rows.matrix.shape[1]
    importance = 0.25 + 0.13 * min(served_fits, 6) + min(width, 1000) * 1e-3 + width**2 * 2e-7
    return reporting + importance + combining_and_saving + custom + spread
