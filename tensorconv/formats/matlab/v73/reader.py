"""Reading MAT v7.3. Only known classes count as numbers, since objects look like small integer arrays."""

import math
from operator import itemgetter
from typing import Any

import h5py
import numpy as np

from tensorconv.core.copy import to_array
from tensorconv.core.elements import is_number
from tensorconv.core.errors import FormatError, decoding
from tensorconv.core.hdf5 import reading
from tensorconv.core.limits import check_shape
from tensorconv.core.source import Source
from tensorconv.core.sparse import Entries, Sparse, from_columns
from tensorconv.core.storage import DType, Shape
from tensorconv.core.tensor import Tensor
from tensorconv.core.tree import Contents, Node, Opaque, Record, Sequence, Text
from tensorconv.formats.matlab import model


def read(source: Source) -> Contents:
    with decoding("or truncated MAT v7.3 file"):
        reader = _Reader(source)
        members = [(name, item) for name, item in reading.members(reader.file) if not name.startswith("#")]
        return Contents(
            Record({name: reader.node(item, name) for name, item in members}), "v7.3", reader.notes
        )


class _Reader:
    def __init__(self, source: Source) -> None:
        self.file = reading.open_file(source)
        self.notes: list[str] = []
        self._source = source
        self._walk = reading.Walk()

    def node(self, item: Any, variable: str) -> Node:
        if not isinstance(item, h5py.Group | h5py.Dataset):
            return Opaque("soft link")
        with self._walk.entering(item) as entered:
            if not entered:
                return Opaque("cycle")
            kind = _class_of(item)
            if kind == "canonical empty":
                return model.UNSET
            if kind not in (*model.CLASS_TYPES, "char", "cell", "struct"):
                return Opaque(kind or "item without a MATLAB class", is_array=not kind)
            if isinstance(item, h5py.Group):
                return (
                    self._struct(item, variable) if kind == "struct" else self._sparse(item, kind, variable)
                )
            if item.attrs.get("MATLAB_empty"):
                return self._empty(item, kind)
            if kind == "cell":
                return Sequence(list(self._referenced(item, variable)), _shape_of(item))
            if kind == "char":
                codes = reading.read_whole(item).ravel()
                return model.text_of(
                    codes.astype(np.uint16) if codes.itemsize == 1 else codes, _shape_of(item)
                )
            return self._numbers(item, model.CLASS_TYPES[kind], variable).reversed().with_rank(2)

    def _numbers(self, dataset: h5py.Dataset, class_type: DType, variable: str) -> Tensor:
        stored = dataset.dtype
        if stored == _pair_of(class_type) and class_type.kind == "f":
            return reading.tensor_of(dataset, self._source, model.value_type(class_type, True))
        whole = reading.tensor_of(dataset, self._source)
        parts = [whole.mapped(whole.dtype[name], itemgetter(name)) for name in stored.names or ()] or [whole]
        if stored.names not in (None, ("real", "imag")) or not all(is_number(part.dtype) for part in parts):
            raise FormatError(f"damaged: '{variable}' is of a numeric class, but does not hold numbers")
        return model.of_class(class_type, parts, variable)

    def _empty(self, dataset: h5py.Dataset, kind: str) -> Node:
        shape = check_shape([int(extent) for extent in reading.read_whole(dataset).ravel()])
        if len(shape) < 2 or (all(shape) and kind != "struct"):
            raise FormatError("damaged: an array is marked empty, but its shape is not")
        if kind == "struct":
            self._walk.budget.spend(0, math.prod(shape), repeated=True)
            return model.struct_of([] if all(shape) else self._field_names(dataset), [], shape, self.notes)
        if kind in model.CLASS_TYPES:
            return Tensor.of(np.empty(shape, _value_type(dataset, kind)))
        return Text(("",)) if kind == "char" else Sequence([], shape)

    def _referenced(self, dataset: h5py.Dataset, variable: str) -> list[Node]:
        self._walk.budget.spend(0, dataset.size)
        return [self.node(self.file[reference], variable) for reference in reading.read_whole(dataset).flat]

    def _struct(self, group: h5py.Group, variable: str) -> Node:
        found = dict(reading.members(group))
        names = list(dict.fromkeys([*(name for name in self._field_names(group) if name in found), *found]))
        members = [found[name] for name in names]
        if not members or not all(map(_is_struct_column, members)):
            return Record({name: self.node(found[name], variable) for name in names})
        if len({member.shape for member in members}) > 1:
            raise FormatError(f"damaged: the fields of the struct array '{variable}' differ in shape")
        columns = [self._referenced(member, variable) for member in members]
        values = [value for row in zip(*columns, strict=True) for value in row]
        return model.struct_of(names, values, _shape_of(members[0]), self.notes)

    def _field_names(self, item: Any) -> list[str]:
        names = item.attrs.get("MATLAB_fields", ())
        if isinstance(names, h5py.Reference):
            names = reading.read_whole(self.file[names])
        return [name.tobytes().decode(errors="surrogateescape") for name in names]

    def _sparse(self, group: h5py.Group, kind: str, variable: str) -> Sparse:
        found = dict(reading.members(group))
        starts = reading.tensor_of(found["jc"], self._source)
        shape = check_shape((int(group.attrs["MATLAB_sparse"]), starts.size - 1))
        rows, values = Tensor.of(np.empty(0, np.int64)), Tensor.of(np.empty(0, _value_type(group, kind)))
        if "data" in found:
            rows = reading.tensor_of(found["ir"], self._source)
            values = self._numbers(found["data"], model.CLASS_TYPES[kind], variable)
        if starts.dtype.kind not in "iu" or rows.dtype.kind not in "iu":
            raise FormatError(f"damaged: the indices of the sparse matrix '{variable}' are not integers")

        def entries() -> Entries:
            return from_columns(shape, *(to_array(tensor).ravel() for tensor in (starts, rows, values)))

        return Sparse(shape, values.dtype, values.size, entries)


def _value_type(empty: Any, kind: str) -> DType:
    return model.value_type(model.CLASS_TYPES[kind], model.COMPLEX_MARK in empty.attrs)


def _pair_of(part_type: DType) -> DType:
    return np.dtype([("real", part_type), ("imag", part_type)])


def _class_of(item: Any) -> str:
    name = item.attrs.get("MATLAB_class", "")
    return name.decode(errors="surrogateescape") if isinstance(name, bytes) else str(name)


def _shape_of(dataset: h5py.Dataset) -> Shape:
    return (*dataset.shape[::-1], *(1,) * (2 - dataset.ndim))


def _is_struct_column(item: Any) -> bool:
    return isinstance(item, h5py.Dataset) and "MATLAB_class" not in item.attrs and item.dtype.hasobject
