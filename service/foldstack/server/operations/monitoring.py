"""A version's monitoring report, from its traffic counts and the prediction log."""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from foldstack.arrays import Integers, Mask
from foldstack.data.cells import Cells
from foldstack.evaluation.monitoring import forecasts
from foldstack.evaluation.monitoring.assessment import assess, selective_times
from foldstack.evaluation.monitoring.groups import add_groups
from foldstack.evaluation.monitoring.overall import overall
from foldstack.evaluation.monitoring.recent import ENOUGH_ROWS, FEWEST_ROWS
from foldstack.evaluation.monitoring.scores import Labelled, numbered
from foldstack.model.histograms import BINS
from foldstack.model.predictor import Predictor
from foldstack.schemas.monitoring import EVENT_TIMES, Monitoring, Window
from foldstack.server.serving.model_cache import LoadedModel
from foldstack.server.serving.recorder import Recorder
from foldstack.server.store import Store
from foldstack.server.store.prediction_log import as_matrix
from foldstack.tasks.target import Part

_USUAL_WINDOW = timedelta(days=30)
_MOST_COMPARED_ROWS, _MOST_COMPARED_CELLS = 20_000, 2_000_000
_EARLIEST, _LATEST = (datetime.fromtimestamp(each, UTC) for each in (0, EVENT_TIMES[1]))


def monitoring(store: Store, recorder: Recorder, loaded: LoadedModel, window: Window) -> Monitoring:
    """Assess a version over a window. The counts cover every period that the window touches."""
    recorder.save()
    predictor, seconds = loaded.predictor, store.settings.monitoring_period_seconds
    if predictor.spec.is_forecasting:
        since, until = window.since or _EARLIEST, window.until or _LATEST
        ends, spec = (since.timestamp(), until.timestamp()), predictor.spec
        served = store.prediction_log.counts(spec.name, spec.version, *ends)
        return forecasts.assess(spec, (since, until), served, _labelled(store, predictor, *ends))
    since, until = _bounds(store, predictor, window)
    start, stop = since.timestamp(), until.timestamp()
    spec, latest, older = predictor.spec, list[Any](), list[Any]()
    if spec.protected:
        most = min(_MOST_COMPARED_ROWS, _MOST_COMPARED_CELLS // len(spec.columns))
        latest, older = store.prediction_log.latest_rows(spec.name, spec.version, start, stop, most)
    logged, target, found = latest + older, predictor.target, {}
    outputs = as_matrix([row.outputs for row in logged], predictor.outputs)
    cells = [target.cells_of(target.unlabelled if r.label is None else r.label) for r in logged]
    for part, own, counted, labelled in _by_target(store, predictor, start, stop):
        result = found[part.name] = assess(own, (since, until), counted, seconds, labelled)
        if spec.protected:
            labels, is_latest = (
                [each[part.name] for each in cells],
                np.arange(len(logged)) < len(latest),
            )
            add_groups(result, own, logged, part.outputs_of(outputs), labels, is_latest)
    return overall(found) if target.parts else result


def are_selective(store: Store, predictor: Predictor, times: Sequence[float]) -> Mask:
    """Mark the times at which a version's rows seem to have got their labels by their outcome."""
    seconds, moments = store.settings.monitoring_period_seconds, np.array(times, float)
    marks = np.zeros(len(moments), bool)
    if len(moments):
        since, until = moments.min() // seconds * seconds, moments.max() + seconds
        for _, own, counted, labelled in _by_target(store, predictor, since, until):
            for start, end in selective_times(own, counted, seconds, labelled):
                marks |= (start <= moments) & (moments < end)
    return marks


def _by_target(
    store: Store, predictor: Predictor, start: float, stop: float
) -> Iterator[tuple[Part, Predictor, Iterator[tuple[int, Integers]], Labelled]]:
    """Yield the view of each target, with its counts in each period and its labelled rows."""
    seconds, labelled = (
        store.settings.monitoring_period_seconds,
        _labelled(store, predictor, start, stop),
    )
    for part in predictor.target.parts_or_whole:
        lines = predictor.monitored.lines_of(part)
        periods = store.traffic.periods(predictor.id, start // seconds * seconds, stop)
        counted = ((at, own.reshape(-1, BINS)[lines]) for at, own in periods)
        yield part, predictor.of_target(part.name), counted, labelled.of_part(part)


def _bounds(store: Store, predictor: Predictor, window: Window) -> tuple[datetime, datetime]:
    """By default, take in the latest rows and the latest labels, whenever they are from."""
    if window.until:
        return window.since or max(window.until, _EARLIEST) - _USUAL_WINDOW, window.until
    model, seconds = predictor.spec, store.settings.monitoring_period_seconds
    now, starts, rows = time.time(), list[float](), 0
    for start, counts in store.traffic.latest(predictor.id, FEWEST_ROWS):
        starts.append(start)
        if (rows := rows + counts[:BINS].sum()) >= FEWEST_ROWS:
            break
    until = max([now, *(start + seconds for start in starts[:1])])
    if window.since:
        return window.since, datetime.fromtimestamp(until, UTC)
    log = store.prediction_log.labelled_outputs(model.name, model.version, 0, until, ENOUGH_ROWS)
    times = [row.at for row in log]
    usual = min([now, *starts[:1], *times[:1]]) - _USUAL_WINDOW.total_seconds()
    since = min([usual, *starts, *times]) // seconds * seconds
    return datetime.fromtimestamp(since, UTC), datetime.fromtimestamp(until, UTC)


def _labelled(store: Store, predictor: Predictor, since: float, until: float) -> Labelled:
    """Return the labelled rows, except those that an evaluation skips too, such as a new class."""
    model, most = predictor.spec, store.settings.max_evaluate_rows
    rows = store.prediction_log.labelled_outputs(model.name, model.version, since, until, most)
    if not rows:
        targets = np.empty((0, len(model.target.heads)) if model.target.parts else 0)
        return Labelled(np.empty(0), predictor.no_outputs, targets, numbered([]))
    times, outputs, labels, ids = zip(*rows, strict=True)
    targets, usable, _ = model.task().encode(model.target.name, Cells.of(list(labels)))
    if model.is_forecasting:  # An ID is a series and a time.
        ids = tuple(id_.rpartition("@")[0] for id_ in ids)
    matrix = as_matrix(outputs, predictor.outputs)
    return Labelled(np.array(times), matrix, targets, numbered(ids)).take(usable)
