"""Files that a browser saves or shows."""

import re
from pathlib import PureWindowsPath
from urllib.parse import quote

from fastapi import Response

_MAX_FILE_NAME_CHARS = 200
# These hold no script, and `nosniff` keeps a browser from taking a misnamed file for anything else.
_PICTURES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".bmp": "bmp", ".webp": "webp"}


def picture_type(file_name: str) -> str | None:
    """The media type of a picture, or None for a file that a page cannot safely show."""
    kind = _PICTURES.get(PureWindowsPath(file_name).suffix.lower())
    return kind and f"image/{kind}"


def attachment(data: bytes, file_name: str, media_type: str = "application/octet-stream") -> Response:
    """A response to be saved as a file. The name is cleaned, since a user's may hold folders, quotes or line ends."""
    name = "".join(filter(str.isprintable, PureWindowsPath(file_name).name))[-_MAX_FILE_NAME_CHARS:] or "file"
    plain = re.sub(r"[^\w.() -]", "_", name, flags=re.ASCII)
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
    return Response(data, headers={"Content-Disposition": disposition}, media_type=media_type)


def csv_attachment(sheet: str, file_name: str) -> Response:
    """A CSV download with a byte order mark, without which Excel reads it in the machine's code page."""
    return attachment(sheet.encode("utf-8-sig"), file_name, "text/csv")
