"""Strings padded with zeros to the width of the longest, as NumPy and safetensors store them."""

from collections.abc import Iterator

import numpy as np

from tensorconv.core.limits import check_expansion
from tensorconv.core.strings import Strings
from tensorconv.core.tensors.copy import BLOCK_BYTES, as_bytes
from tensorconv.core.tensors.storage import Array, DType
from tensorconv.core.tree import Texts


def padded_type(texts: Texts, kind: str) -> DType:
    """The type that holds them all: of characters for the `kind` "U" if they are Unicode, and otherwise of bytes."""
    width, stored = 1, 0
    for strings in texts.batches():
        if kind == "U" and not strings.is_unicode():
            return padded_type(texts, "S")
        width = max(width, int(_lengths(strings, kind).max()))
        stored += len(strings.data) + strings.size
    check_expansion(width * np.dtype(f"{kind}1").itemsize * texts.size, stored, "strings padded to one width")
    return np.dtype(f"<{kind}{width}")


def padded_blocks(texts: Texts, dtype: DType) -> Iterator[memoryview]:
    unit, step = np.dtype("<u4" if dtype.kind == "U" else "u1"), max(BLOCK_BYTES // dtype.itemsize, 1)
    for strings in texts.batches():
        lengths = _lengths(strings, dtype.kind)
        for start in range(0, strings.size, step):
            some, edges = lengths[start : start + step], strings.offsets[start : start + step + 1]
            units = strings.data[edges[0] : edges[-1]]
            if dtype.kind == "U":
                units = np.frombuffer(units.tobytes().decode().encode("utf-32-le"), unit)
            block = np.zeros((len(some), dtype.itemsize // unit.itemsize), unit)
            block[np.arange(block.shape[1]) < some[:, None]] = units
            yield as_bytes(block)


def _lengths(strings: Strings, kind: str) -> Array:
    if kind == "S":
        return np.diff(strings.offsets)
    continuations = np.flatnonzero(strings.data >> 6 == 0b10)
    return np.diff(strings.offsets - np.searchsorted(continuations, strings.offsets))
