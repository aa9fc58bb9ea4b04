"""Rewrites of a chain of layers that keep what it computes, up to rounding."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensorconv.core.copy import to_array
from tensorconv.core.limits import check_expansion
from tensorconv.core.storage import Array
from tensorconv.core.tensor import Tensor
from tensorconv.nn.layers import Affine, BatchNorm, Convolution, Function, Layer, Linear, Pool, Reshaping
from tensorconv.nn.network import Chain, Module

Weighted = Linear | Convolution


class Step(NamedTuple):
    module: Module
    layer: Layer


def steps_of(module: Module, layer: Layer | None = None) -> list[Step]:
    """The layers in order, out of their nested Sequentials. Any other container is one step."""
    layer = layer or module.body
    if isinstance(layer, Module):
        return steps_of(layer)
    if isinstance(layer, Chain):
        return [step for inner in layer.layers for step in steps_of(module, inner)]
    return [Step(module, layer)]


def folded(steps: list[Step]) -> list[Step]:
    """Fold batch normalisation, and arithmetic with constants, into weights. What cannot be folded stays."""
    kept: list[Step] = []
    for step in steps:
        if step.layer != Affine() and not _fold_backward(kept, step.layer):
            kept.append(step)
            _fold_forward(kept)
    return kept


def _fold_backward(kept: list[Step], layer: Layer) -> bool:
    """Fold `layer` into the last weights before it."""
    at = len(kept) - 1
    if (scale := _plain_scale(layer)) is not None:
        while at >= 0 and _commutes(kept[at].layer, scale):
            at -= 1
    target = kept[at].layer if at >= 0 else None
    if not isinstance(target, Weighted) or (isinstance(target, Convolution) and target.output_padding):
        return False
    outputs = target.weight.shape[0]
    if isinstance(layer, BatchNorm) and (layer.mean.size, layer.spatial_rank) == (
        outputs,
        target.weight.ndim - 2,
    ):
        with np.errstate(all="ignore"):
            factor = _doubles(layer.weight, 1) / np.sqrt(_doubles(layer.variance) + layer.epsilon)
            shift = _doubles(layer.bias) - _doubles(layer.mean) * factor
    elif isinstance(layer, Affine) and all(_fits(term, target) for term in (layer.scale, layer.shift)):
        factor, shift = _doubles(layer.scale).ravel(), _doubles(layer.shift).ravel()
    else:
        return False
    with np.errstate(all="ignore"):
        weight = _doubles(target.weight) * np.expand_dims(factor, tuple(range(1, target.weight.ndim)))
        bias = np.broadcast_to(_doubles(target.bias) * factor + shift, outputs)
    kept[at] = Step(kept[at].module, replace(target, weight=Tensor.of(weight), bias=Tensor.of(bias)))
    return True


def _fold_forward(kept: list[Step]) -> None:
    """If the last step has weights, fold into them the scales that reach it."""
    module, target = kept[-1]
    if not isinstance(target, Weighted):
        return
    at = len(kept) - 2
    while at >= 0:
        scale = _plain_scale(kept[at].layer)
        if scale is not None and all(_commutes(step.layer, scale) for step in kept[at + 1 : -1]):
            target = replace(target, weight=Tensor.of(_doubles(target.weight) * scale))
            del kept[at]
        elif not _commutes(kept[at].layer, 1):
            break
        at -= 1
    kept[-1] = Step(module, target)


def _plain_scale(layer: Layer) -> float | None:
    if isinstance(layer, Affine) and layer.shift == 0 and _doubles(layer.scale).size == 1:
        return float(_doubles(layer.scale).item())
    return None


def _commutes(layer: Layer, scale: float) -> bool:
    """Whether scaling the layer's input is the same as scaling its output."""
    return isinstance(layer, Reshaping) or (
        scale > 0 and (isinstance(layer, Pool) or layer == Function("ReLU"))
    )


def _fits(term: Tensor | float, target: Weighted) -> bool:
    """Whether a term is one number, or one for each of the target's outputs."""
    per_output = (target.weight.shape[0], *[1] * (target.weight.ndim - 2))
    return not isinstance(term, Tensor) or term.size == 1 or term.shape in (per_output, (1, *per_output))


def _doubles(term: Tensor | float | None, default: float = 0) -> Array:
    values = to_array(term) if isinstance(term, Tensor) else np.array(default if term is None else term)
    return values.astype(np.float64)


def ungrouped(layer: Convolution) -> Tensor:
    """The weight of the same convolution in one group, with zeros between the groups."""
    if layer.groups == 1:
        return layer.weight
    (inputs, outputs), groups = layer.channels, layer.groups
    check_expansion(layer.weight.nbytes * groups, layer.weight.nbytes, "a grouped convolution")
    weight = np.zeros(
        (groups, outputs // groups, groups, inputs // groups, *layer.kernel), layer.weight.dtype
    )
    each = np.arange(groups)
    weight[each, :, each] = to_array(layer.weight).reshape(groups, outputs // groups, -1, *layer.kernel)
    return Tensor.of(weight.reshape(outputs, inputs, *layer.kernel))
