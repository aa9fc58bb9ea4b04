"""The nodes of a tree. Every node has `traits`.

Code that treats each kind of node in its own way uses a `match` that ends in `assert_never`, so that mypy finds
each place that a new kind concerns.
"""

import math
from collections.abc import Iterable
from collections.abc import Sequence as Listed
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import TypeAlias, TypeGuard, TypeVar, cast

import numpy as np

from tensorconv.core.immutable import immutable
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import PLAIN, Traits
from tensorconv.core.tree.arrays import Categories, Texts, Times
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
class Missing:
    """What JSON and Parquet call null, and Python None. It is not NaN, not `[]` and not an empty string."""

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


@dataclass
class Keyed:
    """Many fields, as their names and one column. Each becomes a node only once some are asked for by name."""

    names: list[str]
    items: "Items"

    @cached_property
    def fields(self) -> dict[str, "Node"]:
        return dict(zip(self.names, cast("Iterable[Node]", self.items), strict=True))


@immutable
class Record:
    """A struct, a group, a map, a Lua table or an object."""

    __match_args__ = ("fields",)
    held: dict[str, "Node"] | Keyed
    traits: Traits = PLAIN

    @property
    def fields(self) -> dict[str, "Node"]:
        return self.held.fields if isinstance(self.held, Keyed) else self.held

    @property
    def names(self) -> list[str]:
        return self.held.names if isinstance(self.held, Keyed) else list(self.held)

    @property
    def items(self) -> "Items":
        return self.held.items if isinstance(self.held, Keyed) else list(self.held.values())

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
        listed = items if isinstance(items, Listed) else list(items)
        return cls(listed, (len(listed),))


class TableKind(Enum):
    TABLE = auto()
    INDEXED = auto()  # a table whose first column names the rows, or gives their times
    STRUCT_ARRAY = auto()  # of any shape. Its items are named by record and then by field.


@immutable
class Table:
    """Named columns, each a node with a row for each record: an array, a list or a table.

    Those of a struct array are lists, in column-major order.
    """

    columns: dict[str, "Node"]
    shape: Shape
    kind: TableKind = TableKind.TABLE
    traits: Traits = PLAIN

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def has_index(self) -> bool:
        return self.kind is TableKind.INDEXED

    @property
    def is_struct_array(self) -> bool:
        return self.kind is TableKind.STRUCT_ARRAY

    def with_columns(self, columns: dict[str, "Node"]) -> "Table":
        """It keeps its index only if that is still among them."""
        lacks_index = self.has_index and next(iter(self.columns)) not in columns
        return Table(columns, self.shape, TableKind.TABLE if lacks_index else self.kind, self.traits)


def struct_array(fields: dict[str, "Items"], shape: Shape, traits: Traits = PLAIN) -> Table:
    columns: dict[str, Node] = {name: Sequence.of(items) for name, items in fields.items()}
    return Table(columns, shape, TableKind.STRUCT_ARRAY, traits)


def is_struct_array(node: object) -> TypeGuard[Table]:
    return isinstance(node, Table) and node.is_struct_array


def is_table(node: object) -> TypeGuard[Table]:
    """Whether it is a table proper, and no struct array."""
    return isinstance(node, Table) and not node.is_struct_array


def is_numbered(node: object) -> TypeGuard[Sequence | Table]:
    """Whether the items inside it go by number."""
    return isinstance(node, Sequence) or is_struct_array(node)


# A `Column`, or the items one by one. None is a hole: an item that was left out, whose number stays taken.
Items: TypeAlias = Listed["Node | None"]
Leaf: TypeAlias = (
    Tensor | Sparse | Texts | Times | Categories | Text | Scalar | Missing | Opaque | Unreadable | Link
)
Container: TypeAlias = Record | Sequence | Table
Node: TypeAlias = Leaf | Container
AnyNode = TypeVar("AnyNode", bound=Node)

MISSING = Missing()
UNSET = Tensor.of(np.empty((0, 0)))  # what a cell or field holds until something is put there
EMPTY_LIST = replace(UNSET, traits=Traits(nested_lists=True))  # whose source does not say of what


def with_traits(node: AnyNode, traits: Traits) -> AnyNode:
    return node if node.traits is traits else replace(node, traits=traits)


@immutable
class Contents:
    """What a reader gives. A root that is a leaf has no name of its own."""

    root: Node
    variant: str = ""
    notes: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)  # notes on what was skipped, which --strict refuses
    changes: list[str] = field(default_factory=list)  # on what was read with a loss, which it refuses too


def stray_bytes(count: int) -> list[str]:
    """The note on a file that goes on after its data."""
    return [f"ignored {counted(count, 'stray byte')} after the data"] if count else []
