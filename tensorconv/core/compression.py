"""Compressed streams: unwrapping gzip, xz and bzip2, and deflate in parallel."""

import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from tensorconv.core import progress
from tensorconv.core.errors import FormatError, decoding
from tensorconv.core.limits import check_expansion
from tensorconv.core.parallel import parallel_map
from tensorconv.core.scratch import collect
from tensorconv.core.source import CHUNK_BYTES, Source

_MAGICS = {b"\x1f\x8b\x08": "gzip", b"\xfd7zXZ\x00": "xz", b"BZh": "bzip2"}
WRAPPER_SUFFIXES = {".gz": "gzip", ".xz": "xz", ".bz2": "bzip2"}
DEFLATE_LEVEL = 2
_RAW_DEFLATE = -15
_ZLIB_HEADER = b"\x78\x5e"
_GZIP_HEADER = b"\x1f\x8b\x08" + bytes(6) + b"\xff"  # no name, no time, no host
_LAST_BLOCK = b"\x03\x00"


def wrapper_of(source: Source) -> str | None:
    head = source.peek(0, 6)
    return next((name for magic, name in _MAGICS.items() if head.startswith(magic)), None)


def unwrapped_head(source: Source, length: int) -> bytes:
    """The first bytes of a file, or of what it wraps."""
    if not (wrapper := wrapper_of(source)):
        return source.peek(0, length)
    with decoding(f"{wrapper} stream", source.name), _open(wrapper, source.stream(), "rb") as stream:
        return stream.read(length)


def unwrap(source: Source, wrapper: str, stored_size: int) -> Source:
    """Unpack all of it, which also checks its checksum. `stored_size` is that of the outermost wrapper."""

    def chunks() -> Iterator[bytes]:
        packed, size = source.stream(), 0
        progress.begin("unpacking", source.size)
        with decoding(f"{wrapper} stream", source.name), _open(wrapper, packed, "rb") as stream:
            reported = 0
            while chunk := stream.read(CHUNK_BYTES):
                size += len(chunk)
                check_expansion(size, stored_size, f"the {wrapper} stream")
                progress.advance(packed.tell() - reported)
                reported = packed.tell()
                yield chunk

    return collect(chunks(), source.name)


def wrap(source: Source, wrapper: str, file: BinaryIO) -> None:
    """Write `source` to `file` as a compressed file."""
    from isal import isal_zlib

    progress.begin("compressing", source.size)
    checksum = 0

    def chunks() -> Iterator[bytes]:
        nonlocal checksum
        for chunk in source.chunks():
            checksum = isal_zlib.crc32(chunk, checksum)
            progress.advance(len(chunk))
            yield chunk

    if wrapper == "gzip":
        file.write(_GZIP_HEADER)
        file.writelines(deflate(chunks()))
        file.write(struct.pack("<II", checksum, source.size % 2**32))
    else:
        with _open(wrapper, file, "wb") as stream:
            stream.writelines(chunks())


def _open(wrapper: str, file: BinaryIO, mode: str) -> BinaryIO:
    import bz2
    import lzma

    from isal import igzip

    opener = {"gzip": igzip.open, "xz": lzma.open, "bzip2": bz2.open}[wrapper]
    return opener(file, mode)  # type: ignore[no-any-return, operator]


def deflate(chunks: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    """One raw deflate stream. Each chunk is packed alone, so threads cannot change the bytes."""
    from isal import isal_zlib

    def pack(chunk: bytes | memoryview) -> bytes:
        packer = isal_zlib.compressobj(DEFLATE_LEVEL, wbits=_RAW_DEFLATE)
        return packer.compress(chunk) + packer.flush(isal_zlib.Z_SYNC_FLUSH)

    yield from parallel_map(pack, chunks)
    yield _LAST_BLOCK


def zlib_stream(chunks: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    from isal import isal_zlib

    checksum = 1

    def summed() -> Iterator[bytes | memoryview]:
        nonlocal checksum
        for chunk in chunks:
            checksum = isal_zlib.adler32(chunk, checksum)
            yield chunk

    yield _ZLIB_HEADER
    yield from deflate(summed())
    yield struct.pack(">I", checksum)


def inflate(chunks: Iterable[bytes], name: str, *, raw: bool = False) -> Iterator[bytes]:
    """Unpack one zlib or raw deflate stream. Its checksum is checked when the last chunk is taken."""
    from isal import igzip_lib

    unpacker = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE if raw else igzip_lib.DECOMP_ZLIB)
    remaining = iter(chunks)
    with decoding("compressed data", name):
        while not unpacker.eof:
            packed = next(remaining, None) if unpacker.needs_input else b""
            unpacked = unpacker.decompress(packed or b"", CHUNK_BYTES)
            if packed is None and not unpacked and not unpacker.eof:
                raise FormatError("truncated: compressed data end too early", name)
            yield unpacked
