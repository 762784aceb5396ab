"""The ports that have reported, and the links that they are ends of."""

from collections.abc import Iterable, Sequence

from baseline_store.samples.port_names import Alias, add_alias, remove_alias, renew_references
from baseline_store.samples.port_upkeep import ListedPort, forget_device, list_ports
from baseline_store.samples.unused_polls import forget_unused_polls, links_of_devices
from detector.model.errors import InputError
from detector.model.links import Link, Side
from detector.model.port_names import full_device
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.lookup.scope import links_named


def reported_ports(monitor: Monitor, device: str | None = None, unmatched: bool = False) -> list[ListedPort]:
    with monitor.database.read() as connection:
        return list(list_ports(connection, device, unmatched))


def unmatched_ports_of(monitor: Monitor, feeds: Iterable[tuple[str, str]]) -> list[ListedPort]:
    """The ports of these feeds that match no link. Each feed is a source and a device."""
    wanted = {(source, full_device(device)) for source, device in feeds}
    only_device = next(iter(wanted))[1] if len(wanted) == 1 else None
    return [each for each in reported_ports(monitor, only_device, True) if (each.source, each.device) in wanted]


def alias_port(monitor: Monitor, device: str, port: str, link_name: str, side: Side) -> Link:
    with monitor.batch() as batch:
        (link,) = links_named(batch.connection, [link_name])
        batch.touch(add_alias(batch.connection, link, Alias(link.id, side, device, port)))
    return link


def unalias_port(monitor: Monitor, device: str, port: str) -> None:
    with monitor.batch() as batch:
        if (link_ids := remove_alias(batch.connection, device, port)) is None:
            raise InputError(f"{device}:{port} is not an alias that was given by hand")
        batch.touch(link_ids)


def reset_references(monitor: Monitor, link_names: Sequence[str]) -> list[Link]:
    """Takes the links' present light levels, raw BER and rate as their reference."""
    with monitor.batch() as batch:
        links = links_named(batch.connection, link_names)
        renew_references(batch.connection, (link.id for link in links), batch.now)
        batch.touch(link.id for link in links)
    return links


def forget_reports(monitor: Monitor, device: str, source: str | None = None) -> int:
    """Deletes what a device has reported, and returns the number of its ports."""
    with monitor.batch() as batch:
        count, link_ids = forget_device(batch.connection, device, source)
        if forget_unused_polls(batch.connection, device, source):
            link_ids |= links_of_devices(batch.connection, [device])
        elif not count:
            raise InputError(f"nothing has been reported of {device}" + (f" by {source}" if source else ""))
        batch.touch(link_ids)
    return count
