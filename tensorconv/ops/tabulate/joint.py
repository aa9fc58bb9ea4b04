"""Vectors of one length, or single values, side by side as a table."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from typing import TypeVar

from tensorconv.core.strings import Strings
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    MISSING,
    UNSET,
    BareKey,
    Dense,
    Node,
    Record,
    Scalar,
    Sequence,
    Table,
    Text,
    Texts,
    as_vector,
    is_empty,
    is_vector,
    shape_of,
    stacked,
)
from tensorconv.ops.tabulate.columns import is_data

Named = TypeVar("Named")
Steps = tuple[str, ...]


def joint_table(found: dict[str, Node], steps: Mapping[str, Steps]) -> tuple[str, Table, list[str]] | None:
    """Vectors of one length as the columns of a table, with the prefix that they share and the names of those used.

    A matrix with a row for each of their elements joins them. Beside single values, strings are columns too, and
    so are the items without a value. Beside bare values, a list is one cell.
    """
    arrays = {
        name: node.dense() if isinstance(node, Sparse) else node
        for name, node in found.items()
        if is_data(node) and not _is_blank(node)
    }
    vectors = _vectors(arrays)
    lengths = {vector.shape[0] for vector in vectors.values()}
    if len(lengths) > 1 or (arrays and not lengths) or all(map(_is_blank, found.values())):
        return None
    rows, columns = max(lengths, default=1), dict[str, Node]()
    is_record = any(isinstance(node, Scalar | Text) for node in found.values())
    for name, node in (found | arrays).items():
        cell = _as_cell(node, takes_lists=is_record) if rows == 1 else None
        if column := cell or _as_column(node, rows, vectors.get(name)):
            columns[name] = column
        elif is_data(node):
            return None
    shared, named = without_shared_steps(columns, steps)
    inside = [step for name in columns for step in steps[name][shared.count(".") + bool(shared) :]]
    # The items of a list would be rows, if anything, and so would single values that numbers name.
    if len(named) < 2 or any(
        isinstance(step, BareKey) or (not arrays and step.isdecimal()) for step in inside
    ):
        return None
    return shared, Table(named, (rows,)), list(columns)


def _vectors(arrays: Mapping[str, Node]) -> dict[str, Dense | Sequence]:
    """Each with one axis. Beside a true vector of one element, 1 x k is a row."""
    has_rows = (1,) in map(shape_of, arrays.values())
    return {
        name: as_vector(node) if isinstance(node, Dense) else replace(node, shape=(len(node.items),))
        for name, node in arrays.items()
        if isinstance(node, Dense | Sequence)
        and is_vector(node.shape)
        and not (has_rows and len(node.shape) > 1 and math.prod(node.shape) != 1)
    }


def _as_cell(node: Node, *, takes_lists: bool) -> Node | None:
    """The column of a table of one row, for an item that has no rows of its own."""
    if isinstance(node, Scalar):
        return stacked([node])
    is_list = isinstance(node, Dense | Sequence) and (node.traits.nested_lists or len(node.shape) == 1)
    return Sequence.of([node]) if _is_blank(node) or (takes_lists and is_list) else None


def _as_column(node: Node, rows: int, vector: Node | None) -> Node | None:
    """Lists in lists stay so, however short they are."""
    if isinstance(node, Text):
        return Texts.of(Strings.of(node.rows)) if len(node.rows) == rows else None
    if not (isinstance(node, Dense) and node.size and node.shape[:1] == (rows,)):
        return vector
    return node if node.traits.nested_lists else vector or (node if len(node.shape) == 2 else None)


def _is_blank(node: Node) -> bool:
    """Whether it is null, `[]` or `{}`."""
    if isinstance(node, Tensor):
        return node.shape == UNSET.shape
    return node is MISSING or (isinstance(node, Record | Sequence) and is_empty(node))


def without_shared_steps(
    named: dict[str, Named], steps: Mapping[str, Steps] | None = None
) -> tuple[str, dict[str, Named]]:
    """The path of the struct that they all lie in, and each under its name in that."""
    levels = zip(*((steps[name] if steps else name.split("."))[:-1] for name in named), strict=False)
    prefix = "".join(f"{keys[0]}." for keys in takewhile(lambda keys: len(set(keys)) == 1, levels))
    return prefix[:-1], {name[len(prefix) :]: item for name, item in named.items()}
