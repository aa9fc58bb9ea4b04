"""Weights that are worked out from others, a few rows at a time, so that none is held whole."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tensorconv.core.tensors.storage import Array, Storage, View
from tensorconv.core.tensors.tensor import Tensor

# Takes some rows as doubles, and their numbers. A row is all that has one index along the first axis.
RowFunction: TypeAlias = Callable[[Array, slice], Array]

_BLOCK_ELEMENTS = 2**18


def map_rows(tensor: Tensor, function: RowFunction) -> Tensor:
    """A tensor of doubles and of the same shape, whose rows are worked out when they are read."""
    return Tensor.dense(_MappedRows(tensor, function), tensor.shape)


def reduce_rows(tensor: Tensor, function: RowFunction) -> Array:
    """One number for each row."""
    step = max(_BLOCK_ELEMENTS * tensor.shape[0] // tensor.size, 1)
    cuts = (slice(first, first + step) for first in range(0, tensor.shape[0], step))
    return np.concatenate([_applied(function, tensor, rows) for rows in cuts])


class _MappedRows(Storage):
    __slots__ = ("_function", "_tensor")

    def __init__(self, tensor: Tensor, function: RowFunction) -> None:
        self.dtype = np.dtype(np.float64)
        self._tensor = tensor
        self._function = function

    def gather(self, view: View) -> Array:
        (low, high), width = view.reach(), math.prod(self._tensor.shape[1:])
        rows = slice(low // width, -(-high // width))
        values = _applied(self._function, self._tensor, rows)
        return view._replace(offset=view.offset - rows.start * width).over(values.ravel())

    def opened(self) -> Storage:
        return _MappedRows(self._tensor.opened(), self._function)


def _applied(function: RowFunction, tensor: Tensor, rows: slice) -> Array:
    with np.errstate(all="ignore"):
        values = tensor[rows].values()
        return function(values.astype(np.float64, order="C"), rows)
