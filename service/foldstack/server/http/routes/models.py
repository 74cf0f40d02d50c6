import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from foldstack.model.file import SUFFIX
from foldstack.schemas.base import Document
from foldstack.schemas.history import ChangePage
from foldstack.schemas.models import ImportForm, Model, ModelPage
from foldstack.schemas.monitoring import Moment
from foldstack.server import operations
from foldstack.server.http.admission import in_lane
from foldstack.server.http.bodies import file_form
from foldstack.server.http.openapi import documented, for_model
from foldstack.server.http.policies import Policy
from foldstack.server.http.services import (
    INERT_PAGE,
    MODEL_HEADER,
    App,
    KeyName,
    NameInPath,
    NameInQuery,
    PageQuery,
    Why,
    file_reply,
    streamed,
)
from foldstack.server.store.history import Cause

router = APIRouter(tags=["models"])

_BYTES = "application/octet-stream"


@router.get("/models")
def list_models(page: PageQuery, app: App, name: NameInQuery = None) -> ModelPage:
    return app.store.registry.page(name, page.limit, page.cursor)


@router.post("/models", status_code=201, openapi_extra=documented(ImportForm))
@Policy(takes_uploads=True, lane="heavy")
async def import_model(request: Request, response: Response, app: App, by: KeyName) -> Model:
    """Store a .foldstack file as the next version under its name."""
    async with file_form(request, ImportForm) as (form, upload):
        model = await in_lane(
            lambda: operations.models.import_model(
                app.store, upload.file, form.name, Cause(by, form.reason)
            )
        )
    await asyncio.to_thread(app.models.refresh)
    response.headers["location"] = f"/models/{model.id}"
    return model


@router.get(
    "/models/{ref}/out-of-fold",
    **file_reply(
        "text/csv",
        "For each training row: `row`, its true `label`, the stack's `prediction` and "
        "`probability_<class>`, and `<member>/probability_<class>`. Regression has `low`, `high` "
        "and `<member>/value` in place of the probabilities.",
    ),
)
@Policy(lane="heavy")
async def get_out_of_fold(ref: str, request: Request, app: App) -> Response:
    """Download the out-of-fold predictions for the training rows."""
    loaded = await app.model(ref, request)
    chunks = await in_lane(lambda: operations.models.out_of_fold_csv(loaded))
    return streamed(chunks, "text/csv", {MODEL_HEADER: loaded.predictor.id})


@router.get("/models/{ref}/export", **file_reply(_BYTES, "The .foldstack file."))
@Policy(lane="heavy")
async def export_model(
    ref: str, request: Request, app: App, include_training_rows: bool = False
) -> Response:
    """Download the model as one file, for `POST /models` elsewhere or Python's `foldstack.load`.

    The file holds no training row. For a model that needs its rows to predict, the status is 409
    without `include_training_rows`.
    """
    loaded = await app.model(ref, request)
    chunks, size = await in_lane(
        lambda: operations.models.export_model(app.store, loaded, include_training_rows)
    )
    model = loaded.predictor.spec
    headers = {
        MODEL_HEADER: model.id,
        "content-length": str(size),
        "content-disposition": f'attachment; filename="{model.name}-{model.version}{SUFFIX}"',
    }
    return streamed(chunks, _BYTES, headers)


@router.get("/models/{ref}/card", response_class=HTMLResponse)
@Policy(lane="heavy")
async def get_card(ref: str, request: Request, app: App) -> HTMLResponse:
    """Return the model card: one self-contained, printable HTML page for a reviewer."""
    loaded = await app.model(ref, request)
    page = await in_lane(lambda: operations.models.card(app.store, loaded))
    return HTMLResponse(page, headers=INERT_PAGE | {MODEL_HEADER: loaded.predictor.id})


@router.get("/models/{ref}")
def get_model(ref: str, app: App) -> Model:
    """Return a version. `ref` is `churn:3`, `churn@production`, or `churn` for the newest."""
    return app.store.registry.get(ref)


@router.get("/models/{ref}/openapi.json")
def get_model_openapi(ref: str, request: Request, app: App) -> Document:
    """Return an OpenAPI document for `/predict` alone, whose row has this model's columns."""
    return for_model(request.app.openapi(), app.store.registry.get(ref), ref)


@router.delete("/models/{ref}", status_code=204)
def delete_model(ref: str, app: App, by: KeyName, reason: Why = None) -> None:
    """Delete a version by its full ID, such as `churn:3`. The status is 409 if it has an alias."""
    app.store.registry.delete(ref, Cause(by, reason))
    app.models.refresh()


@router.get("/models/{name}/history")
def get_history(
    name: NameInPath,
    page: PageQuery,
    app: App,
    alias: NameInQuery = None,
    until: Moment | None = None,
) -> ChangePage:
    """List a model's changes, newest first.

    With `alias` and `until`, the first entry says what was live at that time.
    """
    moment = until.timestamp() if until else None
    return app.store.history.page(name, alias, moment, page.limit, page.cursor)
