"""The one way from a table to a predictor."""

from datetime import UTC, datetime

import numpy as np

from foldstack.columns.encoder import Encoder
from foldstack.contracts.base import Notice, without_repeats
from foldstack.contracts.jobs import TrainRequest
from foldstack.contracts.models import Model
from foldstack.contracts.reports import Entry, Report
from foldstack.evaluation.report import StackAnswers, best_member, judge
from foldstack.evaluation.summary import ranked
from foldstack.labelled.data import sample
from foldstack.labelled.fingerprints import fingerprints
from foldstack.labelled.reading import training_rows
from foldstack.labelled.roles import ColumnRoles, assign_roles
from foldstack.predictor.predictor import Predictor
from foldstack.predictor.trained import Trained
from foldstack.stacking.presets import DEFAULT_TIME_LIMIT
from foldstack.stacking.recipes import make_stack_spec
from foldstack.tables.table import Table
from foldstack.training.context import Context
from foldstack.training.restacking import Parent
from foldstack.training.stack import FittedStack, fit_stack

DEFAULT_NAME = "model"
# More rows than this would only narrow intervals that are already narrow.
_MOST_REPORTED_CELLS = 200_000
_FEWEST_REPORTED_ROWS = 5000
_BULKY_FIELDS = {"confusion_matrix", "per_class", "curves", "error_correlation"}


def train(
    request: TrainRequest, table: Table | None, context: Context, parent: Parent | None = None
) -> Trained:
    """The result is version 1 of its name, and belongs to no store.

    With a parent, the request has inherited from it, and a table adds rows for the combiner.
    """
    spec, seed = make_stack_spec(request.recipe, context.limits.max_members), request.seed or 0
    context.progress(0.01, "reading the data")
    if parent:
        roles = ColumnRoles.of(parent.predictor.model)
        rows, added, warnings = parent.rows(table)
    else:
        assert table is not None
        roles, of_columns = assign_roles(table, request, context.limits)
        rows, of_rows = training_rows(table, roles)
        added, warnings = None, of_columns + of_rows
    roles.task.check_request(request)
    deadline = context.started + (request.time_limit or DEFAULT_TIME_LIMIT)
    ready = parent.reusable_members(spec, seed) if parent else ()
    fitted = fit_stack(rows, spec, request, context.part(0.03, 0.97), deadline, ready, added)

    context.progress(0.98, "writing the report")
    name, metric = request.name or DEFAULT_NAME, request.metric or roles.task.default_metric
    warnings = without_repeats(warnings + fitted.warnings)
    report = _report(f"{name}:1", roles, fitted, metric, warnings)
    all_rows = rows.followed_by(added) if added else rows
    model = Model(
        **roles.described(),
        **fitted.decision.described(),
        id=f"{name}:1",
        name=name,
        version=1,
        created_at=datetime.now(UTC),
        example_row=Encoder(roles.columns).example_row(rows.matrix),
        recipe=fitted.recipe,
        metric=metric,
        seed=seed,
        dataset_id="",
        from_model=request.from_model,
        row_count=len(all_rows),
        leaderboard=[
            Entry(**entry.model_dump(exclude=_BULKY_FIELDS))
            for entry in ranked(report.entries, metric)
        ],
        report_id=report.id,
        warnings=warnings,
    )
    predictor = Predictor(model, fitted.graphs, fitted.canary)
    predictor.check()
    return Trained(predictor, report, fitted.out_of_fold, np.sort(fingerprints(all_rows)))


def _report(
    model_id: str, roles: ColumnRoles, fitted: FittedStack, metric: str, warnings: list[Notice]
) -> Report:
    most = max(_FEWEST_REPORTED_ROWS, _MOST_REPORTED_CELLS // roles.task.outputs)
    shown = sample(fitted.scored.strata, most, 0)
    truth = fitted.scored.take(shown).truth
    members = {name: outputs[shown] for name, outputs in fitted.member_outputs.items()}
    answers = StackAnswers(
        model_id,
        fitted.outputs[shown],
        fitted.choices[shown],
        members,
        dict(fitted.weights),
        best_member(truth, members, metric),
    )
    return judge(truth, [answers], metric).as_report("training", roles, len(shown), warnings)
