"""Choosing the items to work on, with --var, --weights and --tied-once, and naming them with --name."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from tensorconv.core.errors import TensorconvError
from tensorconv.core.tensors.narrow import bits_of
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    Node,
    Record,
    Sequence,
    children,
    is_numbered,
    named_columns,
    rebuilt,
    stored_nodes,
    variables,
    with_links_resolved,
)
from tensorconv.core.wording import listing
from tensorconv.nn.models import why_none
from tensorconv.nn.weights import lone_state, weight_paths, with_state_dicts
from tensorconv.ops.options import Options, gathers, patterns
from tensorconv.ops.select.inner_fields import as_listed, with_struct_columns
from tensorconv.ops.select.long_lists import chosen_in_bulk
from tensorconv.ops.select.matching import matching, may_select, named_by, search, unknown_name
from tensorconv.ops.select.pruning import ChosenFields, pruned
from tensorconv.registry.holds import Holds, Keeps, Layout

__all__ = ["may_select", "named_by", "only_match", "select", "unknown_name"]


def select(root: Node, options: Options, into: Holds | None = None, matched: set[str] | None = None) -> Node:
    """What is chosen keeps its full dotted name, unless --name gives another.

    If the patterns that match are collected in `matched`, the others are no fault.
    """
    globs = patterns(options)
    if (
        isinstance(root, Tensor)
        and root.traits.column_names
        and not all(named_by(glob, root) for glob in globs)
    ):
        root = named_columns(root)
    if any("." in glob for glob in globs):
        root, globs = with_struct_columns(root, globs)
    form = ChosenFields.TABLE if options.get("table") else _form_for(into)
    lists, others = ([], globs) if options.get("name") else chosen_in_bulk(root, globs, form)
    chosen = lists + matching(root, others, matched)
    if matched is not None:
        matched.update(set(globs) - set(others))
        matched.update([given for given, own in zip(patterns(options), globs, strict=True) if own in matched])
    elif gathers(options) and any(step.is_field for match in chosen for step in match.steps):
        form = ChosenFields.RECORDS  # which take the place of the inputs
    if globs and not chosen:
        return Record({})
    is_one_item = into and into.layout.is_one_item and not options.get("explode")
    if chosen:
        root = (is_one_item and as_listed(root, globs, chosen)) or pruned(root, chosen, form)
    if options.get("weights"):
        root = with_state_dicts(root)
        weights = weight_paths(root)
        chosen = list(search(root, weights.__contains__, lambda _: True, fields=False))
        if not chosen:
            raise TensorconvError(f"--weights found no parameters of a model; {why_none(root)}")
        keys, root = lone_state(root, weights), pruned(root, chosen, ChosenFields.ARRAYS)
        for key in keys:
            root = variables(root)[key]
    if options.get("tied_once"):
        root = _without_repeats(root)
    if name := options.get("name"):
        only = with_links_resolved(chosen[0].node, root) if len(chosen) == 1 else root
        return Record({name: _lone_item(root) or only})
    return root


def _form_for(holds: Holds | None) -> ChosenFields:
    if not holds or holds.layout is not Layout.TABLE:
        return ChosenFields.ARRAYS
    return ChosenFields.COLUMNS if Keeps.COLUMN_NAMES in holds.keeps else ChosenFields.ROWS


def _without_repeats(root: Node) -> Node:
    """An array that has several names keeps the first, which is the one that Hugging Face's models look for."""

    def places(node: Node) -> Iterator[object]:
        tensors = (part for part in stored_nodes(node) if isinstance(part, Tensor) and part.size)
        return ((bits_of(tensor).storage, tensor.view) for tensor in tensors)

    tied, seen = {place for place, count in Counter(places(root)).items() if count > 1}, set[object]()

    def visit(path: str, node: Node) -> Node | None:
        if tied.isdisjoint(places(node)):
            return node
        if not isinstance(node, Tensor):
            return rebuilt(path, node, visit) if isinstance(node, Record | Sequence) else node
        (place,) = places(node)
        is_repeat = place in seen
        seen.add(place)
        return None if is_repeat else node

    return visit("", root) or root


def _lone_item(node: Node) -> Node | None:
    """The one array or table that a tree holds, if it holds nothing else: no attribute, and no class around it."""
    while isinstance(node, Record) or is_numbered(node):
        inside = list(islice(children(node), 2))
        if len(inside) != 1 or node.traits.attributes or node.traits.cls:
            return None
        node = inside[0][1]
    return node


def only_match(root: Node, glob: str) -> tuple[str, Node]:
    """The one item that `glob` names."""
    found = matching(root, [glob])
    if len(found) > 1:
        raise TensorconvError(f"'{glob}' names several items: {listing(match.path for match in found)}")
    return found[0].path, with_links_resolved(found[0].node, root)
