"""The task of several target columns. Each column keeps a task of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from foldstack.arrays import Mask, Matrix, Targets
from foldstack.data.cells import Cells
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.settings import Limits
from foldstack.tasks import task_type
from foldstack.tasks.multi_target.joint import JointTask
from foldstack.tasks.multi_target.predicting import MultiTarget, about
from foldstack.tasks.target import Part, Target
from foldstack.tasks.task import Task

_MOST_SCREENED_HEADS = 8


@dataclass(frozen=True)
class MultiTask(JointTask):
    target: MultiTarget
    tasks: list[Task]

    @classmethod
    def of_each(cls, tasks: Sequence[Task]) -> Self:
        return cls(MultiTarget.of([task.target for task in tasks]), list(tasks))

    @classmethod
    def of(cls, target: Any, metric: str) -> Self:
        def own(each: Target) -> Task:
            name = metric if metric in each.metrics else each.metrics.default.name
            return task_type(each.task).of(each, name)

        return cls(target, list(map(own, target.targets)))

    @classmethod
    def recognise(
        cls, name: str, cells: Cells, request: LearningRequest, limits: Limits
    ) -> tuple[Self, list[Notice]]:
        message = "This task needs several columns to predict. Set `target` to a list of them."
        raise InvalidInput.at("/task", message)

    @cached_property
    def parts(self) -> list[tuple[Task, Part]]:
        return list(zip(self.tasks, self.target.parts, strict=True))

    @cached_property
    def head_tasks(self) -> list[Task]:
        return [head for task in self.tasks for head, _ in task.heads]

    def for_request(self, request: LearningRequest) -> Self:
        self.metric_of(request)
        asked = [self.asked_of(task, request) for task in self.tasks]
        if request.decision and request.decision.constraints and not any(e.decision for e in asked):
            message = (
                "A decision rule is only for two classes or for tags, and no target has those. "
                "Leave `decision` unset."
            )
            raise InvalidInput.at("/decision", message)
        return self.of_each([t.for_request(own) for t, own in zip(self.tasks, asked, strict=True)])

    def encode(self, name: str, cells: Cells) -> tuple[Targets, Mask, list[Notice]]:
        """Encode labels that each hold the cells of all the targets, as the log keeps them."""
        labels = [self.target.cells_of(text) for text in cells.distinct.to_pylist()]
        columns = {each: Cells.of([own[each] for own in labels]) for each in self.target.names}
        targets, usable, warnings = self.read(columns)
        return targets[cells.index], usable[cells.index], warnings

    def read(self, columns: Mapping[str, Cells]) -> tuple[Targets, Mask, list[Notice]]:
        count = len(next(iter(columns.values())).index)
        targets, warnings = np.full((count, len(self.heads)), np.nan), []
        for task, part in self.parts:
            if part.name not in columns:
                message = f"The table lacks the target {quoted(part.name)}, so it is left out."
                warnings.append(Notice(code="absent_column", message=message, column=part.name))
                continue
            cells = columns[part.name]
            if isinstance(task, JointTask) and len(columns) > 1 and not cells.sizes.any():
                message = (
                    f"The target {quoted(part.name)} is empty in every row, so it is left out. If "
                    "no row has a tag, write `[]` in each."
                )
                warnings.append(Notice(code="empty_column", message=message, column=part.name))
                continue
            own, usable, of_part = task.encode(part.name, cells)
            targets[part.targets][usable] = own[usable]
            warnings += [about(part.name, w) for w in of_part if w.code != "unlabelled_rows"]
        gaps = np.isnan(targets)
        usable = ~gaps.all(axis=1)
        if empty := int((~usable).sum()):
            message = f"{empty} of the rows have none of the targets and are left out."
            warnings.append(Notice(code="unlabelled_rows", message=message, count=empty))
        parts = [part for part in self.target.parts if part.name in columns]
        if lacked := [part.name for part in parts if gaps[part.targets][usable].any()]:
            message = f"Some rows lack {listed(lacked)}. They still count for their other targets."
            warnings.append(Notice(code="partly_labelled", message=message))
        return targets, usable, warnings

    def coarsened(self, targets: Targets, most_outputs: int) -> tuple[Any, Targets]:
        return screened(self, targets, most_outputs)

    def learns_its_decision(self, request: LearningRequest, width: int) -> bool:
        return any(
            task.learns_its_decision(self.asked_of(task, request), (part.outputs < width).sum())
            for task, part in self.parts
        )

    def fit_decision(
        self, request: LearningRequest, outputs: Matrix, truth: Any
    ) -> tuple[MultiTarget, list[Notice]]:
        decisions, warnings = [], []
        for task, part in self.parts:
            (own, known), asked = truth.of_part(task, part), self.asked_of(task, request)
            if not len(known):  # Then nothing of this target is scored either.
                own = task.truth(part.targets_of(np.zeros_like(truth.labels))[0], None, None)
                known = np.arange(len(outputs))
            decision, of_part = task.fit_decision(asked, part.outputs_of(outputs)[known], own)
            decisions.append(decision)
            warnings += [about(part.name, each) for each in of_part]
        return self.with_decisions(decisions), warnings

    def with_decisions(self, decisions: list[Target]) -> MultiTarget:
        return replace(self.target, targets=decisions)

    def shared_with(self, others: Sequence[Self]) -> Self:
        by_name = [{task.target.name.casefold(): task for task in each.tasks} for each in others]
        return self.of_each(
            [
                task.shared_with([each[task.target.name.casefold()] for each in by_name])
                for task in self.tasks
            ]
        )


def screened(task: JointTask, targets: Targets, most_outputs: int) -> tuple[MultiTask, Targets]:
    """Return a cheaper task of the heads with the most rows that differ from the usual."""

    def telling_rows(at: int) -> int:
        own = task.heads[at][1].targets_of(targets)[0]
        return len(own) - np.unique(own, return_counts=True)[1].max(initial=0)

    counts = {at: telling_rows(at) for at in range(len(task.heads))}
    chosen = [at for at in sorted(counts, key=lambda at: -counts[at]) if counts[at]]
    chosen, tasks = chosen[:_MOST_SCREENED_HEADS], []
    if not chosen:
        return MultiTask.of_each(task.head_tasks[:1]), targets[:, :1]
    coarse = np.full((len(targets), len(chosen)), np.nan)
    for column, (head, part) in zip(coarse.T, (task.heads[at] for at in chosen), strict=True):
        own, known = part.targets_of(targets)
        head, column[known] = head.coarsened(own, most_outputs)
        tasks.append(head)
    return MultiTask.of_each(tasks), coarse


TASK = MultiTask
