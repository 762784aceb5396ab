"""The links that a job's traffic can cross."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from baseline_store.plant.links import links_by_id
from baseline_store.plant.tables import NOT_RETIRED, links
from baseline_store.samples.port_names import mapped_ports
from detector.model.links import Link, Side
from detector.model.port_names import device_key, same_device
from detector.model.topology import links_between


class JobLinks(NamedTuple):
    links: list[Link]
    host_ends: dict[str, set[tuple[int, Side]]]
    """Each host's link ends, by its name as given. Hosts that the cable map lacks are left out."""


def job_links(connection: Connection, hosts: Sequence[str]) -> JobLinks:
    by_key = defaultdict(list)
    for each in mapped_ports(connection, map(device_key, hosts)):
        by_key[device_key(each.device)].append(each)
    ends = {
        host: {
            (each.link_id, each.side)
            for each in by_key[device_key(host)]
            if same_device(each.device, host) and not each.retired
        }
        for host in hosts
    }
    ends = {host: found for host, found in ends.items() if found}
    own = links_by_id(connection, (link_id for found in ends.values() for link_id, _ in found))
    far_ends = (own[link_id].end(side.other) for found in ends.values() for link_id, side in found)
    leaves = {device_key(end.device) for end in far_ends if end and not end.is_host}
    between: set[int] = set()
    if len(ends) > 1 and len(leaves) > 1:
        query = select(links.c.id, links.c.a_device, links.c.b_device).where(
            ~links.c.a_is_host, ~links.c.b_is_host, links.c.a_device.is_not(None), NOT_RETIRED
        )
        rows = ((id_, device_key(a), device_key(b)) for id_, a, b in connection.execute(query) if id_ not in own)
        between = links_between(leaves, rows)
    return JobLinks([*own.values(), *links_by_id(connection, between).values()], ends)
