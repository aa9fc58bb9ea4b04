"""--explode: a row for each element of a field, to any depth."""

from collections.abc import Iterable
from collections.abc import Sequence as Listed
from fnmatch import fnmatchcase
from itertools import accumulate
from shlex import quote

import numpy as np

from tensorconv.core.errors import TensorconvError
from tensorconv.core.tree import (
    UNNAMED,
    Container,
    Items,
    Nesting,
    Node,
    Record,
    Table,
    each_repeated,
    in_one_array,
    joined,
    numbers_within,
    rebuilt,
    with_links_resolved,
)
from tensorconv.core.wording import listing, suggestion
from tensorconv.ops.losses import Losses
from tensorconv.ops.shape.fields import (
    Fields,
    Records,
    as_cells,
    columns_in,
    flat,
    leaves,
    of_one_length,
    with_own_first,
)
from tensorconv.ops.tabulate.columns import note_grid
from tensorconv.ops.tabulate.joint import without_shared_steps


class _Patterns:
    """They go by the names of columns, with or without the `path` of their table."""

    def __init__(self, globs: Listed[str], path: str) -> None:
        self._globs, self._path = globs, path

    def naming(self, name: str) -> set[str]:
        """Those that match the column itself."""
        spellings = (name, joined(self._path, name))
        return {
            glob for glob in self._globs if any(own == glob or fnmatchcase(own, glob) for own in spellings)
        }

    def around(self, name: str) -> set[str]:
        """Those that match a struct that it is a field of."""
        return {glob for outer in accumulate(name.split(".")[:-1], joined) for glob in self.naming(outer)}

    def inside(self, name: str) -> set[str]:
        """Those that may match a field of its elements."""
        spellings = [own.split(".") for own in (name, joined(self._path, name))]
        return {
            glob
            for glob in self._globs
            for own in spellings
            if len(steps := glob.split(".")) > len(own) and all(map(fnmatchcase, own, steps))
        }

    def touching(self, name: str) -> set[str]:
        return self.naming(name) | self.around(name) | self.inside(name)


def exploded(root: Node, globs: Listed[str], width: int | None, losses: Losses) -> Node:
    """Each table that has such a field. Failing that, the tree's lists and vectors are the columns of one."""
    found, tables, used = leaves(root), dict[str, Node](), set[str]()
    names: list[str] = []
    for path, node in found.items():
        own = Losses()
        if columns_in(node) and (columns := columns_in(node := as_cells(path, node, own, "--explode"))):
            fields, patterns = flat(columns.items()), _Patterns(globs, path)
            names += fields
            if any(map(patterns.touching, fields)):
                losses.include(own)
                note_grid(path, node, losses, "--explode")
                length = len(next(iter(fields.values())))
                tables[path] = _table(Records(fields, length, _record, width), patterns, used)
    result = _with_tables("", root, tables) if tables else _of_lists(root, globs, width, losses, used)
    _refuse_unused(globs, used, names or list(found))
    assert result is not None
    return with_links_resolved(result, root)


def exploded_records(records: Records, globs: Listed[str], path: str, *, are_rows: bool) -> Table:
    """If they `are_rows` of --concat, a single value is no longer an array of one."""
    used: set[str] = set()
    table = _table(records, _Patterns(globs, path), used)
    if are_rows and all(records.nesting(name).is_flat for name in records.fields):
        used.clear()
    _refuse_unused(globs, used, list(records.fields))
    return table


def _record(at: int) -> str:
    return f"record {at + 1:,}"


def _refuse_unused(globs: Listed[str], used: set[str], names: list[str]) -> None:
    for glob in (glob for glob in globs if glob not in used):
        hint = suggestion(glob, set(names) - {glob}) or f"; the fields are {listing(names, 10)}"
        raise TensorconvError(f"--explode finds no field '{glob}' that holds lists or arrays{hint}")


def _with_tables(path: str, node: Node, tables: dict[str, Node]) -> Node:
    if not path and not isinstance(node, Record) and UNNAMED in tables:
        return tables[UNNAMED]
    if path in tables or not isinstance(node, Container):
        return tables.get(path, node)
    leads_there = not path or any(name.startswith(f"{path}.") for name in tables)
    return rebuilt(path, node, lambda name, child: _with_tables(name, child, tables)) if leads_there else node


def _of_lists(
    root: Node, globs: Listed[str], width: int | None, losses: Losses, used: set[str]
) -> Node | None:
    """The tree is one record, all of whose fields go side by side."""
    path, found = without_shared_steps(leaves(as_cells("", root, losses, "--explode")))
    fields: Fields = {name: [node] for name, node in found.items()}
    patterns, nestings = (
        _Patterns(globs, path),
        {name: Nesting(items, width) for name, items in fields.items()},
    )
    if not any(map(patterns.touching, fields)):
        return None
    for name in (name for name, nesting in nestings.items() if nesting.has_axes):
        used |= patterns.naming(name) | patterns.around(name)

    def remedy(first: str) -> str:
        return of_one_length(nestings, path, next(filter(patterns.touching, (first, *fields))))

    counts = np.maximum(Records(fields, 1, lambda _: "the file").heights(nestings, remedy), 1)
    rows = flat((name, nesting.rows(counts)) for name, nesting in nestings.items())
    done = {name for name, nesting in nestings.items() if not nesting.has_lists}
    opened = {name for name in nestings if name not in done}
    table = _table(Records(rows, int(counts[0]), _record, width), patterns, used, done, opened)
    return Record({path: table}) if path else table


def _table(
    records: Records,
    patterns: _Patterns,
    used: set[str],
    done: Iterable[str] = (),
    opened: Iterable[str] = (),
) -> Table:
    """The rows of a matrix are `done`. Of the records in a list that is `opened`, a field that has a fixed number
    of values stays as it is, unless it is named itself: a box is one row."""
    done, opened, levels = set(done), set(opened), dict[str, Items]()
    within = numbers_within(np.array([records.length]))
    while True:
        nestings: dict[str, Nesting] = {}
        for name, items in records.fields.items():
            if name in done or not patterns.touching(name):
                continue
            nesting, is_inner = records.nesting(name), any(name.startswith(f"{outer}.") for outer in opened)
            if nesting.has_axes or "." in name or name in opened:
                used |= patterns.naming(name) | patterns.around(name)
            is_whole = is_inner and not patterns.naming(name) and in_one_array(items) is not None
            if not is_whole and (not nesting.is_flat or not (levels or opened or done)):
                nestings[name] = nesting
        if not nestings:
            return records._replace(fields=with_own_first(levels, records.fields)).table()
        counts = np.maximum(records.heights(nestings, lambda first: f"use --explode {quote(first)} alone"), 1)
        levels[f"record_{len(levels) + 1}" if levels else "record"] = within
        levels = {name: each_repeated(items, counts) for name, items in levels.items()}
        fields = flat(
            (name, nestings[name].rows(counts) if name in nestings else each_repeated(items, counts))
            for name, items in records.fields.items()
        )
        done |= {name for name, nesting in nestings.items() if not nesting.has_lists}
        opened |= nestings.keys() - done
        within = numbers_within(counts)
        records = records.inner(fields, counts)
