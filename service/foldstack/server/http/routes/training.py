from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response

from foldstack.data.parsing.json_text import parse_json
from foldstack.errors import InvalidInput
from foldstack.schemas.base import validated
from foldstack.schemas.datasets import Upload
from foldstack.schemas.jobs import CompareRequest, Job, TrainForm, TrainRequest
from foldstack.schemas.previews import Preview
from foldstack.schemas.recipes import AlgorithmPage, PresetPage, TaskInfo, TaskPage
from foldstack.server import operations
from foldstack.server.http import examples
from foldstack.server.http.admission import in_lane
from foldstack.server.http.bodies import file_form, is_form, json_body
from foldstack.server.http.openapi import documented
from foldstack.server.http.policies import Policy
from foldstack.server.http.services import App, KeyName, Services, Wait
from foldstack.tasks import target_type, task_names

router = APIRouter(tags=["training"])

IdempotencyKey = Annotated[
    str | None,
    Header(
        description="Repeating a request with the same key returns the first job, and starts no "
        "other. The same key with a different request gets a 422."
    ),
]
_JOB_REPLIES: dict[int | str, dict[str, Any]] = {
    200: {"description": "The job ended within `wait`. Its `status` says how."},
    202: {"model": Job, "description": "The job goes on at the URL in `Location`."},
}


@router.post(
    "/train", responses=_JOB_REPLIES, openapi_extra=documented(TrainRequest, examples.TRAIN)
)
@Policy(takes_uploads=True, lane="heavy")
async def train(
    request: Request,
    response: Response,
    app: App,
    by: KeyName,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Train a new version of a model.

    This route also takes a multipart form with `file`, `target`, `task`, `name`, `preset`,
    `time_limit`, the reading options of `POST /datasets`, and `config`: JSON text with any other
    field. Each related table may be a file too, such as `related.orders`.
    """
    async with _training_request(request, app) as (asked, upload):
        job = await in_lane(
            lambda: operations.submit.submit_training(app.store, asked, upload, idempotency_key, by)
        )
    asked.rows = None  # They need not stay in memory while the request waits.
    return await app.accepted(job, wait, response)


@router.post("/preview", openapi_extra=documented(TrainRequest, examples.TRAIN))
@Policy(takes_uploads=True, lane="heavy")
async def preview(request: Request, app: App) -> Preview:
    """Show how training would read a table, and which time and group columns it would find.

    It takes the same JSON or form as `POST /train`, though the target may be left out. Nothing is
    trained or stored.
    """
    async with _training_request(request, app) as (asked, upload):
        return await in_lane(lambda: operations.uploads.preview_table(app.store, asked, upload))


@router.post(
    "/compare", responses=_JOB_REPLIES, openapi_extra=documented(CompareRequest, examples.COMPARE)
)
@Policy(lane="heavy")
async def compare(
    request: Request,
    response: Response,
    app: App,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Cross-validate recipes against each other and against baselines, on identical folds."""
    asked = await json_body(request, CompareRequest, app.settings)
    job = await in_lane(
        lambda: operations.submit.submit_comparison(app.store, asked, idempotency_key)
    )
    asked.rows = None  # They need not stay in memory while the request waits.
    return await app.accepted(job, wait, response)


@router.post("/jobs/{id}/retry", responses=_JOB_REPLIES)
@Policy(lane="heavy")
async def retry_job(
    id: str,
    response: Response,
    app: App,
    by: KeyName,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Queue a new job with the same request."""
    job = await in_lane(lambda: operations.submit.submit_again(app.store, id, idempotency_key, by))
    return await app.accepted(job, wait, response)


@router.get("/algorithms")
async def list_algorithms() -> AlgorithmPage:
    return await in_lane(lambda: operations.catalogue.algorithms())


@router.get("/presets")
async def list_presets() -> PresetPage:
    return await in_lane(lambda: operations.catalogue.presets())


@router.get("/tasks")
def list_tasks() -> TaskPage:
    """List the tasks, such as classification and regression, and the metrics of each."""
    items = [
        TaskInfo(
            name=name,
            metrics={metric.name: metric.heading for metric in metrics.values()},
            headlines=list(metrics.headlines),
            objectives=list(metrics),
            lower_is_better=[each.name for each in metrics.values() if each.lower_is_better],
            best_at={m.name: m.best_at for m in metrics.values() if m.best_at is not None},
            degenerate=[each.name for each in metrics.values() if each.is_degenerate],
        )
        for name, metrics in ((name, target_type(name).metrics) for name in task_names())
    ]
    return TaskPage(items=items)


@asynccontextmanager
async def _training_request(
    request: Request, app: Services
) -> AsyncIterator[tuple[TrainRequest, Upload | None]]:
    if is_form(request):
        async with file_form(request, TrainForm) as (form, upload):
            yield _from_form(form, list(upload.related), app), upload
    else:
        yield await json_body(request, TrainRequest, app.settings), None


def _from_form(form: TrainForm, related: list[str], app: Services) -> TrainRequest:
    config = parse_json((form.config or "{}").encode(), app.settings.max_json_depth, "`config`")
    if not isinstance(config, dict):
        raise InvalidInput.at(
            "/config", "The training options are not a JSON object. Correct `config`."
        )
    fields = form.model_dump(include={"target", "task", "name", "time_limit"}, exclude_none=True)
    if len(form.target or ()) == 1:
        fields["target"] = fields["target"][0]
    request = validated(TrainRequest, config | fields)
    named = {each.name for each in request.related}
    if unnamed := [{"name": name} for name in related if name not in named]:
        fields["related"] = [*request.related, *unnamed]
        request = validated(TrainRequest, config | fields)
    request.recipe.preset = form.preset or request.recipe.preset
    return request
