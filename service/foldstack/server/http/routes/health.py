from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from foldstack import __version__
from foldstack.errors import Unavailable
from foldstack.schemas.base import Shape
from foldstack.server.http.policies import Policy
from foldstack.server.http.services import App

router = APIRouter(tags=["operations"])


class Health(Shape):
    status: str
    version: str


@router.get("/health/live")
@Policy(key="none", quiet=True)
async def check_live() -> Health:
    return Health(status="live", version=__version__)


@router.get("/health/ready")
@Policy(key="none", quiet=True)
def check_ready(app: App) -> Health:
    """Report ready while the registry answers, or while any loaded model can still predict."""
    if app.jobs.stopping:
        raise Unavailable("The server is shutting down.")
    if not app.models.loaded():
        app.store.registry.change_count()
    return Health(status="ready", version=__version__)


@router.get("/metrics", response_class=PlainTextResponse)
@Policy(quiet=True)
def get_metrics(app: App) -> Response:
    """Return the metrics in Prometheus's text format."""
    return Response(app.metrics.render(), media_type=CONTENT_TYPE_LATEST)
