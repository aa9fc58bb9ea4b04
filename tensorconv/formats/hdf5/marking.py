"""From any node to what HDF5 has, and the marks that say the rest."""

import re
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import NamedTuple, TypeAlias, assert_never

import numpy as np

from tensorconv.core.errors import FormatError
from tensorconv.core.names import distinct
from tensorconv.core.strings import Strings
from tensorconv.core.tensors.rows import masked
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.thresholds import is_large
from tensorconv.core.traits import PLAIN
from tensorconv.core.tree import (
    UNSET,
    BareKey,
    Categories,
    Dense,
    DenseColumn,
    Each,
    Link,
    Missing,
    Node,
    Numbers,
    Opaque,
    OptionalColumn,
    Part,
    RaggedColumn,
    Record,
    Scalar,
    Sequence,
    StructColumn,
    Table,
    Text,
    Texts,
    Times,
    Unreadable,
    children,
    evened,
    has_telling_axes,
    is_vector,
    kind_of,
    placed,
    split,
    struct_array,
    with_traits,
)
from tensorconv.formats.containers.hdf5.writing import NOT_IN_LINK_NAMES
from tensorconv.formats.hdf5.marks import ASIDE, Marks, escaped

LONGEST_GROUP = 1000  # A longer list is stored by columns, which is a hundred times as fast.
_MAX_ENUM_BYTES = 2**15  # A type must fit in 64 KiB.
_NOT_IN_NAMES = re.compile(rf"{NOT_IN_LINK_NAMES.pattern}|^(?={ASIDE}\Z)")
_NOT_IN_LABELS = re.compile(r"[\0\ud800-\udfff]|^\Z")


class Role(Enum):
    """What a node is to its group, which decides how a short list is stored."""

    ITEM = auto()  # as a group
    COLUMN = auto()  # as one array, if its items are alike
    PART = auto()  # of a long list, and like that


class Members(NamedTuple):
    nodes: dict[str, Node]
    role: Role = Role.ITEM


# None is a dataset without values. `Texts` have no NULs, and `Categories` fit an enum type.
Plain: TypeAlias = Tensor | Texts | Categories | Link | Members | None
SetAside: TypeAlias = Callable[[Node], str]


def marked(node: Node, aside: SetAside, role: Role = Role.ITEM) -> tuple[Plain, Marks]:
    """Attributes and identity are left to the caller."""
    plain, marks = _marked_value(node, aside, role)
    return plain, marks if node.traits is PLAIN else marks | _trait_marks(node, aside)


def _marked_value(node: Node, aside: SetAside, role: Role) -> tuple[Plain, Marks]:
    match node:
        case Tensor():
            return node, {}
        case Scalar():
            return _number(node.value)
        case Text():
            shape = () if len(node.rows) == 1 else None
            texts, marks = _strings(Texts.of(Strings.of(node.rows), shape), aside)
            if not node.is_string or node.empty_shape:
                marks |= {"kind": "characters"} | _given(pages=node.pages, shape=node.empty_shape)
            return texts, marks
        case Texts():
            texts, marks = _strings(node, aside)
            return texts, marks if node.shape else marks | {"kind": "strings"}
        case Times():
            kind = "duration" if node.is_duration else "datetime"
            return node.counts, {"kind": kind, "unit": node.unit} | _given(zone=node.zone)
        case Categories():
            if _fits_enum(node.labels):
                return node, _given(ordered=node.is_ordered)
            labels = {"codes": list(map(int, node.labels)), "labels": list(node.labels.values())}
            return node.codes, {"kind": "categories"} | labels | _given(ordered=node.is_ordered)
        case Sparse():
            entries = node.entries()
            rows, columns, values = map(Tensor.of, (*entries.places(), entries.values))
            return Members({"row": rows, "col": columns, "data": values}), {
                "kind": "sparse",
                "shape": node.shape,
            }
        case Opaque() | Missing():
            return None, {"kind": "opaque", "name": kind_of(node)}
        case Link():
            return node, {"kind": "link"}
        case Unreadable():
            raise FormatError(f"a part of an object cannot be read: {node.cause}; leave it out with --var")
        case Record():
            looks_listed = node.fields and all(str(n) in node.fields for n in range(1, len(node.fields) + 1))
            return _group(node.fields, {"kind": "struct"} if looks_listed else {})
        case Sequence():
            return _list(node, aside, role)
        case Table():
            marks = {"kind": "records" if node.is_struct_array else "table", "shape": node.shape} | _given(
                index=node.has_index
            )
            return _group(node.columns, marks, Role.COLUMN)
        case _:
            assert_never(node)


def _given(**marks: object) -> Marks:
    return {key: value for key, value in marks.items() if value}


def _trait_marks(node: Node, aside: SetAside) -> Marks:
    traits, is_lists = node.traits, isinstance(node, Dense) and has_telling_axes(node)
    marks = _given(column_names=traits.column_names, lists=is_lists, real_nans=traits.real_nans)
    if cls := traits.cls:
        marks |= {"class": cls.name, "system": cls.system} | _given(version=cls.version, builtin=cls.builtin)
    return marks if traits.native is None else marks | {"native": aside(traits.native)}


def _is_too_long(value: float) -> bool:
    return isinstance(value, int) and not -(2**63) <= value < 2**64


def _number(value: float) -> tuple[Plain, Marks]:
    if _is_too_long(value):
        return Texts.of(Strings.of([hex(int(value))]), ()), {"kind": "number"}
    return Tensor.of(np.array(value)), {"kind": "number"}


def _strings(texts: Texts, aside: SetAside) -> tuple[Texts, Marks]:
    marks: Marks = {}
    if texts.has_missing():
        marks["missing"] = aside(texts.lengths.mapped(np.dtype(bool), lambda lengths: lengths < 0))
    if texts.holds_for_all(lambda strings: strings.data.all()):
        return texts, marks
    return escaped(texts), marks | {"escaped": True}


def _fits_enum(labels: Mapping[int, str]) -> bool:
    """An enum has no order but that of its codes, and h5py takes one of FALSE and TRUE for booleans."""
    names = list(labels.values())
    return (
        list(labels) == sorted(labels)
        and 0 < len(set(names)) == len(names)
        and set(names) != {"FALSE", "TRUE"}
        and not any(map(_NOT_IN_LABELS.search, names))
        and sum(len(name.encode()) + 16 for name in names) < _MAX_ENUM_BYTES
    )


def _group(nodes: Mapping[str, Node], marks: Marks, role: Role = Role.ITEM) -> tuple[Plain, Marks]:
    stored = distinct(list(nodes), lambda name: _NOT_IN_NAMES.sub("_", name))
    pairs = list(zip(stored, nodes, strict=True))
    marks |= _given(
        names={new: old for new, old in pairs if new != old},
        bare=[new for new, old in pairs if isinstance(old, BareKey)],
    )
    return Members(dict(zip(stored, nodes.values(), strict=True)), role), marks


def _list(node: Sequence, aside: SetAside, role: Role) -> tuple[Plain, Marks]:
    marks: Marks = {"kind": "list", "shape": node.shape}
    count, is_long = len(node.items), role is Role.PART or is_large(len(node.items), LONGEST_GROUP + 1)
    if count and (role is Role.COLUMN or is_long):
        parts = [part._replace(items=evened(part.items)) for part in split(node.items)]
        if rows := _as_rows(parts, count, aside):
            return rows[0], marks | rows[1]
        if is_long and (len(parts) > 1 or len(parts[0].items) < count):
            return _by_kind(parts, count), marks | {"layout": "mixed"}
        if is_long and isinstance(ragged := parts[0].items, RaggedColumn):
            return _by_size(ragged), marks | {"layout": "ragged"} | _given(of_lists=_is_of_lists(ragged))
    members = dict(children(node))
    return Members(members), {} if members and node.shape == (len(members),) else marks


def _by_kind(parts: list[Part], count: int) -> Members:
    tags = np.zeros(count, np.min_scalar_type(len(parts)))
    for tag, part in enumerate(parts, 1):
        tags[part.rows] = tag
    kinds = {str(tag): Sequence.of(part.items) for tag, part in enumerate(parts, 1)}
    return Members({"tags": Tensor.of(tags), **kinds}, Role.PART)


def _is_of_lists(column: RaggedColumn) -> bool:
    return column.each is Each.ARRAY and column.item(0, (0,) * column.rank).traits.nested_lists


def _by_size(column: RaggedColumn) -> Members:
    elements = column.elements
    values = column.item(0, (len(elements),)) if column.each is not Each.LIST else Sequence.of(elements)
    return Members({"shapes": column.shapes, "values": values}, Role.PART)


def _as_rows(parts: list[Part], count: int, aside: SetAside) -> tuple[Plain, Marks] | None:
    """One dataset or group for items that are alike, but for those that are missing or empty arrays."""
    parts = sorted(parts, key=_is_filler) or [Part(np.arange(0), DenseColumn(Tensor.of(np.empty(0))))]
    like, *others = parts
    if (
        not isinstance(like.items, DenseColumn | StructColumn)
        or not all(map(_is_filler, others))
        or len(parts) > 255
    ):
        return None
    spread = placed(like.items, like.rows, count)
    column, missing = (
        (spread.column, spread.missing) if isinstance(spread, OptionalColumn) else (spread, None)
    )
    marks: Marks = {}
    if isinstance(column, StructColumn):
        rows: Node = struct_array(column.fields, (count,), column.traits)
    else:
        assert isinstance(column, DenseColumn)
        rows = _shown(column.rows, missing)
        if missing and isinstance(rows, Tensor) and (doubles := _with_nans(rows, missing)):
            marks["type"], rows = rows.dtype.name, doubles
        if isinstance(rows, Tensor) and column.is_bare:
            marks["numbers"] = True
        elif rows.shape != column.rows.shape or (
            isinstance(rows, Texts) and len(rows.shape) == 1 and not column.is_bare
        ):
            marks["item_shape"] = column.rows.shape[1:]
    plain, marks["rows"] = marked(rows, aside)
    if missing:
        has_missing = sum(len(part.items) for part in parts) < count
        gaps = np.full(count, len(parts) * has_missing, np.uint8)
        for number, part in enumerate(parts):
            gaps[part.rows] = number
        marks["gaps"] = aside(Tensor.of(gaps))
        marks["fillers"] = [aside(part.items[0] or UNSET) for part in others] + [None] * has_missing
    return plain, marks


def _with_nans(rows: Tensor, missing: Tensor) -> Tensor | None:
    """Single integers or booleans as doubles, if those hold them. In a gap, 0 would pass for a value."""
    doubles = rows.ndim == 1 and rows.dtype.kind in "biu" and Numbers(rows, missing).array()
    return with_traits(doubles, rows.traits) if doubles else None


def _is_filler(part: Part) -> bool:
    return isinstance(part.items, DenseColumn) and not part.items.rows.size


def _shown(rows: Dense, missing: Tensor | None) -> Dense:
    """As a user of h5py wants them: without MATLAB's axes of length 1, and with NaN in each gap among floats."""
    if is_vector(rows.shape[1:]) and not rows.traits.nested_lists:
        kept = [0, *(axis for axis, extent in enumerate(rows.shape) if axis and extent != 1)]
        rows = rows.rearranged(lambda tensor: tensor.permuted(kept))
    is_float = isinstance(rows, Tensor) and rows.dtype.kind in "fc"
    return rows.rearranged(lambda tensor: masked(tensor, missing, np.nan)) if missing and is_float else rows
