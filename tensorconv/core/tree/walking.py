"""The ways through a tree: by dotted name, and by what it stores."""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from tensorconv.core.tree.arrays import Texts
from tensorconv.core.tree.columns import (
    Column,
    DenseColumn,
    Each,
    MixedColumn,
    OptionalColumn,
    RaggedColumn,
    StructColumn,
)
from tensorconv.core.tree.nodes import (
    MISSING,
    BareKey,
    Container,
    Items,
    Keyed,
    Link,
    Node,
    Record,
    Scalar,
    Sequence,
    Table,
    Text,
    is_numbered,
)
from tensorconv.core.tree.paths import UNNAMED
from tensorconv.core.tree.tables import items_of


def children(node: Container) -> Iterable[tuple[str, Node]]:
    if is_numbered(node):
        return ((BareKey(number), item) for number, item in enumerate(items_of(node), 1) if item is not None)
    assert not isinstance(node, Sequence)
    return (node.fields if isinstance(node, Record) else node.columns).items()


def is_empty(node: Container) -> bool:
    return next(iter(children(node)), None) is None


def variables(root: Node) -> dict[str, Node]:
    """The top level of a tree, by name."""
    return dict(children(root)) if isinstance(root, Container) else {UNNAMED: root}


def walk(root: Node) -> Iterator[tuple[str, Node]]:
    """Every node below the root with its dotted path, parents first. It makes each item of a column."""
    stack = [("", iter(children(root) if isinstance(root, Container) else [(UNNAMED, root)]))]
    while stack:
        prefix, siblings = stack[-1]
        for key, node in siblings:
            yield prefix + key, node
            if isinstance(node, Container):
                stack.append((f"{prefix}{key}.", iter(children(node))))
                break
        else:
            stack.pop()


def each_kind(items: Items) -> Iterator[Node | None]:
    """The items, but of a column only one of each kind. It has their traits, but may lack their values.

    Of arrays it is the largest, and of other containers it has their rank.
    """
    if isinstance(items, OptionalColumn | MixedColumn):
        yield from [MISSING] * isinstance(items, OptionalColumn)
        for inner in items.inner():
            yield from each_kind(inner)
    elif isinstance(items, DenseColumn) and items.is_bare:
        yield Text(("",)) if isinstance(items.rows, Texts) else Scalar(0.0)
    elif isinstance(items, StructColumn):
        yield Record(dict.fromkeys(items.fields, MISSING), items.traits)
    elif isinstance(items, RaggedColumn):
        shapes = (
            items.shapes.values() if items and items.each is Each.ARRAY else np.zeros((1, items.rank), int)
        )
        yield items.item(0, tuple(shapes[shapes.prod(axis=1).argmax()].tolist()))
    else:
        yield from items[:1] if isinstance(items, Column) else items


def has_missing(items: Items) -> bool:
    return any(item is MISSING for item in each_kind(items))


def parts(node: Node) -> Iterable[Node]:
    """The nodes that a container stores. All the like arrays of a column are one, and so are its other like items."""
    if isinstance(node, Record):
        return _stored(node.held.items) if isinstance(node.held, Keyed) else node.held.values()
    if is_numbered(node):
        return _stored(node.items if isinstance(node, Sequence) else items_of(node))
    return node.columns.values() if isinstance(node, Table) else ()


def _stored(items: Items) -> list[Node]:
    if not isinstance(items, Column):
        return [item for item in items if item is not None]
    if isinstance(items, DenseColumn) and not items.is_bare:
        return [items.rows]
    inside = [node for inner in items.inner() for node in _stored(inner)]
    if isinstance(items, MixedColumn) or (isinstance(items, RaggedColumn) and items.each is Each.ARRAY):
        return inside
    if isinstance(items, RaggedColumn):
        return [Sequence([], (0,) * items.rank), *inside]
    return [*filter(None, [next(each_kind(items))]), *inside]


def stored_nodes(root: Node, *, traits: bool = False) -> Iterator[Node]:
    """The root and all its parts, in no set order. With `traits`, also what they hold, and shared items once."""
    stack, seen = [root], set[int]()
    while stack:
        yield (node := stack.pop())
        if traits and node.traits.identity is not None:
            if id(node) in seen:
                continue
            seen.add(id(node))
        if isinstance(node, Container):
            stack += parts(node)
        if traits:
            stack += node.traits.attributes.values()
            if node.traits.native is not None:
                stack.append(node.traits.native)


def shared_items(root: Node) -> dict[Hashable, Node]:
    """What a `Link` of each identity stands for."""
    nodes = stored_nodes(root, traits=True)
    return {
        node.traits.identity: node
        for node in nodes
        if node.traits.identity is not None and not isinstance(node, Link)
    }
