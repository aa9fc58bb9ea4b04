"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

from tensorconv.core.errors import TensorconvError, accessing
from tensorconv.core.scratch import scratch_file
from tensorconv.core.source import CHUNK_BYTES, widen_pipe

STANDARD_STREAM = "-"
_DESCRIPTOR_PATH = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/[^/]+/fd/\d+")

FileIdentity = tuple[int, int]


def identities(paths: Iterable[str]) -> frozenset[FileIdentity]:
    """What tells these regular files from all others, under any of their names."""
    found = set()
    for path in paths:
        with suppress(OSError):
            status = os.stat(0 if path == STANDARD_STREAM else path)
            if stat.S_ISREG(status.st_mode):
                found.add((status.st_dev, status.st_ino))
    return frozenset(found)


def is_stream(path: str) -> bool:
    """Whether `path` is a pipe, a device or an open descriptor, which is written to and not replaced."""
    if path == STANDARD_STREAM or _DESCRIPTOR_PATH.fullmatch(path):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


class Outputs:
    """The files of one job. They all take their names when the `with` block succeeds, and else vanish."""

    def __init__(self, inputs: frozenset[FileIdentity] = frozenset()) -> None:
        self._inputs = inputs
        self._staged: list[tuple[Path, Path]] = []
        self._new_directories: list[Path] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if kind is None:
                for temporary, final in self._staged:
                    with accessing(str(final)):
                        temporary.replace(final)
                self._staged, self._new_directories = [], []
        finally:
            for temporary, _ in self._staged:
                with suppress(OSError):
                    temporary.unlink()
            for directory in reversed(self._new_directories):
                with suppress(OSError):
                    directory.rmdir()

    @contextmanager
    def create(self, path: str, *, binary: bool = True) -> Iterator[BinaryIO]:
        """A new seekable file, also open for reading, that will become `path`."""
        name = "standard output" if path == STANDARD_STREAM else path
        with accessing(name):
            if identities(["/dev/stdout" if path == STANDARD_STREAM else path]) & self._inputs:
                raise TensorconvError("is also an input, and inputs are never overwritten", name)
            with self._spooled(path, binary) if is_stream(path) else self._staged_file(path) as file:
                yield file

    @contextmanager
    def _spooled(self, path: str, binary: bool) -> Iterator[BinaryIO]:
        target = sys.stdout.fileno() if path == STANDARD_STREAM else path
        with open(target, "ab", closefd=path != STANDARD_STREAM) as stream, scratch_file() as file:
            if binary and stream.isatty():
                raise TensorconvError("binary output would go to a terminal; redirect it, or name a file")
            yield file
            file.seek(0)
            widen_pipe(stream)
            shutil.copyfileobj(file, stream, CHUNK_BYTES)

    @contextmanager
    def _staged_file(self, path: str) -> Iterator[BinaryIO]:
        final = Path(os.path.realpath(path))  # a symbolic link stays, and its target is replaced
        if final.is_dir() or path.endswith(os.sep):
            raise TensorconvError("is a directory; use -d to write into one", path)
        self._make_directory(final.parent)
        temporary = final.with_name(f".tensorconv-{os.urandom(8).hex()}.tmp")
        self._staged.append((temporary, final))
        with temporary.open("x+b") as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), final.stat().st_mode & 0o777)
            yield file

    def _make_directory(self, directory: Path) -> None:
        if not directory.exists():
            self._make_directory(directory.parent)
            directory.mkdir(exist_ok=True)
            self._new_directories.append(directory)
