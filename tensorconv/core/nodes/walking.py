"""The ways through a tree: by dotted name, by what it stores, and rebuilding it."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeAlias, assert_never

from tensorconv.core.names import distinct
from tensorconv.core.nodes.arrays import Categories, Texts, Times
from tensorconv.core.nodes.tree import (
    BareKey,
    Container,
    Items,
    Leaf,
    Link,
    Node,
    Packed,
    Record,
    Records,
    Sequence,
    Table,
    items_of,
    with_traits,
)
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.tensor import Tensor

UNNAMED = "x"
Change: TypeAlias = Callable[[str, Node], Node | None]  # takes a path and its node; None leaves the node out


def joined(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def children(node: Container) -> Iterable[tuple[str, Node]]:
    match node:
        case Record():
            return node.fields.items()
        case Table():
            return node.columns.items()
        case Sequence() | Records():
            return (
                (BareKey(number), item) for number, item in enumerate(items_of(node), 1) if item is not None
            )
        case _:
            assert_never(node)


def is_empty(node: Container) -> bool:
    return next(iter(children(node)), None) is None


def variables(root: Node) -> dict[str, Node]:
    """The top level of a tree, by name."""
    return dict(children(root)) if isinstance(root, Container) else {UNNAMED: root}


def walk(root: Node) -> Iterator[tuple[str, Node]]:
    """Every node below the root with its dotted path, parents first. It makes each item of a `Stack`."""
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


def parts(node: Node) -> Iterable[Node]:
    """The nodes that a container stores, with `Packed` items as the few that they are made of."""
    match node:
        case Record():
            return node.fields.values()
        case Table():
            return node.columns.values()
        case Sequence():
            return _stored_items(node.items)
        case Records():
            return [part for items in node.fields.values() for part in _stored_items(items)]
        case _:
            _: Leaf = node
            return ()


def _stored_items(items: Items) -> list[Node]:
    return items.stored() if isinstance(items, Packed) else [item for item in items if item is not None]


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


def total_bytes(root: Node) -> int:
    """The size of the arrays. Text counts by its index alone, since more would have to be read."""
    total = 0
    for node in stored_nodes(root):
        if isinstance(node, Tensor | Sparse):
            total += node.nbytes
        elif isinstance(node, Texts | Times | Categories):
            total += 8 * node.size
    return total


def rebuilt(path: str, node: Container, change: Change, change_rows: Change | None = None) -> Container:
    """`node` with `change` applied to each child, and for `Records` to each field of each record.

    `change_rows` is offered all of `Packed` items at once. If it gives nothing that they can hold, they go one by one.
    """

    def changed(items: Items, field: str | None) -> Items:
        name = path if field is None else joined(path, field)
        if isinstance(items, Packed) and change_rows:
            whole = items.changed(partial(change_rows, name), partial(change, name))
            if whole is not None:
                return whole
        prefix, suffix = joined(path, ""), "" if field is None else f".{field}"
        return [
            None if item is None else change(f"{prefix}{number}{suffix}", item)
            for number, item in enumerate(items, 1)
        ]

    def named(entries: dict[str, Node]) -> dict[str, Node]:
        prefix = joined(path, "")
        return {key: new for key, old in entries.items() if (new := change(prefix + key, old)) is not None}

    match node:
        case Record():
            return Record(named(node.fields), node.traits)
        case Table():
            columns = named(node.columns)
            return replace(
                node, columns=columns, has_index=node.has_index and next(iter(node.columns)) in columns
            )
        case Sequence():
            return replace(node, items=changed(node.items, None))
        case Records():
            return replace(node, fields={name: changed(items, name) for name, items in node.fields.items()})
        case _:
            assert_never(node)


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


def rewritten(path: str, root: Node, change: Callable[[str, Node], Node]) -> Node:
    """`change` of every node, innermost first, and of those in a container's native state. Stacks stay."""

    def with_parts(name: str, node: Node) -> Node:
        if isinstance(node, Container):
            node = rebuilt(name, node, visit, lambda _, rows: rows)
        if (native := node.traits.native) is not None:
            node = with_traits(node, node.traits._replace(native=visit(name, native)))
        return change(name, node)

    visit = once_for_each_item(with_parts)
    return visit(path, root) or root


def record_of(pairs: list[tuple[str, Node]], notes: list[str], *, last_wins: bool = False) -> Record:
    """A record of items as a file names them. If a name is used twice, the other item gets a number."""
    fields = dict(pairs)
    if len(fields) == len(pairs):
        return Record(fields)
    step = -1 if last_wins else 1
    names = distinct([name for name, _ in pairs[::step]])[::step]
    renamed = list(zip(names, pairs, strict=True))
    which = "the earlier" if last_wins else "that"
    notes += [
        f"the name '{old}' is used again; {which} item is '{new}'" for new, (old, _) in renamed if new != old
    ]
    return Record({new: node for new, (_, node) in renamed})
