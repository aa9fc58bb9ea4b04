"""Threads for work that releases the interpreter lock: NumPy copies, deflate, file reads and writes."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

# More threads would only queue for the output file's lock, while each holds blocks in memory.
_MAX_THREADS = 4
_REUSED_BYTES = 2**24
_allowed: ContextVar[int | None] = ContextVar("allowed threads", default=None)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    token = _allowed.set(count)
    try:
        yield
    finally:
        _allowed.reset(token)


def parallel_map(function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    """Like `map`, on several threads, and never more than a few results ahead of the consumer."""
    remaining = iter(tasks)
    first = list(islice(remaining, 2))
    threads = min(_allowed.get() or cores(), _MAX_THREADS) if len(first) == 2 else 1
    if threads == 1:
        yield from map(function, chain(first, remaining))
        return

    from concurrent.futures import Future, ThreadPoolExecutor  # 10 ms that small files do not need

    # Once glibc has freed an allocation this large, it reuses smaller ones instead of mapping each afresh.
    bytes(_REUSED_BYTES)
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for task in chain(first, remaining):
            pending.append(pool.submit(function, task))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
