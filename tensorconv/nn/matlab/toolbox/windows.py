"""Convolution, pooling and resizing: over height and width, or over time."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import numpy as np

from tensorconv.core.limits import check_memory
from tensorconv.core.tensors.storage import Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.nn import operations as op
from tensorconv.nn.composites import Margins, convolved, halved, pooled, unpooled
from tensorconv.nn.graph import Builder, Node
from tensorconv.nn.matlab.model import Rule, as_image, chain
from tensorconv.nn.matlab.stored import Stored
from tensorconv.nn.shapes import UnsupportedError, known

_TIME_AND_CHANNELS_SWAPPED = op.Transpose((0, 2, 1))


def with_channels_first(rank: int, lower: Callable[[Builder, Node], Node]) -> Rule:
    """For a layer that works along two axes of an image, or along the time of a sequence."""

    def along_time(graph: Builder, x: Node) -> Node:
        if x.rank != 3:
            raise UnsupportedError("it is exported only for sequences")
        return lower(graph, graph.add(_TIME_AND_CHANNELS_SWAPPED, x))

    return chain(as_image, lower) if rank == 2 else chain(along_time, _TIME_AND_CHANNELS_SWAPPED)


def _padding(layer: Stored, spans: Shape, stride: Shape) -> Callable[[Node], Margins]:
    """The margins for an input. `same` makes the output ceil(size / stride) long, with the odd one at the end."""
    mode = layer["PaddingMode"].choice(("manual", "same", "causal"), "manual")
    if mode != "same":
        stored = (layer["PaddingSize"] or layer["Padding"]).margins(len(spans))
        return lambda x: stored if mode == "manual" else [(span - 1, 0) for span in spans]

    def same(x: Node) -> Margins:
        lasts = [
            1 if step == 1 else (known(size) - 1) % step + 1
            for size, step in zip(x.shape[2:], stride, strict=True)
        ]
        return halved([max(span - last, 0) for span, last in zip(spans, lasts, strict=True)])

    return same


def _check_zero_padding(layer: Stored) -> None:
    value = layer["PaddingValue"]
    if value.text() or value.number(0):
        raise value.refused(f"is {value.text() or value.number()}")


def convolution(rank: int, layer: Stored) -> Rule:
    """Weights are the window x inputs of a group x outputs."""
    _check_zero_padding(layer)
    kernel, groups = layer["FilterSize"].integers(rank), layer["NumGroups"].integer(default=1)
    outputs = (layer["NumFilters"] or layer["NumFiltersPerGroup"]).integer() * groups
    stored, bias = layer["Weights"]["Value"], layer["Bias"]["Value"].tensor((outputs,))
    inputs = stored.tensor().size // math.prod(kernel) // outputs
    weight = stored.tensor((*kernel, inputs, outputs)).permuted((rank + 1, rank, *range(rank)))
    stride, dilation = (layer[key].integers(rank, default=1) for key in ("Stride", "DilationFactor"))
    plain = op.Convolution(weight, bias, stride, (0,) * rank, dilation, groups)
    margins = _padding(layer, plain.spans, stride)
    return with_channels_first(rank, lambda graph, x: convolved(graph, x, plain, margins(x)))


def transposed_convolution(layer: Stored) -> Rule:
    """Weights are H x W x outputs x inputs. `same` makes the output stride times as large as the input."""
    weight = layer["Weights"]["Value"].with_rank(4).permuted((3, 2, 0, 1))
    stride = layer["Stride"].integers(2)
    bias = layer["Bias"]["Value"].tensor(weight.shape[1:2])
    margins = (layer["CroppingSize"] or layer["Cropping"]).margins(2)
    if layer["CroppingMode"].choice(("manual", "same"), "manual") == "same":
        totals = [size - step for size, step in zip(weight.shape[2:], stride, strict=True)]
        if min(totals) < 0:
            raise UnsupportedError("its stride is larger than its filter")
        margins = halved(totals)
    plain = op.Convolution(weight, bias, stride, (0, 0), (1, 1), output_padding=(0, 0))
    return chain(as_image, partial(convolved, layer=plain, margins=margins))


def pooling(kind: Literal["max", "average"], rank: int, layer: Stored) -> Rule:
    _check_zero_padding(layer)
    pool = op.Pool(kind, layer["PoolSize"].integers(rank), layer["Stride"].integers(rank), (0,) * rank)
    margins = _padding(layer, pool.kernel, pool.stride)
    return with_channels_first(rank, lambda graph, x: pooled(graph, x, pool, margins(x)))


def global_pooling(kind: Literal["Mean", "Max"]) -> Rule:
    return chain(as_image, op.Reduce(kind, (2, 3), keeps_axes=True))


def unpooling(graph: Builder, xs: Sequence[Node]) -> Node:
    """Its second and third inputs, the indices and the size, stand for the pooling that gives them."""
    match xs:
        case x, Node(op.Pool("max") as pool, (source,)) as indices, size if size is indices:
            if source.origin != indices.origin:
                return unpooled(graph, x, source, pool)
    raise UnsupportedError("its indices and size do not come from one max pooling with even padding")


def depth_to_space(layer: Stored) -> Rule:
    """In mode dcr, the channels are ordered by row of the block, by column, and then by channel of the output."""
    height, width = layer["BlockSize"].integers(2)
    layer["Mode"].choice(["dcr"])
    if height != width:
        raise layer["BlockSize"].refused("is not square")
    shuffle = op.PixelShuffle(width)

    def regrouped(graph: Builder, x: Node) -> Node:
        channels = known(shuffle.shape(x.shape)[1])
        check_memory(64 * channels * width**2, "the order of its channels")
        order = np.arange(channels * width**2).reshape(-1, channels).T.ravel()
        return graph.add(op.Take(1, tuple(order.tolist())), x) if channels > 1 else x

    return chain(as_image, regrouped, shuffle)


def resizing(layer: Stored) -> Rule:
    """Each axis is multiplied by a matrix of the weights of its pixels."""
    is_linear = layer["Method"].choice(("nearest", "bilinear")) == "bilinear"
    centre = 0.5 * (layer["GeometricTransformMode"].choice(("half-pixel", "asymmetric")) == "half-pixel")
    rounding = (
        0.0 if is_linear else 0.5 * (layer["NearestRoundingMode"].choice(("round", "floor")) == "round")
    )
    is_scaled = not layer["OutputSize"]
    sizes = layer["Scale" if is_scaled else "OutputSize"].integers(2)

    def lower(graph: Builder, x: Node) -> Node:
        for size in reversed(sizes):
            old = known(x.shape[3])
            new = old * size if is_scaled else size
            check_memory(16 * old * new, "the weights of a resizing")
            places = ((np.arange(new) + centre) * old / new - centre + rounding).clip(0, old - 1)
            distances = np.arange(old)[:, None] - (places if is_linear else np.floor(places))
            shares = graph.constant(Tensor.of((1 - abs(distances)).clip(0)), "shares")
            x = graph.add(op.Transpose((0, 1, 3, 2)), graph.add(op.MatMul(), x, shares))
        return x

    return chain(as_image, lower)
