"""Bytes to read from, by offset or in sequence. A short read is always an error."""

import fcntl
import io
import os
import struct
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from tensorconv.core.errors import FormatError, TensorconvError, counted

CHUNK_BYTES = 2**20
_WINDOW_BYTES = 2**14


def widen_pipe(file: BinaryIO) -> None:
    """Let a pipe hold a whole chunk, where the system allows it. Its two ends then take far fewer turns."""
    with suppress(OSError, AttributeError):
        fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, CHUNK_BYTES)


class Source(ABC):
    """A run of bytes of known size that any thread may read at any offset."""

    name: str
    size: int

    @abstractmethod
    def read_runs(self, offsets: Iterable[int], length: int, into: memoryview) -> None:
        """Fill `into` with `length` bytes from each of `offsets`."""

    @abstractmethod
    def peek(self, offset: int, length: int) -> bytes:
        """Up to `length` bytes; fewer at the end."""

    @abstractmethod
    def stream(self) -> BinaryIO:
        """The bytes as a file object at position 0, for libraries that want one."""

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


class FileSource(Source):
    """A seekable file, which stays open for as long as a tensor refers to it.

    It is read with pread. A memory map would be no faster, and kills the process if the file shrinks.
    """

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name = name
        self.size = file.seek(0, os.SEEK_END)
        self._file = file
        weakref.finalize(self, file.close)

    def read_runs(self, offsets: Iterable[int], length: int, into: memoryview) -> None:
        descriptor = self._file.fileno()
        for start, offset in zip(range(0, len(into), length), offsets, strict=True):
            try:
                done = os.preadv(descriptor, (into[start : start + length],), offset)
            except OSError as error:
                raise self._unreadable(error) from error
            if not done:
                raise self._shrank()
            if done < length:
                self.read_runs((offset + done,), length - done, into[start + done : start + length])

    def peek(self, offset: int, length: int) -> bytes:
        length = min(length, self.size - offset)
        if length <= 0:
            return b""
        try:
            data = os.pread(self._file.fileno(), length, offset)
        except OSError as error:
            raise self._unreadable(error) from error
        if not data:
            raise self._shrank()
        return data

    def stream(self) -> BinaryIO:
        self._file.seek(0)
        return self._file

    def _unreadable(self, error: OSError) -> TensorconvError:
        """Values are read while an output is written, and the output must not get the blame."""
        return TensorconvError(error.strerror or str(error), self.name)

    def _shrank(self) -> FormatError:
        return FormatError("the file shrank while it was being read", self.name)


class MemorySource(Source):
    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        self.size = len(data)
        self._data = data

    def read_runs(self, offsets: Iterable[int], length: int, into: memoryview) -> None:
        data = memoryview(self._data)
        for start, offset in zip(range(0, len(into), length), offsets, strict=True):
            into[start : start + length] = data[offset : offset + length]

    def peek(self, offset: int, length: int) -> bytes:
        return self._data[offset : offset + length]

    def stream(self) -> BinaryIO:
        return io.BytesIO(self._data)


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
