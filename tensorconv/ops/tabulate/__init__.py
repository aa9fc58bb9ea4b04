"""Finding the tables in a tree: a table, a struct array, a list of records, or several vectors of one length."""

from collections.abc import Iterator
from shlex import quote

from tensorconv.core.errors import TensorconvError
from tensorconv.core.names import by_name
from tensorconv.core.tensors.copy import reshaped
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    AS_THEY_ARE,
    UNNAMED,
    Container,
    Dense,
    Missing,
    Node,
    Record,
    Sequence,
    Table,
    as_numbers,
    as_records,
    as_texts,
    children,
    each_kind,
    fields_of,
    has_holes,
    has_missing,
    holds_only,
    is_empty,
    is_numbered,
    is_struct_array,
    is_table,
    is_vector,
    items_of,
    named_columns,
    rebuilt,
    stacked,
    stored_nodes,
    uniform,
    with_traits,
)
from tensorconv.ops.losses import Losses
from tensorconv.ops.tabulate.columns import as_column, is_one_value, note_grid
from tensorconv.ops.tabulate.joint import Steps, joint_table
from tensorconv.ops.tabulate.keyed import by_key
from tensorconv.registry.holds import Keeps


def tables_and_arrays(root: Node, *, makes_tables: bool) -> dict[str, Node]:
    """Each table, each list of single values, and each leaf outside those, by dotted name.

    Unless it `makes_tables`, the arrays inside records and lists stay apart.
    """
    found, steps = _leaves(root, makes_tables=makes_tables)
    if makes_tables and (joint := joint_table(found, steps)):
        name, table, used = joint
        return {name or UNNAMED: table} | {key: node for key, node in found.items() if key not in used}
    return found


def _leaves(root: Node, *, makes_tables: bool) -> tuple[dict[str, Node], dict[str, Steps]]:
    """Also the steps to each, which its name does not tell: a key can hold dots and digits."""

    def visit(steps: Steps, node: Node) -> Iterator[tuple[Steps, Node]]:
        rows = _as_rows(node) if makes_tables else as_texts(node) or (as_numbers(node) and node)
        if rows or is_table(node) or not isinstance(node, Container) or is_empty(node):
            yield steps, rows or node
        else:
            for key, child in children(node):
                yield from visit((*steps, key), child)

    pairs = list(visit((), root))
    found = by_name([(".".join(steps) or UNNAMED, node) for steps, node in pairs])
    return found, dict(zip(found, (steps for steps, _ in pairs), strict=True))


def with_series(root: Node, losses: Losses) -> Node:
    """With each object that is nothing but a time series as a table."""
    if not any(isinstance(node, Record) and node.traits.cls for node in stored_nodes(root)):
        return root
    from tensorconv.ops.signals import with_series_as_tables

    return with_series_as_tables(root, losses)


def tabulated(root: Node, losses: Losses, *, into_table: bool = False) -> Node:
    """What --table does. Each struct array becomes a table, and so does each struct of vectors or of like structs.

    Finding none is no fault if the data goes `into_table` anyway.
    """
    lists: list[str] = []  # of single values, which are a table's column as they are

    def visit(path: str, node: Node) -> Node:
        if isinstance(node, Tensor) and node.traits.column_names:
            return named_columns(node)
        if not isinstance(node, Container) or is_table(node):
            return node
        if not isinstance(node, Record):
            rows = _as_rows(_without_attributes_of_records(path, node, losses))
            if isinstance(rows, Table):
                return _of_arrays(path, node, rows, losses)
            lists.extend([path] * bool(rows))
            return node if rows else rebuilt(path, node, visit)
        if keyed := by_key(node):
            return _of_arrays(path, node, keyed, losses)
        found = {
            key: _with_attributes_of(own, _as_rows(own) or as_texts(own) or own)
            for key, own in children(node)
        }
        joint = joint_table(found, {key: (key,) for key in found})
        if joint and len(joint[2]) == len(found):
            return _of_arrays(path, node, joint[1], losses)
        return rebuilt(path, node, visit)

    result = visit("", root)
    if into_table or lists or any(map(is_table, stored_nodes(result))):
        return result
    joint = joint_table(*_leaves(root, makes_tables=False))
    remedy = (
        "pick the vectors with " + " ".join(f"--var {quote(name)}" for name in joint[2])
        if joint
        else "pick some with --var, or name a matrix's columns with --columns"
    )
    raise TensorconvError(
        f"--table finds no records, and no struct of nothing but vectors of one length; {remedy}"
    )


def _with_attributes_of(old: Node, new: Node) -> Node:
    return (
        with_traits(new, new.traits._replace(attributes=old.traits.attributes))
        if old.traits.attributes
        else new
    )


def _without_attributes_of_records(path: str, node: Sequence | Table, losses: Losses) -> Node:
    """A row has none."""
    if not (isinstance(node, Sequence) and holds_only(node, lambda item: isinstance(item, Record))):
        return node

    def plain(name: str, record: Node) -> Node:
        for attribute in record.traits.attributes:
            losses.add(Keeps.ATTRIBUTES, f"{name}@{attribute}", by="a table")
        return with_traits(record, record.traits._replace(attributes={}))

    return (
        rebuilt(path, node, plain, AS_THEY_ARE)
        if any(item and item.traits.attributes for item in each_kind(node.items))
        else node
    )


def _of_arrays(path: str, old: Container, table: Table, losses: Losses) -> Table:
    """The table that `old` becomes, with an array for each column that can be one."""
    if cls := old.traits.cls or table.traits.cls:
        losses.add(Keeps.ANY_CLASS, path, cls.name, by="a table")
    note_grid(path, old, losses, "a table")
    columns = {
        name: _with_attributes_of(column, as_column(column.items)) if isinstance(column, Sequence) else column
        for name, column in table.columns.items()
    }
    return Table(columns, table.shape, traits=old.traits._replace(cls=None, native=None))


def _as_rows(node: Node) -> Node | None:
    """Records as a table, and a list as an array or a list of single values, with a row for each item."""
    if is_struct_array(node):
        # Where only parts of some records were chosen, the items inside them were meant.
        is_whole = not all(map(has_holes, fields_of(node).values())) or all(items_of(node))
        return Table(node.columns, (node.size,), traits=node.traits) if is_whole else None
    if not isinstance(node, Sequence):
        return None
    if texts := as_texts(node):
        return texts
    items = node.items
    if sum(item is not None for item in (items if has_holes(items) else items[:2])) < 2:
        only = items[0] if node.shape == (1,) else None
        if not (
            only and (isinstance(only, Record | Missing) or (_is_cell(only) and not is_struct_array(only)))
        ):
            return None
    # A format of lists may have a place for a row that is missing as a whole.
    if has_missing(items) and is_vector(node.shape):
        return node if holds_only(node, lambda item: _is_cell(item) or isinstance(item, Record)) else None
    if records := as_records(items):
        columns: dict[str, Node] = {name: Sequence.of(field) for name, field in records.fields.items()}
        return Table(columns, (len(items),), traits=records.traits)
    rows = stacked(items)
    if isinstance(rows, Sequence) and holds_only(node, lambda item: isinstance(item, Sequence)):
        rows = stacked(uniform(items))
    if isinstance(rows, Dense) and len(rows.shape) == 1 and not is_vector(node.shape):
        return rows.rearranged(lambda tensor: reshaped(tensor, node.shape, "F"))
    if (isinstance(rows, Dense) and len(rows.shape) <= 2) or (as_numbers(rows) and is_vector(node.shape)):
        return rows
    return node if holds_only(node, _is_cell if len(node.shape) == 1 else is_one_value) else None


def _is_cell(item: Node) -> bool:
    """Whether it is a single value or a list, and not a matrix in its own right."""
    return is_one_value(item) or item.traits.nested_lists or (is_numbered(item) and len(item.shape) == 1)
