"""A comparison job: recipes and baselines, cross-validated on identical folds."""

import time

from foldstack.contracts.base import Notice
from foldstack.contracts.jobs import CompareRequest
from foldstack.contracts.recipes import Estimator, Member
from foldstack.errors import InvalidInput
from foldstack.evaluation.cross_validated import FoldResult, judge_folds
from foldstack.evaluation.entries import Contestant, vote_shares
from foldstack.evaluation.report import best_member
from foldstack.labelled.data import TrainingData
from foldstack.labelled.folds import Fold, k_folds
from foldstack.operations.datasets import open_dataset
from foldstack.operations.reports import as_report, without_repeats
from foldstack.operations.study import ColumnRoles, assign_roles, training_rows
from foldstack.runtime.stack import Stack
from foldstack.stacking.cross_fit import CrossFitter
from foldstack.stacking.pool import Pool
from foldstack.stacking.presets import DEFAULT_TIME_LIMIT
from foldstack.stacking.recipes import make_member_spec, make_stack_spec
from foldstack.store import Store
from foldstack.store.leases import Lease
from foldstack.training.stack import Assignment, Progress, TrainedStack, canary_rows, train_stack
from foldstack.training.thresholds import Goal

_BASELINES = {
    "bagging": Member(
        algorithm="bagging",
        base=Estimator(algorithm="knn"),
        params={"max_samples": 0.5, "max_features": 0.5},
        max_rows=50_000,
    ),
    "random_forest": Member(algorithm="random_forest"),
    "adaboost": Member(algorithm="adaboost"),
}


def run_comparison(
    store: Store, lease: Lease, pool: Pool, progress: Progress, started: float
) -> None:
    request = CompareRequest.model_validate_json(lease.request)
    progress(0.01, "reading the data")
    with open_dataset(store, lease.dataset_id) as table:
        roles, warnings = assign_roles(table, request, store.settings)
        rows, of_rows = training_rows(table, roles)
    warnings += of_rows
    seed, goal = request.seed or 0, Goal(request.metric or "log_loss", roles.positive)
    if rows.times is not None and request.repeats > 1:
        message = "Folds in time order are always the same, so they are run once."
        warnings.append(Notice(code="repeats_ignored", message=message))
    seeds = range(seed, seed + (request.repeats if rows.times is None else 1))
    repeats = [k_folds(rows, request.folds, each) for each in seeds]
    if not repeats[0]:
        raise InvalidInput("The rows, groups or times are too few to cross-validate on.")
    stack_specs = [
        make_stack_spec(c.recipe, store.settings.max_members) for c in request.candidates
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
                    left = started + 0.97 * request.time_limit - time.monotonic()
                    seconds = left / (fits - done)
                assignment = Assignment(fit, stack_spec, seed, goal, time.monotonic() + seconds)
                trained = train_stack(assignment, pool, lambda share, stage: None)
                entered += _candidate(request, at, trained, roles, held, goal.metric)
                warnings += trained.warnings
                done += 1
            results[-1].append((roles.truth(held), entered + contestants))

    progress(0.97, "writing the report")
    sizes = [len(fold.held) / len(fold.fit) for folds in repeats for fold in folds]
    findings = judge_folds(results, sum(sizes) / len(sizes), goal.metric)
    scored = sum(len(fold.held) for fold in repeats[0])
    report = as_report("comparison", roles, scored, findings, warnings)
    with store.reports.adding(report, lease.token) as connection:
        store.leases.succeed(connection, lease, report.id, None, without_repeats(warnings))


def _baselines(
    request: CompareRequest, rows: TrainingData, folds: list[Fold], seed: int, pool: Pool
) -> list[list[Contestant]]:
    specs = [
        make_member_spec(member) for name, member in _BASELINES.items() if name in request.baselines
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
    trained: TrainedStack,
    roles: ColumnRoles,
    held: TrainingData,
    metric: str,
) -> list[Contestant]:
    """The stack's answers for one fold, and those of its best member and its vote."""
    name, stack = request.candidates[at].name, Stack(trained.stored)
    scores = stack.score(held.matrix)
    parts = []
    if "best_member" in request.baselines:
        out_of_fold = dict(zip(stack.member_names, trained.member_probabilities, strict=True))
        best = best_member(roles.truth(trained.scored), out_of_fold, metric)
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
    rivals += [baseline for baseline in _BASELINES if baseline in request.baselines]
    choices = stack.decide(scores.probabilities)
    return [Contestant(name, name, "stack", scores.probabilities, choices, rivals=rivals), *parts]
