"""The ordinary route of MAT v4 and v5: `loadmat` and `savemat` get whole variables, under their own names.

Our own code has checked a variable's tags before SciPy sees it, and keeps the variable for these reasons alone:

    reading   damage, wrong lengths          SciPy crashes, or stops there
              behind one left compressed     it inflates some of that, and fails on damage there
              a name that is used again      it gives only one of the two
              complex or sparse numbers      it rounds some, makes NaN of others, and refuses Octave's
              text beyond ASCII              one emoji makes it fail
              many files in one command      a call for each adds a third to the time of checking their tags
    writing   text that is empty, has NULs, pages, or more than ASCII; a struct without fields
                                             it changes them, or Octave misreads what it writes
    both      objects, odd names             it cannot
              large arrays, many items       it is far slower, and holds several copies

tests/formats/matlab/test_scipy_route.py shows each of them.
"""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from tensorconv.core.errors import decoding
from tensorconv.core.files.source import Source
from tensorconv.core.names import by_name
from tensorconv.core.running import progress
from tensorconv.core.running.scope import remembered
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import MemoryStorage
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.thresholds import is_large
from tensorconv.core.tree import (
    Items,
    Node,
    Record,
    Sequence,
    Table,
    TableKind,
    Text,
    fields_of,
    struct_array,
)
from tensorconv.formats.matlab import model

# What goes through SciPy in one file. An item counts as what its time would copy.
TOTAL_BYTES = 2**21
_ITEM_BYTES = 2**10
_is_name = re.compile(r"[A-Za-z]\w{0,62}", re.ASCII).fullmatch


class Variable(NamedTuple):
    name: str
    node: Node | None
    is_passable: bool = False  # whether SciPy can read its head and find the next one
    is_regular: bool = False  # whether all its tags are as MathWorks describes them


def record_of_variables(
    source: Source, variables: list[Variable], notes: list[str], *, use_scipy: bool
) -> Record:
    """The top level of a file, with the values of its ordinary variables to come from one call of `loadmat`."""
    names: list[str] = []

    @remembered
    def loaded() -> dict[str, Any]:
        from scipy.io import loadmat

        with decoding("MAT variable", source.name):
            return dict(loadmat(source.stream(), variable_names=names, chars_as_strings=False))

    pairs, room, seen = [], TOTAL_BYTES, {"None"}  # That is what SciPy calls an object.
    for name, node, is_passable, is_regular in variables:
        use_scipy &= is_passable and name not in seen and room > 0
        seen.add(name)
        room -= _ITEM_BYTES
        if node is None:
            continue
        if use_scipy and is_regular and (cost := _cost(name, node, _is_read_right)) <= room:
            names.append(name)
            room -= int(cost)
            node = _with_values(node, partial(lambda name: loaded()[name], name))
        pairs.append((name, node))
    return Record(by_name(pairs, notes, last_wins=True))


def _is_read_right(node: Node) -> bool:
    if isinstance(node, Text):
        return all(map(str.isascii, node.rows))
    return isinstance(node, Tensor) and node.dtype.kind != "c"


def _is_written_right(node: Node) -> bool:
    if isinstance(node, Text):
        return not node.pages and all(row and row.isascii() and "\0" not in row for row in node.rows)
    return isinstance(node, Tensor | Sparse)


def _with_values(node: Node, value: Callable[[], Any]) -> Node:
    """`node` with the numbers of `value()`, which SciPy gives in the types that they are stored in."""

    def item(child: Node | None, index: int, field: int | None = None) -> Node:
        def inner() -> Any:
            found = value().ravel("F")[index]
            return found if field is None else found[field]

        assert child is not None
        return _with_values(child, inner)

    def widened(dtype: np.dtype[Any]) -> MemoryStorage:
        with np.errstate(invalid="ignore" if dtype.kind == "f" else None):  # A signalling NaN stays a NaN.
            return MemoryStorage(value().ravel("F").astype(dtype))

    match node:
        case Tensor(storage) if node.size:
            return Tensor.deferred(lambda: widened(storage.dtype), storage.dtype, node.shape, "F")
        case Record(fields):
            return Record({name: item(child, 0, at) for at, (name, child) in enumerate(fields.items())})
        case Table():
            columns = enumerate(fields_of(node).items())
            own: dict[str, Items] = {
                name: [item(child, index, at) for index, child in enumerate(items)]
                for at, (name, items) in columns
            }
            return struct_array(own, node.shape)
        case Sequence(items, shape):
            return Sequence([item(child, index) for index, child in enumerate(items)], shape)
    return node


def write_variables(
    file: BinaryIO, variables: dict[str, Node], write_own: Callable[[str, Node], None], **settings: object
) -> None:
    """Give the ordinary variables to `savemat`, with these settings, and the others to `write_own`."""
    room = TOTAL_BYTES
    for name, node in variables.items():
        if room <= 0 or (cost := _cost(name, node, _is_written_right)) > room:
            write_own(name, node)
            continue
        from scipy.io import savemat

        savemat(file, {name: _for_scipy(node)}, **settings)
        room -= int(cost)


def _cost(name: str, root: Node, suits: Callable[[Node], bool]) -> float:
    """About the bytes that SciPy would hold for a variable, or infinity if it is no ordinary one."""
    total, pending = 0, [root]
    while pending and total < model.STREAMED_BYTES:
        node = pending.pop()
        total += _ITEM_BYTES
        match node:
            case _ if node.traits.cls:
                return math.inf
            case Tensor() | Sparse() if suits(node):
                total += node.nbytes
            case Text(rows) if suits(node):
                total += sum(map(len, rows))
            case Sequence() if not is_large(len(node.items), model.MANY_ITEMS):
                pending += model.cells(node)
            case Record(fields) | Table(fields, kind=TableKind.STRUCT_ARRAY) if fields and all(
                map(_is_name, fields)
            ):
                if isinstance(node, Table) and is_large(node.size, model.MANY_ITEMS):
                    return math.inf
                pending += model.struct_parts(node)[2]
            case _:
                return math.inf
    return total if not is_large(total, model.STREAMED_BYTES) and _is_name(name) else math.inf


def _for_scipy(node: Node) -> Any:
    if isinstance(node, Tensor):
        progress.advance(node.nbytes)
        return np.asarray(node.with_rank(2).values(), node.dtype)
    if isinstance(node, Sparse):
        return node.to_scipy()
    if isinstance(node, Text):
        return np.array(node.rows)
    if isinstance(node, Sequence):
        shape, names, values = model.shape_of(node), tuple[str, ...](), model.cells(node)
    else:
        assert isinstance(node, Record | Table)
        shape, names, values = model.struct_parts(node)
    flat = np.fromiter(map(_for_scipy, values), object, len(values))
    if not names:
        return flat.reshape(shape, order="F")
    records = np.empty(math.prod(shape), [(name, object) for name in names])
    for at, name in enumerate(names):
        records[name] = flat[at :: len(names)]
    return records.reshape(shape, order="F")
