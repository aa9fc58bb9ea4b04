"""Any tree through HDF5: what h5py sees in the file, and that the tree comes back as it was."""

import json
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import tensorconv
from tensorconv.core.limits import MAX_DEPTH
from tensorconv.core.running.scope import job_scope
from tensorconv.core.strings import Strings
from tensorconv.core.tensors.sharing import SharedStorage, footprint
from tensorconv.core.tensors.sparse import Entries, Sparse
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import Class, Traits
from tensorconv.core.tree import (
    MISSING,
    UNSET,
    BareKey,
    Categories,
    Link,
    Opaque,
    Record,
    Scalar,
    Sequence,
    Table,
    TableKind,
    Text,
    Texts,
    Times,
    list_of_numbers,
    struct_array,
)
from tensorconv.formats import WriteOptions, hdf5
from tensorconv.ops.inputs import open_document
from tests.support import DATA, assert_same
from tests.trees import TREES

ARRAYS = {
    "half": np.arange(6, dtype="f2").reshape(2, 3),
    "flags": np.array([True, False]),
    "scalar": np.array(2**40),
    "empty": np.empty((0, 3), "u2"),
    "large": np.random.default_rng(0).integers(0, 9, (300, 41, 50)).astype("f4"),
}


def tensor(values, dtype=None, **traits):
    return replace(Tensor.of(np.array(values, dtype)), traits=Traits(**traits))


def texts(*strings):
    return Texts.of(Strings.of(strings))


def write(tree):
    with open("a.h5", "w+b") as file:
        hdf5.write(tree, file, WriteOptions())


def spelled(node, numbers):
    """All that a tree says, in plain values. It tells apart more than `diff` does."""

    def each(items):
        return [spelled(item, numbers) for item in items]

    def named(nodes):
        return [(type(name), name, spelled(item, numbers)) for name, item in nodes.items()]

    match node:
        case None:
            return None
        case Tensor():
            value = node.shape, node.dtype, np.asarray(node.values(), node.dtype).tobytes()
        case Texts():
            value = node.shape, node.strings().tolist()
        case Times():
            value = each([node.counts]), node.unit, node.is_duration, node.zone
        case Categories():
            value = each([node.codes]), list(node.labels.items()), node.is_ordered
        case Sparse():
            value = node.shape, node.dtype, [part.tolist() for part in node.entries()]
        case Record():
            value = named(node.fields)
        case Table():
            value = named(node.columns), node.shape, node.kind
        case Sequence():
            value = node.shape, each(node.items)
        case _:
            value = repr(replace(node, traits=None))
    cls, native, attributes, identity, column_names, *_ = node.traits
    number = None if identity is None else numbers.setdefault(identity, len(numbers))
    return (
        type(node),
        value,
        cls,
        each([native]),
        dict(zip(attributes, each(attributes.values()), strict=True)),
        number,
        column_names,
    )


def assert_comes_back(tree):
    write(tree)
    with job_scope():
        document = open_document("a.h5")
        assert spelled(document.root, {}) == spelled(tree, {}) and not document.losses


LATER, ONCE = Traits(identity="later"), Traits(identity="once")
MANY = 1001
ODD_NODES = {
    "names": Record(
        {name: Scalar(1.0) for name in ("z", "a/b", "a_b", "", ".", "#tensorconv#", "\udce9", "é")}
    ),
    "numbered": Record({"1": Scalar(True), BareKey("2"): Scalar(-(2**70)), "3": Scalar(2**53 + 1)}),
    "empty": Sequence(
        [Record({}), Sequence([], (0,)), struct_array({"a": []}, (0, 1)), struct_array({}, (2, 1))], (2, 2)
    ),
    "holes": Sequence.of([None, Text(("a",)), None]),
    "strings": Sequence.of(
        [texts("a\0\\0", None, "\udce9", "\\"), Texts.of(Strings.of([None]), ()), Text(("a\0",)), texts()]
    ),
    "characters": Sequence.of([Text(("ab", "c\0", "ef", "gh"), (2,)), Text((), (), (0, 4))]),
    "categories": Sequence.of(
        Categories(tensor([0, 1, 2], ">i2"), labels, is_ordered=True)
        for labels in ({}, {1: "", 0: "b"}, {0: "FALSE", 1: "TRUE"}, {n: f"label {n}" for n in range(9000)})
    ),
    "times": Times(tensor([1.5 + 1e-9j, np.nan]), "ms", zone="+02:00"),
    "huge sparse": Sparse(
        (2**28, 2**28), np.dtype(bool), 1, lambda: Entries(*map(np.array, ([5], [9], [0, 1], [True])))
    ),
    "object": Opaque("function", Traits(Class("Torch7", "f", 2, True), Record({"a/": Opaque("thread")}))),
    "column names": Record({"a": tensor([[1, 2]], column_names=("x", "y"))}),
    "table": Table(
        {
            "Row": replace(texts("r", "s"), traits=Traits(attributes={"unit": Text(("m",))})),
            "km/h": list_of_numbers(tensor([7, 8]), tensor([False, True])),
            "inner": Table({"c": Text(("ab", "cd"))}, (2,)),
        },
        (2,),
        TableKind.INDEXED,
    ),
    "records": struct_array(
        {
            "n": [Scalar(1.5), MISSING],
            "s": [Record({"a": tensor([1])}), UNSET],
            "mixed": [Scalar(1), Text(("a",))],
        },
        (2,),
        Traits(Class("MATLAB", "old", 1)),
    ),
    "long list": Sequence([tensor([[n]]) for n in range(MANY - 1)] + [UNSET], (1, MANY)),
    "long lists of uneven items": Record(
        {
            "arrays": Sequence.of([tensor(np.ones((n % 3, 2))) for n in range(MANY)]),
            "lists": Sequence.of([Sequence.of([Scalar(n), Text(("a",))][: n % 3]) for n in range(MANY)]),
            "records": Sequence.of(
                [struct_array({"a": [Scalar(n)] * (n % 3)}, (1, n % 3)) for n in range(MANY)]
            ),
            "kinds": Sequence.of(
                [[MISSING, Scalar(n), Scalar(0.5), Opaque("f"), None][n % 5] for n in range(MANY)]
            ),
        }
    ),
    "attributes": Record(
        {},
        Traits(
            attributes={
                "tensorconv": Text(("mine",)),
                "": Scalar(2),
                "number": Scalar(2.5),
                "missing": texts(None, "a"),
                "struct": Record({"a": tensor(1)}),
                "nested": tensor(1, attributes={"a": tensor([])}),
            }
        ),
    ),
    "links": Record(
        {"first": Link(LATER), "then": Record({"self": Link(LATER), "root": Link(ONCE)}, LATER)}, ONCE
    ),
    "link in native state": Record(
        {"a": tensor(1, identity="later")}, Traits(Class("Python", "C"), Link(LATER))
    ),
}


@pytest.mark.parametrize("name", ODD_NODES)
def test_odd_nodes_come_back_as_items_and_as_the_root(name):
    assert_comes_back(ODD_NODES[name])
    assert_comes_back(Record({"item": ODD_NODES[name]}))


@given(TREES)
def test_any_tree_comes_back(tree):
    assert_comes_back(tree)


def test_a_tree_of_the_greatest_depth(cli):
    data = np.eye(2)
    for _ in range(MAX_DEPTH - 1):
        data = {"f": data}
    tensorconv.save("a.h5", data)
    assert cli("convert", "a.h5", "-o", "a.mat", "--mat-version", "7.3", "--verify").status == 0


def test_a_link_into_what_was_not_picked(cli):
    write(Record({"a": Record({"to": Link(LATER)}), "b": tensor([4, 5], identity="later")}))
    assert cli("convert", "a.h5", "--var", "a", "--to", "json", "-o", "-").json() == {"a": {"to": [4, 5]}}


@pytest.mark.parametrize("compress", [False, True])
def test_plain_things_need_no_marks(compress):
    tensorconv.save("a.h5", {"g": ARRAYS, "list": [np.array([1j]), "text"]}, compress=compress)
    with h5py.File("a.h5") as file:
        assert list(file["g"]) == list(ARRAYS)
        for name, array in ARRAYS.items():
            assert_same(file["g"][name][...], array)
        assert (file["list/1"][0], file["list/2"].asstr()[()]) == (1j, "text")
        assert file["g/large"].compression == ("gzip" if compress else None)
        assert not file.attrs and not file.visititems(lambda _, item: dict(item.attrs) or None)


def test_a_lone_array_is_x():
    tensorconv.save("a.h5", np.eye(2))
    with h5py.File("a.h5") as file:
        assert list(file) == ["x"] and not file.attrs
    assert_same(tensorconv.load("a.h5")["x"], np.eye(2))


def test_h5py_sees_an_array_for_each_column():
    fields = {"score": [tensor([[0.5]]), UNSET, tensor([[2.0]])], "name": [Text((name,)) for name in "abc"]}
    write(Record({"s": struct_array(fields, (1, 3)), "t": ODD_NODES["table"]}))
    with h5py.File("a.h5") as file:
        assert_same(file["s/score"][...], [0.5, np.nan, 2])
        assert list(file["s/name"].asstr()) == ["a", "b", "c"]
        assert_same(file["t/km_h"][...], [7, np.nan])
        assert json.loads(file["s"].attrs["tensorconv"]) == {"kind": "records", "shape": [1, 3]}


def test_scipy_takes_a_sparse_matrix_as_it_lies():
    matrix = scipy.sparse.random_array((10**6, 10**6), density=1e-10, rng=np.random.default_rng(0))
    tensorconv.save("a.h5", {"m": matrix})
    with h5py.File("a.h5") as file:
        row, col, data = (file["m"][name][...] for name in ("row", "col", "data"))
    assert not (scipy.sparse.coo_array((data, (row, col)), matrix.shape) != matrix).nnz


def test_a_table_that_another_program_has_changed_is_read_as_it_now_is(cli):
    write(Table({"a": tensor([1, 2])}, (2,)))
    with h5py.File("a.h5", "r+") as file:
        file["b"] = [1, 2, 3]
    done = cli("convert", "a.h5", "--to", "json", "-o", "-")
    assert done.json() == {"a": [1, 2], "b": [1, 2, 3]} and "its mark 'shape' does not fit" in done.err
    assert cli("convert", "a.h5", "-o", "b.h5", "--strict").status == 2


def test_tied_weights_stay_tied_unless_one_is_edited(cli):
    weights = np.arange(6.0).reshape(2, 3)
    whole = Tensor.dense(SharedStorage(Tensor.of(weights).storage, set()), weights.shape)
    write(Record({"back": whole.reversed(), "forth": whole, "row": whole[0, :]}))
    with job_scope():
        back, forth, row = open_document("a.h5").root.fields.values()
        assert footprint(back) == footprint(forth) and row.storage is not forth.storage
        assert_same(back.values(), weights.T)
        assert_same(forth.values(), weights)
    with h5py.File("a.h5", "r+") as file:
        assert_same(file["back"][...], weights.T)
        file["forth"][0, 0] = 9
    assert "marked as tied differ" in cli("convert", "a.h5", "-o", "a.npz").err


KINDS = "list records table sparse struct opaque link lone number datetime categories characters strings"
KEYS = (
    "shape rows item_shape gaps fillers numbers missing escaped names bare index unit zone codes labels pages"
)
WRONG_VALUES = st.sampled_from(
    [None, True, -1, "1", "2", "x/y", [], [0], [2], [-1], [2**62], ["1"], {}, {"a": 1}]
)
WRONG_MARKS = st.tuples(st.just("kind"), st.sampled_from(KINDS.split())) | st.tuples(
    st.sampled_from([*KEYS.split(), "class", "native", "column_names", "attributes", "linked", "tie"]),
    WRONG_VALUES,
)


@pytest.mark.slow
@given(st.sampled_from(list(ODD_NODES)), st.lists(WRONG_MARKS, min_size=1, max_size=3), st.integers(0, 99))
def test_wrong_marks_are_never_an_internal_error(cli, name, wrong, choice):
    write(Record({"item": ODD_NODES[name]}))
    with h5py.File("a.h5", "r+") as file:
        items = [file]
        file.visititems(lambda _, item: items.append(item))
        attributes = items[choice % len(items)].attrs
        attributes["tensorconv"] = json.dumps(json.loads(attributes.get("tensorconv", "{}")) | dict(wrong))
    for command in ("inspect a.h5", "convert a.h5 -o b.h5 --verify"):
        assert cli(*command.split()).status in (0, 2)


def test_the_layout_of_the_marks_has_not_changed():
    later = ("categories", "link in native state", "long lists of uneven items")
    names = [name for name in ODD_NODES if name not in later]
    with job_scope():
        found = open_document(str(DATA / "hdf5/marks.h5")).root
        assert spelled(found, {}) == spelled(Record({name: ODD_NODES[name] for name in names}), {})


@pytest.mark.parametrize("count", [1000, 1001])
def test_uneven_lists_of_lists_come_back_however_many_they_are(count, cli):
    Path("a.json").write_text(json.dumps(records := [{"c": [[at, 1]] * (at % 3)} for at in range(count)]))
    assert cli("convert", "a.json", "-o", "a.h5").status == 0
    assert cli("convert", "a.h5", "--strict", "--to", "json", "-o", "-").json() == records


@pytest.mark.parametrize("value", [7, True, 2**53 + 1])
def test_a_gap_among_integers_is_no_zero_to_other_programs(value, cli):
    pq.write_table(pa.table({"v": [value, None]}), "in.parquet")
    assert cli("convert", "in.parquet", "--strict", "--verify", "-o", "out.h5").status == 0
    with h5py.File("out.h5") as file:
        np.testing.assert_equal(file["v"][()], [value, 0 if value > 2**53 else np.nan])
    assert cli("convert", "out.h5", "-o", "back.parquet").status == 0
    assert pq.read_table("back.parquet") == pq.read_table("in.parquet")
