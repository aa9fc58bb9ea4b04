"""Columns as Arrow arrays, some rows at a time. A column's type is settled first, and holds for all its rows."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, assert_never

import numpy as np
import pyarrow as pa

from tensorconv.core.arrow.buffers import ArrowArray, ArrowType, from_strings, from_values, validity
from tensorconv.core.arrow.gathering import gathered
from tensorconv.core.errors import LossError
from tensorconv.core.nodes import times
from tensorconv.core.nodes.arrays import BATCH_ITEMS, Categories, Dense, Texts, Times, batches
from tensorconv.core.nodes.columns import as_vector, rows_of, table_of
from tensorconv.core.nodes.lists import Lists, row_count
from tensorconv.core.nodes.strings import Strings
from tensorconv.core.nodes.tree import Node, Records, Stack, Table
from tensorconv.core.running import progress
from tensorconv.core.running.parallel import parallel_map
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import Array
from tensorconv.core.tensors.tensor import Tensor

BATCH_BYTES = 4 * 2**20
# Fewer would make the work for each column of a wide table outweigh that for its values.
_FEWEST_ROWS = 2**10
_MOST_BYTES = 32 * 2**20


class Column(NamedTuple):
    kind: ArrowType
    # The rows of a range, which are null where the flags, if there are any, are set.
    take: Callable[[slice, Array | None], ArrowArray]
    row_bytes: float  # on average


def record_batches(table: Table, finish: Callable[[Any], Any] = lambda batch: batch) -> Iterator[Any]:
    """The rows in order, as one `RecordBatch` or more of the same schema, each passed through `finish` on a thread."""
    whole = prepared(table, "")

    def batch(rows: slice) -> tuple[Any, int]:
        made = pa.RecordBatch.from_struct_array(whole.take(rows, None))
        return finish(made), int(made.num_rows * whole.row_bytes)

    for result, size in parallel_map(batch, row_ranges(table.rows, whole.row_bytes)):
        yield result
        progress.advance(size)


def row_ranges(rows: int, row_bytes: float) -> Iterator[slice]:
    """At least one range."""
    row_bytes = max(row_bytes, 1)
    step = int(max(min(BATCH_BYTES / row_bytes, BATCH_ITEMS), min(_MOST_BYTES / row_bytes, _FEWEST_ROWS), 1))
    return (slice(start, min(start + step, rows)) for start in range(0, max(rows, 1), step))


def prepared(column: Node, name: str) -> Column:
    if isinstance(column, Sparse):
        column = column.dense()
    if isinstance(column, Dense):
        return _array(as_vector(column) if column.shape[1:] == (1,) else column, name)
    if isinstance(column, Table):
        return _structs(column, name)
    items = gathered(rows_of(column), name)
    return _lists(items, name) if isinstance(items, Lists) else _stack(items, name)


def _array(array: Dense, name: str) -> Column:
    """Each axis after the first is a list of fixed size."""
    array = (times.in_ticks(array)[0] if isinstance(array, Times) else array).opened()
    element, convert, size = _elements(array, name)
    kinds = [element]
    for extent in array.shape[:0:-1]:
        kinds.append(pa.list_(kinds[-1], extent))

    def take(rows: slice, missing: Array | None) -> ArrowArray:
        part = array.rearranged(lambda tensor: tensor[rows])
        values = convert(part, missing if len(kinds) == 1 else None)
        for depth, kind in zip(range(len(kinds) - 1, 0, -1), kinds[1:], strict=True):
            nulls = validity(missing if depth == 1 else None)
            values = pa.Array.from_buffers(kind, math.prod(part.shape[:depth]), [nulls], children=[values])
        return values

    return Column(kinds[-1], take, size * math.prod(array.shape[1:]))


def _elements(array: Dense, name: str) -> tuple[ArrowType, Callable[[Any, Array | None], ArrowArray], float]:
    """The type of an element, the way to convert a part of the array, and the bytes of an element."""
    match array:
        case Tensor():
            if array.dtype.kind == "c":
                raise LossError(f"'{name}' is complex; use --part real, imag, abs, angle or pair")
            kind = pa.from_numpy_dtype(array.dtype)
            return kind, lambda part, missing: from_values(part.values(), missing), array.dtype.itemsize
        case Texts():
            kind = pa.large_string()

            def strings(part: Texts, missing: Array | None) -> ArrowArray:
                found = part.strings()
                return from_strings(found._replace(missing=_either(missing, found.missing)))

            total = sum(int(lengths.sum()) for lengths in batches(array.lengths))
            return kind, strings, 8 + total / max(array.size, 1)
        case Times():
            return _times(array)
        case Categories():
            kind = pa.dictionary(pa.int32(), pa.string(), array.is_ordered)
            labels = from_strings(Strings.of(array.labels.values()), pa.string())

            def codes(part: Categories, missing: Array | None) -> ArrowArray:
                places = part.positions().values().ravel()
                indices = from_values(places, _either(missing, places < 0))
                return pa.DictionaryArray.from_arrays(indices, labels, ordered=array.is_ordered, safe=False)

            return kind, codes, 4 + labels.nbytes / max(len(labels), 1)
        case _:
            assert_never(array)


def _times(array: Times) -> tuple[ArrowType, Callable[[Times, Array | None], ArrowArray], float]:
    unit, factor = ("s", 86_400) if array.unit == "D" else (array.unit, 1)
    kind = pa.duration(unit) if array.is_duration else pa.timestamp(unit, array.zone or None)
    if array.unit == "D" and not array.is_duration and not array.zone:
        kind, factor = pa.date32(), 1

    def counts(part: Times, missing: Array | None) -> ArrowArray:
        ticks = part.counts.values().ravel()
        scaled = (ticks * factor).astype(f"i{kind.bit_width // 8}", copy=False)
        return from_values(scaled, _either(missing, ticks == times.NAT), kind)

    return kind, counts, 8


def _structs(table: Table, name: str) -> Column:
    fields = {key: prepared(column, f"{name}.{key}".lstrip(".")) for key, column in table.columns.items()}
    kind = pa.struct([(key, field.kind) for key, field in fields.items()])

    def take(rows: slice, missing: Array | None) -> ArrowArray:
        children = [field.take(rows, None) for field in fields.values()]
        return pa.Array.from_buffers(kind, rows.stop - rows.start, [validity(missing)], children=children)

    return Column(kind, take, sum(field.row_bytes for field in fields.values()))


def _stack(stack: Stack, name: str) -> Column:
    inner = prepared(table_of(stack.rows) if isinstance(stack.rows, Records) else stack.rows, name)
    if stack.gaps is None:
        return inner
    gaps = stack.gaps.opened()
    return inner._replace(
        take=lambda rows, missing: inner.take(rows, _either(missing, gaps[rows].values() != 0))
    )


def _lists(lists: Lists, name: str) -> Column:
    elements = prepared(lists.elements, name)
    return Column(
        pa.large_list(elements.kind),
        lambda rows, missing: list_array(lists[rows], lambda run: elements.take(run, None), missing),
        8 + elements.row_bytes * row_count(lists.elements) / max(len(lists), 1),
    )


def list_array(lists: Lists, elements: Callable[[slice], ArrowArray], missing: Array | None) -> ArrowArray:
    """`elements` gives the values of a range of the lists' elements."""
    starts, lengths = (part.values().astype(np.int64) for part in (lists.starts, lists.lengths))
    low, high = (int(starts.min()), int((starts + lengths.clip(0)).max())) if len(starts) else (0, 0)
    places = Strings.gathered(np.arange(high - low), starts - low, lengths)
    values = elements(slice(low, high))
    if np.any(places.offsets[:-1] != starts - low):  # The rows were picked with a step.
        values = values.take(from_values(places.data))
    buffers = [validity(_either(missing, places.missing)), pa.py_buffer(places.offsets)]
    return pa.Array.from_buffers(pa.large_list(values.type), len(starts), buffers, children=[values])


def _either(some: Array | None, others: Array | None) -> Array | None:
    return others if some is None else some if others is None else some | others
