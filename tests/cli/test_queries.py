"""`inspect`, `diff` and `--verify`."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse

import tensorconv
from tensorconv.core.tree import RaggedColumn
from tensorconv.formats.numpy import npy
from tests.support import DATA, SAMPLES, files_here

RANDOM = np.random.default_rng(0)


def stats_of(cli, array):
    tensorconv.save("a.mat", array)
    return cli("inspect", "--json", "--stats", "a.mat").json()["tensors"][0]["stats"]


@pytest.mark.parametrize(
    "array",
    [
        RANDOM.normal(1e9, 1, (700, 600)),
        RANDOM.integers(-128, 128, (700, 600)).astype("i1"),
        RANDOM.random((700, 600)) < 0.3,
        RANDOM.normal(size=50) + 1j * RANDOM.normal(size=50),
        scipy.sparse.random_array((40, 50), rng=RANDOM),
    ],
)
def test_statistics_agree_with_numpy(array, cli):
    stats = stats_of(cli, array)
    dense = (array.toarray() if scipy.sparse.issparse(array) else array) * 1.0
    sizes = np.abs(dense) if np.iscomplexobj(dense) else dense
    mean = complex(*stats["mean"]) if np.iscomplexobj(dense) else stats["mean"]
    got = [stats["min"], stats["max"], mean, stats["std"], stats["norm"]]
    assert got == pytest.approx([sizes.min(), sizes.max(), dense.mean(), dense.std(), np.linalg.norm(dense)])
    assert stats["histogram"] == pytest.approx(np.histogram(sizes, 16)[0], abs=2)


def test_statistics_at_the_edges(cli):
    stats = stats_of(cli, np.array([np.nan, np.inf, -np.inf, 1e308, -1e308]))
    assert (stats["nan"], stats["inf"], stats["mean"], stats["std"]) == (1, 2, 0, pytest.approx(1e308))
    assert stats_of(cli, np.empty((0, 3)))["mean"] is None
    assert stats_of(cli, np.array([2**63 - 1]))["max"] == 2**63 - 1


def test_plain_listing(cli):
    assert cli(
        "inspect", SAMPLES / "workspace.mat", "--var", "images", "--var", "*.title"
    ).out.splitlines() == [
        f"{SAMPLES / 'workspace.mat'}: mat (v7), 1 array, 2.6 kB",
        "name            shape     type    size    value",
        "images          10x16x16  uint8   2.6 kB",
        "settings                  struct",
        "settings.title            text            synthetic digits",
    ]


def test_statistics_as_text(cli):
    np.save("a.npy", np.array([0, 0, 0, 0, 16.0, np.nan]))
    lines = cli("inspect", "a.npy", "--stats").out.splitlines()
    assert lines[2].endswith("█" + " " * 14 + "▂")
    assert lines[-1].split() == ["x", "0", "16", "3.2", "6.4", "16", "1", "0"]


def test_one_bad_file_does_not_hide_the_others(cli):
    done = cli("inspect", "--json", "missing", SAMPLES / "digits.lush")
    assert (done.status, done.err) == (2, "tensorconv: missing: No such file or directory\n")
    assert '"shape": [40, 16, 16]' in done.out


def test_show_prints_numbers_and_draws_the_last_two_axes(cli):
    image = np.zeros((2, 12, 10))
    image[0, :2] = image[1, :, :1] = 1
    tensorconv.save("a.npz", {"few": np.array([[1, 2], [3, 4]]), "image": image})
    lines = cli("inspect", "a.npz", "--show").out.splitlines()
    assert lines[lines.index("few:") + 1 :][:2] == ["[[1 2]", " [3 4]]"]
    assert lines[lines.index("image:") + 1 :][:2] == ["@@@@@@@@@@ @", "           @"]
    assert lines[-1] == "images 1 to 2 of 2, 12 rows by 10 columns"


@pytest.mark.parametrize(
    ("a", "b", "options", "line"),
    [
        ([np.nan, 0.0], [np.nan, -0.0], "", ""),
        ([1.0, 2.0], [[1.0], [2.0]], "", "x: shape 2 against 2x1"),
        (3.0, [[3.0]], "", "x: shape scalar against 1x1"),
        ([[1.0, 2.0]], [[1.0], [2.0]], "", "x: shape 1x2 against 2x1"),
        ([1], [1.0], "", "x: type int64 against float64"),
        ([1], [1.0], "--any-type", ""),
        ([100.0], [101.0], "--rtol 0.01", ""),
        ([1.0, np.inf], [1.5, np.inf], "--atol 0.5", ""),
        (
            [1.0],
            [np.inf],
            "--rtol 9",
            "x: 1 of 1 values differ; the largest error is inf at [0]: 1.0 against inf",
        ),
        (
            [1.0],
            [np.nan],
            "--atol 9",
            "x: 1 of 1 values differ; the largest error is inf at [0]: 1.0 against nan",
        ),
        (
            [2**62],
            [2**62 + 1],
            "",
            f"x: 1 of 1 values differ; the largest error is 1 at [0]: {2**62} against {2**62 + 1}",
        ),
    ],
)
def test_diff(a, b, options, line, cli):
    np.save("a.npy", a)
    np.savez("b.npz", another_name=b)
    done = cli("diff", "a.npy", "b.npz", *options.split())
    assert (done.status, done.out.strip()) == (int(bool(line)), line)


def test_diff_finds_the_place_across_layouts_and_blocks(cli):
    array = np.zeros((300, 1, 40, 50))
    tensorconv.save("a.mat", array)
    array[7, 0, 8, 9], array[299, 0, 3, 4] = 1, -2
    tensorconv.save("b.lush", array)
    assert (
        "2 of 600,000 values differ; the largest error is 2 at [299, 0, 3, 4]"
        in cli("diff", "a.mat", "b.lush").out
    )


def test_diff_names_what_only_one_side_has(cli):
    sparse = scipy.sparse.csc_array(np.eye(3))
    tensorconv.save("a.mat", {"both": sparse, "left": np.eye(2), "title": "one"})
    tensorconv.save("b.mat", {"both": sparse[::-1], "right": np.eye(2), "title": "two"})
    assert cli("diff", "a.mat", "b.mat").out.splitlines() == [
        "both: 4 of 9 values differ; the largest error is 1 at [0, 0]: 1.0 against 0.0",
        "left: only in a.mat",
        "title: 'one' against 'two'",
        "right: only in b.mat",
    ]


def test_verify_catches_a_faulty_writer(cli, monkeypatch):
    write = npy.write
    monkeypatch.setattr(npy, "write", lambda root, *rest: write(root.permuted((0, 2, 1)), *rest))
    done = cli("convert", SAMPLES / "digits.lush", "-o", "a.npy", "--verify")
    assert (done.status, files_here()) == (2, [])
    assert "did not read back the same" in done.err


def test_a_huge_sparse_matrix_is_never_made_dense(cli):
    matrix = scipy.sparse.csc_array(([1.5, 2.0], ([0, 10**6 - 1], [5, 7])), (10**6, 10**6))
    tensorconv.save("a.mat", matrix)
    assert cli("convert", "a.mat", "-o", "b.h5", "--verify") == cli("diff", "a.mat", "b.h5") == (0, "", "")
    assert "sparse matrix" in cli("convert", "a.mat", "-o", "b.npy").err


@pytest.mark.parametrize(("whole", "error"), [(2**53 + 1, 1), (-(2**62) - 3, 3), (2**64 - 1, 1), (2**60, 0)])
def test_a_long_integer_differs_from_the_double_that_it_rounds_to(whole, error, cli):
    np.save("a.npy", np.array([whole]))
    np.save("b.npy", np.array([float(whole)]))
    done = cli("diff", "a.npy", "b.npy", "--any-type")
    assert (done.status, f"largest error is {error} " in done.out) == (bool(error), bool(error))


def listed(cli, *arguments):
    """The lines below the heading, by name."""
    done = cli("inspect", *arguments)
    assert done.status == 0, done.err
    lines = re.sub(r"\x1b\[[0-9;]*m", "", done.out).splitlines()
    return {line.split()[0]: line for line in lines[2:] if line.strip("─ ")}


@pytest.fixture
def deep():
    tensorconv.save(
        "a.h5", {f"p{i}": {f"g{j}": {"x": np.ones(1), "y": np.ones(1)} for j in range(8)} for i in range(4)}
    )


def test_depth_counts_from_what_is_picked(cli, deep):
    assert list(listed(cli, "a.h5", "--depth", 1)) == ["p0", "p1", "p2", "p3", "..."]
    assert "96 more items" in listed(cli, "a.h5", "--depth", 1)["..."]
    assert list(listed(cli, "a.h5", "--var", "p1.g2", "--depth", 2)) == ["p1", "p1.g2", "p1.g2.x", "p1.g2.y"]
    assert len(cli("inspect", "a.h5", "--json", "--depth", 2).json()["containers"]) == 36


def test_a_terminal_gets_whole_levels_or_else_a_share_of_each(cli, deep, monkeypatch):
    assert len(listed(cli, "a.h5")) == 100
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    names = listed(cli, "a.h5", "-q")
    assert (len(names), "p3.g7" in names) == (37, True)
    tensorconv.save("a.mat", {name: {f"v{i}": np.ones(1) for i in range(100)} for name in "ab"})
    assert {"a.v28", "b.v28"} == {"a.v28", "b.v28", "a.v29"} & listed(cli, "a.mat", "-q").keys()


def test_a_terminal_gets_many_like_structs_by_field(cli, monkeypatch):
    Path("a.json").write_text(json.dumps({f"k{at}": {"n": at, "pos": {"x": 1}} for at in range(200)}))
    assert len(listed(cli, "a.json")) == 800
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert {"*.n", "*.pos", "*.pos.x"} <= (names := listed(cli, "a.json", "-q").keys()) and "k0" not in names


def test_every_field_of_uneven_records_is_listed_with_its_count(cli):
    def boxes(count, *names):
        return np.ones((1, count), [(name, object) for name in names])

    images = np.empty((1, 30), [("boxes", object), ("note", object)])
    for at in range(30):
        images[0, at] = boxes(at % 3, "x", *["rare"] * (at == 29)), "late" if at > 26 else np.empty((0, 0))
    scipy.io.savemat("a.mat", {"images": images})
    lines = listed(cli, "a.mat")
    counts = {name: line.partition(" in ")[2] for name, line in lines.items()}
    assert counts == {
        "images": "",
        "images.boxes": "20 of 30",
        "images.boxes.*": "",
        "images.boxes.*.x": "",
        "images.boxes.*.rare": "2 of 30",
        "images.note": "3 of 30",
    }


@pytest.mark.parametrize("options", [(), ("--all", "--depth", 1), ("--json", "--depth", 1)])
def test_a_long_column_is_listed_without_making_its_items(cli, monkeypatch, options):
    rows = [{"boxes": [{"x": 1.5}] * (at % 3), "tags": ["a"] * (at % 2)} for at in range(5000)]
    pq.write_table(pa.Table.from_pylist(rows), "a.parquet")
    made, item = [], RaggedColumn.item
    monkeypatch.setattr(RaggedColumn, "item", lambda *arguments: made.append(1) or item(*arguments))
    assert "boxes" in cli("inspect", "a.parquet", *options).out and len(made) < 100


def test_var_searches_a_directory(cli):
    for name, items in {"a": "xy", "deeper/b": "y", "c": "z"}.items():
        tensorconv.save(f"d/{name}.mat", dict.fromkeys(items, np.ones(1)))

    Path("d/plot.m").write_text("x = [\n1 2\n];\n")

    def found(*options):
        reports = map(json.loads, cli("inspect", "d", "--json", *options).out.splitlines())
        return {Path(one["file"]).stem: "".join(item["name"] for item in one["tensors"]) for one in reports}

    assert found() == {"a": "xy", "b": "y", "c": "z"}
    assert found("--var", "y") == {"a": "y", "b": "y"}
    assert found("--var", "x", "--var", "z") == {"a": "x", "c": "z"}
    assert cli("inspect", "d").status == 0
    assert cli("inspect", "d", "--var", "w", "-q") == (2, "", "tensorconv: no file has an item named 'w'\n")
    Path("d/c.mat").write_bytes(Path("d/c.mat").read_bytes()[:150])
    assert cli("inspect", "d", "--var", "z").status == 2


def test_parameters_that_lie_in_a_struct_array_are_listed(cli):
    listed = cli("inspect", DATA / "networks/dagnn.mat").out
    assert re.findall(r"^net\.params\.(\d)\.value +(\S+)", listed, re.M) == [
        ("1", "3x3x2x2"),
        ("2", "1x1x2"),
        ("3", "1x1x2"),
    ]
