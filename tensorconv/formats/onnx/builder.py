"""An ONNX graph under construction. Nodes are named after the module that they come from."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from tensorconv.core.tensors.storage import Array, Shape
from tensorconv.core.tree import joined
from tensorconv.nn.graph import Names
from tensorconv.nn.graph_weights import Stacked, Weight


class Builder:
    def __init__(self, taken: Iterable[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.initializers: dict[str, tuple[Shape, Stacked]] = {}
        self.scope = ""  # the dotted name of the current module
        self._names = Names(taken)
        self._weights: dict[tuple[Weight, Shape], str] = {}

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        name = self._name(joined(self.scope, operator))
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def weight(self, weight: Weight, shape: Shape | None = None, gates: Shape | None = None) -> str:
        """The initializer of a weight: under another `shape` if one is given, and with its gates in this order."""
        values = weight.values(gates)
        key = weight, shape or values.shape
        if key not in self._weights:
            self._weights[key] = self._name(weight.name)
            self.initializers[self._weights[key]] = shape or values.shape, values
        return self._weights[key]

    def numbers(self, values: float | list[float]) -> str:
        return self._constant(np.array(values, np.float32))

    def integers(self, values: int | Iterable[int]) -> str:
        return self._constant(np.array(values if isinstance(values, int) else list(values), np.int64))

    def _constant(self, values: Array) -> str:
        return self.add("Constant", value=numpy_helper.from_array(values))

    def _name(self, wanted: str) -> str:
        return self._names.fresh(wanted.encode(errors="backslashreplace").decode())  # It must be valid UTF-8.
