"""Starting a job, and waiting for what it makes."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from foldstack.client.connection import Connection, error_of, form
from foldstack.client.wire import path_to
from foldstack.errors import Conflict, FoldstackError, TrainingFailed
from foldstack.schemas.base import Document, new_id
from foldstack.schemas.datasets import ReadOptions
from foldstack.sources.opening import Data

_SECONDS_PER_POLL = 0.4


def start_training(
    service: Connection,
    fields: Document,
    tables: Sequence[Data],
    reading: ReadOptions,
    related: Mapping[str, Data] = {},
) -> Document:
    """Queue a job. A request takes one table, so the others are stored as data sets first."""
    once = {"headers": {"idempotency-key": new_id()}, "repeatable": True}
    stored: list[str] = []
    try:
        for table in tables[:-1]:
            stored.append(service.send_file("/datasets", table, reading)["id"])
        if stored:
            fields = fields | {"dataset_ids": [*fields.get("dataset_ids", []), *stored]}
        if not tables:
            for item in (each for each in fields.get("related", []) if each["name"] in related):
                sent = service.send_file("/datasets", related[item["name"]], reading.for_related)
                stored.append(item.setdefault("dataset_id", sent["id"]))
            return service.call("POST", "/train", json=fields, **once)
        with form(tables[-1], reading, related, config=json.dumps(fields)) as request:
            return service.call("POST", "/train", **request, **once)
    except BaseException:
        for id_ in stored:
            with suppress(FoldstackError):
                service.call("DELETE", path_to("datasets", id_))
        raise


def outcome(
    service: Connection, job: Document, show: Callable[[float, str], None]
) -> tuple[Document | None, Document]:
    """Wait for the job, and return any model that it made and its report. Ctrl-C cancels it."""
    path = path_to("jobs", job["id"])
    try:
        while not job["finished_at"]:
            show(job["progress"], job["stage"])
            job = service.get(path, wait=_SECONDS_PER_POLL)
    except KeyboardInterrupt:
        with suppress(Conflict):  # It has ended just now.
            service.call("POST", f"{path}/cancel")
        raise
    if job["status"] != "succeeded":
        raise error_of(job["error"]) if job["error"] else TrainingFailed("The job was cancelled.")
    model = job["model_id"] and service.get(path_to("models", job["model_id"]))
    return model, service.get(path_to("reports", job["report_id"]))
