"""Scoring a fitted stack out of fold: its decision, its report, and what to expect of it."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from foldstack.arrays import Encoded, Integers, Matrix, Vector, row_hashes
from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.evaluation.dataset.roles import ColumnRoles
from foldstack.evaluation.entries import Answers, scores
from foldstack.evaluation.fairness.groups import ScoredRows, Values, fairness
from foldstack.evaluation.report import EvaluationResult, StackAnswers, best_member, evaluate_stacks
from foldstack.model.specification import Specification
from foldstack.runtime.stack import Stack
from foldstack.schemas.base import Document, Notice
from foldstack.schemas.jobs import TrainRequest
from foldstack.schemas.reports import (
    NO_SKILL,
    RECENT_AVERAGE,
    Expectation,
    ExpectedRows,
    Fairness,
    Report,
    Score,
)
from foldstack.tasks.metrics import Truth
from foldstack.tasks.multi_target.predicting import about
from foldstack.tasks.target import Part, Target
from foldstack.tasks.task import Task
from foldstack.training.deciding import Decider
from foldstack.training.known_rows import known_part, share_of_known_groups
from foldstack.training.preprocessing.trends import clocks_of
from foldstack.training.publishing import DEFAULT_NAME
from foldstack.training.stack import FittedStack, member_folds
from foldstack.training.stacking.presets import was_searched

# More rows than this would only narrow intervals that are already narrow.
_MOST_REPORTED_CELLS = 200_000
_FEWEST_REPORTED_ROWS = 5000
_RECENT_SHARE = 0.1
_ROWS_PER_PATTERN = 3
_DRAWS = 300
# The served model has seen more rows of each known group than the folds have, so may do better.
_GAIN_FROM_MORE_ROWS = 0.05
_WHOLE_WEEKS = 364  # A year that keeps the weekday.


def fit_decision(request: TrainRequest, fitted: FittedStack) -> tuple[Target, list[Notice]]:
    """Fit the threshold or the intervals. One serves both new groups and known ones."""
    task, truth = fitted.rows.task, fitted.scored_rows.held_out_truth
    if task.parts:
        found = [
            fit_decision(task.asked_of(t, request), fitted.of_part(t, p)) for t, p in task.parts
        ]
        warnings = [about(own.name, each) for own, of_own in found for each in of_own]
        return task.with_decisions([own for own, _ in found]), warnings
    outputs = fitted.outputs[fitted.scored]
    if fitted.serves_known_groups:
        known = known_part(fitted, request.seed or 0)
        outputs = np.vstack([outputs, known.outputs[known.scored]])
        truth = truth.followed_by(known.scored_rows.held_out_truth)
    elif task.learns_its_decision(request, outputs.shape[1]):
        served = _as_served(fitted, fitted.scored)
        outputs = outputs if served is None else served
    if request.decision and request.decision.constraints and fitted.rows.clock is not None:
        shown = reported(fitted)
        outputs = np.vstack([outputs, _as_if_later(fitted, shown)])
        truth = truth.followed_by(fitted.rows.without_columns().take(shown).held_out_truth)
    decision, warnings = task.fit_decision(request, outputs, truth)
    return task.with_label_sets(decision, _kinds_of_rows(request, fitted)), warnings


def _kinds_of_rows(request: TrainRequest, fitted: FittedStack) -> Iterator[tuple[Matrix, Truth]]:
    """Yield the outputs and the truth of each kind of rows that the model is meant for."""
    truth = fitted.scored_rows.held_out_truth
    yield fitted.outputs[fitted.scored], truth
    if fitted.serves_known_groups:
        known = known_part(fitted, request.seed or 0)
        yield known.outputs[known.scored], known.scored_rows.held_out_truth
    elif (served := _of_few_kinds(fitted, fitted.scored)) is not None:
        yield served, truth
    if fitted.rows.clock is not None:
        shown = reported(fitted)
        yield _as_if_later(fitted, shown), fitted.rows.without_columns().take(shown).held_out_truth


def _as_if_later(fitted: FittedStack, chosen: Integers) -> Matrix:
    """Return the served outputs for these rows, had they come after all of the training rows.

    The served model goes by the latest level, which none of the folds' fits has seen.
    """
    rows = fitted.rows
    matrix = rows.matrix[chosen]
    for at in clocks_of(rows):
        first, last = np.fmin.reduce(rows.matrix[:, at]), np.fmax.reduce(rows.matrix[:, at])
        if rows.kinds[at] == "datetime":
            matrix[:, at] += _WHOLE_WEEKS * (1 + (last - first) // _WHOLE_WEEKS)
        else:
            matrix[:, at] = last
    return Stack(fitted.graphs).score(Encoded(matrix, rows.texts)).outputs


def _as_served(fitted: FittedStack, chosen: Integers) -> Matrix | None:
    """Where rows are of few kinds, give each the served output of its rank out of fold.

    The folds give like rows several values, and the served model cannot cut between those.
    Return None if the rows are varied, or the target has no threshold.
    """
    has_a_threshold = len(fitted.rows.task.target.class_names) == 2
    if not has_a_threshold or (served := _of_few_kinds(fitted, chosen)) is None:
        return None
    ranks = np.argsort(np.argsort(fitted.outputs[chosen, -1], kind="stable"))
    return served[np.argsort(served[:, -1])][ranks]


def _of_few_kinds(fitted: FittedStack, chosen: Integers) -> Matrix | None:
    """Return the served outputs for these rows, if many of them are alike in every column."""
    if fitted.rows.is_shifted or fitted.rows.has_copies:
        return None
    matrix = fitted.rows.matrix[chosen]
    _, first, pattern_of = np.unique(row_hashes(matrix), return_index=True, return_inverse=True)
    if len(first) * _ROWS_PER_PATTERN > len(matrix):
        return None
    return Stack(fitted.graphs).score(Encoded(matrix[first], fitted.rows.texts)).outputs[pattern_of]


def without_skill(rows: TrainingData) -> dict[str, Vector]:
    """Return what the rows say with no look at their columns: in all, and lately."""
    found = {NO_SKILL: rows.task.without_skill(rows.targets, rows.weights)}
    if rows.times is not None:
        recent = rows.take(np.flatnonzero(rows.times >= np.quantile(rows.times, 1 - _RECENT_SHARE)))
        found[RECENT_AVERAGE] = rows.task.without_skill(recent.targets, recent.weights)
    return found


def training_report(
    request: TrainRequest,
    roles: ColumnRoles,
    fitted: FittedStack,
    target: Target,
    warnings: list[Notice],
    threads: Executor,
) -> Report:
    """Report on the out-of-fold answers, and on those for each of several targets."""
    model_id, task = f"{request.name or DEFAULT_NAME}:1", roles.task

    def of_one(own: tuple[Task, Part], decided: Part) -> Report:
        asked, alone = task.asked_of(own[0], request), replace(roles, task=own[0])
        return training_report(asked, alone, fitted.of_part(*own), decided.target, [], threads)

    of_each = threads.map(of_one, task.parts, target.parts)
    result, row_count = _evaluated(request, model_id, fitted, target, task.metric_of(request))
    report = result.as_report("training", roles, row_count, warnings)
    report.expected = expectations(request, fitted, target, result)
    report.targets = {each.target: each for each in of_each} or None
    return report


def _evaluated(
    request: TrainRequest, model_id: str, fitted: FittedStack, target: Target, metric: str
) -> tuple[EvaluationResult, int]:
    shown = reported(fitted)
    rows = fitted.rows.without_columns().take(shown)
    decider = Decider(request, rows)
    members = {name: decider.answers(each[shown]) for name, each in fitted.member_outputs.items()}
    answers = StackAnswers(
        model_id,
        _answers(decider, fitted, shown, target),
        members,
        decider.answers(rows.task.vote([each.outputs for each in members.values()])),
        {name: decider.answers(each) for name, each in _no_skill(request, fitted, shown).items()},
        fitted.weights,
        best_member(decider.truth, members, metric),
        members_won_on_the_rows=was_searched(fitted.recipe),
    )
    result = evaluate_stacks(decider.truth, [answers], metric)
    if (served := _as_served(fitted, shown)) is not None:  # People choose thresholds from these.
        cuts = Answers.of(target, served).against(decider.truth)
        result.entries[0].curves = decider.truth.details(cuts)["curves"]
        result.entries[0].threshold_table = decider.truth.stack_details(
            cuts, **target.in_reports()
        )["threshold_table"]
    return result, len(shown)


def compared_groups(
    model: Specification, fitted: FittedStack, protected: dict[str, Values]
) -> list[Fairness]:
    """Compare the groups by the out-of-fold outputs, under the decision that is served."""
    if not protected or model.target.parts:
        return []
    rows = fitted.rows.take(shown := reported(fitted))
    scored = ScoredRows.of(model, rows, Answers.of(model.target, fitted.outputs[shown]))
    return fairness([scored], {name: own[rows.positions] for name, own in protected.items()})


def expectations(
    request: TrainRequest, fitted: FittedStack, target: Target, result: EvaluationResult
) -> list[Expectation]:
    """Return the leaderboard's scores, and then those on any other kinds of rows."""
    rows = fitted.rows
    kind: ExpectedRows = "similar" if rows.times is None else "later"
    found = [expectation(kind if rows.entities is None else "new_groups", dict(result.entries[0]))]
    if fitted.known_outputs is None:
        return found
    known = known_part(fitted, request.seed or 0)
    (of_new, as_new), (of_known, as_known) = _scored(fitted), _scored(known)
    found.append(
        _measured("similar" if rows.key is None else "known_groups", target, of_known, as_known)
    )
    if rows.key is not None and rows.times is not None:
        share = np.clip(share_of_known_groups(rows), 1e-6, 1 - 1e-6)
        weights = [
            part * t.row_weights / t.row_weights.sum()
            for part, t in ((1 - share, of_new), (share, of_known))
        ]
        both = replace(of_new.followed_by(of_known), weights=np.concatenate(weights))
        both.periods = np.concatenate([each.periods for each in (of_new, of_known)])
        found.insert(1, _measured("later", target, both, np.vstack([as_new, as_known])))
    return found


def reported(fitted: FittedStack) -> Integers:
    rows, scored = fitted.rows, fitted.scored
    most = max(_FEWEST_REPORTED_ROWS, _MOST_REPORTED_CELLS // max(2, rows.task.outputs))
    return scored[sample(rows.strata[scored], most, 0)]


def _answers(decider: Decider, fitted: FittedStack, shown: Integers, target: Target) -> Answers:
    if fitted.serves_known_groups:
        return Answers.of(target, fitted.outputs[shown])  # These rows alone would give another.
    return decider.answers(fitted.outputs[shown], target)


def _no_skill(request: TrainRequest, fitted: FittedStack, shown: Integers) -> dict[str, Matrix]:
    """In time order, a row gets only what its fold's earlier rows say."""
    rows = fitted.rows.without_columns()
    outputs = {name: np.tile(own, (len(shown), 1)) for name, own in without_skill(rows).items()}
    if rows.times is not None:
        for fit, held in member_folds(fitted.recipe, rows, request.seed or 0):
            for name, own in without_skill(rows.take(fit)).items():
                outputs[name][np.isin(shown, held)] = own
    return outputs


def _scored(fitted: FittedStack) -> tuple[Truth, Matrix]:
    shown = reported(fitted)
    return fitted.rows.without_columns().take(shown).held_out_truth, fitted.outputs[shown]


def _measured(rows: ExpectedRows, target: Target, truth: Truth, outputs: Matrix) -> Expectation:
    answered = Answers.of(target, outputs).against(truth, truth.resampled(_DRAWS))
    expected = expectation(rows, scores(answered))
    for name, score in expected.metrics.items() if rows == "known_groups" else ():
        metric = truth.metrics[name]
        if metric.perfect is not None and score.low is not None and score.high is not None:
            if metric.lower_is_better:
                score.low -= _GAIN_FROM_MORE_ROWS * (score.low - metric.perfect)
            else:
                score.high += _GAIN_FROM_MORE_ROWS * (metric.perfect - score.high)
    return expected


def expectation(rows: ExpectedRows, scored: Document) -> Expectation:
    return Expectation(
        rows=rows,
        metrics={
            name: Score(value=value, **dict(scored["intervals"].get(name, {})))
            for name, value in scored["metrics"].items()
            if value is not None
        },
    )
