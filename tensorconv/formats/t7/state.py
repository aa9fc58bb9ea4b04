"""What the writer takes from classes and native state. They may come from any file, so each part is checked."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from tensorconv.core.errors import LossError
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import Class
from tensorconv.core.tree import BareKey, Link, Node, Opaque, Record, Scalar, Sequence, children
from tensorconv.formats.t7 import objects
from tensorconv.formats.t7.arrays import array_class
from tensorconv.nn.torch7.parameters import SYSTEM

Key: TypeAlias = str | float | bool | Node

_OF_TABLES = (objects.HASH, objects.VEC, objects.UPVALUE_ID, objects.KEYED_TABLE, objects.SEVERAL)
_OF_OPAQUE_ITEMS = (objects.GENERATOR, *objects.FUNCTIONS.values())
_RESERVED_NAMES = (
    "tds_hash",
    *(cls.name for cls in (objects.HASH, objects.VEC, objects.COUNTER, objects.GENERATOR)),
)


def damage(what: str) -> LossError:
    return LossError(f"its Torch7 objects cannot be rebuilt, since {what}; --plain writes them as tables")


def own_class(node: Record | Sequence | Opaque) -> Class | None:
    cls = node.traits.cls
    if not cls or cls.system != SYSTEM:
        return None
    if isinstance(node, Opaque):
        is_sound = cls in _OF_OPAQUE_ITEMS
    elif cls.builtin:
        is_sound = cls in _OF_TABLES
    else:
        is_sound = cls.name not in _RESERVED_NAMES and not array_class(cls.name) and 0 <= cls.version < 10**9
    if not is_sound:
        raise damage(f"an item has the class {cls.name}, and is not of that kind")
    return cls


def entries(node: Record | Sequence, is_nil: Callable[[Node], bool]) -> list[tuple[Key, Node]]:
    """The keys and values of a table, with those that are not listed. Lua has no entry that is nil."""
    keys, hidden = _named(node, "keys"), _named(node, "fields")
    if isinstance(node, Record) and node.class_name == "nn.gModule" and "forwardnodes" not in hidden:
        raise damage("an nn.gModule has lost its nodes")
    for key in keys.values():
        if isinstance(key, Scalar) and math.isnan(key.value):
            raise damage("a key is NaN")
    absent = {name for name, key in keys.items() if is_nil(key)}
    return [
        (keys.get(name) or _spelled(name), item)
        for name, item in (dict(children(node)) | hidden).items()
        if name not in absent and not is_nil(item)
    ]


def listed(node: Record | Sequence) -> list[Node | None]:
    if isinstance(node, Record):
        return list(node.fields.values())
    return list(node.items)


def preamble(node: Record | Sequence, cls: Class) -> list[Node]:
    """What a class writes before its fields."""
    if cls.name == "nn.GPU":
        fields = dict(children(node))
        return [Sequence.of([fields.get("_type"), fields.get("device")])]
    return [_table(node, "devices")] if objects.lists_devices(cls) else []


def upvalues(function: Opaque) -> Node:
    return _table(function, "upvalues")


def raw_bytes(node: Opaque) -> bytes:
    data = _part(node, "bytes")
    if not (isinstance(data, Tensor) and data.dtype == np.uint8 and data.size < 2**31):
        raise damage(f"a {node.kind} has lost its bytes")
    if node.traits.cls == objects.GENERATOR and data.size != objects.GENERATOR_BYTES:
        raise damage(f"a {node.kind} has {data.size:,} bytes")
    return data.values().tobytes()


def _part(node: Node, name: str) -> Node | None:
    cls, native = node.traits[:2]
    if native is None or not cls or cls.system != SYSTEM:
        return None
    if not isinstance(native, Record):
        raise damage(f"the state of a {cls.name} is no struct")
    return native.fields.get(name)


def _named(node: Node, name: str) -> dict[str, Node]:
    part = _part(node, name) or Record({})
    if not isinstance(part, Record):
        raise damage(f"the {name} of an object are no struct")
    return part.fields


def _table(node: Node, name: str) -> Node:
    part = _part(node, name)
    if not isinstance(part, Record | Sequence | Link):
        raise damage(f"an object has lost its {name}")
    return part


def _spelled(name: str) -> str | float | bool:
    if isinstance(name, BareKey):
        if name in ("true", "false"):
            return name == "true"
        with suppress(ValueError):
            return name if math.isnan(float(name)) else float(name)
    return name
