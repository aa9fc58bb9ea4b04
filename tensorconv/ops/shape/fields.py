"""Records as a column of items for each dotted name, which is what the shaping options work on."""

from collections.abc import Callable, Iterable, Iterator
from shlex import quote
from typing import NamedTuple

import numpy as np

from tensorconv.core.errors import TensorconvError
from tensorconv.core.names import by_name, distinct
from tensorconv.core.tensors.storage import Array
from tensorconv.core.traits import PLAIN
from tensorconv.core.tree import (
    UNNAMED,
    Bulk,
    Container,
    Dense,
    Items,
    Link,
    Misfit,
    Nesting,
    Node,
    Opaque,
    Record,
    Sequence,
    Table,
    Times,
    as_records,
    children,
    fields_of,
    has_holes,
    is_numbered,
    items_of,
    joined,
    rewritten,
    stored_nodes,
    taken,
    with_traits,
)
from tensorconv.core.wording import counted
from tensorconv.ops.adapt.traits import as_meant
from tensorconv.ops.losses import Losses
from tensorconv.ops.tabulate.columns import as_column
from tensorconv.registry.holds import Keeps

Fields = dict[str, Items]
_MOST_ADVISED = 12
_UNEVEN_ROWS = (
    "their rows cannot follow one another. If they have as many rows, --columns names those and turns them"
)


class Records(NamedTuple):
    fields: Fields
    length: int
    called: Callable[[int], str]  # what a message calls one
    width: int | None = None  # how many names --columns has for the rows of a matrix

    def nesting(self, name: str) -> Nesting:
        return Nesting(self.fields[name], self.width)

    def inner(self, fields: Fields, counts: Array) -> "Records":
        """The rows that these records give, so many each."""

        def called(row: int) -> str:
            at = int(np.searchsorted(np.cumsum(counts), row, "right"))
            return f"row {row - counts[:at].sum() + 1:,} of {self.called(at)}"

        return Records(fields, int(counts.sum()), called, self.width)

    def table(self) -> Table:
        return Table({name: as_column(items) for name, items in self.fields.items()}, (self.length,))

    def refusal(self, name: str, misfit: Misfit, remedy: str) -> TensorconvError:
        first, other = (f"{what}{' long' * what.isdecimal()} in {self.called(at)}" for at, what in misfit)
        return TensorconvError(f"'{name}' is {other}, but {first}; {remedy}")

    def heights(self, nestings: dict[str, Nesting], remedy: Callable[[str], str]) -> Array:
        """How many rows each record has, if those fields go side by side. `remedy` takes one of two that cannot."""
        counts, lengths = np.zeros(self.length, np.int64), np.zeros(self.length, np.int64)
        for name, nesting in nestings.items():
            if misfit := nesting.misfit(of_rows=True):
                raise self.refusal(name, misfit, _UNEVEN_ROWS)
            own = nesting.sizes * ~nesting.is_single
            for at in np.flatnonzero((own != lengths) & (own > 0) & (lengths > 0))[:1].tolist():
                other = next(key for key, it in nestings.items() if it.sizes[at] and not it.is_single[at])
                raise TensorconvError(
                    f"'{other}' gives {counted(int(lengths[at]), 'row')} and '{name}' {own[at]:,} in "
                    f"{self.called(at)}, so they cannot go side by side; {remedy(other)}"
                )
            counts, lengths = np.maximum(counts, nesting.sizes), np.maximum(lengths, own)
        return counts


def flat(pairs: Iterable[tuple[str, Items]]) -> Fields:
    """A struct stands for its fields."""

    def inside(name: str, items: Items) -> Iterator[tuple[str, Items]]:
        records = as_records(items)
        for key, field in records.fields.items() if records and records.fields else ():
            yield from inside(joined(name, key), field)
        if not (records and records.fields):
            yield name, items

    return by_name(pair for name, items in pairs for pair in inside(name, items))


def leaves(root: Node) -> dict[str, Node]:
    """What lies inside the structs of a tree, and inside the lists of which --var has chosen some items."""
    if isinstance(root, Record) and not any(isinstance(item, Container) for item in root.fields.values()):
        return root.fields

    def inside(path: str, node: Node) -> Iterator[tuple[str, Node]]:
        if isinstance(node, Record) or (is_numbered(node) and _is_partial(node)):
            for key, child in children(node):
                yield from inside(joined(path, key), child)
        else:
            yield path or UNNAMED, node

    return by_name(inside("", root))


def _is_partial(node: Sequence | Table) -> bool:
    if isinstance(node, Sequence):
        return has_holes(node.items)
    return all(map(has_holes, fields_of(node).values())) and not all(items_of(node))


def chosen_items(node: Sequence | Table) -> Items:
    """Without the holes that --var leaves."""
    items = items_of(node)
    return taken(items, np.flatnonzero([item is not None for item in items])) if _is_partial(node) else items


def columns_in(node: Node) -> Fields | None:
    """Those of a table, a struct array or a list of records."""
    if isinstance(node, Table):
        return fields_of(node)
    records = as_records(node.items) if isinstance(node, Sequence) else None
    return records.fields if records else None


def of_one_length(nestings: dict[str, Nesting], path: str, kept: str) -> str:
    """The advice for fields that cannot go side by side."""
    sizes = nestings[kept].sizes
    fitting = [name for name, own in nestings.items() if np.array_equal(own.sizes, sizes)]
    options = (f"--var {quote(joined(path, name))}" for name in fitting[:_MOST_ADVISED])
    return f"pick those of one length, {'such as' if len(fitting) > _MOST_ADVISED else 'with'} {' '.join(options)}"


def with_own_first(own: Fields, fields: Fields) -> Fields:
    """Where a name is taken, it is our column that gets a number."""
    names = distinct([*fields, *own])[len(fields) :]
    return dict(zip(names, own.values(), strict=True)) | fields


def as_cells(path: str, root: Node, losses: Losses, option: str) -> Node:
    """Without what a cell of a table has no place for: classes, attributes and identities."""
    if all(node.traits is PLAIN for node in stored_nodes(root)):
        return root
    seen: set[object] = set()

    def plain(name: str, node: Node) -> Node:
        node = as_meant(name, node, losses, by=option)
        own, cls = node.traits, node.traits.cls
        if isinstance(node, Link):
            return Opaque("reference to another item")
        if own is PLAIN or isinstance(node, Opaque):
            return node
        for attribute in own.attributes:
            losses.add(Keeps.ATTRIBUTES, f"{name}@{attribute}", by=option)
        if cls and (not cls.builtin or isinstance(node, Record) or is_numbered(node)):
            losses.add(Keeps.ANY_CLASS, name, cls.name, by=option)
        elif cls and own.native is not None and not isinstance(node, Times):
            losses.add(Keeps.ANY_CLASS, name, f"settings of {cls.name}", by=option)
        if own.identity is not None and own.identity in seen:
            losses.add(Keeps.SHARING, name, by=option)
        seen.add(own.identity)
        is_type = cls and cls.builtin and own.native is None  # such as a decimal
        kept = own._replace(cls=cls if is_type else None, native=None, attributes={}, identity=None)
        return with_traits(node, kept if isinstance(node, Dense) and kept != PLAIN else PLAIN)

    def outside(name: str, sample: Node) -> Node:
        return plain(name, sample) if isinstance(sample, Container) else sample

    return rewritten(path, root, plain, Bulk(outside=outside))
