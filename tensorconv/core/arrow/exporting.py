"""A table whose columns are `uniform` as Arrow's batches."""

import math
from collections.abc import Callable, Iterator
from typing import Any, assert_never

import numpy as np
import pyarrow as pa

from tensorconv.core.arrow.buffers import (
    ArrowArray,
    from_strings,
    from_values,
    missing_of,
    offsets_of,
    validity,
)
from tensorconv.core.arrow.own_types import is_map_key, restored
from tensorconv.core.errors import LossError
from tensorconv.core.running import progress
from tensorconv.core.running.parallel import parallel_map
from tensorconv.core.strings import Strings
from tensorconv.core.tensors.storage import Array
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    Categories,
    Dense,
    DenseColumn,
    Items,
    OptionalColumn,
    RaggedColumn,
    StructColumn,
    Table,
    Texts,
    Times,
    in_batches,
    items_of,
    joined,
    opened,
    times,
)

BATCH_BYTES = 4 * 2**20
# With fewer, the work for each column of a wide table outweighs that for its values.
_BYTES_FOR_EACH_COLUMN = 2**13
_MOST_BYTES = 32 * 2**20


def record_batches(
    table: Table, finish: Callable[[Any], Any] = lambda batch: batch, *, nan_is_null: bool = False
) -> Iterator[Any]:
    """The rows in order, as one `RecordBatch` or more of the same schema, each passed through `finish` on a thread."""
    rows = opened(items_of(table))
    size = min(max(BATCH_BYTES, _BYTES_FOR_EACH_COLUMN * len(table.columns)), _MOST_BYTES)

    def convert(batch: tuple[Items, int]) -> tuple[Any, int]:
        return finish(pa.RecordBatch.from_struct_array(to_arrow(batch[0], "", None, nan_is_null))), batch[1]

    for result, weight in parallel_map(convert, in_batches(rows, size, 0) if rows else [(rows, 0)]):
        yield result
        progress.advance(weight)


def to_arrow(column: Items, name: str, missing: Array | None = None, nan_is_null: bool = False) -> ArrowArray:
    """It is null where `missing` is set."""
    match column:
        case OptionalColumn():
            return to_arrow(column.column, name, _either(missing, column.missing.values()), nan_is_null)
        case StructColumn(fields):
            children = [
                to_arrow(field, joined(name, key), None, nan_is_null) for key, field in fields.items()
            ]
            kind = pa.struct([(key, child.type) for key, child in zip(fields, children, strict=True)])
            return pa.Array.from_buffers(kind, len(column), [validity(missing)], children=children)
        case RaggedColumn():
            lists = lists_of(to_arrow(column.elements, name, None, nan_is_null), column.bounds(), missing)
            return _as_maps(lists) if _are_entries(column.elements) else lists
        case DenseColumn(rows):  # Each axis after the first is a list of fixed size.
            values = _elements(rows, name, missing if len(rows.shape) == 1 else None, nan_is_null)
            values = restored(values, rows.traits.cls, name)
            for axis in range(len(rows.shape) - 1, 0, -1):
                count, size = math.prod(rows.shape[:axis]), rows.shape[axis]
                if axis == 1 and missing is not None:  # A null has no size, so these lists are uneven.
                    return lists_of(values, np.arange(count + 1) * size, missing)
                values = pa.Array.from_buffers(pa.list_(values.type, size), count, [None], children=[values])
            return values
    raise AssertionError(f"'{name}' has no one type")


def lists_of(values: ArrowArray, bounds: Array, missing: Array | None = None) -> ArrowArray:
    """Parquet wants nothing under a null."""
    if missing is not None and (sizes := np.diff(bounds))[missing].any():
        values = values.filter(from_values(np.repeat(~missing, sizes)))
        bounds = np.append(0, np.cumsum(sizes * ~missing))
    buffers = [validity(missing), pa.py_buffer(np.ascontiguousarray(bounds, np.int64))]
    return pa.Array.from_buffers(pa.large_list(values.type), len(bounds) - 1, buffers, children=[values])


def _are_entries(elements: Items) -> bool:
    """Whether they are the keys and values of maps, of which no step has taken or added a field."""
    if not (isinstance(elements, StructColumn) and len(elements.fields) == 2):
        return False
    keys = next(iter(elements.fields.values()))
    return isinstance(keys, DenseColumn) and is_map_key(keys.rows.traits.cls)


def _as_maps(lists: ArrowArray) -> ArrowArray:
    missing = missing_of(lists)
    offsets = from_values(
        offsets_of(lists).astype(np.int32), None if missing is None else np.append(missing, False)
    )
    return pa.MapArray.from_arrays(offsets, *lists.values.flatten())


def _elements(array: Dense, name: str, missing: Array | None, nan_is_null: bool) -> ArrowArray:
    match array:
        case Tensor():
            if array.dtype.kind == "c":
                raise LossError(f"'{name}' is complex; use --part real, imag, abs, angle or pair")
            values = np.ascontiguousarray(array.values()).ravel()
            has_nulls = nan_is_null and values.dtype.kind == "f" and not array.traits.real_nans
            return from_values(values, _either(missing, np.isnan(values)) if has_nulls else missing)
        case Texts():
            strings = array.strings()
            return from_strings(strings._replace(missing=_either(missing, strings.missing)))
        case Times():
            return _times(array, missing)
        case Categories():
            places, labels = array.positions().values().ravel(), Strings.of(array.labels.values())
            indices, dictionary = (
                from_values(places, _either(missing, places < 0)),
                from_strings(labels, pa.string()),
            )
            return pa.DictionaryArray.from_arrays(indices, dictionary, ordered=array.is_ordered, safe=False)
        case _:
            assert_never(array)


def _times(array: Times, missing: Array | None) -> ArrowArray:
    unit, factor = ("s", 86_400) if array.unit == "D" else (array.unit, 1)
    kind = pa.duration(unit) if array.is_duration else pa.timestamp(unit, array.zone or None)
    if array.unit == "D" and not array.is_duration and not array.zone:
        kind, factor = pa.date32(), 1
    ticks = array.counts.values().ravel()
    scaled = (ticks * factor).astype(f"i{kind.bit_width // 8}", copy=False)
    return from_values(scaled, _either(missing, ticks == times.NAT), kind)


def _either(some: Array | None, others: Array | None) -> Array | None:
    return others if some is None else some if others is None else some | others
