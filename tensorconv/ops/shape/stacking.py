"""--stack and --concat: many inputs, or the items of one list, as one table."""

import math
from collections.abc import Sequence as Listed
from functools import partial
from shlex import quote
from typing import NamedTuple

import numpy as np

from tensorconv.core.strings import Strings
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    UNNAMED,
    Dense,
    DenseColumn,
    Items,
    Nesting,
    Node,
    Part,
    Record,
    Sequence,
    Texts,
    as_numbers,
    children,
    each_kind,
    each_repeated,
    is_numbered,
    joined,
    meanings_of_nan,
    mixed_kinds,
    rows_of,
    stored_nodes,
    uniform,
)
from tensorconv.core.wording import listing
from tensorconv.ops.losses import Losses
from tensorconv.ops.options import Options, gathers, patterns
from tensorconv.ops.shape.columns_of_inputs import Survey
from tensorconv.ops.shape.exploding import exploded_records
from tensorconv.ops.shape.fields import (
    Fields,
    Records,
    as_cells,
    chosen_items,
    flat,
    leaves,
    of_one_length,
    with_own_first,
)
from tensorconv.ops.tabulate.columns import in_one_zone, note_grid
from tensorconv.ops.tabulate.joint import without_shared_steps
from tensorconv.registry import Format
from tensorconv.registry.holds import EVERYTHING, Holds, Keeps, Layout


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

    @property
    def _mixes_kinds(self) -> bool:
        """Whether the target takes a column whose items have no one type."""
        keeps = self._holds.keeps
        return (
            self._holds.layout is Layout.NESTED
            or Keeps.MIXED_COLUMNS in keeps
            or Keeps.SPELLINGS not in keeps
        )

    def of_one_input(self, root: Node, file: str) -> Node:
        if records := _lone_lists(root, self.losses, str(gathers(self.options))):
            return self._table(records._replace(width=self.width), None)
        return self.of_trees({file: root})

    def of_trees(self, trees: dict[str, Node]) -> Node:
        survey = Survey()
        records = [survey.items_of(tree, self.options, self.losses, set()) for tree in trees.values()]
        names = dict.fromkeys(name for record in records for name in record)
        parts = {
            name: [
                Part(
                    np.flatnonzero([name in own for own in records]),
                    [own[name] for own in records if name in own],
                )
            ]
            for name in names
        }
        return self.of_inputs(survey.fields(parts, len(trees)), list(trees))

    def of_inputs(self, fields: Fields, files: Listed[str]) -> Node:
        """A file of one array has no place for the column `file`, so none is made."""
        is_one_array = self._holds.layout is Layout.ONE
        names = None if is_one_array else DenseColumn(Texts.of(Strings.of(files)), is_bare=True)
        return self._table(Records(flat(fields.items()), len(files), files.__getitem__, self.width), names)

    def _table(self, inputs: Records, files: Items | None) -> Node:
        if not self._mixes_kinds:
            inputs = inputs._replace(
                fields={name: in_one_zone(name, own, self.losses) for name, own in inputs.fields.items()}
            )
        records, path, joins_rows = inputs, "", self.options.get("concat")
        self._note_own_types(inputs)
        if joins_rows:
            nestings = {name: inputs.nesting(name) for name in inputs.fields}
            if self.width and not any(nesting.has_matrix for nesting in nestings.values()):
                nestings = {
                    name: Nesting(own, self.width, takes_rows=True) for name, own in inputs.fields.items()
                }
            counts = inputs.heights(nestings, partial(of_one_length, nestings, ""))
            records = inputs.inner(flat((name, own.rows(counts)) for name, own in nestings.items()), counts)
            files = None if files is None else each_repeated(files, counts)
        self._note_nulls(inputs, records)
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

    def _note_nulls(self, inputs: Records, result: Records) -> None:
        """Only a column of single numbers can have both NaNs and nulls."""
        for name, items in inputs.fields.items() if Keeps.MISSING | Keeps.TYPES in self._holds.keeps else ():
            tensors = [node for node in stored_nodes(Sequence.of(items)) if isinstance(node, Tensor)]
            if len(meanings_of_nan(tensors)) > 1 and not as_numbers(Sequence.of(result.fields.get(name, ()))):
                self.losses.add("nulls beside NaNs, so they become NaN", name, by="one array")

    def _refuse_misfit(self, inputs: Records, name: str, column: Node) -> None:
        """For a column that has not become one array."""
        nesting, holds = Nesting(inputs.fields[name]), self._holds
        if not self.options.get("concat") and (misfit := nesting.misfit(of_rows=False)):
            remedy = (
                "pick other inputs, or other items with --var"
                if nesting.misfit(of_rows=True)
                else "use --concat to join their rows"
                + f", or add --explode {quote(name)}" * (holds.layout is not Layout.ONE)
            )
            raise inputs.refusal(name, misfit, remedy)
        if not self._mixes_kinds and mixed_kinds(uniform(rows_of(column))) and (misfit := nesting.clash()):
            raise inputs.refusal(
                name, misfit, "no one type holds both, so leave it out with --var, or write JSON lines"
            )
