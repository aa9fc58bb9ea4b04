"""Choosing the items to work on, with --var and --weights, and naming them with --name."""

import re
from collections.abc import Callable
from collections.abc import Sequence as Listed
from fnmatch import translate

from tensorconv.core.errors import TensorconvError, listing, suggestion
from tensorconv.core.tensor import Tensor
from tensorconv.core.tree import (
    Node,
    Record,
    Sequence,
    children,
    leaves,
    variables,
    walk,
    with_children,
)
from tensorconv.nn.parameters import is_parameter
from tensorconv.ops.options import Options, patterns


def select(root: Node, options: Options) -> Node:
    """What is chosen keeps its full dotted name, unless --name gives another."""
    chosen = matching(root, patterns(options)) if patterns(options) else None
    if chosen is not None and isinstance(root, Record | Sequence):
        kept = {(path, id(node)) for path, node in chosen}
        root = _pruned(root, "", lambda path, node, _: (path, id(node)) in kept) or Record({})
    if options.get("weights"):
        weights = _pruned(root, "", _is_weight) if isinstance(root, Record | Sequence) else None
        if not weights:
            raise TensorconvError("--weights found no parameters of a model")
        root = weights
    if name := options.get("name"):
        found = list(leaves(root).values())
        if len(found) == 1:
            return Record({name: found[0]})
        return Record(
            {name: chosen[0][1] if chosen and len(chosen) == 1 and not options.get("weights") else root}
        )
    return root


def matching(root: Node, globs: Listed[str]) -> list[tuple[str, Node]]:
    """The items that the patterns name."""
    nodes = list(walk(root))
    found: dict[int, tuple[str, Node]] = {}
    for glob in globs:
        hits = named_by(glob, nodes)
        if not hits:
            hint = suggestion(glob, (path for path, _ in nodes[:10_000]))
            raise TensorconvError(
                f"nothing is named '{glob}'{hint or f'; it has {listing(variables(root))}'}"
            )
        found |= {index: nodes[index] for index in hits}
    return [found[index] for index in sorted(found)]


def named_by(glob: str, nodes: list[tuple[str, Node]]) -> list[int]:
    """The positions of the nodes that match. A name is taken literally if there is an item of that name."""
    matches = re.compile(translate(glob)).match
    exact = [index for index, (path, _) in enumerate(nodes) if path == glob]
    return exact or [index for index, (path, _) in enumerate(nodes) if matches(path)]


def _is_weight(path: str, node: Node, parent: Node) -> bool:
    return isinstance(node, Tensor) and is_parameter(path.rpartition(".")[2], node, parent)


def _pruned(node: Record | Sequence, prefix: str, keeps: Callable[[str, Node, Node], bool]) -> Node | None:
    kept: dict[str, Node | None] = {}
    for key, child in children(node):
        if keeps(prefix + key, child, node):
            kept[key] = child
        elif isinstance(child, Record | Sequence) and (rest := _pruned(child, f"{prefix}{key}.", keeps)):
            kept[key] = rest
    if not kept:
        return None
    # An object with fields missing is no longer of its class.
    return with_children(Record({}) if isinstance(node, Record) else node, kept)


def only_match(root: Node, glob: str) -> tuple[str, Node]:
    """The one item that `glob` names, not counting those inside it."""
    first, *others = matching(root, [glob])
    found = [first, *(match for match in others if not match[0].startswith(f"{first[0]}."))]
    if len(found) > 1:
        raise TensorconvError(f"'{glob}' names several items: {listing(path for path, _ in found)}")
    return found[0]
