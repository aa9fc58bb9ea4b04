"""Loose items, such as those of a cell array, as a column of one type."""

import math
from itertools import chain

import numpy as np

from tensorconv.core.errors import LossError
from tensorconv.core.files.scratch import collect
from tensorconv.core.nodes.arrays import Dense, Texts, is_vector
from tensorconv.core.nodes.columns import as_vector, column_of, rows_of
from tensorconv.core.nodes.kinds import kind_of, shape_of
from tensorconv.core.nodes.lists import Lists
from tensorconv.core.nodes.packing import packed
from tensorconv.core.nodes.traits import PLAIN
from tensorconv.core.nodes.tree import (
    Items,
    Node,
    Record,
    Records,
    Scalar,
    Sequence,
    Stack,
    Table,
    Text,
    items_of,
    with_traits,
)
from tensorconv.core.tensors.casting import Tolerance, cast
from tensorconv.core.tensors.copy import byte_blocks, reshaped
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.wording import listing


def gathered(items: Items, name: str) -> Stack | Lists:
    """The items in one of the two forms that Arrow has, or the reason why they have no one type."""
    if isinstance(items, Lists):
        return items
    if stack := packed(items):
        return stack if isinstance(stack.rows, Records) else _of_like_arrays(stack)
    nodes = [None if item is None else _bare(item) for item in items]
    filled = [node for node in nodes if node is not None and _size(node)]
    if not filled:
        return Stack(Tensor.of(np.zeros(len(nodes))), Tensor.of(np.ones(len(nodes), np.uint8)))
    if all(isinstance(node, Record) for node in filled):
        keys = dict.fromkeys(key for node in filled if isinstance(node, Record) for key in node.fields)
        fields: dict[str, Items] = {
            key: [node.fields.get(key) if isinstance(node, Record) else None for node in nodes]
            for key in keys
        }
        return Stack(
            Records(fields, (len(nodes),)), Tensor.of(np.array([not isinstance(n, Record) for n in nodes]))
        )
    if tensors := _of_one_type(filled, name):
        unified = iter(tensors)
        nodes = [next(unified) if node is not None and _size(node) else node for node in nodes]
    if all(map(_is_single, filled)):
        if stack := packed([_single(node) if node is not None and _size(node) else None for node in nodes]):
            return stack
        kinds = listing(dict.fromkeys(map(kind_of, filled)))
        raise LossError(
            f"the rows of '{name}' differ in kind ({kinds}), and a column has one type; "
            "pick other fields with --var, or write JSON"
        )
    return _as_lists(nodes, tensors)


def _of_like_arrays(stack: Stack) -> Stack | Lists:
    """Beside empty or absent arrays, the others have no fixed length."""
    rows = column_of(Stack(stack.rows))
    assert isinstance(rows, Dense)
    if stack.gaps is None or (len(rows.shape) == 1 and len(stack.rows.shape) != 2):
        return Stack(rows, stack.gaps)
    count, length, *rest = (*rows.shape, 1)[: max(len(rows.shape), 2)]
    lengths = np.array([length, *(-1 if filler is None else 0 for filler in stack.fillers)])
    return Lists(
        rows.rearranged(lambda tensor: reshaped(tensor, (count * length, *rest))),
        Tensor.of(np.arange(count) * length),
        stack.gaps.mapped(lengths.dtype, lengths.take),
    )


def _bare(item: Node) -> Node:
    if isinstance(item, Sparse):
        return item.dense()
    return Tensor.of(np.array(item.value)) if isinstance(item, Scalar) else with_traits(item, PLAIN)


def _size(node: Node) -> int:
    return math.prod(shape_of(node) or ())


def _is_single(node: Node) -> bool:
    """An array of one axis is a list even if it has one element."""
    shape = shape_of(node) or ()
    return math.prod(shape) == 1 and len(shape) != 1 and not isinstance(node, Sequence | Records | Table)


def _single(node: Node) -> Node:
    if isinstance(node, Text):
        return Text(node.rows)
    if isinstance(node, Texts):
        return Stack(as_vector(node))[0] or Text(("",))
    return node.rearranged(Tensor.squeezed) if isinstance(node, Dense) else node


def _of_one_type(nodes: list[Node], name: str) -> list[Tensor]:
    """The nodes in a type that holds them all, if they are all arrays of numbers."""
    tensors = [node for node in nodes if isinstance(node, Tensor)]
    if len(tensors) < len(nodes):
        return []
    dtype = np.result_type(*{tensor.dtype for tensor in tensors})
    return [cast(tensor, dtype, Tolerance.EXACT, name, "its rows differ in type") for tensor in tensors]


def _as_lists(nodes: list[Node | None], tensors: list[Tensor]) -> Lists:
    elements: Node
    if tensors and all(is_vector(tensor.shape) for tensor in tensors):
        lengths = np.array([-1 if node is None else _size(node) for node in nodes])
        values = collect(chain.from_iterable(map(byte_blocks, tensors)))
        elements = Tensor.stored(values, 0, tensors[0].dtype.newbyteorder("<"), (int(lengths.clip(0).sum()),))
    else:
        as_rows = any(node.ndim > 1 and not is_vector(node.shape) for node in tensors)
        runs = [None if node is None else _elements(node, as_rows=as_rows) for node in nodes]
        lengths = np.array([-1 if run is None else len(run) for run in runs])
        elements = Sequence.of(chain.from_iterable(filter(None, runs)))
    return Lists.end_to_end(elements, lengths)


def _elements(node: Node, *, as_rows: bool) -> Items:
    """What an item is a list of. Beside matrices, a vector too is taken by its rows."""
    if not _size(node):
        return []
    if isinstance(node, Sequence | Records) and is_vector(node.shape):
        return items_of(node)
    if isinstance(node, Dense) and is_vector(node.shape) and not (as_rows and node.shape):
        return Stack(as_vector(node))
    if isinstance(node, Dense | Sequence | Records | Table | Text):
        return rows_of(node)
    return [node]
