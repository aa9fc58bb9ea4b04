"""Many objects at once, parsed by Arrow in blocks, on all cores and in fixed memory.

Arrow cannot take every file, nor every number exactly. Both ways in give None for those, which Python then parses.
"""

import re
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
from pyarrow import json

from tensorconv.core.arrow.buffers import ArrowArray, ArrowType
from tensorconv.core.arrow.importing import table_from_batches
from tensorconv.core.files.source import Source
from tensorconv.core.limits import MAX_AXES
from tensorconv.core.nodes.arrays import Dense, batches
from tensorconv.core.nodes.columns import gapped_numbers, rows_of
from tensorconv.core.nodes.tree import Items, Node, Records, Stack, Table
from tensorconv.core.nodes.walking import stored_nodes
from tensorconv.core.running.parallel import parallel_map
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.formats.json import CLASS_KEY, COMPLEX_KEYS

BLOCK_BYTES = 800_000  # Arrow takes no value of more than a megabyte, and a block of a list is one value.
_LAST_LINE_END = re.compile(rb"(?s:.*)(\n)")
_FIRST_KEY = re.compile(rb'\s*\{\s*("[^"]*")')
_KEY = re.compile(rb'"[^"]*+"\s*+:')
# Arrow makes a column of each key. With more, objects are maps or so wide that Python is faster.
_MOST_KEYS = 1000


class _NotForArrowError(Exception):
    pass


def table_of_lines(source: Source) -> Table | None:
    """Of JSON lines, if each column has one type."""
    return _table(_blocks(source, _LAST_LINE_END), _rows_of_lines, pa.int64())


def records_of_list(inside: Source) -> Records | None:
    """Of what is between the brackets of a list, if that is objects with the same keys and like values.

    A block ends where an object seems to. If that is really within a value, the block does not parse.
    """
    if not (key := _FIRST_KEY.match(inside.peek(0, 2**12))):
        return None
    last_comma = re.compile(rb"(?s:.*)\}\s*(,)\s*\{\s*" + re.escape(key[1]))
    table = _table(_blocks(inside, last_comma), _rows_of_list, pa.float64())
    try:
        return _records(table) if table else None
    except _NotForArrowError:
        return None


def _table(
    blocks: Iterator[bytes],
    rows_of_block: Callable[[bytes, ArrowType | None], ArrowArray],
    integer: ArrowType,
) -> Table | None:
    """The first block decides the types."""
    first = next(blocks)
    if len(set(_KEY.findall(first))) > _MOST_KEYS:
        return None
    try:
        kind = _restated(rows_of_block(first, None).type, integer)
        parts = parallel_map(lambda block: rows_of_block(block, kind), chain([first], blocks))
        table = table_from_batches(pa.schema(kind), map(pa.RecordBatch.from_struct_array, parts))
    except (pa.ArrowException, _NotForArrowError):
        return None
    return None if _may_be_rounded(table) else table


def _blocks(source: Source, last_gap: re.Pattern[bytes]) -> Iterator[bytes]:
    """Cut at what the pattern's group finds, which is left out."""
    held: list[bytes] = []
    for offset in range(0, source.size, BLOCK_BYTES):
        chunk = source.read(offset, min(BLOCK_BYTES, source.size - offset))
        if gap := last_gap.match(chunk):
            yield b"".join((*held, chunk[: gap.start(1)]))
            held, chunk = [], chunk[gap.end(1) :]
        held.append(chunk)
    yield b"".join(held)


def _rows_of_lines(block: bytes, kind: ArrowType | None) -> ArrowArray:
    how = None if kind is None else json.ParseOptions(pa.schema(kind), unexpected_field_behavior="error")
    table = json.read_json(pa.BufferReader(block + b"\n"), json.ReadOptions(False, len(block) + 2), how)
    table.validate(full=True)  # that its text is UTF-8
    if not table.num_columns:
        raise _NotForArrowError
    return pa.StructArray.from_arrays([column.combine_chunks() for column in table], table.column_names)


def _rows_of_list(block: bytes, kind: ArrowType | None) -> ArrowArray:
    """Arrow reads only lines of objects, so the block becomes one such line."""
    whole = _rows_of_lines(b'{"": [%b]}' % block, None if kind is None else pa.struct({"": pa.list_(kind)}))
    rows = whole.field(0).values
    # To Arrow, a key that is not there is null. The quotes show whether there is such a key.
    quotes = block.count(b'"') - (block.replace(b"\\\\", b"").count(b'\\"') if b"\\" in block else 0)
    if len(whole) != 1 or rows.null_count or quotes != 2 * _strings_in(rows):
        raise _NotForArrowError
    return rows


def _strings_in(array: ArrowArray) -> int:
    """Keys included."""
    kind, count = array.type, int(len(array) - array.null_count)
    if pa.types.is_struct(kind):
        return count * len(kind) + sum(map(_strings_in, array.flatten()))
    if pa.types.is_list(kind):
        return _strings_in(array.values)
    return count if pa.types.is_string(kind) or pa.types.is_timestamp(kind) else 0


def _restated(kind: ArrowType, integer: ArrowType, depth: int = 0) -> ArrowType:
    """Arrow would take a string for a time, and drop its offset."""
    if depth >= MAX_AXES:
        raise _NotForArrowError
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_restated(field.type, integer, depth + 1)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_restated(kind.value_type, integer, depth + 1))
    return pa.string() if pa.types.is_timestamp(kind) else integer if pa.types.is_integer(kind) else kind


def _may_be_rounded(table: Table) -> bool:
    """Whether a double is so large that it may have been an integer."""
    return any(
        (np.abs(batch) >= 2**53).any()
        for node in stored_nodes(table)
        if isinstance(node, Tensor) and node.dtype.kind == "f"
        for batch in batches(node)
    )


def _records(table: Table) -> Records:
    if CLASS_KEY in table.columns or tuple(table.columns) == COMPLEX_KEYS:
        raise _NotForArrowError
    return Records({name: _field(column) for name, column in table.columns.items()}, (table.rows,))


def _field(column: Node) -> Items:
    if isinstance(column, Table):
        return Stack(_records(column))
    if isinstance(column, Dense) and column.size:
        return Stack(column)
    if gapped_numbers(column):
        return rows_of(column)
    raise _NotForArrowError
