"""The fatbin container, which holds one module as PTX and as cubins for several GPU models."""

import struct
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import cramjam

from gpupool.images import ImageError, elf

MAGIC = struct.pack("<I", 0xBA55ED50)
MAX_PLAIN_SIZE = 1 << 30

_HEADER = struct.Struct("<6xHQ")  # header size, size of the entries
# kind, header size, payload size, compressed size, architecture, flags, plain size
_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
_SIZES_AT, _FLAGS_AT, _PLAIN_SIZE_AT = 8, 40, 56
_LZ4 = 0x2000
_ZSTD = 0x8000


class Kind(IntEnum):
    PTX = 1
    CUBIN = 2


class Entry(NamedTuple):
    kind: int  # a Kind, or another number for what only a linker can use
    architecture: int  # 75 for sm_75; 0 outside a fatbin
    payload: memoryview
    flags: int = 0
    plain_size: int = 0
    header: bytes = b""

    def content(self) -> bytes:
        """The payload, decompressed."""
        if not self.flags & (_LZ4 | _ZSTD):
            return bytes(self.payload)
        if self.plain_size > MAX_PLAIN_SIZE:
            raise ImageError(f"a fatbin entry unpacks to {self.plain_size} bytes, over the limit of 1 GiB")
        # A buffer of the stated size bounds what a lying entry can cost.
        plain = bytearray(self.plain_size)
        try:
            if self.flags & _ZSTD:
                size = cramjam.zstd.decompress_into(self.payload, plain)
            else:
                size = cramjam.lz4.decompress_block_into(self.payload, plain, output_len=len(plain))
        except (cramjam.DecompressionError, OSError) as error:
            raise ImageError(f"a fatbin entry does not decompress ({error})") from error
        if size != self.plain_size:
            raise ImageError(f"a fatbin entry unpacks to {size} bytes, not the {self.plain_size} it states")
        return bytes(plain)

    def text(self) -> str:
        """The content of a PTX entry, without its NUL and padding."""
        return self.content().partition(b"\0")[0].decode("latin-1")


def entries(image: bytes) -> list[Entry]:
    """What `image` holds. A bare cubin or PTX text counts as a single entry."""
    if image.startswith(MAGIC):
        return list(_walk(memoryview(image)))
    return [Entry(Kind.CUBIN if image.startswith(elf.MAGIC) else Kind.PTX, 0, memoryview(image))]


def length(image: bytes) -> int:
    """Of the fatbin that `image` starts with."""
    if len(image) < _HEADER.size:
        raise ImageError("the fatbin is cut short")
    return max(sum(_HEADER.unpack_from(image)), _HEADER.size)


def rebuild(image: bytes, contents: list[tuple[Entry, bytes]]) -> bytes:
    """An image like `image`, of some of its entries with new, uncompressed contents."""
    if not image.startswith(MAGIC):
        return contents[0][1]
    body = bytearray()
    for entry, content in contents:
        padded = content + bytes(-len(content) % 8)
        header = bytearray(entry.header)
        struct.pack_into("<QI", header, _SIZES_AT, len(padded), 0)
        struct.pack_into("<Q", header, _FLAGS_AT, entry.flags & ~(_LZ4 | _ZSTD))
        struct.pack_into("<Q", header, _PLAIN_SIZE_AT, 0)
        body += header + padded
    return image[:6] + struct.pack("<HQ", _HEADER.size, len(body)) + body


def _walk(image: memoryview) -> Iterator[Entry]:
    if len(image) < _HEADER.size:
        raise ImageError("the fatbin is cut short")
    position, size = _HEADER.unpack_from(image)
    end = position + size
    if position < _HEADER.size or end > len(image):
        raise ImageError("the fatbin is cut short")
    while position < end:
        if position + _ENTRY.size > end:
            raise ImageError("a fatbin entry is cut short")
        kind, header, size, packed, architecture, flags, plain = _ENTRY.unpack_from(image, position)
        start = position + header
        position = start + size
        if header < _ENTRY.size or position > end or packed > size:
            raise ImageError("a fatbin entry's sizes do not fit")
        length = packed if flags & (_LZ4 | _ZSTD) else size
        yield Entry(
            kind,
            architecture,
            image[start : start + length],
            flags,
            plain,
            bytes(image[start - header : start]),
        )
