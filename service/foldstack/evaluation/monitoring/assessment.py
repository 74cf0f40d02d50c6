"""A model's status, in a word and in a sentence."""

from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np

from foldstack.arrays import Integers
from foldstack.data.parsing.dates import SECONDS_PER_DAY
from foldstack.errors import listed, quoted
from foldstack.evaluation.monitoring.drift import FEWEST_ROWS, drifts, measure_columns
from foldstack.evaluation.monitoring.scores import ASSUMPTION, DRAWS, Labelled, Scorer
from foldstack.model.histograms import BINS
from foldstack.model.predictor import Predictor
from foldstack.model.training_sample import CONFIDENCE
from foldstack.schemas.monitoring import Drift, Monitoring, Period, Status

_MOST_PERIODS, _COLUMNS_TO_DESCRIBE = 100, 3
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
    seconds, merged = _merged(counted, period_seconds)
    result.periods = [_period(scorer, labelled, at, seconds, c) for at, c in merged.items()]
    if merged:
        counts = np.sum(list(merged.values()), axis=0)
        result.row_count = int(counts[0].sum())
        *columns, result.output = drifts(predictor, counts)
        result.columns = sorted(columns, key=lambda each: (not each.drifted, -each.distance))
        result.estimated = scorer.estimated(counts[CONFIDENCE], DRAWS)
    result.status, result.summary = _verdict(
        result, scorer.contradiction(labelled, result.realised or {})
    )
    return result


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


def _period(scorer: Scorer, rows: Labelled, start: int, seconds: int, counts: Integers) -> Period:
    own = rows.take((rows.times >= start) & (rows.times < start + seconds))
    distances, drifted = measure_columns(scorer.predictor, counts)
    names = [*scorer.predictor.encoder.names, scorer.predictor.target.name]
    return Period(
        start=datetime.fromtimestamp(start, UTC),
        end=datetime.fromtimestamp(start + seconds, UTC),
        row_count=counts[0].sum(),
        labelled_count=len(own),
        distance=round(distances.max(), 4),
        drifted=[names[at] for at in np.flatnonzero(drifted)],
        estimated=scorer.estimated(counts[CONFIDENCE]),
        realised=scorer.realised(own),
    )


def _verdict(found: Monitoring, contradiction: str | None) -> tuple[Status, str]:
    moved = _moves([each for each in found.columns if each.drifted], found.output)
    if not moved and found.periods and (lately := found.periods[-1].drifted):
        moved = f"In the latest period, {listed(lately, _COLUMNS_TO_DESCRIBE)} moved from training."
    if contradiction:
        return "contradicted", (
            f"The labels contradict the estimate: {contradiction}. The columns no longer lead to "
            f"the same outcomes as in training, so go by the realised scores. {moved}"
        ).strip()
    if found.row_count < FEWEST_ROWS:
        counted = f"Only {found.row_count} of the {FEWEST_ROWS} rows that it takes to tell have"
        return (
            "waiting",
            f"{counted if found.row_count else 'No rows have'} been predicted in this time.",
        )
    agree = " The labels agree with the estimate." * (found.labelled_count >= FEWEST_ROWS)
    if moved:
        return "drifted", moved + agree
    return (
        "ok",
        f"The {found.row_count:,} rows and their answers look like those of training.{agree}",
    )


def _moves(columns: list[Drift], output: Drift | None) -> str:
    sentences = [f"{quoted(each.name)} {each.change}." for each in columns[:_COLUMNS_TO_DESCRIBE]]
    if others := [each.name for each in columns[_COLUMNS_TO_DESCRIBE:]]:
        sentences.append(f"{listed(others, _COLUMNS_TO_DESCRIBE)} moved too.")
    if output and output.drifted:
        sentences.append(f"The model's answer {output.change}.")
    return " ".join(sentences)
