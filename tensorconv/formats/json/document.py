"""A file of one JSON value.

What makes such a file large is mostly a few long lists of objects. Arrow reads those, and Python the rest.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from tensorconv.core.errors import FormatError
from tensorconv.core.files.source import CHUNK_BYTES, MemorySource, Source, Window
from tensorconv.core.thresholds import is_large
from tensorconv.core.tree import Contents, Node, StructColumn
from tensorconv.formats import ReadOptions, WriteOptions
from tensorconv.formats.json.decoding import Decoder, parsed, text_of

LONG_LIST_BYTES = 2 * CHUNK_BYTES
_LIST_START, _LIST_END = re.compile(rb"\[\s*\{"), re.compile(rb"\}\s*\]")
_OVERLAP_BYTES = 2**10
_STAND_IN = "-Infinity"  # Python's parser asks what such a word means, and strict JSON has no use for it.


def read(source: Source, options: ReadOptions) -> Contents:
    decoder = Decoder()
    value = _with_long_lists(source) if is_large(source.size, LONG_LIST_BYTES) else None
    if value is None:
        value = parsed(text_of(source))
    return Contents(decoder.node(value, 0), notes=sorted(decoder.notes))


def _with_long_lists(source: Source) -> Any:
    """The parsed file, with each long list as a struct column. None if it has none, or is not what it seemed."""
    lists: list[StructColumn] = []
    around, position = [], 0
    for start, end in _long_lists(source):
        from tensorconv.formats.json.by_arrow import records_of_list

        if records := records_of_list(Window(source, start + 1, end - start - 2, source.name)):
            lists.append(records)
            around.append(source.read(position, start - position))
            position = end
    if not lists:
        return None
    around.append(source.read(position, source.size - position))
    if any(_STAND_IN.encode() in part for part in around):
        return None
    waiting = iter(lists)
    with suppress(FormatError):  # Only the whole text gives the true place of a fault.
        text = text_of(MemorySource(f" {_STAND_IN} ".encode().join(around), source.name))
        value = parsed(text, constant=lambda word: next(waiting) if word == _STAND_IN else float(word))
        return value if next(waiting, None) is None else None
    return None


def _long_lists(source: Source) -> Iterator[tuple[int, int]]:
    """Where there seems to be a long list of objects that holds no such list itself."""
    start = None
    for offset in range(0, source.size, CHUNK_BYTES):
        chunk = source.peek(offset, CHUNK_BYTES + _OVERLAP_BYTES)
        opening = _LIST_START.search(chunk)
        if start is not None and (closing := _LIST_END.search(chunk)):
            end = offset + closing.end()
            if is_large(end - start, LONG_LIST_BYTES) and not (opening and opening.start() < closing.start()):
                yield start, end
            start = None
        if opening:
            *_, last = _LIST_START.finditer(chunk)
            start = None if _LIST_END.search(chunk, last.start()) else offset + last.start()


def write(root: Node, file: BinaryIO, options: WriteOptions) -> None:
    from tensorconv.formats.json.encoding import pieces

    file.writelines(pieces(root))
    file.write(b"\n")
