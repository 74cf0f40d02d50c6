"""A report in two or three plain sentences."""

from foldstack.contracts.reports import HEADLINE_METRICS, Comparison, Entry
from foldstack.metrics import METRICS


def spoken(metric: str) -> str:
    return METRICS[metric].spoken


def p_text(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}" if p_value < 0.1 else f"{p_value:.2f}"


def summarise(entries: list[Entry], comparisons: list[Comparison], metric: str, rows: int) -> str:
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
    if abs(test.difference) < 1e-12:
        return f"{leader.id} ties with {who} on {spoken(metric)}, at {own:.4f}."
    is_ahead = METRICS[metric].merit(own) > METRICS[metric].merit(other)
    verb = ("beats" if test.significant else "is ahead of") if is_ahead else "trails"
    extra = round(((leader.metrics["accuracy"] or 0) - (rival.metrics["accuracy"] or 0)) * rows)
    in_rows = f"{abs(extra):,} {'more' if extra > 0 else 'fewer'}" if extra else "as many"
    if test.p_adjusted is None:
        verdict = "a gap that cannot be tested on these rows"
    else:
        chance = "is unlikely to be chance" if test.significant else "could be chance"
        relation = "" if test.p_adjusted < 0.001 else "= "
        verdict = f"a gap that {chance} (adjusted p {relation}{p_text(test.p_adjusted)})"
    joint = "but" if extra and (extra > 0) != is_ahead else "and"
    return (
        f"{leader.id} {verb} {who} on {spoken(metric)} by {abs(test.difference):.4f} ({own:.4f} "
        f"against {other:.4f}), {verdict}, {joint} gets {in_rows} of the {rows:,} rows right."
    )


def _agreement(entries: list[Entry], metric: str) -> str:
    # In a tie the stacks come first, so that a tie is not reported as a disagreement.
    stacks_first = sorted(ranked(entries, metric), key=lambda entry: entry.kind != "stack")
    wins: dict[str, list[str]] = {}
    for name in dict.fromkeys([metric, *HEADLINE_METRICS]):
        if (best := ranked(stacks_first, name)[0]).metrics[name] is not None:
            wins.setdefault(best.id, []).append(spoken(name))
    if len(wins) == 1:
        ((winner, names),) = wins.items()
        subject = "No other stack" if all(e.kind == "stack" for e in entries) else "Nothing"
        return f"{subject} does better than {winner} on {_joined(names, 'or')}."
    claims = [f"{winner} is best on {_joined(names, 'and')}" for winner, names in wins.items()]
    return f"The metrics disagree on the winner: {'; '.join(claims)}."


def _joined(words: list[str], conjunction: str) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} {conjunction} {words[-1]}"
