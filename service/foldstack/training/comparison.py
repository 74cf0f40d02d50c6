"""Recipes and baselines, cross-validated on identical folds."""

import time

from foldstack.contracts.base import Notice
from foldstack.contracts.jobs import CompareRequest
from foldstack.contracts.reports import Report
from foldstack.errors import InvalidInput
from foldstack.evaluation.cross_validated import FoldResult, judge_folds
from foldstack.evaluation.entries import Contestant, vote_shares
from foldstack.evaluation.report import best_member
from foldstack.labelled.data import TrainingData
from foldstack.labelled.folds import Fold, k_folds
from foldstack.labelled.reading import training_rows
from foldstack.labelled.roles import assign_roles
from foldstack.runtime.stack import Stack
from foldstack.stacking.cross_fit import CrossFitter
from foldstack.stacking.pool import Pool
from foldstack.stacking.presets import DEFAULT_TIME_LIMIT
from foldstack.stacking.recipes import make_member_spec, make_stack_spec
from foldstack.tables.table import Table
from foldstack.training.context import Context
from foldstack.training.stack import FittedStack, canary_rows, fit_stack


def compare(request: CompareRequest, table: Table, context: Context) -> Report:
    progress, pool = context.progress, context.pool
    progress(0.01, "reading the data")
    roles, warnings = assign_roles(table, request, context.limits)
    rows, of_rows = training_rows(table, roles)
    warnings += of_rows
    seed, metric = request.seed or 0, request.metric or roles.task.default_metric
    if rows.times is not None and request.repeats > 1:
        message = "Folds in time order are always the same, so they are run once."
        warnings.append(Notice(code="repeats_ignored", message=message))
    seeds = range(seed, seed + (request.repeats if rows.times is None else 1))
    repeats = [k_folds(rows, request.folds, each) for each in seeds]
    if not repeats[0]:
        raise InvalidInput("The rows, groups or times are too few to cross-validate on.")
    stack_specs = [
        make_stack_spec(c.recipe, context.limits.max_members) for c in request.candidates
    ]

    progress(0.02, "fitting the baselines")
    baselines = [_baselines(request, rows, folds, seed, pool) for folds in repeats]
    fits = sum(map(len, repeats)) * len(stack_specs)
    done = 0
    results: list[list[FoldResult]] = []
    for folds, baselines_by_fold in zip(repeats, baselines, strict=True):
        results.append([])
        for fold, contestants in zip(folds, baselines_by_fold, strict=True):
            fit, held, entered = rows.take(fold.fit), rows.take(fold.held), []
            for at, stack_spec in enumerate(stack_specs):
                progress(0.1 + 0.85 * done / fits, f"fitting {request.candidates[at].name}")
                seconds = DEFAULT_TIME_LIMIT
                if request.time_limit:
                    left = context.started + 0.97 * request.time_limit - time.monotonic()
                    seconds = left / (fits - done)
                quiet, deadline = Context(context.limits, pool), time.monotonic() + seconds
                trained = fit_stack(fit, stack_spec, request, quiet, deadline)
                entered += _candidate(request, at, trained, held, metric)
                warnings += trained.warnings
                done += 1
            results[-1].append((held.truth, entered + contestants))

    progress(0.97, "writing the report")
    sizes = [len(fold.held) / len(fold.fit) for folds in repeats for fold in folds]
    findings = judge_folds(results, sum(sizes) / len(sizes), metric)
    scored = sum(len(fold.held) for fold in repeats[0])
    return findings.as_report("comparison", roles, scored, warnings)


def _baselines(
    request: CompareRequest, rows: TrainingData, folds: list[Fold], seed: int, pool: Pool
) -> list[list[Contestant]]:
    specs = [
        make_member_spec(member)
        for name, member in rows.task.baselines.items()
        if name in request.baselines
    ]
    fitted = CrossFitter(rows, folds, canary_rows(rows), seed, False, pool).fit_all(specs)
    answers = [[(f.spec.name, f.out_of_fold[fold.held]) for f in fitted] for fold in folds]
    return [
        [Contestant(name, name, "baseline", p, p.argmax(axis=1)) for name, p in of_fold]
        for of_fold in answers
    ]


def _candidate(
    request: CompareRequest,
    at: int,
    trained: FittedStack,
    held: TrainingData,
    metric: str,
) -> list[Contestant]:
    """The stack's answers for one fold, and those of its best member and its vote."""
    name, stack = request.candidates[at].name, Stack(trained.graphs)
    scores = stack.score(held.matrix)
    parts = []
    if "best_member" in request.baselines:
        best = best_member(trained.scored.truth, trained.member_outputs, metric)
        answer = scores.members[stack.member_names.index(best)]
        parts.append(
            Contestant(
                f"{name}/best_member", "best_member", "member", answer, answer.argmax(axis=1)
            )
        )
    if "vote" in request.baselines:
        answer = vote_shares(scores.members)
        parts.append(Contestant(f"{name}/vote", "vote", "vote", answer, answer.argmax(axis=1)))
    rivals = [later.name for later in request.candidates[at + 1 :]] + [part.id for part in parts]
    rivals += [baseline for baseline in held.task.baselines if baseline in request.baselines]
    choices = trained.decision.choose(scores.outputs)
    return [Contestant(name, name, "stack", scores.outputs, choices, rivals=rivals), *parts]
