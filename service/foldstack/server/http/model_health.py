"""Each model's monitoring as Prometheus gauges, with a bounded number of series."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from prometheus_client.core import GaugeMetricFamily

from foldstack.data.parsing.dates import SECONDS_PER_DAY
from foldstack.errors import FoldstackError
from foldstack.schemas.monitoring import Monitoring, Status, Window
from foldstack.server import operations
from foldstack.server.serving.model_cache import ModelCache
from foldstack.server.serving.recorder import Recorder
from foldstack.server.store import Store
from foldstack.tasks import target_type, task_names

_MOST_MODELS, _MOST_COLUMNS = 20, 10
_REST_PER_SECOND_OF_WORK = 20
_METRICS = {name for task in task_names() for name in target_type(task).metrics.headlines}
_GAUGES = {
    "rows": ("Rows predicted in the last 30 days.", []),
    "status": ("1 for the model's status.", ["status"]),
    "drifted_columns": ("Columns that have drifted.", []),
    "output_distance": ("How far the output is from training.", []),
    "column_distance": ("How far the ten furthest columns are from training.", ["column"]),
    "score": ("Scores, estimated or realised.", ["metric", "source"]),
}


class ModelHealth:
    """Gauges for the versions that were used in the last week. Scrapes share a recent result."""

    def __init__(self, store: Store, models: ModelCache, recorder: Recorder) -> None:
        self._store, self._models, self._recorder = store, models, recorder
        self._found, self._fresh_until, self._working = list[Monitoring](), 0.0, threading.Lock()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauges = {
            name: GaugeMetricFamily(f"foldstack_model_{name}", text, labels=["model", *labels])
            for name, (text, labels) in _GAUGES.items()
        }
        for found in self._current():
            for name, labels, value in _samples(found):
                gauges[name].add_metric([found.model_id, *labels], value)
        return iter(gauges.values())

    def _current(self) -> list[Monitoring]:
        if time.monotonic() >= self._fresh_until and self._working.acquire(blocking=False):
            try:
                with suppress(FoldstackError):
                    self._refresh()
            finally:
                self._working.release()
        return self._found

    def _refresh(self) -> None:
        found, seconds, store = [], 0.0, self._store
        last_week = time.time() - 7 * SECONDS_PER_DAY
        for model_id in store.traffic.latest_models(last_week, _MOST_MODELS):
            monitoring = operations.monitoring.monitoring  # Imported before the clock starts.
            started = time.thread_time()
            with suppress(FoldstackError):
                loaded = self._models.get(model_id)
                found.append(monitoring(store, self._recorder, loaded, Window()))
            seconds += time.thread_time() - started
        self._found = found
        self._fresh_until = time.monotonic() + _REST_PER_SECOND_OF_WORK * seconds


def _samples(found: Monitoring) -> Iterator[tuple[str, list[str], float]]:
    yield "rows", [], found.row_count
    yield "drifted_columns", [], sum(each.drifted for each in found.columns)
    if found.output:
        yield "output_distance", [], found.output.distance
    for status in get_args(Status):
        yield "status", [status], status == found.status
    for column in found.columns[:_MOST_COLUMNS]:
        yield "column_distance", [column.name], column.distance
    for source, scores in ("estimated", found.estimated), ("realised", found.realised or {}):
        for metric in sorted(_METRICS & scores.keys()):
            yield "score", [metric, source], scores[metric].value
