"""Arrow's types that the tree holds as plainer ones: decimals, times of day, bytes, UUIDs and maps.

A class on the array names the type, so that it can be given back. A map is a list of keys and values, and its keys
have the class.
"""

import re

import numpy as np
import pyarrow as pa
from pyarrow import types

from tensorconv.core.arrow.buffers import (
    ArrowArray,
    ArrowType,
    from_strings,
    strings_of,
)
from tensorconv.core.errors import LossError
from tensorconv.core.strings import Strings
from tensorconv.core.traits import PLAIN, Class, Traits

_SYSTEM = "Arrow"
_MAP_KEY = "map key"
_UUID_BYTES, _DASHES = 16, [8, 12, 16, 20]


def is_uuid(kind: ArrowType) -> bool:
    return getattr(kind, "extension_name", "") == "arrow.uuid"


def traits_of(kind: ArrowType) -> Traits:
    tests = (
        is_uuid,
        types.is_decimal,
        types.is_time,
        types.is_binary,
        types.is_large_binary,
        types.is_fixed_size_binary,
    )
    if not any(test(kind) for test in tests):
        return PLAIN
    return Traits(Class(_SYSTEM, "uuid" if is_uuid(kind) else str(kind), builtin=True))


def key_traits(kind: ArrowType) -> Traits:
    own = traits_of(kind).cls
    return Traits(Class(_SYSTEM, _MAP_KEY + (f" {own.name}" if own else ""), builtin=True))


def is_map_key(cls: Class | None) -> bool:
    return bool(cls and cls.system == _SYSTEM and cls.name.startswith(_MAP_KEY))


def spelled_uuids(array: ArrowArray) -> ArrowArray:
    raw = strings_of(array.cast(pa.large_binary()))
    digits = np.frombuffer(raw.data.tobytes().hex().encode(), np.uint8).reshape(-1, 2 * _UUID_BYTES)
    text = np.insert(digits, _DASHES, ord("-"), axis=1)
    return from_strings(Strings(text.ravel(), raw.offsets // _UUID_BYTES * text.shape[1], raw.missing))


def restored(array: ArrowArray, cls: Class | None, name: str) -> ArrowArray:
    """In the type that `cls` names, unless a transform has made another kind of array of it."""
    if not cls or cls.system != _SYSTEM:
        return array
    try:
        return _restored(array, cls.name.removeprefix(f"{_MAP_KEY} "))
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise LossError(f"'{name}' no longer fits its type {cls.name} ({error}); use --plain") from None


def _restored(array: ArrowArray, spelled: str) -> ArrowArray:
    kind, numbers = array.type, list(map(int, re.findall(r"(?<=[(\[ ])-?\d+", spelled)))
    is_text = types.is_large_string(kind)
    if spelled.startswith("decimal") and (is_text or kind in (pa.int64(), pa.float64())):
        return array.cast(pa.string()).cast((pa.decimal128 if numbers[0] <= 38 else pa.decimal256)(*numbers))
    if (
        spelled.startswith("time")
        and types.is_duration(kind)
        and (own := pa.type_for_alias(spelled)).unit == kind.unit
    ):
        return array.view(pa.int64()).cast(pa.int64() if own.bit_width == 64 else pa.int32()).view(own)
    if spelled == "uuid" and is_text:
        strings = strings_of(array)
        raw = np.frombuffer(bytes.fromhex(strings.data.tobytes().replace(b"-", b"").decode()), np.uint8)
        whole = from_strings(
            Strings.from_lengths(raw, np.minimum(strings.lengths, _UUID_BYTES)), pa.large_binary()
        )
        return pa.ExtensionArray.from_storage(pa.uuid(), whole.cast(pa.binary(_UUID_BYTES)))
    if "binary" in spelled and is_text:
        return array.view(pa.large_binary()).cast(
            pa.binary(*numbers) if numbers else pa.type_for_alias(spelled)
        )
    return array
