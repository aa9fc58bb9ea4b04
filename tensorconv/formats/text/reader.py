"""Choosing between the two things that text can be: a matrix of numbers, or a table.

The modules for tables are imported only when a file is no matrix, since they need pyarrow.
"""

import re

from tensorconv.core.errors import FormatError
from tensorconv.core.files.source import Source
from tensorconv.core.nodes.tree import Contents
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.formats import ReadOptions
from tensorconv.formats.text.matrix import read_matrix

_SUFFIX_OF_TABLES = re.compile(r"\.[ct]sv(?:\.\w{2,3})*$", re.IGNORECASE)


def read(source: Source, options: ReadOptions) -> Contents:
    if options.written is not None and not isinstance(options.written, Tensor):
        from tensorconv.formats.text.reading_back import read_back

        return read_back(source, options.written)
    if options.table:
        return _table_as_asked(source) or read_matrix(source)
    try:
        return read_matrix(source)
    except FormatError as refusal:
        if contents := _table_instead(source, refusal):
            return contents
        raise


def _table_as_asked(source: Source) -> Contents | None:
    """None for numbers without names, or in a form that only a matrix may have, such as with comments in its rows."""
    from tensorconv.formats.text.table import TableReader
    from tensorconv.formats.text.table_head import find_head

    found = find_head(source, is_announced=True, wants_names=True)
    if not found or not (found.has_text or found.head.names):
        return None
    try:
        return TableReader(source, found.head, found.decimal_mark).read()
    except FormatError:
        if found.has_text:
            raise
        return None


def _table_instead(source: Source, refusal: FormatError) -> Contents | None:
    """None for prose, and for numbers with a fault, which `refusal` names."""
    from tensorconv.formats.text.table_head import find_head

    found = find_head(source, is_announced=bool(_SUFFIX_OF_TABLES.search(source.name)), wants_names=False)
    if not found or not (found.has_text or found.head.names):
        return None
    from tensorconv.formats.text.table import TableReader, as_doubles

    reader = TableReader(source, found.head, found.decimal_mark)
    if found.has_text:
        return reader.read()
    try:
        contents = reader.read()  # Text may begin far down.
    except FormatError:
        return None
    if reader.has_text:
        return contents
    if refusal.cause.endswith("is not a number"):
        refusal.cause += "; correct it, or use --table to read its column as text"
    return as_doubles(contents) if found.has_grouping else None
