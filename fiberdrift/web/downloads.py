"""Files that a browser saves."""

import re
from pathlib import PureWindowsPath
from urllib.parse import quote

from fastapi import Response

_MAX_NAME_CHARS = 200


def attachment(data: bytes, file_name: str, media_type: str = "application/octet-stream") -> Response:
    """The name came from a user's file, so it may hold folders, quotes or line ends."""
    name = "".join(filter(str.isprintable, PureWindowsPath(file_name).name))[-_MAX_NAME_CHARS:] or "file"
    plain = re.sub(r"[^\w.() -]", "_", name, flags=re.ASCII)
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
    return Response(data, headers={"Content-Disposition": disposition}, media_type=media_type)
