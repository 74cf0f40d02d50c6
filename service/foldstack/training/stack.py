"""Fitting a stack from labelled rows and a validated recipe."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldstack.arrays import Integers, Matrix
from foldstack.errors import InvalidInput, quoted
from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.model.canary import CANARY_ROWS, Canary, with_awkward_rows
from foldstack.runtime.graph import Graph, Node, Program, flatten, splice
from foldstack.runtime.stack import StackGraphs
from foldstack.schemas.base import Notice
from foldstack.schemas.recipes import Recipe
from foldstack.tasks.target import Part
from foldstack.tasks.task import Task
from foldstack.training.context import Context
from foldstack.training.preprocessing.extrapolation import Extrapolation
from foldstack.training.preprocessing.steps import selection
from foldstack.training.search.budget import with_scheme
from foldstack.training.search.planner import Planner
from foldstack.training.search.pruning import fit_pruned
from foldstack.training.stacking.cross_fit import CrossFitter, FittedMember
from foldstack.training.stacking.presets import was_searched
from foldstack.training.stacking.recipes import StackSpec
from foldstack.training.stacking.spread import with_spread
from foldstack.training.stacking.upper_layers import UpperLayers, fit_upper_layers
from foldstack.training.validation.folds import (
    Fold,
    holdout,
    k_folds,
    of_known_groups,
    with_periods,
)

_ROWS_FOR_INFLUENCE = 2000
_SHARE_OF_THE_MEMBERS = 0.95
_SEEDS_APART = 1_000_003
# Scoring more would take a search's time from fitting, and tell the combiner nothing new.
_FEWEST_SCORED_ROWS, _MOST_SCORED_ROWS = 2, 1_000_000


@dataclass
class FittedStack:
    graphs: StackGraphs
    recipe: Recipe
    canary: Canary
    rows: TrainingData
    """The members' rows, and then any that were added for the upper layers."""
    outputs: Matrix
    """The stack's out-of-fold outputs for those rows, with NaN where a row has none."""
    member_outputs: dict[str, Matrix]
    weights: dict[str, float | None]
    warnings: list[Notice]
    known_outputs: Matrix | None = None
    """The same as `outputs`, of the stack for known rows if there is one."""

    @property
    def scored(self) -> Integers:
        return np.flatnonzero(~np.isnan(self.outputs[:, 0]))

    @property
    def serves_known_groups(self) -> bool:
        """Whether it has a second stack that is for known groups, and not for the known period."""
        return self.known_outputs is not None and self.rows.key is not None

    @property
    def scored_rows(self) -> TrainingData:
        return self.rows.without_columns().take(self.scored)

    def of_part(self, task: Task, part: Part) -> "FittedStack":
        """Return the stack as one for a single target, on the rows that have that target."""
        if task is self.rows.task:
            return self
        (rows, known), graphs = self.rows.of_part(task, part), self.graphs
        chosen = selection(self.outputs.shape[1], part.outputs)

        def narrowed(graph: Graph, count: int) -> Graph:
            inputs = [Node() for _ in range(count)]
            return flatten(chosen.after(splice(graph, inputs)), inputs)

        def own(outputs: Matrix) -> Matrix:
            return part.outputs_of(outputs)[known]

        return replace(
            self,
            graphs=replace(
                graphs,
                upper=narrowed(graphs.upper, 1 + len(graphs.members)),
                known=graphs.known and narrowed(graphs.known, 1),
            ),
            rows=rows,
            outputs=own(self.outputs),
            member_outputs={name: own(each) for name, each in self.member_outputs.items()},
            known_outputs=None if self.known_outputs is None else own(self.known_outputs),
        )


def fit_stack(
    rows: TrainingData,
    spec: StackSpec,
    seed: int,
    context: Context,
    deadline: float = math.inf,
    ready: Sequence[FittedMember] = (),
    all_rows: TrainingData | None = None,
) -> FittedStack:
    """Fit the members and the upper layers. Only the adaptive presets keep to the deadline.

    `ready` members were fitted earlier on these rows and folds. `all_rows` has them and then more,
    which no member has seen, for the upper layers alone.
    """
    spec = with_scheme(spec, rows, deadline - time.monotonic(), context.pool.width, seed)
    folds, refit = member_folds(spec.recipe, rows, seed), spec.recipe.final_fit == "refit"
    rows = with_periods(rows, folds)
    fitter = CrossFitter(rows, folds, canary_rows(rows), seed, refit, context.pool)
    if was_searched(spec.recipe):
        fitter.extrapolations = Extrapolation.for_each(rows, folds)
    members, warnings = _members(
        spec, fitter, context.part(0, _SHARE_OF_THE_MEMBERS), deadline, ready
    )

    context.progress(_SHARE_OF_THE_MEMBERS, "fitting the combiner")
    if all_rows is not None and len(all_rows) > len(rows):
        members = [_extended(member, all_rows, len(rows)) for member in members]
        fitter = replace(fitter, rows=with_periods(all_rows, folds))
    return with_upper_layers(spec, fitter, members, warnings)


def with_upper_layers(
    spec: StackSpec,
    fitter: CrossFitter,
    members: list[FittedMember],
    warnings: list[Notice],
    weighs_errors: bool = True,
) -> FittedStack:
    """Without `weighs_errors`, the spread is learnt from all rows alike."""
    if spec.members is None:
        members, upper = fit_pruned(spec, fitter, members)
    else:
        upper = fit_upper_layers(spec, fitter, members)
    weights = _member_weights(fitter, members, upper)
    rows = fitter.rows if weighs_errors else replace(fitter.rows, weights=None)
    upper = with_spread(upper, replace(fitter, rows=rows), members)
    outputs = np.full((len(fitter.rows), upper.outputs.shape[1]), np.nan)
    outputs[upper.scored] = upper.outputs
    specs = [member.spec for member in members]

    assert upper.combiner.canary_outputs is not None
    return FittedStack(
        graphs=StackGraphs({each.spec.name: each.graph for each in members}, upper.graph),
        recipe=spec.resolved(specs, upper.layers, upper.combiner.spec),
        canary=Canary.of(fitter.rows.encoded(fitter.canary), upper.combiner.canary_outputs),
        rows=fitter.rows,
        outputs=outputs,
        member_outputs={each.spec.name: each.out_of_fold for each in members},
        weights=weights,
        warnings=warnings,
    )


def _members(
    spec: StackSpec,
    fitter: CrossFitter,
    context: Context,
    deadline: float,
    ready: Sequence[FittedMember],
) -> tuple[list[FittedMember], list[Notice]]:
    if spec.members is None:
        planner = Planner(spec, replace(fitter, refit=False), deadline, context.is_awaited)
        planner.run(context.progress)
        return planner.members, planner.warnings
    by_name = {each.spec.name: each for each in ready}
    new = [member for member in spec.members if member.name not in by_name]
    context.progress(0, "fitting the base models")
    fitted = fitter.fit_all(new, lambda share: context.progress(share, "fitting the base models"))
    by_name |= {each.spec.name: each for each in fitted}
    return [by_name[member.name] for member in spec.members], []


def member_folds(recipe: Recipe, rows: TrainingData, seed: int) -> list[Fold]:
    if recipe.scheme == "holdout":
        folds = holdout(rows, recipe.holdout_share or 0, seed)
    else:
        repeats = range((recipe.repeats or 1) if rows.times is None else 1)
        seeds = [(seed + repeat * _SEEDS_APART) % 2**32 for repeat in repeats]
        folds = [fold for each in seeds for fold in k_folds(rows, recipe.folds or 0, each)]
    if not folds:
        raise InvalidInput(
            "The rows cannot be split into training and validation rows, because there are too "
            "few rows, groups or distinct times. Check that `group_column` has several groups. "
            "Check that `time_column` has several distinct times."
        )
    if rows.key is not None and rows.entities is None:
        folds = of_known_groups(rows, folds)
    for _, part in rows.task.parts:
        held = np.unique(np.concatenate([fold.held for fold in folds]))
        if len(part.targets_of(rows.targets[held])[1]) < _FEWEST_SCORED_ROWS:
            message = (
                f"The target {quoted(part.name)} has a value in too few of the rows that "
                "validation scores, which in time order are the later ones. Take it out of "
                "`target`."
            )
            raise InvalidInput.at("/target", message)
    if not was_searched(recipe):
        return folds
    most = _MOST_SCORED_ROWS // len(folds)
    return [Fold(fit, held[sample(rows.strata[held], most, seed)]) for fit, held in folds]


def canary_rows(rows: TrainingData) -> Matrix:
    some = rows.matrix[np.linspace(0, len(rows) - 1, CANARY_ROWS).astype(int)]
    return with_awkward_rows(some, rows.columns_of("category"))


def _extended(member: FittedMember, rows: TrainingData, first: int) -> FittedMember:
    outputs = Program(member.graph).in_blocks(rows.matrix[first:], rows.texts)
    return replace(member, out_of_fold=np.vstack([member.out_of_fold, outputs]))


def _member_weights(
    fitter: CrossFitter, members: list[FittedMember], upper: UpperLayers
) -> dict[str, float | None]:
    """Return the combiner's weights, or else the effect of replacing each member by its mean."""
    weights = None if upper.layers else upper.combiner.member_weights
    if weights is None:
        chosen = upper.scored[sample(fitter.rows.strata[upper.scored], _ROWS_FOR_INFLUENCE, 0)]
        program = partial(Program(upper.graph), texts=fitter.rows.texts)
        table = fitter.rows.matrix[chosen]
        outputs = [each.out_of_fold[chosen] for each in members]
        answer = program(table, *outputs)
        weights = np.empty(len(members))
        for at, output in enumerate(outputs):
            silent = np.zeros_like(output) + output.mean(axis=0)
            changed = program(table, *outputs[:at], silent, *outputs[at + 1 :])
            weights[at] = np.abs(changed - answer).mean()
    shares = weights / (weights.sum() or 1)
    return {each.spec.name: float(share) for each, share in zip(members, shares, strict=True)}
