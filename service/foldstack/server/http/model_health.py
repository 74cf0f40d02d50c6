"""Each model's latest assessment as Prometheus gauges, with a bounded number of series."""

import time
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily

from foldstack.data.parsing.dates import SECONDS_PER_DAY
from foldstack.server.assessor import Assessor
from foldstack.server.store import Store

_MOST_MODELS = 20
_GAUGES = {
    "rows": ("Rows predicted in the monitored time.", []),
    "status": ("1 for the model's status.", ["status"]),
    "drifted_columns": ("Columns that have drifted.", []),
    "output_distance": ("How far the predictions have drifted from training.", []),
    "column_distance": ("The drift of the ten columns that have drifted most.", ["column"]),
    "score": ("Scores, either estimated or realised from labels.", ["metric", "source"]),
}


def model_health(store: Store, assessor: Assessor) -> Iterator[GaugeMetricFamily]:
    """Give the gauges of the versions that were used last. Nothing is computed."""
    assessor.is_wanted = True
    gauges = {
        name: GaugeMetricFamily(f"foldstack_model_{name}", text, labels=["model", *labels])
        for name, (text, labels) in _GAUGES.items()
    }
    since = time.time() - store.settings.monitoring_days * SECONDS_PER_DAY
    for model_id, samples in store.health.gauges(since, _MOST_MODELS).items():
        for name, labels, value in samples:
            gauges[name].add_metric([model_id, *labels], value)
    return iter(gauges.values())
