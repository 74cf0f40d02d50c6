"""Scoring predictors on a labelled table."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from foldstack.contracts.base import Notice
from foldstack.contracts.models import Model
from foldstack.contracts.reports import Report
from foldstack.errors import InvalidInput, listed
from foldstack.evaluation.report import StackAnswers, judge
from foldstack.labelled.data import TrainingData
from foldstack.labelled.fingerprints import overlap_warnings
from foldstack.labelled.reading import new_rows
from foldstack.labelled.roles import ColumnRoles
from foldstack.predictor.predictor import Predictor
from foldstack.predictor.trained import Fingerprints
from foldstack.settings import Limits
from foldstack.tables.names import match_names
from foldstack.tables.table import Table
from foldstack.tables.values import canonical
from foldstack.tasks import task_of


def evaluate(
    predictors: Mapping[Predictor, Fingerprints | None],
    table: Table,
    limits: Limits,
    threads: Executor,
) -> Report:
    """Each predictor comes with the fingerprints of its training rows, if those are known."""
    if table.row_count > limits.max_evaluate_rows:
        raise InvalidInput(
            f"The table has {table.row_count} rows, and one evaluation takes at most "
            f"{limits.max_evaluate_rows} (FOLDSTACK_MAX_EVALUATE_ROWS)."
        )
    models = [predictor.model for predictor in predictors]
    shared = _shared_roles(models, table)
    warnings: list[Notice] = []
    answers = []
    for predictor, known in predictors.items():
        model = predictor.model
        rows, of_rows = new_rows(table, replace(shared, columns=model.columns))
        answers.append(_answers(predictor, rows, threads))
        warnings += of_rows
        if known is not None:
            targets, _ = task_of(model).translate(rows.targets, shared.task)
            warnings += overlap_warnings(model.id, known, replace(rows, targets=targets))
        warnings += _unknown_classes(model, shared.target, rows.truth.classes)
    findings = judge(rows.truth, answers, models[0].metric)
    return findings.as_report("evaluation", shared, len(rows), warnings)


def _shared_roles(models: list[Model], table: Table) -> ColumnRoles:
    """The first model's, in a task that all share. Groups count if the table has them."""
    roles = ColumnRoles.of(models[0])
    if not all(match_names([roles.target], [model.target]) for model in models):
        targets = listed(dict.fromkeys(model.target for model in models))
        raise InvalidInput.at("/models", f"The models predict different columns: {targets}.")
    has_groups = roles.group_column and match_names([roles.group_column], table.names)
    return replace(
        roles,
        task=roles.task.shared_with([task_of(model) for model in models[1:]]),
        group_column=roles.group_column if has_groups else None,
        time_column=None,
    )


def _answers(predictor: Predictor, rows: TrainingData, threads: Executor) -> StackAnswers:
    model, stack = predictor.model, predictor.stack
    scores = stack.score(rows.matrix, threads)
    places = task_of(model).places_in(rows.task)
    placing = np.eye(rows.task.outputs)[places]
    members = [entry for entry in model.leaderboard if entry.kind == "member"]
    return StackAnswers(
        model.id,
        scores.outputs @ placing,
        places[predictor.decision.choose(scores.outputs)],
        {name: p @ placing for name, p in zip(stack.member_names, scores.members, strict=True)},
        {entry.name: entry.weight for entry in members},
        best_member=members[0].name,
    )


def _unknown_classes(model: Model, target: str, shared: list[str]) -> list[Notice]:
    own = {canonical(label) for label in model.classes}
    if not (unknown := [label for label in shared if canonical(label) not in own]):
        return []
    message = f"{model.id} has never seen {listed(unknown)}, so it gets those rows wrong."
    return [Notice(code="unseen_label", message=message, column=target)]
