"""The node for a dataset or an attribute of any HDF5 type, whichever program wrote it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import h5py
import numpy as np
from h5py import h5t

from tensorconv.core.strings import Strings
from tensorconv.core.tensors.boxes import Box, boxes
from tensorconv.core.tensors.storage import Array, DType, Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    BATCH_ITEMS,
    Categories,
    Node,
    Record,
    Sequence,
    Table,
    Text,
    Texts,
    Unreadable,
    node_for,
    variables,
)
from tensorconv.formats.containers.hdf5.reading import Dataset
from tensorconv.formats.containers.hdf5.types import member_types
from tensorconv.formats.containers.hdf5.values import Values

REFERENCES = Unreadable("an array of references")


def node_of(values: Values, *, has_bit_booleans: bool) -> Node:
    """PyTables stores booleans as bit fields, which in other files are bytes of flags."""
    dtype, fields = values.dtype, dict[str, Node]()
    if dtype.hasobject and not dtype.names:
        return _objects(values, None)
    if not dtype.names or not all(dtype[name].hasobject for name in dtype.names):
        fixed = _refined(node_for(values.tensor()), values.type, has_bit_booleans)
        if not dtype.hasobject:
            return fixed
        fields = variables(fixed)
    names = dtype.names or ()
    return _records({name: fields.get(name) or _objects(values, name) for name in names}, values.shape)


def _records(fields: dict[str, Node], shape: Shape) -> Node:
    return Table(fields, shape) if len(shape) == 1 else Record(fields)


def _refined(node: Node, stored: Any, has_bit_booleans: bool) -> Node:
    """With what the HDF5 type says beyond NumPy's."""
    while isinstance(stored, h5t.TypeArrayID):
        stored = stored.get_super()
    if isinstance(node, Table | Record):
        types, fields = dict(zip(stored.dtype.names, member_types(stored), strict=True)), variables(node)
        fields = {name: _refined(field, types[name], has_bit_booleans) for name, field in fields.items()}
        return replace(node, columns=fields) if isinstance(node, Table) else Record(fields)
    if isinstance(node, Tensor) and isinstance(stored, h5t.TypeEnumID) and node.dtype.kind in "iu":
        names = {code: name for name, code in h5py.check_enum_dtype(stored.dtype).items()}
        codes = sorted(code for code in names if np.iinfo(node.dtype).min <= code <= np.iinfo(node.dtype).max)
        return Categories(
            node, dict(zip(codes, _decoded([names[code] for code in codes]), strict=True)), has_any_codes=True
        )
    if isinstance(node, Tensor) and has_bit_booleans and isinstance(stored, h5t.TypeBitfieldID):
        return node.mapped(np.dtype(bool), lambda bits: bits != 0) if stored.get_size() == 1 else node
    return node


def _decoded(texts: list[Any]) -> list[str]:
    return [text or "" for text in Strings.of(texts).tolist()]


def _objects(values: Values, member: str | None) -> Node:
    dtype = values.dtype if member is None else values.dtype[member]
    if h5py.check_ref_dtype(dtype.base):
        return REFERENCES
    if not (isinstance(values, Dataset) and values.shape and h5py.check_string_dtype(dtype.base)):
        return _in_memory(values.objects(member), dtype.base)
    shape, chunk = values.shape, values.chunk()[0]
    rows = chunk * math.ceil(BATCH_ITEMS / max(math.prod(shape[1:]), 1) / chunk)
    read = values.later(lambda dataset, box: Strings.of(dataset.objects(member, box).ravel().tolist()))

    def slabs() -> Iterator[Box]:
        return boxes(shape, (rows, *shape[1:])) if all(shape) else iter(())

    return Texts.deferred(lambda: map(read, slabs()), shape + dtype.shape)


def _in_memory(array: Array, dtype: DType) -> Node:
    """`dtype` has h5py's notes, which say what the objects are."""
    if dtype.names:
        return _records(
            {name: _in_memory(array[name], dtype[name].base) for name in dtype.names}, array.shape
        )
    if not dtype.hasobject:
        return node_for(Tensor.of(array.view(np.dtype(array.dtype.str))))
    if h5py.check_string_dtype(dtype):
        texts = array.ravel().tolist()
        return Texts.of(Strings.of(texts), array.shape) if array.ndim else Text(tuple(_decoded(texts)))
    if (inner := h5py.check_vlen_dtype(dtype)) is None:
        return REFERENCES
    items = [_in_memory(item, np.dtype(inner).base) for item in array.ravel("F")]
    return Sequence(items, array.shape) if array.ndim else items[0]
