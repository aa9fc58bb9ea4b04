"""What --signals does: each time series or curve as a table, or all of them as one."""

from collections import Counter
from collections.abc import Hashable, Iterator
from collections.abc import Sequence as Listed
from fnmatch import fnmatchcase
from functools import partial
from hashlib import sha256

import numpy as np

from tensorconv.core.errors import LossError, TensorconvError
from tensorconv.core.names import by_name, distinct
from tensorconv.core.signals import Signal
from tensorconv.core.tensors.copy import byte_blocks
from tensorconv.core.tensors.rows import padded, repeated_row
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import PLAIN, Traits
from tensorconv.core.tree import (
    MISSING,
    UNNAMED,
    Dense,
    DenseColumn,
    Items,
    Node,
    OptionalColumn,
    Record,
    Sequence,
    Table,
    TableKind,
    Text,
    Times,
    Unreadable,
    as_vector,
    flat_columns,
    from_rows,
    is_vector,
    joined,
    joined_arrays,
    kind_of,
    placed,
    rewritten,
    rows_of,
    shape_of,
    with_traits,
)
from tensorconv.core.wording import listing
from tensorconv.ops.losses import Losses
from tensorconv.ops.select import named_by, select, unknown_name
from tensorconv.registry import guides
from tensorconv.registry.holds import Keeps


def named_signals(root: Node) -> dict[str, Signal]:
    found = [signal for guide in guides() for signal in guide.signals(root)]
    return dict(zip(_names(found), found, strict=True))


def signal_tables(root: Node, globs: Listed[str], losses: Losses, *, as_one: bool) -> Node:
    """The `globs` name signals, or else the items of the file to look in."""
    signals = named_signals(root)
    matches = [
        [glob] if glob in signals else [name for name in signals if fnmatchcase(name, glob)] for glob in globs
    ]
    if not all(matches):
        if unknown := [
            glob for glob, own in zip(globs, matches, strict=True) if not own and not named_by(glob, root)
        ]:
            raise unknown_name(unknown[0], Record(dict.fromkeys(signals, MISSING)) if signals else root)
        signals = named_signals(select(root, {"var": globs}))
    elif globs:
        signals = {name: signals[name] for names in matches for name in names}
    tables, unfit = dict[str, Node](), list[str]()
    for name, signal in signals.items():
        if table := _table(name, signal, among_others=as_one and len(signals) > 1):
            tables[name] = table
        else:
            unfit.append(signal.path)
            losses.add("what is not stored as a row for each time or X", signal.path, by="--signals")
    if not tables:
        others = f"; pick arrays such as '{unfit[0]}' with --var instead" if unfit else ""
        raise TensorconvError(f"--signals found no time series and no plotted curve{others}")
    return _one_table(tables) if as_one else Record(tables)


def with_series_as_tables(root: Node, losses: Losses) -> Node:
    """An object that is nothing but one signal is a table, also without --signals."""

    def change(path: str, node: Node) -> Node:
        signals = (guide.series(node) for guide in known if isinstance(node, Record) and node.traits.cls)
        table = next((_table(path.rpartition(".")[2] or UNNAMED, one) for one in signals if one), None)
        if isinstance(table, Table) and node.traits.cls:
            losses.add(Keeps.ANY_CLASS, path, f"settings of {node.traits.cls.name}")
            return table
        return node

    known = guides()
    return rewritten("", root, change)


def _names(signals: list[Signal]) -> list[str]:
    """As few of the last steps as tell each from the others. A number is no name."""
    ways = [tuple(filter(None, signal.steps)) or (UNNAMED,) for signal in signals]
    names = [way[-1] for way in ways]
    for length in range(2, max(map(len, ways), default=0) + 1):
        uses = Counter(name for name, _ in set(zip(names, ways, strict=True)))
        names = [
            ".".join(way[-length:]) if uses[name] > 1 or name.partition(".")[0].isdecimal() else name
            for name, way in zip(names, ways, strict=True)
        ]
    return distinct(names)


def _table(name: str, signal: Signal, *, among_others: bool = False) -> Table | Unreadable | None:
    times = signal.times
    for node in (times, *signal.values.values()):
        if isinstance(node, Unreadable):
            return node
    if not isinstance(times, Tensor | Times) or (times.size and not is_vector(times.shape)):
        return None
    if any(
        (shape_of(node) or (1,))[0] != times.size or isinstance(node, Record)
        for node in signal.values.values()
    ):
        return None
    prefix = name if among_others or "" in signal.values else ""
    columns = [
        column
        for key, node in signal.values.items()
        for column in _columns(joined(prefix, key) if key else name, node)
    ]
    return _timed(signal.axis, as_vector(times), columns)


def _timed(axis: str, times: Dense, columns: list[tuple[str, Node]]) -> Table:
    kind = TableKind.INDEXED if isinstance(times, Times) else TableKind.TABLE
    return Table(by_name([(axis, times), *columns]), times.shape, kind)


def _columns(name: str, node: Node) -> Iterator[tuple[str, Node]]:
    """k values as `name_1` to `name_k`."""
    if not isinstance(node, Dense):
        yield name, node
        return
    labels = Traits(attributes=node.traits.attributes) if node.traits.attributes else PLAIN
    for key, column in flat_columns(name, DenseColumn(node)):
        yield key, with_traits(from_rows(column), labels)


def _one_table(tables: dict[str, Node]) -> Table:
    """Signals with equal times stand side by side. Otherwise the rows of each follow one another."""
    axes: dict[Hashable, Dense] = {}
    values: list[tuple[Hashable, str, Node]] = []
    headings: dict[tuple[str, str], str] = {}
    for name, table in tables.items():
        if isinstance(table, Unreadable):
            raise LossError(f"'{name}' cannot be read: {table.cause}; pick the other signals with --var")
        assert isinstance(table, Table)
        (axis, times), *columns = table.columns.items()
        assert isinstance(times, Tensor | Times)
        axes.setdefault(key := _identity(times), times)
        values += [(key, *column) for column in columns]
        headings.setdefault((axis, _measure(times)), name)
    starts = dict(zip(axes, np.cumsum([0, *(times.size for times in axes.values())]).tolist(), strict=False))
    size = sum(times.size for times in axes.values())
    whole = joined_arrays(list(axes.values()), (size,)) if len(headings) == 1 else None
    if whole is None:
        kinds = listing(f"'{name}' has {axis} in {measure}" for (axis, measure), name in headings.items())
        raise LossError(
            f"the signals have no one kind of time ({kinds}); pick some with --var, or use -d for a file each"
        )
    pairs = [(name, _amid_gaps(column, starts[key], size)) for key, name, column in values]
    return _timed(axis, whole, pairs)


def _measure(times: Tensor | Times) -> str:
    if isinstance(times, Times):
        return f"{kind_of(times)} {times.zone}".strip()
    labels = [label.rows[0] for label in times.traits.attributes.values() if isinstance(label, Text)]
    return " ".join(labels) or "plain numbers"


def _identity(times: Tensor | Times) -> Hashable:
    """Equal for equal times."""
    counts, digest = times.counts if isinstance(times, Times) else times, sha256()
    for block in byte_blocks(counts):
        digest.update(block)
    return counts.dtype, isinstance(times, Times) and times.unit, digest.digest()


def _amid_gaps(column: Node, start: int, size: int) -> Node:
    """`size` rows, of which those from `start` on are the column's, and the others are missing."""
    rows = rows_of(column)
    if len(rows) == size:
        return column
    if isinstance(rows, DenseColumn):
        place = partial(padded, start=start, size=size)
        missing = place(repeated_row(np.array(True), len(rows))).mapped(np.dtype(bool), np.logical_not)
        items: Items = OptionalColumn(DenseColumn(rows.rows.rearranged(place), rows.is_bare), missing)
    else:
        items = placed(rows, np.arange(start, start + len(rows)), size)
    return Sequence(items, (size,), Traits(attributes=column.traits.attributes))
