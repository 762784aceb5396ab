"""Log events. The port that a line names is matched to a link like any other."""

from collections.abc import Sequence

from baseline_store.samples.feeds import ensure_feeds, name_ports, ports_of_feeds
from baseline_store.samples.log_events import add_log_events
from baseline_store.samples.port_names import mapped_ports
from baseline_store.stream.tallies import Tally
from detector.model.fabric_evidence import bears_on_links
from detector.model.port_names import device_key, full_device
from detector.model.samples import PortSample
from detector.ports.matching import LOG_SOURCE
from fiberdrift.runtime.batch import Batch
from ingest.wire.messages import LogEvents


def handle(batch: Batch, messages: Sequence[LogEvents]) -> None:
    events = [
        (full_device(each.host or ""), each.device or "", each) for message in messages for each in message.events
    ]
    feed_ids = ensure_feeds(batch.connection, {(LOG_SOURCE, host) for host, _, _ in events})
    names = sorted({(feed_ids[LOG_SOURCE, host], port) for host, port, _ in events})
    ports = ports_of_feeds(batch.connection, feed_ids.values())
    if new := [(feed, port, PortSample(port=port)) for feed, port in names if port not in ports[feed]]:
        batch.touch(name_ports(batch.connection, new))
        ports = ports_of_feeds(batch.connection, feed_ids.values())

    by_id = {port.id: port for of_feed in ports.values() for port in of_feed.values()}
    added = add_log_events(
        batch.connection, [(ports[feed_ids[LOG_SOURCE, host]][port].id, event) for host, port, event in events]
    )
    batch.count(Tally.REPEATS, "log", len(events) - len(added))
    whole_hosts = set()
    for port_id, event in added:
        port = by_id[port_id]
        if port.problem:
            batch.count(Tally.UNMATCHED, event.source)
        elif bears_on_links(event) and port.link_id:
            batch.touch([port.link_id])
        elif bears_on_links(event) and event.host:
            whole_hosts.add(device_key(event.host))
    batch.touch(each.link_id for each in mapped_ports(batch.connection, whole_hosts))
