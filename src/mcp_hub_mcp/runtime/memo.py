"""Memoisation that lasts for one piece of work, for pure functions whose arguments may hold secrets.

`lru_cache` would keep those for as long as the process runs.

    with memoizing():
        listings = [read_listing(record) for record in records]  # which calls `@memoized` functions
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any, TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
T = TypeVar("T")

_RESULTS_PER_FUNCTION = 4096

_caches: ContextVar[dict[object, Callable[..., Any]] | None] = ContextVar("memo", default=None)


def memoized(function: Callable[[*Arguments], T]) -> Callable[[*Arguments], T]:
    """Within `memoizing`, equal arguments give the same object, which must therefore be immutable."""

    @wraps(function)
    def call(*arguments: *Arguments) -> T:
        if (caches := _caches.get()) is None:
            return function(*arguments)
        if function not in caches:
            caches[function] = lru_cache(_RESULTS_PER_FUNCTION)(function)
        result: T = caches[function](*arguments)
        return result

    return call


@contextmanager
def memoizing() -> Iterator[None]:
    """Keeps results until the outermost such block ends. It also serves as a decorator."""
    outer = _caches.get()
    token = _caches.set({} if outer is None else outer)
    try:
        yield
    finally:
        _caches.reset(token)
