"""Showing a shared table in each of its places. A `Link` stays only where a cycle closes."""

from collections.abc import Hashable, Mapping

from tensorconv.core.errors import LimitError
from tensorconv.core.limits import Extent, TreeBudget
from tensorconv.core.nodes.tree import Link, Node, Record, Sequence, Stack
from tensorconv.core.nodes.walking import rebuilt
from tensorconv.core.tensors.tensor import Tensor


def unfolded(root: Node, shared: Mapping[Hashable, Node], notes: list[str]) -> Node:
    if all(isinstance(item, Tensor) for item in shared.values()):
        return root
    try:
        return _Unfolder(shared).node(root)
    except LimitError:
        notes.append(
            "its tables refer to each other along too many paths, so each is shown in one place only"
        )
        return root


class _Unfolder:
    def __init__(self, shared: Mapping[Hashable, Node]) -> None:
        self._shared = shared
        self._budget = TreeBudget()
        self._ancestors: set[Hashable] = set()
        self._seen: set[int] = set()
        # Those without a cycle, which are the same everywhere.
        self._finished: dict[Hashable, tuple[Node, Extent]] = {}
        self._cycles = self._depth = 0

    def node(self, node: Node) -> Node:
        if (identity := node.traits.identity) is None:
            return self._contents(node)
        if identity in self._ancestors:
            self._cycles += 1
            return node if isinstance(node, Link) else Link(node.traits._replace(cls=None, native=None))
        if identity in self._finished:
            result, extent = self._finished[identity]
            self._budget.spend(self._depth + extent.height, extent.items, repeated=True)
            return result
        cycles, measured = self._cycles, self._budget.measure(self._depth)
        self._ancestors.add(identity)
        result = self._contents(self._shared[identity])
        self._ancestors.remove(identity)
        extent = measured()
        if self._cycles == cycles:
            self._finished[identity] = result, extent
        return result

    def _contents(self, node: Node) -> Node:
        if not isinstance(node, Record | Sequence) or isinstance(getattr(node, "items", None), Stack):
            return node
        count = len(node.fields if isinstance(node, Record) else node.items)
        self._budget.spend(self._depth, count, repeated=id(node) in self._seen)
        self._seen.add(id(node))
        self._depth += 1
        result = rebuilt("", node, lambda _, child: self.node(child))
        self._depth -= 1
        return result
