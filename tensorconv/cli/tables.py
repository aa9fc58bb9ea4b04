"""Tables: drawn by rich on a terminal, and as plain aligned columns in a pipe."""

import sys
from collections.abc import Sequence

from tensorconv.cli.messages import print_lines, printable

_MAX_PADDED_WIDTH = 80  # One very long name must not widen every line.
_NUMERIC_HEADERS = ("size", "parameters", "min", "max", "mean", "std", "norm", "nan", "inf")
_MAX_DRAWN_ROWS = 2000  # rich takes about a millisecond for each.


def print_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Columns that are empty in every row are left out."""
    used = [column for column in range(len(headers)) if any(row[column] for row in rows)]
    cells = [[printable(row[column]) for column in used] for row in (headers, *rows)]
    if not used:
        return
    if sys.stdout.isatty() and len(rows) <= _MAX_DRAWN_ROWS:
        _draw(cells[0], cells[1:])
        return
    widths = [min(max(map(len, column)), _MAX_PADDED_WIDTH) for column in zip(*cells, strict=True)]
    print_lines("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _draw(headers: list[str], rows: list[list[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for number, header in enumerate(headers):
        if header in _NUMERIC_HEADERS:  # A number folded over two lines would read as another.
            table.add_column(header, justify="right", no_wrap=True)
        else:
            table.add_column(
                header, style="" if number else "cyan", overflow="fold", no_wrap=header == "histogram"
            )
    for row in rows:
        table.add_row(*map(Text, row))  # Text, so that a name is never taken for markup
    Console().print(table)
