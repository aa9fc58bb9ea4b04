"""The stack and the memo that a pickle's opcodes work on, without the power to run anything."""

import re
import struct
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from tensorconv.core.errors import FormatError, LimitError
from tensorconv.core.files.source import Cursor, Source, Window
from tensorconv.core.limits import MAX_ITEMS
from tensorconv.formats.containers.pickle.values import Call, Dict, Global, Latin1, Pairs, Value

MAX_OPCODES = 2 * MAX_ITEMS  # An item is usually followed by its entry in the memo.
_LONG_BYTES = 2**10  # from which bytes stay in the file
_FIRST_WINDOW_BYTES, _WINDOW_BYTES = 2**9, 2**18
_MAX_OPCODE_BYTES = 9
_MAX_SHORT_TEXT_BYTES = 258
_BYTES_PER_OPCODE = 64  # Bytes that are read count too, since a nested pickle can be read many times.

_RENAMED = re.compile(r"(__builtin__|copy_reg|numpy\._core)\b")
_NEW_NAMES = {"__builtin__": "builtins", "copy_reg": "copyreg", "numpy._core": "numpy.core"}
_NULLS = (("pandas", "NA"), ("pandas._libs.missing", "NA"))
_INTEGER = re.compile(rb"K.|M..|J....", re.DOTALL)
_NUMBERS = re.compile(rb"(?:G.{8}){32,}+|(?:K.|M..|J....){32,}+", re.DOTALL)

# what unpacks its argument, its size with that, and what it does, which is None for the last
Opcode: TypeAlias = tuple[Callable[[bytes, int], tuple[Any, ...]], int, Callable[..., object] | None]


class Tally:
    """What the pickles of one file have in common."""

    def __init__(self) -> None:
        self.opcodes = 0
        self.shared: dict[int, Value] = {}  # by id, the values that may be referred to more than once


class Machine:
    def __init__(self, source: Source, start: int, tally: Tally, resolve: Callable[[Value], Value]) -> None:
        self._source = source
        self._tally = tally
        self._resolve = resolve
        self._resolved: dict[int, Value] = {}
        self._window, self._window_start, self._at = b"", start, 0
        self.stack: list[Value] = []  # above the last mark
        self._below: list[list[Value]] = []
        self.memo: dict[int, Value] = {}

    @property
    def position(self) -> int:
        return self._window_start + self._at

    def run(self, opcodes: Mapping[int, Opcode]) -> Value:
        length = _FIRST_WINDOW_BYTES
        while True:
            self._window_start, self._at = self.position, 0
            self._window = window = self._source.peek(self._window_start, length)
            is_last = self._window_start + len(window) >= self._source.size
            end, count = len(window) - (0 if is_last else _MAX_OPCODE_BYTES), len(window) // _BYTES_PER_OPCODE
            while (at := self._at) < end:
                unpack, size, act = opcodes[window[at]]
                self._at, count = at + size, count + 1
                if act is None:
                    self._count(count)
                    return self.stack.pop()
                act(self, *unpack(window, at))
            self._count(count)
            if is_last:
                raise struct.error
            has_skipped = self._at > len(window) + _LONG_BYTES  # over an array, and more may follow
            length = _FIRST_WINDOW_BYTES if has_skipped else min(2 * length, _WINDOW_BYTES)

    def _count(self, opcodes: int) -> None:
        self._tally.opcodes += opcodes
        if self._tally.opcodes > MAX_OPCODES:
            raise LimitError(f"the pickle has more than {MAX_OPCODES:,} instructions")

    def take(self, length: int) -> bytes:
        start = self._at
        self._at += length
        if length >= 0 and self._at <= len(self._window):
            return self._window[start : self._at]
        data = self._source.read(self._window_start + start, length, "a value of the pickle")
        self._count(length // _BYTES_PER_OPCODE)
        return data

    def _leave(self, length: int) -> Source:
        self._source.require(self.position, length, "a value of the pickle")
        self._at += length
        return Window(self._source, self.position - length, length, self._source.name)

    def line(self) -> bytes:
        end = self._window.find(b"\n", self._at)
        if end < 0:
            end = Cursor(self._source, self.position).find(b"\n") - self._window_start
        return self.take(end + 1 - self._at)[:-1].removesuffix(b"\r")

    def push(self, value: Value) -> None:
        self.stack.append(value)

    def push_again(self, value: Value) -> None:
        if not isinstance(value, str):
            self._tally.shared[id(value)] = value
        self.stack.append(value)

    def push_bytes(self, length: int) -> None:
        self.stack.append(self.take(length) if length < _LONG_BYTES else self._leave(length))

    def push_text(self, length: int) -> None:
        stack = self.stack
        if length >= _LONG_BYTES and stack and type(stack[-1]) is Global and stack[-1] == "_codecs.encode":
            stack.append(Latin1(self._leave(length)))
        else:
            stack.append(self.take(length).decode(errors="surrogatepass"))

    def push_global(self, module: Value, name: Value) -> None:
        if not (isinstance(module, str) and isinstance(name, str)) or len(module) + len(name) > _LONG_BYTES:
            raise ValueError
        if old := _RENAMED.match(module):
            module = _NEW_NAMES[old[0]] + module[old.end() :]
        self.push(None if (module, name) in _NULLS else Global(f"{module}.{name}"))

    def push_persistent(self, identifier: Value) -> None:
        value = self._resolve(identifier)
        (self.push_again if id(value) in self._resolved else self.push)(value)
        self._resolved[id(value)] = value

    def mark(self) -> None:
        """A long list is written in batches that start with a mark. Numbers and strings are taken at once."""
        self._below.append(self.stack)
        self.stack = self._run_of_numbers() or self._run_of_strings()
        self._count(len(self.stack))

    def _run_of_numbers(self) -> list[Value]:
        if not (run := _NUMBERS.match(self._window, self._at)):
            return []
        self._at = run.end()
        if run[0].startswith(b"G"):
            return list(np.frombuffer(run[0], "u1,>f8")["f1"].tolist())
        return list(np.array(_INTEGER.findall(run[0]), "S5").view("u1,<i4")["f1"].tolist())

    def _run_of_strings(self) -> list[Value]:
        """As protocol 4 has short ones: an opcode, a length, the text, and the opcode for the memo."""
        window, at, texts = self._window, self._at, []
        last = len(window) - _MAX_SHORT_TEXT_BYTES
        while at < last and window[at] == 0x8C and window[end := at + 2 + window[at + 1]] == 0x94:
            texts.append(window[at + 2 : end].decode(errors="surrogatepass"))
            at = end + 1
        self._at = at
        self.memo.update(enumerate(texts, len(self.memo)))
        return texts

    def marked(self) -> list[Value]:
        values, self.stack = self.stack, self._below.pop()
        return values

    def top(self, count: int) -> list[Value]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def put(self, key: int) -> None:
        if not 0 <= key < 2**32:
            raise ValueError
        self.memo[key] = self.stack[-1]

    def append(self, items: list[Value]) -> None:
        match self.stack[-1]:
            case list(own) | Call(items=own):
                own += items
            case _:
                raise ValueError

    def set_items(self, values: list[Value]) -> None:
        if not isinstance(target := self.stack[-1], Dict | Call):
            raise ValueError
        target.pairs += paired(values)

    def call(self, function: Value, arguments: Value, keywords: Value = None) -> None:
        if type(arguments) is not tuple:
            raise ValueError
        self._count(len(arguments))
        if isinstance(keywords, Dict) and keywords.pairs:
            arguments = (*arguments, keywords)
        match function, arguments:
            # Before protocol 3, bytes have no opcode.
            case "_codecs.encode", (str(text), "latin1"):
                self._count(len(text) // _BYTES_PER_OPCODE)
                self.push(text.encode("latin-1"))
            case "_codecs.encode" | "builtins.bytearray", (bytes() | Source() | Latin1() as data, *_):
                self.push(data)
            case "builtins.bytes" | "builtins.bytearray", ():
                self.push(b"")
            # Before protocol 2, neither has an instance.
            case "copyreg._reconstructor", (Global() as cls, _, base_value):
                self.push(Call(str(cls), () if base_value is None else (base_value,)))
            case "copyreg.__newobj__", (Global() as cls, *rest):
                self.push(Call(str(cls), tuple(rest)))
            case Global(), _:
                self.push(Call(str(function), arguments))
            case _:
                self.push(Call("call", (function, arguments)))

    def instantiate(self, values: list[Value]) -> None:
        self.call(values[0], tuple(values[1:]))

    def build(self, state: Value) -> None:
        if not isinstance(target := self.stack[-1], Call):
            raise ValueError
        if target.name.endswith("numpy_pickle.NumpyArrayWrapper"):
            raise FormatError("joblib's own layout of arrays; load it with joblib, and save it with pickle")
        target.state = state


def paired(values: list[Value]) -> Pairs:
    return list(zip(values[::2], values[1::2], strict=True))
