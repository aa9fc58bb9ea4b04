"""Arrays whose attributes say what their numbers stand for, by the CF conventions of climate data."""

from dataclasses import replace

import numpy as np

from tensorconv.core.tensors.casting import Tolerance, cast
from tensorconv.core.tensors.copy import map_blocks
from tensorconv.core.tensors.storage import Array
from tensorconv.core.tensors.tensor import Tensor

_SCALE, _OFFSET, _UNSIGNED = "scale_factor", "add_offset", "_Unsigned"
SCALINGS, FILLS = (_SCALE, _OFFSET, _UNSIGNED), ("_FillValue", "missing_value")


def unpacked(name: str, tensor: Tensor) -> Tensor:
    """The values that are meant, with NaN for those that are missing. It is `tensor` itself if that has them."""
    attributes = tensor.traits.attributes
    own = {
        key: item.values().ravel()
        for key in (_SCALE, _OFFSET, *FILLS)
        if isinstance(item := attributes.get(key), Tensor) and item.dtype.kind in "iuf" and item.size
    }
    if not own or tensor.dtype.kind not in "iuf":
        return tensor
    fills = np.concatenate([own.pop(key) for key in FILLS if key in own] or [np.empty(0)])
    if tensor.dtype.kind == "f":  # A double may be given for an array of singles.
        with np.errstate(over="ignore"):
            fills = fills[~np.isnan(fills)].astype(tensor.dtype)
    if not own and not (fills.size and any(map_blocks(lambda block: np.isin(block, fills).any(), tensor))):
        return tensor
    is_unsigned = tensor.dtype.kind == "i" and getattr(attributes.get(_UNSIGNED), "rows", ()) == ("true",)
    dtype = np.result_type(tensor.dtype, *own.values(), np.float32)

    def unpack(stored: Array) -> Array:
        is_missing = np.isin(stored, fills)
        counts = np.where(is_missing, 0, stored).astype(
            f"u{stored.itemsize}" if is_unsigned else stored.dtype
        )
        values = cast(
            Tensor.of(counts), dtype, Tolerance.EXACT, name, "write a format that keeps attributes"
        ).values()
        with np.errstate(all="ignore"):
            values = values * own.get(_SCALE, [1])[0] + own.get(_OFFSET, [-0.0])[0]
        return np.where(is_missing, np.nan, values).astype(dtype, copy=False)

    rest = {key: item for key, item in attributes.items() if key not in SCALINGS + FILLS}
    return replace(tensor.mapped(dtype, unpack), traits=tensor.traits._replace(attributes=rest))
