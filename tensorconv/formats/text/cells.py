"""A block of rows as an Arrow array of strings for each column. An empty cell is null."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tensorconv.core.arrow.buffers import ArrowArray, from_strings, offsets_of
from tensorconv.core.files.encoding import not_unicode
from tensorconv.core.strings import Strings, decode, encode
from tensorconv.core.wording import counted
from tensorconv.formats.text.blocks import Block, Comments, UnevenRowError, find_quotes
from tensorconv.formats.text.rows import BLANKS, Dialect, Row, is_unicode, rows
from tensorconv.formats.text.words import blanked


class Cells(NamedTuple):
    columns: list[ArrowArray]
    comments: Comments  # which were skipped


def split(block: Block, dialect: Dialect) -> Cells:
    if (columns := split_tidy(block, dialect)) is not None:
        return Cells(columns, Comments())
    return split_untidy(block, dialect)


def line_of(block: Block, dialect: Dialect, row: int) -> int:
    """The number of the line that gave a row of `split`."""
    return block.first_line() + _rows_of(block, dialect, last=row)[0][row].line


def split_tidy(block: Block, dialect: Dialect) -> list[ArrowArray] | None:
    """None for rows that pyarrow refuses, or that it would cut otherwise than `split_untidy` does."""
    data, separator = block.data, dialect.separator
    quotes = block.quotes or find_quotes(data, separator)
    has_quotes, is_lone = len(quotes.places) > 0, dialect.width == 1
    if not quotes.are_regular or len(quotes.places) % 2 or (is_lone and b"\r\r\n" in data):
        return None
    if data.startswith(b"\xef\xbb\xbf") or (has_quotes and dialect.is_padded):
        return None
    if separator == BLANKS:
        if has_quotes and (b"\t" in data or b"  " in data or re.search(rb"(?m)^ | \r?$", data)):
            return None
        if any(sign in data for sign in (b"#", b"%", b"//", b"\v", b"\f", b"\xc2\xa0")):
            return None
        if not has_quotes:
            data, separator = b"".join([b"\t".join(line.split()) + b"\n" for line in data.splitlines()]), "\t"
    if data.endswith(separator.encode()):  # After a quoted cell, Arrow would take the empty last one for "".
        data += b"\n"
    names = [str(number) for number in range(dialect.width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(
                delimiter=separator,
                quote_char=has_quotes and '"',
                newlines_in_values=True,
                ignore_empty_lines=not is_lone,
            ),
            csv.ConvertOptions(
                check_utf8=not data.isascii(),
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=dialect.quotes_all,
            ),
        )
    except pa.ArrowInvalid:
        return None
    arrays = [
        column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks) for column in table
    ]
    return list(map(_trimmed, arrays)) if dialect.is_padded else arrays


def _trimmed(words: ArrowArray) -> ArrowArray:
    trimmed = pc.ascii_trim(words, characters=" \t")
    return blanked(trimmed, np.diff(offsets_of(trimmed)) == 0)


def split_untidy(block: Block, dialect: Dialect) -> Cells:
    found, comments = _rows_of(block, dialect)
    columns = zip(*(row.cells for row in found), strict=True) if found else [()] * dialect.width
    return Cells([from_strings(Strings.of(column), pa.string()) for column in columns], comments)


def _rows_of(block: Block, dialect: Dialect, last: int | None = None) -> tuple[list[Row], Comments]:
    """In a single column, a blank line is a row without a value."""
    text, width = decode(block.data), dialect.width
    is_spaced = dialect.separator == BLANKS
    found, comments = [], Comments()
    for row in rows(text, dialect.separator, is_padded=dialect.is_padded):
        cells = row.cells
        if len(cells) != width and is_spaced:
            cells = row.without_comment().cells
        is_odd = len(cells) != width
        is_comment = (is_odd and row.is_comment) or (is_spaced and dialect.is_numeric and row.is_remark)
        if is_comment or len(cells) < len(row.cells):
            comments = comments.joined(Comments(1, block, row))
        if is_comment or (is_odd and width > 1 and (row.is_empty or row.is_blank)):
            continue
        if not is_unicode(row.text):
            raise not_unicode(block.first_line() + row.line)
        if is_odd and not row.is_blank and (len(cells) < width or any(row.words[width:])):
            start, end = (block.offset + len(encode(text[:at])) for at in (row.start, row.end))
            cause = f"has {counted(len(cells), 'cell')}, but the first row has {width}"
            raise UnevenRowError(f"line {block.first_line() + row.line} {cause}", start, end)
        cells = cells[:width] or [None]
        found.append(row._replace(cells=[cell or None for cell in cells] if dialect.quotes_all else cells))
        if len(found) - 1 == last:
            break
    return found, comments
