"""The HTTP application."""

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from alerts.metrics import render_metrics
from baseline_store.migrate import is_current
from detector.errors import ServiceError
from fiberdrift.monitor import Monitor


def create_app(monitor: Monitor) -> FastAPI:
    app = FastAPI(title="fiberdrift", docs_url=None, redoc_url=None)

    @app.get("/metrics")
    def metrics() -> Response:
        text = render_metrics(monitor.database, monitor.settings.alerts, monitor.clock())
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/healthz")
    def healthz() -> Response:
        try:
            healthy = is_current(monitor.database)
        except ServiceError:
            healthy = False
        return Response("ok\n" if healthy else "the database is not ready\n", 200 if healthy else 503)

    return app
