"""--stack, --concat, --explode, --columns and --rescale, judged by what SciPy wrote and NumPy and pandas read."""

import io
import itertools
import json
import os
import pickle
import re
import shlex
from datetime import date, time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from scipy.io import savemat
from scipy.sparse import csc_array

import tensorconv
from tensorconv.core import thresholds
from tests.formats import matlab_objects
from tests.support import SAMPLES, assert_same, files_here


def cell(*items):
    array = np.empty((1, len(items)), object)
    for at, item in enumerate(items):
        array[0, at] = item
    return array


def structs(*records):
    array = np.empty((1, len(records)), [(name, object) for name in records[0]])
    for at, record in enumerate(records):
        array[0, at] = tuple(record.values())
    return array


@pytest.fixture(params=[None, True, False], ids=["usual", "all large", "all small"])
def table(request, cli):
    """The columns of what a conversion prints, which no size may change."""

    def convert(*arguments):
        with thresholds.forced(all_are_large=request.param):
            done = cli("convert", *arguments, "--to", "csv", "-o", "-")
        assert done.status == 0, done.err
        frame = pd.read_csv(io.StringIO(done.out), skip_blank_lines=False)
        return frame.astype(object).where(frame.notna(), None).to_dict("list")

    return convert


@pytest.mark.parametrize("count", [5, 90])
@pytest.mark.parametrize("container", [structs, cell])
def test_explode_gives_the_rows_of_matrices(table, container, count):
    random = np.random.default_rng(count)
    boxes = [random.integers(0, 99, (at % 4, 3)).astype(np.int16) for at in range(count)]
    savemat("in.mat", {"s": container(*({"name": f"n{at}", "box": box} for at, box in enumerate(boxes)))})
    rows = [(at + 1, f"n{at}", *row) for at, box in enumerate(boxes) for row in box.tolist() or [[None] * 3]]
    wanted = dict(
        zip(["record", "name", "box_1", "box_2", "box_3"], map(list, zip(*rows, strict=True)), strict=True)
    )
    assert table("in.mat", "--explode", "box") == wanted


def test_explode_goes_to_any_depth_and_repeats_single_values(table):
    events = cell(cell(np.array([1.0, 2.0]), np.array(3.0)), cell(np.array([4.0, 5.0])))
    savemat("in.mat", {"tag": cell(cell("a", "b"), cell("c")), "v": events, "day": np.array([7, 8])})
    assert table("in.mat", "--explode", "v", "--explode", "tag") == {
        "record": [1, 1, 1, 2, 2],
        "record_2": [1, 1, 2, 1, 1],
        "tag": ["a", "a", "b", "c", "c"],
        "v": [1, 2, 3, 4, 5],
        "day": [7, 7, 7, 8, 8],
    }


def test_a_box_in_an_inner_record_is_one_row_unless_it_is_named(table):
    first, second = ({"label": label, "box": np.array([n, n + 1.0])} for label, n in (("cat", 1), ("dog", 3)))
    savemat("in.mat", {"s": structs({"things": structs(first, second)}, {"things": structs(second)})})
    assert table("in.mat", "--explode", "things") == {
        "record": [1, 1, 2],
        "things.label": ["cat", "dog", "dog"],
        "things.box_1": [1, 3, 3],
        "things.box_2": [2, 4, 4],
    }
    assert table("in.mat", "--explode", "s.things.box")["things.box"] == [1, 2, 3, 4, 3, 4]


def test_explode_keeps_what_json_tells_apart(cli):
    rows = [
        {"id": 2**60 + 1, "v": [1, None]},
        {"id": 2, "v": []},
        {"id": None, "v": [5]},
        {"id": 4, "v": None},
    ]
    Path("in.json").write_text(json.dumps(rows))
    done = cli("convert", "in.json", "--explode", "v", "--to", "jsonl", "-o", "-")
    wanted = [(1, 2**60 + 1, 1), (1, 2**60 + 1, None), (2, 2, None), (3, None, 5), (4, 4, None)]
    assert [tuple(json.loads(line).values()) for line in done.out.splitlines()] == wanted


@pytest.mark.parametrize(
    ("field", "cause"),
    [("*", "'a' gives 2 rows and 'b' 3 in record 2"), ("c", "no field 'c'"), ("name", "no field 'name'")],
)
def test_explode_refuses(cli, field, cause):
    first, second = ({"name": "n", "a": np.ones(2), "b": np.ones(size)} for size in (2, 3))
    savemat("in.mat", {"s": structs(first, second)})
    done = cli("convert", "in.mat", "--explode", field, "-o", "out.csv")
    assert (done.status, files_here()) == (2, ["in.mat"])
    assert cause in done.err


def trials(count, rows=lambda number: 2):
    Path("trials").mkdir()
    arrays = [np.arange(rows(n) * 3.0).reshape(-1, 3) + n for n in range(1, count + 1)]
    for number, array in enumerate(arrays, 1):
        score = {} if number == 2 else {"score": (np.int8 if number % 2 else np.float32)(number % 100)}
        savemat(f"trials/t{number}.mat", {f"x{number}_eeg": array, "who": f"s{number}"} | score)
    return arrays, [f"t{number}.mat" for number in range(1, count + 1)]


@pytest.mark.parametrize(("count", "jobs"), [(11, 2), (140, 1), (140, 2)])
def test_stack_of_a_folder(cli, count, jobs):
    arrays, names = trials(count)
    for _ in range(2):  # The second time, the output is in the folder.
        done = cli(
            "convert", "trials", "--rename=*_eeg=eeg", "--stack", "--strict", "-j", jobs, "-o", "trials/o.npz"
        )
        assert (done.status, done.err) == (0, "")
    got = np.load("trials/o.npz")
    assert list(got) == ["file", "eeg", "who", "score"]
    assert got["file"].tolist() == names
    assert got["who"].tolist() == [f"s{number}" for number in range(1, count + 1)]
    assert_same(got["eeg"], np.stack(arrays))
    scores = np.arange(1, count + 1, dtype=np.float32) % 100
    np.testing.assert_array_equal(got["score"], np.where(np.arange(count) == 1, np.nan, scores))


@pytest.mark.parametrize("count", [4, 40])
def test_concat_joins_rows_of_any_number(table, count):
    arrays, names = trials(count, lambda number: (1, 3, 0, 400)[number % 4])
    got = table("trials", "--var=*_eeg", "--rename=*=v", "--concat")
    assert got.pop("file") == np.repeat(names, [len(array) for array in arrays]).tolist()
    assert np.array(list(got.values())).T.tolist() == np.concatenate(arrays).tolist()


def test_concat_matches_columns_by_name_and_widens_exactly(table):
    for name, text in {
        "a": "id,v,w\n1,2,p\n",
        "b": "v,id\n0.5,3\n1.5,4\n",
        "c": f"w,id\nq,{2**60 + 1}\n",
    }.items():
        Path(f"{name}.csv").write_text(text)
    assert table("a.csv", "b.csv", "c.csv", "--concat") == {
        "file": ["a.csv", "b.csv", "b.csv", "c.csv"],
        "id": [1, 3, 4, 2**60 + 1],
        "v": [2, 0.5, 1.5, None],
        "w": ["p", None, None, "q"],
    }


def test_workers_bring_back_every_kind_of_item():
    Path("in").mkdir()
    for number in range(40):
        loans = tensorconv.load(SAMPLES / "loans.csv", slice=f"{number % 3}:")
        tensorconv.save(f"in/{number}.mat", {"t": loans, "m": csc_array([[number + 1.0]])})
    tensorconv.convert("in", "runs.parquet", concat=True)
    with thresholds.forced(all_are_large=False):
        tensorconv.convert("in", "plain.parquet", concat=True)
    got = pd.read_parquet("runs.parquet")
    pd.testing.assert_frame_equal(got, pd.read_parquet("plain.parquet"))
    source = pd.read_csv(SAMPLES / "loans.csv")
    assert list(got) == ["file", *source, "m"]
    assert got["amount"].tolist() == [own for n in range(40) for own in source["amount"][n % 3 :]]


@pytest.mark.parametrize("count", [3, 140])
@pytest.mark.parametrize("option", ["--stack", "--concat"])
def test_a_bad_file_is_named_and_nothing_is_written(cli, option, count):
    trials(count)
    savemat("trials/t3.mat", {"x3_eeg": np.ones((2, 4))})
    done = cli("convert", "trials", "--rename=*_eeg=eeg", option, "-o", "out.npz")
    assert "'eeg' is 2x4 in t3.mat, but 2x3 in t1.mat" in done.err
    Path("trials/t3.mat").write_bytes(Path("trials/t1.mat").read_bytes()[:-20])
    done = cli("convert", "trials", "--rename=*_eeg=eeg", option, "-o", "out.npz")
    assert (done.status, Path("out.npz").exists()) == (2, False)
    assert re.match(r"tensorconv: trials.t3\.mat: ", done.err)


def test_a_pattern_must_act_on_some_input(cli):
    trials(2)
    assert "did you mean 'score'" in cli("convert", "trials", "--var=scor", "--stack", "-o", "o.csv").err
    assert "nothing is named 'q'" in cli("convert", "trials", "--rename=q=r", "--stack", "-o", "o.csv").err


def test_the_items_of_one_list():
    items = [np.arange(6.0).reshape(2, 3) + n for n in range(3)]
    savemat("in.mat", {"c": cell(*items), "other": 1})
    assert_same(tensorconv.load("in.mat", "c", stack=True), np.stack(items))
    assert_same(tensorconv.load("in.mat", var="c", concat=True)["c"], np.concatenate(items))


def test_steps_compose(table):
    arrays, _ = trials(2, lambda number: number + 1)
    got = table(
        "trials", "--var=*eeg", "--rename=*=v", "--stack", "--explode=v", "--columns=a,b,c", "--slice=1:"
    )
    assert (list(got), got["record"]) == (["record", "file", "a", "b", "c"], [1, 2, 2, 2])
    assert got["c"] == np.concatenate(arrays)[1:, 2].tolist()
    loaded = tensorconv.load("trials", var="*eeg", rename="*=v", concat=True, reshape=(-1, 1, 3))
    assert_same(loaded["v"], np.concatenate(arrays)[:, None])


def test_columns_turn_a_matrix_and_take_in_its_times(table, cli):
    trial = np.arange(6.0).reshape(2, 3)
    data = {"label": cell("Fz", "Cz"), "trial": cell(trial, trial + 9), "time": cell(*[np.arange(3) / 4] * 2)}
    savemat("in.mat", {"data": data})
    got = table("in.mat", "--var=data.time.2", "--var=data.trial.2", "--columns=data.label")
    assert got == {"Fz": [9, 10, 11], "Cz": [12, 13, 14], "time": [0, 0.25, 0.5]}
    assert (
        cli("convert", "in.mat", "--var=data.trial", "--columns=data.label", "-d", "d", "--to=csv").status
        == 0
    )
    assert pd.read_csv("d/in.data.trial.1.csv").to_dict("list") == {"Fz": [0, 1, 2], "Cz": [3, 4, 5]}


def test_inputs_whose_names_differ_are_not_given_the_first_ones(cli):
    for file, names in {"a.mat": cell("x", "y"), "b.mat": cell("y", "x")}.items():
        savemat(file, {"m": np.ones((3, 2)), "names": names})
    done = cli("convert", "a.mat", "b.mat", "--concat", "--columns", "names", "-o", "out.csv")
    assert "'names' holds other names in b.mat than in a.mat" in done.err


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"rescale": "0,1"}, np.uint8([0, 0, 128, 255, 0, 255])),
        ({"rescale": (1, 0)}, np.uint8([255, 255, 128, 0, 0, 0])),
        ({"rescale": "auto", "dtype": "int16"}, np.int16([-32768, -16384, -8192, 32767, -32768, 32767])),
    ],
)
def test_rescale(options, wanted):
    np.save("in.npy", [-1, 0, 0.5, 3, np.nan, np.inf])
    assert_same(tensorconv.load("in.npy", **options), wanted)


def test_rescale_auto_goes_by_each_array_however_many_there_are():
    savemat("in.mat", {"c": cell(*(np.array([0.0, n + 1]) for n in range(90)))})
    assert np.array(tensorconv.load("in.mat", "c", rescale="auto")).reshape(90, 2).tolist() == [[0, 255]] * 90


UNEVEN = (
    {"name": "n", "a b": np.ones(2), "in": {"t": np.ones(2)}},
    {"name": "m", "a b": np.ones(3), "in": {"t": np.ones(3)}},
)


@pytest.mark.parametrize(
    ("variables", "arguments", "rows"),
    [
        ({"s": structs(*UNEVEN)}, "in.mat -o out.csv", 5),
        (
            {"s": structs({"b": structs({"x": 1}, {"x": 2})}, {"b": structs({"x": 3})})},
            "in.mat -o out.csv",
            3,
        ),
        ({"p": cell(np.ones(2), np.ones(3)), "q": cell(np.ones(2), np.ones(3))}, "in.mat -o out.csv", 5),
        ({"c": cell(np.ones((2, 2)), np.ones((2, 2)), np.ones((2, 2)))}, "in.mat -o out.npy", 3),
        ({"c": cell(np.ones((3, 2)), np.ones((3, 4))), "l": cell(*"abc")}, "in.mat -o out.csv", 6),
        ({"t": structs(*[{"a": 1, "b": 2}] * 2), "v": np.ones(3)}, "in.mat copy.mat --concat -o out.csv", 4),
        ({"m": np.ones((2, 2))}, "in.mat copy.mat -o out.csv", 4),
        (
            {"e": {"t": cell(np.ones(4), 0), "v": cell(np.ones((2, 4)), 0), "l": cell(*"ab")}},
            "in.mat --var e.t.1 --var e.v.1 -o out.csv",
            4,
        ),
        ({"a": np.ones(3), "b": np.ones(3), "note": "text"}, "in.mat --table -o out.npy", 3),
        ({"m": np.array([[0.0, 0.1], [0.2, 0.3]])}, "in.mat -o out.png", 2),
    ],
)
def test_the_advice_of_a_refusal_works(cli, variables, arguments, rows):
    savemat("in.mat", variables)
    savemat("copy.mat", variables)
    refusal = cli("convert", *arguments.split())
    assert refusal.status == 2
    advised = re.search(r".*(?:add|with) (--.*?)(?: for | to |$)", refusal.err)[1]
    assert cli("convert", *arguments.split(), *shlex.split(advised)).status == 0
    if arguments.endswith("png"):
        assert np.array(Image.open("out.png")).tolist() == [[0, 85], [170, 255]]
    else:
        assert len(np.load("out.npy") if arguments.endswith("npy") else pd.read_csv("out.csv")) == rows


def test_pictures_along_the_last_axis_are_not_cut_into_strips(cli):
    pictures = np.arange(8 * 8 * 3 * 5, dtype=np.uint8).reshape(8, 8, 3, 5)
    np.save("in.npy", pictures)
    assert "--permute 3,0,1,2" in cli("convert", "in.npy", "-d", "d", "--to", "png").err
    assert cli("convert", "in.npy", "-d", "d", "--to", "png", "--permute", "3,0,1,2").status == 0
    assert_same(Image.open("d/in.5.png"), pictures[..., 4])


def test_a_batch_gives_each_kind_of_note_once_and_names_the_way_to_fewer_files(cli):
    Path("in").mkdir()
    for count in (2, 3, 4):
        savemat(f"in/{count}.mat", {"s": cell(*[{"box": np.ones((1, 4)), "score": 1.0}] * count)})
    (note,) = cli("convert", "in", "-d", "many", "--to", "csv").err.splitlines()
    assert note.endswith(
        "its records give 4 files; with --table they give 1 (and the like for 3 files in all)"
    )
    assert cli("convert", "in", "-d", "few", "--to", "csv", "--table").err == ""
    assert len(list(Path("few").iterdir())) == 3


def test_texts_that_could_name_the_columns_are_pointed_out(cli):
    savemat("in.mat", {"data": np.ones((3, 2)), "heads": cell("a", "b")})
    assert "--columns heads would name its columns" in cli("convert", "in.mat", "-o", "out.csv").err
    assert (
        cli("convert", "in.mat", "--columns", "heads", "--strict", "--to", "csv", "-o", "-").out[:4]
        == "a,b\n"
    )


@pytest.mark.parametrize("lengths", [(3, 3), (2, 3, 0, 600), (1, 2, 3) * 30])
@pytest.mark.parametrize("option", ["--concat", "--explode=*"])
def test_columns_turn_trials_of_any_length_before_their_rows_are_joined(table, option, lengths):
    arrays = [np.arange(2.0 * length).reshape(2, length) + at for at, length in enumerate(lengths)]
    times = [np.arange(length)[None] / 4 for length in lengths]
    savemat("in.mat", {"data": {"label": cell("Fz", "Cz"), "trial": cell(*arrays), "time": cell(*times)}})
    got = pd.DataFrame(table("in.mat", option, "--columns=data.label")).dropna()
    assert got[["Fz", "Cz"]].to_numpy().T.tolist() == np.hstack(arrays).tolist()
    assert got["time"].tolist() == np.hstack(times)[0].tolist()


@pytest.mark.parametrize("option", ["--stack", "--concat"])
def test_a_file_of_another_type_is_named_unless_the_target_takes_both(cli, option):
    for name, value in {"a": 1.5, "b": np.int8(2), "c": "none"}.items():
        savemat(f"{name}.mat", {"v": value})
    inputs = ["convert", "a.mat", "b.mat", "c.mat", option]
    for output in ("out.npz", "out.parquet"):
        assert "'v' is text in c.mat, but float64 in a.mat" in cli(*inputs, "-o", output).err
    assert cli(*inputs, "--to", "csv", "-o", "-").out == "file,v\na.mat,1.5\nb.mat,2\nc.mat,none\n"


def test_an_input_that_gives_no_rows_is_named(cli):
    trials(3)
    assert "give no rows: t2.mat" in cli("convert", "trials", "--var=score", "--concat", "-o", "o.csv").err


def test_a_column_that_is_empty_in_one_file_takes_the_type_of_the_others():
    Path("a.csv").write_text("n,text,day\n1,,2020-01-02\n")
    Path("b.csv").write_text("n,text,day\n,x,\n")
    tensorconv.convert(["a.csv", "b.csv"], "out.parquet", concat=True)
    got = pq.read_table("out.parquet").drop(["file"]).to_pydict()
    assert repr(got) == repr({"n": [1, None], "text": [None, "x"], "day": [date(2020, 1, 2), None]})


def test_a_display_format_is_no_loss(cli):
    matlab_objects.save("in.mat", {"lapse": matlab_objects.duration(1500, -20, fmt="s")})
    done = cli("convert", "in.mat", "--strict", "-o", "out.parquet")
    assert (done.status, done.err) == (0, "")


def test_a_table_far_larger_than_its_inputs_is_refused(cli):
    savemat("in.mat", {"m": csc_array(([1.0], ([0], [0])), (10**6, 10**3))})
    done = cli("convert", "in.mat", "in.mat", "--concat", "-o", "out.npy")
    assert (done.status, files_here()) == (2, ["in.mat"])
    assert "would grow" in done.err


@pytest.mark.parametrize("all_are_large", [True, False])
def test_a_missing_list_stays_missing(cli, all_are_large):
    rows = [
        {"pair": [1.5, 2.5], "v": [None, {"a": 1}]},
        {"pair": None, "v": None},
        {"pair": None, "v": [None]},
    ]
    Path("in.json").write_text(json.dumps(rows))
    with thresholds.forced(all_are_large=all_are_large):
        got = cli("convert", "in.json", "--explode=v", "--to=json", "-o", "-").json()
    assert [(row["pair"], row["v.a"]) for row in got] == [
        ([1.5, 2.5], None),
        ([1.5, 2.5], 1),
        *[(None, None)] * 2,
    ]


def test_the_refusal_of_a_log_gives_signals(cli):
    assert "add --signals" in cli("convert", SAMPLES / "motor.mat", "-o", "out.csv").err


@pytest.mark.parametrize("options", ["in.parquet --concat", "--explode=parts"])
def test_rows_keep_the_types_that_only_arrow_has(cli, options):
    given = pa.table({"price": [Decimal("1.10")], "at": [time(9)], "raw": [b"ab"], "parts": [[1, 2]]})
    pq.write_table(given, "in.parquet")
    assert cli("convert", "in.parquet", *options.split(), "--strict", "-o", "out.parquet").status == 0
    kept = given.drop_columns("parts")
    assert pq.read_table("out.parquet").select(kept.column_names) == pa.concat_tables([kept, kept])


@pytest.mark.parametrize("other", [100.125, Decimal("100.125")])
def test_a_decimal_type_is_not_forced_on_other_inputs(other, cli):
    pq.write_table(pa.table({"price": [Decimal("1.5")]}), "a.parquet")
    pq.write_table(pa.table({"price": [other]}), "b.parquet")
    assert cli("convert", "a.parquet", "a.parquet", "--concat", "-o", "out.parquet").err == ""
    done = cli("convert", "a.parquet", "b.parquet", "--concat", "-o", "out.parquet")
    assert "a type that differs between the inputs: 'price' (decimal128(2, 1)" in done.err
    assert pq.read_table("out.parquet")["price"].to_pylist() == [1.5, 100.125]


@pytest.mark.parametrize("name", ["s.image", "s.*.image"])
def test_the_fields_of_one_struct_array_are_stacked_by_record(name, table):
    images = np.arange(24).reshape(4, 2, 3)
    savemat("in.mat", {"s": structs(*({"id": at, "image": images[at], "v": np.ones(at)} for at in range(4)))})
    for option, wanted in ("stack", images), ("concat", images.reshape(8, 3)):
        tensorconv.convert("in.mat", "out.npy", var=name, **{option: True})
        assert_same(np.load("out.npy"), wanted)
    assert table("in.mat", "--var=s.id", "--var=s.v", "--concat")["id"] == [0, 1, 2, 2, 3, 3, 3]


@pytest.mark.parametrize(
    "globs", ["s.*", "s.*.a", "s.*.b s.*.a", "s.*.c", "s.*.a s.2.b", "s.* s.*.a", "s.*.z"]
)
@pytest.mark.parametrize("source", ["cell.mat", "structs.mat", "in.json"])
def test_a_star_chooses_the_same_of_a_long_list(cli, source, globs):
    records = [{"a": at, "b": "x" * at, "c": at / 2, "inner": {"c": -at}} for at in range(1, 4)]
    savemat("cell.mat", {"s": cell(*records)})
    savemat("structs.mat", {"s": structs(*records)})
    Path("in.json").write_text(json.dumps({"s": records}))
    for to in ("json", "csv", "mat"):
        results = []
        for all_are_large in (False, True):
            with thresholds.forced(all_are_large=all_are_large):
                done = cli("convert", source, *(f"--var={glob}" for glob in globs.split()), "-o", f"out.{to}")
            results.append((done.err, done.status or Path(f"out.{to}").read_bytes()))
        assert results[0] == results[1]


def test_a_field_of_a_list_is_suggested_with_its_star(cli):
    savemat("in.mat", {"s": cell({"id": 1}, {"id": 2})})
    assert "did you mean 's.*.id'" in cli("inspect", "in.mat", "--var", "s.id").err


def test_rescale_needs_numbers(cli):
    savemat("in.mat", {"names": cell("a", "b")})
    assert "finds no array of numbers" in cli("convert", "in.mat", "--rescale=auto", "-o", "out.csv").err


def test_a_length_in_a_refusal_does_not_read_as_a_value(cli):
    np.save("a.npy", np.ones(2))
    np.save("b.npy", np.ones(3))
    assert "3 long in b.npy, but 2 long" in cli("convert", "a.npy", "b.npy", "--stack", "-o", "out.npy").err


@pytest.mark.parametrize("options", ["--explode=v", "--stack", "--concat", "in.mat --concat"])
def test_the_shape_of_a_grid_of_records_is_a_loss(cli, options):
    savemat("in.mat", {"s": structs(*[{"v": np.ones(2)}] * 6).reshape(2, 3)})
    done = cli("convert", "in.mat", *options.split(), "--strict", "-o", "out.csv")
    assert done.status == 2 and "2x3" in done.err


@pytest.mark.parametrize(
    "rows", [[[1, "a"]], [[1, "a"], [2, "b"]], [[1, "a"], [2, None], [3, "c"]], [[1, 2.5], [3, 4]]], ids=str
)
def test_columns_names_the_cells_of_a_list_of_rows(rows, table):
    Path("a.json").write_text(json.dumps(rows))
    Path("a.pkl").write_bytes(pickle.dumps(list(map(tuple, rows))))
    for source in "a.json", "a.pkl":
        assert table(source, "--columns", "id,v") == {
            "id": [row[0] for row in rows],
            "v": [row[1] for row in rows],
        }


def test_an_empty_list_does_not_explode_the_boxes_beside_it(table):
    lines = [{"id": 1, "o": [{"b": [1, 2]}, {"b": [3, 4]}]}, {"id": 2, "o": []}]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    wanted = {"record": [1, 1, 2], "id": [1, 1, 2], "o.b_1": [1, 3, None], "o.b_2": [2, 4, None]}
    assert table("a.jsonl", "--explode", "o") == wanted


def write_json(**documents):
    for name, document in documents.items():
        Path(f"{name}.json").write_text(json.dumps(document))
    return [f"{name}.json" for name in documents]


def test_tables_keep_their_names_in_all_inputs_if_one_needs_them(table):
    five, six = [{"l": 5}], [{"l": 6}]
    paths = write_json(a={"train": five, "val": []}, b={"train": [], "val": six})
    assert table(*paths, "--concat") == {"file": paths, "train.l": [5, None], "val.l": [None, 6]}
    paths = write_json(a={"id": 1, "r": [{"id": 10}]}, b={"r": [{"id": 12}]})
    assert table(*paths, "--concat") == {"file": paths, "id": [1, None], "r.id": [10, 12]}


@pytest.mark.parametrize("wrap", [list, lambda records: {"items": records}], ids=["list", "object"])
def test_an_input_without_records_adds_no_column(wrap, table):
    paths = write_json(a=wrap([]), b=wrap([{"n": 1}, {"n": 2}]))
    assert table(*paths, "--concat") == {"file": ["b.json"] * 2, "n": [1, 2]}


@pytest.mark.parametrize("order", [1, -1])
def test_a_struct_array_of_one_record_is_matched_with_longer_ones(order, table):
    records = [{"id": at, "v": np.array([at, 9]), "o": structs({"n": at}, {"n": 9})} for at in range(3)]
    savemat("a.mat", {"s": structs(records[0])})
    savemat("b.mat", {"s": structs(*records[1:])})
    paths, numbers = ["a.mat", "b.mat"][::order], [0, 1, 2] if order == 1 else [1, 2, 0]
    joined = table(*paths, "--concat")
    assert list(joined) == ["file", "id", "v_1", "v_2", "o_1.n", "o_2.n"]
    assert joined["id"] == joined["v_1"] == joined["o_1.n"] == numbers
    assert table(*paths, "--stack", "--explode", "s")["s.id"][::2] == numbers


def test_a_pipe_is_read_once_though_the_other_inputs_are_read_again(table):
    read, write = os.pipe()
    os.write(write, b'[{"n": 1}]')
    os.close(write)
    assert table(*write_json(a=[]), f"/dev/fd/{read}", "--concat")["n"] == [1]
    os.close(read)


def test_columns_takes_rows_where_each_input_has_one(table):
    for name, row in {"a": [1, 2, 3], "b": [4, 5, 6]}.items():
        savemat(f"{name}.mat", {"X": np.array([row]), "y": row[0]})
    wanted = {"file": ["a.mat", "b.mat"], "p": [1, 4], "q": [2, 5], "r": [3, 6], "y": [1, 4]}
    assert table("a.mat", "b.mat", "--concat", "--columns", "p,q,r") == wanted


@pytest.mark.parametrize("lasts", list(itertools.permutations([None, np.nan, 2.5], 2)), ids=str)
@pytest.mark.parametrize(
    "wrap", [list, lambda own: [own, own], lambda own: [own, own[:1]]], ids=["flat", "even", "uneven"]
)
def test_null_and_nan_stay_apart_whichever_input_comes_first(lasts, wrap, cli):
    columns = [wrap([1.5, last]) for last in lasts]
    for name, column in zip("ab", columns, strict=True):
        pq.write_table(pa.table({"v": column}), f"{name}.parquet")
    done = cli("convert", "a.parquet", "b.parquet", "--concat", "-o", "out.parquet")
    if wrap is not list and 2.5 not in lasts:  # One array cannot hold both.
        assert "nulls beside NaNs" in done.err
        columns = [wrap([1.5, np.nan])] * 2
    else:
        assert done.err == ""
    assert str(pq.read_table("out.parquet")["v"].to_pylist()) == str(columns[0] + columns[1])


def test_times_of_a_winter_and_of_a_summer_are_joined_in_utc(cli):
    Path("a.csv").write_text("k,t\na,2024-01-01T01:00:00+01:00\n")
    Path("b.csv").write_text("k,t\nb,2024-07-01T02:00:00+02:00\n")
    assert "in UTC: 't'" in cli("convert", "a.csv", "b.csv", "--concat", "-o", "out.parquet").err
    assert [str(moment) for moment in pq.read_table("out.parquet")["t"].to_pylist()] == [
        "2024-01-01 00:00:00+00:00",
        "2024-07-01 00:00:00+00:00",
    ]


@pytest.mark.parametrize("are_large", [False, True])
@pytest.mark.parametrize(
    "cells", [["A1", "1.10", "1e3"], ["01234", "12345", "7"], ["soon", "2024-01-31", "2024-02-01"]], ids=str
)
def test_a_column_that_is_text_in_one_file_is_text_in_all(cells, are_large, cli):
    Path("a.csv").write_text("id,code\n1,{}\n".format(*cells))
    Path("b.csv").write_text("id,code\n2,{1}\n3,{2}\n".format(*cells))
    with thresholds.forced(all_are_large=are_large):
        assert cli("convert", "a.csv", "b.csv", "--concat", "--strict", "-o", "out.parquet").status == 0
    assert pq.read_table("out.parquet")["code"].to_pylist() == cells


def test_a_single_value_of_one_input_is_matched_with_a_column_of_another(table):
    Path("b.csv").write_text("a,k,x,n\n5,6,7,u\n")
    paths = [*write_json(a={"s": [{"a": 1, "n": "p"}], "k": 2, "x": 3}), "b.csv"]
    assert table(*paths, "--concat") == {
        "file": paths,
        "a": [1, 5],
        "n": ["p", "u"],
        "k": [2, 6],
        "x": [3, 7],
    }
    joined = table("b.csv", *write_json(c={"x": {"a": 8}, "a": 9}), "--concat")
    assert (joined["x.a"], joined["a"]) == ([5, 8], [None, 9])


def test_nans_and_nulls_are_stacked_as_one_array(cli):
    for name, last in {"a": np.nan, "b": None}.items():
        pq.write_table(pa.table({"v": [1.5, last]}), f"{name}.parquet")
    assert cli("convert", "a.parquet", "b.parquet", "--stack", "--strict", "-o", "out.npy").status == 0
    assert_same(np.load("out.npy"), np.array([[1.5, np.nan]] * 2))


def test_a_field_beside_a_null_is_picked_from_many_inputs(table, cli):
    for name in "ab":
        Path(f"{name}.jsonl").write_text('{"p":{"x":1}}\n{"p":null}\n')
    assert table("a.jsonl", "b.jsonl", "--concat", "--var", "p.*.x")["p.x"] == [1, None] * 2
    done = cli("convert", "a.jsonl", "--var", "p.x", "--var", "p", "--to", "jsonl", "-o", "-")
    assert done.out == Path("a.jsonl").read_text()
