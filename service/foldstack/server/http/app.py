"""Putting the API together."""

import mimetypes
import signal
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.middleware.errors import ServerErrorMiddleware

from foldstack import __version__
from foldstack.server.http.access import Access
from foldstack.server.http.gateway import Gateway
from foldstack.server.http.inference import routes as inference
from foldstack.server.http.openapi import build_document
from foldstack.server.http.policies import Policies
from foldstack.server.http.problems import install_handlers
from foldstack.server.http.routes import (
    aliases,
    datasets,
    forecasts,
    health,
    jobs,
    models,
    monitoring,
    page,
    predictions,
    reports,
    training,
)
from foldstack.server.http.services import Services
from foldstack.settings import Settings

_ROUTERS = [
    each.router
    for each in (
        training,
        predictions,
        forecasts,
        reports,
        models,
        aliases,
        monitoring,
        datasets,
        jobs,
        health,
        inference,
        page,
    )
]
_POLICIES = Policies(_ROUTERS, open_paths=r"/docs|/openapi\.json|/static/.*")
# Python takes these from the system, and a browser refuses a module that is sent as plain text.
_STATIC_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".png": "image/png",
    ".svg": "image/svg+xml",
}


def create_app(settings: Settings) -> Gateway:
    access = Access(settings)
    app = create_routes()
    app.state.services = Services(settings)
    # The gateway answers for crashes, in the same shape as for any other error.
    outermost = app.build_middleware_stack()
    assert isinstance(outermost, ServerErrorMiddleware)
    app.middleware_stack = outermost.app
    return Gateway(app, app.state.services, access, _POLICIES)


def create_routes() -> FastAPI:
    app = FastAPIOffline(
        title="Foldstack",
        version=__version__,
        description="Train stacked models on tables, serve them, and compare them.",
        redoc_url=None,
        static_url="/static/docs",
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=_lifespan,
    )
    for router in _ROUTERS:
        app.include_router(router)
    for suffix, media_type in _STATIC_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/static/web", StaticFiles(directory=page.FOLDER))
    install_handlers(app, _POLICIES)
    app.openapi = cache(lambda: build_document(app, _POLICIES))  # type: ignore[method-assign]
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    services: Services = app.state.services
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            _also_stop(services, number)
    services.start()
    yield
    services.close()


def _also_stop(services: Services, number: int) -> None:
    """Make a signal also end the waits for jobs, since uvicorn waits for all open requests."""
    previous = signal.getsignal(number)

    def handler(*arguments: Any) -> None:
        services.jobs.stopping = True
        if callable(previous):
            previous(*arguments)

    signal.signal(number, handler)
