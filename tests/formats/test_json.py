"""JSON and JSON lines, against Python's parser and polars."""

import json
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

import tensorconv
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import Each, RaggedColumn, column_of
from tensorconv.formats.json import bulk, by_arrow, document, encoding, lines
from tests.support import SAMPLES, assert_same


@pytest.fixture(params=["one by one", "in bulk"])
def either_way(request, monkeypatch):
    if request.param == "in bulk":
        monkeypatch.setattr(encoding, "_FEW_BYTES", 8)
        monkeypatch.setattr(lines, "CHUNK_BYTES", 0)


def strictly(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is no JSON"))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.array([[2.5]]), "2.5"),
        (np.array([2.5]), "[2.5]"),
        (np.array([[1.0], [-0.0], [10.0]]), "[1,-0.0,10]"),
        (np.arange(6).reshape(2, 3), "[[0,1,2],[3,4,5]]"),
        (np.arange(4).reshape(2, 2, 1), "[[[0],[1]],[[2],[3]]]"),
        (np.empty((0, 0)), "[]"),
        (np.array([np.nan, np.inf, -np.inf]), "[null,1e999,-1e999]"),
        (np.array([2**64 - 1, 1], "u8"), "[18446744073709551615,1]"),
        (np.float32([0.1, 2]), "[0.10000000149011612,2]"),
        (np.array([True, False]), "[true,false]"),
        (np.array([1 + 2j, 3]), '{"real":[1,3],"imag":[2,0]}'),
        (np.array(["é\x1b[0m\x9b", 'a"\\']), '["é\\u001b[0m\\u009b","a\\"\\\\"]'),
        ([np.array([[1.0]]), "a"], '[1,"a"]'),
    ],
)
def test_how_a_value_is_spelled(value, text, either_way):
    tensorconv.save("a.json", value, verify=True)
    assert Path("a.json").read_text("utf-8") == text + "\n"


def test_times_and_durations(cli, either_way):
    moments = pl.Series(["2021-03-28 00:59:59.250", "2021-03-28 01:00:00.000", None]).str.to_datetime(
        time_zone="UTC"
    )
    frame = pl.DataFrame({"at": moments.dt.convert_time_zone("Europe/Paris"), "gap": moments - moments[0]})
    tensorconv.save("a.h5", frame)
    assert strictly(cli("convert", "a.h5", "--to", "json", "-o", "-").out) == [
        {"at": "2021-03-28T01:59:59.25+01:00", "gap": 0},
        {"at": "2021-03-28T03:00:00+02:00", "gap": 0.75},
        {"at": None, "gap": None},
    ]


def test_a_struct_array_is_a_list_of_objects(cli, either_way):
    theirs = scipy.io.loadmat(SAMPLES / "cars.mat", simplify_cells=True)["annotations"]
    wanted = [car | {"bbox": car["bbox"].tolist(), "test": bool(car["test"])} for car in theirs]
    assert strictly(cli("convert", SAMPLES / "cars.mat", "--to", "json", "-o", "-").out) == {
        "annotations": wanted
    }
    assert cli("convert", SAMPLES / "cars.mat", "-o", "a.jsonl", "--verify") == (0, "", "")
    assert pl.read_ndjson("a.jsonl").to_dicts() == wanted


def test_reading_gives_arrays_and_records():
    text = '\ufeff{"m": [[1, null], [3, 1e999]], "s": [{"a": 1, "b": "x"}, {"b": "y", "a": []}], '
    text += '"big": [9007199254740993]}'
    Path("a.json").write_text(text, "utf-8")
    tensorconv.convert("a.json", "a.mat")
    back = scipy.io.loadmat("a.mat")
    assert_same(back["m"], np.array([[1, np.nan], [3, np.inf]]))
    assert_same(back["big"], np.array([[2**53 + 1]]))
    assert [(row["a"].ravel().tolist(), row["b"][0]) for row in back["s"].flat] == [([1], "x"), ([], "y")]


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False)
    | st.text(max_size=3),
    lambda inner: st.lists(inner, min_size=2, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
)


@given(value=VALUES)
def test_json_to_json_keeps_every_value(value):
    Path("a.json").write_text(json.dumps({"v": value}))
    tensorconv.convert("a.json", "b.json", strict=True, verify=True)
    assert strictly(Path("b.json").read_text("utf-8")) == {"v": value}


@pytest.mark.parametrize(
    "rows",
    [
        [{"n": 1, "t": "2021-01-11T10:30:00+02:00", "v": [1.5, 2]}, {"n": None, "t": None, "v": [3, 4]}],
        [{"id": 2**64 - 1, "s": {"a": True}}, {"id": 3, "s": {"a": False}}],
        [{"mixed": 2**53 + 1}, {"mixed": 0.5}],
        [{"mixed": "one"}, {"mixed": 2}],
    ],
)
def test_json_lines_keep_every_value(rows, either_way):
    Path("a.jsonl").write_bytes("".join(json.dumps(row) + "\r\n\r\n" for row in rows).encode())
    tensorconv.convert("a.jsonl", "b.jsonl", verify=True)
    assert list(map(strictly, Path("b.jsonl").read_text("utf-8").splitlines())) == rows


TRICKY = st.sampled_from(
    ["", "é", '"', "\\", '\\"', "null", "2021-01-11", '},{"a":', "}]", "[{", "-Infinity"]
)
COLUMNS = st.sampled_from(
    [
        st.integers(-9, 9) | st.none(),
        st.floats() | st.integers(0, 2**64 - 1),
        st.booleans() | st.none(),
        TRICKY | st.none(),
        st.sampled_from(["x", "y"]),
        st.lists(st.integers(0, 9) | st.none(), min_size=2, max_size=2),
        st.lists(st.booleans(), min_size=1, max_size=1),
        st.lists(st.integers(0, 9), max_size=2),
        st.fixed_dictionaries({"p": st.integers(0, 9), "q": TRICKY}),
        st.fixed_dictionaries({"real": st.just(1), "imag": st.just(2)}),
        st.dictionaries(st.sampled_from("pq"), st.none() | st.just(1)),
        VALUES,
    ]
)
OBJECTS = st.fixed_dictionaries({"a": COLUMNS, "b": COLUMNS}).flatmap(
    lambda columns: st.lists(st.fixed_dictionaries(columns), min_size=3, max_size=9)
)


@pytest.fixture
def short_lists_are_long(monkeypatch):
    for module, name, size in (
        (document, "CHUNK_BYTES", 16),
        (document, "LONG_LIST_BYTES", 32),
        (document, "_OVERLAP_BYTES", 16),
        (by_arrow, "BLOCK_BYTES", 64),
    ):
        monkeypatch.setattr(module, name, size)


@pytest.mark.slow
@given(first=OBJECTS, second=OBJECTS, beside=TRICKY, indent=st.sampled_from([None, 1]))
def test_a_long_list_reads_as_a_short_one_does(first, second, beside, indent, short_lists_are_long, cli):
    Path("a.json").write_text(json.dumps({"u": first, "t": beside, "v": [second, 1]}, indent=indent))
    tensorconv.convert("a.json", "long.h5")
    with mock.patch.object(document, "LONG_LIST_BYTES", 2**30):
        tensorconv.convert("a.json", "short.h5")
    assert cli("diff", "long.h5", "short.h5") == (0, "", "")


def test_python_parses_only_what_is_around_a_long_list(monkeypatch):
    rows = [
        {"id": n, "box": [n, 0.5], "name": None if n % 3 else f'"{n}"', "at": {"x": n}} for n in range(60_000)
    ]
    Path("a.json").write_text(json.dumps({"year": 2014, "images": rows, "last": rows[:2]}))
    monkeypatch.setattr(document, "parsed", parse := mock.Mock(wraps=document.parsed))
    tensorconv.convert("a.json", "b.json")
    assert [len(call.args[0]) < 300 for call in parse.call_args_list] == [True]
    assert strictly(Path("b.json").read_text()) == {"year": 2014, "images": rows, "last": rows[:2]}


def test_a_fault_after_a_long_list_has_its_true_place(cli, short_lists_are_long):
    Path("a.json").write_text('{"a": [' + ",\n".join(['{"n": 1}'] * 20) + '],\n"b": }')
    assert "line 21, column 6" in cli("inspect", "a.json").err


def test_minus_zero_keeps_its_sign():
    Path("a.json").write_text("[-0, 0, 1]")
    assert_same(tensorconv.load("a.json"), np.array([-0.0, 0, 1]))


def test_minus_zero_is_an_integer_among_integers(either_way):
    Path("a.jsonl").write_text('{"a": -0, "b": -0}\n{"a": 9007199254740993, "b": 0.5}')
    table = tensorconv.load("a.jsonl")
    assert_same(table["a"], np.array([0, 2**53 + 1]))
    assert_same(table["b"], np.array([-0.0, 0.5]))


def test_arrow_gets_no_column_for_each_key_of_a_map(monkeypatch, short_lists_are_long):
    rows = [{"counts": {f"word{n}": 1}} for n in range(1200)]
    monkeypatch.setattr(by_arrow, "BLOCK_BYTES", 2**16)
    monkeypatch.setattr(by_arrow.json, "read_json", None)
    Path("a.json").write_text(json.dumps(rows))
    tensorconv.convert("a.json", "b.json")
    assert strictly(Path("b.json").read_text()) == rows


def test_a_long_list_counts_toward_the_depth(cli, short_lists_are_long):
    Path("a.json").write_text('{"k":' * 148 + json.dumps([{"a": {"b": {"c": 1}}}] * 50) + "}" * 148)
    assert "nested more than" in cli("inspect", "a.json").err


@pytest.mark.parametrize("way", ["b.json", "b.jsonl", "b.parquet", "b.h5"])
def test_objects_may_hold_lists_of_objects(way, either_way):
    rows = [{"id": n, "tags": [{"k": k + 0.5, "t": '"' * k} for k in range(n % 3)]} for n in range(7)]
    Path("a.json").write_text(json.dumps(rows))
    tensorconv.convert("a.json", way, verify=True)
    tensorconv.convert(way, "c.json")
    assert strictly(Path("c.json").read_text()) == rows


def test_a_column_of_lists_is_spelled_as_polars_has_it(either_way):
    frame = pl.DataFrame(
        {
            "words": [["a", None], None, [], ["\n"]],
            "counts": [[1, None], [2], None, []],
            "deep": [[[1.5], []], [None], [], None],
        }
    )
    tensorconv.save("a.jsonl", frame)
    assert list(map(strictly, Path("a.jsonl").read_text().splitlines())) == frame.to_dicts()


@pytest.mark.parametrize("text", ['null\n{"a": 1}\n', '{"a": 1}\nnull\n'])
def test_a_line_may_be_null(text, cli):
    Path("a").write_text(text)
    assert cli("inspect", "--json", "a").json()["format"] == "jsonl"


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_any_line_end(end, either_way):
    Path("a").write_bytes(b'{"a": 1}%b{"a": 2}%b' % (end, end))
    assert_same(tensorconv.load("a")["a"], np.array([1, 2]))


def test_a_line_may_lack_a_key(either_way):
    Path("a.jsonl").write_text('{"a": 1}\n{"b": 2.5, "a": 2}')
    table = tensorconv.load("a.jsonl")
    assert_same(table["a"], np.array([1, 2]))
    assert_same(table["b"], np.array([np.nan, 2.5]))


@pytest.mark.parametrize("suffix", ["json", "jsonl"])
def test_a_key_that_is_used_twice_loses_nothing(suffix, cli):
    Path(f"a.{suffix}").write_text('{"a": 1, "a": 2}')
    done = cli("convert", f"a.{suffix}", "--to", suffix, "-o", "-")
    assert (strictly(done.out), "used again" in done.err) == ({"a_2": 1, "a": 2}, True)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b'{"a": 1,\n "b": }', "line 2, column 7"),
        (b'{"a": 1}\n{"a": 2}\n{"a": \n', "line 3"),
        (b'// cars\n[{"a": 1, "b": 2}]', "line 1, column 1: JSON has no comments"),
        (b'# cars\n{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n', "line 1, column 1: JSON has no comments"),
        (b'{"a": 1}\n7\n', "use --from jsonl"),
        (b'{"a":\n"caf\xe9"}', "line 2 is not UTF-8"),
        (b"[" * 50_000, "nested more than"),
        (b'{"a": 123456789012345678901234567890}', "no type holds"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(data, words, cli):
    Path("a").write_bytes(data)
    done = cli("convert", "a", "-o", "b.mat")
    assert (done.status, words in done.err) == (2, True), done.err


@pytest.mark.parametrize(
    "values", [[{"k": 1, "e": [1, 2]}], [[1, 2]], ["a, b", 'c\n"'], [2**53 + 1, 0.5], [True]], ids=str
)
def test_the_suffix_tells_json_lines_where_the_content_cannot(values, cli):
    Path("a.jsonl").write_text("".join(json.dumps(value) + "\n" for value in values))
    assert cli("convert", "a.jsonl", "--to", "json", "-o", "-").json() == values


@pytest.mark.parametrize(("value", "indent"), [({"a": 1}, 1), ([{"a": 1}, {"a": 2}], None), ([1, 2], 1)])
def test_a_document_under_the_suffix_of_json_lines(value, indent, cli):
    Path("a.jsonl").write_text(json.dumps(value, indent=indent))
    assert cli("convert", "a.jsonl", "--to", "json", "-o", "-").json() == value


@pytest.mark.usefixtures("either_way")
def test_a_null_among_like_lists_has_one_type_at_any_size():
    Path("a.jsonl").write_text('{"v":[1,2]}\n{"v":null}\n{"v":[3,4]}\n')
    tensorconv.convert("a.jsonl", "b.parquet")
    column = pl.read_parquet("b.parquet")["v"]
    assert (column.dtype, column.to_list()) == (pl.List(pl.Int64), [[1, 2], None, [3, 4]])


@pytest.mark.usefixtures("either_way")
def test_two_objects_on_one_line_are_refused_at_any_size(cli):
    Path("a.jsonl").write_text('{"v":1}\n{"v":2} {"v":3}\n{"v":4}\n')
    assert "line 2" in cli("convert", "a.jsonl", "-o", "b.parquet").err


def test_one_empty_list_is_a_line(cli):
    Path("a.jsonl").write_text("[]\n")
    assert cli("convert", "a.jsonl", "--to", "jsonl", "-o", "-").out == "[]\n"


def test_a_table_without_rows_is_json_lines_without_any(cli):
    Path("a.jsonl").write_text("")
    assert cli("convert", "a.jsonl", "--to", "json", "-o", "-").json() == []


def test_a_null_among_texts_is_none_in_a_checkpoint(cli):
    Path("a.json").write_text('{"v": ["a", null]}')
    assert cli("convert", "a.json", "--strict", "--verify", "-o", "a.pt").status == 0
    assert tensorconv.load("a.pt") == {"v": ["a", None]}
    assert cli("diff", "a.json", "a.pt").status == 0


@pytest.mark.parametrize("nanoseconds", [0, 1])
def test_a_duration_that_its_seconds_round_is_reported(nanoseconds, cli):
    np.save("in.npy", np.array([200 * 86_400 * 10**9 + nanoseconds, "NaT"], "m8[ns]"))
    assert ("all the digits" in cli("convert", "in.npy", "-o", "out.json").err) == bool(nanoseconds)


def test_a_batch_of_lists_that_have_none_of_their_matrices():
    matrices = column_of([Tensor.of(np.ones(shape)) for shape in [(2, 2), (2, 3)]])
    lists = RaggedColumn.of(Each.LIST, np.array([0, 0, 2]), matrices)
    assert bytes(bulk.each_after(b",", lists[:2])) == b",[],[]"
