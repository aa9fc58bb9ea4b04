"""The planning step: fitting a tree to what a format holds, and finding what would be lost.

    simplify -> lay out -> fit types and sizes -> name -> the format's own finisher

All is settled before anything is written, but for whether each value fits a narrower type. That shows as it is
copied, into a file that has no name yet.
"""

from typing import NamedTuple

from tensorconv.core.errors import ShapeError
from tensorconv.core.tree import Node, Table, variables
from tensorconv.core.wording import listing
from tensorconv.ops.adapt.fitting import TooLargeError, fitted
from tensorconv.ops.adapt.growth import notes_on_growth
from tensorconv.ops.adapt.layouts import laid_out
from tensorconv.ops.adapt.naming import with_valid_names
from tensorconv.ops.adapt.spreadsheets import note_blank_rows, without_formulas
from tensorconv.ops.losses import Losses
from tensorconv.registry import Format
from tensorconv.registry.holds import EVERYTHING, Keeps

__all__ = ["Plan", "TooLargeError", "adapt"]


class Plan(NamedTuple):
    root: Node  # for a format of one array or one table, a record of all that would be such files
    changes: list[str]


def adapt(
    root: Node,
    target: Format,
    losses: Losses,
    *,
    plain: bool = False,
    verbatim: bool = False,
    may_split: bool = False,
) -> Plan:
    assert target.holds
    holds, changes = target.holds.plain() if plain else target.holds, list[str]()
    losses.title = "a plain file" if plain else target.title
    losses.holds_anything = holds.keeps == EVERYTHING.keeps
    if plain:  # It asks for plainer kinds, and not for other values.
        losses.asked_for |= target.holds.keeps & ~holds.keeps & ~Keeps.MISSING_TEXT | Keeps.ANY_CLASS
    if Keeps.SPARSE not in holds.keeps:
        changes += notes_on_growth(root, target)
    root = laid_out(root, holds, losses, changes, may_split=may_split)
    if holds.layout.is_one_item and not may_split and len(files := variables(root)) > 1:
        noun = "tables and arrays" if any(isinstance(node, Table) for node in files.values()) else "arrays"
        raise ShapeError(
            f"there are {len(files):,} {noun} ({listing(files)}), and {target.title} holds one; "
            "pick it with --var, or use -d for a file each"
        )
    root = with_valid_names(fitted(root, holds, target), holds, losses, changes)
    if holds.opens_in_spreadsheets:
        note_blank_rows(root, losses)
        root = root if verbatim else without_formulas(root, changes)
    if target.finisher:
        root = target.finish()(root, changes)
    return Plan(root, changes)
