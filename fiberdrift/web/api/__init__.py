"""The JSON API."""

from fiberdrift.web.api import campaigns, fleet, incidents, intake
from fiberdrift.web.api.routing import api

__all__ = ["ROUTERS", "campaigns", "fleet", "incidents", "intake"]

ROUTERS = (api.router,)
