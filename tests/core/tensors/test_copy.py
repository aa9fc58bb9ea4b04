"""The block-wise copy against plain NumPy, with buffers so small that every boundary is crossed."""

import math
import tempfile
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.lib.stride_tricks import as_strided

from tensorconv.core.files.source import FileSource
from tensorconv.core.running import parallel
from tensorconv.core.running.parallel import using_threads
from tensorconv.core.tensors import copy
from tensorconv.core.tensors.storage import SourceStorage, View
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.ops.transform.complex_parts import part_of
from tests.support import assert_same

DTYPES = st.sampled_from(["u1", "<i2", ">i2", "<f4", ">f8", "<c16"]).map(np.dtype)


def in_file(flat):
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(b"header!" + flat.tobytes())
    return SourceStorage(FileSource(file, "test"), 7, flat.dtype)


def noise(count, dtype):
    return np.random.default_rng(count).integers(0, 250, count).astype(dtype)


@st.composite
def views(draw):
    """A sliced and permuted tensor, in a file or in memory, and the same view in NumPy."""
    rank = draw(st.integers(0, 5))
    shape = draw(
        arrays.array_shapes(
            min_dims=rank, max_dims=rank, min_side=1, max_side=(0, 3000, 90, 20, 9, 6)[rank] or 1
        )
    )
    array = noise(math.prod(shape), draw(DTYPES)).reshape(shape)
    tensor = Tensor.of(array) if draw(st.booleans()) else Tensor.dense(in_file(array), shape)
    if draw(st.booleans()):
        index = tuple(draw(st.just(slice(None)) | st.slices(extent)) for extent in shape)
        tensor, array = tensor[index], np.asarray(array[index], array.dtype)
    axes = draw(st.permutations(range(rank)))
    return tensor.permuted(axes), array.transpose(axes)


def written(tensor, byte_order="<"):
    with tempfile.TemporaryFile() as file:
        file.write(b"abc")
        copy.write_tensor(file, tensor, byte_order)
        file.write(b"end")
        file.seek(0)
        data = file.read()
    assert (data[:3], data[-3:]) == (b"abc", b"end")
    return data[3:-3]


def little_endian(array):
    return array.astype(array.dtype.newbyteorder("<")).tobytes()


@pytest.mark.usefixtures("tiny_blocks")
class TestWithTinyBlocks:
    @given(views(), st.sampled_from("<>"), st.integers(1, 3))
    def test_write(self, view, byte_order, threads):
        tensor, array = view
        with using_threads(threads):
            assert written(tensor, byte_order) == array.astype(array.dtype.newbyteorder(byte_order)).tobytes()

    @given(views())
    def test_to_array(self, view):
        result = copy.to_array(view[0])
        assert_same(result, view[1])
        assert result.flags.c_contiguous and result.flags.writeable and result.dtype.isnative

    @given(views())
    def test_blocks_come_in_order(self, view):
        assert b"".join(copy.byte_blocks(view[0])) == little_endian(view[1])

    @given(views())
    def test_reshape_follows_c_order(self, view):
        tensor, array = view
        shape = array.shape[::-1]
        assert written(copy.reshaped(tensor, shape).reversed()) == little_endian(array.reshape(shape).T)

    @given(views())
    def test_pairs_survive_a_change_of_order(self, view):
        tensor, array = view
        assert written(part_of("x", tensor, "pair", lossy=False).reversed()) == little_endian(
            np.stack([array.real, array.imag], -1).T
        )

    @given(st.lists(st.tuples(st.integers(1, 12), st.integers(0, 60)), min_size=1, max_size=4), DTYPES)
    def test_expanded_and_overlapping_views(self, axes, dtype):
        shape, strides = zip(*axes, strict=True)
        view = View(shape, strides, 3)
        flat = noise(view.reach()[1], dtype)
        wanted = as_strided(flat[3:], shape, [stride * dtype.itemsize for stride in strides])
        assert written(Tensor(in_file(flat), view)) == little_endian(wanted)


@pytest.mark.parametrize(
    "shape", [(1500, 2, 48, 48), (2048, 1024), (700_001, 3), (3, 700_001), (90, 64, 64, 3)]
)
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_transposition_with_real_blocks(shape, dtype):
    array = noise(math.prod(shape), dtype).reshape(shape)
    assert written(Tensor.dense(in_file(array), shape).reversed()) == array.tobytes("F")


def test_memory_does_not_grow_with_the_array(monkeypatch):
    monkeypatch.setattr(parallel, "_REUSED_BYTES", 0)  # never touched, but traced
    monkeypatch.setattr(copy, "SLAB_BYTES", 2**21)
    monkeypatch.setattr(copy, "PIECE_BYTES", 2**18)
    monkeypatch.setattr(copy, "BLOCK_BYTES", 2**16)
    tensor = Tensor.dense(in_file(np.zeros(2**22)), (2048, 2048)).reversed()
    tracemalloc.start()
    with tempfile.TemporaryFile() as file, using_threads(2):
        copy.write_tensor(file, tensor)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < tensor.nbytes / 4
