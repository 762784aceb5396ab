"""What `inspect` says about one trace."""

import msgspec

from detector.model.events import Event, EventTable
from detector.model.formatting import describe_distance, describe_time, printable
from detector.model.trace import Trace
from fiberdrift.cli.common.output import console, print_parts
from fiberdrift.services.compare.api import event_table
from fiberdrift.views.layout import Table


def trace_record(name: str, trace: Trace) -> dict[str, object]:
    return {
        "file": name,
        "wavelength_nm": trace.wavelength_nm,
        "pulse_width_ns": round(trace.pulse_ns),
        "samples": len(trace.levels_db),
        "spacing_m": round(trace.spacing_m, 6),
        "group_index": trace.group_index,
        "backscatter_db": trace.backscatter_db,
        "launch_m": round(trace.launch_m, 2),
        "averages": trace.averages,
        "averaging_s": trace.averaging_s,
        "acquired_at": trace.acquired_at,
        "instrument": msgspec.to_builtins(trace.instrument),
        "labels": msgspec.to_builtins(trace.labels),
        "table_events": len(trace.instrument_events),
        "table_zero_in_array_m": round(trace.link_start_ns * trace.m_per_ns, 2),
        "instrument_events": [
            {
                "distance_m": round(event.time_ns * trace.m_per_ns, 2),
                "loss_db": event.loss_db,
                "reflectance_db": event.reflectance_db,
                "is_end": event.is_end,
            }
            for event in trace.instrument_events
        ],
        "event_table": msgspec.to_builtins(event_table(trace)),
        "notes": list(trace.notes),
    }


def print_trace(name: str, trace: Trace) -> None:
    events = event_table(trace)
    out = console()
    out.print(name, style="bold")
    for heading, parts in _facts(trace, events).items():
        if shown := ", ".join(part for part in parts if part):
            # Labels may hold line breaks, or a terminal's control codes.
            out.print(f"  {heading:<12}{printable(shown)}")
    if events.events:
        print_parts(
            "", Table(("Distance", "Event", "Loss", "Reflectance", "Fiber after it"), [*map(_row, events.events)])
        )
    for note in (*trace.notes, *events.notes):
        out.print(f"Note: {note}", style="dim")
    out.print()


def _facts(trace: Trace, events: EventTable) -> dict[str, list[str]]:
    instrument = trace.instrument
    return {
        "Trace": [
            f"{trace.wavelength_nm} nm",
            f"{trace.pulse_ns:,g} ns pulse",
            f"{len(trace.levels_db):,} samples {trace.spacing_m:.3g} m apart",
            f"group index {trace.group_index:g}",
        ],
        "Taken": [
            f"{describe_time(trace.acquired_at, named=False)} by the instrument's clock" if trace.acquired_at else "",
            f"averaged for {trace.averaging_s:g} s" if trace.averaging_s else "",
        ],
        "Instrument": [
            f"{instrument.maker} {instrument.model}".strip(),
            instrument.serial and f"serial {instrument.serial}",
        ],
        "Labels": [f"{field} {text}" for field, text in msgspec.to_builtins(trace.labels).items() if text],
        "Link": [
            "" if events.length_m is None else f"{describe_distance(events.length_m)} long",
            "" if events.total_loss_db is None else f"loss {events.total_loss_db:.2f} dB",
            "" if events.orl_db is None else f"ORL {events.orl_db:.1f} dB",
            f"after a launch cord of {describe_distance(events.launch_m)}" if events.launch_m else "",
        ],
    }


def _row(event: Event) -> tuple[str, ...]:
    others = ", ".join(map(describe_distance, event.also_at_m))
    spread = "" if event.loss_uncertainty_db is None else f" ±{event.loss_uncertainty_db:.2f}"
    return (
        describe_distance(event.distance_m),
        f"{event.kind}, in one dead zone with {others}" if others else str(event.kind),
        "" if event.loss_db is None else f"{event.loss_db:.2f}{spread} dB",
        "" if event.reflectance_db is None else f"{'≥ ' * event.reflectance_is_bound}{event.reflectance_db:.1f} dB",
        "" if event.attenuation_db_per_km is None else f"{event.attenuation_db_per_km:.2f} dB/km",
    )
