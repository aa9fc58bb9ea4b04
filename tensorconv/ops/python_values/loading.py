"""From a tree to Python values."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise, repeat
from typing import Any, TypeVar, assert_never

import numpy as np

from tensorconv.core.tensors.copy import to_array
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import Storage
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    AS_THEY_ARE,
    UNNAMED,
    AnyColumn,
    Categories,
    Container,
    Dense,
    DenseColumn,
    Each,
    Items,
    Keyed,
    Link,
    Missing,
    MixedColumn,
    Namer,
    Node,
    Opaque,
    OptionalColumn,
    RaggedColumn,
    Record,
    Scalar,
    Sequence,
    StructColumn,
    Table,
    Text,
    Texts,
    Times,
    Unreadable,
    as_vector,
    each_kind,
    held_parts,
    is_vector,
    items_of,
    joined,
    kind_of,
    named_among,
    named_field,
    named_in,
    once_for_each_item,
    rebuilt,
    rows_of,
    shared_items,
    starred,
    stored_nodes,
    times,
    with_traits,
)
from tensorconv.ops.adapt.layouts import check_readable
from tensorconv.ops.adapt.traits import as_meant
from tensorconv.ops.losses import Losses
from tensorconv.ops.python_values.containers import Loaded, LoadedDict, LoadedList, LoadedText, Origin
from tensorconv.registry.holds import Keeps

AnyLoaded = TypeVar("AnyLoaded", bound=Loaded)


def from_tree(root: Node, losses: Losses) -> Any:
    """What has no Python value becomes None."""
    check_readable(root)
    root = as_meant(UNNAMED, root, losses)  # A lone array has no place beside it for its attributes.
    if any(node.traits.native is not None or node.traits.attributes for node in stored_nodes(root)):
        root = _with_traits_in_memory(root)
    return _Loader(root, losses).value("", root)


def _with_traits_in_memory(root: Node) -> Node:
    """Traits are saved again when their file is closed."""

    def visit(path: str, node: Node) -> Node:
        traits = node.traits
        if traits.native is not None or traits.attributes:
            attributes = {name: read(path, item) or item for name, item in traits.attributes.items()}
            native = None if traits.native is None else read(path, traits.native)
            node = with_traits(node, traits._replace(native=native, attributes=attributes))
        return rebuilt(path, node, shown, AS_THEY_ARE) if isinstance(node, Container) else node

    def in_memory(path: str, node: Node) -> Node:
        if isinstance(node, Container):
            node = rebuilt(path, node, read)
        elif isinstance(node, Texts):
            node = replace(Texts.of(node.strings(), node.shape), traits=node.traits)
        elif isinstance(node, Dense):
            node = node.rearranged(lambda tensor: Tensor.of(to_array(tensor)))
        elif isinstance(node, Sparse):
            node = replace(node, entries=repeat(node.entries()).__next__)
        return with_traits(node, visit(path, Opaque("", node.traits)).traits)

    shown, read = once_for_each_item(visit), once_for_each_item(in_memory)
    return visit("", root)


def _is_plain_field(items: Items) -> bool:
    """Whether it gives each record just one entry."""
    return all(item is not None and not item.traits.attributes for item in each_kind(items))


class _Loader:
    def __init__(self, root: Node, losses: Losses) -> None:
        self._root = root
        self._losses = losses
        self._shared: dict[Hashable, Any] = {}
        self._linked: dict[Hashable, Node] | None = None
        self._arrays: dict[tuple[Storage, object], Any] = {}

    def value(self, path: str, node: Node | None) -> Any:
        if node is None:
            return None
        if (identity := node.traits.identity) is None:
            return self._new(path, node)
        if identity not in self._shared:
            self._shared[identity] = self._new(path, node)
        return self._shared[identity]

    def _new(self, path: str, node: Node) -> Any:
        match node:
            case Tensor():  # Two tensors that are the same view of one storage stay one array.
                place = node.storage, node.view
                if place not in self._arrays or not node.size:
                    self._arrays[place] = to_array(node)
                return self._arrays[place]
            case Sparse():
                return node.to_scipy()
            case Scalar():
                return node.value
            case Text():
                if node.is_string:
                    return self._remembering(LoadedText(), node) if node.empty_shape else node.rows[0]
                return self._remembering(LoadedList(node.rows), node)
            case Texts() | Categories():
                return self._strings(node)
            case Times():
                ticks, exact = times.in_ticks(node)
                if not exact:
                    self._losses.add(Keeps.FRACTIONAL_TIMES, path)
                return to_array(ticks.counts).view(f"{'m' if node.is_duration else 'M'}8[{ticks.unit}]")
            case Record():
                record = self._remembering(LoadedDict(), node)
                record.update(self._attributes(path, "", node) if node is self._root else {})
                if isinstance(node.held, Keyed) and _is_plain_field(node.items):
                    names = list(map(str, node.names))
                    values = self._items(lambda at: joined(path, names[at]), node.items)
                    record.update(zip(names, values, strict=True))
                    return record
                for key, child in node.fields.items():
                    record[str(key)] = self.value(joined(path, key), child)
                    if child.traits.attributes:
                        record.update(self._attributes(path, key, child))
                return record
            case Table() if not node.is_struct_array:
                table = self._remembering(LoadedDict(), node)
                table.update(
                    {name: self._column(joined(path, name), item) for name, item in node.columns.items()}
                )
                return table
            case Sequence() | Table():
                listed = self._remembering(LoadedList(), node)
                listed += self._items(named_in(path), items_of(node))
                return listed
            case Link():
                self._linked = self._linked or shared_items(self._root)
                return self._new(path, self._linked[node.traits.identity])
            case Missing():
                return None
            case Opaque() | Unreadable():
                self._losses.leave_out(path, kind_of(node))
                return None
            case _:
                assert_never(node)

    def _remembering(self, value: AnyLoaded, node: Node) -> AnyLoaded:
        value.origin = Origin(lambda: node)
        if node.traits.identity is not None:
            self._shared[node.traits.identity] = value  # before it is filled, since it may hold itself
        return value

    def _attributes(self, path: str, key: str, owner: Node) -> dict[str, Any]:
        return {
            f"{key}@{name}": self.value(f"{joined(path, key)}@{name}", item)
            for name, item in owner.traits.attributes.items()
        }

    def _strings(self, node: Texts | Categories) -> Any:
        """Nested lists, but one string for 1x1 and a flat list for a vector."""
        texts = node if isinstance(node, Texts) else node.texts()
        listed = list(chain.from_iterable(strings.tolist() for strings in texts.batches()))
        if node.shape in ((), (1, 1)):
            return listed[0]
        nested = listed if is_vector(node.shape) else np.array(listed, object).reshape(node.shape).tolist()
        return self._remembering(LoadedList(nested), node)

    def _column(self, path: str, column: Node) -> Any:
        """Of one axis, as pandas wants it. A wider column is a list of its rows."""
        flat = [()] if column.traits.nested_lists else [(), (1,)]
        if isinstance(column, Dense) and column.shape[1:] in flat:
            return self._new(path, as_vector(column))
        return self._items(named_in(path), rows_of(column))

    def _items(self, name: Namer, items: Items) -> list[Any]:
        if not isinstance(items, AnyColumn) or not items:
            return [self.value(name(at), item) for at, item in enumerate(items)]
        match items:
            case DenseColumn(Tensor() | Times() as rows):
                array = self._new(starred(name(0)), rows)
                return array.tolist() if array.ndim == 1 and array.dtype.kind in "biuf" else list(array)
            case DenseColumn(Texts() | Categories() as rows) if len(rows.shape) == 1:
                return list(self._strings(rows))
            case StructColumn(fields) if fields and all(map(_is_plain_field, fields.values())):
                columns = [self._items(named_field(name, key), field) for key, field in fields.items()]
                return list(map(dict, map(zip, repeat(list(map(str, fields))), zip(*columns, strict=True))))
            case RaggedColumn() if (values := self._ragged(starred(name(0)), items)) is not None:
                return values
            case OptionalColumn() | MixedColumn():
                scattered = np.full(len(items), None, object)
                for part in held_parts(items):
                    rows_of_part = part.numbers()
                    own = self._items(named_among(name, rows_of_part), part.items)
                    scattered[rows_of_part] = np.fromiter(own, object, len(own))
                return list(scattered)
        return [self.value(name(at), item) for at, item in enumerate(items)]

    def _ragged(self, path: str, column: RaggedColumn) -> list[Any] | None:
        runs = list(pairwise(column.bounds().tolist()))
        rows = column.elements.rows if isinstance(column.elements, DenseColumn) else None
        if column.each is not Each.ARRAY or (isinstance(rows, Texts) and column.rank == len(rows.shape) == 1):
            elements = self._items(lambda _: f"{path}.*", column.elements)
            lists = [LoadedList(elements[start:stop]) for start, stop in runs]
            for at, listed in enumerate(lists):
                listed.origin = Origin(partial(column.__getitem__, at))
            return lists
        if not isinstance(rows, Tensor | Times):
            return None
        flat = self._new(path, rows)
        if column.rank == 1:
            return [flat[start:stop] for start, stop in runs]
        shapes = column.shapes.values().tolist()
        return [
            np.ascontiguousarray(flat[start:stop].reshape(shape, order="F"))
            for (start, stop), shape in zip(runs, shapes, strict=True)
        ]
