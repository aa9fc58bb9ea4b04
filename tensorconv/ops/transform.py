"""The lazy transforms, applied to every chosen array in this order:

--slice, --permute, --reverse-axes, --reshape, --squeeze, --part, --dtype
"""

import math
import re
from collections.abc import Sequence
from types import EllipsisType

import numpy as np

from tensorconv.core.casting import Tolerance, cast
from tensorconv.core.copy import reshaped
from tensorconv.core.errors import TensorconvError, spell_shape
from tensorconv.core.limits import check_shape
from tensorconv.core.sparse import Sparse
from tensorconv.core.tensor import Tensor
from tensorconv.core.tree import Leaf, Node, map_leaves
from tensorconv.ops.complex_parts import part_of
from tensorconv.ops.options import DTYPE_ALIASES, Options

_AXIS_OPTIONS = ("slice", "permute", "reverse_axes", "reshape", "squeeze")
_SLICE_ENTRY = re.compile(r"(-?\d+)?(?::(-?\d+)?(?::(-?0*[1-9]\d*)?)?)?", re.ASCII)


def transform(root: Node, options: Options) -> Node:
    if not any(map(options.get, (*_AXIS_OPTIONS, "part", "dtype"))):
        return root

    def apply(name: str, leaf: Leaf) -> Node:
        if isinstance(leaf, Sparse):
            return _sparse(name, leaf, options)
        return _values(name, _axes(name, leaf, options), options) if isinstance(leaf, Tensor) else leaf

    result = map_leaves(root, apply)
    assert result is not None
    return result


def _sparse(name: str, matrix: Sparse, options: Options) -> Node:
    """MATLAB's sparse matrices are 2-D and double or logical. What stays so stays sparse."""
    remaining = options.copy()
    if spelled := options.get("slice"):
        index = _full_index(name, matrix.shape, _parse_slice(spelled))
        kept = [range(extent)[at] for at, extent in zip(index, matrix.shape, strict=True)]
        matrix = matrix.part(*(at if isinstance(at, range) else range(at, at + 1) for at in kept))
        remaining["slice"] = ",".join(":" if isinstance(at, range) else "0" for at in kept)
    dense = matrix.dense()  # Nothing is read. Unless it is returned, it only shows where the axes go.
    moved = _axes(name, dense, remaining)
    dtype = DTYPE_ALIASES.get(options.get("dtype") or "double", options.get("dtype"))
    changes_shape = moved.ndim != 2 or options.get("reshape") or options.get("part") == "pair"
    if changes_shape or dtype not in ("float64", "complex128", "bool"):
        return _values(name, moved, options)
    if moved.view != dense.view:
        matrix = matrix.transposed()
    return matrix.with_values(lambda values: _values(name, values, options))


def _axes(name: str, tensor: Tensor, options: Options) -> Tensor:
    if spelled := options.get("slice"):
        tensor = tensor[_full_index(name, tensor.shape, _parse_slice(spelled))]
    if axes := options.get("permute"):
        order = [axis + tensor.ndim if axis < 0 else axis for axis in axes]
        if sorted(order) != list(range(tensor.ndim)):
            raise TensorconvError(
                f"--permute must list each axis of '{name}' ({spell_shape(tensor.shape)}) once, counting from 0"
            )
        tensor = tensor.permuted(order)
    if options.get("reverse_axes"):
        tensor = tensor.reversed()
    if shape := options.get("reshape"):
        tensor = reshaped(tensor, _resolved(name, tensor, shape))
    return tensor.squeezed() if options.get("squeeze") else tensor


def _values(name: str, tensor: Tensor, options: Options) -> Tensor:
    if part := options.get("part"):
        tensor = part_of(tensor, part)
    if dtype := options.get("dtype"):
        tolerance = Tolerance.LOSSY if options.get("lossy") else Tolerance.ROUND_FLOATS
        target = np.dtype(DTYPE_ALIASES.get(dtype, dtype))
        tensor = cast(tensor, target, tolerance, name, "add --lossy to round and saturate")
    return tensor


def _parse_slice(text: str) -> list[slice | int | EllipsisType]:
    entries: list[slice | int | EllipsisType] = []
    for word in "".join(text.split()).removeprefix("[").removesuffix("]").removesuffix(",").split(","):
        if word == "..." and ... not in entries:
            entries.append(...)
        elif word and (found := _SLICE_ENTRY.fullmatch(word)):
            entries.append(
                slice(*(number and int(number) for number in found.groups())) if ":" in word else int(word)
            )
        else:
            raise TensorconvError(
                f"--slice does not understand '{word}'; write it as in NumPy, like 0:10,:,::2"
            )
    return entries


def _full_index(
    name: str, shape: tuple[int, ...], entries: list[slice | int | EllipsisType]
) -> list[slice | int]:
    """An entry for each axis."""
    index = [entry for entry in entries if not isinstance(entry, EllipsisType)]
    what = f"'{name}' ({spell_shape(shape)})"
    if len(index) > len(shape):
        raise TensorconvError(
            f"--slice has more entries than {what} has axes; --var picks the arrays to slice"
        )
    gap = entries.index(...) if ... in entries else len(index)
    index[gap:gap] = [slice(None)] * (len(shape) - len(index))
    if any(
        isinstance(at, int) and not -extent <= at < extent for at, extent in zip(index, shape, strict=True)
    ):
        raise TensorconvError(f"--slice has an index outside {what}; indices count from 0")
    return index


def _resolved(name: str, tensor: Tensor, shape: Sequence[int]) -> tuple[int, ...]:
    known = math.prod(extent for extent in shape if extent != -1)
    resolved = [tensor.size // known if extent == -1 and known else extent for extent in shape]
    if list(shape).count(-1) > 1 or min(resolved) < 0 or math.prod(resolved) != tensor.size:
        raise TensorconvError(
            f"--reshape cannot make {spell_shape(shape)} of '{name}' ({spell_shape(tensor.shape)})"
        )
    return check_shape(resolved)
