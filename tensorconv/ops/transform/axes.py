"""The options that move or cut the axes of one array."""

import math
import re
from collections.abc import Sequence as Listed
from types import EllipsisType

from tensorconv.core.errors import TensorconvError
from tensorconv.core.limits import check_shape
from tensorconv.core.tensors.copy import reshaped
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.wording import spell_shape
from tensorconv.ops.options import Options

_SLICE_ENTRY = re.compile(r"(-?\d+)?(?::(-?\d+)?(?::(-?0*[1-9]\d*)?)?)?", re.ASCII)


def with_axes_moved(name: str, tensor: Tensor, options: Options) -> Tensor:
    if spelled := options.get("slice"):
        tensor = tensor[full_index(name, tensor.shape, spelled)]
    if axes := options.get("permute"):
        order = [axis + tensor.ndim if axis < 0 else axis for axis in axes]
        if sorted(order) != list(range(tensor.ndim)):
            raise TensorconvError(
                f"--permute must list each axis of '{name}' ({spell_shape(tensor.shape)}) once, counting from 0"
            )
        tensor = tensor.permuted(order)
    if options.get("reverse_axes"):
        tensor = tensor.reversed()
    if shape := options.get("reshape"):
        tensor = reshaped(tensor, _resolved(name, tensor, shape))
    return tensor.squeezed() if options.get("squeeze") else tensor


def _parse_slice(text: str) -> list[slice | int | EllipsisType]:
    entries: list[slice | int | EllipsisType] = []
    for word in "".join(text.split()).removeprefix("[").removesuffix("]").removesuffix(",").split(","):
        if word == "..." and ... not in entries:
            entries.append(...)
        elif word and (found := _SLICE_ENTRY.fullmatch(word)):
            entries.append(
                slice(*(number and int(number) for number in found.groups())) if ":" in word else int(word)
            )
        else:
            raise TensorconvError(
                f"--slice does not understand '{word}'; write it as in NumPy, like 0:10,:,::2"
            )
    return entries


def full_index(name: str, shape: tuple[int, ...], spelled: str) -> list[slice | int]:
    """What --slice says, with an entry for each axis."""
    entries = _parse_slice(spelled)
    index = [entry for entry in entries if not isinstance(entry, EllipsisType)]
    what = f"'{name}' ({spell_shape(shape)})"
    if len(index) > len(shape):
        raise TensorconvError(
            f"--slice has more entries than {what} has axes; --var picks the arrays to slice"
        )
    gap = entries.index(...) if ... in entries else len(index)
    index[gap:gap] = [slice(None)] * (len(shape) - len(index))
    if any(
        isinstance(at, int) and not -extent <= at < extent for at, extent in zip(index, shape, strict=True)
    ):
        raise TensorconvError(f"--slice has an index outside {what}; indices count from 0")
    return index


def _resolved(name: str, tensor: Tensor, shape: Listed[int]) -> tuple[int, ...]:
    known = math.prod(extent for extent in shape if extent != -1)
    resolved = [tensor.size // known if extent == -1 and known else extent for extent in shape]
    if list(shape).count(-1) > 1 or min(resolved) < 0 or math.prod(resolved) != tensor.size:
        raise TensorconvError(
            f"--reshape cannot make {spell_shape(shape)} of '{name}' ({spell_shape(tensor.shape)})"
        )
    return check_shape(resolved)
