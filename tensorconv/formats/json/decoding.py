"""From parsed JSON to a tree. A list is taken a column at a time, so that no node is made for each value."""

import json
import re
from collections.abc import Callable, Hashable, Iterable
from collections.abc import Sequence as Listed
from functools import lru_cache, partial
from itertools import chain
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np

from tensorconv.core.errors import FormatError, LimitError
from tensorconv.core.files.encoding import not_unicode
from tensorconv.core.files.source import Source
from tensorconv.core.limits import MAX_DEPTH, TreeBudget, check_memory
from tensorconv.core.names import by_name
from tensorconv.core.strings import Strings
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.thresholds import is_large
from tensorconv.core.traits import PLAIN, Class, Traits
from tensorconv.core.tree import (
    EMPTY_LIST,
    MISSING,
    Column,
    DenseColumn,
    Items,
    Keyed,
    Missing,
    Node,
    Record,
    Scalar,
    StructColumn,
    Text,
    Texts,
    Unreadable,
    column_by_kind,
    list_of,
    nested_lists,
    repeated,
    rows_of,
    struct_array,
    with_traits,
)
from tensorconv.formats.json import CLASS_KEY, COMPLEX_KEYS

# what each stands for, once it is parsed and a node
_OBJECT_BYTES = {b",": 50, b":": 100, b"[": 600, b"{": 600}
_MINUS_ZERO = re.compile(r"-0(?<![^\s,:\[]-0)(?![.\w])")
_FEW_KINDS, _MANY_FIELDS = 8, 100
_KEY, _VALUE = itemgetter(0), itemgetter(1)


def text_of(source: Source) -> str:
    check_memory(2 * source.size, "this much JSON")
    data = source.read(0, source.size)
    check_memory(
        2 * len(data) + sum(data.count(mark) * size for mark, size in _OBJECT_BYTES.items()), "this much JSON"
    )
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise not_unicode(line) from None


def parsed(text: str, first_line: int = 1, constant: Callable[[str], object] = float) -> Any:
    """An object is a tuple of its pairs, so that a key which is used twice loses nothing."""
    try:
        whole_number = _signed_integer if _MINUS_ZERO.search(text) else int
        return _parser(whole_number, constant).decode(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1:,}, column {error.colno:,}"
        raise FormatError(f"not JSON at {place}: {_cause(error)}") from None
    except RecursionError:
        raise LimitError(f"items are nested more than {MAX_DEPTH} deep") from None
    except ValueError:
        raise FormatError("a number has thousands of digits") from None


@lru_cache(maxsize=2)  # JSON lines are parsed one by one.
def _parser(whole_number: Callable[[str], int], constant: Callable[[str], object]) -> json.JSONDecoder:
    return json.JSONDecoder(object_pairs_hook=tuple, parse_int=whole_number, parse_constant=constant)


def _cause(error: json.JSONDecodeError) -> str:
    if error.doc.startswith(("//", "/*", "#", "```"), error.pos):
        return "JSON has no comments; remove this one"
    if error.msg == "Extra data" and error.lineno == 2:
        return "a second value; if each line is one, use --from jsonl"
    return error.msg


class _MinusZero(int):
    """As MATLAB writes it. It is an integer among integers, and keeps its sign as a double."""

    def __float__(self) -> float:
        return -0.0


_SORTS: dict[type, type] = {int: float, _MinusZero: float}  # of values, where all numbers are of one


def _signed_integer(word: str) -> int:
    return _MinusZero() if word == "-0" else int(word)


def _kinds(values: Listed[Any]) -> set[type]:
    return {int if kind is _MinusZero else kind for kind in set(map(type, values))}


def _outline(value: Any) -> object:
    """An object's keys, the types in a list, or the type of anything else."""
    if (kind := type(value)) is tuple:
        return tuple(map(_KEY, value))
    return frozenset(map(type, value)) if kind is list else kind


def _height(items: Items) -> int:
    return 1 + max(map(_height, items.inner()), default=0) if isinstance(items, Column) else 1


class Decoder:
    def __init__(self, *, is_table: bool = False) -> None:
        """Numbers are bare doubles, unless one would round. In a table they are arrays, and integers stay so."""
        self.notes: list[str] = []
        self.budget = TreeBudget()
        self._is_table = is_table

    def node(self, value: Any, depth: int) -> Node:
        self.budget.spend(depth)
        if isinstance(value, StructColumn):  # a long list, which is decoded already
            self.budget.spend(depth + _height(value))
            return struct_array(value.fields, (len(value),))
        if isinstance(value, str):
            return Text((value,))
        if isinstance(value, tuple):
            return self._record(value, depth)
        if isinstance(value, list):
            return list_of(self._elements(value, depth)) if value else EMPTY_LIST
        if isinstance(value, int) and abs(value) > 2**53:
            if numbers := self._numbers([value], {int}):
                return Scalar(numbers.values().item())
            return Unreadable(f"no type holds the integer {str(value)[:40]} exactly")
        return MISSING if value is None else Scalar(value if isinstance(value, bool) else float(value))

    def _record(self, pairs: tuple[tuple[str, Any], ...], depth: int) -> Node:
        traits = _class_of(pairs)
        own = pairs if traits is PLAIN else [pair for pair in pairs if pair[0] != CLASS_KEY]
        named = by_name(own, self.notes, last_wins=True)
        if is_large(len(named), _MANY_FIELDS) and set(map(type, named.values())) == {tuple}:
            return Record(Keyed(list(named), self._each(list(named.values()), depth + 1)), traits)
        record = Record({key: self.node(value, depth + 1) for key, value in named.items()}, traits)
        return (traits is PLAIN and _complex(record)) or record

    def _each(self, values: list[Any], depth: int) -> Items:
        """Exactly what `node` gives for each. In `items`, like values have a say in each other's type."""

        def together(alike: list[Any]) -> Items | None:
            if not is_large(len(alike), _FEW_KINDS):
                return None
            if isinstance(alike[0], tuple):
                keys = tuple(map(_KEY, alike[0]))
                if CLASS_KEY in keys or not _are_fields(keys):
                    return None
                each = zip(keys, zip(*alike, strict=True), strict=True)
                fields = {key: self._each(list(map(_VALUE, pairs)), depth + 1) for key, pairs in each}
                return StructColumn(fields, len(alike))
            inside = list(chain.from_iterable(alike)) if isinstance(alike[0], list) else alike
            kinds = _kinds(inside)
            are_doubles = kinds <= {int, float} and not any(abs(n) >= 2**53 for n in inside if int in kinds)
            return self.items(alike, depth) if are_doubles or kinds in ({str}, {bool}) else None

        self.budget.spend(depth)
        return column_by_kind(values, map(_outline, values), together, lambda own: self.node(own, depth))

    def items(self, values: Listed[Any], depth: int) -> Items:
        self.budget.spend(depth)
        kinds = _kinds(values)
        if kinds <= {NoneType}:
            return repeated(MISSING, len(values))
        if kinds <= {str, NoneType}:
            strings = Strings.of(values)
            if strings.is_unicode():
                return rows_of(Texts.of(strings))
        elif kinds == {bool} or kinds <= {int, float, NoneType}:
            if numbers := Tensor.of(np.array(values)) if kinds == {bool} else self._numbers(values, kinds):
                return DenseColumn(numbers, is_bare=not self._is_table)
        elif kinds in ({list}, {tuple}):
            return self._lists(values, depth) if kinds == {list} else self._objects(values, depth)
        if len(kinds) == 1 or StructColumn in kinds:
            return [self.node(value, depth) for value in values]
        sorts = {_MinusZero: int} if kinds == {int, float} else _SORTS
        return self._by_kind(values, (sorts.get(type(value), type(value)) for value in values), depth)

    def _by_kind(self, values: Listed[Any], kinds: Iterable[Hashable], depth: int) -> Items:
        kinds = list(kinds)
        if len(set(kinds)) > _FEW_KINDS + len(values) // _FEW_KINDS:  # Such objects are maps.
            return [self.node(value, depth) for value in values]
        return column_by_kind(
            values, kinds, partial(self.items, depth=depth), partial(self.node, depth=depth)
        )

    def _numbers(self, values: Listed[Any], kinds: set[type]) -> Tensor | None:
        """Null among doubles is NaN."""
        try:
            doubles = np.array(values, np.float64)
        except OverflowError:
            return None
        large = np.flatnonzero(np.abs(doubles) >= 2**53).tolist() if int in kinds else []
        if float not in kinds and (self._is_table or large):
            if NoneType in kinds:
                return None
            for dtype in (np.int64, np.uint64):
                if np.iinfo(dtype).min <= min(values) and max(values) <= np.iinfo(dtype).max:
                    return Tensor.of(np.array(values, dtype))
        return Tensor.of(doubles) if all(float(values[at]) == values[at] for at in large) else None

    def _lists(self, lists: Listed[list[Any]], depth: int) -> Items:
        """Their elements are one column, so that they have one type."""
        flat = list(chain.from_iterable(lists))
        if not flat:
            return repeated(EMPTY_LIST, len(lists))
        if len(lists) > 1 and len({_SORTS.get(kind, kind) for kind in _kinds(flat) - {NoneType}}) > 1:
            firsts = [tuple(_SORTS.get(type(first), type(first)) for first in own[:1]) for own in lists]
            if len(set(firsts)) > 1:
                return self._by_kind(lists, firsts, depth)
        sizes = np.fromiter(map(len, lists), np.int64, len(lists))
        return nested_lists(self._elements(flat, depth), Tensor.of(sizes))

    def _elements(self, values: list[Any], depth: int) -> Items:
        is_null = values[0] is None and values.count(None) == len(values)
        return self.items([np.nan] * len(values) if is_null else values, depth + 1)

    def _objects(self, objects: Listed[tuple[tuple[str, Any], ...]], depth: int) -> Items:
        keys = tuple(map(_KEY, objects[0]))
        pairs = list(zip(*objects, strict=False))
        if len(set(map(len, objects))) == 1 and all(
            set(map(_KEY, own)) == {key} for key, own in zip(keys, pairs, strict=True)
        ):
            columns = {key: list(map(_VALUE, own)) for key, own in zip(keys, pairs, strict=True)}
        elif len(set(sorts := [(len(own), frozenset(map(_KEY, own))) for own in objects])) > 1:
            return self._by_kind(objects, sorts, depth)
        else:  # The same keys stand in another order.
            records = list(map(dict, objects))
            columns = {key: [record[key] for record in records] for key in keys}
        traits = _class_of(objects[0])
        names = columns.pop(CLASS_KEY, [])
        is_of_one_class = not names or (traits.cls and names.count(traits.cls.name) == len(names))
        if not (_are_fields(keys) and is_of_one_class):
            return [self.node(pairs, depth) for pairs in objects]
        return StructColumn(
            {key: self.items(own, depth + 1) for key, own in columns.items()}, len(objects), traits
        )


def _are_fields(keys: tuple[str, ...]) -> bool:
    """Whether they are all different, and not the parts of a complex number."""
    return len(set(keys)) == len(keys) and keys != COMPLEX_KEYS


def _class_of(pairs: tuple[tuple[str, Any], ...]) -> Traits:
    name = next((value for key, value in pairs if key == CLASS_KEY), None)
    return Traits(Class("JSON", name)) if isinstance(name, str) else PLAIN


def _complex(record: Record) -> Tensor | None:
    if tuple(record.fields) != COMPLEX_KEYS:
        return None
    real, imaginary = (
        Tensor.of(np.array(part.value if isinstance(part, Scalar) else np.nan))
        if isinstance(part, Scalar | Missing)
        else part
        for part in record.fields.values()
    )
    if isinstance(real, Tensor) and isinstance(imaginary, Tensor) and real.view == imaginary.view:
        are_doubles = real.dtype == imaginary.dtype == np.float64
        return with_traits(real.with_imaginary(imaginary), real.traits) if are_doubles else None
    return None
