"""A report in a few plain sentences."""

import math
from collections.abc import Sequence

from foldstack.contracts.reports import HEADLINE_METRICS, Comparison, Entry
from foldstack.metrics import METRICS
from foldstack.metrics.base import TIE


def spoken(metric: str) -> str:
    return METRICS[metric].spoken


def p_text(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}" if p_value < 0.1 else f"{p_value:.2f}"


def digits_for(gap: float) -> int:
    """Enough decimals to show two figures of a gap."""
    return 4 if abs(gap) <= TIE else max(4, 1 - math.floor(math.log10(abs(gap))))


def summarise(
    entries: list[Entry],
    comparisons: list[Comparison],
    metric: str,
    rows: int,
    favoured: Sequence[str] = (),
) -> str:
    """`favoured` are the models that were trained on some of the rows."""
    if favoured:
        were = "was" if len(favoured) == 1 else "were"
        return (
            f"The comparison is unfair: {_joined(list(favoured), 'and')} {were} trained on some of "
            "these rows. No winner can be named, so evaluate on rows that no model has seen."
        )
    by_id = {entry.id: entry for entry in entries}
    if not any(comparison.metric == metric for comparison in comparisons):
        metric = "log_loss"
    stacks = ranked([entry for entry in entries if entry.kind == "stack"], metric)
    leader = stacks[0]
    tests = {
        (c.b if c.a == leader.id else c.a): c
        for c in comparisons
        if c.metric == metric and leader.id in (c.a, c.b)
    }
    others = ranked([by_id[id_] for id_ in tests if by_id[id_].kind != "stack"], metric)
    rivals = [*stacks[1:2], *others[:1]]
    sentences = [
        _duel(leader, rival, tests[rival.id], rows) for rival in rivals if rival.id in tests
    ]
    if not sentences:
        sentences = [f"{leader.id} has a {spoken(metric)} of {leader.metrics[metric]:.4f}."]
    sentences += _thresholds(stacks)
    return " ".join([*sentences, _agreement(stacks if len(stacks) > 1 else entries, metric)])


def ranked(entries: list[Entry], metric: str) -> list[Entry]:
    """Best first."""
    return sorted(entries, key=lambda entry: -METRICS[metric].merit(entry.metrics[metric]))


def _duel(leader: Entry, rival: Entry, test: Comparison, rows: int) -> str:
    metric = test.metric
    own, other = leader.metrics[metric] or 0, rival.metrics[metric] or 0
    who = {
        "member": "its best member"
        + ("" if rival.name == "best_member" else f" in training, {rival.name},"),
        "vote": "its members' vote",
        "baseline": f"the best baseline, {rival.name},",
    }.get(rival.kind, rival.id)
    if abs(test.difference) <= TIE:
        return f"{leader.id} ties with {who} on {spoken(metric)}, at {own:.4f}."
    is_ahead = METRICS[metric].merit(own) > METRICS[metric].merit(other)
    verb = ("beats" if test.significant else "is ahead of") if is_ahead else "trails"
    extra = _rows_right(leader) - _rows_right(rival)
    in_rows = f"{abs(extra):,} {'more' if extra > 0 else 'fewer'}" if extra else "as many"
    if test.p_adjusted is None:
        verdict = "a gap that cannot be tested on these rows"
    else:
        chance = "is unlikely to be chance" if test.significant else "could be chance"
        relation = "" if test.p_adjusted < 0.001 else "= "
        verdict = f"a gap that {chance} (adjusted p {relation}{p_text(test.p_adjusted)})"
    digits = digits_for(test.difference)
    joint = "but" if extra and (extra > 0) != is_ahead else "and"
    return (
        f"{leader.id} {verb} {who} on {spoken(metric)} by {abs(test.difference):.{digits}f} "
        f"({own:.{digits}f} against {other:.{digits}f}), {verdict}, "
        f"{joint} gets {in_rows} of the {rows:,} rows right."
    )


def _rows_right(entry: Entry) -> int:
    return sum(line[at] for at, line in enumerate(entry.confusion_matrix))


def _thresholds(stacks: list[Entry]) -> list[str]:
    leader, thresholds = stacks[0], [0.5 if e.threshold is None else e.threshold for e in stacks]
    sentences = []
    precision, recall = leader.metrics["precision"], leader.metrics["recall"]
    if leader.threshold is not None and precision is not None and recall is not None:
        sentences.append(
            f"Its threshold is {leader.threshold:.3g}, and it has a recall of {recall:.3f} and a "
            f"precision of {precision:.3f}."
        )
    if len({(str(each.decision), each.threshold is None) for each in stacks}) > 1:
        each = [f"{at:.3g} for {stack.id}" for stack, at in zip(stacks, thresholds, strict=True)]
        sentences.append(
            f"The thresholds were chosen by different rules ({_joined(each, 'and')}), so only log "
            "loss and ROC AUC compare the models themselves."
        )
    return sentences


def _agreement(entries: list[Entry], metric: str) -> str:
    # In a tie the stacks come first, so that a tie is not reported as a disagreement.
    stacks_first = sorted(ranked(entries, metric), key=lambda entry: entry.kind != "stack")
    leaders = {}
    for name in dict.fromkeys([metric, *HEADLINE_METRICS]):
        if (best := ranked(entries, name)[0].metrics[name]) is not None:
            tied = [e for e in stacks_first if e.metrics[name] is not None and _ties(e, name, best)]
            leaders[spoken(name)] = [entry.id for entry in tied]
    for entry in stacks_first:
        if all(entry.id in ids for ids in leaders.values()):
            subject = "No other stack" if all(e.kind == "stack" for e in entries) else "Nothing"
            return f"{subject} does better than {entry.id} on {_joined(list(leaders), 'or')}."
    wins: dict[str, list[str]] = {}
    for name, ids in leaders.items():
        claim = f"{ids[0]} is best" if len(ids) == 1 else f"{_joined(ids, 'and')} tie"
        wins.setdefault(claim, []).append(name)
    claims = [f"{claim} on {_joined(names, 'and')}" for claim, names in wins.items()]
    return f"The metrics disagree on the winner: {'; '.join(claims)}."


def _ties(entry: Entry, metric: str, value: float) -> bool:
    return abs((entry.metrics[metric] or 0) - value) <= TIE


def _joined(words: list[str], conjunction: str) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} {conjunction} {words[-1]}"
