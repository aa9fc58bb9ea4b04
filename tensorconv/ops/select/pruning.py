"""What is left of a tree when only some of its items are chosen."""

from enum import Enum, auto
from typing import assert_never

import numpy as np

from tensorconv.core.traits import PLAIN
from tensorconv.core.tree import (
    UNNAMED,
    BareKey,
    Container,
    Dense,
    Node,
    Record,
    Sequence,
    Table,
    TableKind,
    as_numbers,
    as_texts,
    fields_of,
    is_numbered,
    is_table,
    items_of,
    rows_of,
    stacked,
    struct_array,
    taken,
    with_links_resolved,
    with_traits,
)
from tensorconv.nn import STATE_DICT
from tensorconv.ops.select.matching import Match, Step


class ChosenFields(Enum):
    """What the chosen columns of a table, or fields of a struct array, remain."""

    ARRAYS = auto()  # as far as they can be
    ROWS = auto()  # of a table, if there are several
    COLUMNS = auto()  # as ROWS, but a table's one column stays a table, and so keeps its name
    TABLE = auto()  # even if there is one
    RECORDS = auto()  # as TABLE, but a struct array stays one


def pruned(root: Node, chosen: list[Match], form: ChosenFields) -> Node:
    if not isinstance(root, Container):
        root = Record({UNNAMED: root}) if all(len(match.steps) > 1 for match in chosen) else root
    return with_links_resolved(_kept(root, chosen, 0, form), root) if isinstance(root, Container) else root


def _kept(node: Node, chosen: list[Match], depth: int, form: ChosenFields) -> Node:
    """What is left of `node`. With parts missing it is no longer of its class, and has no traits."""
    if whole := [match for match in chosen if len(match.steps) == depth]:
        return whole[0].node
    groups: dict[Step, list[Match]] = {}
    for match in chosen:
        groups.setdefault(match.steps[depth], []).append(match)
    kept: dict[str, Node] = {}
    loose: dict[str, Node] = {}  # An attribute without its owner is an item like any other.
    for step, inner in groups.items():
        if step.is_attribute:
            continue
        child = _child(node, step)
        own = [
            match
            for match in inner
            if len(match.steps) == depth + 1 or not match.steps[depth + 1].is_attribute
        ]
        if own:
            kept[step.key] = _kept(child, own, depth + 1, form)
        if all(len(match.steps) > depth + 1 for match in own):
            loose |= _attributes(step.key, child, inner, depth + 1)
    if not depth:
        loose |= _attributes("", node, chosen, depth)
    assert isinstance(node, Container)
    whole_items = {
        step.key for step, inner in groups.items() if any(len(match.steps) == depth + 1 for match in inner)
    }
    if isinstance(node, Table) and (not node.is_struct_array or any(step.is_field for step in groups)):
        is_whole = all(key in whole_items or is_table(item) for key, item in kept.items())
        return (
            _with_columns(node, kept, whole_items, form) if is_whole and not loose else Record(kept | loose)
        )
    if isinstance(node, Table) and form is not ChosenFields.ARRAYS and whole_items == set(kept) and not loose:
        rows = np.array(sorted(int(number) - 1 for number in kept))
        return struct_array(
            {name: taken(items, rows) for name, items in fields_of(node).items()}, rows.shape, node.traits
        )
    return _with_only(node, kept, loose)


def _attributes(owner: str, node: Node, chosen: list[Match], depth: int) -> dict[str, Node]:
    steps = (match.steps[depth] for match in chosen)
    return {f"{owner}@{step.key}": node.traits.attributes[step.key] for step in steps if step.is_attribute}


def _child(node: Node, step: Step) -> Node:
    child: Node | None
    if isinstance(node, Table) and step.is_field:
        child = stacked(rows_of(node.columns[step.key]))
    elif is_numbered(node):
        child = items_of(node)[int(step.key) - 1]
    else:
        assert isinstance(node, Record | Table)
        child = (node.fields if isinstance(node, Record) else node.columns)[step.key]
    assert child is not None
    return child


def _with_columns(table: Table, kept: dict[str, Node], whole: set[str], form: ChosenFields) -> Node:
    columns = {key: kept[key] for key in table.columns if key in kept}
    is_rows = not table.is_struct_array or form is not ChosenFields.ARRAYS
    # A lone array stands for itself. Any other column needs its table, to be taken as rows.
    is_lone = len(columns) == 1 and all(
        isinstance(own, Dense) or as_texts(own) or (form is ChosenFields.ARRAYS and as_numbers(own))
        for own in columns.values()
    )
    stays = form in (ChosenFields.TABLE, ChosenFields.RECORDS) or (
        form is ChosenFields.COLUMNS and not table.is_struct_array
    )
    if not stays and (is_lone or not is_rows):
        return Record(columns)
    if not table.is_struct_array:
        return with_traits(table.with_columns(columns), PLAIN)
    as_they_were = {key: table.columns[key] for key in whole if form is not ChosenFields.TABLE}
    kind = table.kind if form is ChosenFields.RECORDS else TableKind.TABLE
    return Table(columns | as_they_were, (table.size,), kind)


def _with_only(node: Container, kept: dict[str, Node], loose: dict[str, Node]) -> Node:
    match node:
        case Record() if node.traits.cls == STATE_DICT and kept.keys() == node.fields.keys() and not loose:
            return Record({key: kept[key] for key in node.fields}, node.traits)
        case Record():
            return Record({key: kept[key] for key in node.fields if key in kept} | loose)
        case Sequence() | Table() if loose:
            return Record({BareKey(key): item for key, item in kept.items()} | loose)
        case Sequence():
            return Sequence([kept.get(str(number)) for number in range(1, len(node.items) + 1)], node.shape)
        case Table():
            fields: dict[str, list[Node | None]] = {}
            for number, record in kept.items():
                assert isinstance(record, Record)
                for key, value in record.fields.items():
                    if key not in fields:
                        fields[key] = [None] * node.size
                    fields[key][int(number) - 1] = value
            return struct_array(
                {key: fields[key] for key in (*node.columns, *fields) if key in fields}, node.shape
            )
        case _:
            assert_never(node)
