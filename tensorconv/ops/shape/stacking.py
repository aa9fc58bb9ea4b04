"""--stack and --concat: many inputs, or the items of one list, as one table."""

import math
from collections.abc import Sequence as Listed
from functools import partial
from shlex import quote
from typing import NamedTuple

from tensorconv.core.strings import Strings
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    MISSING,
    UNNAMED,
    Dense,
    DenseColumn,
    Items,
    Nesting,
    Node,
    Record,
    Sequence,
    Texts,
    as_numbers,
    children,
    each_kind,
    each_repeated,
    from_rows,
    is_numbered,
    is_table,
    joined,
    mixed_kinds,
    named_columns,
    rows_of,
    shape_of,
    uniform,
)
from tensorconv.core.wording import listing
from tensorconv.ops.losses import Losses
from tensorconv.ops.options import Options, gathers, patterns
from tensorconv.ops.shape.exploding import exploded_records
from tensorconv.ops.shape.fields import (
    Fields,
    Records,
    as_cells,
    chosen_items,
    columns_in,
    flat,
    leaves,
    of_one_length,
    with_own_first,
)
from tensorconv.ops.tabulate import note_grid, without_shared_steps
from tensorconv.registry import Format
from tensorconv.registry.holds import EVERYTHING, Holds, Keeps, Layout


def record_for(root: Node, options: Options, losses: Losses) -> dict[str, Node]:
    """The items of one input, by the names of their columns."""
    if isinstance(root, Tensor) and root.traits.column_names:
        root = named_columns(root)
    root = as_cells("", root, losses, str(gathers(options)))
    if not options.get("concat"):
        return leaves(Record(root.columns) if is_table(root) else root)
    found = leaves(root)
    tables = {path: columns for path, node in found.items() if (columns := columns_in(node))}
    items: dict[str, Node] = {}
    for path, node in found.items():
        if path not in tables:
            items[path] = node
            continue
        note_grid(path, node, losses, "--concat")
        columns = flat(tables[path].items())
        others = {name: shape_of(own) or () for name, own in found.items() if name != path}
        heights = (len(next(iter(columns.values()))), 1, 0)
        fits = all(math.prod(shape) in heights or shape[0] == heights[0] for shape in others.values())
        # The name of the only table says nothing, and may differ from input to input. A refusal needs it, though.
        prefix = "" if len(tables) == 1 and fits and not others.keys() & columns.keys() else path
        for name, column in columns.items():
            rows = from_rows(column)
            is_array = isinstance(rows, Dense) and len(rows.shape) == 1
            items[joined(prefix, name)] = rows if is_array else Sequence.of(column)
    return items


def _lone_lists(root: Node, losses: Losses, option: str) -> Records | None:
    """The items of a tree's lists, if it holds nothing else and they are of one length."""

    def lists(path: str, node: Node) -> Fields | None:
        if is_numbered(node):
            items = chosen_items(node)
            # If --var has chosen one item of a list, and that is a list, it is the one that is meant.
            if len(items) == 1 < math.prod(node.shape):
                key, item = next(iter(children(node)))
                return lists(joined(path, key), item) or {path or UNNAMED: items}
            return {path or UNNAMED: items}
        if not isinstance(node, Record):
            return None
        inside = [lists(joined(path, key), child) for key, child in node.fields.items()]
        return {name: items for own in inside if own for name, items in own.items()} if all(inside) else None

    if not (found := lists("", root)) or len(set(map(len, found.values()))) > 1:
        return None
    found = lists("", as_cells("", root, losses, option)) or found
    for path, node in leaves(root).items():
        note_grid(path, node, losses, option)
    return Records(flat(found.items()), len(next(iter(found.values()))), lambda at: f"item {at + 1:,}")


class Stacker(NamedTuple):
    options: Options
    losses: Losses
    target: Format | None
    width: int | None = None  # of the heading that --columns gives

    @property
    def _holds(self) -> Holds:
        return (self.target and self.target.holds) or EVERYTHING

    def of_one_input(self, root: Node, file: str) -> Node:
        if records := _lone_lists(root, self.losses, str(gathers(self.options))):
            return self._table(records._replace(width=self.width), None)
        return self.of_trees({file: root})

    def of_trees(self, trees: dict[str, Node]) -> Node:
        records = [record_for(tree, self.options, self.losses) for tree in trees.values()]
        names = dict.fromkeys(name for record in records for name in record)
        return self.of_inputs(
            {name: [own.get(name, MISSING) for own in records] for name in names}, list(trees)
        )

    def of_inputs(self, fields: Fields, files: Listed[str]) -> Node:
        """A file of one array has no place for the column `file`, so none is made."""
        is_one_array = self._holds.layout is Layout.ONE
        names = None if is_one_array else DenseColumn(Texts.of(Strings.of(files)), is_bare=True)
        return self._table(Records(flat(fields.items()), len(files), files.__getitem__, self.width), names)

    def _table(self, inputs: Records, files: Items | None) -> Node:
        records, path, joins_rows = inputs, "", self.options.get("concat")
        self._note_own_types(inputs)
        if joins_rows:
            nestings = {name: inputs.nesting(name) for name in inputs.fields}
            counts = inputs.heights(nestings, partial(of_one_length, nestings, ""))
            records = inputs.inner(flat((name, own.rows(counts)) for name, own in nestings.items()), counts)
            files = None if files is None else each_repeated(files, counts)
        if len(records.fields) > 1 and (joins_rows or files is None):
            path, fields = without_shared_steps(records.fields)
            records = records._replace(fields=fields)
        if files is not None:
            records = records._replace(fields=with_own_first({"file": files}, records.fields))
        if globs := patterns(self.options, "explode"):
            table = exploded_records(records, globs, path, are_rows=bool(joins_rows))
        else:
            table = records.table()
            for name, column in table.columns.items():
                if (
                    not (isinstance(column, Dense) or as_numbers(column))
                    and joined(path, name) in inputs.fields
                ):
                    self._refuse_misfit(inputs, joined(path, name), column)
        if len(table.columns) == 1 and all(isinstance(column, Dense) for column in table.columns.values()):
            return table.columns.get(UNNAMED) or Record(table.columns)
        return Record({path: table}) if path else table

    def _note_own_types(self, inputs: Records) -> None:
        """Such as Parquet's decimals, which a column keeps only if all its items have the same."""
        holds = self._holds
        for name, items in inputs.fields.items() if holds.classes_are_types else ():
            classes = {item.traits.cls for item in each_kind(items) if isinstance(item, Dense) and item.size}
            own = sorted(cls.name for cls in classes if cls and cls.system in holds.classes)
            if own and len(classes) > 1:
                self.losses.add("a type that differs between the inputs", name, listing(own), by="one column")

    def _refuse_misfit(self, inputs: Records, name: str, column: Node) -> None:
        """For a column that has not become one array."""
        nesting = Nesting(inputs.fields[name])
        if not self.options.get("concat") and (misfit := nesting.misfit(of_rows=False)):
            remedy = (
                "pick other inputs, or other items with --var"
                if nesting.misfit(of_rows=True)
                else f"use --concat to join their rows, or add --explode {quote(name)}"
            )
            raise inputs.refusal(name, misfit, remedy)
        holds = self._holds
        mixes = (
            holds.layout is Layout.NESTED
            or Keeps.MIXED_COLUMNS in holds.keeps
            or Keeps.SPELLINGS not in holds.keeps
        )
        if not mixes and mixed_kinds(uniform(rows_of(column))) and (misfit := nesting.clash()):
            raise inputs.refusal(
                name, misfit, "no one type holds both, so leave it out with --var, or write CSV"
            )
