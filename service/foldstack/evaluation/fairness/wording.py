"""The sentences about groups. They say what was measured, and never that a model is fair."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from foldstack.errors import listed, quoted
from foldstack.evaluation.fairness.measures import MEASURES
from foldstack.evaluation.figures import figures, percents
from foldstack.evaluation.summary import joined
from foldstack.schemas.reports import Fairness, Group, Proxy

_MOST_NAMED = 3
_AUC_THAT_GIVES_IT_AWAY = 0.9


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
    subject = measure.spoken + " (predicted minus actual)" * (name == "bias")
    subject += f" for {quoted(item.label or '')}" * (len(classes) > 2)
    return f"The {subject} is {high} {_where(pair[0], item)}, and {low} {_where(pair[1])}."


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
        f"The model predicts {outcome} for {high} of the rows {_where(pair[0], item)}, against "
        f"{low} {_where(pair[1])}{times}.{truth}"
    )


def _where(group: Group, item: Fairness | None = None) -> str:
    value = quoted(group.value) if group.value else "empty"
    return f"where {quoted(item.column) if item else 'it'} is {value}"


def summary_of_groups(found: list[Fairness]) -> list[str]:
    """Write a paragraph for each model and column."""
    is_shared = len({each.model_id for each in found}) > 1
    sentences, most = [], _MOST_NAMED if len(found) == 1 else 1
    for (model_id, _), items in groupby(found, lambda each: (each.model_id, each.column)):
        own = " ".join(_of_a_column(list(items), most))
        sentences.append(f"For {model_id}: {own}" if is_shared else own)
    return sentences


def _of_a_column(items: list[Fairness], most: int) -> Iterator[str]:
    first, disparities = items[0], [each for item in items for each in item.disparities]
    column, small = quoted(first.column), [group.value for group in first.groups if group.small]
    if disparities:
        yield from disparities[:most]
        if (more := len(disparities) - most) > 0:
            yield f"The groups differ clearly in {more} more measure{'s' * (more > 1)}."
    elif len(first.groups) - len(small) > 1:
        yield f"No disparity between the groups of {column} is clear, which does not rule one out."
        rates = [
            g.selection_rate for g in first.groups if not (g.small or g.selection_rate is None)
        ]
        if rates and len(items) == 1:
            yield "Their selection rates run from {} to {}.".format(
                *percents(min(rates), max(rates))
            )
    elif not small:
        yield f"All the rows are in one group of {column}, so there is nothing to compare."
    if small:
        which = "groups {} are" if small[1:] else "group {} is"
        yield f"In {column}, the {which.format(listed(small, _MOST_NAMED))} too small to tell much."
    yield from _of_proxies(first.column, first.proxies)


def _of_proxies(column: str, proxies: list[Proxy]) -> Iterator[str]:
    def named(some: list[Proxy]) -> str:
        names = [f"{quoted(each.column)} (ROC AUC {each.roc_auc:.2f})" for each in some]
        return joined(names[:_MOST_NAMED], "and")

    if any(each.column == column for each in proxies):
        yield f"The model uses {quoted(column)} itself."
        return
    if strong := [each for each in proxies if each.roc_auc >= _AUC_THAT_GIVES_IT_AWAY]:
        yield (
            f"The model can all but read {quoted(column)} from {named(strong)}, so protecting it "
            f"does little unless {'those are' if strong[1:] else 'that is'} left out too."
        )
    if weak := proxies[len(strong) :]:
        stand = "stand" if weak[1:] else "stands"
        yield f"Among the features, {named(weak)} {stand} in for {quoted(column)} in part."
