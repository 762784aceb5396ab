"""The pages. They are rendered here, and only the plot needs a script."""

from fiberdrift.web.pages import campaigns, explain, fleet, incidents, link, notices, sign_in, withdrawals

ROUTERS = [each.router for each in (fleet, link, withdrawals, incidents, notices, explain, campaigns, sign_in)]
