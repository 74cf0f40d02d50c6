"""The status of a model with several targets, from that of each."""

from collections import defaultdict

from foldstack.errors import listed
from foldstack.schemas.monitoring import Monitoring

_WORST_FIRST = ("contradicted", "drifted", "unmonitored", "waiting", "ok")
_MOST_SUMMARIES = 3


def overall(by_target: dict[str, Monitoring]) -> Monitoring:
    """Take the worst status. The scores stay with each target, since they share no unit."""
    status = min((each.status for each in by_target.values()), key=_WORST_FIRST.index)
    worst = {name: own for name, own in by_target.items() if own.status == status}
    saying = defaultdict(list)
    for name, own in (worst | by_target).items():
        if name in worst or any(each.disparities for each in own.fairness):
            saying[own.summary].append(name)
    sentences = [
        summary if len(names) == len(by_target) else f"For {listed(names)}: {summary}"
        for summary, names in list(saying.items())[:_MOST_SUMMARIES]
    ]
    if others := [name for names in list(saying.values())[_MOST_SUMMARIES:] for name in names]:
        sentences.append(f"See also {listed(others)}.")
    first = next(iter(worst.values()))
    periods = [
        own[0].model_copy(
            update={
                "labelled_count": max(each.labelled_count for each in own),
                "distance": max(each.distance for each in own),
                "drifted": list(dict.fromkeys(name for each in own for name in each.drifted)),
                "estimated": {},
                "realised": None,
            }
        )
        for own in zip(*(each.periods for each in by_target.values()), strict=True)
    ]
    outputs = [each.output for each in by_target.values() if each.output]
    return first.model_copy(
        update={
            "summary": " ".join(sentences),
            "labelled_count": max(each.labelled_count for each in by_target.values()),
            "output": max(outputs, key=lambda each: (each.drifted, each.distance), default=None),
            "estimated": {},
            "realised": None,
            "fairness": [],
            "periods": periods,
            "targets": by_target,
        }
    )
