"""Fitting the members of one level over its folds, for their out-of-fold outputs."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from foldstack.arrays import Matrix, Vector
from foldstack.errors import FoldstackError, TrainingFailed, Unavailable
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.runtime.graph import Graph, Node, flatten, merge, splice
from foldstack.training.learners.fitting import STOPPING_SHARE
from foldstack.training.preprocessing.extrapolation import Extrapolation
from foldstack.training.stacking.fold_fit import (
    FoldFit,
    FoldJob,
    MemberSpec,
    PendingFit,
    pooled_rounds,
)
from foldstack.training.stacking.pool import Pool, gather
from foldstack.training.validation.folds import Fold, holdout


@dataclass
class FittedMember:
    spec: MemberSpec
    graph: Graph
    out_of_fold: Matrix
    """It is NaN in the rows that no fold holds out."""
    canary_outputs: Matrix | None = None
    member_weights: Vector | None = None
    ran_out_of_time: bool = False

    def serving(self, folds: list[int]) -> "FittedMember":
        """Keep only these of the fold models whose mean the graph is."""
        models = splice(self.graph, [source := Node()]).inputs
        kept = sorted({fold % len(models) for fold in folds})
        graph = flatten(merge("mean", [models[at] for at in kept]), [source])
        spec = replace(self.spec, served_folds=folds)
        return replace(self, spec=spec, graph=graph, canary_outputs=None)


@dataclass
class CrossFitter:
    rows: TrainingData
    folds: list[Fold]
    canary: Matrix
    seed: int
    refit: bool
    pool: Pool
    stays_here: bool = False
    """Whether its fits are too small to be worth sending to a cluster."""
    extrapolations: Sequence[Extrapolation | None] = ()
    """One for each fold and a last for all the rows, or none at all."""

    def fit(
        self,
        specs: Sequence[MemberSpec],
        on_progress: Callable[[float], None] = lambda share: None,
        seconds_per_job: float = math.inf,
        deadline: float = math.inf,
    ) -> list[FittedMember | TrainingFailed]:
        """Run one flat list of (member, fold) jobs, and then whatever waits on early stopping."""
        first = gather(
            [[self._submit(t) for t in self._jobs(p, seconds_per_job)] for p in specs],
            deadline,
            lambda share: on_progress(0.9 * share),
        )
        settled = [
            (spec, []) if isinstance(outcome, BaseException) else self._settle(spec, outcome)
            for spec, outcome in zip(specs, first, strict=True)
        ]
        second = gather([futures for _, futures in settled], deadline)
        results: list[FittedMember | TrainingFailed] = []
        for (spec, _), early, late in zip(settled, first, second, strict=True):
            if isinstance(early, BaseException):
                results.append(_failure(spec, early))
            elif isinstance(late, BaseException):
                results.append(_failure(spec, late))
            else:
                member = self._assemble(spec, late or early)
                pending = (each for each in early if isinstance(each, PendingFit))
                histories = (own for each in pending for own in each.staged.histories)
                member.ran_out_of_time = any(each.ran_out_of_time for each in histories)
                results.append(member)
        return results

    def fit_all(
        self, specs: Sequence[MemberSpec], on_progress: Callable[[float], None] = lambda share: None
    ) -> list[FittedMember]:
        fitted = []
        for result in self.fit(specs, on_progress):
            if isinstance(result, TrainingFailed):
                raise result
            fitted.append(result)
        return fitted

    def refitted(self, members: Sequence[FittedMember]) -> list[FittedMember]:
        """Refit on all rows, if the recipe asks for it, members that were fitted on folds only."""
        if not self.refit:
            return list(members)
        futures = [[self._submit(self._refit_job(member.spec))] for member in members]
        refitted = []
        for member, fits in zip(members, gather(futures), strict=True):
            if isinstance(fits, BaseException):
                raise _failure(member.spec, fits)
            (fit,) = fits
            refitted.append(replace(member, graph=fit.graph, canary_outputs=fit.canary_outputs))
        return refitted

    def _submit(self, job: FoldJob) -> Future[Any]:
        return (self.pool.submit_here if self.stays_here else self.pool.submit)(job, self.rows)

    def _jobs(self, spec: MemberSpec, seconds: float) -> list[FoldJob]:
        rounds: Sequence[list[int] | None] = [None] * len(self.folds)
        if spec.rounds:  # On other data a recipe may meet another number of folds.
            rounds = np.resize(spec.rounds, (len(self.folds), self._histories(spec))).tolist()
        folds = self._stopping_folds if _open_ended(spec) else self.folds
        jobs = [
            FoldJob(spec, fold, self.canary, self.seed, count, seconds, self._beyond(at))
            for at, (fold, count) in enumerate(zip(folds, rounds, strict=True))
        ]
        return [self._refit_job(spec), *jobs] if self.refit and not _open_ended(spec) else jobs

    @cached_property
    def _stopping_folds(self) -> list[Fold]:
        """Return the folds for early stopping. A lone fold has none to pool with, so is split."""
        if len(self.folds) > 1:
            return self.folds
        fit = self.folds[0].fit
        inner = holdout(self.rows.without_columns().take(fit), STOPPING_SHARE, self.seed)
        return [Fold(fit[each.fit], fit[each.held]) for each in inner] or self.folds

    def _refit_job(self, spec: MemberSpec) -> FoldJob:
        everything = Fold(np.arange(len(self.rows)), np.arange(0))
        rounds = None
        if spec.rounds:
            shape = len(spec.rounds), self._histories(spec)
            rounds = np.resize(spec.rounds, shape).max(axis=0).tolist()
        return FoldJob(spec, everything, self.canary, self.seed, rounds, beyond=self._beyond(-1))

    def _histories(self, spec: MemberSpec) -> int:
        return spec.learner.history_count(self.rows.task)

    def _beyond(self, fold: int) -> Extrapolation | None:
        return self.extrapolations[fold] if self.extrapolations else None

    def _settle(
        self, spec: MemberSpec, outcomes: list[FoldFit | PendingFit]
    ) -> tuple[MemberSpec, list[Future[Any]]]:
        """Cut every fold back to the round that does best over all of them."""
        if not _open_ended(spec):
            return spec, []
        rounds = pooled_rounds(outcomes, self._histories(spec))
        spec = replace(spec, rounds=[count for of_fold in rounds for count in of_fold])
        if self._stopping_folds is not self.folds:
            return spec, [self._submit(job) for job in self._jobs(spec, math.inf)]
        futures = [self._submit(self._refit_job(spec))] if self.refit else []
        for outcome, fold, count in zip(outcomes, self.folds, rounds, strict=True):
            export = partial(outcome.export_at, count, fold.held, self.canary)
            futures.append(self.pool.submit_here(export, self.rows))
        return spec, futures

    def _assemble(self, spec: MemberSpec, fits: list[FoldFit]) -> FittedMember:
        served, by_fold = (fits[:1], fits[1:]) if self.refit else (fits, fits)
        out_of_fold = np.zeros((len(self.rows), self.rows.task.outputs))
        times_held = np.zeros((len(self.rows), 1))
        for fold, fit in zip(self.folds, by_fold, strict=True):
            out_of_fold[fold.held] += fit.held_outputs
            times_held[fold.held] += 1
        out_of_fold /= np.where(times_held, times_held, np.nan)
        source = Node()
        graph = flatten(merge("mean", [splice(fit.graph, [source]) for fit in served]), [source])
        canary = np.mean([fit.canary_outputs for fit in served], axis=0)
        member = FittedMember(spec, graph, out_of_fold, canary, served[0].member_weights)
        return member.serving(spec.served_folds) if spec.served_folds and served[1:] else member


def _open_ended(spec: MemberSpec) -> bool:
    return spec.learner.stops_early and spec.rounds is None


def _failure(spec: MemberSpec, error: BaseException) -> TrainingFailed:
    if isinstance(error, MemoryError | Unavailable):
        raise error
    reason = str(error) if isinstance(error, FoldstackError) else f"{type(error).__name__}: {error}"
    failure = TrainingFailed(
        f"{spec.name!r} could not be fitted: {reason.strip()[:400].rstrip('.')}."
    )
    failure.__cause__ = error
    return failure
