"""The Python API, which runs the same code as the commands. The options are those of `tensorconv convert`."""

import os
import warnings
from collections.abc import Iterable
from typing import Any, TypeAlias, Unpack

from tensorconv.core.errors import TensorconvError, TensorconvWarning, blaming
from tensorconv.core.limits import check_memory
from tensorconv.core.running.parallel import using_threads
from tensorconv.core.running.scope import job_scope
from tensorconv.core.tree import total_bytes
from tensorconv.ops import batch, python_values
from tensorconv.ops import convert as conversion
from tensorconv.ops.inputs import open_document, refuse_idle_options
from tensorconv.ops.jobs import Destination, labelled_inputs, plan_jobs
from tensorconv.ops.losses import Losses
from tensorconv.ops.options import Options, check
from tensorconv.ops.prepare import chosen, heading_for, prepared, read_options
from tensorconv.ops.select import only_match
from tensorconv.ops.targets import choose_target
from tensorconv.registry.presets import CONVERT

StrPath: TypeAlias = str | os.PathLike[str]


def load(path: StrPath | Iterable[StrPath], item: str | None = None, **options: Unpack[Options]) -> Any:
    """Read a file of any format, or only the `item` of that dotted name. `stack` and `concat` take many files.

    An array is a C-contiguous NumPy array, and a sparse matrix a SciPy one. Named items come as a dict,
    numbered ones as a list, and text as a str. A file that stores no name gives its array itself.
    """
    check(options, "load")
    losses, notes = Losses("Python"), list[str]()
    paths, labels = labelled_inputs(_paths(path), options, CONVERT, notes)
    if len(paths) > 1 and not labels:
        raise TypeError("several files are loaded with stack=True or concat=True")
    if labels and item and options.get("var"):
        raise TensorconvError("of several files, give either an item or var, not both")
    with (
        job_scope(),
        blaming(paths[0] if len(paths) == 1 else "the inputs"),
        using_threads(options.get("jobs")),
    ):
        wanted = options | ({"var": item} if item else {})
        if labels:
            from tensorconv.ops.gathering import gathered

            document = gathered(paths, labels, wanted, losses)
            root = document.root
        else:
            document = open_document(paths[0], options.get("from_"), options=read_options(wanted))
            refuse_idle_options(read_options(options), [document.format], document.name)
            if item is not None:
                heading = heading_for(document.root, options)
                options = options | {"columns": heading.names if heading else None}
                document = document._replace(root=only_match(document.root, item)[1])
            root = prepared(document, options, losses)
        check_memory(total_bytes(root), "its arrays")
        values = python_values.from_tree(root, losses)
        if options.get("strict"):
            losses.refuse_any("pick other items with var")
    _warn(
        notes + document.notes + losses.of_readers + [f"{document.name}: {line}" for line in losses.lines()]
    )
    return values


def save(path: StrPath, data: Any, **options: Unpack[Options]) -> None:
    """Write an array, or dicts and lists of arrays, sparse matrices, strings and numbers.

    The format comes from `to`, or else from the suffix. The file appears whole or not at all.
    """
    check(options, "save")
    output = os.fspath(path)
    with job_scope(), blaming(output), using_threads(options.get("jobs")):
        target, losses = choose_target(output, options, CONVERT), Losses()
        root = chosen(python_values.to_tree(data), options, losses, target.format)
        outcome = conversion.save(root, output, target, options, losses)
    _warn(outcome.notes)


def convert(
    inputs: StrPath | Iterable[StrPath],
    output: StrPath | None = None,
    *,
    directory: StrPath | None = None,
    **options: Unpack[Options],
) -> list[str]:
    """Convert files into one `output`, or each into `directory`. Returns the paths that were written.

    If a file of several fails, the others are still converted, and then the first error is raised.
    """
    check(options)
    if (output is None) == (directory is None):
        raise TypeError("give either an output or a directory")
    destination = Destination(
        None if output is None else os.fspath(output), None if directory is None else os.fspath(directory)
    )
    notes: list[str] = []
    jobs = plan_jobs(_paths(inputs), destination, options, CONVERT, notes)
    results = list(batch.run(jobs, options, CONVERT))
    outcomes = [result for result in results if not isinstance(result, TensorconvError)]
    _warn(notes + [note for outcome in outcomes for note in outcome.notes])
    for result in results:
        if isinstance(result, TensorconvError):
            raise result
    return [path for outcome in outcomes for path in outcome.written]


def _paths(inputs: StrPath | Iterable[StrPath]) -> list[str]:
    paths = [os.fspath(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    if not paths:
        raise TensorconvError("there is no input")
    return paths


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, TensorconvWarning, stacklevel=3)
