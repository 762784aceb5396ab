"""A SOR file's container: a map, then the blocks that it lists. Everything is little-endian."""

import re
from struct import Struct
from typing import Any

from detector.model.errors import InputError

MAP_MARK = b"Map\0"
MAP_HEAD = Struct("<HIH")
"""Version × 100, the map's size, and the number of blocks with the map."""
MAP_ENTRY = Struct("<HI")
"""After a block's name: its version and size."""

TICKS_PER_NS = 10
"""Times are one-way, in 100 ps."""
SPACING_TICKS_PER_NS = 100_000

_FIRST_NAMES = (b"GenParams\0", b"SupParams\0", b"FxdParams\0", b"KeyEvents\0", b"DataPts\0", b"LnkParams\0")
_READ_BLOCKS = {name: name[:-1].decode() for name in _FIRST_NAMES}
_NAMED_SIZE = re.compile(rb"([^\0]*\0)..(....)", re.DOTALL)


class SorError(InputError):
    """A file that is not a usable SOR trace."""


class Block:
    """Reads one block's fields in order, and never past its end."""

    __slots__ = ("at", "data", "end", "name")

    def __init__(self, data: bytes, name: str, start: int, end: int) -> None:
        self.data, self.name, self.at, self.end = data, name, start, end

    def skip(self, size: int) -> int:
        """Moves past that many bytes, and returns where they start."""
        start = self.at
        self.at = start + size
        if self.at > self.end:
            raise _ends_early(self.name)
        return start

    def fields(self, layout: Struct) -> tuple[Any, ...]:
        return layout.unpack_from(self.data, self.skip(layout.size))

    def groups(self, layout: re.Pattern[bytes]) -> tuple[bytes, ...]:
        """Reads fields by a pattern, for layouts that hold zero-terminated text."""
        found = layout.match(self.data, self.at, self.end)
        if found is None:
            raise _ends_early(self.name)
        self.at = found.end()
        return found.groups()


def _ends_early(name: str) -> SorError:
    return SorError(f"damaged: its {name} block ends early")


def is_sor(head: bytes) -> bool:
    """Whether a file that starts with these bytes is a SOR trace. 32 bytes are enough.

    >>> is_sor(b"Map\\0\\xc8\\0"), is_sor(b"link,rack")
    (True, False)
    """
    # Version 1 has no mark, so it is known by its version and by the first name in its map.
    return head.startswith(MAP_MARK) or (
        100 <= int.from_bytes(head[:2], "little") < 300 and head.startswith(_FIRST_NAMES, MAP_HEAD.size)
    )


def read_map(data: bytes) -> tuple[int, dict[str, Block]]:
    """The format's major version, and the standard blocks that are not empty."""
    if not is_sor(data):
        raise SorError("not a SOR trace" if data else "the file is empty")
    marked = data.startswith(MAP_MARK)
    head_at = len(MAP_MARK) if marked else 0
    if len(data) < head_at + MAP_HEAD.size:
        raise SorError(f"truncated: only {len(data)} bytes")
    version, start, count = MAP_HEAD.unpack_from(data, head_at)
    if not 100 <= version < 300:
        raise SorError(f"SOR version {version / 100:.2f} is not supported, only 1 and 2")
    if start > len(data):
        raise SorError(f"truncated: {len(data):,} bytes, and its map alone needs {start:,}")
    entries = Block(data, "Map", head_at + MAP_HEAD.size, start)
    blocks: dict[str, Block] = {}
    for _ in range(count - 1):
        mark, size = entries.groups(_NAMED_SIZE)
        end = start + int.from_bytes(size, "little")
        if (name := _READ_BLOCKS.get(mark)) and name not in blocks:
            # Version 2 repeats a block's name at its start, though some makers leave it out.
            body = start + len(mark) if data.startswith(mark, start, end) else start
            if body < end:
                blocks[name] = Block(data, name, body, end)
        start = end
    if start > len(data):
        raise SorError(f"truncated: {len(data):,} bytes of the {start:,} that its map lists")
    return 2 if marked else 1, blocks
