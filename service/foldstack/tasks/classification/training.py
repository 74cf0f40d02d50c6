"""The task of classification. A target is its class's position in `classes`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from foldstack.arrays import Choices, Integers, Mask, Matrix, Targets, Vector
from foldstack.data.cells import Cells
from foldstack.data.parsing.values import canonical
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.schemas.recipes import Estimator, Recipe
from foldstack.settings import Limits
from foldstack.tasks.classification import class_weights, label_sets, target, thresholds
from foldstack.tasks.classification.losses import BinomialLoss, MultinomialLoss
from foldstack.tasks.classification.metrics.probabilities import brier_losses, log_losses
from foldstack.tasks.classification.metrics.threshold_curve import ThresholdCurve
from foldstack.tasks.classification.predicting import ClassTarget
from foldstack.tasks.classification.truth import ClassTruth
from foldstack.tasks.losses import Loss
from foldstack.tasks.metrics import Answered, Metric, Truth
from foldstack.tasks.task import GroupMeasures, Task

# A class is all but ignored if it is predicted less often than this share of its rows.
_LEAST_PREDICTED = 0.1
_MOST_COMPARED_CLASSES = 8


@dataclass(frozen=True)
class Classification(Task):
    learner_task = "classification"
    stratifies_folds = True
    adaptive_combiner = Estimator(algorithm="log_weights", params={"shrinkage": 12})

    target: ClassTarget

    @classmethod
    def recognise(
        cls, name: str, cells: Cells, request: LearningRequest, limits: Limits
    ) -> tuple[Self, list[Notice]]:
        found, warnings = target.describe_target(
            name, cells, request.positive_class, limits.max_classes
        )
        return cls(found), warnings

    @property
    def classes(self) -> list[str]:
        return self.target.classes

    def suited_preset(self, recipe: Recipe) -> Recipe:
        return recipe

    def for_request(self, request: LearningRequest) -> Self:
        metric = self.metric_of(request)
        if self.metrics[metric].needs_a_positive_class and self.target.positive is None:
            message = (
                f"The metric {quoted(metric)} is only for two classes, and the target has "
                f"{len(self.classes)}. Set `metric` to an average over the classes, such as "
                f"`{metric}_macro`."
            )
            raise InvalidInput.at("/metric", message)
        if request.decision and request.decision.constraints and self.target.positive is None:
            message = (
                "A decision rule is only for two classes, and the target has "
                f"{listed(self.classes)}. Leave `decision` unset. If the rule is inherited through "
                f"`from_model`, set `decision` to {{}} to clear it."
            )
            raise InvalidInput.at("/decision", message)
        return self

    def output_direction(self) -> int:
        if self.target.positive is None:
            message = (
                "Monotone constraints are for two classes or for a number, and the target has "
                f"{listed(self.classes)}. Leave `monotone` unset. If the classes are numbers in "
                "order, set `task` to `regression`."
            )
            raise InvalidInput.at("/monotone", message)
        return 1 if self.target.positive else -1

    def encode(self, name: str, cells: Cells) -> tuple[Targets, Mask, list[Notice]]:
        labels, warnings = target.encode_labels(name, cells, self.classes)
        return labels, labels >= 0, warnings

    @property
    def telling_outputs(self) -> Sequence[int]:
        return [1] if self.outputs == 2 else range(self.outputs)

    @property
    def loss(self) -> Loss:
        return BinomialLoss() if self.outputs == 2 else self.symmetric_loss

    @property
    def symmetric_loss(self) -> Loss:
        return MultinomialLoss(self.outputs)

    def loss_of(self, outputs: Matrix, targets: Targets, weights: Vector | None) -> float:
        return float(np.average(log_losses(outputs, targets), weights=weights))

    def row_losses(self, metric: str, answered: Answered) -> tuple[str, Vector]:
        """Use mistakes for a metric of labels, and a proper score for one of probabilities."""
        labels, threshold = answered.truth.labels, self.target.threshold
        metric = self.metrics.stand_in_for(metric)
        if metric == "brier":
            return "Brier score", brier_losses(answered)
        if not self.metrics[metric].scores_labels:
            return "log loss", log_losses(answered.outputs, labels)
        mistakes = answered.truth.mistakes(answered.choices)
        if metric == "balanced_accuracy":
            shares = np.bincount(labels) / len(labels)
            return "balanced error rate", mistakes / shares[labels] / np.count_nonzero(shares)
        if metric != "accuracy" and (weights := self.target.class_weights):
            # A class that only a rival knows comes after this target's own.
            costs = np.pad(weights, (0, len(answered.truth.classes)), constant_values=1)
            return "weighted error rate", costs[labels] * mistakes
        if metric == "accuracy" or threshold is None:
            return "error rate", mistakes
        # These are the costs for which the threshold that was tuned to the metric is the best.
        costs = np.where(labels == self.target.positive, 1 - threshold, threshold)
        return "weighted error rate", 2 * costs * mistakes

    def group_measures(self, outputs: Matrix, choices: Choices, targets: Targets) -> GroupMeasures:
        """Set the positive class, or else each of the most often predicted, against the rest."""

        def against_the_rest(label: int) -> dict[str, Vector]:
            selected, actual = (choices == label) * 1.0, (targets == label) * 1.0
            return {
                "selection_rate": selected,
                "base_rate": actual,
                "recall": np.where(actual, selected, np.nan),
                "false_positive_rate": np.where(actual, np.nan, selected),
                "precision": np.where(selected, actual, np.nan),
                "error_rate": np.abs(selected - actual),
                "bias": outputs[:, label] - actual,
            }

        labels = [self.target.positive or 0]
        if self.target.positive is None:
            labels = sorted(np.argsort(-outputs.sum(axis=0))[:_MOST_COMPARED_CLASSES].tolist())
        return {self.classes[label]: against_the_rest(label) for label in labels}

    def ideal_outputs(self, targets: Targets) -> Matrix:
        return np.eye(self.outputs)[targets]

    def without_skill(self, targets: Targets, weights: Vector | None) -> Vector:
        """Return the class shares. A class that these rows lack counts as half a row."""
        own = None if weights is None else weights / weights.mean()
        totals = np.bincount(targets, own, self.outputs).astype(np.float64)
        totals[totals == 0] = 0.5
        return totals / totals.sum()

    def vote(self, members: Sequence[Matrix]) -> Matrix:
        shares = np.zeros_like(members[0])
        for member in members:
            shares[np.arange(len(shares)), member.round(12).argmax(axis=1)] += 1
        return shares / len(members)

    def strata(self, targets: Targets) -> Integers:
        return targets

    def narrowed(self, targets: Targets) -> tuple[Self, Targets, Integers]:
        present, renumbered = np.unique(targets, return_inverse=True)
        classes = [self.classes[at] for at in present]
        return type(self)(ClassTarget(self.target.name, classes)), renumbered, present

    def coarsened(self, targets: Targets, most_outputs: int) -> tuple[Self, Targets]:
        """Merge the rarer classes into one."""
        ranks = np.argsort(_commonest_first(targets))
        return self.narrowed(np.minimum(ranks[targets], most_outputs - 1))[:2]

    def signals(self, targets: Targets, most: int) -> list[Vector]:
        """Return an indicator for each of the most frequent classes."""
        telling = [c for c in _commonest_first(targets) if c in self.telling_outputs]
        return [(targets == label).astype(float) for label in sorted(telling[:most])]

    def learns_its_decision(self, request: LearningRequest, width: int) -> bool:
        if request.decision and request.decision.constraints:
            return request.decision.threshold is None
        metric = self.metrics[self.metric_of(request)]
        # Among many classes, the likeliest is already the one that is right most often.
        can_gain = self.target.positive is not None or metric.stand_in != "accuracy"
        return metric.scores_labels and not metric.is_degenerate and can_gain

    def why_degenerate(self, metric: Metric) -> str:
        if not metric.scores_labels or self.target.positive is None:
            return super().why_degenerate(metric)
        return (
            f"The threshold is not tuned for {metric.spoken}, because the best one would give "
            "nearly every row the same label. The likeliest class wins instead. Set `decision` to "
            "fix the least precision or recall that you accept. Or set `metric` to `f2` to favour "
            "recall, or to `f0_5` to favour precision."
        )

    def fit_decision(
        self, request: LearningRequest, outputs: Matrix, truth: Truth
    ) -> tuple[ClassTarget, list[Notice]]:
        """Fit a threshold or class weights, if a rule or a metric of labels needs them."""
        decision = replace(self.target, threshold=None, rule=None, class_weights=None)
        metric = self.metrics[self.metric_of(request)]
        learns = self.learns_its_decision(request, outputs.shape[1])
        if self.target.positive is None:
            weights = class_weights.for_metric(metric, outputs, truth) if learns else None
            return replace(decision, class_weights=weights), []
        positive = self.target.positive
        rows = outputs[:, positive], truth.labels == positive, truth.row_weights
        if (rule := request.decision) and rule.constraints:
            parts = [ThresholdCurve.of(rows[0][at], rows[1][at], rows[2][at]) for at in truth.parts]
            threshold, shortfall = thresholds.for_rule(rule, *rows, parts, truth.doubt)
            message = f"The requested {thresholds.goal_of(rule)} cannot be met: {shortfall}."
            warnings = [Notice(code="decision_not_met", message=message)] if shortfall else []
            if span := thresholds.span_of(rule, threshold, parts):
                between = ("sets of groups") if truth.periods is None else ("time periods")
                message = (
                    f"In validation, {span} across {between}. The threshold has a safety margin "
                    "for that variation."
                )
                warnings.append(Notice(code="decision_varies", message=message))
            return replace(decision, threshold=threshold, rule=rule), warnings
        if not learns:
            return decision, []
        decision = replace(decision, threshold=thresholds.for_metric(metric, outputs, truth))
        return decision, _extreme_threshold(metric, decision, outputs, truth)

    def with_label_sets(
        self, decision: Any, kinds_of_rows: Iterable[tuple[Matrix, Truth]]
    ) -> ClassTarget:
        return replace(decision, cutoffs=label_sets.cutoffs_for(list(kinds_of_rows)))

    def truth(
        self, targets: Targets, groups: Integers | None, weights: Vector | None
    ) -> ClassTruth:
        return ClassTruth(targets, self.classes, self.target.positive, groups, weights)

    def shared_with(self, others: Sequence[Self]) -> Self:
        """Return a task with the classes of all, each named as in the first model that has it."""
        spelling: dict[str, str] = {}
        for label in (label for task in (self, *others) for label in task.classes):
            spelling.setdefault(canonical(label), label)
        positive_class = self.target.positive_class if len(spelling) == 2 else None
        return type(self)(ClassTarget(self.target.name, list(spelling.values()), positive_class))

    def widened(self, outputs: Matrix, choices: Choices, wider: Self) -> tuple[Matrix, Choices]:
        places = self._places_in(wider)
        return outputs @ np.eye(wider.outputs)[places], places[choices]

    def _places_in(self, wider: Self) -> Integers:
        keys = [canonical(label) for label in wider.classes]
        return np.array([keys.index(canonical(label)) for label in self.classes])

    def translate(self, targets: Targets, wider: Self) -> tuple[Targets, Mask]:
        own = np.full(wider.outputs, target.UNSEEN)
        own[self._places_in(wider)] = np.arange(self.outputs)
        return own[targets], own[targets] != target.UNSEEN


def _extreme_threshold(
    metric: Metric, decision: ClassTarget, outputs: Matrix, truth: Truth
) -> list[Notice]:
    predicted, actual = (
        np.bincount(each, truth.row_weights, 2) for each in (decision.choose(outputs), truth.labels)
    )
    if (predicted >= _LEAST_PREDICTED * actual).all():
        return []
    message = (
        f"The threshold that is best for {metric.spoken} gives nearly every row the label "
        f"{quoted(decision.classes[predicted.argmax()])}. Set `decision` to choose the threshold "
        "by another rule. Or set `metric` to `balanced_accuracy`, which weighs both classes alike."
    )
    return [Notice(code="extreme_threshold", message=message)]


def _commonest_first(labels: Integers) -> Integers:
    return np.argsort(-np.bincount(labels), kind="stable")


TASK = Classification
