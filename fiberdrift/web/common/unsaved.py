"""A form that arrived after its session had ended. The browser carries it through the sign-in."""

from contextlib import suppress
from urllib.parse import quote

import msgspec
from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

_MOST_BYTES = 256 * 1024
"""The largest form that is kept. The sign-in form encodes it again, and must stay within the limit of a form."""


class UnsavedForm(msgspec.Struct, frozen=True):
    action: str
    fields: list[tuple[str, str]] = []
    file_fields: list[str] = []
    """The fields that held files. No page can fill in a file, so the user chooses them again."""

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


async def read_unsaved(request: Request) -> UnsavedForm | None:
    """Reads the posted form, to keep it. Returns None where it is too large to keep, or cannot be read."""
    with suppress(HTTPException, ClientDisconnect):
        async with request.form() as form:
            items = form.multi_items()
            unsaved = UnsavedForm(
                quote(request.scope["path"]),
                [(name, value) for name, value in items if isinstance(value, str)],
                sorted({name for name, value in items if not isinstance(value, str) and value.filename}),
            )
        return unsaved if len(msgspec.json.encode(unsaved)) <= _MOST_BYTES else None
    return None


def decode_unsaved(text: str) -> UnsavedForm | None:
    try:
        return msgspec.json.decode(text, type=UnsavedForm)
    except msgspec.DecodeError:
        return None
