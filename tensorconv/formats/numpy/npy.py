"""One array: a header, and then the elements, or a pickle if they are Python objects."""

from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from tensorconv.core.errors import FormatError
from tensorconv.core.files.source import Cursor, Source
from tensorconv.core.limits import TreeBudget
from tensorconv.core.strings import Strings
from tensorconv.core.tensors.copy import byte_blocks, write_tensor
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    Contents,
    Node,
    Sequence,
    Text,
    Texts,
    Times,
    Unreadable,
    node_for,
    stray_bytes,
)
from tensorconv.formats import ReadOptions, WriteOptions
from tensorconv.formats.containers.padded_strings import padded_blocks, padded_type
from tensorconv.formats.numpy.header import MAGIC, Header, header_bytes, read_header

if TYPE_CHECKING:
    from tensorconv.formats.containers.pickle.builder import Builder


class Arrays:
    """Reads the arrays of one file."""

    def __init__(self, file_size: int) -> None:
        self.notes: list[str] = []
        self.losses: list[str] = []
        self._file_size = file_size
        self._builder: Builder | None = None

    def read(self, header: Header, cursor: Cursor) -> Node:
        """The array whose header is at the cursor, which moves past it."""
        cursor.skip(header.size)
        if header.dtype.hasobject:
            return self._unpickled(cursor)
        tensor = Tensor.stored(cursor.source, cursor.position, header.dtype, header.shape, header.order)
        cursor.skip(tensor.nbytes)
        return node_for(tensor)

    def _unpickled(self, cursor: Cursor) -> Node:
        from tensorconv.formats.containers import pickle  # Few files need it.

        self._builder = builder = self._builder or pickle.new_builder(self._file_size)
        builder.notes, builder.losses = self.notes, self.losses
        return builder.node(pickle.unpickle(cursor, builder.tally))


def read(source: Source, options: ReadOptions) -> Contents:
    """`np.save` on an open file appends, so one file can hold several arrays."""
    cursor, arrays, nodes, budget = Cursor(source), Arrays(source.size), list[Node](), TreeBudget()
    try:
        while not nodes or source.peek(cursor.position, len(MAGIC)) == MAGIC:
            budget.spend(1)
            nodes.append(arrays.read(read_header(partial(source.peek, cursor.position)), cursor))
    except FormatError as error:
        if not nodes:
            raise
        nodes.append(Unreadable(error.cause, is_damage=True))
    else:
        arrays.losses += stray_bytes(cursor.remaining)
    return Contents(
        nodes[0] if len(nodes) == 1 else Sequence.of(nodes), notes=arrays.notes, losses=arrays.losses
    )


def write(root: Node, file: BinaryIO, options: WriteOptions) -> None:
    if isinstance(root, Tensor):
        file.write(header_bytes(root.dtype, root.shape))
        write_tensor(file, root)
    else:
        file.writelines(encoded(root)[1])


def encoded(node: Node) -> tuple[int, Iterable[bytes | memoryview]]:
    """The size of a node's npy file, and its bytes."""
    if isinstance(node, Text):
        node = Texts.of(Strings.of(node.rows), ())
    if isinstance(node, Texts):
        dtype = padded_type(node, "U")
        blocks = padded_blocks(node, dtype)
    elif isinstance(node, Times):
        dtype = np.dtype(f"{'m' if node.is_duration else 'M'}8[{node.unit}]")
        blocks = byte_blocks(node.counts.astype(np.dtype(np.int64)))
    else:
        assert isinstance(node, Tensor)
        dtype, blocks = node.dtype, byte_blocks(node)
    header = header_bytes(dtype, node.shape)
    return len(header) + node.size * dtype.itemsize, chain([header], blocks)
