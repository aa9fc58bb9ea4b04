"""The lines of a table, or of an array that is not of numbers."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import compress, groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensorconv.core.arrow.buffers import (
    ArrowArray,
    from_strings,
    from_values,
    missing_in_all,
    missing_of,
    strings_of,
    values_of,
    word,
)
from tensorconv.core.arrow.exporting import lists_of, record_batches
from tensorconv.core.arrow.importing import counts_of, is_number, is_text, is_time, times_of
from tensorconv.core.errors import LossError
from tensorconv.core.numerals.spelling import spell, spell_complex
from tensorconv.core.tensors.copy import reshaped
from tensorconv.core.tensors.storage import Array
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.thresholds import is_large
from tensorconv.core.tree import (
    Dense,
    Node,
    Table,
    Texts,
    Times,
    as_vector,
    batches,
    columns_of,
    is_one_list,
    rows_of,
    side_by_side,
    times,
)
from tensorconv.formats.text.blocks import places_of
from tensorconv.formats.text.rows import BLANKS, heading, special_characters

_MANY_COLUMNS, _LONG_TEXT_BYTES = 2**9, 2**8
_USUAL_DAYS = 300_000  # from 1970, where a year has four digits


def lines_of(root: Node, separator: str) -> Iterator[bytes | memoryview]:
    if isinstance(root, Table):
        if not root.columns:
            raise LossError("text cannot hold a table without columns")
        yield heading(list(root.columns), separator)
    else:
        root = _as_table(root)
    columns = _with_matrices({name: _without_complex(column) for name, column in root.columns.items()})
    yield from record_batches(replace(root, columns=dict(columns)), partial(_lines, separator))


def _with_matrices(columns: dict[str, Node]) -> Iterator[tuple[str, Node]]:
    """Many neighbours of one type as one matrix, which is spelled at once. The first of them stays apart."""

    def kind(name: str) -> object:
        column = columns[name]
        return column.dtype.num if isinstance(column, Tensor) and column.size == column.shape[0] else name

    for _, (first, *others) in groupby(columns, kind):
        yield first, columns[first]
        vectors = {name: column for name in others if isinstance(column := columns[name], Tensor)}
        if is_large(len(vectors) // 2, _MANY_COLUMNS // 2) and vectors[others[0]].size:
            matrix = side_by_side(vectors)
            yield others[0], reshaped(matrix, matrix.shape)
        else:
            yield from vectors.items()


def _without_complex(column: Node) -> Node:
    """Arrow has no complex numbers."""
    if not isinstance(column, Tensor) or column.dtype.kind != "c":
        return column
    return Texts.deferred(lambda: map(spell_complex, batches(column)), column.shape)


def _as_table(array: Node) -> Table:
    """A list is a line each, whichever way it lies. A list in a list is a row."""
    if isinstance(array, Dense) and is_one_list(array):
        array = as_vector(array)
    if not isinstance(array, Dense) or len(array.shape) < 2:
        return Table({"1": array}, (len(rows_of(array)),))

    return Table(
        {str(at): column for at, column in enumerate(columns_of(array.opened()), 1)}, array.shape[:1]
    )


def _lines(separator: str, batch: Any) -> memoryview:
    is_alone = batch.num_columns == 1
    specials = special_characters("" if is_alone and separator == BLANKS else separator)
    cells = [
        _joined(array, separator)
        if pa.types.is_fixed_size_list(array.type)
        else _cells(name, array, specials)
        for name, array in zip(batch.schema.names, batch, strict=True)
    ]
    texts = [is_text(array.type) for array in batch]
    if separator == BLANKS:  # where an empty cell would be none at all
        cells = [
            pc.coalesce(words, word("nan" if is_number(kind) or pa.types.is_duration(kind) else '""'))
            for words, kind in zip(cells, batch.schema.types, strict=True)
        ]
    elif (empty := _empty_rows(batch, cells)) is not None:  # Readers would skip them.
        at = texts.index(min(texts))
        cells[at] = pc.if_else(from_values(empty), word('""'), cells[at])
    lines = strings_of(
        pc.binary_join_element_wise(*cells, word(""), word(separator), null_handling="replace")
    )
    text = np.require(lines.data, requirements="W")
    text[lines.offsets[1:] - 1] = ord("\n")  # in place of a last separator
    return text.data


def _empty_rows(batch: Any, cells: list[ArrowArray]) -> Array | None:
    are_matrices = list(map(pa.types.is_fixed_size_list, batch.schema.types))
    empty = missing_in_all(
        [words for words, is_matrix in zip(cells, are_matrices, strict=True) if not is_matrix]
    )
    if empty is None:
        return None
    for matrix in compress(batch, are_matrices):
        empty &= np.isnan(values_of(matrix.values)).reshape(len(matrix), -1).all(axis=1)
    return empty


def _joined(matrix: ArrowArray, separator: str) -> ArrowArray:
    words = _cells("", matrix.values, "")
    words = pc.coalesce(words, word("nan" * (separator == BLANKS))) if words.null_count else words
    return pc.binary_join(
        lists_of(words, np.arange(len(matrix) + 1) * matrix.type.list_size), word(separator)
    )


def _cells(name: str, array: ArrowArray, specials: str) -> ArrowArray:
    kind = array.type
    if is_text(kind):
        return _quoted(array, specials)
    if is_number(kind):
        values = values_of(array, np.nan if pa.types.is_floating(kind) else 0)
        return spell(values, np.isnan(values) if values.dtype.kind == "f" else missing_of(array))
    if not is_time(kind):
        raise LossError(
            f"'{name}' has several values in a row, or text that is not UTF-8; write JSON or Parquet"
        )
    column = times_of(kind, Tensor.of(ticks := counts_of(array)))
    if column.is_duration:
        return spell(times.seconds(column).values(), missing_of(array))
    return _moments(array, ticks, column)


def _moments(array: ArrowArray, ticks: Array, column: Times) -> ArrowArray:
    """Arrow spells days and whole seconds without a zone as `times.spell` does, but for the T, and far faster."""
    per_day = times.NANOSECONDS["D"] // times.NANOSECONDS[column.unit]
    known = values_of(array)
    is_usual = not column.zone and np.all(np.abs(known // per_day) < _USUAL_DAYS)
    if is_usual and column.unit == "D":
        return array.cast(pa.large_string())
    if not is_usual or np.any(known % (per_day // 86_400)):
        return from_strings(times.spell(ticks, column.unit, column.zone))
    strings = strings_of(array.cast(pa.timestamp("s")).cast(pa.large_string()))
    text = np.require(strings.data, requirements="W")
    text.reshape(-1, len("1970-01-01 00:00:00"))[:, len("1970-01-01")] = ord("T")
    return from_strings(strings._replace(data=text))


def _quoted(words: ArrowArray, specials: str) -> ArrowArray:
    """Quotes also keep blanks at the ends of a text, and tell an empty one from none."""
    data, offsets, missing = strings_of(words)
    needed = (np.diff(offsets) == 0) & (True if missing is None else ~missing)
    if is_large(len(data), _LONG_TEXT_BYTES * len(words)):  # The search of each ends at its first find.
        needed |= values_of(pc.match_substring_regex(words.view(pa.large_binary()), f"[{specials}]"))
    elif len(data):
        places = places_of(data.tobytes(), specials.encode())
        needed[np.searchsorted(offsets, places, "right") - 1] = True
    if len(data):
        for ends in (offsets[:-1], offsets[1:] - 1):
            needed |= np.isin(data.take(ends, mode="clip"), list(b" \t")) & (offsets[1:] > offsets[:-1])
    if not needed.any():
        return words
    chosen = from_values(needed)
    doubled = pc.replace_substring(words.filter(chosen), '"', '""')
    return pc.replace_with_mask(
        words, chosen, pc.binary_join_element_wise(word(""), doubled, word(""), word('"'))
    )
