"""Entries of a sparse matrix that lie in one place."""

import numpy as np
import pytest

from tensorconv import FormatError
from tensorconv.core.tensors.sparse import from_columns, from_places, from_rows


def in_one_place(build, values):
    zeros = np.zeros(len(values), int)
    first = zeros if build is from_places else np.array([0, len(values)])
    return build((1, 1), first, zeros, values, adds_up=True).values.tolist()


@pytest.mark.parametrize("build", [from_places, from_rows, from_columns])
def test_they_add_up_unless_the_sum_overflows(build):
    assert in_one_place(build, np.int64([2**63 - 1, 1, -2])) == [2**63 - 2]
    assert in_one_place(build, np.array([np.inf, 1])) == [np.inf]
    assert in_one_place(build, np.array([True, True])) == [True]
    for values in (
        np.int64([2**63 - 1, 1]),
        np.uint64([2**63, 2**63]),
        np.int8([-128, -1]),
        np.float16([6e4, 6e4]),
        np.array([1e308j, 1e308j]),
    ):
        with pytest.raises(FormatError, match=f"too large for {values.dtype}"):
            in_one_place(build, values)
