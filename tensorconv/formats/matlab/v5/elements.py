"""The framing of MAT v5, from MathWorks' "MAT-File Format". After a 128-byte header come elements:

    uint32 type, uint32 byte count, the data, zeros up to a multiple of 8
    or, for at most four bytes: uint16 type and uint16 byte count in one word, and the data in the next

A matrix element holds further elements: flags with the class, the shape, the name, and a body by class.
A compressed element holds one matrix as a zlib stream, and is not padded.
"""

import struct

import numpy as np

from tensorconv.core.storage import Shape

INT8, UINT8, UINT16, INT32, UINT32, DOUBLE = 1, 2, 4, 5, 6, 9
MATRIX, COMPRESSED, UTF8, UTF16, UTF32 = 14, 15, 16, 17, 18
_STORED = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
STORED_TYPES = {code: np.dtype(name) for code, name in _STORED.items()}
STORED_CODES = {dtype: code for code, dtype in STORED_TYPES.items()}

CELL, STRUCT, OBJECT, CHAR, SPARSE, FUNCTION, CLASSDEF = 1, 2, 3, 4, 5, 16, 17
_CLASSES = {6: "f8", 7: "f4", 8: "i1", 9: "u1", 10: "i2", 11: "u2", 12: "i4", 13: "u4", 14: "i8", 15: "u8"}
NUMERIC_CLASSES = {code: np.dtype(name) for code, name in _CLASSES.items()}
CLASS_CODES = {dtype: code for code, dtype in NUMERIC_CLASSES.items()}
LOGICAL_FLAG, COMPLEX_FLAG = 0x200, 0x800


def padding(length: int) -> bytes:
    return bytes(-length % 8)


def tag(kind: int, length: int, order: str = "<") -> bytes:
    return struct.pack(order + "II", kind, length)


def element(kind: int, data: bytes, order: str = "<") -> bytes:
    if len(data) <= 4:
        return struct.pack(order + "I4s", len(data) << 16 | kind, data)
    return tag(kind, len(data), order) + data + padding(len(data))


def matrix_head(flags: int, shape: Shape, name: str, order: str = "<") -> bytes:
    """What stands between a matrix's tag and its body."""
    return (
        struct.pack(order + "4I", UINT32, 8, flags, 0)
        + element(INT32, struct.pack(f"{order}{len(shape)}i", *shape), order)
        + element(INT8, name.encode(), order)
    )
