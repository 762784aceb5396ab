"""Why a host is fit or not, in one line for a scheduler's log."""

from alerts.render.monitor import FAULT_SUMMARIES
from detector.model.formatting import counted, printable
from detector.model.host_reasons import HostGround, HostReason

_MOST_CHARS = 300
_SENTENCES = {
    HostGround.NO_SUCH_HOST: "the cable map has no host {host}",
    HostGround.SEVERAL_DOMAINS: "{host} fits hosts of several domains: give its full name",
    HostGround.IN_MAINTENANCE: "a link of it is in a maintenance window",
    HostGround.UNPAGED_TROUBLE: "{0.link} is in trouble that has not paged",
    HostGround.STALE_FEED: "the counters of {0.link} have stopped coming",
    HostGround.UNMEASURED: "nothing has been measured on its links",
    HostGround.PAGED: "{page}",
    HostGround.WIDE_TROUBLE: "the trouble is across the {0.part}; {page}",
    HostGround.OVER_LIMIT: "{0.count:,} of {0.total:,} hosts are in pages, which is over {0.max_percent}%; {page}",
}


def describe_host_reason(reason: HostReason, host: str) -> str:
    """Returns one short line, made printable since it may hold names from users' files."""
    return printable(_sentence(reason, host))[:_MOST_CHARS]


def _sentence(reason: HostReason, host: str) -> str:
    if reason.fault:
        return FAULT_SUMMARIES[reason.fault]
    if reason.ground is HostGround.NO_PAGE:
        rest = reason.total - reason.count
        return f"no page on {counted(reason.count, 'link')}" + (f", and no data on {rest} more" if rest else "")
    page = f"incident {reason.incident}: {reason.link} paged as {(reason.trouble or '').replace('_', ' ')}"
    page += ", and has yet to prove itself again" if reason.is_recovering else ""
    page += f" (and {counted(reason.more_links, 'more link')})" if reason.more_links else ""
    return _SENTENCES[reason.ground].format(reason, host=host, page=page)
