"""The names of a table's entries. Lua takes any value as a key, and a tree takes only strings."""

import zlib
from operator import itemgetter

from tensorconv.core.names import by_name
from tensorconv.core.strings import decode
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import BareKey
from tensorconv.formats.t7.objects import Table, Value

_LOOKED_INTO = 2  # levels: an nngraph node is known by the number in its `data`


class Namer:
    def __init__(self, notes: list[str]) -> None:
        self._notes = notes
        self._marks: dict[tuple[Table, int], int] = {}

    def entries(self, table: Table) -> tuple[list[tuple[str, Value]], Table | None]:
        """The values by name, numbers first, and a table of the keys that their names do not spell."""
        numbered, named, others = list[tuple[float, Value]](), list[tuple[str, Value]](), []
        for key, value in table.pairs():
            if isinstance(key, bytes):
                named.append((decode(key), value))
            elif isinstance(key, bool):
                named.append((BareKey(str(key).lower()), value))
            elif isinstance(key, float):
                numbered.append((key, value))
            else:
                others.append((key, value))
        if not (numbered or others) and len(dict(named)) == len(named):
            return named, None

        numbered.sort(key=itemgetter(0))
        # Lua gives these in the order of their addresses, which differs each time that it saves them.
        others.sort(key=self._rank)
        entries = [(BareKey(repr(key).removesuffix(".0")), value) for key, value in numbered] + named
        entries += [(f"(key {number})", value) for number, (_, value) in enumerate(others, 1)]
        keys: list[Value] = [key for key, _ in numbered]
        keys += [key for key in table.keys if isinstance(key, bytes | bool)] + [key for key, _ in others]
        names = list(by_name(entries, self._notes))
        unspelled = Table()
        for name, (wanted, _), key in zip(names, entries, keys, strict=True):
            if name != wanted or isinstance(key, Table | Tensor):
                unspelled.keys.append(name.encode(errors="surrogateescape"))
                unspelled.values.append(key)
        renamed = [(name, value) for name, (_, value) in zip(names, entries, strict=True)]
        return renamed, unspelled if unspelled.keys else None

    def _rank(self, pair: tuple[Value, Value]) -> tuple[float, ...]:
        """Most such tables give each object its position in a list."""
        key, value = (self._mark(part, _LOOKED_INTO) for part in pair)
        return (value, key) if isinstance(pair[1], float) else (key, value)

    def _mark(self, value: Value, levels: int) -> float:
        """A number that depends on the value alone, and not on its class or element type, which a copy may change."""
        if isinstance(value, float) and value == value:
            return value
        if not isinstance(value, Table):
            return zlib.crc32(repr(value.shape if isinstance(value, Tensor) else value).encode())
        if not levels:
            return 0
        if (value, levels) not in self._marks:
            self._marks[value, levels] = sum(
                zlib.crc32(repr((key, self._mark(inner, levels - 1))).encode())
                for key, inner in value.pairs()
                if isinstance(key, bytes | float) and key != b"_type"
            )
        return self._marks[value, levels]
