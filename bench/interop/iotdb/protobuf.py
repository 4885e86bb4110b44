"""Enough of protobuf's wire format for the bodies that Quern defines in idl/*.proto."""

from collections import defaultdict
from typing import Any

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5


def varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def encode(fields: dict[int, Any]) -> bytes:
    """Encode a message by field number. A dict is a message, and a list a repeated field."""
    out = b""
    for number, given in fields.items():
        for value in given if isinstance(given, list) else [given]:
            if isinstance(value, int):
                out += varint(number << 3 | VARINT) + varint(value)
                continue
            data = encode(value) if isinstance(value, dict) else value.encode() if isinstance(value, str) else value
            out += varint(number << 3 | BYTES) + varint(len(data)) + data
    return out


def decode(data: bytes) -> defaultdict[int, list[Any]]:
    """Return the values of each field: an int for a varint, and otherwise bytes."""
    fields: defaultdict[int, list[Any]] = defaultdict(list)
    at = 0

    def number() -> int:
        nonlocal at
        value = shift = 0
        while True:
            value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
            if data[at - 1] < 0x80:
                return value

    while at < len(data):
        field, kind = divmod(number(), 8)
        if kind == VARINT:
            fields[field].append(number())
            continue
        size = number() if kind == BYTES else {FIXED64: 8, FIXED32: 4}[kind]
        fields[field].append(data[at : at + size])
        at += size
    return fields
