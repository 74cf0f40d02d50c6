"""The task of regression. Targets need no encoding, and a member has one output."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from foldstack.anonymity import rounded_up
from foldstack.arrays import Choices, Integers, Mask, Matrix, Targets, Vector
from foldstack.data.cells import Cells
from foldstack.errors import InvalidInput, quoted
from foldstack.runtime.graph import Node
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.schemas.models import TargetSummary
from foldstack.schemas.recipes import Estimator, Member
from foldstack.settings import Limits
from foldstack.tasks.losses import Loss
from foldstack.tasks.metrics import Answered, Metric, Truth
from foldstack.tasks.regression import target
from foldstack.tasks.regression.intervals import error_quantiles, usual_reach
from foldstack.tasks.regression.losses import (
    AbsoluteLoss,
    Linear,
    Logarithmic,
    SquaredLoss,
    TweedieLoss,
)
from foldstack.tasks.regression.metrics import are_covered, interval_scores
from foldstack.tasks.regression.objectives import OBJECTIVES, Objective
from foldstack.tasks.regression.predicting import RegressionTarget
from foldstack.tasks.regression.truth import RegressionTruth
from foldstack.tasks.task import GroupMeasures, Task

_POWERS = {"poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}

_CEILING_OVER_THE_HIGHEST = 2
# The deviation over the mean, from which a target that is never negative has a long tail.
_VARIATION_OF_A_SKEWED_TARGET = 0.35
# Errors of exactly zero would make a spread of zero, which no new row could keep to.
_LEAST_ERROR_OF_THE_USUAL, _LEAST_ERROR_OF_THE_SCALE = 0.01, 1e-12
_SPREAD = Member(
    name="spread",
    algorithm="symmetric_boosting",
    max_rows=30_000,
    params={
        "n_estimators": 120,
        "learning_rate": 0.1,
        "max_depth": 4,
        "max_bin": 32,
        "reg_lambda": 30,
    },
)


@dataclass(frozen=True)
class Regression(Task):
    adaptive_combiner = Estimator(
        algorithm="nnls", params={"shrinkage": 40, "keep_mean": True, "keep_sign": True}
    )
    follows_trends = True
    spread_member = _SPREAD

    target: RegressionTarget
    metric: str = "rmse"
    """The one of the `OBJECTIVES` that it is fitted for."""
    member_loss: str | None = field(default=None, repr=False)

    @classmethod
    def recognise(
        cls, name: str, cells: Cells, request: LearningRequest, limits: Limits
    ) -> tuple[Self, list[Notice]]:
        summary, warnings = target.describe_target(name, cells)
        return cls(RegressionTarget(name, summary)), warnings

    @classmethod
    def of(cls, target: Any, metric: str) -> Self:
        stand_in = target.metrics.stand_in_for(metric)
        return cls(target, stand_in) if stand_in in OBJECTIVES else cls(target)

    def judged_by(self, custom: Metric) -> Self:
        return replace(self, custom=custom, metric=custom.stand_in or self.metric)

    @property
    def summary(self) -> TargetSummary:
        return self.target.summary

    def for_request(self, request: LearningRequest) -> Self:
        name, metric = quoted(self.summary.column.name), self.metric_of(request)
        if request.positive_class or (request.decision and request.decision.constraints):
            option = "positive_class" if request.positive_class else "decision"
            noun = "positive class" if request.positive_class else "decision rule"
            message = (
                f"A {noun} is only for two classes, and the target {name} is predicted by "
                f"regression. Leave `{option}` unset. If its values are classes, set `task` to "
                "`classification`."
            )
            raise InvalidInput.at(f"/{option}", message)
        suited = self.of(self.target, metric)
        if (shift := suited.objective.log_shift) is not None:
            self._require_no_negatives(
                f"The metric {quoted(metric)}", "/metric", allows_zero=shift > 0
            )
        return suited

    def with_loss(self, name: str | None) -> Self:
        if name in _POWERS:
            self._require_no_negatives(f"The loss {quoted(name)}", "/recipe", name != "gamma")
        return replace(self, member_loss=name)

    def _require_no_negatives(self, subject: str, at: str, allows_zero: bool) -> None:
        if (lowest := self.summary.lowest) < 0 or not (lowest or allows_zero):
            needed = "never negative" if allows_zero else "always above 0"
            message = (
                f"{subject} needs a target that is {needed}, and this target's lowest value is "
                f"{lowest:g}."
            )
            raise InvalidInput.at(at, message)

    def encode(self, name: str, cells: Cells) -> tuple[Targets, Mask, list[Notice]]:
        targets, warnings = target.read_targets(
            self.summary.column, cells, self.summary.placeholder
        )
        return targets, ~np.isnan(targets), warnings

    @property
    def objective(self) -> Objective:
        return OBJECTIVES[self.metric]

    @property
    def is_skewed(self) -> bool:
        own = self.summary
        return own.lowest >= 0 and own.deviation > _VARIATION_OF_A_SKEWED_TARGET * own.mean

    @property
    def standard_scale(self) -> Linear:
        return Linear(self.summary.mean, self.summary.deviation)

    @cached_property
    def loss(self) -> Loss:
        def logarithmic(shift: float) -> Logarithmic:
            ceiling = rounded_up(_CEILING_OVER_THE_HIGHEST * self.summary.highest)
            return Logarithmic(self.summary.mean + shift, shift, ceiling)

        if power := _POWERS.get(self.member_loss or ""):
            return TweedieLoss(logarithmic(0), power)
        shift, chosen = self.objective.log_shift, self.member_loss
        is_squared = chosen == "squared_error" if chosen else self.objective.is_squared
        scale = self.standard_scale if shift is None else logarithmic(shift)
        return SquaredLoss(scale) if is_squared else AbsoluteLoss(scale)

    def loss_of(self, outputs: Matrix, targets: Targets, weights: Vector | None) -> float:
        unit = 1 if self.objective.steepness else self.summary.deviation
        return self.objective.of(outputs[:, 0], targets, weights) / unit

    def row_losses(self, metric: str, answered: Answered) -> tuple[str, Vector]:
        if not (objective := OBJECTIVES.get(self.metrics.stand_in_for(metric))):
            return "interval score", interval_scores(answered)
        with np.errstate(divide="ignore", invalid="ignore"):
            errors = objective.errors(answered.choices[:, 0], answered.truth.labels)
        return objective.spoken, errors**2 if objective.is_squared else np.abs(errors)

    def group_measures(self, outputs: Matrix, choices: Choices, targets: Targets) -> GroupMeasures:
        measures = super().group_measures(outputs, choices, targets)[None]
        return {None: measures | {"coverage": are_covered(targets, choices).astype(np.float64)}}

    def as_features(self, outputs: Node, width: int) -> Node:
        mean, deviation = self.summary.mean, self.summary.deviation
        return outputs.dense(np.eye(width) / deviation, -mean / deviation)

    def of_errors(self, outputs: Matrix, targets: Targets) -> tuple[Task, Targets]:
        sizes = np.abs(outputs[:, 0] - targets)
        sizes += _LEAST_ERROR_OF_THE_USUAL * sizes.mean()
        sizes += _LEAST_ERROR_OF_THE_SCALE * (abs(self.summary.mean) + self.summary.deviation)
        return _Spread(self._target_of(sizes)), sizes

    def reach(self, outputs: Matrix, truth: Truth) -> float:
        return usual_reach(outputs, truth)

    def _target_of(self, values: Targets) -> RegressionTarget:
        return RegressionTarget(self.target.name, target.summary_of(self.summary.column, values))

    def narrowed(self, targets: Targets) -> tuple[Self, Targets, Integers]:
        return replace(self, target=self._target_of(targets)), targets, np.arange(1)

    def coarsened(self, targets: Targets, most_outputs: int) -> tuple[Self, Targets]:
        """Compress a long tail, since its few rows would decide everything."""
        return replace(self, metric="rmse", member_loss=None).narrowed(self._tamed(targets))[:2]

    def signals(self, targets: Targets, most: int) -> list[Vector]:
        return [targets, self._tamed(targets)] if self.is_skewed else [targets]

    def _tamed(self, targets: Targets) -> Vector:
        return np.arcsinh(10 * targets / self.summary.mean) if self.is_skewed else targets

    def suited_member(self, member: Member) -> Member:
        suited = super().suited_member(member)
        has_a_tail = self.is_skewed and self.objective.aims_at_the_mean
        return suited.model_copy(update={"params": member.params}) if has_a_tail else suited

    def learns_its_decision(self, request: LearningRequest, width: int) -> bool:
        return width > self.outputs

    def fit_decision(
        self, request: LearningRequest, outputs: Matrix, truth: Truth
    ) -> tuple[RegressionTarget, list[Notice]]:
        if not self.learns_its_decision(request, outputs.shape[1]):
            return self.target, []
        decision = replace(self.target, quantiles=error_quantiles(outputs, truth))
        return decision, decision.warnings()

    def truth(
        self, targets: Targets, groups: Integers | None, weights: Vector | None
    ) -> RegressionTruth:
        return RegressionTruth(targets, groups=groups, weights=weights)


class _Spread(Regression):
    """The task of predicting the size of a stack's errors."""

    def with_loss(self, name: str | None) -> Self:
        return super().with_loss("gamma")

    def loss_of(self, outputs: Matrix, targets: Targets, weights: Vector | None) -> float:
        """Use the Laplace likelihood, so that small spreads count as much as large ones."""
        spreads = outputs[:, 0]
        surprises = targets / spreads - 1 + np.log(spreads / self.summary.mean)
        return float(np.exp(min(np.average(surprises, weights=weights), 100)))


TASK = Regression
