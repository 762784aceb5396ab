"""A webhook, in plain JSON, Slack's format or PagerDuty's. Its URL is a secret."""

import html
import logging
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from ssl import SSLContext

import httpx
import msgspec

from alerts.incidents.settings import AlertSettings
from alerts.notify.delivery import NoticeRefused, ReceiverBusy
from alerts.notify.pagerduty import pagerduty_events
from detector.model.deliveries import Notice, subject_of
from detector.model.errors import ServiceError
from detector.model.incidents import IncidentChange, Urgency

_CONNECT_TIMEOUT_S = 10
_SLACK_BLOCK_CHARS = 3000
_RECEIVER_FAULTS = frozenset({401, 402, 403, 404, 405, 407, 408, 409, 410, 421, 423, 424, 425, 426, 429})
"""These 4xx answers are about the address, the login or the moment, so the same notice may be taken later."""
_MAX_RETRY_AFTER_S = 3600
"""The longest Retry-After that is obeyed, so that a mistaken header cannot silence the pager for longer."""


class Webhook:
    name = "webhook"

    def __init__(self, settings: AlertSettings) -> None:
        self._settings = settings
        # httpx logs every request's URL at INFO.
        logging.getLogger("httpx").setLevel(logging.WARNING)

    def wants(self, notice: Notice) -> bool:
        return notice.paged or self._settings.webhook_tickets

    def send(self, notice: Notice) -> None:
        for message in self._messages(notice):
            self._post(msgspec.json.encode(message), notice.id)

    def _messages(self, notice: Notice) -> Sequence[object]:
        settings = self._settings
        if settings.webhook_format == "pagerduty":
            return pagerduty_events(notice, (settings.pagerduty_routing_key or "").strip(), settings.webhook_tickets)
        return [slack_message(notice) if settings.webhook_format == "slack" else notice]

    def _post(self, body: bytes, notice_id: str) -> None:
        headers = {"Content-Type": "application/json", "Idempotency-Key": notice_id}
        timeout = httpx.Timeout(self._settings.webhook_timeout_s, connect=_CONNECT_TIMEOUT_S)
        try:
            with httpx.stream(
                "POST", self._url(), content=body, headers=headers, timeout=timeout, verify=_tls_context()
            ) as response:
                _check(response)
        except httpx.ReadTimeout:
            raise ServiceError(f"it did not answer within {self._settings.webhook_timeout_s:g} s") from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            # The error's own text may quote the URL.
            raise ServiceError(f"it could not be reached ({type(error).__name__})") from None

    def _url(self) -> str:
        path = self._settings.webhook_url_file
        try:
            return path.read_text(encoding="utf-8-sig").strip() if path else self._settings.webhook_url or ""
        except OSError as error:
            raise ServiceError(f"{path}: {error.strerror}") from error


@cache
def _tls_context() -> SSLContext:
    """One TLS context for all posts, since loading the certificates takes longer than a post does."""
    return httpx.create_ssl_context()


def _check(response: httpx.Response) -> None:
    if response.is_success:
        return
    answer = f"it answered {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".rstrip()
    if wait := _retry_after(response.headers):
        raise ReceiverBusy(answer, wait)
    if response.is_client_error and response.status_code not in _RECEIVER_FAULTS:
        raise NoticeRefused(answer)
    raise ServiceError(answer)


def _retry_after(headers: httpx.Headers) -> timedelta | None:
    """The wait in Retry-After (RFC 9110, 10.2.3). A date counts from the Date header, since clocks may differ."""
    text = headers.get("Retry-After", "").strip()
    if text.isascii() and text.replace(".", "", 1).isdigit():
        wait_s = float(text)
    elif until := _http_date(text):
        wait_s = (until - (_http_date(headers.get("Date", "")) or datetime.now(UTC))).total_seconds()
    else:
        return None
    return timedelta(seconds=min(wait_s, _MAX_RETRY_AFTER_S)) if wait_s > 0 else None


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def slack_message(notice: Notice) -> dict[str, object]:
    """The notice as Slack blocks. Users' text goes in plain-text ones, where Slack reads no markup or mention."""
    is_news = notice.event not in (IncidentChange.ACKNOWLEDGED, IncidentChange.RESOLVED)
    subject = subject_of(notice).replace("-", " ") if notice.incident or notice.campaign else "fiberdrift"
    word = notice.severity if notice.event is IncidentChange.OPENED else notice.event
    heading = f"{word.capitalize()}, {subject}: {notice.title}"
    remark = ": ".join(filter(None, (notice.by, notice.note)))
    links = [f"<{_escape(url)}|{label}>" for label, url in (("Plot", notice.plot_url), ("Details", notice.url)) if url]
    wake = "<!channel> " if is_news and notice.severity is Urgency.PAGE else ""
    plain = (_escape(text)[:_SLACK_BLOCK_CHARS] for text in (heading, notice.text if is_news else remark) if text)
    texts: list[dict[str, object]] = [{"type": "plain_text", "text": text, "emoji": False} for text in plain]
    texts.append({"type": "mrkdwn", "text": wake + " · ".join(links)})
    blocks = [{"type": "section", "text": text} for text in texts]
    return {"text": wake + _escape(heading), "mrkdwn": False, "blocks": blocks}


def _escape(text: str) -> str:
    return html.escape(text, quote=False)
