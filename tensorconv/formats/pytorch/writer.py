"""The zip layout, with a pickle of nothing but what `torch.load(weights_only=True)` allows.

archive/data.pkl    dicts, lists, text, numbers, and calls that make a tensor of a storage
archive/data/KEY    each storage, uncompressed and aligned, so that it can be mapped
archive/byteorder, archive/version
"""

import pickle as op
import struct
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import BinaryIO, assert_never

import numpy as np

from tensorconv.core.tensors.copy import byte_blocks
from tensorconv.core.tensors.narrow import bits_of, type_name
from tensorconv.core.tensors.sharing import Placement, placements
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    BareKey,
    Categories,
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
    shared_items,
    stored_nodes,
)
from tensorconv.formats import WriteOptions
from tensorconv.formats.containers.pickle.modules import VERSIONS
from tensorconv.formats.containers.pickle.storages import STORAGE_CLASSES
from tensorconv.formats.containers.zip import Member, write_archive
from tensorconv.nn import STATE_DICT

_ALIGNMENT = 64


def write(root: Node, file: BinaryIO, options: WriteOptions) -> None:
    pickler = _Pickler(root)
    pickled = b"".join([op.PROTO, b"\2", *pickler.node(root), op.STOP])
    small = {"data.pkl": pickled, "byteorder": b"little", "version": b"3\n"}
    members = [Member(f"archive/{name}", len(data), [data]) for name, data in small.items()]
    members += [
        Member(f"archive/data/{key}", stored.nbytes, byte_blocks(stored))
        for stored, key in pickler.storages.items()
    ]
    write_archive(file, members, compress=False, alignment=_ALIGNMENT)


class _Pickler:
    def __init__(self, root: Node) -> None:
        self.storages: dict[Tensor, int] = {}  # with their keys
        self._items = shared_items(root)
        self._memo: dict[Hashable, bytes] = {}
        self._placed = placements(bits_of(node) for node in stored_nodes(root) if isinstance(node, Tensor))

    def node(self, node: Node | None) -> Iterator[bytes]:
        if node is not None and node.traits.identity in self._memo:
            yield op.LONG_BINGET + self._memo[node.traits.identity]
            return
        match node:
            case None | Missing() | Opaque():
                yield op.NONE
            case Link():
                yield from self.node(self._items.get(node.traits.identity))
            case Scalar():
                yield _literal(node.value)
            case Text():
                yield _literal(node.rows[0])
            case Tensor():
                yield self._tensor(node) + self._remember(node)
            case Sparse():
                yield self._sparse(node) + self._remember(node)
            case Record():
                yield from self._dict(node)
            case Sequence():
                yield op.EMPTY_LIST + self._remember(node) + op.MARK
                for entry in node.items:
                    yield from self.node(entry)
                yield op.APPENDS
            case Texts() | Times() | Categories() | Table() | Unreadable():
                raise AssertionError(f"the registry row admits no {type(node).__name__}")
            case _:
                assert_never(node)

    def _dict(self, record: Record) -> Iterator[bytes]:
        versions = record.traits.native if record.traits.cls == STATE_DICT else None
        yield (
            (_call("collections", "OrderedDict") if versions else op.EMPTY_DICT)
            + self._remember(record)
            + op.MARK
        )
        keys = list(map(_key, record.names))
        if len(set(keys)) < len(keys):  # Only to Python is true the same key as 1.
            keys = [key if type(key) is int else name for key, name in zip(keys, record.names, strict=True)]
        for key, item in zip(keys, record.fields.values(), strict=True):
            yield _literal(key)
            yield from self.node(item)
        yield op.SETITEMS
        if versions:
            yield from self._dict(Record({VERSIONS: versions}))
            yield op.BUILD

    def _remember(self, node: Node) -> bytes:
        if node.traits.identity is None:
            return b""
        self._memo[node.traits.identity] = place = struct.pack("<I", len(self._memo))
        return op.LONG_BINPUT + place

    def _tensor(self, tensor: Tensor) -> bytes:
        name, bits = type_name(tensor), bits_of(tensor)
        stored, (shape, strides, offset) = self._placed.get((bits.storage, bits.view)) or Placement.alone(
            bits
        )
        key, is_typed = self.storages.setdefault(stored, len(self.storages)), name in STORAGE_CLASSES
        storage = _tuple(
            _literal("storage"),
            _global("torch", STORAGE_CLASSES[name])
            if is_typed
            else _global("torch.storage", "UntypedStorage"),
            _literal(str(key)),
            _literal("cpu"),
            _literal(stored.size if is_typed else stored.nbytes),
        )
        arguments = [
            storage + op.BINPERSID,
            _literal(offset),
            _tuple(*map(_literal, shape)),
            _tuple(*map(_literal, strides)),
            op.NEWFALSE,  # requires_grad
            _call("collections", "OrderedDict"),  # backward hooks
        ]
        if is_typed:
            return _call("torch._utils", "_rebuild_tensor_v2", *arguments)
        return _call("torch._utils", "_rebuild_tensor_v3", *arguments, _global("torch", name))

    def _sparse(self, sparse: Sparse) -> bytes:
        entries = sparse.transposed().entries()  # by row, which PyTorch calls coalesced
        (columns, rows), values = entries.places(), entries.values
        parts = _tuple(
            self._tensor(Tensor.of(np.array([rows, columns], np.int64))),
            self._tensor(Tensor.of(values)),
            _call("torch", "Size", _tuple(*map(_literal, sparse.shape))),
            op.NEWTRUE,
        )
        layout = _call("torch.serialization", "_get_layout", _literal("torch.sparse_coo"))
        return _call("torch._utils", "_rebuild_sparse_tensor", layout, parts)


def _key(name: str) -> str | float | None:
    """An optimizer finds its state by whole numbers."""
    if not isinstance(name, BareKey):
        return name
    for number in (int, float):
        with suppress(ValueError):
            if str(number(name)) == name:
                return number(name)
    return {"true": True, "false": False, "None": None}.get(name, name)


def _literal(value: str | float | None) -> bytes:
    match value:
        case None:
            return op.NONE
        case str():
            data = value.encode(errors="surrogatepass")
            return op.BINUNICODE + struct.pack("<I", len(data)) + data
        case bool():
            return op.NEWTRUE if value else op.NEWFALSE
        case int():
            length = value.bit_length() // 8 + 1
            return op.LONG1 + bytes([length]) + value.to_bytes(length, "little", signed=True)
        case _:
            return op.BINFLOAT + struct.pack(">d", value)


def _tuple(*items: bytes) -> bytes:
    return op.MARK + b"".join(items) + op.TUPLE


def _global(module: str, name: str) -> bytes:
    return op.GLOBAL + f"{module}\n{name}\n".encode()


def _call(module: str, name: str, *arguments: bytes) -> bytes:
    return _global(module, name) + _tuple(*arguments) + op.REDUCE
