"""What may be a column or a cell of a table, and what items lose as they become a column."""

from dataclasses import replace

from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tree import (
    Dense,
    Items,
    Node,
    Scalar,
    Sequence,
    Table,
    Text,
    Times,
    each_kind,
    has_missing,
    is_numbered,
    is_table,
    is_vector,
    stacked,
    stored_nodes,
)
from tensorconv.core.wording import spell_shape
from tensorconv.ops.losses import Losses
from tensorconv.registry.holds import Keeps


def is_data(node: Node) -> bool:
    """Whether it is a list or a table, or holds an array. Strings and bare numbers beside those only describe them."""
    if is_table(node) or (is_numbered(node) and 0 not in node.shape):
        return True
    return any(isinstance(part, Dense | Sparse) for part in stored_nodes(node))


def is_one_value(item: Node) -> bool:
    if isinstance(item, Text):
        return item.is_string
    return isinstance(item, Scalar) or (isinstance(item, Dense) and item.size <= 1)


def as_column(items: Items) -> Node:
    """A missing matrix becomes NaN, as in MATLAB. A missing list or struct stays missing."""
    column = stacked(items)
    is_of_lists = isinstance(column, Dense) and column.traits.nested_lists and len(column.shape) > 1
    if (is_of_lists or isinstance(column, Table)) and has_missing(items):
        return Sequence.of(items)
    return column


def in_one_zone(name: str, items: Items, losses: Losses) -> Items:
    """Times with several offsets, as on both sides of a change to summer time, have one type in UTC."""
    zones = {item.zone for item in each_kind(items) if isinstance(item, Times)}
    if len(zones) < 2 or not all(zones):
        return items
    losses.add("several time zones in one column, so its times are in UTC", name)
    return [replace(item, zone="UTC") if isinstance(item, Times) else item for item in items]


def note_grid(path: str, node: Node, losses: Losses, by: str) -> None:
    """For a list or a struct array whose items become rows."""
    if is_numbered(node) and not is_vector(node.shape) and 0 not in node.shape:
        losses.add(Keeps.GRIDS, path, spell_shape(node.shape), by=by)
