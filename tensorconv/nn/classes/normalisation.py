"""Normalisation layers."""

from collections.abc import Callable

import numpy as np

from tensorconv.core.tensor import Tensor
from tensorconv.nn.classes.containers import sequential
from tensorconv.nn.fields import Fields
from tensorconv.nn.layers import (
    BatchNorm,
    Combine,
    Function,
    InstanceNorm,
    Layer,
    Normalize,
    Repeat,
    ResponseNorm,
)
from tensorconv.nn.network import Chain, Fan, Module, Remarked
from tensorconv.nn.shapes import UnsupportedError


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
    return BatchNorm(fields.tensor("running_mean", planes), variance, weight, bias, epsilon, spatial_rank)


def _instance_norm(fields: Fields) -> Layer:
    """It normalises by running its module `bn` in training mode on a batch of one.

    The last versions of nn use the running statistics for such a batch, so there it only scales and shifts, and
    weights learnt there suit only that. The file shows which: earlier versions always move those statistics.
    """
    planes = (fields.tensor("weight").size,)
    weight, bias, epsilon = (
        fields.tensor("weight", planes),
        fields.tensor("bias", planes),
        fields.number("eps", 1e-5),
    )
    inner = fields.module("bn").body if fields.flag("bn") else None
    if not isinstance(inner, BatchNorm) or inner.mean.values().any() or np.any(inner.variance.values() != 1):
        return InstanceNorm(weight, bias, epsilon)
    fixed = BatchNorm(Tensor.of(np.zeros(planes)), Tensor.of(np.ones(planes)), weight, bias, epsilon, 2)
    return Remarked(
        (fixed,), "exported without normalisation, which the version of nn that last ran it also skipped"
    )


def _response_norm(fields: Fields) -> Layer:
    if fields.count("size") % 2 == 0:
        raise UnsupportedError("its size is even")
    return ResponseNorm(
        fields.count("size"), fields.number("alpha"), fields.number("beta"), fields.number("k", 1)
    )


def _normalize(fields: Fields) -> Layer:
    if not fields.number("p") > 0:
        raise UnsupportedError("its p is not positive")
    return Normalize(fields.number("p"), fields.number("eps", 1e-10))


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
    deviation = Chain((_local_estimate(fields, "stdestimator"), fields.module("thresholder")))
    return Chain((Fan((Chain(), deviation)), Combine("Div", broadcasts=True)))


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
