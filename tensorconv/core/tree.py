"""What a file holds: tensors and other leaves, in records and sequences, under dotted names."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeAlias, cast

import numpy as np

from tensorconv.core.errors import counted
from tensorconv.core.sparse import Sparse
from tensorconv.core.storage import Shape
from tensorconv.core.tensor import Tensor

UNNAMED = "x"


class BareKey(str):
    """A field name that spells a number or a boolean, where the source tells those from strings."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Text:
    """A string, or the rows of a character array. `pages` are its axes beyond the second."""

    rows: tuple[str, ...]
    pages: Shape = ()


@dataclass(frozen=True, slots=True)
class Scalar:
    """A number or a boolean that is not an array in its source."""

    value: float | bool


@dataclass(frozen=True, slots=True)
class Opaque:
    """An item that can be named but not converted. If it `is_array`, leaving it out would lose data."""

    kind: str
    is_array: bool = False


@dataclass(frozen=True, slots=True)
class Wiring(Opaque):
    """The graph of an nngraph model, in the order of evaluation. The first step takes the input."""

    @dataclass(frozen=True, slots=True)
    class Step:
        inputs: tuple[int, ...]  # earlier steps
        module: int | None  # a 0-based position in the model's `modules`
        select: int | None  # a 0-based entry to take from the input

    steps: tuple[Step, ...] = ()


@dataclass(frozen=True, slots=True)
class Record:
    """A struct, a group, a Lua table, or an object of class `kind`."""

    fields: dict[str, "Node"]
    kind: str = ""
    version: int = 0


@dataclass(frozen=True, slots=True)
class Sequence:
    """A cell array, a Lua list or, if it has `field_names`, a struct array. Items are in column-major order.

    An item of None is a hole, which keeps the numbers of the items after it.
    """

    items: list["Node | None"]
    shape: Shape
    field_names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, items: Iterable["Node | None"]) -> "Sequence":
        listed = list(items)
        return cls(listed, (1, len(listed)))


UNSET = Tensor.of(np.empty((0, 0)))  # MATLAB's [], which a cell or field holds until something is put there

Leaf: TypeAlias = Tensor | Sparse | Text | Scalar | Opaque
Node: TypeAlias = Leaf | Record | Sequence


@dataclass(frozen=True, slots=True)
class Contents:
    """What a reader gives. A root that is a leaf has no name of its own."""

    root: Node
    variant: str = ""
    notes: list[str] = field(default_factory=list)


def stray_bytes(count: int) -> list[str]:
    """The note on a file that goes on after its data."""
    return [f"ignored {counted(count, 'stray byte')} after the data"] if count else []


def children(node: Record | Sequence) -> Iterable[tuple[str, Node]]:
    if isinstance(node, Record):
        return node.fields.items()
    return ((BareKey(number), item) for number, item in enumerate(node.items, 1) if item is not None)


def variables(root: Node) -> dict[str, Node]:
    """The top level of a tree, by name."""
    return dict(children(root)) if isinstance(root, Record | Sequence) else {UNNAMED: root}


def walk(root: Node) -> Iterator[tuple[str, Node]]:
    """Every node below the root with its dotted path, parents first."""
    stack = [("", iter(variables(root).items()))]
    while stack:
        prefix, siblings = stack[-1]
        for key, node in siblings:
            yield prefix + key, node
            if isinstance(node, Record | Sequence):
                stack.append((f"{prefix}{key}.", iter(children(node))))
                break
        else:
            stack.pop()


def leaves(root: Node, notes: list[str] | None = None) -> dict[str, Leaf]:
    """Every leaf by its dotted path, and every empty container as an opaque one.

    A key with a dot in it can spell another's path. Then both are kept, and `notes` says so.
    """
    found: list[tuple[str, Node]] = []
    for path, node in walk(root):
        if not isinstance(node, Record | Sequence):
            found.append((path, node))
        elif not (node.fields if isinstance(node, Record) else node.items):
            found.append((path, Opaque("empty struct" if isinstance(node, Record) else "empty list")))
    return cast(dict[str, Leaf], record_of(found, [] if notes is None else notes).fields)


def total_bytes(root: Node) -> int:
    return sum(node.nbytes for _, node in walk(root) if isinstance(node, Tensor | Sparse))


def map_leaves(root: Node, function: Callable[[str, Leaf], Node | None]) -> Node | None:
    """Rebuild a tree with `function(path, leaf)` for each leaf, leaving out those that give None."""

    def visit(path: str, node: Node) -> Node | None:
        if isinstance(node, Record | Sequence):
            return with_children(node, {key: visit(f"{path}.{key}", child) for key, child in children(node)})
        return function(path, node)

    if isinstance(root, Record | Sequence):
        return with_children(root, {key: visit(key, child) for key, child in children(root)})
    return function(UNNAMED, root)


def with_children(node: Record | Sequence, new: dict[str, Node | None]) -> Record | Sequence:
    if isinstance(node, Record):
        return replace(node, fields={key: child for key, child in new.items() if child is not None})
    return replace(node, items=[new.get(str(number)) for number in range(1, len(node.items) + 1)])


def distinct(
    names: list[str],
    repair: Callable[[str], str] = str,
    *,
    fold: Callable[[str], str] = str,
    max_length: int | None = None,
) -> list[str]:
    """Repair each name, and add `_2`, `_3`, ... until no two are equal after `fold`.

    Names that need no repair are served first, so that they never change for the sake of one that does.
    """
    repaired = [repair(name)[:max_length] for name in names]
    result, taken = list(names), set[str]()
    clashing = []
    for index, name in enumerate(names):
        if repaired[index] == name and fold(name) not in taken:
            taken.add(fold(name))
        else:
            clashing.append(index)
    last_number: dict[str, int] = {}
    for index in clashing:
        candidate = stem = repaired[index]
        while fold(candidate) in taken:
            last_number[fold(stem)] = number = last_number.get(fold(stem), 1) + 1
            ending = f"_{number}"
            candidate = stem[: max_length and max_length - len(ending)] + ending
        taken.add(fold(candidate))
        result[index] = candidate
    return result


def record_of(pairs: list[tuple[str, Node]], notes: list[str]) -> Record:
    """A record of items as a file names them. If a name is used twice, both items are kept."""
    fields = dict(pairs)
    if len(fields) == len(pairs):
        return Record(fields)
    names = distinct([name for name, _ in pairs])
    renamed = list(zip(names, pairs, strict=True))
    notes += [
        f"the name '{old}' is used again; that item is '{new}'" for new, (old, _) in renamed if new != old
    ]
    return Record({new: node for new, (_, node) in renamed})
