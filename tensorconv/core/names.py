"""Keeping names apart, and making them valid. A name that has to change is changed visibly."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")


class NameRule(NamedTuple):
    """The names that a format allows. `repair` leaves those as they are."""

    repair: Callable[[str], str] = str
    max_length: int | None = None

    def valid(self, names: list[str]) -> list[str]:
        return distinct(names, self.repair, max_length=self.max_length)

    def cut_to_one(self, names: list[str]) -> list[str]:
        """Those that are too long, and differ from another only in what is cut off."""
        whole = list(map(self.repair, names))
        cut = Counter(name[: self.max_length] for name in set(whole))
        return [
            old
            for old, new in zip(names, whole, strict=True)
            if new not in cut and cut[new[: self.max_length]] > 1
        ]


def distinct(
    names: list[str],
    repair: Callable[[str], str] = str,
    *,
    fold: Callable[[str], str] = str,
    max_length: int | None = None,
) -> list[str]:
    """Repair each name, and add `_2`, `_3`, ... until no two are equal after `fold`.

    Names that need no repair are served first, so that they never change for the sake of one that does.
    """
    repaired = [repair(name)[:max_length] for name in names]
    result, taken = list(names), set[str]()
    clashing = []
    for index, name in enumerate(names):
        if repaired[index] == name and fold(name) not in taken:
            taken.add(fold(name))
        else:
            clashing.append(index)
    last_number: dict[str, int] = {}
    for index in clashing:
        candidate = stem = repaired[index]
        while fold(candidate) in taken:
            last_number[fold(stem)] = number = last_number.get(fold(stem), 1) + 1
            ending = f"_{number}"
            candidate = stem[: max_length and max_length - len(ending)] + ending
        taken.add(fold(candidate))
        result[index] = candidate
    return result


def renamings(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """A note for each old name that differs from its new one."""
    return [f"'{old}' is renamed '{new}'" for old, new in pairs if old != new]


def by_name(
    pairs: Iterable[tuple[str, Item]], notes: list[str] | None = None, *, last_wins: bool = False
) -> dict[str, Item]:
    """Items as a file names them. If a name is used twice, the other item gets a number."""
    pairs = list(pairs)
    if len(named := dict(pairs)) == len(pairs):
        return named
    step = -1 if last_wins else 1
    renamed = list(zip(distinct([name for name, _ in pairs[::step]])[::step], pairs, strict=True))
    if notes is not None:
        which = "the earlier" if last_wins else "that"
        notes += [
            f"the name '{old}' is used again; {which} item is '{new}'"
            for new, (old, _) in renamed
            if new != old
        ]
    return {new: item for new, (_, item) in renamed}
