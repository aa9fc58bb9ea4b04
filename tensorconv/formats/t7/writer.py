"""Writing a tree as `torch.save` does on a 64-bit little-endian machine."""

import struct
from collections.abc import Hashable, Iterator
from functools import cache, lru_cache
from typing import BinaryIO, TypeAlias, assert_never

import numpy as np

from tensorconv.core.errors import LossError
from tensorconv.core.strings import encode
from tensorconv.core.tensors.copy import write_tensor
from tensorconv.core.tensors.sharing import dense_view, placements
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.storage import DType, Shape, View
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import Class
from tensorconv.core.tree import (
    MISSING,
    Categories,
    DenseColumn,
    Link,
    Missing,
    Node,
    Opaque,
    Record,
    Scalar,
    Sequence,
    Table,
    Text,
    Texts,
    Times,
    Unreadable,
    batches,
    children,
    kind_of,
    stored_nodes,
    walk,
)
from tensorconv.formats import WriteOptions
from tensorconv.formats.t7 import objects, state
from tensorconv.nn.torch7.elements import TYPE_NAMES

# What is still to be written of an object. A graph can nest deeper than Python can.
_Rest: TypeAlias = Iterator[Node | bytes]

_TWO_INTS = struct.Struct("<ii").pack
_LONG = struct.Struct("<q").pack
_PLAIN_KEYS = (str, float, bool)
_NIL = struct.pack("<i", objects.NIL)


class _LongIntegerError(Exception):
    pass


def write(root: Node, file: BinaryIO, options: WriteOptions) -> None:
    roots = [root]
    if isinstance(root, Record | Sequence) and root.traits.cls == objects.SEVERAL:
        roots = [child for _, child in children(root)]
    try:
        _Writer(file, root).write(iter(roots))
    except _LongIntegerError as error:
        places = (f" in '{path}'" for path, node in walk(root) if node == Scalar(error.args[0]))
        raise LossError(
            f"Lua counts exactly only up to 2^53, and not to {error}{next(places, '')}; leave it out with --var"
        ) from None


def _string(text: str) -> bytes:
    data = encode(text)
    return struct.pack("<i", len(data)) + data


def _plain(value: str | float | bool) -> bytes:
    if isinstance(value, str):
        data = encode(value)
        return _TWO_INTS(objects.STRING, len(data)) + data
    if isinstance(value, bool):
        return _TWO_INTS(objects.BOOLEAN, value)
    if isinstance(value, int) and abs(value) > 2**53:
        raise _LongIntegerError(value)
    return struct.pack("<id", objects.NUMBER, value)


class _Writer:
    def __init__(self, file: BinaryIO, root: Node) -> None:
        self._file = file
        self._count = 0
        self._written: dict[Hashable, bytes] = {}  # how to refer to it again, by identity
        self._blocks: dict[Tensor, bytes] = {}
        self._upvalue_ids: dict[Hashable, int] = {}
        self._shared: dict[Hashable, Node] = {}
        tensors = []
        for node in stored_nodes(root, traits=True):
            if isinstance(node, Tensor):
                tensors.append(node)
            if node.traits.identity is not None and not isinstance(node, Link):
                self._shared[node.traits.identity] = node
        self._placements = placements(tensors)

    def write(self, roots: _Rest) -> None:
        unfinished = [roots]
        while unfinished:
            for part in unfinished[-1]:
                if isinstance(part, bytes):
                    self._file.write(part)
                elif rest := self._object(part):
                    unfinished.append(rest)
                    break
            else:
                unfinished.pop()

    def _object(self, node: Node) -> _Rest | None:
        if again := self._written.get(node.traits.identity):
            self._file.write(again)
            return None
        match node:
            case Tensor():
                self._array(node)
            case Record() | Sequence():
                return self._container(node)
            case Scalar() if node.traits.cls == objects.COUNTER and abs(node.value) < 2**63:
                self._file.write(
                    self._instance(objects.COUNTER, node.traits.identity) + _LONG(int(node.value))
                )
            case Scalar():
                self._file.write(_plain(node.value))
            case Text() if node.is_string:
                self._file.write(_plain(node.rows[0]))
            case Missing():
                self._file.write(_NIL)
            case Link() | Opaque() if self._is_nil(node):
                self._file.write(_NIL)
            case Link():
                return self._object(self._shared[node.traits.identity])
            case Opaque():
                return self._opaque(node)
            case Text() | Texts() | Times() | Categories() | Sparse() | Unreadable() | Table():
                raise state.damage(f"it holds {kind_of(node)}")
            case _:
                assert_never(node)
        return None

    def _is_nil(self, node: Node | None) -> bool:
        if isinstance(node, Link):
            node = self._shared.get(node.traits.identity)
        return node is None or node is MISSING or (isinstance(node, Opaque) and not state.own_class(node))

    def _begin(self, kind: int, identity: Hashable = None) -> bytes:
        self._count += 1
        head = _TWO_INTS(kind, self._count)
        if identity is not None:
            self._written[identity] = head
        return head

    def _instance(self, cls: Class, identity: Hashable = None) -> bytes:
        return self._begin(objects.INSTANCE, identity) + _string(f"V {cls.version}") + _string(cls.name)

    def _container(self, node: Record | Sequence) -> _Rest:
        cls, identity = state.own_class(node), node.traits.identity
        if cls == objects.UPVALUE_ID:
            yield _plain(self._upvalue_ids.setdefault(identity or object(), len(self._upvalue_ids) + 1))
            return
        if (
            not cls
            and isinstance(node, Sequence)
            and isinstance(node.items, DenseColumn)
            and node.items.is_bare
        ):
            yield self._begin(objects.TABLE, identity) + struct.pack("<i", len(node.items))
            yield from _long_list(node.items)
            return
        entries = state.entries(node, self._is_nil)
        if cls == objects.VEC:
            yield self._instance(cls, identity) + _LONG(len(values := state.listed(node)))
            yield from (_NIL if value is None else value for value in values)
            return
        if cls == objects.HASH:
            yield self._instance(cls, identity) + _LONG(len(entries))
        elif cls and not cls.builtin:
            yield self._instance(cls, identity)
            yield from state.preamble(node, cls)
            yield self._begin(objects.TABLE) + struct.pack("<i", len(entries))
        else:
            yield self._begin(objects.TABLE, identity) + struct.pack("<i", len(entries))
        for key, value in entries:
            yield _plain(key) if isinstance(key, _PLAIN_KEYS) else key
            yield value

    def _opaque(self, node: Opaque) -> _Rest:
        cls, identity = node.traits.cls, node.traits.identity
        data = state.raw_bytes(node)
        if cls == objects.GENERATOR:
            yield self._instance(cls, identity) + data
            return
        kind = next(kind for kind, function in objects.FUNCTIONS.items() if function == cls)
        yield struct.pack("<i", kind) if kind == objects.FUNCTION_2014 else self._begin(kind, identity)
        yield struct.pack("<i", len(data)) + data
        yield state.upvalues(node)

    def _array(self, tensor: Tensor) -> None:
        if tensor.dtype not in TYPE_NAMES:
            raise state.damage(f"it holds an array of {tensor.dtype}")
        shared = self._placements.get((tensor.storage, tensor.view)) if self._placements else None
        if tensor.traits.cls == objects.STORAGE and tensor.ndim == 1:
            is_whole = shared and shared.view == View((shared.block.size,), (1,))
            self._storage(shared.block if shared and is_whole else tensor, tensor.traits.identity)
            return
        view = shared.view if shared else dense_view(tensor.shape) if tensor.size else None
        head = self._begin(objects.INSTANCE, tensor.traits.identity) + _array_class(tensor.dtype, "Tensor")
        if tensor.dtype.kind == "c":
            self._file.write(head)
            for numbers in _axes(view):
                self._storage(Tensor.of(np.array(numbers, np.int64)))
            self._file.write(_LONG(view.offset + 1 if view else 1))
        else:
            self._file.write(head + _geometry(view))
        if shared:
            self._storage(shared.block)
        elif view:
            self._elements(self._begin(objects.INSTANCE), tensor)
        else:
            self._file.write(_NIL)

    def _storage(self, block: Tensor, identity: Hashable = None) -> None:
        if again := self._blocks.get(block):
            self._file.write(again)
        else:
            self._blocks[block] = self._begin(objects.INSTANCE)
            self._elements(self._blocks[block], block)
        if identity is not None:
            self._written[identity] = self._blocks[block]

    def _elements(self, head: bytes, block: Tensor) -> None:
        self._file.write(head + _array_class(block.dtype, "Storage") + _LONG(block.size))
        write_tensor(self._file, block)


@cache
def _array_class(dtype: DType, family: str) -> bytes:
    return _string("V 0" if dtype.kind == "c" else "V 1") + _string(f"torch.{TYPE_NAMES[dtype]}{family}")


def _axes(view: View | None) -> tuple[Shape, Shape]:
    """The sizes and the strides. Only an empty tensor has none."""
    return (view.shape or (1,), view.strides or (1,)) if view else ((), ())


@lru_cache(maxsize=256)
def _geometry(view: View | None) -> bytes:
    shape, strides = _axes(view)
    return struct.pack(
        f"<i{2 * len(shape) + 1}q", len(shape), *shape, *strides, view.offset + 1 if view else 1
    )


def _long_list(column: DenseColumn) -> _Rest:
    if not (isinstance(column.rows, Tensor) and column.rows.dtype.kind == "f"):
        for number, item in enumerate(column, 1):
            yield _plain(number)
            yield item or _NIL
        return
    done = 0
    for values in batches(column.rows):
        entries = np.empty(len(values), objects.NUMBER_ENTRY)
        entries["key_kind"] = entries["kind"] = objects.NUMBER
        entries["key"], entries["value"] = np.arange(len(values)) + done + 1, values
        done += len(values)
        yield entries.tobytes()
