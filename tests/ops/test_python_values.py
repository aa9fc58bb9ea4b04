"""`load` gives dicts and lists, and `save` writes them back as they were."""

import copy
import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
from hypothesis import given, settings

import tensorconv
from tensorconv.ops.compare import Criteria, Side, differences
from tensorconv.ops.losses import Losses
from tensorconv.ops.python_values import from_tree, to_tree
from tensorconv.registry.holds import EVERYTHING
from tests.support import SAMPLES, assert_same
from tests.trees import TREES


@pytest.mark.slow
@settings(max_examples=400)
@given(tree=TREES)
def test_any_tree_comes_back_from_python(tree):
    back = to_tree(from_tree(tree, Losses()))
    lines = differences(Side("a", tree, EVERYTHING), Side("b", back, EVERYTHING), Criteria())
    assert [line for line in lines if "function cannot be compared" not in line] == []


@pytest.fixture
def grid():
    records = np.empty((2, 3), [("id", object), ("name", object)])
    for number, place in enumerate(np.ndindex(2, 3)):
        records[place] = float(number), f"n{number}"
    scipy.io.savemat("a.mat", {"s": records, "c": np.array([[1.0], ["two"]], object)})
    return tensorconv.load("a.mat")


@pytest.mark.parametrize("through", [lambda data: data, copy.deepcopy, lambda data: data.copy()])
def test_a_changed_struct_array_stays_one(grid, through):
    assert isinstance(grid, dict) and isinstance(grid["s"], list) and grid["s"][1]["name"] == "n3"
    grid = through(grid)
    grid["s"][1]["name"] = "changed"
    tensorconv.save("b.mat", grid)
    back = scipy.io.loadmat("b.mat")
    assert (back["s"].shape, back["s"].dtype.names, back["c"].shape) == ((2, 3), ("id", "name"), (2, 1))
    assert [back["s"][place]["name"][0] for place in ((1, 0), (0, 1))] == ["changed", "n1"]


def test_a_struct_array_can_grow(grid):
    grid["s"].append({"id": 9.0, "name": "last"})
    tensorconv.save("b.mat", grid)
    assert scipy.io.loadmat("b.mat")["s"].shape == (1, 7)


def test_loaded_values_can_be_pickled(grid):
    assert pickle.loads(pickle.dumps(grid))["s"][5]["name"] == "n5"


def test_a_table_is_what_pandas_takes():
    frame, theirs = pd.DataFrame(tensorconv.load(SAMPLES / "loans.csv")), pd.read_csv(SAMPLES / "loans.csv")
    assert list(frame.columns) == list(theirs.columns)
    assert frame["issued"].dt.strftime("%Y-%m-%d").tolist() == theirs["issued"].tolist()
    assert_same(frame["rate"], theirs["rate"])


@pytest.mark.parametrize("library", [pd, pl])
def test_save_takes_a_data_frame(library):
    tensorconv.save("a.parquet", library.DataFrame({"n": [1, 2], "word": ["a", None]}))
    assert pl.read_parquet("a.parquet").to_dict(as_series=False) == {"n": [1, 2], "word": ["a", None]}


def test_an_object_that_has_no_form_is_refused():
    with pytest.raises(tensorconv.LossError, match="type Event cannot be saved"):
        tensorconv.save("a.mat", {"a": threading.Event()})


def test_threads_neither_mix_their_files_nor_touch_the_warnings():
    def work(number):
        array = np.full((300, 500), number + 0.5)
        for name in (f"{number}.csv", f"{number}.mat.gz", f"{number}.npz", f"{number}.h5"):
            tensorconv.save(name, array)
            loaded = tensorconv.load(name)
            assert_same(loaded["x"] if isinstance(loaded, dict) else loaded, array)

    work(0)  # Imports may add filters of their own.
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))
    assert warnings.filters == before


def test_a_series_is_an_array_and_an_odd_frame_is_refused():
    tensorconv.save("a.npy", pd.Series([1.0, 2.0]))
    assert_same(np.load("a.npy"), np.array([1.0, 2.0]))
    with pytest.raises(tensorconv.LossError, match="dict of its columns"):
        tensorconv.save("a.mat", pd.DataFrame({"z": [1j]}))


def test_an_option_that_would_be_ignored_is_refused():
    tensorconv.save("a.npy", np.ones(2), heading=None)
    for options in ({"encoding": "cp1252"}, {"heading": 0}, {"lines": "2:"}, {"from_": "npy"}):
        with pytest.raises(tensorconv.TensorconvError, match="give it to load or convert"):
            tensorconv.save("a.csv", np.ones(2), **options)
    for options in ({"to": "csv"}, {"mat_version": "5"}, {"compress": True}, {"plain": True}):
        with pytest.raises(tensorconv.TensorconvError, match="give it to save or convert"):
            tensorconv.load("a.npy", **options)
    with pytest.raises(tensorconv.TensorconvError, match="either an item or var"):
        tensorconv.load(["a.npy", "a.npy"], "x", stack=True, var="nope")
    with pytest.raises(tensorconv.TensorconvError, match="--reshape is empty"):
        tensorconv.load("a.npy", reshape=())
    assert_same(tensorconv.load("a.npy", verify=True, verbatim=True, lossy=True, plain=False), np.ones(2))
