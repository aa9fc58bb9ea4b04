"""The bridge to Arrow, with pyarrow's own view of the values as the other side."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from tensorconv.core.arrow.exporting import record_batches
from tensorconv.core.arrow.importing import records_from, table_from_stream, table_of
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import PLAIN
from tensorconv.core.tree import (
    UNSET,
    Record,
    Scalar,
    Sequence,
    Text,
    kind_of,
    mixed_kinds,
    some_rows,
    uniform,
    with_traits,
)
from tests.trees import to_arrow


def imported(array):
    """In several batches, of which the later ones start inside their buffers."""
    table = pa.table({"x": array})
    return table_of(records_from(table.schema, table.to_batches(max_chunksize=2)))


@pytest.mark.parametrize(
    ("array", "kind"),
    [
        (pa.array([1, 2, 2**63 - 1]), "int64"),
        (pa.array([1, 2, None, 4, 5], pa.uint8()), "list"),
        (pa.array([True, False, True, None]), "list"),
        (pa.array([1.5, -2, 3], pa.float32()), "float32"),
        (pa.array(["a", "", None, "Zoë"]), "strings"),
        (pa.array(["a", "b", None], pa.string_view()), "strings"),
        (pa.array([date(2020, 1, 2), None, date(1900, 1, 1)]), "datetime"),
        (pa.array([datetime(2020, 1, 2, tzinfo=UTC), None], pa.timestamp("us", "Asia/Tokyo")), "datetime"),
        (pa.array([timedelta(seconds=1.5), None]), "duration"),
        (
            pa.chunked_array([pa.array(part).dictionary_encode() for part in (["b", "a"], ["c", None, "a"])]),
            "categorical",
        ),
        (pa.array([[1, 2], [3, 4], [5, 6]]), "int64"),
        (pa.array([[1, 2], None, [5, 6]], pa.list_(pa.int8(), 2)), "list"),
        (pa.array([[1, 2], [], None, [5, None, 7]]), "list"),
        (pa.array([[["a"], []], [], [["b", "c"]]]), "list"),
        (pa.array([{"a": 1, "b": "x"}, {"a": None, "b": "y"}, {"a": 3, "b": None}]), "table"),
        (pa.array([{"a": 1}, {"a": 2}, None]), "list"),
        (pa.array([[{"a": 1}, {"a": 2}], [], [{"a": 3}]]), "list"),
    ],
)
def test_columns_come_back(array, kind):
    table = imported(array)
    assert kind_of(table.columns["x"]) == kind
    assert to_arrow(table.columns["x"]).to_pylist() == array.to_pylist()
    for rows in (slice(1, None), slice(None, None, 2), slice(None, None, -1), slice(0)):
        back = pa.Table.from_batches(record_batches(some_rows(table, rows), nan_is_null=True))
        assert back["x"].to_pylist() == array.to_pylist()[rows]


@pytest.mark.parametrize(
    ("array", "values"),
    [
        (pa.array([Decimal("0.1"), Decimal("123456.7")]), [0.1, 123456.7]),
        (pa.array([Decimal(10**17 + 1)]), [10**17 + 1]),
        (pa.array([Decimal("0.12345678901234567890")]), ["0.12345678901234567890"]),
        (pa.array([time(1, 2, 3)], pa.time32("s")), [timedelta(seconds=3723)]),
        (pa.array([5, 7, 5]).dictionary_encode(), [5, 7, 5]),
        (pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())), [[("a", 1)], []]),
    ],
)
def test_other_types_keep_their_values(array, values):
    column = imported(array).columns["x"]
    assert to_arrow(with_traits(column, PLAIN)).to_pylist() == values


def test_an_unknown_type_blocks_only_its_column():
    table = table_from_stream(pa.table({"a": [1], "b": [pa.MonthDayNano([1, 2, 3])]}))
    assert [kind_of(column) for column in table.columns.values()] == ["int64", "unreadable"]


def tensor(values, dtype=float):
    return Tensor.of(np.array(values, dtype))


@pytest.mark.parametrize(
    ("items", "values"),
    [
        (
            [tensor([[1, 2]]), UNSET, tensor([[3], [4], [5]]), None, tensor([[6]], "u1")],
            [[1, 2], [], [3, 4, 5], None, [6]],
        ),
        ([tensor([[1]], "u1"), UNSET, Scalar(2.5)], [1, None, 2.5]),
        ([tensor([[1, 2], [3, 4]]), tensor([[5, 6]])], [[[1, 2], [3, 4]], [[5, 6]]]),
        ([Text(("a",)), UNSET], ["a", None]),
        ([Sequence([Text(("a",)), Text(("b",))], (1, 2)), Text(("c",))], [["a", "b"], ["c"]]),
        (
            [Record({"a": tensor([[1]], "i2")}), Record({"b": Text(("x",))})],
            [{"a": 1, "b": None}, {"a": None, "b": "x"}],
        ),
        ([UNSET, None], [None, None]),
    ],
)
def test_loose_items_become_one_column(items, values):
    assert to_arrow(Sequence.of(items)).to_pylist() == values


def test_items_of_several_kinds_have_no_one_type():
    assert mixed_kinds(uniform([Record({"a": Text(("a",))}), Record({"a": Scalar(1.5)})])) == [
        "number",
        "text",
    ]
