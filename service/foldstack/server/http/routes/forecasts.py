from functools import partial

from fastapi import APIRouter, Request, Response

from foldstack.data.parsing.json_text import parse_json
from foldstack.errors import Forbidden
from foldstack.runtime.stack import ROWS_FOR_THREADS
from foldstack.schemas.base import validated
from foldstack.schemas.forecasts import ForecastForm, ForecastOptions, ForecastRequest, Forecasts
from foldstack.server import operations
from foldstack.server.http import admission
from foldstack.server.http.admission import in_lane
from foldstack.server.http.bodies import files_form, json_body
from foldstack.server.http.openapi import documented
from foldstack.server.http.policies import Policy
from foldstack.server.http.services import MEDIA_TYPES, App, file_headers, file_reply, streamed

router = APIRouter(tags=["forecasts"])

_FORECASTS_OF_A_MOMENT, _STEPS_OF_A_MOMENT = 50_000, 10_000
_TYPES = MEDIA_TYPES | {"html": "text/html"}


@router.post(
    "/forecast",
    response_model=Forecasts,
    openapi_extra=documented(ForecastRequest),
)
@Policy(key="predict", lane="prediction", quiet=True)
async def forecast(request: Request, app: App) -> Response:
    """Forecast each series from its last value, in the stored history or in a newer one."""
    asked, ticket = await json_body(request, ForecastRequest, app.settings), admission.current.get()
    loaded = await app.model(asked.model, request)
    traffic = app.traffic(asked.model, loaded, request.scope)
    traffic.is_monitored, forecaster = asked.monitored, loaded.predictor.forecaster
    target, stored = forecaster.target, forecaster.history
    is_one = len(asked.series) == len(target.layout.series_columns)
    count = target.layout.horizon * (
        1 if is_one else len(asked.history or ()) or target.series_count
    )
    # What a newer history costs is known only once it has been read.
    is_short = stored and not asked.history and stored.panel.lengths.max() <= _STEPS_OF_A_MOMENT
    if is_one and is_short and max(count, len(asked.future or ())) < ROWS_FOR_THREADS:
        parts = await operations.forecast.forecast_a_few(traffic, asked)
    else:
        answer = partial(operations.forecast.forecast_json, app.store, traffic, asked)
        parts = await ticket.run(answer, "bulk" if count > _FORECASTS_OF_A_MOMENT else None)
        ticket.keep_until_sent(sum(map(len, parts)))
    return Response(b"".join(parts), media_type="application/json")


@router.post(
    "/forecast/file",
    **file_reply(
        "text/csv",
        "A row for each series and time: the series columns, the time column, `value`, `low` and "
        "`high`.",
        *(media_type for name, media_type in _TYPES.items() if name != "csv"),
    ),
    openapi_extra=documented(ForecastForm),
)
@Policy(key="predict", takes_uploads=True, lane="bulk")
async def forecast_file(request: Request, app: App) -> Response:
    """Do what `POST /forecast` does, with files for the tables and for the reply."""
    async with files_form(request, ForecastForm) as (form, uploads):
        if form.output_format == "html" and not request.scope["is_trusted"]:
            raise Forbidden("A plot shows training rows, so it needs a full API key.")
        series = parse_json((form.series or "{}").encode(), app.settings.max_json_depth, "`series`")
        fields = {"coverage": form.coverage, "total_by": form.total_by, "series": series}
        options, loaded = validated(ForecastOptions, fields), await app.model(form.model, request)
        traffic = app.traffic(form.model, loaded, request.scope)
        traffic.is_monitored = form.monitored
        chunks, warnings = await in_lane(
            lambda: operations.forecast.forecast_file(app.store, traffic, form, options, uploads)
        )
    return streamed(chunks, _TYPES[form.output_format], file_headers(loaded, warnings))
