"""The flat graph that exporters write from, and the builder that layers lower themselves into."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from tensorconv.core.errors import LimitError
from tensorconv.core.tensors.storage import Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import joined
from tensorconv.nn import operations as op
from tensorconv.nn.graph_weights import Weight, identity, tensors_of
from tensorconv.nn.shapes import Dims, LayerError, Origin, UnsupportedError, spell_refusals

MAX_NODES = 200_000


@dataclass(eq=False, repr=False)
class Node:
    """An operation on earlier nodes, and the tensor that it gives: float32, or else integers."""

    operation: op.Operation
    inputs: tuple["Node", ...]
    shape: Dims
    origin: Origin
    is_integer: bool = False
    weights: dict[str, Weight] = field(default_factory=dict)  # by the operation's field

    @property
    def rank(self) -> int:
        return len(self.shape)


class Port(NamedTuple):
    """An input or output of the network."""

    name: str
    node: Node
    axis_names: tuple[str, ...] = ()  # of an input
    example: Shape | None = None  # a shape that an input may have, if one is known


class Graph(NamedTuple):
    inputs: list[Port]
    nodes: list[Node]  # each after its inputs, and without the network's own
    outputs: list[Port]
    weights: list[Weight]


class Names:
    """Keeps names apart: the second use of one gets _2."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._uses = Counter(taken)

    def fresh(self, wanted: str) -> str:
        name = wanted
        while self._uses[name]:
            self._uses[wanted] += 1
            name = f"{wanted}_{self._uses[wanted]}"
        self._uses[name] = 1
        return name


@dataclass(frozen=True)
class _Refused(op.Operation):
    """Holds the place of what cannot be expressed, so that the layers after it are checked too."""

    reason: str


class Builder:
    def __init__(self) -> None:
        self.origin = Origin()
        self._inputs: list[Port] = []
        self._nodes: list[Node] = []
        self._tensors: set[Hashable] = set()

    @contextmanager
    def speaking_for(self, origin: Origin) -> Iterator[None]:
        """The nodes that are added inside come from this layer, and so does an error."""
        outer, self.origin = self.origin, origin
        try:
            yield
        except LayerError as error:
            error.layer = error.layer or origin.label
            raise
        self.origin = outer

    def input(self, name: str, shape: Dims, *, is_integer: bool) -> Node:
        self._inputs.append(Port(name, Node(op.Input(name), (), shape, self.origin, is_integer)))
        return self._inputs[-1].node

    def constant(self, value: Tensor | float, field: str = "constant") -> Node:
        return self._append(op.Constant(value, field), (), value.shape if isinstance(value, Tensor) else ())

    def refused(self, reason: str, x: Node, shape: Dims) -> Node:
        return self._append(_Refused(reason), (x,), shape)

    def holds(self, tensor: Tensor) -> bool:
        return identity(tensor) in self._tensors

    def add(self, operation: op.Operation, *operands: Node | float) -> Node:
        inputs = [x if isinstance(x, Node) else self.constant(x) for x in operands]
        shape = operation.shape(*(x.shape for x in inputs))
        if shorter := self._shortcut(operation, inputs):
            return shorter
        if isinstance(operation, op.Movement | op.Indices | op.Floats | op.Lookup | op.OneHot):
            stays_integer = isinstance(operation, op.Movement) and inputs[0].is_integer
            return self._append(operation, inputs, shape, stays_integer or isinstance(operation, op.Indices))
        return self._append(operation, [self.floats(x) for x in inputs], shape)

    def floats(self, x: Node) -> Node:
        return self.add(op.Floats(), x) if x.is_integer else x

    def reshape(self, x: Node, shape: Dims) -> Node:
        """`x` as `shape`, in which one size may be open, and beside it the first if that stays as it is."""
        sizes: Dims = tuple(size or -1 for size in shape)
        if sizes.count(-1) > 1:
            return self.add(op.Reshape((None, *sizes[1:])), x)
        return x if shape == x.shape else self.add(op.Reshape(sizes), x)

    def finish(self, results: list[Node]) -> Graph:
        """The graph of what these results need."""
        ends = [self.floats(result) for result in results]
        needed = set(ends)
        for node in reversed(self._nodes):
            if node in needed:
                needed.update(node.inputs)
        nodes = [node for node in self._nodes if node in needed]
        refusals = [(x.origin, x.operation.reason) for x in nodes if isinstance(x.operation, _Refused)]
        if refusals or not ends:
            raise UnsupportedError(spell_refusals(refusals) or "a network without output")
        outputs = list(map(Port, numbered("output", len(ends)), ends))
        return Graph(self._inputs, nodes, outputs, _share_weights(nodes))

    def _append(
        self, operation: op.Operation, inputs: Iterable[Node], shape: Dims, is_integer: bool = False
    ) -> Node:
        if len(self._nodes) == MAX_NODES:
            raise LimitError(f"the network would have more than {MAX_NODES:,} operations")
        self._tensors.update(identity(parts[0]) for parts in tensors_of(operation).values())
        self._nodes.append(Node(operation, tuple(inputs), shape, self.origin, is_integer))
        return self._nodes[-1]

    def _shortcut(self, operation: op.Operation, inputs: list[Node]) -> Node | None:
        """Layers wrap themselves in moves, such as a batch axis for one image. Those of neighbours cancel."""
        x = inputs[0]
        match operation, x.operation:
            case op.Concat(), _ if len(inputs) == 1:
                return x
            case op.Reshape(sizes), _ if None not in sizes and len(inputs) > 1:
                return self.add(operation, x)
            case op.Transpose(order), _ if order == tuple(range(x.rank)):
                return x
            case op.Transpose(order), op.Transpose(earlier):
                return self.add(op.Transpose(tuple(earlier[axis] for axis in order)), x.inputs[0])
            case op.Unsqueeze(axis), op.Squeeze(earlier) if axis == earlier:
                return x.inputs[0]
            case op.Reshape(sizes), op.Reshape() | op.Squeeze() | op.Unsqueeze() if None not in sizes:
                return self.reshape(x.inputs[0], operation.shape(x.shape))
            case op.Function() | op.Dropout(spatial_rank=0), op.Squeeze() | op.Transpose():
                return self.add(x.operation, self.add(operation, x.inputs[0]))
        return None


def numbered(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem}{number}" for number in range(1, count + 1)]


def _share_weights(nodes: list[Node]) -> list[Weight]:
    """Give each node its weights. One that is shared is named after its first use."""
    weights: dict[Hashable, Weight] = {}
    names = Names()
    for node in nodes:
        for key, parts in tensors_of(node.operation).items():
            shared = tuple(map(identity, parts))
            if shared not in weights:
                weights[shared] = Weight(names.fresh(joined(node.origin.path, key)), parts)
            node.weights[key] = weights[shared]
    return list(weights.values())
