"""Scoring stored models on labelled rows."""

from dataclasses import replace

import joblib
import numpy as np

from foldstack.contracts.base import Notice
from foldstack.contracts.datasets import Upload
from foldstack.contracts.reports import EvaluateRequest, Report
from foldstack.errors import InvalidInput, listed
from foldstack.evaluation.report import StackAnswers, judge
from foldstack.labelled.data import TrainingData
from foldstack.operations.datasets import open_data
from foldstack.operations.model_files import FINGERPRINTS_FILE, overlap_warnings
from foldstack.operations.reports import as_report
from foldstack.operations.serving import LoadedModel, ModelCache
from foldstack.operations.study import ColumnRoles, new_rows
from foldstack.store import Store
from foldstack.tables.names import match_names
from foldstack.tables.table import Table
from foldstack.tables.values import canonical


def evaluate(
    store: Store, cache: ModelCache, request: EvaluateRequest, upload: Upload | None
) -> Report:
    models = list({each.model.id: each for each in map(cache.get, request.models)}.values())
    warnings: list[Notice] = []
    answers = []
    with open_data(store, request.dataset_id, request.rows, upload) as table:
        if table.row_count > (limit := store.settings.max_evaluate_rows):
            raise InvalidInput(
                f"The table has {table.row_count} rows, and one evaluation takes at most {limit} "
                "(FOLDSTACK_MAX_EVALUATE_ROWS)."
            )
        shared = _shared_layout(models, table)
        for loaded in models:
            rows, of_rows = new_rows(table, replace(shared, columns=loaded.model.columns))
            positions = _positions(loaded.model.classes, shared.classes)
            answers.append(_answers(loaded, cache, rows, positions))
            own_code = np.full(rows.classes, -1)
            own_code[positions] = np.arange(len(positions))
            known = joblib.load(loaded.folder.fetch(FINGERPRINTS_FILE))
            as_trained = replace(rows, labels=own_code[rows.labels])
            warnings += of_rows + overlap_warnings(loaded.model.id, known, as_trained)
            if len(positions) < rows.classes:
                warnings.append(_unknown_classes(loaded, shared))
    findings = judge(shared.truth(rows), answers, models[0].model.metric)
    report = as_report("evaluation", shared, len(rows), findings, warnings)
    with store.reports.adding(report):
        return report


def _shared_layout(models: list[LoadedModel], table: Table) -> ColumnRoles:
    """The first model's layout, over the classes of all. Groups count if the table has them."""
    roles = ColumnRoles.of(models[0].model)
    if not all(match_names([roles.target], [each.model.target]) for each in models):
        targets = listed(dict.fromkeys(each.model.target for each in models))
        raise InvalidInput.at("/models", f"The models predict different columns: {targets}.")
    spelling: dict[str, str] = {}
    for each in models:
        spelling = {canonical(label): label for label in each.model.classes} | spelling
    classes = list(dict.fromkeys([*roles.classes, *spelling.values()]))
    has_groups = roles.group_column and match_names([roles.group_column], table.names)
    return replace(
        roles,
        classes=classes,
        positive_class=roles.positive_class if len(classes) == 2 else None,
        group_column=roles.group_column if has_groups else None,
        time_column=None,
    )


def _positions(own: list[str], shared: list[str]) -> np.ndarray:
    keys = [canonical(label) for label in shared]
    return np.array([keys.index(canonical(label)) for label in own])


def _answers(
    loaded: LoadedModel, cache: ModelCache, rows: TrainingData, positions: np.ndarray
) -> StackAnswers:
    scores = loaded.stack.score(rows.matrix, cache.threads)
    placing = np.eye(rows.classes)[positions]
    members = [entry for entry in loaded.model.leaderboard if entry.kind == "member"]
    return StackAnswers(
        loaded.model.id,
        scores.probabilities @ placing,
        positions[loaded.stack.decide(scores.probabilities)],
        {
            name: p @ placing
            for name, p in zip(loaded.stack.member_names, scores.members, strict=True)
        },
        {entry.name: entry.weight for entry in members},
        best_member=members[0].name,
    )


def _unknown_classes(loaded: LoadedModel, shared: ColumnRoles) -> Notice:
    own = {canonical(label) for label in loaded.model.classes}
    unknown = listed(label for label in shared.classes if canonical(label) not in own)
    message = f"{loaded.model.id} has never seen {unknown}, so it gets those rows wrong."
    return Notice(code="unseen_label", message=message, column=shared.target)
