"""Tables as a spreadsheet takes them: no row that it would skip, and no text that it would run."""

import re
from collections.abc import Sequence as Listed
from dataclasses import replace

import numpy as np

from tensorconv.core.names import by_name
from tensorconv.core.strings import Strings
from tensorconv.core.tensors.storage import Array
from tensorconv.core.tree import (
    AS_THEY_ARE,
    Categories,
    Container,
    Dense,
    Node,
    Table,
    Texts,
    as_vector,
    batches,
    columns_of,
    is_one_list,
    rebuilt,
    variables,
    with_traits,
)
from tensorconv.core.wording import listing
from tensorconv.ops.losses import Losses

_FORMULA_STARTS = "=+-@\t\r"


def note_blank_rows(root: Node, losses: Losses) -> None:
    """A reader would skip a row without any value, so its first cell is "". In a column of text, that is a value."""
    for name, node in variables(root).items():
        if blank_rows(node).any():
            losses.add("a row of nothing but missing strings, so its first becomes an empty one", name)


def blank_rows(node: Node) -> Array:
    """For each row, whether it has nothing but missing strings. It is empty if no row can."""
    columns: Listed[Node] = list(node.columns.values()) if isinstance(node, Table) else []
    if isinstance(node, Texts) and len(node.shape) <= 2:
        columns = text_columns(node)
    texts = [own for own in columns if isinstance(own, Texts)]
    if not (0 < len(texts) == len(columns) and all(map(Texts.has_missing, texts))):
        return np.zeros(0, bool)
    lengths = zip(*(batches(own.lengths) for own in texts), strict=True)
    return np.concatenate([np.max(rows, axis=0) < 0 for rows in lengths])


def text_columns(cells: Dense) -> list[Dense]:
    return [as_vector(cells)] if is_one_list(cells) else columns_of(cells)


def without_formulas(root: Node, changes: list[str]) -> Node:
    """An apostrophe before each text, and each name of a column, that a spreadsheet would take for a formula."""
    guarded: list[str] = []

    def names(path: str, old: list[str]) -> list[str]:
        new = [name or "" for name in _guarded(Strings.of(old)).tolist()]
        guarded.extend([f"the heading of '{path}'"] * (new != old))
        return new

    def visit(path: str, node: Node) -> Node:
        if isinstance(node, Texts) and not node.holds_for_all(lambda strings: not _formulas(strings).size):
            guarded.append(f"'{path}'")
            return Texts.deferred(lambda: map(_guarded, node.batches()), node.shape)
        if isinstance(node, Categories) and _formulas(Strings.of(node.labels.values())).size:
            return visit(path, node.texts())
        if node.traits.column_names:
            return with_traits(
                node, node.traits._replace(column_names=tuple(names(path, list(node.traits.column_names))))
            )
        if not isinstance(node, Container):
            return node
        result = rebuilt(path, node, visit, AS_THEY_ARE)
        if isinstance(result, Table):
            pairs = zip(names(path, list(result.columns)), result.columns.values(), strict=True)
            return replace(result, columns=by_name(pairs))
        return result

    root = visit("", root)
    if guarded:
        changes.append(
            f"text in {listing(guarded)} looks like a formula, and gets an apostrophe; --verbatim leaves it"
        )
    return root


def _formulas(strings: Strings) -> Array:
    """Which strings begin as a formula does, also after blanks. A signed number, or a sign alone, is none."""
    filled = np.flatnonzero(strings.lengths > 1)
    suspects = filled[np.isin(strings.data[strings.offsets[filled]], list(f"{_FORMULA_STARTS} \n".encode()))]
    texts = ((text or "").lstrip(" \n") for text in strings.take(suspects).tolist())
    return suspects[[len(text) > 1 and text[0] in _FORMULA_STARTS and not _is_number(text) for text in texts]]


def _is_number(text: str) -> bool:
    return re.fullmatch(r"[-+](\d+\.?\d*|\.\d+)(e[-+]?\d+)?|-inf", text, re.ASCII | re.IGNORECASE) is not None


def _guarded(strings: Strings) -> Strings:
    places, lengths = _formulas(strings), strings.lengths
    lengths[places] += 1
    return Strings.from_lengths(np.insert(strings.data, strings.offsets[places], ord("'")), lengths)
