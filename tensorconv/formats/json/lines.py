"""JSON lines: a value on each line. Lines of objects are a table."""

from typing import BinaryIO

from tensorconv.core.files.source import CHUNK_BYTES, Source
from tensorconv.core.thresholds import is_large
from tensorconv.core.tree import (
    Contents,
    Dense,
    Node,
    Sequence,
    Table,
    from_rows,
    is_vector,
    items_of,
    rows_of,
)
from tensorconv.formats import ReadOptions, WriteOptions
from tensorconv.formats.json.decoding import Decoder, parsed, text_of


def read(source: Source, options: ReadOptions) -> Contents:
    if is_large(source.size, CHUNK_BYTES):
        from tensorconv.formats.json.by_arrow import table_of_lines

        if table := table_of_lines(source):
            return Contents(table)
    lines = enumerate(text_of(source).replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
    values = [parsed(line, number) for number, line in lines if line and not line.isspace()]
    decoder = Decoder(is_table=True)
    if set(map(type, values)) != {tuple} or any(len(dict(pairs)) < len(pairs) for pairs in values):
        plain = Decoder()
        return Contents(plain.node(values, 0), notes=plain.notes)
    rows = list(map(dict, values))
    names = dict.fromkeys(name for row in rows for name in row)
    decoder.budget.spend(0, len(rows) * len(names) - sum(map(len, rows)))
    columns = {name: from_rows(decoder.items([row.get(name) for row in rows], 1)) for name in names}
    return Contents(Table(columns, (len(rows),)), notes=decoder.notes)


def write(root: Node, file: BinaryIO, options: WriteOptions) -> None:
    from tensorconv.formats.json.encoding import separated

    if isinstance(root, Dense) or (isinstance(root, Sequence) and root.items and not is_vector(root.shape)):
        items = rows_of(root)
    else:
        items = items_of(root) if isinstance(root, Sequence | Table) else [root]
    file.writelines(separated(items, b"\n"))
    file.write(b"\n" * bool(items))
