"""A column of lists of uneven length, held as Arrow holds it: all the elements, and where each list lies."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from tensorconv.core.immutable import immutable
from tensorconv.core.nodes.arrays import Dense, Texts, batches
from tensorconv.core.nodes.columns import as_list, records_of, rows_of, some_rows, table_of
from tensorconv.core.nodes.tree import (
    Node,
    Packed,
    Records,
    Restate,
    Sequence,
    Table,
)
from tensorconv.core.tensors.storage import Array
from tensorconv.core.tensors.tensor import Tensor


@immutable
class Lists(Packed):
    """The items of a `Sequence`. Each is a run of the rows of the column `elements`."""

    elements: Node
    starts: Tensor
    lengths: Tensor  # negative for a hole
    is_column = True

    @classmethod
    def end_to_end(cls, elements: Node, lengths: Array) -> "Lists":
        sizes = lengths.clip(0)
        return cls(elements, Tensor.of(sizes.cumsum() - sizes), Tensor.of(lengths))

    def __len__(self) -> int:
        return self.starts.size

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return replace(self, starts=self.starts[index], lengths=self.lengths[index])
        return self._item(self.starts[index].values().item(), self.lengths[index].values().item())

    def __iter__(self) -> Iterator[Node | None]:
        starts, lengths = (
            chain.from_iterable(batch.tolist() for batch in batches(part))
            for part in (self.starts, self.lengths)
        )
        return map(self._item, starts, lengths)

    def stored(self) -> list[Node]:
        return [self.elements]

    def changed(self, change_rows: Restate, change: Restate) -> "Lists | None":
        elements = _changed(self.elements, change_rows, change)
        return None if elements is None else replace(self, elements=elements)

    def _item(self, start: int, length: int) -> Node | None:
        if length < 0:
            return None
        elements = self.elements
        if isinstance(elements, Tensor):
            return elements[start : start + length]
        run = some_rows(Table({"": elements}, row_count(elements)), slice(start, start + length)).columns[""]
        return records_of(run) if isinstance(run, Table) else as_list(run) if isinstance(run, Texts) else run


def _changed(column: Node, change_rows: Restate, change: Restate) -> Node | None:
    if isinstance(column, Sequence) and isinstance(column.items, Packed):
        items = column.items.changed(change_rows, change)
        return None if items is None else Sequence(items, column.shape)
    old = records_of(column) if isinstance(column, Table) else column
    new = change_rows(old) if isinstance(old, Dense | Records) else None
    if (
        not isinstance(new, Dense | Records)
        or type(new) is not type(old)
        or new.shape[0] != row_count(column)
    ):
        return None
    return table_of(new) if isinstance(new, Records) and old is not column else new


def row_count(column: Node) -> int:
    return column.rows if isinstance(column, Table) else len(rows_of(column))
