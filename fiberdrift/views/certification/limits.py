"""The limit tables, with each figure's source."""

from collections.abc import Iterator

from msgspec.structs import asdict

from detector.model.formatting import describe_fibers
from detector.model.limits import Limits, WalkdownCheck
from fiberdrift.views.layout import Table


def limit_records(limits: Limits) -> Iterator[dict[str, object]]:
    named = {
        "profile": limits.profiles.values(),
        "application": limits.applications,
        "walkdown": limits.walkdown,
        "model": limits.models,
    }
    for name, entries in named.items():
        for entry in entries:
            yield {"table": name} | {key: value for key, value in asdict(entry).items() if key != "base"}


def limit_tables(limits: Limits) -> Iterator[Table]:
    for profile in limits.profiles.values():
        base = f", otherwise as {profile.based_on}" if profile.based_on else ""
        rows = [
            (row.quantity, row.case, _marked(f"{row.value:g}", row.confirmed), row.source) for row in profile.limits
        ]
        yield Table(
            ("Quantity", "For", "Limit", "Source"), rows, f"Profile {profile.name}: {profile.description}{base}"
        )
    channels = []
    for each in limits.applications:
        for channel in each.channels:
            figures = (
                _marked(text, channel.confirmed) for text in (f"{channel.reach_m:,g} m", f"{channel.budget_db:g} dB")
            )
            channels.append((each.name, describe_fibers(each.lit_fibers), channel.fiber, *figures, channel.source))
    yield Table(("Application", "Lights", "Fiber", "Reach", "Budget", "Source"), channels, "Applications")
    models = []
    for model in limits.models:
        ports = ", ".join(f"{label} is {name}" for label, name in model.ports.items()) or "numbered as split-ready"
        models.append((", ".join((model.name, *model.aliases)), _marked(ports, model.confirmed), model.source))
    yield Table(("Model", "Ports", "Source"), models, "Models of device")
    required = (each for each in limits.walkdown if each.required)
    checks = [(each.title, each.name, _marked(describe_limit(each), each.confirmed), each.source) for each in required]
    yield Table(("Check", "Name in a sheet", "Passes with", "Source"), checks, "Walkdown")


def describe_limit(check: WalkdownCheck) -> str:
    bounds = (("at least", check.at_least), ("at most", check.at_most), ("under", check.under))
    limit = " and ".join(f"{words} {value:g}" for words, value in bounds if value is not None)
    return f"{limit} {check.unit or ''}".strip() if limit else "a pass"


def _marked(figure: str, is_confirmed: bool) -> str:
    return figure if is_confirmed else f"{figure}†"
