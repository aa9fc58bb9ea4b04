"""Times as whole ticks, as seconds and as ISO 8601."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo

import numpy as np

from tensorconv.core.errors import LossError
from tensorconv.core.strings import Strings
from tensorconv.core.tensors.storage import Array
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree.arrays import Texts, Times, Unit, batches

NAT = np.iinfo(np.int64).min
NANOSECONDS: dict[Unit, int] = {"D": 86_400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_LONG, _DOUBLE = np.dtype(np.int64), np.dtype(np.float64)
_DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PYTHON_SECONDS = (-62_135_000_000, 253_402_000_000)  # the years that `datetime` knows
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?")


def in_ticks(times: Times) -> tuple[Times, bool]:
    """With int64 counts, in the coarsest unit that holds them, and whether that rounds none of them."""
    if times.counts.dtype.kind == "i":
        return times, True
    counts, own = times.counts.opened(), NANOSECONDS[times.unit]
    largest = max((float(np.nanmax(np.abs(batch), initial=0)) for batch in batches(counts)), default=0)
    units = [
        unit for unit, size in NANOSECONDS.items() if size <= own and largest * (own // size) < 2**63 - 2**12
    ]
    if not units:
        raise LossError("a time is infinite, or too far from 1970 to be counted in 64 bits")
    for unit in units:
        factor = own // NANOSECONDS[unit]
        if exact := all(_is_whole(batch, factor) for batch in batches(counts)):
            break
    return replace(
        times, counts=counts.mapped(_LONG, lambda values: _ticks(values, factor)), unit=unit
    ), exact


def _ticks(values: Array, factor: int) -> Array:
    whole = np.trunc(np.nan_to_num(values.real))
    rest = np.rint(np.nan_to_num(values.real - whole + values.imag) * factor)
    return np.where(np.isnan(values.real), NAT, whole.astype(np.int64) * factor + rest.astype(np.int64))


def _is_whole(values: Array, factor: int) -> bool:
    """Whether each double is the nearest to a whole tick. A correction may miss it by a picosecond."""
    back = split_counts(_ticks(values, factor), factor)
    error = np.abs((back.real - values.real) + (back.imag - values.imag))
    return bool(np.all(np.isnan(values) | np.where(values.imag == 0, back.real == values.real, error < 1e-9)))


def split_counts(ticks: Array, per_unit: int) -> Array:
    """`ticks / per_unit` as the nearest double, with what that misses as the imaginary part. NaT is NaN."""
    whole, rest = np.divmod(np.where(ticks == NAT, 0, ticks), per_unit)
    result = np.empty(np.shape(ticks), np.complex128)
    # A quotient is rounded once, and a sum twice.
    result.real = np.where(np.abs(ticks) < 2**53, ticks / per_unit, whole + rest / per_unit)
    result.imag = (whole - result.real) + rest / per_unit
    result[ticks == NAT] = np.nan
    return result


def seconds(times: Times) -> Tensor:
    """As the nearest doubles, with NaN for NaT."""
    times_by, per_second = max(NANOSECONDS[times.unit] // 10**9, 1), max(10**9 // NANOSECONDS[times.unit], 1)

    def convert(values: Array) -> Array:
        counts = (
            np.where(values == NAT, np.nan, values) if values.dtype.kind == "i" else values.real + values.imag
        )
        return np.asarray(counts * times_by / per_second, np.float64)

    return times.counts.mapped(_DOUBLE, convert)


def fit_seconds(times: Times) -> bool:
    """Whether `seconds` tells each tick from the next."""
    per_second = 10**9 // NANOSECONDS[times.unit]
    if times.counts.dtype.kind != "i" or not per_second:
        return True
    long = (ticks[np.abs(ticks) > 2**51] for ticks in batches(times.counts))  # That leaves out NaT too.
    return all(np.array_equal(_ticks(ticks / per_second, per_second), ticks) for ticks in long)


def spelled(times: Times) -> Texts:
    """Points in time as ISO 8601, with the offset of their zone if they have one. NaT is missing."""

    def strings() -> Iterator[Strings]:
        ticks, _ = in_ticks(times)
        return (spell(batch, ticks.unit, times.zone) for batch in batches(ticks.counts))

    return Texts.deferred(strings, times.shape)


def spell(ticks: Array, unit: Unit, zone: str = "") -> Strings:
    """One flat batch of ticks. A fraction of a second has no more digits than it needs."""
    missing, per_second = ticks == NAT, max(10**9 // NANOSECONDS[unit], 1)
    local = np.where(missing, 0, ticks)
    if per_second > 1 and not np.any(local % per_second):
        local, unit, per_second = local // per_second, "s", 1
    offsets = utc_offsets(local // per_second, zone) if zone and unit != "D" else None
    words = (local if offsets is None else local + offsets * per_second).view(f"M8[{unit}]").astype("S")
    if per_second > 1:
        words = np.strings.rstrip(np.strings.rstrip(words, b"0"), b".")
    if offsets is not None:
        distinct, which = np.unique(offsets, return_inverse=True)
        words = np.strings.add(
            words, np.array([_spell_offset(offset) for offset in distinct.tolist()], "S")[which]
        )
    words[missing] = b""
    return Strings.from_fixed(words)._replace(missing=missing if missing.any() else None)


def _spell_offset(offset: int) -> str:
    return _EPOCH.astimezone(timezone(timedelta(seconds=offset))).isoformat()[19:]


def utc_offsets(moments: Array, zone: str) -> Array:
    """How many seconds `zone` is ahead of UTC at each of these seconds since 1970."""
    rules = _zone_rules(zone)

    def at(seconds: Array) -> Array:
        dates = (_EPOCH + timedelta(seconds=second) for second in seconds.clip(*_PYTHON_SECONDS).tolist())
        ahead = (date.astimezone(rules).utcoffset() or timedelta() for date in dates)
        return np.fromiter((offset.total_seconds() for offset in ahead), np.int64, len(seconds))

    # Only on the days when the clocks change does each moment have to be looked up.
    days, which = np.unique(moments // _DAY, return_inverse=True)
    morning = at(days * _DAY)
    offsets, changing = morning[which], (morning != at((days + 1) * _DAY))[which]
    offsets[changing] = at(moments[changing])
    return offsets


def _zone_rules(zone: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        if found := _OFFSET.fullmatch(zone):
            return timezone(int(found[1] + "1") * timedelta(hours=int(found[2]), minutes=int(found[3] or 0)))
        return UTC if zone in ("UTC", "Z") else ZoneInfo(zone)
    except (LookupError, ValueError, OSError):
        raise LossError(f"the time zone '{zone}' is not known on this machine") from None
