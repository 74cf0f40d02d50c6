"""The web page's static files, and the few routes that only the page needs."""

from pathlib import Path

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse

from foldstack.schemas.base import Document, Form
from foldstack.schemas.warnings import CODES, SERIOUS, has
from foldstack.server import operations
from foldstack.server.http.admission import in_lane
from foldstack.server.http.bodies import file_form
from foldstack.server.http.policies import Policy
from foldstack.server.http.services import App, NameInQuery

router = APIRouter(include_in_schema=False)

FOLDER = Path(__file__).parents[2] / "web"
# A report is shown in a frame that inherits this policy, and it brings its own styles.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; frame-ancestors 'none'"
)


@router.get("/")
@Policy(key="none")
async def get_page() -> FileResponse:
    return FileResponse(FOLDER / "index.html", headers={"content-security-policy": _POLICY})


@router.get("/serious-warnings")
@Policy(quiet=True)
async def list_serious_warnings() -> list[str]:
    """List the codes of the warnings that a model's first screen must not fold away."""
    return [code for code in CODES if has(code, SERIOUS)]


@router.post("/uploads", status_code=201)
@Policy(takes_uploads=True, lane="heavy")
async def keep_upload(request: Request, app: App, model: NameInQuery = None) -> Document:
    """Keep a file for some hours, so that a form sends it once and survives a reload."""
    async with file_form(request, Form) as (_, upload):
        return await in_lane(lambda: operations.uploads.keep(app.store, upload, model))


@router.delete("/uploads/{id}", status_code=204)
def delete_upload(id: str, app: App) -> None:
    app.store.uploads.delete(id)
