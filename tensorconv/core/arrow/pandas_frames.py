"""What pandas says of a frame only in the metadata of its schema: an index that is a range, and periods."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from tensorconv.core.files.scratch import collect
from tensorconv.core.names import by_name
from tensorconv.core.running.scope import remembered
from tensorconv.core.tensors.copy import as_bytes
from tensorconv.core.tensors.rows import masked
from tensorconv.core.tensors.storage import Array, SourceStorage
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import Class, Traits
from tensorconv.core.tree import BATCH_ITEMS, NAT, Node, Table, Times, Unit, as_numbers

_LONG = np.dtype(np.int64)
_PERIOD = re.compile(r"period\[\d*(\w+?)(?:-(\w+))?\]")
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()  # noqa: SIM905
_WEEKDAYS = "SUN MON TUE WED THU FRI SAT".split()  # noqa: SIM905
_OLD_NAMES = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_IN_MONTHS = {"Y": 12, "Q": 3, "M": 1}
_IN_TICKS: dict[str, tuple[Unit, int]] = {
    "D": ("D", 1), "h": ("s", 3600), "min": ("s", 60), "s": ("s", 1), "ms": ("ms", 1), "us": ("us", 1), "ns": ("ns", 1),
}  # fmt: skip


def as_in_pandas(table: Table, schema: Any) -> Table:
    """Metadata that does not fit the table is passed over, as pandas does."""
    with suppress(LookupError, TypeError, ValueError, OverflowError):
        frame, columns = json.loads(schema.metadata[b"pandas"]), dict(table.columns)
        for column in frame["columns"]:
            if (period := _PERIOD.fullmatch(column["numpy_type"])) and (
                name := column["field_name"]
            ) in columns:
                columns[name] = _beginnings(columns[name], period)
        pairs = list(columns.items())
        for index in frame["index_columns"]:
            if isinstance(index, dict):
                numbers, name = range(index["start"], index["stop"], index["step"]), index["name"]
                if len(numbers) == table.size and (name is not None or numbers != range(table.size)):
                    pairs.append(("__index_level_0__" if name is None else str(name), _counted(numbers)))
        return replace(table, columns=by_name(pairs))
    return table


def _counted(numbers: range) -> Tensor:
    first, step, _ = np.array([numbers.start, numbers.step, numbers.stop], _LONG)

    def load() -> SourceStorage:
        places = (
            np.arange(at, min(at + BATCH_ITEMS, len(numbers))) for at in range(0, len(numbers), BATCH_ITEMS)
        )
        return SourceStorage(collect(as_bytes(first + step * own) for own in places), 0, _LONG)

    return Tensor.deferred(remembered(load), _LONG, (len(numbers),))


def _beginnings(column: Node, period: re.Match[str]) -> Node:
    """Periods are numbered from 1970. Each becomes the time when it begins, under a class that tells its length."""
    if (numbers := as_numbers(column)) and numbers.missing:
        column = masked(numbers.values, numbers.missing, NAT)
    if not isinstance(column, Tensor) or column.dtype != _LONG:
        return column
    length, end = _OLD_NAMES.get(period[1], period[1]), period[2]
    unit, factor = _IN_TICKS["D" if length in (*_IN_MONTHS, "W", "B") else length]
    shift = (_WEEKDAYS.index(end) if length == "W" else _MONTHS.index(end) - 11) if end else 0

    def ticks(numbers: Array) -> Array:
        if length in _IN_MONTHS:
            counts = (
                np.asarray(numbers * _IN_MONTHS[length] + shift).astype("M8[M]").astype("M8[D]").view(_LONG)
            )
        elif length == "W":  # The first week that ends on a Sunday begins three days before 1970.
            counts = 7 * (numbers - 1) - 3 + shift
        elif length == "B":
            counts = (numbers + 3) // 5 * 7 + (numbers + 3) % 5 - 3
        else:
            counts = numbers * factor
        return np.where(numbers == NAT, NAT, counts)

    return Times(column.mapped(_LONG, ticks), unit, traits=Traits(Class("pandas", period[0])))
