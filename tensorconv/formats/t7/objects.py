"""Lua's values and Torch's classes, as the parser gives them and the writer needs them."""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from tensorconv.core.tensor import Tensor
from tensorconv.core.tree import Opaque

NIL, NUMBER, STRING, TABLE, INSTANCE, BOOLEAN, FUNCTION_2014, FUNCTION_2015, FUNCTION = range(9)

ELEMENT_TYPES = {
    name: np.dtype(code)
    for name, code in {
        "Byte": "u1", "Char": "i1", "Short": "i2", "Int": "i4", "Long": "i8",
        "Half": "f2", "Float": "f4", "Double": "f8", "ZFloat": "c8", "ZDouble": "c16",
    }.items()
}  # fmt: skip

# Classes whose payload starts with a list of devices, each with the first version that does so.
DEVICE_CLASSES = {"nn.DataParallelTable": 2, "nn.GPU": 0}
GRAPH_CLASS = "nn.gModule"


class BareStorage(Tensor):
    """A storage that is no tensor's. Written back, it must stay a storage for nn to load it."""

    __slots__ = ()


@dataclass(eq=False, slots=True)
class Table:
    """A table, or with a `kind` the fields of an instance. Tables can form cycles."""

    pairs: list[tuple["Value", "Value"]] = field(default_factory=list)
    kind: str = ""
    version: int = 0

    def get(self, name: bytes) -> "Value":
        return next((value for key, value in self.pairs if key == name), None)

    def list_part(self) -> list["Value"]:
        """The values under the keys 1, 2, 3, ..., as far as they go."""
        numbered = {key: value for key, value in self.pairs if type(key) is float}
        values: list[Value] = []
        while len(values) + 1 in numbered:
            values.append(numbered[len(values) + 1])
        return values


Value: TypeAlias = float | bool | bytes | Table | Tensor | Opaque | None
