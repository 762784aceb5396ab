"""Changes that a fuzzer seldom finds by itself, since regular expressions and number parsers give it no coverage."""

import re

ODD_WORDS = [
    *("", "0", "-1", "1e308", "1e999", "-1e999", "1e-320", "nan", "inf", "NaN", "Infinity", "null", "true", "[]", "{}"),
    *("255", "9999", "65536", str(2**63), str(2**64), "9" * 400, "9" * 5000, "0x" + "f" * 400, "²", "٣", "½", "1_0"),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "0001", "1970", "2199", "24:00", "99", "+99:99"),
    *("\0", "\\u0000", "\\ud800", "\n", '"', "İ", "ſ", "ß" * 200, "x" * 300, "%2F", "..", "a:b", "1-9999"),
]
_WORD = re.compile(rb"[\w.]+|[\w.:+-]+")
_VALUE = re.compile(rb'[^\s,;"{}\[\]<>=]+')
_EDGES = (b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\1\0\0\0", b"\0\1\0\0")
_HEADER_BYTES = 600


def change_text(data, chance):
    """Puts an odd word, or another of the input's own, in the place of one."""
    words = list(chance.choice((_WORD, _VALUE)).finditer(data))
    if not words:
        return data
    old = chance.choice(words)
    new = chance.choice(ODD_WORDS).encode() if chance.random() < 0.8 else chance.choice(words)[0]
    return data[: old.start()] + new + data[old.end() :]


def change_field(data, chance):
    """Keeps the length, which a binary file states, and favours the headers."""
    size = chance.choice((1, 2, 4))
    at = chance.randrange(max(min(len(data), chance.choice((_HEADER_BYTES, len(data)))) - size, 1))
    new = chance.choice((*_EDGES, chance.randbytes(4)))[:size]
    return data[:at] + new + data[at + size :]
