"""--part: real arrays out of complex ones. A real array counts as having no imaginary part, as in NumPy."""

from functools import partial

import numpy as np

from tensorconv.core.errors import LossError
from tensorconv.core.tensors.storage import Array, DType, Storage, View
from tensorconv.core.tensors.tensor import Tensor, real_type


def part_of(name: str, tensor: Tensor, part: str, *, lossy: bool) -> Tensor:
    dtype = tensor.dtype
    part_type = real_type(dtype)
    match part:
        case "real":
            return tensor.mapped(part_type, np.real)
        case "imag":
            return tensor.mapped(part_type, np.imag)
        case "conj":
            return tensor.mapped(dtype, np.conj) if dtype.kind == "c" else tensor
        case "abs" if dtype.kind == "i":  # The lowest value has no absolute value of its own type.
            unsigned = np.dtype(f"u{dtype.itemsize}")
            return tensor.mapped(unsigned, lambda values: np.abs(values).astype(unsigned))
        case "abs":
            return tensor.mapped(part_type, partial(_magnitude, name, lossy))
        case "angle":
            angle_type = part_type if part_type.kind == "f" else np.dtype(np.float64)
            return tensor.mapped(angle_type, lambda values: _angle(values, angle_type))
    shape, strides, offset = tensor.view
    paired = View((*shape, 2), (*(2 * stride for stride in strides), 1), 2 * offset)
    return Tensor(_Pairs(tensor.storage), paired)


def _magnitude(name: str, lossy: bool, values: Array) -> Array:
    # NumPy's loops round differently by layout, so each is given the same one.
    with np.errstate(over="ignore"):
        sizes = np.asarray(np.abs(np.array(values, values.dtype.newbyteorder("="), order="C")))
    if not lossy and np.isfinite(values[np.isinf(sizes)]).any():
        raise LossError(
            f"'{name}' has a magnitude that {sizes.dtype} cannot hold; use --part pair, or add --lossy to make it inf"
        )
    return sizes


def _angle(values: Array, dtype: DType) -> Array:
    return np.asarray(np.arctan2(*(np.array(part, dtype, order="C") for part in (values.imag, values.real))))


class _Pairs(Storage):
    """Each element as its real and its imaginary part. In a view, only the axis of the pair has stride 1."""

    __slots__ = ("_whole",)

    def __init__(self, whole: Storage) -> None:
        self.dtype = real_type(whole.dtype)
        self._whole = whole

    def gather(self, view: View) -> Array:
        steps = list(zip(view.shape, view.strides, strict=True))
        axis = next((axis for axis, step in enumerate(steps) if step == (2, 1)), None)
        shape = tuple(1 if at == axis else extent for at, extent in enumerate(view.shape))
        values = self._whole.gather(
            View(shape, tuple(stride // 2 for stride in view.strides), view.offset // 2)
        )
        if axis is None:
            return values.imag if view.offset % 2 else values.real
        return np.concatenate((values.real, values.imag), axis)

    def opened(self) -> Storage:
        return _Pairs(self._whole.opened())

    @property
    def in_memory(self) -> bool:
        return self._whole.in_memory
