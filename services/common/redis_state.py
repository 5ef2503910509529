"""State in Redis, for several instances. While Redis is away, each goes on with its own."""

import logging
import math
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any

from services.common.errors import FootnoteError, UsageError
from services.common.locales import phrase
from services.common.state import State
from services.common.threads.stopping import CLOCK, Clock, Stop

PREFIX = "footnote:"
_RETRY_AFTER_S, _POLL_S = 3, 0.02
_COUNT = """
local value = math.max(tonumber(redis.call('GET', KEYS[1]) or 0), tonumber(ARGV[3])) + ARGV[1]
redis.call('SET', KEYS[1], value, 'PX', ARGV[2])
return tostring(value)
"""
# State.book, on the clock of Redis.
_BOOK = """
local key, clock = KEYS[1], redis.call('TIME')
local now, limit, window = clock[1] + clock[2] / 1e6, tonumber(ARGV[1]), tonumber(ARGV[2])
redis.call('ZREMRANGEBYSCORE', key, '-inf', now - window)
local oldest = redis.call('ZRANGE', key, -limit, -limit, 'WITHSCORES')[2]
local wait = oldest and oldest + window - now or 0
local full = redis.call('ZCOUNT', key, now, '+inf') >= tonumber(ARGV[4])
if wait > 0 and (wait > tonumber(ARGV[3]) or full) then return {0, tostring(wait)} end
redis.call('ZADD', key, now + wait, ARGV[5])
local last = redis.call('ZRANGE', key, -1, -1, 'WITHSCORES')[2]
redis.call('EXPIRE', key, math.ceil(last - now + window))
return {1, tostring(wait)}
"""
log = logging.getLogger(__name__)


def connect(url: str) -> Any:
    """Return a client that gives up quickly. It connects on first use."""
    if not url.startswith(("redis://", "rediss://")):
        raise UsageError(phrase("Set REDIS_URL to an address such as redis://localhost:6379/0."))
    if not find_spec("redis") or not find_spec("celery"):
        raise UsageError(
            phrase('REDIS_URL needs an extra: run pip install ".[redis]" in Footnote\'s folder.')
        )
    import redis

    return redis.Redis.from_url(
        url,
        decode_responses=True,
        socket_timeout=1,
        socket_connect_timeout=1,
        max_connections=10_000,
    )


def explain(error: Exception) -> FootnoteError:
    """The client's own words are left out, since they may hold the password."""
    if isinstance(error, FootnoteError):
        return error
    return FootnoteError(
        phrase(
            "Redis does not answer ({cause}); start it, or check REDIS_URL.",
            cause=type(error).__name__,
        )
    )


class SharedState(State):
    is_shared = True

    def __init__(self, url: str, clock: Clock = CLOCK) -> None:
        super().__init__(clock)
        self._url = url
        self._retry_at = 0.0
        self.fault: FootnoteError | None = None

    @cached_property
    def _client(self) -> Any:
        return connect(self._url)

    def use(self, shared: Callable[[Any], Any], local: Callable[[], Any]) -> Any:
        """Call `shared` with the Redis client, or `local` if that fails or has just failed."""
        if self.clock.monotonic() >= self._retry_at:
            try:
                result = shared(self._client)
            except Exception as error:
                if not self.fault:
                    log.warning("Searching without Redis. %s", explain(error))
                self.fault, self._retry_at = explain(error), self.clock.monotonic() + _RETRY_AFTER_S
            else:
                self.fault = None
                return result
        return local()

    def get(self, key: str) -> Any:
        return self.use(lambda redis: redis.get(PREFIX + key), partial(super().get, key))

    def put(self, key: str, value: str | float, ttl_s: float, *, if_new: bool = False) -> bool:
        return self.use(
            lambda redis: bool(redis.set(PREFIX + key, value, px=_ms(ttl_s), nx=if_new)),
            partial(super().put, key, value, ttl_s, if_new=if_new),
        )

    def delete(self, *keys: str) -> None:
        super().delete(*keys)
        self.use(lambda redis: redis.delete(*(PREFIX + key for key in keys)), lambda: None)

    def count(self, key: str, step: float, ttl_s: float, at_least: float = 0) -> float:
        return self.use(
            lambda redis: float(redis.eval(_COUNT, 1, PREFIX + key, step, _ms(ttl_s), at_least)),
            partial(super().count, key, step, ttl_s, at_least),
        )

    def book(
        self, key: str, limit: int, window_s: float, max_wait_s: float = 0, max_waiting: int = 1
    ) -> tuple[bool, float]:
        terms = (limit, window_s, max_wait_s, max_waiting)
        booked, wait_s = self.use(
            lambda redis: redis.eval(_BOOK, 1, PREFIX + key, *terms, uuid.uuid4().hex),
            partial(super().book, key, *terms),
        )
        return bool(booked), float(wait_s)

    @contextmanager
    def lock(self, key: str, stop: Stop) -> Iterator[None]:
        """Hold a lock among instances until the stop's deadline at most.

        Its holder may have died, so the block runs without it when half of the time has passed.
        """
        with Stop(stop, stop.left_s / 2) as waiting:
            while not (is_held := self.put(f"lock:{key}", 1, stop.left_s + _POLL_S, if_new=True)):
                if waiting.wait(_POLL_S):
                    break
        try:
            yield
        finally:
            if is_held:
                self.delete(f"lock:{key}")

    def close(self) -> None:
        self.use(
            lambda redis: redis.connection_pool.disconnect(inuse_connections=False), lambda: None
        )


def _ms(seconds: float) -> int:
    return math.ceil(seconds * 1000)
