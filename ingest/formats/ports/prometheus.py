"""Prometheus' text format. A fleet's scrape has millions of lines, so each set of labels is parsed only once."""

import re

from detector.model.errors import InputError
from ingest.formats.base.reading import Document, ParsedFile, ReadContext
from ingest.formats.base.values import parse_epoch
from ingest.formats.ports.common.draft import PortDraft
from ingest.formats.ports.common.fields import Field
from ingest.formats.ports.common.polls import poll_notes
from ingest.formats.ports.prometheus_series import NAMING_SERIES, Labels, find_field, looks_like_ours, set_series
from ingest.formats.ports.scrape import Scrape

SIGN = re.compile(r'^[ \t]{0,40}(?:# (?:HELP|TYPE) [A-Za-z_]|[A-Za-z_][\w:]{0,200} ?\{ ?\w{1,100} ?= ?")', re.MULTILINE)
_SERIES = re.compile(r"^[ \t]*+([A-Za-z_][\w:]*+) ?\{([^\n]*)", re.MULTILINE)
_LABEL = re.compile(r'(?<!\w)(\w++)\s*+=\s*+"((?:[^"\\]++|\\.)*+)"')
_MAX_LINE_CHARS = 16_384


def read_prometheus(document: Document, context: ReadContext) -> ParsedFile:
    scrape = Scrape(context)
    parse_page(document.text, scrape)
    if scrape.faults:
        raise InputError(scrape.first_fault)
    polls = scrape.polls()
    notes = [f"{document.name}: {scrape.note}"] if scrape.note else []
    return ParsedFile(document.name, "prometheus", polls, (*poll_notes(document.name, polls, context), *notes))


def parse_page(text: str, scrape: Scrape) -> None:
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
