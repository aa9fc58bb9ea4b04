"""npy and npz against NumPy and SciPy."""

import bz2
import gzip
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import tensorconv
from tests.support import DATA, assert_same, bytes_read, files_here

ARRAYS = {
    "flags": np.array([True, False]),
    "half": np.arange(6, dtype="f2").reshape(2, 3),
    "scalar": np.array(2**40),
    "empty": np.empty((0, 3), "u2"),
    "large": np.random.default_rng(0).integers(0, 9, (300, 41, 50)).astype("f4"),
}


def assert_holds_arrays(loaded):
    for name, array in ARRAYS.items():
        assert_same(loaded[name], array)


def objects(shape, *items):
    array = np.empty(len(items), object)
    for index, item in enumerate(items):
        array[index] = item
    return array.reshape(shape)


@pytest.mark.parametrize("compress", [False, True])
def test_numpy_reads_and_writes_npz(compress):
    tensorconv.save("ours.npz", ARRAYS | {"s": {"t": "text"}}, compress=compress)
    assert_holds_arrays(np.load("ours.npz"))
    assert np.load("ours.npz")["s.t"] == "text"
    assert zipfile.ZipFile("ours.npz").testzip() is None
    (np.savez_compressed if compress else np.savez)("theirs.npz", **ARRAYS)
    assert_holds_arrays(tensorconv.load("theirs.npz"))


def test_npy_in_any_order():
    np.save("f.npy", np.asfortranarray(ARRAYS["large"].astype(">f4")))
    assert_same(tensorconv.load("f.npy"), ARRAYS["large"])


def test_a_record_array_is_an_array_for_each_column(cli):
    np.save("r.npy", np.array([(1, 2.5, "one"), (3, 4.5, "two")], [("a", "u1"), ("b", ">f8"), ("c", "U3")]))
    assert cli("convert", "r.npy", "-o", "r.npz").status == 0
    np.testing.assert_equal(dict(np.load("r.npz")), {"a": [1, 3], "b": [2.5, 4.5], "c": ["one", "two"]})


@pytest.mark.parametrize(
    "array",
    [
        np.array([["a", "é😀"], ["", "b c"]], order="F"),
        np.array(["x" * (number % 40) + "ü" * (number % 3) for number in range(70_000)]),
        np.empty((0, 2), "U1"),
        np.array([["2020-02-29", "NaT"]], "M8[D]"),
        np.array([1, -2], "m8[ns]"),
    ],
    ids=lambda array: array.dtype.str,
)
@pytest.mark.parametrize("suffix", [".npy", ".npz"])
def test_text_and_times_stay_whole(array, suffix):
    np.savez("in.npz", a=array)
    tensorconv.convert("in.npz", "out" + suffix, strict=True, verify=True)
    written = np.load("out" + suffix)
    assert_same(written["a"] if suffix == ".npz" else written, array)


def test_one_long_string_among_many_is_refused_at_once():
    with pytest.raises(tensorconv.LimitError, match="padded to one width"):
        tensorconv.save("a.npz", {"a": ["x" * 10**6] + [""] * 20_000})


def test_a_character_beyond_unicode_is_damage():
    np.save("a.npy", np.array([2**31], "u4").view("U1"))
    with pytest.raises(tensorconv.FormatError, match="beyond Unicode"):
        tensorconv.load("a.npy")


def test_field_names_of_version_3():
    with open("a.npy", "wb") as file:
        np.lib.format.write_array(file, np.ones(2, [("温度", "f4"), ("it's \\", "u1")]), (3, 0))
    assert list(tensorconv.load("a.npy")) == ["温度", "it's \\"]


def test_a_header_of_python_2_gives_no_warning(recwarn):
    header = b"{'descr': [(u'a', '<i2')], 'fortran_order': False, 'shape': (2L,), }\n"
    Path("a.npy").write_bytes(b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header + b"\1\0\2\0")
    assert tensorconv.load("a.npy")["a"].tolist() == [1, 2]
    assert not recwarn


def test_a_long_header_in_a_deflated_member():
    records = np.ones(2, [(f"column{number}", "u1") for number in range(2000)])
    np.savez_compressed("a.npz", t=records)
    assert list(tensorconv.load("a.npz")["t"]) == list(records.dtype.names)


def test_arrays_saved_one_after_another():
    with open("a.npy", "wb") as file:
        np.save(file, np.array([([1, 2], 3)], [("place", ">i2", 2), ("n", "u1")]))
        np.save(file, {"k": 1})
        np.save(file, np.array([["a", "b"], ["c", "d"]]))
    wanted = [{"place": [[1, 2]], "n": [3]}, {"k": 1}, [["a", "b"], ["c", "d"]]]
    np.testing.assert_equal(tensorconv.load("a.npy"), wanted)


def test_a_cut_off_last_array_blocks_no_other(cli):
    with open("a.npy", "wb") as file:
        np.save(file, np.eye(2))
        np.save(file, np.eye(3))
        file.truncate(file.tell() - 1)
    assert "--var" in cli("convert", "a.npy", "-o", "a.npz").err
    assert_same(tensorconv.load("a.npy", "1"), np.eye(2))


@pytest.mark.parametrize(("suffix", "library"), [(".gz", gzip), (".xz", lzma), (".bz2", bz2)])
def test_wrappers_both_ways(suffix, library):
    tensorconv.save("a.npy" + suffix, ARRAYS["large"])
    assert_same(np.load(library.open("a.npy" + suffix)), ARRAYS["large"])
    np.save("plain.npy", ARRAYS["half"])
    plain = Path("plain.npy").read_bytes()
    Path("theirs").write_bytes(library.compress(plain[:50]) + library.compress(plain[50:]))
    assert_same(tensorconv.load("theirs"), ARRAYS["half"])


class TestObjects:
    def test_a_saved_dict(self):
        np.savez_compressed("a.npz", settings={"w": np.eye(2), "name": "conv1"})
        np.testing.assert_equal(tensorconv.load("a.npz"), {"settings": {"w": np.eye(2), "name": "conv1"}})

    def test_a_dict_that_python_2_saved(self):
        np.testing.assert_equal(
            tensorconv.load(DATA / "python/python2-objects.npy"), {"w": np.eye(2), "name": "conv1"}
        )

    @pytest.mark.parametrize("order", "CF")
    def test_a_grid_becomes_a_cell_array(self, order):
        grid = np.asarray(objects((2, 3), *(np.ones(size) for size in range(1, 7))), order=order)
        np.savez("a.npz", c=grid)
        tensorconv.convert("a.npz", "a.mat")
        cells = scipy.io.loadmat("a.mat")["c"]
        assert [[cell.size for cell in row] for row in cells] == [[1, 2, 3], [4, 5, 6]]

    @pytest.mark.filterwarnings("ignore:Custom dtypes")
    @pytest.mark.parametrize("dtype", [object, np.dtypes.StringDType()], ids=["object", "StringDType"])
    def test_strings(self, dtype):
        np.save("a.npy", np.array([["a", "bc"], ["é", ""]], dtype))
        tensorconv.convert("a.npy", "b.npy")
        assert np.load("b.npy").tolist() == [["a", "bc"], ["é", ""]]

    def test_records_with_objects(self, cli):
        np.save("a.npy", np.array([(1, "one"), (2, "two")], [("n", "i2"), ("word", object)]))
        assert cli("convert", "a.npy", "--to", "csv", "-o", "-").out.split() == ["n,word", "1,one", "2,two"]

    def test_what_is_not_wanted_is_not_unpickled(self):
        np.savez("a.npz", a=np.eye(2), many=objects(-1, *range(10**5)))
        tensorconv.load("a.npz", "a")
        before = bytes_read()
        assert_same(tensorconv.load("a.npz", "a"), np.eye(2))
        assert bytes_read() - before < Path("a.npz").stat().st_size / 4


class TestSparse:
    DENSE = np.array([[0, 2, 0, 0, 0, 1], [3, 0, 0, 0, 0, 0], [0, 0, 0, 4, 5, 0], [0, 6, 0, 0, 0, 7]], "f4")

    @pytest.mark.parametrize("kind", ["matrix", "array"])
    @pytest.mark.parametrize("layout", ["coo", "csr", "csc", "bsr", "dia"])
    def test_every_layout(self, layout, kind):
        options = {"blocksize": (2, 3)} if layout == "bsr" else {}
        scipy.sparse.save_npz("a.npz", getattr(scipy.sparse, f"{layout}_{kind}")(self.DENSE, **options))
        assert_same(tensorconv.load("a.npz").toarray(), self.DENSE)

    def test_entries_in_one_place_add_up(self):
        scipy.sparse.save_npz("a.npz", scipy.sparse.coo_array(([1, 2, 4], ([1, 0, 1], [0, 1, 0]))))
        assert tensorconv.load("a.npz").toarray().tolist() == [[0, 2], [5, 0]]

    @pytest.mark.parametrize(("indices", "indptr"), [([2], [0, 1, 1]), ([0], [0, 2, 1]), ([0], [0, 1])])
    def test_a_wrong_index_is_refused(self, indices, indptr):
        np.savez("a.npz", format=b"csr", shape=[2, 2], data=[1.0], indices=indices, indptr=indptr)
        with pytest.raises(tensorconv.FormatError, match="sparse matrix"):
            tensorconv.load("a.npz")


class TestArchives:
    def test_packed_again_on_a_mac(self):
        assert list(tensorconv.load(DATA / "python/finder.npz", strict=True)) == ["a"]

    @pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
    @pytest.mark.parametrize("at", [32, 60, 700], ids=["name", "npy header", "values"])
    def test_one_bad_member_blocks_no_other(self, save, at, cli):
        save("a.npz", bad=ARRAYS["large"][0], good=np.eye(2))
        data = bytearray(Path("a.npz").read_bytes())
        data[at] ^= 0x55
        Path("a.npz").write_bytes(data)
        assert (cli("convert", "a.npz", "-o", "a.mat").status, files_here()) == (2, ["a.npz"])
        assert "good" in cli("inspect", "a.npz").out
        assert_same(tensorconv.load("a.npz", "good"), np.eye(2))

    @pytest.mark.parametrize("options", ["", "--slice 5:200", "--slice ::3,1", "--reverse-axes"])
    def test_the_checksum_covers_a_stored_member_however_it_is_read(self, options, cli):
        np.savez("a.npz", a=ARRAYS["large"])
        command = ["convert", "a.npz", *options.split(), "-o"]
        assert cli(*command, "sound.npy").status == 0
        with open("a.npz", "r+b") as file:
            file.seek(-1000, 2)
            file.write(b"\1")
        assert "checksum of 'a.npy'" in cli(*command, "damaged.npy").err
        assert files_here() == ["a.npz", "sound.npy"]

    def test_a_stored_member_is_read_once(self):
        np.savez("a.npz", a=ARRAYS["large"])
        tensorconv.load("a.npz")
        before = bytes_read()
        tensorconv.load("a.npz")
        assert bytes_read() - before < 1.2 * ARRAYS["large"].nbytes

    def test_an_array_of_an_unknown_type_is_not_dropped(self, cli):
        np.savez("a.npz", raw=np.zeros(2, "V3"), a=np.eye(2))
        assert "'raw' cannot be read: an array of |V3" in cli("convert", "a.npz", "-o", "a.mat").err
        assert cli("convert", "a.npz", "-o", "a.mat", "--var", "a").status == 0


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "complex128"])
def test_scipy_loads_a_sparse_npz(dtype, dense):
    values = np.array([[0, 0, 3, 0], [1, 0, 2, 0]], dtype)
    tensorconv.save(
        "a.npz", values if dense else scipy.sparse.csr_array(values), to="sparse-npz", verify=True
    )
    assert_same(scipy.sparse.load_npz("a.npz").toarray(), values)


def test_a_sparse_matrix_does_not_grow_without_a_word(cli):
    scipy.sparse.save_npz("a.npz", scipy.sparse.eye_array(18_000, format="csr"))
    refused = cli("convert", "a.npz", "-o", "b.npz")
    assert (
        refused.status == 2
        and "2.6 GB as a dense array; keep it sparse with --to and one of sparse-npz" in refused.err
    )
    assert cli("convert", "a.npz", "-o", "b.npz", "--to", "sparse-npz") == (0, "", "")
    assert "--stats" in cli("inspect", "--hash", "a.npz").err
    assert (
        "becomes dense: 'x' (8.0 MB)" in cli("convert", "a.npz", "-o", "b.npy", "--slice", ":1000,:1000").err
    )
    assert cli("convert", "a.npz", "-o", "b.npy", "--slice", ":1000,:1000", "--reshape", "1000,1000") == (
        0,
        "",
        "",
    )


@pytest.mark.parametrize(("save", "name"), [(np.save, "a.npy"), (np.savez, "a.npz")])
def test_what_a_pickle_inside_loses_is_reported(save, name, cli):
    save(name, {frozenset("a"): 1.5})
    done = cli("convert", name, "--strict", "-o", "b.json")
    assert done.status == 2 and "has no spelling" in done.err


def test_two_sparse_matrices_are_compared_without_making_them_dense(cli):
    matrix = scipy.sparse.eye_array(100_000, format="csc")
    scipy.sparse.save_npz("a.npz", matrix)
    scipy.io.savemat("same.mat", {"x": matrix})
    scipy.io.savemat("other.mat", {"x": 2 * matrix})
    assert [cli("diff", "a.npz", name).status for name in ("same.mat", "other.mat")] == [0, 1]


def test_texts_that_are_not_unicode_stay_one_array(cli):
    np.save("in.npy", units := np.array([b"mV", b"\xb5V", b"Hz"]))
    assert cli("convert", "in.npy", "--strict", "--verify", "-o", "out.npz").status == 0
    assert_same(np.load("out.npz")["x"], units)
    assert cli("convert", "in.npy", "--strict", "--verify", "-o", "out.parquet").status == 0
