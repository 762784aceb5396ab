"""Lines from NCCL, its network plugins and PyTorch. They are matched by shape, since each release rewords them."""

import re

from ingest.formats.base.values import adapter_port
from ingest.formats.logs.rules import (
    ASYNC_RULES,
    GPU_FAULT,
    NVLINK_FAULT,
    OUT_OF_MEMORY,
    RETRY_EXCEEDED,
    SM_EVENT,
    EventType,
    ParsedLine,
    first_match,
    rule,
)

_CUDA_FAILURES = (
    *("CUDA error", "CUDA driver error", "cuDNN error", "Triton Error [CUDA]"),
    *("Cuda failure", "CUDA failure"),
)
"""As PyTorch and its libraries raise them. It quotes NCCL's last error with no `NCCL WARN` before it."""
SIGNS = (
    *(f"{words}: " for words in _CUDA_FAILURES),
    *("NCCL INFO", "NCCL WARN", "NCCL version", "NET/IB", "ProcessGroupNCCL", "WorkNCCL", "ncclRemoteError"),
    *("NCCL error", "torch.distributed.", "CUDA out of memory", "[rank0]:"),
)
KEYWORDS = (
    *_CUDA_FAILURES,
    *("NCCL WARN", "Watchdog caught", "CUDA out of memory", "ncclRemoteError"),
    *("Got completion", "Got async", "Got non-fatal", "async fatal event"),
    *("watchdog got stuck", "Heartbeat monitor timed out"),
)
"""Every line that matters has one of these."""

_STATUS_RETRY_EXCEEDED = 12
# The values of `enum ibv_wc_status`.
_STATUS_POINTS_TO = {
    4: "local memory protection: GPUDirect, ACS or the IOMMU",
    5: "an earlier error on this connection",
    9: "a request that the peer refused",
    10: "access to the peer's memory",
    11: "a failure in the peer's process or adapter",
    13: "a peer that was not ready to receive",
}
_RULES = (
    rule(
        r"Watchdog caught|watchdog got stuck|Heartbeat monitor timed out",
        EventType("watchdog_timeout", "a rank that stalled, for any reason"),
    ),
    rule(r"GID table changed", SM_EVENT),
    rule(r"NVLink", NVLINK_FAULT),
    rule(r"ibv_(?:reg_|create_)\w{1,30} failed|memlock", EventType("memlock", "the memlock limit or GPUDirect")),
    rule(r"out of memory|Cannot allocate memory|Failed to CUDA \w{0,10}alloc|_ALLOC_FAILED", OUT_OF_MEMORY),
    rule(r"\bECC\b|\bXid\b|fallen off|launch failure", GPU_FAULT),
    rule("|".join(map(re.escape, _CUDA_FAILURES)), EventType("gpu_fault", "a GPU, or the code that runs on it")),
    rule(
        r"ibv_modify_qp failed|connect\w{0,30}\b.{0,120}(?:failed|timed out|refused)",
        EventType("connect_failed", "addressing or routing while connecting, such as a wrong GID index"),
    ),
    rule(
        r"ncclRemoteError|Connection (?:closed|reset)", EventType("remote_error", "a peer's process that ended first")
    ),
    rule(r"NCCL WARN", EventType("warning", "")),
)
_ECHOES = ("communicator encountered a fatal error", "Got CQE with error (")
"""Lines to skip, since each comes with another line that gives the cause."""

_ORIGIN = re.compile(
    r"(?:(?<![\w.\\-])|(?<=\\n))"  # JSON logs and quoted exceptions spell out their line breaks.
    r"(?!(?:\d{4}-\d\d-\d\d[T_])?\d\d:\d\d:\d\d)"  # A time has the same shape.
    r"([A-Za-z0-9][\w.-]{0,252}+):\d{1,10}+:\d{1,10}+ \[-?\d{1,3}\] "
)
_MESSAGE = re.compile("|".join(map(re.escape, ("NET/", *KEYWORDS))))
_COMPLETION = re.compile(
    r"Got completion\b.{0,200}?\b(?:error|status)[ =:]{1,2}(?:\(?[A-Za-z][\w ]{0,40}[()])?(\d{1,3})\b"
)
_ASYNC = re.compile(r"async (?:error |fatal )?event(.*)")
_ADAPTER = re.compile(r"(?:NET/\w{1,20} ?: |on dev )([A-Za-z][\w.-]{0,63}):(\d{1,3})\b|\bhca ([\w.-]{1,64})")
_PEER = re.compile(r"peer ([\w.:%-]{1,253})(?:<|\\u003c)\d|remote GID ([0-9a-fA-F:.]{3,45})")
_RAN_FOR = re.compile(r"ran for (\d{1,10}) milliseconds|Timeout\(ms\)=(\d{1,10})")
_STUCK_FOR = re.compile(r"stuck for (\d{1,7}) seconds")


def job_hosts(text: str) -> tuple[str, ...]:
    return tuple(sorted({origin[1] for origin in _ORIGIN.finditer(text)}))


def parse_line(line: str) -> ParsedLine | None:
    start = _MESSAGE.search(line)
    if not start or any(echo in line for echo in _ECHOES):
        return None
    prefix, message = line[: start.start()], line[start.start() :]
    event_type = _event_type(message, is_info="NCCL INFO" in prefix)
    if event_type is None:
        return None
    hosts = _ORIGIN.findall(prefix)
    adapter, peer = _ADAPTER.search(message), _PEER.search(message)
    return ParsedLine(
        "nccl" if hosts or message.startswith(("NCCL", "NET/", "Got")) else "pytorch",
        event_type,
        prefix,
        hosts[-1] if hosts else None,
        (adapter[3] or adapter_port(adapter[1], int(adapter[2]))) if adapter else None,
        (peer[1] or peer[2]) if peer else None,
    )


def _event_type(message: str, is_info: bool) -> EventType | None:
    if completion := _COMPLETION.search(message):
        status = int(completion[1])
        if status == _STATUS_RETRY_EXCEEDED:
            return RETRY_EXCEEDED
        return EventType(
            "completion_error", _STATUS_POINTS_TO.get(status, f"software or the adapter (status {status})")
        )
    if event := _ASYNC.search(message):
        matched = first_match(ASYNC_RULES, event[1])
    else:
        matched = None if is_info else first_match(_RULES, message)
    if matched and matched[1].kind == "watchdog_timeout":
        ran_ms = max((int(ran or limit) for ran, limit in _RAN_FOR.findall(message)), default=0)
        stuck = _STUCK_FOR.search(message)
        return matched[1]._replace(began_before_s=float(stuck[1]) if stuck else ran_ms / 1000)
    return matched[1] if matched else None
