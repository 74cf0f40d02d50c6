"""Fitting the decision, in the same way for a stack and for all that it is compared with."""

from functools import cached_property

from foldstack.arrays import Integers, Matrix
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.entries import Answers
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.tasks.target import Target
from foldstack.training.validation.folds import Fold, covering_folds

_FOLDS = 5


class Decider:
    """Fits a threshold or intervals to the out-of-fold outputs of some rows."""

    def __init__(self, request: LearningRequest, rows: TrainingData) -> None:
        self._request, self._rows, self.truth = request, rows, rows.held_out_truth

    def fit(self, outputs: Matrix, chosen: Integers | None = None) -> tuple[Target, list[Notice]]:
        task = self._rows.task
        if chosen is None:
            return task.fit_decision(self._request, outputs, self.truth)
        return task.fit_decision(self._request, outputs[chosen], self.truth.take(chosen))

    def answers(self, outputs: Matrix, decision: Target | None = None) -> Answers:
        """Predict each row with a decision that was fitted without that row."""
        answers = Answers.of(decision or self.fit(outputs)[0], outputs)
        learns = self._rows.task.learns_its_decision(self._request, outputs.shape[1])
        for fit, held in self._folds if learns else ():
            answers.choices[held] = self.fit(outputs, fit)[0].choose(outputs[held])
        return answers

    @cached_property
    def _folds(self) -> list[Fold]:
        return covering_folds(self._rows, _FOLDS, self._request.seed or 0)
