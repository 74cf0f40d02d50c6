"""A model's status, in a word and in a sentence."""

from collections import deque
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

import numpy as np

from foldstack.arrays import Integers
from foldstack.data.parsing.dates import SECONDS_PER_DAY
from foldstack.errors import listed, quoted
from foldstack.evaluation.monitoring.drift import Watch
from foldstack.evaluation.monitoring.labels import Judge, Verdict
from foldstack.evaluation.monitoring.recent import FEWEST_ROWS
from foldstack.evaluation.monitoring.scores import ASSUMPTION, DRAWS, Labelled, Scorer
from foldstack.model.histograms import BINS
from foldstack.model.predictor import Predictor
from foldstack.model.training_sample import ANSWER
from foldstack.schemas.monitoring import Drift, Monitoring, Period, Status

_MOST_PERIODS, _COLUMNS_TO_DESCRIBE = 100, 3
_MOST_COUNTS = 2_000_000
_HOUR = 3600
_PERIOD_LENGTHS = (_HOUR, 6 * _HOUR, SECONDS_PER_DAY, 7 * SECONDS_PER_DAY)


def assess(
    predictor: Predictor,
    window: tuple[datetime, datetime],
    counted: Iterable[tuple[int, Integers]],
    period_seconds: int,
    labelled: Labelled,
) -> Monitoring:
    """Assess a model's traffic. `counted` has each period's start and counts, oldest first."""
    scorer = Scorer(predictor)
    result = Monitoring(
        model_id=predictor.id,
        since=window[0],
        until=window[1],
        row_count=0,
        labelled_count=len(labelled),
        status="unmonitored",
        summary=predictor.why_no_sample,
        columns=[],
        estimated={},
        assumption=ASSUMPTION,
        realised=scorer.realised(labelled, DRAWS),
        periods=[],
    )
    if predictor.sample is None:
        return result
    # The status needs the periods unmerged, but of a wide table only the latest fit in memory.
    watch, answers = Watch(predictor), dict[int, Integers]()
    latest = deque[Integers](
        maxlen=max(_MOST_PERIODS, _MOST_COUNTS // predictor.sample.counts.size)
    )

    def noted() -> Iterator[tuple[int, Integers]]:
        for start, counts in counted:
            latest.append(counts.reshape(-1, BINS))
            answers[start] = latest[-1][ANSWER:].copy()
            yield start, counts

    (seconds, merged), judged = _merged(noted(), period_seconds), 0
    if merged:
        counts = np.sum(list(merged.values()), axis=0)
        result.row_count, result.estimated = int(counts[0].sum()), scorer.estimated(counts, DRAWS)
        scorer.prior = scorer.prior_for(counts)
        (*columns, result.output), judged = watch.now(list(latest))
        result.columns = sorted(columns, key=lambda each: (not each.drifted, -each.distance))
    for start, own in merged.items():
        rows = labelled.take((labelled.times >= start) & (labelled.times < start + seconds))
        distances, drifted = watch.measure(own, result.row_count)
        period = Period(
            start=datetime.fromtimestamp(start, UTC),
            end=datetime.fromtimestamp(start + seconds, UTC),
            row_count=own[0].sum(),
            labelled_count=len(rows),
            distance=round(distances.max(), 4),
            drifted=[watch.names[at] for at in np.flatnonzero(drifted)],
            estimated=scorer.estimated(own),
            realised=scorer.realised(rows),
        )
        result.periods.append(period)
    verdict = Judge(scorer, labelled, answers, period_seconds).verdict()
    result.status, result.summary = _status(result, judged, verdict)
    return result


def selective_times(
    predictor: Predictor,
    counted: Iterable[tuple[int, Integers]],
    period_seconds: int,
    labelled: Labelled,
) -> list[tuple[float, float]]:
    """Return the spans of time whose labels seem picked by their outcome, and so would mislead."""
    if predictor.sample is None or len(labelled) < FEWEST_ROWS:
        return []
    scorer, answers, total = Scorer(predictor), {}, np.zeros_like(predictor.sample.counts)
    for start, counts in counted:
        total += (own := counts.reshape(-1, BINS))
        answers[start] = own[ANSWER:].copy()
    scorer.prior = scorer.prior_for(total) if answers else None
    return list(Judge(scorer, labelled, answers, period_seconds).selective_times())


def _merged(
    counted: Iterable[tuple[int, Integers]], shortest: int
) -> tuple[int, dict[int, Integers]]:
    """Merge the periods until there are few enough, and return their length with them."""
    lengths = (length for length in _PERIOD_LENGTHS if length > shortest)
    seconds, merged = shortest, dict[int, Integers]()

    def add(start: int, counts: Integers) -> None:
        start = start // seconds * seconds
        merged[start] = merged.get(start, 0) + counts.reshape(-1, BINS)

    for period in counted:
        add(*period)
        if len(merged) > _MOST_PERIODS:
            shorter, seconds, merged = merged, next(lengths, 4 * seconds), {}
            for earlier in shorter.items():
                add(*earlier)
    return seconds, merged


def _status(found: Monitoring, judged: int, labels: Verdict) -> tuple[Status, str]:
    moved = _moves([each for each in found.columns if each.drifted], found.output)
    if labels.contradicts:
        return "contradicted", f"{labels.summary} {moved}".strip()
    if found.row_count < FEWEST_ROWS:
        counted = {0: "No rows have", 1: "Only 1 row has"}.get(
            found.row_count, f"Only {found.row_count} rows have"
        )
        return (
            "waiting",
            f"{counted} been predicted in this period. Monitoring needs at least {FEWEST_ROWS}.",
        )
    if moved:
        return "drifted", f"{moved} {labels.summary}".strip()
    rows = f"{'latest ' * (judged < found.row_count)}{judged:,} rows"
    summary = (
        f"The {rows} and their predictions look like the training data. {labels.summary}".strip()
    )
    if past := dict.fromkeys(name for period in found.periods[::-1] for name in period.drifted):
        columns = [name for name in past if not (found.output and name == found.output.name)]
        subjects = [listed(columns, _COLUMNS_TO_DESCRIBE)] if columns else []
        subjects += ["the predictions"] * (len(columns) < len(past))
        summary += f" Earlier, {' and '.join(subjects)} had drifted."
    return "ok", summary


def _moves(columns: list[Drift], output: Drift | None) -> str:
    sentences = [f"{quoted(each.name)} {each.change}." for each in columns[:_COLUMNS_TO_DESCRIBE]]
    if others := [each.name for each in columns[_COLUMNS_TO_DESCRIBE:]]:
        sentences.append(f"{listed(others, _COLUMNS_TO_DESCRIBE)} drifted too.")
    if output and output.drifted:
        sentences.append(f"The model's prediction {output.change}.")
    return " ".join(sentences)
