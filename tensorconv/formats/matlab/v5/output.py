"""Where elements are written: each length is filled in once the contents have been."""

import struct
from typing import BinaryIO

import numpy as np

from tensorconv.core.files.scratch import scratch_file
from tensorconv.core.files.source import SCRATCH, FileSource, MemorySource, Source
from tensorconv.core.running import progress
from tensorconv.core.tensors.copy import BLOCK_BYTES, write_tensor
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.formats.matlab.v5 import elements


class Output:
    """Gathers small pieces in memory. Without a file, it takes a scratch file once they grow large."""

    def __init__(self, file: BinaryIO | None = None) -> None:
        self._file = file
        self._buffer = bytearray()
        self._flushed = file.tell() if file else 0

    @property
    def position(self) -> int:
        return self._flushed + len(self._buffer)

    def append(self, data: bytes | memoryview) -> None:
        if len(data) > BLOCK_BYTES:
            self.flush().write(data)
            self._flushed += len(data)
            return
        self._buffer += data
        if len(self._buffer) > BLOCK_BYTES:
            self.flush()

    def flush(self) -> BinaryIO:
        self._file = self._file or scratch_file()
        self._flushed += self._file.write(self._buffer)
        self._buffer.clear()
        return self._file

    def written(self) -> Source:
        if self._file:
            return FileSource(self.flush(), SCRATCH)
        return MemorySource(bytes(self._buffer), "the output")

    def begin(self, kind: int, head: bytes = b"") -> int:
        """Open an element whose length `end` will fill in."""
        self._buffer += elements.tag(kind, 0) + head
        return self.position - len(head)

    def end(self, start: int) -> None:
        length = elements.checked(self.position - start)
        if self._file and start <= self._flushed:
            self._file.seek(start - 4)
            self._file.write(struct.pack("<I", length))
            self._file.seek(self._flushed)
        else:
            struct.pack_into("<I", self._buffer, start - self._flushed - 4, length)

    def values(self, tensor: Tensor) -> None:
        """Append them in column-major order."""
        size = tensor.nbytes
        if size <= BLOCK_BYTES:
            self._buffer += np.asarray(tensor.values(), elements.little_endian(tensor.dtype)).tobytes("F")
            progress.advance(size)
        else:
            write_tensor(self.flush(), tensor.reversed())
            self._flushed += size
