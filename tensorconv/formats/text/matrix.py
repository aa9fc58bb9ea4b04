"""Reading text that holds nothing but numbers, as one matrix."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from tensorconv.core.errors import FormatError
from tensorconv.core.files.scratch import collect
from tensorconv.core.files.source import Source
from tensorconv.core.nodes.traits import Traits
from tensorconv.core.nodes.tree import Contents, with_traits
from tensorconv.core.numerals import WORTH_ARROW
from tensorconv.core.numerals.parsing import Words
from tensorconv.core.running.parallel import parallel_map
from tensorconv.core.tensors.copy import as_bytes
from tensorconv.core.tensors.storage import Array, DType
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.wording import counted
from tensorconv.formats.text.blocks import Block, block_bytes, blocks
from tensorconv.formats.text.doubts import Commas, RoundedIntegerError
from tensorconv.formats.text.matrix_head import find_head
from tensorconv.formats.text.rows import BLANKS, Dialect, Head, column_names, skipped_rows

_DOUBLE = np.dtype(np.float64)


def read_matrix(source: Source) -> Contents:
    head, last_heading = find_head(source)
    try:
        return _read(source, head, Commas(head.dialect, last_heading), _DOUBLE)
    except RoundedIntegerError as error:
        for dtype in (np.int64, np.uint64):
            with suppress(_NotAllIntegersError):
                return _read(source, head, Commas(head.dialect, last_heading), np.dtype(dtype))
        remedy = "use --table, which gives each column its own type, or add" if head.names else "add"
        raise FormatError(
            f"{error.cause} is too long for a double, and the matrix fits no integer type; "
            f"{remedy} '.0' to have it rounded"
        ) from None


class _NotAllIntegersError(Exception):
    pass


def _read(source: Source, head: Head, commas: Commas, dtype: DType) -> Contents:
    dialect, gaps, empty_rows = head.dialect, 0, 0
    size = block_bytes(dialect)

    def parse(block: Block) -> tuple[Array, int, int]:
        commas.see_lines(block)
        is_decimal = commas.are_decimal and dialect.separator != ","
        plain = block._replace(data=block.data.replace(b",", b".")) if is_decimal else block
        if (values := _plain_values(plain, dialect, dtype)) is not None:
            commas.see_points(block.data)
            return values, 0, 0
        from tensorconv.formats.text.matrix_cells import values_of_cells  # needs pyarrow

        if (found := values_of_cells(block, dialect, dtype, commas)) is None:
            raise _NotAllIntegersError
        return found

    def chunks() -> Iterator[memoryview]:
        nonlocal gaps, empty_rows
        for values, more_gaps, more_empty_rows in parallel_map(parse, blocks(source, head.start, size)):
            gaps, empty_rows = gaps + more_gaps, empty_rows + more_empty_rows
            yield as_bytes(np.ascontiguousarray(values))

    stored = collect(chunks(), source.name)
    commas.check()
    matrix = Tensor.stored(
        stored, 0, dtype, (stored.size // dtype.itemsize // dialect.columns, dialect.columns)
    )
    notes = [f"read {counted(gaps, 'cell')} without a value as NaN"] * bool(gaps)
    if head.names:
        matrix = with_traits(matrix, Traits(column_names=tuple(column_names(head.names, notes))))
    return Contents(matrix, notes=notes, losses=head.losses + skipped_rows(empty_rows))


def _plain_values(block: Block, dialect: Dialect, dtype: DType) -> Array | None:
    """The usual block, of full rows of bare numbers, needs no cells. None for any other."""
    separator, columns, before, after = dialect[:4]
    if before or after > 1 or b'"' in block.data or (separator != "," and b"," in block.data):
        return None
    words = Words(block.data, separator)
    marks, word_ends = words.marks, np.flatnonzero(words.ends_word)
    line_ends = np.flatnonzero((marks == ord("\n")) | (marks == ord("\r")))
    counts = np.diff(np.searchsorted(word_ends, line_ends, "right"), prepend=0)
    if marks.min() < ord("\t") or np.any((counts != 0) & (counts != columns)):
        return None
    if separator != BLANKS:
        is_separator = marks == ord(separator)
        is_separated = is_separator[word_ends].reshape(-1, columns)[:, : columns - 1 + after]
        if np.count_nonzero(is_separator) != is_separated.size or not is_separated.all():
            return None
    values = words.values(dtype, by_arrow=block.source.size > 8 * WORTH_ARROW)
    may_be_rounded = values is not None and dtype.kind == "f" and np.any(np.abs(values) >= 2**53)
    return None if may_be_rounded else values
