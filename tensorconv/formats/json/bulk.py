"""The rows of a stack as JSON values, a batch at a time."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensorconv.core.arrow.buffers import ArrowArray, from_strings, from_values, strings_of, word
from tensorconv.core.arrow.exporting import list_array, row_ranges
from tensorconv.core.nodes.arrays import Dense, Texts
from tensorconv.core.nodes.columns import rows_of
from tensorconv.core.nodes.lists import Lists
from tensorconv.core.nodes.packing import packed
from tensorconv.core.nodes.strings import Strings
from tensorconv.core.nodes.tree import Items, Node, Records, Stack
from tensorconv.core.numerals.spelling import spell
from tensorconv.core.running import progress
from tensorconv.core.running.parallel import parallel_map
from tensorconv.core.tensors.storage import Array, Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.formats.json import CLASS_KEY
from tensorconv.formats.json.encoding import complex_parts, each_value, pieces, quoted, written_shape

# The parts of each row's text: words that all rows share, and arrays of their own. They are joined as late as can be.
Spelling: TypeAlias = list[str | ArrowArray]

_NEEDS_ESCAPE = np.isin(np.arange(256), [*range(0x20), *b'"\\\x7f\xc2'])  # 0xC2 leads the C1 controls.


def separated_rows(
    stack: Stack, row_bytes: float, separator: bytes, *, are_parts: bool
) -> Iterator[memoryview]:
    stack = _ready(stack)

    def batch(rows: slice) -> tuple[memoryview, int]:
        text = strings_of(_joined(separator.decode(), *_values(stack[rows], are_parts=are_parts))).data
        return text[0 if rows.start else len(separator) :].data, rows.stop - rows.start

    for text, count in parallel_map(batch, row_ranges(len(stack), row_bytes)):
        yield text
        progress.advance(int(count * row_bytes))


def _ready(stack: Stack) -> Stack:
    """With each field a stack if it can be one, and all of them open."""
    rows, gaps = stack.rows, stack.gaps and stack.gaps.opened()
    if not isinstance(rows, Records):
        return Stack(rows.opened(), gaps, stack.fillers)
    fields = {name: _ready_field(items) for name, items in rows.fields.items()}
    return Stack(Records(fields, rows.shape, rows.traits), gaps, stack.fillers)


def _ready_field(items: Items) -> Items:
    stack = None if isinstance(items, Lists) else packed(items)
    return _ready(stack) if stack else items


def _values(items: Items, *, are_parts: bool = False) -> Spelling:
    if isinstance(items, Lists) and not (isinstance(items.elements, Dense) and items.elements.shape[1:]):
        return _lists(items)
    if not isinstance(items, Stack):
        return [from_strings(Strings.of(map(b"".join, each_value(items))))]
    rows = items.rows
    if isinstance(rows, Records):
        values = _objects({key: _values(field) for key, field in rows.fields.items()}, rows, len(items))
    elif isinstance(rows, Tensor) and rows.dtype.kind == "c":
        values = _objects(
            {key: _values(Stack(part)) for key, part in complex_parts(rows).items()}, rows, len(items)
        )
    else:
        assert isinstance(rows, Tensor | Texts)
        elements = _strings(rows.strings()) if isinstance(rows, Texts) else [_numbers(rows.values().ravel())]
        values = _nested(elements, len(items), rows.shape[1:] if are_parts else written_shape(rows.shape[1:]))
    if items.gaps:
        gaps = items.gaps.values()
        for number, filler in enumerate(items.fillers, 1):
            values = [_replaced(_joined(*values), gaps == number, b"".join(pieces(filler)).decode())]
    return values


def _lists(lists: Lists) -> Spelling:
    elements = rows_of(lists.elements)
    runs = list_array(lists, lambda run: _joined(*_values(elements[run])), None)
    return [_joined(*_bracketed(runs)).fill_null(word("null"))]


def _bracketed(runs: ArrowArray) -> Spelling:
    return ["[", pc.binary_join(runs, word(",")), "]"]


def _objects(fields: dict[str, Spelling], owner: Node, count: int) -> Spelling:
    if (cls := owner.traits.cls) and not cls.builtin:
        fields = {CLASS_KEY: [pa.repeat(word(quoted(cls.name)), count)], **fields}
    if not fields:
        return [pa.repeat(word("{}"), count)]
    keys = [f"{',' if number else '{'}{quoted(str(key))}:" for number, key in enumerate(fields)]
    return [*(part for key, value in zip(keys, fields.values(), strict=True) for part in (key, *value)), "}"]


def _nested(values: Spelling, count: int, shape: Shape) -> Spelling:
    for axis in reversed(range(len(shape))):
        offsets = np.arange(count * math.prod(shape[:axis]) + 1) * shape[axis]
        values = _bracketed(pa.LargeListArray.from_arrays(from_values(offsets), _joined(*values)))
    return values


def _numbers(numbers: Array) -> ArrowArray:
    if numbers.dtype.kind == "b":
        return from_values(numbers).cast(pa.large_string())
    words = spell(numbers)
    if not np.isfinite(numbers).all():
        for where, text in (
            (np.isnan(numbers), "null"),
            (numbers == np.inf, "1e999"),
            (numbers == -np.inf, "-1e999"),
        ):
            words = _replaced(words, where, text)
    # Some readers take -0 for the integer 0.
    return (
        _replaced(words, (numbers == 0) & np.signbit(numbers), "-0.0") if numbers.dtype.kind == "f" else words
    )


def _strings(strings: Strings) -> Spelling:
    words = from_strings(strings._replace(missing=None))
    odd = np.zeros(strings.size, bool)
    odd[np.searchsorted(strings.offsets, np.flatnonzero(_NEEDS_ESCAPE[strings.data]), "right") - 1] = True
    if odd.any():
        escaped = Strings.of(quoted(text)[1:-1] for text in strings.take(np.flatnonzero(odd)).tolist())
        words = pc.replace_with_mask(words, from_values(odd), from_strings(escaped))
    if strings.missing is None:
        return ['"', words, '"']
    return [_replaced(_joined('"', words, '"'), strings.missing, "null")]


def _replaced(words: ArrowArray, where: Array, text: str) -> ArrowArray:
    return pc.if_else(from_values(where), word(text), words) if where.any() else words


def _joined(*parts: str | ArrowArray) -> ArrowArray:
    merged: list[ArrowArray] = []
    for are_shared, run in groupby(parts, lambda part: isinstance(part, str)):
        alike = list(run)
        merged += [word("".join(alike))] if are_shared else alike
    return pc.binary_join_element_wise(*merged, word("")) if len(merged) > 1 else merged[0]
