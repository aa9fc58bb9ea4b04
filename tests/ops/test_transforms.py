"""Selection, transforms and casts against NumPy and exact Python arithmetic."""

import json
import math
import pickle
from fractions import Fraction
from pathlib import Path

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tensorconv
from tensorconv.core import thresholds
from tensorconv.core.elements import SIGNED, UNSIGNED
from tensorconv.core.tensors.casting import Tolerance, cast
from tensorconv.core.tensors.copy import to_array
from tensorconv.core.tensors.tensor import Tensor
from tests.support import SAMPLES, assert_same, files_here

A = np.arange(120, dtype="i2").reshape(4, 1, 5, 6)
INTEGERS = (*SIGNED, *UNSIGNED)
REALS = ("bool", *INTEGERS, "float16", "float32", "float64")


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ("--slice 1:3", A[1:3]),
        ("--slice=-1,...,::-2", A[-1, ..., ::-2]),
        ("--slice [:,0,2:99]", A[:, 0, 2:99]),
        ("--slice 3:1", A[3:1]),
        ("--permute 3,0,-2,1", A.transpose(3, 0, 2, 1)),
        ("--reverse-axes --reshape=-1x8", A.T.reshape(-1, 8)),
        (
            "--dtype single --squeeze --permute 2,1,0 --slice 0",
            A[0].transpose(2, 1, 0).squeeze().astype("f4"),
        ),
    ],
)
def test_transforms_in_their_order(options, wanted, cli):
    tensorconv.save("a.mat", A)
    assert cli("convert", "a.mat", "-o", "b.npy", *options.split()) == (0, "", "")
    assert_same(np.load("b.npy"), wanted)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--slice 4", "outside 'x' (4x1x5x6)"),
        ("--slice 0,0,0,0,0", "more entries"),
        ("--slice ::0", "does not understand"),
        ("--permute 0,1", "each axis"),
        ("--reshape 7,-1", "cannot make"),
        ("--var y", "nothing is named 'y'; it has x"),
    ],
)
def test_a_bad_transform_is_explained(options, words, cli):
    np.save("a.npy", A)
    assert words in cli("convert", "a.npy", "-o", "b.npy", *options.split()).err
    assert files_here() == ["a.npy"]


@pytest.mark.parametrize("part", ["real", "imag", "abs", "angle", "conj", "pair"])
def test_parts(part):
    z = np.array([[3 - 4j, -1], [0, 2j]], "c8")
    np.save("z.npy", z)
    wanted = np.stack([z.real, z.imag], -1) if part == "pair" else getattr(np, part)(z)
    assert_same(tensorconv.load("z.npy", part=part), wanted)


def test_parts_do_not_depend_on_the_layout():
    z = np.random.default_rng(0).normal(size=(50, 2)).view(complex)
    np.save("forward.npy", z)
    np.save("backward.npy", z[::-1])
    for part in ("abs", "angle"):
        assert_same(
            tensorconv.load("backward.npy", slice="::-1", part=part),
            tensorconv.load("forward.npy", part=part),
        )


@given(st.slices(6), st.slices(5) | st.integers(-5, 4), st.booleans())
def test_a_sparse_matrix_is_cut_without_being_made_dense(rows, columns, reverse):
    dense = np.arange(30.0).reshape(6, 5) % 3
    tensorconv.save("a.mat", scipy.sparse.csc_array(dense))
    spelled = (
        f"{at.start}:{at.stop}:{at.step}" if isinstance(at, slice) else str(at) for at in (rows, columns)
    )
    got = tensorconv.load("a.mat", "x", slice=",".join(spelled).replace("None", ""), reverse_axes=reverse)
    wanted = dense[rows, columns].T if reverse else dense[rows, columns]
    assert_same(got.toarray() if isinstance(columns, slice) else got, wanted)


def test_abs_of_the_lowest_integer():
    np.save("a.npy", np.int8([-128, 5]))
    assert_same(tensorconv.load("a.npy", part="abs"), np.uint8([128, 5]))


@pytest.mark.parametrize(
    ("source", "target"), [("?", "u1"), ("u2", "i4"), ("f2", "f4"), ("i8", "i4"), ("u4", "i4"), ("u8", "i4")]
)
def test_lush_widens_what_it_lacks(source, target):
    tensorconv.save("a.lush", np.array([0, 1], source))
    assert_same(tensorconv.load("a.lush"), np.array([0, 1], target))


@pytest.mark.parametrize(
    ("array", "options", "words"),
    [
        (np.array([1, 2**31]), "-o b.lush", ("a.npy: 'x' holds 2147483648", "--to")),
        (np.array([1j]), "-o b.lush", ("'x' is complex128", "--part")),
        (np.array([2**53 + 1]), "-o b.mat --mat-version 4", ("9007199254740993",)),
        (np.array([1, 2.5]), "-o b.npy --dtype int32", ("holds 2.5", "--lossy")),
        (np.array([1e39]), "-o b.npy --dtype float32", ("holds 1e+39", "--lossy")),
        (np.zeros((2, 2, 2)), "-o b.csv", ("3 axes", "--reshape")),
    ],
)
def test_a_refusal_names_the_tensor_the_value_and_the_option(array, options, words, cli):
    np.save("a.npy", array)
    done = cli("convert", "a.npy", *options.split())
    assert (done.status, files_here()) == (2, ["a.npy"])
    assert all(word in done.err for word in words), done.err


def test_values_outside_a_slice_are_not_judged():
    np.save("a.npy", np.array([1, 300, 2]))
    assert_same(tensorconv.load("a.npy", slice="::2", dtype="uint8"), np.uint8([1, 2]))


def one_value(dtype):
    edges = [
        sign * (2**bits + step)
        for bits in (7, 8, 11, 15, 24, 31, 32, 53, 63, 64)
        for step in (-1, 0, 1)
        for sign in (1, -1)
    ]
    with np.errstate(over="ignore"):
        if dtype in INTEGERS:
            edges = [edge for edge in edges if np.iinfo(dtype).min <= edge <= np.iinfo(dtype).max]
        listed = [np.array(edge if dtype in INTEGERS else float(edge), dtype) for edge in edges]
    return st.sampled_from(listed) | arrays.arrays(dtype, ())


@settings(max_examples=1500)
@given(st.sampled_from(REALS).flatmap(one_value), st.sampled_from(REALS))
def test_an_exact_cast_keeps_the_value_or_refuses(value, target):
    number = value.item()
    with np.errstate(all="ignore"):
        fits = value.astype(target).item() == number or (number != number and target.startswith("float"))
    try:
        result = to_array(cast(Tensor.of(value), np.dtype(target), Tolerance.EXACT, "x", "")).item()
    except tensorconv.LossError:
        assert not fits
    else:
        assert fits and (result == number or number != number)


@settings(max_examples=1000)
@given(
    st.sampled_from(REALS).flatmap(one_value)
    | st.sampled_from([np.array(x) for x in (0.5, -2.5, 0.49999999999999994)]),
    st.sampled_from(INTEGERS),
)
def test_a_lossy_cast_rounds_and_saturates_as_matlab_does(value, target):
    number, limits = value.item(), np.iinfo(target)
    if math.isfinite(number):
        number = math.floor(abs(Fraction(number)) + Fraction(1, 2)) * (1 if number > 0 else -1)
    wanted = 0 if number != number else min(max(number, limits.min), limits.max)
    assert to_array(cast(Tensor.of(value), np.dtype(target), Tolerance.LOSSY, "x", "")).item() == wanted


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ("--var s", ["s.a", "s.c.1", "s.c.2"]),
        ("--var s.c.2 --var b", ["s.c.2", "b"]),
        ("--var *.a", ["s.a"]),
        ("--var w[0]", ["w[0]"]),
        ("--var s.c.2 --name y", ["y"]),
        ("--var s.c --name y", ["y.1", "y.2"]),
    ],
)
def test_selection_keeps_dotted_names(options, names, cli):
    tensorconv.save("a.t7", {"s": {"a": A, "c": [A, A]}, "b": A, "w[0]": A, "w0": A})
    assert cli("convert", "a.t7", "-o", "b.npz", *options.split()).status == 0
    assert np.load("b.npz").files == names


def test_a_mistyped_variable_gets_a_suggestion(cli):
    tensorconv.save("a.npz", {"images": A})
    assert "did you mean 'images'?" in cli("inspect", "a.npz", "--var", "Imags").err


def test_a_chosen_cell_keeps_its_number_in_matlab(cli):
    tensorconv.save("a.mat", {"c": [A, A + 1, A + 2]})
    assert cli("convert", "a.mat", "--var", "c.2", "-o", "b.mat", "--verify") == (0, "", "")
    assert_same(tensorconv.load("b.mat", "c.2"), A + 1)


@pytest.mark.parametrize("option", ["--slice", "--rescale", "--columns"])
def test_an_empty_option_is_refused(option, cli):
    np.save("a.npy", A)
    for command in (("inspect",), ("convert", "-o", "b.npy")):
        assert cli(*command, "a.npy", option, "") == (
            2,
            "",
            f"tensorconv: {option} is empty; give it a value, or drop it\n",
        )


def test_an_input_shape_needs_a_network_in_some_file(cli):
    np.save("a.npy", A)
    done = cli("inspect", "a.npy", "--input-shape", "1,16,16")
    assert (done.status, "finds no network" in done.err) == (2, True)
    assert cli("inspect", SAMPLES / "digits-net.t7", "a.npy", "--input-shape", "1,16,16").status == 0


@pytest.fixture(params=[False, True], ids=["small", "large"])
def lines(request, cli):
    """Those of a conversion to CSV that has nothing to report, with every size threshold one way."""

    def convert(*arguments):
        done = cli("convert", *arguments, "--to", "csv", "-o", "-")
        assert (done.status, done.err) == (0, "")
        return done.out.split()

    with thresholds.forced(all_are_large=request.param):
        yield convert


def test_a_column_with_a_gap_is_one_array(lines, cli):
    Path("a.csv").write_text("n,v\na,10\nb,15\nc,20\nd,\n")
    assert lines("a.csv", "--rescale", "auto") == ["n,v", "a,0", "b,128", "c,255", "d,"]
    assert lines("a.csv", "--var", "v", "--part", "pair") == ["v_1,v_2", "10,0", "15,0", "20,0", '"",']
    tensorconv.convert("a.csv", "a.parquet", rescale="auto", verify=True)
    assert pq.read_schema("a.parquet").field("v").type == "uint8"
    for option, wanted in (
        ("--reshape=2,2", [[10, 15], [20, np.nan]]),
        ("--part=pair", [[10, 0], [15, 0], [20, 0], [np.nan, np.nan]]),
    ):
        assert "now of doubles" in cli("convert", "a.csv", "--var", "v", option, "-o", "a.npy").err
        assert_same(np.load("a.npy"), wanted)


@pytest.mark.parametrize("output", ["a.parquet", "a.mat", "a.npz"])
def test_a_slice_that_misses_the_gap_has_none(output, cli):
    Path("a.csv").write_text("n,v\na,10\nb,\n")
    done = cli("convert", "a.csv", "--slice", "0:1", "-o", output, "--verify")
    assert (done.status, "absent" in done.err) == (0, False)
    assert_same(tensorconv.load(output, "*v").ravel(), np.int64([10]))


def test_the_single_values_of_a_field_share_a_range(lines):
    records = np.empty((1, 4), [("a", object), ("m", object)])
    for at, value in enumerate((np.int16(10), 15.0, np.empty((0, 0)), 20.0)):
        records[0, at] = value, np.array([at, at + 2.0])
    scipy.io.savemat("a.mat", {"s": records})
    assert lines("a.mat", "--rescale", "auto") == [
        "a,m_1,m_2",
        "0,0,102",
        "128,51,153",
        ",102,204",
        "255,153,255",
    ]
    scaled = tensorconv.load("a.mat", "s", rescale="auto")
    assert [own["a"].tolist() for own in scaled] == [[[0]], [[128]], [], [[255]]]
    assert all(own["m"].tolist() == [[0, 255]] for own in scaled)


def test_what_lies_under_a_gap_has_no_part_in_a_range(lines):
    Path("a.pkl").write_bytes(pickle.dumps([{"a": value, "n": "k"} for value in (10, None, 20)]))
    assert lines("a.pkl", "--rescale", "auto") == ["a,n", "0,k", ",k", "255,k"]


@pytest.mark.parametrize("source", ["a.json", "a.pkl"])
def test_records_of_bare_numbers_are_transformed_as_a_table_or_refused(source, lines, cli):
    records = [{"a": 1.5, "b": 300}, {"a": 2.5, "b": 400}]
    Path(source).write_bytes(json.dumps(records).encode() if source == "a.json" else pickle.dumps(records))
    assert "holds 1.5" in cli("convert", source, "--dtype", "uint8", "-o", "a.csv").err
    assert lines(source, "--dtype", "uint8", "--lossy") == ["a,b", "2,255", "3,255"]
    assert lines(source, "--part", "imag") == ["a,b", "0,0", "0,0"]
    tensorconv.convert(source, "a.parquet", dtype="float32", verify=True)
    assert pq.read_schema("a.parquet").types == ["float", "float"]
    assert "--reshape finds no array" in cli("convert", source, "--reshape", "7,7", "-o", "a.csv").err
    assert "add --table" in cli("convert", source, "--slice", "0:1", "-o", "b.json").err
    assert cli("convert", source, "--slice", "0:1", "--table", "-o", "b.json").status == 0
    assert json.loads(Path("b.json").read_text()) == records[:1]


def test_bare_numbers_beside_an_array_only_describe_it(cli):
    tensorconv.save("a.npz", {"l": [1.5, 300]}, dtype="uint8", lossy=True)
    assert_same(np.load("a.npz")["l"], np.uint8([2, 255]))
    tensorconv.save("a.t7", {"l": [1.5, 300]}, slice="1:")
    assert isinstance(part := tensorconv.load("a.t7", "l"), list) and part == [300]
    tensorconv.save("a.t7", {"m": np.eye(2), "l": [1.5, 300], "k": 0.5}, dtype="uint8")
    assert tensorconv.load("a.t7", "l") == [1.5, 300]
    assert cli("convert", "a.t7", "--var=m", "--var=k", "--dtype=int8", "-o", "a.csv").status == 0


@pytest.mark.parametrize(
    ("data", "option"),
    [
        (np.array(["a", "b"]), "--dtype=uint8"),
        (np.array(["2024-01-31"], "M8[s]"), "--part=real"),
        *(("text", option) for option in ("--reshape=2,2", "--permute=0", "--slice=0", "--reverse-axes")),
    ],
)
def test_a_transform_that_finds_nothing_is_refused(data, option, cli):
    tensorconv.save("a.h5", {"v": data})
    assert f"or drop {option.split('=')[0]}" in cli("convert", "a.h5", option, "-o", "b.h5").err
    assert cli("convert", "a.h5", "--squeeze", "-o", "b.h5") == (0, "", "")


def test_squeeze_acts_within_the_rows_of_a_table():
    np.save("a.npy", A)
    assert np.shape(tensorconv.load(["a.npy", "a.npy"], stack=True, slice=":1", squeeze=True)["x"]) == (
        1,
        4,
        5,
        6,
    )


def test_a_transform_that_loses_the_names_of_columns_says_so(lines, cli):
    Path("a.csv").write_text("a,b\n1,2\n3,4\n")
    assert lines("a.csv", "--reshape", "2,2") == ["a,b", "1,2", "3,4"]
    for option, value in ("--reshape", "4,1"), ("--permute", "1,0"), ("--slice", "0"), ("--slice", ":,0"):
        done = cli("convert", "a.csv", option, value, "-o", "b.csv", "--strict")
        assert (done.status, f"{option} does not keep the names of columns" in done.err) == (2, True)


def test_a_magnitude_that_overflows_is_refused():
    np.save("a.npy", np.complex64([complex(np.inf, 1), 3e38 + 3e38j]))
    with pytest.raises(tensorconv.LossError, match="--lossy"):
        tensorconv.load("a.npy", part="abs")
    assert tensorconv.load("a.npy", part="abs", slice=":1").tolist() == [np.inf]
    assert tensorconv.load("a.npy", part="abs", lossy=True).tolist() == [np.inf, np.inf]


@pytest.mark.parametrize(("dtype", "low"), [("i8", 2**62), ("i8", -(2**63)), ("u8", 2**64 - 3), ("i8", -1)])
def test_long_integers_are_rescaled_by_their_exact_differences(dtype, low):
    np.save("a.npy", np.array([low, low + 1, low + 2], dtype))
    assert tensorconv.load("a.npy", rescale="auto").tolist() == [0, 128, 255]
    assert tensorconv.load("a.npy", rescale=f"{low + 1},{low + 2}").tolist() == [0, 0, 255]


def test_a_list_of_bare_numbers_beside_an_array_is_passed_by_though_it_has_a_gap(cli):
    Path("a.pkl").write_bytes(pickle.dumps({"shape": [None, 784], "w": np.ones(2)}))
    done = cli("convert", "a.pkl", "--dtype", "uint8", "--to", "json", "-o", "-")
    assert done.json() == {"shape": [None, 784], "w": [1, 1]}


def test_columns_that_numbers_name_have_a_range_each(cli):
    Path("a.json").write_text('[{"2019":1,"2020":100},{"2019":2,"2020":200}]')
    assert cli("convert", "a.json", "--rescale", "auto", "--to", "csv", "-o", "-").out.endswith(
        "0,0\n255,255\n"
    )


def test_integers_keep_their_fill_value_among_integers(cli):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", data=[2**60 + 1, -9]).attrs["_FillValue"] = -9
    assert cli("convert", "a.h5", "--strict", "--dtype", "int64", "-o", "b.h5").status == 0
    with h5py.File("b.h5") as file:
        assert (file["x"][()].tolist(), file["x"].attrs["_FillValue"]) == ([2**60 + 1, -9], -9)


def test_a_slice_into_a_table_reports_what_the_whole_would(cli):
    records = np.array([[(1.0,), (2.0,)], [(3.0,), (4.0,)]], [("v", object)])
    scipy.io.savemat("a.mat", {"s": records})
    whole, part = (
        cli("convert", "a.mat", *options, "-o", "a.csv").err for options in ([], ["--slice", ":2"])
    )
    assert "2x2" in whole and part == whole


def test_squeeze_drops_every_axis_of_length_one_within_the_rows(cli):
    Path("a.jsonl").write_text('{"a":[[1]],"b":[[1,2]]}\n')
    assert cli("convert", "a.jsonl", "--squeeze", "--to", "jsonl", "-o", "-").out == '{"a":1,"b":[1,2]}\n'
