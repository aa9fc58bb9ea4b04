"""Building columns from items and from other columns, and taking them apart by kind."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from collections.abc import Sequence as Listed
from itertools import chain
from types import NoneType
from typing import Any, NamedTuple, TypeVar, assert_never

import numpy as np

from tensorconv.core.limits import MAX_AXES
from tensorconv.core.strings import Strings, is_encodable
from tensorconv.core.tensors.copy import reshaped
from tensorconv.core.tensors.narrow import bits_of
from tensorconv.core.tensors.rows import Rows, as_slice, repeated_row
from tensorconv.core.tensors.sharing import SharedStorage
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import Array, View
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import PLAIN
from tensorconv.core.tree.arrays import Categories, Dense, Texts, Times, as_nested_lists, batches
from tensorconv.core.tree.columns import (
    Column,
    DenseColumn,
    Each,
    MixedColumn,
    OptionalColumn,
    RaggedColumn,
    StructColumn,
    taken,
)
from tensorconv.core.tree.joining import joined_arrays
from tensorconv.core.tree.nodes import (
    MISSING,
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
    Unreadable,
    struct_array,
)
from tensorconv.core.tree.tables import fields_of

Value = TypeVar("Value")


def column_of(items: Items) -> Items:
    """A column whose items are these, exactly. What is inside them stays as it is held, and large arrays unread.

    An item that is like no other, such as a function or one that is shared, stays one by one.
    """
    if isinstance(items, Column) or not items:
        return items
    return column_by_kind(items, map(_kind, items), _of_one_kind, lambda item: item)


def column_by_kind(
    values: Listed[Value],
    kinds: Iterable[object],
    together: Callable[[list[Value]], Items | None],
    alone: Callable[[Value], Node | None],
) -> Items:
    """The values of each kind `together`. They are taken `alone` if that declines, or if their kind is None.

    Those of the kind `NoneType` are missing.
    """
    places = defaultdict[object, list[int]](list)
    for at, kind in enumerate(kinds):
        places[kind].append(at)
    places.pop(NoneType, None)
    parts, others = [], places.pop(None, [])
    for rows in places.values():
        if items := together([values[at] for at in rows]):
            parts.append(Part(np.array(rows), items))
        else:
            others += rows
    others.sort()
    return merged([*parts, Part(np.array(others), [alone(values[at]) for at in others])], len(values))


def _kind(item: Node | None) -> object:
    """Equal for items that can share a column, and None for one that cannot."""
    if item is None:
        return None
    own = item.traits
    if own is not PLAIN and (own.identity or own.attributes or own.native or own.column_names):
        return None
    match item:
        case Scalar(value):
            fits = type(value) is not int or -(2**63) <= value < 2**64
            return (
                (type(value).__name__, type(value) is int and value >= 2**63)
                if fits and not own.cls
                else None
            )
        case Text(rows):
            return (
                Text
                if item.is_string and not (item.empty_shape or own.cls) and is_encodable(rows[0])
                else None
            )
        case Tensor() | Texts() | Times() | Categories():
            shape = len(item.shape) if item.size else item.shape  # Empty arrays would make all others ragged.
            element = _element(item) if len(item.shape) < MAX_AXES else None
            return element and (element, shape, own.cls, own.nested_lists, own.real_nans)
        case Record(fields):
            return tuple(fields), tuple(map(type, fields)), own.cls
        case Sequence():
            return None if own.cls or not item.shape else (Sequence, len(item.shape))
        case Table():
            return (tuple(item.columns), len(item.shape), own.cls) if item.is_struct_array else None
        case Missing():
            return NoneType
        case Sparse() | Opaque() | Unreadable() | Link():
            return None
        case _:
            assert_never(item)


def _element(array: Dense) -> Hashable:
    match array:
        case Tensor():
            is_own = bits_of(array).storage is array.storage and not isinstance(array.storage, SharedStorage)
            return (array.dtype,) if is_own else None
        case Texts():
            return Texts
        case Times():
            return array.counts.dtype, array.unit, array.is_duration, array.zone
        case Categories():
            return array.codes.dtype, tuple(array.labels.items()), array.is_ordered
        case _:
            assert_never(array)


def _of_one_kind(items: list[Any]) -> Column:
    first, count = items[0], len(items)
    if isinstance(first, Scalar):
        return DenseColumn(Tensor.of(np.array([item.value for item in items])), is_bare=True)
    if isinstance(first, Text):
        return DenseColumn(Texts.of(Strings.of(item.rows[0] for item in items)), is_bare=True)
    if isinstance(first, Record):
        fields: dict[str, Items] = {name: [item.fields[name] for item in items] for name in first.fields}
        return StructColumn(fields, count, first.traits)
    shapes = np.array([item.shape for item in items], np.int64)
    size = int(shapes.prod(axis=1).sum())
    if isinstance(first, Sequence):
        return RaggedColumn.of(Each.LIST, shapes, chained([item.items for item in items]))
    if isinstance(first, Table):
        each = list(map(fields_of, items))
        fields = {name: chained([own[name] for own in each]) for name in first.columns}
        return RaggedColumn.of(Each.STRUCT_ARRAY, shapes, StructColumn(fields, size, first.traits))
    is_even = (shapes == shapes[0]).all()
    arrays = items if is_even else [item.rearranged(Tensor.reversed) for item in items]
    rows = joined_arrays(arrays, (count, *first.shape) if is_even else (size,))
    assert rows is not None
    return DenseColumn(rows) if is_even else RaggedColumn.of(Each.ARRAY, shapes, DenseColumn(rows))


def repeated(item: Node, count: int) -> Items:
    """A missing value or an empty array, many times over in the room of one."""
    if isinstance(item, Tensor):
        view = View((count, *item.shape), (0, *item.view.strides), item.view.offset)
        return DenseColumn(Tensor(item.storage, view, item.traits))
    if isinstance(item, Missing):
        nothing = DenseColumn(repeated_row(np.array(0.0), count), is_bare=True)
        return OptionalColumn(nothing, repeated_row(np.array(True), count))
    return [item] * count


def chained(columns: list[Items]) -> Items:
    """The items of each, one after another."""
    filled = [column for column in columns if len(column)] or columns[:1]
    if len(filled) != 1 and not any(isinstance(column, Column) for column in filled):
        return list(chain.from_iterable(filled))
    return MixedColumn.of(filled, np.repeat(np.arange(len(filled), dtype=np.int32), list(map(len, filled))))


def optional(column: Items, missing: Tensor) -> Items:
    if isinstance(column, OptionalColumn):
        return OptionalColumn(column.column, Tensor.of(column.missing.values() | missing.values()))
    return OptionalColumn(column, missing)


def list_of(elements: Items) -> Node:
    """A list of a format that has only lists. One of like values is an array, and of records a struct array."""
    if isinstance(elements, StructColumn):
        return struct_array(elements.fields, (len(elements),), elements.traits)
    return _as_listed_array(elements) or Sequence.of(elements)


def _as_listed_array(elements: Items) -> Dense | None:
    if (
        isinstance(elements, DenseColumn)
        and len(shape := elements.rows.shape) < MAX_AXES - 1
        and all(shape[1:])
    ):
        return as_nested_lists(elements.rows)
    return None


def nested_lists(elements: Items, sizes: Tensor, offsets: Tensor | None = None) -> Column:
    """Many of what `list_of` gives."""
    each = Each.STRUCT_ARRAY if isinstance(elements, StructColumn) else Each.LIST
    if rows := _as_listed_array(elements):
        each, elements = Each.ARRAY, DenseColumn(rows)
        width = len(elements) // max(sizes.size, 1)
        if width and all((batch == width).all() for batch in batches(sizes)):
            shape = (sizes.size, width, *rows.shape[1:])
            return DenseColumn(rows.rearranged(lambda tensor: reshaped(tensor, shape)))
    if offsets is None:
        return RaggedColumn.of(each, sizes.values(), elements)
    return RaggedColumn(each, sizes.with_rank(2), offsets, elements)


class Part(NamedTuple):
    """Some of a column's items, and their numbers in it, which rise."""

    rows: Rows
    items: Items

    def numbers(self) -> Array:
        return np.arange(len(self.items)) if isinstance(self.rows, slice) else self.rows

    def only(self, chosen: Array) -> "Part":
        """Those for which a flag is set."""
        rows = np.flatnonzero(chosen)
        return self if len(rows) == len(chosen) else Part(self.numbers()[rows], taken(self.items, rows))


def split(items: Items) -> list[Part]:
    """The items by kind: in dense, struct and ragged columns, or one by one. The missing ones are in no part."""
    column = column_of(items)
    if not isinstance(column, MixedColumn | OptionalColumn):
        return [Part(slice(None), column)] if column else []
    return [
        Part(part.numbers()[inner.rows], inner.items)
        for part in held_parts(column)
        for inner in split(part.items)
    ]


def held_parts(column: MixedColumn | OptionalColumn) -> list[Part]:
    """Its items that are not marked as missing, as it holds them."""
    if isinstance(column, MixedColumn):
        return [Part(*part) for part in column.parts()]
    return [Part(slice(None), column.column).only(~column.missing.values())]


def merged(parts: Iterable[Part], count: int) -> Items:
    """The reverse of `split`."""
    filled = [part for part in parts if part.items]
    if not filled:
        return repeated(MISSING, count)
    if len(filled) == 1:
        return placed(filled[0].items, filled[0].rows, count)
    tags = np.full(count, -1, np.int32)
    for tag, part in enumerate(filled):
        tags[part.numbers()] = tag
    present = np.flatnonzero(tags >= 0)
    return placed(MixedColumn.of([part.items for part in filled], tags[present]), present, count)


def placed(column: Items, rows: Rows, count: int) -> Items:
    """`count` items, of which those at `rows` are the column's, and the others are missing."""
    if isinstance(rows, slice):
        return column
    sources = np.full(count, -1)
    sources[rows] = np.arange(len(column))
    result = (
        column if len(column) == count and isinstance(as_slice(sources), slice) else taken(column, sources)
    )
    return result if len(column) == count else optional(result, Tensor.of(sources < 0))


def rows_in(parts: list[Part]) -> Rows:
    """Where the items of the parts are, one part after another."""
    return parts[0].rows if len(parts) == 1 else np.concatenate([part.numbers() for part in parts])
