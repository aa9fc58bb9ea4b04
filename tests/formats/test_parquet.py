"""Parquet, with pandas and polars as the other side."""

from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tensorconv
from tensorconv.core.thresholds import forced
from tests.support import SAMPLES, assert_same, bytes_read

pytestmark = pytest.mark.filterwarnings("ignore::tensorconv.TensorconvWarning")


def copied(cli):
    done = cli("convert", "a.parquet", "-o", "b.parquet", "--strict", "--verify")
    assert done.status == 0, done.err
    return "b.parquet"


def test_pandas_gets_its_frame_back(cli):
    frame = pd.DataFrame(
        {
            "small": np.int8([1, -2, 3]),
            "huge": np.uint64([0, 1, 2**64 - 1]),
            "single": np.float32([0.1, np.nan, np.inf]),
            "flag": [True, False, True],
            "text": ["Zoë", "", None],
            "when": pd.to_datetime(["2021-03-28 01:30", None, "2021-03-28 03:30"]).tz_localize(
                "Europe/Berlin"
            ),
            "span": pd.to_timedelta([1, None, -5], unit="ns"),
            "size": pd.Categorical(["large", None, "small"], ["small", "medium", "large"], ordered=True),
        }
    )
    frame.to_parquet("a.parquet", row_group_size=2)
    pd.testing.assert_frame_equal(pd.read_parquet(copied(cli)), frame)


def test_polars_gets_its_frame_back(cli):
    frame = pl.DataFrame(
        {
            "count": [2**62 + 1, None, 3],
            "level": [0.5, None, 2.0],
            "flag": [True, None, False],
            "day": [date(2021, 1, 2), None, date(1900, 1, 1)],
            "when": [datetime(2021, 1, 2, 3, 4, 5, 6), None, None],
            "bytes": [b"\xff\0", None, b""],
            "box": pl.Series([[1, 2], [3, 4], [5, 6]], dtype=pl.Array(pl.Int16, 2)),
            "runs": [[1.5], None, []],
            "tags": [["a", None], [], ["b"]],
            "point": [{"x": 1, "name": "a"}, None, {"x": None, "name": "c"}],
            "parts": [[{"n": 1}, {"n": 2}], [], [{"n": 3}]],
        }
    )
    frame.write_parquet("a.parquet", row_group_size=2)
    back = pl.read_parquet(copied(cli))
    assert back.schema == frame.schema and back.to_dicts() == frame.to_dicts()


def test_parquet_keeps_its_own_types(cli):
    columns = {
        "price": [Decimal("19.99"), None, Decimal("-0.01")],
        "whole": [Decimal(10**17 + 1), None, Decimal(0)],
        "long": [Decimal("0.00000000005678901234567891"), None, Decimal(10**20)],
        "at": [time(1, 2), None, time(23, 59, 59, 999_999)],
        "coarse": pa.array([time(1, 2), None, time(0)], pa.time32("ms")),
        "nan": [np.nan, None, 1.5],
        "bytes": [b"text", None, b""],
        "fixed": pa.array([b"\xff\0", None, b"ab"], pa.binary(2)),
        "inner": [{"cost": Decimal("1.5"), "at": time(3), "raw": b"\xff"}] * 3,
        "costs": [[Decimal("1.5"), None], None, []],
    }
    pq.write_table(table := pa.table(columns), "a.parquet")
    back = pq.read_table(copied(cli))
    assert str(back.to_pydict()) == str(table.to_pydict())
    assert back.schema.types[:-1] == table.schema.types[:-1]
    assert cli(
        "convert", "a.parquet", "--var", "price", "--var", "at", "--to", "csv", "-o", "-"
    ).out.startswith("price,at\n19.99,3720\n")


@pytest.mark.parametrize("are_large", [False, True])
@pytest.mark.parametrize(
    ("maps", "kind"),
    [
        ([[("a", 1), ("b", None)], None, []], pa.map_(pa.string(), pa.int8())),
        ([[(1, 0.5)], [(2, 1.5)], [(3, 2.5)]], pa.map_(pa.int32(), pa.float64())),
        ([[(b"a", {"n": 1})], [], None], pa.map_(pa.binary(), pa.struct({"n": pa.int64()}))),
        ([[], None, []], pa.map_(pa.string(), pa.string())),
        ([[("a", [("b", 1)])], None, [("c", None)]], pa.map_(pa.string(), pa.map_(pa.string(), pa.int64()))),
    ],
)
def test_a_map_stays_a_map(maps, kind, are_large, cli):
    pq.write_table(pa.table({"id": [1, 2, 3], "m": pa.array(maps, kind)}), "a.parquet")
    with forced(all_are_large=are_large):
        assert pq.read_table(copied(cli))["m"].to_pylist() == maps
        assert cli("convert", "a.parquet", "b.parquet", "--concat", "-o", "c.parquet").err == ""
        assert pq.read_table("c.parquet")["m"].to_pylist() == maps * 2
        assert cli("convert", "a.parquet", "--slice", "1:", "-o", "d.parquet").err == ""
        assert pq.read_table("d.parquet")["m"].to_pylist() == maps[1:]
        assert cli("convert", "a.parquet", "-o", "e.jsonl", "--strict").status == 0


def test_a_uuid_is_its_text(cli):
    ids = pa.ExtensionArray.from_storage(
        pa.uuid(), pa.array([UUID(int=2**127 + 10).bytes, None], pa.binary(16))
    )
    pq.write_table(pa.table({"id": ids}), "a.parquet")
    assert cli("convert", "a.parquet", "--to", "json", "-o", "-").json() == [
        {"id": str(UUID(int=2**127 + 10))},
        {"id": None},
    ]
    assert pq.read_table(copied(cli))["id"].chunk(0) == ids


def test_one_row_of_bytes_or_of_one_record(cli):
    pq.write_table(pa.table({"raw": [b"\xff\1\2"], "parts": [[{"n": 1}]]}), "a.parquet")
    assert cli("convert", "a.parquet", "-o", "a.mat", "--verify").status == 0
    assert cli("convert", "a.parquet", "--to", "json", "-o", "-").json() == [
        {"raw": [255, 1, 2], "parts": [{"n": 1}]}
    ]


def test_int96_times_neither_wrap_around_nor_lose_nanoseconds(cli):
    far, fine = np.array(["0001-01-01", "9999-12-31"], "M8[us]"), np.array([1, "NaT"], "M8[ns]")
    table = pa.table({"far": far, "fine": fine, "lists": [[far[1].item()], []]})
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert pq.read_table(copied(cli)).to_pydict() == table.to_pydict()


def test_an_int96_time_beyond_microseconds_is_refused_and_blocks_no_other_column(cli):
    table = pa.table({"far": pa.array([0, 10**16], pa.timestamp("ms")), "id": [1, 2]})
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    with pytest.raises(tensorconv.TensorconvError, match=r"'far' cannot be read: an INT96 time.*--var"):
        tensorconv.convert("a.parquet", "b.parquet")
    assert tensorconv.load("a.parquet", "id").tolist() == [1, 2]


@pytest.mark.parametrize("through_a_file", [True, False])
def test_an_index_that_is_only_in_the_metadata(through_a_file):
    def names_and_last(frame):
        frame.to_parquet("a.parquet") if through_a_file else tensorconv.save("a.parquet", frame)
        loaded = tensorconv.load("a.parquet")
        return list(loaded), list(loaded.values())[-1].tolist()

    frame = pd.DataFrame({"a": [5, 7, 6]})
    assert names_and_last(frame) == (["a"], [5, 7, 6])
    assert names_and_last(frame[::-2]) == (["a", "__index_level_0__"], [2, 0])
    assert names_and_last(frame.set_index(pd.RangeIndex(2019, 2022, name="year"))) == (
        ["a", "year"],
        [2019, 2020, 2021],
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "length", ["Y", "Y-JUN", "Q", "Q-FEB", "M", "2M", "W", "W-WED", "B", "D", "h", "min", "us"]
)
def test_a_period_is_the_time_when_it_begins(length, cli):
    periods = pd.PeriodIndex(["2020-02-14 10:30", None, "1969-03-04"], freq=length)
    pd.DataFrame({"p": periods}).to_parquet("a.parquet")
    assert "p' (period[" in cli("convert", "a.parquet", "-o", "a.npz").err
    assert_same(np.load("a.npz")["p"].astype("M8[us]"), periods.start_time.to_numpy("M8[us]"))


def test_no_damaged_byte_of_the_footer_aborts_the_process():
    pq.write_table(pa.table({"n": [1, None]}), "a.parquet", store_schema=False)
    data, refused = Path("a.parquet").read_bytes(), 0
    for at in range(len(data) - 8 - int.from_bytes(data[-8:-4], "little"), len(data) - 8):
        Path("a.parquet").write_bytes(data[:at] + bytes([data[at] ^ 2]) + data[at + 1 :])
        try:
            tensorconv.load("a.parquet")
        except tensorconv.TensorconvError:
            refused += 1
    assert refused > 10


@pytest.mark.parametrize("suffix", ["csv", "txt"])
def test_a_wide_table_is_spelled_as_a_narrow_one(suffix):
    levels = np.random.default_rng(0).choice([0.1, 2, 1e-7, 1e15, np.nan], (6, 4))
    levels[:, 1] = np.nan
    columns = {f"c{at}": values for at, values in enumerate([*levels, *levels.astype("f4")])}
    pq.write_table(pa.table(columns), "a.parquet", row_group_size=3)
    for are_large in (False, True):
        with forced(all_are_large=are_large):
            tensorconv.convert("a.parquet", f"{are_large}.{suffix}")
    assert Path(f"True.{suffix}").read_text() == Path(f"False.{suffix}").read_text()


def test_records_become_rows(cli):
    assert (
        cli("convert", SAMPLES / "cars.mat", "--var", "annotations", "-o", "a.parquet", "--verify").status
        == 0
    )
    frame = pl.read_parquet("a.parquet")
    assert frame.columns == ["bbox", "class", "fname", "test"]
    assert_same(frame["bbox"].to_numpy(), tensorconv.load(SAMPLES / "cars.mat", "annotations.bbox"))


@pytest.mark.parametrize(
    "shape", [(), (5,), (5, 1), (1, 5), (4, 3), (2, 3, 4), (3, 2001), (1, 70_000), (0, 3), (3, 0)]
)
@pytest.mark.parametrize("dtype", ["bool", "uint16", "float16", "float64"])
def test_a_lone_array_comes_back_as_it_went(shape, dtype):
    array = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    tensorconv.save("a.parquet", array, verify=True)
    assert_same(tensorconv.load("a.parquet"), array)


def test_a_matrix_is_columns_to_others(cli):
    Path("a.csv").write_text("a,b\n1.5,2\n3,4\n")
    cli("convert", "a.csv", "-o", "a.parquet")
    assert pd.read_parquet("a.parquet").to_dict("list") == {"a": [1.5, 3], "b": [2, 4]}
    assert cli("convert", "a.parquet", "--to", "csv", "-o", "-").out == "a,b\n1.5,2\n3,4\n"
    pq.write_table(pq.read_table("a.parquet").append_column("c", [["x", "y"]]), "changed.parquet")
    assert list(tensorconv.load("changed.parquet")) == ["a", "b", "c"]


def test_equal_input_gives_equal_bytes_on_any_number_of_threads():
    numbers = np.arange(200_000)
    for jobs in (1, 3):
        tensorconv.save(f"{jobs}.parquet", {"n": numbers, "text": numbers.astype(str)}, jobs=jobs)
    assert Path("1.parquet").read_bytes() == Path("3.parquet").read_bytes()


def test_only_the_wanted_column_and_row_group_are_read():
    values = np.random.default_rng(0).random((4, 400_000))
    pq.write_table(pa.table(dict(zip("abcd", values, strict=True))), "a.parquet", row_group_size=20_000)
    tensorconv.load("a.parquet", "b", slice=":5")
    before = bytes_read()
    assert_same(tensorconv.load("a.parquet", "c", slice="50000:50005"), values[2, 50_000:50_005])
    assert bytes_read() - before < Path("a.parquet").stat().st_size / 20


def test_a_damaged_column_blocks_no_other(cli):
    pq.write_table(pa.table({"a": [[1], [2, 3]], "b": [1.5, 2.5]}), "a.parquet")
    Path("a.parquet").write_bytes(b"PAR1\x15" + b"\xff" * 9 + Path("a.parquet").read_bytes()[14:])
    assert cli("convert", "a.parquet", "-o", "a.csv").status == 2
    assert cli("convert", "a.parquet", "--var", "b", "-o", "b.npy").status == 0
    assert np.load("b.npy").tolist() == [1.5, 2.5]


def test_a_cut_file_is_called_truncated():
    tensorconv.save("a.parquet", np.eye(3))
    Path("a.parquet").write_bytes(Path("a.parquet").read_bytes()[:-9])
    with pytest.raises(tensorconv.FormatError, match="truncated"):
        tensorconv.load("a.parquet")


def test_a_chunk_whose_type_is_not_that_of_its_column():
    pq.write_table(pa.table({"flag": [True, False]}), "a.parquet")
    data, boolean_chunk = Path("a.parquet").read_bytes(), b"\x1c\x15\x00\x19"
    assert data.count(boolean_chunk) == 1
    Path("a.parquet").write_bytes(data.replace(boolean_chunk, b"\x1c\x15\x02\x19"))
    try:  # An older Arrow goes by the column's type.
        assert tensorconv.load("a.parquet")["flag"].tolist() == [True, False]
    except tensorconv.TensorconvError as error:
        assert "damaged Parquet" in str(error)


def test_a_columns_metadata_is_its_attributes(cli):
    for units in "m", "km":
        field = pa.field("length", pa.float64(), metadata={"units": units, "PARQUET:field_id": "1"})
        pq.write_table(pa.table([[1.5, 2.5]], schema=pa.schema([field])), f"{units}.parquet")
    assert cli("diff", "m.parquet", "km.parquet").out == "length@units: 'm' against 'km'\n"
    assert cli("convert", "m.parquet", "-o", "b.parquet").err.endswith("attributes: 'length@units'\n")
    assert cli("convert", "m.parquet", "-o", "b.mat", "--strict", "--verify").status == 0


def test_metadata_is_attributes_unless_it_repeats_the_schema(cli):
    metadata = {"geo": "{}", "org.apache.spark.version": "3.4.3"}
    pq.write_table(pa.table({"price": [Decimal("1.5")]}, metadata=metadata), "a.parquet")
    assert cli("convert", "a.parquet", "-o", "b.parquet", "--plain").err.endswith("attributes: '@geo'\n")
    assert pq.read_table("b.parquet")["price"].to_pylist() == [1.5]
