"""Changing what is inside a container: item by item, or where that gives the same, a column at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeAlias, assert_never

import numpy as np

from tensorconv.core.tensors.storage import Array
from tensorconv.core.tree.arrays import Dense
from tensorconv.core.tree.building import Part, merged, repeated
from tensorconv.core.tree.columns import (
    AnyColumn,
    Column,
    DenseColumn,
    Each,
    MixedColumn,
    OptionalColumn,
    RaggedColumn,
    StructColumn,
    groups_of,
)
from tensorconv.core.tree.nodes import (
    MISSING,
    Container,
    Items,
    Node,
    Record,
    Sequence,
    Table,
    struct_array,
    with_traits,
)
from tensorconv.core.tree.paths import Namer, joined, named_among, named_field, named_in, starred
from tensorconv.core.tree.tables import fields_of

Change: TypeAlias = Callable[[str, Node], Node | None]  # takes a path and its node; None leaves the node out


class Alike(NamedTuple):
    """Many arrays of one type, or many bare numbers or strings."""

    path: str
    values: Dense  # the elements of them all, in any shape
    is_bare: bool
    samples: Callable[
        [], list[tuple[str, Node]]
    ]  # an item of each shape that may matter, with a name for those


class Bulk(NamedTuple):
    """A change in terms of many like items. Where a function gives None, they are changed one by one after all."""

    # Only `values` and `is_bare` may change, and the values only element by element.
    values: Callable[[Alike], Alike | None] = lambda alike: alike
    # For a sample of containers or of missing values: the change of itself, not of what is inside. A record may
    # get other names and traits, and a missing value may become another item. Any other must stay itself.
    outside: Change = lambda path, sample: sample


AS_THEY_ARE = Bulk()


def rebuilt(path: str, node: Container, change: Change, bulk: Bulk | None = None) -> Container:
    """`node` with `change` applied to each child, and in a struct array to each field of each record."""
    prefix = joined(path, "")

    def named(entries: dict[str, Node]) -> dict[str, Node]:
        return {key: new for key, old in entries.items() if (new := change(prefix + key, old)) is not None}

    def numbered(items: Items, suffix: str = "") -> Items:
        return _Changer(change, bulk).items(items, named_in(path, suffix), None)

    match node:
        case Record():
            return Record(named(node.fields), node.traits)
        case Sequence():
            return Sequence(numbered(node.items), node.shape, node.traits)
        case Table() if node.is_struct_array:
            fields = {name: numbered(items, f".{name}") for name, items in fields_of(node).items()}
            return struct_array(fields, node.shape, node.traits)
        case Table():
            return node.with_columns(named(node.columns))
        case _:
            assert_never(node)


class _Changer(NamedTuple):
    change: Change
    bulk: Bulk | None

    def items(self, items: Items, name: Namer, hidden: Array | None) -> Items:
        """Rows that are `hidden` under a missing item mean nothing."""
        if self.bulk and isinstance(items, AnyColumn):
            if not items or (hidden is not None and hidden.all()):
                return items
            if (whole := self._column(self.bulk, items, name, hidden)) is not None:
                return whole
        return [
            item if item is None or (hidden is not None and hidden[at]) else self.change(name(at), item)
            for at, item in enumerate(items)
        ]

    def _column(self, bulk: Bulk, column: AnyColumn, name: Namer, hidden: Array | None) -> Items | None:
        def inner(items: Items, rows: Array) -> Items:
            return self.items(items, named_among(name, rows), None if hidden is None else hidden[rows])

        shown = range(len(column)) if hidden is None else np.flatnonzero(~hidden)
        path = _name_of(shown, name)
        match column:
            case MixedColumn():
                return replace(column, kinds=[inner(kind, rows) for rows, kind in column.parts()])
            case OptionalColumn():
                missing = column.missing.values()
                gaps = np.flatnonzero(missing if hidden is None else missing & ~hidden)
                filler = bulk.outside(_name_of(gaps, name), MISSING) if len(gaps) else MISSING
                if filler is MISSING:
                    covered = missing if hidden is None else missing | hidden
                    return OptionalColumn(self.items(column.column, name, covered), column.missing)
                if filler is None:
                    return None
                present = Part(slice(None), column.column).only(~missing)
                fillers = Part(np.flatnonzero(missing), repeated(filler, int(missing.sum())))
                return merged(
                    [present._replace(items=inner(present.items, present.numbers())), fillers], len(column)
                )
            case DenseColumn():
                first = int(shown[0])
                alike = bulk.values(Alike(path, column.rows, column.is_bare, lambda: [(path, column[first])]))
                return alike and DenseColumn(alike.values, alike.is_bare)
            case StructColumn():
                sample = bulk.outside(path, Record(dict.fromkeys(column.fields, MISSING), column.traits))
                changed = self._records(column, name, hidden) if isinstance(sample, Record) else None
                if changed is None or not isinstance(sample, Record):
                    return None
                return StructColumn(
                    dict(zip(sample.fields, changed.inner(), strict=True)), len(column), sample.traits
                )
            case RaggedColumn():
                return self._ragged(bulk, column, path, name, hidden)
            case _:
                assert_never(column)

    def _records(self, column: StructColumn, name: Namer, hidden: Array | None) -> StructColumn | None:
        """None if something is left out, since the records then differ."""

        def field(key: str) -> Items:
            return self.items(column.fields[key], named_field(name, key), hidden)

        changed = replace(column, fields={key: field(key) for key in column.fields})
        return None if any(map(has_holes, changed.inner())) else changed

    def _ragged(
        self, bulk: Bulk, column: RaggedColumn, path: str, name: Namer, hidden: Array | None
    ) -> Items | None:
        elements = column.elements
        if column.each is Each.ARRAY and isinstance(elements, DenseColumn):
            alike = bulk.values(
                Alike(path, elements.rows, False, lambda: list(_samples(column, name, hidden)))
            )
            return alike and replace(column, elements=DenseColumn(alike.values))
        if bulk.outside is not AS_THEY_ARE.outside and any(
            bulk.outside(own, sample) is not sample for own, sample in _samples(column, name, hidden)
        ):
            return None
        bounds = column.bounds()

        def element(at: int) -> str:
            row = int(np.searchsorted(bounds, at, "right")) - 1
            return f"{name(row)}.{at - bounds[row] + 1}"

        covered = None if hidden is None else np.repeat(hidden, np.diff(bounds))
        if column.each is Each.STRUCT_ARRAY and isinstance(elements, StructColumn):
            changed: Items | None = self._records(elements, element, covered)
        else:
            changed = self.items(elements, element, covered)
        return None if changed is None or has_holes(changed) else replace(column, elements=changed)


def _name_of(rows: range | Array, name: Namer) -> str:
    return name(int(rows[0])) if len(rows) == 1 else starred(name(int(rows[0])))


def _samples(column: RaggedColumn, name: Namer, hidden: Array | None) -> Iterator[tuple[str, Node]]:
    """Of lists of one axis, only an empty one, one of one element and a longer one."""
    shown = np.arange(len(column)) if hidden is None else np.flatnonzero(~hidden)
    shapes, bounds = column.shapes.values()[shown], column.bounds()
    keys = shapes[:, 0].clip(max=2) if column.rank == 1 else shape_keys(shapes)
    for _, rows in groups_of(keys):
        yield (
            _name_of(shown[rows], name),
            column.item(int(bounds[shown[rows[0]]]), tuple(shapes[rows[0]].tolist())),
        )


def shape_keys(shapes: Array) -> Array:
    """A number for each shape, which is the same for equal ones."""
    keys = shapes[:, 0]
    for extents in shapes.T[1:]:
        keys = np.unique(keys, return_inverse=True)[1] * (extents.max(initial=0) + 1) + extents
    return keys


def has_holes(items: Items) -> bool:
    if isinstance(items, MixedColumn | OptionalColumn):
        return any(map(has_holes, items.inner()))
    return not isinstance(items, Column) and any(item is None for item in items)


def once_for_each_item(change: Change) -> Change:
    """`change`, which gives a shared item the same result in each of its places."""
    results: dict[int, tuple[Node, Node | None]] = {}

    def remembering(path: str, node: Node) -> Node | None:
        if node.traits.identity is None:
            return change(path, node)
        if id(node) not in results:
            results[id(node)] = node, change(path, node)
        return results[id(node)][1]

    return remembering


def rewritten(path: str, root: Node, change: Callable[[str, Node], Node], bulk: Bulk = AS_THEY_ARE) -> Node:
    """`change` of every node, innermost first, and of those in a container's native state."""

    def with_parts(name: str, node: Node) -> Node:
        if isinstance(node, Container):
            node = rebuilt(name, node, visit, bulk)
        if (native := node.traits.native) is not None:
            node = with_traits(node, node.traits._replace(native=visit(name, native)))
        return change(name, node)

    visit = once_for_each_item(with_parts)
    return visit(path, root) or root
