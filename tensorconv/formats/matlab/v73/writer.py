"""Writing MAT v7.3 as MATLAB does. h5py's defaults differ in ways that other readers stumble over."""

import math
from functools import cache
from typing import Any, BinaryIO, assert_never

import h5py
import numpy as np

from tensorconv.core.errors import LossError
from tensorconv.core.strings import encode
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import Shape
from tensorconv.core.tensors.tensor import Tensor, real_type
from tensorconv.core.tree import (
    UNSET,
    Categories,
    Column,
    Items,
    Link,
    Missing,
    Node,
    Opaque,
    Record,
    Scalar,
    Sequence,
    Table,
    Text,
    Texts,
    Times,
    Unreadable,
    as_list,
    fields_of,
    variables,
)
from tensorconv.formats import WriteOptions
from tensorconv.formats.containers.hdf5 import writing
from tensorconv.formats.containers.hdf5.writing import NOT_IN_LINK_NAMES, reference_to, set_attribute, type_of
from tensorconv.formats.matlab import model
from tensorconv.formats.matlab.v73.layout import CANONICAL_EMPTY, REFERENCES, SUBSYSTEM, Decode

_USER_BLOCK_BYTES = 512
_MAX_FIELDS_IN_ATTRIBUTE = 4000  # An attribute must fit in 64 KiB.
# Once the names of a group outgrow HDF5's cache, it writes them all again for each new member.
_MAX_ITEMS_IN_GROUP = 500_000
_INT_DECODE = {"logical": np.array(1, "<i4"), "char": np.array(2, "<i4")}
_YES = np.array(1, np.uint8)
_NAME = h5py.vlen_dtype(np.dtype("S1"))


def write(root: Node, file: BinaryIO, options: WriteOptions) -> None:
    named, subsystem = variables(root), None
    if model.has_objects(root):
        from tensorconv.formats.matlab import objects

        named, subsystem = objects.encoded(named)
    with writing.Writer(file, options.compress, user_block=_USER_BLOCK_BYTES) as output:
        writer = _Writer(output)
        for name, node in named.items():
            writer.node(output.root, name, node)
        if subsystem:
            group = output.group(output.root, SUBSYSTEM)
            for name, node in subsystem.fields.items():
                writer.node(group, name, node)
    file.seek(0)
    file.write(model.file_header("7.3"))


class _Writer:
    def __init__(self, output: writing.Writer) -> None:
        self._output = output
        self._references: Any = None
        self._unset: h5py.Reference = None
        self._reference_count = 0

    def node(self, parent: Any, name: str, node: Node) -> Any:
        class_name, decode = model.old_style_name(node), Decode.OLD_STYLE
        if parts := model.stored_parts(node):
            (class_name, _, node), decode = parts, Decode.OPAQUE
        elif struct := model.function_struct(node):
            class_name, node, decode = model.FUNCTION_HANDLE.name, struct, Decode.FUNCTION_HANDLE
        item, kind = self._value(parent, name, node)
        _set_class(item, class_name or kind)
        if class_name:
            set_attribute(item, "MATLAB_object_decode", np.array(decode, "<i4"))
        return item

    def _value(self, parent: Any, name: str, node: Node) -> tuple[Any, str]:
        """The item, and the class that it has unless it is an object."""
        match node:
            case Tensor():
                return self._array(parent, name, node.with_rank(2)), model.CLASS_NAMES[node.dtype]
            case Text():
                return self._array(parent, name, Tensor.of(model.codes_of(node))), "char"
            case Texts():
                return self._value(parent, name, as_list(node.rearranged(lambda tensor: tensor.with_rank(2))))
            case Sparse():
                return self._sparse(parent, name, node), model.CLASS_NAMES[node.dtype]
            case Sequence():
                if not len(node.items):
                    return self._empty(parent, name, model.shape_of(node)), "cell"
                return self._column(parent, name, node.items, model.shape_of(node)), "cell"
            case Record():
                return self._struct(parent, name, {key: [item] for key, item in node.fields.items()}, (1, 1))
            case Table() if node.is_struct_array:
                return self._struct(parent, name, fields_of(node), model.shape_of(node))
            case Opaque() | Missing():  # of another system, inside an object's state
                return self._value(parent, name, UNSET)
            case Scalar() | Times() | Categories() | Table() | Link() | Unreadable():
                raise AssertionError(f"{type(node).__name__} is settled before it comes here")
            case _:
                assert_never(node)

    def _array(self, parent: Any, name: str, tensor: Tensor) -> Any:
        if tensor.size:
            return self._numbers(parent, name, tensor.reversed())
        return _marked_if_complex(self._empty(parent, name, tensor.shape), tensor)

    def _numbers(self, parent: Any, name: str, tensor: Tensor) -> Any:
        dtype = np.dtype(np.uint8) if tensor.dtype.kind == "b" else tensor.dtype
        stored = model.pair_type(real_type(dtype)) if dtype.kind == "c" else dtype
        return self._output.dataset(parent, name, tensor, type_of(stored))

    def _empty(self, parent: Any, name: str, shape: Shape) -> Any:
        dataset = self._output.dataset(parent, name, Tensor.of(np.array(shape, np.uint64)))
        set_attribute(dataset, "MATLAB_empty", _YES)
        return dataset

    def _sparse(self, parent: Any, name: str, matrix: Sparse) -> Any:
        group, entries = self._output.group(parent, name), matrix.entries()
        set_attribute(group, "MATLAB_sparse", np.array(matrix.shape[0], "<u8"))
        if entries.values.size:
            self._numbers(group, "data", Tensor.of(entries.values))
            self._numbers(group, "ir", Tensor.of(entries.rows.astype(np.uint64)))
        self._numbers(group, "jc", Tensor.of(matrix.column_starts(entries).astype(np.uint64)))
        return _marked_if_complex(group, Tensor.of(entries.values))

    def _struct(self, parent: Any, name: str, fields: dict[str, Items], shape: Shape) -> tuple[Any, str]:
        for field in filter(NOT_IN_LINK_NAMES.search, fields):  # An object's fields are not renamed.
            raise LossError(f"v7.3 cannot hold an object's field named '{field}'; use --mat-version 7")
        count = math.prod(shape) if fields else 0
        item = self._output.group(parent, name) if count else self._empty(parent, name, shape)
        for field, items in fields.items():
            if count == 1:
                self.node(item, field, items[0] or UNSET)
            elif count:
                self._column(item, field, items, shape)
        if fields:
            set_attribute(item, "MATLAB_fields", self._field_names(list(fields)))
        return item, "struct"

    def _field_names(self, names: list[str]) -> Any:
        listed = np.empty(len(names), _NAME)
        for index, name in enumerate(names):
            listed[index] = np.frombuffer(name.encode(), "S1")
        if len(names) <= _MAX_FIELDS_IN_ATTRIBUTE:
            return listed
        dataset = self._output.objects(*self._new_place(), _NAME, listed.shape)
        self._output.fill(dataset, listed)
        return np.array(reference_to(dataset), h5py.ref_dtype)

    def _column(self, parent: Any, name: str, items: Items, shape: Shape) -> Any:
        """A dataset of references to the items."""
        references = np.empty(len(items), h5py.ref_dtype)
        for index, node in enumerate(items):
            place = self._new_place()
            # An object's property that was set to [] is not unset, and no column holds those.
            is_like_unset = (
                isinstance(node, Tensor) and node.shape == UNSET.shape and node.dtype == UNSET.dtype
            )
            if node is None or node is UNSET or (is_like_unset and isinstance(items, Column)):
                references[index] = self._unset
            else:
                references[index] = reference_to(self.node(*place, node))
        dataset = self._output.objects(parent, name, h5py.ref_dtype, shape[::-1])
        self._output.fill(dataset, references.reshape(shape[::-1]))
        return dataset

    def _new_place(self) -> tuple[Any, str]:
        if self._references is None:
            self._references = self._output.group(self._output.root, REFERENCES)
            unset = self._empty(self._references, "a", (0, 0))
            _set_class(unset, CANONICAL_EMPTY)
            self._unset = reference_to(unset)
        self._reference_count += 1
        if self._reference_count % _MAX_ITEMS_IN_GROUP == 0:
            self._references = self._output.group(
                self._output.root, f"{REFERENCES}/from{self._reference_count}"
            )
        return self._references, f"r{self._reference_count}"


def _set_class(item: Any, name: str) -> None:
    set_attribute(item, "MATLAB_class", *_class_attribute(name))
    if name in _INT_DECODE:
        set_attribute(item, "MATLAB_int_decode", _INT_DECODE[name])


@cache
def _class_attribute(name: str) -> tuple[Any, Any]:
    """Its type is NUL-terminated though no NUL fits. Every high-level route of h5py writes something else."""
    value, string_type = np.array(encode(name)), h5py.h5t.C_S1.copy()
    string_type.set_size(value.itemsize)
    return value, string_type


def _marked_if_complex(item: Any, values: Tensor) -> Any:
    if values.dtype.kind == "c" and not values.size:
        set_attribute(item, model.COMPLEX_MARK, _YES)
    return item
