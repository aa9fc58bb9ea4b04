"""Normalisation layers."""

from collections.abc import Callable

import numpy as np

from tensorconv.core.tensors.tensor import Tensor
from tensorconv.nn.operations import BatchNorm, Function, InstanceNorm, Layer, ResponseNorm
from tensorconv.nn.shapes import UnsupportedError
from tensorconv.nn.torch7.classes.containers import sequential
from tensorconv.nn.torch7.fields import Fields
from tensorconv.nn.torch7.layers import Combine, Norm, Repeat
from tensorconv.nn.torch7.modules import Chain, Fan, Module, Remarked


def _batch_norm(fields: Fields, spatial_rank: int) -> Layer:
    mean, epsilon = fields.tensor("running_mean"), fields.number("eps", 1e-5)
    planes = (mean.size,)
    if fields.get("running_var") is None:  # Before version 2, it stored 1 / sqrt(variance + eps).
        variance = fields.tensor("running_std", planes).mapped(
            np.dtype(np.float64), lambda inverse: inverse.astype(np.float64) ** -2 - epsilon
        )
    else:
        variance = fields.tensor("running_var", planes)
    weight, bias = fields.optional_tensor("weight", planes), fields.optional_tensor("bias", planes)
    if weight or bias:
        weight, bias = weight or Tensor.of(np.ones(planes)), bias or Tensor.of(np.zeros(planes))
    return BatchNorm(weight, bias, fields.tensor("running_mean", planes), variance, epsilon, spatial_rank)


def _instance_norm(fields: Fields) -> Layer:
    """It normalises by running its module `bn` in training mode on a batch of one.

    The last versions of nn use the running statistics for such a batch, so there it only scales and shifts, and
    weights learnt there suit only that. The file shows which: earlier versions always move those statistics.
    """
    planes = (fields.tensor("weight").size,)
    weight, bias = fields.tensor("weight", planes), fields.tensor("bias", planes)
    epsilon = fields.number("eps", 1e-5)
    inner = fields.module("bn").body if fields.flag("bn") else None
    if not isinstance(inner, BatchNorm) or _has_moved(inner):
        return InstanceNorm(weight, bias, epsilon)
    fixed = BatchNorm(weight, bias, Tensor.of(np.zeros(planes)), Tensor.of(np.ones(planes)), epsilon, 2)
    return Remarked(
        (fixed,), "exported without normalisation, which the version of nn that last ran it also skipped"
    )


def _has_moved(norm: BatchNorm) -> bool:
    return bool(norm.running_mean.values().any() or np.any(norm.running_var.values() != 1))


def _response_norm(fields: Fields) -> Layer:
    if fields.count("size") % 2 == 0:
        raise UnsupportedError("its size is even")
    k = fields.number("K", fields.number("k", 1))  # cudnn spelled it with a capital until 2016.
    return ResponseNorm(fields.count("size"), fields.number("alpha"), fields.number("beta"), k)


def divided_by(divisor: Layer) -> Layer:
    """The input, divided by what `divisor` makes of it."""
    return Chain((Fan((Chain(), divisor)), Combine("Div", broadcasts=True)))


def _normalize(fields: Fields) -> Layer:
    return divided_by(Norm(fields.positive("p"), fields.number("eps", 1e-10), keeps_axis=True))


def _local_estimate(fields: Fields, estimator: str) -> Layer:
    """A weighted local average. Near the border it is divided by the share of its window that is inside."""
    coverage = Chain((Function("One"), _without_repeats(fields.module("meanestimator"))))
    return Chain((Fan((_without_repeats(fields.module(estimator)), coverage)), Combine("Div")))


def _without_repeats(estimator: Module) -> Layer:
    """The estimator gives one plane, which combining repeats by itself."""
    if not isinstance(estimator.body, Chain):
        raise UnsupportedError("its estimator is not a Sequential")
    kept = [
        step
        for step in estimator.body.layers
        if not (isinstance(step, Module) and isinstance(step.body, Repeat))
    ]
    return Chain(tuple(kept))


def _subtractive(fields: Fields) -> Layer:
    return Chain((Fan((Chain(), _local_estimate(fields, "meanestimator"))), Combine("Sub", broadcasts=True)))


def _divisive(fields: Fields) -> Layer:
    return divided_by(Chain((_local_estimate(fields, "stdestimator"), fields.module("thresholder"))))


CLASSES: dict[str, Callable[[Fields], Layer]] = {
    "BatchNormalization": lambda fields: _batch_norm(fields, 0),
    "SpatialBatchNormalization": lambda fields: _batch_norm(fields, 2),
    "VolumetricBatchNormalization": lambda fields: _batch_norm(fields, 3),
    "InstanceNormalization": _instance_norm,
    "LayerNormalization": sequential,
    "SpatialCrossMapLRN": _response_norm,
    "SpatialCrossResponseNormalization": _response_norm,
    "Normalize": _normalize,
    "SpatialSubtractiveNormalization": _subtractive,
    "SpatialDivisiveNormalization": _divisive,
    "SpatialContrastiveNormalization": lambda fields: fields.module("normalizer"),
}
