"""Opening an input: from a path or a pipe, unwrapped, identified by its content, and read as a tree."""

import os
import stat
import sys
from functools import partial
from typing import NamedTuple

from tensorconv import registry
from tensorconv.core.errors import TensorconvError, blaming
from tensorconv.core.files import compression
from tensorconv.core.files.encoding import as_utf8, encoding_of
from tensorconv.core.files.input_file import InputFile
from tensorconv.core.files.outputs import STANDARD_STREAM
from tensorconv.core.files.scratch import collect
from tensorconv.core.files.source import CHUNK_BYTES, Source
from tensorconv.core.running import progress, system
from tensorconv.core.running.scope import Scope, current_scope
from tensorconv.core.tree import Node
from tensorconv.formats import ReadOptions
from tensorconv.registry import HEAD_BYTES
from tensorconv.registry.presets import CONVERT, Preset
from tensorconv.registry.row import Evidence, Probe

_EVERYTHING = ReadOptions()
_SMALL_BYTES = 2**14
_MAX_WRAPPERS = 2  # A download can compress a compressed file once more.


class Document(NamedTuple):
    name: str
    format: registry.Format
    variant: str
    size: int  # after unwrapping
    root: Node
    notes: list[str]
    losses: list[str]  # all that the reader lost
    skipped: list[str]  # of those, what it did not read at all
    scope: Scope  # its handles and its cache


def display_name(path: str) -> str:
    return "standard input" if path == STANDARD_STREAM else path


def open_document(
    path: str,
    demanded: str | None = None,
    preset: Preset = CONVERT,
    options: ReadOptions = _EVERYTHING,
    scope: Scope | None = None,
) -> Document:
    """It stays open until the job ends. The documents of a merge share a `scope`, and so one limit on memory."""
    scope = scope or current_scope().cleanups.enter_context(Scope())
    with blaming(display_name(path)), scope.current():
        return read_document(_open_source(path), demanded, preset, options)


def read_document(
    source: Source, demanded: str | None = None, preset: Preset = CONVERT, options: ReadOptions = _EVERYTHING
) -> Document:
    wrappers: list[str] = []
    stored_size = source.size
    while len(wrappers) < _MAX_WRAPPERS and (wrapper := compression.wrapper_of(source)):
        source = compression.unwrap(source, wrapper, stored_size)
        wrappers.append(wrapper)
    encoding = encoding_of(source.peek(0, 4), options.encoding)
    if encoding != "utf-8" and not registry.is_binary(_probe(source), demanded):
        source = as_utf8(source, encoding)
        wrappers.append(encoding)
    found = registry.detect(_probe(source), demanded)
    if not demanded and found.evidence is not Evidence.GUESS:
        preset.check_input(found)
    progress.begin("reading", None)
    contents = found.reader()(source, options)
    if not demanded:  # Any text looks like a table until it has been read.
        preset.check_input(found)
    variant = ", ".join(filter(None, (contents.variant, *wrappers)))
    notes, skipped, changes = (
        [f"{source.name}: {note}" for note in dict.fromkeys(own)]
        for own in (contents.notes, contents.losses, contents.changes)
    )
    return Document(
        source.name,
        found,
        variant,
        source.size,
        contents.root,
        notes,
        skipped + changes,
        skipped,
        current_scope(),
    )


def refuse_idle_options(options: ReadOptions, rows: list[registry.Format], file: str) -> None:
    """An option for reading text must act on the format of one of the inputs."""
    for key in ("lines", "heading", "encoding"):
        takers = (row.is_text if key == "encoding" else row.has_rows for row in rows)
        if getattr(options, key) is not None and not any(takers):
            raise TensorconvError(f"--{key} does not apply to {rows[0].title}", file)


def _probe(source: Source) -> Probe:
    return Probe(source.peek(0, HEAD_BYTES), source.size, source.peek, source.name)


def _open_source(path: str) -> Source:
    name = display_name(path)
    if os.path.isdir(path):
        kind = registry.foreign_folder(path)
        raise TensorconvError(kind or "is a directory; convert it with -d, or use --stack or --concat")
    given = sys.stdin.fileno() if path == STANDARD_STREAM else path
    with open(given, "rb", closefd=path != STANDARD_STREAM) as file:
        if stat.S_ISREG((status := os.fstat(file.fileno())).st_mode) and file.tell() == 0:
            # One that is read at once need not be opened again, nor watched for changes.
            is_small = status.st_size <= _SMALL_BYTES and not system.is_locked(file.fileno())
            return collect([file.read()], name) if is_small else InputFile(given, name)
        if system.is_terminal(file):
            raise TensorconvError("is a terminal; name a file or pipe one in")
        system.widen_pipe(file)
        return collect(iter(partial(file.read, CHUNK_BYTES), b""), name)
