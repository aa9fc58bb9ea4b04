"""What a target cannot keep, gathered by kind so that each kind takes one line."""

from collections import Counter, defaultdict

from tensorconv.core.nodes.walking import UNNAMED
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
    Keeps.EMPTY_SHAPES: "the shape of an empty array",
    Keeps.COLUMN_NAMES: "the names of columns",
    Keeps.GRIDS: "the shape of a container",
    Keeps.RECORDS: "a struct array as such, so it becomes a list of structs",
    Keeps.TABLES: "a table as such",
    Keeps.HOLES: "an absent value, so it becomes [] or NaN",
    Keeps.ATTRIBUTES: "attributes",
    Keeps.SHARING: "that an item is shared, so each place gets a copy",
    Keeps.ANY_CLASS: "classes",
    Keeps.KINDS: "a list as such, so it becomes an array",
}


class Losses:
    def __init__(self, title: str = "", asked_for: Keeps = Keeps.NOTHING, *, plain: bool = False) -> None:
        """What the user has `asked_for` is no loss. Nor, for a `plain` output, are classes."""
        self.left_out: dict[str, str] = {}  # whole items, each with its kind
        self.title = "a plain file" if plain else title
        self._asked_for = asked_for | Keeps.ANY_CLASS if plain else asked_for
        self._names: dict[str, list[str]] = defaultdict(list)
        self._counts = Counter[str]()

    def add(self, lacking: Keeps, path: str, detail: str = "") -> None:
        if lacking not in self._asked_for:
            self.describe(_WORDS[lacking], path, detail)

    def describe(self, what: str, path: str, detail: str = "") -> None:
        self._counts[what] += 1
        if self._counts[what] <= _NAMED:
            self._names[what].append(_item(path, detail))

    def leave_out(self, path: str, kind: str) -> None:
        self.left_out[path or UNNAMED] = kind

    def listed_left_out(self) -> str:
        return _listed([_item(*item) for item in self.left_out.items()][: 2 * _NAMED], len(self.left_out))

    def lines(self) -> list[str]:
        whole = (
            [f"left out, since {self.title} cannot hold {self.listed_left_out()}"] if self.left_out else []
        )
        return whole + [
            f"{self.title} does not keep {what}: {_listed(names, self._counts[what])}"
            for what, names in self._names.items()
        ]


def _item(path: str, detail: str) -> str:
    return (f"'{path}'" if path else "the top level") + (f" ({detail})" if detail else "")


def _listed(names: list[str], count: int) -> str:
    return ", ".join(names) + (f" and {count - len(names):,} more" if count > len(names) else "")
