"""Working out how a text table is written, from its first row of numbers and the lines above it."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from tensorconv.core.errors import FormatError, decoding

NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:[.,]\d+|\.)?|[.,]\d+)(?:e[+-]?\d+)?|nan|inf(?:inity)?)", re.I | re.A)
_SEPARATORS = (";", "\t", "|", ",", None)  # None is any run of spaces and tabs
_SPACED_CELL = re.compile(r'"[^"]*"|[^ \t]+')  # A no-break space groups thousands, and separates nothing.
# A spreadsheet's "#N/A" is a cell and no comment, and "50 %" is no number with a comment.
_COMMENT = re.compile(r"^\s*(?:#(?!N/A|DIV/|VALUE!|REF!|NUM!|NAME\?|NULL!)|%|//).*|\s[#%]+ +[^\W\d].*")
_LIKE_A_VALUE = re.compile(
    r"(?:[^\w\s] ?)?[+-]?\.?\d\S*(?:\s\S{1,4})?|n/?a|null|none|true|false|#.*|[?.-]{1,2}", re.I
)
_MAX_HEADING_LINES = 1000


class Dialect(NamedTuple):
    separator: str | None
    first: int  # empty cells before the numbers
    columns: int
    trailing: int  # empty cells after them


def cells(line: str, separator: str | None) -> list[str]:
    """The cells of a line, or none if it is blank or a comment."""
    bare = _COMMENT.sub("", line).rstrip("\n\x1a").replace("\N{MINUS SIGN}", "-")
    if not bare.strip():
        return []
    if not separator:
        return [cell.strip().strip('"') for cell in _SPACED_CELL.findall(bare) if cell.strip()]
    if '"' not in bare:
        return [cell.strip() for cell in bare.split(separator)]
    with decoding("quoted cells"):
        return [cell.strip() for cell in next(csv.reader([bare], delimiter=separator, skipinitialspace=True))]


def is_empty_row(line: str) -> bool:
    """Whether a line is only separators, as a spreadsheet saves an empty row."""
    return not line.strip(' \t\n",;|') and line.strip() != '""'


def find_dialect(lines: Iterator[str]) -> tuple[Dialect, int, list[str]]:
    """Also gives how many lines stand above the first row, and those of them that are titles or names."""
    headings: dict[int, str] = {}
    for number, line in enumerate(lines, 1):
        if is_empty_row(line) or not cells(line, None):
            continue
        if dialect := _dialect_of(line):
            for heading in headings.items():
                _check_heading(*heading, dialect)
            return _with_named_columns(dialect, list(headings.values())), number - 1, list(headings.values())
        headings[number] = line
        if len(headings) > _MAX_HEADING_LINES:
            break
    if not headings:
        raise FormatError("text without any numbers")
    number, line = list(headings.items())[:2][-1]
    raise FormatError(f"text, but no line is a row of numbers only; line {number} is {excerpt(line)}")


def _dialect_of(line: str) -> Dialect | None:
    for separator in _SEPARATORS:
        row = cells(line, separator)
        filled = [index for index, cell in enumerate(row) if cell]
        if filled and (len(row) > 1 or not separator) and all(NUMBER.fullmatch(row[at]) for at in filled):
            return Dialect(separator, filled[0], filled[-1] + 1 - filled[0], len(row) - 1 - filled[-1])
    return None


def _with_named_columns(dialect: Dialect, headings: list[str]) -> Dialect:
    """A column that has a name belongs to the table, even if its first cell is empty."""
    separator, first, columns, trailing = dialect
    names = cells(headings[-1], separator) if headings else []
    named = [index for index, name in enumerate(names) if name]
    if len(names) != first + columns + trailing or len(named) < 2:
        return dialect
    start, stop = min(first, named[0]), max(first + columns, named[-1] + 1)
    return Dialect(separator, start, stop - start, len(names) - stop)


def _check_heading(number: int, line: str, dialect: Dialect) -> None:
    """Refuse to skip a line that could be a row with a bad cell."""
    row = [cell for cell in cells(line, dialect.separator) if cell] if dialect.columns > 1 else [line.strip()]
    words = [cell for cell in row if not _LIKE_A_VALUE.fullmatch(cell)]
    if not words or (len(row) == dialect.columns and 2 * len(words) <= len(row)):
        raise FormatError(
            f"line {number}: {excerpt(line)} is neither a row of numbers nor clearly a heading; "
            "correct it, or start it with '#'"
        )


def excerpt(text: str) -> str:
    text = text.strip()
    return f"'{text[:40]}...'" if len(text) > 40 else f"'{text}'"
