"""Comparing two trees, for `diff` and `--verify`.

Both are first restated in what their two formats can hold, by the code that fits a tree for writing. So a
conversion that reports no loss gives no difference, and what a format has no place for is not held against it.
"""

from collections.abc import Iterator
from collections.abc import Sequence as Listed
from typing import NamedTuple

from tensorconv.core.errors import LossError, TensorconvError
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tree import (
    MISSING,
    UNNAMED,
    Dense,
    Node,
    Record,
    Sequence,
    Table,
    Texts,
    Unreadable,
    is_table,
    kind_of,
    stored_nodes,
    variables,
)
from tensorconv.ops.adapt.files import tables_of
from tensorconv.ops.adapt.flattening import flattened
from tensorconv.ops.adapt.layouts import nested
from tensorconv.ops.adapt.traits import stripped
from tensorconv.ops.compare.leniency import with_blank_rows_filled
from tensorconv.ops.compare.nodes import Comparison
from tensorconv.ops.compare.values import Criteria
from tensorconv.ops.losses import Losses
from tensorconv.registry.holds import EVERYTHING, Holds, Keeps, Layout

__all__ = ["Criteria", "Side", "differences"]
# A matrix under a heading can be the other side's table. A null that became NaN would not fit among structs.
_TABLES = Keeps.TABLES | Keeps.COLUMN_NAMES | Keeps.MISSING


class Side(NamedTuple):
    file: str
    root: Node
    holds: Holds
    unseen: Listed[str] = ()  # a line on each part of the file that is not in the tree


def differences(first: Side, second: Side, criteria: Criteria, *, are_alike: bool = False) -> Iterator[str]:
    """A line for each item that differs, is on one side only, or cannot be compared."""
    yield from (f"{line}; that is not compared" for line in (*first.unseen, *second.unseen))
    shared = _shared(first, second, criteria, are_alike=are_alike)
    try:
        (a, a_lacks), (b, b_lacks) = (_restated(side.root, shared) for side in (first, second))
    except LossError:  # A side that cannot be a table differs from one, and its leaves show how.
        shared = shared._replace(layout=Layout.FLAT)
        (a, a_lacks), (b, b_lacks) = (_restated(side.root, shared) for side in (first, second))
    if criteria.arrays_only:
        a, b = (Record({k: v for k, v in variables(side).items() if _is_data(v)}) for side in (a, b))
        a_lacks = b_lacks = {}
        if not (a.fields or b.fields):
            raise TensorconvError("--arrays finds no array in either; leave it out")
    for name, kind in (a_lacks | b_lacks).items():
        if name not in a_lacks or name not in b_lacks:
            yield f"{name}: only in {(first if name in a_lacks else second).file}"
        elif not a_lacks[name] == kind == kind_of(MISSING):
            yield f"{name}: {kind} cannot be compared"
    comparison = Comparison(
        (first.file, second.file), (first.holds, second.holds), shared, criteria, are_alike=are_alike
    )
    is_unnamed = not (isinstance(first.root, Record) and isinstance(second.root, Record))
    yield from comparison.of(*(_with_lone_names_alike(a, b) if is_unnamed else (a, b)))


def _shared(first: Side, second: Side, criteria: Criteria, *, are_alike: bool) -> Holds:
    """What both trees are restated in."""
    sides, either = (first, second), first.holds.keeps | second.holds.keeps
    shared = EVERYTHING if are_alike else first.holds.shared_with(second.holds)
    keeps, layout, attributes = shared.keeps, shared.layout, shared.attributes
    keeps |= Keeps.FRACTIONAL_TIMES  # As ticks, doubles would seem to have a unit.
    if all(any(isinstance(node, Sparse) for node in stored_nodes(side.root)) for side in sides):
        keeps |= Keeps.SPARSE  # A format may read more than it writes.
    own = first.holds.attributes or second.holds.attributes
    if own and not all(side.holds.layout.is_one_item for side in sides):
        keeps, attributes = keeps | either & Keeps.ANY_TEXT, own  # They can be items beside their array.
    if Keeps.TEXT in keeps:
        keeps |= either & Keeps.TEXT_ARRAYS  # which a list of texts can match
        keeps |= Keeps.NUL_TEXT  # which is read from formats that it is not written to
    if criteria.arrays_only:
        plain = keeps & ~Keeps.ATTRIBUTES & ~Keeps.ANY_CLASS
        return shared._replace(keeps=plain, layout=Layout.ONE, attributes=None, classes=())
    if layout is not Layout.NESTED and any(
        side.holds.layout is Layout.TABLE or is_table(side.root) for side in sides
    ):
        layout = Layout.TABLE
    return shared._replace(keeps=keeps, layout=layout, attributes=attributes)


def _restated(root: Node, holds: Holds) -> tuple[Node, dict[str, str]]:
    """Also the items that had to be left out."""
    losses = Losses()
    if holds.layout is Layout.TABLE:
        result = tables_of(root, holds._replace(keeps=holds.keeps | _TABLES), losses, [], may_split=False)
        if isinstance(result, Record) and Keeps.SPELLINGS not in holds.keeps:
            result = Record({name: with_blank_rows_filled(node) for name, node in result.fields.items()})
    elif holds.layout is Layout.NESTED:
        result = nested(root, holds, losses)
    else:
        result = flattened(
            stripped("", root, losses, holds.attributes) if holds.layout is Layout.ONE else root,
            holds,
            losses,
            [],
        )
    return Record({}) if result is None else result, losses.left_out


def _is_data(node: Node) -> bool:
    return isinstance(node, Dense | Sparse | Table | Unreadable)


def _with_lone_names_alike(a: Node, b: Node) -> tuple[Node, Node]:
    """Where a file stores no name for its one array or table, the other side's name for it does not count."""
    if isinstance(a, Record) != isinstance(b, Record):
        a, b = (side if isinstance(side, Record | Sequence) else Record({UNNAMED: side}) for side in (a, b))
    if not (isinstance(a, Record) and isinstance(b, Record)):
        return a, b
    left, right = (_lone_name(side) for side in (a, b))
    if left is None or right is None or left in b.fields or right in a.fields:
        return a, b
    x, y = a.fields[left], b.fields[right]
    headings = x.traits.column_names + y.traits.column_names
    if len(headings) == 1 and not (is_table(x) or is_table(y)):  # The heading of one column is a name too.
        return _renamed(a, UNNAMED, headings[0]), _renamed(b, UNNAMED, headings[0])
    return a, _renamed(b, right, left)


def _renamed(record: Record, old: str, new: str) -> Record:
    return Record({new if name == old else name: item for name, item in record.fields.items()}, record.traits)


def _lone_name(record: Record) -> str | None:
    names = [name for name, item in record.fields.items() if _is_data(item) and not isinstance(item, Texts)]
    names = names or list(record.fields)
    return names[0] if len(names) == 1 and not isinstance(record.fields[names[0]], Record) else None
