"""One module or package for each format. It offers `read`, `write` or both, and knows no other format.

`read` checks sizes against the file and returns a tree whose values stay in the file until they are wanted.
`write` gets a tree that already fits the format's registry row, and a new file that can seek.
"""

from collections.abc import Callable
from typing import BinaryIO, NamedTuple, TypeAlias

from tensorconv.core.files.source import Source
from tensorconv.core.tree import Contents, Node


class ReadOptions(NamedTuple):
    table: bool = False  # whether named columns of numbers are a table, and not one matrix
    # Whether the job may need the top-level item of this name. If not, the reader may give `Opaque` for it.
    wants: Callable[[str], bool] = lambda name: True
    reads_values: bool = True  # False for a listing, which needs few values or none
    # For --verify: what the file should hold. Text does not say itself whether its first row is a heading.
    written: Node | None = None
    lines: tuple[int | None, int | None] | None = None  # the first and the last, from 1
    heading: int | None = None  # how many rows hold the names of the columns
    encoding: str | None = None
    text_columns: frozenset[str] = frozenset()  # which are text whatever their cells look like
    is_one_of_many: bool = False  # so that what a library takes to start on a file outweighs the reading


class WriteOptions(NamedTuple):
    compress: bool = False


Reader: TypeAlias = Callable[[Source, ReadOptions], Contents]
Writer: TypeAlias = Callable[[Node, BinaryIO, WriteOptions], None]
# Gives the tree to write, adds notes on what it changed to the list, or refuses with a `LossError`.
Finisher: TypeAlias = Callable[[Node, list[str]], Node]
