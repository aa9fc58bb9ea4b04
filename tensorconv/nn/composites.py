"""Layers that several systems have and no operation is, written with the operations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from tensorconv.core.tensors.tensor import Tensor
from tensorconv.nn import operations as op
from tensorconv.nn.graph import Builder, Node
from tensorconv.nn.shapes import UnsupportedError, known, require, spell_all

# What each of the last axes gains before and after. A negative gain crops.
Margins: TypeAlias = Sequence[tuple[int, int]]

ADD, SUB, MUL, DIV = op.Arithmetic("Add"), op.Arithmetic("Sub"), op.Arithmetic("Mul"), op.Arithmetic("Div")
_LOWEST = float(np.finfo(np.float32).min)


def halved(totals: Sequence[int]) -> list[tuple[int, int]]:
    """Margins that add up to these, with the odd one at the end."""
    return [(total // 2, total - total // 2) for total in totals]


def cropped(graph: Builder, x: Node, margins: Margins) -> Node:
    """Only the negative margins count."""
    for axis, (before, after) in enumerate(margins, x.rank - len(margins)):
        if min(before, after) < 0:
            x = graph.add(op.Slice(axis, max(-before, 0), min(after, 0) or None), x)
    return x


def padded(graph: Builder, x: Node, margins: Margins, value: float = 0.0) -> Node:
    gains = [(0, 0)] * (x.rank - len(margins)) + [
        (max(before, 0), max(after, 0)) for before, after in margins
    ]
    if any(map(any, gains)):
        x = graph.add(op.Pad(tuple(gains), value=value), x)
    return cropped(graph, x, margins)


def convolved(graph: Builder, x: Node, layer: op.Convolution, margins: Margins) -> Node:
    """With other padding before than after. That of a transposed convolution crops its output."""
    layer = replace(layer, padding=tuple(map(min, margins)))
    rest = _beyond(margins, layer.padding)
    if layer.output_padding:
        return cropped(graph, graph.add(layer, x), [(-before, -after) for before, after in rest])
    return graph.add(layer, padded(graph, x, rest))


def pooled(graph: Builder, x: Node, pool: op.Pool, margins: Margins) -> Node:
    """With other padding before than after, or with more than half a window."""
    if any(max(margin) >= size for margin, size in zip(margins, pool.kernel, strict=True)):
        raise UnsupportedError("its padding is as large as its window")
    even = tuple(min(*margin, size // 2) for margin, size in zip(margins, pool.kernel, strict=True))
    pool, rest = replace(pool, padding=even), _beyond(margins, even)
    if pool.kind == "max" or pool.counts_padding or not any(map(any, rest)):
        return graph.add(pool, padded(graph, x, rest, _LOWEST if pool.kind == "max" else 0.0))
    counting, ones = replace(pool, counts_padding=True), graph.add(op.Function("One"), x)
    return graph.add(DIV, pooled(graph, x, counting, margins), pooled(graph, ones, counting, margins))


def _beyond(margins: Margins, padding: Sequence[int]) -> Margins:
    return [(before - even, after - even) for (before, after), even in zip(margins, padding, strict=True)]


def response_normalised(graph: Builder, x: Node, norm: op.ResponseNorm) -> Node:
    """A window of even size, which runtimes refuse or place differently, has its odd channel at the end."""
    if norm.size % 2:
        return graph.add(norm, x)
    squares = graph.add(op.Unsqueeze(1), graph.add(op.Function("Power", (2,)), x))
    pool = op.Pool("average", (norm.size, 1, 1), (1, 1, 1), (0, 0, 0))
    margins = [(norm.size // 2 - 1, norm.size // 2), (0, 0), (0, 0)]
    means = graph.add(op.Squeeze(1), pooled(graph, squares, pool, margins))
    base = graph.add(ADD, graph.add(MUL, means, norm.alpha), norm.k)
    return graph.add(DIV, x, graph.add(op.Function("Power", (norm.beta,)), base))


def at_most_zero(graph: Builder, x: Node) -> Node:
    """1 where that holds, and 0 elsewhere."""
    marked = graph.add(op.Function("Threshold", (0, -1)), x)
    return graph.add(op.Function("ReLU"), graph.add(MUL, marked, -1.0))


def unpooled(graph: Builder, x: Node, source: Node, pool: op.Pool) -> Node:
    """Zeros like `source`, with each value of `x` where its window of `source` first has its maximum, row by row."""
    if pool.kernel != pool.stride:
        raise UnsupportedError("the stride of its pooling is not the size of the window")
    require(
        source.rank == 4 and x.shape == pool.shape(source.shape), f"it cannot unpool {spell_all([x.shape])}"
    )
    channels, rows, columns = map(known, x.shape[1:])
    height, width = pool.kernel
    axes = zip((rows * height, columns * width), source.shape[2:], pool.padding, strict=True)
    margins = [(before, covered - known(size) - before) for covered, size, before in axes]

    def is_maximum(windows: Node) -> Node:
        highest = graph.add(op.Reduce("Max", (2, 4), keeps_axes=True), windows)
        return at_most_zero(graph, graph.add(SUB, highest, windows))

    whole = padded(graph, source, margins, _LOWEST)
    maxima = is_maximum(graph.reshape(whole, (x.shape[0], channels * rows, height, columns, width)))
    ranks = graph.constant(Tensor.of(np.arange(height * width, 0.0, -1).reshape(height, 1, width)), "order")
    values = graph.reshape(x, (x.shape[0], channels * rows, 1, columns, 1))
    placed = graph.add(MUL, is_maximum(graph.add(MUL, maxima, ranks)), values)
    return padded(graph, graph.reshape(placed, whole.shape), [(-before, -after) for before, after in margins])
