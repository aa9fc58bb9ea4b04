"""From numbers to text, in the fewest digits that give each value back exactly."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorconv.core.numerals import WORTH_ARROW
from tensorconv.core.tensors.copy import map_blocks
from tensorconv.core.tensors.storage import Array
from tensorconv.core.tensors.tensor import Tensor

_EXPONENT_FROM = 1e10  # in Arrow's spelling


def spell(values: Array, missing: Array | None = None) -> Any:
    """A flat array as an Arrow array of strings, each of which gives its value back in the array's own type.

    Booleans are 0 and 1, and what is not finite is nan, inf or -inf. Whole numbers have neither point nor exponent.
    """
    import pyarrow as pa

    return _words(values, missing).cast(pa.large_string())


def _words(values: Array, missing: Array | None = None) -> Any:
    """With offsets of 32 bits, which Arrow fills faster."""
    import pyarrow as pa

    from tensorconv.core.arrow.buffers import from_values
    from tensorconv.core.arrow.kernels import cast

    values = values.astype({"?": np.uint8, "e": np.float32}.get(values.dtype.char, values.dtype), copy=False)
    if values.dtype.kind == "f" and _all_whole(values[:16]) and _all_whole(values):
        values = values.astype(np.int64)
    words = cast(from_values(values, missing), pa.string())
    if values.dtype.kind != "f" or -_EXPONENT_FROM < values.min() <= values.max() < _EXPONENT_FROM:
        return words
    long = (
        (np.abs(values) >= _EXPONENT_FROM)
        & (np.abs(values) < 2**53)
        & (True if missing is None else ~missing)
    )
    long[long] = values[long] == np.trunc(values[long])
    if not long.any():
        return words
    import pyarrow.compute as pc

    return pc.replace_with_mask(words, from_values(long), _words(values[long].astype(np.int64)))


def spell_rows(tensor: Tensor, separator: str) -> Iterator[bytes | memoryview]:
    """A line for each run along the last axis."""
    width, done = tensor.shape[-1] if tensor.ndim else 1, 0
    join = _join_many if tensor.size >= WORTH_ARROW else _join_few
    for text, totals in map_blocks(lambda block: join(block.ravel(), separator), tensor):
        last_in_row = np.arange((width - 1 - done) % width, len(totals) - 1, width)
        text[totals[last_in_row] + last_in_row] = ord("\n")
        done += len(totals)
        yield text.data
        yield separator.encode() if done % width else b"\n"


def _join_few(values: Array, separator: str) -> tuple[Array, Array]:
    """The numbers with `separator` between them, and the running total of their lengths."""
    words = [repr(value).removesuffix(".0") for value in values.tolist()]
    text = np.frombuffer(bytearray(separator.join(words).encode()), np.uint8)
    return text, np.cumsum([len(word) for word in words])


def _join_many(values: Array, separator: str) -> tuple[Array, Array]:
    from tensorconv.core.arrow.buffers import offsets_of, strings_of
    from tensorconv.core.arrow.kernels import joined_runs

    words = _words(values.astype(np.float64, copy=False) if values.dtype.kind == "f" else values)
    text = strings_of(joined_runs(words, 1, len(words), separator)).data
    return np.require(text, requirements="W"), offsets_of(words)[1:]


def _all_whole(floats: Array) -> bool:
    """Whether integers spell these floats exactly, the sign of zero included."""
    with np.errstate(invalid="ignore"):
        if not np.all(np.abs(floats) < 2**53):
            return False
    return floats.astype(np.int64).astype(floats.dtype).tobytes() == floats.tobytes()
