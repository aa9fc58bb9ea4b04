"""One module or package for each format. It offers `read`, `write` or both, and knows no other format.

`read` checks sizes against the file and returns a tree whose values stay in the file until they are wanted.
`write` gets a tree that already fits the format's registry row, and a new file that can seek.
"""

from collections.abc import Callable
from typing import BinaryIO, NamedTuple, TypeAlias

from tensorconv.core.source import Source
from tensorconv.core.tree import Contents, Node


class WriteOptions(NamedTuple):
    compress: bool = False
    suffix: str = ""


Reader: TypeAlias = Callable[[Source], Contents]
Writer: TypeAlias = Callable[[Node, BinaryIO, WriteOptions], None]
