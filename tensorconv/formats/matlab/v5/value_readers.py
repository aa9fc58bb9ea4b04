"""Numbers and text of many matrices at once, checked and gathered from a block in a few indexing steps."""

import math
from collections.abc import Sequence as Listed
from typing import NamedTuple, Protocol

import numpy as np

from tensorconv.core.strings import Strings
from tensorconv.core.tensors.casting import always_fits
from tensorconv.core.tensors.rows import GrowingArray, Rows
from tensorconv.core.tensors.storage import Array, DType, View
from tensorconv.core.tensors.tensor import Tensor, dense_strides
from tensorconv.core.tree import DenseColumn, Each, Items, RaggedColumn, Texts, groups_of, rows_of
from tensorconv.formats.matlab import model, utf16
from tensorconv.formats.matlab.v5 import elements
from tensorconv.formats.matlab.v5.blocks import Block, require
from tensorconv.formats.matlab.v5.elements import BOOL, Head


class Matrices(NamedTuple):
    """Nameless matrices of one class and rank in a block."""

    block: Block
    numbers: Array
    shapes: Array
    bodies: Array  # where each goes on after its head

    @property
    def ends(self) -> Array:
        return np.asarray(self.block.ends[self.numbers])

    def only(self, rows: Array) -> "Matrices":
        return Matrices(self.block, self.numbers[rows], self.shapes[rows], self.bodies[rows])


class KindReader(Protocol):
    def add(self, matrices: Matrices) -> None:
        """If one does not fit, none is added."""

    def items(self) -> Items: ...


class Shapes:
    """Of all the matrices of a kind. While they are equal, they take no room."""

    def __init__(self) -> None:
        self._pieces: list[Array] = []

    def add(self, shapes: Array) -> None:
        self._pieces.append(
            np.broadcast_to(shapes[0].copy(), shapes.shape) if (shapes == shapes[0]).all() else shapes
        )

    def only(self) -> tuple[int, ...] | None:
        """Their number and their one shape, if they have one."""
        first = self._pieces[0][0]
        is_one = all(not piece.strides[0] and (piece[0] == first).all() for piece in self._pieces)
        return (sum(map(len, self._pieces)), *first.tolist()) if is_one else None

    def ragged(self, each: Each, elements: Items) -> RaggedColumn:
        return RaggedColumn.of(each, np.concatenate(self._pieces), elements)


class ArrayReader:
    """Arrays of one class, whatever types they are stored in."""

    def __init__(self, head: Head) -> None:
        require(not (head.class_type is BOOL and head.part_count == 2))
        self._values = GrowingArray(model.value_type(head.class_type, head.part_count == 2))
        self._shapes = Shapes()

    def add(self, matrices: Matrices) -> None:
        block, sizes, dtype = matrices.block, matrices.shapes.prod(axis=1), self._values.dtype
        require(
            sizes.max() <= len(block.data)
            and sizes.sum() * dtype.itemsize <= model.MAX_ROW_BYTES * len(sizes)
        )
        values = np.empty(sizes.sum(), dtype)
        ends, last = matrices.bodies, matrices.ends
        for part in (values.real, values.imag) if dtype.kind == "c" else (values,):
            kinds, starts, lengths, ends = block.elements(ends)
            require(ends <= last)
            for kind, chosen in (groups := _groups(kinds)):
                stored = _stored_type(kind, part.dtype)
                require(lengths[chosen] == sizes[chosen] * stored.itemsize)
                places = np.repeat(kinds == kind, sizes) if len(groups) > 1 else slice(None)
                with np.errstate(invalid="ignore"):  # A signalling NaN stays a NaN.
                    part[places] = _runs_of(block, starts[chosen], lengths[chosen]).view(stored)
        require(ends == last)
        self._values.append(values)
        self._shapes.add(matrices.shapes)

    def items(self) -> Items:
        values = self._values.tensor()
        if not (whole := self._shapes.only()):
            return self._shapes.ragged(Each.ARRAY, DenseColumn(values))
        return DenseColumn(
            Tensor(values.storage, View(whole, (math.prod(whole[1:]), *dense_strides(whole[1:], "F"))))
        )


def _runs_of(block: Block, starts: Array, lengths: Array) -> Array:
    if lengths[0] and (lengths == lengths[0]).all():
        return block.gather(starts, int(lengths[0])).ravel()
    return Strings.gathered(block.data, starts, lengths).data


class StringReader:
    """Rows of characters, of any lengths."""

    def __init__(self) -> None:
        self._starts, self._lengths, self._data = map(GrowingArray, ("i8", "i4", "u1"))

    def add(self, matrices: Matrices) -> None:
        block, shapes = matrices.block, matrices.shapes
        require(shapes.shape[1] == 2 and np.all(shapes[:, 0] == (shapes[:, 1] > 0)))
        kinds, starts, lengths, ends = block.elements(matrices.bodies)
        require(ends == matrices.ends)
        groups = []
        for kind, chosen in _groups(kinds):
            strings = Strings.gathered(block.data, starts[chosen], lengths[chosen])
            width, columns = elements.UNIT_BYTES.get(kind, 4), shapes[chosen, 1]
            is_utf8 = kind == elements.UTF8
            require((lengths[chosen] > 0) == (columns > 0) if is_utf8 else lengths[chosen] == width * columns)
            require(width <= 2)
            groups.append((chosen, strings if is_utf8 else _from_utf16(strings, width)))
        for chosen, strings in groups:
            starts[chosen], lengths[chosen] = self._data.count + strings.offsets[:-1], strings.lengths
            self._data.append(strings.data)
        self._starts.append(starts)
        self._lengths.append(lengths)

    def items(self) -> Items:
        return rows_of(Texts(self._starts.tensor(), self._lengths.tensor(), self._data.tensor().storage))


def _stored_type(kind: int, class_type: DType) -> DType:
    require(kind in elements.STORED_TYPES)
    require(class_type == BOOL or always_fits(elements.STORED_TYPES[kind], class_type))
    return elements.little_endian(elements.STORED_TYPES[kind])


def _groups(kinds: Array) -> Listed[tuple[int, Rows]]:
    return [(int(kinds[0]), slice(None))] if (kinds == kinds[0]).all() else groups_of(kinds)


def _from_utf16(strings: Strings, width: int) -> Strings:
    """UTF-8, from code units of `width` bytes. Half a pair would not come back from a column as it went in."""
    units = strings.data.view(f"<u{width}").astype("<u2", copy=False)
    decoded = utf16.decoded(units, strings.lengths // width)
    require(decoded.is_unicode())
    return decoded
