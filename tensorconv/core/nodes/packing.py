"""Finding that the items of a list are alike, and holding them as one stack."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from tensorconv.core.files.scratch import collect
from tensorconv.core.nodes.arrays import Categories, Dense, Texts, Times
from tensorconv.core.nodes.strings import Strings
from tensorconv.core.nodes.traits import PLAIN
from tensorconv.core.nodes.tree import (
    MAX_FILLERS,
    Items,
    Node,
    Record,
    Records,
    Scalar,
    Stack,
    Text,
)
from tensorconv.core.running.scope import remembered
from tensorconv.core.tensors.copy import byte_blocks
from tensorconv.core.tensors.storage import SourceStorage, Storage
from tensorconv.core.tensors.tensor import Tensor


def packed(items: Items) -> Stack | None:
    """The items as a stack, if all but the holes and the empty ones are alike. Numbers stay unread."""
    if isinstance(items, Stack):
        return items
    fillers: dict[object, tuple[int, Node | None]] = {}
    gaps, filled = np.zeros(len(items), np.uint8), list[Any]()
    for index, item in enumerate(items):
        if (kind := _filler_kind(item)) is None:
            filled.append(item)
        elif kind in fillers or len(fillers) < MAX_FILLERS:
            gaps[index] = fillers.setdefault(kind, (len(fillers) + 1, item))[0]
        else:
            return None
    if (
        not filled
        or any(_likeness(a) != _likeness(b) for a, b in pairwise(filled))
        or not _likeness(filled[0])
    ):
        return None
    # A gap repeats a row, so that it needs no value of its own.
    rows = _stacked([filled[at] for at in (np.cumsum(gaps == 0) - 1).clip(0).tolist()] if fillers else filled)
    return (
        Stack(rows, Tensor.of(gaps), tuple(item for _, item in fillers.values())) if fillers else Stack(rows)
    )


def _filler_kind(item: Node | None) -> object:
    if isinstance(item, Tensor) and not item.size and item.traits is PLAIN:
        return item.shape, item.dtype
    if isinstance(item, Text) and item.empty_shape and item.traits is PLAIN:
        return item.empty_shape
    return "hole" if item is None else None


def _likeness(item: Node) -> object:
    """Equal for items that can be rows of one array, and None for one that cannot."""
    traits = item.traits
    if traits.identity is not None or traits.attributes or traits.native is not None:
        return None
    match item:
        case Tensor():
            return item.shape, item.dtype, traits.cls
        case Texts():
            return Texts, item.shape, traits.cls
        case Times():
            return item.shape, item.counts.dtype, item.unit, item.is_duration, item.zone, traits.cls
        case Categories():
            return item.shape, item.codes.dtype, list(item.labels.items()), item.is_ordered, traits.cls
        case Scalar():
            return isinstance(item.value, bool), Scalar
        case Text():
            return Text if item.is_string and not traits.cls else None
        case Record():
            return frozenset(item.fields), traits.cls
    return None


def _stacked(items: list[Any]) -> Dense | Records:
    first, count = items[0], len(items)
    match first:
        case Tensor():
            return replace(stacked_tensors(items), traits=first.traits)
        case Texts():
            texts = Texts.deferred(lambda: (item.strings() for item in items), (count, *first.shape))
            return replace(texts, traits=first.traits)
        case Times():
            return replace(first, counts=stacked_tensors([item.counts for item in items]))
        case Categories():
            return replace(first, codes=stacked_tensors([item.codes for item in items]))
        case Scalar():
            return Tensor.of(
                np.array([item.value for item in items], bool if isinstance(first.value, bool) else float)
            )
        case Text():
            return Texts.of(Strings.of(item.rows[0] for item in items))
    return Records(
        {name: [item.fields[name] for item in items] for name in first.fields}, (count,), first.traits
    )


def stacked_tensors(tensors: list[Tensor]) -> Tensor:
    dtype = tensors[0].dtype

    def load() -> Storage:
        blocks = (block for tensor in tensors for block in byte_blocks(tensor))
        return SourceStorage(collect(blocks), 0, dtype.newbyteorder("<"))

    return Tensor.deferred(remembered(load), dtype, (len(tensors), *tensors[0].shape))
