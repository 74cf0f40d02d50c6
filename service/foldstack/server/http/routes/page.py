"""The web page: static files that call the same API as any other client."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from foldstack.server.http.policies import Policy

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
