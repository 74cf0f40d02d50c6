"""The metrics of several targets together, and those of tags, as scikit-learn defines them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foldstack.arrays import Mask, Matrix, Vector
from foldstack.tasks.classification.metrics import METRICS as OF_CLASSES
from foldstack.tasks.classification.metrics.labels import BY_CLASS, Counts
from foldstack.tasks.metrics import Answered, Metric, MetricTable
from foldstack.tasks.regression.metrics import METRICS as OF_AMOUNTS
from foldstack.tasks.target import Target

_AVERAGED = (
    *(OF_CLASSES[name] for name in ("log_loss", "brier", "roc_auc", "average_precision")),
    *(OF_CLASSES[name] for name in ("balanced_accuracy", "mcc")),
    *(OF_AMOUNTS[name] for name in ("rmse", "mae", "r2", "mape", "rmsle")),
)


def by_head(answered: Answered) -> dict[int, Answered]:
    """Return each head's answers for the rows that have its target, in the same resamples."""
    truth: Any = answered.truth
    found = {}
    for at, head in enumerate(truth.target.heads):
        own, known = truth.of_head(at)
        if len(known):
            outputs, choices = head.outputs_of(answered.outputs), head.choices_of(answered.choices)
            resamples = answered.resamples.of_rows(known)
            found[at] = Answered(own, outputs[known], choices[known], resamples)
    return found


def _mean_over_heads(score: Callable[[Answered], Vector | None], answered: Answered) -> Vector:
    """Average a score over the heads for which it is defined."""
    truth: Any = answered.truth
    totals = counts = answered.resamples.sizes * 0
    for at, own in answered.shared(by_head).items():
        if (values := score(own)) is not None:
            weights = truth.target.head_weights[at] * np.isfinite(values)
            totals, counts = totals + weights * np.where(weights, values, 0), counts + weights
    return totals / counts


def _if_it_suits(name: str, answered: Answered) -> Vector | None:
    metric = answered.truth.metrics.get(name)
    return metric.of(answered) if metric else None


def _loss(answered: Answered) -> Vector | None:
    """Return the log loss, or the RMSE over the standard deviation of the scored rows."""
    r2 = _if_it_suits("r2", answered)
    return _if_it_suits("log_loss", answered) if r2 is None else np.sqrt(1 - r2)


def _cells(answered: Answered) -> tuple[Mask, Mask, Mask]:
    """Mark, for each row and head with classes, what is known, what is wrong, and what is true."""
    truth: Any = answered.truth
    heads = [head for head in truth.target.heads if head.target.class_names]
    labels = truth.labels[:, [head.targets[1] for head in heads]]
    choices = answered.choices[:, [head.choices[1] for head in heads]]
    known = ~np.isnan(labels)
    return (
        known,
        known & (choices != labels),
        labels == [head.target.positive or 0 for head in heads],
    )


def _hamming_loss(answered: Answered) -> Vector:
    known, wrong, _ = answered.shared(_cells)
    return answered.resamples.total(wrong.sum(axis=1)) / answered.resamples.total(known.sum(axis=1))


def _accuracy(answered: Answered) -> Vector:
    known, wrong, _ = answered.shared(_cells)
    total = answered.resamples.total
    return 1 - total(np.sign(wrong.sum(axis=1))) / total(np.sign(known.sum(axis=1)))


def _marks(answered: Answered) -> tuple[Mask, Mask, Mask]:
    """Mark the true positives, the predicted tags and the actual ones."""
    _, wrong, actual = answered.shared(_cells)
    return actual & ~wrong, actual ^ wrong, actual


def counts_by_tag(answered: Answered) -> Counts:
    def totals(marks: Mask) -> Matrix:
        rows, tags = marks.nonzero()
        return answered.resamples.of_rows(rows).totals_by(tags, marks.shape[1])

    true_positives, predicted, actual = map(totals, answered.shared(_marks))
    return Counts(true_positives, predicted, actual, None)


def _of_tags(name: str) -> Iterator[Metric]:
    """Yield a score's four averages. As in scikit-learn, one that is undefined counts as 0."""

    def score(*counts: Any) -> Matrix:
        return np.nan_to_num(BY_CLASS[name](Counts(counts[0], counts[1], counts[2], None)))

    def average(kind: str, answered: Answered) -> Vector:
        if kind == "samples":
            by_row = score(*(marks.sum(axis=1) for marks in answered.shared(_marks)))
            return answered.resamples.mean(by_row)
        own = answered.shared(counts_by_tag)
        counts = own.true_positives, own.predicted, own.actual
        if kind == "micro":
            return score(*(each.sum(axis=0) for each in counts))
        if kind == "macro":
            return score(*counts)[answered.shared(_cells)[0].any(axis=0)].mean(axis=0)
        return (score(*counts) * own.actual).sum(axis=0) / own.rows

    plain = OF_CLASSES[name]
    for kind in ("micro", "macro", "weighted", "samples"):
        yield Metric(
            f"{name}_{kind}",
            f"{plain.spoken} ({kind})",
            partial(average, kind),
            scores_labels=True,
            is_degenerate=plain.is_degenerate,
            stand_in="hamming_loss",
        )


_OF_LABELS = [
    replace(OF_CLASSES["hamming_loss"], compute=_hamming_loss, stand_in=None),
    replace(
        OF_CLASSES["accuracy"], compute=_accuracy, spoken="subset accuracy", stand_in="hamming_loss"
    ),
]
_OF_TAGS = [metric for name in BY_CLASS for metric in _of_tags(name)]
_MEANS = [
    replace(
        each, compute=partial(_mean_over_heads, partial(_if_it_suits, each.name)), stand_in=None
    )
    for each in _AVERAGED
]
_LOSS = Metric("loss", "mean loss", partial(_mean_over_heads, _loss), True, highest=math.inf)

METRICS = MetricTable(
    [_LOSS, *_MEANS, *_OF_LABELS, *_OF_TAGS], headlines=("loss", "roc_auc", "r2", "f1_micro")
)
TAG_METRICS = MetricTable(
    [*_MEANS[:4], *_OF_LABELS, *_OF_TAGS],
    headlines=("log_loss", "f1_micro", "f1_macro", "hamming_loss"),
    estimated=("log_loss", "hamming_loss", "f1_micro", "precision_micro", "recall_micro"),
    checked=("hamming_loss", "log_loss"),
)


class Suited(MetricTable):
    """A task's whole table. Read from a target, it has only the metrics that suit some head."""

    def __init__(self, table: MetricTable) -> None:
        super().__init__(table.values(), table.headlines, table.estimated, table.checked)

    def __get__(self, target: Target | None, owner: object = None) -> MetricTable:
        if target is None:
            return self
        heads, of_tags = [head.target for head in target.heads], {each.name for each in _OF_TAGS}
        names = {_LOSS.name, *(name for head in heads for name in head.metrics)} - of_tags
        if all(len(head.class_names) == 2 for head in heads):
            names |= of_tags
        kept = [metric for metric in self.values() if metric.name in names]
        headlines = [name for name in self.headlines if name in names]
        table = vars(target)["metrics"] = MetricTable(kept, headlines, self.estimated, self.checked)
        return table
