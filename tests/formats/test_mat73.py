"""MAT v7.3: containers of many small items, objects as MATLAB lays them out, and damage."""

from pathlib import Path

import h5py
import hdf5storage
import mat73
import numpy as np
import pytest
import scipy.io

import tensorconv
from tensorconv.core import limits
from tensorconv.core.running.scope import job_scope
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import UNSET, Column, Record, Text, fields_of
from tensorconv.formats import WriteOptions
from tensorconv.formats.containers.hdf5 import reading
from tensorconv.formats.matlab import model, v73
from tensorconv.ops.inputs import open_document

COUNT = 60
FIELDS = {
    "id": lambda n: np.int32([[n]]),
    "name": lambda n: ["", "north", "Zoë 温度"][n % 3] * (n % 5),
    "score": lambda n: np.array([[n / 2]]) if n % 4 else np.empty((0, 0)),
    "grid": lambda n: np.arange(6).reshape(2, 3) * np.complex64(n + 1j),
    "flag": lambda n: np.array([[n % 2 == 0]]),
    "uneven": lambda n: np.ones((1, 1 + n % 3)),
}


@pytest.fixture
def records():
    """The same struct array by SciPy, as v5.mat."""
    array = np.empty((1, COUNT), [(name, object) for name in FIELDS])
    for n in range(COUNT):
        array[0, n] = tuple(make(n) for make in FIELDS.values())
    scipy.io.savemat("v5.mat", {"s": array})
    return array


def test_like_items_are_read_without_being_opened(records, monkeypatch):
    hdf5storage.savemat("a.mat", {"s": records}, store_python_metadata=False)
    opened, opening = [], reading.Dataset.__init__
    monkeypatch.setattr(reading.Dataset, "__init__", lambda *given: opened.append(opening(*given)))
    with job_scope():
        fields = fields_of(open_document("a.mat").root.fields["s"])
        assert {name for name, items in fields.items() if not isinstance(items, Column)} <= {"uneven"}
        assert len(opened) < COUNT
        for name, make in FIELDS.items():
            for n, item in enumerate(fields[name]):
                np.testing.assert_array_equal(
                    item.rows[0] if name == "name" else item.values(), make(n), strict=True
                )


@pytest.mark.parametrize("items_in_group", [100, 1000])
def test_mat73_reads_our_struct_array(items_in_group, records, cli, monkeypatch):
    monkeypatch.setattr(v73.writer, "_MAX_ITEMS_IN_GROUP", items_in_group)
    assert cli("convert", "v5.mat", "-o", "a.mat", "--mat-version", "7.3", "--verify") == (0, "", "")
    with h5py.File("a.mat") as file:
        assert len(file["#refs#"]) < 1.1 * items_in_group
    theirs = mat73.loadmat("a.mat")["s"]
    assert [int(value) for value in theirs["id"]] == list(range(COUNT))
    assert theirs["name"][2] == FIELDS["name"](2)
    np.testing.assert_array_equal(theirs["grid"][7], FIELDS["grid"](7))


@pytest.mark.parametrize("version", ["earliest", "latest"])
def test_values_inside_their_headers_as_matlab_has_them(version):
    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    settings.set_layout(h5py.h5d.COMPACT)
    with h5py.File("a.mat", "w", userblock_size=512, libver=version) as file:
        items = [
            file.create_dataset(f"#refs#/{'r' * n}x", data=np.full((70, 1), n, ">i8"), dcpl=settings.copy())
            for n in range(COUNT)
        ]
        for item in items:
            item.attrs.update(H5PATH=np.bytes_(item.name), MATLAB_class=np.bytes_("int64"))
        file["c"] = np.array([[item.ref] for item in items], h5py.ref_dtype)
        file["c"].attrs["MATLAB_class"] = np.bytes_("cell")
    with open("a.mat", "r+b") as file:
        file.write(model.file_header("7.3"))
    np.testing.assert_array_equal(tensorconv.load("a.mat", "c"), [np.full((1, 70), n) for n in range(COUNT)])


def test_objects_are_laid_out_as_matlab_does():
    fields = Record({"a": Text(("text",)), "b": UNSET})
    tree = Record({"old": model.old_style(fields, "legacy"), "f": model.function_handle(fields)})
    tree.fields["j"] = model.stored_object("java.io.File", "java", Tensor.of(np.uint8([[1], [2]])))
    with open("a.mat", "w+b") as file:
        v73.write(tree, file, WriteOptions())
    with h5py.File("a.mat") as file:
        found = {
            name: (file[name].attrs["MATLAB_class"], file[name].attrs["MATLAB_object_decode"])
            for name in tree.fields
        }
    assert found == {"old": (b"legacy", 2), "f": (b"function_handle", 1), "j": (b"java.io.File", 3)}
    with job_scope():
        back = open_document("a.mat").root.fields
        assert {name: node.traits.cls for name, node in back.items()} == {
            name: node.traits.cls for name, node in tree.fields.items()
        }


def test_one_bad_item_blocks_nothing_else(cli):
    tensorconv.save("a.mat", {"s": {"good": np.eye(2), "bad": np.eye(2)}, "c": [1.0, "a"]}, mat_version="7.3")
    with h5py.File("a.mat", "r+") as file:
        file["s/bad"].attrs["MATLAB_class"] = np.bytes_("cell")
        file["c"][0, 0] = h5py.Reference()
    assert cli("inspect", "a.mat").out.count("damaged") >= 2
    assert "--var" in cli("convert", "a.mat", "-o", "a.npz").err
    done = cli("convert", "a.mat", "--var", "s.good", "--var", "c.2", "-o", "a.npz")
    assert done.status == 0 and np.load("a.npz")["c.2"] == "a"


def test_cells_that_refer_to_each_other_again_and_again(cli):
    tensorconv.save("a.mat", {"c": [1.0, "a"]}, mat_version="7.3")
    with h5py.File("a.mat", "r+") as file:
        inner = file["c"]
        for number in range(60):
            inner = file.create_dataset(f"#refs#/n{number}", data=np.array([[inner.ref] * 2], h5py.ref_dtype))
            inner.attrs["MATLAB_class"] = np.bytes_("cell")
        file["top"] = inner
    assert "shared references" in cli("inspect", "a.mat").err


@pytest.mark.parametrize("shared", ["c", "text"])
def test_text_counts_in_each_of_its_places(shared, cli, monkeypatch):
    tensorconv.save("a.mat", {"c": [1.0, "a" * 5000], "text": "a" * 5000}, mat_version="7.3")
    with h5py.File("a.mat", "r+") as file:
        file["many"] = np.array([[file[shared].ref] * 20], h5py.ref_dtype)
        file["many"].attrs["MATLAB_class"] = np.bytes_("cell")
    monkeypatch.setattr(limits, "FREE_EXPANSION", 100_000)
    monkeypatch.setattr(limits, "MAX_EXPANSION_RATIO", 1)
    assert "its text" in cli("inspect", "a.mat").err


@pytest.mark.parametrize("field", ["", ".", "a/b"])
def test_a_field_that_hdf5_cannot_name_is_refused(field):
    with open("a.mat", "w+b") as file, job_scope(), pytest.raises(tensorconv.LossError, match="field named"):
        v73.write(Record({"s": Record({field: UNSET})}), file, WriteOptions(False))


def test_the_lists_of_texts_in_records_are_columns_as_in_v5():
    Path("in.json").write_text('{"s": [{"t": ["a", "b"]}, {"t": ["a", "b", "c"]}]}')
    tensorconv.convert("in.json", "out.mat", mat_version="7.3")
    assert [cells.shape for cells in hdf5storage.loadmat("out.mat")["s"]["t"].flat] == [(2, 1), (3, 1)]
