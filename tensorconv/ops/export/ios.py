"""A network as the layers of `.t7ios`, and what the iOS engine (KSJNeuralNetwork) would make of them."""

from collections.abc import Iterator, Sequence

import numpy as np

from tensorconv.core.errors import LossError, TensorconvError
from tensorconv.core.tensor import Tensor
from tensorconv.formats.t7ios import Entry
from tensorconv.nn import layers
from tensorconv.nn.inference import infer, remarks_on, shape_complaint, unsupported_in
from tensorconv.nn.network import Container, Module, Unsupported
from tensorconv.nn.rewrites import Step, folded, steps_of, ungrouped
from tensorconv.nn.shapes import Dims, LayerError, ShapeError, UnsupportedError, known, product
from tensorconv.ops.export.weights import as_float32

_ACTIVATIONS: dict[layers.Layer, str] = {
    **{layers.Function(name): name for name in ("Tanh", "LogSigmoid", "Sigmoid", "ReLU")},
    layers.Function("HardTanh", (-1, 1)): "HardTanh",
    layers.Function("Threshold", (1e-6, 0)): "ReLU",  # nn's old default, which is within 1e-6 of ReLU
}
_WINDOWED = ("SpatialConvolution", "SpatialMaxPooling", "SpatialAveragePooling")


def entries_of(model: Module, input_shape: Sequence[int] | None) -> tuple[list[Entry], list[str]]:
    """The layers to write, and notes on those that the engine runs wrongly."""
    inference = infer(model, input_shape)
    shape_error = inference.error if isinstance(inference.error, ShapeError) else None
    if shape_error and input_shape:
        raise TensorconvError(shape_complaint(shape_error, input_shape))
    exported: list[tuple[Step, Entry]] = []
    refusals: dict[Module, str] = {}
    undecided: LayerError | None = None
    sample_rank = None  # unknown until a layer shows whether the first axis is a batch
    for step in folded(steps_of(model)):
        before, after = inference.shapes.get(step.module, (None, None))
        if isinstance(step.layer, layers.Reshaping) and _keeps_images(before, after):
            continue
        try:
            exported.append((step, _entry(step, before, after, sample_rank)))
        except UnsupportedError as error:
            refusals.setdefault(step.module, f"{step.module.label}: {error}")
        except ShapeError as error:
            error.layer = step.module.label
            undecided = undecided or error
        if isinstance(step.layer, layers.Convolution | layers.Pool):
            sample_rank = 3
        elif isinstance(step.layer, layers.Linear | layers.Reshaping):
            sample_rank = 1
    if refusals or (not exported and not undecided):
        hint = "" if unsupported_in(model) else "; export-onnx takes this model"
        raise LossError(
            f".t7ios cannot express {'; '.join(refusals.values()) or 'a network without layers'}{hint}"
        )
    if undecided:
        raise TensorconvError(shape_complaint(shape_error or undecided, input_shape))
    return [entry for _, entry in exported], [*remarks_on(model), *_engine_notes(exported)]


def _entry(step: Step, before: Dims | None, after: Dims | None, sample_rank: int | None) -> Entry:
    module, layer = step
    match layer:
        case layers.Linear():
            return Entry("Linear", layer.weight.shape[::-1], _blocks(module, layer.weight, layer.bias))
        case layers.Convolution():
            if layer.output_padding or len(layer.kernel) != 2 or max(layer.dilation) > 1:
                raise UnsupportedError("only plain 2-D convolution exists")
            settings = (*layer.channels, *_window(layer))
            return Entry("SpatialConvolution", settings, _blocks(module, ungrouped(layer), layer.bias))
        case layers.Pool():
            _check_pool(layer, before)
            return Entry(
                "SpatialMaxPooling" if layer.kind == "max" else "SpatialAveragePooling", _window(layer)
            )
        case layers.Function() if layer in _ACTIVATIONS:
            return Entry(_ACTIVATIONS[layer], _last_extents(before, after))
        case layers.Softmax(log=True):
            extents = _last_extents(before, after)
            if before and layer.whole_sample and len(before) > 2 and before[-2:] != (1, 1):
                raise UnsupportedError("it normalises over height and width too")
            return Entry("LogSoftMax", extents)
        case layers.Reshaping():
            extents = _last_extents(before, after)
            if before and after and not _flattens(before, after, sample_rank):
                raise UnsupportedError("only a reshape of each sample to a vector exists")
            return Entry("Reshape", extents)
    raise UnsupportedError(_reason(layer))


def _reason(layer: layers.Layer) -> str:
    match layer:
        case Unsupported(reason):
            return reason
        case Container() | layers.Merge():
            return "there are no branches"
        case layers.BatchNorm() | layers.Affine():
            return "it cannot be folded into a Linear or convolution"
        case layers.Function("HardTanh" | "Threshold", arguments):
            return "the limits {:g} and {:g} cannot be stored".format(*arguments)
    return "there is no such layer"


def _blocks(module: Module, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
    bias = bias or Tensor.of(np.zeros(weight.shape[0], np.float32))
    return as_float32(weight, f"{module.path}.weight"), as_float32(bias, f"{module.path}.bias")


def _window(layer: layers.Convolution | layers.Pool) -> tuple[int, ...]:
    return (*layer.kernel[::-1], *layer.stride[::-1], *layer.padding[::-1])


def _check_pool(pool: layers.Pool, before: Dims | None) -> None:
    if len(pool.kernel) != 2:
        raise UnsupportedError("only 2-D pooling exists")
    if pool.kind == "average" and any(pool.padding) and not pool.counts_padding:
        raise UnsupportedError("averages always count the padding")
    for axis, margin in enumerate(pool.padding):
        if pool.overhang(axis) != margin:
            size = known(before[axis - 2] if before else None)
            if (
                pool.extent(axis, size, pool.overhang(axis))
                != (size + 2 * margin - pool.kernel[axis]) // pool.stride[axis] + 1
            ):
                raise UnsupportedError("there is no ceil mode, and here it adds a window")


def _last_extents(before: Dims | None, after: Dims | None) -> tuple[int, int]:
    """torch2ios stores these with each layer that has no settings."""
    return known(before[-1] if before else None), known(after[-1] if after else None)


def _keeps_images(before: Dims | None, after: Dims | None) -> bool:
    """Whether a reshape leaves each image as it is. Readers would flatten it, so it is left out."""
    return bool(before and after and len(after) >= 3 and before[-3:] == after[-3:])


def _flattens(before: Dims, after: Dims, sample_rank: int | None) -> bool:
    """Whether each sample becomes a vector. An image has three axes, so a fourth is the batch."""
    samples = [before[-sample_rank:]] if sample_rank else [before[-3:], before[1:]]
    return len(after) <= 2 and after[-1] in map(product, samples)


def _engine_notes(exported: list[tuple[Step, Entry]]) -> Iterator[str]:
    previous, has_convolution = "", False
    for (module, layer), (kind, settings, _) in exported:
        if isinstance(layer, layers.Function) and layer.name == "Threshold":
            yield f"{module.label} is written as ReLU, which differs from it by at most 1e-6"
        fault = _engine_fault(kind, settings[-6:], previous, has_convolution)
        if fault:
            yield f"{module.label} is exported correctly, but the iOS engine {fault}"
        previous, has_convolution = kind, has_convolution or kind == "SpatialConvolution"


def _engine_fault(kind: str, window: tuple[int, ...], previous: str, has_convolution: bool) -> str | None:
    if kind in ("Linear", "Reshape"):
        return None
    if kind == "SpatialConvolution":
        return None if window[2:] == (1, 1, 0, 0) else "sizes its output as if it had no stride or padding"
    if kind in _WINDOWED:
        if not has_convolution:
            return "gives pooling no channels unless a convolution comes before it"
        return None if window[2:] == (*window[:2], 0, 0) else "pools only without overlap or padding"
    if kind in ("LogSigmoid", "LogSoftMax"):
        return "skips it"
    if previous not in ("Linear", *_WINDOWED):
        return "skips an activation that does not directly follow Linear, convolution or pooling"
    return "runs it as a scaled tanh whose scale is zero" if kind == "HardTanh" else None
