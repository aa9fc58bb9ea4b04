"""From any items to the cells of a table, where MATLAB's 1x1 is a number, its vector a list, and its `[]` no value.

These functions go by the items alone, however they are held. They change no value.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter
from typing import assert_never

import numpy as np

from tensorconv.core.errors import LimitError
from tensorconv.core.limits import MAX_ITEMS
from tensorconv.core.tensors.copy import reshaped
from tensorconv.core.tensors.rows import masked, runs
from tensorconv.core.tensors.storage import Array, Shape, View
from tensorconv.core.tensors.tensor import Tensor, dense_strides
from tensorconv.core.traits import PLAIN, Traits
from tensorconv.core.tree.arrays import Categories, Dense, Texts, Times, as_nested_lists, batches, is_vector
from tensorconv.core.tree.building import Part, chained, merged, optional, placed, repeated, rows_in, split
from tensorconv.core.tree.columns import (
    Column,
    DenseColumn,
    Each,
    OptionalColumn,
    RaggedColumn,
    StructColumn,
    taken,
)
from tensorconv.core.tree.joining import joined_arrays
from tensorconv.core.tree.kinds import kind_of
from tensorconv.core.tree.nodes import (
    MISSING,
    Items,
    Missing,
    Node,
    Record,
    Sequence,
    Table,
    Text,
    struct_array,
    with_traits,
)
from tensorconv.core.tree.rebuilding import has_holes
from tensorconv.core.tree.tables import fields_of
from tensorconv.core.tree.times import NAT
from tensorconv.core.tree.walking import each_kind


def stacked(items: Items) -> Node:
    """The items as one array with a row for each, or as a table if they are records, or else as a list.

    No value becomes NaN or a missing one. Integers and booleans have none, so then they stay a list.
    """
    if isinstance(items, OptionalColumn) and _is_of_single_values(items.column):  # which needs no row numbers
        return _as_array(items) or Sequence.of(items)
    if records := as_records(items):
        columns = {name: stacked(field) for name, field in records.fields.items()}
        return Table(columns, (len(items),), traits=records.traits)
    column = in_one_array(items)
    return Sequence.of(items) if column is None else _as_array(column) or Sequence.of(column)


def in_one_array(items: Items) -> Items | None:
    """A dense column, perhaps optional, if one type and shape holds all the items that have a value."""
    if not (parts := _parts(items)):
        return repeated(MISSING, len(items)) if items and not has_holes(items) else None
    filled, _ = _by_blankness(parts)
    rows = _like_arrays(filled)
    return placed(rows, rows_in(filled), len(items)) if rows else None


def _is_of_single_values(column: Items) -> bool:
    return isinstance(column, DenseColumn) and len(column.rows.shape) == 1


def as_records(items: Items) -> StructColumn | None:
    """If all items with a value are records of one class. Any field that an item lacks is missing."""
    if not all(
        item is None or isinstance(item, Record | Missing) or _is_empty(item) for item in each_kind(items)
    ):
        return None
    filled, _ = _by_blankness(_parts(items))
    records = _united(filled, len(items))
    return records and replace(
        records.with_fields(lambda own: placed(own, rows_in(filled), len(items))), length=len(items)
    )


def count_with_value(items: Items) -> int:
    """How many are neither missing nor MATLAB's `[]`."""
    return sum(len(part.items) for part in _by_blankness(_parts(items))[0])


def all_inside(items: Items) -> Items | None:
    """The items of all the cell and struct arrays together, if there is one and the others are structs."""
    columns = [part.items for part in _by_blankness(_parts(items, plainly=True))[0]]
    if all(isinstance(own, StructColumn) for own in columns) or not all(
        isinstance(own, StructColumn) or (isinstance(own, RaggedColumn) and own.each is not Each.ARRAY)
        for own in columns
    ):
        return None
    return chained([own.elements if isinstance(own, RaggedColumn) else own for own in columns])


def _is_empty(item: Node) -> bool:
    return isinstance(item, Dense | Sequence | Table) and 0 in item.shape


def uniform(items: Items) -> Items:
    """The items in a column of one type, as Arrow has them: single values, lists of one axis, structs, and nulls.

    Classes and attributes are passed over. Where items have no one type, the result has them one by one.
    """
    if isinstance(items, OptionalColumn):
        return optional(uniform(items.column), items.missing)
    if isinstance(items, StructColumn):
        return items.with_fields(uniform)
    if isinstance(items, RaggedColumn) and items.rank == 1:
        return _of_uniform_elements(items)
    count, (filled, blank) = len(items), _by_blankness(_parts(items, plainly=True))
    if any(isinstance(part.items, DenseColumn) and isinstance(part.items.rows, Texts) for part in filled):
        filled = [part for part in filled if not is_all_nan(part.items)]  # as pandas has a missing text
    if not filled:
        return items if isinstance(items, DenseColumn) and not count else repeated(MISSING, count)
    if records := _united(filled, count):
        return placed(records.with_fields(uniform), rows_in(filled), count)
    rows = _like_arrays(filled)
    if rows and (len(rows.rows.shape) == 1 or (rows.rows.size and len(rows) == count)):
        return placed(rows, rows_in(filled), count)
    lists = [part.items for part in filled if _has_axes(part.items)]
    # Only MATLAB, which has no list of one axis, cannot tell a single item from a list of one.
    if not lists or (len(lists) < len(filled) and any(map(_is_literal, lists))) or _has_loose(filled):
        return list(merged(filled, count))
    by_rows = any(_is_literal(column) or (item_shapes(column) > 1).sum(axis=1).max() > 1 for column in lists)
    each = [as_lists(part.items, by_rows=by_rows) for part in filled]
    sizes = [np.diff(column.bounds()) for column in each] + [np.zeros(len(part.items), int) for part in blank]
    whole = RaggedColumn.of(Each.LIST, np.concatenate(sizes), chained([column.elements for column in each]))
    return placed(_of_uniform_elements(whole), rows_in(filled + blank), count)


def is_all_nan(column: Items) -> bool:
    """Whether it is single floats, all of which stand for missing values."""
    if not (
        isinstance(column, DenseColumn) and isinstance(rows := column.rows, Tensor) and rows.dtype.kind == "f"
    ):
        return False
    return (
        rows.size == len(column)
        and not rows.traits.real_nans
        and all(np.isnan(own).all() for own in batches(rows))
    )


def _of_uniform_elements(lists: RaggedColumn) -> RaggedColumn:
    elements = uniform(lists.elements)
    if isinstance(elements, DenseColumn):
        return replace(lists, each=Each.ARRAY, elements=DenseColumn(as_nested_lists(elements.rows)))
    return replace(
        lists, each=Each.STRUCT_ARRAY if isinstance(elements, StructColumn) else Each.LIST, elements=elements
    )


def flat_columns(name: str, column: Items) -> Iterator[tuple[str, Items]]:
    """A uniform column as columns of single values: `name.field` of a struct, and `name_1` to `name_k` of k values.

    Those of a matrix go in column-major order. Lists of uneven size, and items of several kinds, stay as they are.
    """
    if isinstance(column, OptionalColumn):
        for key, inner in flat_columns(name, column.column):
            yield key, optional(inner, column.missing)
    elif isinstance(column, StructColumn):
        for key, field in column.fields.items():
            yield from flat_columns(f"{name}.{key}", field)
    elif isinstance(column, DenseColumn) and (width := math.prod(column.rows.shape[1:])):
        matrix = column.rows.rearranged(lambda tensor: reshaped(tensor, (len(column), width), "F"))
        for at in range(width):
            values = replace(matrix.rearranged(itemgetter((slice(None), at))), traits=PLAIN)
            yield f"{name}_{at + 1}" if width > 1 else name, DenseColumn(values, column.is_bare)
    elif (
        isinstance(column, RaggedColumn)
        and len(widths := np.setdiff1d(sizes := np.diff(column.bounds()), 0)) < 2
    ):
        width = int(widths.max(initial=1))
        inside = list(flat_columns("", column.elements if len(widths) else repeated(MISSING, 0)))
        pairs = [(key, at, items) for key, items in inside for at in range(width)]
        is_matrix = isinstance(column.elements, DenseColumn)
        for number, (key, at, items) in enumerate(
            pairs if is_matrix else sorted(pairs, key=itemgetter(1)), 1
        ):
            ending = f"_{number}" * (len(pairs) > 1) if is_matrix else f"_{at + 1}" * (width > 1) + key
            yield name + ending, placed(items[at::width], np.flatnonzero(sizes), len(column))
    else:
        yield name, column if not isinstance(column, DenseColumn) else repeated(MISSING, len(column))


def as_lists(column: Items, *, by_rows: bool) -> RaggedColumn:
    """Each item of a dense, struct or ragged column as a list of its elements, or of its rows."""
    if isinstance(column, DenseColumn) and len(column.rows.shape) > 1:
        count, *shape = column.rows.shape
        length, *rest = shape if by_rows and shape[0] else [math.prod(shape)]
        rows = column.rows.rearranged(lambda tensor: reshaped(tensor, (count * length, *rest)))
        return RaggedColumn.of(Each.ARRAY, np.full(count, length), DenseColumn(as_nested_lists(rows)))
    if not isinstance(column, RaggedColumn):
        return RaggedColumn.of(Each.LIST, np.ones(len(column), int), column)
    if column.rank == 1:
        return column
    shapes, bounds = column.shapes.values(), column.bounds()
    if not by_rows:
        return RaggedColumn.of(column.each, np.diff(bounds), column.elements)
    heights, row_shapes = shapes[:, 0], np.repeat(shapes[:, 1:], shapes[:, 0], axis=0)
    widths, steps = row_shapes.prod(axis=1), np.repeat(heights, heights)
    places = np.repeat(runs(bounds[:-1], heights), widths) + runs(0 * widths, widths) * np.repeat(
        steps, widths
    )
    elements = taken(column.elements, places)
    if isinstance(elements, DenseColumn) and column.each is Each.ARRAY:
        elements = DenseColumn(as_nested_lists(elements.rows))
    return RaggedColumn.of(Each.LIST, heights, RaggedColumn.of(column.each, row_shapes, elements))


def item_shapes(column: Items) -> Array:
    """Of a dense column, once, or of each item of a ragged one."""
    if isinstance(column, RaggedColumn):
        return column.shapes.values()
    return np.array([column.rows.shape[1:] if isinstance(column, DenseColumn) else ()], int)


def evened(column: Items) -> Items:
    """A ragged column of arrays as a dense one, if they are all of one shape."""
    if not (isinstance(column, RaggedColumn) and column.each is Each.ARRAY and column):
        return column
    shapes, elements = column.shapes.values(), column.elements
    if not isinstance(elements, DenseColumn) or (shapes != shapes[0]).any():
        return column
    shape = tuple(shapes[0].tolist())

    def cut(tensor: Tensor) -> Tensor:
        extents, (step, *strides), offset = tensor.view
        steps = [step * stride for stride in (math.prod(shape), *dense_strides(shape, "F"))]
        return Tensor(tensor.storage, View((len(shapes), *shape, *extents[1:]), (*steps, *strides), offset))

    return DenseColumn(elements.rows.rearranged(cut))


def _is_literal(column: Items) -> bool:
    """Whether its items are lists as their source has them, and not MATLAB's matrices or cell arrays."""
    if isinstance(column, RaggedColumn):
        return column.rank == 1 or (column.each is Each.ARRAY and _is_marked(column.elements))
    return isinstance(column, DenseColumn) and (len(column.rows.shape) == 2 or _is_marked(column))


def _is_marked(column: Items) -> bool:
    return isinstance(column, DenseColumn) and column.rows.traits.nested_lists


def _has_axes(column: Items) -> bool:
    return isinstance(column, RaggedColumn) or (
        isinstance(column, DenseColumn) and len(column.rows.shape) > 1
    )


def _has_loose(parts: list[Part]) -> bool:
    return not all(isinstance(part.items, Column) for part in parts)


def _parts(items: Items, *, plainly: bool = False) -> list[Part]:
    """Without holes. An item that is like no other gets a second chance, `plainly` without any of its traits."""

    def simpler(item: Node | None) -> Node:
        if isinstance(item, Text) and item.is_string and item.traits is PLAIN:
            return Text(item.rows)
        if isinstance(item, Record) and (plainly or not (item.traits.attributes or item.traits.native)):
            return Record(item.fields, Traits(item.traits.cls))
        if plainly and isinstance(item, Table):
            return struct_array(fields_of(item), item.shape)
        if plainly and isinstance(item, Tensor):  # It may be shared, or narrow.
            item = with_traits(item.mapped(item.dtype, np.asarray), item.traits)
        if plainly and item:
            return with_traits(item, Traits(nested_lists=item.traits.nested_lists))
        return item or MISSING

    parts = []
    for part in split(items):
        inner = [] if isinstance(part.items, Column) else split(list(map(simpler, part.items)))
        parts += (
            [part]
            if isinstance(part.items, Column)
            else [Part(part.numbers()[own.rows], own.items) for own in inner]
        )
    return parts


def _by_blankness(parts: list[Part]) -> tuple[list[Part], list[Part]]:
    """Those with values, and those of empty matrices, which is how MATLAB says that there is none."""
    filled, blank = list[Part](), list[Part]()
    for part in parts:
        column = part.items
        if isinstance(column, RaggedColumn) and not _is_literal(column):
            is_empty = np.diff(column.bounds()) == 0
            blank.append(part.only(is_empty))
            part = part.only(~is_empty)
        is_blank = isinstance(column, DenseColumn) and not (column.rows.size or _is_marked(column))
        (blank if is_blank else filled).append(part._replace(items=evened(part.items)))
    return [part for part in filled if part.items], [part for part in blank if part.items]


def _united(parts: list[Part], count: int) -> StructColumn | None:
    """The records of the parts in turn, if they are of one class. A field that a record lacks is missing."""
    structs = [part.items for part in parts if isinstance(part.items, StructColumn)]
    if len(structs) < len(parts) or len({column.traits.cls for column in structs}) != 1:
        return None
    in_order = np.argsort([0 if isinstance(part.rows, slice) else part.rows[0] for part in parts]).tolist()
    names = dict.fromkeys(name for at in in_order for name in structs[at].fields)
    if len(structs) > 1 and len(names) * count > MAX_ITEMS:
        raise LimitError(
            f"its records have {len(names):,} different fields, which as a table is too many cells"
        )
    starts = np.cumsum([0, *map(len, structs)]).tolist()
    having: dict[str, list[Part]] = {name: [] for name in names}
    for column, start in zip(structs, starts, strict=False):
        for name, field in column.fields.items():
            having[name].append(
                Part(np.arange(start, start + len(field)) if len(structs) > 1 else slice(None), field)
            )
    return StructColumn(
        {name: merged(own, starts[-1]) for name, own in having.items()}, starts[-1], structs[0].traits
    )


def _like_arrays(parts: list[Part]) -> DenseColumn | None:
    """The items of the parts in turn, if all are arrays of one shape but for MATLAB's axes, and one type holds them."""
    columns = [part.items for part in parts if isinstance(part.items, DenseColumn)]
    shapes = set(map(_cell_shape, columns))
    # Only in MATLAB is true the number 1.
    truths = {
        isinstance(own.rows, Tensor) and own.rows.dtype.kind == "b"
        for own in columns
        if len(own.rows.shape) == 1 or _is_marked(own)
    }
    if len(columns) < len(parts) or len(shapes) != 1 or len(truths) > 1:
        return None
    rows = joined_arrays([column.rows for column in columns], (sum(map(len, columns)), *shapes.pop()))
    if rows and rows.shape[1:] == (1,):
        rows = as_nested_lists(rows)
    return DenseColumn(rows, all(column.is_bare for column in columns)) if rows else None


def _cell_shape(column: DenseColumn) -> Shape:
    shape = column.rows.shape[1:]
    return (
        shape
        if _is_literal(column) or not is_vector(shape)
        else tuple(extent for extent in shape if extent != 1)
    )


def _as_array(column: Items) -> Dense | None:
    """A dense column's rows, with the array's own mark in the place of each missing one, if it has such a mark."""
    if not isinstance(column, OptionalColumn):
        return column.rows if isinstance(column, DenseColumn) else None
    rows, missing = _as_array(column.column), column.missing
    match rows:
        case Tensor() if rows.dtype.kind in "fc" and not rows.traits.real_nans:
            return with_traits(masked(rows, missing, np.nan), rows.traits)
        case Tensor() | None:
            return None
        case Texts():
            return replace(rows, lengths=masked(rows.lengths, missing, -1))
        case Times():
            return replace(
                rows, counts=masked(rows.counts, missing, NAT if rows.counts.dtype.kind == "i" else np.nan)
            )
        case Categories():
            labels = dict(enumerate(rows.labels.values()))
            return replace(rows, codes=masked(rows.positions(), missing, -1), labels=labels)
        case _:
            assert_never(rows)


def elements_of(items: Items) -> Items | None:
    """The elements of all the items together, if each that is not missing is a list of one axis."""
    columns = [part.items for part in split(items)]
    if not columns or not all(map(_is_literal, columns)):
        return None
    return chained([as_lists(column, by_rows=True).elements for column in columns])


def mixed_kinds(column: Items) -> list[str]:
    """The kinds of item that keep a part of a uniform column from having one type, if there is such a part."""
    if isinstance(column, Column):
        return next(filter(None, map(mixed_kinds, column.inner())), [])
    return sorted({kind_of(item) for item in column if item and item is not MISSING})
