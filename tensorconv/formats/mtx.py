"""Matrix Market: a line that names the kind, comments, a line of sizes, and then a line for each value.

A `coordinate` file is a sparse matrix, whose entries in one place add up. An `array` file is a dense one, by columns.
SciPy writes it. Its reader takes `1,5` for 1, `1e999` for infinity and -0 for 0, and crashes on some bytes.
"""

import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from tensorconv.core.errors import FormatError
from tensorconv.core.files.source import CHUNK_BYTES, Source
from tensorconv.core.limits import check_expansion, check_memory, check_shape
from tensorconv.core.numerals import WORTH_ARROW
from tensorconv.core.numerals.parsing import Words, parse
from tensorconv.core.running.parallel import parallel_map
from tensorconv.core.tensors.copy import to_array
from tensorconv.core.tensors.sparse import Sparse, from_places
from tensorconv.core.tensors.storage import Array, DType, Shape
from tensorconv.core.tensors.tensor import Tensor, real_type
from tensorconv.core.thresholds import is_large
from tensorconv.core.tree import Contents, Node
from tensorconv.formats import ReadOptions, WriteOptions

_TYPES = {
    "real": "f8",
    "double": "f8",
    "pattern": "f8",
    "integer": "i8",
    "unsigned-integer": "u8",
    "complex": "c16",
}
_MIRRORS = {"symmetric": np.positive, "skew-symmetric": np.negative, "hermitian": np.conjugate}
_HEAD = re.compile(
    r"(?:\xef\xbb\xbf)?(?:\s*+%[^\r\n]*+){0,20}?[%\s]*+matrix ?market\s+matrix\s+(coordinate|array)\s+"
    rf"({'|'.join(_TYPES)})\s+(general|{'|'.join(_MIRRORS)})[^\r\n]*+(?:\s*+%[^\r\n]*+)*+\s++"
    r"(\d{1,18}(?:[ \t]++\d{1,18}){1,2})[ \t]*+[\r\n]"
)
_MAX_HEAD_BYTES = 2**22


def read(source: Source, options: ReadOptions) -> Contents:
    top = source.peek(0, _MAX_HEAD_BYTES).lower().decode("latin-1") + "\n"
    if not (head := _HEAD.match(top)) or len(head[4].split()) != 2 + (head[1] == "coordinate"):
        raise FormatError("truncated or damaged: it does not begin with the kind of a matrix and its sizes")
    (layout, field, symmetry), (height, width, *given) = head.groups()[:3], map(int, head[4].split())
    shape, is_skew = check_shape((height, width)), symmetry == "skew-symmetric"
    if symmetry != "general" and height != width:
        raise FormatError(f"damaged: a {symmetry} matrix is not square")
    if field == "pattern" and not given:
        raise FormatError("damaged: a dense matrix cannot be a pattern")
    check_expansion(8 * width, source.size, "the columns of the matrix")
    dense_count = height * width if symmetry == "general" else height * (height + 1 - 2 * is_skew) // 2
    count = given[0] if given else dense_count
    line_end = b"\n" if "\n" in top[:-1] else b"\r"
    *places, values = _columns(source, head.end() - 1, line_end, count, shape * bool(given), field)
    if is_skew and values.dtype.kind in "iu" and np.any((values != 0) & ((values < 0) == (-values < 0))):
        raise FormatError(f"damaged: a {symmetry} matrix has a value whose negative is no {values.dtype}")
    mirrored, variant = _MIRRORS.get(symmetry), f"{layout}, {field}, {symmetry}"
    if places:
        rows, columns = places
        if mirrored:
            off = rows != columns
            rows, columns = np.append(rows, columns[off]), np.append(columns, rows[off])
            values = np.append(values, mirrored(values[off]))
        entries = from_places(shape, rows, columns, values, adds_up=True)
        return Contents(Sparse(shape, values.dtype, len(entries.values), lambda: entries), variant)
    if not mirrored:
        return Contents(Tensor.of(values.reshape(shape, order="F")), variant)
    matrix, upper = np.zeros(shape, values.dtype), np.triu(np.ones(shape, bool), int(is_skew))
    matrix[upper] = mirrored(values)
    matrix.T[upper] = values
    return Contents(Tensor.of(matrix), variant)


def _columns(
    source: Source, start: int, line_end: bytes, count: int, extents: Shape, field: str
) -> list[Array]:
    """An index from 0 for each of `extents`, and the values."""
    miscounted = FormatError(f"truncated or damaged: the header promises {count:,} entries")
    dtype = np.dtype(_TYPES[field])
    if 2 * count > source.size:
        raise miscounted
    check_memory(2 * count * (dtype.itemsize + 4 * len(extents)), "the matrix")
    indices = [np.empty(count, np.int32 if extent < 2**31 else np.int64) for extent in extents]
    values, done = np.ones(count, dtype), 0
    parts = values.view(real_type(dtype)).reshape(count, 2 if field == "complex" else 1)
    if field == "pattern":  # Its lines have no values, which stay 1.
        parts = parts[:, :0]

    def numbers(block: tuple[int, bytes]) -> tuple[list[Array], Array]:
        table = _table(source, line_end, parts.dtype, len(extents) + parts.shape[1], *block)
        return list(map(_indices, table.T, extents)), table[:, len(extents) :]

    for places, own in parallel_map(numbers, _blocks(source, start, line_end)):
        if (done := done + len(own)) > count:
            raise miscounted
        for whole, part in zip((*indices, parts), (*places, own), strict=True):
            whole[done - len(own) : done] = part
    if done < count:
        raise miscounted
    return [*indices, values]


def _blocks(source: Source, start: int, line_end: bytes) -> Iterator[tuple[int, bytes]]:
    """Whole lines, after their offset."""
    while text := source.peek(start, CHUNK_BYTES):
        end = len(text) if start + len(text) == source.size else text.rfind(line_end) + 1
        if not end:
            raise FormatError(f"damaged: the line at byte {start:,} has no end")
        yield start, text[:end].replace(line_end, b"\n") if line_end != b"\n" else text[:end]
        start += end


def _table(source: Source, line_end: bytes, dtype: DType, width: int, start: int, text: bytes) -> Array:
    words = Words(text)
    ends = np.flatnonzero(words.marks == ord("\n"))
    counts = np.diff(np.cumsum(words.ends_word, dtype=np.int32)[ends], prepend=0)
    is_wrong = (counts != 0) & (counts != width)
    if stray := words.marks.tobytes().translate(None, b" \t\r\n"):
        is_wrong[np.searchsorted(ends, words.marks.tobytes().index(stray[0]))] = True
    if is_wrong.any():
        number = sum(chunk.count(line_end) for chunk in source.chunks(0, start)) + is_wrong.argmax() + 1
        raise FormatError(f"line {number:,} is not an entry of the kind that the header promises")
    values = words.values(dtype, by_arrow=is_large(source.size, 8 * WORTH_ARROW))
    if values is None or (dtype.kind == "f" and len(words.numerals.out_of_range(values))):
        values = parse(text, dtype)  # which names the word at fault
    return values.reshape(-1, width)


def _indices(numbers: Array, extent: int) -> Array:
    with np.errstate(invalid="ignore"):
        indices = numbers.astype(np.int64)
    if not np.all((indices == numbers) & (indices > 0) & (indices <= min(extent, 2**53 - 1))):
        raise FormatError("damaged: an entry has no place in the matrix")
    return indices - 1


def write(root: Node, file: BinaryIO, options: WriteOptions) -> None:
    from scipy.io import mmwrite

    assert isinstance(root, Tensor | Sparse)
    check_memory(root.nbytes, "a Matrix Market file")
    mmwrite(file, root.to_scipy() if isinstance(root, Sparse) else to_array(root), symmetry="general")
