"""One conversion: read, select, transform, adapt, write, verify."""

import os
from typing import BinaryIO, NamedTuple

from tensorconv import registry
from tensorconv.core import compression, progress
from tensorconv.core.errors import LossError, blaming, listing
from tensorconv.core.outputs import FileIdentity, Outputs, identities, is_stream
from tensorconv.core.scope import job_scope
from tensorconv.core.scratch import accessing_scratch, scratch_file
from tensorconv.core.source import FileSource
from tensorconv.core.tree import Node, total_bytes, variables
from tensorconv.formats import WriteOptions
from tensorconv.ops.adapt import TooLargeError, adapt
from tensorconv.ops.inputs import display_name, open_document, read_document
from tensorconv.ops.jobs import Job
from tensorconv.ops.naming import file_names, renamings
from tensorconv.ops.options import Options
from tensorconv.ops.prepare import merged, prepared
from tensorconv.ops.presets import Preset
from tensorconv.ops.targets import Target, split_name
from tensorconv.registry.holds import Layout


class Outcome(NamedTuple):
    written: list[str]
    notes: list[str]


class _Output(NamedTuple):
    path: str
    root: Node
    target: Target


@job_scope()
def convert(job: Job, options: Options, preset: Preset, protected: frozenset[FileIdentity]) -> Outcome:
    update = options.get("update")
    if update and _up_to_date([job.output], job.inputs):
        return Outcome([], [])
    outputs, notes = _read_and_plan(job, options, preset)
    if update and _up_to_date([output.path for output in outputs], job.inputs):
        return Outcome([], [])
    _write_all(outputs, _subject(job), options, protected)
    return Outcome([output.path for output in outputs], notes)


@job_scope()
def save(root: Node, path: str, target: Target, options: Options) -> Outcome:
    """Write a tree that comes from no file."""
    with blaming(path):
        outputs, notes = _plan(root, Job((), path, target), options)
    _write_all(outputs, path, options, frozenset())
    return Outcome([path], [f"{path}: {note}" for note in notes])


@job_scope()
def output_paths(job: Job, options: Options, preset: Preset) -> list[str]:
    return [output.path for output in _read_and_plan(job, options, preset)[0]]


def _subject(job: Job) -> str:
    """The file that a message about the job as a whole names."""
    return display_name(job.inputs[0]) if len(job.inputs) == 1 else job.output


def _up_to_date(outputs: list[str], inputs: tuple[str, ...]) -> bool:
    if any(map(is_stream, (*inputs, *outputs))) or not all(map(os.path.isfile, (*inputs, *outputs))):
        return False
    newest = max(os.stat(path).st_mtime_ns for path in inputs)
    return not identities(outputs) & identities(inputs) and all(
        os.stat(path).st_mtime_ns >= newest for path in outputs
    )


def _read_and_plan(job: Job, options: Options, preset: Preset) -> tuple[list[_Output], list[str]]:
    documents = [open_document(path, options.get("from_"), preset) for path in job.inputs]
    notes: list[str] = []
    with blaming(_subject(job)):
        stems = [split_name(path)[0] for path in job.inputs]
        root = (
            prepared(documents[0], options)
            if len(documents) == 1
            else merged(stems, documents, options, notes)
        )
        outputs, plan_notes = _plan(root, job, options)
    read_notes = [note for document in documents for note in document.notes]
    return outputs, read_notes + [f"{_subject(job)}: {note}" for note in notes + plan_notes]


def _plan(root: Node, job: Job, options: Options) -> tuple[list[_Output], list[str]]:
    target = job.target
    try:
        plan = adapt(root, target.format)
    except TooLargeError:
        if not target.may_upgrade:
            raise
        target = target._replace(format=registry.named("mat", "7.3"))
        plan = adapt(root, target.format)
    notes = plan.changes
    if plan.left_out:
        loss = f"{target.format.title} cannot hold {listing(plan.left_out, 10)}"
        if options.get("strict"):
            raise LossError(f"{loss}; leave them out with --var, or drop --strict")
        notes = [f"left out, since {loss}", *notes]

    assert target.format.holds
    if target.format.holds.layout is not Layout.ONE:
        return [_Output(job.output, plan.root, target)], notes
    arrays = variables(plan.root)
    if len(arrays) == 1:
        return [_Output(job.output, next(iter(arrays.values())), target)], notes
    if not job.may_split:
        raise LossError(
            f"there are {len(arrays):,} arrays ({listing(arrays)}), and {target.format.title} holds one; "
            "pick it with --var, or use -d for a file each"
        )
    stem = job.output.removesuffix(target.ending)
    parts = file_names(list(arrays), len(os.fsencode(os.path.basename(job.output))))
    notes += renamings(zip(arrays, parts, strict=True))
    paths = [f"{stem}.{part}{target.ending}" for part in parts]
    return [_Output(path, array, target) for path, array in zip(paths, arrays.values(), strict=True)], notes


def _write_all(
    outputs: list[_Output], subject: str, options: Options, protected: frozenset[FileIdentity]
) -> None:
    with blaming(subject), Outputs(protected) as staging:
        for path, root, target in outputs:
            with staging.create(path, binary=bool(target.wrapper) or not target.format.is_text) as file:
                _write(root, target, file)
                if options.get("verify"):
                    _verify(root, target, file, path)


def _write(root: Node, target: Target, file: BinaryIO) -> None:
    progress.begin("writing", total_bytes(root))
    write, settings = target.format.writer(), WriteOptions(target.compress, target.suffix)
    if not target.wrapper:
        write(root, file, settings)
        return
    with accessing_scratch():
        plain = scratch_file()
        write(root, plain, settings)
        plain.flush()
    with plain:
        compression.wrap(FileSource(plain, "a scratch file"), target.wrapper, file)


def _verify(root: Node, target: Target, file: BinaryIO, path: str) -> None:
    from tensorconv.ops.compare import Criteria, Side, differences

    file.flush()
    written = read_document(FileSource(open(os.dup(file.fileno()), "rb"), path), target.format.name)  # noqa: SIM115
    progress.begin("verifying", total_bytes(root))
    criteria = Criteria(any_type=target.format.is_text)  # Text stores no types.
    if found := list(differences(Side("the input", root), Side("the output", written.root), criteria)):
        raise LossError(f"the output did not read back the same, and was discarded: {found[0]}")
