"""The one kernel that numbers in text need.

`pyarrow.compute` only wraps this call, and writing its docstrings doubles the time that pyarrow takes to import.
"""

from pyarrow._compute import CastOptions, call_function

from tensorconv.core.arrow.buffers import ArrowArray, ArrowType


def cast(array: ArrowArray, kind: ArrowType) -> ArrowArray:
    return call_function("cast", [array], CastOptions(kind))
