"""The one record of what a job loses, from the reader on. Each kind of loss takes one line."""

from collections import defaultdict
from collections.abc import Iterable

from tensorconv.core.errors import LossError
from tensorconv.core.tree import UNNAMED, starred
from tensorconv.core.wording import listing
from tensorconv.registry.holds import Keeps

_NAMED = 5
_WORDS = {
    Keeps.NUL_TEXT: "the NULs that pad a text",
    Keeps.RAW_TEXT: "text that is not plain as text, so it becomes its bytes as uint8",
    Keeps.CHAR_ARRAYS: "the shape of a character array",
    Keeps.MISSING_TEXT: "a missing string, so it becomes an empty one",
    Keeps.TIMES: "these times as such, so dates become text and durations seconds",
    Keeps.FRACTIONAL_TIMES: "fractions of its finest unit of time, so they are rounded",
    Keeps.ZONES: "time zones, so the times are in UTC",
    Keeps.CATEGORIES: "the list of categories",
    Keeps.CODES: "codes without a label, so they become missing values",
    Keeps.EMPTY_SHAPES: "the shape of an empty array",
    Keeps.COLUMN_NAMES: "the names of columns",
    Keeps.GRIDS: "the shape of a container",
    Keeps.RECORDS: "a struct array as such, so it becomes a list of structs",
    Keeps.TABLES: "a table as such",
    Keeps.MISSING: "an absent value, so it becomes [] or NaN",
    Keeps.ATTRIBUTES: "attributes",
    Keeps.SHARING: "that an item is shared, so each place gets a copy",
    Keeps.ANY_CLASS: "classes",
    Keeps.KINDS: "the kinds of the items in a list, so they become text",
}


class Losses:
    """Like items of a list that lose the same are named together, as `c.*`, so that their number never shows."""

    def __init__(self, title: str = "") -> None:
        self.title = title  # of the target
        self.holds_anything = False  # so that what is left out is no fault of the target
        self.asked_for = Keeps.NOTHING  # which is no loss
        self.of_readers: list[str] = []  # each line with its file
        self.left_out: dict[str, str] = {}  # whole items, each with its kind
        self._items: dict[tuple[str, str], set[tuple[str, str]]] = defaultdict(set)

    def add(self, what: Keeps | str, path: str, detail: str = "", *, by: str = "") -> None:
        """`by` names what does not keep it, if that is not the target."""
        if isinstance(what, str) or what not in self.asked_for:
            self._items[by, what if isinstance(what, str) else _WORDS[what]].add((path, detail))

    def include(self, other: "Losses") -> None:
        """The losses of a part of the job."""
        self.left_out |= other.left_out
        for key, items in other._items.items():
            self._items[key] |= items

    def leave_out(self, path: str, kind: str) -> None:
        self.left_out[path or UNNAMED] = kind

    def listed_left_out(self) -> str:
        return _listed(self.left_out.items(), 2 * _NAMED)

    def lines(self) -> list[str]:
        """Without those of the readers."""
        cause = "tensorconv cannot copy" if self.holds_anything else f"{self.title} cannot hold"
        whole = [f"left out, since {cause} {self.listed_left_out()}"] if self.left_out else []
        return whole + [
            f"{by or self.title} does not keep {what}: {_listed(items, _NAMED)}"
            for (by, what), items in sorted(self._items.items())
        ]

    def refuse_any(self, remedy: str) -> None:
        """What --strict does."""
        if lines := self.of_readers or self.lines():
            cause = "; ".join(lines).replace("left out, since ", "")
            if self.of_readers:  # which name their files
                raise LossError(f"{cause}; correct the file, or drop --strict", "")
            raise LossError(f"{cause}; {remedy}, or drop --strict")


def _listed(items: Iterable[tuple[str, str]], at_most: int) -> str:
    names: dict[tuple[str, str], str] = {}
    for path, detail in items:
        together = starred(path)
        names[together, detail] = together if (together, detail) in names else path
    return listing(
        (
            (f"'{name}'" if name else "the top level") + (f" ({detail})" if detail else "")
            for name, detail in sorted((name, detail) for (_, detail), name in names.items())
        ),
        at_most,
    )
