"""Many values of a pickle as a column, whose items are the nodes that the builder would give one by one."""

from collections.abc import Sequence as Listed
from itertools import chain
from operator import itemgetter
from types import NoneType
from typing import TYPE_CHECKING

import numpy as np

from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.thresholds import is_large
from tensorconv.core.tree import (
    DenseColumn,
    Each,
    Items,
    RaggedColumn,
    StructColumn,
    as_nested_lists,
    column_by_kind,
    nested_lists,
    rows_of,
)
from tensorconv.formats.containers.pickle.values import Dict, Value, text_of

if TYPE_CHECKING:
    from tensorconv.formats.containers.pickle.builder import Builder

MANY_VALUES = 100
NUMBERS = frozenset((bool, int, float))
STRINGS = frozenset((str, bytes))
NEVER_NUMBERS = STRINGS | {NoneType, list, tuple, Dict}  # A call may give one of NumPy's.
_KEY, _VALUE = itemgetter(0), itemgetter(1)


def vector(values: Listed[Value]) -> Tensor | None:
    """The values as an array, if they are numbers and one type holds them all exactly."""
    kinds = set(map(type, values))
    if kinds == {bool} or kinds == {float}:
        array = np.array(values)
    elif kinds == {int} and min(values) >= -(2**63) and max(values) < 2**63:
        array = np.array(values, np.int64)
    elif kinds == {int} and min(values) >= 0 and max(values) < 2**64:
        array = np.array(values, np.uint64)
    elif kinds == {int, float} and all(abs(value) <= 2**53 for value in values if type(value) is int):
        array = np.array(values, np.float64)
    else:
        return None
    return as_nested_lists(Tensor.of(array))


def column(values: Listed[Value], builder: "Builder") -> Items:
    types = set(map(type, values))
    if types <= STRINGS or (len(types) == 1 and types <= NUMBERS):
        return _alike(values, builder) or list(map(builder.node, values))
    shared = builder.tally.shared
    kinds = (None if id(value) in shared else _kind(value) for value in values)
    return column_by_kind(values, kinds, lambda alike: _alike(alike, builder), builder.node)


def _kind(value: Value) -> object:
    """Equal for values that may share a column."""
    if (own := type(value)) is Dict:
        keys = tuple(map(_KEY, value.pairs))
        return keys if STRINGS.issuperset(map(type, keys)) else None
    if own in (list, tuple):
        return frozenset(map(type, value)) or None
    return own if own in NUMBERS or own in NEVER_NUMBERS else None


def _alike(values: Listed[Value], builder: "Builder") -> Items | None:
    if not is_large(len(values), MANY_VALUES):
        return None
    first = values[0]
    if isinstance(first, str | bytes):
        texts = builder.texts(values)
        return rows_of(texts) if texts else None
    with builder.deeper():
        if isinstance(first, Dict):
            items = _records(values, builder)
        elif isinstance(first, list | tuple):
            items = _lists(values, builder)
        else:
            numbers = vector(values)
            items = DenseColumn(numbers[:], is_bare=True) if numbers else None
        builder.spend(len(items or ()))
    return items


def _records(dicts: Listed[Dict], builder: "Builder") -> Items | None:
    names = [text_of(key) or "" for key, _ in dicts[0].pairs]
    if len(set(names)) < len(names):
        return None
    builder.spend(0, text_bytes=len(dicts) * sum(map(len, names)))
    each = zip(names, zip(*(own.pairs for own in dicts), strict=True), strict=True)
    return StructColumn({name: column(list(map(_VALUE, pairs)), builder) for name, pairs in each}, len(dicts))


def _lists(lists: Listed[Listed[Value]], builder: "Builder") -> Items | None:
    """Each of them has values of the same types."""
    flat, sizes = list(chain.from_iterable(lists)), np.fromiter(map(len, lists), np.int64, len(lists))
    if NEVER_NUMBERS.intersection(map(type, lists[0])):
        return RaggedColumn.of(Each.LIST, sizes, column(flat, builder))
    if not (numbers := vector(flat)) or numbers.dtype == np.uint64:  # which only some of them may need
        return None
    builder.spend(len(flat))
    return nested_lists(DenseColumn(numbers), Tensor.of(sizes))
