"""Everything above level 0: further layers and the combiner, as one graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldstack.arrays import Encoded, Integers, Matrix
from foldstack.data.columns.base import InputKind
from foldstack.errors import TrainingFailed
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.runtime.graph import Graph, Node, Program, flatten, merge, splice
from foldstack.training.preprocessing.steps import selection
from foldstack.training.stacking.cross_fit import CrossFitter, FittedMember
from foldstack.training.stacking.fold_fit import MemberSpec
from foldstack.training.stacking.recipes import StackSpec
from foldstack.training.validation.folds import Fold, covering_folds, k_folds

_COMBINER_FOLDS = 5


@dataclass
class UpperLayers:
    graph: Graph
    """Its inputs are the encoded table and then each member's outputs."""
    layers: list[list[MemberSpec]]
    combiner: FittedMember
    scored: Integers
    """The rows that every level predicted without having been fitted on them."""
    outputs: Matrix
    """The stack's outputs for those rows."""


@dataclass
class _Outputs:
    """One level's outputs: in the graph, on the rows that have them, and on the canary."""

    nodes: list[Node]
    values: list[Matrix]
    canary: list[Matrix]


def fit_upper_layers(
    stack_spec: StackSpec, fitter: CrossFitter, members: Sequence[FittedMember]
) -> UpperLayers:
    table = Node()
    inputs = [Node() for _ in members]
    outputs = _outputs_of(members, inputs, Encoded(fitter.canary, fitter.rows.texts))
    scored = np.arange(len(fitter.rows))
    layers = []
    for depth, specs in enumerate([*stack_spec.layers, [stack_spec.combiner]]):
        is_top = depth == len(stack_spec.layers)
        predicted = ~np.isnan(sum(each[:, 0] for each in outputs.values))
        scored, outputs.values = scored[predicted], [each[predicted] for each in outputs.values]
        features, rows, canary = _features(stack_spec, specs, outputs, table, fitter, scored)
        folds = upper_folds(stack_spec, rows, fitter.seed)
        if not folds:
            raise TrainingFailed(
                "Too few rows, groups or distinct times are left to fit and score the combiner. "
                "Train on more data. A holdout or extra layers in the recipe leave fewer rows for "
                "the combiner."
            )
        above = CrossFitter(
            rows, folds, canary, fitter.seed, fitter.refit or is_top, fitter.pool, is_top
        )
        fitted = above.fit_all([replace(p, member_count=len(outputs.nodes)) for p in specs])
        layers.append([replace(each.spec, member_count=0) for each in fitted])
        outputs = _outputs_of(
            fitted, [splice(each.graph, [features]) for each in fitted], Encoded(canary, rows.texts)
        )
    predicted = ~np.isnan(outputs.values[0][:, 0])
    graph = flatten(outputs.nodes[0], [table, *inputs])
    return UpperLayers(
        graph, layers[:-1], fitted[0], scored[predicted], outputs.values[0][predicted]
    )


def upper_folds(spec: StackSpec, rows: TrainingData, seed: int) -> list[Fold]:
    # A few weights learn nothing from later rows, and forward folds would leave fewer to score.
    only_weighs = spec.combiner.learner.weighs_members and not spec.layers
    return (covering_folds if only_weighs else k_folds)(
        rows, min(_COMBINER_FOLDS, spec.recipe.folds or 0), seed
    )


def _outputs_of(fitted: Sequence[FittedMember], nodes: list[Node], canary: Encoded) -> _Outputs:
    on_canary = [Program(each.graph).in_blocks(*canary) for each in fitted]
    return _Outputs(nodes, [each.out_of_fold for each in fitted], on_canary)


def _features(
    stack_spec: StackSpec,
    specs: list[MemberSpec],
    outputs: _Outputs,
    table: Node,
    fitter: CrossFitter,
    scored: Integers,
) -> tuple[Node, TrainingData, Matrix]:
    """Build the next level's features. The graph that serves them also makes its training rows."""
    task, learner = fitter.rows.task, specs[0].learner
    width = len(outputs.nodes) * task.outputs
    features = merge("join", outputs.nodes)
    if stack_spec.recipe.member_output == "labels":
        features = features.then("winners", classes=task.outputs)
    if not any(spec.learner.needs_whole_vectors for spec in specs):
        telling = [at for at in range(width) if at % task.outputs in task.telling_outputs]
        features, width = selection(width, telling).after(features), len(telling)
    if not learner.weighs_members:
        features = task.as_features(features, width)
    kinds: list[InputKind] = ["member_output"] * width
    rows = fitter.rows
    if stack_spec.recipe.passthrough if learner.reads_table is None else learner.reads_table:
        features, kinds = merge("join", [features, table]), kinds + rows.kinds
    else:
        rows = rows.without_columns()
    rows = rows.take(scored)
    program = Program(flatten(features, [table, *outputs.nodes]))
    matrix = program(rows.matrix, *outputs.values)
    return (
        features,
        replace(rows, matrix=matrix, kinds=kinds),
        program(fitter.canary, *outputs.canary),
    )
