"""Restating a tree in the kinds of node that a format has. `diff` uses it too, for what two formats share."""

import math
from dataclasses import replace
from functools import cache
from typing import assert_never

import numpy as np

from tensorconv.core.tensors.narrow import bits_of
from tensorconv.core.tensors.sharing import SharedStorage, footprint
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import PLAIN
from tensorconv.core.tree import (
    MISSING,
    UNNAMED,
    UNSET,
    Alike,
    Bulk,
    Categories,
    Container,
    Dense,
    Items,
    Link,
    Missing,
    Node,
    Opaque,
    Record,
    Scalar,
    Sequence,
    Table,
    Text,
    Texts,
    Times,
    Unreadable,
    batches,
    fields_of,
    has_holes,
    has_missing,
    is_table,
    items_of,
    joined,
    kind_of,
    once_for_each_item,
    rebuilt,
    shape_of,
    shared_items,
    struct_array,
    with_traits,
)
from tensorconv.core.wording import spell_shape
from tensorconv.ops.adapt.traits import (
    COLUMN_LABELS,
    TABLE_LABELS,
    KeptTraits,
    as_meant,
    with_attributes_as_items,
    with_own_attributes_as_items,
)
from tensorconv.ops.adapt.values import PlainerValues
from tensorconv.ops.losses import Losses
from tensorconv.registry.holds import Holds, Keeps, members


def simplified(root: Node, holds: Holds, losses: Losses) -> Node | None:
    """None if nothing is left. What is `Unreadable` stays, for the caller to refuse or to name."""
    return _Simplifier(holds, losses).root(root)


class _Simplifier:
    def __init__(self, holds: Holds, losses: Losses) -> None:
        self._keeps = members(holds.keeps)
        self._losses = losses
        self._bulk = Bulk(self._in_bulk, self._outside)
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
        if Keeps.ATTRIBUTES not in self._keeps:
            node = as_meant(path, node, self._losses)
        result = self._bare(path, node)
        if result is None:
            return None
        labels = TABLE_LABELS if is_table(result) else labels
        return with_traits(result, self._traits.of(path, node, labels, keeps_kind=type(result) is type(node)))

    def _bare(self, path: str, node: Node) -> Node | None:
        match node:
            case Tensor():
                if isinstance(bits_of(node).storage, SharedStorage) and Keeps.VIEWS not in self._keeps:
                    self._note_view(path, node)
                return node if node.size or node.shape == (0,) else self._empty(path, node)
            case Record():
                if Keeps.ATTRIBUTES not in self._keeps and any(
                    c.traits.attributes for c in node.fields.values()
                ):
                    node = with_attributes_as_items(node)
                return rebuilt(path, node, self._node)
            case Sequence():
                lacks = Keeps.MISSING not in self._keeps and has_missing(node.items)
                return (lacks and self._values.as_array(path, node)) or self._listed(path, node)
            case Table():
                return self._listed(path, node) if node.is_struct_array else self._table(path, node)
            case Text() | Texts() | Times() | Categories():
                return self._values.restated(path, node)
            case Sparse():
                return node if Keeps.SPARSE in self._keeps else self._bare(path, node.dense())
            case Scalar():
                return node if Keeps.NUMBERS in self._keeps else _as_array(node.value)
            case Missing():
                return self._missing(path)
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

    def _empty(self, path: str, tensor: Tensor) -> Tensor:
        """A format of nothing but lists has one empty list, which MATLAB's 0x0 stands for."""
        has_shapes = Keeps.EMPTY_SHAPES in self._keeps
        is_as_list = tensor.shape == (0, 0) or tensor.traits.nested_lists
        if not has_shapes or not (Keeps.KINDS in self._keeps or is_as_list):
            self._losses.add(Keeps.EMPTY_SHAPES, path, spell_shape(tensor.shape))
        return tensor if has_shapes else Tensor.of(np.empty(0, tensor.dtype))

    def _note_view(self, path: str, tensor: Tensor) -> None:
        if tensor.size and (first := self._viewers.setdefault(footprint(tensor), tensor)) is not tensor:
            self._losses.add(Keeps.SHARING, path, "--tied-once leaves it out" * (first.view == tensor.view))

    def _missing(self, path: str) -> Node | None:
        if Keeps.MISSING in self._keeps:
            return MISSING
        if Keeps.HOLES in self._keeps:
            self._losses.leave_out(path, kind_of(MISSING))
            return None
        self._losses.add(Keeps.MISSING, path)
        return UNSET

    def _in_bulk(self, alike: Alike) -> Alike | None:
        values: Node | None = alike.values
        if not isinstance(alike.values, Tensor):
            values = self._values.in_bulk(alike.values, are_bare=alike.is_bare)
        elif alike.is_bare and Keeps.NUMBERS not in self._keeps:
            numbers = _as_arrays(alike.values)
            return alike._replace(values=numbers, is_bare=False) if numbers else None
        if alike.is_bare or not isinstance(values, Dense):
            return alike if values else None
        for path, sample in alike.samples():  # for what they lose
            result = self._node(path, sample)
            if result is None or type(result) is not type(values) or shape_of(result) != shape_of(sample):
                return None
            values = with_traits(values, result.traits)
        return alike._replace(values=values)

    def _outside(self, path: str, sample: Node) -> Node | None:
        if isinstance(sample, Missing):
            return self._missing(path)
        if isinstance(sample, Record):
            return with_traits(sample, self._traits.of(path, sample))
        assert isinstance(sample, Sequence | Table)
        # What a list lacks may make it an array.
        may_lack = Keeps.MISSING in self._keeps or isinstance(sample, Table)
        stays = self._as_kind(path, sample) is sample and self._traits.of(path, sample) == sample.traits
        return sample if stays and (may_lack or len(sample.shape) > 1) else None

    def _listed(self, path: str, node: Sequence | Table) -> Node:
        restated = rebuilt(path, self._as_kind(path, node), self._node, self._bulk)
        return restated if Keeps.HOLES in self._keeps else _without_holes(restated)

    def _as_kind(self, path: str, node: Sequence | Table) -> Container:
        count = math.prod(node.shape)
        if Keeps.EMPTY_SHAPES not in self._keeps and not count:
            self._losses.add(Keeps.EMPTY_SHAPES, path, spell_shape(node.shape))
            return Record({})
        if Keeps.GRIDS not in self._keeps and len(node.shape) > 1:
            if node.shape not in ((1, count), (0, 0)):
                self._losses.add(Keeps.GRIDS, path, spell_shape(node.shape))
            node = replace(node, shape=(count,))
        if isinstance(node, Table) and Keeps.RECORDS not in self._keeps:
            self._losses.add(Keeps.RECORDS, path)
            return Sequence(items_of(node), node.shape)
        return node

    def _table(self, path: str, table: Table) -> Node | None:
        if Keeps.TABLES not in self._keeps:
            self._losses.add(Keeps.TABLES, path)
            return self._bare(path, Record(table.columns))
        index = joined(path, next(iter(table.columns))) if table.has_index else None

        def column(name: str, node: Node) -> Node | None:
            is_labelled = node.traits.attributes and name != index
            return self._restated(name, node, COLUMN_LABELS) if is_labelled else self._node(name, node)

        return rebuilt(path, table, column)


def _as_array(number: float) -> Tensor:
    return Tensor.of(np.array(number if isinstance(number, bool) or abs(number) > 2**53 else float(number)))


def _as_arrays(numbers: Tensor) -> Tensor | None:
    """`_as_array` of each, if that gives them one type."""
    if numbers.dtype.kind not in "iu":
        return numbers
    are_short = all(batch.min() >= -(2**53) and batch.max() <= 2**53 for batch in batches(numbers))
    return numbers.astype(np.dtype(np.float64)) if are_short else None


def _without_holes(node: Container) -> Container:
    """Every cell and every field of every record holds at least []. A field that no record has is dropped."""

    def filled(items: Items) -> Items:
        return [item or UNSET for item in items] if has_holes(items) else items

    if not isinstance(node, Table):
        return replace(node, items=filled(node.items)) if isinstance(node, Sequence) else node
    fields = {
        name: filled(items) for name, items in fields_of(node).items() if not has_holes(items) or any(items)
    }
    return struct_array(fields, node.shape, node.traits)
