"""The reports on each of several targets, within the report on all of them."""

from dataclasses import replace

from foldstack.arrays import Integers
from foldstack.errors import listed, quoted
from foldstack.evaluation.entries import Answers
from foldstack.evaluation.fairness.wording import summary_of_groups
from foldstack.evaluation.report import StackAnswers
from foldstack.schemas.reports import Report
from foldstack.tasks import target_type
from foldstack.tasks.target import Part, Target


def answers_for(whole: StackAnswers, part: Part, known: Integers, decision: Target) -> StackAnswers:
    """Return the answers for one target, in the rows that have it."""

    def taken(answers: Answers) -> Answers:
        outputs, choices = part.outputs_of(answers.outputs), part.choices_of(answers.choices)
        return Answers(outputs[known], choices[known])

    return replace(
        whole,
        stack=replace(taken(whole.stack), **decision.in_reports()),
        members={name: taken(each) for name, each in whole.members.items()},
        vote=taken(whole.vote),
        no_skill={name: taken(each) for name, each in whole.no_skill.items()},
    )


def summary_of_targets(report: Report) -> list[str]:
    """Name the targets for which no model shows skill, and those whose groups differ."""
    reports = report.targets or {}
    if not reports or any(each.code == "training_rows" for each in report.warnings):
        return []
    unskilled = [name for name, own in reports.items() if not _shows_skill(own)]
    sentences = ["The no-skill baseline is beaten on each target."]
    if unskilled:
        sentences = [f"The no-skill baseline is not clearly beaten on {listed(unskilled)}."]
    for name, own in reports.items():
        if any(each.disparities for each in own.fairness):
            sentences.append(f"For {quoted(name)}: {' '.join(summary_of_groups(own.fairness))}")
    return sentences


def _shows_skill(report: Report) -> bool:
    """Tell whether some model has a clearly lower loss than each of its no-skill baselines."""
    loss = target_type(report.task).metrics.default.name
    unskilled = {each.id for each in report.entries if each.kind == "no_skill"}
    tests = [each for each in report.comparisons if each.metric == loss and each.b in unskilled]
    failed = {each.a for each in tests if not (each.significant and each.difference < 0)}
    return bool({each.a for each in tests} - failed)
