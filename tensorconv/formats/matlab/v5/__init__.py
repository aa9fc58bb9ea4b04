"""MAT v5, which MATLAB also calls v6 and, when it is compressed, v7. `elements` has the byte layout.

                          reading                                writing
    a file's variables    reader, compressed                     writer
    one matrix at a time  parser                                 writer, output
    many at once          column_reader, value_readers, blocks   column_writer

`scipy_route` says which variables are left to scipy.io. Each side is imported only by a job that needs it.
"""

from typing import BinaryIO

from tensorconv.core.files.source import Source
from tensorconv.core.tree import Contents, Node
from tensorconv.formats import ReadOptions, WriteOptions


def read(source: Source, options: ReadOptions) -> Contents:
    from tensorconv.formats.matlab.v5 import reader

    return reader.read(source, options)


def write(root: Node, file: BinaryIO, options: WriteOptions) -> None:
    from tensorconv.formats.matlab.v5 import writer

    writer.write(root, file, options)
