"""Bytes to read from, by offset or in sequence. A short read is always an error."""

import io
import os
import struct
import weakref
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO

from tensorconv.core.errors import FormatError, TensorconvError
from tensorconv.core.running import system
from tensorconv.core.wording import counted

CHUNK_BYTES = 2**20
SCRATCH = "a scratch file"  # the name of a source that is no user's file
_WINDOW_BYTES = 2**14


class Source(ABC):
    """A run of bytes of known size that any thread may read at any offset."""

    name: str
    size: int
    memory_bytes = 0  # how much of it is held in memory

    @abstractmethod
    def read_runs(self, offsets: Iterable[int], length: int, into: memoryview) -> None:
        """Fill `into` with `length` bytes from each of `offsets`."""

    def peek(self, offset: int, length: int) -> bytes:
        """Up to `length` bytes; fewer at the end."""
        data = bytearray(max(min(length, self.size - offset), 0))
        if data:
            self.read_runs((offset,), len(data), memoryview(data))
        return bytes(data)

    def stream(self) -> BinaryIO:
        """The bytes as a file object with a position of its own, for libraries that want one."""
        return io.BufferedReader(SourceFile(self), _WINDOW_BYTES)

    def opened(self) -> "Source":
        """An equal source that stays cheap to read for as long as it is held."""
        return self

    def expect(self, end: int) -> None:  # noqa: B027
        """A hint that the bytes before `end` will be read."""

    def is_locked(self) -> bool:
        """Whether another program has locked the file in order to write it."""
        return False

    def require(self, offset: int, length: int, what: str) -> None:
        if length < 0 or offset < 0:
            raise FormatError(f"{what} at byte {offset:,} has a negative size", self.name)
        if offset + length > self.size:
            raise FormatError(
                f"truncated: {what} at byte {offset:,} takes {counted(length, 'byte')}, "
                f"but only {max(self.size - offset, 0):,} are left",
                self.name,
            )

    def read(self, offset: int, length: int, what: str = "the data") -> bytes:
        self.require(offset, length, what)
        data = self.peek(offset, length)
        return data if len(data) == length else data + self.read(offset + len(data), length - len(data))

    def chunks(self, offset: int = 0, length: int | None = None) -> Iterator[bytes]:
        end = self.size if length is None else offset + length
        for start in range(offset, end, CHUNK_BYTES):
            yield self.read(start, min(CHUNK_BYTES, end - start))


class SourceFile(io.RawIOBase):
    """A source as an unbuffered file."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.source.size)[whence]
        if position < 0:
            raise OSError("seek before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        length = max(min(len(view), self.source.size - self._position), 0)
        if length:
            self.source.read_runs((self._position,), length, view[:length])
        self._position += length
        return length


class FileSource(Source):
    """A seekable file, which stays open for as long as a tensor refers to it.

    It is read by offset. A memory map would be no faster, and kills the process if the file shrinks.
    """

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name = name
        self.size = file.seek(0, os.SEEK_END)
        self._file = file
        self.close = weakref.finalize(self, file.close)

    @property
    def descriptor(self) -> int:
        return self._file.fileno()

    def read_runs(self, offsets: Iterable[int], length: int, into: memoryview) -> None:
        try:
            is_whole = system.read_runs(self.descriptor, offsets, length, into)
        except OSError as error:
            raise self._unreadable(error) from error
        if not is_whole:
            raise self._shrank()

    def peek(self, offset: int, length: int) -> bytes:
        length = min(length, self.size - offset)
        if length <= 0:
            return b""
        try:
            data = system.read_at(self.descriptor, length, offset)
        except OSError as error:
            raise self._unreadable(error) from error
        if not data:
            raise self._shrank()
        return data

    def is_locked(self) -> bool:
        return system.is_locked(self.descriptor)

    def _unreadable(self, error: OSError) -> TensorconvError:
        """Values are read while an output is written, and the output must not get the blame."""
        return TensorconvError(error.strerror or str(error), self.name)

    def _shrank(self) -> FormatError:
        return FormatError("the file shrank while it was being read", self.name)


class MemorySource(Source):
    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        self.size = self.memory_bytes = len(data)
        self._data = data

    def read_runs(self, offsets: Iterable[int], length: int, into: memoryview) -> None:
        data = memoryview(self._data)
        for start, offset in zip(range(0, len(into), length), offsets, strict=True):
            into[start : start + length] = data[offset : offset + length]

    def peek(self, offset: int, length: int) -> bytes:
        return self._data[offset : offset + length]

    def stream(self) -> BinaryIO:
        return io.BytesIO(self._data)


class Window(Source):
    """A part of another source."""

    def __init__(self, whole: Source, start: int, size: int, name: str) -> None:
        self.name = name
        self.size = size
        self._whole = whole
        self._start = start

    def read_runs(self, offsets: Iterable[int], length: int, into: memoryview) -> None:
        self._whole.read_runs([self._start + offset for offset in offsets], length, into)

    def peek(self, offset: int, length: int) -> bytes:
        return self._whole.peek(self._start + offset, max(min(length, self.size - offset), 0))


class Pieced(Source):
    """Pieces end to end. Piece k lies between `bounds[k]` and `bounds[k + 1]`, and `locate(k)` finds its bytes."""

    def __init__(self, bounds: Sequence[int], locate: Callable[[int], tuple[Source, int]]) -> None:
        self.name = SCRATCH
        self.size = bounds[-1]
        self._bounds = bounds
        self._locate = locate

    def read_runs(self, offsets: Iterable[int], length: int, into: memoryview) -> None:
        done = 0
        for offset in offsets:
            position, end = offset, offset + length
            while position < end:
                piece = bisect_right(self._bounds, position) - 1
                count = min(end, self._bounds[piece + 1]) - position
                source, start = self._locate(piece)
                source.read_runs((start + position - self._bounds[piece],), count, into[done : done + count])
                position, done = position + count, done + count


class Cursor:
    """Reads a source in sequence through a small window, so that skipping a payload costs nothing."""

    def __init__(self, source: Source, position: int = 0) -> None:
        self.source = source
        self.position = position
        self._window = b""
        self._window_start = 0

    @property
    def remaining(self) -> int:
        return self.source.size - self.position

    def take(self, length: int, what: str = "a header") -> bytes:
        start = self.position - self._window_start
        if start < 0 or length < 0 or start + length > len(self._window):
            self.source.require(self.position, length, what)
            self._window = self.source.read(self.position, max(length, min(_WINDOW_BYTES, self.remaining)))
            self._window_start, start = self.position, 0
        self.position += length
        return self._window[start : start + length]

    def unpack(self, layout: str, what: str = "a header") -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout), what))

    def skip(self, length: int, what: str = "the data") -> int:
        """Step over `length` bytes, which must exist, and return where they start."""
        self.source.require(self.position, length, what)
        self.position += length
        return self.position - length

    def find(self, marker: bytes) -> int:
        """Where the next byte `marker` is, or else the end of the source. The position stays."""
        start, offset = self.position, self.position - self._window_start
        if offset >= 0 and (found := self._window.find(marker, offset)) >= 0:
            return self._window_start + found
        while chunk := self.source.peek(start, min(CHUNK_BYTES, _WINDOW_BYTES + start - self.position)):
            if (found := chunk.find(marker)) >= 0:
                return start + found
            start += len(chunk)
        return self.source.size

    def line(self, what: str = "a line") -> bytes:
        """The bytes up to the next line feed, which must exist and is consumed."""
        return self.take(self.find(b"\n") + 1 - self.position, what)[:-1]
