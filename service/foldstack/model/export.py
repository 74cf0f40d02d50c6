"""Removing from a model everything that could identify a training row."""

from dataclasses import replace

import numpy as np

from foldstack.anonymity import blurred
from foldstack.data.columns.base import ColumnKind
from foldstack.data.columns.encoder import Encoder
from foldstack.data.parsing.values import TRUTH_VALUES
from foldstack.errors import Conflict, listed
from foldstack.model.predictor import Predictor
from foldstack.model.trained import Trained
from foldstack.model.training_sample import TrainingSample
from foldstack.runtime.graph import holds_rows
from foldstack.runtime.stack import StackGraphs
from foldstack.schemas.base import Row, new_id
from foldstack.schemas.models import ModelColumn, is_hashed
from foldstack.schemas.reports import Report


def parts_with_rows(graphs: StackGraphs) -> list[str]:
    """Name the parts of a stack that cannot predict without their training rows."""
    parts = graphs.members | {"combiner": graphs.upper, "known_members": graphs.known or []}
    return [name for name, graph in parts.items() if holds_rows(graph)]


def anonymised(trained: Trained) -> Trained:
    """Return a model that answers and explains alike, but holds no row and no rare value."""
    predictor = trained.predictor
    if parts := parts_with_rows(predictor.stack.graphs):
        raise Conflict(
            f"The file of {predictor.id} would contain training rows, because these parts of the "
            f"model need them to predict: {listed(parts)}. Set `include_training_rows` to export "
            "it anyway. Or train again with `preset` set to `auto`, whose base models keep no "
            "training rows."
        )
    hashed = {
        kind.column.name: _with_hashes(kind, common_categories(predictor, at))
        for at, kind in enumerate(predictor.inputs.kinds)
        if kind.column.categories
    }
    columns = [hashed.get(column.name, column) for column in predictor.spec.columns]
    changes = {"columns": columns, "example_row": _example(predictor, Encoder(columns))}
    spec = predictor.spec.model_copy(update=changes | {"target": predictor.target.anonymised()})
    sample = predictor.sample and _anonymised_sample(predictor)
    private = Predictor(spec, predictor.stack.graphs, predictor.canary, sample)
    return Trained(private, with_blurred_targets(trained.report))


def with_blurred_targets(report: Report) -> Report:
    """Blur the true values that a regression's report plots."""
    report = report.model_copy(deep=True)
    entries = (entry for each in report.with_its_targets() for entry in each.entries)
    for curve in (each for entry in entries for each in entry.curves):
        if curve.kind == "actual":
            curve.y = blurred(np.array(curve.y)).tolist()
    return report


def common_categories(predictor: Predictor, at: int) -> set[int]:
    """Return the positions of the column's categories that many cases are known to share."""
    kind = predictor.inputs.kinds[at]
    if kind.reading.is_key or kind.column.name == predictor.spec.validation.group_column:
        return set()
    if kind.reading.fewest_rows:
        return set(range(len(kind.column.categories or []))) - set(kind.reading.personal)
    # The earlier formats kept every value, and counted only the commonest.
    if predictor.sample and predictor.monitored.kinds[at] == "category":
        return {int(code) for code in predictor.sample.cuts[at] if np.isfinite(code)}
    return set()


def _with_hashes(kind: ColumnKind, shown: set[int]) -> ModelColumn:
    salt = kind.reading.salt or new_id()
    categories = [
        each
        if at in shown or is_hashed(each) or each.lower() in TRUTH_VALUES
        else kind.known.hashed(each, salt)
        for at, each in enumerate(kind.column.categories or [])
    ]
    if categories == kind.column.categories:
        return kind.column
    reading = kind.reading.model_copy(update={"salt": salt})
    return kind.column.model_copy(update={"categories": categories, "reading": reading})


def _example(predictor: Predictor, encoder: Encoder) -> Row:
    """Return an example row that shows neither a hashed value nor an earlier format's median."""
    example = predictor.spec.example_row
    if predictor.sample and predictor.sample.weights is None:
        example = encoder.example_row(predictor.background(False).rows)
    return example | {
        kind.column.name: next(iter(kind.known.shown), None)
        for kind in encoder.kinds
        if kind.reading.salt and example[kind.column.name] not in kind.known.shown
    }


def _anonymised_sample(predictor: Predictor) -> TrainingSample:
    sample, (rows, weights) = predictor.required_sample(), predictor.background(False)
    sample = replace(sample, background=rows, weights=weights)
    targets, outputs = sample.targets.copy(), sample.outputs.copy()
    for head in (each for each in predictor.target.heads if not each.target.class_names):
        own, known = head.targets_of(sample.targets)
        targets[head.targets][known] = blurred(own)
        # Each value moves with its target, so that the errors stay as they are.
        outputs[known, head.outputs[0]] += targets[head.targets][known] - own
    return replace(sample, targets=targets, outputs=outputs)
