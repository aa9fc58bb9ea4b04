"""Plain HDF5, with h5py's conventions for booleans, complex numbers and strings.

Groups are records. An attribute is an item `NAME@ATTRIBUTE` beside the item that it belongs to.
"""

from collections.abc import Iterator
from typing import Any, BinaryIO

import h5py
import numpy as np

from tensorconv.core.elements import node_for, strings_node
from tensorconv.core.errors import FormatError, decoding
from tensorconv.core.hdf5 import reading, writing
from tensorconv.core.source import Source
from tensorconv.core.tensor import Tensor
from tensorconv.core.tree import Contents, Node, Opaque, Record, Sequence, Text, record_of, variables
from tensorconv.formats import WriteOptions


def read(source: Source) -> Contents:
    with decoding("or truncated HDF5 file"):
        reader = _Reader(source)
        file = reading.open_file(source)
        return Contents(reader.node(file["/"], reader.attributes(file, "")), notes=reader.notes)


class _Reader:
    def __init__(self, source: Source) -> None:
        self.notes: list[str] = []
        self._source = source
        self._walk = reading.Walk()

    def node(self, item: Any, extras: Iterator[tuple[str, Node]] | tuple[()] = ()) -> Node:
        if not isinstance(item, h5py.Group | h5py.Dataset):
            return Opaque("soft link" if isinstance(item, h5py.SoftLink) else "named type")
        with self._walk.entering(item) as entered:
            if not entered:
                return Opaque("cycle")
            if isinstance(item, h5py.Dataset):
                return self._dataset(item)
            if "OCTAVE_NEW_FORMAT" in item.attrs:
                raise FormatError("Octave's own HDF5 format; load it in Octave and write it with 'save -v7'")
            pairs = list(extras)
            for name, member in reading.members(item):
                pairs.append((name, self.node(member)))
                pairs += self.attributes(member, name)
            record = record_of(pairs, self.notes)
            numbered = [record.fields.get(str(number)) for number in range(1, len(pairs) + 1)]
            return Sequence.of(numbered) if numbered and None not in numbered else record

    def _dataset(self, dataset: h5py.Dataset) -> Node:
        if dataset.shape is None:
            return Opaque("null dataset")
        if h5py.check_string_dtype(dataset.dtype):
            return strings_node(dataset.shape, lambda: reading.read_whole(dataset), self._walk.budget)
        reading.check_dataset(dataset)
        return node_for(dataset.dtype, lambda: reading.tensor_of(dataset, self._source), self._walk.budget)

    def attributes(self, item: Any, owner: str) -> Iterator[tuple[str, Node]]:
        for name in () if isinstance(item, h5py.SoftLink) else item.attrs:
            attribute = item.attrs.get_id(name)
            is_string = h5py.check_string_dtype(attribute.dtype)
            if attribute.shape is None or (attribute.dtype.hasobject and not is_string):
                yield f"{owner}@{name}", Opaque("attribute")
                continue
            values = np.asarray(item.attrs[name])
            if is_string:
                yield f"{owner}@{name}", strings_node(values.shape, values.view, self._walk.budget)
            else:
                yield f"{owner}@{name}", node_for(values.dtype, Tensor.of(values).opened, self._walk.budget)


def write(root: Node, file: BinaryIO, options: WriteOptions) -> None:
    writer = writing.Writer(file, options.compress)

    def fill(group: Any, container: Node) -> None:
        for name, node in variables(container).items():
            if isinstance(node, Record | Sequence):
                fill(writer.group(group, name), node)
            elif isinstance(node, Text):
                h5py.Group(group).create_dataset(name, data=node.rows[0], track_times=False)
            else:
                assert isinstance(node, Tensor)
                writer.dataset(group, name, node)

    with writer.root:
        fill(writer.root["/"].id, root)
