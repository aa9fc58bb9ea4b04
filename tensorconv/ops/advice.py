"""Teaching the shaping options, in the names of the file at hand. Whatever is advised has been tried."""

from collections.abc import Iterator
from itertools import islice
from shlex import quote
from typing import NamedTuple, cast

from tensorconv.core.errors import TensorconvError
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    Dense,
    Items,
    Nesting,
    Node,
    Record,
    Sequence,
    as_texts,
    is_table,
    is_vector,
    stacked,
    variables,
)
from tensorconv.ops.adapt import adapt
from tensorconv.ops.losses import Losses
from tensorconv.ops.options import TRANSFORMS, Options, gathers, patterns
from tensorconv.ops.prepare import chosen
from tensorconv.ops.shape.fields import columns_in, flat, leaves
from tensorconv.ops.shape.stacking import Stacker
from tensorconv.ops.tabulate.keyed import by_key
from tensorconv.registry import Format

_MOST_HEADINGS = 3  # that are tried
_MOST_COLUMNS = 20  # that advice names


class Advisor(NamedTuple):
    root: Node  # as the `options` have left it
    target: Format
    options: Options
    source: Node | None = None  # what they started from, if that is one input

    def for_inputs(self) -> str:
        """A clause to append to the refusal of several inputs by a format that holds one item, or nothing."""
        for option, gives in ("concat", "the rows of all the inputs"), ("stack", "a row for each input"):
            if self._files(cast(Options, {option: True}), is_merge=True) == 1:
                return f"; or add --{option} for {gives}"
        return ""

    def for_items(self) -> str:
        """The same for the items of one input."""
        for added, gives in self._remedies():
            if self._files(added) == 1:
                return f"; or add {_spelled(added)} for {gives}"
        return ""

    def hints(self, files: int) -> list[str]:
        """Notes for a job that writes so many `files` of one table each, if it could have done better."""
        found = leaves(self.root)
        if files > 1 and any(columns_in(node) and not is_table(node) for node in found.values()):
            tries: list[Options] = [
                {"table": True},
                *(own for own, _ in self._remedies() if "explode" in own),
            ]
            for added in tries:
                if 0 < (fewer := self._files(added, may_split=True)) < files:
                    return [f"its records give {files:,} files; with {_spelled(added)} they give {fewer:,}"]
        for name in self._headings(self.root) if files == len(_matrices(self.root)) == 1 else ():
            if self._files({"columns": name}) == 1:
                return [f"--columns {quote(name)} would name its columns"]
        if (
            not any(map(columns_in, found.values()))
            and _is_keyed(self.root)
            and self._files({"table": True}) == 1
        ):
            return ["add --table for a row for each struct"]
        return []

    def _remedies(self) -> Iterator[tuple[Options, str]]:
        options, found, gives = self.options, leaves(self.root), "a row for each element"
        if not options.get("signals") and not gathers(options):
            yield {"signals": True}, "its time series or curves as one table"
        lists = {name: node.items for name, node in found.items() if isinstance(node, Sequence)}
        may_gather = not gathers(options) and not options.get("explode")
        if may_gather and len(lists) == len(found) and all(len(items) > 1 for items in lists.values()):
            yield {"stack": True}, "a row for each item of the list"
        for node in found.values():
            fields = flat((columns_in(node) or {}).items())
            if uneven := [name for name, items in fields.items() if _is_uneven(items)]:
                outer = list(dict.fromkeys(name.split(".")[0] for name in uneven))
                yield {"explode": outer}, gives
                if uneven != outer:
                    yield {"explode": uneven}, gives
                break
        if nested := [name for name, items in lists.items() if not Nesting(items).is_flat]:
            yield {"explode": nested}, gives
            for name in islice((name for name, node in found.items() if as_texts(node)), _MOST_HEADINGS):
                yield {"explode": [own for own in nested if own != name], "columns": name}, gives
        for name in self._headings(self.source) if self.source and not options.get("columns") else ():
            yield {"columns": name}, "one table with those names"
        for items in lists.values() if len(found) == 1 and not options.get("columns") else ():
            if 1 < (width := int(Nesting(items).sizes.max(initial=0))) <= _MOST_COLUMNS:
                yield {"columns": ",".join(f"Var{at + 1}" for at in range(width))}, "a column for each place"
        if may_gather and any("*" in glob for glob in patterns(options)):
            yield {"concat": True}, "the rows of all the items of the list"
        if not options.get("table"):
            yield {"table": True}, "one table"

    def _files(self, added: Options, *, is_merge: bool = False, may_split: bool = False) -> int:
        """How many would be written with the `added` options; 0 if none."""
        options, losses, target = self.options, Losses(), self.target
        try:
            if self.source:
                explode = [*patterns(options, "explode"), *patterns(added, "explode")]
                root = chosen(self.source, options | added | {"explode": explode}, losses, target)
            elif any(map(options.get, (*TRANSFORMS, "columns", "name"))):
                return 0  # They come later, and have changed what the added ones would go by.
            elif is_merge:
                root = Stacker(added, losses, target).of_trees(variables(self.root))
            else:
                root = chosen(self.root, added, losses, target)
            return len(variables(adapt(root, target, losses, verbatim=True, may_split=may_split).root))
        except TensorconvError:
            return 0

    def _headings(self, tree: Node) -> Iterator[str]:
        """Its first few lists of texts that are as long as an axis of a chosen matrix."""
        extents = {extent for matrix in _matrices(self.root) for extent in matrix.shape}
        found = leaves(tree).items() if extents else ()
        names = (name for name, node in found if (texts := as_texts(node)) and texts.size in extents)
        return islice(names, _MOST_HEADINGS)


def _is_keyed(node: Node) -> bool:
    """Whether it is, or its structs hold, a struct of like structs."""
    return isinstance(node, Record) and (bool(by_key(node)) or any(map(_is_keyed, node.fields.values())))


def _matrices(root: Node) -> list[Tensor]:
    return [node for node in leaves(root).values() if isinstance(node, Tensor) and not is_vector(node.shape)]


def _spelled(options: Options) -> str:
    words: list[str] = []
    for key, value in options.items():
        values = value if isinstance(value, list) else [value]
        words += (f"--{key} {quote(own)}" if isinstance(own, str) else f"--{key}" for own in values)
    return " ".join(words)


def _is_uneven(items: Items) -> bool:
    return not Nesting(items).is_flat and not isinstance(stacked(items), Dense)
