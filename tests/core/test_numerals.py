"""Numbers as text, with Python's own `repr` and `float` as the other side."""

from decimal import Decimal

import numpy as np
import pytest

from tensorconv import FormatError
from tensorconv.core.numerals import parsing
from tensorconv.core.numerals.spelling import spell, spell_rows
from tensorconv.core.tensors.tensor import Tensor
from tests.support import assert_same


def doubles(count=20_000, seed=0):
    random = np.random.default_rng(seed)
    edges = np.concatenate([2.0 ** np.arange(-30, 60), [float(f"1e{power}") for power in range(-8, 19)]])
    return np.concatenate(
        [
            random.standard_normal(count) * 10.0 ** random.integers(-7, 17, count),
            random.integers(0, 10**15, count)
            // 10 ** random.integers(0, 15, count)
            / 10.0 ** random.integers(0, 20, count),
            random.random(count, np.float32) * 100,
            (edges.view(np.int64) + np.arange(-20, 21)[:, None]).view(np.float64).ravel(),
        ]
    )


def test_doubles_have_the_digits_of_repr():
    values = doubles()
    assert list(map(Decimal, spell(values).to_pylist())) == [Decimal(repr(v)) for v in values.tolist()]


def test_how_numbers_are_spelled():
    spelled = {"0.1": 0.1, "-0": -0.0, "0": 0, "20": 20, "1600000000123": 1600000000123, "-0.00001": -1e-5}
    spelled |= {"1e+300": 1e300, "5e-324": 5e-324, "nan": np.nan, "-inf": -np.inf}
    assert spell(np.array(list(spelled.values()))).to_pylist() == list(spelled)
    assert spell(np.float32([0.1])).to_pylist() == ["0.1"]
    assert spell(np.array([True, False]), np.array([False, True])).to_pylist() == ["1", None]
    assert spell(np.array([np.nan, 0.5]), np.array([True, False])).to_pylist() == [None, "0.5"]


def rows_as_text(array, separator=" "):
    return b"".join(spell_rows(Tensor.of(array), separator)).decode()


def test_rows_that_span_blocks_have_the_digits_of_repr():
    values = np.resize(np.append(doubles(), [np.nan, np.inf, -np.inf]), (3, 100_001))
    found = [
        [str(Decimal(word).normalize()) for word in line.split(";")]
        for line in rows_as_text(values, ";").splitlines()
    ]
    assert found == [[str(Decimal(repr(value)).normalize()) for value in row] for row in values.tolist()]


@pytest.mark.parametrize(
    ("array", "text"),
    [
        (np.array([[1.0, np.nan, -0.0], [-np.inf, 10.05, np.inf]]), "1 nan -0\n-inf 10.05 inf\n"),
        (np.array([1e15, 20.0]), "1000000000000000 20\n"),
        (np.array([[0.1], [100]], ">f4"), "0.10000000149011612\n100\n"),
        (np.array([2**64 - 1, 0], np.uint64), "18446744073709551615 0\n"),
        (np.array([-128, 7], np.int8), "-128 7\n"),
        (np.array(True), "1\n"),
    ],
)
def test_how_rows_are_spelled(array, text):
    assert rows_as_text(array) == text


def test_long_runs_are_parsed_as_short_ones():
    values = doubles()
    text = " \n".join(map(repr, values.tolist())).encode()
    assert_same(parsing.parse(text, values.dtype), values)
    assert parsing.parse(text + b" 0x1p-2", values.dtype)[-1] == 0.25
    with pytest.raises(FormatError, match="'300' is not a number of type uint8"):
        parsing.parse(b"1 " * 400_000 + b"300", np.dtype(np.uint8))
