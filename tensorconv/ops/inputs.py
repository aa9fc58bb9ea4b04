"""Opening an input: from a path or a pipe, unwrapped, identified by its content, and read as a tree."""

import os
import stat
import sys
from functools import partial
from typing import NamedTuple

from tensorconv import registry
from tensorconv.core import compression, progress
from tensorconv.core.errors import TensorconvError, blaming
from tensorconv.core.outputs import STANDARD_STREAM
from tensorconv.core.scratch import collect
from tensorconv.core.source import CHUNK_BYTES, FileSource, MemorySource, Source, widen_pipe
from tensorconv.core.tree import Node
from tensorconv.ops.presets import CONVERT, Preset
from tensorconv.registry.sniffers import HEAD_BYTES

_SMALL_BYTES = 2**16
_MAX_WRAPPERS = 2  # A download can compress a compressed file once more.


class Document(NamedTuple):
    name: str
    format: registry.Format
    variant: str
    size: int  # after unwrapping
    root: Node
    notes: list[str]


def display_name(path: str) -> str:
    return "standard input" if path == STANDARD_STREAM else path


def open_document(path: str, demanded: str | None = None, preset: Preset = CONVERT) -> Document:
    with blaming(display_name(path)):
        return read_document(_open_source(path), demanded, preset)


def read_document(source: Source, demanded: str | None = None, preset: Preset = CONVERT) -> Document:
    wrappers: list[str] = []
    stored_size = source.size
    while len(wrappers) < _MAX_WRAPPERS and (wrapper := compression.wrapper_of(source)):
        source = compression.unwrap(source, wrapper, stored_size)
        wrappers.append(wrapper)
    found = registry.detect(source.peek(0, HEAD_BYTES), demanded)
    if not demanded and found.name != "text":
        preset.check_input(found)
    progress.begin("reading", None)
    contents = found.reader()(source)
    if not demanded:  # Any text looks like a table until it has been read.
        preset.check_input(found)
    variant = ", ".join(filter(None, (contents.variant, *wrappers)))
    notes = [f"{source.name}: {note}" for note in contents.notes]
    return Document(source.name, found, variant, source.size, contents.root, notes)


def _open_source(path: str) -> Source:
    name = display_name(path)
    if os.path.isdir(path):
        raise TensorconvError("is a directory; convert it with -d, or name the files in it")
    is_standard = path == STANDARD_STREAM
    file = open(sys.stdin.fileno() if is_standard else path, "rb", closefd=not is_standard)  # noqa: SIM115
    if stat.S_ISREG(os.fstat(file.fileno()).st_mode) and file.tell() == 0:
        source = FileSource(file, name)
        # A merge has all its inputs open at once, and thousands of small ones would use up the descriptors.
        return source if source.size > _SMALL_BYTES else MemorySource(source.read(0, source.size), name)
    with file:
        if file.isatty():
            raise TensorconvError("is a terminal; name a file or pipe one in")
        widen_pipe(file)
        return collect(iter(partial(file.read, CHUNK_BYTES), b""), name)
