"""`diff` gives 0 only if all on both sides is matched, and gives it wherever a conversion lost nothing."""

import json
import math
import pickle
import struct
from decimal import Decimal
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io

from tests.exactness.columns import rows_of
from tests.exactness.sampling import some_of
from tests.exactness.writers import EVERY_INPUT, SOURCES, arrow_table

TARGETS = ["json", "jsonl", "parquet", "csv", "mat", "hdf5", "npz", "pytorch", "t7"]


def nudged(value):
    """With the least change to its last element."""
    match value:
        case bool():
            return not value
        case int():
            return value - 1
        case float():
            return math.nextafter(value, math.inf)
        case str():
            return value + "a"
        case dict():
            key, item = [*value.items()][-1]
            return value | {key: nudged(item)}
    return type(value)([*value[:-1], nudged(value[-1])])


def in_last_row(change):
    return lambda rows: [*rows[:-1], rows[-1] | {"v": change(rows[-1]["v"])}]


def in_each_row(change):
    return lambda rows: [row | {"v": change(row["v"])} for row in rows]


CHANGES = {
    "a value": in_last_row(nudged),
    "a null": in_last_row(lambda value: None),
    "a key": lambda rows: [{"id": row["id"], "w": row["v"]} for row in rows],
    "an inner key": in_each_row(lambda value: {"z": value["a"], "b": value["b"]}),
    "a further row": lambda rows: [*rows, rows[-1]],
    "the order of rows": lambda rows: [*rows[:-2], rows[-1], rows[-2]],
    "a further element": in_last_row(lambda value: value + value[-1:]),
    "the shape": in_each_row(lambda value: tuple(zip(*value, strict=True))),
    "no axes": in_each_row(lambda value: sum(value, ())),
    "a list of one": in_each_row(lambda value: [value]),
    "null for an empty list": in_last_row(lambda value: None if value == () else value),
}
KEEP_LISTS = ["json", "jsonl", "pyarrow"]
PAIRS = [
    (source, column, change)
    for sources, change, columns in [
        (SOURCES, "a value", ["long integers", "unsigned integers", "fractions", "booleans", "texts"]),
        (SOURCES, "a value", ["long integers and nulls", "long integers and fractions", "structs"]),
        (SOURCES, "a value", ["uneven long integers", "one text", "nested struct arrays"]),
        (SOURCES.keys() - {"h5py"}, "a null", ["integers", "texts"]),
        (SOURCES, "a key", ["fractions"]),
        (SOURCES, "an inner key", ["structs"]),
        (SOURCES, "a further row", ["texts", "fractions and nulls"]),
        (SOURCES, "the order of rows", ["integers"]),
        (SOURCES, "a further element", ["pairs", "one text"]),
        (SOURCES, "the shape", ["matrices"]),
        (SOURCES, "no axes", ["matrices"]),
        (KEEP_LISTS, "a list of one", ["fractions", "texts", "pairs"]),
        (KEEP_LISTS, "null for an empty list", ["pairs and empty lists"]),
    ]
    for source, column in EVERY_INPUT
    if source in sources and column in columns
]


def assert_differ(cli, a, b):
    for pair in [(a, b), (b, a)]:
        done = cli("diff", *pair)
        assert done.status == 1 and done.out + done.err, (pair, done)


def is_lossless(done):
    return (done.status, done.err) == (0, "")


@pytest.mark.parametrize(("source", "column", "change"), some_of(PAIRS, 80, "pairs"))
def test_one_change_is_a_difference(source, column, change, cli):
    rows, written = rows_of(column), SOURCES[source].written
    original, changed = written(rows, "original"), written(CHANGES[change](rows), "changed")
    assert cli("diff", original, original).status == 0
    assert_differ(cli, original, changed)

    # MATLAB cannot tell 5 from [5], so the formats that keep lists are compared among themselves.
    targets = ["json", "jsonl", "parquet"] if source in KEEP_LISTS else ["json", "mat", "hdf5"]
    if arrow_table(rows) is None:
        targets = ["json"]
    for target in some_of(targets, 1, source + column + change):
        done = cli("convert", changed, "-o", converted := f"converted.{target}")
        assert done.status == 0, done.err
        assert_differ(cli, original, converted)


@pytest.mark.parametrize(("source", "column"), some_of(EVERY_INPUT, 70, "lossless"))
def test_a_conversion_that_reports_no_loss_is_no_difference(source, column, cli):
    path = SOURCES[source].written(rows_of(column))
    verdicts = {
        target: cli("diff", path, f"out.{target}")
        for target in some_of(TARGETS, 1, source + column, always=["hdf5"])
        if is_lossless(cli("convert", path, "--to", target, "-o", f"out.{target}"))
    }
    if (
        source == "pandas-csv" and "booleans" in column
    ):  # We write 1 for True, and two CSV files tell those apart.
        assert "csv" not in verdicts or "bool against int64" in verdicts.pop("csv").out
    assert verdicts and not {target: done for target, done in verdicts.items() if done.status}


@pytest.mark.parametrize(
    ("suffix", "a", "b"),
    [
        (".json", '{"price":1}', '{"cost":1}'),
        (".json", '{"seed":9007199254740993}', '{"seed":9007199254740992}'),
        (".json", '{"a":[9007199254740993,0.5]}', '{"a":[9007199254740992,0.5]}'),
        (".json", '{"a":1,"b":true}', '{"a":1,"b":1}'),
        (".json", '{"a":1,"b":null}', '{"a":1}'),
        (".json", '{"a":1,"b":[]}', '{"a":1,"b":{}}'),
        (".json", '{"a":[1,2,3]}', '{"a":[[1,2,3]]}'),
        (".jsonl", '{"price":1}\n', '{"cost":1}\n'),
        (".csv", "a,b\n1,2\n", "a,b\n1,2\n3,4\n"),
        (".csv", "a,b\n1,2\n3,4\n", "Run 7\n\na,b\n1,2\n3,4\n"),
        (".csv", "a,b\nx,2\n", "a,b\nx,2\n#y,3\n"),
        (".csv", "a,b\nx,2\n", "a,b\nx,2\n,\n"),
    ],
)
def test_texts_that_differ(suffix, a, b, cli):
    Path(f"a{suffix}").write_text(a)
    Path(f"b{suffix}").write_text(b)
    assert_differ(cli, f"a{suffix}", f"b{suffix}")


def save_array(path, array):
    if path.endswith(".h5"):
        with h5py.File(path, "w") as file:
            file["x"] = array
    elif path.endswith(".npz"):
        np.savez(path, x=array)
    else:
        np.save(path, array)
    return path


@pytest.mark.parametrize("shapes", [[(3,), (1, 3)], [(3,), (3, 1)], [(), (1,)], [(0, 2), (0, 3)]], ids=str)
@pytest.mark.parametrize("suffixes", [("npy", "npy"), ("npy", "npz"), ("npz", "h5"), ("h5", "h5")], ids=str)
def test_shapes_differ_between_formats_that_keep_them(suffixes, shapes, cli):
    a = save_array(f"a.{suffixes[0]}", np.ones(shapes[0]))
    assert cli("diff", a, save_array(f"b.{suffixes[1]}", np.ones(shapes[0]))).status == 0
    assert_differ(cli, a, save_array(f"b.{suffixes[1]}", np.ones(shapes[1])))


@pytest.mark.parametrize("other", ["safetensors", "pt"])
def test_bfloat16_is_not_float32_between_formats_that_have_both(other, cli):
    for dtype, one in {"BF16": b"\x80\x3f", "F32": b"\0\0\x80\x3f"}.items():
        header = json.dumps({"w": {"dtype": dtype, "shape": [1], "data_offsets": [0, len(one)]}}).encode()
        Path(f"{dtype}.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + one)
    assert is_lossless(cli("convert", "F32.safetensors", "-o", f"wide.{other}"))
    assert_differ(cli, "BF16.safetensors", f"wide.{other}")


@pytest.mark.parametrize(
    ("text", "row"), [('{"k":1,"v":1}', {"k": 1, "v": True}), ('{"k":1,"v":false}', {"k": 1, "v": 0})]
)
def test_a_boolean_is_no_number_between_formats_that_have_both(text, row, cli):
    Path("a.jsonl").write_text(f"{text}\n" * 2)
    pq.write_table(pa.Table.from_pylist([row] * 2), "b.parquet")
    assert_differ(cli, "a.jsonl", "b.parquet")


def test_a_key_that_is_null_is_not_an_absent_one(cli):
    Path("a.json").write_text('{"a":1}')
    Path("b.pkl").write_bytes(pickle.dumps({"a": 1, "b": None}))
    assert_differ(cli, "a.json", "b.pkl")


@pytest.mark.parametrize(
    ("value", "target"),
    [
        pytest.param([{"a": 1}, None], "pt", id="null among records"),
        pytest.param(np.array(True), "jsonl", id="no axes"),
        pytest.param(np.array([True, False]), "t7", id="bool"),
        pytest.param(np.array([1, 2], np.uint16), "t7", id="uint16"),
        pytest.param([{"real": 1, "imag": 2.5}, {"real": 3, "imag": 0}], "json", id="parts of a number"),
    ],
)
def test_what_a_format_forces_is_no_difference(value, target, cli):
    Path("a.pkl").write_bytes(pickle.dumps({"v": value}))
    assert is_lossless(cli("convert", "a.pkl", "--verify", "-o", f"b.{target}"))
    assert cli("diff", "a.pkl", f"b.{target}").status == 0


@pytest.mark.parametrize("lists", [[[], []], [[], [1]], [[[]], []]], ids=str)
def test_empty_lists_are_no_difference_to_matlab(lists, cli):
    pq.write_table(pa.table({"id": [1, 2], "v": lists}), "a.parquet")
    assert is_lossless(cli("convert", "a.parquet", "-o", "b.mat"))
    assert cli("diff", "a.parquet", "b.mat").status == 0


@pytest.mark.parametrize(
    "columns",
    [{"v": ["a", "b"]}, {"v": [None, None, None]}, {"id": ["a", "b", "c"], "v": ["17", None, "18"]}],
    ids=str,
)
def test_what_csv_cannot_tell_is_no_difference(columns, cli):
    pq.write_table(table := pa.table(columns), "a.parquet")
    pq.write_table(table.rename_columns([*table.column_names[:-1], "w"]), "renamed.parquet")
    pq.write_table(table.take(pa.array(range(len(table) - 1))), "short.parquet")
    assert is_lossless(cli("convert", "a.parquet", "-o", "b.csv"))
    assert cli("diff", "a.parquet", "b.csv").status == 0
    assert_differ(cli, "renamed.parquet", "b.csv")
    assert_differ(cli, "short.parquet", "b.csv")


@pytest.mark.parametrize("nested", [lambda value: value, lambda value: [value]], ids=["flat", "lists"])
def test_nan_is_not_null_between_two_parquet_files(nested, cli):
    for name, last in {"nan": math.nan, "null": None}.items():
        pq.write_table(pa.table({"v": [nested(1.5), nested(last)]}), f"{name}.parquet")
        assert is_lossless(cli("convert", f"{name}.parquet", "--verify", "-o", f"copy-{name}.parquet"))
        assert cli("diff", f"{name}.parquet", f"copy-{name}.parquet").status == 0
    assert_differ(cli, "nan.parquet", "null.parquet")


@pytest.mark.parametrize(
    ("own", "plain"),
    [
        (pa.array([Decimal("1.5")]), pa.array([1.5])),
        (pa.array([b"a"]), pa.array(["a"])),
        (pa.array([[b"a"]]), pa.array([["a"]])),
        (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64())), pa.array([[{"key": "a", "value": 1}]])),
    ],
    ids=lambda array: str(array.type),
)
def test_parquets_own_types_differ_from_the_plain_ones(own, plain, cli):
    for name, array in {"own": own, "plain": plain}.items():
        pq.write_table(pa.table({"v": pa.concat_arrays([array, array])}), f"{name}.parquet")
    assert_differ(cli, "own.parquet", "plain.parquet")


@pytest.mark.parametrize(("suffix", "text"), [("csv", "k,v\na,1.0\n"), ("jsonl", '{"k":"a","v":1.0}\n')])
def test_text_has_one_type_of_number(suffix, text, cli):
    Path(f"a.{suffix}").write_text(text)
    assert is_lossless(cli("convert", f"a.{suffix}", "-o", f"b.{suffix}"))
    assert "1.0" not in Path(f"b.{suffix}").read_text()
    assert cli("diff", f"a.{suffix}", f"b.{suffix}").status == 0


def test_lists_of_nulls_beside_lists_of_structs_are_matched_by_their_copy(cli):
    path = SOURCES["scipy"].written([{"id": 1, "v": [None, None]}, {"id": 2, "v": [{"a": 1}]}])
    assert is_lossless(cli("convert", path, "-o", "b.parquet"))
    assert cli("diff", path, "b.parquet").status == 0


def test_a_time_with_an_offset_is_not_one_without(cli):
    pq.write_table(pa.table({"k": ["a"], "t": pa.array([0], pa.timestamp("ms", "UTC"))}), "a.parquet")
    Path("b.csv").write_text("k,t\na,1970-01-01T00:00:00\n")
    Path("c.csv").write_text("k,t\na,1970-01-01T00:00:00Z\n")
    assert_differ(cli, "a.parquet", "b.csv")
    assert cli("diff", "a.parquet", "c.csv").status == 0


@pytest.mark.parametrize("count", [2, 200])
def test_bare_numbers_have_no_type_however_many_they_are(count, cli):
    Path("a.json").write_text(json.dumps([{"v": value} for value in [2**64 - 1, 0] * count]))
    assert cli("convert", "a.json", "--verify", "-o", "b.pt").status == 0


@pytest.mark.parametrize(
    ("values", "target"),
    [
        ([[["a"], ["b"]], [["c"]], [["d"], ["e"]]], "h5"),
        ([[], [["a", 2**60 + 1], []], []], "csv"),
        ([2**60 + 1, ""], "csv"),
    ],
    ids=str,
)
def test_uneven_and_mixed_lists_are_matched_by_their_copy(values, target, cli):
    Path("a.jsonl").write_text("".join(json.dumps({"k": 1, "v": value}) + "\n" for value in values))
    assert is_lossless(cli("convert", "a.jsonl", "--verify", "-o", f"b.{target}"))
    assert cli("diff", "a.jsonl", f"b.{target}").status == 0


@pytest.mark.parametrize("target", ["mat", "npz", "json", "safetensors"])
@pytest.mark.parametrize("source", ["t7", "pt"])
def test_booleans_and_lists_of_one_text_are_matched_by_their_copy(source, target, cli):
    Path("a.pkl").write_bytes(pickle.dumps({"train": True, "classes": ["cat"], "tags": [["a"], ["b", "c"]]}))
    assert is_lossless(cli("convert", "a.pkl", "-o", f"a.{source}"))
    assert is_lossless(cli("convert", f"a.{source}", "-o", f"b.{target}"))
    assert cli("diff", f"a.{source}", f"b.{target}").status == 0


def save_table(path, **columns):
    pq.write_table(pa.table(columns), path)
    return path


def save_text(path, text):
    Path(path).write_text(text)
    return path


def assert_copy_matches(cli, source, copy):
    done = cli("convert", source, "--verify", "-o", copy)
    assert done.status == 0, done.err
    assert cli("diff", source, copy) == cli("diff", copy, source) == (0, "", "")


@pytest.mark.parametrize(
    ("texts", "cells"),
    [
        (["1.10", "2024_01"], ["1.1", "202401"]),
        (["9007199254740993", "0.5"], ["9007199254740992", "0.5"]),
        (["9007199254740993", "1+2i"], ["9007199254740992", "1+2i"]),
        (["TRUE", "false"], ["1", "0"]),
        (["1", "0"], ["true", "false"]),
        (["1e-999", "0.5"], ["0", "0.5"]),
        (["+4930123456", "1"], ["4930123456", "1"]),
        (["\N{ARABIC-INDIC DIGIT THREE}", "1"], ["3", "1"]),
    ],
    ids=str,
)
def test_a_text_is_not_a_number_that_no_reader_takes_it_for(texts, cells, cli):
    source = save_table("a.parquet", k=["a", "b"], v=texts)
    assert_differ(cli, source, save_text("b.csv", "k,v\na,{}\nb,{}\n".format(*cells)))
    assert_copy_matches(cli, source, "copy.csv")


@pytest.mark.parametrize("texts", [["1.10", "2e3"], ["1", ""], ["True", None], ["-inf", " 2"]], ids=str)
def test_a_text_is_the_number_that_it_is_read_as(texts, cli):
    assert_copy_matches(cli, save_table("a.parquet", k=["a", "b"], v=texts), "b.csv")


@pytest.mark.parametrize(
    ("name", "text", "shape"),
    [
        ("a.csv", "1\n1\n1\n", (1, 3)),
        ("a.csv", "1,1,1\n", (3, 1)),
        ("a.csv", "1,1\n1,1\n", (2, 1, 2)),
        ("a.json", "[[[1,1]],[[1,1]]]", (2, 2, 1)),
        ("a.json", "[[1,1],[1,1]]", (2, 1, 2)),
        ("a.json", "[[1],[1],[1]]", (1, 3)),
        ("a.json", "[1,1,1]", (1, 1, 3)),
        ("a.jsonl", "[1,1]\n[1,1]\n", (1, 2, 2)),
        ("a.jsonl", "[]\n[]\n", (3, 0)),
    ],
)
@pytest.mark.parametrize("other", ["b.npy", "b.h5"])
def test_axes_that_no_writer_moves_are_a_difference(name, text, shape, other, cli):
    assert_differ(cli, save_text(name, text), save_array(other, np.ones(shape)))


@pytest.mark.parametrize("shape", [(), (3,), (1, 3), (3, 1), (2, 1, 2), (2, 1, 1), (2, 0), (1, 0)], ids=str)
@pytest.mark.parametrize("target", ["json", "jsonl", "parquet"])
def test_axes_that_a_writer_drops_or_adds_are_no_difference(shape, target, cli):
    assert_copy_matches(cli, save_array("a.npy", np.full(shape, 1.1, np.float32)), f"b.{target}")


@pytest.mark.parametrize("lists", [[[], []], [[[]], [[]]]], ids=str)
@pytest.mark.parametrize("target", ["json", "jsonl"])
def test_empty_lists_of_texts_are_matched_by_their_copy(lists, target, cli):
    kind = pa.list_(pa.list_(pa.string()) if lists[0] else pa.string())
    assert_copy_matches(cli, save_table("a.parquet", v=pa.array(lists, kind)), f"b.{target}")


def save_times(path, dtype):
    values = np.array([0, 86_400], f"{dtype[0]}8[s]").astype(dtype)
    return save_table(path, v=values) if path.endswith(".parquet") else save_array(path, values)


@pytest.mark.parametrize("types", [("M8[D]", "M8[ns]"), ("M8[ms]", "M8[ns]"), ("m8[s]", "m8[ms]")], ids=str)
@pytest.mark.parametrize("suffixes", [("npy", "npy"), ("npy", "npz"), ("parquet", "parquet")], ids=str)
def test_units_of_time_are_types(types, suffixes, cli):
    a, b = save_times(f"a.{suffixes[0]}", types[0]), save_times(f"b.{suffixes[1]}", types[1])
    assert_differ(cli, a, b)
    assert cli("diff", a, b, "--any-type").status == 0


@pytest.mark.parametrize("dtype", ["M8[D]", "M8[s]", "M8[ns]", "m8[D]", "m8[s]"])
@pytest.mark.parametrize("target", ["parquet", "mat", "h5", "csv"])
def test_a_unit_that_a_format_forces_is_no_difference(dtype, target, cli):
    assert_copy_matches(cli, save_times("a.npy", dtype), f"b.{target}")


@pytest.mark.parametrize("moments", [[0, 1], [0, 16_000_000]], ids=["winter", "winter and summer"])
def test_a_zone_matches_only_its_own_offsets(moments, cli):
    for name, zone in {"a": "America/New_York", "b": "+09:00"}.items():
        save_table(f"{name}.parquet", k=["a", "b"], t=pa.array(moments, pa.timestamp("s", zone)))
        assert_copy_matches(cli, f"{name}.parquet", f"{name}.csv")
    assert_differ(cli, "a.parquet", "b.csv")
    assert_differ(cli, "b.parquet", "a.csv")


@pytest.mark.parametrize(
    "cells",
    [
        np.array([["2020-01-01", "2020-01-02"], ["NaT", "NaT"], ["2020-01-03", "2020-01-04"]], "M8[s]"),
        np.array([["a", "b"], ["1", "2"]]),
        np.array([["a", "b"], ["c", "d"]]),
        np.array([["a", "1"], ["b", "2"]]),
        np.array([["1", "2", "3"]]),
        np.array(["a", "1", "2"]),
    ],
    ids=str,
)
def test_an_array_of_texts_or_times_is_matched_by_its_cells(cells, cli):
    assert_copy_matches(cli, save_array("a.npy", cells), "b.csv")
    assert_differ(cli, save_array("turned.npy", np.flip(cells, -1)), "b.csv")
    assert_differ(cli, save_array("short.npy", cells[1:]), "b.csv")


@pytest.mark.parametrize("keys", [[1, 2], ["a", "b"]], ids=str)
@pytest.mark.parametrize("order", ["kv", "vk"])
def test_an_empty_text_is_not_a_missing_one(keys, order, cli):
    for name, last in {"empty": "", "null": None}.items():
        columns = {"k": keys, "v": ["x", last]}
        assert_copy_matches(
            cli, save_table(f"{name}.parquet", **{key: columns[key] for key in order}), f"{name}.csv"
        )
    assert_differ(cli, "empty.parquet", "null.csv")
    assert_differ(cli, "null.parquet", "empty.csv")


@pytest.mark.parametrize(
    "rows",
    [
        ["a", None],
        [["a", "b"]],
        [["1", "2"]],
        [["a", "b"], [None, None], [None, "c"]],
        [{"k": None, "v": None}, {"k": "a", "v": "b"}],
    ],
    ids=str,
)
def test_a_row_without_any_text_is_matched_by_its_copy(rows, cli):
    assert_copy_matches(cli, save_text("a.json", json.dumps(rows)), "b.csv")


def test_the_heading_of_one_column_is_its_name(cli):
    for name in ("height", "weight", "x"):
        np.savez(f"{name}.npz", **{name: [1.0, 2.0]})
    assert_differ(cli, save_text("a.csv", "height\n1\n2\n"), "weight.npz")
    assert cli("diff", "a.csv", "height.npz").status == cli("diff", "a.csv", "x.npz").status == 0


@pytest.mark.parametrize("names", [["name", "2020", "2021"], ["0", "1"]], ids=str)
def test_numbers_as_names_are_compared_as_names(names, cli):
    columns = {name: ["a", "b"] if name == "name" else [5, 9] for name in names}
    assert_copy_matches(cli, save_table("a.parquet", **columns), "b.csv")
    assert cli("diff", "b.csv", "b.csv").status == 0
    columns["2022"] = columns.pop(names[-1])
    assert_differ(cli, save_table("renamed.parquet", **columns), "b.csv")
    assert "'--heading 1' confirms" in cli("convert", "b.csv", "--strict", "-o", "c.csv").err
    assert is_lossless(cli("convert", "b.csv", "--strict", "--heading", "1", "-o", "c.csv"))


@pytest.mark.parametrize("target", ["npz", "mat", "json", "pt", "t7", "h5"])
def test_what_describes_a_picture_is_compared_with_its_copy(target, cli):
    image = pytest.importorskip("PIL.Image").fromarray(np.eye(2, dtype=np.uint8))
    for name, colour, author in [("a", 6, "Ann"), ("recoloured", 7, "Ann"), ("signed", 6, "Bob")]:
        texts = pytest.importorskip("PIL.PngImagePlugin").PngInfo()
        texts.add_text("Made by", author)
        image.putpalette([1, 2, 3, 4, 5, colour])
        image.save(f"{name}.png", pnginfo=texts, dpi=(72, 72))
    assert_copy_matches(cli, "a.png", f"b.{target}")
    assert_differ(cli, "recoloured.png", f"b.{target}")
    assert_differ(cli, "signed.png", f"b.{target}")


def test_arrays_is_refused_where_it_would_compare_nothing(cli):
    done = cli("diff", "--arrays", save_text("a.json", '{"a":1}'), save_text("b.json", '{"a":2}'))
    assert done.status == 2 and "--arrays finds no array" in done.err


def test_a_directory_is_refused_without_the_options_of_convert(cli):
    done = cli("diff", save_text("a.json", "[1]"), ".")
    assert done.status == 2 and done.err.endswith("is a directory; name a file in it\n")


@pytest.mark.parametrize("shape", [(1,), (1, 2), (2, 1, 2), (2, 1, 1)], ids=str)
def test_the_axes_of_texts_that_become_lists_are_no_difference(shape, cli):
    texts = np.array(list("abcd")[: math.prod(shape)], object).reshape(shape)
    scipy.io.savemat("a.mat", {"v": texts})
    assert_copy_matches(cli, "a.mat", "b.json")
    if texts.size in shape:  # Of any other, the loss of the shape is reported.
        assert_copy_matches(cli, save_text("c.json", json.dumps(texts.tolist())), "d.t7")


@pytest.mark.parametrize("target", ["csv", "mat", "json"])
def test_a_text_with_a_nul_is_matched_by_its_copy(target, cli):
    texts = [["first" * 10, "second"], ["a\0b", "c"]]
    assert_copy_matches(cli, save_array("a.npy", np.array(texts)), f"b.{target}")
    assert_differ(cli, save_array("other.npy", np.array([texts[0], ["ab", "c"]])), f"b.{target}")


def test_a_dict_of_numbered_items_is_no_list(cli):
    Path("a.pkl").write_bytes(pickle.dumps({"v": {1: "a", 2: 5}}))
    Path("b.pkl").write_bytes(pickle.dumps({"v": ["a", 5]}))
    assert_differ(cli, "a.pkl", "b.pkl")


def test_enums_differ_by_their_codes(cli):
    for name, code in ("a.h5", 1), ("b.h5", 5):
        with h5py.File(name, "w") as file:
            file.create_dataset("e", data=[0, code], dtype=h5py.enum_dtype({"off": 0, "on": code}, "i1"))
    assert_differ(cli, "a.h5", "b.h5")


def test_a_decimal_is_no_double_in_a_format_that_could_keep_it(cli):
    pq.write_table(pa.table({"v": [Decimal("1.5")]}), "decimal.parquet")
    pq.write_table(pa.table({"v": [1.5]}), "double.parquet")
    for name in ("decimal", "double"):
        assert cli("convert", f"{name}.parquet", "-o", f"{name}.h5").status == 0
    assert cli("diff", "decimal.parquet", "decimal.h5").status == 0
    assert_differ(cli, "decimal.parquet", "double.h5")


@pytest.mark.parametrize("copy", ["out.h5", "out.json", "out.pt"])
def test_none_in_an_npz_file_matches_its_copy(copy, cli):
    np.savez("in.npz", a=np.arange(3), seed=None)
    assert is_lossless(cli("convert", "in.npz", "-o", copy))
    assert cli("diff", "in.npz", copy).status == 0


@pytest.mark.parametrize("shape", [(1, 1, 2), (2, 1, 2), (1, 2, 2)], ids=str)
def test_short_axes_among_uneven_arrays_match_their_lists(shape, cli):
    cells = np.empty((1, 2), object)
    cells[0, :] = [{"b": np.ones(shape)}, {"b": np.ones((2, 2))}]
    scipy.io.savemat("in.mat", {"c": cells})
    assert is_lossless(cli("convert", "in.mat", "--verify", "-o", "out.json"))
    assert json.loads(Path("out.json").read_text())["c"][0]["b"] == np.ones(shape).tolist()


def test_the_nan_that_python_writes_matches_the_null_of_its_copy(cli):
    Path("in.json").write_text(json.dumps({"a": math.nan, "b": 1}))
    assert is_lossless(cli("convert", "in.json", "-o", "out.json"))
    assert cli("diff", "in.json", "out.json").status == 0
