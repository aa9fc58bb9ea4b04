"""The steps that move or cut axes."""

import math
import re
from collections.abc import Sequence as Listed
from functools import partial
from operator import itemgetter
from types import EllipsisType

from tensorconv.core.errors import TensorconvError
from tensorconv.core.limits import check_shape
from tensorconv.core.tensors.copy import reshaped
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import Traits
from tensorconv.core.tree import (
    MISSING,
    Dense,
    Node,
    Table,
    as_numbers,
    batches,
    is_table,
    list_of_numbers,
    shape_of,
    some_rows,
    with_traits,
)
from tensorconv.core.wording import spell_shape
from tensorconv.ops.transform.step import Step

_SLICE_ENTRY = re.compile(r"(-?\d+)?(?::(-?\d+)?(?::(-?0*[1-9]\d*)?)?)?", re.ASCII)


class _Move(Step):
    moves_axes = True

    def table(self, name: str, table: Table) -> Table | None:
        """A column of several values in each row, such as stacked images, may be rearranged within the rows."""
        wide = {
            key: column.rearranged(partial(self.dense, key))
            for key, column in table.columns.items()
            if isinstance(column, Dense) and math.prod(column.shape[1:]) > 1 and self.keeps_rows(table.size)
        }
        if wide and all(column.shape[0] == table.size for column in wide.values()):
            return table.with_columns(table.columns | wide)
        if len(table.columns) == 1 and all(
            isinstance(c, Dense) or as_numbers(c) for c in table.columns.values()
        ):
            return None
        raise TensorconvError(f"{self.option} does not apply to the table '{name}'; pick a column with --var")

    def keeps_rows(self, count: int) -> bool:
        return False


class Slice(_Move):
    option = "--slice"

    def __init__(self, spelled: str) -> None:
        self._spelled = spelled

    def dense(self, name: str, tensor: Tensor) -> Tensor:
        return tensor[_full_index(name, tensor.shape, self._spelled)]

    def sparse(self, name: str, matrix: Sparse) -> Sparse | Tensor:
        index = _full_index(name, matrix.shape, self._spelled)
        part = matrix.part(
            *(range(extent)[_as_slice(at)] for at, extent in zip(index, matrix.shape, strict=True))
        )
        rest = [slice(None) if isinstance(at, slice) else 0 for at in index]
        return part.dense()[rest] if 0 in rest else part

    def acts_on_characters(self, shape: Shape, *, beside_numbers: bool) -> bool:
        return not beside_numbers

    def table(self, name: str, table: Table) -> Table:
        """Rows, and then perhaps columns."""
        rows, columns = map(_as_slice, _full_index(name, shape_of(table) or (), self._spelled))
        names = list(table.columns)
        kept = names[: table.has_index] + names[table.has_index :][columns]
        return _rows(table.with_columns({key: table.columns[key] for key in kept}), rows)


class Permute(_Move):
    option = "--permute"

    def __init__(self, axes: Listed[int]) -> None:
        self._axes = axes

    def dense(self, name: str, tensor: Tensor) -> Tensor:
        return tensor.permuted(self._order(name, tensor.shape))

    def sparse(self, name: str, matrix: Sparse) -> Sparse:
        return matrix.transposed() if self._order(name, matrix.shape) == [1, 0] else matrix

    def acts_on_characters(self, shape: Shape, *, beside_numbers: bool) -> bool:
        return not beside_numbers or len(shape) == len(self._axes)

    def keeps_rows(self, count: int) -> bool:
        return self._axes[0] == 0

    def _order(self, name: str, shape: Shape) -> list[int]:
        order = [axis + len(shape) if axis < 0 else axis for axis in self._axes]
        if sorted(order) != list(range(len(shape))):
            raise TensorconvError(
                f"--permute must list each axis of '{name}' ({spell_shape(shape)}) once, counting from 0"
            )
        return order


class ReverseAxes(_Move):
    option = "--reverse-axes"

    def dense(self, name: str, tensor: Tensor) -> Tensor:
        return tensor.reversed()

    def sparse(self, name: str, matrix: Sparse) -> Sparse:
        return matrix.transposed()

    def acts_on_characters(self, shape: Shape, *, beside_numbers: bool) -> bool:
        return True


class Reshape(_Move):
    option = "--reshape"

    def __init__(self, shape: Listed[int]) -> None:
        self._shape = shape

    def dense(self, name: str, tensor: Tensor) -> Tensor:
        shape = _resolved(name, tensor, self._shape)
        return tensor if shape == tensor.shape else reshaped(tensor, shape)

    def keeps_rows(self, count: int) -> bool:
        return self._shape[0] in (-1, count)

    def sparse(self, name: str, matrix: Sparse) -> Tensor:
        return self.dense(name, matrix.dense())

    def acts_on_characters(self, shape: Shape, *, beside_numbers: bool) -> bool:
        return not beside_numbers


class Squeeze(_Move):
    option = "--squeeze"

    def dense(self, name: str, tensor: Tensor) -> Tensor:
        return tensor.squeezed()

    def sparse(self, name: str, matrix: Sparse) -> Sparse | Tensor:
        return matrix.dense().squeezed() if 1 in matrix.shape else matrix

    def acts_on_characters(self, shape: Shape, *, beside_numbers: bool) -> bool:
        return False

    def table(self, name: str, table: Table) -> Table:
        def within_rows(tensor: Tensor) -> Tensor:
            return tensor.permuted(
                [axis for axis, extent in enumerate(tensor.shape) if extent != 1 or not axis]
            )

        return table.with_columns(
            table.columns
            | {
                key: column.rearranged(within_rows)
                for key, column in table.columns.items()
                if isinstance(column, Dense)
            }
        )


def _rows(table: Table, rows: slice) -> Table:
    part, cut = some_rows(table, rows), itemgetter(rows)
    columns = dict(part.columns)
    for key, column in table.columns.items():
        if (numbers := as_numbers(column)) and numbers.missing:
            columns[key] = column_for(numbers.values.rearranged(cut), cut(numbers.missing), column.traits)
        elif is_table(column):
            columns[key] = _rows(column, rows)
    return part.with_columns(columns)


def column_for(values: Tensor, missing: Tensor | None, traits: Traits) -> Node:
    """Numbers are an array, unless one of them is missing."""
    if missing and any(flags.any() for flags in batches(missing)):
        return with_traits(list_of_numbers(values, missing) if values.ndim else MISSING, traits)
    return with_traits(values, traits._replace(real_nans=values.traits.real_nans))


def _as_slice(index: slice | int) -> slice:
    return index if isinstance(index, slice) else slice(index, index + 1 or None)


def _parse_slice(text: str) -> list[slice | int | EllipsisType]:
    entries: list[slice | int | EllipsisType] = []
    for word in "".join(text.split()).removeprefix("[").removesuffix("]").removesuffix(",").split(","):
        if word == "..." and ... not in entries:
            entries.append(...)
        elif word and (found := _SLICE_ENTRY.fullmatch(word)):
            entries.append(
                slice(*(number and int(number) for number in found.groups())) if ":" in word else int(word)
            )
        else:
            raise TensorconvError(
                f"--slice does not understand '{word}'; write it as in NumPy, like 0:10,:,::2"
            )
    return entries


def _full_index(name: str, shape: tuple[int, ...], spelled: str) -> list[slice | int]:
    """What --slice says, with an entry for each axis."""
    entries = _parse_slice(spelled)
    index = [entry for entry in entries if not isinstance(entry, EllipsisType)]
    what = f"'{name}' ({spell_shape(shape)})"
    if len(index) > len(shape):
        raise TensorconvError(
            f"--slice has more entries than {what} has axes; --var picks the arrays to slice"
        )
    gap = entries.index(...) if ... in entries else len(index)
    index[gap:gap] = [slice(None)] * (len(shape) - len(index))
    if any(
        isinstance(at, int) and not -extent <= at < extent for at, extent in zip(index, shape, strict=True)
    ):
        raise TensorconvError(f"--slice has an index outside {what}; indices count from 0")
    return index


def _resolved(name: str, tensor: Tensor, shape: Listed[int]) -> tuple[int, ...]:
    known = math.prod(extent for extent in shape if extent != -1)
    resolved = [tensor.size // known if extent == -1 and known else extent for extent in shape]
    if list(shape).count(-1) > 1 or min(resolved) < 0 or math.prod(resolved) != tensor.size:
        raise TensorconvError(
            f"--reshape cannot make {spell_shape(shape)} of '{name}' ({spell_shape(tensor.shape)})"
        )
    return check_shape(resolved)
