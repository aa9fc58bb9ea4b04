"""Comparing two nodes: their kinds, shapes, classes, attributes, sharing and contents."""

from collections import deque
from collections.abc import Hashable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import assert_never, cast

import numpy as np

from tensorconv.core.nodes.arrays import Categories, Dense, Texts, Times
from tensorconv.core.nodes.columns import masked, named_columns
from tensorconv.core.nodes.kinds import kind_of, shape_of
from tensorconv.core.nodes.packing import packed
from tensorconv.core.nodes.traits import PLAIN
from tensorconv.core.nodes.tree import (
    Items,
    Link,
    Node,
    Opaque,
    Record,
    Records,
    Scalar,
    Sequence,
    Stack,
    Table,
    Text,
    Unreadable,
)
from tensorconv.core.nodes.walking import UNNAMED, joined, shared_items
from tensorconv.core.tensors.sharing import SharedStorage, footprint
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.wording import spell_shape
from tensorconv.ops.compare.leniency import as_numbers, is_nothing, of_one_kind
from tensorconv.ops.compare.values import (
    Criteria,
    number_differences,
    quoted,
    text_differences,
    time_differences,
)
from tensorconv.registry.holds import Holds, Keeps


class Comparison:
    def __init__(
        self, files: tuple[str, str], holds: tuple[Holds, Holds], keeps: Keeps, criteria: Criteria
    ) -> None:
        self._files = files
        self._keeps = frozenset(keeps)
        self._rules = [side.names for side in holds]
        # A cell of text that spells a number is read as that number.
        self._has_cells = [not side.keeps & (Keeps.TYPES | Keeps.NUMBERS) for side in holds]
        self._has_nulls = False  # whether NaN or [] can stand for a hole here
        self._criteria = criteria
        self._compares_types = Keeps.TYPES in keeps and not criteria.any_type
        self._partners: tuple[dict[Hashable, Hashable], dict[Hashable, Hashable]] = {}, {}
        self._twins: tuple[dict[Hashable, Hashable], dict[Hashable, Hashable]] = {}, {}
        self._linked: deque[tuple[str, Node, Node]] = deque()

    def of(self, a: Node, b: Node) -> Iterator[str]:
        yield from self._pair("", a, b)
        shared = (shared_items(a), shared_items(b)) if self._linked else ({}, {})
        while self._linked:  # Links are followed last, and one at a time, since their chains can be long.
            path, *ends = self._linked.popleft()
            x, y = (
                items.get(end.traits.identity, Opaque("broken reference")) if isinstance(end, Link) else end
                for end, items in zip(ends, shared, strict=True)
            )
            yield from self._pair(path, x, y)

    def _pair(self, path: str, a: Node | None, b: Node | None) -> Iterator[str]:
        name = path or UNNAMED
        if a is None or b is None:
            if a is not b and not (self._has_nulls and is_nothing(a or b)):
                yield f"{name}: only in {self._files[a is None]}"
            return
        if self._has_nulls and Keeps.TYPES in self._keeps and is_nothing(a) and is_nothing(b):
            return  # A typed column has one null for every kind of nothing.
        if isinstance(a, Link) or isinstance(b, Link):
            self._linked.append((path, a, b))
            return
        if isinstance(a, Table) != isinstance(b, Table):
            a, b = (
                named_columns(x) if isinstance(x, Tensor) and x.traits.column_names else x for x in (a, b)
            )
        if a.traits is not PLAIN or b.traits is not PLAIN:
            if (met := self._has_met(a, b)) is not False:
                yield from (() if met else [f"{name}: is shared differently in the two files"])
                return
            yield from self._traits(path, a, b)
        if type(a) is not type(b) or isinstance(a, Sequence) or Keeps.KINDS not in self._keeps:
            a, b = of_one_kind(a, b, self._keeps)
            a, b = (
                as_numbers(a, b) if self._has_cells[1] else a,
                as_numbers(b, a) if self._has_cells[0] else b,
            )
        if unreadable := next((side for side in (a, b) if isinstance(side, Unreadable)), None):
            yield f"{name}: cannot be compared: {unreadable.cause}"
        elif type(a) is not type(b) and not (
            isinstance(a, Tensor | Sparse) and isinstance(b, Tensor | Sparse)
        ):
            yield f"{name}: {kind_of(a)} against {kind_of(b)}"
        elif not self._same_shape(shape_of(a) or (), shape_of(b) or ()) and not isinstance(a, Text):
            yield f"{name}: shape {spell_shape(shape_of(a) or ())} against {spell_shape(shape_of(b) or ())}"
        else:
            yield from self._contents(path, a, b)

    def _has_met(self, a: Node, b: Node) -> bool | None:
        """Whether these two were compared before; None if one of them was compared with another."""
        own = a.traits.identity, b.traits.identity
        known = [
            (partners, key) for partners, key in zip(self._partners, own, strict=True) if key in partners
        ]
        if known:
            return (len(known) == 2 and self._partners[0][own[0]] == own[1]) or None
        for partners, key, other in zip(self._partners, own, own[::-1], strict=True):
            if key is not None:
                partners[key] = other
        return False

    def _are_tied_otherwise(self, a: Tensor, b: Node) -> bool:
        if not (isinstance(b, Tensor) and a.size):
            return False
        if not (isinstance(a.storage, SharedStorage) or isinstance(b.storage, SharedStorage)):
            return False
        x, y = footprint(a), footprint(b)
        return (self._twins[0].setdefault(x, y), self._twins[1].setdefault(y, x)) != (y, x)

    def _traits(self, path: str, a: Node, b: Node) -> Iterator[str]:
        name, x, y = path or "the top level", a.traits, b.traits
        # A writer gives an array or a table the class that its system has for that kind.
        implied = [not t.cls or (t.cls.builtin and isinstance(n, Dense | Table)) for t, n in ((x, a), (y, b))]
        is_in_items = Keeps.KINDS not in self._keeps and {type(a), type(b)} == {Sequence, Records}
        if x.cls != y.cls and not (is_in_items or (all(implied) and not (x.cls and y.cls))):
            names = [t.cls.name if t.cls else "none" for t in (x, y)]
            if names[0] != names[1]:
                yield f"{name}: class {names[0]} against {names[1]}"
            elif Keeps.KINDS in self._keeps:
                yield f"{name}: another version of the class {names[0]}"
        elif (x.cls and y.cls) and (x.native is not None or y.native is not None):
            yield from self._pair(f"{path}({x.cls.system} state)", x.native, y.native)
        if x.column_names != y.column_names and Keeps.COLUMN_NAMES in self._keeps:
            yield f"{path or UNNAMED}: the names of the columns differ"
        yield from self._named(path, x.attributes, y.attributes, "@")

    def _contents(self, path: str, a: Node, other: Node) -> Iterator[str]:
        """The two are of one kind and one shape."""
        lines: Iterator[str] | list[str] = []
        match a:
            case Record():
                yield from self._named(path, a.fields, cast(Record, other).fields)
            case Table():
                columns = cast(Table, other).columns
                if list(a.columns) != list(columns) and set(a.columns) == set(columns):
                    lines = ["the columns are in another order"]
                yield from self._named(path, a.columns, columns)
            case Sequence():
                yield from self._items(path, None, a.items, cast(Sequence, other).items)
            case Records():
                fields = cast(Records, other).fields
                for key, partner in self._matched(list(a.fields), list(fields)):
                    if key is None or partner is None:
                        yield f"{joined(path, key or partner or '')}: only in {self._files[key is None]}"
                    else:
                        yield from self._items(path, key, a.fields[key], fields[partner])
            case Tensor() if Keeps.VIEWS in self._keeps and self._are_tied_otherwise(a, other):
                lines = ["shares its values differently in the two files"]
            case Tensor() | Sparse() | Texts() | Times() | Categories():
                lines = self._values(a, other)
            case Scalar() if a.value == cast(Scalar, other).value and kind_of(a) == kind_of(other):
                pass
            case Scalar():
                lines = self._values(
                    *(Tensor.of(np.array(cast(Scalar, side).value + 0.0)) for side in (a, other))
                )
                lines = list(lines) or [f"{kind_of(a)} against {kind_of(other)}"] * (
                    kind_of(a) != kind_of(other)
                )
            case Text():
                b = cast(Text, other)
                if rows := next(
                    (pair for pair in zip(a.rows, b.rows, strict=False) if pair[0] != pair[1]), None
                ):
                    lines = [f"{quoted(rows[0])} against {quoted(rows[1])}"]
                elif shape_of(a) != shape_of(b):
                    lines = [
                        "shape "
                        + " against ".join(
                            spell_shape(shape_of(side) or (1, len(side.rows[0]))) for side in (a, b)
                        )
                    ]
            case Opaque():
                lines = [] if a.traits.native is not None else [f"{a.kind} cannot be compared"]
            case Unreadable() | Link():
                raise AssertionError("settled before")
            case _:
                assert_never(a)
        yield from (f"{path or UNNAMED}: {line}" for line in lines)

    def _values(self, a: Dense | Sparse, b: Node) -> Iterator[str]:
        if isinstance(a, Texts):
            sides = a, cast(Texts, b)
            is_alike = not self._keeps & {Keeps.TYPES, Keeps.NUMBERS}  # an empty cell and an empty string
            yield from text_differences(*(map(Texts.without_missing, sides) if is_alike else sides))
        elif isinstance(a, Times) and isinstance(b, Times):
            if a.is_duration != b.is_duration:
                yield f"{kind_of(a)} against {kind_of(b)}"
            elif a.zone != b.zone and Keeps.TYPES in self._keeps:  # Text has offsets, and not their names.
                yield f"time zone {a.zone or 'none'} against {b.zone or 'none'}"
            yield from time_differences(a, b, self._criteria)
        elif isinstance(a, Categories) and isinstance(b, Categories):
            if (list(a.labels.values()), a.is_ordered) != (list(b.labels.values()), b.is_ordered):
                yield "the categories differ"
            yield from text_differences(a.texts(), b.texts())
        else:
            assert isinstance(a, Tensor | Sparse) and isinstance(b, Tensor | Sparse)
            if self._compares_types and a.dtype != b.dtype:
                yield f"type {kind_of(a).removesuffix(' sparse')} against {kind_of(b).removesuffix(' sparse')}"
            yield from number_differences(a, b, self._criteria)

    def _named(
        self, path: str, a: Mapping[str, Node], b: Mapping[str, Node], mark: str = "."
    ) -> Iterator[str]:
        prefix = path + mark if path or mark != "." else ""
        for key, partner in self._matched(list(a), list(b)):
            yield from self._pair(
                prefix + (key if key is not None else partner or ""),
                None if key is None else a[key],
                None if partner is None else b[partner],
            )

    def _matched(self, a: list[str], b: list[str]) -> list[tuple[str | None, str | None]]:
        """Pairs of equal names, or of a name and what the other side's format makes of it."""
        if a == b:
            return list(zip(a, b, strict=True))
        present = set(b)
        partners = {name: name for name in a if name in present}
        for x, y in (
            *zip(a, self._rules[1].valid(a), strict=True),
            *zip(self._rules[0].valid(b), b, strict=True),
        ):
            if x not in partners and y in present and y not in partners and x != y:
                partners[x] = y
        pairs: dict[str | None, str | None] = {}
        taken: set[str] = set()
        for name in a:
            partner = partners.get(name)
            pairs[name] = None if partner in taken else partner
            taken |= {partner} if partner is not None else set()
        return [*pairs.items(), *((None, name) for name in b if name not in taken)]

    def _items(self, path: str, field: str | None, a: Items, b: Items) -> Iterator[str]:
        if (isinstance(a, Stack) or isinstance(b, Stack)) and (rows := self._comparable_rows(a, b)):
            yield from self._pair(path if field is None else joined(path, field), *rows)
            return
        each = copy(self)
        each._has_nulls = Keeps.KINDS not in self._keeps
        each._compares_types &= Keeps.KINDS in self._keeps  # or else a list has one type for all its items
        for number, pair in enumerate(zip(a, b, strict=True), 1):
            yield from each._pair(joined(path, str(number) if field is None else f"{number}.{field}"), *pair)

    def _comparable_rows(self, a: Items, b: Items) -> tuple[Node, Node] | None:
        """Both stacks' rows, if they have their gaps in common and rows of one shape."""
        x, y = packed(a), packed(b)
        if not (x and y and self._same_shape(x.rows.shape[1:], y.rows.shape[1:])):
            return None
        if isinstance(x.rows, Records) or isinstance(y.rows, Records):
            return None if x.gaps or y.gaps else (x.rows, y.rows)
        rows = [x.rows, y.rows]
        if x.gaps or y.gaps:
            marks = [
                side.gaps.values().astype(np.int32) if side.gaps else np.zeros(len(a), np.int32)
                for side in (x, y)
            ]
            for pair in np.flatnonzero(np.bincount(marks[0] << 8 | marks[1])).tolist():
                p, q = divmod(pair, 256)
                if bool(p) != bool(q) or (p and any(self._pair("", x.fillers[p - 1], y.fillers[q - 1]))):
                    return None
            rows = [_blanked(side, Tensor.of(marks[0])) for side in rows]
        return rows[0].rearranged(Tensor.squeezed), rows[1].rearranged(Tensor.squeezed)

    def _same_shape(self, a: Shape, b: Shape) -> bool:
        """MATLAB gives scalars and vectors axes of length 1, which are no difference."""
        if a == b:
            return True
        short, long = sorted((a, b), key=len)
        if Keeps.KINDS in self._keeps and (len(short) == len(long) or len(short) > 1 or len(long) > 2):
            return False
        return [extent for extent in a if extent != 1] == [extent for extent in b if extent != 1]


def _blanked(rows: Dense, gaps: Tensor) -> Dense:
    """With the same in every gap, whose rows mean nothing."""
    if isinstance(rows, Texts):
        return replace(rows, lengths=masked(rows.lengths, gaps, 0))
    return rows.rearranged(lambda tensor: masked(tensor, gaps, 0))
