"""Many arrays that grow side by side in one scratch file, as the columns of a table do while it is read."""

from array import array
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tensorconv.core.files.scratch import collect
from tensorconv.core.files.source import SCRATCH, MemorySource, Pieced, Source
from tensorconv.core.tensors.copy import as_bytes
from tensorconv.core.tensors.storage import Array, DType
from tensorconv.core.tensors.tensor import Tensor


class Shelf:
    """The room that lanes share."""

    def __init__(self) -> None:
        self.source: Source = MemorySource(b"", SCRATCH)
        self._waiting: list[memoryview] = []
        self._size = 0

    def fill(self, steps: Iterable[object]) -> None:
        """Go through `steps`, and store what each has added to the lanes."""

        def chunks() -> Iterator[memoryview]:
            for _ in steps:
                yield from self._waiting
                self._waiting.clear()

        self.source = collect(chunks(), self.source.name)

    def place(self, data: memoryview) -> int:
        self._waiting.append(data)
        self._size += len(data)
        return self._size - len(data)


class Lane:
    def __init__(self, shelf: Shelf, dtype: Any) -> None:
        self.dtype: DType = np.dtype(dtype)
        self._shelf = shelf
        self._bounds = array("q", [0])
        self._places = array("q")

    def __len__(self) -> int:
        return self._bounds[-1] // self.dtype.itemsize

    def add(self, values: Array) -> None:
        if len(values):
            data = as_bytes(np.ascontiguousarray(values, self.dtype))
            self._places.append(self._shelf.place(data))
            self._bounds.append(self._bounds[-1] + len(data))

    def source(self) -> Source:
        """Once the shelf is filled."""
        source, places = self._shelf.source, self._places
        return Pieced(self._bounds, lambda piece: (source, places[piece]))

    def tensor(self) -> Tensor:
        return Tensor.stored(self.source(), 0, self.dtype, (len(self),))
