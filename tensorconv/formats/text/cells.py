"""A block of rows as an Arrow array of strings for each column. An empty cell is null."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tensorconv.core.arrow.buffers import ArrowArray, from_strings, from_values, missing_in_all, offsets_of
from tensorconv.core.errors import FormatError
from tensorconv.core.nodes.strings import Strings
from tensorconv.core.tensors.storage import Array
from tensorconv.core.wording import counted
from tensorconv.formats.text.blocks import Block, find_quotes, places_of
from tensorconv.formats.text.rows import BLANKS, Dialect, Row, excerpt, is_empty_row, not_unicode, rows

# An empty row, in a single column.
_MARKS_ALONE = re.compile(rb"[,;|](?<![^ \t\r\n\",;|].)[ \t]*+(?![^\r\n\"])")


class Cells(NamedTuple):
    columns: list[ArrowArray]
    empty_rows: int  # which were skipped


def split(block: Block, dialect: Dialect) -> Cells:
    if not block.data.isascii():
        try:
            block.data.decode()
        except UnicodeDecodeError as error:
            raise not_unicode(block.line_at(error.start)) from None
    if cells := _split_tidy(block.data, dialect):
        return cells
    found, empty_rows = _split_untidy(block, dialect)
    columns = zip(*(row.cells for row in found), strict=True) if found else [()] * dialect.columns
    return Cells([from_strings(Strings.of(column), pa.string()) for column in columns], empty_rows)


def line_of(block: Block, dialect: Dialect, row: int) -> int:
    """The number of the line that gave a row of `split`."""
    return block.line_number(
        max((found.line for found in _split_untidy(block, dialect)[0][: row + 1]), default=0)
    )


def _split_tidy(data: bytes, dialect: Dialect) -> Cells | None:
    """None for rows that pyarrow refuses, or that it would cut otherwise than `rows` does."""
    separator, columns, before, after, quotes_all, is_matrix = dialect
    quotes = find_quotes(data, separator)
    if separator == BLANKS and (
        (len(quotes.places) and b"\t" in data) or (is_matrix and columns == 1 and _MARKS_ALONE.search(data))
    ):
        return None
    if separator == BLANKS and not len(quotes.places):
        data, separator = b"\n".join([b"\t".join(line.split()) for line in data.splitlines()]), "\t"
    padding = _padding(data, separator)
    is_padded = np.any(np.searchsorted(quotes.places, padding) % 2 == 0)
    if not quotes.are_regular or (is_padded and len(quotes.places)):
        return None
    names = [str(number) for number in range(before + columns + after)]
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=separator, quote_char='"' if len(quotes.places) else False, newlines_in_values=True
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=quotes_all,
            ),
        )
    except pa.ArrowInvalid:
        return None
    arrays = [
        column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks) for column in table
    ]
    if is_padded:
        arrays = [_trimmed(array) for array in arrays]
    if any(array.null_count < len(array) for array in arrays[:before] + arrays[before + columns :]):
        return None
    arrays = arrays[before : before + columns]
    return Cells(arrays, 0) if missing_in_all(arrays) is None else None


def _padding(data: bytes, separator: str) -> Array:
    """Where a blank touches the end of a cell, if the separators around it are not quoted."""
    text, places = np.frombuffer(data, np.uint8), places_of(data, b" \t".replace(separator.encode(), b""))
    is_end = np.isin(np.arange(256), list(separator.encode() + b"\r\n"))
    touching = is_end[text[places - 1]] | is_end[text.take(places + 1, mode="clip")]
    return np.extract(touching | (places == 0) | (places == len(text) - 1), places)


def _trimmed(words: ArrowArray) -> ArrowArray:
    trimmed = pc.ascii_trim(words, characters=" \t")
    return blanked(trimmed, np.diff(offsets_of(trimmed)) == 0)


def blanked(words: ArrowArray, missing: Array) -> ArrowArray:
    return (
        pc.if_else(from_values(missing), pa.nulls(len(words), words.type), words) if missing.any() else words
    )


def _split_untidy(block: Block, dialect: Dialect) -> tuple[list[Row], int]:
    separator, columns, before, after, quotes_all, is_matrix = dialect
    found, empty_rows = [], 0
    for row in rows(block.data.decode(), separator):
        cells = [cell or None for cell in row.cells] if quotes_all else row.cells
        is_odd = len(cells) != before + columns + after
        if not row.text.strip(" \t") or (is_odd and (row.is_blank or row.is_comment)):
            continue
        if (
            not row.is_blank
            and is_empty_row(row.text)
            and (is_matrix or is_odd or all(cell is None for cell in cells))
        ):
            empty_rows += 1
            continue
        if is_matrix and separator == "\t" and "\t" not in row.text.strip(" "):
            cells = next(rows(row.text, BLANKS)).cells  # Typed by hand, tabs and spaces get mixed.
        if any(cells[:before]) or any(cells[before + columns :]) or len(cells) < before + columns:
            raise FormatError(f"line {block.line_number(row.line)} {_misfit(row, cells, dialect)}")
        found.append(row._replace(cells=cells[before : before + columns]))
    return found, empty_rows


def _misfit(row: Row, cells: list[str | None], dialect: Dialect) -> str:
    if len(cells) == dialect.before + dialect.columns + dialect.after:
        return (
            f"({excerpt(row.text)}) fills a column that is empty at the top; name the columns in a line above"
        )
    count = len(cells) - dialect.before - (dialect.after if cells[-1] is None else 0)
    return f"has {counted(count, 'number' if dialect.is_matrix else 'cell')}, but the first row has {dialect.columns}"
