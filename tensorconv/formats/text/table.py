"""Reading a table with a type for each column.

The types that fit the first block are tried on all the others. If a later block needs another, the rest of the
file is only surveyed, and then read again.
"""

import re
from collections.abc import Iterator, Set
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensorconv.core.arrow.buffers import ArrowArray, values_of
from tensorconv.core.arrow.importing import table_from_batches
from tensorconv.core.files.source import Source
from tensorconv.core.nodes.arrays import Times
from tensorconv.core.nodes.columns import masked, rows_of, side_by_side
from tensorconv.core.nodes.tree import Contents, Stack, Table
from tensorconv.core.running.parallel import parallel_map
from tensorconv.core.tensors.casting import Tolerance, cast
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.formats.text import words as spelling
from tensorconv.formats.text.blocks import Block, block_bytes, blocks
from tensorconv.formats.text.cells import line_of, split
from tensorconv.formats.text.readings import first_fit, readings
from tensorconv.formats.text.rows import NUMBER, Head, column_names, excerpt, skipped_rows
from tensorconv.formats.text.table_head import is_text_column

_OFFSET = re.compile(r"([+-]\d\d):?(\d\d)?$")


class _Parsed(NamedTuple):
    block: Block
    choices: list[int]
    arrays: list[ArrowArray]
    offsets: dict[int, set[str]]  # from UTC, by column
    empty_rows: int


class TableReader:
    def __init__(
        self, source: Source, head: Head, decimal_mark: str = ".", texts: Set[int] = frozenset()
    ) -> None:
        """The columns `texts` are known to be text."""
        self.has_text = False  # whether there is more to the table than numbers and a few faults
        self._source, self._head = source, head
        self._ways = readings(decimal_mark)
        self._choices = [len(self._ways) * (at in texts) for at in range(head.dialect.columns)]
        self._remarks: dict[int, str] = {}
        self._offsets: dict[int, set[str]] = {}
        self._empty_rows = 0

    def read(self) -> Contents:
        notes: list[str] = []
        names = column_names(self._head.names or [""] * len(self._choices), notes)
        while not (table := self._attempt(names)):
            pass
        notes += [
            f"the column '{names[at]}' is text, since {remark}"
            for at, remark in sorted(self._remarks.items())
        ]
        losses = self._head.losses + skipped_rows(self._empty_rows)
        for at, offsets in self._offsets.items():
            column = table.columns[names[at]]
            if not isinstance(column, Times):
                continue
            if len(offsets) == 1:
                table.columns[names[at]] = replace(column, zone=min(offsets))
            elif len(offsets) > 1:
                losses.append(f"the times in '{names[at]}' have several offsets from UTC, and are now in UTC")
        is_list = len(names) == 1 and not self._head.names
        return Contents(table.columns[names[0]] if is_list else table, notes=notes, losses=losses)

    def _attempt(self, names: list[str]) -> Table | None:
        dialect = self._head.dialect
        remaining = blocks(self._source, self._head.start, block_bytes(dialect), dialect.separator)
        first = self._parse(next(remaining, Block(self._source, self._head.start, b"")))
        self._empty_rows = 0
        self._learn(first)

        def batches() -> Iterator[Any]:
            yield pa.RecordBatch.from_arrays(first.arrays, names)
            for parsed in parallel_map(self._parse, remaining):
                self._learn(parsed)
                if self._choices == first.choices:
                    yield pa.RecordBatch.from_arrays(parsed.arrays, names)

        table = table_from_batches(
            pa.schema(zip(names, (a.type for a in first.arrays), strict=True)), batches()
        )
        return table if self._choices == first.choices else None

    def _parse(self, block: Block) -> _Parsed:
        columns, empty_rows = split(block, self._head.dialect)
        fits = [
            first_fit(words, self._ways, start) for words, start in zip(columns, self._choices, strict=True)
        ]
        offsets = {
            at: _offsets(columns[at]) for at, (_, array) in enumerate(fits) if getattr(array.type, "tz", None)
        }
        return _Parsed(block, [fit[0] for fit in fits], [fit[1] for fit in fits], offsets, empty_rows)

    def _learn(self, parsed: _Parsed) -> None:
        self._empty_rows += parsed.empty_rows
        for at, offsets in parsed.offsets.items():
            self._offsets.setdefault(at, set()).update(offsets)
        for at, (old, new) in enumerate(zip(self._choices, parsed.choices, strict=True)):
            if new > old:
                self._remarks.pop(at, None)
                self._judge(at, old, parsed)
        self._choices = list(map(max, self._choices, parsed.choices))

    def _judge(self, at: int, old: int, parsed: _Parsed) -> None:
        """Say why a column that has just changed its type is text, unless that is plain to see."""
        way = self._ways[parsed.choices[at]] if parsed.choices[at] < len(self._ways) else None
        if way and not way.doubt:
            self.has_text |= not way.is_number
            return
        words = spelling.without_gaps(parsed.arrays[at])
        filled = values_of(words.is_valid())
        if way:
            self.has_text |= not way.is_number
            suspects, cause = filled & ~spelling.matching(words, "[+-]?[0-9]+"), way.doubt
        elif old and not self._ways[old].is_number:
            return
        else:
            numbers = spelling.matching(spelling.tidied(words), NUMBER)
            suspects, cause = filled & ~numbers, "is not a number"
            self.has_text |= is_text_column(int(suspects.sum()), int(filled.sum()))
            if not old and suspects.sum() > numbers.sum():
                return
            if not suspects.any() and not spelling.zero_led(words).any():
                suspects, cause = spelling.matching(words, ".{16,}|.*[eE].{3,}"), "does not fit a double"
        if suspects.any():
            row = int(np.argmax(suspects))
            line = line_of(parsed.block, self._head.dialect, row)
            self._remarks[at] = f"{excerpt(words[row].as_py())} in line {line} {cause}"


def as_doubles(contents: Contents) -> Contents | None:
    """A table that has only numbers as a matrix of doubles, with NaN in its gaps."""
    if not isinstance(table := contents.root, Table):
        return None
    columns = []
    for name, column in table.columns.items():
        stack = rows_of(column)
        if not (isinstance(stack, Stack) and isinstance(stack.rows, Tensor)):
            return None
        values = cast(stack.rows, np.dtype(np.float64), Tolerance.EXACT, name, "use --table")
        columns.append(masked(values, stack.gaps, np.nan) if stack.gaps else values)
    return replace(contents, root=side_by_side(dict(zip(table.columns, columns, strict=True))))


def _offsets(words: ArrowArray) -> set[str]:
    endings = pc.unique(pc.utf8_slice_codeunits(spelling.without_gaps(words).drop_null(), -6)).to_pylist()
    found = {f"{at[1]}:{at[2] or '00'}" if (at := _OFFSET.search(end)) else "UTC" for end in endings}
    return {"UTC" if offset[1:] == "00:00" else offset for offset in found}
