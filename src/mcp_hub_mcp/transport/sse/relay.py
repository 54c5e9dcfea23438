"""What replicas share through Redis: a relay that takes an SSE message to its stream, and request counts.

A balancer may send a session's POST to any replica. So the replica that holds a stream subscribes to a channel
for it, and the others publish its messages there.
"""

import asyncio
import hashlib
import logging
import math
import ssl
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Literal, NoReturn, Self

import certifi
from redis import AuthenticationError, RedisError, ResponseError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.client import PubSub
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import NoPermissionError

from mcp_hub_mcp import NAME
from mcp_hub_mcp.errors import OperatorError, UpstreamError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.network import VERIFY_FLAGS_OFF, VERIFY_FLAGS_ON, Network
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.transport.refusal import Refusal
from mcp_hub_mcp.transport.sse.session import Posted

logger = logging.getLogger(__name__)

Deliver = Callable[[Posted], Coroutine[Any, Any, None]]

_COMMAND_SECONDS = 1.0  # for a subscription to change
_EXCHANGE_SECONDS = 2.0  # for what may need a new connection, or several commands
_COUNT_SECONDS = 0.5  # short, since every request waits for its count
_IDLE_SECONDS = 1.0  # of silence before a ping
_RECONNECT_SECONDS = 0.5
_RESUBSCRIBE_SECONDS = 3.0  # after an outage, for the other replicas to subscribe again

_FAILURES = (RedisError, OSError)  # TimeoutError is an OSError
# Every key and channel is under `NAME:`, so that one ACL pattern covers them.
_IDLE_CHANNEL = f"{NAME}:lobby".encode()  # a subscriber needs some channel before it can be read
_ACL_RULES = f"~{NAME}:* &{NAME}:* +subscribe +unsubscribe +publish +ping +incr +expire +pttl +select"


class Replicas:
    """This replica's link to the others.

    No request waits for a Redis that is down. One background task reconnects, and subscribes again.
    """

    def __init__(self, url: str, network: Network) -> None:
        self._network = network
        tls = _tls_options(self._network) if url.startswith("rediss://") else {}
        try:
            # No retries: a PUBLISH sent twice would run a call twice.
            pool = BlockingConnectionPool.from_url(
                url, max_connections=32, retry=Retry(NoBackoff(), 0), **tls
            )
        except ValueError:
            raise OperatorError("redis.bad_url") from None
        self._redis = Redis.from_pool(pool)
        self._streams: dict[bytes, Deliver] = {}  # by channel
        self._confirmations: dict[bytes, asyncio.Event] = {}  # of subscriptions under way, by channel
        self._recovered_at = -math.inf
        self._subscriber: PubSub | None = None
        self._outage = Outage(
            logger, "SSE messages are not relayed between replicas, and rate limits are per replica."
        )
        self._denials: dict[str, Message] = {}  # the commands that Redis refuses though it is up, by code
        self._first_attempt_done = asyncio.Event()
        self._background = Background()

    @property
    def connected(self) -> bool:
        return self._subscriber is not None

    @property
    def state(self) -> Literal["ok", "degraded", "down"]:
        if not self.connected:
            return "down"
        return "degraded" if self._denials else "ok"

    @property
    def problem(self) -> Message:
        """The cause and the next step, when the state is not ok."""
        if failure := self._outage.failure:
            return failure.message
        return Message("redis.denials", denials=tuple(self._denials.values()))

    async def __aenter__(self) -> Self:
        await self._background.__aenter__()
        self._background.keep_running("Redis subscription", self._stay_subscribed)
        await self._first_attempt_done.wait()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__(*exc_info)
        with suppress(*_FAILURES):
            await self._redis.aclose()

    async def listen(self, session_id: str, owner: str, deliver: Deliver) -> None:
        """Has the messages that other replicas get for this session passed to `deliver`, until `leave`."""
        channel = _channel(session_id, owner)
        self._streams[channel] = deliver
        await self._subscribe(channel)

    def leave(self, session_id: str, owner: str) -> None:
        channel = _channel(session_id, owner)
        del self._streams[channel]
        self._background.start("leaving a Redis channel", partial(self._unsubscribe, channel))

    async def leave_all(self) -> None:
        """Stops listening for every session and, if Redis answers in time, waits for what was already published."""
        if self._streams:
            await self._unsubscribe(*self._streams)
            await self._subscribe(_IDLE_CHANNEL)  # Redis answers in order, so this confirmation comes last

    async def relay(self, session_id: str, owner: str, posted: Posted) -> bool:
        """Publishes a message, and returns whether some replica holds this session for this owner.

        Raises a `Refusal` when that cannot be known.
        """
        if self.connected:
            with suppress(*_FAILURES):
                async with asyncio.timeout(_EXCHANGE_SECONDS):
                    if await self._publish(_channel(session_id, owner), posted.encode()):
                        return True
                # Just after an outage, the stream's replica may have yet to subscribe again.
                if time.monotonic() > self._recovered_at + _RESUBSCRIBE_SECONDS:
                    return False
        raise Refusal(503, Message("redis.cannot_relay"), {"retry-after": "1"})

    async def count(self, caller: str, seconds: int) -> tuple[int, float] | None:
        """Counts a request. Returns the count in the caller's window and its seconds left, or None without Redis."""
        if self.connected:
            with suppress(*_FAILURES):
                async with asyncio.timeout(_COUNT_SECONDS):
                    return await self._increment(f"{NAME}:calls:{_digest(caller)}", seconds)
        return None

    async def _publish(self, channel: bytes, message: bytes) -> int:
        with self._noting_denial("redis.publish_denied"):
            return int(await self._redis.publish(channel, message))

    async def _increment(self, key: str, seconds: int) -> tuple[int, float]:
        """Adds one to an expiring counter, with no script or transaction, which a company's Redis often denies."""
        with self._noting_denial("redis.count_denied"):
            commands = self._redis.pipeline(transaction=False)
            commands.execute_command("INCR", key)  # the library's `incr` sends INCRBY
            commands.pttl(key)
            count, milliseconds = await commands.execute()
            if milliseconds >= 0:
                return count, milliseconds / 1000
            # The window is new, or whoever opened it failed before giving it an end.
            await self._redis.expire(key, seconds)
            return count, seconds

    @contextmanager
    def _noting_denial(self, code: str) -> Iterator[None]:
        """Records whether Redis, though up, refuses the commands inside: by an ACL, or when full or read-only."""
        try:
            yield
        except ResponseError as error:
            if code not in self._denials:
                self._denials[code] = Message(code, advice=self._advice(error))
                logger.warning("%s", self._denials[code])
            raise
        if self._denials.pop(code, None):
            logger.info("Redis accepts a command that it had refused.")

    async def _try_commands(self) -> None:
        """Finds out what Redis refuses, without waiting for a caller to need it."""
        with suppress(ResponseError):
            await self._publish(_channel("", ""), b"")  # to no session
        with suppress(ResponseError):
            await self._increment(f"{NAME}:calls:trial", 1)

    def _advice(self, error: Exception) -> Message:
        """The operator's next step after an error.

        Redis's own words are not quoted: those about a command that it does not know repeat the password.
        """
        if explanation := self._network.explain_certificate(error):
            problem, next_step = explanation
            return Message("redis.bad_certificate", problem=problem, next_step=next_step)
        if isinstance(error, NoPermissionError):
            return Message("redis.grant_rights", rules=_ACL_RULES)
        if isinstance(error, AuthenticationError):
            return Message("redis.check_password")
        if isinstance(error, ResponseError):
            return Message("redis.check_primary")
        return Message("redis.check_running")

    async def _subscribe(self, channel: bytes) -> None:
        """Subscribes and waits for Redis to confirm it. In an outage it does nothing: `_connect` will do it."""
        if self._subscriber:
            self._confirmations[channel] = confirmed = asyncio.Event()
            try:
                with suppress(*_FAILURES):
                    async with asyncio.timeout(_COMMAND_SECONDS):
                        await self._subscriber.subscribe(channel)
                        await confirmed.wait()
            finally:
                del self._confirmations[channel]

    async def _unsubscribe(self, *channels: bytes) -> None:
        if self._subscriber:
            with suppress(*_FAILURES):
                async with asyncio.timeout(_COMMAND_SECONDS):
                    await self._subscriber.unsubscribe(*channels)

    async def _stay_subscribed(self) -> NoReturn:
        while True:
            subscriber = self._redis.pubsub()
            try:
                await self._connect(subscriber)
                await self._receive(subscriber)
            except Exception as error:  # noqa: BLE001 (whatever it was, ending here would end the relay for good)
                self._note_outage(error)
            finally:
                self._subscriber = None  # before closing it, since using a closed one would reconnect it
                with suppress(*_FAILURES):
                    await subscriber.aclose()
            self._first_attempt_done.set()
            await asyncio.sleep(_RECONNECT_SECONDS)

    def _note_outage(self, error: Exception) -> None:
        is_refused = isinstance(error, ResponseError | AuthenticationError)
        code = "redis.refuses_us" if is_refused else "redis.unreachable"
        self._outage.note(UpstreamError(code, error_type=type(error).__name__, advice=self._advice(error)))

    async def _connect(self, subscriber: PubSub) -> None:
        """Checks that each command works, and subscribes for the streams that are open."""
        async with asyncio.timeout(_EXCHANGE_SECONDS):
            await subscriber.subscribe(_IDLE_CHANNEL)
            await subscriber.get_message(timeout=None)  # the confirmation
            await self._redis.connection_pool.disconnect(inuse_connections=False)  # they died in the outage
            await subscriber.ping()  # so that a user who may not is refused now, and not at the first silence
            await subscriber.get_message(timeout=None)  # the pong
            await self._try_commands()
            self._subscriber = subscriber
            if self._first_attempt_done.is_set():
                self._recovered_at = time.monotonic()
            await subscriber.subscribe(_IDLE_CHANNEL, *self._streams)
        self._outage.end()
        logger.info("Redis is connected.")
        self._first_attempt_done.set()

    async def _receive(self, subscriber: PubSub) -> NoReturn:
        """Hands on what the subscriber gets, until the link fails."""
        while True:
            if (message := await subscriber.get_message(timeout=_IDLE_SECONDS)) is None:
                # Silence may be a quiet hour or a dead link, and only a ping tells which.
                async with asyncio.timeout(_EXCHANGE_SECONDS):
                    await subscriber.ping()
                    message = await subscriber.get_message(timeout=None)
                    if self._denials:
                        await self._try_commands()
            match message:
                case {"type": "subscribe", "channel": channel} if channel in self._confirmations:
                    self._confirmations[channel].set()
                case {"type": "message", "channel": channel, "data": data} if channel in self._streams:
                    deliver = partial(self._streams[channel], Posted.decode(data))
                    self._background.start("relayed message", deliver)


def _tls_options(network: Network) -> dict[str, Any]:
    """The network's trust, for a library that takes no ready context. The URL's own `ssl_…` options win."""
    if network.tls.verify_mode == ssl.CERT_NONE:
        return {"ssl_cert_reqs": "none"}
    return {
        "ssl_ca_certs": str(network.ca_file) if network.ca_file else None,
        "ssl_ca_data": certifi.contents(),
        "ssl_include_verify_flags": [VERIFY_FLAGS_ON],
        "ssl_exclude_verify_flags": [VERIFY_FLAGS_OFF],
    }


def _channel(session_id: str, owner: str) -> bytes:
    """A session's channel. The owner is part of its name, so anyone else's message finds no listener."""
    return f"{NAME}:sse:{_digest(f'{session_id} {owner}')}".encode()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
