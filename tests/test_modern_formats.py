"""npy, npz, safetensors and HDF5 against their own libraries."""

import bz2
import gc
import gzip
import json
import lzma
import struct
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import safetensors.numpy

import tensorconv
from tests.support import assert_same

ARRAYS = {
    "flags": np.array([True, False]),
    "half": np.arange(6, dtype="f2").reshape(2, 3),
    "scalar": np.array(2**40),
    "empty": np.empty((0, 3), "u2"),
    "large": np.random.default_rng(0).integers(0, 9, (300, 41, 50)).astype("f4"),
}


def assert_holds_arrays(loaded):
    for name, array in ARRAYS.items():
        assert_same(loaded[name][...], array)


@pytest.mark.parametrize("compress", [False, True])
def test_numpy_reads_and_writes_npz(compress):
    tensorconv.save("ours.npz", ARRAYS | {"s": {"t": "text"}}, compress=compress)
    assert_holds_arrays(np.load("ours.npz"))
    assert np.load("ours.npz")["s.t"] == "text"
    assert zipfile.ZipFile("ours.npz").testzip() is None
    (np.savez_compressed if compress else np.savez)("theirs.npz", **ARRAYS)
    assert_holds_arrays(tensorconv.load("theirs.npz"))


def test_npy_in_any_order_and_of_records_and_strings():
    np.save("f.npy", np.asfortranarray(ARRAYS["large"].astype(">f4")))
    assert_same(tensorconv.load("f.npy"), ARRAYS["large"])
    np.save("r.npy", np.array([(1, 2.5, "one"), (3, 4.5, "two")], [("a", "u1"), ("b", ">f8"), ("c", "U3")]))
    np.testing.assert_equal(tensorconv.load("r.npy"), {"a": [1, 3], "b": [2.5, 4.5], "c": ["one", "two"]})


def test_an_array_of_an_unknown_type_is_not_dropped(cli):
    np.savez("a.npz", when=np.array(["2020-01-01"], "M8[D]"), a=np.eye(2))
    assert "'when' cannot be converted (array of datetime64[D])" in cli("convert", "a.npz", "-o", "a.mat").err
    assert cli("convert", "a.npz", "-o", "a.mat", "--var", "a").status == 0


def test_safetensors_both_ways():
    tensorconv.save("ours.safetensors", ARRAYS | {"title": "text"})
    assert_holds_arrays(safetensors.numpy.load_file("ours.safetensors"))
    assert safetensors.safe_open("ours.safetensors", "numpy").metadata() == {"title": "text"}
    safetensors.numpy.save_file(ARRAYS, "theirs.safetensors")
    assert_holds_arrays(tensorconv.load("theirs.safetensors"))


def test_bfloat16_widens_to_float32():
    header = json.dumps({"w": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]}}).encode()
    Path("a").write_bytes(struct.pack("<Q", len(header)) + header + struct.pack("<2H", 0x3FC0, 0xC2F7))
    assert_same(tensorconv.load("a")["w"], np.float32([1.5, -123.5]))


@pytest.mark.parametrize("compress", [False, True])
def test_h5py_reads_our_hdf5(compress):
    tensorconv.save("a.h5", {"g": ARRAYS, "list": [np.array([1j]), "text"]}, compress=compress)
    with h5py.File("a.h5") as file:
        assert_holds_arrays(file["g"])
        assert (file["list/1"][0], file["list/2"].asstr()[()]) == (1j, "text")
        assert file["g/large"].compression == ("gzip" if compress else None)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"chunks": (64, 7, 50)},
        {"compression": "gzip"},
        {"compression": "gzip", "shuffle": True, "chunks": (33, 40, 9), "dtype": ">f4"},
        {"compression": "gzip", "fletcher32": True},
        {"compression": "lzf"},
    ],
)
def test_hdf5_in_every_layout(settings):
    with h5py.File("a.h5", "w", userblock_size=512) as file:
        file.create_dataset("a", data=ARRAYS["large"], **settings)
    assert_same(tensorconv.load("a.h5")["a"], ARRAYS["large"])


def test_hdf5_attributes_records_links_and_unwritten_chunks(cli):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("part", (1000, 1000), "i2", chunks=(10, 10), compression="gzip", fillvalue=7)[
            :10
        ] = 1
        file["part"].attrs["scale"] = [0.5, 2]
        file.attrs["title"] = "text"
        file["table"] = np.array([(1, 2.5)], np.dtype([("a", "u1"), ("b", "f8")], align=True))
        file["names"] = ["one", "two"]
        file["again"] = file["table"]
        file["loop"] = file["/"]
        file["soft"] = h5py.SoftLink("/part")
    with pytest.warns(tensorconv.TensorconvWarning, match=r"'loop' \(cycle\), 'soft' \(soft link"):
        loaded = tensorconv.load("a.h5")
    assert loaded["part"][[0, 10], 0].tolist() == [1, 7]
    assert (loaded["part@scale"].tolist(), loaded["@title"], loaded["names"]) == (
        [0.5, 2],
        "text",
        ["one", "two"],
    )
    assert loaded["table"] == loaded["again"] == {"a": [1], "b": [2.5]}


@pytest.mark.parametrize(("suffix", "library"), [(".gz", gzip), (".xz", lzma), (".bz2", bz2)])
def test_wrappers_both_ways(suffix, library):
    tensorconv.save("a.npy" + suffix, ARRAYS["large"])
    assert_same(np.load(library.open("a.npy" + suffix)), ARRAYS["large"])
    np.save("plain.npy", ARRAYS["half"])
    plain = Path("plain.npy").read_bytes()
    Path("theirs").write_bytes(library.compress(plain[:50]) + library.compress(plain[50:]))
    assert_same(tensorconv.load("theirs"), ARRAYS["half"])


def test_no_hdf5_file_is_left_to_the_garbage_collector(cli):
    tensorconv.save("a.h5", ARRAYS, compress=True)
    gc.collect()
    before = len(h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_GROUP))
    for command in (
        "inspect a.h5",
        "diff a.h5 a.h5",
        "convert a.h5 -o b.h5 --verify",
        "convert a.h5 -o b.npy",
    ):
        cli(*command.split())
        assert len(h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_GROUP)) == before, command


def test_arrays_saved_one_after_another():
    with open("a.npy", "wb") as file:
        np.save(file, np.array([([1, 2], 3)], [("place", ">i2", 2), ("n", "u1")]))
        np.save(file, np.array([["a", "b"], ["c", "d"]]))
    np.testing.assert_equal(
        tensorconv.load("a.npy"), [{"place": [[1, 2]], "n": [3]}, [["a", "b"], ["c", "d"]]]
    )


def test_a_pickled_member_does_not_block_the_others():
    np.savez("a.npz", a=np.ones(3), settings={"a": 1})
    assert_same(tensorconv.load("a.npz", "a"), np.ones(3))
