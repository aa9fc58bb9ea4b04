"""The columns that the inputs of --stack and --concat have between them."""

import math
from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    Dense,
    Node,
    Part,
    Record,
    Sequence,
    from_rows,
    is_numbered,
    is_table,
    joined,
    merged,
    named_columns,
    rebuilt,
    shape_of,
    struct_array,
)
from tensorconv.ops.losses import Losses
from tensorconv.ops.options import Options, gathers
from tensorconv.ops.shape.fields import Fields, as_cells, columns_in, flat, leaves
from tensorconv.ops.tabulate.columns import note_grid


@dataclass
class Survey:
    """What the inputs hold so far. An input alone cannot tell what its items are called, nor which are records."""

    tables: set[str] = field(default_factory=set)  # the paths at which an input has records
    lists: set[str] = field(default_factory=set)  # of those, the struct arrays and lists
    others: set[str] = field(default_factory=set)  # those of all other items
    empty: set[str] = field(default_factory=set)  # those of the others that have no element
    columns: dict[str, str] = field(default_factory=dict)  # the name of each in its table, by its path
    needs_paths: bool = False

    def include(self, other: "Survey") -> None:
        self.tables |= other.tables
        self.lists |= other.lists
        self.others |= other.others
        self.empty |= other.empty
        self.columns |= other.columns
        self.needs_paths |= other.needs_paths

    def mistaken_lists(self) -> set[str]:
        """Those that in some input have no record, or just one, which in MATLAB looks like a struct."""
        structs = {
            outer for name in self.tables | self.others for outer in accumulate(name.split(".")[:-1], joined)
        }
        return (self.tables & self.empty) | (self.lists & structs)

    def items_of(self, root: Node, options: Options, losses: Losses, lists: Set[str]) -> dict[str, Node]:
        """Those of one input, by their paths. What lies at the paths of `lists` is records."""
        if isinstance(root, Tensor) and root.traits.column_names:
            root = named_columns(root)
        root = as_cells("", _with_lists("", root, lists) if lists else root, losses, str(gathers(options)))
        found = leaves(Record(root.columns) if is_table(root) and not options.get("concat") else root)
        tables = {path: columns for path, node in found.items() if (columns := columns_in(node))}
        self.lists.update(path for path in tables if is_numbered(found[path]))
        self.tables |= tables.keys()
        self.others |= found.keys() - tables.keys()
        empty = {path for path, node in found.items() if path not in tables and 0 in (shape_of(node) or ())}
        self.empty |= empty
        if not options.get("concat"):
            return found
        self.needs_paths |= len(tables.keys() | (empty & lists)) > 1
        items: dict[str, Node] = {}
        for path, node in found.items():
            if path in tables:
                note_grid(path, node, losses, "--concat")
                items |= self._columns_of(path, flat(tables[path].items()), found)
            elif path not in empty or path not in lists:
                items[path] = node
        return items

    def _columns_of(self, path: str, columns: Fields, found: dict[str, Node]) -> dict[str, Node]:
        shapes = {name: shape_of(node) or () for name, node in found.items() if name != path}
        heights = (len(next(iter(columns.values()))), 1, 0)
        # The refusal of what cannot lie beside the table needs its name.
        self.needs_paths |= not all(
            math.prod(own) in heights or own[0] == heights[0] for own in shapes.values()
        )
        items: dict[str, Node] = {}
        for name, column in columns.items():
            rows = from_rows(column)
            items[own := joined(path, name)] = (
                rows if isinstance(rows, Dense) and len(rows.shape) == 1 else Sequence.of(column)
            )
            self.columns[own] = name
        return items

    def fields(self, parts: dict[str, list[Part]], count: int) -> Fields:
        """The name of each input's only table says nothing, and may differ from input to input, so it is dropped."""
        named = defaultdict[str, list[Part]](list)
        for path, own in parts.items():
            named[self.columns.get(path, path)] += own
        is_short = not (self.needs_paths or any(map(_overlap, named.values())))
        return {name: merged(own, count) for name, own in (named if is_short else parts).items()}


def _overlap(parts: list[Part]) -> bool:
    numbers = np.concatenate([part.numbers() for part in parts])
    return len(np.unique(numbers)) < len(numbers)


def _with_lists(path: str, node: Node, lists: Set[str]) -> Node:
    if not isinstance(node, Record):
        return node
    if path in lists:
        return struct_array({name: [item] for name, item in node.fields.items()}, (1,), node.traits)
    return rebuilt(path, node, lambda name, child: _with_lists(name, child, lists))
