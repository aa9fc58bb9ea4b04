"""Comparing two nodes: their kinds, shapes, classes, attributes, sharing and contents."""

import math
from collections import deque
from collections.abc import Hashable, Iterator, Mapping
from typing import assert_never, cast

from tensorconv.core.tensors.sharing import SharedStorage, footprint
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import PLAIN
from tensorconv.core.tree import (
    MISSING,
    UNNAMED,
    UNSET,
    Categories,
    Dense,
    Items,
    Link,
    Missing,
    Node,
    Opaque,
    Record,
    Scalar,
    Sequence,
    Table,
    Text,
    Texts,
    Times,
    Unreadable,
    has_nans,
    is_table,
    is_vector,
    joined,
    kind_of,
    named_columns,
    named_in,
    paired,
    rows_of,
    shape_of,
    shared_items,
)
from tensorconv.core.wording import spell_shape
from tensorconv.ops.adapt.fitting import stand_in
from tensorconv.ops.compare.leniency import as_rows, have_same_offsets, is_nothing, is_padded, like
from tensorconv.ops.compare.values import (
    Criteria,
    number_differences,
    row_differences,
    scalar_differences,
    text_differences,
    time_differences,
)
from tensorconv.registry.holds import Holds, Keeps, Layout


class Comparison:
    def __init__(
        self,
        files: tuple[str, str],
        holds: tuple[Holds, Holds],
        shared: Holds,
        criteria: Criteria,
        *,
        are_alike: bool,
    ) -> None:
        """If they `are_alike`, the files are of one format."""
        self._files = files
        self._holds = holds
        self._keeps = frozenset(shared.keeps)
        self._are_alike = are_alike
        self._have_types = all(Keeps.TYPES in side.keeps for side in holds)
        self._min_rank, self._pads_axes = shared.min_rank, shared.min_rank > 0
        is_tabular = any(side.layout is Layout.TABLE for side in holds)
        self._has_rows = is_tabular and Keeps.NESTED_COLUMNS in shared.keeps  # which can be arrays themselves
        self._goes_by_rows = is_tabular and Keeps.MIXED_COLUMNS in shared.keeps  # even for a lone array
        self._criteria = criteria
        # A format that reads null as NaN marks its real NaNs, which counts between two files of it.
        self._tells_nulls = Keeps.NANS in shared.keeps and not any(Keeps.NANS in side.keeps for side in holds)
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

    def _places(self, path: str, a: Node | None, b: Node | None) -> Iterator[str]:
        """Those of two lists, where a hole says what null says."""
        lines = self._pair(path, a or MISSING, b or MISSING)
        if a and b:
            yield from lines
        elif any(lines):
            yield self._only_in(path, is_first=b is None)

    def _only_in(self, path: str, *, is_first: bool) -> str:
        return f"{path or UNNAMED}: only in {self._files[not is_first]}"

    def _pair(self, path: str, a: Node, b: Node) -> Iterator[str]:
        name = path or UNNAMED
        if Keeps.NANS not in self._keeps and self._are_null_and_nan(a, b):
            return
        if a is MISSING or b is MISSING:
            is_bare_nan = self._tells_nulls and Scalar in (type(a), type(b))  # which is written as null
            is_lenient = is_bare_nan or Keeps.NANS not in self._keeps
            if a is not b and not (is_lenient and self._is_null(a) and self._is_null(b)):
                yield f"{name}: {kind_of(a)} against {kind_of(b)}"
            return
        if isinstance(a, Link) or isinstance(b, Link):
            self._linked.append((path, a, b))
            return
        if is_table(a) != is_table(b) or isinstance(a, Texts) != isinstance(b, Texts):
            a, b = (
                named_columns(x) if isinstance(x, Tensor) and x.traits.column_names else x for x in (a, b)
            )
        if a.traits is not PLAIN or b.traits is not PLAIN:
            if (met := self._has_met(a, b)) is not False:
                yield from (() if met else [f"{name}: is shared differently in the two files"])
                return
            yield from self._traits(path, a, b)
        if type(a) is not type(b):
            a = like(a, b, self._keeps, pads_axes=self._pads_axes)
            b = like(b, a, self._keeps, pads_axes=self._pads_axes)
        if unreadable := next((side for side in (a, b) if isinstance(side, Unreadable)), None):
            yield f"{name}: cannot be compared: {unreadable.cause}"
        elif self._are_of_one_kind(a, b) and self._have_one_shape(a, b):
            yield from self._contents(path, a, b)
        elif (rows := self._rows(a, b)) and len(rows[0]) == len(rows[1]):
            yield from self._items(path, "", *rows)
        elif self._are_of_one_kind(a, b) or rows:
            yield f"{name}: shape {spell_shape(shape_of(a) or ())} against {spell_shape(shape_of(b) or ())}"
        elif Keeps.TYPES in self._keeps or not (
            is_nothing(a) and is_nothing(b) and self._have_one_shape(a, b)
        ):
            yield f"{name}: {kind_of(a)} against {kind_of(b)}"

    def _are_null_and_nan(self, *nodes: Node) -> bool:
        """Against a format that has no null, a null has been restated as []. A true [] is marked as a list."""
        return any(
            Keeps.MISSING in holds.keeps
            and isinstance(null, Tensor)
            and (null.shape, null.traits) == (UNSET.shape, PLAIN)
            and is_nothing(nan)
            and self._is_null(nan)
            for holds, null, nan in zip(self._holds, nodes, nodes[::-1], strict=True)
        )

    def _is_null(self, node: Node) -> bool:
        """Whether it is what a format without null has for it: NaN, an empty matrix or an empty cell."""
        if isinstance(node, Text) and Keeps.SPELLINGS not in self._keeps:
            return not any(node.rows)
        size = math.prod(shape_of(node) or ())
        return (size == 1 and is_nothing(node)) if size else self._pads_axes

    def _are_of_one_kind(self, a: Node, b: Node) -> bool:
        if isinstance(a, Table) and isinstance(b, Table):
            return a.is_struct_array == b.is_struct_array or Keeps.KINDS not in self._keeps
        return type(a) is type(b) or (isinstance(a, Tensor | Sparse) and isinstance(b, Tensor | Sparse))

    def _have_one_shape(self, a: Node, b: Node) -> bool:
        """Axes of length 1 count, unless a format adds them to scalars and vectors, or drops them there."""
        x, y = (side.shape if isinstance(side, Table) else shape_of(side) or () for side in (a, b))
        if x == y or isinstance(a, Text):
            return True
        if isinstance(a, Texts) and not all(Keeps.TEXT_ARRAYS in side.keeps for side in self._holds):
            return is_vector(x) and is_vector(y) and math.prod(x) == math.prod(y)  # which is one list there
        if Keeps.KINDS in self._keeps:
            return self._pads_axes and is_padded(x, y)
        is_listed = (a if len(x) > len(y) else b).traits.nested_lists
        if is_listed and self._min_rank < 2:  # Only a format of nothing but matrices changes lists in lists.
            return False
        is_column = self._has_rows and (is_listed or self._goes_by_rows) and x[:1] == y[:1]
        return is_padded(x, y) or (is_column and is_padded(x[1:], y[1:]))

    def _rows(self, a: Node, b: Node) -> tuple[Items, Items] | None:
        """The two as lists, where a format has only one kind of list. One of Lua's also ends at its last item."""
        if isinstance(a, Dense) and isinstance(b, Dense) and a.size and b.size:
            return None
        if Keeps.KINDS not in self._keeps:
            x, y = as_rows(a), as_rows(b)
            if x is None or y is None:
                return None
            # An array without elements is one empty list, or one for each row.
            return (rows_of(a), rows_of(b)) if self._goes_by_rows and bool(x) != bool(y) else (x, y)
        if isinstance(a, Sequence) and isinstance(b, Sequence) and len(a.shape) == len(b.shape) == 1:
            count = min(len(a.items), len(b.items))
            return (
                None if any(a.items[count:]) or any(b.items[count:]) else (a.items[:count], b.items[:count])
            )
        return None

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
        own, plain = (a, b) if x.cls else (b, a)
        systems = [system for side in self._holds if side.classes_are_types for system in side.classes]
        tells_types = not self._criteria.any_type and (self._are_alike or isinstance(own, Tensor))
        is_type = tells_types and own.traits.cls and own.traits.cls.system in systems
        is_implied = not (is_type or plain.traits.cls) and _has_class_of_its_kind(own)
        is_in_items = Keeps.KINDS not in self._keeps and {type(a), type(b)} == {Sequence, Table}
        if x.cls != y.cls and not (is_in_items or is_implied):
            names = [t.cls.name if t.cls else "none" for t in (x, y)]
            if names[0] != names[1]:
                yield f"{name}: class {names[0]} against {names[1]}"
            elif Keeps.KINDS in self._keeps:
                yield f"{name}: another version of the class {names[0]}"
        elif (x.cls and y.cls) and (x.native is not None or y.native is not None):
            yield from self._places(f"{path}({x.cls.system} state)", x.native, y.native)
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
                yield from self._tables(path, a, cast(Table, other))
            case Sequence():
                yield from self._items(path, "", a.items, cast(Sequence, other).items)
            case Tensor() if Keeps.VIEWS in self._keeps and self._are_tied_otherwise(a, other):
                lines = ["shares its values differently in the two files"]
            case Tensor() | Sparse() | Texts() | Times() | Categories():
                lines = self._values(a, other)
            case Scalar():
                lines = scalar_differences(a, cast(Scalar, other), self._criteria)
            case Text():
                lines = row_differences(a, cast(Text, other))
            case Opaque():
                lines = [] if a.traits.native is not None else [f"{a.kind} cannot be compared"]
            case Unreadable() | Link() | Missing():
                raise AssertionError("settled before")
            case _:
                assert_never(a)
        yield from (f"{path or UNNAMED}: {line}" for line in lines)

    def _values(self, a: Dense | Sparse, b: Node) -> Iterator[str]:
        if isinstance(a, Texts):
            yield from text_differences(a, cast(Texts, b))
        elif isinstance(a, Times) and isinstance(b, Times):
            if a.is_duration != b.is_duration:
                yield f"{kind_of(a)} against {kind_of(b)}"
            elif a.zone != b.zone and (Keeps.TYPES in self._keeps or not have_same_offsets(a, b)):
                yield f"time zone {a.zone or 'none'} against {b.zone or 'none'}"
            if self._tells_units(a, b) and {a.unit, self._unit(a, 1)}.isdisjoint({b.unit, self._unit(b, 0)}):
                yield f"unit {a.unit} against {b.unit}"
            yield from time_differences(a, b, self._criteria)
        elif isinstance(a, Categories) and isinstance(b, Categories):
            if (list(a.labels.values()), a.is_ordered) != (list(b.labels.values()), b.is_ordered):
                yield "the categories differ"
            elif self._are_alike and list(a.labels) != list(b.labels):
                yield "the categories have other codes"
            yield from text_differences(a.texts(), b.texts())
        else:
            assert isinstance(a, Tensor | Sparse) and isinstance(b, Tensor | Sparse)
            x, y = (kind_of(side).removesuffix(" sparse") for side in (a, b))
            if (
                x != y
                and not self._criteria.any_type
                and {x, self._type(a, 1)}.isdisjoint({y, self._type(b, 0)})
            ):
                yield f"type {x} against {y}"
            if (
                self._tells_nulls
                and a.traits.real_nans != b.traits.real_nans
                and all(isinstance(x, Tensor) and has_nans(x) for x in (a, b))
            ):
                yield "null against NaN" if b.traits.real_nans else "NaN against null"
            yield from number_differences(a, b, self._criteria)

    def _type(self, array: Tensor | Sparse, other: int) -> object:
        """As the other side's format would store it. Text has one type of number, and JSON booleans too."""
        holds, name = self._holds[other], kind_of(array).removesuffix(" sparse")
        if not self._have_types:
            tells_booleans = self._are_alike or all("bool" in side.dtypes for side in self._holds)
            return name == "bool" and 0 not in array.shape and tells_booleans
        held = (isinstance(array, Sparse) and holds.sparse_dtypes) or holds.dtypes
        return name if name in held else (stand_in(array.dtype, held) or array.dtype).name

    def _tells_units(self, *arrays: Times) -> bool:
        """Doubles count fractions too, so their unit says nothing."""
        are_ticks = all(array.counts.dtype.kind == "i" for array in arrays)
        return are_ticks and self._have_types and not self._criteria.any_type

    def _unit(self, array: Times, other: int) -> str:
        """As the other side's format would store it."""
        return self._holds[other].finer_units.get((kind_of(array), array.unit), array.unit)

    def _tables(self, path: str, a: Table, b: Table) -> Iterator[str]:
        if (
            is_table(a)
            and is_table(b)
            and list(a.columns) != list(b.columns)
            and set(a.columns) == set(b.columns)
        ):
            yield f"{path or UNNAMED}: the columns are in another order"
        for key, partner in self._matched(list(a.columns), list(b.columns)):
            if key is None or partner is None:
                yield self._only_in(joined(path, key or partner or ""), is_first=partner is None)
                continue
            x, y = a.columns[key], b.columns[partner]
            if a.is_struct_array or b.is_struct_array:
                yield from self._items(path, f".{key}", rows_of(x), rows_of(y))
            else:
                yield from self._pair(joined(path, key), x, y)

    def _named(
        self, path: str, a: Mapping[str, Node], b: Mapping[str, Node], mark: str = "."
    ) -> Iterator[str]:
        prefix = path + mark if path or mark != "." else ""
        if Keeps.KEYS in self._keeps and (
            odd := {(k, type(k)) for k in a if k in b} - {(k, type(k)) for k in b}
        ):
            yield from (f"{prefix}{key}: the key is text in only one of the files" for key, _ in sorted(odd))
        for key, partner in self._matched(list(a), list(b)):
            if key is None or partner is None:
                yield self._only_in(prefix + (key or partner or ""), is_first=partner is None)
            else:
                yield from self._pair(prefix + key, a[key], b[partner])

    def _matched(self, a: list[str], b: list[str]) -> list[tuple[str | None, str | None]]:
        """Pairs of equal names, or of a name and what the other side's format makes of it."""
        if a == b:
            return list(zip(a, b, strict=True))
        unmatched, free = set(a), dict.fromkeys(b)
        partners: dict[str, str] = {}
        for x, y in (
            *zip(a, a, strict=True),
            *zip(a, self._holds[1].names.valid(a), strict=True),
            *zip(self._holds[0].names.valid(b), b, strict=True),
            *((name, _repaired_steps(name, self._holds[1])) for name in a),
            *((_repaired_steps(name, self._holds[0]), name) for name in b),
        ):
            if x in unmatched and y in free:
                partners[x] = y
                unmatched.remove(x)
                del free[y]
        return [*((name, partners.get(name)) for name in a), *((None, name) for name in free)]

    def _items(self, path: str, suffix: str, a: Items, b: Items) -> Iterator[str]:
        for pair in paired(a, b, named_in(path, suffix), any_vector=Keeps.KINDS not in self._keeps):
            match pair.items, pair.values:
                case (Scalar(), Scalar()), (Tensor() as p, Tensor() as q):  # Bare numbers have no type.
                    lines = [f"{pair.path}: {line}" for line in number_differences(p, q, self._criteria)]
                case _, (x, y) if x.size:
                    lines = list(self._pair(pair.path, x, y))
                case _:
                    lines = []
            yield from lines or self._places(pair.path, *pair.items)


def _repaired_steps(path: str, holds: Holds) -> str:
    """For the dotted name of an item that lies nested in its file."""
    return ".".join(map(holds.names.repair, path.split(".")))


def _has_class_of_its_kind(node: Node) -> bool:
    return bool(node.traits.cls and node.traits.cls.builtin and (isinstance(node, Dense) or is_table(node)))
