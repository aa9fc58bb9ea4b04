"""From a plain item and its marks to the node. The marks come from the file, so each is checked."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import get_args

import numpy as np

from tensorconv.core.elements import ALL_TYPES
from tensorconv.core.limits import MAX_AXES
from tensorconv.core.strings import Strings
from tensorconv.core.tensors.casting import Tolerance, cast
from tensorconv.core.tensors.copy import reshaped, to_array
from tensorconv.core.tensors.sparse import Entries, Sparse, from_places
from tensorconv.core.tensors.storage import Array, MappedStorage, Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import PLAIN, Class, Traits
from tensorconv.core.tree import (
    MISSING,
    BareKey,
    Categories,
    Dense,
    DenseColumn,
    Each,
    Items,
    Node,
    Opaque,
    Part,
    RaggedColumn,
    Record,
    Scalar,
    Sequence,
    Table,
    TableKind,
    Text,
    Texts,
    Times,
    Unit,
    Unreadable,
    as_nested_lists,
    groups_of,
    is_numbered,
    items_of,
    kind_of,
    merged,
    optional,
    repeated,
    shape_of,
    struct_array,
    with_traits,
)
from tensorconv.formats.hdf5.marks import MarkError, Marks, list_mark, mark, require, shape_mark, unescaped
from tensorconv.formats.hdf5.ties import Tie

_COUNT_TYPES = ("int64", "float64", "complex128")


class Restorer:
    def __init__(
        self, aside: Callable[[str], Node], count_items: Callable[[int], None], ties: dict[int, Tie]
    ) -> None:
        self._aside = aside
        self._count_items = count_items
        self._ties = ties

    def node(self, plain: Node, marks: Marks) -> Node:
        """A group is a `Record` here. Attributes and identity are left to the caller."""
        if not marks:
            return _list_or_struct(plain) if isinstance(plain, Record) else plain
        node = plain if isinstance(plain, Unreadable) else self._value(plain, marks)
        cls = None
        if "class" in marks:
            names = mark(marks, "system", ""), mark(marks, "class", "")
            cls = Class(*names, mark(marks, "version", 0), mark(marks, "builtin", False))
        native = self._aside(mark(marks, "native", "")) if "native" in marks else None
        column_names, shape = tuple(list_mark(marks, "column_names", str)), shape_of(node) or ()
        require(not column_names or len(shape) != 2 or shape[1] == len(column_names), "column_names")
        flags = mark(marks, "lists", False), mark(marks, "real_nans", False)
        traits = Traits(cls, native, PLAIN.attributes, None, column_names, *flags)
        return node if node is MISSING else with_traits(node, PLAIN if traits == PLAIN else traits)

    def _value(self, plain: Node, marks: Marks) -> Node:
        kind = mark(marks, "kind", "")
        if isinstance(plain, Text | Texts) and "rows" not in marks:
            return _of_strings(kind, self._strings(plain, marks), marks)
        if isinstance(plain, Record) and "rows" not in marks:
            plain = Record(_with_own_names(plain.fields, marks))
        match kind, plain:
            case "list", _ if "rows" in marks:
                return self._of_rows(self.node(plain, mark(marks, "rows", {})), marks)
            case "list", Record(fields) if "layout" in marks:
                return self._of_columns(fields, marks)
            case "list", Record(fields):
                shape = self._counted(shape_mark(marks))
                items = [fields.get(str(number)) for number in range(1, math.prod(shape) + 1)]
                require(sum(item is not None for item in items) == len(fields), "shape")
                return Sequence(items, shape)
            case "records" | "table", Record(fields):
                shape = shape_mark(marks) if fields else self._counted(shape_mark(marks))
                return _records(fields, shape) if kind == "records" else _table(fields, shape, marks)
            case "sparse", Record({"row": Tensor() as row, "col": Tensor() as col, "data": Tensor() as data}):
                return _sparse(shape_mark(marks), row, col, data)
            case "struct", Record():
                return plain
            case "", Record():
                return _list_or_struct(plain)
            case "", Categories():
                return replace(plain, is_ordered=mark(marks, "ordered", False))
            case "", Tensor() if "tie" in marks:
                return self._tied(plain, marks)
            case "", _:
                return plain
            case "opaque", Opaque():
                return MISSING if (name := mark(marks, "name", "")) == kind_of(MISSING) else Opaque(name)
            case _, Tensor():
                return _of_numbers(kind, plain, marks)
        raise MarkError("kind")

    def _tied(self, copy: Tensor, marks: Marks) -> Tensor:
        number, axes = mark(marks, "tie", 0), list_mark(marks, "axes", int)
        require(sorted(axes) == list(range(copy.ndim)), "axes")
        tie = self._ties.setdefault(number, Tie(copy))
        require(tie.fits(copy), "tie")
        return tie.joined(copy, axes)

    def _counted(self, shape: Shape) -> Shape:
        """For items that take no room in the file."""
        self._count_items(math.prod(shape))
        return shape

    def _strings(self, plain: Text | Texts, marks: Marks) -> Texts:
        texts = plain if isinstance(plain, Texts) else Texts.of(Strings.of(plain.rows), ())
        texts = unescaped(texts) if mark(marks, "escaped", False) else texts
        if "missing" not in marks:
            return texts
        lengths, missing = texts.lengths, self._flags(marks, "missing", texts.shape)
        storage = MappedStorage(
            lengths.dtype, lambda own, flags: np.where(flags, -1, own), lengths.storage, missing.storage
        )
        return replace(texts, lengths=Tensor(storage, lengths.view))

    def _flags(self, marks: Marks, key: str, shape: Shape) -> Tensor:
        flags = self._aside(mark(marks, key, ""))
        if not (isinstance(flags, Tensor) and flags.shape == shape and flags.dtype.name in ("bool", "uint8")):
            raise MarkError(key)
        return flags

    def _of_rows(self, rows: Node, marks: Marks) -> Node:
        if isinstance(rows, Unreadable):
            return rows
        shape = shape_mark(marks)
        count = math.prod(shape)
        if not isinstance(rows, Dense | Table) or rows.shape[:1] != (count,):
            raise MarkError("shape")
        if not rows.size:
            self._counted(shape)
        if isinstance(rows, Table):
            require(rows.is_struct_array and len(rows.shape) == 1, "rows")
        column = items_of(rows) if isinstance(rows, Table) else _dense_column(rows, marks)
        return Sequence(self._with_fillers(column, marks) if "gaps" in marks else column, shape)

    def _with_fillers(self, column: Items, marks: Marks) -> Items:
        names = list_mark(marks, "fillers", str, type(None))
        gaps = to_array(self._flags(marks, "gaps", (len(column),))).astype(np.uint8)
        require(gaps.max(initial=0) <= len(names), "fillers")
        if names == [None]:
            return optional(column, Tensor.of(gaps > 0))
        parts = [Part(slice(None), column).only(gaps == 0)]
        for number, rows in groups_of(gaps):
            if number and (name := names[number - 1]) is not None:
                parts.append(Part(rows, repeated(self._aside(name), len(rows))))
        return merged(parts, len(column))

    def _of_columns(self, members: dict[str, Node], marks: Marks) -> Node:
        if unreadable := [member for member in members.values() if isinstance(member, Unreadable)]:
            return unreadable[0]
        shape, layout = shape_mark(marks), mark(marks, "layout", "")
        index = members.get("tags" if layout == "mixed" else "shapes")
        if not (
            isinstance(index, Tensor) and index.dtype.kind in "iu" and index.shape[:1] == (math.prod(shape),)
        ):
            raise MarkError("layout")
        require(index.ndim == (1 if layout == "mixed" else 2), "layout")
        if mark(marks, "of_lists", False) and isinstance(values := members.get("values"), Dense):
            members = members | {"values": as_nested_lists(values)}
        restore = _mixed if layout == "mixed" else _ragged
        return Sequence(restore(to_array(index).astype(np.int64), members), shape)


def _dense_column(rows: Dense, marks: Marks) -> DenseColumn:
    if name := mark(marks, "type", ""):
        if not (isinstance(rows, Tensor) and rows.dtype == np.float64 and name in ALL_TYPES):
            raise MarkError("type")
        rows = with_traits(cast(rows, np.dtype(name), Tolerance.LOSSY, "", ""), rows.traits)
    if "item_shape" in marks:
        full = (rows.shape[0], *shape_mark(marks, "item_shape"))
        require(math.prod(full) == rows.size, "item_shape")
        return DenseColumn(rows.rearranged(lambda tensor: reshaped(tensor, full)))
    # In the files of 0.2.0, this class says the same as the mark.
    if mark(marks, "numbers", False) or ((cls := rows.traits.cls) and cls.builtin and cls.name == "number"):
        require(isinstance(rows, Tensor) and rows.ndim == 1 and rows.dtype.kind != "c", "numbers")
        return DenseColumn(with_traits(rows, PLAIN), is_bare=True)
    return DenseColumn(rows, is_bare=isinstance(rows, Texts) and len(rows.shape) == 1)


def _mixed(tags: Array, members: dict[str, Node]) -> Items:
    parts = []
    for tag, rows in groups_of(tags):
        if isinstance(kind := members.get(str(tag)), Sequence) and len(kind.items) == len(rows):
            parts.append(Part(rows, kind.items))
        else:
            require(tag == 0, "layout")
    require(len(parts) == len(members) - 1, "layout")
    return merged(parts, len(tags))


def _ragged(shapes: Array, members: dict[str, Node]) -> Items:
    values = members.get("values")
    require(len(members) == 2 and 0 < shapes.shape[1] < MAX_AXES and shapes.min(initial=0) >= 0, "layout")
    if is_numbered(values):
        each, elements = Each.LIST if isinstance(values, Sequence) else Each.STRUCT_ARRAY, items_of(values)
    elif isinstance(values, Dense) and values.shape and 1 in (len(values.shape), shapes.shape[1]):
        each, elements = Each.ARRAY, DenseColumn(values)
    else:
        raise MarkError("layout")
    require(
        shapes.prod(axis=1, dtype=float).sum() == len(elements) and shapes.max(initial=0) < 2**40, "layout"
    )
    return RaggedColumn.of(each, shapes, elements)


def _list_or_struct(group: Record) -> Node:
    numbered = [group.fields.get(str(number)) for number in range(1, len(group.fields) + 1)]
    return Sequence.of(numbered) if numbered and all(item is not None for item in numbered) else group


def _with_own_names(members: dict[str, Node], marks: Marks) -> dict[str, Node]:
    names, bare = mark(marks, "names", dict[str, str]()), set(list_mark(marks, "bare", str))
    require(all(isinstance(name, str) for name in names.values()), "names")
    named = {(BareKey if key in bare else str)(names.get(key, key)): node for key, node in members.items()}
    require(len(named) == len(members), "names")
    return named


def _of_strings(kind: str, texts: Texts, marks: Marks) -> Node:
    if kind == "strings" or (texts.shape and not kind):
        return texts
    rows = tuple(text or "" for text in texts.strings().tolist())
    if kind == "number" and not texts.shape:
        try:
            return Scalar(int(rows[0], 16))
        except ValueError:
            raise MarkError("kind") from None
    require(kind in ("", "characters"), "kind")
    pages, empty_shape = shape_mark(marks, "pages"), shape_mark(marks, "shape")
    require(all(pages) and len(rows) % math.prod(pages) == 0, "pages")
    require(not empty_shape or (len(empty_shape) > 1 and not all(empty_shape) and not any(rows)), "shape")
    return Text(rows, pages, empty_shape or None)


def _of_numbers(kind: str, numbers: Tensor, marks: Marks) -> Node:
    if kind == "number" and not numbers.ndim and numbers.dtype.kind != "c":
        return Scalar(numbers.values().item())
    if kind in ("datetime", "duration") and numbers.dtype.name in _COUNT_TYPES:
        require(marks.get("unit") in get_args(Unit), "unit")
        return Times(numbers, marks["unit"], kind == "duration", mark(marks, "zone", ""))
    require(kind == "categories" and numbers.dtype.kind in "iu", "kind")
    codes, labels = list_mark(marks, "codes", int), list_mark(marks, "labels", str)
    limits = np.iinfo(numbers.dtype)
    require(len(set(codes)) == len(codes) == len(labels), "codes")
    require(all(limits.min <= code <= limits.max for code in codes), "codes")
    return Categories(numbers, dict(zip(codes, labels, strict=True)), mark(marks, "ordered", False))


def _sparse(shape: Shape, rows: Tensor, columns: Tensor, values: Tensor) -> Sparse:
    require(len(shape) == 2, "shape")
    require(rows.shape == columns.shape == values.shape == (values.size,), "kind")
    require(rows.dtype.kind in "iu" and columns.dtype.kind in "iu", "kind")

    def entries() -> Entries:
        return from_places(shape, *map(to_array, (rows, columns, values)))

    return Sparse(shape, values.dtype, values.size, entries)


def _records(columns: dict[str, Node], shape: Shape) -> Node:
    count, fields = math.prod(shape), {}
    for name, column in columns.items():
        if isinstance(column, Unreadable):
            return column
        if not isinstance(column, Sequence) or column.shape != (count,):
            raise MarkError("shape")
        fields[name] = column.items
    return struct_array(fields, shape)


def _table(columns: dict[str, Node], shape: Shape, marks: Marks) -> Table:
    require(len(shape) == 1, "shape")
    for column in columns.values():
        rows = (len(column.rows),) if isinstance(column, Text) else (shape_of(column) or ())[:1]
        require(rows == shape or isinstance(column, Unreadable), "shape")
    require(columns or not mark(marks, "index", False), "index")
    return Table(columns, shape, TableKind.INDEXED if mark(marks, "index", False) else TableKind.TABLE)
