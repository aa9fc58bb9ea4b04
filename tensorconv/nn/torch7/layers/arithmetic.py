"""Layers that compute, and whose axes or operands depend on their input's shape."""

import math
from dataclasses import dataclass
from typing import Literal

from tensorconv.core.tensors.copy import reshaped
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.wording import spell_shape
from tensorconv.nn import operations as op
from tensorconv.nn.composites import ADD, MUL, SUB
from tensorconv.nn.graph import Builder, Node
from tensorconv.nn.shapes import Axis, Dims, ShapeError, is_batch, known, product, repeats_to, require
from tensorconv.nn.torch7.layers.base import Rule


@dataclass(frozen=True)
class Affine(Rule):
    """x * scale + shift. A tensor is repeated along its axes of length 1, or has the elements of a sample."""

    scale: Tensor | float = 1.0
    shift: Tensor | float = 0.0
    dropout: op.Dropout | None = None  # what it does besides in training

    @property
    def is_identity(self) -> bool:
        return (self.scale, self.shift) == (1, 0)

    def lower(self, graph: Builder, x: Node) -> Node:
        if self.dropout:
            is_batch_of_planes = x.rank == self.dropout.spatial_rank + 2
            x = graph.add(self.dropout if is_batch_of_planes else op.Dropout(self.dropout.rate), x)
        if self.scale != 1:
            x = graph.add(MUL, x, graph.constant(_lined_up(self.scale, x.shape), "weight"))
        if self.shift != 0:
            x = graph.add(ADD, x, graph.constant(_lined_up(self.shift, x.shape), "bias"))
        return x


def _lined_up(term: Tensor | float, shape: Dims) -> Tensor | float:
    """Torch7 repeats a term that has the input's rank. Any other must cover a sample or the whole input."""
    if not isinstance(term, Tensor):
        return term
    if term.size == 1:
        return reshaped(term, (1,))
    if term.ndim == len(shape) and term.size != product(shape):
        if repeats_to(term.shape, shape):
            return term
    else:
        for sample in (shape, shape[1:]):
            if term.size == product(sample):
                return reshaped(term, [known(size) for size in sample])
    raise ShapeError(f"its {spell_shape(term.shape)} values do not fit {spell_shape(shape)}")


@dataclass(frozen=True)
class Softmax(Rule):
    log: bool
    whole_sample: bool = False  # over height and width too, as cudnn does

    def lower(self, graph: Builder, x: Node) -> Node:
        require(x.rank <= 4, "it takes at most four axes")
        softmax = op.Softmax(1 - x.rank % 2, self.log)
        if not self.whole_sample or x.rank <= 2:
            return graph.add(softmax, x)
        flat = graph.reshape(x, (*x.shape[: softmax.axis], product(x.shape[softmax.axis :])))
        return graph.add(op.Reshape(x.shape), graph.add(softmax, flat), x)


@dataclass(frozen=True)
class Reduce(Rule):
    kind: Literal["Sum", "Mean", "Max", "Min"]
    axis: Axis
    keeps_axis: bool = False

    def lower(self, graph: Builder, x: Node) -> Node:
        return graph.add(op.Reduce(self.kind, (self.axis.of(x.rank),), self.keeps_axis or x.rank == 1), x)


@dataclass(frozen=True)
class Norm(Rule):
    """(the sum of |x|^p + epsilon) ^ (1/p), over the last axis"""

    p: float
    epsilon: float = 0.0
    keeps_axis: bool = False

    def lower(self, graph: Builder, x: Node) -> Node:
        magnitudes = x if self.p == 2 else graph.add(op.Function("Abs"), x)
        reduce = Reduce("Max" if math.isinf(self.p) else "Sum", Axis(-1), self.keeps_axis)
        is_linear = self.p in (1, math.inf)
        powers = magnitudes if is_linear else graph.add(op.Function("Power", (self.p,)), magnitudes)
        total = Affine(shift=self.epsilon).lower(graph, reduce.lower(graph, powers))
        root = op.Function("Sqrt") if self.p == 2 else op.Function("Power", (1 / self.p,))
        return total if is_linear else graph.add(root, total)


@dataclass(frozen=True)
class Distance(Rule):
    """The Euclidean distance to each row of `weight`, with each difference multiplied by `scale`."""

    weight: Tensor
    scale: Tensor | None = None

    def lower(self, graph: Builder, x: Node) -> Node:
        is_batch(x.shape, self.weight.shape[1:])
        rows = graph.add(op.Unsqueeze(x.rank - 1), x)
        gaps = graph.add(SUB, rows, graph.constant(self.weight, "weight"))
        if self.scale:
            gaps = graph.add(MUL, gaps, graph.constant(self.scale, "diagCov"))
        return Norm(2).lower(graph, gaps)


@dataclass(frozen=True)
class Embedding(Rule):
    """A vector for each index. Indices count from `first`."""

    vectors: op.Lookup | op.OneHot
    sample: Dims  # what it most likely takes after the batch axis
    first: int = 1

    def lower(self, graph: Builder, x: Node) -> Node:
        return graph.add(self.vectors, graph.add(op.Indices(self.first), x))
