"""Everything above level 0: further layers and the combiner, as one graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldstack.errors import TrainingFailed
from foldstack.runtime.compiled import Integers, Matrix
from foldstack.runtime.graph import Graph, Node, Program, flatten, merge, splice
from foldstack.stacking.cross_fit import Fitted, Level
from foldstack.stacking.fitting import Plan
from foldstack.stacking.folds import k_folds
from foldstack.stacking.learners.blends import Blend
from foldstack.stacking.preprocessing.steps import select
from foldstack.stacking.recipes import Blueprint
from foldstack.stacking.rows import InputKind, Rows

_COMBINER_FOLDS = 5


@dataclass
class Head:
    graph: Graph
    """Its inputs are the encoded table and then each member's probabilities."""
    layers: list[list[Plan]]
    combiner: Fitted
    scored: Integers
    """The rows that every level predicted without having been fitted on them."""
    probabilities: Matrix
    """The stack's answer for those rows."""


@dataclass
class _Outputs:
    """One level's outputs: in the graph, on the rows that have them, and on the canary."""

    nodes: list[Node]
    values: list[Matrix]
    canary: list[Matrix]


def fit_head(
    blueprint: Blueprint,
    level: Level,
    members: Sequence[Fitted],
    on_progress: Callable[[float], None] = lambda share: None,
) -> Head:
    table = Node()
    inputs = [Node() for _ in members]
    outputs = _outputs_of(members, inputs, level.canary)
    scored = np.arange(len(level.rows))
    layers = []
    for depth, plans in enumerate([*blueprint.layers, [blueprint.combiner]]):
        is_top = depth == len(blueprint.layers)
        predicted = ~np.isnan(outputs.values[0][:, 0])
        scored, outputs.values = scored[predicted], [each[predicted] for each in outputs.values]
        features, rows, canary = _features(blueprint, plans, outputs, table, level, scored)
        folds = k_folds(rows, min(_COMBINER_FOLDS, blueprint.recipe.folds or 0), level.seed)
        if not folds:
            raise TrainingFailed(
                "Too few rows, groups or distinct times are left to fit and score the combiner. "
                "Send more of them. A holdout and each further layer leave it fewer."
            )
        above = Level(rows, folds, canary, level.seed, level.refit or is_top, level.pool, is_top)
        fitted = above.fit_all([replace(p, member_count=len(outputs.nodes)) for p in plans])
        layers.append([replace(each.plan, member_count=0) for each in fitted])
        outputs = _outputs_of(fitted, [splice(each.graph, [features]) for each in fitted], canary)
        on_progress((depth + 1) / (len(blueprint.layers) + 1))
    predicted = ~np.isnan(outputs.values[0][:, 0])
    graph = flatten(outputs.nodes[0], [table, *inputs])
    return Head(graph, layers[:-1], fitted[0], scored[predicted], outputs.values[0][predicted])


def _outputs_of(fitted: Sequence[Fitted], nodes: list[Node], canary: Matrix) -> _Outputs:
    on_canary = [Program(each.graph)(canary) for each in fitted]
    return _Outputs(nodes, [each.out_of_fold for each in fitted], on_canary)


def _features(
    blueprint: Blueprint,
    plans: list[Plan],
    outputs: _Outputs,
    table: Node,
    level: Level,
    scored: Integers,
) -> tuple[Node, Rows, Matrix]:
    """What the next level sees. The graph that serves it also makes its training rows."""
    classes, learner = level.rows.classes, plans[0].learner
    width = len(outputs.nodes) * classes
    features = merge("join", outputs.nodes)
    if blueprint.recipe.member_output == "labels":
        features = features.then("winners", classes=classes)
    if classes == 2 and not any(plan.learner.needs_whole_vectors for plan in plans):
        # The two probabilities say the same thing, so only the second is passed on.
        features, width = select(features, width, range(1, width, 2)), width // 2
    kinds: list[InputKind] = ["probability"] * width
    rows = level.rows
    if learner.reads_table if isinstance(learner, Blend) else blueprint.recipe.passthrough:
        features, kinds = merge("join", [features, table]), kinds + rows.kinds
    else:
        rows = replace(rows, matrix=rows.matrix[:, :0])
    rows = rows.take(scored)
    program = Program(flatten(features, [table, *outputs.nodes]))
    matrix = program(rows.matrix, *outputs.values)
    return (
        features,
        replace(rows, matrix=matrix, kinds=kinds),
        program(level.canary, *outputs.canary),
    )
