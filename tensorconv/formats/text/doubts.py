"""Numbers in a text table that parse, but may not be the numbers that were meant."""

import math
import re

from tensorconv.core.errors import FormatError
from tensorconv.formats.text.dialect import Dialect, excerpt

_LONG_INTEGER = re.compile(r"(?<![\w.])\d{16,309}(?![\w.])")
_HUGE_EXPONENT = re.compile(r"(?<![\d.])(?:\d+\.?\d*|\.\d+)[eE]\+?\d{3,}")
_COMMA_IN_NUMBER = re.compile(r"\d*,\d+")
_COMMA_NOT_FOR_THOUSANDS = re.compile(r",(?!\d{3}(?![\deE]))|(?<![\d,])0?,|\d{4},")
_INTEGER_PAIR = re.compile(r"^[+-]?\d+,\d+$", re.MULTILINE)
_PAIR_WITH_LEADING_ZERO = re.compile(r"^[+-]?\d+,0\d+$", re.MULTILINE)


class Commas:
    """Gathers the evidence on what the commas in a table mean, batch by batch."""

    def __init__(self, dialect: Dialect, headings: list[str]) -> None:
        self._has_points = False
        self._first_in_number: str | None = None
        self._are_decimal = False
        self._doubtful_pair: str | None = None
        # Two columns of integers look like one column with decimal commas. Two names settle it.
        names = headings[-1].strip() if headings else ""
        self._suspect = None
        if dialect == (",", 0, 2, 0) and "," not in names:
            self._suspect = _INTEGER_PAIR if names and " " not in names else _PAIR_WITH_LEADING_ZERO

    def see_lines(self, text: str, first_number: int) -> None:
        if self._suspect and not self._doubtful_pair and (found := self._suspect.search(text)):
            self._doubtful_pair = _place(found, first_number)

    def see_numbers(self, text: str, first_number: int, *, separates: bool) -> None:
        """`text` holds numbers only, and `separates` says whether commas stand between them."""
        self._has_points |= "." in text
        if not separates and "," in text and (found := _COMMA_IN_NUMBER.search(text)):
            self._first_in_number = self._first_in_number or _place(found, first_number)
            self._are_decimal |= bool(_COMMA_NOT_FOR_THOUSANDS.search(text))

    def check(self) -> None:
        if self._first_in_number and (self._has_points or not self._are_decimal):
            raise FormatError(
                f"{self._first_in_number} may have a decimal comma or a thousands separator; "
                "save the numbers with decimal points and no grouping"
            )
        if self._doubtful_pair and not self._has_points:
            raise FormatError(
                f"{self._doubtful_pair} may be two numbers, or one with a comma in it; "
                "name both columns in a line above (a,b), or save the numbers with decimal points"
            )


def check_overflow(text: str, first_number: int) -> None:
    for found in _HUGE_EXPONENT.finditer(text):
        if math.isinf(float(found[0])):
            raise FormatError(f"{_place(found, first_number)} is too large for a double")


def rounded_integer(text: str, first_number: int) -> str | None:
    """The place of the first integer that a double would round."""
    rounded = (found for found in _LONG_INTEGER.finditer(text) if int(found[0]) != float(found[0]))
    return next((_place(found, first_number) for found in rounded), None)


def _place(found: re.Match[str], first_number: int) -> str:
    number = first_number + found.string.count("\n", 0, found.start())
    return f"line {number}: {excerpt(found[0])}"
