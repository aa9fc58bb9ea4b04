"""The tree: what a file holds, in the terms that all formats share. Whatever it cannot say is lost.

Every node has `traits`. Code that takes a node apart uses a `match` that ends in `assert_never`, so that mypy
finds each place that a new kind of node concerns. `core.nodes.walking` has the names of items, and the ways through.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from collections.abc import Sequence as Listed
from dataclasses import field, replace
from itertools import chain, repeat
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np

from tensorconv.core.immutable import immutable
from tensorconv.core.nodes.arrays import Categories, Dense, Texts, Times, batches
from tensorconv.core.nodes.traits import PLAIN, Class, Traits
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import Shape, View
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.wording import counted


class BareKey(str):
    """A field name that spells a number or a boolean, where the source tells those from strings."""

    __slots__ = ()


@immutable
class Text:
    """A string, or the rows of a character array. `pages` are its axes beyond the second."""

    rows: tuple[str, ...]
    pages: Shape = ()
    empty_shape: Shape | None = None  # of a character array without characters, unless that is 0x0
    traits: Traits = PLAIN

    @property
    def is_string(self) -> bool:
        return len(self.rows) == 1 and not self.pages


@immutable
class Scalar:
    """A number or a boolean that is not an array in its source."""

    value: float | bool
    traits: Traits = PLAIN


@immutable
class Opaque:
    """An item without a value, such as a function. Its class's own system can rebuild it from `traits.native`."""

    kind: str
    traits: Traits = PLAIN


@immutable
class Unreadable:
    """Data that could not be read. It blocks a job that needs it, and nothing beside it."""

    cause: str
    is_damage: bool = False  # or else a type that we do not know
    traits: Traits = PLAIN


@immutable
class Link:
    """Stands for the item of its `traits.identity`, which is elsewhere in the tree. It closes a cycle.

    An item that is merely shared stands in each of its places, unless that would make the tree explode.
    """

    traits: Traits


@immutable
class Record:
    """A struct, a group, a map, a Lua table or an object."""

    fields: dict[str, "Node"]
    traits: Traits = PLAIN

    @property
    def class_name(self) -> str:
        return self.traits.cls.name if self.traits.cls else ""


@immutable
class Sequence:
    """A list, which has one axis, or a cell array. The items are in column-major order."""

    items: "Items"
    shape: Shape
    traits: Traits = PLAIN

    @classmethod
    def of(cls, items: Iterable["Node | None"]) -> "Sequence":
        listed = items if isinstance(items, Stack) else list(items)
        return cls(listed, (len(listed),))


@immutable
class Records:
    """A struct array, held by column: each field has an item for each record, in column-major order."""

    fields: dict[str, "Items"]
    shape: Shape
    traits: Traits = PLAIN

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def record(self, values: Iterable["Node | None"]) -> Record | None:
        """The record of one value for each field. It is a hole if all of them are."""
        fields = {name: value for name, value in zip(self.fields, values, strict=True) if value is not None}
        cls = self.traits.cls
        return Record(fields, Traits(cls) if cls else PLAIN) if fields or not self.fields else None


@immutable
class Table:
    """Named columns, each with `rows` along its first axis. A column is an array or any container of rows."""

    columns: dict[str, "Node"]
    rows: int
    has_index: bool = False  # whether the first column names the rows, or gives their times
    traits: Traits = PLAIN


Restate: TypeAlias = Callable[["Node"], "Node | None"]


class Packed(Listed["Node | None"]):
    """Many items that are held as a few arrays. No object is made for an item until it is asked for."""

    __slots__ = ()
    is_column: ClassVar[bool] = False  # Whether a table takes them as they are, without a look at each.

    @abstractmethod
    def stored(self) -> list["Node"]:
        """The few nodes that it is made of."""

    @abstractmethod
    def changed(self, change_rows: Restate, change: Restate) -> "Packed | None":
        """With `change_rows` applied to all the items at once, and `change` to those that are held apart.

        None if what `change_rows` gives cannot be held so.
        """

    def without_holes(self) -> "Items":
        return [UNSET if item is None else item for item in self]

    @property
    def total_items(self) -> int:
        """At all depths."""
        return len(self)


@immutable
class Stack(Packed):
    """Items that are alike, held as the rows of one array or as one-dimensional `Records`.

    A row of `Texts` that has no axes left is a `Text`, and one of `are_numbers` a `Scalar`.
    Where `gaps` is k > 0, the row means nothing and the item is `fillers[k - 1]`: a hole or something empty.
    """

    rows: "Dense | Records"
    gaps: Tensor | None = None
    fillers: tuple["Node | None", ...] = (None,)

    def __len__(self) -> int:
        return self.rows.shape[0]

    def __getitem__(self, index: Any) -> Any:
        rows = self.rows
        if isinstance(index, slice):
            gaps = self.gaps and self.gaps[index]
            if isinstance(rows, Records):
                fields = {name: items[index] for name, items in rows.fields.items()}
                return Stack(
                    Records(fields, (len(range(len(self))[index]),), rows.traits), gaps, self.fillers
                )
            return Stack(rows.rearranged(lambda tensor: tensor[index]), gaps, self.fillers)
        at = range(len(self))[index]
        return next(iter(self[at : at + 1]))

    def __iter__(self) -> Iterator["Node | None"]:
        if self.gaps is None:
            return self._each_row()
        gaps = chain.from_iterable(batch.tolist() for batch in batches(self.gaps))
        return (
            self.fillers[gap - 1] if gap else row for row, gap in zip(self._each_row(), gaps, strict=True)
        )

    def stored(self) -> list["Node"]:
        return [self.rows, *(filler for filler in self.fillers if filler is not None)]

    def changed(self, change_rows: Restate, change: Restate) -> "Stack | None":
        rows = change_rows(self.rows)
        if not isinstance(rows, Dense | Records) or rows.shape[:1] != (len(self),):
            return None
        return Stack(rows, self.gaps, tuple(f and change(f) for f in self.fillers) if self.gaps else (None,))

    def without_holes(self) -> "Stack":
        return replace(self, fillers=tuple(filler or UNSET for filler in self.fillers))

    def _each_row(self) -> Iterator["Node | None"]:
        rows = self.rows
        if isinstance(rows, Records):
            return map(
                rows.record, zip(*rows.fields.values(), strict=True) if rows.fields else repeat((), len(self))
            )
        if isinstance(rows, Texts) and len(rows.shape) == 1:
            texts = chain.from_iterable(strings.tolist() for strings in rows.batches())
            return (None if text is None else Text((text,)) for text in texts)
        if isinstance(rows, Tensor) and are_numbers(rows):
            return map(Scalar, chain.from_iterable(batch.tolist() for batch in batches(rows)))
        return (rows.rearranged(_Row(index)) for index in range(len(self)))


def numbers(system: str, values: Tensor) -> Stack:
    """A vector as a list of bare numbers."""
    return Stack(replace(values, traits=Traits(Class(system, "number", builtin=True))))


def are_numbers(rows: "Node") -> bool:
    """Whether these rows of a `Stack` stand for bare numbers, and not for arrays."""
    cls = rows.traits.cls
    return bool(cls and cls.builtin and cls.name == "number") and isinstance(rows, Tensor) and rows.ndim == 1


class _Row(int):
    """The move that takes one row of a tensor."""

    def __call__(self, tensor: Tensor) -> Tensor:
        shape, strides, offset = tensor.view
        return Tensor(tensor.storage, View(shape[1:], strides[1:], offset + self * strides[0]))


# A list, or `Packed` items. None is a hole, which keeps the numbers after it.
Items: TypeAlias = Listed["Node | None"]
Leaf: TypeAlias = Tensor | Sparse | Texts | Times | Categories | Text | Scalar | Opaque | Unreadable | Link
Container: TypeAlias = Record | Sequence | Records | Table
Node: TypeAlias = Leaf | Container
AnyNode = TypeVar("AnyNode", bound=Node)

MAX_FILLERS = 255  # A gap is one byte.
UNSET = Tensor.of(np.empty((0, 0)))  # what a cell or field holds until something is put there
NULL = "None"  # the kind of an `Opaque` that stands for no value at all


def with_traits(node: AnyNode, traits: Traits) -> AnyNode:
    return node if node.traits is traits else replace(node, traits=traits)


def items_of(node: Sequence | Records) -> Items:
    return node.items if isinstance(node, Sequence) else Stack(replace(node, shape=(node.size,)))


@immutable
class Contents:
    """What a reader gives. A root that is a leaf has no name of its own."""

    root: Node
    variant: str = ""
    notes: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)  # notes on what was skipped, which --strict refuses


def stray_bytes(count: int) -> list[str]:
    """The note on a file that goes on after its data."""
    return [f"ignored {counted(count, 'stray byte')} after the data"] if count else []
