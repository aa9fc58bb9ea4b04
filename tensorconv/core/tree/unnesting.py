"""From items that hold several values to rows, without a number in memory for each row."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, TypeGuard, cast

import numpy as np

from tensorconv.core.elements import ALL_TYPES
from tensorconv.core.tensors.copy import reshaped
from tensorconv.core.tensors.rows import computed_rows, end_to_end, repeated_row, rows_at
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import Array, Shape, View
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.thresholds import is_large
from tensorconv.core.traits import REAL_NANS, Traits
from tensorconv.core.tree.arrays import Dense, Texts, Times, as_vector
from tensorconv.core.tree.building import Part, chained, column_of, optional, repeated, split
from tensorconv.core.tree.cells import as_lists, evened, in_one_array, is_all_nan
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
from tensorconv.core.tree.joining import joined_arrays, meanings_of_nan
from tensorconv.core.tree.kinds import kind_of
from tensorconv.core.tree.lists import as_list, as_texts
from tensorconv.core.tree.nodes import MISSING, Items, Node, Sequence, Table, Text, with_traits
from tensorconv.core.tree.tables import items_of, rows_of
from tensorconv.core.tree.walking import each_kind
from tensorconv.core.tree.weighing import weight_of
from tensorconv.core.wording import spell_shape

_MANY_ELEMENTS = 2**10  # An array of so many is left where it lies.


class Misfit(NamedTuple):
    """Two items that cannot lie under each other: the number of each in its column, and its shape or type."""

    first: tuple[int, str]
    other: tuple[int, str]


class _Piece(NamedTuple):
    """Items of one kind: a column of them, or one node."""

    numbers: Array
    items: Items | Node
    shapes: Array  # a row for each
    are_arrays: bool
    is_literal: bool  # Its first axis is a list as its source has it, however short.

    def is_row(self, width: int | None) -> bool:
        return self.shapes.shape[1] == 2 and bool(
            np.all((self.shapes == (1, width)).all(axis=1) | ~self.shapes.all(axis=1))
        )

    def has_matrix(self) -> bool:
        shapes = self.shapes
        return not self.is_literal and bool(
            np.any(((shapes != 1).sum(axis=1) > 1) & (shapes > 1).any(axis=1))
        )


class Nesting:
    """What lies one level inside the items of a column: the elements of vectors and lists, or the rows of matrices."""

    def __init__(self, items: Items, width: int | None = None, *, takes_rows: bool = False) -> None:
        """If rows are to have a `width`, and only their columns have that, the matrices are turned.

        If it `takes_rows`, items that are all 1 x `width` are matrices, and no vectors.
        """
        numbers = np.arange(len(items))
        self._pieces = sorted(_pieces(numbers, items), key=lambda piece: piece.numbers[0])
        if takes_rows:
            self.has_matrix = all(piece.is_row(width) for piece in self._pieces)
        else:
            self.has_matrix = any(piece.has_matrix() for piece in self._pieces)
        if width and self.has_matrix and _are_turned(self._pieces, width):
            self._pieces = list(map(_turned, self._pieces))
        self.has_axes = any(piece.shapes.shape[1] for piece in self._pieces)
        self.has_lists = not all(piece.are_arrays or not piece.shapes.shape[1] for piece in self._pieces)
        self.sizes = np.zeros(len(items), np.int64)  # 0 for one that is missing
        self.is_single = np.zeros(len(items), bool)  # as MATLAB's 1x1 is, and no list of one
        for piece in self._pieces:
            elements = piece.shapes.prod(axis=1)
            by_rows = piece.is_literal or (self.has_matrix and piece.shapes.shape[1] > 0)
            self.sizes[piece.numbers] = piece.shapes[:, 0] * (elements > 0) if by_rows else elements
            self.is_single[piece.numbers] = (elements == 1) & (not piece.is_literal)

    @property
    def is_flat(self) -> bool:
        return not self.has_lists and bool(np.all(self.is_single | (self.sizes == 0)))

    def misfit(self, *, of_rows: bool) -> Misfit | None:
        """The first array whose shape, or that of whose rows, is not that of the first of all."""
        firsts: dict[Shape, tuple[int, str]] = {}
        for piece in self._pieces:
            filled = np.flatnonzero(piece.shapes.prod(axis=1) * piece.are_arrays)
            for at in filled[np.unique(piece.shapes[filled], axis=0, return_index=True)[1]].tolist():
                shape = tuple(piece.shapes[at].tolist())
                if of_rows:
                    key = shape[1:] if piece.is_literal or self.has_matrix else ()
                else:
                    key = shape if sum(extent != 1 for extent in shape) > 1 else (math.prod(shape),)
                key, own = () if key == (1,) else key, (int(piece.numbers[at]), spell_shape(shape))
                firsts[key] = min(firsts.get(key, own), own)
        found = sorted(firsts.values())
        return Misfit(*found[:2]) if len(found) > 1 else None

    def clash(self) -> Misfit | None:
        """The first two items whose elements are of different types, and if possible not both numbers."""
        firsts: dict[str, int] = {}
        for piece in self._pieces:
            numbers = piece.numbers[self.sizes[piece.numbers] > 0]
            for item in each_kind(self._elements(piece)) if len(numbers) else ():
                if item is not None and item is not MISSING:
                    firsts.setdefault(_type_of(item), int(numbers[0]))
        found = sorted((number, kind) for kind, number in firsts.items())
        others = [own for own in found[1:] if not {own[1], found[0][1]} <= {*ALL_TYPES, "number"}] or found[
            1:
        ]
        return Misfit(found[0], others[0]) if others else None

    def _elements(self, piece: _Piece) -> Items:
        return _elements(piece, by_rows=piece.is_literal or self.has_matrix)

    def rows(self, counts: Array) -> Items:
        """`counts` rows for each item: its elements, or itself if it is single, or else missing values."""
        starts, columns, end = np.zeros(len(counts), np.int64), list[Items](), 0
        for piece in self._pieces:
            if (sizes := self.sizes[piece.numbers]).any():
                columns.append(self._elements(piece))
                starts[piece.numbers] = end + np.cumsum(sizes) - sizes
                end += len(columns[-1])
        elements, firsts = _appended(columns), np.cumsum(counts) - counts
        if np.array_equal(counts, self.sizes) and np.array_equal(starts[counts > 0], firsts[counts > 0]):
            return elements
        if not len(elements):
            return repeated(MISSING, int(counts.sum()))
        starts[self.sizes == 0] = -1
        rows = _runs(starts, counts, self.sizes > 1)
        column = _taken(elements, rows)
        if not np.any((self.sizes == 0) & (counts > 0)):
            return column
        missing = rows.mapped(np.dtype(bool), lambda at: at < 0)
        if isinstance(column, OptionalColumn) and isinstance(elements, OptionalColumn):
            present = rows_at(elements.missing.mapped(np.dtype(bool), np.logical_not), rows)
            column, missing = column.column, present.mapped(np.dtype(bool), np.logical_not)
        return optional(column, missing)


def each_repeated(items: Items, counts: Array) -> Items:
    """Each item so many times in a row."""
    if np.all(counts == 1):
        return items
    return _taken(items, _runs(np.arange(len(items)), counts, np.zeros(len(items), bool)))


def numbers_within(counts: Array) -> Items:
    """From 1 to each count in turn."""
    return DenseColumn(_runs(np.ones(len(counts), np.int64), counts, np.ones(len(counts), bool)))


def compact(items: Items) -> Items:
    """The same items, of which the small arrays are held together."""
    return items if any(map(_stands_alone, items)) else column_of(items)


def _runs(starts: Array, counts: Array, rises: Array) -> Tensor:
    ends = np.cumsum(counts)
    shifts = starts - (ends - counts) * rises

    def numbers(rows: Array) -> Array:
        first, last = np.searchsorted(ends, [rows.min(), rows.max()], "right")
        if first == last:
            return np.asarray(shifts[first] + rows * rises[first])
        owners = first + np.searchsorted(ends[first:last], rows, "right")
        return np.asarray(shifts[owners] + rows * rises[owners] if rises.any() else shifts[owners])

    return computed_rows(int(counts.sum()), numbers)


def _taken(items: Items, rows: Tensor) -> Items:
    if not isinstance(items, DenseColumn | OptionalColumn | StructColumn):
        items = in_one_array(items) or items
    if isinstance(items, DenseColumn):
        return replace(items, rows=items.rows.rearranged(lambda tensor: rows_at(tensor, rows)))
    if isinstance(items, OptionalColumn):
        return OptionalColumn(_taken(items.column, rows), rows_at(items.missing, rows))
    if isinstance(items, StructColumn):
        return replace(items.with_fields(lambda field: _taken(field, rows)), length=rows.size)
    return taken(list(items) if _are_large(items) else column_of(items), rows.values())


def _are_large(items: Items) -> bool:
    """Such items are better moved one by one, since a ragged column moves them by a number for each element."""
    return is_large(weight_of(items, 0) // max(len(items), 1), 8 * _MANY_ELEMENTS)


def _pieces(numbers: Array, items: Items) -> Iterator[_Piece]:
    if not len(items):
        return
    if isinstance(items, OptionalColumn | RaggedColumn) and _are_large(items):
        pairs = ((at, _with_axes(item)) for at, item in zip(numbers[:, None], items, strict=True) if item)
        yield from (_alone(at, item) for at, item in pairs if item is not MISSING)
    elif isinstance(items, MixedColumn):
        for rows, kind in items.parts():
            yield from _pieces(numbers[rows], kind)
    elif isinstance(items, OptionalColumn):
        present = Part(slice(None), items.column).only(~items.missing.values())
        yield from _pieces(numbers[present.rows], present.items)
    elif isinstance(items, DenseColumn):
        shape = items.rows.shape[1:]
        shapes = np.broadcast_to(np.array(shape, np.int64), (len(items), len(shape)))
        yield _Piece(numbers, items, shapes, True, _is_literal(shape, items.rows.traits))
    elif isinstance(items, RaggedColumn):
        elements, shapes = items.elements, items.shapes.values()
        if items.each is not Each.ARRAY or not isinstance(elements, DenseColumn):
            yield _Piece(numbers, items, shapes, False, items.rank == 1)
        else:
            inner = np.broadcast_to(
                np.array(own := elements.rows.shape[1:], np.int64), (len(items), len(own))
            )
            is_literal = items.rank == 1 or elements.rows.traits.nested_lists
            yield _Piece(numbers, items, np.hstack([shapes, inner]), True, is_literal)
    elif isinstance(items, Column):
        yield _Piece(numbers, items, np.empty((len(items), 0), np.int64), False, False)
    else:
        nodes = [_with_axes(item or MISSING) for item in items]
        yield from (
            _alone(numbers[at : at + 1], node) for at, node in enumerate(nodes) if _stands_alone(node)
        )
        for part in split([MISSING if _stands_alone(node) else node for node in nodes]):
            if isinstance(part.items, Column):
                yield from _pieces(numbers[part.rows], part.items)
            else:
                yield from map(_alone, numbers[part.rows][:, None], part.items)


def _type_of(item: Node) -> str:
    shape = f"{spell_shape(item.shape)} " if isinstance(item, Dense) and item.size > 1 else ""
    kind = "text" if isinstance(item, Texts) else kind_of(item)
    return shape + kind + (f" of the zone {item.zone}" if isinstance(item, Times) and item.zone else "")


def _are_turned(pieces: list[_Piece], width: int) -> bool:
    if not all(piece.are_arrays and piece.shapes.shape[1] == 2 and not piece.is_literal for piece in pieces):
        return False
    shapes = np.concatenate([piece.shapes[piece.shapes.all(axis=1)] for piece in pieces])
    has_rows, has_columns = (shapes == width).all(axis=0)
    return bool(has_rows and not has_columns)


def _turned(piece: _Piece) -> _Piece:
    items, shapes = piece.items, piece.shapes[:, ::-1]
    if isinstance(items, Dense):
        items = items.rearranged(Tensor.reversed)
    elif isinstance(items, DenseColumn):
        items = DenseColumn(items.rows.rearranged(lambda tensor: tensor.permuted([0, 2, 1])))
    elif isinstance(items, RaggedColumn) and isinstance(items.elements, DenseColumn):
        # Its elements go column by column, so they are the new rows as they lie.
        width = int(shapes[shapes.all(axis=1), 1].max(initial=1))
        rows = items.elements.rows.rearranged(lambda tensor: reshaped(tensor, (tensor.size // width, width)))
        items = RaggedColumn.of(Each.ARRAY, shapes.prod(axis=1) // width, DenseColumn(rows))
    return piece._replace(items=items, shapes=shapes)


def _with_axes(item: Node) -> Node:
    if isinstance(item, Text):
        return as_list(texts) if (texts := as_texts(item)) else Text(item.rows)
    return item.dense() if isinstance(item, Sparse) else item


def _stands_alone(item: Node | None) -> bool:
    if isinstance(item, Sequence):
        return isinstance(item.items, Column)
    return isinstance(item, Table) or (isinstance(item, Dense) and is_large(item.size, _MANY_ELEMENTS))


def _alone(number: Array, item: Node | None) -> _Piece:
    if not isinstance(item, Dense | Sequence | Table):
        return _Piece(number, [item], np.empty((1, 0), np.int64), False, False)
    shapes = np.array([item.shape], np.int64)
    return _Piece(number, item, shapes, isinstance(item, Dense), _is_literal(item.shape, item.traits))


def _is_literal(shape: Shape, traits: Traits) -> bool:
    return len(shape) == 1 or (traits.nested_lists and bool(shape))


def _elements(piece: _Piece, *, by_rows: bool) -> Items:
    """Without those of an empty item."""
    items, by_rows = piece.items, by_rows and piece.shapes.shape[1] > 0
    if isinstance(items, Sequence | Table):
        column = rows_of(items) if by_rows else items_of(items)
    elif isinstance(items, Dense):
        column = DenseColumn(items if by_rows else as_vector(items))
    elif not piece.shapes.shape[1]:
        assert isinstance(items, Column | list)
        return items
    else:
        assert isinstance(items, Column)
        if by_rows and np.any((piece.shapes.prod(axis=1) == 0) & (piece.shapes[:, 0] > 0)):
            items = taken(items, np.flatnonzero(piece.shapes.prod(axis=1)))
        column = evened(as_lists(items, by_rows=by_rows).elements)
    if not (piece.are_arrays and isinstance(column, DenseColumn)):
        return column
    is_listed = piece.is_literal and len(column.rows.shape) > 1
    rows = as_vector(column.rows) if column.rows.shape[1:] == (1,) and not is_listed else column.rows
    return DenseColumn(with_traits(rows, rows.traits._replace(nested_lists=is_listed, column_names=())))


def _appended(columns: list[Items]) -> Items:
    """As `chained`, but one array where a type holds them all, and the fields of records matched by name."""
    if len(columns) < 2:
        return columns[0] if columns else []
    structs = [column for column in columns if isinstance(column, StructColumn)]
    if len(structs) == len(columns):
        fields = {
            name: _appended([own.fields.get(name) or repeated(MISSING, len(own)) for own in structs])
            for name in dict.fromkeys(name for own in structs for name in own.fields)
        }
        return StructColumn(fields, sum(map(len, structs)))
    if not all(map(_is_of_floats, columns)):  # A column of text without any cell is read as NaN.
        columns = [repeated(MISSING, len(own)) if is_all_nan(own) else own for own in columns]
    present = [column.column if isinstance(column, OptionalColumn) else column for column in columns]
    if len(meanings_of_nan([cast(Tensor, own.rows) for own in present if _is_of_floats(own)])) > 1:
        columns = list(map(_with_nans_as_missing, columns))
    inner = [column.column if isinstance(column, OptionalColumn) else column for column in columns]
    dense = [column for column in inner if isinstance(column, DenseColumn)]
    if len(dense) < len(columns) or len({column.rows.shape[1:] for column in dense}) > 1:
        return chained(columns)
    flags = [
        column.missing if isinstance(column, OptionalColumn) else repeated_row(np.array(False), len(column))
        for column in columns
    ]
    are_void = [own.view.strides == (0,) and bool(own[0].values()) for own in flags]
    model = next((column for column, is_void in zip(dense, are_void, strict=True) if not is_void), dense[0])
    arrays = [
        _first_row(model.rows, len(column)) if is_void else column.rows
        for column, is_void in zip(dense, are_void, strict=True)
    ]
    count = sum(map(len, columns))
    if not (rows := joined_arrays(arrays, (count, *model.rows.shape[1:]))):
        return chained(columns)
    whole = DenseColumn(rows, model.is_bare)
    has_missing = any(isinstance(column, OptionalColumn) for column in columns)
    return OptionalColumn(whole, end_to_end(flags, (count,))) if has_missing else whole


def _is_of_floats(column: Items) -> TypeGuard[DenseColumn]:
    return (
        isinstance(column, DenseColumn) and isinstance(column.rows, Tensor) and column.rows.dtype.kind == "f"
    )


def _with_nans_as_missing(column: Items) -> Items:
    """Those that stand for missing values, so that they can lie beside real ones."""
    if not (_is_of_floats(column) and isinstance(rows := column.rows, Tensor)):
        return column
    if rows.ndim > 1 or rows.traits.real_nans:
        return column
    return OptionalColumn(DenseColumn(with_traits(rows, REAL_NANS)), rows.mapped(np.dtype(bool), np.isnan))


def _first_row(array: Dense, count: int) -> Dense:
    """Over and over, to stand under missing values."""

    def again(tensor: Tensor) -> Tensor:
        shape, strides, offset = tensor.view
        return Tensor(tensor.storage, View((count, *shape[1:]), (0, *strides[1:]), offset))

    return array.rearranged(again)
