from fastapi import APIRouter, Request

from foldstack.schemas.base import validated
from foldstack.schemas.datasets import Dataset, Upload
from foldstack.schemas.monitoring import (
    Erased,
    EraseRequest,
    LabelCounts,
    LabelsForm,
    LabelsRequest,
    Moment,
    Monitoring,
    Window,
)
from foldstack.server import operations
from foldstack.server.http.admission import in_lane
from foldstack.server.http.bodies import file_form, is_form, json_body, query_or_body
from foldstack.server.http.openapi import documented
from foldstack.server.http.policies import Policy
from foldstack.server.http.services import App, NameInPath

router = APIRouter(tags=["monitoring"])


@router.get("/models/{ref}/monitoring")
@Policy(lane="heavy")
async def get_monitoring(
    ref: str, request: Request, app: App, since: Moment | None = None, until: Moment | None = None
) -> Monitoring:
    """Report a version's drift and performance, by default on its latest rows and labels."""
    window = validated(Window, {"since": since, "until": until})
    loaded = await app.model(ref, request)
    await in_lane(app.shadow.catch_up, loaded.predictor.spec.name)
    return await in_lane(
        lambda: operations.monitoring.monitoring(app.store, app.recorder, loaded, window)
    )


@router.post("/models/{name}/labels", openapi_extra=documented(LabelsRequest))
@Policy(takes_uploads=True, lane="labels")
async def add_labels(name: NameInPath, request: Request, app: App) -> LabelCounts:
    """Give the true outcomes of rows that were predicted with IDs.

    This route also takes a multipart form with `file`, `id_column`, `label_column`, `at`,
    `at_column` and the reading options of `POST /datasets`. If an ID has several predictions that a
    label could be for, the status is 422 and no label is stored.

    A forecasting model takes its actuals as `rows` or as a `file`, like those it was trained on.
    """

    def add(sent: LabelsRequest | tuple[LabelsForm, Upload]) -> LabelCounts:
        arrived = request.scope["arrived"]
        return operations.labels.add_labels(
            app.store, app.recorder, app.models, name, sent, arrived
        )

    if is_form(request):
        async with file_form(request, LabelsForm) as form_and_upload:
            return await in_lane(add, form_and_upload)
    return await in_lane(add, await json_body(request, LabelsRequest, app.settings))


@router.post("/models/{name}/datasets", status_code=201)
@Policy(lane="heavy")
async def collect_labelled_rows(
    name: NameInPath,
    request: Request,
    app: App,
    since: Moment | None = None,
    until: Moment | None = None,
) -> Dataset:
    """Store the logged rows that have a label as a data set, to evaluate or retrain on.

    The times may also be sent as JSON.
    """
    window = await query_or_body(request, Window, {"since": since, "until": until}, app.settings)
    return await in_lane(lambda: operations.collected.collect(app.store, name, window))


@router.post("/models/{name}/erase", openapi_extra=documented(EraseRequest))
@Policy(lane="labels")
async def erase_rows(name: NameInPath, request: Request, app: App) -> Erased:
    """Delete logged rows and their labels, in all versions and in the data sets made from them."""
    asked = await json_body(request, EraseRequest, app.settings)
    return await in_lane(lambda: operations.erasure.erase(app.store, app.recorder, name, asked.ids))
