"""The long-lived objects of one API process, and the dependencies that the routes share."""

import asyncio
import json
import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import accumulate
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Scope

from foldstack.errors import StorageFull, Unavailable
from foldstack.schemas.base import NAME_PATTERN, Notice
from foldstack.schemas.history import Reason
from foldstack.schemas.jobs import Job
from foldstack.server.assessor import Assessor
from foldstack.server.http import admission
from foldstack.server.http.admission import Admission
from foldstack.server.http.job_watch import JobWatch
from foldstack.server.http.metrics import Metrics
from foldstack.server.serving.model_cache import LoadedModel, ModelCache
from foldstack.server.serving.recorder import Recorder
from foldstack.server.serving.shadow import Shadow
from foldstack.server.serving.split import Split
from foldstack.server.serving.traffic import Traffic
from foldstack.server.store import Store
from foldstack.settings import Settings

logger = logging.getLogger(__name__)

MODEL_HEADER = "Foldstack-Model-Id"
INERT_PAGE = {
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
}
MEDIA_TYPES = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.file",
}
_SECONDS_AFTER_A_CRASH = 10
_LONGEST_HEADER = 3000  # Proxies have little room for headers.


def file_reply(
    media_type: str, description: str, *other_types: str, of_a_model: bool = True
) -> dict[str, Any]:
    """Return the decorator arguments for a route that answers with a file."""
    text, binary = {"type": "string"}, {"type": "string", "format": "binary"}
    reply = {
        "description": description,
        "headers": {MODEL_HEADER: {"schema": {"type": "string"}}} if of_a_model else {},
        "content": {
            each: {"schema": text if each.startswith("text/") else binary}
            for each in (media_type, *other_types)
        },
    }
    return {"response_class": StreamingResponse, "responses": {200: reply}}


def file_headers(loaded: LoadedModel, warnings: list[Notice]) -> dict[str, str]:
    return {MODEL_HEADER: loaded.predictor.id, "Foldstack-File-Warnings": _in_a_header(warnings)}


def _in_a_header(warnings: list[Notice]) -> str:
    """Encode the warnings as ASCII JSON, replacing those that do not fit with a count."""
    items = [json.dumps(warning.model_dump()) for warning in warnings]
    kept = sum(size <= _LONGEST_HEADER for size in accumulate(map(len, items)))
    if count := len(items) - kept:
        message = f"The file has {count} more warnings. Upload it as a data set to see them."
        more = Notice(code="more_warnings", message=message, count=count)
        items[kept:] = [more.model_dump_json()]
    return f"[{','.join(items)}]"


def streamed(chunks: Iterator[bytes], media_type: str, headers: dict[str, str]) -> Response:
    return StreamingResponse(admission.current.get().stream(chunks), 200, headers, media_type)


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings)
        self.models = ModelCache(self.store)
        self.recorder = Recorder(self.store)
        self.split = Split(self.models)
        self.shadow = Shadow(self.store, self.models, self.recorder)
        self._assessor = Assessor(self.store, self.models, self.recorder, self.shadow)
        self.metrics = Metrics(self.store, self.models, self._assessor)
        self.admission, self.jobs = Admission(settings), JobWatch(self.store.jobs)
        self._closed = threading.Event()

    def start(self) -> None:
        """Start the work that goes on beside the requests."""
        steps = [self.shadow.step, self._assessor.step]
        if self.settings.webhook_urls:  # Others are spared the import of an HTTP client.
            from foldstack.server.webhooks import receivers_of

            steps += [receiver.step for receiver in receivers_of(self.store)]
        loops = [self.models.watch, self.recorder.run]
        loops += [partial(self._repeat, step) for step in steps]
        for loop in loops:
            threading.Thread(target=loop, daemon=True).start()

    def _repeat(self, step: Callable[[], float]) -> None:
        """Take steps until closed. Each returns the seconds to rest after it."""
        rest = 0.0
        while not self._closed.wait(rest):
            try:
                rest = step()
            except (Unavailable, StorageFull):
                rest = 1
            except Exception:
                logger.exception("%s failed", step.__qualname__)
                rest = _SECONDS_AFTER_A_CRASH

    def traffic(
        self, reference: str, loaded: LoadedModel, scope: Scope, at: datetime | None = None
    ) -> Traffic:
        alias, arrived = self.models.challenged(reference, loaded), scope["arrived"]
        helpers = self.recorder, self.split, self.models.threads
        return Traffic(
            *helpers, loaded.predictor, alias, arrived, at.timestamp() if at else arrived
        )

    async def model(self, reference: str, request: Request) -> LoadedModel:
        loaded = self.models.peek(reference) or await asyncio.to_thread(self.models.get, reference)
        request.scope["model_id"] = loaded.predictor.id
        return loaded

    async def awaited(self, job: Job, seconds: float) -> Job:
        job = await self.jobs.awaited(job, seconds)
        if job.model_id:  # Whoever learns of a new version may use it in the very next request.
            await asyncio.to_thread(self.models.refresh)
        return job

    async def accepted(self, job: Job, seconds: float, response: Response) -> Job:
        job = await self.awaited(job, seconds)
        response.status_code = 200 if job.ended else 202
        response.headers["location"] = f"/jobs/{job.id}"
        return job

    def close(self) -> None:
        self._closed.set()
        self.admission.threads.shutdown(wait=False)
        self.recorder.close()
        self.models.close()
        self.store.close()


async def _services(request: Request) -> Services:
    return request.app.state.services


@dataclass
class Paging:
    limit: int
    cursor: str | None


async def _paging(
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    cursor: Annotated[
        str | None, Query(description="The `next_cursor` of the previous page.")
    ] = None,
) -> Paging:
    return Paging(limit, cursor)


async def _key_name(request: Request) -> str | None:
    return request.scope["key_name"]


KeyName = Annotated[str | None, Depends(_key_name)]
NameInPath = Annotated[str, Path(pattern=f"^{NAME_PATTERN}$")]
NameInQuery = Annotated[str | None, Query(pattern=f"^{NAME_PATTERN}$")]
Why = Annotated[Reason | None, Query(description="The reason, which is kept in the history.")]
App = Annotated[Services, Depends(_services)]
PageQuery = Annotated[Paging, Depends(_paging)]
Wait = Annotated[
    float, Query(ge=0, le=86_400, description="Seconds to wait for the job to end before replying.")
]
