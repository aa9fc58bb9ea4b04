"""Fitting numbers to a format: element types, ranks and sizes."""

from functools import cache

import numpy as np

from tensorconv.core.elements import NARROW_FLOATS
from tensorconv.core.errors import LossError
from tensorconv.core.tensors import narrow
from tensorconv.core.tensors.casting import Tolerance, always_fits, cast
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import DType, Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    UNNAMED,
    Alike,
    Bulk,
    Container,
    Dense,
    Node,
    once_for_each_item,
    rebuilt,
    variables,
    weight_of,
    with_traits,
)
from tensorconv.core.wording import spell_shape, spell_size
from tensorconv.registry import Format
from tensorconv.registry.holds import Holds

_HEADER_BYTES = 64  # of each item. The writer refuses a variable that is too large after all.


class TooLargeError(LossError):
    """A variable is over the limit of this version of the format."""


def fitted(root: Node, holds: Holds, target: Format) -> Node:
    fitter = _Fitter(holds, target.title)
    result = fitter.node("" if isinstance(root, Container) else UNNAMED, root)
    assert result is not None
    if holds.max_variable_bytes:
        _check_sizes(result, holds.max_variable_bytes, target)
    return result


def _check_sizes(root: Node, limit: int, target: Format) -> None:
    remedy = f"; use --{target.option[0].replace('_', '-')} {target.fallback}" if target.option else ""
    for name, variable in variables(root).items():
        if (size := weight_of([variable], _HEADER_BYTES, 2)) > limit + _HEADER_BYTES:
            raise TooLargeError(
                f"'{name}' takes {spell_size(size)}, and a variable of {target.title} must stay under 2 GiB{remedy}"
            )


class _Fitter:
    def __init__(self, holds: Holds, title: str) -> None:
        self._holds = holds
        self._title = title
        self.node = once_for_each_item(self._fitted)
        self._bulk = Bulk(self._values)

    def _fitted(self, name: str, node: Node) -> Node:
        if isinstance(node, Container):
            return rebuilt(name, node, self.node, self._bulk)
        if isinstance(node, Dense):
            self._check_shape(name, node.shape)
            node = self._typed(name, node) if isinstance(node, Tensor) else node
            return _padded(node, self._holds.min_rank)
        if isinstance(node, Sparse):
            self._check_extents(name, node.shape)
            return with_traits(
                node.with_values(lambda values: self._sparse_values(name, values)), node.traits
            )
        return node

    def _values(self, alike: Alike) -> Alike:
        if alike.is_bare or not isinstance(alike.values, Tensor):
            return alike
        return alike._replace(values=self._typed(alike.path, alike.values))

    def _check_shape(self, name: str, shape: Shape) -> None:
        holds = self._holds
        if len(shape) > holds.max_rank:
            raise LossError(
                f"'{name}' has {len(shape)} axes ({spell_shape(shape)}), and {self._title} holds "
                f"{holds.max_rank}; use --reshape, --slice or --squeeze"
            )
        self._check_extents(name, shape)
        if holds.max_variable_elements and np.prod(shape) > holds.max_variable_elements:
            raise LossError(
                f"'{name}' has more than the {holds.max_variable_elements:,} elements of {self._title}"
            )

    def _check_extents(self, name: str, shape: Shape) -> None:
        limit = self._holds.max_extent
        if limit and max(shape, default=0) > limit:
            raise TooLargeError(
                f"'{name}' has an axis of {max(shape):,}, and {self._title} stops at {limit:,}"
            )

    def _typed(self, name: str, tensor: Tensor) -> Tensor:
        held = self._holds.dtypes
        if narrow.type_name(tensor) in held:
            return tensor
        dtype = stand_in(tensor.dtype, held)
        if dtype is None and tensor.dtype.kind == "c":
            narrower = " or --dtype complex64" if "complex64" in held else ""
            raise LossError(
                f"'{name}' is {tensor.dtype}, which {self._title} does not hold; "
                f"use --part real, imag, abs, angle or pair{narrower}"
            )
        dtype = dtype or np.dtype(held[-1])
        remedy = f"{self._title} has no wider type, so use another format (--to), or --dtype with --lossy"
        if all(other.startswith(("bool", "uint")) for other in held):  # levels of light
            remedy = "add --rescale auto to go from its least value to its greatest, or give a range: --rescale 0,1"
        return with_traits(cast(narrow.widened(tensor), dtype, Tolerance.EXACT, name, remedy), tensor.traits)

    def _sparse_values(self, name: str, values: Tensor) -> Tensor:
        held = self._holds.sparse_dtypes
        if not held or narrow.type_name(values) in held:
            return self._typed(name, values)
        return cast(
            values,
            np.result_type(values.dtype, np.float64),
            Tolerance.EXACT,
            name,
            "save it as a dense array",
        )


def _padded(array: Dense, rank: int) -> Dense:
    """The axes that it gains are no lists."""
    if len(array.shape) >= rank:
        return array
    padded = array.rearranged(lambda tensor: tensor.with_rank(rank))
    return (
        with_traits(padded, array.traits._replace(nested_lists=False))
        if array.traits.nested_lists
        else padded
    )


@cache
def stand_in(dtype: DType, held: tuple[str, ...]) -> DType | None:
    """The smallest held type that `dtype` always fits, or else the one that its values may fit."""
    known = [np.dtype(name) for name in held if name not in NARROW_FLOATS]
    types = sorted(known, key=lambda other: (other.itemsize, other.kind != "u"))
    if dtype in types:
        return dtype
    is_integer = dtype.kind in "biu"
    related = [other for other in types if other.kind in ("iu" if is_integer else dtype.kind)]
    candidates = related or [other for other in types if is_integer and other.kind == "f"]
    widest = candidates[-1] if is_integer else None
    return next((other for other in candidates if always_fits(dtype, other)), widest)
