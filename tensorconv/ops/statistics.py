"""Summary statistics of an array, streamed. All but the counts of NaN and Inf are over its finite values."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tensorconv.core.copy import map_blocks
from tensorconv.core.sparse import Sparse
from tensorconv.core.storage import Array
from tensorconv.core.tensor import Tensor

BINS = 16

# Calls a function on each batch of values, with how often each occurs (None for once).
Pass: TypeAlias = Callable[[Callable[[Array, Array | None], Any]], Iterable[Any]]


class Statistics(NamedTuple):
    """For complex values, `min`, `max` and `histogram` are of the magnitudes."""

    nan: int
    inf: int
    min: float | None = None
    max: float | None = None
    mean: float | complex | None = None
    std: float | None = None
    norm: float | None = None
    histogram: tuple[int, ...] = ()  # in equal bins from `min` to `max`


def statistics(array: Tensor | Sparse) -> Statistics:
    each_batch = _pass_over(array)
    surveys = list(each_batch(_survey))
    nan, inf = sum(survey[0] for survey in surveys), sum(survey[1] for survey in surveys)
    extremes = [extreme for survey in surveys for extreme in survey[2]]
    if not extremes:
        return Statistics(nan, inf)
    low, high = min(extremes), max(extremes)
    # In units of a power of two near the largest value, no sum or square can overflow.
    exponent = math.frexp(min(max(abs(low), abs(high)), np.finfo(float).max))[1]
    scale = 2.0 ** -max(min(exponent, 1000), -1000)
    count, mean, spread, histogram = 0, 0.0, 0.0, np.zeros(BINS, np.int64)
    for size, own_mean, own_spread, bins in each_batch(partial(_moments, scale, low * scale, high * scale)):
        if size:  # Chan's rule for pooling variances
            spread += own_spread + abs(own_mean - mean) ** 2 * count * size / (count + size)
            mean += (own_mean - mean) * (size / (count + size))
            count += size
            histogram += bins
    norm = math.sqrt(spread + count * abs(mean) ** 2) / scale
    return Statistics(
        nan, inf, low, high, mean / scale, math.sqrt(spread / count) / scale, norm, tuple(histogram.tolist())
    )


def _pass_over(array: Tensor | Sparse) -> Pass:
    if isinstance(array, Sparse):
        stored = array.entries().values
        zeros = math.prod(array.shape) - len(stored)
        batches = [(stored, None)] + [(np.zeros(1, array.dtype), np.array([zeros]))] * (zeros > 0)
        return lambda function: [function(*batch) for batch in batches]
    tensor = array.permuted(array.storage_order())
    if tensor.dtype.kind in "biu" and tensor.dtype.itemsize <= 2 and tensor.size > 2**16:
        # Counting each possible value once is far cheaper than arithmetic on all of them.
        unsigned, kinds = np.dtype(f"<u{tensor.dtype.itemsize}"), 256**tensor.dtype.itemsize
        counts = sum(
            map_blocks(lambda block: np.bincount(block.ravel().view(unsigned), minlength=kinds), tensor)
        )
        values = np.flatnonzero(counts)
        return lambda function: [
            function(values.astype(unsigned).view(tensor.dtype), np.asarray(counts)[values])
        ]
    return lambda function: map_blocks(lambda block: function(block.ravel(), None), tensor)


def _finite(values: Array) -> Array:
    if values.dtype.kind not in "fc":
        return values.astype(np.uint8) if values.dtype == np.bool_ else values
    finite = np.isfinite(values)
    return values if finite.all() else values[finite]


def _survey(values: Array, counts: Array | None) -> tuple[int, int, tuple[float, ...]]:
    finite = _finite(values)
    nan = int(np.isnan(values).sum()) if len(finite) < len(values) else 0
    if finite.dtype.kind == "c":
        with np.errstate(over="ignore"):
            finite = np.abs(finite.astype(np.complex128))
    return (
        nan,
        len(values) - len(finite) - nan,
        (finite.min().item(), finite.max().item()) if len(finite) else (),
    )


def _moments(
    scale: float, low: float, high: float, values: Array, counts: Array | None
) -> tuple[int, float | complex, float, Array | None]:
    """The count, the mean, the sum of squared deviations, and the histogram."""
    finite = _finite(values)
    if not len(finite):
        return 0, 0.0, 0.0, None
    scaled = np.multiply(finite, scale, dtype=np.result_type(finite, np.float64))
    positions = (np.abs(scaled) if scaled.dtype.kind == "c" else scaled) - low
    positions *= BINS / (high - low) if high > low else 0
    bins = np.bincount(positions.astype(np.intp), counts, BINS + 1).astype(np.int64)
    bins[BINS - 1] += bins[BINS:].sum()  # The last bin includes its upper edge.
    mean = np.average(scaled, weights=counts).item()
    scaled -= mean
    squares = np.square(np.abs(scaled) if scaled.dtype.kind == "c" else scaled)
    return (
        int(bins[:BINS].sum()),
        mean,
        float(np.sum(squares if counts is None else squares * counts)),
        bins[:BINS],
    )
