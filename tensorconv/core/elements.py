"""The tree for an array of any NumPy element type: numbers, strings, records or something else."""

from collections.abc import Callable
from operator import itemgetter

import numpy as np

from tensorconv.core.limits import TreeBudget
from tensorconv.core.storage import Array, DType, Shape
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
    return node_for(dtype, lambda: whole.mapped(dtype, itemgetter(name)), budget)


def strings_node(shape: Shape, values: Callable[[], Array], budget: TreeBudget) -> Node:
    budget.spend(0, int(np.prod(shape)))
    texts = [
        Text((string.decode(errors="surrogateescape") if isinstance(string, bytes) else string,))
        for string in values().ravel("F").tolist()
    ]
    if not shape:
        return texts[0]
    return Sequence.of(texts) if len(shape) == 1 else Sequence(list(texts), shape)
