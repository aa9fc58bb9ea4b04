"""Text, times and categories in the nearest form that a format has."""

from collections.abc import Set
from dataclasses import replace
from typing import assert_never

import numpy as np

from tensorconv.core.errors import LossError
from tensorconv.core.nodes import times
from tensorconv.core.nodes.arrays import Categories, Texts, Times, batches
from tensorconv.core.nodes.columns import as_list, gapped_numbers, masked
from tensorconv.core.nodes.strings import Strings, encode
from tensorconv.core.nodes.tree import Node, Sequence, Text
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.wording import spell_shape
from tensorconv.ops.adapt.losses import Losses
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
                if Keeps.CATEGORIES in self._keeps:
                    return node
                self._losses.add(Keeps.CATEGORIES, path)
                return self._texts(path, node.texts()) if Keeps.TEXT in self._keeps else node.codes
            case _:
                assert_never(node)

    def stays_an_array(self, node: Texts | Times | Categories) -> bool:
        if isinstance(node, Texts):
            return Keeps.TEXT_ARRAYS in self._keeps and self._is_fit(node)
        own = Keeps.TIMES if isinstance(node, Times) else Keeps.CATEGORIES
        return own in self._keeps or Keeps.TEXT_ARRAYS in self._keeps

    def fits_as_strings(self, texts: Texts) -> bool:
        """Whether they can be the items of a list as they are, where a missing one is a hole."""
        may_lack = {Keeps.MISSING_TEXT, Keeps.HOLES} <= self._keeps
        return Keeps.TEXT in self._keeps and self._is_fit(texts) and (may_lack or not texts.has_missing())

    def without_gaps(self, path: str, column: Node) -> Tensor | None:
        """Integers with holes as doubles with NaN, where lists have no holes. Those that would round stay a list."""
        if Keeps.HOLES in self._keeps or not (found := gapped_numbers(column)):
            return None
        numbers, gaps = found
        if numbers.dtype.kind in "iu" and any(
            np.abs(batch.astype(float)).max() >= 2**53 for batch in batches(numbers)
        ):
            return None
        self._losses.add(Keeps.HOLES, path)
        return masked(numbers.astype(np.result_type(numbers.dtype, np.float64)), gaps, np.nan)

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
        is_fit = checked or self._is_fit(texts)
        if Keeps.TEXT_ARRAYS in self._keeps and is_fit:
            return texts
        listed = as_list(texts)
        if texts.size == 1:
            only = listed.items[0]
            return self._text(path, only if isinstance(only, Text) else Text(("",)))
        if Keeps.GRIDS not in self._keeps and sum(extent != 1 for extent in texts.shape) > 1:
            self._losses.add(Keeps.GRIDS, path, spell_shape(texts.shape))
        shape = texts.shape if Keeps.GRIDS in self._keeps else (texts.size,)
        if is_fit and Keeps.RECORDS in self._keeps:
            return Sequence(listed.items, shape)
        items = enumerate(listed.items, 1)
        return Sequence(
            [self._text(f"{path}.{n}", item) if isinstance(item, Text) else None for n, item in items], shape
        )

    def _is_fit(self, texts: Texts) -> bool:
        any_bytes, nuls = Keeps.RAW_TEXT in self._keeps, Keeps.NUL_TEXT in self._keeps
        return (any_bytes and nuls) or texts.holds_for_all(
            lambda strings: (nuls or strings.data.all()) and (any_bytes or strings.is_unicode())
        )

    def _times(self, path: str, node: Times) -> Node | None:
        # Where no types are stored, a date can still be told by its spelling, and a duration cannot.
        if Keeps.TIMES not in self._keeps or (node.is_duration and Keeps.TYPES not in self._keeps):
            self._losses.add(Keeps.TIMES, path)
            if node.is_duration or Keeps.TEXT not in self._keeps:
                return times.seconds(node)
            return self._texts(path, times.spelled(self._in_ticks(path, node)), checked=True)
        if node.zone and Keeps.ZONES not in self._keeps:
            self._losses.add(Keeps.ZONES, path, node.zone)
            node = replace(node, zone="")
        return node if Keeps.FRACTIONAL_TIMES in self._keeps else self._in_ticks(path, node)

    def _in_ticks(self, path: str, node: Times) -> Times:
        try:
            ticks, exact = times.in_ticks(node)
        except LossError as error:
            raise LossError(f"'{path}': {error.cause}; leave it out with --var") from None
        if not exact:
            self._losses.add(Keeps.FRACTIONAL_TIMES, path)
        return ticks
