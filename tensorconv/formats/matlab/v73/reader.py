"""Reading MAT v7.3. Only known classes count as numbers, since objects look like small integer arrays."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import TypeAlias

import numpy as np

from tensorconv.core.errors import FormatError, decoding
from tensorconv.core.files.source import Source
from tensorconv.core.limits import check_shape
from tensorconv.core.names import distinct
from tensorconv.core.tensors.copy import to_array
from tensorconv.core.tensors.sparse import Entries, Sparse, from_columns
from tensorconv.core.tensors.storage import DType
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    UNSET,
    Contents,
    Items,
    Node,
    Opaque,
    Part,
    Record,
    Sequence,
    Table,
    Unreadable,
    items_of,
    merged,
    struct_array,
)
from tensorconv.core.visits import NestedVisits
from tensorconv.core.wording import counted
from tensorconv.formats import ReadOptions
from tensorconv.formats.containers.hdf5.headers import glance
from tensorconv.formats.containers.hdf5.reading import Dataset, File, Group, Item, salvaged
from tensorconv.formats.matlab import model
from tensorconv.formats.matlab.v73.arrays import ColumnReader, Form, Known, characters, matlab_shape, numbers
from tensorconv.formats.matlab.v73.layout import CANONICAL_EMPTY, REFERENCES, STREAMS, SUBSYSTEM, Decode

Opener: TypeAlias = Callable[[], Group | Dataset | None]

_ARRAY_CLASSES = frozenset((*model.CLASS_TYPES, "char"))
_JAVA_PACKAGES = ("java.", "javax.", "com.", "org.")


def read(source: Source, options: ReadOptions) -> Contents:
    with decoding("or truncated MAT v7.3 file"):
        file = File.open(source)
        root, reader = file.root(), _Reader(file)
        variables = {
            name: reader.variable(root, name) if options.wants(name) else Opaque("variable")
            for name in root.names()
            if name not in (REFERENCES, SUBSYSTEM, STREAMS)
        }
        streams = root.member(STREAMS) if root.has_member(STREAMS) else None

    def stored_subsystem() -> Record:
        with decoding("MAT v7.3 file", source.name):
            group = root.member(SUBSYSTEM) if root.has_member(SUBSYSTEM) else None
            if not isinstance(group, Group):
                raise FormatError("damaged: the file has objects, but not their contents")
            return Record({name: reader.variable(group, name) for name in group.names()})

    subsystem: Callable[[], Record] = stored_subsystem
    if isinstance(streams, Group):
        subsystem = _with_streams(streams, stored_subsystem, variables, reader.notes)
    if reader.has_objects:
        from tensorconv.formats.matlab import objects

        variables = objects.decoded(variables, subsystem, reader.notes)
    return Contents(Record(variables), "v7.3", reader.notes, file.losses)


def _with_streams(
    group: Group, load_subsystem: Callable[[], Record], variables: dict[str, Node], notes: list[str]
) -> Callable[[], Record]:
    """Put each stream where an object refers to it, and the others among the `variables`."""
    from tensorconv.formats.matlab.v73.streams import Streams

    with decoding("MAT v7.3 file"):
        streams = Streams(group)
    stored = salvaged(load_subsystem)
    filled = streams.put_into(stored) if isinstance(stored, Record) else None
    if rest := streams.unclaimed():
        name = distinct([*variables, STREAMS.strip("#")])[-1]
        variables[name] = Record(rest)
        notes.append(
            f"'{name}' has {counted(len(rest), 'stream')} of Simulink's whose type is not known; "
            "samples are read as doubles where their size allows, and else as bytes"
        )
    return lambda: filled or load_subsystem()


class _Reader:
    def __init__(self, file: File) -> None:
        self.notes: list[str] = []
        self.has_objects = False
        self._file = file
        self._name = ""  # of the variable
        self._visits = NestedVisits(file.source.size)
        self._known: dict[bytes, Known | None] = {}  # by description, and for empty items by values too
        self._empty_descriptions: set[bytes] = set()

    def variable(self, group: Group, name: str) -> Node:
        self._name = name
        return self._member(group, name)

    def _member(self, group: Group, name: str) -> Node:
        self._visits.count()
        address, opener = salvaged(group.address_of, name), partial(group.member, name)
        if not isinstance(address, int):
            return address or Opaque("soft link")
        return salvaged(self._node, opener, *self._recognised(address, opener))

    def _referenced(self, dataset: Dataset) -> Items:
        self._visits.count(dataset.size)
        addresses, references = dataset.addresses().ravel(), cache(lambda: dataset.objects().ravel())

        def item(index: int) -> Group | Dataset:
            return self._file.referenced(references()[index], self._name, int(addresses[index]))

        column = ColumnReader(self._file.source, self._name)
        for index, address in enumerate(addresses.tolist()):
            column.add(*self._recognised(address, partial(item, index)))
        parts, rest = column.alike()
        items = []  # A comprehension would take one more frame at each level of nesting.
        for index in rest.tolist():
            items.append(salvaged(self._node, partial(item, index), *column[index]))
        return merged([*parts, Part(rest, items)], len(addresses)) if parts else items

    def _recognised(self, address: int, opener: Opener) -> tuple[Known | None, int]:
        """What the item is and where its values start. Only the first of its kind is opened to learn that."""
        source = self._file.source
        if not (found := glance(source, self._file.base, address, ignored=(b"H5PATH\0",))):
            return None, 0
        key, start, size = found
        if key in self._empty_descriptions:
            key += source.read(start, size)
        if key not in self._known:
            learnt = salvaged(self._learn, opener)
            known: Known | None = None if isinstance(learnt, Unreadable) else learnt
            if known is not None and not isinstance(known, Form):
                self._empty_descriptions.add(found.description)
                key = found.description + source.read(start, size)
            self._known[key] = known
        known = self._known[key]
        return None if isinstance(known, Form) and known.size != size else known, start

    def _learn(self, opener: Opener) -> Known | None:
        item = opener()
        if not isinstance(item, Dataset) or not item.is_raw():
            return None
        kind = _class_of(item)
        if item.setting("MATLAB_empty"):
            is_plain = kind in _ARRAY_CLASSES or kind in ("cell", CANONICAL_EMPTY)
            return self._empty(item, kind) if is_plain and item.size <= 32 else None
        is_array = kind in _ARRAY_CLASSES and item.size and len(item.shape) > 1 and not item.dtype.shape
        return Form(kind, item.element_type, item.shape) if is_array else None

    def _node(self, opener: Opener, known: Known | None, start: int) -> Node:
        if isinstance(known, Form):
            self._visits.count(0, text_bytes=known.size * (known.kind == "char"))
            return known.node(self._file.source, start, self._name)
        if known is not None:
            return known
        if (item := opener()) is None:
            return Opaque("named type")
        if self._visits.is_ancestor(item.address):
            return Opaque("cycle")
        if item.address in self._visits.finished:
            return self._visits.repeat(item.address)
        self._visits.descend(item.address)
        node: Node | None = None
        try:
            kind = _class_of(item)
            if kind in _ARRAY_CLASSES or kind in ("cell", "struct", CANONICAL_EMPTY):
                node = self._value(item, kind)
            else:
                node = self._object(item, kind) if kind else Unreadable("it has no MATLAB class")
            return node
        finally:
            self._visits.leave(item.address, node)

    def _object(self, item: Group | Dataset, name: str) -> Node:
        self.has_objects = True
        decode = item.setting("MATLAB_object_decode")
        if name == model.FUNCTION_HANDLE.name:
            return model.function_handle(self._value(item, "struct"))
        if decode == Decode.OLD_STYLE and isinstance(struct := self._value(item, "struct"), Record | Table):
            return model.old_style(struct, name)
        if decode != Decode.OPAQUE:
            return Unreadable(f"an object of the class {name}, stored in a way that is not known")
        if isinstance(item, Group):
            kind = "struct"
        else:
            kind = "cell" if item.dtype.hasobject else model.CLASS_NAMES[item.element_type.newbyteorder("=")]
        return model.stored_object(name, _system_of(name, kind), self._value(item, kind))

    def _value(self, item: Group | Dataset, kind: str) -> Node:
        if isinstance(item, Group):
            return self._struct(item) if kind == "struct" else self._sparse(item, kind)
        if item.setting("MATLAB_empty"):
            return self._empty(item, kind)
        if kind == "cell":
            return Sequence(self._referenced(item), matlab_shape(item.shape))
        if kind == "char":
            self._visits.count(0, text_bytes=item.size * item.dtype.itemsize)
            return characters(item.read())
        return numbers(item.tensor, item.dtype, kind, self._name).reversed().with_rank(2)

    def _empty(self, dataset: Dataset, kind: str) -> Node:
        if kind == CANONICAL_EMPTY:
            return UNSET
        shape = check_shape([int(extent) for extent in dataset.read().ravel()])
        if len(shape) < 2 or (all(shape) and kind != "struct"):
            raise FormatError("damaged: an array is marked empty, but its shape is not")
        if kind == "struct":
            self._visits.count(math.prod(shape), repeated=True)
            return model.struct_of([] if all(shape) else _field_names(dataset), [], shape, self.notes)
        if kind in model.CLASS_TYPES:
            return Tensor.of(np.empty(shape, _value_type(dataset, kind)))
        return model.empty_text(shape) if kind == "char" else Sequence([], shape)

    def _struct(self, group: Group) -> Node:
        present = dict.fromkeys(group.names())
        names = list(dict.fromkeys([*filter(present.__contains__, _field_names(group)), *present]))
        if not names or salvaged(self._is_field_of_array, group, names[0]) is not True:
            return Record({name: self._member(group, name) for name in names})
        shapes, fields = set(), {}
        for name in names:
            column = _dataset(group, name)
            shapes.add(matlab_shape(column.shape))
            fields[name] = self._referenced(column)
        if len(shapes) > 1:
            raise FormatError("damaged: the fields of a struct array differ in shape")
        records = struct_array(fields, shapes.pop())
        return records if records.size != 1 else items_of(records)[0] or records

    def _is_field_of_array(self, group: Group, name: str) -> bool:
        address = group.address_of(name)
        if address is None or self._recognised(address, partial(group.member, name))[0] is not None:
            return False
        item = group.member(name)
        return isinstance(item, Dataset) and not item.has("MATLAB_class") and item.dtype.hasobject

    def _sparse(self, group: Group, kind: str) -> Sparse:
        starts = _dataset(group, "jc").tensor()
        shape = check_shape((int(group.setting("MATLAB_sparse")), starts.size - 1))
        rows, values = Tensor.of(np.empty(0, np.int64)), Tensor.of(np.empty(0, _value_type(group, kind)))
        if group.has_member("data"):
            rows, data = _dataset(group, "ir").tensor(), _dataset(group, "data")
            values = numbers(data.tensor, data.dtype, kind, self._name)
        if starts.dtype.kind not in "iu" or rows.dtype.kind not in "iu":
            raise FormatError("damaged: the indices of a sparse matrix are not integers")

        def entries() -> Entries:
            return from_columns(shape, *(to_array(tensor).ravel() for tensor in (starts, rows, values)))

        return Sparse(shape, values.dtype, values.size, entries)


def _system_of(name: str, kind: str) -> str:
    """The file does not name an object's type system, but each stores its own kind of data."""
    if kind == "uint8" or name.startswith(_JAVA_PACKAGES):
        return "java"
    return "handle" if kind == "cell" and name != "FileWrapper__" else "MCOS"


def _dataset(group: Group, name: str) -> Dataset:
    member = group.member(name)
    if not isinstance(member, Dataset):
        raise FormatError(f"damaged: '{name}' is not a dataset")
    return member


def _field_names(struct: Item) -> list[str]:
    if not struct.has("MATLAB_fields"):
        return []
    attribute = struct.attribute("MATLAB_fields")
    names = attribute.objects()
    if not names.ndim:  # Too many for an attribute lie in a dataset.
        listed = struct.file.referenced(names.item(), struct.name, attribute.addresses().item())
        names = listed.objects() if isinstance(listed, Dataset) else np.empty(0)
    return [name.tobytes().decode(errors="surrogateescape") for name in names]


def _value_type(empty: Item, kind: str) -> DType:
    return model.value_type(model.CLASS_TYPES[kind], empty.has(model.COMPLEX_MARK))


def _class_of(item: Item) -> str:
    return str(item.setting("MATLAB_class", ""))
