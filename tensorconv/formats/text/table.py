"""Reading a text table. NumPy parses each batch of lines; a batch that it rejects is gone through by line."""

import io
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import TextIO

import numpy as np

from tensorconv.core.copy import as_bytes
from tensorconv.core.errors import FormatError
from tensorconv.core.scratch import collect
from tensorconv.core.source import CHUNK_BYTES, Source
from tensorconv.core.storage import Array, DType
from tensorconv.core.tensor import Tensor
from tensorconv.core.tree import Contents
from tensorconv.formats.text.dialect import NUMBER, Dialect, cells, excerpt, find_dialect

_LONG_INTEGER = re.compile(r"(?<![\w.])\d{16,309}(?![\w.])")
_COMMA_NOT_FOR_THOUSANDS = re.compile(r",(?!\d{3}(?![\deE]))|(?<![\d,])0?,|\d{4},")
_HUGE_EXPONENT = re.compile(r"(?<![\d.])(?:\d+\.?\d*|\.\d+)[eE]\+?\d{3,}")
_TWO_CELLS_OR_ONE = re.compile(r"^[+-]?\d+,0\d+$", re.M)


class _RoundedIntegerError(FormatError):
    pass


def read(source: Source) -> Contents:
    with _text_of(source) as text:
        dialect, above, headings = find_dialect(text)
    notes = [f"skipped {headings} heading line{'s' * (headings > 1)} above the numbers"] if headings else []
    try:
        return Contents(_Table(dialect, np.dtype(np.float64)).read(source, above), notes=notes)
    except _RoundedIntegerError:
        for dtype in (np.int64, np.uint64):
            with suppress(FormatError):
                return Contents(_Table(dialect, np.dtype(dtype)).read(source, above), notes=notes)
        raise


@contextmanager
def _text_of(source: Source) -> Iterator[TextIO]:
    text = io.TextIOWrapper(source.stream(), "utf-8-sig", "replace")
    try:
        yield text
    finally:
        text.detach()


class _Table:
    def __init__(self, dialect: Dialect, dtype: DType) -> None:
        self._dialect = dialect
        self._dtype = dtype
        self._first_comma: str | None = None
        self._commas_are_decimal = False
        self._has_points = False

    def read(self, source: Source, above: int) -> Tensor:
        def blocks() -> Iterator[memoryview]:
            number = above + 1
            with _text_of(source) as text:
                next(islice(text, above, above), None)
                while lines := text.readlines(CHUNK_BYTES):
                    yield as_bytes(self._parse(lines, number))
                    number += len(lines)

        values = collect(blocks(), source.name)
        if self._first_comma and (self._has_points or not self._commas_are_decimal):
            raise FormatError(
                f"{self._first_comma} may have a decimal comma or a thousands separator; "
                "save the numbers with decimal points and no grouping"
            )
        columns = self._dialect.columns
        return Tensor.stored(
            values, 0, self._dtype, (values.size // self._dtype.itemsize // columns, columns)
        )

    def _parse(self, lines: list[str], first_number: int) -> Array:
        separator, first, columns, trailing = self._dialect
        text = "".join(lines)
        plain = text if separator == "," else text.replace(",", ".")
        if separator and trailing:
            plain = plain.replace(separator * trailing + "\n", "\n")
        rows = self._load(lines if plain is text else plain.split("\n"), separator)
        if rows is None or rows.shape[1] != columns or first:
            cleaned = [self._clean(line, number) for number, line in enumerate(lines, first_number)]
            text = "\n".join(cleaned)
            rows = self._load(text.replace(",", ".").split("\n"), None)
            if rows is None:
                raise FormatError(f"the numbers are not all of type {self._dtype}")
        if separator != ",":
            self._note_commas(text, first_number)
        elif columns == 2 and (found := _TWO_CELLS_OR_ONE.search("".join(lines))):
            place = _place(found, first_number)
            raise FormatError(
                f"{place} may be two numbers, or one with a decimal comma or thousands separator"
            )
        if rows.dtype.kind == "f" and np.any(np.abs(rows) >= 2**53):
            _check_large_numbers(text, first_number)
        return rows

    def _load(self, lines: list[str], separator: str | None) -> Array | None:
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):
            return np.loadtxt(lines, self._dtype, comments=None, delimiter=separator, quotechar='"', ndmin=2)
        return None

    def _clean(self, line: str, number: int) -> str:
        """The line's numbers separated by spaces, or the reason why it is no row."""
        separator, first, columns, _ = self._dialect
        # Typed by hand, rows with tabs and rows with spaces get mixed.
        row = cells(line, None if separator == "\t" and "\t" not in line.strip() else separator)
        if not row:
            return ""
        numbers = row[first : first + columns]
        for column, cell in enumerate(numbers, first + 1):
            if not NUMBER.fullmatch(cell):
                cause = (
                    f"{excerpt(cell)} is not a number"
                    if cell
                    else "the cell is empty; write NaN for no value"
                )
                raise FormatError(f"line {number}, column {column}: {cause}")
        if (count := len(list(filter(None, row)))) != columns:
            raise FormatError(f"line {number} has {count} numbers, but the first row has {columns}")
        return " ".join(numbers)

    def _note_commas(self, text: str, first_number: int) -> None:
        self._has_points |= "." in text
        if "," in text and (found := re.search(r"\d*,\d+", text)):
            self._first_comma = self._first_comma or _place(found, first_number)
            self._commas_are_decimal |= bool(_COMMA_NOT_FOR_THOUSANDS.search(text))


def _check_large_numbers(text: str, first_number: int) -> None:
    for found in _HUGE_EXPONENT.finditer(text):
        if math.isinf(float(found[0])):
            raise FormatError(f"{_place(found, first_number)} is too large for a double")
    for found in _LONG_INTEGER.finditer(text):
        if int(found[0]) != float(found[0]):
            raise _RoundedIntegerError(
                f"{_place(found, first_number)} is too long for a double, and the table fits no integer type; "
                "add '.0' to have it rounded"
            )


def _place(found: re.Match[str], first_number: int) -> str:
    number = first_number + found.string.count("\n", 0, found.start())
    return f"line {number}: {excerpt(found[0])}"
