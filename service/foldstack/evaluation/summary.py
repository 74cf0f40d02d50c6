"""A report in a few plain sentences."""

import math
from collections.abc import Sequence

from foldstack.errors import quoted
from foldstack.evaluation.figures import figure, figures, percents, with_their_gap
from foldstack.schemas.predictions import DEFAULT_COVERAGE
from foldstack.schemas.reports import NAIVE, RECENT_AVERAGE, Comparison, Entry
from foldstack.tasks.metrics import TIE, Metric, MetricTable


def p_text(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}" if p_value < 0.1 else f"{p_value:.2f}"


def deciding_metric(comparisons: list[Comparison], metrics: MetricTable, wanted: str) -> str:
    """Return the wanted metric, or the task's default if the rows leave that one undefined."""
    return wanted if any(each.metric == wanted for each in comparisons) else metrics.headlines[0]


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

    First comes whether the leader beats the baseline, `where` it was scored, then the `outlook`.
    """
    if favoured:
        were = "was" if len(favoured) == 1 else "were"
        return (
            f"The comparison is unfair: {joined(list(favoured), 'and')} {were} trained on some of "
            "these rows, so no winner can be named. Evaluate on rows that no model has seen."
        )
    by_id = {entry.id: entry for entry in entries}
    metric = metrics[deciding_metric(comparisons, metrics, name)]
    stacks = ranked([entry for entry in entries if entry.kind == "stack"], metric)
    leader = stacks[0]

    def tested_on(own: Metric) -> tuple[dict[str, Comparison], list[Entry]]:
        tests = {
            (c.b if c.a == leader.id else c.a): c
            for c in comparisons
            if c.metric == own.name and leader.id in (c.a, c.b)
        }
        return tests, ranked([by_id[id_] for id_ in tests if by_id[id_].kind != "stack"], own)

    sentences: list[str] = []
    for of_skill in (each for each in (metric, metrics.default) if not each.is_degenerate):
        tests, others = tested_on(of_skill)
        if unskilled := next((entry for entry in others if entry.kind == "no_skill"), None):
            sentences.append(_skill(leader, unskilled, of_skill, tests[unskilled.id], where))
            break
    tests, others = tested_on(metric)
    rivals = [*stacks[1:2], *[entry for entry in others if entry.kind != "no_skill"][:1]]
    sentences += outlook
    sentences += [
        _duel(leader, rival, metric, tests[rival.id], rows) for rival in rivals if rival.id in tests
    ]
    if not sentences:
        shown = "undefined" if (own := leader.metrics[metric.name]) is None else figure(own)
        sentences = [f"The {metric.spoken} of {leader.id} is {shown}."]
    entries = [entry for entry in entries if entry.kind != "no_skill"]
    sentences += _thresholds(stacks) + _intervals(leader)
    if leader.class_weights:
        sentences.append(f"{leader.id} favours the rarer classes over the most probable one.")
    return " ".join(
        [*sentences, _agreement(stacks if len(stacks) > 1 else entries, metric, metrics)]
    )


def weighting_note(column: str | None) -> str:
    return f" The scores are weighted by {quoted(column)}." if column else ""


def ranked(entries: list[Entry], metric: Metric) -> list[Entry]:
    """Sort the entries, best first."""
    return sorted(entries, key=lambda entry: -metric.merit(entry.metrics[metric.name]))


def _skill(leader: Entry, rival: Entry, metric: Metric, test: Comparison, where: str) -> str:
    own, other = leader.metrics[metric.name] or 0, rival.metrics[metric.name] or 0
    guess = "the class frequencies" if leader.confusion_matrix else "the average"
    guess = f"{guess} of the latest rows" if rival.name == RECENT_AVERAGE else guess
    guess = f"always predicting {guess}"
    if "mase" in leader.metrics:
        guess = f"repeating the last {'value' if rival.name == NAIVE else 'season'}"
    gain = abs(own - other) / other if metric.lower_is_better and other > own >= 0 else 0
    shown = figures(own, other if abs(own - other) > TIE else own)
    scores = f"its {metric.spoken} is {shown[0]}, against {shown[1]} for {guess}"
    if metric.merit(own) <= metric.merit(other) + TIE:
        return f"{leader.id} does not beat the no-skill baseline{where}: {scores}."
    if not test.significant:
        return (
            f"{leader.id} does not clearly beat the no-skill baseline{where}: {scores}, a gap "
            "that could be chance."
        )
    by = f" by {percents(gain, decimals=0 if 0.1 <= gain < 0.99 else 1)[0]}" if gain else ""
    return f"{leader.id} beats the no-skill baseline{by}{where}: {scores}."


def _duel(leader: Entry, rival: Entry, metric: Metric, test: Comparison, rows: int) -> str:
    own, other = leader.metrics[metric.name] or 0, rival.metrics[metric.name] or 0
    who = {
        "member": "its best base model"
        + ("" if rival.name == "best_member" else f" in training, {rival.name},"),
        "vote": f"a plain {'vote' if leader.confusion_matrix else 'average'} of its base models",
        "baseline": f"the best baseline, {rival.name},",
    }.get(rival.kind, rival.id)
    if abs(test.difference) <= TIE or own == other:
        return f"{leader.id} ties with {who} on {metric.spoken}, at {figure(own)}."
    is_ahead = metric.merit(own) > metric.merit(other)
    verb = ("beats" if test.significant else "is ahead of") if is_ahead else "trails"
    if test.p_adjusted is None:
        verdict = "a gap that cannot be tested on these rows"
    else:
        chance = "is unlikely to be chance" if test.significant else "could be chance"
        relation = "" if test.p_adjusted < 0.001 else "= "
        verdict = f"a gap that {chance} (adjusted p {relation}{p_text(test.p_adjusted)})"
    first, second, gap = with_their_gap(own, other)
    how = f" by {gap}" if metric.best_at is None else f", where {metric.direction} is better"
    return (
        f"{leader.id} {verb} {who} on {metric.spoken}{how} ({first} against {second}), "
        f"{verdict}{_in_rows(leader, rival, is_ahead, rows) if leader.confusion_matrix else ''}."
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
        "The thresholds were chosen by different rules, so compare the models by log loss or ROC "
        "AUC, which do not depend on a threshold.",
    ]


def _at_its_threshold(stack: Entry) -> str:
    threshold = 0.5 if stack.threshold is None else stack.threshold
    facts = [f"a threshold of {figures(threshold, 1)[0]}"]
    scores = {name: stack.metrics.get(name) for name in ("recall", "precision")}
    facts += [f"a {name} of {score:.3f}" for name, score in scores.items() if score is not None]
    return f"{stack.id} has {joined(facts, 'and')}."


def _intervals(leader: Entry) -> list[str]:
    coverage, width = leader.metrics.get("coverage"), leader.metrics.get("interval_width")
    if coverage is None or width is None:
        return []
    sentence = (
        f"Its {DEFAULT_COVERAGE:.0%} prediction intervals contain the true value in "
        f"{percents(coverage)[0]} of the rows, and are {figure(width)} wide on average."
    )
    if (known := leader.intervals.get("coverage")) and known.high < DEFAULT_COVERAGE:
        sentence += (
            " That is fewer than chance explains: either these rows differ from the training data, "
            "or there were too few training rows."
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
            are_models = all(each.kind == "stack" for each in entries)
            subject = "No other model" if are_models else "Nothing in the report"
            return f"{subject} does better than {entry.id} on {joined(list(leaders), 'or')}."
    wins: dict[str, list[str]] = {}
    for name, ids in leaders.items():
        claim = f"{ids[0]} is best" if len(ids) == 1 else f"{joined(ids, 'and')} tie"
        wins.setdefault(claim, []).append(name)
    claims = [f"{claim} on {joined(names, 'and')}" for claim, names in wins.items()]
    return f"The metrics disagree on the winner: {'; '.join(claims)}."


def joined(words: list[str], conjunction: str) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} {conjunction} {words[-1]}"
