"""One entry of a report, from one contestant's answers."""

from dataclasses import dataclass, field, replace

import numpy as np

from foldstack.arrays import Integers, Matrix
from foldstack.cancellation import checkpoint
from foldstack.contracts.base import Document, Notice
from foldstack.contracts.decisions import DecisionRule
from foldstack.contracts.reports import ClassScores, Entry, EntryKind
from foldstack.errors import listed
from foldstack.evaluation.curves import curves, threshold_table
from foldstack.evaluation.intervals import interval_of
from foldstack.metrics import METRICS, defined, labels, measure, ranking
from foldstack.metrics.base import FEWEST_ROWS_OF_A_CLASS, Answered, Truth
from foldstack.metrics.resampling import Resamples
from foldstack.predictor.decisions import Decision

_SCORED_BY_CLASS = ("precision", "recall", "f1")


@dataclass
class Answers:
    probabilities: Matrix
    choices: Integers
    threshold: float | None = None
    decision: DecisionRule | None = None

    def against(self, truth: Truth, resamples: Resamples | None = None) -> Answered:
        return Answered(truth, self.probabilities, self.choices, resamples or truth.resampled())

    def take(self, chosen: Integers) -> "Answers":
        return replace(self, probabilities=self.probabilities[chosen], choices=self.choices[chosen])

    @classmethod
    def of(cls, decision: Decision, outputs: Matrix) -> "Answers":
        return cls(outputs, decision.choose(outputs), **decision.described())


@dataclass
class Contestant:
    id: str
    name: str
    kind: EntryKind
    answers: Answers
    model_id: str | None = None
    weight: float | None = None
    rivals: list[str] = field(default_factory=list)
    """The IDs that it is tested against."""


def vote_shares(members: list[Matrix]) -> Matrix:
    shares = np.zeros_like(members[0])
    for member in members:
        shares[np.arange(len(shares)), member.round(12).argmax(axis=1)] += 1
    return shares / len(members)


def make_entry(contestant: Contestant, answered: Answered) -> Entry:
    truth, answers = answered.truth, contestant.answers
    classes = len(truth.classes)
    pairs = np.bincount(truth.labels * classes + answers.choices, minlength=classes**2)
    confusion = pairs.reshape(classes, classes)
    entry = Entry(
        id=contestant.id,
        model_id=contestant.model_id,
        name=contestant.name,
        kind=contestant.kind,
        **scores(answered),
        threshold=answers.threshold,
        decision=answers.decision,
        confusion_matrix=confusion.tolist(),
        per_class=_class_scores(answered, confusion.sum(axis=1)),
        curves=curves(truth, answers.probabilities),
        weight=contestant.weight,
    )
    if contestant.kind == "stack":
        own = answers.probabilities, answers.threshold, answers.decision
        entry.threshold_table = threshold_table(truth, *own)
    return entry


def scores(answered: Answered) -> Document:
    """The fields `metrics` and `intervals`."""
    checkpoint()
    measures = measure(answered)
    intervals = {name: interval_of(METRICS[name], answered) for name in measures}
    return {
        "metrics": {name: defined(values[0]) for name, values in measures.items()},
        "intervals": {name: interval for name, interval in intervals.items() if interval},
    }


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


def score_warnings(truth: Truth, entries: list[Entry]) -> list[Notice]:
    warnings = _undefined_warnings(truth, entries)
    if small := [truth.classes[at] for at in np.flatnonzero(truth.too_small)]:
        message = (
            f"These classes have fewer than {FEWEST_ROWS_OF_A_CLASS} scored rows, so means over "
            f"the classes, such as ROC AUC and balanced accuracy, leave them out: {listed(small)}."
        )
        warnings.append(Notice(code="class_too_small", message=message, count=len(small)))
    return warnings


def _undefined_warnings(truth: Truth, entries: list[Entry]) -> list[Notice]:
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
