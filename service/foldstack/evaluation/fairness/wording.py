"""The sentences about groups. They say what was measured, and never that a model is fair."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from foldstack.errors import listed, quoted
from foldstack.evaluation.fairness.measures import MEASURES
from foldstack.evaluation.figures import figures, percents
from foldstack.evaluation.summary import joined
from foldstack.schemas.reports import Fairness, Group

_MOST_NAMED = 3


def disparity(item: Fairness, name: str, higher: int, lower: int, classes: list[str]) -> str:
    pair, measure = (item.groups[higher], item.groups[lower]), MEASURES[name]
    if name == "selection_rate":
        return _of_selection(item, pair, classes)
    values = [getattr(group, name) for group in pair]
    if measure.is_a_share:
        high, low = percents(*values)
    elif item.label is None:
        high, low = figures(*values)
    else:
        high, low = (f"{100 * each:+.1f} points" for each in values)
    subject = measure.spoken + (
        f" for {quoted(item.label)}" if len(classes) > 2 and item.label else ""
    )
    subject += " (predicted minus actual)" * (name == "bias")
    return (
        f"The {subject} is {high} in {_group(item, pair[0])}, and {low} in {_group(None, pair[1])}."
    )


def _of_selection(item: Fairness, pair: Sequence[Group], classes: list[str]) -> str:
    """Speak of whichever outcome has the wider ratio, since either may be the one that hurts."""
    rates = [group.selection_rate or 0 for group in pair]
    actual = [group.base_rate for group in pair if group.base_rate is not None]
    outcome = quoted(item.label or "")
    if sum(rates) > 1:
        pair, rates, actual = pair[::-1], *([1 - p for p in own[::-1]] for own in (rates, actual))
        others = [each for each in classes if each != item.label]
        outcome = quoted(others[0]) if len(others) == 1 else f"another class than {outcome}"
    high, low = percents(*rates)
    times = f", which is {rates[0] / rates[1]:.1f} times as often" if rates[1] else ""
    truth = " The actual rates are {} and {}.".format(*percents(*actual)) if actual[1:] else ""
    return (
        f"The model predicts {outcome} for {high} of {_group(item, pair[0])} and for {low} of "
        f"{_group(None, pair[1])}{times}.{truth}"
    )


def _group(item: Fairness | None, group: Group) -> str:
    name = f"the group {quoted(group.value)}" if group.value else "the rows with no value"
    return f"{name} in {quoted(item.column)}" if item else name


def summary_of_groups(found: list[Fairness]) -> list[str]:
    is_shared = len({each.model_id for each in found}) > 1
    sentences = []
    for (model_id, _), items in groupby(found, lambda each: (each.model_id, each.column)):
        own = " ".join(_of_a_column(list(items)))
        sentences.append(f"For {model_id}: {own}" if is_shared else own)
    return sentences


def _of_a_column(items: list[Fairness]) -> Iterator[str]:
    first, disparities = items[0], [each for item in items for each in item.disparities]
    column, small = quoted(first.column), [group.value for group in first.groups if group.small]
    if disparities:
        yield disparities[0]
        if more := len(disparities) - 1:
            yield f"The groups differ clearly in {more} more measure{'s' * (more > 1)}."
    elif len(first.groups) - len(small) > 1:
        yield f"No disparity between the groups of {column} is clear, which does not rule one out."
    elif not small:
        yield f"All the rows are in one group of {column}, so there is nothing to compare."
    if small:
        which = (
            f"group {listed(small)} is"
            if len(small) == 1
            else f"groups {listed(small, _MOST_NAMED)} are"
        )
        yield f"In {column}, the {which} too small to tell much."
    if any(each.column == first.column for each in first.proxies):
        yield f"The model uses {column} itself."
    elif first.proxies:
        names = [
            f"{quoted(p.column)} (ROC AUC {p.roc_auc:.2f})" for p in first.proxies[:_MOST_NAMED]
        ]
        stand = "stands" if len(names) == 1 else "stand"
        yield f"Among the features, {joined(names, 'and')} {stand} in for {column} to some degree."
