"""The classes `containers.Map` and `dictionary`, as records whose field names are the keys.

containers.Map    serialization: cells of keys and values, keyType, valueType, uniformity
dictionary        data: a column Key and a column Value, which may be a cell. An unconfigured one has neither.
"""

from dataclasses import replace

import numpy as np

from tensorconv.core.errors import LossError
from tensorconv.core.strings import Strings
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import Traits
from tensorconv.core.tree import (
    BareKey,
    Dense,
    DenseColumn,
    Node,
    Record,
    Sequence,
    StructColumn,
    Text,
    Texts,
    column_of,
    is_struct_array,
    items_of,
    stacked,
    struct_array,
    with_traits,
)
from tensorconv.formats.matlab.model import CLASS_NAMES, CLASS_TYPES, cells
from tensorconv.formats.matlab.objects.values import (
    FALSE,
    TRUE,
    Properties,
    builtin,
    damaged,
    expect,
    part,
    row_of,
    settings_of,
    text,
    unusual,
    words,
)

_MAP: Properties = {"uniformity": FALSE, "keyType": Text(("char",)), "valueType": Text(("any",))}
_UNCONFIGURED: Properties = {"Version": Tensor.of(np.ones((1, 1), np.uint64)), "Unconfigured": TRUE}
# How a dictionary holds its values: in a cell, as the rows of one array, or as the only one.
_CELL, _ROWS, _ONLY = "cell", "rows", "only"


def read_map(properties: Properties) -> Record:
    struct = part(properties, "serialization", Record).fields
    keys, values = part(struct, "keys", Sequence), cells(part(struct, "values", Sequence))
    if text(struct, "keyType") == "char" or not keys.items:
        names = words(struct, "keys")
    else:
        rows = expect(stacked(keys.items), Tensor, "'keys'")
        names = _spelled(rows) if rows.dtype.kind != "c" else []
    return _record(names, values, builtin("containers.Map", unusual(struct, _MAP, "keys", "values")))


def write_map(node: Record) -> Properties:
    settings, names = _MAP | settings_of(node), list(node.fields)
    key_type = text(settings, "keyType")
    keys = (
        [Text((name,)) for name in names]
        if key_type == "char"
        else DenseColumn(_parsed(names, key_type).with_rank(3))
    )
    struct: Properties = {"keys": Sequence(keys, (1, len(names))), "values": row_of(node.fields.values())}
    return {"serialization": Record(struct | settings)}


def read_dictionary(properties: Properties) -> Record | None:
    """None if its keys are neither strings nor numbers, or its values cannot be taken apart."""
    struct = part(properties, "data", Record).fields
    keys, values = struct.get("Key"), struct.get("Value")
    if values is None or keys is None or (isinstance(keys, Dense) and not keys.size):
        return Record({}, builtin("dictionary", struct if unusual(struct, _UNCONFIGURED) else None))
    if isinstance(keys, Texts):
        key_type, strings = "string", keys.strings()
        if strings.missing is not None:
            return None
        names = [name or "" for name in strings.tolist()]
    elif isinstance(keys, Tensor) and keys.dtype.kind != "c":
        key_type, names = CLASS_NAMES[keys.dtype], _spelled(keys)
    else:
        return None
    if isinstance(values, Sequence) and not values.traits.cls:
        held, items = _CELL, cells(values)
    elif len(names) == 1:
        held, items = _ONLY, [values]
    elif isinstance(values, Dense) and values.shape[1:] == (1,):
        rows = DenseColumn(values.rearranged(lambda tensor: tensor.with_rank(3)))
        held, items = _ROWS, list(filter(None, rows))
    elif is_struct_array(values) and values.traits.native is None:
        held, items = _ROWS, list(filter(None, items_of(values)))
    else:
        return None
    return _record(
        names, items, builtin("dictionary", struct | {"Key": Text((key_type,)), "Value": Text((held,))})
    )


def write_dictionary(node: Record) -> Properties:
    struct, names, values = settings_of(node) or _UNCONFIGURED, list(node.fields), list(node.fields.values())
    if not names:
        return {"data": Record(struct)}
    key_type, held = text(struct, "Key"), text(struct, "Value")
    keys: Node
    if key_type == "string":
        keys = replace(Texts.of(Strings.of(names), (len(names), 1)), traits=builtin("string"))
    else:
        keys = _parsed(names, key_type).with_rank(2)
    if held == _CELL:
        column: Node = Sequence(values, (len(values), 1))
    else:
        column = values[0] if held == _ONLY else _joined(values)
    return {"data": Record(struct | {"Key": keys, "Value": column})}


def _joined(values: list[Node]) -> Node:
    """Arrays or structs of one element each as one column."""
    traits = values[0].traits
    column = column_of([with_traits(value, Traits(value.traits.cls)) for value in values])
    if isinstance(column, StructColumn):
        return struct_array(column.fields, (len(values), 1), column.traits)
    if not isinstance(column, DenseColumn) or column.rows.size != len(values):
        raise LossError("the values of a dictionary are no longer of one type and size")
    return with_traits(column.rows.rearranged(lambda tensor: tensor.permuted([0]).with_rank(2)), traits)


def _record(names: list[str], values: list[Node], traits: Traits) -> Record:
    if not len(names) == len(set(names)) == len(values):
        raise damaged("the list of keys")
    return Record(dict(zip(names, values, strict=True)), traits)


def _spelled(keys: Tensor) -> list[str]:
    """With the fewest digits that tell each from all other numbers of its type."""
    return [BareKey(word.lower().removesuffix(".0")) for word in keys.values().ravel().astype(str).tolist()]


def _parsed(names: list[str], class_name: str) -> Tensor:
    try:
        dtype, spelled = CLASS_TYPES[class_name], np.array(names, str)
        return Tensor.of(spelled == "true" if dtype == np.bool_ else spelled.astype(dtype))
    except (KeyError, ValueError, OverflowError):
        raise LossError(f"the keys of a map are no longer of the type {class_name}") from None
