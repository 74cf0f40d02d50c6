"""Keeping each version's status and gauges, and raising the events that monitoring has."""

from collections.abc import Iterator
from typing import get_args

from foldstack.schemas.monitoring import Monitoring, Status, Window
from foldstack.server.operations.challenge import challenge
from foldstack.server.operations.monitoring import monitoring
from foldstack.server.serving.model_cache import LoadedModel, ModelCache
from foldstack.server.serving.recorder import Recorder
from foldstack.server.serving.shadow import Shadow
from foldstack.server.store import Store
from foldstack.tasks import target_type, task_names

_MOST_COLUMNS = 10
_METRICS = {name for task in task_names() for name in target_type(task).metrics.headlines[:3]}


def assess(store: Store, recorder: Recorder, loaded: LoadedModel, change: float) -> None:
    found, spec = monitoring(store, recorder, loaded, Window()), loaded.predictor.spec
    # The summary is left out, since it may quote a category.
    event = found.model_dump(include={"model_id", "status", "row_count", "labelled_count"})
    event["aliases"] = [a.alias for a in store.aliases.of(spec.name) if a.version == spec.version]
    event["drifted"] = [each.name for each in found.columns[:_MOST_COLUMNS] if each.drifted]
    is_telling = found.status not in ("waiting", "unmonitored")
    store.health.keep(spec.id, change, event if is_telling else None, list(_gauges(found)))


def look_at_challenges(
    store: Store, models: ModelCache, shadow: Shadow, loaded: LoadedModel
) -> None:
    spec = loaded.predictor.spec
    for alias in store.aliases.of(spec.name):
        if alias.challenger_id == spec.id:
            challenge(store, models, shadow, alias)


def _gauges(found: Monitoring) -> Iterator[tuple[str, list[str], float]]:
    yield "rows", [], found.row_count
    yield "drifted_columns", [], sum(each.drifted for each in found.columns)
    if found.output:
        yield "output_distance", [], found.output.distance
    for status in get_args(Status):
        yield "status", [status], status == found.status
    for column in found.columns[:_MOST_COLUMNS]:
        yield "column_distance", [column.name], column.distance
    of_targets = [(f"{name}.", own) for name, own in (found.targets or {}).items()]
    for prefix, own in of_targets[:_MOST_COLUMNS] or [("", found)]:
        for source, scores in ("estimated", own.estimated), ("realised", own.realised or {}):
            for metric in sorted(_METRICS & scores.keys()):
                yield "score", [prefix + metric, source], scores[metric].value
