"""The lines of a listing: every item, or with records summed up by field and well-known objects in outline."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from tensorconv.core.errors import FormatError
from tensorconv.core.names import distinct
from tensorconv.core.signals import Outline
from tensorconv.core.tensors.boxes import contiguous_extents
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    MISSING,
    UNNAMED,
    Categories,
    Container,
    Dense,
    Items,
    Node,
    Record,
    Scalar,
    Sequence,
    Text,
    Texts,
    Times,
    all_inside,
    as_numbers,
    as_records,
    children,
    column_of,
    count_with_value,
    each_kind,
    elements_of,
    fields_of,
    is_numbered,
    is_of_variables,
    is_struct_array,
    is_table,
    joined,
    kind_of,
    parts,
    stacked,
    stored_nodes,
    struct_array,
    times,
    total_bytes,
)
from tensorconv.ops.tabulate.keyed import like_structs
from tensorconv.registry import guides

LONG_LIST = 20
FIRST_VALUES = 3


class Line(NamedTuple):
    name: str
    node: Node
    depth: int  # 1 for the items at the top of a file
    is_column: bool = False  # of a table, or one field of many records
    remark: str = ""
    unlisted: int = 0  # items inside it that have no line
    nbytes: int = 0  # of the arrays that no other line accounts for


def lines_of(root: Node, *, every_item: bool, depth: float = math.inf, room: int | None = None) -> list[Line]:
    """A plain record at the top is the file itself, and has no line. `room` is that of a screen."""
    is_file = not root.traits.cls and (
        isinstance(root, Record)
        or (
            isinstance(root, Sequence)
            and is_of_variables(root)
            and (every_item or len(root.items) <= LONG_LIST)
        )
    )
    top = Line("", root, 0) if isinstance(root, Container) else Line(UNNAMED, root, 1)
    lines = list(_lines(top, every_item, depth, room))[is_file:]
    names = distinct([line.name for line in lines])  # A key with a dot can spell a path.
    return [line._replace(name=name) for line, name in zip(lines, names, strict=True)]


def _lines(line: Line, every_item: bool, depth: float, room: int | None) -> Iterator[Line]:
    node, below = line.node, line.depth + 1
    if below > depth:
        count = (
            math.prod(node.shape)
            if is_numbered(node)
            else len(node.names if isinstance(node, Record) else list(parts(node)))
        )
        yield line._replace(unlisted=count + len(node.traits.attributes))
        return
    line, inside = (line, list(_children(line))) if every_item else _summed_up(line, room)
    if line.unlisted or not inside:
        yield line._replace(nbytes=total_bytes(node))
    else:
        yield line
    for name, item in node.traits.attributes.items():
        yield from _lines(Line(f"{line.name}@{name}", item, below), every_item, depth, room)
    for child in inside:
        for inner in _lines(child, every_item, depth, room):
            yield inner._replace(nbytes=0) if line.unlisted else inner


def _below(line: Line, key: str, node: Node, *, is_column: bool = False, remark: str = "") -> Line:
    return Line(joined(line.name, key), node, line.depth + 1, is_column, remark)


def _children(line: Line) -> Iterator[Line]:
    for key, child in children(line.node) if isinstance(line.node, Container) else ():
        yield _below(line, key, child, is_column=is_table(line.node))


def _summed_up(line: Line, room: int | None) -> tuple[Line, list[Line]]:
    """The line, and those right below it."""
    node = line.node
    if isinstance(node, Record) and room and len(node.names) > room and (records := like_structs(node, room)):
        return line, _fields(line, "*", records.fields)
    if isinstance(node, Record) and (outline := _outline(node)):
        shown = [_below(line, part.path, part.node, remark=part.remark) for part in outline.parts]
        unlisted = _count(node) - 1 - sum(_count(part.node) for part in outline.parts)
        remark = ": ".join(filter(None, (line.remark, outline.remark)))
        return line._replace(remark=remark, unlisted=max(unlisted, 0)), shown
    if is_struct_array(node):
        return line, _fields(line, "", fields_of(node))
    if not isinstance(node, Sequence) or not (line.is_column or len(node.items) > LONG_LIST):
        return line, list(_children(line))
    line, items = line._replace(is_column=True), column_of(node.items)
    if records := as_records(items):
        return line, _fields(line, "*", records.fields)
    rows = stacked(items)
    if isinstance(rows, Dense) or as_numbers(rows):
        return line, [] if isinstance(rows, Texts | Sequence) else [_below(line, "*", rows, is_column=True)]
    if elements := elements_of(items) or all_inside(items):
        return line, [_column(line, "*", elements)]
    shown = list(islice(_children(line), 1 if len(items) <= LONG_LIST else FIRST_VALUES))
    return line._replace(unlisted=len(items) - len(shown)), shown


def _fields(line: Line, prefix: str, fields: dict[str, Items]) -> list[Line]:
    return [_column(line, joined(prefix, name), items, counts=True) for name, items in fields.items()]


def _column(line: Line, key: str, items: Items, *, counts: bool = False) -> Line:
    """Of one field of many records, or of the elements of many lists. Records stay by field, to be counted."""
    items = column_of(items)
    count = count_with_value(items) if counts else len(items)
    records = as_records(items)
    node = struct_array(records.fields, (len(items),), records.traits) if records else stacked(items)
    remark = f"in {count:,} of {len(items):,}" * (count < len(items))
    return _below(line, key, node, is_column=True, remark=remark)


def _outline(struct: Record) -> Outline | None:
    with suppress(FormatError):  # What is not as its like are is listed in full.
        return next(filter(None, (guide.outline(struct) for guide in guides())), None)
    return None


def _count(node: Node) -> int:
    return sum(1 for _ in stored_nodes(node))


def fitted(lines: list[Line], room: int, depth: int) -> list[Line]:
    """As many whole levels as there is room for, and at least `depth`.

    If those would leave the room mostly empty, each container gets its first few items of the next level.
    """
    counts = Counter(line.depth for line in lines)
    used = sum(count for level, count in counts.items() if level <= depth)
    for level in sorted(level for level in counts if level > depth):
        if used + counts[level] > room:
            break
        used += counts[level]
    else:
        return lines
    places, place = {}, 0
    for at, line in enumerate(lines):
        place = 0 if line.depth < level else place + (line.depth == level)
        if line.depth == level:
            places[at] = place
    some = set(sorted(places, key=places.__getitem__)[: room - used] if used < room // 4 else ())
    return [line for at, line in enumerate(lines) if line.depth < level or at in some]


def kind_inside(node: Node) -> str:
    """What all the items of a list are, beside missing and empty ones, if that is one thing."""
    items = each_kind(node.items) if isinstance(node, Sequence) else ()
    filled = (
        item
        for item in items
        if item and item is not MISSING and not (isinstance(item, Dense) and not item.size)
    )
    kinds = {"structs" if isinstance(item, Record) else kind_of(item) for item in filled}
    return kinds.pop() if len(kinds) == 1 else ""


def first_values(node: Node, count: int = FIRST_VALUES) -> list[object]:
    """The values at the start of an array or a list, as Python's own. None is a missing one."""
    if isinstance(node, Scalar):
        return [node.value]
    if isinstance(node, Text):
        return list(node.rows[:count])
    if isinstance(node, Sequence):
        firsts = [[None] if item is None else first_values(item, 2) or [None] for item in node.items[:count]]
        return (
            [values[0] for values in firsts]
            if all(len(values) == 1 for values in firsts)
            and any(firsts)
            and not any(isinstance(item, Container) for item in node.items[:count])
            else []
        )
    if not isinstance(node, Dense) or not node.size:
        return []
    corner = node.rearranged(
        lambda tensor: tensor[[slice(extent) for extent in contiguous_extents(tensor.shape, count)]]
    )
    if isinstance(corner, Times):
        corner = times.seconds(corner) if corner.is_duration else times.spelled(corner)
    if isinstance(corner, Tensor):
        return list(corner.values().ravel())
    return list((corner.texts() if isinstance(corner, Categories) else corner).strings().tolist())
