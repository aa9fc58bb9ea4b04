"""The classes `table` and `timetable`.

Both have a cell of columns, their names, and a struct of further properties: `props`, or for a timetable the
one property `any` that holds everything. The two spell the same things differently; see `table_layouts`.

The struct gains fields with MATLAB's releases. If none of them is set, the table is written as R2023b writes it.
Otherwise the struct is kept as it was, so that its fields agree with the version that it states.
"""

from dataclasses import replace

from tensorconv.core.names import distinct
from tensorconv.core.traits import PLAIN, Traits
from tensorconv.core.tree import (
    UNSET,
    Node,
    Record,
    Sequence,
    Table,
    TableKind,
    Text,
    Texts,
    Times,
    Unreadable,
    as_list,
    as_texts,
    is_numbered,
    is_table,
    is_vector,
    shape_of,
    struct_array,
    with_traits,
)
from tensorconv.formats.matlab.objects.dates import milliseconds
from tensorconv.formats.matlab.objects.regular_times import are_equal, first_of, row_times
from tensorconv.formats.matlab.objects.table_layouts import TABLE, TIMETABLE, Layout
from tensorconv.formats.matlab.objects.values import (
    NO_CELLS,
    NO_TEXT,
    Properties,
    builtin,
    cell_of_words,
    count,
    damaged,
    double,
    expect,
    is_blank,
    part,
    row_of,
    settings_of,
    text,
    words,
)


def read_table(properties: Properties) -> Table | None:
    rows, struct = count(properties, "nrows"), dict(part(properties, "props", Record).fields)
    description = _taken_description(struct)
    row_names, index = properties.get("rownames", NO_CELLS), None
    if not is_blank(row_names):
        index = expect(as_texts(row_names), Texts, "'rownames'")
    struct["varnames"] = properties["varnames"]
    columns = _columns(TABLE, properties, struct, rows)
    return None if columns is None else _table(TABLE, columns, rows, index, description, struct)


def read_timetable(properties: Properties) -> Table | None:
    struct = dict(part(properties, "any", Record).fields)
    rows, of_whole = count(struct, "numRows"), dict(part(struct, "arrayProps", Record).fields)
    description, columns = _taken_description(of_whole), _columns(TIMETABLE, struct, struct, rows)
    if isinstance(rule := struct.get("rowTimes"), Record):
        index = row_times(rule.fields, rows)
        struct["rowTimes"] = Record(rule.fields | {"origin": UNSET}) if rows else rule
    else:
        index, struct["rowTimes"] = part(struct, "rowTimes", Times), UNSET
    struct |= {name: TIMETABLE.usual[name] for name in ("data", "numRows", "numVars")}
    struct["arrayProps"] = Record(of_whole)
    return None if columns is None else _table(TIMETABLE, columns, rows, index, description, struct)


def _taken_description(struct: Properties) -> str:
    description, struct["Description"] = text(struct, "Description"), NO_TEXT
    return description


def _columns(layout: Layout, properties: Properties, struct: Properties, rows: int) -> Properties | None:
    """None if a column is an object whose class says in code how many rows it has."""
    names, stored = layout.columns.taken(struct), part(properties, "data", Sequence).items
    struct[layout.columns.identifiers] = NO_CELLS
    if not len(names) == len(set(names)) == len(stored):
        raise damaged("the list of columns")
    columns = {name: _as_column(column or UNSET) for name, column in zip(names, stored, strict=True)}
    for name, column in columns.items():
        height = 1 if isinstance(column, Text) and column.is_string else None
        if (shape_of(column) or (height,))[0] != rows and not isinstance(column, Unreadable):
            if column.traits.cls and not (isinstance(column, Texts | Times) or is_table(column)):
                return None
            raise damaged(f"the column '{name}'")
    return columns


def _as_column(node: Node) -> Node:
    """A lone struct or object as an array of one."""
    if not isinstance(node, Record):
        return node
    cls = node.traits.cls
    if not cls or cls.name == "calendarDuration" or (node.traits == Traits(cls) and not cls.builtin):
        return struct_array({name: [value] for name, value in node.fields.items()}, (1, 1), node.traits)
    return Sequence([node], (1, 1), Traits(cls._replace(builtin=False)))


def _table(
    layout: Layout,
    columns: Properties,
    rows: int,
    index: Texts | Times | None,
    description: str,
    struct: Properties,
) -> Table:
    """What the table shows is set back to its usual value in `struct`."""
    for attribute, field in layout.labels.items():
        if any(labels := words(struct, field)):
            if len(labels) != len(columns):
                raise damaged(f"'{field}'")
            if any(
                label and _is_own(c, attribute) for c, label in zip(columns.values(), labels, strict=True)
            ):
                continue
            struct[field] = NO_CELLS
            for (name, column), label in zip(columns.items(), labels, strict=True):
                columns[name] = _with_attribute(column, attribute, label)
    usual = words(layout.usual, layout.dimensions.identifiers)
    dimensions = layout.dimensions.taken(struct) or usual
    if len(dimensions) != 2 or (index and index.shape != (rows, 1)):
        raise damaged("the index of the rows")
    implied = _dimensions([dimensions[0] if index else usual[0], usual[1]], list(columns))
    struct[layout.dimensions.identifiers] = cell_of_words(usual if dimensions == implied else dimensions)
    traits = builtin(layout.class_name, struct if layout.has_settings(struct) else None)
    if description:
        traits = traits._replace(attributes={"description": Text((description,))})
    return Table(
        {implied[0]: index} | columns if index else columns,
        (rows,),
        TableKind.INDEXED if index else TableKind.TABLE,
        traits,
    )


def _is_own(column: Node, attribute: str) -> bool:
    """A table inside a table has a description of its own, so that of its column has to stay in the struct."""
    return is_table(column) and attribute == "description"


def _with_attribute(node: Node, name: str, label: str) -> Node:
    attributes = {**node.traits.attributes, name: Text((label,))}
    return with_traits(node, node.traits._replace(attributes=attributes)) if label else node


def _dimensions(wanted: list[str], columns: list[str]) -> list[str]:
    """MATLAB allows no dimension the name of a column."""
    return distinct(columns + [f"{name}_1" if name in columns else name for name in wanted])[-2:]


def write_table(table: Table) -> tuple[str, Properties]:
    """The class and its properties."""
    columns = {name: _as_variable(column) for name, column in table.columns.items()}
    first = next(iter(columns), "")
    index = _index(columns[first]) if table.has_index else None
    if index:
        del columns[first]
    layout = TIMETABLE if isinstance(index, Times) else TABLE
    struct = settings_of(table, layout.class_name) or dict(layout.usual)
    for attribute, field in layout.labels.items():
        labels = ["" if _is_own(c, attribute) else _label(c, attribute) for c in columns.values()]
        if any(labels):
            struct[field] = cell_of_words(labels)
    dimensions = words(struct, layout.dimensions.identifiers) or ["Row", "Variables"]
    dimensions = [first if index else dimensions[0], dimensions[-1]]
    struct |= layout.dimensions.stored(_dimensions(dimensions, list(columns)))
    struct |= layout.columns.stored(list(columns))
    data, rows, width = row_of(columns.values()), double(table.size), double(len(columns))
    description = {"Description": Text((_label(table, "description"),))}
    if isinstance(index, Times):
        of_whole = Record(part(struct, "arrayProps", Record).fields | description)
        struct |= {"arrayProps": of_whole, "data": data, "numRows": rows, "numVars": width}
        return "timetable", {
            "any": Record(struct | {"rowTimes": _stored_times(index, struct.get("rowTimes"))})
        }
    return "table", {
        "data": data,
        "ndims": double(2),
        "nrows": rows,
        "rownames": index or NO_CELLS,
        "nvars": width,
        "varnames": struct.pop("varnames"),
        "props": Record(struct | description),
    }


def _as_variable(column: Node) -> Node:
    """With its rows along the first of at least two axes, and text as `string`."""
    if is_numbered(column) and len(column.shape) == 1:
        return replace(column, shape=(*column.shape, 1))
    if isinstance(column, Texts | Times):
        column = column.rearranged(lambda tensor: tensor.with_rank(2))
    if isinstance(column, Texts):
        return replace(column, traits=column.traits._replace(cls=builtin("string").cls))
    return column


def _index(column: Node) -> Times | Sequence | None:
    """Times, or row names. MATLAB wants those distinct and not empty, so any other index is a plain column."""
    if isinstance(column, Times) and column.shape[1:] == (1,):
        return column
    if isinstance(column, Texts) and is_vector(column.shape) and column.size:
        names = {name for strings in column.batches() for name in strings.tolist() if name}
        return as_list(replace(column, traits=PLAIN)) if len(names) == column.size else None
    return None


def _label(node: Node, attribute: str) -> str:
    return text(dict(node.traits.attributes), attribute)


def _stored_times(times: Times, rule: Node | None) -> Node:
    """The rule that the times were read from, if they still follow it."""
    if not isinstance(rule, Record):
        return times
    fields = rule.fields | {"origin": first_of(times)} if times.size else rule.fields
    if not isinstance(fields.get("origin"), Times):
        return times
    follows = are_equal(row_times(fields, times.size).counts, milliseconds(times))
    return Record(fields) if follows else times
