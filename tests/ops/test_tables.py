"""Finding the table in a file, and picking fields and rows of records."""

import csv
import io
import json
import os
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy.io

import tensorconv
from tests.support import SAMPLES, assert_same

CARS = SAMPLES / "cars.mat"


def rows(cli, *arguments):
    done = cli("convert", *arguments, "--to", "csv", "-o", "-")
    assert done.status == 0, done.err
    return list(csv.reader(io.StringIO(done.out)))


def save_records(**fields):
    records = np.empty((1, len(next(iter(fields.values())))), [(name, object) for name in fields])
    for name, values in fields.items():
        for number, value in enumerate(values):
            records[name][0, number] = value
    scipy.io.savemat("a.mat", {"s": records})
    return "a.mat"


def test_fields_become_columns(cli):
    nothing = np.empty((0, 0))
    path = save_records(
        n=[np.int64(2**60 + 1), nothing],
        box=[[1.0, 2.0], nothing],
        grid=[[[1, 2], [3, 4]], [[5, 6], [7, 8]]],
        place=[{"city": "Lyon", "zip": 69.0}, {"city": "", "zip": 7.5}],
        mixed=["one", 2.5],
        unset=[nothing, nothing],
    )
    assert rows(cli, path, "--verify") == [
        [
            "n",
            "box_1",
            "box_2",
            "grid_1",
            "grid_2",
            "grid_3",
            "grid_4",
            "place.city",
            "place.zip",
            "mixed",
            "unset",
        ],
        [str(2**60 + 1), "1", "2", "1", "3", "2", "4", "Lyon", "69", "one", ""],
        ["", "", "", "5", "7", "6", "8", "", "7.5", "2.5", ""],
    ]


def test_a_field_of_uneven_length_is_refused_with_the_remedy(cli):
    path = save_records(v=[[1.0, 2.0], [1.0, 2.0, 3.0]])
    assert "the field 'v' of 's' differs from row to row" in cli("convert", path, "-o", "a.csv").err
    assert cli("convert", path, "--to", "jsonl", "-o", "-").out == '{"v":[1,2]}\n{"v":[1,2,3]}\n'


def test_a_field_is_an_array_with_a_row_for_each_record():
    theirs = scipy.io.loadmat(CARS)["annotations"][0]
    assert_same(tensorconv.load(CARS, "annotations.bbox"), np.concatenate(theirs["bbox"]))
    assert_same(tensorconv.load(CARS, "annotations.class"), np.concatenate(theirs["class"]).ravel())
    assert (
        tensorconv.load(CARS, "annotations.3.fname")
        == tensorconv.load(CARS, "annotations.fname")[2]
        == "00003.jpg"
    )


@pytest.mark.parametrize(
    ("options", "heading", "count"),
    [
        ("--var annotations.class --var annotations.fname", ["class", "fname"], 50),
        ("--var annotations.*.fname", ["fname"], 50),
        ("--slice 6", ["bbox_1", "bbox_2", "bbox_3", "bbox_4", "class", "fname", "test"], 1),
        ("--slice 10:13,1:3", ["class", "fname"], 3),
    ],
)
def test_some_fields_or_records(options, heading, count, cli):
    found = rows(cli, CARS, *options.split())
    assert (found[0], len(found) - 1) == (heading, count)


@pytest.fixture
def run():
    data = {
        "time": np.array([[0.0, 0.5]]),
        "volts": np.array([[3.5], [2.5]]),
        "label": np.array(["on", "off"], object),
    }
    scipy.io.savemat("a.mat", {"run": {"data": data, "room": 21.0}})
    return "a.mat"


def test_vectors_of_one_length_are_named_without_their_prefix(run, cli):
    assert rows(cli, run, "--var", "run.data") == [
        ["time", "volts", "label"],
        ["0", "3.5", "on"],
        ["0.5", "2.5", "off"],
    ]
    assert rows(cli, run, "--var", "run.data.label") == [["on"], ["off"]]
    assert "pick it with --var" in cli("convert", run, "-o", "a.csv").err


def test_a_directory_gets_a_file_for_each_vector_unless_they_are_a_table(run, cli):
    assert cli("convert", run, "-d", "each", "--to", "csv").status == 0
    assert sorted(os.listdir("each")) == [
        f"a.run.{name}.csv" for name in ("data.label", "data.time", "data.volts", "room")
    ]
    assert cli("convert", run, "-d", "tables", "--to", "csv", "--table") == (0, "", "")
    assert Path("tables/a.run.data.csv").read_text().startswith("time,volts,label\n")


def test_a_table_in_npz_is_an_array_for_each_column(cli):
    assert cli("convert", CARS, "--table", "-o", "a.npz").status == 0
    with np.load("a.npz") as archive:
        assert {name: archive[name].shape for name in archive} == {
            "annotations.bbox": (50, 4),
            "annotations.class": (50,),
            "annotations.fname": (50,),
            "annotations.test": (50,),
        }


def test_an_empty_array_is_named_and_stops_no_other(cli):
    tensorconv.save("a.mat", {"full": np.eye(2), "none": np.empty((0, 3))})
    done = cli("convert", "a.mat", "-d", "out", "--to", "csv")
    assert (done.status, "'none' (an empty array, 0x3)" in done.err, os.listdir("out")) == (
        0,
        True,
        ["a.csv"],
    )


def test_integers_with_gaps_become_doubles_unless_those_would_round_them(cli):
    frame = pl.DataFrame({"short": [1, None], "long": [2**60 + 1, None], "words": [["b", None], ["a"]]})
    frame.write_parquet("a.parquet")
    assert cli("convert", "a.parquet", "-o", "a.mat", "--verify").status == 0
    table = tensorconv.load("a.mat", "x")
    assert_same(table["short"], np.array([1, np.nan]))
    assert [cell.ravel().tolist() for cell in map(np.asarray, table["long"])] == [[2**60 + 1], []]


def test_nor_is_text_after_blanks(cli):
    path = save_records(note=[" =1+1", "  -5", " a"], n=[1.0] * 3)
    assert cli("convert", path, "--to", "csv", "-o", "-").out == 'note,n\n\' =1+1,1\n"  -5",1\n" a",1\n'


def test_text_is_no_formula(cli):
    path = save_records(note=["=1+1", "@home", "-5", "-", "+cmd|x"], n=[-1.0] * 5)
    done = cli("convert", path, "--to", "csv", "-o", "-")
    assert done.out.replace('"', "").split() == [
        "note,n",
        "'=1+1,-1",
        "'@home,-1",
        "-5,-1",
        "-,-1",
        "'+cmd|x,-1",
    ]
    assert "--verbatim" in done.err
    assert rows(cli, path, "--verbatim")[1] == ["=1+1", "-1"]


def test_the_names_of_columns_follow_them(cli):
    Path("a.csv").write_text("a,b,c\n1,2,3\n4,5,6\n")
    assert rows(cli, "a.csv", "--slice", "1:,::-2") == [["c", "a"], ["6", "4"]]
    assert rows(cli, "a.csv", "--reverse-axes") == [["1", "4"], ["2", "5"], ["3", "6"]]


def test_inspect_sums_records_up_by_field(cli):
    lines = cli("inspect", CARS).out.splitlines()
    assert [line.split()[:3] for line in lines[2:]] == [
        ["annotations", "1x50", "struct"],
        ["annotations.bbox", "50x4", "uint16"],
        ["annotations.class", "50", "uint8"],
        ["annotations.fname", "50", "strings"],
        ["annotations.test", "50", "bool"],
    ]
    assert lines[5].endswith("00001.jpg, 00002.jpg, 00003.jpg, ...")
    assert "annotations.50.fname" in cli("inspect", CARS, "--all").out
    assert len(cli("inspect", CARS, "--json").json()["tensors"]) == 150


def test_inspect_sums_a_long_list_up(cli):
    lists = {
        "same": [np.eye(2) for _ in range(99)],
        "uneven": [np.ones((n, 2)) for n in range(1, 99)],
        "words": ["a"] * 99,
    }
    tensorconv.save("a.t7", lists | {"records": [{"v": 1.0}] * 99})
    lines = cli("inspect", "a.t7").out.splitlines()
    assert [line.split()[0] for line in lines[2:]] == [
        "same", "same.*", "uneven", "uneven.1", "uneven.2", "uneven.3", "words", "records", "records.*.v", "...",
    ]  # fmt: skip


def test_statistics_of_columns(cli):
    path = save_records(n=[np.int32(1), np.empty((0, 0)), np.int32(5)], x=[0.5, 1.5, np.empty((0, 0))])
    lines = cli("inspect", path, "--stats").out.splitlines()
    assert [(words[0], words[3], words[6]) for words in map(str.split, lines[-2:])] == [
        ("s.n", "3", "1"),
        ("s.x", "1", "1"),
    ]


def test_a_slice_keeps_labels_with_their_values(run, cli):
    found = rows(cli, run, "--var", "run.data", "--slice", "::-1")
    assert found[1:] == [["0.5", "2.5", "off"], ["0", "3.5", "on"]]


def test_integers_with_an_empty_cell_stay_one_column(cli):
    Path("a.csv").write_text("id,name\n1,a\n,b\n3,c\n")
    assert rows(cli, "a.csv", "--var", "id", "--slice", "1:") == [["id"], [""], ["3"]]
    assert (
        cli("convert", "a.csv", "-o", "a.npz").status
        == cli("convert", "a.csv", "--var", "id", "-o", "a.npy").status
        == 0
    )
    for array in (np.load("a.npz")["id"], np.load("a.npy")):
        assert_same(array, np.array([1, np.nan, 3]))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (
            '[{"a": 1, "b": "x"}, {"b": "y", "a": 2}, {"a": 3}]',
            [["a", "b"], ["1", "x"], ["2", "y"], ["3", ""]],
        ),
        ('{"a": [1, 2], "b": ["x", 2.5]}', [["a", "b"], ["1", "x"], ["2", "2.5"]]),
        ('[{"pair": [1, "x"]}, {"pair": [2, "y"]}]', [["pair_1", "pair_2"], ["1", "x"], ["2", "y"]]),
    ],
)
def test_each_item_of_a_list_is_a_row(text, wanted, cli):
    Path("a.json").write_text(text)
    assert rows(cli, "a.json") == wanted


def test_lists_of_numbers_and_mixed_cells_keep_their_rows(cli):
    tensorconv.save("a.csv", [[1, 2, 3], [4, 5, 6]])
    assert Path("a.csv").read_text() == "1,2,3\n4,5,6\n"
    scipy.io.savemat("a.mat", {"raw": np.array([["name", "age"], ["Ann", -3e-9]], object)})
    assert rows(cli, "a.mat") == [["name", "age"], ["Ann", "-3e-09"]]


def test_fields_of_any_kind_can_be_picked(cli):
    path = save_records(a=[np.uint8(1), 2.5], v=[[1.0], [1.0, 2.0]], other=["x", "y"])
    assert cli("convert", path, "--var", "s.a", "--var", "s.v", "-o", "a.parquet").status == 0
    assert pl.read_parquet("a.parquet").to_dict(as_series=False) == {"a": [1, 2.5], "v": [[1], [1, 2]]}
    assert [row[5] for row in rows(cli, CARS, "--var", "annotations.[13]")] == [
        "fname",
        "00001.jpg",
        "00003.jpg",
    ]


def test_a_table_of_numbers_is_a_matrix_where_one_array_is_wanted(cli):
    pl.DataFrame({"a": [1, 2], "b": [0.5, 1.5]}).write_parquet("a.parquet")
    assert "names of columns" in cli("convert", "a.parquet", "-o", "a.npy").err
    assert_same(np.load("a.npy"), np.array([[1, 0.5], [2, 1.5]]))


def test_a_column_under_a_heading_can_be_picked(cli):
    Path("a.csv").write_text("a,b\n1,2\n3,4\n")
    assert rows(cli, "a.csv", "--var", "b") == [["b"], ["2"], ["4"]]


@pytest.mark.parametrize("output", ["b.csv", "b.parquet", "b.jsonl", "b.json", "b.h5"])
def test_diff_finds_a_table_equal_to_its_source(output, cli):
    numbers = save_records(a=[1.0, np.nan, np.empty((0, 0))], b=[np.uint8(1), 2.5, 3.0])
    np.save("records.npy", np.array([(1, [0.5, 2])] * 2, [("n", "i8"), ("v", "f8", 2)]))
    for source in (numbers, "records.npy", CARS):
        assert cli("convert", source, "-o", output, "--verify").status == 0
        assert cli("diff", source, output) == (0, "", ""), source


def test_one_column_of_a_table_keeps_its_name(cli):
    picked = "convert", SAMPLES / "loans.csv", "--var", "amount", "--slice", ":1", "--strict", "-o", "-"
    assert cli(*picked, "--to", "csv").out == "amount\n12000\n"
    assert cli(*picked, "--to", "text").out == "12000\n"  # for MATLAB's `load`


@pytest.mark.parametrize("text", ["a", "Smith, J", "two\nlines", "x" * 300])
@pytest.mark.parametrize("other", [[1, 2], [[1, 2], [3, 4]], [1, "b"]], ids=str)
def test_an_object_of_columns_is_a_table(text, other, cli):
    Path("a.json").write_text(json.dumps({"name": [text, "Lee"], "other": other}))
    heading, first, second = rows(cli, "a.json", "--strict", "--verify")
    assert (len(first), first[:2], second[0]) == (len(heading), [text, "1"], "Lee")
    assert cli("convert", "a.json", "--verify", "-o", "a.txt").status == 0


def test_a_list_in_a_list_is_a_row(cli):
    Path("a.json").write_text('[["a", "b"]]')
    assert rows(cli, "a.json", "--verify") == [["a", "b"]]


def test_the_rows_of_a_cell_matrix_are_lines_of_json(cli):
    scipy.io.savemat("a.mat", {"c": np.array([["Ann", 3.0], ["Bob", 4.0], ["Cy", 5.0]], object)})
    done = cli("convert", "a.mat", "--strict", "--verify", "--to", "jsonl", "-o", "-")
    assert done.out == '["Ann",3]\n["Bob",4]\n["Cy",5]\n'


@pytest.mark.parametrize("count", [1, 150])
@pytest.mark.parametrize("value", [[1, 2], {"r": 1}], ids=str)
def test_null_stays_null_under_table(value, count, cli):
    records = json.loads(json.dumps([{"id": 0, "v": None}, {"id": 1, "v": value}] * count))
    Path("a.json").write_text(json.dumps(records))
    Path("a.pkl").write_bytes(pickle.dumps(records))
    for source in "a.json", "a.pkl":
        assert cli("convert", source, "--table", "--strict", "--to", "json", "-o", "-").json() == records


@pytest.mark.parametrize("target", ["csv", "parquet"])
@pytest.mark.parametrize(("meta", "name"), [({}, "meta"), ({"inner": {}}, "meta.inner"), ([{}], "meta.*")])
def test_a_struct_without_fields_is_left_out_by_name(meta, name, target, cli):
    Path("a.jsonl").write_text(f"{json.dumps({'id': 1, 'k': 'a', 'meta': meta})}\n" * 2)
    assert f"'{name}' (empty struct)" in cli("convert", "a.jsonl", "-o", f"b.{target}").err
    assert getattr(pl, f"read_{target}")(f"b.{target}").rows() == [(1, "a")] * 2


@pytest.mark.parametrize("target", ["pt", "t7"])
@pytest.mark.parametrize(
    "lists", [["x"], [["x"]], [["x", "y"]], [["x"], ["y"]], [["a", "b"], ["c", "d"]]], ids=str
)
def test_lists_of_texts_stay_as_they_are_nested(lists, target, cli):
    Path("a.json").write_text(json.dumps({"v": lists}))
    assert cli("convert", "a.json", "--strict", "--verify", "-o", f"b.{target}").status == 0
    assert tensorconv.load(f"b.{target}") == {"v": lists}
    assert cli("diff", "a.json", f"b.{target}").status == 0


@pytest.mark.parametrize("name", ["user.name", "user.*.name"])
def test_a_field_is_picked_from_structs_of_which_one_is_null(name, cli):
    users = [{"name": "a", "age": 7}, None, {"name": "c", "age": 9}]
    pl.DataFrame({"id": [1, 2, 3], "user": users}).write_parquet("a.parquet")
    assert rows(cli, "a.parquet", "--strict", "--var", "id", "--var", name) == [
        ["id", "user.name"],
        ["1", "a"],
        ["2", ""],
        ["3", "c"],
    ]
    assert rows(cli, "a.parquet", "--var", "user.3.age") == [["9"]]


def test_the_fields_of_inner_records_convert_as_they_are_listed(cli):
    def objects(*labels):
        return np.array(
            [[(label, [[len(label), 0.5]]) for label in labels]], [("label", object), ("box", object)]
        )

    path = save_records(objects=[objects("cat", "horse"), objects("ox")])
    assert "s.objects.*.label" in cli("inspect", path).out
    assert cli("convert", path, "--strict", "--var", "s.objects.*.label", "-o", "a.npy").status == 0
    assert np.load("a.npy").tolist() == ["cat", "horse", "ox"]
    assert rows(cli, path, "--var", "s.objects.*.label", "--var", "s.objects.*.box") == [
        ["label", "box_1", "box_2"],
        ["cat", "3", "0.5"],
        ["horse", "5", "0.5"],
        ["ox", "2", "0.5"],
    ]


def test_a_value_beside_a_table_is_left_out_for_that_reason(cli):
    Path("a.json").write_text('{"count": 2, "rows": [{"n": 1}, {"n": 2}]}')
    assert "'count' (number beside other data)" in cli("convert", "a.json", "-o", "a.csv").err
