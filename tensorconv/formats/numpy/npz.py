"""A zip archive of npy files, stored or deflated. SciPy saves a sparse matrix as one, with a member for each part."""

from functools import partial
from typing import BinaryIO
from zipfile import ZipInfo

from tensorconv.core.errors import FormatError
from tensorconv.core.files.source import Cursor, Source
from tensorconv.core.limits import TreeBudget
from tensorconv.core.names import by_name
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import Contents, Node, Opaque, Record, Text, Unreadable, variables
from tensorconv.formats import ReadOptions, WriteOptions
from tensorconv.formats.containers.sparse_layouts import sparse_matrix
from tensorconv.formats.containers.zip import Archive, Member, write_archive
from tensorconv.formats.numpy.header import read_header
from tensorconv.formats.numpy.npy import Arrays, encoded

_SPARSE_PARTS = {
    "format",
    "shape",
    "data",
    "indices",
    "indptr",
    "row",
    "col",
    "coords",
    "offsets",
    "_is_array",
}


def read(source: Source, options: ReadOptions) -> Contents:
    archive, arrays = Archive(source), Arrays(source.size)
    if archive.members and not any(info.filename.endswith(".npy") for info in archive.members):
        raise FormatError("a zip archive without NumPy arrays; unpack it first")
    TreeBudget().spend(1, len(archive.members))
    names = [info.filename.removesuffix(".npy") for info in archive.members]
    may_be_sparse = "format" in names and _SPARSE_PARTS.issuperset(names)
    pairs = [
        (
            name,
            _read_member(archive, info, arrays) if may_be_sparse or options.wants(name) else Opaque("array"),
        )
        for name, info in zip(names, archive.members, strict=True)
    ]
    root = Record(by_name(pairs, arrays.notes))
    if may_be_sparse and (matrix := _sparse(root)):
        return Contents(matrix, "SciPy sparse")
    return Contents(root, notes=arrays.notes, losses=arrays.losses)


def _read_member(archive: Archive, info: ZipInfo, arrays: Arrays) -> Node:
    if not info.filename.endswith(".npy"):
        return Opaque("file")
    try:
        header, cursor = read_header(partial(archive.head, info)), Cursor(archive.content(info))
        node = arrays.read(header, cursor)
        if cursor.remaining:
            raise FormatError("its shape does not agree with its size")
        if info.file_size == header.size:  # No value will be asked for, and the checksum covers the shape.
            cursor.source.peek(0, header.size)
    except FormatError as error:
        return Unreadable(error.cause, is_damage=True)
    return node


def _sparse(record: Record) -> Sparse | None:
    match record.fields:
        case {"format": Text((layout,)), "shape": Tensor(shape=(2,)) as shape} if shape.dtype.kind in "iu":
            return sparse_matrix(layout, tuple(shape.values().tolist()), record.fields)
    return None


def write(root: Node, file: BinaryIO, options: WriteOptions) -> None:
    members = (Member(f"{name}.npy", *encoded(node)) for name, node in variables(root).items())
    write_archive(file, members, compress=options.compress)
