"""Between an object, which is a class and its properties, and the node that stands for it."""

from collections.abc import Callable
from typing import NamedTuple

from tensorconv.core.errors import LossError
from tensorconv.core.traits import Class, Traits
from tensorconv.core.tree import (
    Categories,
    Node,
    Record,
    Sequence,
    Table,
    Text,
    Texts,
    Times,
    is_table,
    with_traits,
)
from tensorconv.formats.matlab.model import SYSTEM, cells
from tensorconv.formats.matlab.objects import categories, datasets, dates, maps, strings, tables
from tensorconv.formats.matlab.objects.timeseries import read_timeseries, write_timeseries
from tensorconv.formats.matlab.objects.values import TRUE, Properties, part, settings_of, text

SAVED_BY_METHOD = 2  # the `Class.version` of an object that is stored as what its `saveobj` gave
# Properties that the catalog itself holds. Their classes bring them back there.
NAME_PROPERTY = Class(SYSTEM, "member name", builtin=True)
WORD_PROPERTY = Class(SYSTEM, "int32", builtin=True)

# For each class, the property by which its layout is known, and its reader, which may yet decline.
_READERS: dict[str, tuple[str, Callable[[Properties], Node | None]]] = {
    "string": ("any", strings.read_string),
    "datetime": ("data", dates.read_datetime),
    "duration": ("millis", dates.read_duration),
    "calendarDuration": ("components", dates.read_calendar_duration),
    "categorical": ("codes", categories.read_categorical),
    "table": ("varnames", tables.read_table),
    "timetable": ("any", tables.read_timetable),
    "containers.Map": ("serialization", maps.read_map),
    "dictionary": ("data", maps.read_dictionary),
}
# Two of these are never one object to MATLAB, though a class's default value is stored only once.
VALUE_CLASSES = _READERS.keys() - {"containers.Map"}
# Classes that stay structs, but whose properties are shown in another way than they are stored: there and back.
_RESTATED: dict[str, tuple[Callable[[Properties], Properties], Callable[[Properties], Properties]]] = {
    "timeseries": (read_timeseries, write_timeseries),
    datasets.STORAGE_CLASS: (datasets.turned, datasets.turned),
}
_DYNAMIC_NAME, _DYNAMIC_VALUE = "DynamicName_", "DynamicValue_"


class Object(NamedTuple):
    class_name: str
    properties: Properties
    is_saved_by_method: bool = False
    alias: str = ""
    dynamic: tuple[Node, ...] = ()  # an object that describes and holds each property added at run time


def node_of(stored: Object, notes: list[str]) -> Node:
    if stored.class_name in _READERS:
        key, read = _READERS[stored.class_name]
        if key in stored.properties and not stored.dynamic and (node := read(stored.properties)):
            return node
        notes.append(f"a {stored.class_name} of an unusual form is read as a struct of its properties")
    fields = _RESTATED.get(stored.class_name, (dict, dict))[0](stored.properties)
    settings: Properties = {"alias": Text((stored.alias,))} if stored.alias else {}
    if stored.dynamic:
        settings["dynamic"] = Sequence.of([_without_value(described, fields) for described in stored.dynamic])
    cls = Class(SYSTEM, stored.class_name, SAVED_BY_METHOD * stored.is_saved_by_method)
    return Record(fields, Traits(cls, Record(settings) if settings else None))


def _without_value(described: Node, fields: Properties) -> Node:
    """Move a dynamic property's value among the `fields` of its owner."""
    if not isinstance(described, Record) or described.traits.identity is not None:
        return described
    rest = dict(described.fields)
    name = text(rest, _DYNAMIC_NAME)
    if name and name not in fields and _DYNAMIC_VALUE in rest:
        fields[name] = rest.pop(_DYNAMIC_VALUE)
    return Record(rest, described.traits)


def _with_value(described: Node, fields: Properties) -> Node:
    if not isinstance(described, Record) or _DYNAMIC_VALUE in described.fields:
        return described
    value = fields.pop(text(described.fields, _DYNAMIC_NAME), None)
    return Record(described.fields | {_DYNAMIC_VALUE: value}, described.traits) if value else described


def settled(node: Node) -> Node:
    """A timetable without the rule that its times no longer follow, and a calendarDuration in doubles."""
    if not isinstance(node, Record | Table):
        return node
    stored = node_of(object_of(node), [])
    traits = node.traits._replace(native=stored.traits.native)
    return with_traits(node if is_table(node) else stored, traits)


def deleted(class_name: str) -> Record:
    """What is left of a handle object after `delete`."""
    return Record({}, Traits(Class(SYSTEM, class_name), Record({"deleted": TRUE})))


def is_deleted(node: Node) -> bool:
    return isinstance(node, Record) and "deleted" in settings_of(node)


def alias_of(node: Node) -> str:
    return text(settings_of(node), "alias")


def object_of(node: Node) -> Object:
    """The reverse of `node_of`. Text, times, categories and tables from any format get their MATLAB class."""
    cls = node.traits.cls
    match node, cls.name if cls and cls.builtin else None:
        case Texts(), _:
            return Object("string", strings.write_string(node), is_saved_by_method=True)
        case Times(is_duration=True), _:
            return Object("duration", dates.write_duration(node))
        case Times(), _:
            return Object("datetime", dates.write_datetime(node))
        case Categories(), _:
            return Object("categorical", categories.write_categorical(node))
        case Table(is_struct_array=False), _:
            class_name, properties = tables.write_table(node)
            return Object(class_name, properties, is_saved_by_method=class_name == "timetable")
        case Record() | Table(), "calendarDuration":
            return Object("calendarDuration", dates.write_calendar_duration(node))
        case Record(), "containers.Map":
            return Object("containers.Map", maps.write_map(node))
        case Record(), "dictionary":
            return Object("dictionary", maps.write_dictionary(node))
        case Record(), None if cls:
            settings = settings_of(node)
            fields = _RESTATED.get(cls.name, (dict, dict))[1](node.fields)
            described = cells(part(settings, "dynamic", Sequence)) if "dynamic" in settings else []
            dynamic = tuple(_with_value(item, fields) for item in described)
            return Object(cls.name, fields, cls.version == SAVED_BY_METHOD, alias_of(node), dynamic)
    raise LossError("an array of objects holds something that is not an object")
