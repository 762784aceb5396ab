"""Announce a cooling change, which opens a re-test campaign once temperatures settle. Or send a reading."""

from datetime import UTC, datetime
from functools import partial
from typing import Annotated

import typer

from alerts.render.campaigns import describe_scope
from detector.model.campaigns import CampaignScope
from detector.model.errors import InputError
from fiberdrift.cli.common.output import JsonOption, print_result
from fiberdrift.pipeline.intake.embedded import EmbeddedIntake
from fiberdrift.pipeline.intake.route import open_intake
from fiberdrift.runtime.settings import load_settings
from fiberdrift.services.campaigns.planning.scope import check_places
from fiberdrift.services.campaigns.reporting.summaries import campaigns_for_change
from fiberdrift.services.campaigns.running.lifecycle import tick
from fiberdrift.views.campaigns.wording import summary_lines
from ingest.files.times import parse_time
from ingest.wire.messages import COLDEST_C, HOTTEST_C, CoolingChange, Temperature


def cooling(
    rack: Annotated[list[str] | None, typer.Option(help="A rack whose cooling changed. May be repeated.")] = None,
    zone: Annotated[list[str] | None, typer.Option(help="A cooling zone of the cable map. May be repeated.")] = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When, such as '2026-03-01 03:12'. Default: now.")
    ] = None,
    note: Annotated[str, typer.Option(help="What changed.")] = "",
    from_c: Annotated[float | None, typer.Option(help="The temperature before, for the closing report.")] = None,
    to_c: Annotated[float | None, typer.Option(help="The temperature after, for the closing report.")] = None,
    temperature_c: Annotated[float | None, typer.Option(help="Send this reading, and announce no change.")] = None,
    sensor: Annotated[str | None, typer.Option(help="The reading's sensor, such as coolant-supply.")] = None,
    as_json: JsonOption = False,
) -> None:
    scope = CampaignScope(racks=tuple(rack or ()), zones=tuple(zone or ()))
    if not scope.places or not all(place.name.strip() for place in scope.places):
        raise InputError("say where: give --rack or --zone")
    if any(value is not None and not COLDEST_C <= value <= HOTTEST_C for value in (from_c, to_c, temperature_c)):
        raise InputError(f"a temperature must be from {COLDEST_C} to {HOTTEST_C} °C")
    if temperature_c is None and sensor:
        raise InputError("--sensor goes with --temperature-c")
    if temperature_c is not None and (note or from_c is not None or to_c is not None):
        raise InputError("--temperature-c sends a reading, so it takes no --note, --from-c or --to-c")
    settings, now = load_settings(), datetime.now(UTC)
    when = parse_time(at, settings.zone, now) if at else now
    change = CoolingChange(racks=scope.racks, zones=scope.zones, at=when, note=note, from_c=from_c, to_c=to_c)
    messages: list[CoolingChange | Temperature] = [change]
    what, advice = "a cooling change", " `campaign list` will show its campaign, or `rejects list` why not."
    if temperature_c is not None:
        reading = partial(Temperature, at=when, sensor=sensor or "rack", temperature_c=temperature_c)
        messages = [*(reading(rack=name) for name in scope.racks), *(reading(zone=name) for name in scope.zones)]
        what, advice = f"{temperature_c:g} °C", ""
    with open_intake(settings) as intake:
        if monitor := intake.monitor if isinstance(intake, EmbeddedIntake) else None:
            # The names are checked before sending, so that a mistyped one leaves no reject to clear.
            check_places(monitor, messages)
        if rejects := intake.send(messages):
            raise InputError("; ".join(reject.reason for reject in rejects))
        if monitor and temperature_c is None:
            tick(monitor, thorough=True)
            for campaign in campaigns_for_change(monitor, change):
                print_result(as_json, campaign, *summary_lines(campaign, settings.zone))
        else:
            sent = f"{'Recorded' if monitor else 'Sent'} {what} for {describe_scope(scope)}.{advice}"
            print_result(as_json, {"sent": len(scope.places), "queued": not monitor}, sent)
