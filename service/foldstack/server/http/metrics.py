"""Prometheus metrics."""

import os
from collections.abc import Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily, Metric

from foldstack.errors import Unavailable
from foldstack.schemas.jobs import JobStatus
from foldstack.server.assessor import Assessor
from foldstack.server.http.model_health import model_health
from foldstack.server.serving.model_cache import ModelCache
from foldstack.server.store import Store

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self, store: Store, models: ModelCache, assessor: Assessor) -> None:
        self._store, self._models, self._assessor = store, models, assessor
        self._registry = CollectorRegistry()
        own = None if SHARED_FOLDER in os.environ else self._registry
        if own is None:
            multiprocess.MultiProcessCollector(self._registry)
        self._registry.register(self)
        labels = ("method", "route", "model")
        self._requests = Counter(
            "foldstack_requests", "Requests answered.", (*labels, "status"), registry=own
        )
        self._latency = Histogram(
            "foldstack_request_seconds", "Time to answer.", labels, registry=own, buckets=_BUCKETS
        )
        self._series: dict[tuple[str, str, str, int], tuple[Any, Any]] = {}

    def observe(self, key: tuple[str, str, str, int], seconds: float) -> None:
        """Count a request under its key: the method, the route, the model's ID and the status."""
        if key not in self._series:
            self._series[key] = self._requests.labels(*key), self._latency.labels(*key[:3])
        requests, latency = self._series[key]
        requests.inc()
        latency.observe(seconds)

    def collect(self) -> Iterator[Metric]:
        loaded = self._models.loaded()
        yield GaugeMetricFamily("foldstack_cache_models", "Models in memory.", len(loaded))
        size = sum(each.size for each in loaded)
        yield GaugeMetricFamily("foldstack_cache_bytes", "Size of the models in memory.", size)
        with suppress(Unavailable):
            counts = self._store.jobs.counts()
            jobs = GaugeMetricFamily("foldstack_jobs", "Jobs by status.", labels=["status"])
            for status in get_args(JobStatus):
                jobs.add_metric([status], counts.get(status, 0))
            yield jobs
            yield GaugeMetricFamily(
                "foldstack_queue_depth", "Jobs waiting.", counts.get("queued", 0)
            )
            waiting = self._store.outbox.count()
            yield GaugeMetricFamily("foldstack_webhooks_waiting", "Events undelivered.", waiting)
            yield from model_health(self._store, self._assessor)

    def render(self) -> bytes:
        """Render the metrics without deleted versions even if other processes recorded them."""
        families = list(self._registry.collect())
        gone = self._deleted({s.labels.get("model", "") for each in families for s in each.samples})
        for family in families:
            family.samples = [s for s in family.samples if s.labels.get("model") not in gone]
        for key in [key for key in list(self._series) if key[2] in gone]:
            self._forget(key)
        return generate_latest(SimpleNamespace(collect=lambda: families))

    def _deleted(self, model_ids: set[str]) -> set[str]:
        names = {id_.partition(":")[0] for id_ in model_ids if id_}
        with suppress(Unavailable):
            kept = {f"{name}:{v}" for name in names for v in self._store.registry.versions(name)}
            return model_ids - kept - {""}
        return set()

    def _forget(self, key: tuple[str, str, str, int]) -> None:
        if self._series.pop(key, None) and SHARED_FOLDER not in os.environ:
            with suppress(KeyError):  # Several statuses share one histogram.
                self._requests.remove(*key)
                self._latency.remove(*key[:3])
