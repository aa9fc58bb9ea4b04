"""The lines of a listing: every item, or a struct array and a long list summed up by field."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tensorconv.core.names import distinct
from tensorconv.core.nodes import times
from tensorconv.core.nodes.arrays import Categories, Dense, Texts, Times
from tensorconv.core.nodes.columns import column_of, gapped_numbers
from tensorconv.core.nodes.lists import Lists
from tensorconv.core.nodes.packing import packed
from tensorconv.core.nodes.tree import (
    Container,
    Items,
    Node,
    Record,
    Records,
    Scalar,
    Sequence,
    Stack,
    Table,
    Text,
)
from tensorconv.core.nodes.walking import UNNAMED, children, joined
from tensorconv.core.tensors.boxes import contiguous_extents
from tensorconv.core.tensors.tensor import Tensor

LONG_LIST = 20
FIRST_VALUES = 3


class Line(NamedTuple):
    name: str
    node: Node
    is_column: bool = False  # of a table, or one field of many records
    unlisted: int = 0  # items of a list that have no line


def lines_of(root: Node, *, every_item: bool) -> list[Line]:
    """A plain record at the top is the file itself, and has no line."""
    is_file = (
        isinstance(root, Record | Sequence)
        and not root.traits.cls
        and not isinstance(getattr(root, "items", None), Stack)
    )
    lines = list(_lines("" if isinstance(root, Container) else UNNAMED, root, every_item))[is_file:]
    names = distinct([line.name for line in lines])  # A key with a dot can spell a path.
    return [line._replace(name=name) for line, name in zip(lines, names, strict=True)]


def _lines(path: str, node: Node, every_item: bool, *, is_column: bool = False) -> Iterator[Line]:
    inside: list[Line] = []
    unlisted = 0
    if gapped_numbers(node) and not every_item:
        is_column = True
    elif isinstance(node, Records) and not every_item:
        inside += (line for name, items in node.fields.items() for line in _field(joined(path, name), items))
    elif isinstance(node, Sequence) and not every_item and isinstance(node.items, Lists):
        inside += _lines(joined(path, "*"), node.items.elements, every_item, is_column=True)
    elif isinstance(node, Sequence) and not every_item and (is_column or len(node.items) > LONG_LIST):
        stack = packed(node.items)
        if stack and isinstance(stack.rows, Records):
            inside += (
                line
                for name, items in stack.rows.fields.items()
                for line in _field(joined(path, f"*.{name}"), items)
            )
        elif stack and not isinstance(stack.rows, Texts):
            inside += _field(joined(path, "*"), stack)
        elif not stack:
            shown = list(islice(children(node), 1 if is_column else FIRST_VALUES))
            inside += (line for key, child in shown for line in _lines(joined(path, key), child, every_item))
            unlisted = len(node.items) - len(shown)
        is_column = True
    elif isinstance(node, Container):
        for key, child in children(node):
            inside += _lines(joined(path, key), child, every_item, is_column=isinstance(node, Table))
    yield Line(path, node, is_column, unlisted)
    for name, item in node.traits.attributes.items():
        yield from _lines(f"{path}@{name}", item, every_item)
    yield from inside


def _field(path: str, items: Items) -> Iterator[Line]:
    return _lines(path, column_of(items), every_item=False, is_column=True)


def first_values(node: Node, count: int = FIRST_VALUES) -> list[object]:
    """The values at the start of an array or a list, as Python's own. None is a missing one."""
    if isinstance(node, Scalar):
        return [node.value]
    if isinstance(node, Text):
        return list(node.rows[:count])
    if isinstance(node, Sequence):
        firsts = [[None] if item is None else first_values(item, 2) or [None] for item in node.items[:count]]
        return (
            [values[0] for values in firsts]
            if all(len(values) == 1 for values in firsts)
            and any(firsts)
            and not any(isinstance(item, Container) for item in node.items[:count])
            else []
        )
    if not isinstance(node, Dense) or not node.size:
        return []
    corner = node.rearranged(
        lambda tensor: tensor[[slice(extent) for extent in contiguous_extents(tensor.shape, count)]]
    )
    if isinstance(corner, Times):
        corner = times.seconds(corner) if corner.is_duration else times.spelled(corner)
    if isinstance(corner, Tensor):
        return list(corner.values().ravel())
    return list((corner.texts() if isinstance(corner, Categories) else corner).strings().tolist())
