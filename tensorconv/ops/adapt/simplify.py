"""Restating a tree in the kinds of node that a format has. `diff` uses it too, for what two formats share."""

from dataclasses import replace
from functools import cache
from typing import assert_never

import numpy as np

from tensorconv.core.limits import check_expansion
from tensorconv.core.nodes.arrays import Categories, Texts, Times
from tensorconv.core.nodes.columns import records_of
from tensorconv.core.nodes.lists import Lists
from tensorconv.core.nodes.packing import packed
from tensorconv.core.nodes.traits import PLAIN
from tensorconv.core.nodes.tree import (
    NULL,
    UNSET,
    Container,
    Items,
    Link,
    Node,
    Opaque,
    Packed,
    Record,
    Records,
    Scalar,
    Sequence,
    Table,
    Text,
    Unreadable,
    are_numbers,
    items_of,
    with_traits,
)
from tensorconv.core.nodes.uneven import Uneven
from tensorconv.core.nodes.walking import UNNAMED, joined, once_for_each_item, rebuilt, shared_items
from tensorconv.core.tensors.narrow import bits_of
from tensorconv.core.tensors.sharing import SharedStorage, footprint
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.wording import spell_shape
from tensorconv.ops.adapt.losses import Losses
from tensorconv.ops.adapt.traits import (
    COLUMN_LABELS,
    TABLE_LABELS,
    KeptTraits,
    with_attributes_as_items,
    with_own_attributes_as_items,
    without_attributes,
)
from tensorconv.ops.adapt.values import PlainerValues
from tensorconv.registry.holds import Holds, Keeps, Layout


def simplified(root: Node, holds: Holds, losses: Losses) -> Node | None:
    """None if nothing is left. What is `Unreadable` stays, for the caller to refuse or to name."""
    return _Simplifier(holds, losses).root(root)


class _Simplifier:
    def __init__(self, holds: Holds, losses: Losses) -> None:
        self._keeps = frozenset(holds.keeps)  # A set answers faster than a flag.
        # One null stands for NaN and None alike.
        self._has_null = Keeps.NUMBERS in holds.keeps and Keeps.TYPES not in holds.keeps
        self._losses = losses
        # In a table, a list of like items and an array of them are one and the same column.
        self._merges_like_items = Keeps.KINDS not in self._keeps and holds.layout is not Layout.TABLE
        self._values = PlainerValues(self._keeps, losses)
        self._traits = KeptTraits(holds, losses, self._node)
        self._viewers: dict[object, Tensor] = {}
        self._once = once_for_each_item(self._restated)

    def root(self, root: Node) -> Node | None:
        if root.traits.attributes and Keeps.ATTRIBUTES not in self._keeps:
            root = with_own_attributes_as_items(root)
        self._shared = cache(lambda: shared_items(root))
        return self._node("" if isinstance(root, Container) else UNNAMED, root)

    def _node(self, path: str, node: Node) -> Node | None:
        if node.traits is PLAIN:
            return self._bare(path, node)
        if isinstance(node, Link) and Keeps.SHARING not in self._keeps:
            # It goes wherever the class of its item does.
            node = Link(node.traits._replace(cls=self._shared().get(node.traits.identity, node).traits.cls))
        return (
            self._once(path, node) if self._traits.keeps_identity(node.traits) else self._restated(path, node)
        )

    def _restated(self, path: str, node: Node, labels: tuple[str, ...] = ()) -> Node | None:
        if isinstance(node, Opaque) and not (
            self._traits.keeps_class(node.traits.cls) and node.traits.native
        ):
            return self._bare(path, Opaque(node.kind))
        result = self._bare(path, node)
        if result is None:
            return None
        labels = TABLE_LABELS if isinstance(result, Table) else labels
        return with_traits(result, self._traits.of(path, node, labels, keeps_kind=type(result) is type(node)))

    def _bare(self, path: str, node: Node) -> Node | None:
        match node:
            case Tensor():
                if isinstance(bits_of(node).storage, SharedStorage) and Keeps.VIEWS not in self._keeps:
                    self._note_view(path, node)
                if not node.size and Keeps.EMPTY_SHAPES not in self._keeps and node.shape != (0,):
                    self._losses.add(Keeps.EMPTY_SHAPES, path, spell_shape(node.shape))
                    return Tensor.of(np.empty(0, node.dtype))
                if not node.size and Keeps.KINDS not in self._keeps and node.shape not in ((0,), (0, 0)):
                    self._losses.add(Keeps.EMPTY_SHAPES, path, spell_shape(node.shape))
                return node
            case Record():
                if Keeps.ATTRIBUTES not in self._keeps and any(
                    c.traits.attributes for c in node.fields.values()
                ):
                    node = with_attributes_as_items(node)
                return rebuilt(path, node, self._node)
            case Sequence() | Records():
                return self._values.without_gaps(path, node) or self._listed(path, node)
            case Table():
                return self._table(path, node)
            case Text() | Texts() | Times() | Categories():
                return self._values.restated(path, node)
            case Sparse():
                if Keeps.SPARSE in self._keeps:
                    return node
                dense = node.dense()
                check_expansion(dense.nbytes, node.nbytes, f"the sparse matrix '{path}', made dense,")
                return self._bare(path, dense)
            case Scalar():
                return node if Keeps.NUMBERS in self._keeps else _as_array(node.value)
            case Opaque() if node.kind == NULL and node.traits is PLAIN and self._has_null:
                return Scalar(np.nan)
            case Opaque() | Link():
                if node.traits is not PLAIN and (
                    isinstance(node, Opaque) or self._traits.keeps_identity(node.traits)
                ):
                    return node
                self._losses.leave_out(
                    path, node.kind if isinstance(node, Opaque) else "reference to another item"
                )
                return None
            case Unreadable():
                return node
            case _:
                assert_never(node)

    def _note_view(self, path: str, tensor: Tensor) -> None:
        if tensor.size and self._viewers.setdefault(footprint(tensor), tensor) is not tensor:
            self._losses.add(Keeps.SHARING, path)

    def _rows(self, path: str, rows: Node) -> Node | None:
        """The rows of a stack at once, where a writer can take them so."""
        if isinstance(rows, Texts) and len(rows.shape) == 1:
            return rows if self._values.fits_as_strings(rows) else None
        if are_numbers(rows) and Keeps.NUMBERS in self._keeps:
            return rows
        if Keeps.RECORDS not in self._keeps:
            return None
        if isinstance(rows, Texts | Times | Categories) and not self._values.stays_an_array(rows):
            return None
        if isinstance(rows, Records):
            return with_traits(self._filled(path, self._rebuilt(path, rows)), self._traits.of(path, rows))
        return self._node(path, rows)

    def _listed(self, path: str, node: Sequence | Records) -> Node:
        if Keeps.EMPTY_SHAPES not in self._keeps and not len(items_of(node)):
            self._losses.add(Keeps.EMPTY_SHAPES, path, spell_shape(node.shape))
            return Record({})
        if Keeps.GRIDS not in self._keeps and len(node.shape) > 1:
            count = len(items_of(node))
            if node.shape not in ((1, count), (0, 0)):
                self._losses.add(Keeps.GRIDS, path, spell_shape(node.shape))
            node = replace(node, shape=(count,))
        if isinstance(node, Records) and Keeps.RECORDS not in self._keeps:
            self._losses.add(Keeps.RECORDS, path)
            node = Sequence(items_of(node), node.shape)
        elif isinstance(node, Sequence) and self._merges_like_items and _reads_as_array(node.items):
            self._losses.add(Keeps.KINDS, path)
        return self._filled(path, self._rebuilt(path, node))

    def _rebuilt(self, path: str, node: Sequence | Records) -> Container:
        if isinstance(node, Sequence):
            node = replace(node, items=self._as_held(node.items))
        else:
            node = replace(node, fields={name: self._as_held(items) for name, items in node.fields.items()})
        return rebuilt(path, node, self._node, self._rows)

    def _as_held(self, items: Items) -> Items:
        """The lists and cells inside packed items stay packed only where they need no change themselves."""
        needs = {Keeps.NESTED_COLUMNS} if isinstance(items, Lists) else {Keeps.GRIDS, Keeps.KINDS}
        return list(items) if isinstance(items, Lists | Uneven) and not needs <= self._keeps else items

    def _filled(self, path: str, node: Container) -> Container:
        """Where a format has no holes, every cell and every field of every record holds at least []."""
        if Keeps.HOLES in self._keeps:
            return node
        if isinstance(node, Sequence):
            return replace(node, items=_without_holes(node.items))
        assert isinstance(node, Records)
        fields = {
            name: _without_holes(items)
            for name, items in node.fields.items()
            if isinstance(items, Packed) or not items or any(item is not None for item in items)
        }
        return replace(node, fields=fields)

    def _table(self, path: str, table: Table) -> Node | None:
        if self._keeps & {Keeps.TABLES, Keeps.KINDS, Keeps.RECORDS} == {Keeps.RECORDS}:
            return self._listed(path, records_of(self._without_labels(path, table)))
        columns = table.columns
        if Keeps.TABLES not in self._keeps:
            self._losses.add(Keeps.TABLES, path)
            return self._bare(path, Record(columns))
        index = joined(path, next(iter(columns))) if table.has_index else None

        def column(name: str, node: Node) -> Node | None:
            is_labelled = node.traits.attributes and name != index
            return self._restated(name, node, COLUMN_LABELS) if is_labelled else self._node(name, node)

        return rebuilt(path, table, column)

    def _without_labels(self, path: str, table: Table) -> Table:
        """A stack would give its column's attributes to each row."""
        for name, column in table.columns.items():
            for attribute in column.traits.attributes:
                self._losses.add(Keeps.ATTRIBUTES, f"{joined(path, name)}@{attribute}")
        return Table({name: without_attributes(column) for name, column in table.columns.items()}, table.rows)


def _as_array(number: float) -> Tensor:
    return Tensor.of(np.array(number if isinstance(number, bool) or abs(number) > 2**53 else float(number)))


def _without_holes(items: Items) -> Items:
    return items.without_holes() if isinstance(items, Packed) else [item or UNSET for item in items]


def _reads_as_array(items: Items) -> bool:
    """Whether these are arrays or structs that are all alike. Bare numbers and strings never were anything else."""
    stack = None if not items or isinstance(items[0], Scalar | Text) else packed(items)
    return bool(stack and not stack.gaps)
