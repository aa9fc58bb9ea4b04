"""Plain pickles, against Python's own pickler."""

import argparse
import collections
import dataclasses
import datetime
import gzip
import json
import os
import pickle
import uuid
from pathlib import Path, PurePosixPath
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorconv
from tensorconv.core.files.source import MemorySource
from tensorconv.core.thresholds import forced
from tensorconv.core.tree import shape_of, walk
from tensorconv.formats import ReadOptions
from tensorconv.formats import pickle as pickle_format
from tensorconv.formats.containers.pickle import machine
from tests.support import DATA, assert_same, bytes_read, files_here
from tests.trees import values_of

PROTOCOLS = pytest.mark.parametrize("protocol", range(6))
Point = collections.namedtuple("Point", "x y")
TEXTS = st.text(st.characters(codec="utf-8"), max_size=8)
VALUES = st.recursive(
    st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False) | st.booleans() | TEXTS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=12,
)


@dataclasses.dataclass(slots=True)
class Slotted:
    weight: np.ndarray


class Settings(dict):
    pass


class Hostile:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def through(value, protocol=4, *var):
    Path("a.pkl").write_bytes(pickle.dumps(value, protocol))
    return tensorconv.load("a.pkl", *var)


@PROTOCOLS
@given(value=VALUES)
def test_plain_values(protocol, value):
    loaded = through({"v": value}, protocol)
    assert json.loads(json.dumps(loaded, default=np.ndarray.tolist)) == {"v": value}


@PROTOCOLS
def test_arrays_of_every_kind(protocol):
    large = np.random.default_rng(0).normal(size=(30, 20, 10))
    arrays = {
        "large": large,
        "fortran": np.asfortranarray(large),
        "permuted": large.transpose(1, 2, 0),
        "strided": large[::2, 1],
        "big_endian": np.arange(3, dtype=">i4"),
        "empty": np.empty((0, 2), "u1"),
        "scalar": np.array(1j, "c8"),
        "times": np.array(["2020-02-29T12:00"], "M8[ms]"),
    }
    loaded = through(arrays, protocol)
    for name, array in arrays.items():
        assert_same(loaded[name], array)


@PROTOCOLS
def test_numpys_other_values(protocol):
    values = {
        "records": np.array([(1, [2.5, 3], "é")], [("n", ">u2"), ("pair", "f4", 2), ("word", "U2")]),
        "words": np.array([b"a", b"bc"]),
        "scalars": [np.float32(0.5), np.int8(-3), np.True_, np.str_("é"), np.str_("")],
        "masked": np.ma.array([1, 2], mask=[False, True]),
    }
    wanted = {
        "records": {"n": [1], "pair": [[2.5, 3]], "word": ["é"]},
        "words": ["a", "bc"],
        "scalars": [0.5, -3, True, "é", ""],
        "masked": {"data": [1, 2], "mask": [False, True]},
    }
    np.testing.assert_equal(through(values, protocol), wanted)


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "bsr", "dia"])
def test_sparse_matrices(layout):
    dense = np.array([[0, 2.5, 0], [3, 0, 0]])
    assert_same(through(scipy.sparse.coo_array(dense).asformat(layout)).toarray(), dense)


@PROTOCOLS
def test_the_standard_library(protocol, cli):
    values = {
        "ordered": collections.OrderedDict(b=1, a=2),
        "counts": collections.Counter("aab"),
        "lists": collections.defaultdict(list, k=["x"]),
        "sets": [{"x"}, frozenset("y"), collections.deque("z")],
        "keys": {1: "one", (2, "b"): "pair", b"raw": "bytes"},
        "bytes": [b"text", b"\0\xff", bytearray(b"\0\1")],
        "path": PurePosixPath("/data/set"),
        "when": [datetime.date(2020, 2, 29), datetime.datetime(2020, 2, 29, 1, 2, 3, 400_000)],
        "long": datetime.timedelta(days=1, seconds=0.5),
        "complex": 1 + 2j,
    }
    Path("a.pkl").write_bytes(pickle.dumps(values, protocol))
    assert cli("convert", "a.pkl", "--to", "json", "-o", "-").json() == {
        "ordered": {"b": 1, "a": 2},
        "counts": {"a": 2, "b": 1},
        "lists": {"k": ["x"]},
        "sets": [["x"], ["y"], ["z"]],
        "keys": {"1": "one", "2,b": "pair", "raw": "bytes"},
        "bytes": ["text", [0, 255], [0, 1]],
        "path": "/data/set",
        "when": ["2020-02-29", "2020-02-29T01:02:03.4"],
        "long": 86400.5,
        "complex": {"real": 1, "imag": 2},
    }


@pytest.mark.parametrize("protocol", [2, 5])
def test_objects_are_records_of_their_class(protocol, cli):
    settings = Settings(rate=0.5)
    settings.note = "tuned"
    values = [argparse.Namespace(rate=0.5), Slotted(np.arange(2)), settings, Point(1, "b")]
    Path("a.pkl").write_bytes(pickle.dumps(values, protocol))
    assert cli("convert", "a.pkl", "--to", "json", "-o", "-").json() == [
        {"$class": "argparse.Namespace", "rate": 0.5},
        {"$class": f"{__name__}.Slotted", "weight": [0, 1]},
        {"$class": f"{__name__}.Settings", "rate": 0.5, "note": "tuned"},
        {"$class": f"{__name__}.Point", "1": 1, "2": "b"},
    ]


@PROTOCOLS
def test_nothing_is_run(protocol):
    assert through({"call": Hostile(), "w": 1}, protocol) == {"call": {"1": "ran"}, "w": 1}
    assert not Path("ran").exists()


@pytest.mark.parametrize("protocol", range(3))
def test_python_2(protocol):
    loaded = tensorconv.load(DATA / f"python/python2-protocol{protocol}.pkl")
    assert_same(loaded.pop("data"), np.arange(250, 262).astype("u1").reshape(3, 4))
    assert_same(loaded.pop("labels"), np.arange(100) % 10)
    assert loaded.pop("sparse").toarray().tolist() == [[0, 2], [3, 0]]
    assert list(loaded.pop("ordered").items()) == [("z", 1.5), ("a", 0.5)]
    wanted = {
        "filenames": ["f0.png", "f1.png", "f2.png"],
        "batch_label": "it's batch 1\n",
        "long": 2**40,
        "flag": True,
        "old": {"a": [0, 1]},
        "new": {"b": "é"},
        "records": {"n": [1], "s": ["é"]},
        "day": np.datetime64("2009-04-08"),
    }
    np.testing.assert_equal(dict(loaded), wanted)


@PROTOCOLS
def test_long_lists_are_arrays(protocol):
    random = np.random.default_rng(0)
    lists = {
        "integers": (random.integers(-9, 2**34, 5000) >> random.integers(0, 34, 5000)).tolist(),
        "small": (random.integers(-(2**31), 2**31, 5000) >> random.integers(0, 32, 5000)).tolist(),
        "floats": random.normal(size=5000).tolist(),
        "mixed": [0, 0.5] * 100,
        "numpys": list(random.normal(size=200)),
        "flags": [True, False] * 100,
        "words": [f"é{number}" for number in range(5000)],
    }
    with gzip.open("a.pkl.gz", "wb") as file:
        pickle.dump(lists, file, protocol)
    tensorconv.convert("a.pkl.gz", "a.npz", strict=True)
    for name, values in lists.items():
        assert_same(np.load("a.npz")[name], np.array(values))


NUMBERS = st.sampled_from([0, 1, True, 0.5, 2**53 + 1, 2**63, -(2**63), 2**64, np.float32(2)])
ALIKE = st.recursive(
    NUMBERS | st.sampled_from([None, "a", "", b"a", b"\0", "\udc80", ()]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["p", b"p", "q", 1]), inner),
    max_leaves=6,
)


def all_about(node):
    traits = node.traits._replace(identity=node.traits.identity is not None)
    return type(node), shape_of(node), getattr(node, "dtype", None), traits, repr(values_of(node))


@settings(max_examples=300)
@given(values=st.lists(ALIKE, min_size=2, max_size=6), repeats=st.booleans())
def test_a_column_has_the_items_that_come_one_by_one(values, repeats):
    data, trees = pickle.dumps(values + values[:1] * repeats), []
    for setting in (False, True):
        with forced(all_are_large=setting):
            root = pickle_format.read(MemorySource(data, "a"), ReadOptions()).root
        trees.append([(path, *all_about(node)) for path, node in [("", root), *walk(root)]])
    assert trees[0] == trees[1]


def test_strings_of_a_long_list_can_be_referred_to():
    words = [f"word {number}" for number in range(3000)]
    assert through([words, {words[1500]: words[-1]}])[1] == {"word 1500": "word 2999"}


def test_a_long_list_that_no_type_holds_stays_a_list():
    assert through([2**53 + 1, 0.5] * 100) == [2**53 + 1, 0.5] * 100


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_arrays_stay_in_the_file(protocol):
    through({"large": np.ones(10**6), "small": np.eye(2)}, protocol, "small")
    before = bytes_read()
    assert_same(tensorconv.load("a.pkl", "small"), np.eye(2))
    assert bytes_read() - before < 10**5


def test_shared_items_and_cycles():
    shared = {"w": np.eye(2)}
    shared["self"] = shared
    loaded = through({"a": shared, "b": shared})
    assert loaded["a"] is loaded["b"] is loaded["a"]["self"]


def test_pickles_in_a_row_with_a_cut_off_last_one(cli):
    data = b"".join(pickle.dumps(np.full(2, number)) for number in range(3))
    Path("a.pkl").write_bytes(data)
    np.testing.assert_equal(tensorconv.load("a.pkl"), [[0, 0], [1, 1], [2, 2]])
    Path("a.pkl").write_bytes(data[:-5])
    assert "'3' cannot be read: truncated" in cli("convert", "a.pkl", "-o", "a.npz").err
    assert tensorconv.load("a.pkl", "2").tolist() == [1, 1]


def test_a_table_that_begins_like_a_pickle(cli):
    Path("a.csv").write_text("city\nparis\nprague\n")
    assert json.loads(cli("inspect", "--json", "a.csv").out)["format"] == "text"


def doubled(value, times, pair):
    for _ in range(times):
        value = pair((value, value))
    return pickle.dumps(value)


REFUSALS = {
    "nested": (b"\x80\2" + b"]" * 10**5 + b"a" * (10**5 - 1) + b".", "nested more than"),
    "nested keys": (
        b"\x80\2})" + b"\x85" * 10**5 + b"Ns" + b"." + b"\x80\2]" + b"\x85" * 200 + b".",
        "nested more",
    ),
    "doubled lists": (doubled([], 60, list), "shared references repeat"),
    "doubled tuples": (doubled(1, 60, tuple), "shared references repeat"),
    "repeated text": (pickle.dumps(["x" * 10**5] * 10**5), "would grow"),
    "huge bytes": (b"\x80\4\x8e" + (2**60).to_bytes(8, "little") + b".", "truncated"),
    "empty stack": (b"\x80\2a.", "makes no sense before byte 3"),
    "unknown memo": (b"\x80\2h\5.", "makes no sense"),
    "out of band": (pickle.dumps(np.eye(2), 5, buffer_callback=lambda _: None), "out-of-band"),
    "joblib": (b"\x80\2cjoblib.numpy_pickle\nNumpyArrayWrapper\n)\x81}b\0\0", "joblib"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals(name, cli):
    data, words = REFUSALS[name]
    Path("a.pkl").write_bytes(data)
    done = cli("convert", "a.pkl", "-o", "a.npz")
    assert (done.status, files_here()) == (2, ["a.pkl"])
    assert words in done.err


def test_the_stack_and_the_memo_are_limited(monkeypatch):
    monkeypatch.setattr(machine, "MAX_OPCODES", 1000)
    Path("a.pkl").write_bytes(b"\x80\4" + b"N\x94" * 1000 + b".")
    with pytest.raises(tensorconv.LimitError, match="1,000 instructions"):
        tensorconv.load("a.pkl")


@pytest.mark.parametrize("fold", [0, 1])
@pytest.mark.parametrize(
    "zone",
    [datetime.UTC, datetime.timezone(datetime.timedelta(hours=-3.5)), ZoneInfo("Europe/Berlin")],
    ids=str,
)
def test_a_datetime_with_an_offset_is_a_time(zone, fold, cli):
    moment = datetime.datetime(2021, 10, 31, 2, 30, 0, 125, zone, fold=fold)
    Path("a.pkl").write_bytes(pickle.dumps({"at": moment}))
    assert cli("convert", "a.pkl", "--to", "json", "-o", "-").json() == {"at": moment.isoformat()}


@pytest.mark.parametrize(
    "zone", [None, "UTC", "Europe/Berlin", datetime.timezone(datetime.timedelta(hours=2))]
)
@pytest.mark.parametrize("unit", ["s", "ns"])
def test_the_records_of_a_data_frame_keep_their_times(zone, unit, cli):
    times = (
        pd.to_datetime(["2021-01-01 10:00:01", None, "2021-07-01 00:00:00"]).as_unit(unit).tz_localize(zone)
    )
    frame = pd.DataFrame({"at": times, "after": times - times[0]})
    Path("a.pkl").write_bytes(pickle.dumps(frame.to_dict("records")))
    assert cli("convert", "a.pkl", "--strict", "-o", "b.parquet").status == 0
    written = pd.read_parquet("b.parquet")
    assert written.astype(str).equals(frame.astype(str))


def test_times_with_several_offsets_are_one_column_in_utc(cli):
    moments = [datetime.datetime.fromisoformat(f"2021-03-28T12:00+0{hours}:00") for hours in (1, 2)]
    Path("a.pkl").write_bytes(pickle.dumps([{"at": moment} for moment in moments]))
    assert "several time zones" in cli("convert", "a.pkl", "-o", "b.parquet").err
    assert pd.read_parquet("b.parquet")["at"].tolist() == moments


def test_a_uuid_is_its_text_and_a_time_of_day_a_duration(cli):
    key = uuid.UUID(int=2**127 + 5)
    Path("a.pkl").write_bytes(pickle.dumps({key: datetime.time(1, 0, 2, 500_000)}))
    assert cli("convert", "a.pkl", "--to", "json", "-o", "-").json() == {str(key): 3602.5}


def test_a_series_is_refused_as_a_data_frame_is(cli):
    pd.Series([1, 2]).to_pickle("a.pkl")
    assert "to_frame().to_parquet" in cli("convert", "a.pkl", "-o", "b.json").err


@pytest.mark.parametrize("count", [2, 200])
def test_a_tied_array_of_many_records_is_kept_once(count, cli):
    tied = np.arange(3.0)
    Path("in.pkl").write_bytes(pickle.dumps([{"id": at, "w": tied} for at in range(count)]))
    assert cli("convert", "in.pkl", "--tied-once", "-o", "out.npz").status == 0
    assert [name for name in np.load("out.npz") if name.endswith("w")] == ["1.w"]
