"""Scores on labelled traffic, and estimates of them where there are no labels."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foldstack.arrays import Integers, Mask, Matrix, Targets, Vector
from foldstack.evaluation.entries import Answers
from foldstack.evaluation.intervals import interval_of
from foldstack.evaluation.monitoring.histogram_tests import p_values, shares
from foldstack.evaluation.monitoring.matching import matched
from foldstack.model import histograms
from foldstack.model.predictor import Predictor
from foldstack.model.training_sample import ANSWER, CONFIDENCE, TrainingSample
from foldstack.schemas.reports import Score
from foldstack.tasks.metrics import Answered
from foldstack.tasks.resampling import effective_count
from foldstack.tasks.target import Part

ASSUMPTION = (
    "The estimate needs no labels. It assumes that, at a given confidence, the model is right as "
    "often as it was in training. So it notices when rows get harder, but not when the relation "
    "between the columns and the outcome changes."
)
DRAWS = 200
_CHANCE_OF_OTHER_ANSWERS, _LEAST_SHARE = 1e-3, 0.01


@dataclass
class Labelled:
    times: Vector
    outputs: Matrix
    targets: Targets
    cases: Integers
    """A number for each ID."""

    def __len__(self) -> int:
        return len(self.times)

    def take(self, chosen: Mask | Integers | slice) -> "Labelled":
        return Labelled(*(values[chosen] for values in vars(self).values()))

    def of_part(self, part: Part) -> "Labelled":
        targets, known = part.targets_of(self.targets)
        return Labelled(
            self.times[known], part.outputs_of(self.outputs)[known], targets, self.cases[known]
        )


class Check(NamedTuple):
    metric: str
    is_gain: bool = False
    """Whether the loss of guessing is taken off, and with it the luck of a rare class's count."""


def numbered(ids: Iterable[str]) -> Integers:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(id_, len(numbers)) for id_ in ids], np.int64)


class Scorer:
    """Scores a model's traffic. Scores have intervals only if a number of draws is given."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self._task = predictor, predictor.spec.task()
        self._metrics = predictor.target.metrics
        own = {predictor.spec.metric} & self._metrics.keys()
        self._estimated = list(dict.fromkeys([*self._metrics.estimated, *own]))
        self.prior: Vector | None = None
        """What `prior_for` gives for the traffic that the labelled rows are from."""

    def realised(self, rows: Labelled, draws: int = 0) -> dict[str, Score] | None:
        if not rows:
            return None
        names = self._metrics if draws else self._estimated
        return scores_of(names, self._answered(rows.outputs, rows.targets, None, draws))

    def estimated(self, counts: Integers, draws: int = 0) -> dict[str, Score]:
        """Estimate scores from out-of-fold rows, reweighted to the traffic's confidences.

        This needs no calibrated probabilities, and works for regression too.
        """
        margins = list(zip(self.trained_bins, counts[ANSWER:], strict=True))
        if not (weights := matched(margins[1:], prior := self.prior_for(counts))).any():
            return {}
        # One bin of confidence can hold several answers, such as all those of a rare class.
        answers = shares(np.bincount(self.trained_bins[0], weights, histograms.BINS))
        chance = p_values(answers[None] * effective_count(weights), counts[ANSWER, None])[0]
        if chance < _CHANCE_OF_OTHER_ANSWERS and (raked := matched(margins, prior)).any():
            weights = raked
        scores = self.weighted(weights, draws)
        # The interval has training's luck in it, and the counted rows have their own.
        wider = math.sqrt(1 + effective_count(weights) / counts[CONFIDENCE].sum())
        for metric, score in ((self._metrics[name], score) for name, score in scores.items()):
            if score.low is not None and score.high is not None:
                score.low = max(metric.lowest, score.value - wider * (score.value - score.low))
                score.high = min(metric.highest, score.value + wider * (score.high - score.value))
        return scores

    def prior_for(self, counts: Integers) -> Vector | None:
        """Weight training's rows so that as many are of known groups as in some traffic."""
        known, key = (
            self.predictor.required_sample().of_known_groups,
            self.predictor.spec.validation.group_column,
        )
        if known is None or key not in (names := self.predictor.encoder.names):
            return None
        own = counts[names.index(key)]
        share = np.clip(own[: histograms.UNSEEN].sum() / own.sum(), _LEAST_SHARE, 1 - _LEAST_SHARE)
        return matched([(known, np.array([1 - share, share]))])

    def weighted(self, weights: Vector, draws: int = 0) -> dict[str, Score]:
        """Score training's out-of-fold rows with these weights."""
        sample, alike = self.predictor.required_sample(), weights > 0
        rows = sample.outputs[alike], sample.targets[alike], weights[alike]
        return scores_of(self._estimated, self._answered(*rows, draws))

    def losses(self, check: Check, rows: Labelled | TrainingSample) -> Vector:
        def of(outputs: Matrix) -> Vector:
            return self._task.row_losses(check.metric, self._answered(outputs, rows.targets))[1]

        if not check.is_gain:
            return of(rows.outputs)
        guess = self._task.without_skill(self.predictor.required_sample().targets, None)
        return of(rows.outputs) - of(np.broadcast_to(guess, rows.outputs.shape))

    @cached_property
    def trained_losses(self) -> dict[Check, Vector]:
        """The out-of-fold rows' losses, by each check that labels can fail."""
        checks = [Check(metric) for metric in self._metrics.checked]
        if self.predictor.target.class_names:
            checks += [Check(check.metric, is_gain=True) for check in checks[-1:]]
        return {check: self.losses(check, self.predictor.required_sample()) for check in checks}

    def bins(self, outputs: Matrix) -> Integers:
        """Return the bins in which the answers and the confidences are counted."""
        values = np.column_stack(self.predictor.target.monitored(outputs))
        cuts, kinds = self.predictor.required_sample().cuts, self.predictor.monitored.kinds
        return histograms.bins_of(values, cuts[ANSWER:], kinds[ANSWER:])

    @cached_property
    def trained_bins(self) -> Integers:
        return self.bins(self.predictor.required_sample().outputs)

    def _answered(
        self, outputs: Matrix, targets: Targets, weights: Vector | None = None, draws: int = 0
    ) -> Answered:
        truth = self._task.truth(targets, None, weights)
        return Answers.of(self.predictor.target, outputs).against(truth, truth.resampled(draws))


def scores_of(names: Iterable[str], answered: Answered) -> dict[str, Score]:
    """Return those of the named metrics that are defined, with intervals if there are draws."""
    metrics, scores = answered.truth.metrics, {}
    for name in names:
        if np.isfinite(value := metrics[name].of(answered)[0]):
            scores[name] = Score(value=value, **dict(interval_of(metrics[name], answered) or {}))
    return scores
