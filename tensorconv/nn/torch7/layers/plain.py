"""Torch7's rules for the operations that stand as layers."""

from tensorconv.core.wording import spell_shape
from tensorconv.nn import operations as op
from tensorconv.nn.composites import ADD, DIV, MUL, SUB
from tensorconv.nn.graph import Builder, Node
from tensorconv.nn.shapes import is_batch, require
from tensorconv.nn.torch7.layers.base import Rule, on_batch
from tensorconv.nn.torch7.layers.masking import MaskedRecurrent


def lowered(layer: op.Operation | Rule, graph: Builder, x: Node) -> Node:
    match layer:
        case Rule():
            return layer.lower(graph, x)
        case op.Function():
            return _function(layer, graph, x)
        case op.Linear():
            is_batch(x.shape, layer.weight.shape[1:])
            return _linear(layer, graph, x)
        case op.BatchNorm():  # Torch7 gives a single sample a batch axis, and leaves it there.
            return graph.add(layer, x if is_batch(x.shape, layer.sample) else graph.add(op.Unsqueeze(0), x))
        case op.Planar():
            return on_batch(graph, layer, x, layer.sample)
        case op.Recurrent():
            require(x.rank == 3, f"it takes a batch of sequences of vectors, not {spell_shape(x.shape)}")
            if isinstance(layer, MaskedRecurrent):
                return layer.lower(graph, x)
        case op.PRelu() if x.rank == 1:
            return on_batch(graph, layer, x, (None,))
    return graph.add(layer, x)


def _function(layer: op.Function, graph: Builder, x: Node) -> Node:
    """The rarer functions are written with the common ones."""
    add = graph.add
    match layer.name, layer.arguments:
        case "Square", _:
            return add(op.Function("Power", (2,)), x)
        case "TanhShrink", _:
            return add(SUB, x, add(op.Function("Tanh"), x))
        case "SoftShrink", (limit,):
            return add(SUB, x, add(op.Function("HardTanh", (-limit, limit)), x))
        case "HardShrink", (limit,):
            above = op.Function("Threshold", (limit, 0))
            return add(SUB, add(above, x), add(above, add(MUL, x, -1.0)))
        case "SoftPlus", (1,):
            return add(op.Function("SoftPlus"), x)
        case "SoftPlus", (beta,):
            return add(DIV, add(op.Function("SoftPlus"), add(MUL, x, beta)), beta)
    return add(layer, x)


def _linear(layer: op.Linear, graph: Builder, x: Node) -> Node:
    """A decoder's weight is often the transpose of its encoder's, and is then to stay one weight."""
    transposed = layer.weight.reversed()
    if graph.holds(layer.weight) or not graph.holds(transposed):
        return graph.add(layer, x)
    product = graph.add(op.MatMul(), x, graph.constant(transposed, "weight"))
    return graph.add(ADD, product, graph.constant(layer.bias, "bias")) if layer.bias else product
