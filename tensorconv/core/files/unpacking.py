"""A compressed stream that can be read at any offset while a thread is still unpacking it."""

import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

from tensorconv.core.errors import FormatError
from tensorconv.core.files.scratch import Room
from tensorconv.core.files.source import CHUNK_BYTES, Source
from tensorconv.core.running.interrupts import is_interrupted
from tensorconv.core.running.parallel import allowed_threads, feed, stop_if_abandoned
from tensorconv.core.running.scope import at_end_of_job, remembered

_POLL_SECONDS = 0.05
_queue: ContextVar["list[UnpackedSource] | None"] = ContextVar("streams in order of use", default=None)


class WrongSizeError(FormatError):
    """A stream unpacks to another size than was stated for it."""


@contextmanager
def queuing_streams() -> Iterator[None]:
    """Streams that are expected inside will be read in that order, so each can start while one before is read."""
    token = _queue.set([])
    try:
        yield
    finally:
        _queue.reset(token)


class UnpackedSource(Source):
    """The `size` bytes that `unpack()` yields. They cost nothing until they are read.

    A checksum comes last, so values are handed out before it is known. If any were, the rest of the stream
    is therefore checked when the job ends. `what` names the stream in messages.
    """

    def __init__(self, unpack: Callable[[], Iterable[bytes]], size: int, name: str, what: str) -> None:
        self.name = name
        self.size = size
        self._stream = _Stream(unpack, size, name, what)
        self._pass = remembered(self._stream.current_pass)
        self._expected = 0
        self._followers: list[UnpackedSource] = []
        self._started: Source | None = None  # held until it is read, whatever the cache drops
        at_end_of_job(self._stream.finish)

    def read_runs(self, offsets: Iterable[int], length: int, into: memoryview) -> None:
        self.opened().read_runs(offsets, length, into)

    def opened(self) -> Source:
        followers, self._followers = self._followers, []
        for follower in followers:
            follower._started = follower._pass()
            follower._started.expect(follower._expected)
        opened, self._started = self._pass(), None
        return opened

    def expect(self, end: int) -> None:
        if (queue := _queue.get()) is not None and not self._expected:
            for earlier in queue[max(len(queue) - allowed_threads() + 1, 0) :]:
                earlier._followers.append(self)
            queue.append(self)
        self._expected = max(self._expected, end)

    def check(self) -> None:
        """Raise now if the stream is damaged anywhere."""
        self._stream.check()


class _Stream:
    """What is known of a stream, however many passes through it the cache has dropped."""

    def __init__(self, unpack: Callable[[], Iterable[bytes]], size: int, name: str, what: str) -> None:
        self.name = name
        self.size = size
        self.is_relied_on = False  # Values were handed out, and no reader has been told of damage.
        self._unpack = unpack
        self._what = what
        self._is_intact = False
        self._latest: Callable[[], _Pass | None] = lambda: None

    def chunks(self) -> Iterator[bytes]:
        room = self.size
        for chunk in self._unpack():
            room -= len(chunk)
            if room < 0:
                raise WrongSizeError(f"damaged: {self._what} is longer than it says", self.name)
            yield chunk
        if room:
            raise WrongSizeError(f"truncated: {self._what} is shorter than it says", self.name)
        self._is_intact = True

    def current_pass(self) -> "_Pass":
        current = self._latest() or _Pass(self)
        self._latest = weakref.ref(current)
        return current

    def check(self) -> None:
        self.is_relied_on = False
        if not self._is_intact:
            for _ in latest.rest() if (latest := self._latest()) else self.chunks():
                pass

    def finish(self) -> None:
        if latest := self._latest():
            latest.pause()
        if self.is_relied_on and not is_interrupted():
            self.check()


class _Pass(Source):
    """One pass through a stream, which goes only as far as is wanted. A read waits for the bytes that it needs."""

    def __init__(self, stream: _Stream) -> None:
        self.name = stream.name
        self.size = stream.size
        self._stream = stream
        self._chunks = stream.chunks()
        self._is_threaded = self.size > CHUNK_BYTES and allowed_threads() > 1
        self._room = Room(self.size, self.name)
        self.memory_bytes = self._room.memory_bytes
        self._changed = threading.Condition()
        self._filled = self._goal = 0
        self._is_running = False
        self._error: BaseException | None = None

    def read_runs(self, offsets: Iterable[int], length: int, into: memoryview) -> None:
        starts = list(offsets)
        self._wait_for(max(starts) + length)
        self._room.read_runs(starts, length, into)

    def expect(self, end: int) -> None:
        if self._is_threaded and self._claim(end):
            threading.Thread(target=copy_context().run, args=(self._fill,), daemon=True).start()

    def pause(self) -> None:
        with self._changed:
            self._goal = 0
            self._changed.wait_for(lambda: not self._is_running)

    def rest(self) -> Iterator[bytes]:
        """Give up the chunks that are not unpacked yet. To read them later is to unpack from the start."""
        self.pause()
        if self._error:
            raise self._error
        rest, self._chunks = self._chunks, _after(self._filled, self._stream.chunks())
        return rest

    def _wait_for(self, end: int) -> None:
        while self._filled < end or self._error:
            if self._error:
                self._stream.is_relied_on = False
                raise self._error
            stop_if_abandoned()
            if self._is_threaded:
                self.expect(2 * end)  # Whoever has read this far will probably read on.
            elif self._claim(end):
                self._fill()
            with self._changed:
                if self._is_running and self._filled < end:
                    self._changed.wait(_POLL_SECONDS)
        self._stream.is_relied_on = True

    def _claim(self, end: int) -> bool:
        """Raise the goal. True if the caller must now see to it that `_fill` runs."""
        with self._changed:
            # To reach the last byte is to go on to the checksum.
            self._goal = max(self._goal, end if end < self.size else self.size + 1)
            if self._is_running or not self._is_behind():
                return False
            self._is_running = True
            return True

    def _fill(self) -> None:
        going = True
        while going:
            try:
                # Only one thread can unpack a stream, so another relieves it of keeping the bytes.
                feed(self._keep, self._wanted_chunks(), in_thread=self._is_threaded)
            except BaseException as error:
                self._error = error
            with self._changed:
                going = self._is_running = self._is_behind()  # The goal may have been raised meanwhile.
                self._changed.notify_all()

    def _is_behind(self) -> bool:
        return not self._error and self._filled < min(self._goal, self.size)

    def _wanted_chunks(self) -> Iterator[bytes]:
        unpacked = self._filled
        while unpacked < self._goal and (chunk := next(self._chunks, None)) is not None:
            unpacked += len(chunk)
            yield chunk

    def _keep(self, chunk: bytes) -> None:
        self._room.write(self._filled, memoryview(chunk))
        with self._changed:
            self._filled += len(chunk)
            self._changed.notify_all()


def _after(skipped: int, chunks: Iterable[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk[skipped:]
        skipped = max(skipped - len(chunk), 0)
