"""The HTTP application: pages, the API, and what a supervisor and Prometheus ask for."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from fastapi import APIRouter, FastAPI, Response
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from fiberdrift.pipeline.intake.requests import SharedIntake
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.upkeep.scrape import prometheus_metrics
from fiberdrift.services.upkeep.self_check import health_problems
from fiberdrift.web import api, pages
from fiberdrift.web.common.access import Access
from fiberdrift.web.common.dependencies import TheMonitor
from fiberdrift.web.middleware.errors import handle_errors
from fiberdrift.web.middleware.guard import Guard

# Plotly and Swagger UI come from their packages, so that pages need no internet.
_STATIC_FOLDERS: list[str | tuple[str, str]] = [
    ("fiberdrift.web", "static"),
    ("plotly", "package_data"),
    ("fastapi_swagger", "resources"),
]

_operations = APIRouter()


def create_app(monitor: Monitor, listen_host: str = "127.0.0.1") -> FastAPI:
    access, intake = Access(monitor, listen_host), SharedIntake(monitor)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(intake):
            yield

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    app.state.monitor, app.state.access, app.state.intake = monitor, access, intake
    for router in (_operations, *api.ROUTERS, *pages.ROUTERS):
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=_STATIC_FOLDERS))
    handle_errors(app)
    app.add_middleware(GZipMiddleware, compresslevel=3)
    app.add_middleware(Guard, access=access, settings=monitor.settings.web)
    return app


@_operations.get("/metrics")
def metrics(monitor: TheMonitor) -> Response:
    return Response(prometheus_metrics(monitor), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@_operations.get("/healthz")
def healthz(monitor: TheMonitor) -> Response:
    faults = health_problems(monitor)
    return Response("\n".join(faults or ["ok"]) + "\n", 503 if faults else 200, media_type="text/plain")
