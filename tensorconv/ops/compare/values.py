"""Comparing the values of two arrays of one shape, a block at a time."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from tensorconv.core.errors import LossError
from tensorconv.core.tensors.copy import as_bytes, map_blocks
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import Array
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import Scalar, Text, Texts, Times, kind_of, shape_of, times
from tensorconv.core.wording import spell_shape


class Criteria(NamedTuple):
    """Values agree if |a - b| <= atol + rtol * |b|."""

    rtol: float = 0.0
    atol: float = 0.0
    any_type: bool = False
    arrays_only: bool = False


class _Mismatch(NamedTuple):
    total: int
    error: float
    position: int
    values: tuple[object, object]


def number_differences(a: Tensor | Sparse, b: Tensor | Sparse, criteria: Criteria) -> Iterator[str]:
    shape = a.shape
    if isinstance(a, Sparse) and isinstance(b, Sparse):
        places, x, y = _on_common_places(a, b)
        if not (found := _mismatch(x, y, criteria)):
            return
        index = np.unravel_index(places[found.position], shape, "F")
    else:
        x, y = (side.dense() if isinstance(side, Sparse) else side for side in (a, b))
        # Without the axes of length 1, and in the order of the first storage, which is fastest to read.
        axes = [axis for axis, extent in enumerate(shape) if extent != 1]
        order = x.squeezed().storage_order()
        x, y = x.squeezed().permuted(order), y.squeezed().permuted(order)
        if not (found := _mismatch(x, y, criteria)):
            return
        place = dict(zip((axes[at] for at in order), np.unravel_index(found.position, x.shape), strict=True))
        index = tuple(place.get(axis, np.intp(0)) for axis in range(len(shape)))
    yield (
        f"{found.total:,} of {int(np.prod(shape)):,} values differ; the largest error is {found.error:.6g} "
        f"at {_place(index)}: {found.values[0]} against {found.values[1]}"
    )


def scalar_differences(a: Scalar, b: Scalar, criteria: Criteria) -> Iterator[str]:
    if kind_of(a) != kind_of(b):
        yield f"{kind_of(a)} against {kind_of(b)}"
    elif a.value != b.value:
        x, y = (Tensor.of(np.array(n if abs(n) < 2**64 else float(n))) for n in (a.value, b.value))
        yield from number_differences(x, y, criteria)


def row_differences(a: Text, b: Text) -> Iterator[str]:
    if rows := next((pair for pair in zip(a.rows, b.rows, strict=False) if pair[0] != pair[1]), None):
        yield f"{_quoted(rows[0])} against {_quoted(rows[1])}"
    elif shape_of(a) != shape_of(b):
        x, y = (spell_shape(shape_of(side) or (1, len(side.rows[0]))) for side in (a, b))
        yield f"shape {x} against {y}"


def text_differences(a: Texts, b: Texts) -> Iterator[str]:
    shape, total, start, first = a.shape, 0, 0, ""
    a, b = (side.rearranged(Tensor.squeezed) for side in (a, b))
    for x, y in zip(a.batches(b), b.batches(a), strict=True):
        if not (np.array_equal(x.lengths, y.lengths) and np.array_equal(x.data, y.data)):
            unequal = [
                (at, p, q) for at, (p, q) in enumerate(zip(x.tolist(), y.tolist(), strict=True)) if p != q
            ]
            total += len(unequal)
            at, p, q = unequal[0]
            first = (
                first or f"{_place(np.unravel_index(start + at, shape))}: {_quoted(p)} against {_quoted(q)}"
            )
        start += x.size
    if total:
        yield f"{total:,} of {a.size:,} values differ; the first is at {first}"


def _quoted(text: str | None) -> str:
    return "missing" if text is None else repr(text[:60])


def _place(index: Iterable[object]) -> str:
    return f"[{', '.join(map(str, index))}]"


def time_differences(a: Times, b: Times, criteria: Criteria) -> Iterator[str]:
    """Errors are in seconds."""
    if not _are_same_times(a, b):
        lines = list(number_differences(times.seconds(a), times.seconds(b), criteria))
        has_tolerance = criteria.rtol or criteria.atol
        yield from lines if lines or has_tolerance else ["the times differ by less than a microsecond"]


def _are_same_times(a: Times, b: Times) -> bool:
    """A double and its correction can spell one tick in several ways."""
    are_alike = (a.unit, a.counts.dtype) == (b.unit, b.counts.dtype)
    if are_alike and not any(number_differences(a.counts, b.counts, Criteria())):
        return True
    try:
        (a, a_is_whole), (b, b_is_whole) = times.in_ticks(a), times.in_ticks(b)
    except LossError:
        return False
    x, y = sorted((a, b), key=lambda side: times.NANOSECONDS[side.unit])
    factor = times.NANOSECONDS[y.unit] // times.NANOSECONDS[x.unit]

    def agree(fine: Array, coarse: Array) -> bool:
        whole, rest = np.divmod(fine, factor)
        return bool(np.where(fine == times.NAT, coarse == times.NAT, (whole == coarse) & (rest == 0)).all())

    return ((a_is_whole and b_is_whole) or not are_alike) and all(
        map_blocks(agree, x.counts.squeezed(), y.counts.squeezed())
    )


def _on_common_places(a: Sparse, b: Sparse) -> tuple[Array, Tensor, Tensor]:
    """The values of both at every place where either has one, so that neither is made dense."""
    entries = a.entries(), b.entries()
    own = [side.positions(a.shape[0]) for side in entries]
    if np.array_equal(own[0], own[1]):
        return own[0], Tensor.of(entries[0].values), Tensor.of(entries[1].values)
    both = np.sort(np.concatenate(own), kind="stable")  # which merges two sorted runs in one pass
    places = both[np.diff(both, prepend=-1) > 0]
    spread = [np.zeros(len(places), side.values.dtype) for side in entries]
    for values, positions, side in zip(spread, own, entries, strict=True):
        values[np.searchsorted(places, positions)] = side.values
    return places, Tensor.of(spread[0]), Tensor.of(spread[1])


def _mismatch(a: Tensor, b: Tensor, criteria: Criteria) -> _Mismatch | None:
    worst, total, start = None, 0, 0
    for size, found in map_blocks(partial(_compare_blocks, criteria), a, b):
        if found:
            total += found.total
            if not worst or found.error > worst.error:
                worst = found._replace(position=start + found.position)
        start += size
    return worst and worst._replace(total=total)


def _compare_blocks(criteria: Criteria, a: Array, b: Array) -> tuple[int, _Mismatch | None]:
    a, b = a.ravel(), b.ravel()
    if a.dtype == b.dtype and np.array_equal(as_bytes(a), as_bytes(b)):
        return a.size, None
    with np.errstate(all="ignore"):
        same, errors = _errors(a, b)
        allowed = criteria.atol + criteria.rtol * np.abs(b.astype(np.result_type(b, np.float64)))
        bad = ~same & ~(np.isfinite(errors) & (errors <= allowed))
    if not bad.any():
        return a.size, None
    at = int(np.where(bad, errors, -1).argmax())
    return a.size, _Mismatch(int(bad.sum()), float(errors[at]), at, (a[at], b[at]))


def _errors(a: Array, b: Array) -> tuple[Array, Array]:
    """Where the values are equal, and how far apart they are. NaN is infinitely far from a number."""
    if a.dtype.kind in "biu" and b.dtype.kind in "biu":
        distance = a.astype(np.uint64) - b.astype(np.uint64)  # exact, where doubles would round
        return a == b, np.where(a > b, distance, -distance).astype(np.float64)
    common = np.result_type(a, b, np.float64)
    x, y = a.astype(common), b.astype(common)
    rounding = _rounding(a) - _rounding(b)
    same = _same_floats(x.real, y.real) & (rounding == 0)
    if common.kind == "c":
        same &= _same_floats(x.imag, y.imag)
    return same, np.nan_to_num(np.abs(x - y + rounding), nan=np.inf, posinf=np.inf)


def _rounding(values: Array) -> Array | int:
    """What each value has beyond its nearest double. On many systems a long double is no wider."""
    if values.dtype.kind not in "iu" or values.itemsize < 8:
        return 0
    low = values & 0xFFFF
    return np.asarray((values - low).astype(np.float64) - values.astype(np.float64) + low)


def _same_floats(x: Array, y: Array) -> Array:
    return np.asarray((x == y) | (np.isnan(x) & np.isnan(y)))
