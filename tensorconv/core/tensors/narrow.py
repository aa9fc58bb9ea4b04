"""bfloat16 and the 8-bit floats. To most code they are float32; a writer that has the type asks for the bits."""

from functools import cache

import numpy as np

from tensorconv.core.elements import NARROW_FLOATS
from tensorconv.core.tensors.storage import Array, Storage, View
from tensorconv.core.tensors.tensor import DTYPE_NAMES, Tensor


class _Widening(Storage):
    __slots__ = ("bits", "name")

    def __init__(self, name: str, bits: Storage) -> None:
        self.dtype = np.dtype(np.float32)
        self.name = name
        self.bits = bits

    def gather(self, view: View) -> Array:
        bits = self.bits.gather(view)
        if self.name == "bfloat16":  # the upper half of a float32
            return np.asarray(np.left_shift(bits, 16, dtype=np.uint32)).view(np.float32)
        return np.asarray(_values(self.name)[bits])

    def expect(self, view: View) -> None:
        self.bits.expect(view)

    def opened(self) -> Storage:
        return _Widening(self.name, self.bits.opened())

    @property
    def in_memory(self) -> bool:
        return self.bits.in_memory


def from_bits(name: str, bits: Tensor) -> Tensor:
    """The tensor of the narrow type `name` whose elements are these unsigned integers."""
    return Tensor(_Widening(name, bits.storage), bits.view)


def type_name(tensor: Tensor) -> str:
    """The element type under its name in `core.elements`."""
    storage = tensor.storage
    return storage.name if isinstance(storage, _Widening) else DTYPE_NAMES[storage.dtype]


def bits_of(tensor: Tensor) -> Tensor:
    """What a format that has the tensor's `type_name` stores."""
    storage = tensor.storage
    return Tensor(storage.bits, tensor.view) if isinstance(storage, _Widening) else tensor


def widened(tensor: Tensor) -> Tensor:
    """An equal tensor whose type NumPy has."""
    return tensor.mapped(tensor.dtype, np.asarray) if isinstance(tensor.storage, _Widening) else tensor


def narrowed(name: str, values: Array) -> Tensor | None:
    """float32 values as the narrow type `name`, if it holds them all."""
    table, wanted = _values(name).view(np.uint32), values.astype(np.float32).view(np.uint32)
    order = np.argsort(table, kind="stable")
    bits = order[np.searchsorted(table, wanted, sorter=order).clip(max=len(table) - 1)]
    stored = np.asarray(bits, f"u{NARROW_FLOATS[name].bits // 8}")
    return from_bits(name, Tensor.of(stored)) if np.array_equal(table[bits], wanted) else None


@cache
def _values(name: str) -> Array:
    """The value of each pattern of bits."""
    bits, mantissa_bits, bias, nans, signed = NARROW_FLOATS[name]
    patterns = np.arange(2**bits)
    negative, magnitude = np.divmod(patterns, 2 ** (bits - signed))
    exponent, mantissa = np.divmod(magnitude, 2**mantissa_bits)
    is_normal = (exponent > 0) | (mantissa_bits == 0)
    values = np.ldexp(is_normal + mantissa / 2**mantissa_bits, exponent + ~is_normal - bias)
    if not nans:
        values = np.where(exponent == exponent.max(), np.where(mantissa, np.nan, np.inf), values)
    values = np.where(negative, -values, values)
    values[list(nans)] = np.nan
    return np.asarray(values, np.float32)
