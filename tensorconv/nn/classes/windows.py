"""Pooling and upsampling."""

import math
from collections.abc import Callable
from typing import Literal

from tensorconv.core.tree import Text
from tensorconv.nn.classes.containers import sequential
from tensorconv.nn.classes.weighted import TIME_LAST
from tensorconv.nn.fields import Fields
from tensorconv.nn.layers import AdaptivePool, Affine, Layer, PixelShuffle, Pool, Upsample
from tensorconv.nn.network import Chain
from tensorconv.nn.shapes import UnsupportedError


def _pool(fields: Fields, kind: Literal["max", "average"], axes: str = "HW", *, padded: bool = True) -> Pool:
    kernel = fields.spatial("k", axes)
    padding = fields.spatial("pad", axes, 0, least=0) if padded else (0,) * len(axes)
    if any(2 * margin > extent for margin, extent in zip(padding, kernel, strict=True)):
        raise UnsupportedError("its padding is more than half its window")
    counts_padding = fields.is_cudnn or not padded or fields.flag("count_include_pad", default=True)
    keeps_outside_window = fields.is_cudnn or not any(padding)
    stride = fields.spatial("d", axes, 1)
    return Pool(kind, kernel, stride, padding, fields.flag("ceil_mode"), counts_padding, keeps_outside_window)


def _average_pool(fields: Fields) -> Layer:
    if fields.is_cudnn:
        return _pool(fields, "average")
    # A layer from before `ceil_mode` ignores padding, and one from before `divide` sums.
    pool = _pool(fields, "average", padded=fields.get("ceil_mode") is not None)
    return pool if fields.flag("divide") else Chain((pool, Affine(float(math.prod(pool.kernel)))))


def _upsample(fields: Fields, *, linear: bool) -> Layer:
    if fields.flag("scale_factor") or not linear:
        return Upsample("linear" if linear else "nearest", fields.count("scale_factor"))
    return Upsample("linear", None, (fields.count("oheight"), fields.count("owidth")))


CLASSES: dict[str, Callable[[Fields], Layer]] = {
    "SpatialMaxPooling": lambda fields: _pool(fields, "max"),
    "SpatialAveragePooling": _average_pool,
    "SpatialLPPooling": sequential,
    "SpatialAdaptiveMaxPooling": lambda fields: AdaptivePool("max", fields.spatial("", "HW")),
    "SpatialAdaptiveAveragePooling": lambda fields: AdaptivePool("average", fields.spatial("", "HW")),
    "TemporalMaxPooling": lambda fields: Chain((TIME_LAST, _pool(fields, "max", "W"), TIME_LAST)),
    "VolumetricMaxPooling": lambda fields: _pool(fields, "max", "THW"),
    "VolumetricAveragePooling": lambda fields: _pool(fields, "average", "THW"),
    "SpatialUpSamplingNearest": lambda fields: _upsample(fields, linear=False),
    "SpatialUpSamplingBilinear": lambda fields: _upsample(fields, linear=True),
    "UpSampling": lambda fields: _upsample(fields, linear=fields.get("mode") == Text(("linear",))),
    "PixelShuffle": lambda fields: PixelShuffle(fields.count("upscaleFactor")),
}
