"""Size may change speed, and never the result: each job runs with all its data taken for small, and for large."""

import json
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.sparse

import tensorconv
from tensorconv.core.thresholds import forced
from tensorconv.registry import FORMATS
from tests.exactness.columns import COLUMNS, rows_of
from tests.exactness.readers import mat_variables
from tests.exactness.sampling import some_of
from tests.exactness.writers import EVERY_INPUT, SOURCES
from tests.support import DATA, PROJECT, SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore:Duplicate variable name")  # SciPy calls every object None.

TARGETS = {
    (row.alias or row.name) + (row.version if row.option else ""): [
        f"--to={row.alias or row.name}",
        *([f"--{row.option[0].replace('_', '-')}={row.version}"] if row.option else []),
    ]
    for row in FORMATS
    if row.holds
}
NESTED_TARGETS = ["json", "jsonl", "parquet", "csv", "mat5", "mat7.3", "hdf5", "npz", "pytorch", "t7"]
# Networks are slow to convert, and much alike. The one in samples/ stands for them.
FILES = [
    path.relative_to(PROJECT).as_posix()
    for path in sorted([*SAMPLES.iterdir(), *DATA.glob("*/*")])
    if path.is_file()
    and path.suffix not in (".md", ".py", ".lua")
    and not path.name.startswith(("graph.", "expected.", "Makefile"))
    and path.parent.name not in ("models", "layers", "networks")
]


def described(value):
    """What SciPy has loaded, with every type and shape."""
    if value is None:  # a struct without fields
        return None
    if scipy.sparse.issparse(value):
        return "sparse", described(value.toarray())
    value = np.asarray(value)
    if value.dtype.names:
        return {name: described(value[name]) for name in value.dtype.names}
    content = [described(item) for item in value.flat] if value.dtype == object else value.tobytes()
    return value.dtype.str, value.shape, content


def number(spelling):
    """The same for 1e-07 and 1e-7, but not for 0 and -0, nor for 1 and true."""
    return Decimal(spelling).normalize().as_tuple()


def values_in(content, target, cli):
    """Without what is only layout, in the formats where that may depend on size."""
    Path("again").write_bytes(content)
    if target in ("json", "jsonl"):
        return [json.loads(line, parse_int=number, parse_float=number) for line in content.splitlines()]
    if target == "parquet":
        table = pq.read_table("again")
        return str(table.schema), repr(table.to_pylist())
    if target in ("mat4", "mat5", "mat7"):
        loaded = None
        with suppress(TypeError):  # SciPy fails on characters beyond 16 bits.
            loaded = {name: described(value) for name, value in mat_variables("again").items()}
        return loaded, converted("again", "json", cli, all_are_large=False)  # SciPy does not show objects.
    if target in ("hdf5", "mat7.3"):
        return [converted("again", onward, cli, all_are_large=False) for onward in ("json", "mat5", "t7")]
    return content


def converted(path, target, cli, *options, all_are_large):
    """The status, the notes and the bytes. Of several reasons to refuse a job, either way may meet any first."""
    with forced(all_are_large=all_are_large):
        done = cli("convert", path, *TARGETS[target], *options, "-o", "out")
    return (done.status, None, None) if done.status else (0, done.err, Path("out").read_bytes())


def assert_size_changes_nothing(path, targets, cli, *options):
    """Returns how many of the targets took the file."""
    taken = 0
    for target in targets:
        (*small_report, small), (*large_report, large) = (
            converted(path, target, cli, *options, all_are_large=setting) for setting in (False, True)
        )
        assert small_report == large_report, target
        if small != large:
            assert values_in(small, target, cli) == values_in(large, target, cli), target
        taken += small is not None
    return taken


@pytest.mark.parametrize(("source", "column"), EVERY_INPUT)
def test_what_other_libraries_write(source, column, cli):
    targets = some_of(NESTED_TARGETS, 1, source + column, always=["jsonl"])
    assert assert_size_changes_nothing(SOURCES[source].written(rows_of(column)), targets, cli)


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("source", ["json", "pickle"])
def test_a_list_that_is_no_table(source, column, cli):
    path = SOURCES[source].written([row["v"] for row in rows_of(column)])
    assert assert_size_changes_nothing(
        path, some_of(NESTED_TARGETS, 1, source + column, always=["json"]), cli
    )


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("source", ["json", "pickle"])
def test_records_under_their_keys(source, column, cli):
    path = SOURCES[source].written({row["id"]: row for row in rows_of(column)})
    targets = some_of(NESTED_TARGETS, 1, source + column, always=["json"])
    assert assert_size_changes_nothing(path, targets, cli)


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("source", ["json", "pickle"])
@pytest.mark.parametrize("outline", ["listed", "keyed", "keyed beside vectors"])
def test_records_as_a_table(outline, source, column, cli):
    rows = {row["id"]: row | {"id": [1, 2]} if "vectors" in outline else row for row in rows_of(column)}
    path = SOURCES[source].written(list(rows.values()) if outline == "listed" else rows)
    assert_size_changes_nothing(path, some_of(NESTED_TARGETS, 1, outline + source + column), cli, "--table")


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("source", ["json", "pickle"])
def test_records_under_their_keys_in_python(source, column):
    path, results = SOURCES[source].written({row["id"]: row for row in rows_of(column)}), []
    for setting in (False, True):
        with forced(all_are_large=setting):
            tensorconv.save("again.json", loaded := tensorconv.load(path))
        results.append((repr(loaded), json.loads(Path("again.json").read_text())))
    assert results[0] == results[1]


@pytest.mark.parametrize("column", COLUMNS)
def test_records_in_the_formats_that_only_we_write_here(column, cli):
    origin = SOURCES["scipy"].written(rows_of(column))
    sources = ["mat7", "mat7.3", "hdf5", "pytorch", "t7", "npz", "safetensors"]
    if column in ("unsigned integers", "integers of both ranges"):
        sources.remove("t7")  # It has no uint64.
    for source in some_of(sources, 1, column):
        assert cli("convert", origin, *TARGETS[source], "-o", "source").status == 0
        targets = some_of(NESTED_TARGETS, 1, source + column, always=["json"])
        assert assert_size_changes_nothing("source", targets, cli), source


@pytest.mark.parametrize("source", TARGETS)
def test_a_matrix_in_every_format(source, cli):
    np.save("matrix.npy", np.random.default_rng(0).integers(0, 256, (5, 7), np.uint8))
    assert cli("convert", "matrix.npy", *TARGETS[source], "-o", "source").status == 0
    assert assert_size_changes_nothing("source", some_of(TARGETS, 2, source, always=["json"]), cli)


@pytest.mark.parametrize(
    "values",
    [
        [{"a": 1}, {"b": 2}, {}],
        [{"a": 1, "b": 2}, {"b": 3, "a": 4}],
        [[{"a": None}], [{}]],
        [1, 2.0, -0.0],
        ["2024-01-31", "2024-02-01T10:30:00"],
        [2**64, 1],
    ],
    ids=json.dumps,
)
@pytest.mark.parametrize("source", ["json", "jsonl"])
def test_json_that_parsers_read_in_different_ways(source, values, cli):
    path = SOURCES[source].written([{"id": "r", "v": value} for value in values])
    assert assert_size_changes_nothing(path, ["json", "jsonl", "parquet", "mat5"], cli)


@pytest.mark.parametrize(
    "values",
    [
        "1 null -0",
        "1 9007199254740993",
        "[1] [9007199254740993] [-0]",
        "[[1,2]] [] [null]",
        '["a"] ["a",null]',
        '"a" "\\ud83d"',
        '{"a":1,"a":2} {"real":1,"imag":2} {"$class":"c"} {}',
    ],
)
def test_the_fields_of_an_object_have_no_say_in_each_others_type(values, cli):
    fields = (f'"k{at}": {{"v": {value}}}' for at, value in enumerate(values.split() * 2))
    Path("in.json").write_text("{" + ", ".join(fields) + "}")
    assert assert_size_changes_nothing("in.json", ["json", "mat5", "pytorch"], cli) == 3


@pytest.mark.parametrize("file", some_of(FILES, 100, "files"))
def test_files_of_other_programs(file, cli):
    """Some of them are damaged, and must then be refused both ways."""
    assert_size_changes_nothing(PROJECT / file, some_of(TARGETS, 1, file, always=["json"]), cli)
