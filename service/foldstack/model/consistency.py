"""Checking that the parts of a model from outside fit together, as those of a trained one do."""

import re
from typing import Any, get_args

import numpy as np
from pydantic import BaseModel, ValidationError

from foldstack.arrays import Targets
from foldstack.data.columns import KINDS
from foldstack.data.columns.encoder import Encoder
from foldstack.data.parsing.values import LARGEST_NUMBER
from foldstack.data.series.layout import Layout
from foldstack.errors import InvalidInput
from foldstack.model.background import MOST_BACKGROUND_ROWS
from foldstack.model.canary import CANARY_ROWS, Canary
from foldstack.model.forecasting.history import History
from foldstack.model.histograms import BINS, MOST_CUTS
from foldstack.model.predictor import Predictor, stack_columns
from foldstack.model.related.specification import MAIN, Feature, OfRows, Relations, Source
from foldstack.model.specification import Specification
from foldstack.model.training_sample import TrainingSample
from foldstack.runtime.graph import check_graph
from foldstack.runtime.stack import StackGraphs
from foldstack.schemas.base import NAME_PATTERN
from foldstack.schemas.models import LONGEST_TEXT
from foldstack.schemas.reports import NAIVE, NO_SKILL, Report
from foldstack.settings import Limits
from foldstack.tasks.forecasting.predicting import ForecastTarget
from foldstack.tasks.multi_target.predicting import JointTarget
from foldstack.tasks.target import Part

_MOST_ROWS = 2**40


class Inconsistent(ValueError):
    pass


def check_description(model: Specification, report: Report, limits: Limits) -> None:
    members, heads = _member_names(model), model.target.heads
    for noun, count, most in (
        ("columns", len(model.columns), limits.max_columns),
        (
            "classes",
            max([len(heads), *(len(each.target.class_names) for each in heads)]),
            limits.max_classes,
        ),
        ("members", len(members), limits.max_members),
    ):
        if count > most:
            raise InvalidInput(
                f"The model has {count} {noun}, and the limit is {most}. Raise "
                f"`FOLDSTACK_MAX_{noun.upper()}` to allow more."
            )
    _require(_can_be_stored(model) and _can_be_stored(report), "a number is out of range")
    names_are_valid = all(re.fullmatch(NAME_PATTERN, name) for name in (model.name, *members))
    _require(names_are_valid, "a name is not valid")
    _check_columns(model)
    _refuse(model.target.why_invalid())
    if isinstance(model.target, ForecastTarget):
        _check_layout(model, model.target.layout)
    _check_scores(model, report)
    names, reports = [part.name for part in model.target.parts], report.targets or {}
    _require(list(model.targets) == list(reports) == names, "its scores do not match its targets")
    for name, own in reports.items():
        _require(not own.targets, "its report is malformed")
        _check_scores(model.of_target(name), own)


def checked_graphs(plain: Any, model: Specification, canary: Canary) -> StackGraphs:
    graphs = StackGraphs.from_plain(plain)
    listed = _member_names(model)
    _require(set(graphs.members) == set(listed), "its base models do not match its leaderboard")

    inputs = len(Encoder(stack_columns(model)[0]).inputs)
    of_a_member, outputs = model.target.widths
    widths = [check_graph(graph, [inputs]) for graph in graphs.members.values()]
    fits = check_graph(graphs.upper, [inputs, *widths]) == outputs and set(widths) == {of_a_member}
    if graphs.known is not None:
        fits &= [check_graph(each, [inputs]) for each in (graphs.known, graphs.gate)] == [
            outputs,
            1,
        ]
    is_known = any(each.rows == "known_groups" for each in model.expected)
    _require(
        graphs.known is not None or not is_known,
        "the part that predicts for known groups is missing",
    )
    _require(fits, "it has the wrong number of outputs for its target")
    shapes = [[len(line) for line in lines] for lines in (canary.rows, canary.outputs)]
    _require(
        shapes == [[inputs] * CANARY_ROWS, [outputs] * CANARY_ROWS],
        "its self-test rows are malformed",
    )
    is_whole = len(canary.example_outputs or canary.outputs[0]) == outputs
    _require(
        is_whole and not np.isinf(canary.encoded.matrix).any(), "its self-test rows are malformed"
    )
    _refuse(model.target.why_impossible(np.array(canary.outputs)))
    return graphs


def checked_sample(plain: Any, predictor: Predictor) -> TrainingSample:
    problem, target = "its training sample is malformed", predictor.target
    monitored, floats, integers = len(predictor.monitored.kinds), np.float64, np.int64
    expected = {
        "background": (floats, (len(predictor.encoder.inputs),)),
        "cuts": (floats, (MOST_CUTS,)),
        "counts": (integers, (BINS,)),
        "outputs": (floats, (predictor.outputs,)),
        "targets": (
            integers if target.class_names else floats,
            (len(target.heads),) * isinstance(target, JointTarget),
        ),
    }
    optional = {"weights": (floats, ()), "follows_time": (integers, ())}
    optional["of_known_groups"] = integers, ()
    _require(isinstance(plain, dict), problem)
    expected |= {name: own for name, own in optional.items() if plain.get(name) is not None}
    _require(plain.keys() - optional.keys() == {*expected, "texts"} - optional.keys(), problem)
    for name, array in ((name, plain[name]) for name in expected):
        is_filled = isinstance(array, np.ndarray) and array.ndim > 0 and array.size > 0
        _require(is_filled and (array.dtype, array.shape[1:]) == expected[name], problem)
    sample = TrainingSample.from_plain(**plain)
    (background, texts), known = sample.background, sample.of_known_groups
    positions = background[:, predictor.encoder.text_inputs]
    weights = np.ones(1) if sample.weights is None else sample.weights
    _require(
        len(background) <= MOST_BACKGROUND_ROWS
        and (sample.weights is None or len(weights) == len(background))
        and bool((weights > 0).all() and np.isclose(weights.sum(), 1))
        and not (np.abs(background) > LARGEST_NUMBER).any()
        and not ((positions < 0) | (positions >= len(texts))).any()
        and all(len(text) <= LONGEST_TEXT for text in texts)
        and (
            sample.follows_time is None or len(sample.follows_time) == len(predictor.encoder.names)
        )
        and (known is None or (len(known) == len(sample.outputs) and set(known) <= {0, 1}))
        and len(sample.cuts) == len(sample.counts) == monitored
        and bool((sample.cuts[:, 1:] >= sample.cuts[:, :-1]).all())
        and bool(((sample.counts >= 0) & (sample.counts < _MOST_ROWS)).all())
        and bool(sample.counts.sum(axis=1).all())
        and len(sample.targets) == len(sample.outputs)
        and all(_are_its_targets(head, sample.targets) for head in target.heads)
        and all(
            _is_whole(part, sample.targets, bool(target.parts)) for part in target.parts_or_whole
        ),
        problem,
    )
    _refuse(predictor.target.why_impossible(sample.outputs))
    return sample


def _are_its_targets(head: Part, targets: Targets) -> bool:
    own, classes = targets[head.targets], len(head.target.class_names)
    are_valid = np.isin(own, range(classes)) if classes else np.abs(own) <= LARGEST_NUMBER
    return bool((are_valid | np.isnan(own)).all())


def _is_whole(part: Part, targets: Targets, may_lack_some: bool) -> bool:
    """Tell whether some row has the target, and no row has only some of its tags."""
    gaps = np.isnan(targets[part.targets]).reshape(len(targets), -1)
    return bool((gaps == gaps[:, :1]).all() and not (gaps.all() if may_lack_some else gaps.any()))


def checked_history(plain: Any, model: Specification) -> History:
    history, target = History.from_plain(**plain), model.target
    is_sound = isinstance(target, ForecastTarget) and history.is_sound(target.layout)
    _require(is_sound, "its history is malformed")
    return history


def _check_layout(model: Specification, layout: Layout) -> None:
    encoder = Encoder(model.all_columns)
    named = [layout.time_column, *layout.covariates, model.target.name]
    _require(
        sorted(named) == sorted(set(encoder.names)) and set(encoder.widths) == {1},
        "its series do not match its columns",
    )


def _check_columns(model: Specification) -> None:
    names = [column.name for column in model.columns]
    _require(len(set(names)) == len(names), "two columns have the same name")
    _require(
        not (np.abs(Encoder(model.columns).bounds) > LARGEST_NUMBER).any(),
        "a column's range is too large",
    )
    if model.related:
        _check_relations(model.related)
    used = Encoder(model.columns).names
    _require(
        bool(used) and list(model.example_row) == used, "its example row does not match its columns"
    )


def _check_relations(relations: Relations) -> None:
    """Check that each table follows its parent, and that each feature finds its columns."""
    bases = {MAIN: MAIN}
    for join in relations.tables:
        parent = join.parent or MAIN
        _require(
            bool(join.on) and parent in bases and join.name not in bases, "its joins are malformed"
        )
        bases[join.name] = bases[parent] if join.is_lookup else join.name
    read = {Source(MAIN, each.name): each for each in relations.columns}
    read |= {
        Source(join.name, each.name): each for join in relations.tables for each in join.columns
    }
    clocks = [Source(join.name, join.time_column) for join in relations.tables if join.time_column]
    clocks += [Source(MAIN, relations.cutoff or "")] if clocks or relations.cutoff else []
    _require(
        all(each.kind in KINDS for each in read.values())
        and all(each in read and relations.is_a_number(each) for each in clocks)
        and all(_is_sound(each, bases, read) for each in relations.features),
        "its features do not match its related tables",
    )


def _is_sound(feature: Feature, bases: dict[str, str], read: dict[Source, Any]) -> bool:
    """A kernel trusts that the columns of one feature have the same rows."""
    base, windows = bases[feature.table], [feature.window, feature.baseline or feature.window]
    own = [each for each in (feature.of, feature.other, feature.where) if each]
    return (
        all(each in read for each in feature.sources)
        and all(bases[each.table] == base for each in own)
        and (not feature.own or bases[feature.own.table] == MAIN)
        and (base == MAIN if feature.aggregate == "value" else base == feature.table != MAIN)
        and bool(feature.of or feature.aggregate in (*get_args(OfRows), "distinct"))
        and all(0 < size < 2**50 for each in windows for size in each if size is not None)
    )


def _check_scores(model: Specification, report: Report) -> None:
    _require(
        model.metric in model.metrics
        and model.built_in_metric in model.target.metrics
        and (not report.monotone_cost or report.monotone_cost.metric in model.metrics)
        and model.custom_metric == report.custom_metric,
        "its metric is unknown",
    )
    weights = (each.class_weights for each in model.leaderboard if each.class_weights)
    _require(
        all(len(each) == len(model.target.class_names) for each in weights),
        "its class weights do not fit its classes",
    )
    members = _member_names(model)
    expected = [(model.id, model.id, "stack"), (f"{model.id}/vote", "vote", "vote")]
    expected += [(f"{model.id}/{name}", name, "member") for name in members]
    expected += [(f"{model.id}/{name}", name, "no_skill") for name in model.no_skill]
    if model.is_forecasting:
        expected += [(f"{model.id}/{name}", name, "no_skill") for name in (NO_SKILL, NAIVE)]
    highest = 1 if model.target.class_names else LARGEST_NUMBER
    _require(
        all(
            len(outputs) == model.target.widths[0] and max(map(abs, outputs)) <= highest
            for outputs in model.no_skill.values()
        ),
        "its baseline predictions are malformed",
    )
    _require(
        bool(members) and len({*members, "vote"}) > len(members),
        "it has no base models, or one with a reserved name",
    )
    for entries in (model.describe().leaderboard, report.entries):
        found = sorted((entry.id, entry.name, entry.kind) for entry in entries)
        _require(found == sorted(expected), "its scores do not match its base models")
        metrics = entries[0].metrics.keys()
        complete = metrics >= {*model.target.metrics.headlines, model.metric}
        _require(
            complete and all(e.metrics.keys() == metrics for e in entries), "a score is missing"
        )
    classes, ids = model.target.class_names, {entry.id for entry in report.entries}
    square = [len(classes)] * len(classes)
    _require(
        (report.kind, report.task, report.classes or []) == ("training", model.target.task, classes)
        and all({each.a, each.b} <= ids for each in report.comparisons)
        and not report.segments
        and all([len(line) for line in e.confusion_matrix] == square for e in report.entries)
        and all(0 <= n < 2**63 for e in report.entries for line in e.confusion_matrix for n in line)
        and all(len(curve.x) == len(curve.y) for e in report.entries for curve in e.curves),
        "its report is malformed",
    )


def _member_names(model: Specification) -> list[str]:
    return [entry.name for entry in model.leaderboard if entry.kind == "member"]


def _can_be_stored(document: BaseModel) -> bool:
    """An infinite number would be written as null, and could then not be read back."""
    try:
        return document.model_validate_json(document.model_dump_json()) == document
    except ValidationError:
        return False


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise Inconsistent(problem)


def _refuse(problem: str | None) -> None:
    _require(problem is None, problem or "")
