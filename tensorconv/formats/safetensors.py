"""safetensors, as the README of its reference implementation specifies it.

uint64 length of the header, little-endian
JSON: {name: {"dtype", "shape", "data_offsets": [start, end]}, "__metadata__": {name: text}}
little-endian, row-major data, without gaps

It has no type for strings. We write an array of them as U8 with one more axis, for UTF-8 padded with zeros, and
list the names of such arrays as JSON in the metadata "tensorconv.strings".

Hugging Face's transformers needs the metadata "format": "pt". It is always written, and is an item only if that list
names it.
"""

import json
import math
import struct
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from tensorconv.core.errors import FormatError, LimitError, LossError, decoding
from tensorconv.core.files.source import Cursor, Source
from tensorconv.core.names import by_name
from tensorconv.core.tensors import narrow
from tensorconv.core.tensors.copy import write_tensor
from tensorconv.core.tensors.storage import Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import Contents, Node, Record, Text, Texts, Unreadable, node_for, variables
from tensorconv.formats import ReadOptions, WriteOptions
from tensorconv.formats.containers.element_types import STORED_TYPES, as_type
from tensorconv.formats.containers.padded_strings import padded_blocks, padded_type

_TYPES = {
    "BOOL": "bool", "U8": "uint8", "I8": "int8", "U16": "uint16", "I16": "int16", "U32": "uint32", "I32": "int32",
    "U64": "uint64", "I64": "int64", "F16": "float16", "F32": "float32", "F64": "float64", "C64": "complex64",
    "BF16": "bfloat16", "F8_E5M2": "float8_e5m2", "F8_E4M3": "float8_e4m3fn", "F8_E8M0": "float8_e8m0fnu",
    "F8_E5M2FNUZ": "float8_e5m2fnuz", "F8_E4M3FNUZ": "float8_e4m3fnuz",
}  # fmt: skip
_CODES = {name: code for code, name in _TYPES.items()}
_METADATA, _STRINGS = "__metadata__", "tensorconv.strings"
_FORMAT = "format", "pt"
_MAX_HEADER_BYTES = 100_000_000  # that of the reference implementation


def read(source: Source, options: ReadOptions) -> Contents:
    cursor = Cursor(source)
    (length,) = cursor.unpack("<Q")
    source.require(cursor.position, length, "the header")
    if length > _MAX_HEADER_BYTES:
        raise LimitError(f"the header takes {length:,} bytes; the limit is {_MAX_HEADER_BYTES:,}")
    pairs: list[tuple[str, Node]] = []
    spans, notes = [], list[str]()
    with decoding("safetensors header"):
        header = json.loads(cursor.take(length), object_pairs_hook=tuple)
        strings = set(json.loads(dict(dict(header).get(_METADATA) or ()).get(_STRINGS, "[]")))
        for name, fields in header:
            if name == _METADATA:
                own = (pair for pair in fields or () if pair != _FORMAT or pair[0] in strings)
                pairs += [(key, Text((str(text),))) for key, text in own if key != _STRINGS]
            else:
                entry = dict(fields)
                spans.append(entry["data_offsets"])
                pairs.append((name, _read_entry(cursor, name, entry, is_text=name in strings)))
        edges = [0, *(edge for span in sorted(spans) for edge in span)]
    if edges[:-1:2] != edges[1::2] or edges[-1] < cursor.remaining:
        raise FormatError("damaged: the tensors do not fill the file exactly")
    return Contents(Record(by_name(pairs, notes)), notes=notes)


def _read_entry(data: Cursor, name: str, entry: dict[str, Any], *, is_text: bool) -> Node:
    code, shape, (start, end) = entry["dtype"], entry["shape"], entry["data_offsets"]
    if not all(type(number) is int for number in (*shape, start, end)):
        raise FormatError(f"damaged: '{name}' has a size that is no whole number")
    if end > data.remaining:
        return Unreadable("truncated: the file ends before its values do", is_damage=True)
    if code not in _TYPES:
        return Unreadable(f"an array of {code}")
    dtype = STORED_TYPES[_TYPES[code]].newbyteorder("<")
    if is_text := is_text and code == "U8" and shape[-1:] > [0]:
        dtype, shape = np.dtype(f"S{shape[-1]}"), shape[:-1]
    tensor = Tensor.stored(data.source, data.position + start, dtype, shape)
    if tensor.nbytes != end - start:
        raise FormatError(f"damaged: the shape of '{name}' does not agree with its offsets")
    return node_for(tensor) if is_text else as_type(_TYPES[code], tensor)


class _Entry(NamedTuple):
    code: str
    shape: Shape
    width: int
    write: Callable[[BinaryIO], None]


def write(root: Node, file: BinaryIO, options: WriteOptions) -> None:
    items = variables(root)
    entries = {name: _entry(node) for name, node in items.items() if not isinstance(node, Text)}
    texts = {name: node.rows[0] for name, node in items.items() if isinstance(node, Text)}
    if strings := [
        name for name, node in items.items() if isinstance(node, Texts) or (name, texts.get(name)) == _FORMAT
    ]:
        texts[_STRINGS] = json.dumps(strings)
    header: dict[str, Any] = {_METADATA: dict([_FORMAT]) | texts} | dict.fromkeys(entries)
    # The widest elements go first, so that every tensor is aligned for readers that map the file.
    in_file_order = sorted(entries.items(), key=lambda item: -item[1].width)
    start = 0
    for name, entry in in_file_order:
        end = start + entry.width * math.prod(entry.shape)
        header[name] = {"dtype": entry.code, "shape": entry.shape, "data_offsets": [start, end]}
        start = end
    text = json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > _MAX_HEADER_BYTES:
        raise LossError(f"the names and the text take {len(text):,} bytes, and safetensors stops at 100 MB")
    file.write(struct.pack("<Q", len(text)) + text)
    for _, entry in in_file_order:
        entry.write(file)


def _entry(node: Node) -> _Entry:
    if isinstance(node, Texts):
        dtype = padded_type(node, "S")
        return _Entry(
            "U8", (*node.shape, dtype.itemsize), 1, lambda file: file.writelines(padded_blocks(node, dtype))
        )
    assert isinstance(node, Tensor)
    bits = narrow.bits_of(node)
    return _Entry(
        _CODES[narrow.type_name(node)], node.shape, bits.dtype.itemsize, partial(write_tensor, tensor=bits)
    )
