"""Running exported networks, and building small models without Torch7."""

import struct
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view

from tensorconv.core.tree import Record, Sequence
from tensorconv.formats import WriteOptions
from tensorconv.formats.t7 import write
from tensorconv.ops.python_values import to_tree


def assert_close(got, wanted):
    assert got.shape == wanted.shape
    np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=2e-5, equal_nan=False)


def spell(shape):
    return ",".join(map(str, shape))


class Onnx:
    """A checked ONNX model in ONNX Runtime, with the optimisations that users get by default."""

    def __init__(self, data):
        self.model = onnx.load_from_string(data)
        onnx.checker.check_model(self.model, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._runtime = onnxruntime.InferenceSession(data, options)
        self.input_shape = self._runtime.get_inputs()[0].shape

    @classmethod
    def load(cls, path):
        return cls(Path(path).read_bytes())

    def takes(self, shape):
        return _matches(self.input_shape, shape)

    def __call__(self, x):
        outputs = self._runtime.run(None, {"input": x.astype(np.float32)})
        for declared, output in zip(self.model.graph.output, outputs, strict=True):
            sizes = [size.dim_value or size.dim_param for size in declared.type.tensor_type.shape.dim]
            assert _matches(sizes, output.shape)
        return outputs


def _matches(declared, shape):
    pairs = zip(declared, shape, strict=False)
    return len(declared) == len(shape) and all(isinstance(size, str) or size == n for size, n in pairs)


_IOS_FUNCTIONS = {
    5: np.tanh,
    6: lambda x: np.clip(x, -1, 1),
    7: lambda x: -np.logaddexp(0, -x),
    8: lambda x: x - np.logaddexp.reduce(x, axis=0),
    9: lambda x: 1 / (1 + np.exp(-x)),
    10: lambda x: np.maximum(x, 0),
    11: np.ravel,
}


def run_ios(path, x):
    """What a .t7ios file computes for one sample, from its bytes alone."""
    with open(path, "rb") as file:

        def integers(count):
            return struct.unpack(f"<{count}i", file.read(4 * count))

        def block():
            element_type, count = integers(2)
            assert element_type == 1
            return np.frombuffer(file.read(4 * count), "<f4").astype(np.float64)

        for _ in range(*integers(1)):
            match integers(1)[0]:
                case 1:
                    inputs, outputs = integers(2)
                    x = block().reshape(outputs, inputs) @ x + block()
                case 2:
                    inputs, outputs, *window = integers(8)
                    weight = block().reshape(outputs, inputs, window[1], window[0])
                    x = np.einsum("ihwyx,oiyx->ohw", _windows(x, 0, *window), weight) + block()[:, None, None]
                case 3:
                    x = _windows(x, -np.inf, *integers(6)).max(axis=(3, 4))
                case 4:
                    x = _windows(x, 0, *integers(6)).mean(axis=(3, 4))
                case other:
                    integers(2)
                    x = _IOS_FUNCTIONS[other](x)
        assert not file.read()
    return x


def _windows(x, fill, width, height, step_x, step_y, pad_x, pad_y):
    padded = np.pad(x, [(0, 0), (pad_y, pad_y), (pad_x, pad_x)], constant_values=fill)
    return sliding_window_view(padded, (height, width), axis=(1, 2))[:, ::step_y, ::step_x]


def assert_ios_computes(path, x, wanted, *, batched):
    got = np.stack([run_ios(path, sample) for sample in (x if batched else [x])])
    assert_close(got.squeeze(), wanted.squeeze())


def module(kind, *modules, **fields):
    """A module as it is read from a file. A `kind` without a package is of nn."""
    nodes = {key: value if isinstance(value, Record) else to_tree(value) for key, value in fields.items()}
    if modules:
        nodes["modules"] = Sequence.of(modules)
    return Record(nodes, kind if "." in kind else f"nn.{kind}", 1)


def saved(root, path="model.t7"):
    with open(path, "wb") as file:
        write(root, file, WriteOptions())
    return path
