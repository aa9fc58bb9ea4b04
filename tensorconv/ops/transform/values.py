"""The steps that change numbers."""

import math
import re
from collections.abc import Sequence as Listed
from functools import partial

import numpy as np

from tensorconv.core.elements import ALIASES
from tensorconv.core.errors import TensorconvError
from tensorconv.core.tensors import narrow
from tensorconv.core.tensors.casting import Tolerance, always_fits, cast
from tensorconv.core.tensors.packing import SCALINGS
from tensorconv.core.tensors.sharing import cast_shared
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import Array, Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import Table, starred
from tensorconv.ops.statistics import finite_range
from tensorconv.ops.transform.complex_parts import part_of
from tensorconv.ops.transform.step import Step


class _OfNumbers(Step):
    moves_axes, is_elementwise = False, True

    def acts_on_characters(self, shape: Shape, *, beside_numbers: bool) -> bool:
        return False

    def table(self, name: str, table: Table) -> None:
        return None


class TakePart(_OfNumbers):
    option = "--part"

    def __init__(self, part: str, *, lossy: bool) -> None:
        self._part, self._lossy = part, lossy

    def dense(self, name: str, tensor: Tensor) -> Tensor:
        return part_of(name, tensor, self._part, lossy=self._lossy)

    def sparse(self, name: str, matrix: Sparse) -> Sparse | Tensor:
        change = partial(self.dense, name)
        return change(matrix.dense()) if self._part == "pair" else matrix.with_values(change)


class Cast(_OfNumbers):
    option = "--dtype"

    def __init__(self, dtype: str, *, lossy: bool) -> None:
        self.dtype = np.dtype(ALIASES.get(dtype, dtype))
        self.tolerance = Tolerance.LOSSY if lossy else Tolerance.ROUND_FLOATS
        self.makes_nan_a_number = lossy and self.dtype.kind in "biu"

    def keeps_packing(self, tensor: Tensor) -> bool:
        are_whole = self.dtype.kind in "iu" and tensor.dtype.kind in "iu"
        is_exact = are_whole and self.tolerance is not Tolerance.LOSSY
        return is_exact and tensor.traits.attributes.keys().isdisjoint(SCALINGS)

    def dense(self, name: str, tensor: Tensor) -> Tensor:
        remedy = "add --lossy to round and saturate"
        if tensor.dtype.kind == "f" and self.dtype.kind == "u":
            remedy += ", or --rescale auto to fill its range"
        return cast_shared(narrow.widened(tensor), self.dtype, self.tolerance, name, remedy)

    def sparse(self, name: str, matrix: Sparse) -> Sparse | Tensor:
        change = partial(self.dense, name)
        stays = self.dtype.name in ("float64", "complex128", "bool")
        return matrix.with_values(change) if stays else change(matrix.dense())


class RangeFinder(_OfNumbers):
    """Goes ahead of --rescale auto and changes nothing. It finds the ranges that like items share."""

    option, is_elementwise = "--rescale", False

    def __init__(self) -> None:
        self.ranges: dict[str, tuple[float, float]] = {}

    def one_of_many(self, name: str, tensor: Tensor) -> Tensor:
        if own := finite_range(tensor):
            low, high = self.ranges.get(key := starred(name), own)
            self.ranges[key] = min(low, own[0]), max(high, own[1])
        return tensor

    def dense(self, name: str, tensor: Tensor) -> Tensor:
        return tensor

    def sparse(self, name: str, matrix: Sparse) -> Sparse:
        return matrix


class Rescale(_OfNumbers):
    option, makes_nan_a_number = "--rescale", True

    def __init__(self, bounds: str | Listed[float], dtype: str) -> None:
        self._dtype = np.dtype(ALIASES.get(dtype, dtype))
        if self._dtype.kind not in "iu":
            raise TensorconvError(
                f"--rescale maps onto an integer --dtype, such as uint8 or uint16; not {dtype}"
            )
        self._bounds = None if bounds == "auto" else _two_numbers(bounds)
        self.is_elementwise = self._bounds is not None
        self.finder = None if self._bounds else RangeFinder()

    def one_of_many(self, name: str, tensor: Tensor) -> Tensor:
        return self._scaled(
            name, tensor, self.finder.ranges.get(starred(name)) if self.finder else self._bounds
        )

    def dense(self, name: str, tensor: Tensor) -> Tensor:
        return self._scaled(name, tensor, self._bounds)

    def _scaled(self, name: str, tensor: Tensor, bounds: tuple[float, float] | None) -> Tensor:
        if tensor.dtype.kind == "c":
            raise TensorconvError(f"'{name}' is complex, and has no range to rescale; add --part abs")
        low, high = bounds or finite_range(tensor) or (0.0, 0.0)
        least, most = np.iinfo(self._dtype).min, np.iinfo(self._dtype).max
        # Halves cannot overflow. A constant array counts as being at the bottom of its range.
        span = ((high - low) / 2 if isinstance(high - low, int) else high / 2 - low / 2) or math.inf

        def scaled(values: Array) -> Array:
            with np.errstate(all="ignore"):
                share = _half_above(values, low) / span
                return np.asarray(np.where(np.isnan(share), 0, share) * float(most - least) + least)

        return cast(tensor.mapped(np.dtype(np.float64), scaled), self._dtype, Tolerance.LOSSY, name, "")

    def sparse(self, name: str, matrix: Sparse) -> Tensor:
        return self.dense(name, matrix.dense())


def _half_above(values: Array, low: float) -> Array:
    """Long integers are taken in two pieces, since as doubles they may all be one number."""
    if always_fits(values.dtype, np.dtype(np.float64)):
        return np.asarray(values.astype(np.float64) / 2 - low / 2)
    upper = int(low / 2**32)
    return np.asarray(
        (values // 2**32 - float(upper)) * 2**31 + (values % 2**32 - float(low - upper * 2**32)) / 2
    )


def _two_numbers(bounds: str | Listed[float]) -> tuple[float, float]:
    try:
        words = bounds.split(",") if isinstance(bounds, str) else bounds
        low, high = (int(word) if re.fullmatch(r"-?\d{1,20}", str(word)) else float(word) for word in words)
    except (TypeError, ValueError):
        low = high = 0.0
    if low == high or not (math.isfinite(low) and math.isfinite(high)):
        raise TensorconvError(f"--rescale takes auto, or two different numbers such as 0,1; not '{bounds}'")
    return low, high
