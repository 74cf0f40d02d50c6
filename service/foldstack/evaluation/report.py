"""The report on stacks that answered the same rows: in training, or in an evaluation."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from foldstack.evaluation import paired
from foldstack.evaluation.dataset.roles import ColumnRoles
from foldstack.evaluation.entries import Answers, Candidate, make_entry, score_warnings
from foldstack.evaluation.summary import deciding_metric, summarise, weighting_note
from foldstack.schemas.base import Notice, new_id, without_repeats
from foldstack.schemas.reports import Comparison, Entry, Report, ReportKind
from foldstack.schemas.warnings import most_serious_first
from foldstack.tasks.metrics import Answered, Truth, defined
from foldstack.tasks.resampling import Resamples

_RESAMPLED_CELLS = 1e9
_FEWEST_DRAWS, _MOST_DRAWS = 200, 1000
_UNFAIR = "A model was trained on some of these rows, so no test is made."
_FLATTERED = (
    "That base model was picked as the best on these same rows, which flatters its score. To "
    "compare the two, evaluate on new rows."
)


@dataclass
class StackAnswers:
    model_id: str
    stack: Answers
    members: dict[str, Answers]
    vote: Answers
    no_skill: dict[str, Answers]
    weights: Mapping[str, float | None]
    best_member: str
    """This is chosen out of fold, since choosing it on the test rows would favour it."""
    saw_the_rows: bool = False
    members_won_on_the_rows: bool = False
    knew_some_rows: bool = False
    """Whether its stack for known rows answered some, in which its members have no part."""


@dataclass
class EvaluationResult:
    entries: list[Entry]
    comparisons: list[Comparison]
    metric: str
    summary: str
    warnings: list[Notice]

    def as_report(
        self, kind: ReportKind, roles: ColumnRoles, row_count: int, warnings: list[Notice]
    ) -> Report:
        target, custom = roles.task.target, roles.task.custom
        how_split = f" {roles.validation.reason}" if kind == "comparison" else ""
        return Report(
            id=new_id(),
            kind=kind,
            created_at=datetime.now(UTC),
            task=target.task,
            metric=self.metric,
            custom_metric=custom.description() if custom else None,
            target=roles.target,
            weight_column=roles.weight_column,
            row_count=row_count,
            summary=self.summary + how_split + weighting_note(roles.weight_column),
            model_ids=[each.id for each in self.entries if each.kind == "stack" and each.model_id],
            entries=self.entries,
            comparisons=self.comparisons,
            warnings=most_serious_first(without_repeats(warnings + self.warnings)),
            validation=None if kind == "evaluation" else roles.validation,
            classes=target.class_names or None,
            positive_class=target.described().get("positive_class"),
        )


def best_member(truth: Truth, members: dict[str, Answers], metric: str) -> str:
    sample, metrics = truth.resampled(), truth.metrics

    def standing(member: str) -> tuple[float, float]:
        answered = members[member].against(truth, sample)
        return metrics.standing(metric, lambda name: metrics[name].of(answered)[0])

    return max(members, key=standing)


def resamples_for(truth: Truth, stacks: list[StackAnswers]) -> Resamples:
    candidates = sum(len(stack.members) + len(stack.no_skill) + 2 for stack in stacks)
    cells = len(truth) * candidates * max(len(truth.classes) - 1, truth.labels[0].size)
    return truth.resampled(int(np.clip(_RESAMPLED_CELLS / cells, _FEWEST_DRAWS, _MOST_DRAWS)))


def evaluate_stacks(truth: Truth, stacks: list[StackAnswers], metric: str) -> EvaluationResult:
    candidates = {c.id: c for at in range(len(stacks)) for c in _candidates(stacks, at)}
    resamples = resamples_for(truth, stacks)
    answered = {id_: c.answers.against(truth, resamples) for id_, c in candidates.items()}
    entries = {id_: make_entry(c, answered[id_]) for id_, c in candidates.items()}
    for stack in stacks:
        _add_error_correlations(stack, entries, truth)

    favoured = [stack.model_id for stack in stacks if stack.saw_the_rows]
    searched = [stack.model_id for stack in stacks if stack.members_won_on_the_rows]
    doubled = [stack.model_id for stack in stacks if stack.knew_some_rows]
    comparisons = []
    for a, b in ((c, candidates[rival]) for c in candidates.values() for rival in c.rivals):
        for tested in truth.metrics.tested_with(metric):
            if outcome := paired_test(answered[a.id], answered[b.id], tested):
                if a.model_id in favoured or b.model_id in favoured:
                    outcome |= {"statistic": None, "p_value": None, "note": _UNFAIR}
                elif b.kind in ("member", "vote") and b.model_id in doubled:
                    continue
                elif b.kind == "member" and b.model_id in searched:
                    outcome |= {"statistic": None, "p_value": None, "note": _FLATTERED}
                comparisons.append(Comparison(a=a.id, b=b.id, metric=tested, **outcome))
    paired.adjust(comparisons)
    listed = list(entries.values())
    metric = deciding_metric(comparisons, truth.metrics, metric)
    summary = summarise(listed, comparisons, truth.metrics, metric, len(truth), favoured)
    return EvaluationResult(listed, comparisons, metric, summary, score_warnings(truth, listed))


def _candidates(stacks: list[StackAnswers], at: int) -> list[Candidate]:
    stack = stacks[at]
    id_ = stack.model_id
    rivals = [later.model_id for later in stacks[at + 1 :]]
    rivals += [f"{id_}/{name}" for name in (stack.best_member, "vote", *stack.no_skill)]
    return [
        Candidate(id_, id_, "stack", stack.stack, id_, rivals=rivals),
        *(
            Candidate(f"{id_}/{name}", name, "member", answers, id_, stack.weights[name])
            for name, answers in stack.members.items()
        ),
        Candidate(f"{id_}/vote", "vote", "vote", stack.vote, id_),
        *(
            Candidate(f"{id_}/{name}", name, "no_skill", answers, id_)
            for name, answers in stack.no_skill.items()
        ),
    ]


def paired_test(a: Answered, b: Answered, metric: str) -> paired.Outcome | None:
    truth, tested = a.truth, a.truth.metrics[metric]
    differences = tested.compared(tested.of(a)) - tested.compared(tested.of(b))
    if not np.isfinite(differences[0]):
        return None
    by_period = tested.compared(tested.by_period(a)) - tested.compared(tested.by_period(b))
    outcome = paired.paired_bootstrap(differences, a.resamples.effective_blocks, by_period)
    # McNemar's test takes rows to be independent and to count alike.
    are_plain = all(each is None for each in (truth.groups, truth.weights, truth.periods))
    if metric == "accuracy" and truth.classes and are_plain:
        outcome |= paired.mcnemar(a.choices == truth.labels, b.choices == truth.labels)
        outcome.pop("note", None)
    return outcome


def _add_error_correlations(stack: StackAnswers, entries: dict[str, Entry], truth: Truth) -> None:
    ids = [f"{stack.model_id}/{name}" for name in stack.members]
    centred = np.array([truth.mistakes(each.choices) for each in stack.members.values()])
    centred -= centred.mean(axis=1, keepdims=True)
    products = centred @ centred.T
    with np.errstate(divide="ignore", invalid="ignore"):
        correlations = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    for id_, line in zip(ids, correlations, strict=True):
        entries[id_].error_correlation = {
            name: defined(value) for name, value in zip(stack.members, line, strict=True)
        }
