"""For a format that holds one array or one table: the items of a tree that would each be a file."""

from collections.abc import Callable, Iterator
from enum import IntEnum, auto

from tensorconv.core.errors import LossError
from tensorconv.core.names import by_name
from tensorconv.core.tensors.storage import Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    UNNAMED,
    UNSET,
    Container,
    Dense,
    Missing,
    Node,
    Record,
    Scalar,
    Sequence,
    Table,
    Text,
    Texts,
    as_matrix,
    children,
    fields_of,
    has_holes,
    is_numbered,
    is_struct_array,
    is_table,
    is_vector,
    joined,
    kind_of,
    rebuilt,
    shape_of,
    stored_nodes,
)
from tensorconv.core.wording import spell_shape
from tensorconv.ops.adapt.cells import in_cells
from tensorconv.ops.adapt.flattening import flattened, with_lists_as_arrays
from tensorconv.ops.adapt.simplify import simplified
from tensorconv.ops.adapt.traits import stripped
from tensorconv.ops.losses import Losses
from tensorconv.ops.tabulate import tables_and_arrays, with_series
from tensorconv.ops.tabulate.columns import is_data
from tensorconv.registry.holds import Holds, Keeps, Layout

_CHANNELS = 4  # of a picture, at most


class _Rank(IntEnum):
    DATA = auto()  # arrays of numbers, and tables
    TEXTS = auto()
    BLANK = auto()
    SINGLE = auto()


def arrays_of(
    root: Node, holds: Holds, losses: Losses, changes: list[str], *, may_split: bool
) -> Node | None:
    root = stripped("", root, losses, holds.attributes)
    if not may_split:
        root = _with_matrix("", root, holds.keeps, losses)
    found = flattened(root, holds._replace(keeps=holds.keeps | Keeps.NUMBERS), losses, changes).fields
    # The columns of a table are all data, and none of them only describes another.
    has_table = any(map(is_table, stored_nodes(root)))
    arrays = _data(found, holds, losses, with_texts=may_split or has_table, stand_ins=(Scalar,))
    files = _unstacked(arrays, holds.is_stack, losses) if holds.is_stack else arrays
    return simplified(Record(files), holds, losses)


def tables_of(
    root: Node, holds: Holds, losses: Losses, changes: list[str], *, may_split: bool
) -> Node | None:
    found = tables_in(root, losses, makes_tables=not may_split)
    data = _data(found, holds, losses, with_texts=may_split, stand_ins=(Scalar, Text))
    files = simplified(Record(data), holds, losses)
    if not isinstance(files, Record):
        return files
    return rebuilt("", files, lambda name, node: in_cells(name, node, holds.keeps, losses, changes))


def tables_in(root: Node, losses: Losses, *, makes_tables: bool) -> dict[str, Node]:
    """As `tables_and_arrays`, with the notes on all that lay around them."""
    root = stripped("", with_series(root, losses), losses)
    found = tables_and_arrays(root, makes_tables=makes_tables)
    _note_containers("", root, found, losses)
    return found


def _with_matrix(path: str, node: Node, keeps: Keeps, losses: Losses) -> Node:
    """A lone table of nothing but numbers as one matrix."""
    if isinstance(node, Record) and len(node.fields) == 1:
        return rebuilt(path, node, lambda name, child: _with_matrix(name, child, keeps, losses))
    table = with_lists_as_arrays(path, node, keeps, losses) if is_table(node) else node
    return (as_matrix(table) if is_table(table) else None) or table


def _data(
    found: dict[str, Node], holds: Holds, losses: Losses, *, with_texts: bool, stand_ins: tuple[type, ...]
) -> dict[str, Node]:
    """Those of the first rank that there is. The others only describe them."""

    def rank(node: Node) -> _Rank | None:
        if not (isinstance(node, Table) or is_data(node)):
            return _Rank.SINGLE if isinstance(node, stand_ins) else None
        if not with_texts and isinstance(node, Tensor) and node.shape == UNSET.shape:
            return _Rank.BLANK
        return _Rank.TEXTS if isinstance(node, Texts) and not with_texts else _Rank.DATA

    empty = {
        name: node.shape
        for name, node in found.items()
        if not holds.empty_arrays and isinstance(node, Dense) and not node.size
    }
    ranks = {
        name: own for name, node in found.items() if name not in empty and (own := rank(node)) is not None
    }
    best = min(ranks.values(), default=0)
    chosen = {name for name, own in ranks.items() if own == best}
    for name, node in found.items():
        if name in empty:
            losses.leave_out(name, f"an empty array, {spell_shape(empty[name])}")
        elif name not in chosen:
            is_cell = holds.layout is Layout.TABLE and isinstance(node, Missing | Container)
            losses.leave_out(
                name, _called(node) + " beside other data" * bool(chosen and (is_cell or name in ranks))
            )
    return {name: node for name, node in found.items() if name in chosen}


def _called(node: Node) -> str:
    if isinstance(node, Tensor | Sequence) and 0 in node.shape:
        return "[]"
    return "text" if isinstance(node, Texts) else kind_of(node)


def _unstacked(arrays: dict[str, Node], is_stack: Callable[[Shape], bool], losses: Losses) -> dict[str, Node]:
    """Each stack as its rows, numbered from 1 with as many digits each, so that their files sort."""

    def rows(name: str, node: Node) -> Iterator[tuple[str, Node]]:
        if not isinstance(node, Tensor) or not node.size or not is_stack(node.shape):
            yield name, node
        elif 1 in (node.shape[0], node.shape[-1]):
            losses.add("an outer axis of length 1", name or next(iter(arrays)), spell_shape(node.shape))
            yield from rows(name, node[0] if node.shape[0] == 1 else node.permuted(range(node.ndim - 1)))
        elif node.ndim == 4 and node.shape[2] <= _CHANNELS < min(node.shape[1], node.shape[3]):
            raise LossError(
                f"'{name or next(iter(arrays))}' is {spell_shape(node.shape)}, so its pictures lie along its last "
                "axis; add --permute 3,0,1,2 to put that first, and use -d for a file each"
            )
        else:
            for number, row in enumerate((node[at] for at in range(node.shape[0])), 1):
                yield from rows(joined(name, str(number).zfill(len(str(node.shape[0])))), row)

    pairs = [pair for name, node in arrays.items() for pair in rows(name if len(arrays) > 1 else "", node)]
    return by_name([(name or next(iter(arrays)), node) for name, node in pairs])


def _note_containers(path: str, node: Node, found: dict[str, Node], losses: Losses) -> None:
    """What is lost of the containers that lie around the tables, or that became them."""
    became = found.get(path or UNNAMED)
    if isinstance(node, Container) and became is not node:
        if is_struct_array(node) and became is None and not any(map(has_holes, fields_of(node).values())):
            losses.add(Keeps.RECORDS, path)
        if node.traits.cls and (became is None or isinstance(node, Record)):
            losses.add(Keeps.ANY_CLASS, path, node.traits.cls.name)
        if is_numbered(node) and not is_vector(node.shape) and shape_of(became or UNSET) != node.shape:
            losses.add(Keeps.GRIDS, path, spell_shape(node.shape))
        for key, child in children(node) if became is None or isinstance(node, Record) else ():
            _note_containers(joined(path, key), child, found, losses)
