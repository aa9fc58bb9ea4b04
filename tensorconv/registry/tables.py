"""The rows of the formats that hold one table."""

import re

from tensorconv.core.elements import ALL_TYPES, COMPLEX
from tensorconv.registry.holds import Holds, Keeps, Layout
from tensorconv.registry.row import Evidence, Format, Probe, matches

SUFFIXES_OF_PROSE = (".txt",)  # which say nothing of whether a file is data
# A program or a document is no data, though it may have a row of numbers.
SUFFIXES_OF_CODE = (".m", ".py", ".lua", ".lsh", ".c", ".cpp", ".h", ".sh", ".md", ".tex")
_CONTROL = rb"[\0-\x08\x0e-\x19\x1b-\x1f]"
_COLOUR_CODE = rb"\x1b\[[\d;]*m"
_NOT_FINITE = rb"(?i)\b(?:nan|inf(?:inity)?|n/?a|null)\b"
_ROW_OF_NUMBERS = rb"(?m)^[-+.,;|\"eE \t]*+\d[-+.,;|\"eE \t\d]*+$"


def _is_text(probe: Probe) -> bool:
    """A cell may hold a control character, and any number of a terminal's colour codes. The first line holds none."""
    first_line = re.split(rb"[\r\n]", probe.head, maxsplit=1)[0]
    controls = re.findall(_CONTROL, re.sub(_COLOUR_CODE, b"", probe.head))
    return not re.search(_CONTROL, first_line) and 32 * len(controls) <= len(probe.head)


def _is_data(probe: Probe) -> bool:
    """Whether there is a row of numbers, or the first lines are rows of one length with a number in them."""
    lines = re.sub(_NOT_FINITE, b"0", probe.head.removeprefix(b"\xef\xbb\xbf")).splitlines()
    if re.search(_ROW_OF_NUMBERS, b"\n".join(lines)):
        return True
    for separator in (b"\t", b";", b","):
        rows = [re.sub(rb'"[^"]*"', b"", line).split(separator) for line in lines[:4]]
        if len(rows) > 1 and len(rows[0]) > 1 and all(len(row) == len(rows[0]) for row in rows):
            return any(re.fullmatch(rb"[-+]?[\d.,]*\d", cell) for cell in rows[1])
    return False


_CELLS = Keeps.TEXT | Keeps.NUL_TEXT | Keeps.TEXT_ARRAYS | Keeps.MISSING_TEXT | Keeps.TIMES | Keeps.ZONES
_TABLES = (
    _CELLS
    | Keeps.TABLES
    | Keeps.RECORDS
    | Keeps.HOLES
    | Keeps.MISSING
    | Keeps.NUMBERS
    | Keeps.EMPTY_SHAPES
    | Keeps.GRIDS
)
# MATLAB's `load` must read a .txt, so a matrix there has no heading.
_SPACED = Holds(
    ("int64", "uint64", "float64", "complex128"), Layout.TABLE, _TABLES & ~Keeps.MISSING_TEXT,
    empty_arrays=False, min_rank=2, max_rank=2,
)  # fmt: skip
_DELIMITED = _SPACED._replace(keeps=_TABLES | Keeps.COLUMN_NAMES, opens_in_spreadsheets=True)
_TEXT = Format(
    "text", "Text as from save -ascii", "text", (".txt",), _is_text, _SPACED, Evidence.GUESS,
    is_data=_is_data, is_text=True, has_rows=True, settings={"separator": " "},
)  # fmt: skip


def _delimited(word: str, separator: str) -> Format:
    return _TEXT._replace(
        title=word.upper(), suffixes=(f".{word}",), sniff=None, holds=_DELIMITED, version=word, alias=word,
        settings={"separator": separator},
    )  # fmt: skip


_PARQUET = Holds(
    tuple(name for name in ALL_TYPES if name not in COMPLEX),
    Layout.TABLE,
    _TABLES
    | Keeps.RAW_TEXT
    | Keeps.CATEGORIES
    | Keeps.NESTED_COLUMNS
    | Keeps.COLUMN_NAMES
    | Keeps.TYPES
    | Keeps.DURATIONS
    | Keeps.SPELLINGS,
    classes=("Arrow",),
    classes_are_types=True,
    finer_units={("datetime", "s"): "ms", ("duration", "D"): "s"},
    compression=True,
)

ROWS = (
    _TEXT,
    _delimited("csv", ","),
    _delimited("tsv", "\t"),
    Format(
        "parquet", "Parquet", "parquet", (".parquet", ".pq"), matches(rb"PAR[1E]([\0-\x1f]|..\0\0)"), _PARQUET
    ),
)
