"""Fitting the members of one level over its folds, for their out-of-fold probabilities."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from foldstack.errors import FoldstackError, TrainingFailed, Unavailable
from foldstack.runtime.compiled import Matrix
from foldstack.runtime.graph import Graph, Node, flatten, merge, splice
from foldstack.stacking.fitting import Fit, Plan, Task, Trial
from foldstack.stacking.folds import Fold
from foldstack.stacking.pool import Pool, gather
from foldstack.stacking.rows import Rows

_GOOD_ENOUGH = 1.001


@dataclass
class Fitted:
    plan: Plan
    graph: Graph
    out_of_fold: Matrix
    """NaN in the rows that no fold holds out."""
    canary_probabilities: Matrix | None = None
    weights: Matrix | None = None


@dataclass
class Level:
    rows: Rows
    folds: list[Fold]
    canary: Matrix
    seed: int
    refit: bool
    pool: Pool
    stays_here: bool = False
    """Its fits are too small to be worth sending to a cluster."""

    def fit(
        self,
        plans: Sequence[Plan],
        on_progress: Callable[[float], None] = lambda share: None,
        seconds_per_task: float = math.inf,
        deadline: float = math.inf,
    ) -> list[Fitted | TrainingFailed]:
        """Run one flat list of (member, fold) tasks, and then whatever waits on early stopping."""
        first = gather(
            [[self._submit(t) for t in self._tasks(p, seconds_per_task)] for p in plans],
            deadline,
            lambda share: on_progress(0.9 * share),
        )
        settled = [
            (plan, []) if isinstance(outcome, BaseException) else self._settle(plan, outcome)
            for plan, outcome in zip(plans, first, strict=True)
        ]
        second = gather([futures for _, futures in settled], deadline)
        results: list[Fitted | TrainingFailed] = []
        for (plan, _), early, late in zip(settled, first, second, strict=True):
            if isinstance(early, BaseException):
                results.append(_failure(plan, early))
            elif isinstance(late, BaseException):
                results.append(_failure(plan, late))
            else:
                results.append(self._assemble(plan, late or early))
        return results

    def fit_all(
        self, plans: Sequence[Plan], on_progress: Callable[[float], None] = lambda share: None
    ) -> list[Fitted]:
        fitted = []
        for result in self.fit(plans, on_progress):
            if isinstance(result, TrainingFailed):
                raise result
            fitted.append(result)
        return fitted

    def _submit(self, task: Task) -> Future[Any]:
        return (self.pool.submit_here if self.stays_here else self.pool.submit)(task, self.rows)

    def _tasks(self, plan: Plan, seconds: float) -> list[Task]:
        rounds: Sequence[int | None] = [None] * len(self.folds)
        if plan.rounds:  # On other data a recipe may meet another number of folds.
            rounds = np.resize(plan.rounds, len(self.folds)).tolist()
        tasks = [
            Task(plan, fold, self.canary, self.seed, count, seconds)
            for fold, count in zip(self.folds, rounds, strict=True)
        ]
        return [self._refit_task(plan), *tasks] if self.refit and not _open_ended(plan) else tasks

    def _refit_task(self, plan: Plan) -> Task:
        everything = Fold(np.arange(len(self.rows)), np.arange(0))
        return Task(
            plan, everything, self.canary, self.seed, (plan.rounds and max(plan.rounds)) or None
        )

    def _settle(self, plan: Plan, outcomes: list[Fit | Trial]) -> tuple[Plan, list[Future[Any]]]:
        """Cut every fold back to the round that does best over all of them.

        Were each fold stopped at its own best round, its held-out rows would have helped to fit
        it, and the combiner would trust the member too much.
        """
        if not _open_ended(plan):
            return plan, []
        curves = [o.estimator.history.losses if isinstance(o, Trial) else {1: 0} for o in outcomes]
        candidates = sorted(set().union(*curves))
        totals = sum(np.interp(candidates, list(curve), list(curve.values())) for curve in curves)
        # The last sliver of gain takes many rounds, and each costs time in every prediction.
        best = candidates[int(np.argmax(totals <= np.min(totals) * _GOOD_ENOUGH))]
        rounds = [max([min(curve), *(at for at in curve if at <= best)]) for curve in curves]
        plan = replace(plan, rounds=rounds)
        futures = [self._submit(self._refit_task(plan))] if self.refit else []
        for outcome, fold, count in zip(outcomes, self.folds, rounds, strict=True):
            export = partial(_export_at, outcome, count, fold, self.canary)
            futures.append(self.pool.submit_here(export, self.rows))
        return plan, futures

    def _assemble(self, plan: Plan, fits: list[Fit]) -> Fitted:
        served, by_fold = (fits[:1], fits[1:]) if self.refit else (fits, fits)
        out_of_fold = np.full((len(self.rows), self.rows.classes), np.nan)
        for fold, fit in zip(self.folds, by_fold, strict=True):
            out_of_fold[fold.held] = fit.held_probabilities
        source = Node()
        graph = flatten(merge("mean", [splice(fit.graph, [source]) for fit in served]), [source])
        canary = np.mean([fit.canary_probabilities for fit in served], axis=0)
        return Fitted(plan, graph, out_of_fold, canary, served[0].weights)


def _open_ended(plan: Plan) -> bool:
    return plan.learner.stops_early and plan.rounds is None


def _export_at(outcome: Fit | Trial, rounds: int, fold: Fold, canary: Matrix, rows: Rows) -> Fit:
    if isinstance(outcome, Fit):
        return outcome
    outcome.estimator.rewind(rounds)
    return outcome.export(rows, fold.held, canary)


def _failure(plan: Plan, error: BaseException) -> TrainingFailed:
    if isinstance(error, MemoryError | Unavailable):
        raise error
    reason = str(error) if isinstance(error, FoldstackError) else f"{type(error).__name__}: {error}"
    failure = TrainingFailed(f"{plan.name!r} could not be fitted: {reason.strip()[:400]}")
    failure.__cause__ = error
    return failure
