"""A report in a few plain sentences."""

import math
from collections.abc import Sequence

from foldstack.errors import quoted
from foldstack.schemas.predictions import DEFAULT_COVERAGE
from foldstack.schemas.reports import RECENT_AVERAGE, Comparison, Entry
from foldstack.tasks.metrics import TIE, Metric, MetricTable

_LEAST_WITHOUT_EXPONENT = 1e-4


def p_text(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}" if p_value < 0.1 else f"{p_value:.2f}"


def digits_for(difference: float) -> int:
    """Return enough decimals to show two significant digits of a difference."""
    if abs(difference) <= TIE:
        return 4
    return max(4 if abs(difference) < 1 else 0, 1 - math.floor(math.log10(abs(difference))))


def figure(value: float) -> str:
    """Format a share with four decimals, and a number of any size with about as many digits."""
    if 0 < abs(value) < _LEAST_WITHOUT_EXPONENT:
        return f"{value:.2e}"
    return f"{value:,.{4 if abs(value) < 10 else 2 if abs(value) < 1000 else 0}f}"


def summarise(
    entries: list[Entry],
    comparisons: list[Comparison],
    metrics: MetricTable,
    name: str,
    rows: int,
    favoured: Sequence[str] = (),
    outlook: Sequence[str] = (),
    where: str = "",
) -> str:
    """Summarise a report. `favoured` are the models that were trained on some of the rows.

    First comes whether the leader beats no skill, `where` it was scored, and then the `outlook`.
    """
    if favoured:
        were = "was" if len(favoured) == 1 else "were"
        return (
            f"The comparison is unfair: {joined(list(favoured), 'and')} {were} trained on some of "
            "these rows. No winner can be named, so evaluate on rows that no model has seen."
        )
    by_id = {entry.id: entry for entry in entries}
    is_tested = any(comparison.metric == name for comparison in comparisons)
    metric = metrics[name if is_tested else metrics.headlines[0]]
    stacks = ranked([entry for entry in entries if entry.kind == "stack"], metric)
    leader = stacks[0]
    tests = {
        (c.b if c.a == leader.id else c.a): c
        for c in comparisons
        if c.metric == metric.name and leader.id in (c.a, c.b)
    }
    others = ranked([by_id[id_] for id_ in tests if by_id[id_].kind != "stack"], metric)
    unskilled = [entry for entry in others if entry.kind == "no_skill"]
    rivals = [*stacks[1:2], *[entry for entry in others if entry.kind != "no_skill"][:1]]
    sentences = [_skill(leader, each, metric, tests[each.id], where) for each in unskilled[:1]]
    sentences += outlook
    sentences += [
        _duel(leader, rival, metric, tests[rival.id], rows) for rival in rivals if rival.id in tests
    ]
    if not sentences:
        sentences = [
            f"{leader.id} has a {metric.spoken} of {figure(leader.metrics[metric.name] or 0)}."
        ]
    entries = [entry for entry in entries if entry.kind != "no_skill"]
    sentences += _thresholds(stacks) + _intervals(leader)
    return " ".join(
        [*sentences, _agreement(stacks if len(stacks) > 1 else entries, metric, metrics)]
    )


def weighting_note(column: str | None) -> str:
    return f" Scores, but not counts of rows, are weighted by {quoted(column)}." if column else ""


def ranked(entries: list[Entry], metric: Metric) -> list[Entry]:
    """Sort the entries, best first."""
    return sorted(entries, key=lambda entry: -metric.merit(entry.metrics[metric.name]))


def _skill(leader: Entry, rival: Entry, metric: Metric, test: Comparison, where: str) -> str:
    own, other = leader.metrics[metric.name] or 0, rival.metrics[metric.name] or 0
    guess = "the class shares" if leader.confusion_matrix else "the average"
    guess = f"{guess} of the latest rows" if rival.name == RECENT_AVERAGE else guess
    gain = abs(own - other) / other if metric.lower_is_better and other else 0
    scores = f"its {metric.spoken} is {figure(own)}, against {figure(other)} for always answering "
    scores += f"with {guess}"
    if metric.merit(own) <= metric.merit(other) + TIE:
        return f"{leader.id} does not beat no skill{where}: {scores}."
    if not test.significant:
        return (
            f"{leader.id} does not clearly beat no skill{where}: {scores}, which could be chance."
        )
    by = f" by {gain:.{0 if 0.1 <= gain < 0.99 else 1}%}" if gain else ""
    return f"{leader.id} beats no skill{by}{where}: {scores}."


def _duel(leader: Entry, rival: Entry, metric: Metric, test: Comparison, rows: int) -> str:
    own, other = leader.metrics[metric.name] or 0, rival.metrics[metric.name] or 0
    who = {
        "member": "its best member"
        + ("" if rival.name == "best_member" else f" in training, {rival.name},"),
        "vote": "its members' vote",
        "baseline": f"the best baseline, {rival.name},",
    }.get(rival.kind, rival.id)
    if abs(test.difference) <= TIE:
        return f"{leader.id} ties with {who} on {metric.spoken}, at {figure(own)}."
    is_ahead = metric.merit(own) > metric.merit(other)
    verb = ("beats" if test.significant else "is ahead of") if is_ahead else "trails"
    if test.p_adjusted is None:
        verdict = "a gap that cannot be tested on these rows"
    else:
        chance = "is unlikely to be chance" if test.significant else "could be chance"
        relation = "" if test.p_adjusted < 0.001 else "= "
        verdict = f"a gap that {chance} (adjusted p {relation}{p_text(test.p_adjusted)})"
    digits = max(digits_for(test.difference), 2 if abs(own) < 1000 else 0)
    return (
        f"{leader.id} {verb} {who} on {metric.spoken} by {abs(test.difference):.{digits}f} "
        f"({own:.{digits}f} against {other:.{digits}f}), {verdict}"
        f"{_in_rows(leader, rival, is_ahead, rows) if leader.confusion_matrix else ''}."
        + (f" {test.note}" if test.note and test.p_adjusted is None else "")
    )


def _in_rows(leader: Entry, rival: Entry, is_ahead: bool, rows: int) -> str:
    extra = _rows_right(leader) - _rows_right(rival)
    how_many = f"{abs(extra):,} {'more' if extra > 0 else 'fewer'}" if extra else "as many"
    joint = "but" if extra and (extra > 0) != is_ahead else "and"
    return f", {joint} gets {how_many} of the {rows:,} rows right"


def _rows_right(entry: Entry) -> int:
    return sum(line[at] for at, line in enumerate(entry.confusion_matrix))


def _thresholds(stacks: list[Entry]) -> list[str]:
    if len({(str(each.decision), each.threshold is None) for each in stacks}) == 1:
        return [] if stacks[0].threshold is None else [_at_its_threshold(stacks[0])]
    return [
        *map(_at_its_threshold, stacks),
        "The thresholds were chosen by different rules, so only log loss and ROC AUC compare the "
        "models themselves.",
    ]


def _at_its_threshold(stack: Entry) -> str:
    facts = [f"a threshold of {0.5 if stack.threshold is None else stack.threshold:.3g}"]
    scores = {name: stack.metrics.get(name) for name in ("recall", "precision")}
    facts += [f"a {name} of {score:.3f}" for name, score in scores.items() if score is not None]
    return f"{stack.id} has {joined(facts, 'and')}."


def _intervals(leader: Entry) -> list[str]:
    coverage, width = leader.metrics.get("coverage"), leader.metrics.get("interval_width")
    if coverage is None or width is None:
        return []
    sentence = (
        f"Its {DEFAULT_COVERAGE:.0%} intervals hold the truth in {coverage:.1%} of the rows, and "
        f"are {figure(width)} wide on average."
    )
    if (known := leader.intervals.get("coverage")) and known.high < DEFAULT_COVERAGE:
        sentence += (
            " That is fewer than chance explains: the rows have changed, or too few were learnt."
        )
    return [sentence]


def _agreement(entries: list[Entry], metric: Metric, metrics: MetricTable) -> str:
    # In a tie the stacks come first, so that a tie is not reported as a disagreement.
    stacks_first = sorted(ranked(entries, metric), key=lambda entry: entry.kind != "stack")
    leaders = {}
    for name in dict.fromkeys([metric.name, *metrics.headlines]):
        merits = {entry.id: metrics[name].merit(entry.metrics[name]) for entry in stacks_first}
        if (best := max(merits.values())) > -math.inf:
            leaders[metrics[name].spoken] = [id_ for id_ in merits if best - merits[id_] <= TIE]
    for entry in stacks_first:
        if all(entry.id in ids for ids in leaders.values()):
            subject = "No other stack" if all(e.kind == "stack" for e in entries) else "Nothing"
            return f"{subject} does better than {entry.id} on {joined(list(leaders), 'or')}."
    wins: dict[str, list[str]] = {}
    for name, ids in leaders.items():
        claim = f"{ids[0]} is best" if len(ids) == 1 else f"{joined(ids, 'and')} tie"
        wins.setdefault(claim, []).append(name)
    claims = [f"{claim} on {joined(names, 'and')}" for claim, names in wins.items()]
    return f"The metrics disagree on the winner: {'; '.join(claims)}."


def joined(words: list[str], conjunction: str) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} {conjunction} {words[-1]}"
