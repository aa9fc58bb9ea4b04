"""Telling formats apart by their first bytes. These are the tests that take more than a magic number."""

import re
import struct
from collections.abc import Callable
from typing import TypeAlias

Sniffer: TypeAlias = Callable[[bytes], bool]
HEAD_BYTES = 4096 + 8  # as far as the HDF5 signature behind a user block of 4 KiB

_BINARY_T7 = re.compile(
    rb"[\x03\x04\x07\x08]\0\0\0\x01\0\0\0|\0\0\0[\x03\x04\x07\x08]\0\0\0\x01"  # a kind, and the first index
    rb"|[\x01\x02\x05\x06]\0\0\0|\0\0\0[\x01\x02\x05\x06]|\0{4}\Z"  # a kind that has no index
)
_ASCII_T7 = re.compile(
    rb"(?:4\n1|2)\n\d+\n(?!(?i:nan|inf)\b)[A-Za-z]"  # an object or a string
    rb"|[378]\n1\n(?s:.*?)\n(?:3\nV \d\n|2\n\d+\n(?!(?i:nan|inf)\b)[A-Za-z_])"  # a table, up to its first word
    rb"|[125]\n(?s:.*?)\n4\n\d+\n3\nV \d\n"  # several objects in a row
)


def matches(pattern: bytes) -> Sniffer:
    return lambda head: re.match(pattern, head, re.DOTALL) is not None


def matlab_version(number: int) -> Sniffer:
    return lambda head: head[124:128] in (bytes([0, number]) + b"IM", bytes([number, 0]) + b"MI")


def is_matlab_v4(head: bytes) -> bool:
    for order in "<>" if len(head) > 20 else "":
        code, rows, columns, imaginary, name_length = struct.unpack_from(order + "5i", head)
        known_code = 0 <= code < 5000 and code % 1000 < 60 and code % 10 <= 2
        name = head[20 : 20 + max(name_length, 0)]
        if (
            known_code
            and min(rows, columns) >= 0
            and imaginary in (0, 1)
            and re.fullmatch(rb"[ -~]+\0+", name)
        ):
            return True
    return False


def is_hdf5(head: bytes) -> bool:
    return any(head.startswith(b"\x89HDF\r\n\x1a\n", offset) for offset in (0, 512, 1024, 2048, 4096))


def is_t7(head: bytes) -> bool:
    return bool(_BINARY_T7.match(head) or _ASCII_T7.match(head)) or _is_ascii_table(head)


def _is_ascii_table(head: bytes) -> bool:
    """A Torch7 table of numbers alone looks like a column of text, until its counts are followed."""
    if not re.match(rb"3\n1\n[1-9]\d*\n", head):
        return False
    lines, expected, tables = head.split(b"\n")[-2::-1], 1, 0
    try:
        while expected and lines:
            kind, first = int(lines.pop()), lines.pop()
            expected -= 1
            if kind == 3 and int(first) == tables + 1:
                tables, expected = tables + 1, expected + 2 * int(lines.pop())
            elif kind == 2:
                if int(first) and len(lines.pop()) != int(first):
                    return False
            elif not (
                kind == 1 or (kind == 5 and first in (b"0", b"1")) or (kind == 3 and 0 < int(first) <= tables)
            ):
                return False
    except ValueError:
        return False
    except IndexError:
        expected += 1
    return not lines and bool(expected) == (len(head) == HEAD_BYTES)


def is_zip_of_arrays(head: bytes) -> bool:
    """Whether a zip archive is empty or starts with an npy file. Spreadsheets are zip archives too."""
    name_length = int.from_bytes(head[26:28], "little")
    return head.startswith(b"PK\x05\x06") or head[30 : 30 + name_length].endswith(b".npy")


def is_t7ios(head: bytes) -> bool:
    """Follow the layers as far as the first weights, whose count must agree with their layer."""
    words = [word for (word,) in struct.iter_unpack("<i", head[: len(head) // 4 * 4])]
    if not words or not 0 < words[0] < 10_000:
        return False
    layers, rest = words[0], words[1:]
    for _ in range(layers):
        match rest:
            case [1, inputs, outputs, 1 | 2 | 3, count, *_]:
                return bool(count == inputs * outputs > 0) and len(rest) > min(5 + count, 512)
            case [2, inputs, outputs, width, height, *_]:
                return inputs * outputs * width * height in rest[8:11]
            case [3 | 4, _, _, _, _, _, _, *after]:
                rest = after
            case [kind, _, _, *after] if 5 <= kind <= 11:
                rest = after
            case _:
                return False
    return not rest


def is_text(head: bytes) -> bool:
    return not re.search(rb"[\0-\x08\x0e-\x19\x1b-\x1f]", head)


_FOREIGN: tuple[tuple[Sniffer, str], ...] = (
    (matches(rb"\Z"), "the file is empty"),
    (matches(rb"version https://git-lfs"), "a Git LFS pointer, not the data; fetch it with 'git lfs pull'"),
    (
        matches(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)"),
        "an HTML or XML page, not the data; the download probably failed",
    ),
    (
        matches(rb"\x80[\x02-\x05]"),
        "a PyTorch or other Python pickle file, which cannot be read without running it",
    ),
    (
        matches(rb"Octave-1-[LB]"),
        "Octave's own binary format; load it in Octave and write it with 'save -v7'",
    ),
    (matches(rb".\x4c\x3d\x1e|\x1e\x3d\x4c"), "a Lush matrix of an unknown element type"),
    (matches(rb"\x9f"), "a Lush 'bwrite' object stream; load it in Lush and write it with 'save-matrix'"),
    (matches(rb"MATLAB \d\.\d MAT-file"), "truncated or damaged: the MAT-file header is incomplete"),
    (matches(rb"\xff\xfe|\xfe\xff"), "UTF-16 text; save it as UTF-8"),
    (
        matches(rb"%%MatrixMarket"),
        "a Matrix Market file; scipy.io.mmread reads it, and tensorconv.save takes that",
    ),
    (matches(rb".{257}ustar"), "a tar archive; unpack it first"),
    (
        lambda head: b"\r\n" in head[:3] and is_t7(head.replace(b"\r\n", b"\n")),
        "an ASCII Torch7 file whose line ends were changed to CRLF, which damages it; copy it again as binary",
    ),
)


def foreign_kind(head: bytes) -> str | None:
    """What a file is, if it is one of those that people mistake for ours."""
    return next((kind for sniff, kind in _FOREIGN if sniff(head)), None)
