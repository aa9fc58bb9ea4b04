"""The one way in which the front ends read the tree: MATLAB's values, with their types checked."""

import math
from collections.abc import Collection, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import assert_never

import numpy as np

from tensorconv.core.tensors.copy import reshaped, to_array
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import Array, Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    Categories,
    Container,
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
    children,
    is_empty,
    is_numbered,
    is_struct_array,
    is_table,
    joined,
    stored_nodes,
)
from tensorconv.core.wording import spell_shape
from tensorconv.nn.shapes import UnsupportedError

_MAX_SIZE = 2**31 - 1


@dataclass(frozen=True)
class Stored:
    """An item of the file. One that is missing is like one that is empty: it is false, and has nothing in it."""

    path: str
    node: Node | None
    key: str = ""  # what a message calls it

    def __bool__(self) -> bool:
        node = self.node
        if isinstance(node, Container):
            return not is_empty(node)
        if isinstance(node, Tensor | Sparse | Texts | Categories):
            return 0 not in node.shape
        return any(node.rows) if isinstance(node, Text) else node is not None

    def __getitem__(self, field: str) -> "Stored":
        """Of a struct or an object, or a column of a table."""
        key = self.key if field == "Value" else field  # Users know a learnable by the name of its struct.
        return _unwrapped(Stored(joined(self.path, field), self._fields.get(field), key))

    @property
    def _fields(self) -> Mapping[str, Node]:
        node = self.node
        return node.fields if isinstance(node, Record) else node.columns if is_table(node) else {}

    @property
    def record(self) -> Record:
        assert isinstance(self.node, Record)
        return self.node

    @property
    def class_name(self) -> str:
        return self.node.class_name if isinstance(self.node, Record) else ""

    @property
    def content(self) -> "Stored":
        """An object that saves itself has all that it holds in one property."""
        return self["any"] or self

    @property
    def array(self) -> Tensor | None:
        """Of any type, if it is not empty."""
        node = self.node.dense() if isinstance(self.node, Sparse) else self.node
        return node if isinstance(node, Tensor) and self else None

    def keys(self) -> Set[str]:
        return self._fields.keys()

    def forms(self) -> Iterator[tuple[str, Set[str]]]:
        """The class and the fields of the structs at any depth. Those that are held as one column count once."""
        for node in stored_nodes(self.node) if self.node else ():
            if isinstance(node, Record) or is_struct_array(node):
                names = node.names if isinstance(node, Record) else node.columns
                yield node.traits.cls.name if node.traits.cls else "", set(names)

    def items(self) -> list["Stored"]:
        """Of a cell array or struct array, in column-major order. Anything else is its own one item."""
        if not is_numbered(self.node):
            return [self] if self else []
        found = dict(children(self.node))
        keys = map(str, range(1, math.prod(self.node.shape) + 1))
        return [_unwrapped(Stored(joined(self.path, key), found.get(key), self.key)) for key in keys]

    def item(self, index: int) -> "Stored":
        return next(iter(self.items()[index:]), Stored(self.path, None, self.key))

    def inside(self) -> list["Stored"]:
        """Its fields or its items."""
        return self.items() if is_numbered(self.node) else [self[key] for key in self._fields]

    def arrays(self) -> Iterator["Stored"]:
        """Those of several numbers, at any depth."""
        if self.array and self.array.size > 1:
            yield self
        for inner in self.inside():
            yield from inner.arrays()

    def texts(self) -> list[str]:
        match self.node:
            case Text(rows):
                return list(rows)
            case Texts() as texts:
                return [text or "" for text in texts.strings().tolist()]
            case Categories(codes, labels):
                return [labels.get(code, "") for code in to_array(codes).ravel().tolist()]
            case Sequence():
                return [item.text() for item in self.items()]
            case Tensor() | Sparse() | Times() | Scalar() | Record() | Table():
                return []
            case Missing() | Opaque() | Unreadable() | Link() | None:
                return []
            case _:
                assert_never(self.node)

    def text(self) -> str:
        return next(iter(self.texts()), "")

    def choice(self, known: Collection[str], default: str = "") -> str:
        word = self.text() if self else default
        if word not in known:
            raise self.refused(f"is '{word}'")
        return word

    def tensor(self, shape: Shape | None = None) -> Tensor:
        """Under another `shape`, its elements keep their column-major order."""
        node = Tensor.of(np.array([[self.node.value]])) if isinstance(self.node, Scalar) else self.array
        if not self:
            raise self.refused("is empty, as before training")
        if not node or node.dtype.kind == "c":
            raise self.refused("is not a real array")
        if shape is None:
            return node
        if node.size != math.prod(shape):
            raise self.refused(f"is {spell_shape(node.shape)}, not {spell_shape(shape)}")
        return reshaped(node, shape, "F")

    def with_rank(self, rank: int) -> Tensor:
        """MATLAB drops the last axes if their length is 1."""
        tensor = self.tensor()
        if math.prod(tensor.shape[rank:]) > 1:
            raise self.refused(f"has more than {rank} axes")
        return self.tensor(tensor.with_rank(rank).shape[:rank])

    def values(self, count: int | None = None) -> Array:
        """As a vector of doubles."""
        tensor = self.tensor(None if count is None else (count,))
        return to_array(tensor.reversed()).ravel().astype(np.float64)

    def number(self, default: float | None = None) -> float:
        return float(self.values(1)[0]) if self or default is None else default

    def integers(self, count: int | None = None, default: int | None = None, least: int = 1) -> Shape:
        """One number stands for `count` equal ones."""
        numbers = self.values() if self or default is None else np.array([default])
        if count and numbers.size not in (1, count):
            raise self.refused(f"has {numbers.size} numbers, not {count}")
        if not all(least <= number <= _MAX_SIZE and number == int(number) for number in numbers):
            raise self.refused("is impossible")
        return tuple(map(int, np.resize(numbers, count or numbers.size)))

    def integer(self, default: int | None = None, least: int = 1) -> int:
        return self.integers(1, default, least)[0]

    def margins(self, rank: int) -> list[tuple[int, int]]:
        """Before and after each axis, from one number for all sides, one for each axis or one for each side."""
        if self.array and self.array.size == rank:
            return [(margin, margin) for margin in self.integers(least=0)]
        sides = self.integers(2 * rank, default=0, least=0)
        return list(zip(sides[::2], sides[1::2], strict=True))

    def refused(self, complaint: str) -> UnsupportedError:
        return UnsupportedError(f"its {self.key} {complaint}")


def _unwrapped(item: Stored) -> Stored:
    """An array that was saved from a GPU is the last of the cells in its object."""
    return next(reversed(item["any"].items()), item) if item.class_name == "gpuArray" else item
