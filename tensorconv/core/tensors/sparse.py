"""Sparse matrices, held by compressed columns as MATLAB holds them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tensorconv.core.errors import FormatError, LimitError
from tensorconv.core.files.scratch import collect
from tensorconv.core.immutable import immutable
from tensorconv.core.limits import check_expansion
from tensorconv.core.running.scope import remembered
from tensorconv.core.tensors.copy import BLOCK_BYTES, as_bytes, to_array
from tensorconv.core.tensors.storage import Array, DType, Shape, SourceStorage, Storage
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import PLAIN, Traits
from tensorconv.core.wording import spell_size

_FREE_DENSE_BYTES, _MAX_DENSE_GROWTH = 2**30, 100


class Entries(NamedTuple):
    """The stored values, sorted by column and then by row. Places count from 0.

    Columns without a value take no room, since a matrix can have far more columns than values.
    """

    rows: Array
    filled: Array  # the columns that have values
    starts: Array  # where each of those begins, and the last one ends
    values: Array

    def places(self) -> tuple[Array, Array]:
        """The row and the column of each value, as int64."""
        return self.rows.astype(np.int64), np.repeat(self.filled.astype(np.int64), np.diff(self.starts))

    def positions(self, height: int) -> Array:
        """Of each value among all the elements, in column-major order."""
        return np.asarray(np.repeat(self.filled * np.int64(height), np.diff(self.starts)) + self.rows)


@immutable
class Sparse:
    shape: Shape
    dtype: DType
    count: int  # of stored values, or an upper bound on it
    entries: Callable[[], Entries]
    traits: Traits = PLAIN

    @classmethod
    def from_scipy(cls, matrix: Any) -> "Sparse":
        """Entries in one place add up, as they do in SciPy."""
        matrix = matrix.tocsc()
        entries = from_columns(matrix.shape, matrix.indptr, matrix.indices, matrix.data, adds_up=True)
        return cls(matrix.shape, matrix.dtype, len(entries.values), lambda: entries)

    @property
    def nbytes(self) -> int:
        """The size in a format that keeps it sparse."""
        return self.count * (self.dtype.itemsize + 8) + 8 * (self.shape[1] + 1)

    def column_starts(self, entries: Entries) -> Array:
        starts: Array = np.zeros(self.shape[1] + 1, _index_type(len(entries.values)))
        starts[entries.filled + 1] = entries.starts[1:]
        return np.maximum.accumulate(starts, out=starts)

    def to_scipy(self) -> Any:
        from scipy.sparse import csc_array

        entries = self.entries()
        return csc_array((entries.values, entries.rows, self.column_starts(entries)), self.shape)

    def transposed(self) -> "Sparse":
        def entries() -> Entries:
            own = self.entries()
            return from_places(self.shape[::-1], *own.places()[::-1], own.values)

        return Sparse(self.shape[::-1], self.dtype, self.count, entries)

    def part(self, rows: range, columns: range) -> "Sparse":
        shape = len(rows), len(columns)

        def entries() -> Entries:
            whole = self.entries()
            (row, row_kept), (column, column_kept) = map(_within, whole.places(), (rows, columns))
            kept = row_kept & column_kept
            return from_places(shape, row[kept], column[kept], whole.values[kept])

        return Sparse(shape, self.dtype, min(self.count, shape[0] * shape[1]), entries)

    def with_values(self, change: Callable[[Tensor], Tensor]) -> "Sparse":
        """Apply an element-wise change that leaves zeros as they are."""

        def entries() -> Entries:
            own = self.entries()
            changed = change(values := Tensor.of(own.values))
            return own if changed is values else own._replace(values=to_array(changed))

        return Sparse(self.shape, change(Tensor.of(np.empty(0, self.dtype))).dtype, self.count, entries)

    @property
    def dense_bytes(self) -> int:
        return self.shape[0] * self.shape[1] * self.dtype.itemsize

    def check_growth(self, name: str, remedy: str) -> None:
        """Refuse, before it starts, a job that would need a huge array of almost nothing but zeros."""
        if self.dense_bytes > max(_FREE_DENSE_BYTES, _MAX_DENSE_GROWTH * self.nbytes):
            raise LimitError(
                f"the sparse matrix '{name}' would grow from {spell_size(self.nbytes)} to "
                f"{spell_size(self.dense_bytes)} as a dense array; {remedy}"
            )

    def dense(self) -> Tensor:
        return Tensor.deferred(remembered(self._filled_in), self.dtype, self.shape, "F")

    def _filled_in(self) -> Storage:
        size = self.shape[0] * self.shape[1]
        check_expansion(self.dense_bytes, self.nbytes, "a sparse matrix made dense")
        entries = self.entries()
        positions, values = entries.positions(self.shape[0]), entries.values
        step = BLOCK_BYTES // self.dtype.itemsize

        def blocks() -> Iterator[memoryview]:
            for start in range(0, size, step):
                block = np.zeros(min(step, size - start), self.dtype)
                inside = slice(*np.searchsorted(positions, (start, start + step)))
                block[positions[inside] - start] = values[inside]
                yield as_bytes(block)

        return SourceStorage(collect(blocks()), 0, self.dtype)


def _within(indices: Array, chosen: range) -> tuple[Array, Array]:
    """Each index's position among the chosen ones, and whether it has one."""
    position, rest = np.divmod(indices - chosen.start, chosen.step if len(chosen) > 1 else 1)
    return position, (rest == 0) & (position >= 0) & (position < len(chosen))


def from_places(
    shape: Shape, rows: Array, columns: Array, values: Array, *, adds_up: bool = False
) -> Entries:
    """Check and sort entries that come from a file. Two in one place are damage, unless it `adds_up`."""
    from scipy.sparse import coo_array

    rows, columns = _checked(rows, shape[0], len(values)), _checked(columns, shape[1], len(values))
    numbers, columns = _compacted(columns, shape[1])
    return _sorted(
        coo_array((_widened(values), (rows, columns)), (shape[0], len(numbers))),
        numbers,
        values.dtype,
        adds_up,
    )


def from_rows(
    shape: Shape, starts: Array, columns: Array, values: Array, *, adds_up: bool = False
) -> Entries:
    """Check compressed rows that come from a file, which may leave unused room at the end."""
    from scipy.sparse import csr_array

    starts, columns, values = _checked_lines(shape[::-1], starts, columns, values)
    numbers, columns = _compacted(columns, shape[1])
    return _sorted(
        csr_array((_widened(values), columns, starts), (shape[0], len(numbers))),
        numbers,
        values.dtype,
        adds_up,
    )


def from_columns(
    shape: Shape, starts: Array, rows: Array, values: Array, *, adds_up: bool = False
) -> Entries:
    """The same, of compressed columns."""
    starts, rows, values = _checked_lines(shape, starts, rows, values)
    entries = _of_columns(np.arange(shape[1]), starts, rows, values)
    rises = rows[1:] > rows[:-1]
    rises[entries.starts[1:-1] - 1] = True
    return entries if rises.all() else from_places(shape, *entries.places(), values, adds_up=adds_up)


def _index_type(extent: int) -> type:
    return np.int32 if extent < 2**31 else np.int64


def _checked(indices: Array, extent: int, count: int) -> Array:
    if len(indices) != count or (count and not 0 <= indices.min() <= indices.max() < extent):
        raise FormatError("a sparse matrix has an entry outside its shape")
    if indices.dtype.kind == "f" and np.any(indices % 1):
        raise FormatError("a sparse matrix has an index that is no whole number")
    return indices.astype(_index_type(extent), copy=False)


def _checked_lines(shape: Shape, starts: Array, indices: Array, values: Array) -> tuple[Array, Array, Array]:
    if len(starts) != shape[1] + 1 or starts.dtype.kind not in "iu":
        raise FormatError("a sparse matrix has the wrong number of rows or columns")
    used = int(starts[-1])
    if starts[0] != 0 or np.any(starts[1:] < starts[:-1]) or used > min(len(indices), len(values)):
        raise FormatError("a sparse matrix has a damaged index")
    return (
        starts.astype(_index_type(used), copy=False),
        _checked(indices[:used], shape[0], used),
        values[:used],
    )


def _compacted(columns: Array, width: int) -> tuple[Array, Array]:
    """The numbers of columns, and each entry's place among them. SciPy takes room for every column."""
    if width <= len(columns):
        return np.arange(width, dtype=columns.dtype), columns
    return np.unique(columns, return_inverse=True)


def _widened(values: Array) -> Array:
    """SciPy has no float16."""
    return values.astype(
        np.float32 if values.dtype == np.float16 else values.dtype.newbyteorder("="), copy=False
    )


def _sorted(matrix: Any, numbers: Array, dtype: DType, adds_up: bool) -> Entries:
    by_columns = matrix.tocsc()
    by_columns.sum_duplicates()
    with np.errstate(over="ignore"):
        sums = by_columns.data.astype(dtype, copy=False)
    if by_columns.nnz < matrix.nnz and not adds_up:
        raise FormatError("a sparse matrix has two entries in one place")
    if by_columns.nnz < matrix.nnz and _overflows(matrix, sums):
        raise FormatError(f"a sparse matrix has entries in one place whose sum is too large for {dtype.name}")
    return _of_columns(numbers, by_columns.indptr, by_columns.indices, sums)


def _overflows(matrix: Any, sums: Array) -> bool:
    """Integers that wrapped around are far from their sum as doubles. A sum of floats needs an infinite term."""
    is_whole, terms = sums.dtype.kind in "iu", matrix.copy()
    terms.data = (terms.data if is_whole else np.isinf(terms.data)).astype(np.float64)
    (terms := terms.tocsc()).sum_duplicates()
    if is_whole:
        return bool(np.any(np.abs(terms.data - sums) > 2.0 ** (8 * sums.itemsize - 1)))
    return bool(np.any(np.isinf(sums) & (terms.data == 0)))


def _of_columns(numbers: Array, starts: Array, rows: Array, values: Array) -> Entries:
    is_filled = starts[1:] > starts[:-1]
    return Entries(rows, numbers[is_filled], starts[np.append(True, is_filled)], values)
