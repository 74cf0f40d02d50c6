"""Scoring predictors on a labelled table."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foldstack.arrays import Encoded, Matrix
from foldstack.data.names import find_column
from foldstack.data.parsing.values import canonical
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, listed
from foldstack.evaluation.by_target import answers_for, summary_of_targets
from foldstack.evaluation.comparability import (
    protected_columns,
    shared_roles,
    wanted_metric,
    why_this_metric,
)
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.dataset.fingerprints import fingerprints, overlaps
from foldstack.evaluation.dataset.reading import new_rows
from foldstack.evaluation.dataset.repeats import with_copies_grouped
from foldstack.evaluation.dataset.roles import ColumnRoles
from foldstack.evaluation.entries import Answers
from foldstack.evaluation.fairness.groups import ScoredRows, fairness, values_in
from foldstack.evaluation.fairness.wording import summary_of_groups
from foldstack.evaluation.report import StackAnswers, evaluate_stacks
from foldstack.evaluation.segments import segments
from foldstack.model.predictor import Predictor
from foldstack.model.specification import Specification
from foldstack.model.trained import Fingerprints
from foldstack.schemas.base import Notice
from foldstack.schemas.reports import NO_SKILL, Report
from foldstack.settings import Limits
from foldstack.tasks.functions import MetricFunction, probed, refuse_for_forecasts
from foldstack.tasks.target import Target


def evaluate(
    predictors: Mapping[Predictor, Fingerprints | None],
    table: Table,
    limits: Limits,
    threads: Executor | None,
    by: Sequence[str] = (),
    protected: Sequence[str] = (),
    is_logged: bool = False,
    metric: str | MetricFunction | None = None,
) -> Report:
    """Score predictors, each given with the fingerprints of its training rows if they are known.

    The order of the predictors decides the order of the entries, and nothing else.
    """
    if table.row_count > limits.max_evaluate_rows:
        raise InvalidInput(
            f"The table has {table.row_count:,} rows, and an evaluation takes at most "
            f"{limits.max_evaluate_rows:,}. Use a sample of the rows. Or raise "
            "`FOLDSTACK_MAX_EVALUATE_ROWS`."
        )
    by_id = sorted(predictors, key=lambda predictor: predictor.id)
    models = [predictor.spec for predictor in by_id]
    shared, warnings = shared_roles(models, table)
    function, asked = (metric, None) if isinstance(metric, MetricFunction) else (None, metric)
    wanted = wanted_metric(models, shared.task.metrics, asked)
    if models[0].is_forecasting:
        from foldstack.evaluation.forecasts import evaluate_forecasts

        refuse_for_forecasts(function)
        if protected:
            message = "Groups are not compared for forecasts. Leave `protected` unset. Use `by`."
            raise InvalidInput.at("/protected", message)
        return evaluate_forecasts(list(predictors), table, limits, threads, by, wanted)
    by = list(dict.fromkeys(find_column(name, table.names, "by") for name in by))
    compared, of_absent = protected_columns(models, table, protected)
    warnings += of_absent
    answered: dict[Predictor, StackAnswers] = {}
    encoded: dict[Predictor, Encoded] = {}
    # The first model's rows come last, and decide which are copies.
    for predictor in reversed(by_id):
        model, known = predictor.spec, predictors[predictor]
        rows, of_rows = new_rows(
            predictor.table_with_features(table),
            replace(shared, columns=model.columns, rounds_inputs=model.rounds_inputs),
        )
        answered[predictor] = _answers(predictor, rows, threads)
        encoded |= {predictor: Encoded(rows.matrix, rows.texts)} if compared else {}
        warnings[:0] = of_rows + _unknown_classes(model, shared.target, rows.truth.classes)
        targets, _ = model.task().translate(rows.targets, shared.task)
        if known is not None and (
            seen := overlaps(known, fingerprints(replace(rows, targets=targets), model.columns))
        ):
            answered[predictor].saw_the_rows = True
            message = (
                f"{seen:,} of the {len(rows):,} rows are in the training data of {model.id}, so it "
                "does better on them than it will on new rows."
            )
            warnings.insert(0, Notice(code="training_rows", message=message, count=seen))
    rows, of_copies = with_copies_grouped(rows)
    if function:
        custom = probed(function, models[0].target, rows.truth)
        shared.task, asked, wanted = shared.task.judged_by(custom), custom.name, custom.name
        rows = replace(rows, task=shared.task)
    scored = [_Scored(each.spec, answered[each], encoded.get(each)) for each in predictors]
    breakdown = _Breakdown(table, by, compared, is_logged)
    report = _report(scored, shared, rows, breakdown, asked, wanted, warnings + of_copies)
    report.targets = dict(_of_each_target(scored, shared, rows, breakdown, asked)) or None
    report.summary = " ".join([report.summary, *summary_of_targets(report)])
    if unchecked := [each.id for each, known in predictors.items() if known is None]:
        message = (
            f"Foldstack cannot check whether these rows were used to train {listed(unchecked)}, "
            "because a model file does not record its training rows. If they were, the scores are "
            "too optimistic, and any comparison is unfair."
        )
        report.warnings.insert(0, Notice(code="unchecked_rows", message=message))
        report.summary = f"{message} {report.summary}" if len(models) > 1 else report.summary
    return report


class _Scored(NamedTuple):
    model: Specification
    answers: StackAnswers
    encoded: Encoded | None
    """The rows as the model read them, if groups are compared."""


class _Breakdown(NamedTuple):
    table: Table
    by: list[str]
    protected: list[str]
    is_logged: bool


def _report(
    scored: list[_Scored],
    shared: ColumnRoles,
    rows: TrainingData,
    breakdown: _Breakdown,
    asked: str | None,
    wanted: str,
    warnings: list[Notice],
) -> Report:
    models, answers = [each.model for each in scored], [each.answers for each in scored]
    table, by, protected, is_logged = breakdown
    result = evaluate_stacks(rows.truth, answers, wanted)
    if not any(each.saw_the_rows for each in answers):
        result.summary += why_this_metric(models, shared.task.metrics, asked, wanted, result)
    report = result.as_report("evaluation", shared, len(rows), warnings)
    positives = {
        each.id: canonical(each.target.described().get("positive_class") or "") for each in models
    }
    for entry in report.entries:  # Its threshold would be about the other class.
        if entry.threshold_table and positives[entry.id] != canonical(report.positive_class or ""):
            entry.threshold_table = []
    report.segments = segments(table, by, rows, answers, result.metric, is_logged)
    if protected and not shared.task.parts:
        groups = [
            replace(ScoredRows.of(model, rows, own.stack), encoded=encoded)
            for model, own, encoded in scored
            if encoded
        ]
        values = {name: values_in(table, name)[rows.positions] for name in protected}
        report.fairness = fairness(groups, values, is_logged)
        report.summary = " ".join([report.summary, *summary_of_groups(report.fairness)])
    return report


def _of_each_target(
    scored: list[_Scored],
    shared: ColumnRoles,
    rows: TrainingData,
    breakdown: _Breakdown,
    asked: str | None,
) -> Iterator[tuple[str, Report]]:
    for task, part in shared.task.parts:
        own, known = rows.of_part(task, part)
        if not len(known):
            continue
        alone = []
        for whole, answers, encoded in scored:
            model = whole.of_target(part.name)
            best = next(each.name for each in model.leaderboard if each.kind == "member")
            answers = answers_for(answers, part, known, model.target)
            taken = encoded and Encoded(encoded.matrix[known], encoded.texts)
            alone.append(_Scored(model, replace(answers, best_member=best), taken))
        metric = asked if asked in task.metrics else None
        wanted = wanted_metric([each.model for each in alone], task.metrics, metric)
        yield (
            part.name,
            _report(alone, replace(shared, task=task), own, breakdown, metric, wanted, []),
        )


def _answers(predictor: Predictor, rows: TrainingData, threads: Executor | None) -> StackAnswers:
    model, stack = predictor.spec, predictor.stack
    scores, task = predictor.score(Encoded(rows.matrix, rows.texts), threads), model.task()
    members = [entry for entry in model.leaderboard if entry.kind == "member"]

    def answers(outputs: Matrix, name: str | None = None) -> Answers:
        decisions = [_decision_of(model.of_target(each), name) for each in model.target.names]
        own = Answers.of(task.with_decisions(decisions), outputs)
        outputs, choices = task.widened(outputs, own.choices, rows.task)
        return replace(own, outputs=outputs, choices=choices)

    no_skill = {
        name: answers(np.tile(outputs, (len(rows), 1)), name)
        for name, outputs in model.no_skill.items()
    }
    if not no_skill and all(
        each.name != NO_SKILL for each in model.leaderboard
    ):  # An earlier release stored none.
        outputs = rows.task.without_skill(rows.targets, rows.weights)
        no_skill[NO_SKILL] = Answers.of(rows.task.target, np.tile(outputs, (len(rows), 1)))
    return StackAnswers(
        model.id,
        answers(scores.outputs),
        {
            name: answers(p, name)
            for name, p in zip(stack.member_names, scores.members, strict=True)
        },
        answers(task.vote(scores.members), "vote"),
        no_skill,
        {entry.name: entry.weight for entry in members},
        best_member=members[0].name,
        knew_some_rows=bool(stack.knows(Encoded(rows.matrix, rows.texts)).any()),
    )


def _decision_of(model: Specification, name: str | None) -> Target:
    """Return the decision of a line of the leaderboard, or with no name that of the stack."""
    own = next((each for each in model.leaderboard if each.name == name), None)
    return model.target.with_threshold(own.threshold, own.class_weights) if own else model.target


def _unknown_classes(model: Specification, target: str, shared: list[str]) -> list[Notice]:
    own = {canonical(label) for label in model.target.class_names}
    if not (unknown := [label for label in shared if canonical(label) not in own]):
        return []
    message = (
        f"{model.id} was not trained on the {'class' if len(unknown) == 1 else 'classes'} "
        f"{listed(unknown)}, so it gets those rows wrong."
    )
    return [Notice(code="unseen_label", message=message, column=target)]
