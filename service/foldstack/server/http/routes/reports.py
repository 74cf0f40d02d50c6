from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from foldstack.schemas.reports import EvaluateForm, EvaluateRequest, Report, ReportPage
from foldstack.server import operations
from foldstack.server.http import examples
from foldstack.server.http.admission import in_lane
from foldstack.server.http.bodies import file_form, is_form, json_body
from foldstack.server.http.openapi import documented
from foldstack.server.http.policies import Policy
from foldstack.server.http.services import INERT_PAGE, App, NameInQuery, PageQuery

router = APIRouter(tags=["reports"])


@router.post("/evaluate", openapi_extra=documented(EvaluateRequest, examples.EVALUATE))
@Policy(takes_uploads=True, lane="heavy")
async def evaluate(request: Request, app: App) -> Report:
    """Score models on labelled rows, and test whether they really differ.

    This route also takes a multipart form with `file`, one `models` field per model, `by`,
    `protected`, `metric`, related tables as files such as `related.orders`, and the reading
    options of `POST /datasets`.
    """
    if is_form(request):
        async with file_form(request, EvaluateForm) as (form, upload):
            fields = EvaluateRequest.model_fields.keys() - {"related"}  # The upload has those.
            asked = EvaluateRequest(**form.model_dump(include=fields))
            return await in_lane(
                lambda: operations.evaluate.evaluate_models(app.store, app.models, asked, upload)
            )
    asked = await json_body(request, EvaluateRequest, app.settings)
    return await in_lane(
        lambda: operations.evaluate.evaluate_models(app.store, app.models, asked, None)
    )


@router.get("/reports")
def list_reports(page: PageQuery, app: App, model: NameInQuery = None) -> ReportPage:
    """List the reports, newest first. `model` is a model's name, without a version."""
    return app.store.reports.page(page.limit, page.cursor, model)


@router.get("/reports/{id}")
def get_report(id: str, app: App) -> Report:
    return app.store.reports.get(id)


@router.get("/reports/{id}/html", response_class=HTMLResponse)
async def get_report_page(id: str, app: App) -> HTMLResponse:
    """Return the report as one self-contained HTML page."""
    page = await in_lane(lambda: operations.evaluate.report_page(app.store, id))
    return HTMLResponse(page, headers=INERT_PAGE)


@router.delete("/reports/{id}", status_code=204)
def delete_report(id: str, app: App) -> None:
    """Delete a report. The status is 409 for the training report of a version that exists."""
    app.store.reports.delete(id)
