"""For a format that holds one array or one table: the items of a tree that would each be a file."""

from collections.abc import Callable, Iterator

from tensorconv.core.nodes.arrays import Dense, Texts, is_vector
from tensorconv.core.nodes.columns import as_matrix, column_of, gapped_numbers
from tensorconv.core.nodes.kinds import kind_of, shape_of
from tensorconv.core.nodes.lists import Lists
from tensorconv.core.nodes.tree import (
    UNSET,
    Container,
    Node,
    Record,
    Records,
    Scalar,
    Sequence,
    Stack,
    Table,
    Text,
)
from tensorconv.core.nodes.walking import UNNAMED, children, joined, rebuilt, record_of, stored_nodes
from tensorconv.core.tensors.storage import Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.wording import spell_shape
from tensorconv.ops.adapt.flattening import flattened
from tensorconv.ops.adapt.losses import Losses
from tensorconv.ops.adapt.simplify import simplified
from tensorconv.ops.adapt.spreadsheets import as_cells, flat_table
from tensorconv.ops.adapt.traits import without_attributes
from tensorconv.ops.tabulate import is_data, tables_and_arrays
from tensorconv.registry.holds import Holds, Keeps


def arrays_of(
    root: Node, holds: Holds, losses: Losses, changes: list[str], *, may_split: bool
) -> Node | None:
    root = stripped("", root, losses)
    if not may_split:
        root = _with_matrix(root)
    found = flattened(root, holds._replace(keeps=holds.keeps | Keeps.NUMBERS), losses, changes).fields
    # The columns of a table are all data, and none of them only describes another.
    has_table = any(isinstance(node, Table) for node in stored_nodes(root))
    arrays = _data(found, losses, with_texts=may_split or has_table, stand_ins=(Scalar,))
    return _as_files(_unstacked(arrays, holds.is_stack, losses) if holds.is_stack else arrays, holds, losses)


def tables_of(
    root: Node, holds: Holds, losses: Losses, changes: list[str], *, may_split: bool
) -> Node | None:
    root = stripped("", root, losses)
    found = tables_and_arrays(root, makes_tables=not may_split)
    _note_containers("", root, found, losses)
    outputs = _data(found, losses, with_texts=may_split, stand_ins=(Scalar, Text))
    for name, node in outputs.items():
        if isinstance(node, Table) and Keeps.NESTED_COLUMNS not in holds.keeps:
            outputs[name] = flat_table(name, node, changes)
        elif isinstance(node, Sequence) and not _is_column(node, holds):
            losses.add(Keeps.KINDS, name)
            outputs[name] = as_cells(name, node)
        elif isinstance(node, Text):
            outputs[name] = column_of([Text((row,)) for row in node.rows])
    return _as_files(outputs, holds, losses)


def _is_column(node: Sequence, holds: Holds) -> bool:
    """Whether its items are of one kind that the format has."""
    return bool(gapped_numbers(node)) or (
        isinstance(node.items, Lists) and Keeps.NESTED_COLUMNS in holds.keeps
    )


def _with_matrix(node: Node) -> Node:
    """A lone table of nothing but numbers as one matrix."""
    if isinstance(node, Record) and len(node.fields) == 1:
        return rebuilt("", node, lambda _, child: _with_matrix(child))
    return (as_matrix(node) if isinstance(node, Table) else None) or node


def stripped(path: str, node: Node, losses: Losses) -> Node:
    """Without attributes, for which such a file has no place."""
    for name in node.traits.attributes:
        losses.add(Keeps.ATTRIBUTES, f"{path}@{name}")
    if isinstance(node, Container):
        node = rebuilt(path, node, lambda inner, child: stripped(inner, child, losses), lambda _, rows: rows)
    return without_attributes(node)


def _data(
    found: dict[str, Node], losses: Losses, *, with_texts: bool, stand_ins: tuple[type, ...]
) -> dict[str, Node]:
    """The arrays of numbers and the tables; failing those, the arrays of texts; failing those, single values."""
    data = [name for name, node in found.items() if isinstance(node, Table) or is_data(node)]
    numeric = [name for name in data if with_texts or not isinstance(found[name], Texts)]
    chosen = set(numeric or data or [name for name, node in found.items() if isinstance(node, stand_ins)])
    for name, node in found.items():
        if name not in chosen:
            losses.leave_out(name, "text beside numbers" if isinstance(node, Texts) else kind_of(node))
    return {name: node for name, node in found.items() if name in chosen}


def _as_files(outputs: dict[str, Node], holds: Holds, losses: Losses) -> Node | None:
    for name, node in list(outputs.items()):
        if not holds.empty_arrays and isinstance(node, Dense) and not node.size:
            losses.leave_out(name, f"an empty array, {spell_shape(node.shape)}")
            del outputs[name]
    return simplified(Record(outputs), holds, losses)


def _unstacked(arrays: dict[str, Node], is_stack: Callable[[Shape], bool], losses: Losses) -> dict[str, Node]:
    """Each stack as its rows, numbered from 1 with as many digits each, so that their files sort."""

    def rows(name: str, node: Node) -> Iterator[tuple[str, Node]]:
        if not isinstance(node, Tensor) or not node.size or not is_stack(node.shape):
            yield name, node
        elif 1 in (node.shape[0], node.shape[-1]):
            losses.describe("an outer axis of length 1", name or next(iter(arrays)), spell_shape(node.shape))
            yield from rows(name, node[0] if node.shape[0] == 1 else node.permuted(range(node.ndim - 1)))
        else:
            for number, row in enumerate(Stack(node), 1):
                yield from rows(joined(name, str(number).zfill(len(str(node.shape[0])))), row or node)

    pairs = [pair for name, node in arrays.items() for pair in rows(name if len(arrays) > 1 else "", node)]
    return record_of([(name or next(iter(arrays)), node) for name, node in pairs], []).fields


def _note_containers(path: str, node: Node, found: dict[str, Node], losses: Losses) -> None:
    """What is lost of the containers that lie around the tables, or that became them."""
    became = found.get(path or UNNAMED)
    if isinstance(node, Container) and became is not node:
        if (
            isinstance(node, Records)
            and became is None
            and all(isinstance(f, Stack) for f in node.fields.values())
        ):
            losses.add(Keeps.RECORDS, path, "--table makes one table of it")
        if node.traits.cls and (became is None or isinstance(node, Record)):
            losses.add(Keeps.ANY_CLASS, path, node.traits.cls.name)
        if (
            isinstance(node, Sequence | Records)
            and not is_vector(node.shape)
            and shape_of(became or UNSET) != node.shape
        ):
            losses.add(Keeps.GRIDS, path, spell_shape(node.shape))
        for key, child in children(node) if became is None or isinstance(node, Record) else ():
            _note_containers(joined(path, key), child, found, losses)
