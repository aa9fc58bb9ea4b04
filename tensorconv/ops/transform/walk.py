"""Taking one step through a tree: which items are arrays to it, and what becomes of their traits."""

from collections.abc import Callable
from functools import partial
from typing import assert_never

import numpy as np

from tensorconv.core.errors import LossError
from tensorconv.core.tensors.packing import FILLS, unpacked
from tensorconv.core.tensors.rows import masked
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import MemoryStorage, View
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import Traits
from tensorconv.core.tree import (
    MISSING,
    UNNAMED,
    UNSET,
    Alike,
    Bulk,
    Categories,
    Container,
    Dense,
    Link,
    Missing,
    Node,
    Numbers,
    Opaque,
    Record,
    Scalar,
    Sequence,
    Table,
    Text,
    Texts,
    Times,
    Unreadable,
    as_list,
    as_numbers,
    as_texts,
    each_kind,
    has_nans,
    is_numbered,
    items_of,
    list_of_numbers,
    once_for_each_item,
    rebuilt,
    shape_of,
    stored_nodes,
    with_traits,
)
from tensorconv.nn.torch7.parameters import is_module
from tensorconv.nn.torch7.retyping import retyped
from tensorconv.ops.losses import Losses
from tensorconv.ops.tabulate import tables_and_arrays
from tensorconv.ops.tabulate.columns import is_data
from tensorconv.ops.transform.axes import column_for
from tensorconv.ops.transform.step import Step
from tensorconv.ops.transform.values import Cast, RangeFinder
from tensorconv.registry.holds import Keeps


class Walk:
    def __init__(
        self, step: Step, root: Node, losses: Losses, *, into_table: bool = False, is_alone: bool = False
    ) -> None:
        self.has_acted = False
        self._step, self._root, self._losses, self._is_alone = step, root, losses, is_alone
        self._has_numbers = any(isinstance(node, Tensor | Sparse) for node in stored_nodes(root))
        self._into_table = into_table and not step.moves_axes
        # Whether a step for numbers is among the cells of a table, where bare numbers are data too.
        self._in_cells = self._into_table and not is_data(root)
        self._in_list = self._in_records = False  # The fields of a struct array are data too.
        self._visit, self._bulk = once_for_each_item(self._changed), Bulk(self._in_bulk, self._outside)

    @property
    def _takes_bare_numbers(self) -> bool:
        return self._in_cells or self._in_records

    def result(self) -> Node:
        return self._changed("" if isinstance(self._root, Container) else UNNAMED, self._root)

    def _changed(self, name: str, node: Node) -> Node:
        step = self._step
        match node:
            case Tensor():
                return self._tensor(name, node, is_one_of_many=self._in_cells or node.size == 1)
            case Sparse():
                self.has_acted = True
                return with_traits(step.sparse(name, node), node.traits)
            case Texts() | Times() | Categories():
                return node.rearranged(partial(self._dense, name)) if step.moves_axes else node
            case Text() if not (node.is_string or node.empty_shape):
                acts = step.acts_on_characters(shape_of(node) or (), beside_numbers=self._has_numbers)
                return _characters(node, partial(self._dense, name)) if acts else node
            case Scalar() if self._takes_bare_numbers and not (value := np.array(node.value)).dtype.hasobject:
                return self._changed(name, with_traits(Tensor.of(value), node.traits))
            case Record() if isinstance(step, Cast) and self._is_alone and is_module(node):
                self.has_acted = True
                return retyped(name, node, step.dtype, step.tolerance)
            case Record():
                return rebuilt(name, node, self._visit)
            case Table() if not node.is_struct_array:
                return self._table(name, node)
            case Sequence() | Table():
                may_be_rows = self._into_table and not self._in_cells
                found = tables_and_arrays(node, makes_tables=True) if may_be_rows else {}
                return self._listed(name, node, is_rows=list(found) == [UNNAMED])
            case Text() | Scalar() | Missing() | Opaque() | Unreadable() | Link():
                return node
            case _:
                assert_never(node)

    def _dense(self, name: str, tensor: Tensor) -> Tensor:
        self.has_acted = True
        return self._step.dense(name, tensor)

    def _table(self, name: str, table: Table) -> Node:
        def column(path: str, node: Node) -> Node | None:
            return self._listed(path, node, is_rows=True) if is_numbered(node) else self._visit(path, node)

        if not self._step.moves_axes:
            return rebuilt(name, table, column)
        if result := self._step.table(name or UNNAMED, table):
            self.has_acted = True
            return result
        self._losses.add(Keeps.TABLES, name, by=self._step.option)
        return rebuilt(name, Record(table.columns, Traits(attributes=table.traits.attributes)), column)

    def _listed(self, name: str, node: Sequence | Table, *, is_rows: bool) -> Node:
        """Beside arrays, a list of texts or of bare numbers mostly only describes them."""
        if self._step.moves_axes and not self._has_numbers and (texts := as_texts(node)):
            return as_list(texts.rearranged(partial(self._dense, name)))
        # The numbers of lists inside a list are changed in bulk, and not a list at a time.
        numbers = as_numbers(node) if self._step.moves_axes or not self._in_list else None
        if numbers and (is_rows or not self._has_numbers or not _is_of_bare_numbers(node)):
            return self._numbers(name or UNNAMED, numbers, node.traits)
        outer = self._in_list, self._in_cells, self._in_records
        self._in_list, self._in_cells = True, self._in_cells or is_rows
        self._in_records |= isinstance(node, Table) and not self._step.moves_axes
        result = rebuilt(name, node, self._visit, self._bulk)
        self._in_list, self._in_cells, self._in_records = outer
        return result

    def _numbers(self, name: str, numbers: Numbers, traits: Traits) -> Node:
        """A list of them as the one array that it is. Only a list of one axis, or a table's row, can have a gap."""
        step, (values, missing) = self._step, numbers
        if missing and not step.moves_axes:  # A gap takes a value that is there, and so decides nothing.
            values = masked(values, missing, values[int(missing.values().argmin())].values().item())
        values = values.rearranged(partial(self._dense, name))
        if step.moves_axes and not missing and values.ndim == 1:
            return with_traits(list_of_numbers(values), traits)
        missing = step.dense(name, missing) if missing and step.moves_axes else missing
        result = column_for(values, missing, traits)
        if isinstance(result, Tensor) or values.ndim == 1 or self._into_table:
            return result
        array = numbers.array() if step.moves_axes else Numbers(values, missing).array()
        if not array:
            raise LossError(f"'{name}' has gaps, and integers that a double would round; drop {step.option}")
        self._losses.add(
            Keeps.MISSING, name, "now of doubles" * (array.dtype != values.dtype), by=step.option
        )
        return with_traits(step.dense(name, array) if step.moves_axes else array, traits)

    def _tensor(self, name: str, tensor: Tensor, *, is_one_of_many: bool) -> Tensor:
        step, self.has_acted = self._step, True
        meant = tensor if step.keeps_packing(tensor) else unpacked(name, tensor)
        result = step.one_of_many(name, meant) if is_one_of_many else step.dense(name, meant)
        traits = meant.traits
        if traits.column_names:
            traits = traits._replace(column_names=_column_names(step, name, meant, result))
            if not traits.column_names:
                self._losses.add(Keeps.COLUMN_NAMES, name, by=step.option)
        fills = [key for key in FILLS if key in tensor.traits.attributes] if step.makes_nan_a_number else []
        if fills and has_nans(meant):
            self._losses.add("missing values, so they become numbers", name, by=step.option)
        # The number that marked the missing ones would mark others.
        for key in traits.attributes.keys() & fills:
            self._losses.add(Keeps.ATTRIBUTES, f"{name}@{key}", by=step.option)
            traits = traits._replace(attributes={k: v for k, v in traits.attributes.items() if k != key})
        return with_traits(result, traits)

    def _in_bulk(self, alike: Alike) -> Alike | None:
        step, values = self._step, alike.values
        if alike.is_bare and not self._takes_bare_numbers:
            return alike
        if step.moves_axes or not isinstance(values, Tensor):
            return None if step.moves_axes else alike
        samples = () if step.is_elementwise or self._in_cells else alike.samples()
        if any(isinstance(sample, Dense) and sample.size > 1 for _, sample in samples):
            return None
        result = self._tensor(alike.path, values, is_one_of_many=True)
        return alike._replace(values=result, is_bare=False) if result.shape == values.shape else None

    def _outside(self, _: str, sample: Node) -> Node | None:
        if sample is MISSING and isinstance(self._step, RangeFinder):
            return UNSET  # so that it is not shown what lies under a gap
        return None if self._step.moves_axes and isinstance(sample, Sequence) else sample


def _is_of_bare_numbers(node: Sequence | Table) -> bool:
    return any(isinstance(item, Scalar) for item in each_kind(items_of(node)))


def _characters(text: Text, move: Callable[[Tensor], Tensor]) -> Text:
    """Short rows are padded with blanks, as in MATLAB."""
    height, width, *pages = shape_of(text) or ()
    letters = np.array([[ord(letter) for letter in row.ljust(width)] for row in text.rows], np.uint32)
    grid = np.moveaxis(letters.reshape((height, *pages, width), order="F"), -1, 1)
    moved = move(Tensor.of(np.ascontiguousarray(grid))).values()
    moved = moved.reshape((1,) * (2 - moved.ndim) + moved.shape)
    if not moved.size:
        return Text(("",), empty_shape=moved.shape, traits=text.traits)
    rows = np.moveaxis(moved, 1, -1).reshape((-1, moved.shape[1]), order="F")
    return Text(tuple("".join(map(chr, row)) for row in rows.tolist()), moved.shape[2:], traits=text.traits)


def _column_names(step: Step, name: str, tensor: Tensor, result: Tensor) -> tuple[str, ...]:
    """They follow their columns, for as long as those are the columns of a matrix."""
    names = tensor.traits.column_names
    if result.ndim != 2 or not step.moves_axes:
        return names if result.ndim == 2 else ()
    numbers = Tensor(MemoryStorage(np.arange(len(names))), View(tensor.shape, (0, 1)))
    moved = step.dense(name, numbers)
    if moved.storage is not numbers.storage or moved.view.strides[0]:
        return ()
    first_row = Tensor(moved.storage, View(moved.shape[1:], moved.view.strides[1:], moved.view.offset))
    return tuple(names[at] for at in first_row.values().tolist())
