"""Finding the Torch7 models in a tree, their submodules, and which of their tensors are learnt."""

from collections.abc import Collection, Iterator

from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import Column, Node, Record, Sequence, children, stored_nodes

SYSTEM = "Torch7"
PARAMETERS = frozenset(("weight", "bias", "running_mean", "running_var", "running_std"))

_PACKAGES = ("nn.", "cudnn.", "cunn.", "inn.", "fbnn.", "fbcunn.", "w2nn.", "unsup.", "nnx.")
# Tensors that define a layer under other names, even if it was saved without their gradients.
_OTHER_PARAMETERS = {
    "nn.WeightNorm": ("v", "g"),
    "nn.LinearWeightNorm": ("v", "g"),
    "nn.WeightedEuclidean": ("diagCov",),
    "nn.SeqLSTMP": ("weightO",),
    "nn.SpatialConvolutionMap": ("connTable",),
    "nn.SpatialFullConvolutionMap": ("connTable",),
}


def is_module(node: Node | None) -> bool:
    cls = node.traits.cls if node else None
    if not isinstance(node, Record) or not cls or cls.system != SYSTEM or cls.builtin:
        return False
    return not cls.name.endswith("Criterion") and (
        cls.name.startswith(_PACKAGES)
        or any(key in node.fields for key in ("modules", "output", "weight", "_type"))
        or cls.name == "OneHot"  # char-rnn's, which may have been stripped of all but its size
    )


def is_parameter(key: str, siblings: Collection[str], class_name: str = "") -> bool:
    """Whether a module's field is a parameter or a running statistic, and not a gradient or cache."""
    if key in PARAMETERS or key in _OTHER_PARAMETERS.get(class_name, ()):
        return True
    gradients = (f"grad{key[:1].upper()}{key[1:]}", f"grad_{key}")
    return key.lower() not in ("input", "output") and any(name in siblings for name in gradients)


def parameters_of(module: Record) -> dict[str, Tensor]:
    return {
        key: node
        for key, node in module.fields.items()
        if isinstance(node, Tensor) and node.size and is_parameter(key, module.fields, module.class_name)
    }


def submodules(module: Record) -> list[tuple[str, Record]]:
    """The modules directly inside one, by their path from it. Shortcuts and cached clones are left out."""
    listed = module.fields.get("modules")
    # A container's other fields that hold modules, such as `module`, repeat those in the list.
    if isinstance(listed, Sequence):
        return list(_outermost(Record({"modules": listed}), ""))
    return own_modules(module)


def own_modules(module: Record) -> list[tuple[str, Record]]:
    """The modules in any field, but for clones, and for shortcuts to one that is in a list of `modules`."""
    found = [(path, inner) for path, inner in _outermost(module, "") if not is_cache(path.partition(".")[0])]
    if all(path.startswith("modules.") or inner.traits.identity is None for path, inner in found):
        return found
    listed, pending, seen = set[object](), list(found), set[int]()
    while pending:
        path, inner = pending.pop()
        if path.startswith("modules.") and inner.traits.identity is not None:
            listed.add(inner.traits.identity)
        if id(inner) not in seen:
            seen.add(id(inner))
            pending += _outermost(inner, "")
    return [
        (path, inner)
        for path, inner in found
        if path.startswith("modules.") or inner.traits.identity not in listed
    ]


def is_cache(key: str) -> bool:
    """Recurrent modules keep a clone of themselves for each step in time, as in `sharedClones`."""
    return key.lower().endswith("clones")


def find_modules(root: Node) -> list[tuple[str, Record]]:
    """The modules that are inside no other, by dotted name."""
    if isinstance(root, Record) and is_module(root):
        return [("", root)]
    return list(_outermost(root, "")) if isinstance(root, Record | Sequence) else []


def _outermost(container: Record | Sequence, prefix: str) -> Iterator[tuple[str, Record]]:
    if isinstance(container.items, Column) and not any(node.traits.cls for node in stored_nodes(container)):
        return
    for key, child in children(container):
        if isinstance(child, Record) and is_module(child):
            yield prefix + key, child
        elif isinstance(child, Record | Sequence):
            yield from _outermost(child, f"{prefix}{key}.")
