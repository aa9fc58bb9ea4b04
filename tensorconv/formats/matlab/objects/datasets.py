"""The storage of a Simulink `Dataset` in a file, which has each timeseries as a plain struct: a leaf.

A leaf has `Time`, `Data` and `SignalAttributes`. The file has the time as the last axis of `Data`. MATLAB shows it as
the first if each sample is a vector, and so do we.
"""

from collections.abc import Callable

from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import UNSET, Node, Record, is_struct_array, items_of, rewritten, struct_array
from tensorconv.formats.matlab.objects.values import Properties

STORAGE_CLASS = "Simulink.SimulationData.Storage.MatFileDatasetStorage"
_MARKS = {"ElementType", "SignalAttributes"}


def is_leaf(fields: Properties) -> bool:
    return fields.keys() >= _MARKS


def attributes_of(leaf: Properties) -> Properties:
    attributes = leaf["SignalAttributes"]
    return attributes.fields if isinstance(attributes, Record) else {}


def is_of_vectors(leaf: Properties) -> bool:
    dimensions = attributes_of(leaf).get("Dimension")
    return isinstance(dimensions, Tensor) and dimensions.size == 1


def with_leaves(root: Node, change: Callable[[Properties], Properties]) -> Node:
    def visit(_: str, node: Node) -> Node:
        if isinstance(node, Record) and is_leaf(node.fields):
            return Record(change(node.fields), node.traits)
        if not (is_struct_array(node) and node.size and is_leaf(node.columns)):
            return node
        leaves = [change(leaf.fields) for leaf in items_of(node) if isinstance(leaf, Record)]
        names = dict.fromkeys(name for leaf in leaves for name in leaf)
        fields = {name: [leaf.get(name, UNSET) for leaf in leaves] for name in names}
        return struct_array({**fields}, node.shape, node.traits)

    return rewritten("", root, visit)


def turned(properties: Properties) -> Properties:
    """The properties of a storage as they are shown, from those that are stored, and the reverse."""

    def turn(leaf: Properties) -> Properties:
        values = leaf.get("Data")
        if isinstance(values, Tensor) and values.ndim == 2 and is_of_vectors(leaf):
            return leaf | {"Data": values.rearranged(Tensor.reversed)}
        return leaf

    return {name: with_leaves(value, turn) for name, value in properties.items()}
