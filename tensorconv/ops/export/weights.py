"""Weights as the float32 that both `.t7ios` and ONNX runtimes want."""

import numpy as np

from tensorconv.core.casting import Tolerance, cast
from tensorconv.core.tensor import Tensor


def as_float32(tensor: Tensor, name: str) -> Tensor:
    return cast(tensor, np.dtype(np.float32), Tolerance.ROUND_FLOATS, name, "an exported network is float32")
