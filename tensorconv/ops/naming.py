"""Making names valid for a target. A name that has to change is changed visibly, and stays unlike the others."""

import re
import unicodedata
from collections.abc import Iterable

from tensorconv.core.tree import distinct
from tensorconv.registry.holds import Names

_MATLAB_LENGTH = 63
_MATLAB_KEYWORDS = frozenset((
    "break", "case", "catch", "classdef", "continue", "else", "elseif", "end", "for", "function", "global",
    "if", "otherwise", "parfor", "persistent", "return", "spmd", "switch", "try", "while",
))  # fmt: skip
_NOT_MATLAB = re.compile(r"\W", re.ASCII)
_NOT_PATH = re.compile(r"[/\\\0-\x1f\x7f-\x9f\ud800-\udfff]|^\.|\.(?=npy\Z)|(?<=^\w):")
_NOT_UNICODE = re.compile(r"[\ud800-\udfff]|(?<=^__metadata__)\Z")  # safetensors keeps that name for itself
NOT_BYTES = re.compile(r"[\ud800-\udc7f\udd00-\udfff]")  # surrogates, but those that stand for a raw byte
_PATH_LENGTH = 4096
_FILE_NAME_BYTES = 240


def valid_names(names: list[str], rule: Names) -> list[str]:
    match rule:
        case Names.MATLAB:
            return distinct(names, _for_matlab, max_length=_MATLAB_LENGTH)
        case Names.PATH:
            return distinct(names, _for_path, max_length=_PATH_LENGTH)
    forbidden = _NOT_UNICODE if rule is Names.UNICODE else NOT_BYTES
    return distinct(names, lambda name: forbidden.sub("_", name))


def file_names(names: list[str], reserved_bytes: int = 0) -> list[str]:
    """Parts of file names that stay apart even where letter case and Unicode form do not count."""
    room = max(_FILE_NAME_BYTES - reserved_bytes, 8)
    return distinct(
        names,
        lambda name: _for_path(name).encode()[:room].decode(errors="ignore"),
        fold=lambda name: unicodedata.normalize("NFC", name).casefold(),
    )


def renamings(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """A note for each old name that differs from its new one."""
    return [f"'{old}' is renamed '{new}'" for old, new in pairs if old != new]


def _for_matlab(name: str) -> str:
    name = _NOT_MATLAB.sub("_", name)
    return name if name[:1].isalpha() and name not in _MATLAB_KEYWORDS else "x" + name


def _for_path(name: str) -> str:
    return _NOT_PATH.sub("_", name) or "_"
