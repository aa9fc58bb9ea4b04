"""The primitive fields of a Torch7 file, in its binary and its ASCII mode."""

import re
import struct
from abc import ABC, abstractmethod
from itertools import pairwise

import numpy as np

from tensorconv.core.errors import FormatError, blaming
from tensorconv.core.files.source import Cursor, Source
from tensorconv.core.numerals import parsing
from tensorconv.core.running.scope import remembered
from tensorconv.core.tensors.storage import (
    ByteOrder,
    DeferredStorage,
    DType,
    MappedStorage,
    SourceStorage,
    Storage,
    View,
)
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.formats.t7.objects import NUMBER, NUMBER_ENTRY

_VERSION = re.compile(rb"V (\d{1,9})")
_FIRST_ENTRIES, _BATCH_ENTRIES = 16, 2**15


class Fields(ABC):
    variant: str

    def __init__(self, source: Source) -> None:
        self.cursor = Cursor(source)

    @abstractmethod
    def integer(self) -> int: ...

    @abstractmethod
    def longs(self, count: int) -> tuple[int, ...]: ...

    @abstractmethod
    def double(self) -> float: ...

    @abstractmethod
    def elements(self, dtype: DType, count: int) -> Storage:
        """Step over the data of a storage."""

    def skip_raw(self, length: int) -> int:
        return self.cursor.skip(length, "a storage")

    def string(self) -> bytes:
        return self.cursor.take(self.integer(), "a string")

    def index(self, known: int) -> int:
        """From 0: that of one of the `known` objects, or else of the next."""
        index = self.integer() - 1
        if not 0 <= index <= known:
            raise self.damage(f"object {index + 1} follows object {known}")
        return index

    def class_name(self) -> tuple[str, int]:
        """And the version, which the oldest files lack."""
        first = self.string()
        version = _VERSION.fullmatch(first)
        name = self.string() if version else first
        return name.decode(errors="surrogateescape"), int(version[1]) if version else 0

    def damage(self, what: str) -> FormatError:
        return FormatError(f"damaged near byte {self.cursor.position:,}: {what}")

    def number_list(self, count: int) -> Tensor | None:
        """Step over the next entries at once, if they are numbers under the keys 1 to `count`, in order."""
        return None


class BinaryFields(Fields):
    def __init__(self, source: Source, order: ByteOrder, long_bytes: int) -> None:
        super().__init__(source)
        self.variant = "binary" + ", big-endian" * (order == ">") + ", 4-byte longs" * (long_bytes == 4)
        self._order = order
        self._long_bytes = long_bytes
        self._long_code = "q" if long_bytes == 8 else "i"
        self._int = struct.Struct(order + "i").unpack
        self._double = struct.Struct(order + "d").unpack

    def integer(self) -> int:
        value: int = self._int(self.cursor.take(4, "a number"))[0]
        return value

    def longs(self, count: int) -> tuple[int, ...]:
        return self.cursor.unpack(f"{self._order}{count}{self._long_code}", "a size")

    def double(self) -> float:
        value: float = self._double(self.cursor.take(8, "a number"))[0]
        return value

    def elements(self, dtype: DType, count: int) -> Storage:
        narrowed = self._long_bytes == 4 and dtype == np.int64
        stored = (np.dtype(np.int32) if narrowed else dtype).newbyteorder(self._order)
        storage = SourceStorage(self.cursor.source, self.skip_raw(count * stored.itemsize), stored)
        return MappedStorage(dtype, lambda values: values.astype(dtype), storage) if narrowed else storage

    def number_list(self, count: int) -> Tensor | None:
        cursor, entry = self.cursor, NUMBER_ENTRY.newbyteorder(self._order)
        if count * entry.itemsize > cursor.remaining:
            return None
        for start, stop in pairwise((0, *range(_FIRST_ENTRIES, count, _BATCH_ENTRIES), count)):
            data = cursor.source.read(
                cursor.position + start * entry.itemsize, (stop - start) * entry.itemsize
            )
            found = np.frombuffer(data, entry)
            are_numbers = (found["key_kind"] == NUMBER) & (found["kind"] == NUMBER)
            if not (are_numbers.all() and np.array_equal(found["key"], np.arange(start, stop) + 1)):
                return None
        # An entry is as long as three doubles, and ends with its value.
        return Tensor(self.elements(np.dtype(np.float64), 3 * count), View((count,), (3,), 2))


class AsciiFields(Fields):
    """Each run of values is one line, and a run of none is no line. Strings and bytes stay raw."""

    variant = "ASCII"

    def integer(self) -> int:
        return self.longs(1)[0]

    def longs(self, count: int) -> tuple[int, ...]:
        line = self.cursor.line("a number") if count else b""
        try:
            values = tuple(map(int, line.split()))
        except ValueError:
            values = ()
        if len(values) != count:
            raise self.damage(f"{parsing.quoted(line)} is not {count} whole number(s)")
        return values

    def double(self) -> float:
        line = self.cursor.line("a number")
        try:
            return float(line)
        except ValueError:
            raise self.damage(f"{parsing.quoted(line)} is not a number") from None

    def string(self) -> bytes:
        data = super().string()
        self._end_run(len(data))
        return data

    def skip_raw(self, length: int) -> int:
        start = super().skip_raw(length)
        self._end_run(length)
        return start

    def _end_run(self, length: int) -> None:
        if length and self.cursor.take(1, "a line end") != b"\n":
            raise self.damage("a line does not end where it should")

    def elements(self, dtype: DType, count: int) -> Storage:
        cursor, source = self.cursor, self.cursor.source
        if dtype.itemsize == 1 or not count:
            return SourceStorage(source, self.skip_raw(count), dtype)
        start = cursor.position
        source.require(start, 2 * count, "a storage")
        for _ in range(2 * count if dtype.kind == "c" else 1):  # ztorch writes a line for each part
            cursor.skip(cursor.find(b"\n") + 1 - cursor.position, "a storage")
        length = cursor.position - start

        def load() -> Storage:
            with blaming(source.name):
                values = parsing.parse_all(source.chunks(start, length), dtype, source.name)
                if values.size != count * dtype.itemsize:
                    raise FormatError(
                        f"damaged: the storage at byte {start:,} does not have {count:,} values"
                    )
            return SourceStorage(values, 0, dtype)

        return DeferredStorage(dtype, remembered(load))
