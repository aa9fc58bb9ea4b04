"""Between a tree and the plain Python values of the API."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tensorconv.core.copy import to_array
from tensorconv.core.elements import node_for
from tensorconv.core.errors import LossError
from tensorconv.core.limits import TreeBudget
from tensorconv.core.sparse import Sparse, from_columns
from tensorconv.core.tensor import Tensor
from tensorconv.core.tree import BareKey, Node, Opaque, Record, Scalar, Sequence, Text, record_of


def from_tree(node: Node | None, left_out: list[str], name: str = "") -> Any:
    """What has no Python value becomes None, and is added to `left_out`."""
    if isinstance(node, Tensor):
        return to_array(node)
    if isinstance(node, Sparse):
        return node.to_scipy()
    if isinstance(node, Text):
        return node.rows[0] if len(node.rows) == 1 else list(node.rows)
    if isinstance(node, Scalar):
        return node.value
    if isinstance(node, Record):
        return {str(key): from_tree(child, left_out, f"{name}.{key}") for key, child in node.fields.items()}
    if isinstance(node, Sequence):
        return [from_tree(item, left_out, f"{name}.{number}") for number, item in enumerate(node.items, 1)]
    if isinstance(node, Opaque):
        if node.is_array:
            raise LossError(f"'{name[1:]}' cannot be loaded ({node.kind}); pick the other items with var")
        left_out.append(f"'{name[1:]}' ({node.kind})")
    return None


def to_tree(value: Any) -> Node:
    return _node(value, TreeBudget(), 0)


def _node(value: Any, budget: TreeBudget, depth: int) -> Node:
    budget.spend(depth)
    if value is None:
        return Opaque("None")
    if isinstance(value, str):
        return Text((value,))
    if isinstance(value, bytes):
        return Text((value.decode(errors="surrogateescape"),))
    if type(value) in (bool, float) or (type(value) is int and abs(value) <= 2**53):
        return Scalar(value if isinstance(value, bool) else float(value))
    if isinstance(value, Mapping):
        keys = [BareKey(key) if type(key) is int else str(key) for key in value]
        return record_of(
            [(key, _node(child, budget, depth + 1)) for key, child in zip(keys, value.values(), strict=True)],
            [],
        )
    if isinstance(value, list | tuple):
        return Sequence.of(None if item is None else _node(item, budget, depth + 1) for item in value)
    if hasattr(value, "tocsc"):
        return _sparse(value.tocsc(copy=True))
    if np.ma.is_masked(value):
        raise LossError("a masked array would lose its mask; save its filled() values")
    array = np.asarray(value)
    return node_for(array.dtype, lambda: Tensor.of(array), budget)


def _sparse(matrix: Any) -> Sparse:
    matrix.sum_duplicates()
    entries = from_columns(matrix.shape, matrix.indptr, matrix.indices, matrix.data)
    return Sparse(matrix.shape, matrix.dtype, matrix.nnz, lambda: entries)
