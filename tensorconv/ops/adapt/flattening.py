"""A tree as its leaves, under their dotted names."""

from tensorconv.core.names import by_name
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    Bulk,
    Container,
    Node,
    Record,
    Sequence,
    Table,
    as_numbers,
    as_rows_of_numbers,
    as_texts,
    has_missing,
    is_empty,
    is_table,
    kind_of,
    rebuilt,
    stacked,
    walk,
    with_traits,
)
from tensorconv.ops.adapt.simplify import simplified
from tensorconv.ops.adapt.values import PlainerValues
from tensorconv.ops.losses import Losses
from tensorconv.registry.holds import Holds, Keeps, members


def flattened(root: Node, holds: Holds, losses: Losses, changes: list[str]) -> Record:
    root = with_lists_as_arrays("", root, holds.keeps, losses)
    simple = simplified(root, holds._replace(keeps=holds.keeps & ~Keeps.MISSING | Keeps.HOLES), losses)
    emptied = {path.rpartition(".")[0] for path in losses.left_out}
    pairs: list[tuple[str, Node]] = []
    for path, node in () if simple is None else walk(simple):
        if not isinstance(node, Container):
            pairs.append((path, node))
        elif is_empty(node) and path not in emptied:
            losses.leave_out(path, "empty struct" if isinstance(node, Record) else "empty list")
    return Record(by_name(pairs, changes))


def with_lists_as_arrays(place: str, root: Node, keeps: Keeps, losses: Losses) -> Node:
    """A list of texts or of numbers as one array, and not as thousands of names."""
    values = PlainerValues(members(keeps), losses)

    def as_array(path: str, node: Node) -> Node | None:
        if not isinstance(node, Sequence):
            return None
        return values.as_array(path, node) or (as_texts(node) if Keeps.TEXT_ARRAYS in keeps else None)

    def column(path: str, node: Node) -> Node:
        """One null must not turn a column into a name for each row."""
        if isinstance(node, Sequence) and not as_numbers(node) and has_missing(node.items):
            numbers = as_rows_of_numbers(node.items)
            whole = (numbers and numbers.array()) or stacked(node.items)
            if isinstance(whole, Tensor | Table):
                is_retyped = numbers and kind_of(whole) != kind_of(numbers.values)
                losses.add(Keeps.MISSING, path, "now of doubles" if is_retyped else "")
                node = with_traits(whole, node.traits)
        return visit(path, node)

    def visit(path: str, node: Node) -> Node:
        if is_table(node):
            return rebuilt(path, node, column)
        return as_array(path, node) or (
            rebuilt(path, node, visit, bulk) if isinstance(node, Container) else node
        )

    bulk = Bulk(outside=lambda _, sample: None if isinstance(sample, Sequence) else sample)
    return visit(place, root)
