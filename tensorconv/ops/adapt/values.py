"""Text, times and categories in the nearest form that a format has."""

import math
from collections.abc import Set
from dataclasses import replace
from typing import assert_never, cast

import numpy as np

from tensorconv.core.errors import LossError
from tensorconv.core.strings import Strings, encode
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    MISSING,
    Categories,
    Each,
    Node,
    RaggedColumn,
    Sequence,
    Text,
    Texts,
    Times,
    as_list,
    as_numbers,
    as_vector,
    times,
    with_traits,
)
from tensorconv.core.wording import spell_shape
from tensorconv.ops.losses import Losses
from tensorconv.registry.holds import Keeps


class PlainerValues:
    def __init__(self, keeps: Set[Keeps], losses: Losses) -> None:
        self._keeps = keeps
        self._losses = losses

    def restated(self, path: str, node: Text | Texts | Times | Categories) -> Node | None:
        match node:
            case Text():
                return self._text(path, node)
            case Texts():
                return self._texts(path, node)
            case Times():
                return self._times(path, node)
            case Categories():
                if Keeps.CODES not in self._keeps and Keeps.TEXT in self._keeps and node.has_stray_codes():
                    self._losses.add(Keeps.CODES, path)
                if Keeps.CATEGORIES in self._keeps:
                    return node
                self._losses.add(Keeps.CATEGORIES, path)
                return self._texts(path, node.texts()) if Keeps.TEXT in self._keeps else node.codes
            case _:
                assert_never(node)

    def in_bulk(self, values: Texts | Times | Categories, *, are_bare: bool) -> Node | None:
        """The elements of many items, restated without a word. None if their values decide what each loses."""
        keeps = self._keeps
        if isinstance(values, Texts):
            may_lack = (Keeps.MISSING if are_bare else Keeps.MISSING_TEXT) in keeps
            has_place = (Keeps.TEXT if are_bare else Keeps.TEXT_ARRAYS) in keeps
            return (
                values
                if has_place and self._is_fit(values) and (may_lack or not values.has_missing())
                else None
            )
        if not {Keeps.TEXT_ARRAYS, Keeps.MISSING_TEXT} <= keeps:
            return None
        if isinstance(values, Times) and (
            (Keeps.FRACTIONAL_TIMES not in keeps and not times.in_ticks(values)[1])
            or (values.is_duration and not self._keeps_as_times(values) and not times.fit_seconds(values))
        ):
            return None
        return PlainerValues(keeps, Losses()).restated("", values)

    def as_array(self, path: str, node: Sequence) -> Tensor | None:
        """A list of numbers, with NaN for those that are missing. Integers that would round stay a list."""
        numbers = as_numbers(node)
        if not (numbers and (array := numbers.array())):
            return None
        if numbers.loses_by_nan():
            is_retyped = array.dtype != numbers.values.dtype
            self._losses.add(Keeps.MISSING, path, "now of doubles" * is_retyped)
        return with_traits(array, node.traits)

    def _text(self, path: str, text: Text) -> Node | None:
        if Keeps.TEXT not in self._keeps:
            self._losses.leave_out(path, "text")
            return None
        rows = text.rows
        if Keeps.NUL_TEXT not in self._keeps and any(row.endswith("\0") for row in rows):
            self._losses.add(Keeps.NUL_TEXT, path)
            text = replace(text, rows=(rows := tuple(row.rstrip("\0") for row in rows)))
        if Keeps.CHAR_ARRAYS not in self._keeps and (not text.is_string or text.empty_shape):
            if text.pages or (text.empty_shape and len(rows) == 1):
                self._losses.add(
                    Keeps.CHAR_ARRAYS, path, spell_shape(text.empty_shape or ()) * (not text.pages)
                )
            return (
                self._texts(path, Texts.of(Strings.of(rows)))
                if len(rows) != 1
                else self._text(path, Text(rows))
            )
        if all(map(self._is_fit_string, rows)):
            return text
        self._losses.add(Keeps.RAW_TEXT, path)
        return Tensor.of(np.frombuffer(encode("\n".join(rows)), np.uint8))

    def _is_fit_string(self, text: str) -> bool:
        if "\0" in text and Keeps.NUL_TEXT not in self._keeps:
            return False
        try:
            text.encode(errors="surrogateescape" if Keeps.RAW_TEXT in self._keeps else "strict")
        except UnicodeEncodeError:
            return False
        return True

    def _texts(self, path: str, texts: Texts, *, checked: bool = False) -> Node | None:
        if Keeps.TEXT not in self._keeps:
            self._losses.leave_out(path, "text")
            return None
        if Keeps.MISSING_TEXT not in self._keeps and texts.has_missing():
            self._losses.add(Keeps.MISSING_TEXT, path)
            texts = texts.without_missing()
        is_fit = checked or self._is_fit(texts, any_bytes=Keeps.BYTE_ARRAYS in self._keeps)
        if Keeps.TEXT_ARRAYS in self._keeps and is_fit:
            return texts
        listed = as_list(texts)
        if (
            texts.traits.nested_lists
            and len(texts.shape) > 1
            and texts.size
            and Keeps.GRIDS not in self._keeps
        ):
            flat = self._texts(path, cast(Texts, as_vector(texts)), checked=is_fit)
            assert isinstance(flat, Sequence)
            items = flat.items
            for axis in range(len(texts.shape) - 1, 0, -1):
                items = RaggedColumn.of(
                    Each.LIST, np.full(math.prod(texts.shape[:axis]), texts.shape[axis]), items
                )
            return Sequence.of(items)
        if texts.shape in ((), (1, 1)) and not texts.traits.nested_lists:
            only = listed.items[0]
            return self._text(path, only) if isinstance(only, Text) else MISSING
        if Keeps.GRIDS not in self._keeps and sum(extent != 1 for extent in texts.shape) > 1:
            self._losses.add(Keeps.GRIDS, path, spell_shape(texts.shape))
        shape = texts.shape if Keeps.GRIDS in self._keeps else (texts.size,)
        if is_fit:
            return Sequence(listed.items, shape)
        numbered = enumerate(listed.items, 1)
        return Sequence(
            [self._text(f"{path}.{n}", item) if isinstance(item, Text) else item for n, item in numbered],
            shape,
        )

    def _is_fit(self, texts: Texts, *, any_bytes: bool = False) -> bool:
        any_bytes, nuls = any_bytes or Keeps.RAW_TEXT in self._keeps, Keeps.NUL_TEXT in self._keeps
        return (any_bytes and nuls) or texts.holds_for_all(
            lambda strings: (nuls or strings.data.all()) and (any_bytes or strings.is_unicode())
        )

    def _times(self, path: str, node: Times) -> Node | None:
        if not self._keeps_as_times(node):
            self._losses.add(Keeps.TIMES, path)
            if node.is_duration or Keeps.TEXT not in self._keeps:
                if not times.fit_seconds(node):
                    self._losses.add("all the digits of a time, since its seconds are a double", path)
                return times.seconds(node)
            return self._texts(path, times.spelled(self._in_ticks(path, node)), checked=True)
        if node.zone and Keeps.ZONES not in self._keeps:
            self._losses.add(Keeps.ZONES, path, node.zone)
            node = replace(node, zone="")
        return node if Keeps.FRACTIONAL_TIMES in self._keeps else self._in_ticks(path, node)

    def _keeps_as_times(self, node: Times) -> bool:
        return Keeps.TIMES in self._keeps and (Keeps.DURATIONS in self._keeps or not node.is_duration)

    def _in_ticks(self, path: str, node: Times) -> Times:
        try:
            ticks, exact = times.in_ticks(node)
        except LossError as error:
            raise LossError(f"'{path}': {error.cause}; leave it out with --var") from None
        if not exact:
            self._losses.add(Keeps.FRACTIONAL_TIMES, path)
        return ticks
