"""The training side of a task, so that the rest of training need not know what is predicted."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from foldstack.arrays import Choices, Integers, Mask, Matrix, Targets, Vector
from foldstack.data.cells import Cells
from foldstack.errors import InvalidInput, quoted, suggest
from foldstack.runtime.graph import Node
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.schemas.recipes import Estimator, Member, Recipe
from foldstack.settings import Limits
from foldstack.tasks import target_type, task_names
from foldstack.tasks.losses import Loss
from foldstack.tasks.metrics import Answered, Metric, MetricTable, Truth
from foldstack.tasks.target import Part, Target

GroupMeasures = dict[str | None, dict[str, Vector]]
"""For each class that can count as selected, or for None: each row's part in each measure.

A measure is their mean over a group, and a row that has no part in it has NaN.
"""

R = TypeVar("R", bound=LearningRequest)
_STRATA = 10
_COUNTERPARTS = {
    "naive_bayes": "linear_regression",
    "tuned_logistic": "ridge",
    "kernel_logistic": "kernel_ridge",
}
_BASELINES = {
    "bagging": Member(
        algorithm="bagging",
        base=Estimator(algorithm="knn"),
        params={"max_samples": 0.5, "max_features": 0.5},
        max_rows=50_000,
    ),
    "random_forest": Member(algorithm="random_forest"),
    "adaboost": Member(algorithm="adaboost"),
}


@dataclass(frozen=True)
class Task(ABC):
    """An instance is the task of one target column. The defaults suit one number for each row."""

    learner_task: ClassVar[str] = "regression"
    """The task whose learners and portfolio this one uses."""
    stratifies_folds: ClassVar[bool] = False
    adaptive_combiner: ClassVar[Estimator] = Estimator(algorithm="greedy_selection")
    """The combiner of the presets that adapt to the time limit."""
    baselines: ClassVar[dict[str, Member]] = _BASELINES
    """The models that `/compare` tests recipes against."""
    follows_trends: ClassVar[bool] = False
    """Whether a straight line can be added to its outputs beyond the training range."""
    spread_member: ClassVar[Member | None] = None
    """The learner that predicts the size of each row's error, if the answers need that."""

    target: Any
    """An instance of the task's `Target`."""
    custom: Metric | None = field(default=None, kw_only=True, compare=False)
    """A caller's own metric, which takes the place of the request's."""

    @classmethod
    @abstractmethod
    def recognise(
        cls, name: str, cells: Cells, request: LearningRequest, limits: Limits
    ) -> tuple[Self, list[Notice]]:
        """Describe a target column, or refuse one that this task cannot learn."""

    @abstractmethod
    def encode(self, name: str, cells: Cells) -> tuple[Targets, Mask, list[Notice]]:
        """Return each row's target, which rows have a usable one, and why the others do not."""

    def read(self, columns: Mapping[str, Cells]) -> tuple[Targets, Mask, list[Notice]]:
        """Do what `encode` does, for those of the target columns that a table has."""
        return self.encode(self.target.name, columns[self.target.name])

    @property
    def parts(self) -> list[tuple["Task", Part]]:
        """The task of each of the target's `parts`."""
        return []

    @property
    def heads(self) -> list[tuple["Task", Part]]:
        """The task of each of the target's `heads`."""
        return [(self, self.target.heads[0])]

    @staticmethod
    def asked_of(part: "Task", request: R) -> R:
        """Return the request with only those options that suit one of the parts or heads."""
        return request

    @property
    @abstractmethod
    def loss(self) -> Loss:
        """The loss that members minimise, with as few scores as will do."""

    @abstractmethod
    def loss_of(self, outputs: Matrix, targets: Targets, weights: Vector | None) -> float:
        """Score outputs for early stopping and combiners. Knowing nothing scores about 1."""

    def losses_of(self, outputs: Matrix, targets: Targets, weights: Vector | None) -> Vector:
        """Return `loss_of` for each head, or NaN for one that no row has."""
        return np.array([self.loss_of(outputs, targets, weights)])

    @abstractmethod
    def truth(self, targets: Targets, groups: Integers | None, weights: Vector | None) -> Truth:
        """Wrap the targets of some rows for the metrics."""

    def row_losses(self, metric: str, answered: Answered) -> tuple[str, Vector]:
        """Return the spoken name of a loss that suits the metric, and each row's loss."""
        return "absolute error", np.abs(answered.truth.mistakes(answered.choices))

    def group_measures(self, outputs: Matrix, choices: Choices, targets: Targets) -> GroupMeasures:
        """Return what groups are compared by, starting with the answer and the true value."""
        values = choices[:, 0]
        measures = {"mean_prediction": values, "mean_actual": targets}
        return {None: measures | {"mae": np.abs(values - targets), "bias": values - targets}}

    @classmethod
    def of(cls, target: Target, metric: str) -> Self:
        """Return the task that a stored model was trained for."""
        return cls(target)

    @property
    def metrics(self) -> MetricTable:
        return self.target.metrics.including(self.custom)

    def judged_by(self, custom: Metric) -> Self:
        return replace(self, custom=custom)

    def metric_of(self, request: LearningRequest) -> str:
        """Return the metric to optimise, or refuse one that does not suit this task."""
        if self.custom:
            return self.custom.name
        metrics, task = self.target.metrics, self.target.task
        if (metric := request.metric or metrics.default.name) in metrics:
            return metric
        others = [name for name in task_names() if metric in target_type(name).metrics]
        others = [name for name in others if not name.startswith("multi")] or others
        problem = f"{quoted(metric)} is not a metric"
        if others:
            problem = f"The metric {quoted(metric)} is for {' and '.join(reversed(others))}"
        # The list of choices is cut short, so the variants with a suffix go last.
        names = sorted(metrics, key=lambda name: name.endswith(("_macro", "_micro", "_weighted")))
        message = f"{problem}, and the task is {task}. {suggest(metric, names, 0.8)}"
        raise InvalidInput.at("/metric", message)

    def metric_warnings(self, request: LearningRequest) -> list[Notice]:
        """Warn of a degenerate metric, unless a decision rule holds its labels in check."""
        metric = self.metrics[self.metric_of(request)]
        has_a_rule = request.decision and request.decision.constraints
        if not metric.is_degenerate or (metric.scores_labels and has_a_rule):
            return []
        return [Notice(code="degenerate_metric", message=self.why_degenerate(metric))]

    def why_degenerate(self, metric: Metric) -> str:
        return (
            f"A useless model can score well on {metric.spoken}. So this model is fitted for "
            f"{self.metrics.default.spoken}, which also decides whether it beats the baseline."
        )

    def for_request(self, request: LearningRequest) -> Self:
        """Apply the request's options, and refuse those that do not suit this target."""
        self.metric_of(request)
        return self

    def output_direction(self) -> int:
        """Return 1 if the last output rises with what `monotone` is about, and -1 if it falls."""
        return 1

    def suited_preset(self, recipe: Recipe) -> Recipe:
        """Adapt a preset, which is written for classification, to this task."""
        members = recipe.members and [self.suited_member(each) for each in recipe.members]
        return recipe.model_copy(update={"members": members, "combiner": self.adaptive_combiner})

    def suited_member(self, member: Member) -> Member:
        """Adapt a preset's member. Its own `loss` is only for targets with a long tail."""
        params = {name: value for name, value in member.params.items() if name != "loss"}
        counterparts = _COUNTERPARTS if self.learner_task == "regression" else {}
        algorithm = counterparts.get(member.algorithm, member.algorithm)
        name = algorithm if member.name == member.algorithm else member.name
        return member.model_copy(update={"algorithm": algorithm, "name": name, "params": params})

    def with_loss(self, name: str | None) -> Self:
        """Apply a member's own loss, or refuse one that does not suit this target."""
        if name:
            raise InvalidInput(
                "A base model's loss can be chosen only for regression, and the task is "
                f"{self.target.task}. Leave `loss` unset."
            )
        return self

    @property
    def outputs(self) -> int:
        """The number of outputs that a member gives for a row."""
        return self.target.widths[0]

    @property
    def telling_outputs(self) -> Sequence[int]:
        """The outputs that the next level needs, since the others follow from them."""
        return range(self.outputs)

    @property
    def symmetric_loss(self) -> Loss:
        """The loss with a score for each output."""
        return self.loss

    def ideal_outputs(self, targets: Targets) -> Matrix:
        return targets[:, None]

    def without_skill(self, targets: Targets, weights: Vector | None) -> Vector:
        """Return the best outputs for a model that must give all rows the same ones."""
        return self.loss.outputs(self.loss.starting_scores(targets, weights)[None])[0]

    def vote(self, members: Sequence[Matrix]) -> Matrix:
        """Combine the members' outputs with nothing fitted."""
        return np.mean(members, axis=0)

    def as_features(self, outputs: Node, width: int) -> Node:
        """Bring members' outputs to the scale that learners expect of a feature."""
        return outputs

    def of_errors(self, outputs: Matrix, targets: Targets) -> tuple["Task", Targets]:
        """Return the task and the targets that the `spread_member` learns."""
        raise NotImplementedError

    def reach(self, outputs: Matrix, truth: Truth) -> float:
        """Return how many of its predicted spreads a row's interval takes on each side."""
        raise NotImplementedError

    def strata(self, targets: Targets) -> Integers:
        """Return the groups that folds and samples keep in proportion: deciles by default."""
        edges = np.unique(np.quantile(targets, np.arange(1, _STRATA) / _STRATA))
        parts = np.searchsorted(edges, targets)
        return (np.cumsum(np.bincount(parts) > 0) - 1)[parts]

    def narrowed(self, targets: Targets) -> tuple[Self, Targets, Integers]:
        """Return the task for a subset of rows, their targets, and the indices of its outputs."""
        return self, targets, np.arange(self.outputs)

    def coarsened(self, targets: Targets, most_outputs: int) -> tuple[Self, Targets]:
        """Return a cheaper task that is much like this one, for screening features."""
        return self, targets

    def signals(self, targets: Targets, most: int) -> list[Vector]:
        """Return the numbers whose means by category are that category's target encoding."""
        return [targets]

    def learns_its_decision(self, request: LearningRequest, width: int) -> bool:
        """Tell whether `fit_decision` looks at the rows, for outputs of this width."""
        return False

    def fit_decision(
        self, request: LearningRequest, outputs: Matrix, truth: Truth
    ) -> tuple[Target, list[Notice]]:
        """Fit what turns outputs into answers, such as a threshold, on out-of-fold outputs."""
        return self.target, []

    def with_decisions(self, decisions: list[Target]) -> Target:
        """Return the target with the decision of each of its `parts`, or with its only one."""
        return decisions[0]

    def with_label_sets(
        self, decision: Target, kinds_of_rows: Iterable[tuple[Matrix, Truth]]
    ) -> Target:
        """Calibrate label sets, if the task has any, on the outputs for each kind of rows."""
        return decision

    def shared_with(self, others: Sequence[Self]) -> Self:
        """Return the task in which models of this one and of the others can be compared."""
        return self

    def widened(self, outputs: Matrix, choices: Choices, wider: Self) -> tuple[Matrix, Choices]:
        """Return answers as a wider task, such as a shared one, would give them."""
        return outputs, choices

    def translate(self, targets: Targets, wider: Self) -> tuple[Targets, Mask]:
        """Return a wider task's targets as this one encodes them, and which of them it knows."""
        return targets, np.ones(len(targets), bool)
