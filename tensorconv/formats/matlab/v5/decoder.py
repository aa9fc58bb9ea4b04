"""Decoding the numbers of small arrays with `loadmat`, many to a call.

SciPy is shown each checked run of numbers as a plain real vector. Given whole variables, it reports the
storage type for the class, rounds complex parts as it joins them, and fails on one emoji in a field nearby.
"""

import io
import struct
from collections.abc import Callable
from typing import NamedTuple

from tensorconv.core.errors import decoding
from tensorconv.core.scope import remembered
from tensorconv.core.source import Source
from tensorconv.core.storage import (
    Array,
    ByteOrder,
    DeferredStorage,
    MemoryStorage,
    SourceStorage,
    Storage,
)
from tensorconv.formats.matlab import model
from tensorconv.formats.matlab.v5 import elements

_BATCH_BYTES = 2**22
_OVERHEAD_BYTES = 256  # what an array costs in memory beyond its values


class Run(NamedTuple):
    """The data of one element, in a source that may have to be inflated again."""

    holder: Callable[[], Source]
    kind: int
    start: int
    length: int


class Decoder:
    def __init__(self, order: ByteOrder, file: str) -> None:
        self._order = order
        self._file = file
        self.end_batch()

    def end_batch(self) -> None:
        """Keep the runs so far apart from later ones, so that neither has to inflate the others."""
        runs: list[Run] = []
        self._runs, self._size = runs, 0
        self._decoded = remembered(lambda: self._decode(runs))

    def storage(self, run: Run) -> Storage:
        dtype = elements.STORED_TYPES[run.kind]
        if run.length >= model.STREAMED_BYTES:
            stored = dtype.newbyteorder(self._order)
            return DeferredStorage(dtype, lambda: SourceStorage(run.holder(), run.start, stored))
        if self._size > _BATCH_BYTES:
            self.end_batch()
        decoded, index = self._decoded, len(self._runs)
        self._runs.append(run)
        self._size += run.length + _OVERHEAD_BYTES
        return DeferredStorage(dtype, lambda: MemoryStorage(decoded()[index]))

    def _decode(self, runs: list[Run]) -> list[Array]:
        from scipy.io import loadmat

        order = self._order
        chunks = [b"MATLAB".ljust(model.HEADER_BYTES - 4), struct.pack(order + "2H", 0x100, 0x4D49)]
        for index, run in enumerate(runs):
            dtype = elements.STORED_TYPES[run.kind]
            shape = (run.length // dtype.itemsize, 1)
            matrix = elements.matrix_head(elements.CLASS_CODES[dtype], shape, f"v{index}", order)
            matrix += elements.element(run.kind, run.holder().read(run.start, run.length), order)
            chunks += (elements.tag(elements.MATRIX, len(matrix), order), matrix)
        with decoding("MAT variable", self._file):
            decoded = loadmat(io.BytesIO(b"".join(chunks)))
        return [decoded[f"v{index}"].ravel() for index in range(len(runs))]
