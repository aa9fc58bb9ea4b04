"""Finding the tables in a tree: a table, a struct array, a list of records, or several vectors of one length."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from tensorconv.core.limits import MAX_ITEMS
from tensorconv.core.nodes.arrays import Dense, is_vector
from tensorconv.core.nodes.columns import (
    as_texts,
    as_vector,
    column_of,
    gapped_numbers,
    named_columns,
    table_of,
)
from tensorconv.core.nodes.lists import Lists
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
from tensorconv.core.nodes.walking import (
    UNNAMED,
    children,
    is_empty,
    joined,
    rebuilt,
    record_of,
    stored_nodes,
)
from tensorconv.core.tensors.copy import reshaped
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.tensor import Tensor


def tables_and_arrays(root: Node, *, makes_tables: bool) -> dict[str, Node]:
    """Each table, each list of single values, and each leaf outside those, by dotted name.

    Unless it `makes_tables`, the arrays inside records and lists stay apart.
    """

    def visit(path: str, node: Node) -> Iterator[tuple[str, Node]]:
        rows = _as_rows(node) if makes_tables else as_texts(node) or (gapped_numbers(node) and node)
        if rows or isinstance(node, Table) or not isinstance(node, Container) or is_empty(node):
            yield path or UNNAMED, rows or node
        else:
            for key, child in children(node):
                yield from visit(joined(path, key), child)

    found = record_of(list(visit("", root)), []).fields
    if makes_tables and (joint := _joint_table(found)):
        name, table, used = joint
        return {name or UNNAMED: table} | {key: node for key, node in found.items() if key not in used}
    return found


def tabulated(root: Node) -> Node:
    """What --table does. Each struct array becomes a table, and so does each struct of nothing but vectors."""

    def visit(node: Node) -> Node:
        if isinstance(rows := _as_rows(node), Table):
            return rows
        if isinstance(node, Tensor) and node.traits.column_names:
            return named_columns(node)
        if not isinstance(node, Record | Sequence | Records) or rows:
            return node
        found = {key: _as_rows(child) or child for key, child in children(node)}
        joint = _joint_table(found) if isinstance(node, Record) else None
        if joint and len(joint[2]) == len(found):
            return replace(joint[1], traits=node.traits._replace(cls=None, native=None))
        return rebuilt("", node, lambda _, child: visit(child))

    return visit(root)


def is_data(node: Node) -> bool:
    """Whether it is, or holds, an array or a list. Single strings and bare numbers beside those only describe them."""
    if isinstance(node, Sequence) and node.items:
        return True
    return any(isinstance(part, Dense | Sparse) for part in stored_nodes(node))


def _as_rows(node: Node) -> Node | None:
    """Records as a table, and a list as an array or a list of single values, with a row for each item."""
    if isinstance(node, Records):
        # Where only parts of some records were chosen, the items inside them were meant.
        chosen = (any(item is not None for item in row) for row in zip(*node.fields.values(), strict=True))
        is_whole = any(not isinstance(field, list) for field in node.fields.values()) or all(chosen)
        return table_of(node) if is_whole else None
    if not isinstance(node, Sequence):
        return None
    if texts := as_texts(node):
        return texts
    items = node.items
    if isinstance(items, Lists):
        return node
    if not isinstance(items, Stack):
        if sum(item is not None for item in items) < 2:
            return None
        if records := _united(items):
            return table_of(records)
        items = [_as_rows(item) or item if isinstance(item, Sequence) else item for item in items]
    column = column_of(items)
    if isinstance(column, Dense) and len(column.shape) == 1 and not is_vector(node.shape):
        return column.rearranged(lambda tensor: reshaped(tensor, node.shape, "F"))
    if isinstance(column, Table) or (isinstance(column, Dense) and len(column.shape) <= 2):
        return column
    if gapped_numbers(column) and is_vector(node.shape):
        return column
    return replace(node, items=list(items)) if all(map(_is_one_value, items)) else None


def _united(items: Items) -> Records | None:
    """Plain structs as records, each with a hole for the fields that only others have."""
    structs = [item.fields for item in items if isinstance(item, Record) and not item.class_name]
    names = dict.fromkeys(name for fields in structs for name in fields)
    if len(structs) < len(items) or len(names) * len(items) > MAX_ITEMS:
        return None
    return Records({name: [fields.get(name) for fields in structs] for name in names}, (len(items),))


def _is_one_value(node: Node | None) -> bool:
    if isinstance(node, Text):
        return node.is_string
    return node is None or isinstance(node, Scalar) or (isinstance(node, Dense) and node.size <= 1)


def _joint_table(found: dict[str, Node]) -> tuple[str, Table, list[str]] | None:
    """Vectors of one length as the columns of a table, with the prefix that they share and the names of those used.

    A matrix with a row for each of their elements joins them. Beside single values, strings are columns too.
    """
    arrays = {
        name: node.dense() if isinstance(node, Sparse) else node
        for name, node in found.items()
        if is_data(node)
    }
    vectors = {
        name: as_vector(node) if isinstance(node, Dense) else Sequence.of(node.items)
        for name, node in arrays.items()
        if isinstance(node, Dense | Sequence) and is_vector(node.shape)
    }
    lengths = {vector.shape[0] for vector in vectors.values()}
    if len(lengths) > 1 or (arrays and not lengths):
        return None
    rows, columns = max(lengths, default=1), dict[str, Node]()
    for name, node in (found | arrays).items():
        if name in vectors:
            columns[name] = vectors[name]
        elif isinstance(node, Tensor) and node.ndim == 2 and node.shape[0] == rows > 1:
            columns[name] = node
        elif name in arrays:
            return None
        elif isinstance(node, Text) and len(node.rows) == rows:
            columns[name] = column_of([Text((row,)) for row in node.rows])
        elif isinstance(node, Scalar) and rows == 1:
            columns[name] = column_of([node])
    levels = zip(*(name.split(".")[:-1] for name in columns), strict=False)
    shared = ".".join(keys[0] for keys in takewhile(lambda keys: len(set(keys)) == 1, levels))
    named = {name[len(shared) + bool(shared) :]: column for name, column in columns.items()}
    # The items of a list would be rows, if anything.
    if len(named) < 2 or any(step.isdecimal() for name in named for step in name.split(".")):
        return None
    return shared, Table(named, rows), list(columns)
