"""Lazy arrays of text, times and categories.

Each is made of tensors of its own shape, so that whatever moves the axes of a tensor moves theirs too.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Literal, Self, TypeAlias, TypeVar

import numpy as np

from tensorconv.core.files.scratch import collect
from tensorconv.core.immutable import immutable
from tensorconv.core.running.parallel import parallel_map
from tensorconv.core.running.scope import remembered
from tensorconv.core.strings import Strings
from tensorconv.core.tensors.boxes import Box, boxes, contiguous_extents
from tensorconv.core.tensors.copy import as_bytes, map_blocks, reshaped
from tensorconv.core.tensors.storage import Array, DeferredStorage, Shape, SourceStorage, Storage, View
from tensorconv.core.tensors.tensor import Order, Tensor
from tensorconv.core.traits import PLAIN, Traits

Move: TypeAlias = Callable[[Tensor], Tensor]
Unit: TypeAlias = Literal["D", "s", "ms", "us", "ns"]

BATCH_ITEMS = 2**16
_BATCH_BYTES = 2**22  # of text
_MAX_SKIPPED_BYTES = 2**24
_BYTE, _LONG = np.dtype(np.uint8), np.dtype(np.int64)


def batches(tensor: Tensor) -> Iterator[Array]:
    """The values in C order, flat and in native byte order, `BATCH_ITEMS` at most at a time."""
    if 0 < tensor.size <= BATCH_ITEMS:
        yield np.ascontiguousarray(tensor.values(), tensor.dtype).ravel()
    elif tensor.size:
        tensor = tensor.opened()
        for box in boxes(tensor.shape, contiguous_extents(tensor.shape, BATCH_ITEMS)):
            yield np.ascontiguousarray(tensor[box].values(), tensor.dtype).ravel()


def has_nans(tensor: Tensor) -> bool:
    return tensor.dtype.kind in "fc" and any(map_blocks(lambda block: np.isnan(block).any(), tensor))


@immutable
class Texts:
    """An array of strings, each a run of UTF-8 in `data`."""

    starts: Tensor
    lengths: Tensor  # in bytes; negative for a missing string
    data: Storage
    traits: Traits = PLAIN

    @classmethod
    def of(cls, strings: Strings, shape: Sequence[int] | None = None, order: Order = "C") -> Self:
        starts, lengths, data = (
            Tensor.of(part).storage for part in (strings.offsets, strings.lengths, strings.data)
        )
        shape = (strings.size,) if shape is None else shape
        return cls(Tensor.dense(starts, shape, order), Tensor.dense(lengths, shape, order), data)

    @classmethod
    def deferred(
        cls, load: Callable[[], Iterable[Strings]], shape: Sequence[int], order: Order = "C"
    ) -> Self:
        """`load` gives all the strings in `order`, a batch at a time. Many of them go to a scratch file."""
        parts = remembered(lambda: _stored(load()))
        return cls(
            Tensor.deferred(lambda: parts()[0], _LONG, shape, order),
            Tensor.deferred(lambda: parts()[1], _LONG, shape, order),
            DeferredStorage(_BYTE, lambda: parts()[2]),
        )

    @property
    def shape(self) -> Shape:
        return self.starts.shape

    @property
    def size(self) -> int:
        return self.starts.size

    def rearranged(self, move: Move) -> "Texts":
        return Texts(move(self.starts), move(self.lengths), self.data, self.traits)

    def opened(self) -> "Texts":
        if not self.size:
            return self
        return Texts(self.starts.opened(), self.lengths.opened(), self.data.opened(), self.traits)

    def has_missing(self) -> bool:
        return any(batch.min() < 0 for batch in batches(self.lengths))

    def without_missing(self) -> "Texts":
        """With empty strings in their place."""
        return replace(self, lengths=self.lengths.mapped(self.lengths.dtype, lambda lengths: lengths.clip(0)))

    def strings(self) -> Strings:
        """All the strings at once, in C order."""
        return self._read(self.starts.values().ravel(), self.lengths.values().ravel())

    def batches(self, beside: "Texts | None" = None) -> Iterator[Strings]:
        """The strings of each of its `boxes`."""
        opened = self.opened()
        return map(opened.strings_in, opened.boxes(beside and beside.opened()))

    def boxes(self, beside: "Texts | None" = None) -> Iterator[Box]:
        """Runs in C order that are bounded in bytes, also in an array of the same shape `beside` this one."""

        def halved(box: Box, sizes: Array) -> Iterator[Box]:
            if sizes.size == 1 or sizes.sum() <= _BATCH_BYTES:
                yield box
                return
            axis = next(axis for axis, extent in enumerate(sizes.shape) if extent > 1)
            start, half = box[axis].start, sizes.shape[axis] // 2
            cuts = slice(start, start + half), slice(start + half, box[axis].stop)
            for cut, own in zip(cuts, np.split(sizes, [half], axis), strict=True):
                yield from halved((*box[:axis], cut, *box[axis + 1 :]), own)

        for box in boxes(self.shape, contiguous_extents(self.shape, BATCH_ITEMS)) if self.size else ():
            sizes = self.lengths[box].values()
            yield from halved(box, np.maximum(sizes, beside.lengths[box].values()) if beside else sizes)

    def strings_in(self, box: Box) -> Strings:
        return self._read(self.starts[box].values().ravel(), self.lengths[box].values().ravel())

    def holds_for_all(self, test: Callable[[Strings], object]) -> bool:
        """Whether each batch passes the test, which threads apply side by side."""
        opened = self.opened()
        with closing(parallel_map(lambda box: test(opened.strings_in(box)), opened.boxes())) as results:
            return all(results)

    def _read(self, starts: Array, lengths: Array) -> Strings:
        starts, lengths = starts.astype(np.int64), lengths.astype(np.int64)
        offsets = np.concatenate([starts[:1], starts + lengths])
        if len(starts) and offsets[-1] > starts[0] and lengths.min() >= 0 and (offsets[:-1] == starts).all():
            low, high = int(starts[0]), int(offsets[-1])  # They lie end to end, as they mostly do.
            return Strings(self.data.gather(View((high - low,), (1,), low)), offsets - low)
        used = lengths > 0
        if not used.any():
            return Strings.from_lengths(np.empty(0, np.uint8), lengths)
        low, high = int(starts[used].min()), int((starts + lengths)[used].max())
        if high - low > _MAX_SKIPPED_BYTES + 2 * int(lengths[used].sum()):
            cuts = slice(len(starts) // 2), slice(len(starts) // 2, None)
            return Strings.from_lengths(
                np.concatenate([self._read(starts[c], lengths[c]).data for c in cuts]), lengths
            )
        return Strings.gathered(self.data.gather(View((high - low,), (1,), low)), starts - low, lengths)


def _stored(stream: Iterable[Strings]) -> tuple[Storage, ...]:
    """The starts, the lengths and the data of a stream of strings."""
    lengths: list[Array] = []

    def data() -> Iterator[memoryview]:
        for strings in stream:
            lengths.append(strings.lengths)
            yield as_bytes(np.ascontiguousarray(strings.data))

    def starts() -> Iterator[Array]:
        end = 0
        for batch in lengths:
            offsets = Strings.from_lengths(batch, batch).offsets + end
            end = offsets[-1]
            yield offsets[:-1]

    text = SourceStorage(collect(data()), 0, _BYTE)
    places = [SourceStorage(collect(map(as_bytes, part)), 0, _LONG) for part in (starts(), lengths)]
    return (*places, text)


@immutable
class Times:
    """An array of points in time, counted in `unit` from 1970, or of durations. `core.tree.times` converts them.

    The counts are as their source has them: int64 with its lowest value for NaT, or float64 with NaN, or
    complex128 whose imaginary part is added for more precision. With a `zone`, they are in UTC.
    """

    counts: Tensor
    unit: Unit
    is_duration: bool = False
    zone: str = ""  # an IANA name, or an offset such as +02:00
    traits: Traits = PLAIN

    @property
    def shape(self) -> Shape:
        return self.counts.shape

    @property
    def size(self) -> int:
        return self.counts.size

    def rearranged(self, move: Move) -> "Times":
        return replace(self, counts=move(self.counts))

    def opened(self) -> "Times":
        return self.rearranged(Tensor.opened)


@immutable
class Categories:
    """An array of labels, held as integer codes. A code without a label is a missing value."""

    codes: Tensor
    labels: Mapping[int, str]  # in the order of the categories
    is_ordered: bool = False
    traits: Traits = PLAIN
    has_any_codes: bool = False  # as an enum of flags has, and not just one for what is missing

    @property
    def shape(self) -> Shape:
        return self.codes.shape

    @property
    def size(self) -> int:
        return self.codes.size

    def rearranged(self, move: Move) -> "Categories":
        return replace(self, codes=move(self.codes))

    def opened(self) -> "Categories":
        return self.rearranged(Tensor.opened)

    def positions(self) -> Tensor:
        """Each element's 0-based place among the labels, or -1 if it is missing."""
        known = np.array(list(self.labels), self.codes.dtype)
        order = np.argsort(known)

        def find(codes: Array) -> Array:
            if not len(known):
                return np.full(codes.shape, -1, np.int32)
            found = order[np.searchsorted(known, codes, sorter=order).clip(max=len(known) - 1)]
            return np.where(known[found] == codes, found, -1).astype(np.int32)

        return self.codes.mapped(np.dtype(np.int32), find)

    def has_stray_codes(self) -> bool:
        """Whether there are several codes without a label, which as missing values would be one."""
        stray = (
            np.setdiff1d(codes, np.array(list(self.labels), codes.dtype))[:2].tolist()
            for codes in batches(self.codes)
        )
        return self.has_any_codes and len(set().union(*stray)) > 1

    def texts(self) -> Texts:
        labels, positions = Strings.of([*self.labels.values(), None]), self.positions()
        starts, lengths = (
            positions.mapped(_LONG, part.take) for part in (labels.offsets[:-1], labels.lengths)
        )
        return Texts(starts, lengths, Tensor.of(labels.data).storage)


Dense: TypeAlias = Tensor | Texts | Times | Categories
AnyDense = TypeVar("AnyDense", bound=Dense)


def is_vector(shape: Shape) -> bool:
    """Whether at most one axis is longer or shorter than 1."""
    return sum(extent != 1 for extent in shape) <= 1


def is_one_list(array: Dense) -> bool:
    """Whether it is a vector, whichever way that lies. Lists in lists are none, however short they are."""
    return len(array.shape) < 2 or (is_vector(array.shape) and not array.traits.nested_lists)


def as_vector(array: Dense, order: Order = "C") -> Dense:
    """The elements along one axis, in `order`."""
    if is_vector(array.shape) and array.shape:
        axis = array.shape.index(array.size)
        return array.rearranged(lambda tensor: tensor.permuted([axis]))
    return array.rearranged(lambda tensor: reshaped(tensor, (array.size,), order))


def as_nested_lists(array: AnyDense) -> AnyDense:
    """With each axis a list, however short."""
    return replace(array, traits=array.traits._replace(nested_lists=True))


def has_telling_axes(array: Dense) -> bool:
    """Whether it is lists in lists, and could be taken for something else if that were forgotten."""
    return array.traits.nested_lists and (0 in array.shape or (len(array.shape) > 1 and 1 in array.shape))
