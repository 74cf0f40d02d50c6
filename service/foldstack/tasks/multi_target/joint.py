"""Learning several heads at once, as several targets and the tags of a column both need."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from foldstack.arrays import Choices, Integers, Mask, Matrix, Targets, Vector
from foldstack.errors import InvalidInput
from foldstack.runtime.graph import Node
from foldstack.schemas.recipes import Estimator
from foldstack.tasks.metrics import Answered
from foldstack.tasks.multi_target.losses import JointLoss
from foldstack.tasks.multi_target.metrics import by_head
from foldstack.tasks.multi_target.truth import JointTruth
from foldstack.tasks.target import Part
from foldstack.tasks.task import R, Task

_SIGNALS_OF_A_HEAD, _SIGNALS_OF_ANY_TABLE = 5, 12
_RANGES_OF_THE_LEADING_SIGNALS = 4, 2, 2
_CHANCE_OF_AN_UNKNOWN_TAG = 1e-4


@dataclass(frozen=True)
class JointTask(Task):
    learner_task = "joint"
    adaptive_combiner = Estimator(algorithm="cross_target")

    @property
    @abstractmethod
    def head_tasks(self) -> list[Task]: ...

    @cached_property
    def heads(self) -> list[tuple[Task, Part]]:
        return list(zip(self.head_tasks, self.target.heads, strict=True))

    def output_direction(self) -> int:
        message = (
            "Monotone constraints are for one target with two classes or a number, and this model "
            "has several outputs. Leave `monotone` unset. Or train a model for each target."
        )
        raise InvalidInput.at("/monotone", message)

    @staticmethod
    def asked_of(part: Task, request: R) -> R:
        is_binary, metric = len(part.target.class_names) == 2, request.metric or ""
        plain, _, average = metric.rpartition("_")
        if is_binary and average in ("micro", "macro", "weighted", "samples"):
            metric = plain
        takes_a_rule = is_binary or isinstance(part, JointTask)
        return request.model_copy(
            update={
                "metric": metric if metric in part.metrics else None,
                "decision": request.decision if takes_a_rule else None,
                "positive_class": None,
            }
        )

    @cached_property
    def loss(self) -> JointLoss:
        return JointLoss([head.loss for head in self.head_tasks], self.target.heads)

    def losses_of(self, outputs: Matrix, targets: Targets, weights: Vector | None) -> Vector:
        losses = np.full(len(self.heads), np.nan)
        for at, (task, part) in enumerate(self.heads):
            own, known = part.targets_of(targets)
            if len(known):
                counts = None if weights is None else weights[known]
                losses[at] = task.loss_of(part.outputs_of(outputs)[known], own, counts)
        return losses

    def loss_of(self, outputs: Matrix, targets: Targets, weights: Vector | None) -> float:
        known = ~np.isnan(losses := self.losses_of(outputs, targets, weights))
        return float(np.average(losses[known], weights=self.target.head_weights[known]))

    def truth(
        self, targets: Targets, groups: Integers | None, weights: Vector | None
    ) -> JointTruth:
        heads = self.head_tasks
        return JointTruth(
            targets, groups=groups, weights=weights, target=self.target, head_tasks=heads
        )

    def row_losses(self, metric: str, answered: Answered) -> tuple[str, Vector]:
        """Average over each row's known heads. An amount's error is in standard deviations."""
        of_labels, truth = self.metrics[metric].scores_labels, answered.truth
        assert isinstance(truth, JointTruth)  # It may have tags that only a rival knows.
        totals, counts = np.zeros((2, len(truth)))
        for at, own in answered.shared(by_head).items():
            task, weight = truth.head_tasks[at], truth.target.head_weights[at]
            if own.truth.classes:
                losses = task.row_losses("accuracy" if of_labels else "log_loss", own)[1]
            else:
                losses = np.abs(own.truth.mistakes(own.choices)) / task.target.summary.deviation
            known = ~np.isnan(truth.labels[:, at])
            totals[known] += weight * losses
            counts[known] += weight
        spoken = "hamming loss" if of_labels else "loss" if self.target.parts else "log loss"
        return spoken, totals / np.where(counts, counts, np.nan)

    @property
    def telling_outputs(self) -> Sequence[int]:
        return [part.outputs[at] for task, part in self.heads for at in task.telling_outputs]

    def ideal_outputs(self, targets: Targets) -> Matrix:
        """Give NaN where a row lacks a head's target."""
        outputs = np.full((len(targets), self.outputs), np.nan)
        for task, part in self.heads:
            own, known = part.targets_of(targets)
            outputs[known[:, None], part.outputs[: task.outputs]] = task.ideal_outputs(own)
        return outputs

    def as_features(self, outputs: Node, width: int) -> Node:
        scales = [
            (own.mean, own.deviation) if (own := getattr(task.target, "summary", None)) else (0, 1)
            for task in self.head_tasks
            for _ in task.telling_outputs
        ]
        means, deviations = np.resize(scales, (width, 2)).T
        return outputs.dense(np.diag(1 / deviations), -means / deviations)

    def signals(self, targets: Targets, most: int) -> list[Vector]:
        """Return each head's own standardised signals or, if those are many, their leading axes."""
        most = max(most, _SIGNALS_OF_ANY_TABLE) if most > 1 else 1
        signals = self._signals(targets)
        return list((_leading(signals, most) if signals.shape[1] > most else signals).T)

    def _signals(self, targets: Targets) -> Matrix:
        lines = []
        for task, part in self.heads:
            own, known = part.targets_of(targets)
            for signal in (
                task.signals(own, _SIGNALS_OF_A_HEAD)[-task.outputs :] if len(own) else ()
            ):
                lines.append(np.zeros(len(targets)))
                lines[-1][known] = (signal - signal.mean()) / (signal.std() or 1)
        return np.array(lines or [np.zeros(len(targets))]).T

    def strata(self, targets: Targets) -> Integers:
        """Cut the leading axes of the signals into a few ranges each."""
        strata, counts = np.zeros(len(targets), np.int64), _RANGES_OF_THE_LEADING_SIGNALS
        for axis, count in zip(
            _leading(self._signals(targets), len(counts)).T, counts, strict=False
        ):
            # Rounded, since the product may give equal rows different last bits.
            axis = axis.round(9)
            strata = strata * count + np.quantile(axis, np.arange(1, count) / count).searchsorted(
                axis
            )
        return np.unique(strata, return_inverse=True)[1]

    def widened(self, outputs: Matrix, choices: Choices, wider: Self) -> tuple[Matrix, Choices]:
        if wider == self:
            return outputs, choices
        own, lines, chosen = self._heads_by_name, [], []
        for name, other in wider._heads_by_name.items():
            if name in own:
                task, part = own[name]
                answers = task.widened(part.outputs_of(outputs), part.choices_of(choices), other[0])
            else:
                chances = [1 - _CHANCE_OF_AN_UNKNOWN_TAG, _CHANCE_OF_AN_UNKNOWN_TAG]
                answers = np.tile(chances, (len(outputs), 1)), np.zeros(len(outputs))
            lines.append(answers[0])
            chosen.append(answers[1])
        widths = [task.outputs for task in wider.head_tasks]
        shared = [each[:, :width] for each, width in zip(lines, widths, strict=True)]
        spreads = [each[:, width:] for each, width in zip(lines, widths, strict=True)]
        return np.hstack(shared + spreads), np.column_stack(chosen)

    def translate(self, targets: Targets, wider: Self) -> tuple[Targets, Mask]:
        if wider == self:
            return targets, np.ones(len(targets), bool)
        found, theirs = np.full((len(targets), len(self.heads)), np.nan), wider._heads_by_name
        for at, (name, (task, _)) in enumerate(self._heads_by_name.items()):
            other, part = theirs[name]
            labels, known = part.targets_of(targets)
            labels, is_known = task.translate(labels, other)
            found[known[is_known], at] = labels[is_known]
        return found, ~np.isnan(found).all(axis=1)

    @property
    def _heads_by_name(self) -> dict[Any, tuple[Task, Part]]:
        names = (tuple(map(str.casefold, name)) for name in self.target.head_names)
        return dict(zip(names, self.heads, strict=True))


def _leading(signals: Matrix, count: int) -> Matrix:
    return signals @ np.linalg.eigh(signals.T @ signals)[1][:, ::-1][:, :count]
