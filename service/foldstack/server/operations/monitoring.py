"""A version's monitoring report, from its traffic counts and the prediction log."""

from datetime import UTC, datetime, timedelta

import numpy as np

from foldstack.data.cells import Cells
from foldstack.evaluation.monitoring.assessment import assess
from foldstack.evaluation.monitoring.scores import Labelled
from foldstack.model.predictor import Predictor
from foldstack.schemas.monitoring import Monitoring, Window
from foldstack.server.serving.model_cache import LoadedModel
from foldstack.server.serving.recorder import Recorder
from foldstack.server.store import Store
from foldstack.server.store.prediction_log import as_matrix

_USUAL_WINDOW = timedelta(days=30)
_EARLIEST = datetime.fromtimestamp(0, UTC)


def monitoring(store: Store, recorder: Recorder, loaded: LoadedModel, window: Window) -> Monitoring:
    """Assess a version over a window. The counts cover every period that the window touches."""
    recorder.save()
    predictor, seconds = loaded.predictor, store.settings.monitoring_period_seconds
    until = window.until or datetime.now(UTC)
    since = window.since or max(until, _EARLIEST) - _USUAL_WINDOW

    start, stop = since.timestamp(), until.timestamp()
    counted = store.traffic.periods(predictor.id, start // seconds * seconds, stop)
    labelled = _labelled(store, predictor, start, stop)
    return assess(predictor, (since, until), counted, seconds, labelled)


def _labelled(store: Store, predictor: Predictor, since: float, until: float) -> Labelled:
    """Return the labelled rows, except those that an evaluation skips too, such as a new class."""
    model, most = predictor.spec, store.settings.max_evaluate_rows
    rows = store.prediction_log.labelled_outputs(model.name, model.version, since, until, most)
    if not rows:
        return Labelled(np.empty(0), predictor.no_outputs, np.empty(0))
    times, outputs, labels = zip(*rows, strict=True)
    targets, usable, _ = model.task().encode(model.target.name, Cells.of(list(labels)))
    matrix = as_matrix(outputs, predictor.outputs)
    return Labelled(np.array(times), matrix, targets).take(usable)
