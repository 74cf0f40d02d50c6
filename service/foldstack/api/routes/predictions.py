from fastapi import APIRouter, Request, Response
from starlette.types import Receive, Scope, Send

from foldstack.api import deferred, examples
from foldstack.api.bodies import documented, file_form
from foldstack.api.policies import Policy
from foldstack.api.predicting import PredictEndpoint
from foldstack.api.services import MODEL_HEADER, App, Services, file_reply, streamed
from foldstack.contracts.predictions import PredictFileForm, Predictions, PredictRequest

router = APIRouter(tags=["predictions"])


class _Delegated(Response):
    def __init__(self, app: Services) -> None:
        super().__init__()
        self._endpoint = PredictEndpoint(app)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._endpoint(scope, receive, send)


@router.post(
    "/predict",
    response_model=Predictions,
    openapi_extra=documented(PredictRequest, examples.PREDICT),
)
@Policy(key="predict", lane="prediction", quiet=True)
async def predict(app: App) -> Response:
    """Run the level-0 members on the rows, and the combiner on their probabilities."""
    # The gateway goes straight to the same endpoint. This route gives it its place in OpenAPI.
    return _Delegated(app)


@router.post(
    "/predict/file",
    **file_reply(
        "text/csv",
        "A row for each input row: the kept columns, `label`, `probability_<class>` for each "
        "class, and `warnings`.",
    ),
    openapi_extra=documented(PredictFileForm),
)
@Policy(key="predict", takes_uploads=True, lane="heavy")
async def predict_file(request: Request, app: App) -> Response:
    """Score a whole file."""
    async with file_form(request, PredictFileForm) as (form, upload):
        predictor = await app.predictor(form.model, request)
        chunks = await deferred.predict_file(app.store, predictor, upload, form, app.models.threads)
    return streamed(chunks, "text/csv", {MODEL_HEADER: predictor.model.id})
