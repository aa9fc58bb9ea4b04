"""Reading the many inputs of --stack and --concat.

Small files are read whole by worker processes, a run at a time, and come back as columns. A large one is opened
here, and its arrays stay unread until they are written. If some inputs show that others were mistaken for something
else, all are read once more.
"""

import os
import pickle
import stat
from collections import defaultdict
from collections.abc import Iterator, Set
from collections.abc import Sequence as Listed
from contextlib import closing
from typing import NamedTuple

import numpy as np

from tensorconv.core.errors import TensorconvError, blaming
from tensorconv.core.files.outputs import STANDARD_STREAM, is_stream
from tensorconv.core.limits import check_expansion
from tensorconv.core.running import progress
from tensorconv.core.running.parallel import using_threads
from tensorconv.core.running.scope import current_scope, job_scope
from tensorconv.core.running.system import cores
from tensorconv.core.thresholds import is_large
from tensorconv.core.tree import Node, Part, Record, Texts, compact, is_table, total_bytes
from tensorconv.core.tree.pickling import pickled
from tensorconv.core.wording import counted, listing
from tensorconv.ops.adapt.layouts import check_readable
from tensorconv.ops.inputs import Document, open_document, refuse_idle_options
from tensorconv.ops.jobs import MANY_FILES
from tensorconv.ops.losses import Losses
from tensorconv.ops.notes import Tally
from tensorconv.ops.options import Options, patterns, renamings
from tensorconv.ops.prepare import heading_for, picked, read_options, shaped
from tensorconv.ops.select import unknown_name
from tensorconv.ops.shape.columns_of_inputs import Survey
from tensorconv.ops.shape.headings import Heading
from tensorconv.ops.shape.stacking import Stacker
from tensorconv.registry import Format
from tensorconv.registry.presets import CONVERT, Preset

_LARGE_FILE_BYTES = 2**20
_RUN_FILES, _RUN_BYTES = 128, 2**23


class _Findings(NamedTuple):
    """What some of the inputs hold. It goes by their numbers among all."""

    parts: defaultdict[str, list[Part]]
    places: dict[str, tuple[int, int]]  # of each name: the first input that has it, and its place there
    notes: dict[int, tuple[list[str], list[str]]]  # and the reader's losses
    headings: dict[Heading, int]
    formats: dict[str, Format]
    sizes: dict[int, int]  # in bytes, unwrapped
    matched: set[str]
    losses: Losses
    too_large: list[int]
    survey: Survey
    guessed: set[tuple[str, bool]]  # each column whose type a reader has guessed, and whether it is text

    @classmethod
    def none(cls) -> "_Findings":
        return cls(defaultdict(list), {}, {}, {}, {}, {}, set(), Losses(), [], Survey(), set())

    def include(self, other: "_Findings") -> None:
        for name, parts in other.parts.items():
            self.parts[name] += parts
            self.places[name] = min(other.places[name], self.places.get(name, other.places[name]))
        for heading, number in other.headings.items():
            self.headings[heading] = min(number, self.headings.get(heading, number))
        self.notes.update(other.notes)
        self.formats.update(other.formats)
        self.sizes.update(other.sizes)
        self.matched.update(other.matched)
        self.losses.include(other.losses)
        self.too_large.extend(other.too_large)
        self.survey.include(other.survey)
        self.guessed.update(other.guessed)

    def mistaken_texts(self) -> frozenset[str]:
        """The columns that are text in one input, and in another happen to look like numbers."""
        return frozenset(name for name, is_text in self.guessed if is_text and (name, False) in self.guessed)


class _Reader(NamedTuple):
    paths: Listed[str]
    runs: list[list[int]]
    options: Options
    preset: Preset
    streams: dict[int, Document]  # which can be opened only once
    lists: Set[str] = frozenset()  # what an earlier reading has found to be mistaken
    texts: frozenset[str] = frozenset()

    def read_all(self) -> _Findings:
        found = _Findings.none()
        progress.begin("reading", len(self.runs) or None)
        for run in _results(self._replace(streams={})):
            found.include(pickle.loads(run))
            progress.advance(1)
        rest = set(range(len(self.paths))).difference(*self.runs).union(found.too_large)
        found.include(self.read(sorted(rest), np.inf))
        return found

    def read(self, numbers: Listed[int], most_bytes: float) -> _Findings:
        """Inputs are passed over, as too large, once their arrays take more than `most_bytes`."""
        found, wanted, scope = _Findings.none(), read_options(self.options), current_scope()
        wanted = wanted._replace(is_one_of_many=bool(self.runs), text_columns=self.texts)
        having: defaultdict[str, dict[int, Node]] = defaultdict(dict)
        for number in numbers:
            path = self.paths[number]
            document = self.streams.get(number) or open_document(
                path, self.options.get("from_"), self.preset, wanted, scope
            )
            if most_bytes == np.inf and is_stream(path):
                self.streams[number] = document
            with blaming(document.name):
                root = picked(document.root, self.options, found.losses, None, found.matched)
                check_readable(root)
                check_expansion(size := total_bytes(root), document.size, "its arrays")
                if size > most_bytes:
                    found.too_large.append(number)
                    continue
                most_bytes -= size
                if heading := heading_for(document.root, self.options):
                    found.headings.setdefault(heading, number)
                    root = heading.used_up_in(root)
                own = found.survey.items_of(root, self.options, found.losses, self.lists)
                for place, (name, item) in enumerate(own.items()):
                    having[name][number] = item
                    found.places.setdefault(name, (number, place))
            if document.notes or document.losses:
                found.notes[number] = document.notes, document.losses
            if document.format.has_rows:
                found.guessed.update(_kinds_of_columns(document.root))
            found.formats[document.format.name] = document.format
            found.sizes[number] = document.size
        for name, items in having.items():
            found.parts[name].append(Part(np.array(list(items)), compact(list(items.values()))))
        return found

    def read_run(self, number: int) -> bytes:
        with job_scope(), using_threads(1), progress.reporting_to(progress.Meter()):
            return pickled(self.read(self.runs[number], 2 * _RUN_BYTES))


def gathered(
    paths: Listed[str],
    labels: Listed[str],
    options: Options,
    losses: Losses,
    target: Format | None = None,
    preset: Preset = CONVERT,
) -> Document:
    """The inputs as one table, after all steps. `labels` are for the column `file`."""
    reader = _Reader(paths, _runs([_size(path) for path in paths]), options, preset, {})
    found = reader.read_all()
    lists, texts = found.survey.mistaken_lists(), found.mistaken_texts()
    if lists or texts:
        found = reader._replace(lists=lists, texts=texts).read_all()
    refuse_idle_options(read_options(options), list(found.formats.values()), paths[0])
    _refuse_unmatched(found, reader)
    headings = [heading for heading in found.headings if heading.source] or list(found.headings)
    if len(headings) > 1:
        first, other = (labels[number] for number in sorted(map(found.headings.__getitem__, headings))[:2])
        raise TensorconvError(
            f"'{headings[0].source}' holds other names in {other} than in {first}; "
            "convert each with -d and --columns, and then use --concat, which matches columns by name"
        )
    notes, lost = Tally(), Tally()
    for number, (own_notes, own_losses) in sorted(found.notes.items()):
        notes.add(paths[number], own_notes)
        lost.add(paths[number], own_losses)
    losses.include(found.losses)
    losses.of_readers += lost.notes()
    in_order = {name: found.parts[name] for name in sorted(found.parts, key=found.places.__getitem__)}
    fields = found.survey.fields(in_order, len(paths))
    heading = next(iter(headings), None)
    stacker = Stacker(options, losses, target, heading.width if heading else None)
    root = shaped(stacker.of_inputs(fields, labels), heading, options, losses, target)
    check_expansion(total_bytes(root), sum(found.sizes.values()), "the table")
    having = {
        number for parts in found.parts.values() for part in parts for number in part.numbers().tolist()
    }
    if options.get("concat") and (idle := [label for at, label in enumerate(labels) if at not in having]):
        notes.add("", [f"these inputs have none of the items, and give no rows: {listing(idle)}"])
    row, count = next(iter(found.formats.values())), counted(len(paths), "file")
    return Document(paths[0], row, count, 0, root, notes.notes(), lost.notes(), [], current_scope())


def _kinds_of_columns(root: Node) -> Iterator[tuple[str, bool]]:
    yield from ((name, False) for name in root.traits.column_names)
    if is_table(root):
        yield from ((name, isinstance(column, Texts)) for name, column in root.columns.items())


def _size(path: str) -> float:
    """What can be read only once counts as large. So does what is not there, to be refused in its turn."""
    try:
        return (
            np.inf
            if path == STANDARD_STREAM or not stat.S_ISREG((status := os.stat(path)).st_mode)
            else status.st_size
        )
    except OSError:
        return np.inf


def _runs(sizes: list[float]) -> list[list[int]]:
    small = [number for number, size in enumerate(sizes) if size < _LARGE_FILE_BYTES]
    runs, total = list[list[int]](), 0.0
    for number in small if is_large(len(small), MANY_FILES) else ():
        if not runs or len(runs[-1]) == _RUN_FILES or total > _RUN_BYTES:
            runs.append([])
            total = 0
        runs[-1].append(number)
        total += sizes[number]
    return runs


def _results(reader: _Reader) -> Iterator[bytes]:
    count = len(reader.runs)
    if (workers := min(reader.options.get("jobs") or cores(), count)) < 2:
        yield from map(reader.read_run, range(count))
        return
    from tensorconv.core.running.workers import Killed, map_in_workers

    with closing(map_in_workers(reader.read_run, count, workers)) as results:
        for result in results:
            if isinstance(result, Killed):
                raise TensorconvError("a worker was killed, perhaps for lack of memory; try -j 1")
            yield result


def _refuse_unmatched(found: _Findings, reader: _Reader) -> None:
    """Each pattern must act on some input. The first stands for all in the advice."""
    options = reader.options
    globs = {glob: glob for glob in patterns(options) if not options.get("signals")}
    for pattern, glob in (globs | {f"{old}={new}": old for old, new in renamings(options)}).items():
        if pattern not in found.matched:
            path = reader.paths[0]
            root = (
                Record({})
                if is_stream(path)
                else open_document(path, options.get("from_"), reader.preset).root
            )
            raise TensorconvError(f"in all the inputs, {unknown_name(glob, root).cause}")
