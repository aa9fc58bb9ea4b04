"""Zip archives, which hold NumPy's and PyTorch's arrays.

`zipfile` handles the directory. The members' data bypass it, to be read in place and deflated in parallel.
"""

import struct
import threading
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO, NamedTuple

from isal.isal_zlib import crc32, crc32_combine

from tensorconv.core.errors import FormatError, decoding
from tensorconv.core.files.compression import deflate, inflate
from tensorconv.core.files.source import Cursor, Source, Window
from tensorconv.core.files.unpacking import UnpackedSource
from tensorconv.core.limits import check_expansion
from tensorconv.core.running.interrupts import is_interrupted
from tensorconv.core.running.scope import at_end_of_job

_LOCAL_HEADER = "<4s22xHH"
_PADDING_HEADER = struct.Struct("<2sH")
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_UNIX = 3
_LONG_RUN_BYTES = 2**14


class Archive:
    def __init__(self, source: Source) -> None:
        with decoding("or truncated zip archive"):
            listed = zipfile.ZipFile(source.stream()).infolist()
        self.members = [info for info in listed if _is_content(info.filename)]
        self._source = source
        self._cursor = Cursor(source)

    def head(self, info: zipfile.ZipInfo, length: int) -> bytes:
        """The first bytes of a member, unchecked."""
        start = self._start(info)
        return next(self._chunks(info, start, min(info.compress_size, 2 * length)), b"")[:length]

    def content(self, info: zipfile.ZipInfo) -> Source:
        """A member's bytes. They cost nothing until they are read, and then their checksum is checked."""
        start, name = self._start(info), self._source.name
        if info.compress_type == zipfile.ZIP_DEFLATED:
            check_expansion(info.file_size, info.compress_size, f"'{info.filename}'")
            unpack = partial(self._checked_chunks, info, start)
            return UnpackedSource(unpack, info.file_size, name, f"'{info.filename}'")
        if info.file_size != info.compress_size:
            raise FormatError(f"damaged zip archive: '{info.filename}' has two sizes")
        window = Window(self._source, start, info.file_size, name)
        return _Checked(window, info) if info.CRC else window  # PyTorch can leave checksums out.

    def _start(self, info: zipfile.ZipInfo) -> int:
        if info.flag_bits & _ENCRYPTED or info.compress_type not in (
            zipfile.ZIP_STORED,
            zipfile.ZIP_DEFLATED,
        ):
            raise FormatError(f"'{info.filename}' is encrypted, or packed by another method than deflate")
        cursor = self._cursor
        cursor.position = info.header_offset
        magic, name_length, extra_length = cursor.unpack(_LOCAL_HEADER)
        name = cursor.take(name_length).decode("utf-8" if info.flag_bits & _UTF8_NAME else "cp437", "replace")
        if magic != b"PK\3\4" or name != info.orig_filename:
            raise FormatError(f"damaged zip archive: '{info.filename}' is not where the directory says")
        cursor.skip(extra_length)
        return cursor.skip(info.compress_size)

    def _chunks(self, info: zipfile.ZipInfo, start: int, length: int) -> Iterator[bytes]:
        packed = self._source.chunks(start, length)
        is_stored = info.compress_type == zipfile.ZIP_STORED
        return packed if is_stored else inflate(packed, self._source.name, raw=True)

    def _checked_chunks(self, info: zipfile.ZipInfo, start: int) -> Iterator[bytes]:
        checksum = 0
        for chunk in self._chunks(info, start, info.compress_size):
            checksum = crc32(chunk, checksum)
            yield chunk
        _compare(checksum, info, self._source.name)


def _is_content(path: str) -> bool:
    """Whether it is no directory, and none of the files that a Mac adds to whatever it packs."""
    return not path.startswith("__MACOSX/") and path.rpartition("/")[2] not in ("", ".DS_Store")


class _Checked(Source):
    """A stored member, whose checksum is worked out from the long runs that are read anyway.

    It is completed before any other read, or else when the job ends.
    """

    def __init__(self, source: Source, info: zipfile.ZipInfo) -> None:
        self.name = source.name
        self.size = source.size
        self._source = source
        self._info = info
        self._runs: dict[int, tuple[int, int]] = {}  # the length and the checksum of each, by its offset
        self._checksum: int | None = None
        self._lock = threading.Lock()
        at_end_of_job(self._finish)

    def read_runs(self, offsets: Iterable[int], length: int, into: memoryview) -> None:
        starts = list(offsets)
        self._source.read_runs(starts, length, into)
        if len(starts) == 1 and self._checksum is None and length >= _LONG_RUN_BYTES:
            self._runs[starts[0]] = length, crc32(into)
        else:
            self._check()

    def peek(self, offset: int, length: int) -> bytes:
        self._check()
        return self._source.peek(offset, length)

    def _finish(self) -> None:
        if self._runs and self._checksum is None and not is_interrupted():
            self._check()

    def _check(self) -> None:
        with self._lock:
            if self._checksum is None:
                checksum = position = 0
                for start, (length, known) in sorted((self._runs | {self.size: (0, 0)}).items()):
                    if start >= position:
                        for chunk in self._source.chunks(position, start - position):
                            checksum = crc32(chunk, checksum)
                        checksum, position = crc32_combine(checksum, known, length), start + length
                self._checksum = checksum
        _compare(self._checksum, self._info, self.name)


def _compare(checksum: int, info: zipfile.ZipInfo, file: str) -> None:
    if checksum != info.CRC:
        raise FormatError(f"damaged zip archive: the checksum of '{info.filename}' is wrong", file)


class Member(NamedTuple):
    name: str
    size: int
    blocks: Iterable[bytes | memoryview]


def write_archive(file: BinaryIO, members: Iterable[Member], *, compress: bool, alignment: int = 1) -> None:
    """The data of each member start at a multiple of `alignment`."""
    with zipfile.ZipFile(file, "w") as archive:
        archive.filelist += [_write_member(file, member, compress, alignment) for member in members]
        archive.start_dir = file.tell()


def _write_member(file: BinaryIO, member: Member, compress: bool, alignment: int) -> zipfile.ZipInfo:
    info = zipfile.ZipInfo(member.name)
    info.create_system, info.external_attr = _UNIX, 0o644 << 16
    info.compress_type = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    info.header_offset, info.CRC, info.file_size = file.tell(), 0, member.size
    header = partial(info.FileHeader, member.size > zipfile.ZIP64_LIMIT // 2)
    if alignment > 1:
        padding = -(info.header_offset + len(header()) + _PADDING_HEADER.size) % alignment
        info.extra = _PADDING_HEADER.pack(b"FB", padding) + bytes(padding)

    def summed() -> Iterator[bytes | memoryview]:
        for block in member.blocks:
            info.CRC = crc32(block, info.CRC)
            yield block

    blocks = deflate(summed()) if compress else summed()
    if member.size < _LONG_RUN_BYTES:  # To go back to the header would cost more than the member.
        info.compress_size = len(data := b"".join(blocks))
        file.write(header() + data)
    else:
        file.write(header())
        info.compress_size = sum(map(file.write, blocks))
        end = file.tell()
        file.seek(info.header_offset)
        file.write(header())
        file.seek(end)
    info.extra = b""
    return info
