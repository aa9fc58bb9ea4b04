"""Lists of nothing but strings, or nothing but numbers, and the arrays that stand for them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensorconv.core.strings import Strings
from tensorconv.core.tensors.copy import reshaped
from tensorconv.core.tensors.rows import masked
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import PLAIN
from tensorconv.core.tree.arrays import Texts, as_vector, batches
from tensorconv.core.tree.cells import in_one_array, stacked, uniform
from tensorconv.core.tree.columns import DenseColumn, OptionalColumn
from tensorconv.core.tree.joining import holds_exactly
from tensorconv.core.tree.nodes import MISSING, Items, Missing, Node, Scalar, Sequence, Text
from tensorconv.core.tree.walking import each_kind

_DOUBLE = np.dtype(np.float64)


def holds_only(node: Sequence, accepts: Callable[[Node], bool]) -> bool:
    """Whether each item is accepted or is missing. It is asked of what `each_kind` gives."""
    return all(isinstance(item, Missing) or (item and accepts(item)) for item in each_kind(node.items))


def as_texts(node: Node) -> Texts | None:
    """An array of texts; or a list of nothing but strings, or the rows of a character array, as one."""
    if isinstance(node, Texts):
        return node
    if isinstance(node, Text) and len(node.rows) > 1:
        return Texts.of(Strings.of(node.rows))
    if not (isinstance(node, Sequence) and holds_only(node, lambda item: isinstance(item, Text))):
        return None
    texts = stacked(node.items)
    if not isinstance(texts, Texts):
        return None
    return replace(texts.rearranged(lambda tensor: reshaped(tensor, node.shape, "F")), traits=node.traits)


def as_list(texts: Texts) -> Sequence:
    """The reverse of `as_texts`."""
    strings = DenseColumn(replace(as_vector(texts, "F"), traits=PLAIN), is_bare=True)
    return Sequence(strings, texts.shape, texts.traits)


def list_of_numbers(values: Tensor, missing: Tensor | None = None) -> Sequence:
    """A table's column of numbers of which some are missing, or else a list of bare numbers."""
    return Sequence.of(
        OptionalColumn(DenseColumn(values), missing) if missing else DenseColumn(values, is_bare=True)
    )


class Numbers(NamedTuple):
    """What a list of single numbers holds. Where one is missing, its value means nothing."""

    values: Tensor
    missing: Tensor | None

    def array(self) -> Tensor | None:
        """With NaN for what is missing, for which integers become doubles. None if one would round."""
        values, missing = self
        if missing is None:
            return values
        dtype = values.dtype if values.dtype.kind in "fc" else _DOUBLE
        return masked(values.astype(dtype), missing, np.nan) if holds_exactly(dtype, values) else None

    def loses_by_nan(self) -> bool:
        """Whether `array` says less: it has another type, or NaNs of two meanings."""
        values, missing = self
        if missing is None or values.dtype.kind not in "fc":
            return missing is not None
        return any(
            np.any(np.isnan(own) & ~flags)
            for own, flags in zip(batches(values), batches(missing), strict=True)
        )


def as_numbers(node: Node) -> Numbers | None:
    """A list of one axis that holds bare numbers, or single numbers of which some are missing."""
    if not (
        isinstance(node, Sequence)
        and len(node.shape) == 1
        and node.items
        and holds_only(node, _is_one_number)
    ):
        return None
    column = uniform(node.items)
    column, missing = (
        (column.column, column.missing) if isinstance(column, OptionalColumn) else (column, None)
    )
    if isinstance(column, DenseColumn) and isinstance(column.rows, Tensor) and (missing or column.is_bare):
        return Numbers(column.rows, missing)
    return None


def as_rows_of_numbers(items: Items) -> Numbers | None:
    """Arrays of one shape, of which some are missing."""
    match in_one_array(items):
        case OptionalColumn(DenseColumn(Tensor() as rows), missing):
            return Numbers(rows, missing)
    return None


def _is_one_number(item: Node) -> bool:
    is_number = isinstance(item, Scalar) or (isinstance(item, Tensor) and not item.ndim)
    return is_number and not (item.traits.cls or item.traits.attributes)


def is_of_variables(root: Sequence) -> bool:
    """Whether a list at the top of a file is the file's several items, and not one item made of values."""
    kinds = list(each_kind(root.items))
    return not kinds or not (
        any(item is MISSING for item in kinds) or all(isinstance(item, Scalar | Text) for item in kinds)
    )
