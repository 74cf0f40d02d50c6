"""The members that `auto` and `fast` start with, in the order `benchmarks.portfolio` learnt."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from foldstack.schemas.recipes import Member
from foldstack.tasks.task import Task
from foldstack.training.learners.base import JOINT
from foldstack.training.preprocessing.size import FoldSize
from foldstack.training.search.candidates import (
    FIRST,
    JOINT_NETWORK,
    JOINT_TERMS,
    LARGE_ROWS,
    STRAIGHT_LINE,
    candidates,
    joint_candidates,
    monotone_candidates,
)
from foldstack.training.stacking.fold_fit import MemberSpec
from foldstack.training.stacking.recipes import make_member_spec

ORDERS = Path(__file__).with_name("orders.json")
FAST = (FIRST, "smooth_network", "linear")
_MANY_SCORES = 10
_TREES_OF_SEVERAL = 3
"""Several heads may have this many times the trees of one."""


def portfolio(preset: str, task: Task, size: FoldSize) -> list[MemberSpec]:
    large = size.rows > LARGE_ROWS
    names = json.loads(ORDERS.read_text())["large" if large else "small"]
    by_name = {member.name: member for member in candidates(large)}
    fast: Sequence[str] = FAST
    if size.is_monotone:
        names = list(by_name := {each.name: each for each in monotone_candidates(large)})
        fast = names[: len(FAST)]
    elif task.learner_task in JOINT:
        names = list(by_name := {e.name: e for e in joint_candidates(large, size.terms > 0)})
        fast = [JOINT_NETWORK, FIRST, JOINT_TERMS if size.terms else "linear"]
    names = fast if preset == "fast" else names
    specs = [sized(by_name[name], task, size) for name in names]
    if not size.quantities:  # Features are generated from numbers.
        specs = [each for each in specs if not each.generate_features]
    # LightGBM grows a tree per class in every round.
    if size.scores >= _MANY_SCORES * min(size.heads, _TREES_OF_SEVERAL):
        first = next(each for each in specs if each.learner.algorithm == "averaged_network")
        specs.sort(key=lambda each: (each.learner.algorithm == "lightgbm", each is not first))
    # Simple members carry over best to other periods and groups.
    if size.is_shifted and "linear" in names:
        specs.insert(1, specs.pop([each.name for each in specs].index("linear")))
    if size.has_lines:
        specs.insert(1, sized(STRAIGHT_LINE, task, size))
    if size.terms:
        specs.sort(key=lambda each: not each.learner.takes_sparse)
    return specs


def sized(member: Member, task: Task, size: FoldSize) -> MemberSpec:
    spec = make_member_spec(task.suited_member(member), task)
    share = min(size.heads, _TREES_OF_SEVERAL) if spec.learner.is_fitted_by_head(task) else 1
    scores = math.ceil(size.scores / share)
    return replace(spec, learner=spec.learner.sized_for(size.rows, scores))
