from collections.abc import Iterator

from fastapi import APIRouter, HTTPException, Request, Response

from foldstack.arrays import Encoded
from foldstack.model.explanations import Explainer, check_cost
from foldstack.model.signature import signature_of
from foldstack.schemas.explanations import ExplainForm, ExplainRequest, Explanation, Explanations
from foldstack.schemas.predictions import PredictFileForm, Predictions, PredictRequest
from foldstack.schemas.signatures import Signature
from foldstack.server import operations
from foldstack.server.http import admission, examples
from foldstack.server.http.admission import in_lane
from foldstack.server.http.bodies import file_form, is_form, json_body
from foldstack.server.http.openapi import documented
from foldstack.server.http.policies import Policy
from foldstack.server.http.services import MEDIA_TYPES, App, file_headers, file_reply, streamed

router = APIRouter(tags=["predictions"])


@router.post(
    "/predict",
    response_model=Predictions,
    openapi_extra=documented(PredictRequest, examples.PREDICT),
)
@Policy(key="predict", lane="prediction", quiet=True)
async def predict() -> Response:
    """Predict for rows that are sent as JSON."""
    # The gateway answers this path itself. The route only declares its policy and its OpenAPI.
    raise HTTPException(404)


@router.post(
    "/predict/file",
    **file_reply(
        "text/csv",
        "A row for each input row: the kept columns, `label`, `probability_<class>` for each "
        "class, and `warnings`. Regression has `value`, `low` and `high` in place of the label "
        "and the probabilities. For classes, `coverage` adds `label_set`. `reasons` adds "
        "`reason_1`, `reason_1_contribution`, `reason_1_value`, `reason_1_text` and so on. "
        "Tags have `labels` in place of `label`. With several targets, each has its own columns, "
        "as in `NAME.label`.",
        *(media_type for name, media_type in MEDIA_TYPES.items() if name != "csv"),
    ),
    openapi_extra=documented(PredictFileForm),
)
@Policy(key="predict", takes_uploads=True, lane="bulk")
async def predict_file(request: Request, app: App) -> Response:
    """Score a whole file. Related tables come as further files, such as `related.orders`."""
    async with file_form(request, PredictFileForm) as (form, upload):
        loaded = await app.model(form.model, request)
        traffic = app.traffic(form.model, loaded, request.scope, form.at)
        traffic.is_monitored = form.monitored
        chunks, warnings = await in_lane(
            lambda: operations.predict_file.predict_file(
                app.store, traffic, upload, form, request.scope["is_trusted"]
            )
        )
    if form.reasons:
        await admission.current.get().start_explaining()
    return streamed(chunks, MEDIA_TYPES[form.output_format], file_headers(loaded, warnings))


@router.post("/explain", openapi_extra=documented(ExplainRequest, examples.PREDICT))
@Policy(key="predict", takes_uploads=True, lane="prediction")
async def explain(request: Request, app: App) -> Explanations:
    """Return Shapley values: how far each column moves each row's prediction from the base.

    This route also takes a multipart form with `file`, `model`, `target`, `label`, related tables
    as files such as `related.orders`, and the reading options of `POST /datasets`.
    """
    ticket = admission.current.get()
    if is_form(request):
        async with file_form(request, ExplainForm) as (form, upload):
            predictor = (await app.model(form.model, request)).predictor.of_target(form.target)
            label = form.label
            rows, warnings = await ticket.run(
                lambda: operations.explain_file.read(app.store, predictor, upload), "bulk"
            )
    else:
        asked = await json_body(request, ExplainRequest, app.settings)
        predictor = (await app.model(asked.model, request)).predictor.of_target(asked.target)
        label = asked.label
        check_cost(predictor, len(asked.rows), app.settings)
        asked.rows, of_related = await in_lane(predictor.rows_with_features, asked.rows, False)
        rows, warnings = await in_lane(predictor.encoder.encode, asked.rows, strict=False)
        warnings += of_related
        asked.rows = []  # They need not stay in memory while the request waits.
    explainer = await in_lane(Explainer, predictor, None, request.scope["is_trusted"])
    await in_lane(explainer.check_seconds, rows, app.settings)
    await ticket.start_explaining()
    turns = ticket.stream(_explanations(explainer, rows, label, predictor.encoder.names))
    explanations = [each async for each in turns]
    return Explanations(model_id=predictor.id, explanations=explanations, warnings=warnings)


@router.get("/models/{ref}/signature")
@Policy(key="predict", quiet=True)
async def get_signature(ref: str, request: Request, app: App) -> Signature:
    """Return the names of a version's inputs and outputs, and its classes in their own type."""
    return signature_of((await app.model(ref, request)).predictor)


def _explanations(
    explainer: Explainer, rows: Encoded, label: str | None, names: list[str]
) -> Iterator[Explanation]:
    """Explain one row at a time, so that a long request takes turns with short ones."""
    for row in rows.matrix:
        explained = explainer.explain(Encoded(row[None], rows.texts), label)
        named = zip(names, explained.contributions[0].tolist(), strict=True)
        yield Explanation(
            label=explained.labels[0],
            base=explained.bases[0],
            value=explained.values[0],
            contributions=dict(sorted(named, key=lambda each: -abs(each[1]))),
        )
