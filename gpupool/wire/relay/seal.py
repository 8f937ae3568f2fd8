"""Keys and seals. A frame's number is its nonce, so a lost, repeated or changed frame does not open."""

import hashlib
import hmac

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from gpupool.wire.relay.faults import LinkFault

TAG_SIZE = 16
RANDOM_SIZE = 16

Bytes = bytes | memoryview


def _derive(secret: bytes, purpose: bytes) -> bytes:
    return hmac.digest(secret, b"gpupool " + purpose, hashlib.sha256)


def ticket(secret: bytes) -> bytes:
    """Gets a connection admitted. It travels in the clear, so it opens nothing."""
    return _derive(secret, b"ticket").hex().encode()


class Seal:
    """Seals, or opens, the frames of one lane, in one direction, in one epoch."""

    def __init__(self, secret: bytes, randoms: bytes, lane: int, from_dialler: bool) -> None:
        self._cipher = AESGCM(_derive(secret, b"lane" + bytes([lane, from_dialler]) + randoms))
        self._count = 0

    def seal(self, header: Bytes, plain: Bytes) -> bytes:
        self._count += 1
        return self._cipher.encrypt(self._count.to_bytes(12), plain, header)

    def seal_into(self, header: Bytes, plain: Bytes, sealed: memoryview) -> None:
        self._count += 1
        self._cipher.encrypt_into(self._count.to_bytes(12), plain, header, sealed)

    def open_into(self, header: Bytes, sealed: Bytes, plain: memoryview) -> None:
        """On a fault, `plain` may hold anything."""
        self._count += 1
        try:
            self._cipher.decrypt_into(self._count.to_bytes(12), sealed, header, plain)
        except InvalidTag:
            raise LinkFault("a bad seal") from None
