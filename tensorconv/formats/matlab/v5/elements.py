"""The byte layout of MAT v5, from MathWorks' "MAT-File Format". After a 128-byte header come elements:

    uint32 type, uint32 byte count, the data, zeros up to a multiple of 8
    or, for at most four bytes: uint16 type and uint16 byte count in one word, and the data in the next

A compressed element holds one matrix as a zlib stream, and is not padded. A matrix of no bytes is []. Any other
holds elements: flags with the class, the shape, the name, and then

    numbers      the real part and perhaps the imaginary part, each in any type that holds its values
    sparse       0-based rows, column starts, and the parts
    char         the code units
    cell         a matrix for each item
    struct       the width of a field name, the names, and record by record a matrix for each field
    old object   the name of its class, and the rest of a struct
    function     a struct
    classdef     no shape; the type system, the name of the class, and a matrix
"""

import math
import struct
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tensorconv.core.errors import FormatError, LossError
from tensorconv.core.files.source import Cursor, Source
from tensorconv.core.limits import check_shape
from tensorconv.core.tensors.storage import Array, ByteOrder, DType, Shape, View
from tensorconv.core.tensors.tensor import dense_strides, real_type

INT8, UINT8, UINT16, INT32, UINT32, DOUBLE = 1, 2, 4, 5, 6, 9
MATRIX, COMPRESSED, UTF8, UTF16, UTF32 = 14, 15, 16, 17, 18
_STORED = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
STORED_TYPES = {code: np.dtype(name) for code, name in _STORED.items()}
STORED_CODES = {dtype: code for code, dtype in STORED_TYPES.items()}
UNIT_BYTES = {INT8: 1, UINT8: 1, UTF8: 1, UINT16: 2, UTF16: 2, UTF32: 4}  # of text

CELL, STRUCT, OBJECT, CHAR, SPARSE, FUNCTION, CLASSDEF = 1, 2, 3, 4, 5, 16, 17
_CLASSES = {6: "f8", 7: "f4", 8: "i1", 9: "u1", 10: "i2", 11: "u2", 12: "i4", 13: "u4", 14: "i8", 15: "u8"}
NUMERIC_CLASSES = {code: np.dtype(name) for code, name in _CLASSES.items()}
CLASS_CODES = {dtype: code for code, dtype in NUMERIC_CLASSES.items()}
LOGICAL_FLAG, COMPLEX_FLAG = 0x200, 0x800

USUAL_HEAD_BYTES = 48  # from the tag to the body, of a nameless matrix with two axes
# Where things are in such a head, in 32-bit words.
LENGTH_WORD, FLAGS_WORD, SHAPE_BYTES_WORD, ROWS_WORD, COLUMNS_WORD = 1, 4, 7, 8, 9
BOOL = np.dtype(np.bool_)
_KNOWN_HEADS = 4096
_LONGEST_NAME = 63
_MAX_LENGTH = 2**31 + 2**10


def checked(length: int) -> int:
    """Variables are measured before they are written, but not the subsystem, which holds all the objects."""
    if length > _MAX_LENGTH:
        raise LossError("the objects in a MAT v5 file must together stay under 2 GiB; use --mat-version 7.3")
    return length


def padding(length: int) -> bytes:
    return bytes(-length % 8)


def tag(kind: int, length: int) -> bytes:
    return struct.pack("<II", kind, length)


def data_tag(kind: int, length: int) -> bytes:
    """The shortest tag for `length` bytes."""
    return struct.pack("<HH", kind, length) if length <= 4 else tag(kind, length)


def element(kind: int, data: bytes) -> bytes:
    unpadded = data_tag(kind, len(data)) + data
    return unpadded + padding(len(unpadded))


def flags_element(flags: int, sparse_room: int = 0) -> bytes:
    return struct.pack("<4I", UINT32, 8, flags, sparse_room)


@lru_cache(_KNOWN_HEADS)
def matrix_head(flags: int, shape: Shape, name: str = "", sparse_room: int = 0) -> bytes:
    """What stands between a matrix's tag and its body."""
    sizes = struct.pack(f"<{len(shape)}i", *shape)
    return flags_element(flags, sparse_room) + element(INT32, sizes) + word(name)


def word(text: str) -> bytes:
    return element(INT8, text.encode(errors="surrogateescape"))


def struct_head(
    shape: Shape, fields: Collection[str], name: str = "", class_name: str | None = None
) -> bytes:
    """What stands between a struct's tag and its first matrix."""
    names = [field.encode(errors="surrogateescape") for field in fields]
    width = max(map(len, names), default=0) + 1
    head = matrix_head(OBJECT if class_name else STRUCT, shape, name)
    if class_name:
        head += word(class_name)
    padded = b"".join(field.ljust(width, b"\0") for field in names)
    return head + element(INT32, struct.pack("<i", width)) + element(INT8, padded)


@lru_cache
def number_codes(dtype: DType) -> tuple[int, int]:
    """The flags of an array of `dtype`, and the type of the elements that hold its parts."""
    part = np.dtype(np.uint8) if dtype == BOOL else real_type(dtype)
    flags = CLASS_CODES[part] | (dtype == BOOL) * LOGICAL_FLAG | (dtype.kind == "c") * COMPLEX_FLAG
    return flags, STORED_CODES[part]


@lru_cache(_KNOWN_HEADS)
def around_values(dtype: DType, shape: Shape, name: str = "") -> tuple[bytes, ...]:
    """All of an array's matrix but its values: what stands before each part, and what after the last."""
    flags, kind = number_codes(dtype)
    count = 2 if dtype.kind == "c" else 1
    size = math.prod(shape) * dtype.itemsize // count
    before = data_tag(kind, checked(size))
    after, head = padding(len(before) + size), matrix_head(flags, (*shape, 1, 1)[: max(len(shape), 2)], name)
    length = len(head) + count * (len(before) + size + len(after))
    return tag(MATRIX, checked(length)) + head + before, *[after + before] * (count - 1), after


@lru_cache
def little_endian(dtype: DType) -> DType:
    return dtype.newbyteorder("<")


def at_every_byte(buffer: Array, width: int) -> Array:
    """A view whose item i is the `width` bytes from byte i on, so that indexing gathers or scatters runs."""
    return np.ndarray((max(len(buffer) - width + 1, 0),), f"V{width}", buffer, strides=(1,))


class Head(NamedTuple):
    length: int  # that the matrix claims to have
    class_code: int
    class_type: DType
    part_count: int
    view: View
    name: str


class Run(NamedTuple):
    """Where the data of an element are."""

    kind: int
    start: int
    length: int


# The regular heads of two axes that have been read, by their bytes. Files of one job tend to have the same.
_HEADS: dict[ByteOrder, dict[bytes, Head]] = {"<": {}, ">": {}}


class Elements(Cursor):
    """Reads elements in sequence. Each must stay before `end`, where the matrix that holds it ends."""

    def __init__(self, source: Source, order: ByteOrder, position: int = 0) -> None:
        super().__init__(source, position)
        self.order = order
        self.is_regular = True  # whether all so far is as MathWorks describes it
        self._tag = struct.Struct(order + "II").unpack
        self._heads = _HEADS[order]

    def ahead(self, length: int) -> bytes:
        """The next bytes, or none if there are not that many. The position stays."""
        if self.position + length > self.source.size:
            return b""
        data = self.take(length)
        self.position -= length
        return data

    def head(self) -> Head | None:
        """Read a matrix up to its body. None if it has no bytes."""
        start, was_regular = self.position, self.is_regular
        key = self.ahead(USUAL_HEAD_BYTES)
        if key not in self._heads:
            kind, length = self._tag(key[-8:]) if key else (0, 0)
            if kind == INT8 and 0 < length <= _LONGEST_NAME:
                key = self.ahead(USUAL_HEAD_BYTES + length + -length % 8)
        if known := self._heads.get(key):
            self.position += len(key)
            return known
        kind, length = self._tag(self.take(8, "a matrix"))
        if kind != MATRIX:
            raise self.damage(f"an element of type {kind} stands where a matrix must")
        self.is_regular = True
        head = self._new_head(length) if length else None
        if head and self.position - start == len(key) and self.is_regular:
            if len(self._heads) >= _KNOWN_HEADS:
                self._heads.clear()
            self._heads[key] = head
        self.is_regular &= was_regular
        return head

    def _new_head(self, length: int) -> Head:
        end = self.position + length
        flags = self.integers(end)
        if len(flags) != 2:
            raise self.damage("a matrix has no flags")
        code = flags[0] & 0xFF
        shape = () if code == CLASSDEF else check_shape(self.integers(end))
        self.is_regular &= len(shape) >= 2 or code == CLASSDEF
        shape += (1,) * (2 - len(shape))
        class_type = BOOL if flags[0] & LOGICAL_FLAG else NUMERIC_CLASSES.get(code, STORED_TYPES[DOUBLE])
        part_count = 2 if flags[0] & COMPLEX_FLAG else 1
        return Head(
            length, code, class_type, part_count, View(shape, dense_strides(shape, "F")), self.word(end)
        )

    def run(self, end: int) -> Run:
        """Step over one element."""
        kind, length = self._tag(self.take(8))
        start = self.position
        if kind >> 16:
            kind, length, start = kind & 0xFFFF, kind >> 16, start - 4
            end = min(end, start + 4)
        else:
            self.position += length + -length % 8
        if start + length > end:
            raise self.damage("an element is longer than the one that holds it")
        return Run(kind, start, length)

    def data(self, run: Run) -> bytes:
        after, self.position = self.position, run.start
        data = self.take(run.length, "the data")
        self.position = after
        return data

    def integers(self, end: int) -> tuple[int, ...]:
        run = self.run(end)
        if run.kind not in (INT32, UINT32) or run.length % 4:
            raise self.damage("a matrix has a damaged header")
        return struct.unpack(f"{self.order}{run.length // 4}i", self.data(run))

    def word(self, end: int) -> str:
        data = self._letters(end)
        self.is_regular &= b"\0" not in data
        return _until_nul(data)

    def field_names(self, end: int) -> list[str]:
        widths, data = self.integers(end), self._letters(end)
        if len(widths) != 1 or (data and (widths[0] <= 0 or len(data) % widths[0])):
            raise self.damage("the names of a struct's fields do not agree with their length")
        return [_until_nul(data[at : at + widths[0]]) for at in range(0, len(data), max(widths[0], 1))]

    def _letters(self, end: int) -> bytes:
        run = self.run(end)
        self.is_regular &= run.kind == INT8
        return self.data(run)

    def starts_matrix(self, position: int) -> bool:
        """Whether a matrix, plain or compressed, starts there or else the source ends."""
        data = self.source.peek(position, 8)
        return self._tag(data)[0] in (MATRIX, COMPRESSED) if len(data) == 8 else not data

    def damage(self, what: str) -> FormatError:
        return FormatError(f"damaged near byte {self.position:,}: {what}", self.source.name)


def _until_nul(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="surrogateescape")
