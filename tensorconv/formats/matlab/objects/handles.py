"""A handle, which stands for an array of objects wherever a file holds one.

It is a uint32 column: 0xDD000000, the rank, the shape, each element's object number, and the class number.
In a variable it is wrapped and so can be told from numbers. In the subsystem it is bare, and only its form tells.
"""

import math
from typing import NamedTuple

import numpy as np

from tensorconv.core.limits import MAX_AXES, check_shape
from tensorconv.core.tensors.storage import Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    Column,
    Container,
    Node,
    Record,
    Sequence,
    batches,
    fields_of,
    is_numbered,
    stored_nodes,
)

MAGIC = 0xDD000000
ENUMERATION_TAG = "EnumerationInstanceTag"  # An enumeration has no handle, but a struct with this field.
MCOS = "MCOS"
_FEWEST_WORDS = 5


class Handle(NamedTuple):
    shape: Shape
    numbers: list[int]  # in column-major order; 0 is an object that was deleted
    class_number: int

    def stored(self) -> Tensor:
        words = [MAGIC, len(self.shape), *self.shape, *self.numbers, self.class_number]
        return Tensor.of(np.array(words, np.uint32)).with_rank(2)


def handle_in(node: Node) -> Handle | None:
    if not (
        isinstance(node, Tensor)
        and node.dtype == np.uint32
        and node.shape[1:] == (1,)
        and node.size >= _FEWEST_WORDS
    ):
        return None
    magic, rank, *head = (
        (node if node.size <= 2 + MAX_AXES else node[: 2 + MAX_AXES, :]).values()[:, 0].tolist()
    )
    if magic != MAGIC or not 2 <= rank < len(head) or node.size != 3 + rank + math.prod(head[:rank]):
        return None
    *numbers, class_number = (
        head[rank:] if node.size == 2 + len(head) else node[2 + rank :, 0].values().tolist()
    )
    return Handle(check_shape(head[:rank]), numbers, class_number)


def function_in(node: Node) -> Node | None:
    """The struct of a function handle, which in the subsystem is the second of two cells, after 0xDD000000."""
    if not isinstance(node, Sequence) or node.shape != (2, 1):
        return None
    match list(node.items):
        case [Tensor(shape=(1, 1)) as mark, Record(fields) as struct] if "function_handle" in fields:
            return struct if mark.dtype == np.uint32 and mark.values().item() == MAGIC else None
    return None


def stored_function(struct: Node) -> Sequence:
    return Sequence([Tensor.of(np.array([[MAGIC]], np.uint32)), struct], (2, 1))


def may_hide_objects(node: Container) -> bool:
    """Whether the items of a column in the subsystem have to be looked at one by one."""
    if not is_numbered(node):
        return False
    columns = [node.items] if isinstance(node, Sequence) else fields_of(node).values()
    return any(isinstance(items, Column) for items in columns) and any(
        isinstance(part, Tensor)
        and part.dtype == np.uint32
        and any(MAGIC in batch for batch in batches(part))
        for part in stored_nodes(node)
    )
