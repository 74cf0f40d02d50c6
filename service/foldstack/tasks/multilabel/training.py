"""The task of tags. The encoded targets have a column of 0 and 1 for each tag."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from foldstack.arrays import Choices, Mask, Matrix, Targets, Vector
from foldstack.data.cells import Cells
from foldstack.data.columns.category import folded
from foldstack.errors import InvalidInput, listed
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.settings import Limits
from foldstack.tasks.classification.training import Classification
from foldstack.tasks.multi_target.joint import JointTask
from foldstack.tasks.multi_target.training import screened
from foldstack.tasks.multilabel import tags
from foldstack.tasks.multilabel.predicting import TagsTarget
from foldstack.tasks.task import GroupMeasures, Task

_MOST_COMPARED_TAGS, _STEPS = 8, 4
_BETAS = {"f0_5": 0.5, "f2": 2}


@dataclass(frozen=True)
class Multilabel(JointTask):
    target: TagsTarget

    @classmethod
    def recognise(
        cls, name: str, cells: Cells, request: LearningRequest, limits: Limits
    ) -> tuple[Self, list[Notice]]:
        return cls(tags.describe_target(name, cells, limits.max_classes)), []

    @cached_property
    def head_tasks(self) -> list[Task]:
        return [Classification.of(head.target, "log_loss") for head in self.target.heads]

    def for_request(self, request: LearningRequest) -> Self:
        if request.positive_class:
            message = "A target of tags has no positive class. Leave `positive_class` unset."
            raise InvalidInput.at("/positive_class", message)
        return super().for_request(request)

    def encode(self, name: str, cells: Cells) -> tuple[Targets, Mask, list[Notice]]:
        return tags.encode_tags(self.target, cells)

    def coarsened(self, targets: Targets, most_outputs: int) -> tuple[Any, Targets]:
        return screened(self, targets, most_outputs)

    def group_measures(self, outputs: Matrix, choices: Choices, targets: Targets) -> GroupMeasures:
        """Compare the groups on each of the most often predicted tags."""
        found: GroupMeasures = {}
        for at in sorted(np.argsort(-outputs[:, 1::2].sum(axis=0))[:_MOST_COMPARED_TAGS]):
            task, part = self.heads[at]
            own = task.group_measures(part.outputs_of(outputs), choices[:, at], targets[:, at])
            (found[self.target.tags[at]],) = own.values()
        return found

    def learns_its_decision(self, request: LearningRequest, width: int) -> bool:
        if request.decision and request.decision.constraints:
            return request.decision.threshold is None
        return request.metric not in ("hamming_loss", "accuracy")

    def fit_decision(
        self, request: LearningRequest, outputs: Matrix, truth: Any
    ) -> tuple[TagsTarget, list[Notice]]:
        """Fit each tag's threshold to the request's rule, or else to an F-score."""
        if request.decision and request.decision.constraints:
            return self._by_the_rule(request, outputs, truth)
        thresholds = np.full(len(self.heads), 0.5)
        if self.learns_its_decision(request, outputs.shape[1]):
            name, _, average = (request.metric or "").rpartition("_")
            rows = outputs[:, 1::2], truth.labels > 0, truth.row_weights, _BETAS.get(name, 1)
            own, shared = _for_f_score(*rows, pooled=False), _for_f_score(*rows, pooled=True)
            if self.metrics[self.metric_of(request)].scores_labels:
                thresholds[:] = own if average in ("macro", "weighted") else shared
            else:  # Their own suit rare tags, and the shared one keeps those from being sprayed.
                thresholds[:] = (own + shared) / 2
            # A tag that nothing predicts would have its best F-score if every row got it.
            shares = np.average(truth.labels, 0, truth.row_weights)
            thresholds = np.maximum(thresholds, np.minimum(2 * shares, 0.5))
        return replace(self.target, thresholds=thresholds.round(6).tolist(), rule=None), []

    def _by_the_rule(
        self, request: LearningRequest, outputs: Matrix, truth: Any
    ) -> tuple[TagsTarget, list[Notice]]:
        thresholds, missed = [], []
        for task, part in self.heads:
            asked, own = self.asked_of(task, request), truth.of_part(task, part)[0]
            decision, warnings = task.fit_decision(asked, part.outputs_of(outputs), own)
            thresholds.append(decision.in_reports()["threshold"])
            missed += [part.name for each in warnings if each.code == "decision_not_met"]
        message = f"The decision rule cannot be met for these tags: {listed(missed)}."
        warnings = [Notice(code="decision_not_met", message=message)] if missed else []
        return replace(self.target, thresholds=thresholds, rule=request.decision), warnings

    def shared_with(self, others: Sequence[Self]) -> Self:
        spelling: dict[str, str] = {}
        for tag in (tag for task in (self, *others) for tag in task.target.tags):
            spelling.setdefault(folded(tag), tag)
        if len(every := list(spelling.values())) == len(self.heads):
            return self
        return type(self)(replace(self.target, tags=every, thresholds=[0.5] * len(every)))


def _for_f_score(
    chances: Matrix, actual: Mask, weights: Vector, beta: float, pooled: bool
) -> Vector:
    """Return the thresholds that are best for the F-score of each tag, or of all together.

    For calibrated probabilities, that is the best F-score over 1 + beta² (Lipton and others, 2014).
    It varies far less between samples than the peak of a rare tag's own curve does.
    """

    def total(marks: Mask) -> Vector:
        return (weights @ marks).sum(keepdims=True) if pooled else weights @ marks

    positives = total(actual)
    thresholds = positives / total(np.ones_like(actual)) / (1 + beta**2)
    for _ in range(_STEPS):
        flagged = chances > thresholds
        found = total(flagged & actual) / np.maximum(beta**2 * positives + total(flagged), 1e-300)
        thresholds = np.maximum(thresholds, found)
    return np.where(positives > 0, thresholds, 0.5)


TASK = Multilabel
