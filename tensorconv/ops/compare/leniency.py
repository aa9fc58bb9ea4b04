"""Which nodes of different kinds stand for the same, since a format does not tell them apart."""

import math
from collections.abc import Set
from dataclasses import replace

import numpy as np

from tensorconv.core.nodes import times
from tensorconv.core.nodes.arrays import Dense, Texts, Times, Unit, is_vector
from tensorconv.core.nodes.columns import as_texts, as_vector
from tensorconv.core.nodes.kinds import shape_of
from tensorconv.core.nodes.strings import Strings
from tensorconv.core.nodes.tree import (
    BareKey,
    Node,
    Record,
    Records,
    Scalar,
    Sequence,
    Stack,
    Table,
    Text,
    items_of,
)
from tensorconv.core.nodes.walking import children, variables
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.ops.transform.complex_parts import part_of
from tensorconv.registry.holds import Keeps

_WORDS = {"": "nan", "na": "nan", "true": "1", "false": "0"}


def of_one_kind(a: Node, b: Node, keeps: Set[Keeps]) -> tuple[Node, Node]:
    """The two restated as one kind of node, or else as they are."""
    if Keeps.KINDS not in keeps and _is_empty(a) and _is_empty(b):
        return Record({}), Record({})
    if isinstance(a, Sequence) and isinstance(b, Sequence) and a.shape != b.shape:
        a, b = _without_last_holes(a), _without_last_holes(b)
    if type(a) is type(b) and (Keeps.KINDS in keeps or not isinstance(a, Sequence | Records)):
        return a, b
    if found := _like(a, b, keeps):
        return found
    return found[::-1] if (found := _like(b, a, keeps)) else (a, b)


def _without_last_holes(node: Sequence) -> Sequence:
    """A Lua list ends at its last item."""
    if len(node.shape) != 1 or isinstance(node.items, Stack):
        return node
    count = max((number for number, item in enumerate(node.items, 1) if item is not None), default=0)
    return Sequence(node.items[:count], (count,), node.traits)


def _like(a: Node, b: Node, keeps: Set[Keeps]) -> tuple[Node, Node] | None:
    if isinstance(a, Texts) and not a.traits.cls:  # Only a class sets an array of strings apart from a list.
        if isinstance(b, Text) and b.is_string and a.size == 1:
            return a, Texts.of(Strings.of(b.rows), a.shape)
        if isinstance(b, Sequence) and (
            texts := as_texts(b) or (not b.items and Texts.of(Strings.of([]), b.shape))
        ):
            return a, texts
    if isinstance(a, Sequence) and isinstance(b, Record) and b.fields and len(a.shape) == 1:
        # a list with holes, or a table whose keys happen to be 1, 2, 3, ...
        is_numbered = None in a.items or all(isinstance(key, BareKey) for key in b.fields)
        return (Record(dict(children(a))), b) if is_numbered else None
    if Keeps.TYPES not in keeps:
        if isinstance(a, Scalar) and not isinstance(b, Scalar):
            return of_one_kind(Tensor.of(np.array(a.value)), b, keeps)
        if isinstance(a, Text) and a.is_string and isinstance(b, Dense):
            return of_one_kind(Texts.of(Strings.of(a.rows), ()), b, keeps)
        if isinstance(a, Texts) and isinstance(b, Times) and (moments := _moments(a, b)):
            return moments, b
        if isinstance(a, Texts) and isinstance(b, Tensor) and is_nothing(a):
            return Tensor.of(np.full(a.shape, np.nan)), b
        if (
            isinstance(a, Record | Table)
            and isinstance(b, Tensor)
            and list(parts := variables(a)) == ["real", "imag"]
        ):
            return Record(parts), Record({part: part_of(b, part) for part in parts})
        if isinstance(a, Times) and isinstance(b, Tensor) and is_nothing(b):
            return times.seconds(a), b
    if Keeps.KINDS not in keeps and isinstance(a, Sequence | Records):
        return _as_lists(a, b)
    return None


def _as_lists(a: Sequence | Records, b: Node) -> tuple[Node, Node] | None:
    if type(a) is type(b) and a.shape == shape_of(b):
        return a, b
    left = _nested(a)
    if isinstance(b, Sequence | Records):
        right = _nested(b)
    elif isinstance(b, Dense) and len(left.items) == (b.size if is_vector(b.shape) else b.shape[0]):
        right = Sequence.of(Stack(as_vector(b) if is_vector(b.shape) else b))
    else:
        right = Sequence.of([b])
    return left, right


def _nested(node: Sequence | Records) -> Sequence:
    """A list of the rows, each a list in turn."""
    items, rows = items_of(node), node.shape[0] if node.shape else 1
    if is_vector(node.shape):
        return Sequence(items, (len(items),))
    return Sequence.of([Sequence(items[row::rows], node.shape[1:]) for row in range(rows)])


def _is_empty(node: Node) -> bool:
    shape = shape_of(node)
    return shape is not None and not isinstance(node, Text) and not math.prod(shape)


def is_nothing(node: Node | None) -> bool:
    """Whether it is what a format without holes has for one: something empty, NaN or a missing string."""
    if node is None or _is_empty(node):
        return True
    if isinstance(node, Tensor):
        return node.dtype.kind == "f" and bool(np.isnan(node.values()).all())
    if isinstance(node, Texts):
        return bool((node.lengths.values() < 0).all())
    return isinstance(node, Scalar) and math.isnan(node.value)


def as_numbers(node: Node, like: Node) -> Node:
    """Strings as the numbers that they spell, if `like` is an array of numbers."""
    if not (isinstance(node, Texts) and isinstance(like, Tensor)):
        return node
    words = [_WORDS.get(word.lower(), word) for word in _words(node)]
    try:
        return Tensor.of(
            np.array(words).astype(like.dtype if like.dtype.kind in "iu" else float).reshape(node.shape)
        )
    except (ValueError, OverflowError):
        return node


def _moments(texts: Texts, like: Times) -> Times | None:
    """Strings as the times that they spell."""
    words = ["" if word == "nan" else word for word in _words(texts)]
    if like.zone:
        return like if _words(times.spelled(like)) == words else None
    unit: Unit = "ns" if like.unit == "ns" else "us"
    try:
        counts = np.array(words, f"M8[{unit}]").view(np.int64).reshape(texts.shape)
    except (ValueError, OverflowError):
        return None
    return replace(like, counts=Tensor.of(counts), unit=unit)


def _words(texts: Texts) -> list[str]:
    return [(text or "").strip() for text in texts.strings().tolist()]
