"""A seal is a word within a file that says what kind of file convkit wrote, and its checksum:

    convkit-seal-1:results:1a2b3c4d

It travels with the file, and any edit breaks it. docs/formats.md defines it, and
bench/support/seal.c is its twin in C.
"""

import re
import zlib
from typing import NamedTuple

_SEAL = re.compile(rb"convkit-seal-(?P<version>\d{1,3}):(?P<kind>[a-z]{1,15}):(?P<sum>[0-9a-f]{8})")
_PNG = b"\x89PNG"


class Seal(NamedTuple):
    kind: str
    is_later: bool  # of a version that we cannot check
    is_intact: bool  # the checksum is right


def blank(kind: str) -> str:
    """What a writer puts near the top of its file, for filled() to complete."""
    return f"convkit-seal-1:{kind}:00000000"


def read(content: bytes) -> Seal | None:
    if not (found := _SEAL.search(content)):
        return None
    is_intact = found["sum"] == _checksum(*_around(found))
    return Seal(found["kind"].decode(), found["version"] != b"1", is_intact)


def filled(content: bytes) -> bytes:
    """With the checksum in its seal, if it has one."""
    if not (found := _SEAL.search(content)):
        return content
    before, after = _around(found)
    start = before + _checksum(before, after)
    if content.startswith(_PNG):
        start += zlib.crc32(start[start.rindex(b"tEXt") :]).to_bytes(4, "big")
    return start + after


def _around(found: re.Match[bytes]) -> tuple[bytes, bytes]:
    """All but the digits. In a PNG they end a text chunk, whose own CRC follows from them."""
    content, (start, end) = found.string, found.span("sum")
    return content[:start], content[end + 4 * content.startswith(_PNG) :]


def _checksum(before: bytes, after: bytes) -> bytes:
    """Without carriage returns, which git may add."""
    return b"%08x" % zlib.crc32((before + after).replace(b"\r", b""))
