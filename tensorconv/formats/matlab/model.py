"""MATLAB's data model, which all its file versions share: classes, text, structs, objects and the header."""

import math
from collections.abc import Sequence as Listed
from typing import TypeVar

import numpy as np

from tensorconv.core.errors import FormatError
from tensorconv.core.names import by_name
from tensorconv.core.tensors.casting import Tolerance, cast
from tensorconv.core.tensors.sparse import Entries, Sparse, from_places
from tensorconv.core.tensors.storage import Array, DType, Shape
from tensorconv.core.tensors.tensor import Tensor, real_type
from tensorconv.core.traits import Class, Traits
from tensorconv.core.tree import (
    UNSET,
    Node,
    Opaque,
    Record,
    Sequence,
    Table,
    Text,
    Texts,
    Unreadable,
    fields_of,
    is_struct_array,
    stored_nodes,
    struct_array,
    with_traits,
)

Struct = TypeVar("Struct", bound=Record | Table)

SYSTEM = "MATLAB"
OLD_STYLE = 1  # the `Class.version` of an object from before classdef
FUNCTION_HANDLE = Class(SYSTEM, "function_handle", builtin=True)

CLASS_TYPES: dict[str, DType] = {
    "double": np.dtype(np.float64),
    "single": np.dtype(np.float32),
    "logical": np.dtype(np.bool_),
    **{f"{sign}int{bits}": np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
CLASS_NAMES = {dtype: name for name, dtype in CLASS_TYPES.items()} | {
    np.dtype(np.complex128): "double",
    np.dtype(np.complex64): "single",
}
_ENCODINGS = {1: "utf-8", 2: "utf-16-le", 4: "utf-32-le"}  # by the width of a code unit
HEADER_BYTES = 128
# In v7.3 only the values show that an array is complex, so one without values gets this attribute.
COMPLEX_MARK = "tensorconv_complex"

# SciPy holds up to three copies of an array. From this size on, values go straight between file and tensor.
STREAMED_BYTES = 2**18
# From this many items on, a cell or struct array is read and written by column.
MANY_ITEMS = 64
MAX_ROW_BYTES = 2**12  # of such a column. Larger arrays are better left in the file until they are wanted.
DAMAGED_PART = "damaged_part"  # the name for bytes of a file that show no variable's name
_MAX_EMPTY_ROWS = 2**12
_PLAIN_KINDS = (Tensor, Text, Record, Sequence, Sparse)


def file_header(version: str) -> bytes:
    """The first 128 bytes. MATLAB puts the time and host here, which would make outputs differ."""
    text = f"MATLAB {version} MAT-file, Platform: tensorconv, Created on: Thu Jan  1 00:00:00 1970"
    is_hdf5 = version == "7.3"
    text += " HDF5 schema 1.00 ." if is_hdf5 else ""
    return text.encode().ljust(116) + bytes(8) + (b"\0\2IM" if is_hdf5 else b"\0\1IM")


def value_type(class_type: DType, is_complex: bool) -> DType:
    """NumPy has no complex integers, so they become complex doubles."""
    if not is_complex:
        return class_type
    return np.dtype(np.complex64 if class_type == np.float32 else np.complex128)


def pair_type(part_type: DType) -> DType:
    """A complex number as v7.3 stores it."""
    return np.dtype([("real", part_type), ("imag", part_type)])


def of_class(class_type: DType, parts: Listed[Tensor], name: str) -> Tensor:
    """The array whose real part, and perhaps imaginary part, are stored in some other types."""
    if len(parts) == 1 and parts[0].dtype == class_type:
        return parts[0]
    if class_type == np.bool_:
        return parts[0].mapped(class_type, lambda values: values != 0)
    part_type = real_type(value_type(class_type, len(parts) == 2))
    remedy = "no NumPy type holds it exactly, so pick other variables with --var"
    real, *imaginary = [cast(part, part_type, Tolerance.EXACT, name, remedy) for part in parts]
    return real.with_imaginary(imaginary[0]) if imaginary else real


def parts_of(tensor: Tensor) -> list[Tensor]:
    if tensor.dtype.kind != "c":
        return [tensor]
    part_type = real_type(tensor.dtype)
    return [tensor.mapped(part_type, np.real), tensor.mapped(part_type, np.imag)]


def entries_of(table: Array, shape: Shape) -> Entries:
    """Of a sparse matrix whose entries are rows of doubles: 1-based row and column, and the parts."""
    values = table[:, 2:].copy().view(value_type(table.dtype, table.shape[1] == 4)).ravel()
    return from_places(shape, table[:, 0] - 1, table[:, 1] - 1, values)


def text_of(codes: Array, shape: Shape) -> Node:
    """A character array from its column-major code units, whose width says if they are UTF-8, 16 or 32."""
    if codes.size != math.prod(shape):
        raise FormatError("damaged: a character array does not agree with its shape")
    if not codes.size:
        return empty_text(shape)
    codes = codes.astype(f"<u{codes.itemsize}", copy=False)
    if codes.size == shape[1]:
        rows = [codes]
    else:
        rows = list(np.moveaxis(codes.reshape(shape, order="F"), 1, -1).reshape((-1, shape[1]), order="F"))
    errors = "surrogateescape" if codes.itemsize == 1 else "surrogatepass"
    try:
        return Text(
            tuple([row.tobytes().decode(_ENCODINGS[codes.itemsize], errors) for row in rows]), shape[2:]
        )
    except UnicodeDecodeError:
        return Unreadable("its characters are not Unicode", is_damage=True)


def empty_text(shape: Shape) -> Text:
    """A character array without characters."""
    count = shape[0] if len(shape) == 2 and 0 < shape[0] <= _MAX_EMPTY_ROWS else 1
    return Text(("",) * count, empty_shape=None if shape == (0, 0) else shape)


def code_units(text: str, unit_bytes: int = 2) -> Array:
    """Little-endian. MATLAB's characters can be halves of UTF-16 pairs."""
    return np.frombuffer(text.encode(_ENCODINGS[unit_bytes], "surrogatepass"), f"<u{unit_bytes}")


def codes_of(text: Text) -> Array:
    """The character array as little-endian UTF-16. Short rows are padded with spaces."""
    rows = list(map(code_units, text.rows))
    width = max(map(len, rows), default=0)
    if not width:
        return np.empty(text.empty_shape or (len(rows) * (len(rows) > 1), 0), "<u2")
    codes = np.full((len(rows), width), ord(" "), "<u2")
    for line, row in zip(codes, rows, strict=True):
        line[: len(row)] = row
    return np.moveaxis(codes.reshape((-1, *text.pages, width), order="F"), -1, 1)


def field_names(names: list[str], notes: list[str]) -> list[str]:
    """Old MATLAB cut names short, so a struct can have one twice."""
    return list(by_name(zip(names, names, strict=True), notes))


def struct_of(names: list[str], values: list[Node], shape: Shape, notes: list[str]) -> Record | Table:
    """A struct or struct array from its values, element by element and field by field."""
    unique = field_names(names, notes)
    if math.prod(shape) == 1:
        return Record(dict(zip(unique, values, strict=True)))
    return struct_array({name: values[at :: len(names)] for at, name in enumerate(unique)}, shape)


def struct_parts(node: Record | Table) -> tuple[Shape, tuple[str, ...], list[Node]]:
    """The reverse of `struct_of`: the shape, the field names and the values."""
    if isinstance(node, Record):
        return (1, 1), tuple(node.fields), list(node.fields.values())
    rows = zip(*fields_of(node).values(), strict=True)
    return shape_of(node), tuple(node.columns), [item or UNSET for row in rows for item in row]


def shape_of(node: Sequence | Table) -> Shape:
    """A list is a row."""
    return (1,) * (2 - len(node.shape)) + node.shape


def cells(node: Sequence) -> list[Node]:
    return [UNSET if item is None else item for item in node.items]


def stored_object(class_name: str, system: str, data: Node) -> Opaque:
    """An object as a file stores it: the `data` that its type system, such as MCOS or java, keeps for it."""
    native = Record({"system": Text((system,)), "data": data})
    return Opaque(class_name, Traits(Class(SYSTEM, class_name), native))


def stored_parts(node: Node) -> tuple[str, str, Node] | None:
    """The reverse of `stored_object`, if `node` is one."""
    match node:
        case Opaque(
            _, Traits(Class(system, name, builtin=False), Record({"system": Text(rows), "data": data}))
        ):
            return (name, rows[0], data) if system == SYSTEM else None
    return None


def function_handle(struct: Node) -> Opaque:
    return Opaque(FUNCTION_HANDLE.name, Traits(FUNCTION_HANDLE, struct))


def function_struct(node: Node) -> Node | None:
    """The reverse of `function_handle`, if `node` is one."""
    return node.traits.native if node.traits.cls == FUNCTION_HANDLE else None


def old_style(struct: Struct, class_name: str) -> Struct:
    return with_traits(struct, Traits(Class(SYSTEM, class_name, OLD_STYLE)))


def old_style_name(node: Node) -> str | None:
    cls = node.traits.cls
    return cls.name if cls and (cls.system, cls.version) == (SYSTEM, OLD_STYLE) else None


def has_objects(root: Node) -> bool:
    """Whether a tree to be written holds more than arrays, text, cells and structs."""
    return not all(map(_is_plain, stored_nodes(root)))


def _is_plain(node: Node) -> bool:
    if node.traits.cls:
        return False
    if isinstance(node, _PLAIN_KINDS) or is_struct_array(node):
        return True
    return isinstance(node, Texts) and not node.has_missing()
