"""The true outcomes of several targets, or of tags, for a report."""

from dataclasses import dataclass, field, replace

import numpy as np

from foldstack.arrays import Choices, Integers, Vector
from foldstack.schemas.base import Document
from foldstack.schemas.reports import ClassScores
from foldstack.tasks.metrics import Answered, Metric, Truth, defined
from foldstack.tasks.multi_target.metrics import by_head
from foldstack.tasks.multi_target.predicting import JointTarget
from foldstack.tasks.target import Part
from foldstack.tasks.task import Task

_SCORED_BY_TAG = ("precision", "recall", "f1", "roc_auc")


@dataclass
class JointTruth(Truth):
    target: JointTarget = field(kw_only=True)
    head_tasks: list[Task] = field(kw_only=True)

    def __post_init__(self) -> None:
        vars(self)["metrics"] = self.target.metrics

    def of_head(self, at: int) -> tuple[Truth, Integers]:
        return self.of_part(self.head_tasks[at], self.target.heads[at])

    def of_part(self, task: Task, part: Part) -> tuple[Truth, Integers]:
        """Return the truth of a part, and the positions of the rows that have it."""
        labels, known = part.targets_of(self.labels)
        rows = replace(self, labels=self.labels[:, :0]).take(known)
        own = task.truth(labels, rows.groups, rows.weights)
        return replace(
            own, foretells=self.foretells, periods=rows.periods, cohorts=rows.cohorts
        ), known

    def mistakes(self, choices: Choices) -> Vector:
        """Add up each row's wrong classes, and its errors in standard deviations."""
        totals = np.zeros(len(self))
        for at, head in enumerate(self.target.heads):
            own, known = self.of_head(at)
            unit = 1 if own.classes or not len(known) else own.labels.std() or 1
            totals[known] += np.abs(own.mistakes(head.choices_of(choices)[known])) / unit
        return totals

    def stack_details(self, answered: Answered, **decided: object) -> Document:
        tags = self.target.answer_names
        return {
            "per_class": [
                ClassScores(
                    label=tags[at],
                    support=own.truth.labels.sum(),
                    **{n: defined(own.truth.metrics[n].of(own)[0]) for n in _SCORED_BY_TAG},
                )
                for at, own in (answered.shared(by_head).items() if tags else ())
            ]
        }

    def why_undefined(self, metric: Metric, entry: str) -> str:
        return "no target has a value for them on these rows"
