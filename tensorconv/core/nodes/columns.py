"""Between items and columns: the field of every record as one array, and a struct array as a table."""

import math
from dataclasses import replace
from operator import itemgetter

import numpy as np

from tensorconv.core.files.scratch import collect
from tensorconv.core.nodes.arrays import BATCH_ITEMS, Categories, Dense, Texts, Times, is_vector
from tensorconv.core.nodes.packing import packed, stacked_tensors
from tensorconv.core.nodes.strings import Strings
from tensorconv.core.nodes.traits import PLAIN, Traits
from tensorconv.core.nodes.tree import (
    Items,
    Node,
    Packed,
    Records,
    Sequence,
    Stack,
    Table,
    Text,
    items_of,
)
from tensorconv.core.running.scope import remembered
from tensorconv.core.tensors.casting import Tolerance, always_fits, cast
from tensorconv.core.tensors.copy import as_bytes, reshaped, to_array
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import Array, SourceStorage, Storage
from tensorconv.core.tensors.tensor import Order, Tensor

_FLAG = np.dtype(np.bool_)


def column_of(items: Items) -> Node:
    """The items as one array with a row for each, or as a table if they are records, or else as a list.

    The axes of length 1 that MATLAB gives scalars and vectors are dropped. A gap becomes NaN or a missing
    value. Integers and booleans have none, so with gaps they stay a list: of numbers, and holes.
    """
    if isinstance(items, Packed) and items.is_column:
        return Sequence(items, (len(items),))
    stack = packed(items) or packed(_of_one_type(items))
    if stack is None:
        return Sequence.of(items)
    rows, gaps = stack.rows, stack.gaps
    if isinstance(rows, Records):
        return table_of(_with_gaps_inside(rows, gaps) if gaps else rows)
    if is_vector(rows.shape[1:]):
        kept = [0, *(axis for axis, extent in enumerate(rows.shape) if axis and extent != 1)]
        rows = rows.rearranged(lambda tensor: tensor.permuted(kept))
    if gaps is None:
        return rows
    if isinstance(rows, Texts):  # An empty character array is an empty string, whatever its shape.
        is_text = np.array([False, *(isinstance(filler, Text) for filler in stack.fillers)])
        rows = replace(rows, lengths=masked(rows.lengths, gaps, 0)) if is_text.any() else rows
        gaps = gaps.mapped(_FLAG, lambda marks: (marks != 0) & ~is_text[marks.astype(np.uint8)])
    gaps = gaps.mapped(_FLAG, lambda marks: marks != 0)
    return _with_missing(rows, gaps) or Sequence.of(Stack(rows, gaps))


def _of_one_type(items: Items) -> Items:
    """Arrays of numbers in the one type that holds them all, if there is one."""
    types = {item.dtype for item in items if isinstance(item, Tensor) and item.size}
    if len(types) < 2 or not all(always_fits(dtype, np.result_type(*types)) for dtype in types):
        return ()
    common = np.result_type(*types)
    return [item.astype(common) if isinstance(item, Tensor) and item.size else item for item in items]


def gapped_numbers(node: Node) -> tuple[Tensor, Tensor] | None:
    """The rows and the gaps of a column of numbers with holes, which `column_of` gives for integers."""
    stack = node.items if isinstance(node, Sequence) else None
    if (
        isinstance(stack, Stack)
        and isinstance(stack.rows, Tensor)
        and stack.gaps
        and stack.fillers == (None,)
    ):
        return stack.rows, stack.gaps
    return None


def _with_gaps_inside(records: Records, gaps: Tensor) -> Records:
    """Where a record is absent, so is each of its fields."""
    absent = gaps.values() != 0

    def gapped(items: Items) -> Items:
        if not isinstance(items, Stack):
            return [None if gap else item for item, gap in zip(items, absent.tolist(), strict=True)]
        return Stack(
            items.rows, Tensor.of(absent if items.gaps is None else absent | (items.gaps.values() != 0))
        )

    return replace(records, fields={name: gapped(items) for name, items in records.fields.items()})


def _with_missing(rows: Dense, gaps: Tensor) -> Dense | None:
    match rows:
        case Tensor():
            return masked(rows, gaps, np.nan) if rows.dtype.kind in "fc" else None
        case Texts():
            return replace(rows, lengths=masked(rows.lengths, gaps, -1))
        case Times():
            nothing = np.iinfo(np.int64).min if rows.counts.dtype.kind == "i" else np.nan
            return replace(rows, counts=masked(rows.counts, gaps, nothing))
        case Categories():
            return replace(
                rows, codes=masked(rows.positions(), gaps, -1), labels=dict(enumerate(rows.labels.values()))
            )


def masked(tensor: Tensor, gaps: Tensor, fill: float) -> Tensor:
    """`tensor` with `fill` in each row where `gaps` is not 0."""

    step = max(BATCH_ITEMS // max(math.prod(tensor.shape[1:]), 1), 1)

    def block(values: Tensor, marks: Tensor, start: int) -> Array:
        part = to_array(values[start : start + step])
        part[marks[start : start + step].values() != 0] = fill
        return part

    def load() -> Storage:
        values, marks = tensor.opened(), gaps.opened()
        blocks = (as_bytes(block(values, marks, start)) for start in range(0, tensor.shape[0], step))
        return SourceStorage(collect(blocks), 0, tensor.dtype)

    return Tensor.deferred(remembered(load), tensor.dtype, tensor.shape)


def table_of(records: Records) -> Table:
    """A row for each record."""
    return Table(
        {name: column_of(items) for name, items in records.fields.items()},
        records.size,
        traits=records.traits,
    )


def columns_of(matrix: Dense) -> list[Dense]:
    return [matrix.rearranged(itemgetter((slice(None), at))) for at in range(matrix.shape[1])]


def named_columns(matrix: Tensor) -> Table:
    """A matrix that has `column_names` as a table."""
    return Table({name: matrix[:, at] for at, name in enumerate(matrix.traits.column_names)}, matrix.shape[0])


def as_matrix(table: Table) -> Tensor | None:
    """The reverse of `named_columns`, if each column is a vector of numbers."""
    columns = {
        name: column
        for name, column in table.columns.items()
        if isinstance(column, Tensor) and column.size == table.rows
    }
    if len(columns) < max(len(table.columns), 2):
        return None
    dtype, remedy = np.result_type(*(column.dtype for column in columns.values())), "pick columns with --var"
    return side_by_side(
        {name: cast(column, dtype, Tolerance.EXACT, name, remedy) for name, column in columns.items()}
    )


def side_by_side(columns: dict[str, Tensor]) -> Tensor:
    """Vectors of one type and length as the named columns of a matrix."""
    vectors = [reshaped(column, (column.size,)) for column in columns.values()]
    return replace(stacked_tensors(vectors).reversed(), traits=Traits(column_names=tuple(columns)))


def records_of(table: Table) -> Records:
    """A record for each row."""
    return Records(
        {name: rows_of(column) for name, column in table.columns.items()}, (table.rows,), table.traits
    )


def rows_of(column: Node) -> Items:
    """The rows of a table's column. Of an n x 1 array they are scalars."""
    if isinstance(column, Sparse):
        column = column.dense()
    if isinstance(column, Dense):
        return Stack(as_vector(column) if column.shape[1:] == (1,) else column)
    if isinstance(column, Table):
        return Stack(records_of(column))
    if isinstance(column, Text):
        return [Text((row,)) for row in column.rows]
    assert isinstance(column, Sequence | Records), column
    items, count = items_of(column), column.shape[0]
    if len(items) == count:
        return items
    return [Sequence(items[row::count], column.shape[1:]) for row in range(count)]


def some_rows(table: Table, rows: slice) -> Table:
    def cut(column: Node) -> Node:
        if isinstance(column, Sparse):
            return column.part(range(table.rows)[rows], range(column.shape[1]))
        if isinstance(column, Dense):
            return column.rearranged(lambda tensor: tensor[rows])
        if isinstance(column, Text):
            return replace(column, rows=column.rows[rows])
        if isinstance(column, Table):
            return some_rows(column, rows)
        assert isinstance(column, Sequence | Records)

        def taken(items: Items) -> Items:
            starts = range(0, len(items), max(table.rows, 1))
            return (
                items[rows]
                if len(starts) < 2
                else [item for at in starts for item in items[at : at + table.rows][rows]]
            )

        shape = (count, *column.shape[1:])
        if isinstance(column, Sequence):
            return Sequence(taken(column.items), shape, column.traits)
        return Records({key: taken(items) for key, items in column.fields.items()}, shape, column.traits)

    count = len(range(table.rows)[rows])
    return replace(table, columns={key: cut(column) for key, column in table.columns.items()}, rows=count)


def as_vector(array: Dense, order: Order = "C") -> Dense:
    """The elements along one axis, in `order`."""
    if is_vector(array.shape) and array.shape:
        axis = array.shape.index(array.size)
        return array.rearranged(lambda tensor: tensor.permuted([axis]))
    return array.rearranged(lambda tensor: reshaped(tensor, (array.size,), order))


def as_texts(node: Node) -> Texts | None:
    """An array of texts; or a list of nothing but strings, or the rows of a character array, as one."""
    if isinstance(node, Texts):
        return node
    if isinstance(node, Text) and len(node.rows) > 1:
        return Texts.of(Strings.of(node.rows))
    if not isinstance(node, Sequence):
        return None
    if not isinstance(node.items, Stack) and not all(isinstance(item, Text) for item in node.items):
        return None
    stack = packed(node.items)
    if not stack or not isinstance(stack.rows, Texts) or len(stack.rows.shape) > 1:
        return None
    texts = stack.rows
    if stack.gaps:
        if not all(isinstance(filler, Text) for filler in stack.fillers):
            return None
        texts = replace(texts, lengths=masked(texts.lengths, stack.gaps, 0))
    return replace(texts.rearranged(lambda tensor: reshaped(tensor, node.shape, "F")), traits=node.traits)


def as_list(texts: Texts) -> Sequence:
    """The reverse of `as_texts`."""
    return Sequence(Stack(replace(as_vector(texts, "F"), traits=PLAIN)), texts.shape, texts.traits)
