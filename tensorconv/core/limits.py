"""What a file may ask for. Each limit is far above real data, and is explained in docs/limits.md."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tensorconv.core.errors import FormatError, LimitError
from tensorconv.core.running.system import installed_memory
from tensorconv.core.wording import spell_shape, spell_size

MAX_AXES = 32
MAX_DEPTH = 150
# Each level of a tree takes up to so many calls, and so Python's usual limit on those serves only a shallow one.
_CALLS_FOR_A_LEVEL, _SHALLOW = 40, 20
MAX_ITEMS = 20_000_000
MAX_REPEATED_ITEMS = 250_000
MAX_ELEMENTS = 2**56
FREE_EXPANSION = 2**31
# MATLAB stores whole-number doubles as bytes and then deflates them, which can give 8 x 1032.
MAX_EXPANSION_RATIO = 10_000


def check_shape(shape: Sequence[int]) -> tuple[int, ...]:
    if len(shape) > MAX_AXES:
        raise LimitError(f"an array has {len(shape):,} axes; the limit is {MAX_AXES}")
    if shape and (min(shape) < 0 or math.prod(filter(None, shape)) > MAX_ELEMENTS):
        raise FormatError(f"an array has the impossible shape {spell_shape(shape)}")
    return tuple(shape)


def check_expansion(size: int, stored: int, what: str) -> None:
    """Refuse `size` bytes of values that come out of only `stored` bytes of file."""
    if size > max(FREE_EXPANSION, MAX_EXPANSION_RATIO * stored):
        raise LimitError(
            f"{what} would grow from {spell_size(stored)} to {spell_size(size)}; the limit is "
            f"{spell_size(FREE_EXPANSION)} or {MAX_EXPANSION_RATIO:,} times the stored size"
        )


def check_memory(size: int, what: str) -> None:
    installed = installed_memory()
    if size > installed:
        raise LimitError(f"{what} would take {spell_size(size)} of memory, of {spell_size(installed)} in all")


class Extent(NamedTuple):
    """What one more place for an item adds to a tree."""

    items: int
    height: int
    text_bytes: int


class TreeBudget:
    """Counts the items of a tree as a reader builds it."""

    def __init__(self, file_size: int | None = None) -> None:
        """With `file_size`, it also counts text, which is held once and written out in each of its places."""
        self._file_size = file_size
        self._items = self._repeated = self._deepest = self._text_bytes = 0

    def measure(self, depth: int) -> Callable[[], Extent]:
        """Call it before building an item at `depth`, and call the result after that."""
        items, text_bytes, deepest, self._deepest = self._items, self._text_bytes, self._deepest, depth

        def finish() -> Extent:
            height, self._deepest = self._deepest - depth, max(self._deepest, deepest)
            return Extent(self._items - items, height, self._text_bytes - text_bytes)

        return finish

    def spend(self, depth: int, items: int = 1, *, text_bytes: int = 0, repeated: bool = False) -> None:
        """Count `items` at `depth`. They are `repeated` if a shared reference leads to them again."""
        self._items += items
        self._repeated += items * repeated
        if depth > self._deepest:
            self._deepest = min(depth, MAX_DEPTH)
            if depth > _SHALLOW:
                sys.setrecursionlimit(max(sys.getrecursionlimit(), _CALLS_FOR_A_LEVEL * MAX_DEPTH))
        if depth > MAX_DEPTH:
            raise LimitError(f"items are nested more than {MAX_DEPTH} deep")
        if text_bytes and self._file_size is not None:
            self._text_bytes += text_bytes
            check_expansion(self._text_bytes, self._file_size, "its text, counted in each of its places,")
        if self._items > MAX_ITEMS:
            raise LimitError(f"it holds more than {MAX_ITEMS:,} items")
        if self._repeated > MAX_REPEATED_ITEMS + 10 * (self._items - self._repeated):
            raise LimitError(f"shared references repeat more than {MAX_REPEATED_ITEMS:,} items")
