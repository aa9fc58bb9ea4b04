"""Numbers and text of many matrices at once, checked and gathered from a block in a few indexing steps."""

import math
from typing import Protocol, TypeAlias

import numpy as np

from tensorconv.core.nodes.arrays import Texts
from tensorconv.core.nodes.strings import Strings
from tensorconv.core.nodes.tree import Items, Node, Records, Stack
from tensorconv.core.nodes.uneven import Uneven
from tensorconv.core.tensors.casting import always_fits
from tensorconv.core.tensors.storage import Array, DType, View
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.formats.matlab import model, utf16
from tensorconv.formats.matlab.v5 import elements
from tensorconv.formats.matlab.v5.blocks import Block, Pile
from tensorconv.formats.matlab.v5.elements import (
    BOOL,
    COLUMNS_WORD,
    FLAGS_WORD,
    NAME_WORD,
    ROWS_WORD,
    SHAPE_BYTES_WORD,
    USUAL_HEAD_BYTES,
    Head,
)

Fillers: TypeAlias = tuple[Node, ...]

_MAX_MEAN_BYTES = 2**10  # Larger arrays are better left in the file until they are wanted.
_FLAGS = 0xFF | elements.LOGICAL_FLAG | elements.COMPLEX_FLAG
_BATCH = 2**10


class UnlikeError(Exception):
    """The items cannot be the rows of one array."""


def require(condition: Array | np.bool_ | bool) -> None:
    if not np.all(condition):
        raise UnlikeError


class Rows(Protocol):
    """Matrices of one kind."""

    row_bytes: int  # that each takes, even a gap

    def add(self, block: Block, matrices: Array, heads: Array, filled: Array | slice, count: int) -> None:
        """Append `count` rows: the `matrices` at the places `filled`, and gaps. If one does not fit, none is added."""

    def items(self, gaps: Array, fillers: Fillers) -> Items: ...


class LikeArrays:
    """Arrays of one class and shape, whatever types they are stored in."""

    def __init__(self, head: Head, prefix: bytes) -> None:
        self._head = head
        self._prefix = prefix
        self._size = math.prod(head.view.shape)
        self._pile = Pile(model.value_type(head.class_type, head.part_count == 2))
        self.row_bytes = self._size * self._pile.dtype.itemsize
        require(
            0 < self.row_bytes <= model.MAX_ROW_BYTES
            and not (head.class_type is BOOL and head.part_count == 2)
        )

    def add(self, block: Block, matrices: Array, heads: Array, filled: Array | slice, count: int) -> None:
        values = np.empty((len(matrices), self._size), self._pile.dtype)
        ends = bodies(block, matrices, self._prefix)
        for part in (values.real, values.imag) if self._head.part_count == 2 else (values,):
            kinds, starts, lengths, ends = block.elements(ends)
            require(ends <= block.ends[matrices])
            for kind, chosen in _groups(kinds):
                stored = _stored_type(kind, part.dtype)
                require(lengths[chosen] == self._size * stored.itemsize)
                with np.errstate(invalid="ignore"):  # A signalling NaN stays a NaN.
                    part[chosen] = block.gather(starts[chosen], self._size * stored.itemsize).view(stored)
        require(ends == block.ends[matrices])
        self._pile.append(spread(values, filled, count, 0))

    def items(self, gaps: Array, fillers: Fillers) -> Items:
        shape, strides, _ = self._head.view
        rows = Tensor(self._pile.storage(), View((len(gaps), *shape), (self._size, *strides)))
        return stack_of(rows, gaps, fillers)

    def uneven(self, gaps: Array) -> "UnevenArrays":
        """The same arrays, for others of any shape to follow."""
        uneven = UnevenArrays(self._head)
        rows = Tensor.dense(self._pile.storage(), (len(gaps), self._size))
        for start in range(0, len(gaps), _BATCH):
            filled = gaps[start : start + _BATCH] == 0
            values = rows[start : start + _BATCH, :].values()[filled]
            uneven.append(values, np.outer(filled, self._head.view.shape))
        return uneven


class UnevenArrays:
    """Real matrices of one class."""

    row_bytes = 16

    def __init__(self, head: Head) -> None:
        # References to objects are uint32, and are looked for item by item.
        require(head.part_count == 1 and len(head.view.shape) == 2 and head.class_type != np.uint32)
        self._pile = Pile(head.class_type)
        self._flags = elements.number_codes(head.class_type)[0]
        self._shapes: list[Array] = []

    def add(self, block: Block, matrices: Array, heads: Array, filled: Array | slice, count: int) -> None:
        shapes = usual_shapes(heads, self._flags)
        kinds, starts, lengths, ends = block.elements(block.starts[matrices] + USUAL_HEAD_BYTES)
        require(ends == block.ends[matrices])
        require(lengths.sum() <= _MAX_MEAN_BYTES * len(matrices))
        sizes, groups = shapes[:, 0] * shapes[:, 1], _groups(kinds)
        for kind, chosen in groups:
            require(lengths[chosen] == sizes[chosen] * _stored_type(kind, self._pile.dtype).itemsize)
        values = np.empty(sizes.sum(), self._pile.dtype)
        for kind, chosen in groups:
            data = Strings.gathered(block.data, starts[chosen], lengths[chosen]).data
            places = np.repeat(kinds == kind, sizes) if len(groups) > 1 else slice(None)
            with np.errstate(invalid="ignore"):
                values[places] = data.view(_stored_type(kind, values.dtype))
        self.append(values, spread(shapes, filled, count, 0))

    def append(self, values: Array, shapes: Array) -> None:
        self._pile.append(values)
        self._shapes.append(shapes)

    def items(self, gaps: Array, fillers: Fillers) -> Items:
        shapes, offsets = shapes_and_offsets(self._shapes)
        return Uneven(Tensor.dense(self._pile.storage(), (int(offsets[-1]),)), offsets, shapes, gaps, fillers)


class CharRows:
    """Rows of characters, of any lengths."""

    row_bytes = 16

    def __init__(self) -> None:
        self._starts, self._lengths = Pile(np.dtype(np.int64)), Pile(np.dtype(np.int32))
        self._data = Pile(np.dtype(np.uint8))

    def add(self, block: Block, matrices: Array, heads: Array, filled: Array | slice, count: int) -> None:
        require(usual_shapes(heads, elements.CHAR)[:, 0] <= 1)
        kinds, starts, lengths, ends = block.elements(block.starts[matrices] + USUAL_HEAD_BYTES)
        require(ends == block.ends[matrices])
        groups = []
        for kind, chosen in _groups(kinds):
            strings = Strings.gathered(block.data, starts[chosen], lengths[chosen])
            width, columns = elements.UNIT_BYTES.get(kind, 4), heads[:, COLUMNS_WORD][chosen]
            is_utf8 = kind == elements.UTF8
            require((lengths[chosen] > 0) == (columns > 0) if is_utf8 else lengths[chosen] == width * columns)
            require(width <= 2)
            groups.append((chosen, strings if is_utf8 else _from_utf16(strings, width)))
        for chosen, strings in groups:
            starts[chosen], lengths[chosen] = self._data.size + strings.offsets[:-1], strings.lengths
            self._data.append(strings.data)
        self._starts.append(spread(starts, filled, count, 0))
        self._lengths.append(spread(lengths, filled, count, 0))

    def items(self, gaps: Array, fillers: Fillers) -> Items:
        starts, lengths = (Tensor.dense(pile.storage(), gaps.shape) for pile in (self._starts, self._lengths))
        return stack_of(Texts(starts, lengths, self._data.storage()), gaps, fillers)


def stack_of(rows: Tensor | Texts | Records, gaps: Array, fillers: Fillers) -> Stack:
    return Stack(rows, Tensor.of(gaps), fillers) if gaps.any() else Stack(rows)


def usual_shapes(heads: Array, flags: int) -> Array:
    """The shapes of nameless matrices of two axes, which must all have these flags."""
    require((heads[:, FLAGS_WORD] & _FLAGS == flags) & (heads[:, SHAPE_BYTES_WORD] == 8))
    require(heads[:, SHAPE_BYTES_WORD - 1] == elements.INT32)
    require((heads[:, NAME_WORD] == elements.INT8) & (heads[:, NAME_WORD + 1] == 0))
    shapes = heads[:, ROWS_WORD : COLUMNS_WORD + 1]
    require(shapes < 2**24)
    return shapes.astype(np.int64)


def shapes_and_offsets(pieces: list[Array]) -> tuple[Array, Array]:
    shapes = np.concatenate(pieces)
    return shapes, np.concatenate([[0], np.cumsum(shapes[:, 0] * shapes[:, 1])])


def _stored_type(kind: int, class_type: DType) -> DType:
    require(kind in elements.STORED_TYPES)
    require(class_type == BOOL or always_fits(elements.STORED_TYPES[kind], class_type))
    return elements.little_endian(elements.STORED_TYPES[kind])


def bodies(block: Block, matrices: Array, prefix: bytes) -> Array:
    """Where the matrices go on after `prefix`, which must follow the tag of each."""
    starts = block.starts[matrices] + 8
    require(starts + len(prefix) <= block.ends[matrices])
    require(block.gather(starts, len(prefix)).tobytes() == prefix * len(starts))
    return np.asarray(starts + len(prefix))


def _groups(kinds: Array) -> list[tuple[int, Array | slice]]:
    """Each type that occurs, and where."""
    if len(kinds) and np.all(kinds == kinds[0]):
        return [(int(kinds[0]), slice(None))]
    return [(kind, np.flatnonzero(kinds == kind)) for kind in np.flatnonzero(np.bincount(kinds)).tolist()]


def spread(values: Array, filled: Array | slice, count: int, blank: int) -> Array:
    if len(values) == count:
        return values
    spread = np.full((count, *values.shape[1:]), blank, values.dtype)
    spread[filled] = values
    return spread


def _from_utf16(strings: Strings, width: int) -> Strings:
    """UTF-8, from code units of `width` bytes. Half a pair would not come back from a stack as it went in."""
    units = strings.data.view(f"<u{width}").astype("<u2", copy=False)
    decoded = utf16.decoded(units, strings.lengths // width)
    require(decoded.is_unicode())
    return decoded
