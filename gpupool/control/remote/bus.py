"""Messages between web workers and the controller, through Redis, which can neither read nor forge them.

Each arrives once or not at all, so nothing is done twice when a standby takes over.
"""

import asyncio
import logging
import os
from collections.abc import Callable
from typing import Any

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings
from django.utils.crypto import salted_hmac
from msgspec import Struct
from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis

log = logging.getLogger(__name__)

BEATS = "beats"  # a channel. Each worker has its own, and so has each `Beat.inbox`
BEAT_SECONDS = 0.5
SILENT_SECONDS = 10.0
_RETRY_SECONDS = 0.5
_CONNECTIONS = 8
_NONCE_BYTES = 12


class Beat(Struct, tag=True, frozen=True):
    term: int
    inbox: str  # a new one whenever the controller may have missed a call, or lost an answer


class Call(Struct, tag=True):
    worker: str
    number: int
    function: str
    arguments: list[bytes]  # in JSON


class Cancel(Struct, tag=True):
    worker: str
    number: int


class Answer(Struct, tag=True):
    number: int
    status: int  # as HTTP's
    content: bytes  # the result in JSON, or the refusal's text


Message = Beat | Call | Cancel | Answer

_decoder: msgspec.msgpack.Decoder[Message] = msgspec.msgpack.Decoder(Message)


class Bus:
    def __init__(self, key: str) -> None:
        url = str(settings.REDIS_URL)
        patience = {"socket_connect_timeout": SILENT_SECONDS, "socket_timeout": SILENT_SECONDS}
        connections = BlockingConnectionPool.from_url(url, max_connections=_CONNECTIONS, **patience)
        self._redis = Redis.from_pool(connections)
        self._cipher = AESGCM(_derived(key, "the cipher"))
        # Channels are shared by all of a Redis's databases.
        self._prefix = f"gpupool:{_derived(key, 'the channels').hex()[:16]}:"
        self._complaint = ""

    async def send(self, channel: str, message: Message) -> bool:
        """False if nobody listens there. With a `RedisError`, it may or may not have arrived."""
        name, nonce = (self._prefix + channel).encode(), os.urandom(_NONCE_BYTES)
        sealed = nonce + self._cipher.encrypt(nonce, msgspec.msgpack.encode(message), name)
        return bool(await self._redis.publish(name, sealed))

    async def listen(
        self, channels: list[str], on_subscribed: Callable[[], None], on_message: Callable[[Message], None]
    ) -> None:
        """Returns as soon as a message may have been missed. Beats must be among them, as a sign of life."""
        unconfirmed = len(channels)
        try:
            async with self._redis.pubsub() as subscriber:
                await subscriber.subscribe(*(self._prefix + channel for channel in channels))
                while heard := await subscriber.get_message(timeout=SILENT_SECONDS):
                    if heard["type"] == "message":
                        self._hand_on(heard, on_message)
                    elif (unconfirmed := unconfirmed - 1) == 0:
                        self._complaint = ""
                        on_subscribed()
                    elif unconfirmed < 0:  # the library has connected again by itself
                        return
        except (RedisError, OSError) as error:
            if str(error) != self._complaint:
                self._complaint = str(error)
                log.warning("cannot use Redis (%s); trying again", error)
            await asyncio.sleep(_RETRY_SECONDS)

    async def aclose(self) -> None:
        await self._redis.aclose()

    def _hand_on(self, heard: dict[str, Any], on_message: Callable[[Message], None]) -> None:
        sealed = memoryview(heard["data"])
        try:
            opened = self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], heard["channel"])
            message = _decoder.decode(opened)
        except (InvalidTag, ValueError) as error:
            log.warning("ignored a message in Redis that is not from this pool's servers: %r", error)
        else:
            on_message(message)


def _derived(key: str, purpose: str) -> bytes:
    return salted_hmac(purpose, "", key, algorithm="sha256").digest()
