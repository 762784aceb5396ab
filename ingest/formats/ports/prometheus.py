"""Prometheus series, from a page of text or from a server, gathered into ports."""

import ipaddress
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from detector.model.errors import InputError
from ingest.formats.base.reading import Document, ParsedFile, ReadContext
from ingest.formats.base.values import adapter_port, clip, parse_epoch, parse_guid, parse_port_number, split_description
from ingest.formats.ports import ufm
from ingest.formats.ports.common.draft import PortDraft
from ingest.formats.ports.common.fields import Field
from ingest.formats.ports.common.polls import build_polls, name_lone_node, poll_notes
from ingest.formats.ports.prometheus_series import (
    BY_INTERFACE,
    NAMING_SERIES,
    NOT_A_PORT,
    Labels,
    find_field,
    looks_like_ours,
    set_series,
)
from ingest.wire.messages import Message

SIGN = re.compile(r'^[ \t]{0,40}(?:# (?:HELP|TYPE) [A-Za-z_]|[A-Za-z_][\w:]{0,200} ?\{ ?\w{1,100} ?= ?")', re.MULTILINE)
_SERIES = re.compile(r"^[ \t]*+([A-Za-z_][\w:]*+) ?\{([^\n]*)", re.MULTILINE)
_LABEL = re.compile(r'(?<!\w)(\w++)\s*+=\s*+"((?:[^"\\]++|\\.)*+)"')
_MAX_LINE_CHARS = 16_384
_HOST_LABELS = ("hostname", "nodename", "node", "host")
_NAMED_BY_HOST = ("node_exporter", "node_exporter_net", "transceiver_exporter")
_NAMES_IN_A_NOTE = 5


@dataclass
class ScrapedPorts:
    """Gathers series, in any order, into ports. Names come in series of their own, so ports are named at the end."""

    context: ReadContext
    fallback_host: str | None = None
    faults: int = 0
    """How many series could not be used. A collector sends the rest, so one odd value does not hide a fleet."""
    first_fault: str = ""
    passed_over: set[str] = field(default_factory=set)
    """Metrics that look like ours, and have a name or labels that are not known."""
    _ports: dict[tuple[object, ...], tuple[PortDraft, Labels]] = field(default_factory=dict)
    _node_names: dict[str, str] = field(default_factory=dict)
    _descriptions: dict[str | None, str] = field(default_factory=dict)

    def add_fault(self, cause: str) -> None:
        self.faults, self.first_fault = self.faults + 1, self.first_fault or cause

    def add_names(self, labels: Labels) -> None:
        """Notes the names of hosts and nodes in the labels of one of the NAMING_SERIES."""
        if "nodename" in labels:
            # Another exporter on that host has the same address and another port.
            instance = labels.get("instance", "")
            self._node_names[instance] = self._node_names[_address(instance)] = clip(labels["nodename"])
        for guid, name in (("guid", "switch"), ("guid", "hca"), ("uplink_guid", "uplink")):
            if guid in labels and name in labels:
                self._descriptions[parse_guid(labels[guid])] = labels[name]

    @property
    def note(self) -> str | None:
        names = [clip(name) for name in sorted(self.passed_over)]
        rest = f" and {len(names) - _NAMES_IN_A_NOTE:,} more" * (len(names) > _NAMES_IN_A_NOTE)
        listed = ", ".join(names[:_NAMES_IN_A_NOTE]) + rest
        return f"passed over series whose name or labels are not known: {listed}" if names else None

    def port(self, metric: str, labels: Labels, at: datetime | None) -> PortDraft | None:
        """The reading that a series with these labels belongs to."""
        if metric.startswith("node_") and re.fullmatch(NOT_A_PORT, labels.get("device", "")) and "port" not in labels:
            return None
        draft = _identify(metric, labels, at or self.context.time)
        if draft is None:
            self.passed_over |= {metric} if looks_like_ours(metric) else set()
            return None
        key = (draft.source, labels.get("instance"), draft.device, draft.port, draft.guid, draft.at)
        return self._ports.setdefault(key, (draft, labels))[0]

    def polls(self) -> list[Message]:
        if polls := self.found():
            return polls
        known = ", from node_exporter, infiniband_exporter, transceiver-exporter or UFM"
        cause = "has no InfiniBand port counters, and no Ethernet port's counters or light levels"
        raise InputError(cause, f"; {self.note}" if self.note else known)

    def found(self) -> list[Message]:
        return build_polls(name_lone_node(list(self._named_ports()), self.context))

    def _named_ports(self) -> Iterator[PortDraft]:
        ports = self._ports.values()
        one_host = len({labels.get("instance") for draft, labels in ports if draft.source in _NAMED_BY_HOST}) == 1
        for draft, labels in ports:
            if not draft.has_values:
                continue
            if draft.source in _NAMED_BY_HOST:
                draft.device = draft.device or self._host(labels.get("instance", ""), one_host)
            elif draft.source == "infiniband_exporter":
                stated = labels.get("local_name") or labels.get("switch") or labels.get("hca")
                name, adapter = split_description(stated or self._descriptions.get(draft.guid, ""))
                draft.device = name or draft.device
                draft.port = adapter_port(adapter, draft.number or 1) if adapter else draft.port
            yield draft

    def _host(self, instance: str, is_the_only_one: bool) -> str:
        address = _address(instance)
        if is_host_name(address):
            return address
        hint = self._node_names.get(instance) or self._node_names.get(address) or address or self.fallback_host
        return self.context.device(hint) if is_the_only_one or not hint else hint


def read_prometheus(document: Document, context: ReadContext) -> ParsedFile:
    scrape = ScrapedPorts(context)
    parse_page(document.text, scrape)
    if scrape.faults:
        raise InputError(scrape.first_fault)
    polls = scrape.polls()
    notes = [f"{document.name}: {scrape.note}"] if scrape.note else []
    return ParsedFile(document.name, "prometheus", polls, (*poll_notes(document.name, polls, context), *notes))


def parse_page(text: str, scrape: ScrapedPorts) -> None:
    """Adds a page's series to the scrape. It may have millions of lines, so each set of labels is parsed once."""
    ports: dict[tuple[str, str], tuple[PortDraft | None, Labels, set[Field]]] = {}
    for series in _SERIES.finditer(text):
        metric = series[1]
        field = find_field(metric)
        if field is None and metric not in NAMING_SERIES:
            if looks_like_ours(metric):
                scrape.passed_over.add(metric)
            continue
        try:
            labels, value, stamp = _split(series[2])
            if field is None:
                scrape.add_names(_labels(labels))
                continue
            if (labels, stamp) not in ports:
                named = _labels(labels)
                ports[labels, stamp] = scrape.port(metric, named, parse_epoch(stamp) if stamp else None), named, set()
            draft, named, seen = ports[labels, stamp]
            if field in seen and not stamp:
                raise InputError("it comes twice with the same labels: save one file for each scrape")
            seen.add(field)
            if draft:
                set_series(draft, field, value, named)
        except InputError as error:
            line = 0 if scrape.faults else text.count("\n", 0, series.start()) + 1
            scrape.add_fault(f"line {line}: {metric}: {error}")


def _split(rest: str) -> tuple[str, str, str]:
    if len(rest) > _MAX_LINE_CHARS:
        raise InputError(f"longer than the limit of {_MAX_LINE_CHARS:,} characters")
    labels, brace, tail = rest.rpartition("}")
    words = tail.split()
    if not brace or len(words) not in (1, 2):
        raise InputError("the series is damaged or cut short")
    return labels, words[0], words[1] if len(words) == 2 else ""


def _labels(text: str) -> Labels:
    return {name.lower(): value.replace('\\"', '"') for name, value in _LABEL.findall(text)}


def _address(instance: str) -> str:
    return clip(re.sub(r":\d+$", "", instance).strip("[]"))


def is_host_name(address: str) -> bool:
    """Whether the address is a name that a cable map could have, and not an IP address or `localhost`."""
    try:
        ipaddress.ip_address(address)
    except ValueError:
        return address not in ("", "localhost")
    return False


def _identify(metric: str, labels: Labels, at: datetime) -> PortDraft | None:
    host = next((clip(labels[name]) for name in _HOST_LABELS if labels.get(name)), "")
    if metric.startswith(BY_INTERFACE):
        source, label = (
            ("node_exporter_net", "device") if metric.startswith("node_") else ("transceiver_exporter", "interface")
        )
        return PortDraft(source, host, clip(labels[label]), at) if labels.get(label) else None
    if draft := ufm.identify(labels, at):
        # The endpoint gives as labels what is not a number.
        draft.read(ufm.find_field, labels)
        return draft
    if guid := parse_guid(labels.get("local_guid") or labels.get("guid")):
        number = parse_port_number(labels.get("local_port") or labels.get("port") or 1)
        return PortDraft("infiniband_exporter", guid, str(number), at, number, guid)
    if "device" in labels and "port" in labels:
        number = parse_port_number(labels["port"])
        return PortDraft("node_exporter", host, adapter_port(clip(labels["device"]), number), at, number)
    return None
