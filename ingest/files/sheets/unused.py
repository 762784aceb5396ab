"""Finds rows that differ only in a column that was not read, where one would silently replace the other."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from ingest.files.sheets.cells import as_text, fold

_REMARK = re.compile(
    r"\b(?:notes?|comments?|remarks?|operator|technician|tech|engineer|installer|initials|by|user|shift"
    r"|margin|headroom|length|humidity)\b"
    r"|[(\[ ](?:dbm?|m|ft|km|ns|k?w|%|°[cf])[)\]]?$"
)
"""Headers of people, notes and further measurements, which may differ between two tests of the same fiber."""


@lru_cache(maxsize=256)
def may_identify(header: str) -> bool:
    """
    >>> [may_identify(each) for each in ("Tube", "Operator name", "Delay (ns)")]
    [True, False, False]
    """
    return not _REMARK.search(header.casefold().replace("_", " "))


class UnreadCells(NamedTuple):
    """What a row has under the headers that were not read and may identify it."""

    texts: dict[str, str]
    worksheet: str
    row_number: int

    @classmethod
    def of(cls, cells: Mapping[str, object], worksheet: str, row_number: int) -> "UnreadCells":
        texts = {header: fold(as_text(cell)) for header, cell in cells.items() if may_identify(header)}
        return cls(texts, worksheet, row_number)


def describe_clash(one: UnreadCells, other: UnreadCells) -> str | None:
    """The error for two rows about one thing that differ in an unread column, or None if they are plain repeats."""
    headers = [header for header, text in one.texts.items() if other.texts.get(header, text) != text]
    if not headers or one.worksheet != other.worksheet:
        return None
    first, second = sorted((one.row_number, other.row_number))
    return (
        f"{one.worksheet}: rows {first} and {second} are told apart only by the column{'s' * (len(headers) > 1)} "
        f"{', '.join(headers)}, which fiberdrift does not use: give it a header that is read, or remove it if the "
        "later row replaces the earlier"
    )
