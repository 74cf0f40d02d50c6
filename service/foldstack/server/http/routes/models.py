import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from foldstack.model.file import SUFFIX
from foldstack.schemas.base import Document
from foldstack.schemas.history import ChangePage, Reason
from foldstack.schemas.models import AliasRequest, ImportForm, Model, ModelPage
from foldstack.schemas.monitoring import Moment
from foldstack.server import operations
from foldstack.server.http.admission import in_lane
from foldstack.server.http.bodies import file_form, json_body
from foldstack.server.http.openapi import documented, for_model
from foldstack.server.http.policies import Policy
from foldstack.server.http.services import (
    MODEL_HEADER,
    App,
    KeyName,
    NameInPath,
    NameInQuery,
    PageQuery,
    file_reply,
    streamed,
)
from foldstack.server.operations import aliases
from foldstack.server.store.history import Cause

router = APIRouter(tags=["models"])

_BYTES = "application/octet-stream"
Why = Annotated[Reason | None, Query(description="Kept in the history.")]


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


@router.put("/models/{name}/aliases/{alias}", openapi_extra=documented(AliasRequest))
async def set_alias(
    name: NameInPath, alias: NameInPath, request: Request, app: App, by: KeyName
) -> Model:
    """Point an alias at a version. Requests switch over with none failing.

    The status is 409 if the version's files are damaged.
    """
    asked = await json_body(request, AliasRequest, app.settings)
    cause = Cause(by, asked.reason)
    return await in_lane(aliases.move, app.store, app.models, name, alias, asked.version, cause)


@router.delete("/models/{name}/aliases/{alias}", status_code=204)
def delete_alias(
    name: NameInPath, alias: NameInPath, app: App, by: KeyName, reason: Why = None
) -> None:
    app.store.registry.delete_alias(name, alias, Cause(by, reason))
    app.models.refresh()


@router.post("/models/{name}/aliases/{alias}/rollback")
def roll_back(
    name: NameInPath, alias: NameInPath, app: App, by: KeyName, reason: Why = None
) -> Model:
    """Move an alias back to where it was before. Each further call goes back one more move."""
    return aliases.roll_back(app.store, app.models, name, alias, Cause(by, reason))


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
