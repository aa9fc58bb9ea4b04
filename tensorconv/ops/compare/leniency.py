"""Nodes of different kinds that stand for the same, since one of two formats cannot tell them apart."""

import math
import re
from collections.abc import Callable, Set
from dataclasses import replace
from operator import itemgetter
from typing import cast

import numpy as np

from tensorconv.core.numerals.exactness import Numerals
from tensorconv.core.strings import Strings
from tensorconv.core.tensors.rows import masked
from tensorconv.core.tensors.storage import Array, DType, Shape
from tensorconv.core.tensors.tensor import Tensor, real_type
from tensorconv.core.tree import (
    MISSING,
    BareKey,
    Dense,
    Items,
    Node,
    Record,
    Scalar,
    Sequence,
    Table,
    Text,
    Texts,
    Times,
    as_nested_lists,
    as_numbers,
    as_texts,
    as_vector,
    batches,
    children,
    has_holes,
    is_one_list,
    is_vector,
    items_of,
    rows_of,
    times,
)
from tensorconv.ops.adapt.spreadsheets import blank_rows, text_columns
from tensorconv.registry.holds import Keeps

_NUMERAL = re.compile(r"[-+.0-9a-z()]+")  # Python also takes 1_000, and the digits of other scripts.
_PARTS = {"real": np.real, "imag": np.imag}


def like(a: Node, b: Node, keeps: Set[Keeps], *, pads_axes: bool) -> Node:
    """`a` as the kind of node that `b` is, if what both formats keep does not tell those apart."""
    match a, b:
        case Text(is_string=True), Texts(size=1) if not b.traits.cls:
            return Texts.of(Strings.of(a.rows), () if b.traits.nested_lists else b.shape)
        case Sequence(shape=(*outer, 1, last) | (*outer, last, 1)), Texts() if (
            Keeps.KINDS not in keeps and len(b.shape) == len(outer) + 1 > 1
        ):  # The last two axes of a grid are one list, if they are a vector.
            return as_texts(replace(a, shape=(*outer, last))) or a
        case Sequence(), Texts() if not b.traits.cls:
            return as_texts(a) or (a if a.items else Texts.of(Strings.of([]), a.shape))
        case Sequence(shape=(_,)), Record() if has_holes(a.items) or (
            Keeps.KEYS not in keeps and b.fields and all(type(key) is BareKey for key in b.fields)
        ):
            return Record(dict(children(a)))
        case Table(shape=(1,), is_struct_array=True), Record() if pads_axes:  # 1x1 is the record itself.
            return items_of(a)[0] or a
        case Scalar(), Tensor() | Texts() if Keeps.KINDS not in keeps:
            return Tensor.of(np.array(a.value))
        case Tensor(), Table() | Record() if (
            Keeps.TYPES not in keeps
            and a.dtype.kind == "c"
            and list(b.columns if isinstance(b, Table) else b.fields) == list(_PARTS)
        ):
            parts: dict[str, Node] = {key: a.mapped(real_type(a.dtype), part) for key, part in _PARTS.items()}
            return Table(parts, a.shape[:1]) if a.ndim and isinstance(b, Table) else Record(parts)
        case Times(), Texts() if Keeps.SPELLINGS not in keeps:
            return times.spelled(a)
        case Texts(), Tensor() if Keeps.SPELLINGS not in keeps:
            is_column = is_one_list(a) and b.shape == (a.size, 1)
            return _spelled_numbers(a, b.dtype, b.shape if is_column else a.shape) or a
        case Text(is_string=True), Tensor(size=1) if Keeps.SPELLINGS not in keeps:
            return _spelled_numbers(Texts.of(Strings.of(a.rows)), b.dtype, b.shape) or a
        case Texts() | Times(), Table() if Keeps.SPELLINGS not in keeps and a.size:
            return _in_columns(a, b) or a
        case Sequence(), Tensor() if (
            Keeps.NANS not in keeps and (numbers := as_numbers(a)) and numbers.missing
        ):
            return numbers.array() or a
    return a


def is_padded(x: Shape, y: Shape) -> bool:
    """Whether one is a scalar or a vector, and the other is the same with more axes, but two at most."""
    return (
        len(x) != len(y)
        and all(len(own) <= 2 and is_vector(own) for own in (x, y))
        and math.prod(x) == math.prod(y)
    )


def as_rows(node: Node) -> Items | None:
    """What a format of nothing but lists has in the list for this node, if it has one."""
    if not isinstance(node, Dense | Sequence | Table) or not node.shape:
        return None
    if len(node.shape) > 2 and 0 not in node.shape:  # All its axes are lists, however short.
        return rows_of(as_nested_lists(node) if isinstance(node, Dense) else node)
    if not (is_vector(node.shape) or 0 in node.shape) or node.traits.nested_lists:
        return rows_of(node)
    if not isinstance(node, Dense):
        return items_of(node)
    return None if node.shape == (1, 1) else rows_of(as_vector(node))


def is_nothing(node: Node) -> bool:
    """Whether it is a missing value, or all that an array has for one."""
    if isinstance(node, Times):
        node = times.seconds(node)
    if isinstance(node, Tensor):
        return node.size > 0 and node.dtype.kind == "f" and bool(np.isnan(node.values()).all())
    if isinstance(node, Texts):
        return node.size > 0 and bool((node.lengths.values() < 0).all())
    return node is MISSING or (isinstance(node, Scalar) and math.isnan(node.value))


def with_blank_rows_filled(node: Node) -> Node:
    """In text, a row of nothing but missing strings begins with an empty one."""
    if not (rows := blank_rows(node)).any():
        return node
    if isinstance(node, Table):
        key, first = next(iter(node.columns.items()))
        return replace(node, columns=node.columns | {key: _emptied(first, rows)})
    if is_one_list(texts := cast(Texts, node)):
        return texts.without_missing()
    return _emptied(texts, np.outer(rows, np.arange(texts.shape[1]) == 0))


def _emptied(node: Node, cells: Array) -> Texts:
    assert isinstance(node, Texts)
    return replace(node, lengths=masked(node.lengths, Tensor.of(cells), 0))


def have_same_offsets(a: Times, b: Times) -> bool:
    """Text has offsets from UTC, and not the names of zones. A column with several is read as UTC."""

    def offsets(array: Times) -> set[int]:
        found = set[int]()
        for batch in batches(times.seconds(array)):
            moments = np.floor(batch[np.isfinite(batch)]).astype(np.int64)
            found.update(np.unique(times.utc_offsets(moments, array.zone)).tolist())
        return found if len(found) < 2 else {0}

    return bool(a.zone and b.zone) and offsets(a) == offsets(b)


def _in_columns(cells: Texts | Times, table: Table) -> Table | None:
    """Nothing in text says whether its first line has the names of the columns. The other side does."""
    columns = text_columns(cells)
    names: list[str | None] = [f"Var{number}" for number in range(1, len(columns) + 1)]
    if isinstance(cells, Texts) and columns[0].size == table.size + 1:
        names = [cast(Texts, column.rearranged(itemgetter(0))).strings().tolist()[0] for column in columns]
        columns = [column.rearranged(itemgetter(slice(1, None))) for column in columns]
    if names != list(table.columns):
        return None
    return Table(dict(zip(table.columns, columns, strict=True)), columns[0].shape[:1])


def _spelled_numbers(texts: Texts, dtype: DType, shape: Shape) -> Tensor | None:
    """The values that a reader of text takes these cells for. None if it would leave one as text."""
    words = [(text or "").strip().lower() or "nan" for text in texts.strings().tolist()]
    if not words or not all(map(_NUMERAL.fullmatch, words)):
        return None
    parse = _PARSERS[dtype.kind]
    try:
        numbers = np.array(list(map(parse, words)), None if dtype.kind in "fc" else dtype)
    except (ValueError, OverflowError):
        return None
    data, offsets, _ = Strings.of(words)
    cells = Numerals(data, offsets[:-1], offsets[1:])
    is_inexact = parse is float and len(cells.out_of_range(numbers)) + len(cells.rounded_integers(numbers))
    return None if is_inexact or len(cells.codes()) else Tensor.of(numbers.reshape(shape))


def _complex(word: str) -> complex:
    if re.search(r"(?<![.\d])\d{16}|e[-+]?\d{3}", word):  # A double may not hold it.
        raise ValueError
    return complex(re.sub(r"(?<=[\d.])i", "j", word))


_PARSERS: dict[str, Callable[[str], complex]] = {
    "b": ("false", "true").index,
    "i": int,
    "u": int,
    "f": float,
    "c": _complex,
}
