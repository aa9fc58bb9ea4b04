"""A look at an array's values: numbers if it is small, and else a picture of its last two axes."""

import math
from typing import NamedTuple

import numpy as np

from tensorconv.core.tensors.copy import to_array
from tensorconv.core.tensors.storage import Array
from tensorconv.core.tensors.tensor import Tensor

_MAX_NUMBERS = 100
_MAX_PICTURE_HEIGHT = 64
GAP = -1


class Picture(NamedTuple):
    pixels: Array  # height x width x (red, green, blue), from 0 to 255, or GAP between images
    caption: str


def preview(tensor: Tensor, width: int) -> str | Picture:
    squeezed = tensor.squeezed()
    if tensor.size <= _MAX_NUMBERS:
        return np.array2string(to_array(tensor), max_line_width=width, precision=6)
    if squeezed.ndim == 1:
        ends = (squeezed[: _MAX_NUMBERS // 5], squeezed[-_MAX_NUMBERS // 5 :])
        head, tail = (np.array2string(to_array(end), max_line_width=width, precision=6) for end in ends)
        return f"{head[:-1]}\n ...\n {tail[1:]}"
    return _picture(squeezed, width)


def _picture(tensor: Tensor, width: int) -> Picture:
    channels_last = tensor.ndim > 2 and tensor.shape[-1] == 3 and min(tensor.shape[-3:-1]) > 4
    if channels_last:
        *leading, rows, columns, channels = range(tensor.ndim)
        tensor = tensor.permuted([*leading, channels, rows, columns])
    in_colour = tensor.ndim > 2 and tensor.shape[-3] == 3
    stack = tensor.shape[: -3 if in_colour else -2]
    step = max(math.ceil(tensor.shape[-1] / width), math.ceil(tensor.shape[-2] / _MAX_PICTURE_HEIGHT))
    height, breadth = (math.ceil(extent / step) for extent in tensor.shape[-2:])
    across = max(1, (width + 1) // (breadth + 1))
    count = min(math.prod(stack), across * max(1, _MAX_PICTURE_HEIGHT // (height + 1)))

    planes = (slice(None),) * in_colour + (slice(None, None, step),) * 2
    corners = [[int(at) for at in np.unravel_index(number, stack)] for number in range(count)]
    levels = _levels(np.stack([to_array(tensor[(*corner, *planes)]) for corner in corners]))
    across = min(across, count)
    pixels = np.full((math.ceil(count / across) * (height + 1), across * (breadth + 1), 3), GAP)
    for number, image in enumerate(levels):
        top, left = number // across * (height + 1), number % across * (breadth + 1)
        pixels[top : top + height, left : left + breadth] = (
            np.moveaxis(image, 0, -1) if in_colour else image[..., None]
        )

    caption = f"{tensor.shape[-2]} rows by {tensor.shape[-1]} columns" + ", in colour" * in_colour
    caption = (f"images 1 to {count} of {math.prod(stack):,}, " if stack else "") + caption
    return Picture(pixels[:-1, :-1], caption + (f", at 1/{step} size" if step > 1 else ""))


def _levels(values: Array) -> Array:
    """From 0 for the lowest finite value to 255 for the highest. Complex values count by magnitude."""
    with np.errstate(all="ignore"):
        numbers = (np.abs(values) if values.dtype.kind == "c" else values).astype(np.float64) / 2
        finite = numbers[np.isfinite(numbers)]
        low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
        return np.asarray(np.nan_to_num((numbers - low) / (high - low)).clip(0, 1) * 255).round().astype(int)
