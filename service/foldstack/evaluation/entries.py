"""One entry of a report, from one candidate's answers."""

from dataclasses import dataclass, field, replace

import numpy as np

from foldstack.arrays import Choices, Integers, Matrix
from foldstack.cancellation import checkpoint
from foldstack.errors import listed
from foldstack.evaluation.intervals import interval_of
from foldstack.schemas.base import Document, Notice
from foldstack.schemas.decisions import DecisionRule
from foldstack.schemas.reports import Entry, EntryKind
from foldstack.tasks.metrics import FEWEST_ROWS_OF_A_CLASS, Answered, Truth, defined
from foldstack.tasks.resampling import Resamples
from foldstack.tasks.target import Target


@dataclass
class Answers:
    outputs: Matrix
    choices: Choices
    threshold: float | None = None
    decision: DecisionRule | None = None
    class_weights: list[float] | None = None

    def against(self, truth: Truth, resamples: Resamples | None = None) -> Answered:
        return Answered(truth, self.outputs, self.choices, resamples or truth.resampled())

    def take(self, chosen: Integers) -> "Answers":
        return replace(self, outputs=self.outputs[chosen], choices=self.choices[chosen])

    @classmethod
    def of(cls, decision: Target, outputs: Matrix) -> "Answers":
        return cls(outputs, decision.choose(outputs), **decision.in_reports())


@dataclass
class Candidate:
    id: str
    name: str
    kind: EntryKind
    answers: Answers
    model_id: str | None = None
    weight: float | None = None
    rivals: list[str] = field(default_factory=list)
    """The IDs of the candidates that this one is tested against."""


def make_entry(candidate: Candidate, answered: Answered) -> Entry:
    truth, answers = answered.truth, candidate.answers
    decided: Document = {"threshold": answers.threshold, "decision": answers.decision}
    return Entry(
        id=candidate.id,
        model_id=candidate.model_id,
        name=candidate.name,
        kind=candidate.kind,
        weight=candidate.weight,
        class_weights=answers.class_weights,
        **decided,
        **scores(answered),
        **truth.details(answered),
        **(truth.stack_details(answered, **decided) if candidate.kind == "stack" else {}),
    )


def scores(answered: Answered) -> Document:
    """Return the fields `metrics` and `intervals` of an entry or a segment."""
    checkpoint()
    metrics = answered.truth.metrics
    measures = metrics.measure(answered)
    intervals = {name: interval_of(metrics[name], answered) for name in measures}
    return {
        "metrics": {name: defined(values[0]) for name, values in measures.items()},
        "intervals": {name: interval for name, interval in intervals.items() if interval},
    }


def score_warnings(truth: Truth, entries: list[Entry]) -> list[Notice]:
    """Say why each null metric is null, and which classes are too small to score."""
    nulls: dict[str, dict[str, None]] = {}
    is_alone = sum(entry.kind == "stack" for entry in entries) == 1
    for entry in (each for each in entries if each.kind != "no_skill"):
        # A lone model is not named, so that the warning still holds under another version.
        who = entry.id if not is_alone else "the model" if entry.kind == "stack" else entry.name
        for name in (name for name, value in entry.metrics.items() if value is None):
            metric, of_custom = truth.metrics[name], f"the function gives no number for {who}"
            if reason := of_custom if metric is truth.custom else truth.why_undefined(metric, who):
                nulls.setdefault(reason, {})[name] = None
    warnings = [
        Notice(
            code="undefined_metric",
            message=f"These metrics are undefined, because {reason}: {listed(names)}.",
        )
        for reason, names in nulls.items()
    ]
    if small := [truth.classes[at] for at in np.flatnonzero(truth.too_small)]:
        message = (
            f"These classes have fewer than {FEWEST_ROWS_OF_A_CLASS} scored rows: "
            f"{listed(small)}. Scores that average over the classes, such as ROC AUC and balanced "
            "accuracy, leave them out."
        )
        warnings.append(Notice(code="class_too_small", message=message, count=len(small)))
    return warnings
