"""The report on stacks that answered the same rows: in training, or in an evaluation."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from foldstack.arrays import Integers, Matrix
from foldstack.contracts.base import Notice, new_id, without_repeats
from foldstack.contracts.reports import HEADLINE_METRICS, Comparison, Entry, Report, ReportKind
from foldstack.evaluation import paired
from foldstack.evaluation.entries import (
    Contestant,
    make_entry,
    percentile_interval,
    undefined_warnings,
    vote_shares,
)
from foldstack.evaluation.summary import summarise
from foldstack.labelled.roles import ColumnRoles
from foldstack.metrics import METRICS, defined
from foldstack.metrics.base import Answered, Truth
from foldstack.metrics.resampling import Resamples

_RESAMPLED_CELLS = 1e9


@dataclass
class StackAnswers:
    model_id: str
    probabilities: Matrix
    choices: Integers
    members: dict[str, Matrix]
    weights: dict[str, float | None]
    best_member: str
    """Chosen out of fold. Picking it on the rows that then test it would favour it."""


@dataclass
class Findings:
    entries: list[Entry]
    comparisons: list[Comparison]
    summary: str
    warnings: list[Notice]

    def as_report(
        self, kind: ReportKind, roles: ColumnRoles, row_count: int, warnings: list[Notice]
    ) -> Report:
        return Report(
            id=new_id(),
            kind=kind,
            created_at=datetime.now(UTC),
            target=roles.target,
            row_count=row_count,
            summary=self.summary,
            entries=self.entries,
            comparisons=self.comparisons,
            warnings=without_repeats(warnings + self.warnings),
            **roles.task.described(),
        )


def best_member(truth: Truth, members: dict[str, Matrix], metric: str) -> str:
    sample = Resamples(len(truth.labels), draws=0)

    def quality(name: str) -> float:
        answered = Answered(truth, members[name], members[name].argmax(axis=1), sample)
        return METRICS[metric].merit(METRICS[metric].of(answered)[0])

    return max(members, key=quality)


def judge(truth: Truth, stacks: list[StackAnswers], metric: str) -> Findings:
    contestants = [each for at in range(len(stacks)) for each in _contestants(stacks, at)]
    cells = len(truth.labels) * len(contestants) * (len(truth.classes) - 1)
    draws = int(np.clip(_RESAMPLED_CELLS / cells, 200, 1000))
    resamples = Resamples(len(truth.labels), draws, truth.groups)
    answered = {c.id: c.answered(truth, resamples) for c in contestants}
    entries = {c.id: make_entry(c, answered[c.id]) for c in contestants}
    right = {c.id: c.choices == truth.labels for c in contestants}
    for stack in stacks:
        _add_error_correlations(stack, entries, right)

    comparisons = []
    for contestant in contestants:
        for rival in contestant.rivals:
            for tested in dict.fromkeys([*HEADLINE_METRICS, metric]):
                if outcome := _test(answered[contestant.id], answered[rival], tested):
                    pair = {"a": contestant.id, "b": rival}
                    comparisons.append(Comparison(metric=tested, **pair, **outcome))
    paired.adjust(comparisons)
    listed = list(entries.values())
    summary = summarise(listed, comparisons, metric, len(truth.labels))
    return Findings(listed, comparisons, summary, undefined_warnings(truth, listed))


def _contestants(stacks: list[StackAnswers], at: int) -> list[Contestant]:
    stack = stacks[at]
    id_ = stack.model_id
    rivals = [later.model_id for later in stacks[at + 1 :]]
    rivals += [f"{id_}/{stack.best_member}", f"{id_}/vote"]
    vote = vote_shares(list(stack.members.values()))
    return [
        Contestant(id_, id_, "stack", stack.probabilities, stack.choices, id_, rivals=rivals),
        *(
            Contestant(
                f"{id_}/{name}", name, "member", p, p.argmax(axis=1), id_, stack.weights[name]
            )
            for name, p in stack.members.items()
        ),
        Contestant(f"{id_}/vote", "vote", "vote", vote, vote.argmax(axis=1), id_),
    ]


def _test(a: Answered, b: Answered, metric: str) -> paired.Outcome | None:
    truth, differences = a.truth, METRICS[metric].of(a) - METRICS[metric].of(b)
    if not np.isfinite(differences[0]):
        return None
    # McNemar's test takes rows to be independent, which those of one group are not.
    if metric == "accuracy" and truth.groups is None:
        estimate = {"difference": differences[0], "interval": percentile_interval(differences)}
        return estimate | paired.mcnemar(a.choices == truth.labels, b.choices == truth.labels)
    return paired.paired_bootstrap(differences, a.resamples.blocks)


def _add_error_correlations(
    stack: StackAnswers, entries: dict[str, Entry], right: dict[str, np.ndarray]
) -> None:
    ids = [f"{stack.model_id}/{name}" for name in stack.members]
    centred = np.array([right[id_] for id_ in ids], np.float64)
    centred -= centred.mean(axis=1, keepdims=True)
    products = centred @ centred.T
    with np.errstate(divide="ignore", invalid="ignore"):
        correlations = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    for id_, line in zip(ids, correlations, strict=True):
        entries[id_].error_correlation = {
            name: defined(value) for name, value in zip(stack.members, line, strict=True)
        }
