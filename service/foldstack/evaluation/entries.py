"""One entry of a report, from one contestant's answers."""

from dataclasses import dataclass, field

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.contracts.base import Notice
from foldstack.contracts.reports import ClassScores, Entry, EntryKind, Interval
from foldstack.errors import listed
from foldstack.evaluation.curves import curves
from foldstack.metrics import METRICS, defined, labels, measure, ranking
from foldstack.metrics.base import Answered, Truth
from foldstack.metrics.resampling import Resamples

_SCORED_BY_CLASS = ("precision", "recall", "f1")


@dataclass
class Contestant:
    id: str
    name: str
    kind: EntryKind
    probabilities: Matrix
    choices: Integers
    model_id: str | None = None
    weight: float | None = None
    rivals: list[str] = field(default_factory=list)
    """The IDs that it is tested against."""

    def answered(self, truth: Truth, resamples: Resamples | None = None) -> Answered:
        resamples = resamples or Resamples(len(truth.labels), draws=0)
        return Answered(truth, self.probabilities, self.choices, resamples)


def vote_shares(members: list[Matrix]) -> Matrix:
    shares = np.zeros_like(members[0])
    for member in members:
        shares[np.arange(len(shares)), member.round(12).argmax(axis=1)] += 1
    return shares / len(members)


def make_entry(contestant: Contestant, answered: Answered) -> Entry:
    truth, measures = answered.truth, measure(answered)
    classes = len(truth.classes)
    pairs = np.bincount(truth.labels * classes + contestant.choices, minlength=classes**2)
    confusion = pairs.reshape(classes, classes)
    return Entry(
        id=contestant.id,
        model_id=contestant.model_id,
        name=contestant.name,
        kind=contestant.kind,
        metrics={name: defined(values[0]) for name, values in measures.items()},
        intervals={
            name: interval
            for name, values in measures.items()
            if (interval := percentile_interval(values))
        },
        confusion_matrix=confusion.tolist(),
        per_class=_class_scores(answered, confusion.sum(axis=1)),
        curves=curves(truth, contestant.probabilities),
        weight=contestant.weight,
    )


def _class_scores(answered: Answered, supports: Integers) -> list[ClassScores]:
    counts = answered.shared(labels.Counts.of)
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = {name: labels.BY_CLASS[name](counts)[:, 0] for name in _SCORED_BY_CLASS}
    # With two classes, the AUC of one is that of the other.
    scores["roc_auc"] = np.resize(answered.shared(ranking.by_class)[:, 0, 0], len(supports))
    return [
        ClassScores(
            label=label,
            support=supports[at],
            **{name: defined(values[at]) for name, values in scores.items()},
        )
        for at, label in enumerate(answered.truth.classes)
    ]


def percentile_interval(values: Vector) -> Interval | None:
    drawn = values[1:][np.isfinite(values[1:])]
    if not (len(drawn) and np.isfinite(values[0])):
        return None
    low, high = np.quantile(drawn, [0.025, 0.975])
    return Interval(low=low, high=high)


def undefined_warnings(truth: Truth, entries: list[Entry]) -> list[Notice]:
    """Say why each null metric is null."""
    nulls: dict[str, dict[str, None]] = {}
    one_class = len(np.unique(truth.labels)) < 2
    for entry in entries:
        for name in (name for name, value in entry.metrics.items() if value is None):
            if truth.positive is None and METRICS[name].needs_a_positive_class:
                reason = "only a target with two classes has a positive class"
            elif one_class:
                reason = "the rows hold only one class"
            elif METRICS[name].needs_rows_of_its_class:
                reason = "the scored rows lack the class that it is about"
            else:
                reason = f"{entry.id} predicts the same class for every row"
            nulls.setdefault(reason, {})[name] = None
    return [
        Notice(code="undefined_metric", message=f"Undefined because {reason}: {listed(names)}.")
        for reason, names in nulls.items()
    ]
