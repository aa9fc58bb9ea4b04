"""--dtype on a Torch7 model, which then runs as it would after `model:float()` or `model:double()`."""

from dataclasses import replace

from tensorconv.core.tensors.casting import Tolerance
from tensorconv.core.tensors.sharing import cast_shared
from tensorconv.core.tensors.storage import DType
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import Node, Record, Scalar, Text, rewritten, stored_nodes
from tensorconv.nn.torch7.elements import TYPE_NAMES
from tensorconv.nn.torch7.parameters import is_module, parameters_of


def retyped(path: str, model: Record, dtype: DType, tolerance: Tolerance) -> Node:
    """Only parameters are checked. Gradients and other buffers hold whatever was in memory."""
    modules = [node for node in stored_nodes(model) if isinstance(node, Record) and is_module(node)]
    learnt = {tensor.storage for module in modules for tensor in parameters_of(module).values()}
    exempt = {node for module in modules for node in _exempt(module) if isinstance(node, Tensor)}

    def change(name: str, node: Node) -> Node:
        if (
            isinstance(node, Tensor)
            and _follows_the_model(node)
            and node not in exempt
            and node.dtype != dtype
        ):
            allowed = tolerance if node.storage in learnt else Tolerance.LOSSY
            converted = cast_shared(node, dtype, allowed, name, "add --lossy to round and saturate")
            return replace(node, storage=converted.storage)
        if (
            isinstance(node, Record)
            and "_type" in node.fields
            and dtype in TYPE_NAMES
            and not _keeps_type(node)
        ):
            return Record(node.fields | {"_type": Text((f"torch.{TYPE_NAMES[dtype]}Tensor",))}, node.traits)
        return node

    return rewritten(path, model, change)


def _follows_the_model(tensor: Tensor) -> bool:
    """Sizes are bare storages, which have a class. Indices and masks would be converted back before use."""
    cls = tensor.traits.cls
    return tensor.dtype.kind in "fc" and not (cls and cls.name == "torch.Storage")


def _keeps_type(module: Record) -> bool:
    return module.class_name == "nn.DontCast" or _is_set(module, "dontCast")


def _exempt(module: Record) -> list[Node]:
    if not _keeps_type(module):
        return []
    cast_anyway = [
        key for key, flag in (("output", "castout"), ("gradInput", "castin")) if _is_set(module, flag)
    ]
    return list(
        stored_nodes(Record({key: node for key, node in module.fields.items() if key not in cast_anyway}))
    )


def _is_set(module: Record, flag: str) -> bool:
    found = module.fields.get(flag)
    return isinstance(found, Scalar) and found.value is not False
