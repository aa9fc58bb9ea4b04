"""Times at regular steps, of which a timetable or a timeseries stores only the rule.

A timetable's rule is a struct: `origin`, `stepSize`, `sampleRate` in hertz, and `specifiedAsRate`.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tensorconv.core.limits import check_expansion
from tensorconv.core.tensors.rows import computed_rows
from tensorconv.core.tensors.storage import Array
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import Record, Times, batches, utc_offsets
from tensorconv.formats.matlab.objects.dates import milliseconds, write_calendar_duration
from tensorconv.formats.matlab.objects.values import Properties, damaged, number, part

_DOUBLE, _COMPLEX = np.dtype(np.float64), np.dtype(np.complex128)
_DAY = 86_400_000
_FARTHEST = 2**52  # milliseconds from 1970 that a calendar is asked about


def column_by_rule(rows: int, rule: Callable[[Array], Array], dtype: np.dtype = _DOUBLE) -> Tensor:
    """The column whose row k, counted from 0, is `rule(k)`."""
    check_expansion(rows * dtype.itemsize, 0, "a column of regular times")

    def quietly(steps: Array) -> Array:
        with np.errstate(all="ignore"):  # A rule can hold NaN or infinity.
            return rule(steps)

    return computed_rows(rows, np.asarray).astype(_DOUBLE).mapped(dtype, quietly).with_rank(2)


def are_equal(a: Tensor, b: Tensor) -> bool:
    pairs = zip(batches(a), batches(b), strict=True)
    return a.shape == b.shape and all(np.array_equal(x, y, equal_nan=True) for x, y in pairs)


def row_times(rule: Properties, rows: int) -> Times:
    origin, step = part(rule, "origin", Times), rule.get("stepSize")
    if origin.size != 1:
        raise damaged("'origin'")
    start = complex(milliseconds(origin).values().item())
    if isinstance(step, Record) and not origin.is_duration:
        components = part(write_calendar_duration(step), "components", Record).fields
        months, days, millis = (number(components, name) for name in ("months", "days", "millis"))
        length, per = millis, 1.0
    else:
        months = days = 0
        if "specifiedAsRate" in rule and number(rule, "specifiedAsRate"):
            length, per = 1000.0, number(rule, "sampleRate")
        else:
            length, per = number({"stepSize": milliseconds(part(rule, "stepSize", Times))}, "stepSize"), 1.0
    is_plain = origin.is_duration or (not start.imag and per and (length / per).is_integer())

    def times(steps: Array) -> Array:
        base = (
            _calendar(start.real, steps * months, steps * days, origin.zone) if months or days else start.real
        )
        elapsed = steps * length / per
        total = base + elapsed
        return total if is_plain else total + 1j * (elapsed - (total - base) + start.imag)

    return replace(origin, counts=column_by_rule(rows, times, _DOUBLE if is_plain else _COMPLEX), unit="ms")


def _calendar(start: float, months: Array, days: Array, zone: str) -> Array:
    """`start` moved on the calendar of its zone. A day beyond the end of a month is its last."""

    def ahead(moments: Array) -> Array | int:
        seconds = (moments // 1000).astype(np.int64).ravel()
        return 1000 * utc_offsets(seconds, zone).reshape(moments.shape) if zone else 0

    if not np.all(abs(start) + (31 * np.abs(months) + np.abs(days)) * _DAY < _FARTHEST):
        return np.full(months.shape, np.nan)
    day, clock = divmod(start + np.sum(ahead(np.array([start]))), _DAY)
    month = np.datetime64(int(day), "D").astype("M8[M]")
    first, following = (
        (month + months.astype(np.int64) + n).astype("M8[D]").astype(np.int64) for n in (0, 1)
    )
    date = np.minimum(first + day - month.astype("M8[D]").astype(np.int64), following - 1)
    local = (date + days) * _DAY + clock
    # Of an hour that comes twice this is the second, and one that is skipped moves on, as in MATLAB.
    standard = np.minimum(ahead(local - _DAY), ahead(local + _DAY))
    guess = local - ahead(local - standard)
    return np.asarray(np.where(guess + ahead(guess) == local, guess, local - standard))


def first_of(times: Times) -> Times:
    """The origin of times that are not empty."""
    start = milliseconds(times)[:1, :1].values()
    return replace(times, counts=Tensor.of(np.array(start if start.imag.any() else start.real)), unit="ms")
