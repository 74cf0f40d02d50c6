"""Which recipes can keep monotone constraints, and what the constraints cost in score.

A sum with non-negative weights of monotone members is monotone, and so is a rising link of it.
"""

from dataclasses import replace

import numpy as np

from foldstack.errors import InvalidInput, listed, quoted
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.entries import Answers
from foldstack.evaluation.paired import ALPHA
from foldstack.evaluation.report import paired_test
from foldstack.schemas.jobs import TrainRequest
from foldstack.schemas.reports import MonotoneCost
from foldstack.tasks.choosing import DEFAULT_TASK
from foldstack.tasks.task import Task
from foldstack.training.context import Context
from foldstack.training.learners import LEARNERS
from foldstack.training.scoring import reported
from foldstack.training.stack import FittedStack, fit_stack
from foldstack.training.stacking.fold_fit import MemberSpec
from foldstack.training.stacking.recipes import StackSpec, make_stack_spec

SHARE_OF_THE_TIME = 0.65
"""The rest of the time limit goes to the stack without constraints that it is compared with."""
_DRAWS = 300
_STAGE = "measuring what the constraints cost"


def stack_spec_for(request: TrainRequest, most_members: int, task: Task | None = None) -> StackSpec:
    """Validate the request's recipe, and refuse one that cannot keep its constraints."""
    recipe = request.recipe
    if not request.monotone:
        return make_stack_spec(recipe, most_members, task)
    combiner = recipe.combiner or (task or DEFAULT_TASK).adaptive_combiner
    spec = make_stack_spec(recipe.model_copy(update={"combiner": combiner}), most_members, task)
    if spec.layers:
        message = "A stack with further layers cannot keep monotone constraints. Remove `layers`."
        raise InvalidInput.at("/recipe/layers", message)
    for member in (*(spec.members or []), *(spec.known_members or [])):
        _require_monotone(member, "member", "members")
    _require_monotone(spec.combiner, "combiner", "combiner")
    return spec


def _require_monotone(spec: MemberSpec, role: str, field: str) -> None:
    # As combiners, trees and linear models would be free to give a member a negative weight.
    able = [
        name
        for name, kind in sorted(LEARNERS.items())
        if kind.keeps_monotone and kind.weighs_members == (role == "combiner")
    ]
    if (algorithm := spec.learner.algorithm) not in able:
        message = (
            f"The algorithm {quoted(algorithm)} cannot keep monotone constraints. Choose the "
            f"`{field}` from {listed(able)}. Or set `preset` to `auto` or `fast`."
        )
        raise InvalidInput.at(f"/recipe/{field}", message)


def cost_of(
    request: TrainRequest,
    fitted: FittedStack,
    rows: TrainingData,
    spec: StackSpec,
    context: Context,
    deadline: float,
) -> MonotoneCost | None:
    """Fit the same recipe without the constraints, and compare the two out of fold."""
    # It is never served, so no member is refitted. Nor do the constrained members' rounds suit it.
    recipe = fitted.recipe.model_copy(update={"final_fit": "average_folds"})
    members = spec.members and [replace(member, rounds=None) for member in spec.members]
    free = fit_stack(
        replace(rows.without_key(), monotone={}),
        replace(spec, recipe=recipe, members=members),
        request.seed or 0,
        replace(context, progress=lambda share, _: context.progress(share, _STAGE)),
        deadline,
    )
    shown = np.intersect1d(reported(fitted), free.scored)
    truth, task = fitted.rows.without_columns().take(shown).held_out_truth, rows.task
    resamples = truth.resampled(_DRAWS)
    own, other = (
        Answers.of(task.target, each.outputs[shown, : task.outputs]).against(truth, resamples)
        for each in (fitted, free)
    )
    # No threshold or interval has been fitted yet, so a metric that needs one gives way.
    for metric in (task.metrics[task.metric_of(request)], task.metrics.default):
        is_usable = not (metric.scores_labels or metric.is_degenerate or metric is task.custom)
        if is_usable and (test := paired_test(own, other, metric.name)):
            return MonotoneCost(
                metric=metric.name,
                constrained=metric.of(own)[0],
                unconstrained=metric.of(other)[0],
                interval=test.get("interval"),
                significant=(p_value := test.get("p_value")) is not None and p_value < ALPHA,
            )
    return None
