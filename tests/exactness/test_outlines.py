"""One table in each outline that people save it in, with one row, a few and many, to each format of tables."""

import json
import pickle
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io

import tensorconv

NAMES = ["Sepal.Length", "Sepal.Kind", "2020"]
READERS = {"csv": pl.read_csv, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}


def rows_of(count):
    return [(at + 0.5, None if at % 3 == 1 else f"a, {at}", at) for at in range(count)]


def as_pickle(value):
    Path("in").write_bytes(pickle.dumps(value))


def as_json(value):
    Path("in").write_text(value if isinstance(value, str) else json.dumps(value))


# How a frame is saved, the options that it needs, and whether its rows get their keys.
OUTLINES = {
    "an object of columns": (
        lambda frame: as_json(pl.from_pandas(frame).to_dict(as_series=False)),
        [],
        False,
    ),
    "a dict of columns": (lambda frame: as_pickle(frame.to_dict("list")), [], False),
    "a list of dicts": (lambda frame: as_pickle(frame.to_dict("records")), [], False),
    "a list of objects": (lambda frame: as_json(frame.to_json(orient="records")), [], False),
    "pandas' nullable types": (
        lambda frame: as_pickle(
            frame.astype({NAMES[1]: "string"}).astype(object).apply(list).to_dict("list")
        ),
        [],
        False,
    ),
    "a list of rows": (
        lambda frame: as_json(frame.to_json(orient="values")),
        ["--columns", ",".join(NAMES)],
        False,
    ),
    "rows beside their names": (
        lambda frame: as_json(frame.to_json(orient="split")),
        ["--var", "data", "--columns", "columns"],
        False,
    ),
    "an object for each column": (lambda frame: as_json(frame.to_json()), ["--table"], True),
    "a dict for each column": (lambda frame: as_pickle(frame.to_dict()), ["--table"], True),
}


@pytest.mark.parametrize("count", [1, 3, 120])
@pytest.mark.parametrize("outline", OUTLINES)
def test_every_outline_gives_the_same_table(outline, count, cli):
    save, options, has_keys = OUTLINES[outline]
    save(pd.DataFrame(rows := rows_of(count), columns=NAMES))
    for target, read in READERS.items():
        done = cli("convert", "in", *options, "--strict", "--verify", "-o", f"out.{target}")
        assert done.status == 0, done.err
        found = read(f"out.{target}")
        assert (found.columns, found.select(NAMES).rows()) == (["key"] * has_keys + NAMES, rows)


@pytest.mark.parametrize("suffix", ["json", "mat"])
def test_a_struct_of_like_structs_has_a_row_for_each(suffix, cli):
    people = {"ann": {"age": 31, "box": [1, 2]}, "bob": {"age": 47, "box": [3, 4], "key": "b"}}
    if suffix == "mat":
        scipy.io.savemat("in.mat", {"people": people})
    else:
        Path("in.json").write_text(json.dumps(people))
    assert "add --table" in cli("convert", f"in.{suffix}", "-o", "out.csv").err
    done = cli("convert", f"in.{suffix}", "--table", "--strict", "--to", "csv", "-o", "-")
    assert done.out == "key_2,age,box_1,box_2,key\nann,31,1,2,\nbob,47,3,4,b\n"


@pytest.mark.parametrize("count", [1, 2])
def test_one_row_is_a_row_like_any_other(count, cli):
    def lines(*options):
        done = cli("convert", *options, "--strict", "--to", "csv", "-o", "-")
        assert done.status == 0, done.err
        return done.out.splitlines()

    np.savez("in.npz", X=np.ones((count, 3)), n=["p"] * count)
    assert lines("in.npz") == ["X_1,X_2,X_3,n", *["1,1,1,p"] * count]
    as_pickle({"day": [date(2024, 1, 31)] * count, "v": [1.5] * count})
    assert lines("in") == ["day,v", *["2024-01-31,1.5"] * count]
    as_json([[1, "a", 0.5]] * count)
    assert lines("in") == ["x_1,x_2,x_3", *["1,a,0.5"] * count]


def test_the_rows_of_a_character_matrix_label_those_of_a_matrix(cli):
    scipy.io.savemat("in.mat", {"X": np.ones((2, 3)), "n": ["ab", "cd"]})
    assert (
        cli("convert", "in.mat", "--table", "--to", "csv", "-o", "-").out
        == "X_1,X_2,X_3,n\n1,1,1,ab\n1,1,1,cd\n"
    )


@pytest.mark.parametrize("count", [1, 2])
def test_structs_of_vectors_are_a_table_each(count, cli):
    as_json({name: {"step": [1] * count, "loss": [0.5] * count} for name in ("train", "test")})
    done = cli("convert", "in", "--table", "--to", "json", "-o", "-")
    assert done.json() == {name: [{"step": 1, "loss": 0.5}] * count for name in ("train", "test")}


def test_an_inner_struct_of_vectors_stays_a_table_beside_single_values(cli):
    as_json({run: {"name": "n", "log": {"t": [1, 2], "v": [3, 4]}} for run in "ab"})
    assert cli("convert", "in", "--table", "--to", "csv", "-d", "out").status == 0
    assert Path("out/in.b.log.csv").read_text() == "t,v\n1,3\n2,4\n"


def test_a_frame_whose_columns_are_numbered_keeps_its_rows(cli):
    as_json(pd.DataFrame([[1, 2], [3, 4], [5, 6]], index=[-1, 0, 1]).to_json())
    assert cli("convert", "in", "--table", "-o", "out.parquet").status == 0
    assert pl.read_parquet("out.parquet").rows() == [("-1", 1, 2), ("0", 3, 4), ("1", 5, 6)]


@pytest.mark.parametrize(
    "words",
    [
        [["a", "b"]],
        [["a", "b"], ["c", "d"]],
        [["a", "b"], ["c"]],
        [["a"], ["b"]],
        [[5]],
        [[[1, 2]], [[3, 4]]],
    ],
    ids=str,
)
def test_lists_are_a_column_whether_or_not_they_are_even(words, cli):
    as_json({"": {"id": list(range(len(words))), "words": words}})
    assert cli("convert", "in", "--strict", "--verify", "-o", "out.jsonl").status == 0
    assert pl.read_ndjson("out.jsonl").to_dict(as_series=False) == {
        "id": list(range(len(words))),
        "words": words,
    }


def test_rows_of_several_kinds_are_refused_with_the_way_to_their_columns(cli):
    as_json([["a", 1], ["b", 2]])
    assert "add --columns Var1,Var2 " in cli("convert", "in", "-o", "out.parquet").err


def test_an_empty_list_hides_neither_texts_nor_the_advice(cli):
    as_json({"words": ["a", "b"], "none": []})
    assert cli("convert", "in", "--to", "csv", "-o", "-").out == "a\nb\n"
    assert cli("convert", "in", "--to", "jsonl", "-o", "-").out == '"a"\n"b"\n'
    as_json({f"k{count}": {"n": count, "tags": ["a"] * count} for count in range(3)})
    assert "add --table" in cli("convert", "in", "-o", "out.parquet").err
    assert "add --table" in cli("convert", "in", "-o", "out.jsonl").err


@pytest.mark.parametrize("save", [as_json, as_pickle])
@pytest.mark.parametrize("blank", [None, [], {}], ids=str)
def test_a_lone_record_keeps_its_fields_without_a_value(blank, save, cli):
    save(record := {"a": 1, "b": blank, "c": "x"})
    assert cli("convert", "in", "--strict", "--verify", "--to", "jsonl", "-o", "-").json() == record
    if blank != {}:
        assert cli("convert", "in", "--strict", "--to", "csv", "-o", "-").out == "a,b,c\n1,,x\n"


def test_an_unset_field_of_a_lone_struct_is_an_empty_cell(cli):
    scipy.io.savemat("in.mat", {"s": {"a": 1.0, "b": np.zeros((0, 0)), "c": "x"}})
    assert cli("convert", "in.mat", "--strict", "--to", "csv", "-o", "-").out == "a,b,c\n1,,x\n"


@pytest.mark.parametrize("save", [as_json, as_pickle])
def test_single_values_beside_records_are_no_second_table(save, cli):
    save({"count": 2, "status": "ok", "next": None, "data": [{"a": 1}, {"a": 2}]})
    done = cli("convert", "in", "--to", "csv", "-o", "-")
    assert done.out == "a\n1\n2\n" and "'next' (None beside other data)" in done.err


def test_a_format_of_tables_takes_the_option_for_one_where_it_finds_one_anyway(cli):
    as_json({"a": [1, 2], "b": [3, 4], "title": "t"})
    assert cli("convert", "in", "--table", "--to", "csv", "-o", "-").out == "a,b\n1,3\n2,4\n"
    assert "--var a --var b" in cli("convert", "in", "--table", "-o", "out.npz").err


def test_loaded_columns_are_arrays():
    as_json({"a": [1, 2], "b": [[3], [4]]})
    table = tensorconv.load("in", table=True)
    assert table["a"].shape == (2,) and [row.shape for row in table["b"]] == [(1,), (1,)]


@pytest.mark.parametrize("source", ["jsonl", "parquet"])
def test_a_null_leaves_a_column_one_array(source, cli):
    rows = [{"s": {"p": 1}, "v": [1, 2], "i": 1}, dict.fromkeys("svi"), {"s": {"p": 3}, "v": [3, 4], "i": 3}]
    frame = pl.DataFrame(rows)
    frame.write_ndjson("in") if source == "jsonl" else frame.write_parquet("in")
    assert "an absent value" in cli("convert", "in", "-o", "out.npz").err
    expected = {"s.p": [1, np.nan, 3], "v": [[1, 2], [np.nan] * 2, [3, 4]], "i": [1, np.nan, 3]}
    np.testing.assert_equal(dict(np.load("out.npz")), expected)
    assert cli("convert", "in", "--var", "i", "-o", "out.mat").status == 0
    np.testing.assert_equal(scipy.io.loadmat("out.mat")["i"].ravel(), expected["i"])
    assert cli("convert", "in", "--var", "i", "--to", "jsonl", "-o", "-").out.startswith('{"i":1}\n')


@pytest.mark.parametrize("count", [2, 200])
def test_the_numbers_of_records_take_a_type(count, cli):
    as_json({"rate": 0.1, "s": [{"a": 1, "v": [1, 2]}] * count})
    assert cli("convert", "in", "--dtype", "float32", "-o", "out.mat").status == 0
    found = scipy.io.loadmat("out.mat")
    assert [own.dtype for own in (*found["s"][0, -1], found["rate"])] == ["f4", "f4", "f8"]


@pytest.mark.parametrize("save", [as_json, as_pickle])
@pytest.mark.parametrize("target", ["jsonl", "parquet"])
def test_a_lone_record_keeps_its_short_lists(target, save, cli):
    save(record := {"a": 1, "tags": ["x"], "b": [5], "c": [[1, 2]], "d": [None]})
    assert cli("convert", "in", "--strict", "--verify", "-o", f"out.{target}").status == 0
    assert READERS[target](f"out.{target}").to_dicts() == [record]


@pytest.mark.parametrize(
    "other", [{"x": [1, 2], "y": [3, 4], "z": None}, {"x": 1, "y": [3, 4], "z": [5]}], ids=str
)
def test_any_single_value_makes_like_structs_rows(other, cli):
    as_json(structs := {"p": {"x": [1, 2], "y": [3, 4], "z": None}, "q": other})
    done = cli("convert", "in", "--table", "--to", "json", "-o", "-")
    assert done.json() == [{"key": key} | own for key, own in structs.items()]


def test_numbers_with_gaps_are_a_matrix_or_a_list_with_nan(cli):
    pl.DataFrame({"a": [1.0, None, np.nan], "b": [1, None, 3]}).write_parquet("in")
    assert "an absent value" in cli("convert", "in", "-o", "out.npy").err
    np.testing.assert_equal(np.load("out.npy"), [[1, 1], [np.nan] * 2, [np.nan, 3]])
    as_pickle({"r": [1, None, 3]})
    assert cli("convert", "in", "--verify", "--to", "csv", "-o", "-").out == "1\nnan\n3\n"
