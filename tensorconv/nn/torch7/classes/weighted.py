"""Linear layers, lookup tables and convolutions."""

import math
import operator
from collections.abc import Callable

import numpy as np

from tensorconv.core.limits import check_expansion
from tensorconv.core.tensors.copy import to_array
from tensorconv.core.tensors.storage import Array
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import Record
from tensorconv.nn.operations import Convolution, Layer, Linear, Lookup, OneHot
from tensorconv.nn.rows import map_rows
from tensorconv.nn.shapes import UnsupportedError
from tensorconv.nn.torch7.classes.containers import sequential
from tensorconv.nn.torch7.fields import Fields
from tensorconv.nn.torch7.layers import LAST_TWO_SWAPPED, Embedding
from tensorconv.nn.torch7.modules import Chain

_WEIGHT_NORM_EPSILON = 1e-4
_MAX_NORM_EPSILON = 1e-7


def _linear(fields: Fields) -> Layer:
    weight = fields.matrix("weight")
    return Linear(weight, fields.optional_tensor("bias", weight.shape[:1]))


def _lookup_table(fields: Fields, first: int = 1) -> Layer:
    """With `maxNorm`, Torch7 shortens each vector that is too long as it looks it up. Index 0 gives zeros."""
    weight = fields.matrix("weight")
    if not first:
        numbers = np.arange(weight.shape[0])[:, None]
        weight = map_rows(weight, lambda vectors, rows: np.where(numbers[rows], vectors, 0))
    if not fields.flag("maxNorm"):
        return Embedding(Lookup(weight), (None,), first)
    limit, p = fields.number("maxNorm"), fields.positive("normType", 2)

    def shortened(vectors: Array, _: slice) -> Array:
        lengths = np.linalg.norm(vectors, p, axis=1, keepdims=True)
        return vectors * np.where(lengths > limit, limit / (lengths + _MAX_NORM_EPSILON), 1)

    return Embedding(Lookup(map_rows(weight, shortened)), (None,), first)


def along_time(layer: Layer) -> Layer:
    """A temporal layer has features last, where convolution and pooling have time."""
    return Chain((LAST_TWO_SWAPPED, layer, LAST_TWO_SWAPPED))


def _convolution(fields: Fields, axes: str = "HW", *, transposed: bool = False) -> Layer:
    inputs, outputs = fields.count("nInputPlane"), fields.count("nOutputPlane")
    groups = fields.count("groups", 1)
    first, second = (inputs, outputs) if transposed else (outputs, inputs)
    if first % groups or second % groups:
        raise UnsupportedError(f"its planes do not divide into {groups} groups")
    # An old layer has one `padding`, which wins over the newer fields.
    padding = (fields.integer("padding", least=0),) * len(axes) if fields.flag("padding") else None
    convolution = Convolution(
        fields.tensor("weight", (first, second // groups, *fields.spatial("k", axes))),
        fields.optional_tensor("bias", (outputs,)),
        fields.spatial("d", axes, 1),
        padding or fields.spatial("pad", axes, 0, least=0),
        fields.spatial("dilation", axes, 1),
        groups,
        fields.spatial("adj", axes, 0, least=0) if transposed else None,
    )
    if any(map(operator.ge, convolution.output_padding or (), convolution.stride)):
        raise UnsupportedError("its adjustment is not less than its stride")
    return convolution


def _convolution_map(fields: Fields) -> Layer:
    """A full convolution, with zeros for the pairs of planes that the table does not connect."""
    inputs, outputs = fields.count("nInputPlane"), fields.count("nOutputPlane")
    kernel = fields.spatial("k", "HW")
    connections = fields.tensor("connTable").size // 2
    table = to_array(fields.tensor("connTable", (connections, 2)))
    if not np.all((table >= 1) & (table <= (inputs, outputs))):
        raise UnsupportedError("its connection table names planes that it does not have")
    kernels = fields.tensor("weight", (connections, *kernel))
    check_expansion(8 * outputs * inputs * math.prod(kernel), kernels.nbytes, "a connection table")
    weight, planes = np.zeros((outputs, inputs, *kernel)), table.astype(int) - 1
    np.add.at(weight, (planes[:, 1], planes[:, 0]), to_array(kernels))
    bias = fields.optional_tensor("bias", (outputs,))
    return Convolution(Tensor.of(weight), bias, fields.spatial("d", "HW", 1), (0, 0), (1, 1))


def _subsampling(fields: Fields, planes: int, axes: str) -> Layer:
    """Each plane's window is summed and scaled: a convolution in groups of one, with even kernels."""
    kernel, ones = fields.spatial("k", axes), (1,) * len(axes)
    # Some old files hold a whole kernel for each plane. Torch7 takes the first values, one for each plane.
    scales = to_array(fields.tensor("weight")).ravel()[:planes]
    if len(scales) < planes:
        raise UnsupportedError("it has fewer weights than planes")
    check_expansion(8 * planes * math.prod(kernel), scales.nbytes, "a subsampling layer")
    weight = Tensor.of(np.broadcast_to(scales.reshape(-1, 1, *ones), (planes, 1, *kernel)))
    bias, stride = fields.tensor("bias", (planes,)), fields.spatial("d", axes, 1)
    return Convolution(weight, bias, stride, (0,) * len(axes), ones, planes)


def _temporal_subsampling(fields: Fields) -> Layer:
    return along_time(_subsampling(fields, fields.count("inputFrameSize"), "W"))


def _temporal_convolution(fields: Fields) -> Layer:
    """cudnn treats it as a spatial one whose height is time."""
    outputs, time = fields.count("outputFrameSize"), "H" if fields.is_cudnn else "W"
    weight = fields.tensor("weight", (outputs, *fields.spatial("k", time), fields.count("inputFrameSize")))
    bias, padding = fields.optional_tensor("bias", (outputs,)), fields.integer("padH", 0, least=0)
    convolution = Convolution(
        weight.permuted((0, 2, 1)), bias, fields.spatial("d", time, 1), (padding,), (1,)
    )
    return along_time(convolution)


def _weight_norm(fields: Fields) -> Layer:
    """The wrapped layer, with the weight g * v / |v| that Torch7 builds when it loads the file."""
    inner = next(iter(fields.items("modules")), None)
    if not isinstance(inner, Record) or fields.count("outputDim", 1) != 1:
        raise UnsupportedError("only weight normalisation over the first dimension is supported")
    weight = _normalised_weight(fields, lambda length: np.sqrt(length**2 + _WEIGHT_NORM_EPSILON))
    return fields.module("modules.1", Record(inner.fields | {"weight": weight}, inner.traits))


def _linear_weight_norm(fields: Fields) -> Layer:
    least = fields.number("eps")
    weight = _normalised_weight(fields, lambda length: np.maximum(length, least))
    return Linear(weight, fields.optional_tensor("bias", weight.shape[:1]))


def _normalised_weight(fields: Fields, above_zero: Callable[[Array], Array]) -> Tensor:
    rows = (fields.tensor("v").shape or (1,))[0]
    directions = fields.tensor("v", (rows, fields.tensor("v").size // rows))
    gains = to_array(fields.tensor("g", (rows, 1)))
    return map_rows(
        directions, lambda v, cut: v * gains[cut] / above_zero(np.linalg.norm(v, axis=1, keepdims=True))
    )


CLASSES: dict[str, Callable[[Fields], Layer]] = {
    "Linear": _linear,
    "LinearNoBias": _linear,
    "LinearWeightNorm": _linear_weight_norm,
    "LookupTable": _lookup_table,
    "LookupTableMaskZero": lambda fields: _lookup_table(fields, first=0),
    "OneHot": lambda fields: Embedding(OneHot(fields.count("outputSize")), ()),
    "Maxout": sequential,
    "SpatialConvolution": _convolution,
    "SpatialConvolutionMM": _convolution,
    "SpatialDilatedConvolution": _convolution,
    "SpatialFullConvolution": lambda fields: _convolution(fields, transposed=True),
    "SpatialConvolutionMap": _convolution_map,
    "SpatialSubSampling": lambda fields: _subsampling(fields, fields.count("nInputPlane"), "HW"),
    "TemporalSubSampling": _temporal_subsampling,
    "TemporalConvolution": _temporal_convolution,
    "VolumetricConvolution": lambda fields: _convolution(fields, "THW"),
    "VolumetricDilatedConvolution": lambda fields: _convolution(fields, "THW"),
    "VolumetricFullConvolution": lambda fields: _convolution(fields, "THW", transposed=True),
    "WeightNorm": _weight_norm,
}
