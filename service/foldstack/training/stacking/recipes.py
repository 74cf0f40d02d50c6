"""Checking a recipe against its preset and the learners, and writing a fitted one back."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from foldstack.errors import InvalidInput, listed, quoted, suggest
from foldstack.schemas.base import Notice, validated
from foldstack.schemas.jobs import LearningRequest, TrainRequest
from foldstack.schemas.recipes import Estimator, Layer, Member, Recipe
from foldstack.schemas.reports import NAIVE, NO_SKILL, RECENT_AVERAGE
from foldstack.tasks.task import Task
from foldstack.training.learners import LEARNERS, Learner, learner_for
from foldstack.training.learners.base import JOINT
from foldstack.training.learners.blends import Blend
from foldstack.training.learners.by_head import kind_for
from foldstack.training.stacking.fold_fit import MemberSpec
from foldstack.training.stacking.presets import DEFAULT_TIME_LIMIT, DEFAULTS, PRESETS

_RESERVED = ("vote", NO_SKILL, RECENT_AVERAGE, NAIVE)
_GRACE_SECONDS = 20
_CELLS_PER_SECOND_OF_GRACE = 50_000


@dataclass(frozen=True)
class StackSpec:
    """A valid recipe. `members` is None where the preset picks them as time allows."""

    recipe: Recipe
    members: list[MemberSpec] | None
    layers: list[list[MemberSpec]]
    combiner: MemberSpec
    known_members: list[MemberSpec] | None = None

    def has_the_adaptive_top(self, task: Task) -> bool:
        """Return whether the members feed straight into the combiner that the search uses."""
        usual = task.adaptive_combiner.algorithm
        return not self.layers and self.combiner.learner.algorithm == usual

    def resolved(
        self, members: list[MemberSpec], layers: list[list[MemberSpec]], combiner: MemberSpec
    ) -> Recipe:
        return self.recipe.model_copy(
            update={
                "members": [_describe(spec) for spec in members],
                "layers": [Layer(members=[_describe(spec) for spec in each]) for each in layers],
                "combiner": _as_estimator(combiner.learner),
            }
        )


def overlay(base: Recipe, changes: Recipe) -> Recipe:
    return base.model_copy(update={name: value for name, value in changes if value is not None})


def make_stack_spec(
    recipe: Recipe, max_members: int, task: Task | None = None, at: str = "/recipe"
) -> StackSpec:
    """Validate a recipe. Before the table is read there is no task, and all else is checked."""
    preset = recipe.preset if recipe.preset is not None or recipe.members else "auto"
    if preset is not None and preset not in PRESETS:
        message = f"Unknown preset {quoted(preset)}. {suggest(preset, PRESETS, cutoff=0.6)}"
        raise InvalidInput.at(f"{at}/preset", message)
    usual = PRESETS[preset].recipe if preset else DEFAULTS
    recipe = overlay(task.suited_preset(usual) if task else usual, recipe)
    if task and recipe.member_output == "labels" and not task.target.class_names:
        raise InvalidInput.at(
            f"{at}/member_output",
            "Only the base models of a classifier can pass labels to the combiner. Leave "
            "`member_output` unset.",
        )
    assert recipe.combiner is not None

    taken = set(_RESERVED)
    of_known = f"{at}/known_members"
    known = _member_specs(recipe.known_members or [], of_known, set(taken), max_members, task)
    members = _member_specs(recipe.members or [], f"{at}/members", taken, max_members, task)
    layers = [
        _member_specs(layer.members, f"{at}/layers/{number}/members", taken, max_members, task)
        for number, layer in enumerate(recipe.layers or [])
    ]
    combiner = make_member_spec(Member(**dict(recipe.combiner)), task, f"{at}/combiner", "combiner")
    combiner = replace(combiner, name="combiner")
    return StackSpec(recipe, members or None, layers, combiner, known or None)


def _member_specs(
    members: list[Member], at: str, taken: set[str], most: int, task: Task | None
) -> list[MemberSpec]:
    specs = []
    chosen_names = {member.name for member in members}
    for number, member in enumerate(members):
        spec = make_member_spec(member, task, f"{at}/{number}")
        copy = 1
        while member.name is None and (spec.name in taken or spec.name in chosen_names):
            copy += 1
            spec = replace(spec, name=f"{member.algorithm}_{copy}")
        for each in _expanded(spec, f"{at}/{number}") if member.expand else [spec]:
            if each.name in taken:
                message = (
                    f"The name {quoted(each.name)} is taken. Give each base model a different name."
                )
                raise InvalidInput.at(f"{at}/{number}/name", message)
            taken.add(each.name)
            specs.append(each)
        if len(taken) - len(_RESERVED) > most:
            raise InvalidInput.at(
                at,
                f"A stack can have at most {most} base models. Raise `FOLDSTACK_MAX_MEMBERS` to "
                "allow more.",
            )
    return specs


def _expanded(spec: MemberSpec, at: str) -> list[MemberSpec]:
    if (parts := spec.learner.expanded()) is None:
        raise InvalidInput.at(
            f"{at}/expand",
            "Only 'random_forest' and 'extra_trees' can be expanded into their trees. Leave "
            "`expand` unset.",
        )
    return [
        replace(spec, name=f"{spec.name[:58]}_{number}", learner=part)
        for number, part in enumerate(parts, 1)
    ]


def make_member_spec(
    member: Member, task: Task | None, at: str = "", role: str = "member"
) -> MemberSpec:
    learner = _learner(member, role, at, task)
    base = None
    if learner.default_base:
        wrapped = member.base or Estimator(**learner.default_base)
        base = _learner(wrapped, learner.base_role, f"{at}/base", task)
        if base.default_base:
            raise InvalidInput.at(
                f"{at}/base",
                "The estimator inside 'bagging' or 'adaboost' cannot itself wrap another. Choose "
                "another algorithm for `base`.",
            )
    elif member.base:
        raise InvalidInput.at(
            f"{at}/base",
            "Only 'bagging' and 'adaboost' wrap another estimator. Leave `base` unset.",
        )
    if member.rounds and not learner.stops_early:
        raise InvalidInput.at(
            f"{at}/rounds",
            "A number of rounds can be given only for a base model that uses early stopping. "
            "Leave `rounds` unset. Or turn on `early_stopping`, if the algorithm has it.",
        )

    suitable = learner.suitable_preprocessing(base)
    preprocessing = member.preprocessing or (base or learner).preprocessing
    if preprocessing not in suitable:
        raise InvalidInput.at(
            f"{at}/preprocessing",
            f"{quoted(member.algorithm)} cannot take the preprocessing {quoted(preprocessing)}. "
            + suggest(preprocessing, suitable),
        )
    name = member.name or member.algorithm
    return MemberSpec(
        name,
        learner,
        preprocessing,
        base,
        member.max_rows,
        member.rounds,
        member.generate_features,
        member.served_folds,
    )


def _learner(estimator: Estimator, role: str, at: str, task: Task | None) -> Learner:
    name = estimator.algorithm
    kinds = {each: _kind(each, task) for each in LEARNERS} if task else LEARNERS
    suitable = {each: kind for each, kind in kinds.items() if kind and role in kind.roles}
    if name not in suitable:
        if name not in LEARNERS:
            problem = f"Unknown algorithm {quoted(name)}"
        elif task and not kinds[name]:
            problem = f"{quoted(name)} cannot be used for {task.target.task}"
        else:
            problem = f"{quoted(name)} cannot be a {role}"
        raise InvalidInput.at(f"{at}/algorithm", f"{problem}. {suggest(name, suitable)}")
    learner = validated(suitable[name], estimator.params, f"{at}/params")
    if task:
        task.with_loss(learner.own_loss)
    return learner


def _kind(algorithm: str, task: Task) -> type[Learner] | None:
    """Return the learner for the task or, with several heads, one that can be fitted for each."""
    kind = learner_for(algorithm, task.learner_task, task.target.task)
    if kind or task.learner_task not in JOINT:
        return kind
    heads = {head.learner_task: head for head, _ in task.heads}
    kind = learner_for(algorithm, *sorted(heads))
    suits_all = all(kind_for(algorithm, head) for head in heads.values())
    return kind if kind and suits_all and not issubclass(kind, Blend) else None


def _as_estimator(learner: Learner) -> Estimator:
    return Estimator(algorithm=learner.algorithm, params=learner.model_dump())


def _describe(spec: MemberSpec) -> Member:
    return Member(
        **dict(_as_estimator(spec.learner)),
        name=spec.name,
        preprocessing=spec.preprocessing,
        base=spec.base and _as_estimator(spec.base),
        max_rows=spec.max_rows,
        rounds=spec.rounds,
        served_folds=spec.served_folds,
        generate_features=spec.generate_features,
    )


def hard_limit(request: LearningRequest, specs: Sequence[StackSpec], cells: int) -> float | None:
    """Return the seconds after which the job is killed, or None if the request gives no bound."""
    if any(spec.members is not None for spec in specs):
        return request.time_limit
    if not isinstance(request, TrainRequest) or request.from_model:
        return None
    if specs[0].layers or (request.recipe and request.recipe.combiner):
        return None  # Only the members adapt to the time.
    # It keeps its own deadline, so this only ends one that hangs.
    seconds = request.time_limit or DEFAULT_TIME_LIMIT
    return 2 * seconds + _GRACE_SECONDS + cells // _CELLS_PER_SECOND_OF_GRACE


def resampling_warnings(recipe: Recipe, task: Task) -> list[Notice]:
    """Name the learners of a fitted recipe that take no weights."""
    spec = make_stack_spec(recipe, sys.maxsize, task)
    fitted = [*(spec.members or []), *chain(spec.known_members or [], *spec.layers), spec.combiner]
    names = [each.name for each in fitted if not (each.base or each.learner).takes_weights]
    message = (
        "These estimators do not support sample weights, so they are fitted on rows resampled in "
        f"proportion to their weights: {listed(dict.fromkeys(names))}."
    )
    return [Notice(code="weights_by_resampling", message=message)] if names else []
