"""A struct of like structs as a table, such as a JSON object of records by their ids."""

import math
from collections import defaultdict

from tensorconv.core.names import distinct
from tensorconv.core.strings import Strings
from tensorconv.core.traits import PLAIN
from tensorconv.core.tree import (
    Dense,
    Items,
    Node,
    Record,
    Sequence,
    StructColumn,
    Table,
    Texts,
    as_records,
    each_kind,
    shape_of,
    split,
    variables,
)
from tensorconv.ops.tabulate.columns import is_one_value


def by_key(node: Record) -> Table | None:
    """A row for each of its like structs, under its key. If the inner keys are numbers, those are the rows."""
    if not (structs := _plain_structs(node)):
        return None
    if all(key.removeprefix("-").isdecimal() for own in structs for key in own.names):
        turned = defaultdict[str, dict[str, Node]](dict)
        for name, struct in node.fields.items():
            for key, item in variables(struct).items():
                turned[key][name] = item
        keys, records = list(turned), as_records(list(map(Record, turned.values())))
    else:
        keys, records = node.names, like_structs(node)
    if not records or _holds_table(records):
        return None
    if not any(map(_has_single, records.fields.values())):
        return None
    columns: dict[str, Node] = {name: Sequence.of(items) for name, items in records.fields.items()}
    return Table({distinct([*columns, "key"])[-1]: Texts.of(Strings.of(keys)), **columns}, (len(keys),))


def like_structs(node: Record, most_fields: float = math.inf) -> StructColumn | None:
    """Its fields, if they are several structs and share a field."""
    each = [set(own.names) for own in _plain_structs(node)]
    are_alike = (
        each and len(node.names) > 1 and set.intersection(*each) and len(set.union(*each)) <= most_fields
    )
    return as_records(node.items) if are_alike else None


def _plain_structs(node: Record) -> list[Record]:
    """One of each kind, if its fields are nothing else."""
    kinds = list(each_kind(node.items))
    structs = [own for own in kinds if isinstance(own, Record) and own.traits == PLAIN and own.names]
    return structs if len(structs) == len(kinds) else []


def _holds_table(items: Items) -> bool:
    """Whether they, or the structs inside them, are records or structs of nothing but vectors."""
    if not (records := as_records(items)):
        return any(isinstance(item, Table) for item in _kinds(items))
    fields = records.fields.values()
    are_lists = all(isinstance(item, Dense | Sequence) for field in fields for item in _kinds(field))
    is_table = len(fields) > 1 and are_lists and not any(map(_has_single, fields))
    return is_table or any(map(_holds_table, fields))


def _kinds(items: Items) -> list[Node]:
    """One of each kind among those that are not missing."""
    return [item for part in split(items) for item in each_kind(part.items) if item]


def _has_single(items: Items) -> bool:
    """Whether all are missing, or some are one value, and no list or vector that happens to be short."""
    kinds = _kinds(items)
    return not kinds or any(is_one_value(item) and shape_of(item) in (None, (), (1, 1)) for item in kinds)
