"""The planning step: fitting a tree to what a format holds, and finding what would be lost.

Types, shapes, sizes and names are settled before anything is written. Whether each value fits a narrower
type shows as it is copied, into a file that has no name yet.
"""

import re
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from tensorconv.core.casting import Tolerance, always_fits, cast
from tensorconv.core.errors import LossError, listing, spell_shape, spell_size
from tensorconv.core.sparse import Sparse
from tensorconv.core.storage import DType
from tensorconv.core.tensor import Tensor
from tensorconv.core.tree import (
    UNSET,
    Leaf,
    Node,
    Opaque,
    Record,
    Scalar,
    Sequence,
    Text,
    leaves,
    map_leaves,
    variables,
    walk,
)
from tensorconv.ops.naming import NOT_BYTES, renamings, valid_names
from tensorconv.registry import Format
from tensorconv.registry.holds import Layout, Names, Strings

_UNFIT_TEXT = {
    Strings.UNICODE: re.compile(r"[\0\ud800-\udfff]"),
    Strings.MATLAB: re.compile(r"[\ud800-\udfff]"),
    Strings.BYTES: NOT_BYTES,
}


class TooLargeError(LossError):
    """A variable is over the limit of this version of the format."""


class Plan(NamedTuple):
    root: Node  # for a format of one array, a record of all the arrays
    left_out: list[str]
    changes: list[str]


def adapt(root: Node, target: Format) -> Plan:
    planner = _Planner(target)
    fitted = planner.fit(root)
    return Plan(fitted, planner.left_out, planner.changes)


class _Planner:
    def __init__(self, target: Format) -> None:
        assert target.holds
        self.left_out: list[str] = []
        self.changes: list[str] = []
        self._title = target.title
        self._holds = target.holds
        self._renamed: dict[str, str] = {}

    def fit(self, root: Node) -> Node:
        holds = self._holds
        if holds.layout is Layout.ONE:
            return Record(self._arrays(root))
        if holds.layout is Layout.FLAT:
            root = Record(dict(leaves(root, self.changes)))
        fitted = map_leaves(root, self._leaf)
        if fitted is None or (self.left_out and not leaves(fitted)):
            raise LossError(f"it holds nothing that {self._title} can: only {listing(self.left_out)}")
        if holds.layout is Layout.FLAT and any(
            isinstance(node, Sequence) for node in variables(fitted).values()
        ):
            fitted = Record(dict(leaves(fitted, self.changes)))  # the rows of a text
        elif holds.names is not Names.ANY:
            fitted = Record(variables(fitted))
        fitted = self._named(fitted)
        self.changes += renamings(self._renamed.items())
        if holds.max_variable_bytes:
            for name, variable in variables(fitted).items():
                self._check_size(name, variable, holds.max_variable_bytes)
        return fitted

    def _arrays(self, root: Node) -> dict[str, Node]:
        found = leaves(root, self.changes)
        # A number stands in for an array only where there is no real one.
        has_arrays = any(isinstance(leaf, Tensor | Sparse) for leaf in found.values())
        arrays: dict[str, Node] = {}
        for name, leaf in found.items():
            if isinstance(leaf, Scalar) and has_arrays:
                self.left_out.append(f"'{name}' (number)")
            elif fitted := self._leaf(name, leaf):
                arrays[name] = fitted
        if not arrays:
            raise LossError(
                "it holds no array" + (f", only {listing(self.left_out)}" if self.left_out else "")
            )
        return arrays

    def _leaf(self, name: str, leaf: Leaf) -> Node | None:
        if isinstance(leaf, Tensor):
            return self._tensor(name, leaf)
        if isinstance(leaf, Sparse):
            if not self._holds.sparse:
                return self._tensor(name, leaf.dense())
            self._check_extents(name, leaf.shape)
            return leaf.with_values(lambda values: self._sparse_values(name, values))
        if isinstance(leaf, Scalar):
            return leaf if self._holds.numbers else self._tensor(name, Tensor.of(np.array(leaf.value)))
        if isinstance(leaf, Text) and self._holds.strings is not Strings.NONE:
            return self._text(name, leaf)
        if isinstance(leaf, Opaque) and leaf.is_array:
            raise LossError(f"'{name}' cannot be converted ({leaf.kind}); pick the other items with --var")
        self.left_out.append(f"'{name}' ({leaf.kind if isinstance(leaf, Opaque) else 'text'})")
        return None

    def _tensor(self, name: str, tensor: Tensor) -> Tensor:
        holds = self._holds
        if tensor.ndim > holds.max_rank:
            raise LossError(
                f"'{name}' has {tensor.ndim} axes ({spell_shape(tensor.shape)}), and {self._title} holds "
                f"{holds.max_rank}; use --reshape, --slice or --squeeze"
            )
        self._check_extents(name, tensor.shape)
        if holds.max_variable_elements and tensor.size > holds.max_variable_elements:
            raise LossError(
                f"'{name}' has more than the {holds.max_variable_elements:,} elements of {self._title}"
            )
        if not holds.empty_shapes and not tensor.size and tensor.shape != (0,):
            self.changes.append(
                f"'{name}' ({spell_shape(tensor.shape)}) becomes an empty array without a shape"
            )
            tensor = Tensor.of(np.empty(0, tensor.dtype))
        return self._typed(name, tensor).with_rank(holds.min_rank)

    def _typed(self, name: str, tensor: Tensor) -> Tensor:
        dtype = stand_in(tensor.dtype, self._holds.dtypes)
        if dtype is None:
            narrower = " or --dtype complex64" if "complex64" in self._holds.dtypes else ""
            raise LossError(
                f"'{name}' is {tensor.dtype}, which {self._title} does not hold; "
                f"use --part real, imag, abs, angle or pair{narrower}"
            )
        if dtype == tensor.dtype:
            return tensor
        remedy = f"{self._title} has no wider integers, so use another format (--to), or --dtype with --lossy"
        return cast(tensor, dtype, Tolerance.EXACT, name, remedy)

    def _sparse_values(self, name: str, values: Tensor) -> Tensor:
        """MATLAB's sparse matrices are logical or double."""
        if values.dtype == np.bool_:
            return self._typed(name, values)
        double = np.result_type(values.dtype, np.float64)
        return cast(values, double, Tolerance.EXACT, name, "save it as a dense array")

    def _text(self, name: str, text: Text) -> Node:
        strings = self._holds.strings
        if len(text.rows) > 1 and strings is not Strings.MATLAB:
            return Sequence.of(self._text(name, Text((row,))) for row in text.rows)
        if not any(map(_UNFIT_TEXT[strings].search, text.rows)):
            return text
        self.changes.append(f"'{name}' is not plain text, and becomes its bytes as uint8")
        data = "\n".join(NOT_BYTES.sub("\ufffd", row) for row in text.rows)
        return self._tensor(name, Tensor.of(np.frombuffer(data.encode(errors="surrogateescape"), np.uint8)))

    def _named(self, node: Node) -> Node:
        if isinstance(node, Record):
            keys = list(node.fields)
            names = valid_names(keys, self._holds.names)
            self._renamed |= {old: new for old, new in zip(keys, names, strict=True) if old != new}
            return replace(node, fields=dict(zip(names, map(self._named, node.fields.values()), strict=True)))
        if not isinstance(node, Sequence):
            return node
        if self._holds.names is Names.MATLAB:
            node = _without_holes(node)
        fields = node.field_names and tuple(valid_names(list(node.field_names), self._holds.names))
        return Sequence([item and self._named(item) for item in node.items], node.shape, fields)

    def _check_extents(self, name: str, shape: tuple[int, ...]) -> None:
        limit = self._holds.max_extent
        if limit and max(shape, default=0) > limit:
            raise TooLargeError(
                f"'{name}' has an axis of {max(shape):,}, and {self._title} stops at {limit:,}"
            )

    def _check_size(self, name: str, variable: Node, limit: int) -> None:
        size = sum(map(_stored_size, (node for _, node in walk(variable))))
        if size > limit + _stored_size(UNSET):
            raise TooLargeError(
                f"'{name}' takes {spell_size(size)}, and a variable of {self._title} must stay under 2 GiB; "
                "use --mat-version 7.3"
            )


def _stored_size(node: Node) -> int:
    """An upper estimate, with room for the header of each item."""
    if isinstance(node, Tensor | Sparse):
        return node.nbytes + 128
    return 4 * sum(map(len, node.rows)) + 128 if isinstance(node, Text) else 128


def _without_holes(sequence: Sequence) -> Sequence:
    """MATLAB has no holes: every cell, and every field of every element, holds at least []."""
    if sequence.field_names is None:
        return replace(sequence, items=[item or UNSET for item in sequence.items])
    found = [item.fields if isinstance(item, Record) else {} for item in sequence.items]
    names = tuple(
        name for name in sequence.field_names if not found or any(name in fields for fields in found)
    )
    return Sequence(
        [Record({name: fields.get(name, UNSET) for name in names}) for fields in found],
        sequence.shape,
        names,
    )


@cache
def stand_in(dtype: DType, held: tuple[str, ...]) -> DType | None:
    """The smallest held type that `dtype` always fits, or else the one that its values may fit."""
    types = sorted(map(np.dtype, held), key=lambda other: (other.itemsize, other.kind != "u"))
    if dtype in types:
        return dtype
    is_integer = dtype.kind in "biu"
    related = [other for other in types if other.kind in ("iu" if is_integer else dtype.kind)]
    candidates = related or [other for other in types if is_integer and other.kind == "f"]
    widest = candidates[-1] if is_integer else None
    return next((other for other in candidates if always_fits(dtype, other)), widest)
