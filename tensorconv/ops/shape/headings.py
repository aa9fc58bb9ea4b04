"""--columns: names for the columns of a matrix, which make a table of it."""

import math
import re
from collections.abc import Sequence as Listed
from typing import NamedTuple

import numpy as np

from tensorconv.core.errors import TensorconvError
from tensorconv.core.names import by_name, distinct
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import Traits
from tensorconv.core.tree import (
    UNNAMED,
    Categories,
    Container,
    Dense,
    Items,
    Nesting,
    Node,
    Record,
    Sequence,
    Table,
    Text,
    as_texts,
    as_vector,
    columns_of,
    each_kind,
    flat_columns,
    is_empty,
    is_table,
    is_vector,
    joined,
    rebuilt,
    shape_of,
    stacked,
    taken,
    uniform,
    with_traits,
)
from tensorconv.core.wording import counted, listing, spell_shape
from tensorconv.ops.losses import Losses
from tensorconv.ops.select import named_by
from tensorconv.ops.shape.fields import as_cells, columns_in, flat, leaves
from tensorconv.ops.tabulate.joint import without_shared_steps


class Heading(NamedTuple):
    names: tuple[str, ...]
    source: str | None  # the item that they are from

    @property
    def width(self) -> int:
        return len(self.names)

    def used_up_in(self, root: Node) -> Node:
        """The tree without the item that gave the names."""

        def visit(path: str, node: Node) -> Node | None:
            if not (isinstance(node, Record) and (self.source or "").startswith(joined(path, ""))):
                return None if path == self.source else node
            rest = rebuilt(path, node, visit)
            return None if is_empty(rest) else rest

        return visit("", root) or root


def heading_in(root: Node, given: str | Listed[str]) -> Heading:
    """From the item of that name, or else from the list itself."""
    if not isinstance(given, str):
        return Heading(tuple(given), None)
    if not (found := named_by(given, root)):
        return Heading(tuple(name.strip() for name in given.split(",")), None)
    node = found[0].node if len(found) == 1 else Sequence.of([match.node for match in found])
    if isinstance(node, Text) and node.is_string:
        return Heading(node.rows, given)
    texts = node.texts() if isinstance(node, Categories) else as_texts(node)
    if not texts or not is_vector(texts.shape):
        raise TensorconvError(
            f"--columns takes a list of texts, and '{given}' is none; or type names with commas"
        )
    # The rows of a character matrix are padded.
    names = [name or "" for name in texts.strings().tolist()]
    return Heading(tuple(name.rstrip(" ") if isinstance(node, Text) else name for name in names), given)


def with_heading(root: Node, heading: Heading, losses: Losses) -> Node:
    """Each matrix that fits becomes a table. A vector is taken for a row only if there is no such matrix."""
    for takes_vectors in (False, True):
        namer = _Namer(heading, losses, takes_vectors=takes_vectors)
        if (result := namer.visit("", root)) and namer.made:
            return _with_vectors_beside(result, namer.made[0], losses) if len(namer.made) == 1 else result
    count, found = len(heading.names), listing(namer.others)
    unknown = f", since no item is named '{heading.names[0]}'" if count == 1 and not heading.source else ""
    raise TensorconvError(
        f"--columns gives {counted(count, 'name')}{unknown}, and no matrix has as many columns or rows"
        + f": {found}" * bool(found)
    )


class _Namer:
    def __init__(self, heading: Heading, losses: Losses, *, takes_vectors: bool) -> None:
        self._names = distinct([name or f"Var{number}" for number, name in enumerate(heading.names, 1)])
        self._losses, self._takes_vectors = losses, takes_vectors
        self.made: list[Table] = []
        self.others: list[str] = []

    def visit(self, path: str, node: Node) -> Node:
        if table := self._of_table(path, node) if columns_in(node) else self._of_matrix(path, _as_grid(node)):
            self.made.append(table)
            return table
        if not isinstance(node, Container) or is_table(node) or is_empty(node) or as_texts(node):
            return node
        return rebuilt(path, node, self.visit)

    def _of_matrix(self, path: str, node: Node) -> Table | None:
        if not isinstance(node, Dense | Sparse | Sequence):
            return None
        self.others += [f"'{path or UNNAMED}' is {spell_shape(node.shape)}"] * (
            not isinstance(node, Sequence)
        )
        count, shape = len(self._names), (1, *node.shape) if len(node.shape) == 1 else node.shape
        if len(shape) != 2 or count not in shape or (1 in shape and not self._takes_vectors):
            return None
        node = as_cells(path, node.dense() if isinstance(node, Sparse) else node, self._losses, "--columns")
        (height, width), columns = shape, list[Node]()
        if isinstance(node, Sequence):
            cuts = (
                slice(at * height, (at + 1) * height) if width == count else slice(at, None, height)
                for at in range(count)
            )
            columns += (stacked(node.items[cut]) for cut in cuts)
        elif isinstance(node, Dense):
            matrix = with_traits(node, Traits(real_nans=node.traits.real_nans)).rearranged(
                lambda tensor: tensor.with_rank(2)
            )
            columns += columns_of(matrix if matrix.shape[1] == count else matrix.rearranged(Tensor.reversed))
        return Table(dict(zip(self._names, columns, strict=True)), (height if width == count else width,))

    def _of_table(self, path: str, node: Node) -> Table | None:
        """Its columns of so many values in each row. If there are several, each keeps its name in front."""
        fields, wide = flat((columns_in(node) or {}).items()), dict[str, list[Items]]()
        for key, items in fields.items():
            parts = [part for _, part in flat_columns(key, uniform(items))]
            self.others += [f"'{joined(path, key)}' has {len(parts):,} columns"] * (len(parts) > 1)
            if len(parts) == len(self._names) > 1:
                wide[key] = parts
        if not wide:
            return None
        as_cells(path, node, self._losses, "--columns")
        pairs: list[tuple[str, Node]] = []
        for key, items in fields.items():
            names = (
                [joined(key if len(wide) > 1 else "", name) for name in self._names] if key in wide else [key]
            )
            pairs += zip(names, map(stacked, wide.get(key, [items])), strict=True)
        return Table(by_name(pairs), (len(next(iter(fields.values()))),))


def _as_grid(node: Node) -> Node:
    """A list of equally long lists is a matrix, whose rows they are."""
    if not (isinstance(node, Sequence) and len(node.shape) == 1 and node.items):
        return node
    if not all(item and len(shape_of(item) or ()) == 1 for item in each_kind(node.items)):
        return node
    nesting, height = Nesting(node.items), len(node.items)
    if not (width := int(nesting.sizes[0])) or np.any(nesting.sizes != width):
        return node
    by_columns = np.arange(height * width).reshape(height, width).ravel("F")
    return Sequence(taken(nesting.rows(nesting.sizes), by_columns), (height, width), node.traits)


def _with_vectors_beside(root: Node, table: Table, losses: Losses) -> Node:
    """If the rest of the tree has something for each row, such as its times, that joins the table."""
    found = leaves(root)
    others = {path: node for path, node in found.items() if node is not table}
    if not 0 < len(others) < len(found) or not all(
        isinstance(node, Dense | Sequence) and _is_column(node, table.size) for node in others.values()
    ):
        return root
    shared, found = without_shared_steps(leaves(as_cells("", root, losses, "--columns")))
    pairs: list[tuple[str, Node]] = []
    for path, node in found.items():
        name = re.sub(r"(\.\d+)+$", "", path)  # `time.1` goes with `trial.1`
        if isinstance(node, Dense | Sequence):
            column = as_vector(node) if isinstance(node, Dense) and is_vector(node.shape) else node
            pairs.append((name, stacked(column.items) if isinstance(column, Sequence) else column))
        else:
            pairs += table.columns.items()
    whole = Table(by_name(pairs), table.shape)
    return Record({shared: whole}) if shared else whole


def _is_column(node: Dense | Sequence, rows: int) -> bool:
    if is_vector(node.shape):
        return math.prod(node.shape) == rows
    return isinstance(node, Dense) and node.shape[0] == rows
