"""Which classes, attributes and identities a format has a place for."""

from collections.abc import Callable, Mapping

from tensorconv.core.names import by_name
from tensorconv.core.tensors.packing import unpacked
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import PLAIN, Class, Traits
from tensorconv.core.tree import (
    AS_THEY_ARE,
    UNNAMED,
    Change,
    Container,
    Node,
    Opaque,
    Record,
    Text,
    Times,
    is_numbered,
    is_struct_array,
    is_table,
    rebuilt,
    stored_nodes,
    with_traits,
)
from tensorconv.ops.losses import Losses
from tensorconv.registry.holds import Holds, Keeps, members

TABLE_LABELS = ("description",)
COLUMN_LABELS = ("description", "units")


class KeptTraits:
    def __init__(self, holds: Holds, losses: Losses, restate: Change) -> None:
        """`restate` is applied to the attributes that stay."""
        self._classes = holds.classes
        self._keeps = members(holds.keeps)
        self._has_own_attributes = holds.attributes is not None
        self._losses = losses
        self._restate = restate
        self._seen: set[object] = set()

    def keeps_class(self, cls: Class | None) -> bool:
        return cls is not None and (Keeps.ANY_CLASS in self._keeps or cls.system in self._classes)

    def keeps_identity(self, traits: Traits) -> bool:
        return traits.identity is not None and (
            Keeps.SHARING in self._keeps
            or (Keeps.SHARED_OBJECTS in self._keeps and self.keeps_class(traits.cls))
        )

    def of(self, path: str, node: Node, labels: tuple[str, ...] = (), *, keeps_kind: bool = True) -> Traits:
        """`labels` are the attributes that a format of labelled tables has a place for on this node."""
        own = node.traits
        traits = Traits(
            *self._class(path, node, keeps_kind=keeps_kind),
            self._attributes(path, own.attributes, labels),
            own.identity if self.keeps_identity(own) else None,
            own.column_names if Keeps.COLUMN_NAMES in self._keeps else (),
            own.nested_lists,
            own.real_nans,
        )
        if own.identity is not None and traits.identity is None:
            if own.identity in self._seen:
                self._losses.add(Keeps.SHARING, path)
            self._seen.add(own.identity)
        if own.column_names and not traits.column_names:
            self._losses.add(Keeps.COLUMN_NAMES, path)
        return PLAIN if traits == PLAIN else traits

    def _class(self, path: str, node: Node, *, keeps_kind: bool) -> tuple[Class | None, Node | None]:
        cls, native = node.traits.cls, node.traits.native
        if not cls or (self.keeps_class(cls) and (keeps_kind or not cls.builtin)):
            if native is not None and Keeps.ANY_CLASS not in self._keeps:
                self._note_voids(path, native)
            return cls, native
        is_named = (
            Keeps.CLASS_NAMES in self._keeps
            and (isinstance(node, Record) or is_struct_array(node))
            and not cls.builtin
        )
        # An array's or a table's own class says no more than its kind.
        says_more = not cls.builtin or isinstance(node, Record) or is_numbered(node)
        if says_more and not is_named:
            self._losses.add(Keeps.ANY_CLASS, path, cls.name)
        elif native is not None and not isinstance(node, Times):  # How a time is displayed is no data.
            self._losses.add(Keeps.ANY_CLASS, path, f"settings of {cls.name}")
        return cls if is_named else None, None

    def _note_voids(self, path: str, native: Node) -> None:
        parts = stored_nodes(native, traits=True)
        for kind in sorted({part.kind for part in parts if isinstance(part, Opaque) and not part.traits.cls}):
            self._losses.add("a part of an object's own state, which becomes empty", path, kind)

    def _attributes(
        self, path: str, attributes: Mapping[str, Node], labels: tuple[str, ...]
    ) -> dict[str, Node]:
        kept = dict[str, Node]()
        for name, item in attributes.items():
            is_label = name in labels and isinstance(item, Text) and item.is_string and bool(item.rows[0])
            if Keeps.ATTRIBUTES not in self._keeps and not (is_label and Keeps.TABLE_LABELS in self._keeps):
                self._losses.add(Keeps.ATTRIBUTES, f"{path}@{name}")
            elif self._has_own_attributes and not isinstance(item, Tensor):  # They have places of their own.
                kept[name] = item
            elif (restated := self._restate(f"{path}@{name}", item)) is not None:
                kept[name] = restated
        return kept


def without_attributes(node: Node) -> Node:
    return with_traits(node, node.traits._replace(attributes={})) if node.traits.attributes else node


def with_attributes_as_items(record: Record) -> Record:
    """Those of each field stand beside it, as NAME@ATTRIBUTE. A table's would pass for more of its data."""
    pairs: list[tuple[str, Node]] = []
    for key, child in record.fields.items():
        if is_table(child):
            pairs.append((key, child))
        else:
            pairs.append((key, without_attributes(child)))
            pairs += [(f"{key}@{name}", item) for name, item in child.traits.attributes.items()]
    return Record(by_name(pairs), record.traits)


def with_own_attributes_as_items(root: Node) -> Node:
    """The root has nothing beside it. A record takes its own in, as @ATTRIBUTE, and an array gets a name."""
    if not isinstance(root, Container):
        return Record({UNNAMED: root})
    if not isinstance(root, Record):
        return root
    own = [(f"@{name}", item) for name, item in root.traits.attributes.items()]
    return without_attributes(Record(by_name([*own, *root.fields.items()]), root.traits))


def as_meant(path: str, node: Node, losses: Losses, *, by: str = "") -> Node:
    """For an item that is about to lose its attributes, which may say how its values are packed."""
    if not (node.traits.attributes and isinstance(node, Tensor)) or (meant := unpacked(path, node)) is node:
        return node
    losses.add("scale_factor, add_offset and _FillValue, so they are applied", path, by=by)
    return meant


def stripped(path: str, node: Node, losses: Losses, keeps: Callable[[str], object] | None = None) -> Node:
    """Without attributes, but for those of an array that a file `keeps`."""
    node = as_meant(path, node, losses)
    own = node.traits.attributes
    kept = {name: item for name, item in own.items() if keeps and isinstance(node, Tensor) and keeps(name)}
    for name in own.keys() - kept.keys():
        losses.add(Keeps.ATTRIBUTES, f"{path}@{name}")
    if isinstance(node, Container):
        node = rebuilt(path, node, lambda inner, child: stripped(inner, child, losses, keeps), AS_THEY_ARE)
    return with_traits(node, node.traits._replace(attributes=kept)) if own else node
