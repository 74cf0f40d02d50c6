"""One entry of a report, from one contestant's answers."""

from dataclasses import dataclass, field

import numpy as np

from foldstack.arrays import Integers, Matrix
from foldstack.contracts.base import Notice
from foldstack.contracts.reports import ClassScores, Entry, EntryKind, Interval
from foldstack.errors import listed
from foldstack.evaluation.curves import curves
from foldstack.evaluation.metrics import POSITIVE_CLASS_METRICS, Measures, Truth, defined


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


def vote_shares(members: list[Matrix]) -> Matrix:
    shares = np.zeros_like(members[0])
    for member in members:
        shares[np.arange(len(shares)), member.round(12).argmax(axis=1)] += 1
    return shares / len(members)


def make_entry(truth: Truth, contestant: Contestant, measures: Measures) -> Entry:
    classes = len(truth.classes)
    pairs = np.bincount(truth.labels * classes + contestant.choices, minlength=classes**2)
    confusion = pairs.reshape(classes, classes)
    per_class = [
        ClassScores(
            label=label,
            support=confusion[at].sum(),
            **{
                name: defined(measures.by_class[name][at, 0])
                for name in ("precision", "recall", "f1", "roc_auc")
            },
        )
        for at, label in enumerate(truth.classes)
    ]
    return Entry(
        id=contestant.id,
        model_id=contestant.model_id,
        name=contestant.name,
        kind=contestant.kind,
        metrics={name: defined(values[0]) for name, values in measures.overall.items()},
        intervals={
            name: interval
            for name, values in measures.overall.items()
            if (interval := percentile_interval(values))
        },
        confusion_matrix=confusion.tolist(),
        per_class=per_class,
        curves=curves(truth, contestant.probabilities),
        weight=contestant.weight,
    )


def percentile_interval(values: Matrix) -> Interval | None:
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
            if truth.positive is None and name in POSITIVE_CLASS_METRICS:
                reason = "only a target with two classes has a positive class"
            elif one_class:
                reason = "the rows hold only one class"
            elif name in ("roc_auc", "average_precision", "recall"):
                reason = "the scored rows lack the class that it is about"
            else:
                reason = f"{entry.id} predicts the same class for every row"
            nulls.setdefault(reason, {})[name] = None
    return [
        Notice(code="undefined_metric", message=f"Undefined because {reason}: {listed(names)}.")
        for reason, names in nulls.items()
    ]
