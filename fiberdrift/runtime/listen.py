"""The address that a server listens on."""

import socket

from detector.model.errors import InputError

DEFAULT_LISTEN = "127.0.0.1:9464"


def parse_listen(text: str) -> tuple[str, int]:
    """Reads HOST:PORT, [IPv6]:PORT, or a port alone, which means loopback."""
    host, _, port = text.strip().rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and 0 < int(port) < 65536):
        raise InputError(f"{text!r} is not an address: write it like {DEFAULT_LISTEN}")
    return host.strip("[]") or "127.0.0.1", int(port)


def listen_url(host: str, port: int) -> str:
    """The URL of a server that listens here. The host's name replaces a wildcard address, which no browser can open.

    >>> listen_url("::1", 9000)
    'http://[::1]:9000'
    """
    name = socket.getfqdn() if host in ("0.0.0.0", "::") else host
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"
