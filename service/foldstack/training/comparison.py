"""Recipes and baselines, cross-validated on identical folds."""

import time
from collections.abc import Iterator
from itertools import islice, product
from statistics import fmean

import numpy as np

from foldstack.arrays import Encoded, Matrix
from foldstack.data.table import Table
from foldstack.errors import InvalidInput
from foldstack.evaluation.cross_validated import FoldResult, evaluate_folds
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.dataset.roles import assign_roles
from foldstack.evaluation.entries import Answers, Candidate
from foldstack.evaluation.report import best_member
from foldstack.runtime.stack import Stack
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import CompareRequest
from foldstack.schemas.recipes import Recipe
from foldstack.schemas.reports import Report
from foldstack.training.context import Context
from foldstack.training.deciding import Decider
from foldstack.training.related.search import searched
from foldstack.training.rows import studied_rows
from foldstack.training.scoring import without_skill
from foldstack.training.stack import FittedStack, canary_rows, fit_stack, member_folds
from foldstack.training.stacking.cross_fit import CrossFitter, FittedMember
from foldstack.training.stacking.pool import Pool
from foldstack.training.stacking.presets import DEFAULT_TIME_LIMIT
from foldstack.training.stacking.recipes import (
    make_member_spec,
    make_stack_spec,
    resampling_warnings,
)
from foldstack.training.validation.folds import Fold, k_folds

_SHARE_FOR_FITTING = 0.97
_BASELINE_DECISION_FOLDS = 3


def compare(request: CompareRequest, table: Table, context: Context) -> Report:
    progress = context.progress
    progress(0.01, "reading the data")
    request, table, relations = searched(request, table, table.related, context.limits)
    roles, warnings = assign_roles(table, request, context.limits)
    roles.related = relations
    roles, rows, of_rows = studied_rows(table, roles, request)
    rows = rows.without_key()
    warnings += of_rows + rows.task.metric_warnings(request)
    seed, metric = request.seed or 0, roles.task.metric_of(request)
    if rows.times is not None and request.repeats > 1:
        message = (
            "The cross-validation was run once and not repeated, because folds in time order are "
            "the same every time."
        )
        warnings.append(Notice(code="repeats_ignored", message=message))
    seeds = range(seed, seed + (request.repeats if rows.times is None else 1))
    repeats = [k_folds(rows, request.folds, each) for each in seeds]
    if not repeats[0]:
        raise InvalidInput("There are too few rows, groups or distinct times for cross-validation.")
    specs = [
        make_stack_spec(c.recipe, context.limits.max_members, rows.task) for c in request.candidates
    ]
    folds = [fold for repeat in repeats for fold in repeat]

    progress(0.02, "fitting the baselines")
    baselines = [
        each for repeat in repeats for each in _baselines(request, rows, repeat, context.pool)
    ]
    # Those that adapt go first, so that a slow candidate cannot use up their share of the time.
    order = sorted(range(len(specs)), key=lambda at: specs[at].members is not None)
    fits = list(product(order, range(len(folds))))
    entered, said = {}, dict[tuple[int, str], Notice]()
    for done, (at, number) in enumerate(fits):
        progress(0.1 + 0.85 * done / len(fits), f"fitting {request.candidates[at].name}")
        deadline = time.monotonic() + _seconds(request, context, len(fits), done)
        fit, held = (rows.take(part) for part in folds[number])
        fitted = fit_stack(fit, specs[at], seed, Context(context.limits, context.pool), deadline)
        entered[at, number], of_decision = _candidate(request, at, fitted, held, metric)
        if rows.weights is not None:
            of_decision += resampling_warnings(fitted.recipe, rows.task)
        for warning in fitted.warnings + of_decision:  # Said once, though each fold may differ.
            message = f"{request.candidates[at].name}: {warning.message}"
            said.setdefault((at, warning.code), warning.model_copy(update={"message": message}))

    progress(0.97, "writing the report")
    results: Iterator[FoldResult] = (
        (
            rows.without_columns().take(fold.held).truth,
            [c for at in range(len(specs)) for c in entered[at, number]] + baselines[number],
        )
        for number, fold in enumerate(folds)
    )
    by_repeat = [list(islice(results, len(repeat))) for repeat in repeats]
    held_per_fitted = fmean(len(fold.held) / len(fold.fit) for fold in folds)
    scored = sum(len(fold.held) for fold in repeats[0])
    result = evaluate_folds(by_repeat, held_per_fitted, metric)
    return result.as_report("comparison", roles, scored, [*warnings, *said.values()])


def _seconds(request: CompareRequest, context: Context, fits: int, done: int) -> float:
    """Return one fit's share of the time left. Slow baselines can reduce it by half at most."""
    if not request.time_limit:
        return DEFAULT_TIME_LIMIT
    whole = _SHARE_FOR_FITTING * request.time_limit
    return max((context.started + whole - time.monotonic()) / (fits - done), whole / fits / 2)


def _baselines(
    request: CompareRequest, rows: TrainingData, folds: list[Fold], pool: Pool
) -> list[list[Candidate]]:
    """Return each fold's baselines. Like a candidate, each fits its decision on training rows."""
    asked = (member for name, member in rows.task.baselines.items() if name in request.baselines)
    specs, seed = [make_member_spec(each, rows.task) for each in asked], request.seed or 0

    def cross_fitted(rows: TrainingData, folds: list[Fold]) -> list[FittedMember]:
        return CrossFitter(rows, folds, canary_rows(rows), seed, False, pool).fit_all(specs)

    outer, candidates = cross_fitted(rows, folds), []
    for fold in folds:
        part, tuned_on, inner = rows, fold.held, outer  # A fixed decision ignores these.
        if rows.task.learns_its_decision(request, rows.task.outputs):
            part = rows.take(fold.fit)
            inner_folds = member_folds(Recipe(folds=_BASELINE_DECISION_FOLDS), part, seed)
            tuned_on = np.concatenate([each.held for each in inner_folds])
            inner = cross_fitted(part, inner_folds)
        decider = Decider(request, part.without_columns().take(tuned_on))
        own = []
        for each, tuned in zip(outer, inner, strict=True):
            decision, _ = decider.fit(tuned.out_of_fold[tuned_on])
            answers = Answers.of(decision, each.out_of_fold[fold.held])
            own.append(Candidate(each.spec.name, each.spec.name, "baseline", answers))
        for name, outputs in without_skill(rows.without_columns().take(fold.fit)).items():
            decision, _ = decider.fit(np.tile(outputs, (len(tuned_on), 1)))
            answers = Answers.of(decision, np.tile(outputs, (len(fold.held), 1)))
            own.append(Candidate(name, name, "no_skill", answers))
        candidates.append(own)
    return candidates


def _candidate(
    request: CompareRequest, at: int, fitted: FittedStack, held: TrainingData, metric: str
) -> tuple[list[Candidate], list[Notice]]:
    """Return one fold's predictions by the stack, by its best member and by its members' vote."""
    name, stack, scored = request.candidates[at].name, Stack(fitted.graphs), fitted.scored
    rows = fitted.rows.without_columns().take(scored)
    decider, scores = Decider(request, rows), stack.score(Encoded(held.matrix, held.texts))
    members = {member: outputs[scored] for member, outputs in fitted.member_outputs.items()}

    def answers(out_of_fold: Matrix, outputs: Matrix) -> Answers:
        return Answers.of(decider.fit(out_of_fold)[0], outputs)

    parts = []
    if "best_member" in request.baselines:
        decided = {member: decider.answers(outputs) for member, outputs in members.items()}
        best = best_member(rows.truth, decided, metric)
        own = answers(members[best], scores.members[stack.member_names.index(best)])
        parts.append(Candidate(f"{name}/best_member", "best_member", "member", own))
    if "vote" in request.baselines:
        own = answers(rows.task.vote(list(members.values())), rows.task.vote(scores.members))
        parts.append(Candidate(f"{name}/vote", "vote", "vote", own))
    rivals = [later.name for later in request.candidates[at + 1 :]] + [part.id for part in parts]
    rivals += [baseline for baseline in held.task.baselines if baseline in request.baselines]
    rivals += without_skill(rows)
    decision, warnings = decider.fit(fitted.outputs[scored])
    own = Answers.of(decision, scores.outputs)
    return [Candidate(name, name, "stack", own, rivals=rivals), *parts], warnings
