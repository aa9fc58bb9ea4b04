"""Reading the items of a large cell or struct array with NumPy, a column at a time.

One comparison finds the tags of all matrices in a block of bytes, and their lengths show which hold which. Like
items become a `Stack`, whatever their text lengths and storage types, and with empty items among them. Matrices
of several shapes, and cells of those, become `Uneven`. Any other column becomes a list, which the parser fills.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tensorconv.core.errors import FormatError
from tensorconv.core.files.source import Source
from tensorconv.core.limits import MAX_DEPTH, TreeBudget
from tensorconv.core.nodes.tree import MAX_FILLERS, UNSET, Items, Node, Records, Sequence, Stack
from tensorconv.core.nodes.uneven import Uneven
from tensorconv.core.tensors.storage import Array, MemoryStorage, View
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.formats.matlab import model
from tensorconv.formats.matlab.v5 import elements
from tensorconv.formats.matlab.v5.blocks import Block
from tensorconv.formats.matlab.v5.elements import (
    COLUMNS_WORD,
    FLAGS_WORD,
    LENGTH_WORD,
    ROWS_WORD,
    SHAPE_BYTES_WORD,
    USUAL_HEAD_BYTES,
    Elements,
)
from tensorconv.formats.matlab.v5.rows import (
    CharRows,
    Fillers,
    LikeArrays,
    Rows,
    UnevenArrays,
    UnlikeError,
    bodies,
    require,
    shapes_and_offsets,
    spread,
    stack_of,
    usual_shapes,
)

_ABSENT = -1  # in place of a matrix, for the fields of a record that is itself a gap


class Context(NamedTuple):
    parse: Callable[[Source, list[int], int], list[Node]]  # the matrices at some positions, at a depth
    budget: TreeBudget
    notes: list[str]


class Column:
    """The items of a cell array, or one field of a struct array, as they arrive block by block."""

    def __init__(self, context: Context, depth: int, *, is_nested: bool = False) -> None:
        self._is_nested = is_nested  # whether it runs through many cells, so that it must be `Uneven`
        self._context = context
        self._depth = depth
        self._rows: Rows | None = None
        self._gaps: list[Array] = []
        self._fillers: dict[bytes, tuple[int, Node]] = {}
        self._count = self._stored_bytes = 0
        self._list: list[Node | None] | None = None

    @property
    def is_list(self) -> bool:
        return self._list is not None

    def add(self, block: Block, matrices: Array) -> None:
        if self._list is None:
            try:
                self._stack(block, matrices)
                return
            except (UnlikeError, FormatError):
                self._context.budget.spend(self._depth, self._count)
                self._list = list(self.items())
        self._context.budget.spend(self._depth, len(matrices))
        parsed = iter(self._parse(block, matrices[matrices != _ABSENT]))
        self._list += [UNSET if matrix == _ABSENT else next(parsed) for matrix in matrices.tolist()]

    def items(self) -> Items:
        if self._list is not None or not self._count:
            return self._list or []
        gaps, fillers = np.concatenate(self._gaps), tuple(filler for _, filler in self._fillers.values())
        if self._rows is None:
            rows = Tensor(MemoryStorage(np.zeros(1)), View((self._count, 1, 1), (0, 0, 0)))
            return Stack(rows, Tensor.of(gaps), fillers)
        return self._rows.items(gaps, fillers)

    def _parse(self, block: Block, matrices: Array) -> list[Node]:
        return self._context.parse(block.source, (block.start + block.starts[matrices]).tolist(), self._depth)

    def _stack(self, block: Block, matrices: Array) -> None:
        """Nothing that `items` gives is changed unless all of the matrices fit."""
        heads = block.gather(block.starts[matrices], USUAL_HEAD_BYTES).view("<u4")
        absent = matrices == _ABSENT
        heads[absent | (heads[:, LENGTH_WORD] == 0)] = 0
        gaps = self._find_gaps(block, matrices, heads)
        self._stored_bytes += int(heads[:, LENGTH_WORD].sum()) + 8 * int(np.count_nonzero(~absent))
        filled = np.flatnonzero(gaps == 0) if gaps.any() else slice(None)
        chosen = matrices[filled]
        rows = self._rows or (self._new_rows(block, chosen[0]) if len(chosen) else None)
        if rows:
            require(
                rows.row_bytes * (self._count + len(matrices)) <= model.MAX_STACK_GROWTH * self._stored_bytes
            )
            if self._count and not self._rows:
                rows.add(block, chosen[:0], heads[:0], slice(0), self._count)
            try:
                rows.add(block, chosen, heads[filled], filled, len(matrices))
            except UnlikeError:
                if not isinstance(rows, LikeArrays):
                    raise
                rows = rows.uneven(np.concatenate([gaps[:0], *self._gaps]))
                rows.add(block, chosen, heads[filled], filled, len(matrices))
        self._rows = rows
        self._gaps.append(gaps)
        self._count += len(matrices)

    def _find_gaps(self, block: Block, matrices: Array, heads: Array) -> Array:
        """For each empty item its number among the fillers, and 0 for the others. '' is a string like any other."""
        gaps = np.zeros(len(matrices), np.uint8)
        left = np.flatnonzero((heads[:, ROWS_WORD] == 0) | (heads[:, COLUMNS_WORD] == 0))
        if not len(left):
            return gaps
        empty = heads[left]
        code, is_0x0 = empty[:, FLAGS_WORD] & 0xFF, (empty[:, ROWS_WORD] | empty[:, COLUMNS_WORD]) == 0
        left = left[(code != elements.CHAR) | ~is_0x0]
        while len(left):
            head = heads[left[0]]
            # Only if the head is all there is to an item do equal heads mean equal items.
            require(head[LENGTH_WORD] <= USUAL_HEAD_BYTES + 8 and head[SHAPE_BYTES_WORD] in (0, 8))
            require(head[SHAPE_BYTES_WORD - 1] in (0, elements.INT32))
            require(head[FLAGS_WORD] & 0xFF not in (elements.STRUCT, elements.OBJECT, elements.CLASSDEF))
            if (key := head.tobytes()) not in self._fillers:
                require(len(self._fillers) < MAX_FILLERS)
                filler = self._parse(block, matrices[left[:1]])[0] if head[LENGTH_WORD] else UNSET
                self._fillers[key] = len(self._fillers) + 1, filler
            same = (heads[left] == head).all(axis=1)
            gaps[left[same]], left = self._fillers[key][0], left[~same]
        return gaps

    def _new_rows(self, block: Block, matrix: int) -> Rows:
        start = block.start + int(block.starts[matrix])
        cursor = Elements(block.source, "<", start)
        head = cursor.head()
        assert head
        require(self._depth < MAX_DEPTH)
        if head.class_code == elements.CELL:
            first = cursor.head()  # Cells of text or structs have more to gain from stacks of their own.
            require(not first or first.class_code in (elements.CELL, *elements.NUMERIC_CLASSES))
            return _Cells(Column(self._context, self._depth + 1, is_nested=True))
        if self._is_nested:
            require(head.class_code in elements.NUMERIC_CLASSES)
            return UnevenArrays(head)
        if head.class_code == elements.CHAR:
            return CharRows()

        def prefix() -> bytes:
            return block.source.read(start + 8, cursor.position - start - 8)

        if head.class_code in elements.NUMERIC_CLASSES:
            return LikeArrays(head, prefix())
        require(head.class_code == elements.STRUCT and math.prod(head.view.shape) == 1)
        names = model.field_names(cursor.field_names(start + 8 + head.length), self._context.notes)
        require(bool(names))
        return _Structs({name: Column(self._context, self._depth + 1) for name in names}, prefix())


class _Structs:
    """1x1 structs with the same fields."""

    def __init__(self, columns: dict[str, Column], prefix: bytes) -> None:
        self._columns = columns
        self._prefix = prefix
        self.row_bytes = 8 * len(columns)

    def add(self, block: Block, matrices: Array, heads: Array, filled: Array | slice, count: int) -> None:
        ends, fields = bodies(block, matrices, self._prefix), []
        for _ in self._columns:
            fields.append(np.searchsorted(block.starts, ends).clip(max=len(block.starts) - 1))
            require(block.starts[fields[-1]] == ends)
            ends = block.ends[fields[-1]]
        require(ends == block.ends[matrices])
        for column, field in zip(self._columns.values(), fields, strict=True):
            column.add(block, spread(field, filled, count, _ABSENT))

    def items(self, gaps: Array, fillers: Fillers) -> Items:
        fields = {name: column.items() for name, column in self._columns.items()}
        return stack_of(Records(fields, gaps.shape), gaps, fillers)


class _Cells:
    """Cell arrays of any shapes, whose items all go into one column."""

    row_bytes = 16

    def __init__(self, column: Column) -> None:
        self._column = column
        self._shapes: list[Array] = []

    def add(self, block: Block, matrices: Array, heads: Array, filled: Array | slice, count: int) -> None:
        shapes = usual_shapes(heads, elements.CELL)
        if len(matrices):
            items, lasts = block.children(matrices), np.cumsum(shapes[:, 0] * shapes[:, 1]) - 1
            require(len(items) == lasts[-1] + 1)
            starts = np.append(0, block.ends[items[:-1]])
            starts[np.append(0, lasts[:-1] + 1)] = block.starts[matrices] + USUAL_HEAD_BYTES
            require(block.starts[items] == starts)
            require(block.ends[items[lasts]] == block.ends[matrices])
            self._column.add(block, items)
        self._shapes.append(spread(shapes, filled, count, 0))

    def items(self, gaps: Array, fillers: Fillers) -> Items:
        contents, (shapes, offsets) = self._column.items(), shapes_and_offsets(self._shapes)
        if isinstance(contents, Uneven):
            return Uneven(contents, offsets, shapes, gaps, fillers)
        listed = list(contents)
        return [
            fillers[gap - 1] if gap else Sequence(listed[at : at + rows * columns], (rows, columns))
            for at, (rows, columns), gap in zip(
                offsets.tolist(), shapes.tolist(), gaps.tolist(), strict=False
            )
        ]
