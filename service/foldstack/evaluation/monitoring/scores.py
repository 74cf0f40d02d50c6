"""Scores on labelled traffic, and estimates of them where there are no labels."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Integers, Mask, Matrix, Targets, Vector
from foldstack.evaluation.entries import Answers
from foldstack.evaluation.intervals import interval_of
from foldstack.evaluation.monitoring.drift import FEWEST_ROWS
from foldstack.evaluation.summary import figure
from foldstack.model import histograms
from foldstack.model.predictor import Predictor
from foldstack.model.training_sample import CONFIDENCE
from foldstack.schemas.reports import Score
from foldstack.tasks.metrics import Answered, Truth
from foldstack.tasks.resampling import effective_count

ASSUMPTION = (
    "The estimate assumes that the model is as often right, for a given confidence, as it was in "
    "training. It notices harder rows, but not a change in what the same row leads to."
)
DRAWS = 200
_LARGE_SHARE_OF_THE_LOSS = 0.1
_MARGINS_OF_CHANCE = 1.5  # Of a 95% interval, so about three standard errors.


@dataclass
class Labelled:
    times: Vector
    outputs: Matrix
    targets: Targets

    def __len__(self) -> int:
        return len(self.times)

    def take(self, chosen: Mask) -> "Labelled":
        return Labelled(self.times[chosen], self.outputs[chosen], self.targets[chosen])


class Scorer:
    """Scores a model's traffic. Scores have intervals only if a number of draws is given."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self._task = predictor, predictor.spec.task()
        self._metrics = predictor.target.metrics

    def realised(self, rows: Labelled, draws: int = 0) -> dict[str, Score] | None:
        names = self._metrics if draws else self._metrics.estimated
        truth = self._task.truth(rows.targets, None, None)
        return self._scores(names, rows.outputs, truth, draws) if rows else None

    def estimated(self, confidences: Integers, draws: int = 0) -> dict[str, Score]:
        """Estimate scores from out-of-fold rows, reweighted to the traffic's confidences.

        This needs no calibrated probabilities, and works for regression too.
        """
        sample = self.predictor.required_sample()
        bins = self._confidence_bins(sample.outputs)
        weights = confidences[bins] / np.bincount(bins)[bins]
        if not (alike := weights > 0).any():
            return {}
        truth = self._task.truth(sample.targets[alike], None, weights[alike])
        scores = self._scores(self._metrics.estimated, sample.outputs[alike], truth, draws)
        # The interval has training's luck in it, and the counted rows have their own.
        wider = math.sqrt(1 + effective_count(weights) / confidences.sum())
        for metric, score in ((self._metrics[name], score) for name, score in scores.items()):
            if score.low is not None and score.high is not None:
                score.low = max(metric.lowest, score.value - wider * (score.value - score.low))
                score.high = min(metric.highest, score.value + wider * (score.high - score.value))
        return scores

    def contradiction(self, rows: Labelled, realised: dict[str, Score]) -> str | None:
        """Say which realised score contradicts its estimate, if any does.

        The estimate is made for these very rows, since those with a label may be atypical.
        """
        if len(rows) < FEWEST_ROWS:
            return None
        confidences = np.bincount(self._confidence_bins(rows.outputs), minlength=histograms.BINS)
        estimated = self.estimated(confidences, DRAWS)
        for name in self._metrics.checked:
            if name not in estimated or name not in realised:
                continue
            real, expected = realised[name], estimated[name]
            lower, higher = sorted((real, expected), key=lambda score: score.value)
            chance = max((lower.high or math.inf) - lower.value, higher.value - (higher.low or 0))
            loss = expected.value if self._metrics[name].lower_is_better else 1 - expected.value
            least = max(_MARGINS_OF_CHANCE * chance, _LARGE_SHARE_OF_THE_LOSS * loss)
            if higher.value - lower.value > least:
                return (
                    f"on {len(rows):,} rows the {self._metrics[name].spoken} is "
                    f"{figure(real.value)}, where {figure(expected.value)} was expected"
                )
        return None

    def _confidence_bins(self, outputs: Matrix) -> Integers:
        _, confidences = self.predictor.target.monitored(outputs)
        return self.predictor.required_sample().cuts[CONFIDENCE].searchsorted(confidences)

    def _scores(
        self, names: Iterable[str], outputs: Matrix, truth: Truth, draws: int
    ) -> dict[str, Score]:
        answers = Answers.of(self.predictor.target, outputs)
        return scores_of(names, answers.against(truth, truth.resampled(draws)))


def scores_of(names: Iterable[str], answered: Answered) -> dict[str, Score]:
    """Return those of the named metrics that are defined, with intervals if there are draws."""
    metrics, scores = answered.truth.metrics, {}
    for name in names:
        if np.isfinite(value := metrics[name].of(answered)[0]):
            scores[name] = Score(value=value, **dict(interval_of(metrics[name], answered) or {}))
    return scores
