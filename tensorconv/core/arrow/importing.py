"""Arrow's arrays as columns. Their values go to a scratch file a batch at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from tensorconv.core.arrow.buffers import (
    ArrowArray,
    ArrowType,
    dtype_of,
    missing_of,
    offsets_of,
    strings_of,
    values_of,
)
from tensorconv.core.arrow.own_types import is_uuid, key_traits, spelled_uuids, traits_of
from tensorconv.core.arrow.pandas_frames import as_in_pandas
from tensorconv.core.names import distinct
from tensorconv.core.tensors.rows import GrowingArray
from tensorconv.core.tensors.storage import Array
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import REAL_NANS, Traits
from tensorconv.core.tree import (
    BATCH_ITEMS,
    EMPTY_LIST,
    MISSING,
    NAT,
    Categories,
    DenseColumn,
    Items,
    Node,
    StructColumn,
    Table,
    Texts,
    Times,
    Unreadable,
    from_rows,
    nested_lists,
    optional,
    repeated,
    rows_of,
    stored_nodes,
    with_traits,
)

# So many decimal digits always come back from an int64, and from a double.
_LONG_DIGITS, _DOUBLE_DIGITS = 18, 15


def table_from_stream(stream: Any) -> Table:
    """Of any object with `__arrow_c_stream__`."""
    reader = pa.RecordBatchReader.from_stream(stream)
    return as_in_pandas(table_of(records_from(reader.schema, reader)), reader.schema)


def table_of(records: StructColumn) -> Table:
    """A column that is in part of a type that we do not know is unreadable as a whole."""
    columns = {name: from_rows(field) for name, field in records.fields.items()}
    for name, column in columns.items():
        columns[name] = next((part for part in stored_nodes(column) if isinstance(part, Unreadable)), column)
    return Table(columns, (len(records),))


class Dialect(NamedTuple):
    """What the source of the arrays is like."""

    is_json: bool = False  # where null among doubles is NaN, and a list of nothing has no type
    has_bare_numbers: bool = False


_TYPED = Dialect()


def records_from(schema: Any, batches: Iterable[Any], dialect: Dialect = _TYPED) -> StructColumn:
    records = _Structs(schema, dialect)
    for batch in batches:
        for start in range(0, batch.num_rows, 4 * BATCH_ITEMS):
            records.add(batch.slice(start, 4 * BATCH_ITEMS).to_struct_array())
    return records.present()


def plain_type(kind: ArrowType) -> ArrowType:
    """The type that holds the values of `kind` exactly, and that a node stands for."""
    if is_number(kind):
        return kind
    if isinstance(kind, pa.BaseExtensionType):
        return pa.large_string() if is_uuid(kind) else plain_type(kind.storage_type)
    if types.is_decimal(kind):
        if kind.scale == 0 and kind.precision <= _LONG_DIGITS:
            return pa.int64()
        return pa.float64() if kind.precision <= _DOUBLE_DIGITS else pa.string()
    if types.is_dictionary(kind) and not is_text(plain_type(kind.value_type)):
        return plain_type(kind.value_type)
    if types.is_string_view(kind) or types.is_binary_view(kind) or types.is_fixed_size_binary(kind):
        return pa.large_binary()
    if types.is_map(kind):
        return pa.list_(pa.struct([kind.key_field, kind.item_field]))
    return pa.float64() if types.is_null(kind) else pa.date32() if types.is_date64(kind) else kind


def plain(array: ArrowArray) -> ArrowArray:
    """The array in its `plain_type`."""
    if (kind := plain_type(array.type)) is array.type:
        return array
    if isinstance(array.type, pa.BaseExtensionType):
        return spelled_uuids(array.storage) if is_uuid(array.type) else plain(array.storage)
    if types.is_dictionary(array.type) and not types.is_dictionary(kind):
        return plain(array.dictionary_decode())
    if types.is_decimal(array.type):  # Only by way of its digits is it rounded to the nearest double.
        array = array.cast(pa.string())
    return array if array.type == kind else array.cast(kind)


def is_text(kind: ArrowType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def is_number(kind: ArrowType) -> bool:
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind))


def is_time(kind: ArrowType) -> bool:
    return bool(types.is_temporal(kind) and not types.is_interval(kind))


def times_of(kind: ArrowType, counts: Tensor) -> Times:
    """A time of day is the duration since midnight."""
    if types.is_date(kind):
        return Times(counts, "D")
    return Times(counts, kind.unit, not types.is_timestamp(kind), getattr(kind, "tz", None) or "")


def counts_of(array: ArrowArray) -> Array:
    counts, missing = values_of(array).astype(np.int64, copy=False), missing_of(array)
    return counts if missing is None else np.where(missing, NAT, counts)


class _Builder(ABC):
    """A column that grows by one array after another."""

    def __init__(self) -> None:
        self.rows = 0
        self._missing = GrowingArray(bool)  # It stays empty for as long as no row is null.

    def add(self, array: ArrowArray) -> None:
        missing = missing_of(array) if self._needs_mask() else None
        if missing is not None or self._missing.count:
            self._missing.append(np.zeros(self.rows - self._missing.count, bool))
            self._missing.append(np.zeros(len(array), bool) if missing is None else missing)
        self.rows += len(array)
        self._add(array)

    def column(self) -> Items:
        return optional(self.present(), self._missing.tensor()) if self._missing.count else self.present()

    def _needs_mask(self) -> bool:
        """False if an array has a mark of its own for a missing value."""
        return True

    @abstractmethod
    def _add(self, array: ArrowArray) -> None: ...

    @abstractmethod
    def present(self) -> Items:
        """Where a row is null, it means nothing."""


def _builder_for(kind: ArrowType, dialect: Dialect) -> _Builder:
    if dialect.is_json and types.is_null(kind):
        return _Repeated(MISSING)
    if types.is_map(kind):
        return _Maps(kind, dialect)
    traits, kind = traits_of(kind), plain_type(kind)
    if is_number(kind):
        return _Numbers(kind, traits, dialect)
    if is_text(kind):
        return _Texts(traits)
    if is_time(kind):
        return _Times(kind, traits)
    if types.is_dictionary(kind):
        return _Categories(kind)
    if types.is_struct(kind):
        return _Structs(kind, dialect)
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return _Lists(kind, dialect)
    return _Repeated(Unreadable(f"a column of Arrow's type {kind}"))


class _Numbers(_Builder):
    """Among floats null is NaN, unless they have NaNs too."""

    def __init__(self, kind: ArrowType, traits: Traits, dialect: Dialect) -> None:
        super().__init__()
        self._values, self._traits, self._dialect = GrowingArray(dtype_of(kind)), traits, dialect
        self._are_floats, self._has_nans = types.is_floating(kind), False

    def _add(self, array: ArrowArray) -> None:
        values = values_of(array, np.nan if self._are_floats else 0)
        self._values.append(values)
        if self._are_floats and not self._dialect.is_json:
            self._has_nans |= np.count_nonzero(np.isnan(values)) > array.null_count

    def column(self) -> Items:
        return self.present() if self._are_floats and not self._has_nans else super().column()

    def present(self) -> Items:
        values = with_traits(self._values.tensor(), REAL_NANS if self._has_nans else self._traits)
        return DenseColumn(values, self._dialect.has_bare_numbers)


class _Marked(_Builder):
    def _needs_mask(self) -> bool:
        return False


class _Texts(_Marked):
    def __init__(self, traits: Traits) -> None:
        super().__init__()
        self._traits = traits
        self._starts, self._lengths, self._data = map(GrowingArray, ("i8", "i4", "u1"))

    def _add(self, array: ArrowArray) -> None:
        strings = strings_of(array)
        self._starts.append(strings.offsets[:-1] + self._data.count)
        self._lengths.append(strings.lengths)
        self._data.append(strings.data)

    def present(self) -> Items:
        return rows_of(
            Texts(self._starts.tensor(), self._lengths.tensor(), self._data.tensor().storage, self._traits)
        )


class _Times(_Marked):
    def __init__(self, kind: ArrowType, traits: Traits) -> None:
        super().__init__()
        self._kind, self._traits, self._counts = kind, traits, GrowingArray(np.int64)

    def _add(self, array: ArrowArray) -> None:
        self._counts.append(counts_of(array))

    def present(self) -> Items:
        return DenseColumn(with_traits(times_of(self._kind, self._counts.tensor()), self._traits))


class _Categories(_Marked):
    """Each batch may have a dictionary of its own."""

    def __init__(self, kind: ArrowType) -> None:
        super().__init__()
        self._is_ordered, self._codes = kind.ordered, GrowingArray(np.int32)
        self._known: dict[str, int] = {}
        self._dictionary: ArrowArray = None
        self._recoding = np.array([-1])

    def _add(self, array: ArrowArray) -> None:
        if self._dictionary is None or not array.dictionary.equals(self._dictionary):
            self._dictionary, known = array.dictionary, self._known
            labels = strings_of(plain(array.dictionary)).tolist()
            self._recoding = np.array(
                [-1 if label is None else known.setdefault(label, len(known)) for label in [*labels, None]]
            )
        codes, missing = self._recoding[values_of(array.indices)], missing_of(array)
        self._codes.append(codes if missing is None else np.where(missing, -1, codes))

    def present(self) -> Items:
        return DenseColumn(Categories(self._codes.tensor(), dict(enumerate(self._known)), self._is_ordered))


class _Structs(_Builder):
    def __init__(self, fields: Any, dialect: Dialect) -> None:
        super().__init__()
        names = distinct([field.name for field in fields])
        self._fields = {
            name: _builder_for(field.type, dialect) for name, field in zip(names, fields, strict=True)
        }

    def _add(self, array: ArrowArray) -> None:
        for field, values in zip(self._fields.values(), array.flatten(), strict=True):
            field.add(plain(values))

    def present(self) -> StructColumn:
        return StructColumn({name: field.column() for name, field in self._fields.items()}, self.rows)


class _Lists(_Builder):
    def __init__(self, kind: ArrowType, dialect: Dialect) -> None:
        super().__init__()
        self._is_untyped = dialect.is_json and types.is_null(kind.value_type)
        self._elements = _builder_for(pa.float64() if self._is_untyped else kind.value_type, dialect)
        self._size = getattr(kind, "list_size", None)
        self._sizes, self._offsets = GrowingArray(np.int64), GrowingArray(np.int64)
        self._offsets.append(np.zeros(1))

    def _add(self, array: ArrowArray) -> None:
        sizes = np.diff(offsets_of(array)) if self._size is None else np.full(len(array), self._size)
        if (missing := missing_of(array)) is not None:
            sizes[missing] = 0
        self._sizes.append(sizes)
        self._offsets.append(self._elements.rows + np.cumsum(sizes))
        self._elements.add(plain(array.flatten()))

    def present(self) -> Items:
        if self._is_untyped and not self._elements.rows:
            return repeated(EMPTY_LIST, self.rows)
        return nested_lists(self._all_elements(), self._sizes.tensor(), self._offsets.tensor())

    def _all_elements(self) -> Items:
        return self._elements.column()


class _Maps(_Lists):
    def __init__(self, kind: ArrowType, dialect: Dialect) -> None:
        super().__init__(plain_type(kind), dialect)
        self._key_traits = key_traits(kind.key_type)

    def _all_elements(self) -> Items:
        entries = super()._all_elements()
        assert isinstance(entries, StructColumn)
        name, keys = next(iter(entries.fields.items()))
        if isinstance(keys, DenseColumn):
            keys = replace(keys, rows=with_traits(keys.rows, self._key_traits))
        return replace(entries, fields=entries.fields | {name: keys})


class _Repeated(_Marked):
    def __init__(self, item: Node) -> None:
        super().__init__()
        self._item = item

    def _add(self, array: ArrowArray) -> None:
        pass

    def present(self) -> Items:
        return repeated(self._item, self.rows)
