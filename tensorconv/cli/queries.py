"""The commands that only look: `inspect`, `diff` and `formats`."""

import sys
from collections.abc import Sequence
from typing import Any, cast

import click

from tensorconv.cli import options as shared
from tensorconv.cli.help import Command
from tensorconv.cli.messages import print_lines, say, tell
from tensorconv.cli.progress_bar import showing_progress
from tensorconv.cli.tables import print_table
from tensorconv.core.errors import TensorconvError
from tensorconv.ops.options import Options, check
from tensorconv.registry import FORMATS

_SCREEN_LINES = 60


@click.command(
    cls=Command,
    epilog=shared.examples(
        "tensorconv inspect samples/workspace.mat --stats",
        "tensorconv inspect samples/digits.lush --slice 0:8 --show",
        "tensorconv inspect samples/digits-net.t7 --input-shape 1,16,16",
        "tensorconv inspect samples/filters.lush --json --hash",
        "tensorconv inspect samples --var labels",
    ),
)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=shared.PATH)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each file.")
@click.option(
    "--hash", "hashes", is_flag=True, help="Add the SHA-256 of the values, which is the same in every format."
)
@click.option(
    "--stats", is_flag=True, help="Add min, max, mean, deviation, norm, NaN and Inf counts and a histogram."
)
@click.option("--show", is_flag=True, help="Print small arrays as numbers, and draw the others.")
@click.option(
    "-a",
    "--all",
    "everything",
    is_flag=True,
    help="List every item of a model, a struct array, a long list or a well-known object.",
)
@click.option(
    "--depth", type=click.IntRange(min=1), metavar="N", help="List N levels. A terminal gets as many as fit."
)
@shared.input_shape
@shared.source_format
@shared.var
@shared.weights
@shared.signals
@shared.shaping
@shared.table
@shared.text_input
@shared.transforms
@shared.quiet
def inspect(
    inputs: tuple[str, ...],
    as_json: bool,
    hashes: bool,
    stats: bool,
    show: bool,
    everything: bool,
    depth: int | None,
    input_shape: Sequence[tuple[int, ...]],
    quiet: bool,
    **given: Any,
) -> int:
    """Say what files hold: names, shapes, types, layers.

    Values are read only for --hash, --stats and --show. The transforms work as in convert, so this shows what a
    conversion would write. A directory is walked. Among several files, --var passes over those without the item.
    """
    import shutil

    from tensorconv.cli import json_reports, reports
    from tensorconv.ops import describe

    width = shutil.get_terminal_size().columns - 2 if show and not as_json else None
    room = _SCREEN_LINES if sys.stdout.isatty() and not as_json else None
    details = describe.Details(
        hashes, stats, width, input_shape, everything or as_json, depth, room, for_people=not as_json
    )
    status, notes, is_first, has_model = 0, list[str](), True, False
    check(options := cast(Options, given))
    found = describe.reports(inputs, details, options, notes)
    while True:
        with showing_progress(quiet=quiet):
            if (report := next(found, None)) is None:
                break
        if isinstance(report, TensorconvError):
            say(report)
            status = 2
            continue
        tell(report.notes, quiet=quiet)
        if as_json:
            print(json_reports.as_json(report))
        else:
            print_lines([] if is_first else [""])
            reports.print_report(report)
        is_first, has_model = False, has_model or bool(report.models)
        sys.stdout.flush()
        for damage in report.damage:
            say(damage)
            status = 2
    tell(notes, quiet=quiet)
    if input_shape and not (has_model or status):
        raise TensorconvError("--input-shape finds no network; drop it, or use --reshape for an array")
    return status


@click.command(
    cls=Command,
    epilog=shared.examples(
        "tensorconv diff samples/digits.lush samples/digits.lush",
        "tensorconv convert samples/filters.lush --dtype float16 -o half.npy",
        "tensorconv diff samples/filters.lush half.npy --any-type --atol 1e-3",
    ),
)
@click.argument("first", metavar="A", type=shared.PATH)
@click.argument("second", metavar="B", type=shared.PATH)
@click.option(
    "--rtol", type=click.FloatRange(min=0), default=0.0, metavar="R", help="Allow an error of R times |b|."
)
@click.option(
    "--atol", type=click.FloatRange(min=0), default=0.0, metavar="A", help="Allow a further error of A."
)
@click.option("--any-type", is_flag=True, help="Let element types differ.")
@click.option(
    "--arrays", is_flag=True, help="Compare the arrays alone, without text, containers and classes."
)
@shared.var
@shared.weights
@shared.table
@shared.text_input
@shared.quiet
def diff(
    first: str, second: str, rtol: float, atol: float, any_type: bool, arrays: bool, quiet: bool, **given: Any
) -> int:
    """Compare two files of any formats.

    It compares names, values and text, and the types, shapes, classes and attributes that both formats can hold.
    NaN equals NaN. Lone arrays are compared whatever their names. Indices count from 0. The exit status is 0 only
    if everything in both files is matched, and 1 otherwise.
    """
    from tensorconv.ops import diff as comparison
    from tensorconv.ops.compare import Criteria

    with showing_progress(quiet=quiet):
        found = comparison.diff(first, second, Criteria(rtol, atol, any_type, arrays), cast(Options, given))
    print_lines(() if quiet else found)
    return 1 if found else 0


@click.command(cls=Command, epilog=shared.examples("tensorconv formats"))
def formats() -> None:
    """List the formats, with their suffixes and what they hold."""
    rows = [
        (
            row.name,
            row.title,
            " ".join(row.suffixes),
            f"read, write {row.holds.layout.value}" if row.holds else "read",
        )
        for row in sorted(FORMATS, key=lambda row: (row.name, row.version))
    ]
    print_table(("name", "format", "suffixes", "support"), rows)
