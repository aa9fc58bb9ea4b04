"""Finding the tables in a tree: a table, a struct array, a list of records, or several vectors of one length."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import takewhile
from shlex import quote
from typing import TypeVar

from tensorconv.core.errors import TensorconvError
from tensorconv.core.names import by_name, distinct
from tensorconv.core.strings import Strings
from tensorconv.core.tensors.copy import reshaped
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import PLAIN
from tensorconv.core.tree import (
    AS_THEY_ARE,
    MISSING,
    UNNAMED,
    UNSET,
    BareKey,
    Container,
    Dense,
    Items,
    Node,
    Record,
    Scalar,
    Sequence,
    StructColumn,
    Table,
    Text,
    Texts,
    as_numbers,
    as_records,
    as_texts,
    as_vector,
    children,
    each_kind,
    fields_of,
    has_holes,
    holds_only,
    is_empty,
    is_numbered,
    is_struct_array,
    is_table,
    is_vector,
    items_of,
    named_columns,
    rebuilt,
    shape_of,
    stacked,
    stored_nodes,
    uniform,
    variables,
    with_traits,
)
from tensorconv.core.wording import spell_shape
from tensorconv.ops.losses import Losses
from tensorconv.registry.holds import Keeps

Named = TypeVar("Named")
Steps = tuple[str, ...]


def tables_and_arrays(root: Node, *, makes_tables: bool) -> dict[str, Node]:
    """Each table, each list of single values, and each leaf outside those, by dotted name.

    Unless it `makes_tables`, the arrays inside records and lists stay apart.
    """
    found, steps = _leaves(root, makes_tables=makes_tables)
    if makes_tables and (joint := _joint_table(found, steps)):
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


def tabulated(root: Node, losses: Losses) -> Node:
    """What --table does. Each struct array becomes a table, and so does each struct of vectors or of like structs."""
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
        joint = _joint_table(found, {key: (key,) for key in found})
        if joint and len(joint[2]) == len(found):
            return _of_arrays(path, node, joint[1], losses)
        return rebuilt(path, node, visit)

    result = visit("", root)
    if lists or any(map(is_table, stored_nodes(result))):
        return result
    joint = _joint_table(*_leaves(root, makes_tables=False))
    remedy = (
        "pick the vectors with " + " ".join(f"--var {quote(name)}" for name in joint[2])
        if joint
        else "pick some with --var, or name a matrix's columns with --columns"
    )
    raise TensorconvError(
        f"--table finds no records, and no struct of nothing but vectors of one length; {remedy}"
    )


def by_key(node: Record) -> Table | None:
    """A row for each of its like structs, under its key. If the inner keys are numbers, those are the rows."""
    if not (structs := _plain_structs(node)):
        return None
    if all(key.removeprefix("-").isdecimal() for own in structs for key in own.names):
        turned = defaultdict[str, dict[str, Node]](dict)
        for name, struct in node.fields.items():
            for key, item in variables(struct).items():
                turned[key][name] = item
        keys, records = list(turned), as_records(list(map(Record, turned.values())))
    else:
        keys, records = node.names, like_structs(node)
    if not records or _holds_table(records):
        return None
    if not any(all(map(_is_single, each_kind(field))) for field in records.fields.values()):
        return None
    columns: dict[str, Node] = {name: Sequence.of(items) for name, items in records.fields.items()}
    return Table({distinct([*columns, "key"])[-1]: Texts.of(Strings.of(keys)), **columns}, (len(keys),))


def like_structs(node: Record) -> StructColumn | None:
    """Its fields, if they are several structs and share a field."""
    each = [set(own.names) for own in _plain_structs(node)]
    return as_records(node.items) if each and len(node.names) > 1 and set.intersection(*each) else None


def _plain_structs(node: Record) -> list[Record]:
    """One of each kind, if its fields are nothing else."""
    kinds = list(each_kind(node.items))
    structs = [own for own in kinds if isinstance(own, Record) and own.traits == PLAIN and own.names]
    return structs if len(structs) == len(kinds) else []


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


def as_column(items: Items) -> Node:
    """A missing matrix becomes NaN, as in MATLAB. A missing list or struct stays missing."""
    column = stacked(items)
    is_of_lists = isinstance(column, Dense) and column.traits.nested_lists and len(column.shape) > 1
    if (is_of_lists or isinstance(column, Table)) and any(item is MISSING for item in each_kind(items)):
        return Sequence.of(items)
    return column


def note_grid(path: str, node: Node, losses: Losses, by: str) -> None:
    """For a list or a struct array whose items become rows."""
    if is_numbered(node) and not is_vector(node.shape) and 0 not in node.shape:
        losses.add(Keeps.GRIDS, path, spell_shape(node.shape), by=by)


def is_data(node: Node) -> bool:
    """Whether it is, or holds, an array or a list. Single strings and bare numbers beside those only describe them."""
    if is_numbered(node) and 0 not in node.shape:
        return True
    return any(isinstance(part, Dense | Sparse) for part in stored_nodes(node))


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
        if not (only and (isinstance(only, Record) or (_is_cell(only) and not is_struct_array(only)))):
            return None
    # A format of lists may have a place for a row that is missing as a whole.
    if any(item is MISSING for item in each_kind(items)) and is_vector(node.shape):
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


def _holds_table(items: Items) -> bool:
    """Whether they, or the structs inside them, are records or structs of nothing but vectors."""
    if not (records := as_records(items)):
        return any(isinstance(item, Table) for item in each_kind(items))
    fields = records.fields.values()
    values = (item for field in fields for item in each_kind(field) if item is not MISSING)
    are_vectors = {isinstance(item, Dense | Sequence) and not _is_single(item) for item in values}
    return (len(fields) > 1 and are_vectors == {True}) or any(map(_holds_table, fields))


def _is_single(item: Node | None) -> bool:
    """Whether it is one value or none, and no list or vector that happens to be short."""
    if item is None or item is MISSING:
        return True
    return is_one_value(item) and shape_of(item) in (None, (), (1, 1), (0, 0))


def _is_blank(node: Node) -> bool:
    """Whether it is null, `[]` or `{}`."""
    if isinstance(node, Tensor):
        return node.shape == UNSET.shape
    return node is MISSING or (isinstance(node, Record | Sequence) and is_empty(node))


def is_one_value(item: Node) -> bool:
    if isinstance(item, Text):
        return item.is_string
    return isinstance(item, Scalar) or (isinstance(item, Dense) and item.size <= 1)


def without_shared_steps(
    named: dict[str, Named], steps: Mapping[str, Steps] | None = None
) -> tuple[str, dict[str, Named]]:
    """The path of the struct that they all lie in, and each under its name in that."""
    levels = zip(*((steps[name] if steps else name.split("."))[:-1] for name in named), strict=False)
    prefix = "".join(f"{keys[0]}." for keys in takewhile(lambda keys: len(set(keys)) == 1, levels))
    return prefix[:-1], {name[len(prefix) :]: item for name, item in named.items()}


def _joint_table(found: dict[str, Node], steps: Mapping[str, Steps]) -> tuple[str, Table, list[str]] | None:
    """Vectors of one length as the columns of a table, with the prefix that they share and the names of those used.

    A matrix with a row for each of their elements joins them. Beside single values, strings are columns too, and
    so are the items without a value.
    """
    arrays = {
        name: node.dense() if isinstance(node, Sparse) else node
        for name, node in found.items()
        if is_data(node) and not _is_blank(node)
    }
    vectors = {
        name: as_vector(node) if isinstance(node, Dense) else replace(node, shape=(len(node.items),))
        for name, node in arrays.items()
        if isinstance(node, Dense | Sequence) and is_vector(node.shape)
    }
    if (1,) in map(shape_of, arrays.values()):  # Beside a true vector of one element, 1 x k is a row.
        vectors = {
            name: own
            for name, own in vectors.items()
            if own.shape == (1,) or len(shape_of(arrays[name]) or ()) < 2
        }
    lengths = {vector.shape[0] for vector in vectors.values()}
    if len(lengths) > 1 or (arrays and not lengths):
        return None
    rows, columns = max(lengths, default=1), dict[str, Node]()
    has_value = not all(map(_is_blank, found.values()))
    for name, node in (found | arrays).items():
        if name in vectors:
            columns[name] = vectors[name]
        elif (
            isinstance(node, Dense)
            and len(node.shape) == 2
            and node.shape[0] == rows
            and (rows > 1 or node.size > 1)
        ):
            columns[name] = node
        elif rows == 1 and _is_blank(node) and has_value:
            columns[name] = Sequence.of([node])
        elif is_data(node):
            return None
        elif isinstance(node, Text) and len(node.rows) == rows:
            columns[name] = Texts.of(Strings.of(node.rows))
        elif isinstance(node, Scalar) and rows == 1:
            columns[name] = stacked([node])
    shared, named = without_shared_steps(columns, steps)
    inside = [step for name in columns for step in steps[name][shared.count(".") + bool(shared) :]]
    # The items of a list would be rows, if anything, and so would single values that numbers name.
    if len(named) < 2 or any(
        isinstance(step, BareKey) or (not arrays and step.isdecimal()) for step in inside
    ):
        return None
    return shared, Table(named, (rows,)), list(columns)
