"""Writing the items of a large cell or struct array with NumPy, a block of records at a time.

Each column says how long its matrices are. That gives every matrix its place in the block, and each column then
puts its heads and its values there in a few indexing steps. The bytes are those that the writer gives one by one.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from tensorconv.core.nodes.arrays import BATCH_ITEMS, Texts
from tensorconv.core.nodes.strings import Strings
from tensorconv.core.nodes.tree import Items, Node, Packed, Records, Sequence, Stack, Text
from tensorconv.core.nodes.uneven import Uneven
from tensorconv.core.nodes.walking import stored_nodes
from tensorconv.core.running import progress
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import Array
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.formats.matlab import model, utf16
from tensorconv.formats.matlab.v5 import elements
from tensorconv.formats.matlab.v5.blocks import BLOCK_BYTES, runs

Nodes: TypeAlias = Iterable[Node | None]
Encode: TypeAlias = Callable[[Nodes], Strings]  # the matrices of some nodes, made one by one

_MATRIX_BYTES = 64
_FEW_RECORDS = 8


class _Matrices(NamedTuple):
    sizes: Array
    put: Callable[[Array, Array], None]  # into a block of zeros, each at its start


def write_stacks(
    columns: list[Items], append: Callable[[memoryview], None], write: Callable[[Nodes], None], encode: Encode
) -> None:
    """Records that are too large to be worth a block go to `write`."""
    columns = list(map(_opened, columns))
    done, step = 0, BATCH_ITEMS
    while done < len(columns[0]):
        part = [items[done : done + step] for items in columns]
        count, weight = len(part[0]), _weight(part)
        step = min(max(count * BLOCK_BYTES // weight, _FEW_RECORDS), BATCH_ITEMS)
        if weight <= 2 * BLOCK_BYTES:
            records = _joined([_column(items, np.arange(count), encode) for items in part])
            ends = np.cumsum(records.sizes)
            block = np.zeros(ends[-1], np.uint8)
            records.put(block, ends - records.sizes)
            append(block.data)
        elif count <= _FEW_RECORDS:
            write(item for record in zip(*part, strict=True) for item in record)
        else:
            continue
        done += count


def _opened(items: Items) -> Items:
    """Columns are read side by side, so the cache must not drop one for the next."""
    if not isinstance(items, Stack):
        return items
    rows = items.rows
    if isinstance(rows, Records):
        return replace(
            items, rows=replace(rows, fields={key: _opened(own) for key, own in rows.fields.items()})
        )
    return replace(items, rows=rows.opened())


def _weight(columns: list[Items]) -> int:
    """About the bytes that the items take in the file."""
    weight = 0
    for node in stored_nodes(
        Records({str(at): items for at, items in enumerate(columns)}, (len(columns[0]),))
    ):
        match node:
            case Records():
                weight += _MATRIX_BYTES * (node.size + sum(map(_total_items, node.fields.values())))
            case Sequence():
                weight += _MATRIX_BYTES * _total_items(node.items)
            case Texts():
                weight += int(node.lengths.values().sum(dtype=np.int64)) + _MATRIX_BYTES * (
                    node.size - node.shape[0]
                )
            case Text():
                weight += sum(map(len, node.rows))
            case Tensor() | Sparse():
                weight += node.nbytes
    return weight


def _total_items(items: Items) -> int:
    return items.total_items if isinstance(items, Packed) else len(items)


def _column(items: Items, chosen: Array, encode: Encode) -> _Matrices:
    """The matrices of the items with the `chosen` numbers."""
    if isinstance(items, Uneven):
        gaps = items.gaps[chosen].astype(np.intp)
    elif not isinstance(items, Stack):
        return _copied(encode(items[number] for number in chosen.tolist()))
    elif items.gaps is None:
        return _rows(items, chosen, encode)
    else:
        gaps = items.gaps.values()[chosen].astype(np.intp)
    filled, empty = np.flatnonzero(gaps == 0), np.flatnonzero(gaps)
    fillers = _copied(encode(items.fillers).take(gaps[empty] - 1))
    rows = (
        _uneven(items, chosen[filled], encode)
        if isinstance(items, Uneven)
        else _rows(items, chosen[filled], encode)
    )
    return _mingled((filled, rows), (empty, fillers))


def _uneven(items: Uneven, chosen: Array, encode: Encode) -> _Matrices:
    contents, shapes, starts = items.contents, items.shapes[chosen], items.offsets[chosen]
    counts = items.offsets[chosen + 1] - starts
    if isinstance(contents, Tensor):
        data = np.ascontiguousarray(contents.values(), elements.little_endian(contents.dtype)).view(np.uint8)
        width = contents.dtype.itemsize
        progress.advance(len(data))
        return _of_one_part(
            Strings.gathered(data, width * starts, width * counts),
            shapes,
            *elements.number_codes(contents.dtype),
        )
    inner = _column(contents, runs(starts, counts), encode)
    ends, firsts = np.append(0, np.cumsum(inner.sizes)), np.cumsum(counts) - counts
    sizes = elements.USUAL_HEAD_BYTES + ends[firsts + counts] - ends[firsts]

    def put(block: Array, places: Array) -> None:
        _put_rows(block, places, _heads(elements.CELL, shapes, sizes).view(np.uint8))
        inner.put(block, np.repeat(places + elements.USUAL_HEAD_BYTES - ends[firsts], counts) + ends[:-1])

    return _Matrices(sizes, put)


def _rows(stack: Stack, chosen: Array, encode: Encode) -> _Matrices:
    rows = stack.rows
    if isinstance(rows, Tensor):
        return _numbers(rows, chosen)
    if isinstance(rows, Records):
        head = elements.struct_head((1, 1), rows.fields, "", model.old_style_name(rows))
        fields = [_column(items, chosen, encode) for items in rows.fields.values()]
        return _tagged(_joined([_side_by_side(len(chosen), head), *fields]))
    if isinstance(rows, Texts) and len(rows.shape) == 1:
        strings = rows.strings()
        if strings.missing is None and strings.is_unicode():
            return _strings(strings if len(chosen) == strings.size else strings.take(chosen))
    return _column(list(Stack(rows)), chosen, encode)


def _numbers(rows: Tensor, chosen: Array) -> _Matrices:
    first, *others = elements.around_values(rows.dtype, rows.shape[1:])
    pieces: list[bytes | Array] = [first]
    parts = model.parts_of(rows.permuted([0, *range(rows.ndim - 1, 0, -1)]))
    for part, after in zip(parts, others, strict=True):
        values = np.ascontiguousarray(part.values()[chosen], elements.little_endian(part.dtype))
        pieces += values.reshape(len(chosen), math.prod(rows.shape[1:])).view(np.uint8), after
        progress.advance(values.nbytes)
    return _side_by_side(len(chosen), *pieces)


def _strings(strings: Strings) -> _Matrices:
    """UTF-8 for those that are ASCII, and UTF-16 for the others."""
    if strings.data.max(initial=0) < 0x80:
        return _characters(strings, elements.UTF8, 1)
    wide = Strings.from_lengths(
        np.frombuffer(utf16.encoded(strings), np.uint8), 2 * utf16.unit_counts(strings)
    )
    is_ascii = wide.lengths == 2 * strings.lengths
    plain, others = np.flatnonzero(is_ascii), np.flatnonzero(~is_ascii)
    return _mingled(
        (plain, _characters(strings.take(plain), elements.UTF8, 1)),
        (others, _characters(wide.take(others), elements.UTF16, 2)),
    )


def _characters(strings: Strings, kind: int, unit_bytes: int) -> _Matrices:
    shapes = np.stack([strings.lengths > 0, strings.lengths // unit_bytes], axis=1)
    return _of_one_part(strings, shapes, elements.CHAR, kind)


def _of_one_part(data: Strings, shapes: Array, flags: int, kind: int) -> _Matrices:
    """Matrices whose bodies are one element each."""
    lengths = data.lengths
    is_small = lengths <= 4
    before = elements.USUAL_HEAD_BYTES + np.where(is_small, 4, 8)
    sizes = (before + np.maximum(lengths, 1) + 7) & ~7
    tags = np.stack([kind | np.where(is_small, lengths << 16, 0), np.where(is_small, 0, lengths)], axis=1)

    def put(block: Array, starts: Array) -> None:
        _put_rows(block, starts, np.hstack([_heads(flags, shapes, sizes), tags.astype("<u4")]).view(np.uint8))
        _copied(data).put(block, starts + before)

    return _Matrices(sizes, put)


def _heads(flags: int, shapes: Array, sizes: Array) -> Array:
    template = elements.tag(elements.MATRIX, 0) + elements.matrix_head(flags, (0, 0))
    heads = np.tile(np.frombuffer(template, "<u4"), (len(sizes), 1))
    heads[:, elements.LENGTH_WORD] = sizes - 8
    heads[:, elements.ROWS_WORD : elements.COLUMNS_WORD + 1] = shapes
    return heads


def _copied(strings: Strings) -> _Matrices:
    def put(block: Array, starts: Array) -> None:
        block[runs(starts, strings.lengths)] = strings.data

    return _Matrices(strings.lengths, put)


def _side_by_side(count: int, *pieces: bytes | Array) -> _Matrices:
    """Runs of one length, from bytes that all share and from rows of their own."""
    columns = [np.frombuffer(piece, np.uint8) if isinstance(piece, bytes) else piece for piece in pieces]
    rows = np.concatenate([np.broadcast_to(piece, (count, piece.shape[-1])) for piece in columns], axis=1)
    return _Matrices(np.full(count, rows.shape[1]), lambda block, starts: _put_rows(block, starts, rows))


def _put_rows(block: Array, starts: Array, rows: Array) -> None:
    width = rows.shape[1]
    elements.at_every_byte(block, width)[starts] = np.ascontiguousarray(rows).view(f"V{width}")[:, 0]


def _tagged(bodies: _Matrices) -> _Matrices:
    tags = np.stack([np.full(len(bodies.sizes), elements.MATRIX), bodies.sizes], axis=1).astype("<u4")
    return _joined([_side_by_side(len(tags), tags.view(np.uint8)), bodies])


def _joined(parts: list[_Matrices]) -> _Matrices:
    """The first of each part one after another, then the second of each, and so on."""

    def put(block: Array, starts: Array) -> None:
        for part in parts:
            part.put(block, starts)
            starts = starts + part.sizes

    return _Matrices(np.sum([part.sizes for part in parts], axis=0), put)


def _mingled(*groups: tuple[Array, _Matrices]) -> _Matrices:
    """Each group at its places among all."""
    sizes = np.empty(sum(len(places) for places, _ in groups), np.int64)
    for places, group in groups:
        sizes[places] = group.sizes

    def put(block: Array, starts: Array) -> None:
        for places, group in groups:
            group.put(block, starts[places])

    return _Matrices(sizes, put)
