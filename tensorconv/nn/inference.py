"""Working out the shapes in a network: from a given input shape, from its caches, or from its first layer."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tensorconv.core.errors import listing, spell_shape
from tensorconv.core.tensor import Tensor
from tensorconv.core.tree import Record
from tensorconv.nn.layers import (
    Affine,
    BatchNorm,
    Convolution,
    Function,
    Linear,
    Pool,
    PRelu,
    Reshape,
    Softmax,
)
from tensorconv.nn.network import Container, Module, Remarked, Run, Slot, Unsupported, modules_in
from tensorconv.nn.shapes import Dims, LayerError, ShapeError


class Inference(NamedTuple):
    input: Dims | None
    shapes: dict[Module, tuple[Dims | None, Dims | None]]  # in and out, as far as the input came
    error: LayerError | None


def infer(model: Module, given: Sequence[int] | None = None) -> Inference:
    """Without a `given` shape, the first guess that the network takes, or else the one that came furthest."""
    attempts = []
    for shape in [tuple(given)] if given else _guesses(model):
        attempts.append(follow(model, shape))
        if not attempts[-1].error:
            return attempts[-1]
    unknown = Inference(None, {}, ShapeError("it caches no shapes"))
    return max(attempts, key=lambda attempt: len(attempt.shapes), default=unknown)


def follow(model: Module, shape: Dims) -> Inference:
    run = Run[None](lambda *_: None)
    try:
        run.forward(model, Slot(None, shape))
    except LayerError as error:
        return Inference(shape, run.shapes, error)
    return Inference(shape, run.shapes, None)


def shape_complaint(error: LayerError, given: Sequence[int] | None) -> str:
    if given:
        return f"it does not take an input of {spell_shape(given)}: {error}"
    return f"give the shape that forward() took with --input-shape, since it cannot be worked out: {error}"


def unsupported_in(model: Module) -> list[str]:
    found = ((module, module.body) for module in modules_in(model))
    return list(
        dict.fromkeys(
            f"{module.label}: {body.reason}" for module, body in found if isinstance(body, Unsupported)
        )
    )


def remarks_on(model: Module) -> list[str]:
    labels: dict[str, list[str]] = {}
    for module in modules_in(model):
        if isinstance(module.body, Remarked):
            labels.setdefault(module.body.remark, []).append(module.label)
    return [f"{listing(modules, 2)}: {remark}" for remark, modules in labels.items()]


def cached_shape(record: Record, field: str) -> Dims | None:
    cache = record.fields.get(field)
    return cache.shape if isinstance(cache, Tensor) and cache.size else None


def _guesses(model: Module) -> Iterator[Dims]:
    leaves = [module for module in modules_in(model) if not isinstance(module.body, Container | Module)]
    for module in (model, *leaves[:1]):
        if shape := cached_shape(module.record, "gradInput"):
            yield shape
    for module in leaves[:8]:  # A wrong guess costs little, since each is tried.
        body, output = module.body, cached_shape(module.record, "output")
        if isinstance(body, Linear):
            yield (*(output[:-1] if output else (None,)), body.weight.shape[1])
        elif isinstance(body, Convolution | Pool):
            if output and module is leaves[0] and len(output) > len(body.kernel):
                yield _smallest_input(body, output)
            if isinstance(body, Convolution):
                yield (None, body.channels[0], *[None] * len(body.kernel))
        elif (
            output
            and module is leaves[0]
            and isinstance(body, Function | Affine | BatchNorm | PRelu | Softmax)
        ):
            yield output
        elif isinstance(body, Reshape) and min(body.size) > 0:
            yield (None, *body.size)


def _smallest_input(layer: Convolution | Pool, output: Dims) -> Dims:
    rank = len(layer.kernel)
    settings = zip(output[-rank:], layer.kernel, layer.stride, layer.padding, strict=True)
    extents = [
        size and max((size - 1) * stride + kernel - 2 * margin, 1)
        for size, kernel, stride, margin in settings
    ]
    channels = layer.channels[0] if isinstance(layer, Convolution) else output[-rank - 1]
    return (*output[: -rank - 1], channels, *extents)
