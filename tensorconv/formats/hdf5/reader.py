"""Walking a file: groups, hard links, attributes and marks."""

import json
from collections.abc import Callable

import numpy as np

from tensorconv.core.errors import FormatError, decoding
from tensorconv.core.files.source import Source
from tensorconv.core.tensors.storage import DType, Shape
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import PLAIN, Traits
from tensorconv.core.tree import (
    UNNAMED,
    Contents,
    Link,
    Node,
    Opaque,
    Record,
    Text,
    Unreadable,
    joined,
    stored_nodes,
    variables,
    with_traits,
)
from tensorconv.core.visits import NestedVisits
from tensorconv.formats import ReadOptions
from tensorconv.formats.containers.hdf5.headers import glance
from tensorconv.formats.containers.hdf5.reading import Dataset, File, Group, salvaged
from tensorconv.formats.hdf5.marks import ASIDE, MARKS, MarkError, Marks, mark, require
from tensorconv.formats.hdf5.plain import REFERENCES, node_of
from tensorconv.formats.hdf5.restoring import Restorer
from tensorconv.formats.hdf5.ties import Tie

_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"


def read(source: Source, options: ReadOptions) -> Contents:
    with decoding("or truncated HDF5 file"):
        top = File.open(source).root()
        reader = _Reader(top, options.wants)
        root = reader.node("", top)
        if reader.has_loose_links():  # They may lead into what was skipped.
            reader = _Reader(top, ReadOptions().wants)
            root = reader.node("", top)
    if reader.has_loose_links():
        raise FormatError("damaged: a reference leads to no item")
    if any("OCTAVE_NEW_FORMAT" in item.traits.attributes for item in variables(root).values()):
        raise FormatError("Octave's own HDF5 format; load it in Octave and write it with 'save -v7'")
    return Contents(root, notes=reader.notes, losses=top.file.losses + reader.losses)


def _is_bare_array(dataset: Dataset, node: Node, size: int) -> bool:
    """Whether the node is just the `size` bytes of the dataset's values."""
    return (
        isinstance(node, Tensor)
        and node.traits is PLAIN
        and (node.dtype, node.shape, node.nbytes) == (dataset.element_type, dataset.shape, size)
        and not dataset.has(MARKS)
        and dataset.is_raw()
    )


class _Reader:
    def __init__(self, root: Group, wants: Callable[[str], bool]) -> None:
        self.notes: list[str] = []
        self.losses: list[str] = []
        self._root = root
        self._wants = wants
        self._is_pytables = root.has("PYTABLES_FORMAT_VERSION")
        self._visits = NestedVisits()
        self._ties: dict[int, Tie] = {}
        self._shared: set[int] = set()
        # The type and shape that go with a header, so that only the first of many like arrays is opened.
        self._bare_arrays: dict[tuple[bytes, int], tuple[DType, Shape]] = {}

    @property
    def _restorer(self) -> Restorer:
        """To keep it would make a cycle, which would hold the file open."""
        return Restorer(self._aside, self._visits.count, self._ties)

    def has_loose_links(self) -> bool:
        return bool(self._visits.identities.keys() - self._shared)

    def node(self, path: str, item: Group | Dataset) -> Node:
        address = item.address
        if self._visits.is_ancestor(address):
            return Link(Traits(identity=self._visits.identities[address]))
        if address in self._visits.finished:
            return self._visits.repeat(address)
        self._visits.descend(address)
        node: Node | None = None
        try:
            marks = self._marks(item)
            plain = self._group(path, item, marks) if isinstance(item, Group) else self._dataset(item, marks)
            node = self._restored(path, item, plain, marks)
            if not isinstance(node, Link) and (marks.get("linked") or item.has_several_names()):
                node = with_traits(node, node.traits._replace(identity=self._visits.identities[address]))
                self._shared.add(address)
            return node
        finally:
            self._visits.leave(address, node)

    def _group(self, path: str, group: Group, marks: Marks) -> Record:
        is_root = group is self._root
        skips = is_root and not marks.keys() & {"kind", "names"}
        fields: dict[str, Node] = {}
        for name in group.names():
            if is_root and name == ASIDE:
                continue
            if skips and not self._wants(name):
                fields[name] = Opaque("variable")
            elif (node := self._member(joined(path, name), group, name)) is not None:
                fields[name] = node
        return Record(fields)

    def _member(self, path: str, group: Group, name: str) -> Node | None:
        self._visits.count()
        address, file = salvaged(group.address_of, name), group.file
        found = glance(file.source, file.base, address) if isinstance(address, int) else None
        if found and (like := self._bare_arrays.get((found.description, found.size))):
            return Tensor.stored(file.source, found.start, *like)
        member = salvaged(group.member, name)
        if member is None or isinstance(member, Unreadable):
            return member or Opaque("soft link or named type")
        node = salvaged(self.node, path, member)
        if found and isinstance(member, Dataset) and _is_bare_array(member, node, found.size):
            self._bare_arrays[found.description, found.size] = member.element_type, member.shape
        match node.traits.attributes.get("NAME"):
            case Text((title,)) if title.startswith(_BARE_DIMENSION):
                self.notes.append(f"'{path}' is a netCDF dimension without values, and is passed over")
                return None
        return node

    def _dataset(self, dataset: Dataset, marks: Marks) -> Node:
        if dataset.is_null:
            return Opaque("null dataset")
        if marks.get("kind") == "link":
            return Link(Traits(identity=self._visits.identities[dataset.addresses().item()]))
        node = node_of(dataset, has_bit_booleans=self._is_pytables)
        if dataset.dtype.hasobject:
            self._visits.count(sum(1 for _ in stored_nodes(node)))
        return node

    def _aside(self, name: str) -> Node:
        group = self._root.member(ASIDE) if self._root.has_member(ASIDE) else None
        if not (isinstance(group, Group) and name.isdecimal() and group.has_member(name)):
            raise MarkError(ASIDE)
        return self._member(joined(ASIDE, name), group, name) or Opaque("netCDF dimension")

    def _marks(self, item: Group | Dataset) -> Marks:
        if not item.has(MARKS):
            return {}
        marks = salvaged(lambda: json.loads(item.setting(MARKS)))
        return marks if isinstance(marks, dict) else {}

    def _restored(self, path: str, item: Group | Dataset, plain: Node, marks: Marks) -> Node:
        if isinstance(plain, Link):
            return plain
        attributes = {
            name: self._attribute(item, name) for name in item.attribute_names() if name != MARKS or not marks
        }
        if marks.get("kind") == "lone" and isinstance(plain, Record) and list(plain.fields) == [UNNAMED]:
            node, marks = plain.fields[UNNAMED], {}
            attributes = {**node.traits.attributes, **attributes}
        else:
            try:
                node = self._restorer.node(plain, marks)
                attributes |= self._marked_attributes(attributes, marks)
            except MarkError as error:
                self.losses.append(
                    f"'{path or '/'}' is read as plain HDF5, since its mark '{error}' does not fit it"
                )
                node = self._restorer.node(plain, {})
        return with_traits(node, node.traits._replace(attributes=attributes)) if attributes else node

    def _marked_attributes(self, plain: dict[str, Node], marks: Marks) -> dict[str, Node]:
        restored = {}
        for name, own in mark(marks, "attributes", dict[str, Marks]()).items():
            require(isinstance(own, dict), "attributes")
            if "aside" in own:
                restored[name] = self._aside(mark(own, "aside", ""))
            elif name in plain:
                restored[name] = self._restorer.node(plain[name], own)
        return restored

    def _attribute(self, item: Group | Dataset, name: str) -> Node:
        """One that cannot be read is left out by name, and does not block its item."""

        def value() -> Node:
            attribute = item.attribute(name)
            if attribute.is_null:
                return Text(("",)) if attribute.dtype.kind in "SO" else Tensor.of(np.empty(0))
            return node_of(attribute, has_bit_booleans=self._is_pytables)

        node = salvaged(value)
        parts = list(stored_nodes(node))
        self._visits.count(len(parts))
        if unreadable := [part for part in parts if isinstance(part, Unreadable)]:
            return Opaque("references" if unreadable[0] is REFERENCES else "unreadable attribute")
        return node
