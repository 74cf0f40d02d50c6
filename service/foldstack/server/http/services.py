"""The long-lived objects of one API process, and the dependencies that the routes share."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request, Response
from fastapi.responses import StreamingResponse

from foldstack.schemas.base import NAME_PATTERN
from foldstack.schemas.jobs import Job
from foldstack.server.http import admission
from foldstack.server.http.admission import Admission
from foldstack.server.http.job_watch import JobWatch
from foldstack.server.http.metrics import Metrics
from foldstack.server.http.model_health import ModelHealth
from foldstack.server.serving.model_cache import LoadedModel, ModelCache
from foldstack.server.serving.recorder import Recorder
from foldstack.server.store import Store
from foldstack.settings import Settings

MODEL_HEADER = "Foldstack-Model-Id"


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


def streamed(chunks: Iterator[bytes], media_type: str, headers: dict[str, str]) -> Response:
    return StreamingResponse(admission.current.get().stream(chunks), 200, headers, media_type)


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings)
        self.models = ModelCache(self.store)
        self.recorder = Recorder(self.store)
        self.metrics = Metrics(
            self.store, self.models, ModelHealth(self.store, self.models, self.recorder)
        )
        self.admission, self.jobs = Admission(settings), JobWatch(self.store.jobs)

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
    cursor: Annotated[str | None, Query(description="`next_cursor` of the last page.")] = None,
) -> Paging:
    return Paging(limit, cursor)


async def _key_name(request: Request) -> str | None:
    return request.scope["key_name"]


KeyName = Annotated[str | None, Depends(_key_name)]
NameInPath = Annotated[str, Path(pattern=f"^{NAME_PATTERN}$")]
NameInQuery = Annotated[str | None, Query(pattern=f"^{NAME_PATTERN}$")]
App = Annotated[Services, Depends(_services)]
PageQuery = Annotated[Paging, Depends(_paging)]
Wait = Annotated[
    float, Query(ge=0, le=86_400, description="Seconds to wait for the job to end before replying.")
]
