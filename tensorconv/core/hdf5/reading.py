"""Walking an HDF5 file without letting it name other files, and its datasets as lazy tensors."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import h5py
import numpy as np

from tensorconv.core.boxes import Box, boxes, contiguous_extents
from tensorconv.core.copy import BLOCK_BYTES, assemble
from tensorconv.core.errors import FormatError, decoding
from tensorconv.core.limits import TreeBudget, check_expansion, check_shape
from tensorconv.core.source import Source
from tensorconv.core.storage import Array, DType, Shape, Storage, remembered
from tensorconv.core.tensor import Tensor

_BATCH_BYTES = 16 * 2**20
_DEFLATE, _SHUFFLE = h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE


def open_file(source: Source) -> h5py.File:
    """The file stays open for as long as a tensor refers to one of its datasets."""
    return h5py.File(source.stream(), "r")


def members(group: h5py.Group) -> Iterator[tuple[str, Any]]:
    """Each member by name. A soft link is given as such and never followed, since it may lead outside."""
    for key in group.id:
        name = key.decode(errors="surrogateescape")
        kind = group.id.links.get_info(key).type
        if kind == h5py.h5l.TYPE_HARD:
            yield name, group[key]
        elif kind == h5py.h5l.TYPE_SOFT:
            yield name, h5py.SoftLink(name)
        else:
            raise FormatError(f"'{name}' is an external link, and a file may not refer to other files")


class Walk:
    """Guards a descent through hard links and references, which can repeat and form cycles."""

    def __init__(self) -> None:
        self.budget = TreeBudget()
        self._ancestors: set[int] = set()
        self._seen: set[int] = set()

    @contextmanager
    def entering(self, item: Any) -> Iterator[bool]:
        """Gives False if `item` is its own ancestor."""
        address = h5py.h5o.get_info(item.id).addr
        # One visit costs as much as some tens in other formats.
        repeated = address in self._seen
        self.budget.spend(
            len(self._ancestors), 20 if repeated and self._is_branch(item) else 1, repeated=repeated
        )
        if address in self._ancestors:
            yield False
            return
        self._seen.add(address)
        self._ancestors.add(address)
        yield True
        self._ancestors.remove(address)

    @staticmethod
    def _is_branch(item: Any) -> bool:
        return isinstance(item, h5py.Group) or bool(item.dtype.hasobject)


def check_dataset(dataset: h5py.Dataset) -> None:
    """Refuse a dataset that must not be read. Call this before anything reads it."""
    settings = dataset.id.get_create_plist()
    if settings.get_external_count() or settings.get_layout() == h5py.h5d.VIRTUAL:
        raise FormatError("a dataset is external or virtual, and a file may not refer to other files")
    size = math.prod(check_shape(dataset.shape or ())) * dataset.dtype.itemsize
    check_expansion(size, dataset.id.get_storage_size(), "a dataset")


def read_whole(dataset: h5py.Dataset) -> Array:
    check_dataset(dataset)
    return np.asarray(dataset[...])


def tensor_of(dataset: h5py.Dataset, source: Source, dtype: DType | None = None) -> Tensor:
    """The dataset in C order, with its bytes taken as `dtype` if that is given."""
    check_dataset(dataset)
    shape, stored = dataset.shape, np.dtype(dataset.dtype.descr if dataset.dtype.names else dataset.dtype.str)
    if stored.names != dataset.dtype.names:
        stored = dataset.dtype  # `descr` turns padding into fields
    wanted = dtype or stored
    raw = dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype, logical=True)
    if raw and dataset.id.get_storage_size() and (offset := dataset.id.get_offset()):
        return Tensor.stored(source, offset, wanted, shape)
    if dataset.id.get_create_plist().get_layout() == h5py.h5d.COMPACT:
        return Tensor.of(np.asarray(dataset[...]).view(wanted))

    def load() -> Storage:
        with decoding("HDF5 dataset", source.name):
            if dataset.nbytes <= BLOCK_BYTES:
                return Tensor.of(np.asarray(dataset[...]).view(wanted)).storage
            return assemble(shape, wanted, _batches(dataset, wanted, raw))

    return Tensor.deferred(remembered(load), wanted, shape)


def _batches(dataset: h5py.Dataset, dtype: DType, raw: bool) -> Iterator[tuple[Box, Callable[[], Array]]]:
    """Boxes of whole chunks, each with the work that gives its values."""
    shape, chunk = dataset.shape, dataset.chunks or (1,) * dataset.ndim
    check_expansion(math.prod(chunk) * dtype.itemsize, dataset.id.get_storage_size(), "a chunk")
    grid = tuple(math.ceil(length / step) for length, step in zip(shape, chunk, strict=True))
    counts = contiguous_extents(grid, _BATCH_BYTES // (math.prod(chunk) * dtype.itemsize))
    settings = dataset.id.get_create_plist()
    filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
    direct = (
        raw
        and filters in ([_DEFLATE], [_SHUFFLE, _DEFLATE])
        and dataset.id.get_num_chunks() == math.prod(grid)
    )
    for box in boxes(shape, tuple(count * step for count, step in zip(counts, chunk, strict=True))):
        yield box, _inflater(dataset, box, dtype, filters) if direct else dataset[box].view(dtype).view


def _inflater(dataset: h5py.Dataset, box: Box, dtype: DType, filters: list[int]) -> Callable[[], Array]:
    """Fetch the chunks of `box` now, and leave their inflating, which HDF5 does slowly, to any thread."""
    chunk: Shape = dataset.chunks
    shape = tuple(cut.stop - cut.start for cut in box)
    places = list(boxes(shape, chunk))
    packed = [
        dataset.id.read_direct_chunk(
            [outer.start + inner.start for outer, inner in zip(box, place, strict=True)]
        )
        for place in places
    ]

    def unpack() -> Array:
        block = np.empty(shape, dtype)
        for place, (skipped, data) in zip(places, packed, strict=True):
            applied = [name for index, name in enumerate(filters) if not skipped >> index & 1]
            values = _decode_chunk(data, applied, math.prod(chunk), dtype).reshape(chunk)
            block[place] = values[tuple(slice(cut.stop - cut.start) for cut in place)]
        return block

    return unpack


def _decode_chunk(data: bytes, filters: list[int], count: int, dtype: DType) -> Array:
    from isal import igzip_lib

    if _DEFLATE in filters:
        unpacker = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
        data = unpacker.decompress(data, count * dtype.itemsize + 1)
        if not unpacker.eof:
            raise FormatError("damaged HDF5 dataset: a chunk has the wrong size")
    if _SHUFFLE in filters:
        planes = np.frombuffer(data, np.uint8).reshape(dtype.itemsize, count)
        return np.stack(list(planes), axis=1).view(dtype)
    return np.frombuffer(data, dtype)
