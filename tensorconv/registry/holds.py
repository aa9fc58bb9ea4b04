"""What a format can hold. `ops.adapt` fits a tree to this, so that no writer has to."""

from enum import Enum, auto
from typing import NamedTuple

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
FLOATS = ("float32", "float64")
COMPLEX = ("complex64", "complex128")
ALL_TYPES = ("bool", *SIGNED, *UNSIGNED, "float16", *FLOATS, *COMPLEX)


class Layout(Enum):
    ONE = "one array"
    FLAT = "named arrays"
    NESTED = "nested arrays"


class Names(Enum):
    ANY = auto()
    PATH = auto()  # each name becomes part of a path inside the file
    UNICODE = auto()
    MATLAB = auto()


class Strings(Enum):
    NONE = auto()
    UNICODE = auto()  # one row, without NUL
    MATLAB = auto()  # character arrays
    BYTES = auto()  # one row of any bytes


class Holds(NamedTuple):
    dtypes: tuple[str, ...]
    layout: Layout = Layout.ONE
    names: Names = Names.ANY
    strings: Strings = Strings.NONE
    numbers: bool = False  # as such, and not as arrays of one element
    sparse: bool = False
    compression: bool = False  # inside the format; any file can be wrapped in gzip
    min_rank: int = 0
    max_rank: int = 32
    max_extent: int | None = None
    max_variable_bytes: int | None = None
    max_variable_elements: int | None = None
    empty_shapes: bool = True  # whether 0x3 differs from 3x0
