"""The tree for an array of any NumPy element type: numbers, strings, records or something else."""

import math
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from tensorconv.core.copy import map_blocks
from tensorconv.core.limits import TreeBudget
from tensorconv.core.scope import remembered
from tensorconv.core.scratch import collect
from tensorconv.core.storage import Array, DType, Shape, SourceStorage, Storage
from tensorconv.core.tensor import DTYPE_NAMES, Tensor
from tensorconv.core.tree import Node, Opaque, Record, Sequence, Text


def is_number(dtype: DType) -> bool:
    return dtype.newbyteorder("=") in DTYPE_NAMES


def node_for(dtype: DType, tensor: Callable[[], Tensor], budget: TreeBudget) -> Node:
    """`tensor` is called only for types whose bytes are the values themselves."""
    if is_number(dtype):
        return tensor()
    if dtype.hasobject or not dtype.itemsize:
        return Opaque("array of references or variable-length items", is_array=True)
    if dtype.kind in "SU":
        strings = tensor()
        return strings_node(strings.shape, strings.values, budget)
    if dtype.names:
        whole = tensor()
        return Record({name: _field(whole, name, budget) for name in dtype.names})
    return Opaque(f"array of {dtype}", is_array=True)


def _field(whole: Tensor, name: str, budget: TreeBudget) -> Node:
    dtype = whole.dtype[name]
    if not dtype.shape:
        return node_for(dtype, lambda: whole.mapped(dtype, itemgetter(name)), budget)

    def extract() -> Storage:  # A field that is itself an array adds axes, which no view of the records has.
        blocks = map_blocks(lambda block: block[name].tobytes(), whole)
        return SourceStorage(collect(blocks, "a scratch file"), 0, dtype.base.newbyteorder("<"))

    return node_for(
        dtype.base,
        lambda: Tensor.deferred(remembered(extract), dtype.base, whole.shape + dtype.shape),
        budget,
    )


def strings_node(shape: Shape, values: Callable[[], Array], budget: TreeBudget) -> Node:
    """Texts in nested lists, one level for each axis."""
    budget.spend(0, math.prod(filter(None, shape)))

    def node(item: Any) -> Node:
        if isinstance(item, list):
            return Sequence.of(map(node, item))
        return Text((item.decode(errors="surrogateescape") if isinstance(item, bytes) else item,))

    return node(values().tolist())
