"""For a format that holds one table: columns of one type each, or of one value in each cell."""

import math
from collections.abc import Iterator
from dataclasses import replace

from tensorconv.core.errors import ShapeError
from tensorconv.core.names import by_name
from tensorconv.core.strings import Strings
from tensorconv.core.tensors.copy import reshaped
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    Categories,
    Dense,
    Items,
    Missing,
    Node,
    OptionalColumn,
    RaggedColumn,
    Scalar,
    Sequence,
    StructColumn,
    Table,
    Text,
    Texts,
    Times,
    as_numbers,
    column_of,
    flat_columns,
    from_rows,
    holds_only,
    is_vector,
    joined,
    kind_of,
    mixed_kinds,
    rows_of,
    shape_of,
    stacked,
    times,
    uniform,
)
from tensorconv.core.wording import listing, spell_shape
from tensorconv.ops.losses import Losses
from tensorconv.ops.tabulate.columns import in_one_zone, is_one_value
from tensorconv.registry.holds import Keeps


def in_cells(name: str, node: Node, keeps: Keeps, losses: Losses, changes: list[str]) -> Node:
    """A table, a list or an array, with the columns that the format has."""
    if isinstance(node, Scalar | Text):
        return from_rows(column_of([node]))
    if (
        Keeps.MIXED_COLUMNS in keeps and isinstance(node, Dense) and not node.shape
    ):  # It has nothing but rows.
        return node.rearranged(lambda tensor: tensor.with_rank(1))
    if Keeps.MIXED_COLUMNS in keeps or not isinstance(node, Sequence | Table):
        return node
    is_flat = Keeps.NESTED_COLUMNS not in keeps
    if isinstance(node, Table):
        pairs: list[tuple[str, Node]] = []
        for key, column in node.columns.items():
            is_ready = isinstance(column, Dense) and len(column.shape) == 1 and not column.traits.attributes
            pairs += [(key, column)] if is_ready else _columns(name, key, rows_of(column), is_flat, losses)
        return replace(node, columns=by_name(pairs, changes))
    # The cells of a list are the cells of a table, whatever their kinds.
    if not is_vector(node.shape) or (holds_only(node, is_one_value) and mixed_kinds(uniform(node.items))):
        losses.add(Keeps.KINDS, name)
        return _spelled(name, name, node.items).rearranged(lambda tensor: reshaped(tensor, node.shape, "F"))
    columns = dict(_columns(name, name, node.items, is_flat, losses))
    if list(columns) == [name]:
        numbers = as_numbers(columns[name]) if is_flat else None  # Without a heading, a gap is nan.
        return (numbers and numbers.array()) or columns[name]
    return Table(
        {key.removeprefix(f"{name}."): column for key, column in columns.items()}, (len(node.items),)
    )


def _columns(
    table: str, name: str, items: Items, is_flat: bool, losses: Losses
) -> Iterator[tuple[str, Node]]:
    items = items if is_flat else in_one_zone(name, items, losses)
    if (column := _without_empty_structs(name, uniform(items), losses)) is None:
        return
    if not is_flat:
        if kinds := mixed_kinds(column):
            cause = f"differ in kind ({listing(kinds)})" if kinds[1:] else "need different types"
            raise ShapeError(
                f"the rows of '{name}' {cause}, and a column has one type; pick other fields with --var, or write JSON"
            )
        yield name, from_rows(column)
        return
    for key, cells in flat_columns(name, column):
        node = from_rows(cells)
        node = node if isinstance(node, Dense) else stacked(uniform(cells))
        is_typed = (isinstance(node, Dense) and len(node.shape) == 1) or as_numbers(node)
        yield key, node if is_typed else _spelled(table, key, cells)


def _without_empty_structs(name: str, column: Items, losses: Losses) -> Items | None:
    """They have no column to be in. None if a uniform column is nothing else."""
    if isinstance(column, StructColumn):
        if not column.fields:
            losses.leave_out(name, "empty struct")
        inner = {
            key: _without_empty_structs(joined(name, key), own, losses) for key, own in column.fields.items()
        }
        fields = {key: own for key, own in inner.items() if own is not None}
        return replace(column, fields=fields) if fields else None
    if isinstance(column, OptionalColumn):
        present = _without_empty_structs(name, column.column, losses)
        return None if present is None else replace(column, column=present)
    if isinstance(column, RaggedColumn):
        elements = _without_empty_structs(f"{name}.*", column.elements, losses)
        return None if elements is None else replace(column, elements=elements)
    return column


def _spelled(table: str, name: str, items: Items) -> Texts:
    """Single values of several kinds, each as it would be spelled."""
    return Texts.of(Strings.of([_cell(table, name, number, item) for number, item in enumerate(items, 1)]))


def _cell(table: str, name: str, number: int, item: Node | None) -> str | None:
    shape = None if item is None else shape_of(item)
    if item is None or isinstance(item, Missing) or (shape is not None and not math.prod(shape)):
        return None
    if isinstance(item, Sequence) and len(item.items) == 1:
        return _cell(table, name, number, item.items[0])
    if isinstance(item, Text):
        return item.rows[0]
    if isinstance(item, Times):
        item = times.seconds(item) if item.is_duration else times.spelled(item)
    if isinstance(item, Categories):
        item = item.texts()
    if isinstance(item, Texts) and item.size == 1:
        return item.strings().tolist()[0]
    if isinstance(item, Scalar) or (isinstance(item, Tensor) and item.size == 1):
        value = item.value if isinstance(item, Scalar) else item.values().item()
        return (
            repr(value + 0 if isinstance(value, bool) else value).removesuffix(".0")
            if value == value
            else None
        )
    raise ShapeError(
        f"the field '{name}' of '{table}' differs from row to row ({spell_shape(shape or (1, 1))} "
        f"{kind_of(item)} in row {number:,}), so it has no fixed columns; pick other fields or one of its items "
        "with --var, or write JSON, or Parquet if they are of one kind"
    )
