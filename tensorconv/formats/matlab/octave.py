"""Octave's default text format, as its `save` writes it. Each variable is

    # name: A
    # type: matrix
    # rows: 2             followed by the values row by row,
    # columns: 3          or "# ndims: 3", a line of sizes, and the values in column-major order

Cells and structs hold further variables. A string is its length, and then that many raw bytes.
"""

import math
import re

import numpy as np

from tensorconv.core.errors import FormatError
from tensorconv.core.files.source import Cursor, Source
from tensorconv.core.limits import TreeBudget, check_expansion, check_shape
from tensorconv.core.names import by_name
from tensorconv.core.numerals import parsing
from tensorconv.core.strings import decode
from tensorconv.core.tensors.copy import to_array
from tensorconv.core.tensors.sparse import Sparse, from_places
from tensorconv.core.tensors.storage import Array, DType, Shape
from tensorconv.core.tensors.tensor import Order, Tensor
from tensorconv.core.tree import Contents, Node, Opaque, Record, Sequence, Table, Text, Unreadable
from tensorconv.formats import ReadOptions
from tensorconv.formats.matlab import model

_KEYWORD = re.compile(rb"[#%] *(\w+):(.*)")
_NUMERIC = re.compile(
    r"(sparse )?(float )?(complex )?(diagonal )?(bool|u?int(?:8|16|32|64))? ?(?:scalar|matrix|)"
)
_PUNCTUATION = bytes.maketrans(b"(,)", b"   ")
_RANGE_TOLERANCE = 3 * 2.0**-52
_DOUBLE = np.dtype(np.float64)


def read(source: Source, options: ReadOptions) -> Contents:
    parser, pairs = _Parser(source), []
    try:
        while parser.finds_variable():
            pairs.append(parser.variable(depth=1))
            parser.name = model.DAMAGED_PART
    except FormatError as error:  # Nothing gives a variable's length, so the next one cannot be found.
        pairs.append(
            (parser.name, Unreadable(error.cause, is_damage=not isinstance(error, _UnknownTypeError)))
        )
    return Contents(Record(by_name(pairs, parser.notes, last_wins=True)), notes=parser.notes)


class _UnknownTypeError(FormatError):
    pass


class _Parser:
    def __init__(self, source: Source) -> None:
        self.notes: list[str] = []
        self._cursor = Cursor(source)
        self._budget = TreeBudget()
        self.name = model.DAMAGED_PART  # of the variable in hand

    def finds_variable(self) -> bool:
        """Step over blank lines and comments to the next variable."""
        while self._cursor.remaining:
            if self._keyword("name", peek=True) is not None:
                return True
            if (line := self._line().strip()) and not line.startswith((b"#", b"%")):
                raise self._damage(f"{parsing.quoted(line)} belongs to no variable")
        return False

    def variable(self, depth: int) -> tuple[str, Node]:
        self._budget.spend(depth)
        if not self.finds_variable():
            raise self._damage("the file ends before its last item")
        name = self._keyword("name") or ""
        self.name = name if depth == 1 else self.name
        kind = (self._keyword("type") or "").removeprefix("global ").removeprefix("null_")
        if kind in ("string", "sq_string"):
            return name, self._text()
        if kind == "cell":
            shape, _ = self._shape()
            return name, Sequence([node for _, node in self._variables(math.prod(shape), depth)], shape)
        if kind == "scalar struct":
            self._shape()
            return name, Record(by_name(self._variables(self._count("length"), depth), self.notes))
        if kind == "struct":
            has_shape = self._keyword("length", peek=True) is None  # Old versions leave it out.
            return name, self._records(self._shape()[0] if has_shape else None, depth)
        if kind in ("range", "double_range"):
            return name, self._range()
        if kind == "lazy_index":
            return name, self.variable(depth + 1)[1]
        if kind == "permutation matrix":
            return name, self._permutation()
        if kind == "function handle":
            return name, self._function(depth)
        if kind == "class":
            class_name = self._keyword("classname") or "object"
            return name, model.old_style(self._records(None, depth), class_name)
        if kind and (numeric := _NUMERIC.fullmatch(kind)):
            return name, self._array(*numeric.groups())
        raise _UnknownTypeError(
            f"Octave's type '{kind}' hides it and what follows; 'save -v7' them in Octave"
        )

    def _array(self, sparse: str, single: str, is_complex: str, diagonal: str, integer: str) -> Node:
        class_type = np.dtype(integer or (np.float32 if single else np.float64))
        dtype = model.value_type(class_type, bool(is_complex))
        if sparse:
            count, (shape, _) = self._count("nnz"), self._shape()
            table = to_array(self._numbers(_DOUBLE, (count, 4 if is_complex else 3)))
            entries = model.entries_of(table, shape)
            return self._sparse(shape, *entries.places(), entries.values.astype(dtype))
        shape, order = self._shape()
        if diagonal:
            values = to_array(self._numbers(dtype, (min(shape),)))
            return self._sparse(shape, np.arange(len(values)), np.arange(len(values)), values).dense()
        if class_type == np.bool_:
            return model.of_class(class_type, [self._numbers(np.dtype(np.uint8), shape, order)], self.name)
        return self._numbers(dtype, shape, order)

    def _sparse(self, shape: Shape, rows: Array, columns: Array, values: Array) -> Sparse:
        if len(shape) != 2:
            raise self._damage("a sparse matrix does not have two axes")
        entries = from_places(shape, rows, columns, values)
        return Sparse(shape, values.dtype, len(values), lambda: entries)

    def _numbers(self, dtype: DType, shape: Shape, order: Order = "C") -> Tensor:
        """The numbers up to the next keyword."""
        cursor, source = self._cursor, self._cursor.source
        length = cursor.find(b"#") - cursor.position
        values = parsing.parse_all(
            source.chunks(cursor.skip(length), length), dtype, source.name, _bare_numbers
        )
        if values.size != math.prod(shape) * dtype.itemsize:
            raise self._damage(f"it has {values.size // dtype.itemsize:,} values, not {math.prod(shape):,}")
        return Tensor.stored(values, 0, dtype, shape, order)

    def _permutation(self) -> Tensor:
        size, by_columns = self._count("size"), self._keyword("orient") == "c"
        chosen = to_array(self._numbers(_DOUBLE, (size,))) - 1
        matrix = self._sparse((size, size), chosen, np.arange(size), np.ones(size)).dense()
        return matrix if by_columns else matrix.reversed()

    def _range(self) -> Tensor:
        self._line()
        numbers = parsing.parse(self._line(), _DOUBLE).tolist()
        if len(numbers) < 3 or not all(map(math.isfinite, numbers)):
            raise self._damage("a range needs a finite base, limit and increment")
        base, limit, step = numbers[:3]
        count = _range_length(base, limit, step) if step else max(int(limit), 0)  # as in zeros(1, n) + base
        check_expansion(8 * count, 0, "a range")
        with np.errstate(over="ignore"):
            values = base + step * np.arange(count)
        if count:  # The ends are exact: the sign of a zero base, and never past the limit.
            values[-1] = (min if step > 0 else max)(values[-1], limit) if step else base
            values[0] = base
        return Tensor.of(values[np.newaxis])

    def _text(self) -> Node:
        if self._keyword("ndims", peek=True) is not None:
            shape, _ = self._shape()
            return model.text_of(np.frombuffer(self._raw(math.prod(shape)), np.uint8), shape)
        if self._keyword("elements", peek=True) is None:
            return model.text_of(np.empty(0, np.uint8), self._shape()[0])
        rows = [self._raw(self._count("length")) for _ in range(self._count("elements"))]
        if not any(rows):
            return model.empty_text((len(rows), 0))
        return Text(tuple(map(decode, rows)))

    def _raw(self, length: int) -> bytes:
        data = self._cursor.take(length, "a string")
        if self._line().strip():
            raise self._damage("a string is longer than it says")
        return data

    def _records(self, shape: Shape | None, depth: int) -> Record | Table:
        """Each field is a cell array of the struct array's shape."""
        pairs = self._variables(self._count("length"), depth)
        shape = shape or next((column.shape for _, column in pairs if isinstance(column, Sequence)), (1, 1))
        columns = [model.cells(column) for _, column in pairs if isinstance(column, Sequence)]
        if [len(column) for column in columns] != [math.prod(shape)] * len(pairs):
            raise self._damage("the fields of a struct array differ in size")
        self._budget.spend(depth, math.prod(shape), repeated=not pairs)
        values = [value for row in zip(*columns, strict=True) for value in row]
        return model.struct_of([name for name, _ in pairs], values, shape, self.notes)

    def _function(self, depth: int) -> Opaque:
        while (line := self._line()).startswith(b"#"):
            pass
        if line.strip() == b"@<anonymous>":
            self._line()
            if self._keyword("length", peek=True) is not None:
                self._variables(self._count("length"), depth)  # the values that it captured
        elif self._keyword("rows", peek=True) is not None:
            self._variables(math.prod(self._shape()[0]), depth)  # the names of the functions around it
        return Opaque("function_handle")

    def _variables(self, count: int, depth: int) -> list[tuple[str, Node]]:
        return [self.variable(depth + 1) for _ in range(count)]

    def _shape(self) -> tuple[Shape, Order]:
        if self._keyword("rows", peek=True) is not None:
            return check_shape((self._count("rows"), self._count("columns"))), "C"
        if self._keyword("ndims", peek=True) is None:
            return (1, 1), "C"
        rank, sizes = self._count("ndims"), parsing.parse(self._line(), np.dtype(np.int64)).tolist()
        if len(sizes) != rank or rank < 2:
            raise self._damage("its sizes do not agree with their count")
        return check_shape(sizes), "F"

    def _count(self, keyword: str) -> int:
        value = self._keyword(keyword) or ""
        if not re.fullmatch(r"[0-9]{1,18}", value):
            raise self._damage(f"'# {keyword}:' and a count are missing")
        return int(value)

    def _keyword(self, keyword: str, *, peek: bool = False) -> str | None:
        start = self._cursor.position
        found = _KEYWORD.fullmatch(self._line())
        value = decode(found[2].strip()) if found and found[1] == keyword.encode() else None
        if peek or value is None:
            self._cursor.position = start
        return value

    def _line(self) -> bytes:
        cursor = self._cursor
        return cursor.take(min(cursor.find(b"\n") + 1 - cursor.position, cursor.remaining)).removesuffix(
            b"\n"
        )

    def _damage(self, what: str) -> FormatError:
        return FormatError(f"truncated or damaged near byte {self._cursor.position:,}: {what}")


def _bare_numbers(text: bytes) -> bytes:
    return text.translate(_PUNCTUATION).replace(b"NA", b"nan")


def _range_length(base: float, limit: float, step: float) -> int:
    """As Octave counts: an element that meets the limit, give or take rounding, is the last."""
    steps = min(max((limit - base) / step, -1), 2.0**60)
    nearest = round(steps)
    last = base + nearest * step
    meets = abs(last - limit) < _RANGE_TOLERANCE * max(abs(last), abs(limit))
    nearly_whole = abs(steps - nearest) <= _RANGE_TOLERANCE * (nearest + 1)
    return 0 if steps < 0 else 1 + (nearest if meets or nearly_whole else math.floor(steps))
