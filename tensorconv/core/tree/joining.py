"""Arrays end to end as one, in a type that holds all their values exactly."""

from dataclasses import replace
from typing import Any, assert_never

import numpy as np

from tensorconv.core.errors import LossError
from tensorconv.core.tensors.casting import Tolerance, always_fits, cast
from tensorconv.core.tensors.copy import reshaped
from tensorconv.core.tensors.rows import end_to_end
from tensorconv.core.tensors.storage import Array, DType, Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree.arrays import Categories, Dense, Texts, Times, batches, has_nans
from tensorconv.core.tree.times import NANOSECONDS, NAT


def joined_arrays(arrays: list[Any], shape: Shape) -> Dense | None:
    """The elements of each in C order, under `shape` and with the traits of the first. None if no type holds them."""
    first: Dense = arrays[0]
    if len(arrays) == 1:
        return first if first.shape == shape else first.rearranged(lambda tensor: reshaped(tensor, shape))
    if any(type(array) is not type(first) for array in arrays):
        return None
    if any(array.traits.cls != first.traits.cls for array in arrays):
        first = replace(first, traits=first.traits._replace(cls=None, native=None))
    match first:
        case Tensor():
            numbers, real_nans = _numbers(arrays, shape), True in meanings_of_nan(arrays)
            is_same = real_nans == first.traits.real_nans
            return numbers and replace(
                numbers, traits=first.traits if is_same else first.traits._replace(real_nans=real_nans)
            )
        case Texts():
            texts = Texts.deferred(lambda: (batch for array in arrays for batch in array.batches()), shape)
            return replace(texts, traits=first.traits)
        case Times():
            return _times([first, *arrays[1:]], shape)
        case Categories():
            return _categories(arrays, shape)
        case _:
            assert_never(first)


def meanings_of_nan(tensors: list[Tensor]) -> set[bool]:
    """The `real_nans` of the tensors; if those differ, only of the ones that hold a NaN."""
    meanings = {tensor.traits.real_nans for tensor in tensors}
    return (
        meanings
        if len(meanings) == 1
        else {tensor.traits.real_nans for tensor in tensors if has_nans(tensor)}
    )


def _numbers(tensors: list[Tensor], shape: Shape) -> Tensor | None:
    types = {tensor.dtype for tensor in tensors}
    are_whole = all(dtype.kind in "biu" for dtype in types)
    widest = np.result_type(*types)
    for dtype in map(np.dtype, (np.int64, np.uint64)) if are_whole and widest.kind == "f" else (widest,):
        if all(holds_exactly(dtype, tensor) for tensor in tensors):
            return end_to_end([tensor.astype(dtype) for tensor in tensors], shape)
    return None


def holds_exactly(dtype: DType, tensor: Tensor) -> bool:
    """The values are read only if their type does not tell."""
    if tensor.dtype == dtype or always_fits(tensor.dtype, dtype):
        return True
    try:
        return all(batch is not None for batch in batches(cast(tensor, dtype, Tolerance.EXACT, "", "")))
    except LossError:
        return False


def _times(arrays: list[Times], shape: Shape) -> Times | None:
    """Whole ticks go into the finest of their units."""
    kinds = {(array.is_duration, array.zone, array.counts.dtype.kind == "i") for array in arrays}
    finest = min(arrays, key=lambda array: NANOSECONDS[array.unit])
    factors = [NANOSECONDS[array.unit] // NANOSECONDS[finest.unit] for array in arrays]
    if len(kinds) > 1 or (max(factors) > 1 and finest.counts.dtype.kind != "i"):
        return None

    def scaled(counts: Tensor, factor: int) -> Tensor:
        def scale(ticks: Array) -> Array:
            if np.any((ticks != NAT) & (np.abs(ticks) > 2**63 // factor)):
                raise LossError(
                    f"a time is too far from 1970 to be counted in {finest.unit}, as others beside it are"
                )
            return np.where(ticks == NAT, NAT, ticks * factor)

        return counts if factor == 1 else counts.mapped(counts.dtype, scale)

    counts = _numbers(
        [scaled(array.counts, factor) for array, factor in zip(arrays, factors, strict=True)], shape
    )
    return replace(finest, counts=counts, traits=arrays[0].traits) if counts else None


def _categories(arrays: list[Categories], shape: Shape) -> Categories | None:
    """Lists of categories that differ are united, unless they have an order."""
    first = arrays[0]
    if all(list(array.labels.items()) == list(first.labels.items()) for array in arrays):
        codes = _numbers([array.codes for array in arrays], shape)
        return replace(first, codes=codes) if codes else None
    if any(array.is_ordered for array in arrays):
        return None
    labels = dict.fromkeys(label for array in arrays for label in array.labels.values())
    numbers = {label: code for code, label in enumerate(labels)}
    recodings = [np.array([*map(numbers.get, array.labels.values()), -1], np.int32) for array in arrays]
    parts = [
        a.positions().mapped(codes.dtype, codes.take) for a, codes in zip(arrays, recodings, strict=True)
    ]
    return replace(first, codes=end_to_end(parts, shape), labels=dict(enumerate(labels)))
