"""What a job holds on to, and releases when it ends."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import TypeVar, cast

Loaded = TypeVar("Loaded")

_cleanups: ContextVar[ExitStack | None] = ContextVar("cleanups", default=None)


@contextmanager
def job_scope() -> Iterator[None]:
    """Tensors that are read inside must not be used after it. It also serves as a decorator."""
    with ExitStack() as cleanups:
        cleanups.callback(_cleanups.reset, _cleanups.set(cleanups))
        cleanups.callback(_recent.cache_clear)
        yield


def at_end_of_job(cleanup: Callable[[], object]) -> None:
    if cleanups := _cleanups.get():
        cleanups.callback(cleanup)


def remembered(load: Callable[[], Loaded]) -> Callable[[], Loaded]:
    """Keep the result of `load` while it is among the last few in use.

    Jobs take one variable at a time, so this bounds their memory and scratch space by a few variables.
    """
    return lambda: cast(Loaded, _recent(load))


@lru_cache(maxsize=6)
def _recent(load: Callable[[], object]) -> object:
    return load()
