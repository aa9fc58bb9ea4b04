"""One array: a magic string, a version, a header that is a Python literal, and the elements."""

import io
import warnings
from functools import lru_cache
from typing import BinaryIO, NamedTuple

from numpy.lib import format as npy_format

from tensorconv.core.copy import write_tensor
from tensorconv.core.elements import node_for
from tensorconv.core.errors import FormatError, decoding
from tensorconv.core.limits import TreeBudget
from tensorconv.core.source import Source
from tensorconv.core.storage import DType, Shape
from tensorconv.core.tensor import Order, Tensor
from tensorconv.core.tree import Contents, Node
from tensorconv.formats import WriteOptions

MAX_HEADER_BYTES = 2**14


class Header(NamedTuple):
    shape: Shape
    order: Order
    dtype: DType
    size: int


def read(source: Source) -> Contents:
    header = parse_header(source.peek(0, MAX_HEADER_BYTES))

    def tensor() -> Tensor:
        return Tensor.stored(source, header.size, header.dtype, header.shape, header.order)

    root = node_for(header.dtype, tensor, TreeBudget())
    stray = source.size - header.size - tensor().nbytes
    return Contents(root, notes=[f"ignored {stray:,} stray bytes after the data"] if stray else [])


def parse_header(head: bytes) -> Header:
    width = 2 if head[6:7] == b"\1" else 4
    return _parse_header(head[: 8 + width + int.from_bytes(head[8 : 8 + width], "little")])


@lru_cache(maxsize=256)  # The members of an archive share a few headers, and NumPy parses them slowly.
def _parse_header(head: bytes) -> Header:
    stream = io.BytesIO(head)
    with decoding("or truncated npy header"), warnings.catch_warnings(action="ignore"):
        old = npy_format.read_magic(stream) == (1, 0)
        parse = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
        shape, column_major, dtype = parse(stream)
    if dtype.hasobject:
        raise FormatError("it holds pickled Python objects, which cannot be read without running them")
    return Header(shape, "F" if column_major else "C", dtype, stream.tell())


@lru_cache(maxsize=256)
def header_bytes(dtype: DType, shape: Shape) -> bytes:
    stream = io.BytesIO()
    fields = {"descr": dtype.newbyteorder("<").str, "fortran_order": False, "shape": shape}
    npy_format.write_array_header_1_0(stream, fields)
    return stream.getvalue()


def write(root: Node, file: BinaryIO, options: WriteOptions) -> None:
    assert isinstance(root, Tensor)
    file.write(header_bytes(root.dtype, root.shape))
    write_tensor(file, root)
