"""Checking that the parts of a model from outside fit together, as those of a trained one do."""

import re
from typing import Any, get_args

import numpy as np
from pydantic import BaseModel, ValidationError

from foldstack.columns.encoder import Encoder
from foldstack.contracts.base import NAME_PATTERN
from foldstack.contracts.jobs import Objective
from foldstack.contracts.models import Model
from foldstack.contracts.reports import HEADLINE_METRICS, Entry, Report
from foldstack.errors import InvalidInput
from foldstack.predictor.canary import CANARY_ROWS, TOLERANCE, Canary
from foldstack.runtime.graph import check_graph
from foldstack.runtime.stack import StackGraphs
from foldstack.settings import Limits
from foldstack.tables.values import canonical


class Inconsistent(ValueError):
    pass


def check_description(model: Model, report: Report, limits: Limits) -> None:
    members = _member_names(model.leaderboard)
    for noun, count, most in (
        ("columns", len(model.columns), limits.max_columns),
        ("classes", len(model.classes), limits.max_classes),
        ("members", len(members), limits.max_members),
    ):
        if count > most:
            raise InvalidInput(
                f"The model has {count} {noun}, and the limit is {most} "
                f"(FOLDSTACK_MAX_{noun.upper()})."
            )
    _require(_can_be_stored(model) and _can_be_stored(report), "a number is out of range")
    names_are_valid = all(re.fullmatch(NAME_PATTERN, name) for name in (model.name, *members))
    _require(names_are_valid and model.id == f"{model.name}:{model.version}", "a name is not valid")
    _check_columns(model)
    _check_classes(model)
    _check_scores(model, report)


def checked_graphs(plain: Any, model: Model, canary: Canary) -> StackGraphs:
    try:
        graphs = StackGraphs.from_plain(plain)
    except (LookupError, TypeError):
        raise Inconsistent("its stack is not a list of members and a head") from None
    listed = _member_names(model.leaderboard)
    _require(set(graphs.members) == set(listed), "its members are not its leaderboard's")
    inputs, outputs = len(Encoder(model.columns).inputs), len(model.classes)
    widths = [check_graph(graph, [inputs]) for graph in graphs.members.values()]
    widths.append(check_graph(graphs.upper, [inputs, *widths]))
    _require(set(widths) == {outputs}, "its outputs are not one for each class")
    shapes = [[len(line) for line in lines] for lines in (canary.rows, canary.probabilities)]
    _require(shapes == [[inputs] * CANARY_ROWS, [outputs] * CANARY_ROWS], "its canary is misshapen")
    expected = np.array(canary.probabilities)
    _require(
        -TOLERANCE <= expected.min() <= expected.max() <= 1 + TOLERANCE
        and np.allclose(expected.sum(axis=1), 1)
        and not np.isinf(canary.matrix).any(),
        "its outputs are not probabilities",
    )
    return graphs


def _check_columns(model: Model) -> None:
    names = [column.name for column in model.columns]
    _require(len(set(names)) == len(names), "two columns have one name")
    used = Encoder(model.columns).names
    _require(bool(used) and list(model.example_row) == used, "its columns are not its example's")


def _check_classes(model: Model) -> None:
    keys = {canonical(label) for label in model.classes} - {""}
    _require(len(keys) == len(model.classes) >= 2, "its classes are not distinct")
    if len(keys) == 2:
        valid = model.positive_class in model.classes and 0 <= (model.threshold or 0) <= 1
    else:
        valid = model.positive_class is None and model.threshold is None
    _require(valid, "its positive class or its threshold does not fit its classes")


def _check_scores(model: Model, report: Report) -> None:
    _require(model.metric in get_args(Objective), "its metric is unknown")
    members = _member_names(model.leaderboard)
    expected = [(model.id, model.id, "stack"), (f"{model.id}/vote", "vote", "vote")]
    expected += [(f"{model.id}/{name}", name, "member") for name in members]
    _require(
        bool(members) and len({*members, "vote"}) > len(members), "its members are not distinct"
    )
    for entries in (model.leaderboard, report.entries):
        found = sorted((entry.id, entry.name, entry.kind) for entry in entries)
        _require(found == sorted(expected), "its scores are not those of its members")
        metrics = entries[0].metrics.keys()
        complete = metrics >= {*HEADLINE_METRICS, model.metric}
        _require(
            complete and all(e.metrics.keys() == metrics for e in entries), "a score is absent"
        )
    square = [len(model.classes)] * len(model.classes)
    _require(
        (report.kind, report.classes) == ("training", model.classes)
        and not report.segments
        and all([len(line) for line in e.confusion_matrix] == square for e in report.entries)
        and all(0 <= n < 2**63 for e in report.entries for line in e.confusion_matrix for n in line)
        and all(len(curve.x) == len(curve.y) for e in report.entries for curve in e.curves),
        "its report is misshapen",
    )


def _member_names(entries: list[Entry]) -> list[str]:
    return [entry.name for entry in entries if entry.kind == "member"]


def _can_be_stored(document: BaseModel) -> bool:
    """An infinite number would be written as null, and could then not be read back."""
    try:
        return document.model_validate_json(document.model_dump_json()) == document
    except ValidationError:
        return False


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise Inconsistent(problem)
