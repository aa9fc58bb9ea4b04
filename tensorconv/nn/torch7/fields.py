"""The fields of a saved module, with their types checked."""

import math
from collections.abc import Callable

from tensorconv.core.limits import MAX_AXES
from tensorconv.core.tensors.copy import reshaped, to_array
from tensorconv.core.tensors.storage import Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import Node, Record, Scalar, Sequence, Text, joined
from tensorconv.core.wording import spell_shape
from tensorconv.nn.shapes import UnsupportedError
from tensorconv.nn.torch7.modules import Module

_MAX_SIZE = 2**31 - 1
_LARGEST_FLOAT = 3.4028234e38


class Fields:
    def __init__(self, path: str, record: Record, recognise: Callable[[str, Record], Module]) -> None:
        self.record = record
        self._path = path
        self._recognise = recognise
        self._modules: dict[str, Module] = {}

    @property
    def package(self) -> str:
        return self.record.class_name.rpartition(".")[0]

    @property
    def is_cudnn(self) -> bool:
        return self.package == "cudnn"

    def get(self, name: str) -> Node | None:
        return self.record.fields.get(name)

    def flag(self, name: str, default: bool = False) -> bool:
        """As in Lua, everything is true but false."""
        node = self.get(name)
        return default if node is None else not (isinstance(node, Scalar) and node.value is False)

    def number(self, name: str, default: float | None = None) -> float:
        node = self.get(name)
        if isinstance(node, Scalar) and not isinstance(node.value, bool):
            # An exported network is float32, in which a limit such as 1e300 is none.
            return node.value * math.inf if abs(node.value) > _LARGEST_FLOAT else node.value
        if self.flag(name) or default is None:
            raise UnsupportedError(f"its field '{name}' is not a number")
        return default

    def positive(self, name: str, default: float | None = None) -> float:
        if not self.number(name, default) > 0:
            raise UnsupportedError(f"its {name} is not positive")
        return self.number(name, default)

    def text(self, name: str) -> str:
        node = self.get(name)
        return node.rows[0] if isinstance(node, Text) and node.is_string else ""

    def items(self, name: str) -> list[Node | None]:
        """The entries of a list. An empty Lua table reads as a record, and has none."""
        node = self.get(name)
        return list(node.items) if isinstance(node, Sequence) else []

    def integer(self, name: str, default: int | None = None, least: int = -_MAX_SIZE) -> int:
        return _whole(name, self.number(name, default), least)

    def count(self, name: str, default: int | None = None) -> int:
        return self.integer(name, default, least=1)

    def optional_count(self, name: str) -> int | None:
        return self.count(name) if self.number(name, 0) > 0 else None

    def spatial(self, prefix: str, axes: str, default: int | None = None, least: int = 1) -> Shape:
        """The fields kH and kW, say, for the prefix "k" and the axes "HW"."""
        return tuple(self.integer(prefix + axis, default, least) for axis in axes)

    def sizes(self, name: str, node: Node | None = None) -> Shape:
        """A LongStorage, a list of numbers, or one number."""
        node = node or self.get(name)
        if isinstance(node, Tensor) and 0 < node.size <= MAX_AXES and node.dtype.kind != "c":
            numbers = to_array(node).ravel().tolist()
        else:
            items = node.items if isinstance(node, Sequence) else [node]
            numbers = [item.value if isinstance(item, Scalar) else math.nan for item in items]
        return tuple(_whole(name, number, -MAX_AXES) for number in numbers)

    def tensor(self, name: str, shape: Shape | None = None) -> Tensor:
        node = self.get(name)
        if not isinstance(node, Tensor) or not node.size or node.dtype.kind == "c":
            raise UnsupportedError(f"its field '{name}' is not a real tensor")
        if shape and node.size != math.prod(shape):
            raise UnsupportedError(f"its {name} is {spell_shape(node.shape)}, not {spell_shape(shape)}")
        return reshaped(node, shape) if shape and shape != node.shape else node

    def matrix(self, name: str) -> Tensor:
        if self.tensor(name).ndim != 2:
            raise UnsupportedError(f"its {name} is not a matrix")
        return self.tensor(name)

    def optional_tensor(self, name: str, shape: Shape) -> Tensor | None:
        node = self.get(name)
        return self.tensor(name, shape) if isinstance(node, Tensor) and node.size else None

    def module(self, name: str, record: Node | None = None) -> Module:
        record = record or self.get(name)
        if not isinstance(record, Record) or not record.class_name:
            raise UnsupportedError(f"its field '{name}' is not a module")
        if name not in self._modules:
            self._modules[name] = self._recognise(joined(self._path, name), record)
        return self._modules[name]

    def first_module(self) -> Module:
        return self.module("modules.1", next(iter(self.items("modules")), None))

    def modules(self) -> tuple[Module, ...]:
        listed = self.get("modules")
        if isinstance(listed, Record) and not listed.fields:
            return ()
        if not isinstance(listed, Sequence):
            raise UnsupportedError("its field 'modules' is not a list")
        return tuple(self.module(f"modules.{number}", item) for number, item in enumerate(listed.items, 1))


def _whole(name: str, number: float, least: int) -> int:
    if not least <= number <= _MAX_SIZE or number != int(number):
        raise UnsupportedError(f"its field '{name}' is {number:g}")
    return int(number)
