"""The two kernels that a matrix of numbers needs.

`pyarrow.compute` only wraps these calls, and writing its docstrings doubles the time that pyarrow takes to import.
"""

import numpy as np
import pyarrow as pa
from pyarrow._compute import CastOptions, call_function

from tensorconv.core.arrow.buffers import ArrowArray, ArrowType, from_values, word


def cast(array: ArrowArray, kind: ArrowType) -> ArrowArray:
    return call_function("cast", [array], CastOptions(kind))


def joined_runs(words: ArrowArray, count: int, length: int, separator: str) -> ArrowArray:
    """A string for each of `count` runs of `length` words."""
    runs = pa.LargeListArray.from_arrays(from_values(np.arange(count + 1) * length), words)
    return call_function("binary_join", [runs, word(separator, words.type)])
