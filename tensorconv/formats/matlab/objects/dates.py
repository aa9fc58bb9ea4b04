"""The classes `datetime`, `duration` and `calendarDuration`.

datetime            data: milliseconds since 1970, with an imaginary part for more precision; tz; fmt
duration            millis; fmt
calendarDuration    components: months, days and millis, of which a scalar holds for every element; fmt
"""

import numpy as np

from tensorconv.core.errors import LossError
from tensorconv.core.tensors.copy import reshaped
from tensorconv.core.tensors.storage import Array, Shape, View
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    NANOSECONDS,
    NAT,
    DenseColumn,
    Items,
    Node,
    Record,
    Table,
    Text,
    Times,
    batches,
    column_of,
    fields_of,
    split_counts,
    struct_array,
)
from tensorconv.formats.matlab.objects.values import (
    FALSE,
    NO_TEXT,
    Properties,
    builtin,
    damaged,
    numbers,
    part,
    settings_of,
    text,
    unusual,
)

_DOUBLE, _COMPLEX = np.dtype(np.float64), np.dtype(np.complex128)
_DURATION: Properties = {"fmt": Text(("hh:mm:ss",))}
_CALENDAR: Properties = {"fmt": Text(("ymdt",))}
_COMPONENTS = {"months": "months", "days": "days", "seconds": "millis"}  # our names, and MATLAB's


def read_datetime(properties: Properties) -> Times:
    settings = unusual(properties, {"fmt": NO_TEXT, "isDateOnly": FALSE}, "data", "tz")
    counts = _doubles(properties, "data", "fc")
    return Times(counts, "ms", zone=text(properties, "tz"), traits=builtin("datetime", settings))


def read_duration(properties: Properties) -> Times:
    traits = builtin("duration", unusual(properties, _DURATION, "millis"))
    return Times(_doubles(properties, "millis"), "ms", is_duration=True, traits=traits)


def _doubles(properties: Properties, name: str, kinds: str = "f") -> Tensor:
    tensor = numbers(properties, name, kinds)
    return tensor.astype(np.result_type(tensor.dtype, _DOUBLE))


def write_datetime(times: Times) -> Properties:
    usual: Properties = {"fmt": NO_TEXT, "tz": Text((times.zone,))}
    return usual | settings_of(times, "datetime") | {"data": milliseconds(times)}


def write_duration(times: Times) -> Properties:
    return {"millis": milliseconds(times)} | _DURATION | settings_of(times, "duration")


def milliseconds(times: Times) -> Tensor:
    """As MATLAB counts: in doubles, which for a datetime are complex if one is not enough."""
    counts, size, millisecond = times.counts, NANOSECONDS[times.unit], NANOSECONDS["ms"]
    factor, per_millisecond = max(size // millisecond, 1), max(millisecond // size, 1)
    if counts.dtype.kind != "i":
        dtype = np.result_type(counts.dtype, _DOUBLE)
        if times.is_duration and dtype == _COMPLEX:
            counts, dtype = counts.mapped(_DOUBLE, lambda values: values.real + values.imag), _DOUBLE
        counts = counts.astype(dtype)
        return counts if size == millisecond else counts.mapped(dtype, lambda v: v * factor / per_millisecond)

    def split(ticks: Array) -> Array:
        flat = ticks.ravel()
        if np.abs(flat[flat != NAT]).max(initial=0) // per_millisecond >= 2**53 // factor:
            raise LossError("a time is too far from 1970 for MATLAB to count its milliseconds")
        return (split_counts(flat, per_millisecond) * factor).reshape(ticks.shape)

    def nearest(ticks: Array) -> Array:
        both = split(ticks)
        if np.any(np.abs(both.imag) * per_millisecond >= 0.5):
            raise LossError(
                f"a duration is too long for MATLAB to count it to the {times.unit}; write HDF5 or Parquet"
            )
        return both.real

    if per_millisecond > 1 and not times.is_duration:
        counts = counts.opened()
        if any(np.any(ticks[ticks != NAT] % per_millisecond) for ticks in batches(counts)):
            return counts.mapped(_COMPLEX, split)
    return counts.mapped(_DOUBLE, nearest)


def read_calendar_duration(properties: Properties) -> Record | Table:
    stored = part(properties, "components", Record).fields
    components = {ours: _doubles(stored, theirs) for ours, theirs in _COMPONENTS.items()}
    shapes = {tensor.shape for tensor in components.values()} - {(1, 1)}
    if len(shapes) > 1:
        raise damaged("'components'")
    traits = builtin("calendarDuration", unusual(properties, _CALENDAR, "components"))

    def shown(name: str, values: Tensor) -> Tensor | Times:
        return Times(values, "ms", is_duration=True) if name == "seconds" else values

    if not shapes:
        return Record({name: shown(name, tensor) for name, tensor in components.items()}, traits)
    shape = shapes.pop()
    fields = {name: DenseColumn(shown(name, _elements(tensor, shape))) for name, tensor in components.items()}
    return struct_array(dict(fields), shape, traits)


def _elements(component: Tensor, shape: Shape) -> Tensor:
    """A row of 1x1 for each element. A scalar is repeated by a stride of 0, by which it is known again."""
    rows = (int(np.prod(shape)), 1, 1)
    if component.shape == shape:
        return reshaped(component, rows, "F")
    return Tensor(component.storage, View(rows, (0, 1, 1), component.view.offset))


def write_calendar_duration(node: Record | Table) -> Properties:
    shape = node.shape if isinstance(node, Table) else (1, 1)
    columns = fields_of(node) if isinstance(node, Table) else {name: [x] for name, x in node.fields.items()}
    components: Properties = {
        theirs: _component(columns.get(ours, [None]), shape) for ours, theirs in _COMPONENTS.items()
    }
    return {"components": Record(components)} | _CALENDAR | settings_of(node)


def _component(items: Items, shape: Shape) -> Node:
    if not len(items):
        return Tensor.of(np.empty(shape))
    column = column_of(items)
    rows = column.rows if isinstance(column, DenseColumn) else None
    if not isinstance(rows, Tensor | Times) or rows.size != len(items):
        raise LossError("a calendarDuration needs one number each of months, days and seconds")
    values = milliseconds(rows) if isinstance(rows, Times) else rows.astype(_DOUBLE)
    if values.view.strides[0] == 0:
        return values[:1, *[0] * (values.ndim - 1)].with_rank(2)
    return reshaped(values, shape, "F").with_rank(2)
