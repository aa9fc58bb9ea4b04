"""Reading Parquet as a table, or as the one array that we wrote there."""

import json
import math
import re
from typing import Any

from tensorconv.core.arrow.buffers import dtype_of
from tensorconv.core.arrow.importing import is_number
from tensorconv.core.arrow.pandas_frames import as_in_pandas
from tensorconv.core.errors import FormatError, decoding
from tensorconv.core.files.source import Pieced, Source
from tensorconv.core.limits import check_shape
from tensorconv.core.names import by_name
from tensorconv.core.strings import decode
from tensorconv.core.tensors.copy import reshaped
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import Traits
from tensorconv.core.tree import (
    AnyNode,
    Contents,
    Dense,
    Node,
    Table,
    TableKind,
    Text,
    with_traits,
)
from tensorconv.formats import ReadOptions
from tensorconv.formats.parquet.chunks import Chunks
from tensorconv.formats.parquet.writer import KEY

# Metadata under these keys only repeats the schema, or names the program.
_OF_WRITERS = (
    rb"pandas$|ARROW:|PARQUET:|POLARS|_PL_|pl\.|"
    rb"(org\.apache\.spark|parquet|writer|avro|iceberg|thrift|hive|dremio|drill|is|original)\."
)


def read(source: Source, options: ReadOptions) -> Contents:
    ending = source.peek(max(source.size - 4, 0), 4)
    if ending != b"PAR1":
        raise FormatError(
            "it is encrypted" if ending == b"PARE" else "truncated: Parquet's footer is missing"
        )
    notes: list[str] = []
    with decoding("Parquet"):
        chunks = Chunks(source, options)
        outline = json.loads((chunks.schema.metadata or {}).get(KEY, "{}"))
        if not options.table and (array := _lone_array(chunks, outline)) is not None:
            return Contents(array)
        pairs = [
            (field.name, _labelled(chunks.column(at), field.metadata))
            for at, field in enumerate(chunks.schema)
        ]
        kind = TableKind.INDEXED if pairs and outline.get("index") is True else TableKind.TABLE
    table = _labelled(Table(by_name(pairs, notes), (chunks.rows,), kind), chunks.schema.metadata)
    changes = [
        f"'{name}' has times too far from 1970 for nanoseconds, so all are cut to microseconds"
        for name in chunks.rounded
    ]
    return Contents(as_in_pandas(table, chunks.schema), notes=notes, changes=changes)


def _labelled(node: AnyNode, metadata: dict[bytes, bytes] | None) -> AnyNode:
    attributes = {
        key.decode(errors="replace"): Text((decode(text),))
        for key, text in (metadata or {}).items()
        if key != KEY and not re.match(_OF_WRITERS, key)
    }
    return with_traits(node, node.traits._replace(attributes=attributes)) if attributes else node


def _lone_array(chunks: Chunks, outline: dict[str, Any]) -> Node | None:
    """None for a table, which it also is if another program has changed the columns and kept our key."""
    if "shape" not in outline:
        return None
    shape, schema = check_shape([int(extent) for extent in outline["shape"]]), chunks.schema
    if "columns" in outline:
        return _matrix(chunks, outline) if shape[1:] == (len(schema),) else None
    if schema.names != ["data"]:
        return None
    column = chunks.column(0, is_wanted=True)
    if isinstance(column, Dense) and column.size == math.prod(shape):
        array = column.rearranged(lambda tensor: reshaped(tensor, shape))
        return with_traits(array, Traits(column.traits.cls, nested_lists=outline.get("lists") is True))
    return column


def _matrix(chunks: Chunks, outline: dict[str, Any]) -> Node | None:
    kinds = chunks.schema.types
    if len(set(kinds)) != 1 or not is_number(kinds[0]):
        return None
    columns = list(filter(None, map(chunks.numbers, range(len(kinds)))))
    if len(columns) < len(kinds):
        return None
    values = Pieced([at * columns[0].size for at in range(len(kinds) + 1)], lambda at: (columns[at], 0))
    matrix = Tensor.stored(values, 0, dtype_of(kinds[0]), (chunks.rows, len(kinds)), "F")
    names = tuple(chunks.schema.names) if outline["columns"] == "named" else ()
    return with_traits(matrix, Traits(column_names=names, nested_lists=outline.get("lists") is True))
