"""An ONNX graph under construction. Nodes are named after the module that they come from."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from onnx import NodeProto, helper

from tensorconv.core.tensor import Tensor


class GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.initializers: dict[str, Tensor] = {}
        self.scope = ""  # the dotted name of the current module
        self._uses = Counter({"input": 1, "output": 1})

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        name = self._name(operator)
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def weight(self, field: str, tensor: Tensor) -> str:
        name = self._name(field)
        self.initializers[name] = tensor
        return name

    def number(self, value: float) -> str:
        return self.weight("constant", Tensor.of(np.array(value, np.float64)))

    def integers(self, values: Iterable[int]) -> str:
        name = self._name("integers")
        listed = list(values)
        value = helper.make_tensor(
            name, helper.np_dtype_to_tensor_dtype(np.dtype(np.int64)), [len(listed)], listed
        )
        self.nodes.append(helper.make_node("Constant", [], [name], name, value=value))
        return name

    def _name(self, last: str) -> str:
        # Protocol buffers take only valid UTF-8.
        name = f"{self.scope}.{last}".removeprefix(".").encode(errors="backslashreplace").decode()
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}_{self._uses[name]}"
