"""Sources over HTTP: an exporter's page, and a Prometheus that already scrapes the fleet."""

import json
import logging
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

import httpx
import msgspec

from detector.model.errors import InputError
from ingest.collect.source import Checkpoints, Source, SourceBatch
from ingest.formats.base.reading import ReadContext, plain_text
from ingest.formats.base.values import parse_epoch
from ingest.formats.ports.prometheus import ScrapedPorts, is_host_name, parse_page
from ingest.formats.ports.prometheus_series import (
    NAMING_SERIES,
    NOT_A_PORT,
    find_field,
    is_from_ufm,
    looks_like_ours,
    set_series,
)
from ingest.formats.reader import MAX_FILE_BYTES
from ingest.wire.messages import PortPoll

T = TypeVar("T")

_LOOKBACK = timedelta(minutes=2)
"""Twice Prometheus' default scrape interval."""
_UFM_LOOKBACK = timedelta(minutes=11)
"""UFM reads its secondary set every 300 s and dates each value by then, so a scrape may bring one that old."""
COMMIT_DELAY = timedelta(seconds=2)
_NAMED_URL = re.compile(r"([\w.-]+)=(.+)")

log = logging.getLogger(__name__)


class _Series(msgspec.Struct):
    metric: dict[str, str]
    values: list[tuple[float, str]] = []


class _Matrix(msgspec.Struct):
    result: list[_Series]


class _Answer(msgspec.Struct, Generic[T]):
    data: T


class Endpoint:
    def __init__(self, address: str, client: httpx.Client, timeout_s: float) -> None:
        try:
            self.url = httpx.URL(address if "://" in address else f"http://{address}")
        except httpx.InvalidURL as error:
            raise InputError(f"not a URL: {error}") from None
        self.shown = str(self.url.copy_with(userinfo=b"", query=None))
        """The URL without its password or token, since it is logged and stored."""
        if self.url.scheme not in ("http", "https") or not self.url.host:
            raise InputError(f"{self.shown} is not an http or https URL")
        self._client, self._timeout_s = client, timeout_s

    def get(self, url: httpx.URL, headers: dict[str, str] | None = None) -> bytes:
        """Returns the body. The time limit covers all of it, so that a trickle cannot hold the source for good."""
        deadline, body = time.monotonic() + self._timeout_s, bytearray()
        try:
            with self._client.stream("GET", url, headers=headers, timeout=self._timeout_s) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_FILE_BYTES:
                        raise InputError(f"the answer is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
        except httpx.TimeoutException:
            raise InputError(f"no answer in {self._timeout_s:g} s") from None
        except httpx.HTTPError as error:
            raise InputError(f"cannot be reached: {error}") from None
        if not response.is_success:
            raise InputError(f"HTTP {response.status_code}: {' '.join(body[:200].decode(errors='replace').split())}")
        return bytes(body)


class Exporter(Source):
    """Scrapes an exporter's page. An address of the form `HOST=URL` names the host, where nothing else does."""

    def __init__(self, address: str, client: httpx.Client, timeout_s: float) -> None:
        named = _NAMED_URL.fullmatch(address)
        self._endpoint = Endpoint(named[2] if named else address, client, timeout_s)
        url = self._endpoint.url
        self._url = url.copy_with(path="/metrics") if url.path == "/" else url
        self._host = named[1] if named else url.host if is_host_name(url.host) else None
        self.name = f"exporter {self._endpoint.shown}"

    def read(self, context: ReadContext, checkpoints: Checkpoints) -> Iterator[SourceBatch]:
        scrape = ScrapedPorts(replace(context, host=self._host), fallback_host=self._url.host)
        parse_page(plain_text(self._endpoint.get(self._url)), scrape)
        yield SourceBatch(scrape.polls())
        _warn_once(self.name, scrape.note)
        _raise_faults(scrape)


class PrometheusServer(Source):
    """Reads a Prometheus' raw samples. An instant query would repeat a dead exporter's values under fresh times."""

    def __init__(
        self, address: str, client: httpx.Client, timeout_s: float, match: str = "", token_file: Path | None = None
    ) -> None:
        self._endpoint = Endpoint(address, client, timeout_s)
        self.match, self._token_file = match.strip().removeprefix("{").removesuffix("}"), token_file
        self.unknown_metrics: set[str] = set()
        self._sent: set[tuple[str, str, str, datetime]] = set()
        self.name = f"prometheus {self._endpoint.shown}"

    def read(self, context: ReadContext, checkpoints: Checkpoints) -> Iterator[SourceBatch]:
        # Every query is for the same instant, so that a scrape between two of them cannot split a device's poll.
        instant = context.now - COMMIT_DELAY
        scrape = ScrapedPorts(replace(context, host=None))
        for metric in self.metrics(instant):
            look_back = _UFM_LOOKBACK if is_from_ufm(metric) else _LOOKBACK
            query = f"{self._selector(metric)}[{look_back.seconds}s]"
            answer = self._ask("query", _Answer[_Matrix], query=query, time=f"{instant.timestamp():.3f}")
            for series in answer.data.result:
                _add(scrape, metric, series.metric, series.values[-1:])
        scrape.passed_over |= self.unknown_metrics
        polls = [poll for poll in scrape.polls() if isinstance(poll, PortPoll)]
        sent, self._sent = self._sent, set(map(_key, polls))
        yield SourceBatch([poll for poll in polls if _key(poll) not in sent])
        _warn_once(self.name, scrape.note)
        _raise_faults(scrape)

    def read_range(self, scrape: ScrapedPorts, metrics: list[str], moments_s: range) -> int:
        """Adds each series' newest value at each of these times, and returns how many values there were."""
        times = {"start": str(moments_s[0]), "end": str(moments_s[-1]), "step": str(moments_s.step)}
        count = 0
        for metric in metrics:
            query = self._selector(metric)
            # Prometheus itself looks back only 5 minutes.
            query = f"last_over_time({query}[{_UFM_LOOKBACK.seconds}s])" if is_from_ufm(metric) else query
            for series in self._ask("query_range", _Answer[_Matrix], query=query, **times).data.result:
                _add(scrape, metric, series.metric, series.values)
                count += len(series.values)
        return count

    def _selector(self, metric: str) -> str:
        """The metric's PromQL selector. It leaves out virtual interfaces, of which a host may have hundreds."""
        ports = f"device!~{json.dumps(NOT_A_PORT)}," if metric.startswith("node_network_") else ""
        return f"{metric}{{{ports}{self.match}}}"

    def metrics(self, since: datetime) -> list[str]:
        """The names of the server's metrics that say something about a link or name its device."""
        start = f"{(since - _UFM_LOOKBACK).timestamp():.0f}"
        names = self._ask("label/__name__/values", _Answer[list[str]], start=start).data
        known = [name for name in names if name.isidentifier() and (name in NAMING_SERIES or find_field(name))]
        self.unknown_metrics = set(filter(looks_like_ours, names)) - set(known)
        return known

    def _ask(self, route: str, shape: type[T], **parameters: str) -> T:
        base = self._endpoint.url
        url = base.copy_with(path=f"{base.path.rstrip('/')}/api/v1/{route}").copy_merge_params(parameters)
        # Read each time, since tokens are rotated.
        headers = {"Authorization": f"Bearer {_token(self._token_file)}"} if self._token_file else None
        try:
            return msgspec.json.decode(self._endpoint.get(url, headers), type=shape)
        except msgspec.DecodeError:
            raise InputError("the answer is not from Prometheus' HTTP API") from None


@cache
def _warn_once(source: str, note: str | None) -> None:
    if note:
        log.warning("%s: %s", source, note)


def _raise_faults(scrape: ScrapedPorts) -> None:
    if scrape.faults:
        raise InputError(f"{scrape.faults:,} series could not be used, and the rest were sent; {scrape.first_fault}")


def _token(file: Path) -> str:
    token = file.read_text(errors="replace").strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError(f"{file} does not hold one token")
    return token


def _add(scrape: ScrapedPorts, metric: str, stated: dict[str, str], values: list[tuple[float, str]]) -> None:
    labels = {name.lower(): value for name, value in stated.items()}
    field = find_field(metric)
    if field is None:
        scrape.add_names(labels)
        return
    for stamp, value in values:
        try:
            if draft := scrape.port(metric, labels, parse_epoch(stamp)):
                set_series(draft, field, value, labels)
        except InputError as error:
            scrape.add_fault(f"{metric}: {error}")


def _key(poll: PortPoll) -> tuple[str, str, str, datetime]:
    """Identifies a poll that was sent. It has the time, since UFM reads a device's two sets of counters apart."""
    return poll.source, poll.device, poll.ports[0].port, poll.at
