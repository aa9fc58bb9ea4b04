"""Parsing a Torch7 file into Lua values. Tensor data and bytecode are stepped over."""

import re
from collections.abc import Generator
from functools import lru_cache
from types import GeneratorType
from typing import TypeAlias, cast

import numpy as np

from tensorconv.core.errors import FormatError
from tensorconv.core.limits import MAX_AXES, TreeBudget, check_shape
from tensorconv.core.storage import DType, View
from tensorconv.core.tensor import Tensor
from tensorconv.core.tree import Opaque
from tensorconv.formats.t7 import objects
from tensorconv.formats.t7.fields import Fields
from tensorconv.formats.t7.objects import BareStorage, Table, Value

# An object that holds others yields for each, and is sent its value. A graph can nest deeper than Python can.
Unfinished: TypeAlias = Generator[None, Value, Value]

_ARRAY_CLASS = re.compile(r"torch\.(?:Cuda|MKL|Cl)?(\w*?)(Tensor|Storage)")
_VERSION = re.compile(rb"V (\d{1,9})")
_FUNCTION = Opaque("function")


@lru_cache(maxsize=256)
def _array_class(name: str) -> tuple[DType, bool] | None:
    """The element type, and whether it is a tensor rather than a storage."""
    found = _ARRAY_CLASS.fullmatch(name)
    dtype = objects.ELEMENT_TYPES.get(found[1] or "Float") if found else None
    return (dtype, found[2] == "Tensor") if found and dtype is not None else None


class Parser:
    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.has_read_tensor = False
        self._indexed: list[Value] = []
        self._budget = TreeBudget()

    def roots(self) -> list[Value]:
        """The objects of the file, which must account for every byte."""
        roots = [self._object()]
        while self.fields.cursor.remaining:
            roots.append(self._object())
            if roots[-1] is None:
                raise self._damage("stray bytes follow the last object")
        return roots

    def _object(self) -> Value:
        unfinished: list[Unfinished] = []
        while True:
            started = self._start()
            if isinstance(started, GeneratorType):
                unfinished.append(started)
                started = None
            value = cast(Value, started)
            while unfinished:
                try:
                    unfinished[-1].send(value)
                    break
                except StopIteration as finished:
                    unfinished.pop()
                    value = finished.value
            else:
                return value

    def _start(self) -> Value | Unfinished:
        fields = self.fields
        kind = fields.integer()
        if kind == objects.STRING:
            return fields.string()
        if kind == objects.NUMBER:
            return fields.double()
        if kind == objects.BOOLEAN:
            return fields.integer() == 1
        if kind == objects.NIL:
            return None
        if kind == objects.FUNCTION_2014:
            return self._function()
        if not 0 <= kind <= objects.FUNCTION:
            raise self._damage(f"{kind} is no kind of object")

        index = fields.integer() - 1
        if 0 <= index < len(self._indexed):
            return self._indexed[index]
        if index != len(self._indexed):
            raise self._damage(f"object {index + 1} follows object {len(self._indexed)}")
        self._budget.spend(0)
        self._indexed.append(_FUNCTION)
        if kind == objects.INSTANCE:
            return self._instance(index)
        if kind == objects.TABLE:
            table = self._indexed[index] = Table()
            return self._pairs(table, fields.integer())
        return self._function()

    def _function(self) -> Unfinished:
        self.fields.string()
        yield  # its upvalues, to which later objects may refer
        return _FUNCTION

    def _pairs(self, table: Table, count: int, *, keyed: bool = True) -> Unfinished:
        self.fields.cursor.source.require(self.fields.cursor.position, count, "a table")
        self._budget.spend(0, count // 4)
        for number in range(1, count + 1):
            key = (yield) if keyed else float(number)
            table.pairs.append((key, (yield)))
        return table

    def _instance(self, index: int) -> Value | Unfinished:
        fields = self.fields
        first = fields.string()
        versioned = _VERSION.fullmatch(first)
        name = (fields.string() if versioned else first).decode(errors="surrogateescape")
        if array_class := _array_class(name):
            dtype, is_tensor = array_class
            if is_tensor:
                return self._tensor(index, name, dtype)
            (count,) = fields.longs(1)
            storage = self._indexed[index] = BareStorage(fields.elements(dtype, count), View((count,), (1,)))
            return storage
        if name in ("tds.Hash", "tds_hash", "tds.Vec"):
            table = self._indexed[index] = Table()
            return self._pairs(table, fields.longs(1)[0], keyed=name != "tds.Vec")
        if name == "tds.AtomicCounter":
            self._indexed[index] = float(fields.longs(1)[0])
        elif name == "torch.Generator":
            fields.skip_generator()
            self._indexed[index] = Opaque(name)
        else:
            table = self._indexed[index] = Table([], name, int(versioned[1]) if versioned else 0)
            return self._fields_of(table)
        return self._indexed[index]

    def _fields_of(self, instance: Table) -> Unfinished:
        if instance.version >= objects.DEVICE_CLASSES.get(instance.kind, np.inf):
            yield
        start = self.fields.cursor.position
        self.fields.cursor.source.require(start, 1, f"an object of class {instance.kind}")
        try:
            is_table = self.fields.integer() == objects.TABLE
        except FormatError:
            is_table = False
        self.fields.cursor.position = start
        payload = (yield) if is_table else None
        if not isinstance(payload, Table):
            raise FormatError(
                f"near byte {start:,}: the class {instance.kind} is saved in a private layout, which only its "
                "own Lua code can read or skip"
            )
        instance.pairs = payload.pairs
        return instance

    def _tensor(self, index: int, name: str, dtype: DType) -> Unfinished:
        fields = self.fields
        if "MKL" in name and not fields.cursor.remaining:
            raise FormatError(
                f"it ends after the class name {name}, because mkltorch cannot save its tensors; "
                "the values were never written, so save them again after calling :th()"
            )
        if dtype.kind == "c":
            shape, strides = self._long_storage((yield)), self._long_storage((yield))
        else:
            rank = fields.integer()
            if not 0 <= rank <= MAX_AXES:
                raise self._damage(f"a tensor claims to have {rank:,} axes")
            shape, strides = fields.longs(rank), fields.longs(rank)
        offset, storage = 0, None
        if shape or "MKL" not in name or self._offset_follows():
            offset = fields.longs(1)[0] - 1
            storage = yield
        if storage is not None and not (isinstance(storage, BareStorage) and storage.dtype == dtype):
            raise self._damage(f"a {name} has no storage of its own type")
        tensor = self._view(storage, View(shape, strides, offset)) if shape else Tensor.of(np.empty(0, dtype))
        self._indexed[index] = tensor
        return tensor

    def _offset_follows(self) -> bool:
        """Tell an empty MKL tensor, with offset 1 and no storage, from a wrapper that holds no tensor."""
        start = self.fields.cursor.position
        try:
            return self.fields.longs(1) == (1,) and self.fields.integer() in (objects.NIL, objects.INSTANCE)
        except FormatError:
            return False
        finally:
            self.fields.cursor.position = start

    def _long_storage(self, value: Value) -> tuple[int, ...]:
        if not isinstance(value, BareStorage) or value.dtype != np.int64 or value.size > MAX_AXES:
            raise self._damage("a complex tensor has no sizes")
        return tuple(value.values().tolist())

    def _view(self, storage: BareStorage | None, view: View) -> Tensor:
        if len(view.shape) != len(view.strides) or min(view.shape) <= 0 or min(view.strides) < 0:
            raise self._damage("a tensor has impossible sizes or strides")
        if storage is None or view.offset < 0 or view.reach()[1] > storage.size:
            raise self._damage("a tensor reaches outside its storage")
        self.has_read_tensor = True
        # The stride of an axis of length 1 means nothing, and can be anything.
        strides = tuple(
            stride if extent > 1 else 1 for extent, stride in zip(view.shape, view.strides, strict=True)
        )
        return Tensor(storage.storage, View(check_shape(view.shape), strides, view.offset))

    def _damage(self, what: str) -> FormatError:
        return FormatError(f"damaged near byte {self.fields.cursor.position:,}: {what}")
