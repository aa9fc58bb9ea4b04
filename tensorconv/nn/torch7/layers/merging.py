"""Layers from a table of tensors to one tensor."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Literal

from tensorconv.nn import operations as op
from tensorconv.nn.composites import DIV, halved, padded
from tensorconv.nn.graph import Builder, Node
from tensorconv.nn.shapes import Axis, known, product, repeats_to, require, spell_all
from tensorconv.nn.torch7.layers.base import Merge
from tensorconv.nn.torch7.layers.reshaping import LAST_TWO_SWAPPED


@dataclass(frozen=True)
class Combine(Merge):
    """Element-wise. Torch7 asks only for equal counts, and keeps the first shape."""

    kind: Literal["Add", "Sub", "Mul", "Div", "Max", "Min", "Mean"]
    broadcasts: bool = False  # whether later inputs are instead repeated along their axes of length 1

    def lower(self, graph: Builder, xs: list[Node]) -> Node:
        first, shapes = xs[0], [x.shape for x in xs]
        if self.broadcasts:
            fit = all(repeats_to(shape, first.shape) for shape in shapes)
        else:
            fit = len({(shape.count(None), product(filter(None, shape))) for shape in shapes}) == 1
        require(fit, f"it cannot combine {spell_all(shapes)}")
        if not self.broadcasts:
            xs = [x if x.shape == first.shape else graph.add(op.Reshape(first.shape), x, first) for x in xs]
        if self.kind == "Mean":
            return graph.add(DIV, Combine("Add").lower(graph, xs), float(len(xs)))
        return reduce(partial(graph.add, op.Arithmetic(self.kind)), xs)


@dataclass(frozen=True)
class Join(Merge):
    axis: Axis
    centres: bool = False  # whether smaller inputs are padded with zeros all round

    def lower(self, graph: Builder, xs: list[Node]) -> Node:
        axis = self.axis.of(xs[0].rank)
        if self.centres and all(x.rank == xs[0].rank for x in xs):
            columns = enumerate(zip(*(x.shape for x in xs), strict=True))
            widest = {at: max(map(known, sizes)) for at, sizes in columns if at not in (0, axis)}
            xs = [_centred(graph, x, widest) for x in xs]
        return graph.add(op.Concat(axis), *xs)


def _centred(graph: Builder, x: Node, sizes: dict[int, int]) -> Node:
    gaps = [sizes[axis] - known(size) if axis in sizes else 0 for axis, size in enumerate(x.shape)]
    return padded(graph, x, halved(gaps))


@dataclass(frozen=True)
class Product(Merge):
    """Of two matrices or of a matrix and a vector, or of each pair in two batches."""

    transposes: tuple[bool, bool]
    takes_vector: bool = False

    def lower(self, graph: Builder, xs: list[Node]) -> Node:
        fit = len(xs) == 2 and xs[0].rank in (2, 3) and xs[1].rank == xs[0].rank - self.takes_vector
        require(fit, f"it cannot multiply {spell_all(x.shape for x in xs)}")
        pairs = zip(xs, self.transposes, strict=True)
        a, b = (LAST_TWO_SWAPPED.lower(graph, x) if transposed else x for x, transposed in pairs)
        if not self.takes_vector:
            return graph.add(op.MatMul(), a, b)
        return graph.add(op.Squeeze(b.rank), graph.add(op.MatMul(), a, graph.add(op.Unsqueeze(b.rank), b)))
