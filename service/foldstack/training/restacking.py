"""Making a new version from an old one, reusing all that stays the same."""

import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldstack.arrays import row_hashes
from foldstack.data.columns import IGNORED
from foldstack.data.names import match_names
from foldstack.data.parsing.values import canonical
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, listed
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.dataset.fingerprints import overlaps
from foldstack.evaluation.dataset.repeats import with_copies_grouped
from foldstack.evaluation.dataset.roles import ColumnRoles
from foldstack.model.specification import Specification
from foldstack.model.trained import Trained
from foldstack.schemas.base import Document, Notice
from foldstack.schemas.jobs import TrainRequest
from foldstack.schemas.models import Forecasting
from foldstack.schemas.recipes import Recipe
from foldstack.schemas.related import RelatedSource
from foldstack.tasks.choosing import KINDS_OF_TASKS
from foldstack.tasks.multi_target.training import MultiTask
from foldstack.tasks.task import Task
from foldstack.training.related.retraining import check_against
from foldstack.training.stack import FittedStack, member_folds
from foldstack.training.stacking.cross_fit import FittedMember
from foldstack.training.stacking.presets import was_searched
from foldstack.training.stacking.recipes import (
    StackSpec,
    make_member_spec,
    make_stack_spec,
    overlay,
)
from foldstack.training.validation.folds import with_periods

_DECIDES_THE_FITS = {"scheme", "folds", "repeats", "holdout_share", "final_fit"}
_INHERITED = ("target", "task", "positive_class", "group_column", "time_column", "weight_column")
_CONSTRAINTS = ("monotone", "protected")


def inherit(request: TrainRequest, parent: Specification | None) -> TrainRequest:
    """Return the request, with everything that it leaves out taken from the parent."""
    if parent is None:
        if request.refit:
            raise InvalidInput.at(
                "/refit",
                "There is no model to refit. `refit` needs `from_model`, which names the model to "
                "fit again.",
            )
        return request
    shown = parent.describe()
    if request.validation not in (None, parent.validation_mode) and not request.refit:
        raise InvalidInput.at(
            "/validation",
            "The rows can be split differently only if the base models are fitted again. To "
            "change `validation`, set `refit` too.",
        )
    changed = [f for f, own in _inherited(parent).items() if getattr(request, f) not in (None, own)]
    changed += [f for f in _CONSTRAINTS if getattr(request, f) not in ({}, [], getattr(shown, f))]
    for field in changed + [f for f in ("ignore", "column_kinds") if getattr(request, f)]:
        raise InvalidInput.at(
            f"/{field}",
            f"This setting comes from {parent.id}, and a new version made from it cannot change "
            f"it. To change `{field}`, train without `from_model`.",
        )
    check_against(parent, request)
    if shown.forecasting:
        request = _with_the_series(request, parent, shown.forecasting)
    elif request.horizon or request.series_columns or request.known_ahead:
        message = f"{parent.id} does not forecast. To forecast, train without `from_model`."
        raise InvalidInput.at("/from_model", message)
    earlier = parent.recipe.model_copy(deep=True)
    if request.refit:  # On more rows, early stopping must find its rounds again.
        layers = (layer.members for layer in earlier.layers or [])
        for members in (earlier.members, earlier.known_members, *layers):
            for member in members or []:
                member.rounds = None
    if request.recipe.members:
        earlier.known_members = None
    # The time and group columns say later whether they were named or found.
    named = {name: getattr(parent, name) for name in ("time_column", "group_column")}
    named |= {"time_column": shown.forecasting.time_column} if shown.forecasting else {}
    return request.model_copy(
        update={
            **named,
            **{name: getattr(parent, name) for name in _CONSTRAINTS},
            "validation": request.validation or parent.validation_mode,
            "from_model": parent.id,
            "name": request.name or parent.name,
            "metric": request.metric or parent.metric,
            "decision": shown.decision if request.decision is None else request.decision,
            "seed": parent.seed if request.seed is None else request.seed,
            "recipe": request.recipe if request.recipe.preset else overlay(earlier, request.recipe),
        }
    )


def _inherited(parent: Specification) -> Document:
    fields = parent.describe().model_dump(include=set(_INHERITED))
    return fields | {"target": parent.target.names} if parent.target.parts else fields


def _with_the_series(
    request: TrainRequest, parent: Specification, own: Forecasting
) -> TrainRequest:
    """A forecasting model is always fitted anew, on the same series and columns."""
    kept = own.model_dump(include={"horizon", "series_columns", "known_ahead", "gaps"})
    fields = {name: getattr(request, name) or value for name, value in kept.items()}
    kinds = {column.name: column.kind for column in parent.columns}
    fields |= {"target": parent.target.name, "refit": True, "column_kinds": kinds}
    is_as_found = was_searched(parent.recipe) and request.recipe == Recipe()
    fields |= {"recipe": Recipe(preset=parent.recipe.preset)} if is_as_found else {}
    return request.model_copy(update=fields)


def with_the_parents_columns(
    request: TrainRequest, parent: Specification, table: Table
) -> TrainRequest:
    """Give a refit the same columns and kinds, so that callers need not change."""
    present = match_names([*parent.target.names, *(c.name for c in parent.columns)], table.names)
    kinds = {column.name: column.kind for column in parent.columns if column.name in present}
    known = set(present.values())
    kinds |= {part.name: KINDS_OF_TASKS[part.target.task] for part in parent.target.parts}
    fields = _inherited(parent)
    fields["monotone"] = {name: way for name, way in parent.monotone.items() if name in present}
    fields["protected"] = [name for name in parent.protected if name in present]
    if fields["positive_class"] and len(table.cells(parent.target.name).tally()) > 2:
        fields |= {"positive_class": None}
    fields["related"] = (
        [RelatedSource(name=j.name) for j in parent.related.tables] if parent.related else []
    )
    fields["column_kinds"] = kinds | {name: IGNORED for name in table.names if name not in known}
    return request.model_copy(update=fields)


def with_the_parents_positives(task: Task, parent: Specification) -> Task:
    """Keep the positive class of each of several targets, which one request cannot name."""
    if not task.parts:
        return task
    tasks = []
    for (own, _), earlier in zip(task.parts, parent.target.parts, strict=True):
        if (
            positive := earlier.target.described().get("positive_class")
        ) and own.target.positive_class:
            spelling = {canonical(label): label for label in own.target.class_names}
            positive = spelling.get(canonical(positive), own.target.positive_class)
            own = replace(own, target=replace(own.target, positive_class=positive))
        tasks.append(own)
    return MultiTask.of_each(tasks)


def new_rows_notes(parent: Specification, row_count: int, is_a_refit: bool) -> list[Notice]:
    """Say what has learnt from the rows that the parent did not have."""
    if (count := row_count - parent.row_count) <= 0:
        return []
    message = (
        f"The whole model was fitted again, on the rows of {parent.id} and {count:,} new ones."
        if is_a_refit
        else (
            f"Only the combiner has learnt from the {count:,} new rows. To fit the base models on "
            "them too, turn on `refit`."
        )
    )
    return [Notice(code="new_rows", message=message, count=count)]


def refit_warnings(
    parent: Specification, roles: ColumnRoles, of_reading: list[Notice]
) -> list[Notice]:
    unused = {column.name for column in roles.columns if column.kind == IGNORED}
    warnings = [w for w in of_reading if w.code != "absent_column" or w.column not in unused]
    for old, now in zip(
        parent.target.parts_or_whole, roles.task.target.parts_or_whole, strict=True
    ):
        known = set(map(canonical, classes := old.target.answer_names))
        if new := [c for c in now.target.answer_names if canonical(c) not in known]:
            message = (
                f"The new rows add the classes {listed(new)}, beside {listed(classes)}. If they "
                "are the same classes spelt differently, correct the labels and train again."
            )
            warnings.append(Notice(code="new_classes", message=message, column=now.name))
    if added := sorted(unused - {column.name for column in parent.columns}):
        message = (
            f"The new columns {listed(added)} are ignored, because {parent.id} did not have them. "
            "To use them, train without `from_model`."
        )
        warnings.append(Notice(code="new_columns", message=message, count=len(added)))
    return warnings


def with_unseen_rows(rows: TrainingData, added: TrainingData) -> tuple[TrainingData, list[Notice]]:
    """Append those added rows that are really new to the members, and warn of the rest."""
    if added.groups is None:  # The members' own groups are then copies, which are found anew.
        rows = replace(rows, groups=None)
    together, _ = with_copies_grouped(replace(rows, copies=None).followed_by(added))
    seen = np.zeros(len(together), bool)
    hashes = row_hashes(together.matrix, together.target_hashes)
    if overlaps(hashes[: len(rows)], hashes[len(rows) :]):
        seen |= np.isin(hashes, hashes[: len(rows)])
    if together.groups is not None:
        seen |= np.isin(together.groups, together.groups[: len(rows)])
    if together.times is not None:
        seen |= together.times <= together.times[: len(rows)].max()
    seen[: len(rows)] = False
    message = (
        f"{seen.sum()} of the {len(added)} added rows are left out. They repeat training rows, "
        "share a group with them or are not later in time, so the base models would score too well "
        "on them. To learn from all the rows, turn on `refit`."
    )
    warnings = [Notice(code="rows_left_out", message=message, count=int(seen.sum()))]
    return together.take(np.flatnonzero(~seen)), warnings if seen.any() else []


def reusable_members(
    parent: Trained, spec: StackSpec, seed: int, row_count: int
) -> list[FittedMember]:
    model, graphs = parent.predictor.spec, parent.predictor.stack.graphs.members
    old, new = (each.recipe.model_dump(include=_DECIDES_THE_FITS) for each in (model, spec))
    if old != new or seed != model.seed or parent.out_of_fold is None:
        return []
    earlier = [make_member_spec(member, model.task()) for member in model.recipe.members or []]
    reused = []
    for member in spec.members or []:
        for twin in earlier:
            if replace(member, name=twin.name, rounds=member.rounds or twin.rounds) == twin:
                fit = graphs[twin.name], parent.out_of_fold.members[twin.name][:row_count]
                reused.append(FittedMember(replace(twin, name=member.name), *fit))
                break
    return reused


def unchanged_stack(
    parent: Trained, spec: StackSpec, seed: int, all_rows: TrainingData
) -> FittedStack | None:
    """Return the parent's stack if the request changes nothing in it, and otherwise None."""
    predictor, model, kept = parent.predictor, parent.predictor.spec, parent.out_of_fold
    if kept is None or kept.stack is None or len(kept.stack) != len(all_rows):
        return None
    earlier = make_stack_spec(model.recipe, sys.maxsize, all_rows.task)
    ours, theirs = (
        each.resolved(each.members or [], each.layers, each.combiner).model_dump(exclude={"preset"})
        for each in (spec, earlier)
    )
    if ours != theirs or seed != model.seed:
        return None
    return FittedStack(
        predictor.stack.graphs,
        model.recipe,
        predictor.canary.model_copy(update={"example_outputs": None}),
        with_periods(all_rows, member_folds(model.recipe, all_rows, seed)),
        kept.stack,
        kept.members,
        {entry.name: entry.weight for entry in model.leaderboard},
        [],
        kept.known,
    )


def selection_warnings(parent: Specification, reused: Sequence[FittedMember]) -> list[Notice]:
    """Warn that, unlike the parent's score, this one cannot allow for the choice of members."""
    if not (reused and was_searched(parent.recipe)):
        return []
    message = (
        "The scores on this leaderboard are slightly optimistic, because the base models were "
        "selected on these same rows. To see whether this version is better than the one it came "
        "from, evaluate both on new rows."
    )
    return [Notice(code="members_chosen_on_these_rows", message=message)]
