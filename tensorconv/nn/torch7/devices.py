"""Making a model that was saved from a GPU run on the CPU."""

import re
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tensorconv.core.errors import LossError
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import Class
from tensorconv.core.tree import Node, Record, Scalar, Sequence, Text, rewritten, with_traits
from tensorconv.core.wording import listing
from tensorconv.nn.torch7.parameters import SYSTEM

_Settings: TypeAlias = dict[str, float | bool]

_CUDA_TYPE = re.compile(r"torch\.(?:Cuda|Cl)(\w*)Tensor")
# By the end of a class's name. Older versions of cutorch had no tensors of integers.
_INDEX_BUFFERS = {
    "LookupTable": {"_count": "i4", "_input": "i8"},
    "LookupTableMaskZero": {"_count": "i4", "_input": "i8"},
    "nn.Max": {"_indices": "i8"},
    "nn.Min": {"_indices": "i8"},
    "nn.Normalize": {"_indices": "i8"},
    "nn.MaskedSelect": {"_maskIndices": "i8", "_maskIndexBuffer": "i8", "_gradMask": "u1"},
    "nn.CosineEmbeddingCriterion": {"_idx": "u1"},
}


class _NoEqualError(Exception):
    """Says why nn has no layer that computes the same."""


def on_cpu(root: Node, changes: list[str]) -> Node:
    replaced: dict[str, str] = {}
    refused: list[str] = []

    def change(path: str, node: Node) -> Node:
        cls = node.traits.cls
        if not cls or cls.system != SYSTEM:
            return node
        if isinstance(node, Tensor) and _CUDA_TYPE.fullmatch(cls.name):
            return with_traits(node, node.traits._replace(cls=None))
        if not isinstance(node, Record):
            return node
        try:
            layer = _for_nn(_with_cpu_types(node), cls)
        except _NoEqualError as reason:
            refused.append(f"{path or 'the model'} ({cls.name}{reason})")
            return node
        if layer.class_name != cls.name:
            replaced[cls.name] = layer.class_name
        return layer

    root = rewritten("", root, change)
    if refused:
        raise LossError(
            f"its tensors move to the CPU, where nn has no equal of {listing(refused, len(refused))}; "
            "--weights copies the parameters alone"
        )
    changes += [f"{old} becomes {new}" for old, new in replaced.items()]
    return root


def _with_cpu_types(module: Record) -> Record:
    fields = dict(module.fields)
    if found := _CUDA_TYPE.fullmatch(_text(module, "_type")):
        fields["_type"] = Text((f"torch.{found[1] or 'Float'}Tensor",))
    buffers = next((own for name, own in _INDEX_BUFFERS.items() if module.class_name.endswith(name)), {})
    for key, dtype in buffers.items():
        if isinstance(buffer := fields.get(key), Tensor) and buffer.dtype != dtype:
            fields[key] = Tensor.of(np.empty(0, dtype))
    return Record(fields, module.traits)


def _for_nn(module: Record, cls: Class) -> Record:
    if cls.name == "nn.DataParallelTable":
        return _first_replica(module)
    package, _, name = cls.name.partition(".")
    if package != "cudnn":
        return module
    if name not in _CUDNN:
        raise _NoEqualError
    settings = {key: Scalar(value) for key, value in _CUDNN[name](module).items()}
    # nn forgets the `ceil_mode` of this class in a file of an earlier version.
    version = 2 if name == "VolumetricMaxPooling" else cls.version
    equal = Class(SYSTEM, "nn.HardTanh" if name == "ClippedReLU" else f"nn.{name}", version)
    return Record(module.fields | settings, module.traits._replace(cls=equal))


def _first_replica(module: Record) -> Record:
    replicas = module.fields.get("modules")
    if not isinstance(replicas, Sequence):
        raise _NoEqualError(" without modules")
    kept: dict[str, Node] = {
        key: module.fields[key] for key in ("output", "gradInput", "train", "_type") if key in module.fields
    }
    return Record(
        {"modules": Sequence.of(replicas.items[:1]), **kept},
        module.traits._replace(cls=Class(SYSTEM, "nn.Sequential", 1), native=None),
    )


def _number(module: Record, key: str, default: float = 0) -> float:
    found = module.fields.get(key)
    return found.value if isinstance(found, Scalar) else default


def _text(module: Record, key: str) -> str:
    found = module.fields.get(key)
    return found.rows[0] if isinstance(found, Text) and found.is_string else ""


def _refuse_if(condition: object, reason: str) -> None:
    if condition:
        raise _NoEqualError(f" {reason}")


def _convolution(layer: Record) -> _Settings:
    _refuse_if(_number(layer, "groups", 1) != 1, "with groups")
    return {}


def _temporal_convolution(layer: Record) -> _Settings:
    """cudnn treats it as a spatial one whose height is time."""
    _refuse_if(_number(layer, "padH"), "with padding")
    return {"kW": _number(layer, "kH"), "dW": _number(layer, "dH", 1)}


def _max_pooling(layer: Record) -> _Settings:
    for axis in "WHT" if _number(layer, "ceil_mode") else "":
        size, stride, padding = (_number(layer, f"{name}{axis}") for name in ("k", "d", "pad"))
        # nn drops a last window that starts in the padding.
        _refuse_if(padding and padding + stride > size, "that rounds up into its padding")
    return {}


def _average_pooling(layer: Record) -> _Settings:
    # They divide a window that overhangs the input by different counts.
    overhangs = _number(layer, "ceil_mode") and any(_number(layer, f"d{axis}", 1) > 1 for axis in "WHT")
    _refuse_if(overhangs, "that rounds up")
    _refuse_if("kT" in layer.fields and any(_number(layer, f"pad{axis}") for axis in "WHT"), "with padding")
    return {"divide": True, "count_include_pad": "EXCLUDE" not in _text(layer, "mode")}


def _softmax(layer: Record) -> _Settings:
    """cudnn takes it over all of an image, and nn over the channels of each pixel."""
    output = layer.fields.get("output")
    _refuse_if(isinstance(output, Tensor) and output.ndim > 2 and output.shape[-2:] != (1, 1), "of images")
    return {}


def _response_normalisation(layer: Record) -> _Settings:
    _refuse_if(_number(layer, "size") % 2 == 0, "of even size")
    return {"k": _number(layer, "K", _number(layer, "k", 1))}


_CUDNN: dict[str, Callable[[Record], _Settings]] = {
    **dict.fromkeys(("Tanh", "Sigmoid", "SpatialSoftMax", "SpatialLogSoftMax"), lambda _: {}),
    **{f"{kind}BatchNormalization": lambda _: {} for kind in ("", "Spatial", "Volumetric")},
    **{
        f"{kind}Convolution": _convolution
        for kind in ("Spatial", "SpatialFull", "SpatialDilated", "Volumetric", "VolumetricFull")
    },
    "TemporalConvolution": _temporal_convolution,
    "SpatialMaxPooling": _max_pooling,
    "VolumetricMaxPooling": _max_pooling,
    "SpatialAveragePooling": _average_pooling,
    "VolumetricAveragePooling": _average_pooling,
    "SoftMax": _softmax,
    "LogSoftMax": _softmax,
    "SpatialCrossMapLRN": _response_normalisation,
    "ReLU": lambda _: {"threshold": 0.0, "val": 0.0},
    "ClippedReLU": lambda layer: {"min_val": 0.0, "max_val": _number(layer, "ceiling")},
}
