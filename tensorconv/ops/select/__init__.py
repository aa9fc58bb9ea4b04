"""Choosing the items to work on, with --var and --weights, and naming them with --name."""

from itertools import islice

from tensorconv.core.errors import TensorconvError
from tensorconv.core.nodes.columns import named_columns
from tensorconv.core.nodes.links import with_links_resolved
from tensorconv.core.nodes.tree import Node, Record, Records, Sequence
from tensorconv.core.nodes.walking import children
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.wording import listing
from tensorconv.nn.weights import weight_paths, with_state_dicts
from tensorconv.ops.options import Options, patterns
from tensorconv.ops.select.matching import matching, may_select, named_by, search
from tensorconv.ops.select.pruning import Columns, pruned

__all__ = ["may_select", "named_by", "only_match", "select"]


def select(root: Node, options: Options, *, as_table: bool = False) -> Node:
    """What is chosen keeps its full dotted name, unless --name gives another."""
    globs = patterns(options)
    if (
        isinstance(root, Tensor)
        and root.traits.column_names
        and not all(named_by(glob, root) for glob in globs)
    ):
        root = named_columns(root)
    if chosen := matching(root, globs):
        root = pruned(
            root,
            chosen,
            Columns.TABLE if options.get("table") else Columns.ROWS if as_table else Columns.ARRAYS,
        )
    if options.get("weights"):
        root = with_state_dicts(root)
        weights = weight_paths(root)
        chosen = list(search(root, weights.__contains__, lambda _: True, fields=False))
        if not chosen:
            raise TensorconvError("--weights found no parameters of a model")
        root = pruned(root, chosen, Columns.ARRAYS)
    if name := options.get("name"):
        only = chosen[0].node if len(chosen) == 1 else root
        return Record({name: _lone_item(root) or (with_links_resolved(only, root) if chosen else root)})
    return root


def _lone_item(node: Node) -> Node | None:
    """The one array or table that a tree holds, if it holds nothing else."""
    while isinstance(node, Record | Sequence | Records):
        inside = list(islice(children(node), 2))
        if len(inside) != 1:
            return None
        node = inside[0][1]
    return node


def only_match(root: Node, glob: str) -> tuple[str, Node]:
    """The one item that `glob` names."""
    found = matching(root, [glob])
    if len(found) > 1:
        raise TensorconvError(f"'{glob}' names several items: {listing(match.path for match in found)}")
    return found[0].path, with_links_resolved(found[0].node, root)
