"""Walking a graph to make a tree. References can lead to an item again, and 19 kB can so hold 2^40 items."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from tensorconv.core.limits import Extent, TreeBudget
from tensorconv.core.tree import Node


class Built(NamedTuple):
    node: Node
    extent: Extent


class Visits(TreeBudget):
    """Items go by any key, such as an address. Each is built once, and counted in every place."""

    def __init__(self, file_size: int | None = None) -> None:
        super().__init__(file_size)
        self.finished: dict[Hashable, Built] = {}
        self.identities = defaultdict[Hashable, Hashable](object)  # which no other file's items have
        self._open: dict[Hashable, Callable[[], Extent]] = {}

    def is_ancestor(self, key: Hashable) -> bool:
        return key in self._open

    def enter(self, key: Hashable, depth: int) -> None:
        self._open[key] = self.measure(depth)

    def leave(self, key: Hashable, node: Node | None) -> None:
        """`node` is None if it cannot stand in another place."""
        extent = self._open.pop(key)()
        if node is not None:
            self.finished[key] = Built(node, extent)

    def again(self, key: Hashable, depth: int, *, repeated: bool = True) -> Node:
        node, (items, height, text_bytes) = self.finished[key]
        self.spend(depth + height, items, text_bytes=text_bytes, repeated=repeated)
        return node


class NestedVisits(Visits):
    """For a walk that enters every item, and so knows how deep it is."""

    def count(self, items: int = 1, height: int = 0, *, text_bytes: int = 0, repeated: bool = False) -> None:
        self.spend(len(self._open) + height, items, text_bytes=text_bytes, repeated=repeated)

    def descend(self, key: Hashable) -> None:
        """Enter an item, one level below the one in hand."""
        self.count(0)
        self.enter(key, len(self._open))

    def repeat(self, key: Hashable) -> Node:
        """A finished item, counted once more in this place."""
        self.count(repeated=True)
        return self.again(key, len(self._open))
