"""A version's monitoring, from what the store has counted and remembered."""

from datetime import UTC, datetime, timedelta

import numpy as np

from foldstack.data.cells import Cells
from foldstack.evaluation.monitoring.assessment import assess
from foldstack.evaluation.monitoring.scores import Labelled
from foldstack.model.predictor import Predictor
from foldstack.schemas.monitoring import Monitoring, Window
from foldstack.server.serving.model_cache import LoadedModel
from foldstack.server.serving.recorder import OUTPUT_TYPE, Recorder
from foldstack.server.store import Store

_USUAL_WINDOW = timedelta(days=30)
_EARLIEST = datetime.fromtimestamp(0, UTC)


def monitoring(store: Store, recorder: Recorder, loaded: LoadedModel, window: Window) -> Monitoring:
    """Counts are of the whole periods that the window touches."""
    recorder.save()
    predictor, seconds = loaded.predictor, store.settings.monitoring_period_seconds
    until = window.until or datetime.now(UTC)
    since = window.since or max(until, _EARLIEST) - _USUAL_WINDOW

    start, stop = since.timestamp(), until.timestamp()
    counted = store.traffic.periods(predictor.spec.id, start // seconds * seconds, stop)
    labelled = _labelled(store, predictor, start, stop)
    return assess(predictor, (since, until), counted, seconds, labelled)


def _labelled(store: Store, predictor: Predictor, since: float, until: float) -> Labelled:
    """Without the labels that an evaluation leaves out too, such as a class that is new."""
    model, most = predictor.spec, store.settings.max_evaluate_rows
    if not (rows := store.prediction_log.answers(model.name, model.version, since, until, most)):
        return Labelled(np.empty(0), predictor.no_outputs, np.empty(0))
    times, outputs, labels = zip(*rows, strict=True)
    targets, usable, _ = model.task().encode(model.target.name, Cells.of(list(labels)))
    matrix = np.frombuffer(b"".join(outputs), OUTPUT_TYPE).reshape(len(rows), -1)
    return Labelled(np.array(times), matrix, targets).take(usable)
