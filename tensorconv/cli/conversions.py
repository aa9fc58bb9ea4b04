"""`convert`, and its presets `lush2mat` and `mat2lush`."""

from typing import Any, cast

import click

from tensorconv.cli import options as shared
from tensorconv.cli.help import Command
from tensorconv.cli.messages import say, tell
from tensorconv.cli.progress_bar import showing_progress
from tensorconv.cli.start_up import defer_unused_parts_of_numpy
from tensorconv.core.errors import TensorconvError
from tensorconv.ops.options import Options, check
from tensorconv.registry import ALIASES
from tensorconv.registry.presets import CONVERT, LUSH2MAT, MAT2LUSH, Preset


@click.command(
    cls=Command,
    epilog=shared.examples(
        "tensorconv lush2mat samples/digits.lush -o digits.mat",
        "tensorconv lush2mat samples/digits.lush samples/labels-idx1-ubyte -o both.mat",
        "tensorconv lush2mat samples/filters.lush -o filters.mat --name W --mat-version 7.3 -z",
    ),
)
@shared.conversion(shared.mat_version)
def lush2mat(**arguments: Any) -> int:
    """Convert Lush, EBLearn, NORB and IDX matrices to MATLAB.

    Element (i, j, k) stays element (i, j, k). One matrix becomes the variable x. Several inputs with -o become
    variables named after the files. Without -o or -d, a second path is the output, or a.lush gives a.mat.
    """
    return _run(LUSH2MAT, **arguments)


@click.command(
    cls=Command,
    epilog=shared.examples(
        "tensorconv mat2lush samples/workspace.mat --var images -o images.lush",
        "tensorconv mat2lush samples/workspace.mat -d arrays --part pair",
        "tensorconv mat2lush samples/workspace.mat --var labels --squeeze --to idx -o labels-idx1-ubyte.gz",
    ),
)
@shared.conversion(shared.target_format(MAT2LUSH.writes))
def mat2lush(**arguments: Any) -> int:
    """Convert MATLAB and Octave arrays to Lush, EBLearn or IDX.

    These formats hold one array, so pick it with --var, or use -d for a file each (STEM.NAME.lush). A type that
    they lack is widened, and a value that would change is refused.
    """
    return _run(MAT2LUSH, **arguments)


@click.command(
    cls=Command,
    epilog=shared.examples(
        "tensorconv convert samples/workspace.mat -o workspace.npz",
        "tensorconv convert samples/digits-net.t7 --weights -o weights.safetensors --verify",
        "tensorconv convert samples/digits.lush --slice 0:4 --reshape=4,-1 --to text -o -",
        "tensorconv convert samples/runs --var Acceleration --concat -o runs.parquet",
        "tensorconv convert samples/nested.mat --var images --explode objects -o boxes.csv",
        "tensorconv convert samples/digits.lush samples/filters.lush -d arrays --to npy -u",
    ),
)
@shared.conversion(shared.target_format((*CONVERT.writes, *ALIASES)), shared.mat_version)
def convert(**arguments: Any) -> int:
    """Convert between any two formats, exactly.

    The input format comes from the content. The output format comes from --to, or else from the suffix, and a
    further .gz compresses. Several inputs with -o are merged into one file, or with --stack or --concat
    into one table. The options that shape and transform apply in the order in which they are listed here.
    """
    return _run(CONVERT, **arguments)


def _run(
    preset: Preset,
    inputs: tuple[str, ...],
    output: str | None,
    directory: str | None,
    force: bool,
    quiet: bool,
    verbose: bool,
    **given: Any,
) -> int:
    from tensorconv.ops import batch
    from tensorconv.ops.jobs import Destination, plan_jobs
    from tensorconv.ops.notes import Tally

    defer_unused_parts_of_numpy()
    options, notes = cast(Options, given), list[str]()
    check(options)
    jobs = plan_jobs(inputs, Destination(output, directory, force), options, preset, notes)
    tell(notes, quiet=quiet, verbose=verbose)
    failed, skipped, tally = 0, 0, Tally()
    try:
        with showing_progress(quiet=quiet):
            for job, result in zip(jobs, batch.run(jobs, options, preset), strict=True):
                if isinstance(result, TensorconvError):
                    say(result)
                    failed += 1
                    continue
                if verbose:
                    tell(
                        result.notes + [f"wrote {path}" for path in result.written], quiet=quiet, verbose=True
                    )
                else:
                    tally.add(job.inputs[0], result.notes)
                skipped += not result.written
    finally:  # What was written before an interruption has its losses too.
        tell(tally.notes(), quiet=quiet)
    if len(jobs) > 1 and (failed or verbose):
        say(f"{len(jobs) - failed - skipped:,} converted, {skipped:,} up to date, {failed:,} failed")
    return 2 if failed else 0
