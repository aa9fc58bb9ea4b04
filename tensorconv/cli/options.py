"""The options that several commands share, so that each is spelled and explained once."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from tensorconv.core.elements import ALIASES, ALL_TYPES
from tensorconv.ops.options import MAT_VERSIONS, PARTS
from tensorconv.registry import READABLE

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]

PATH = click.Path(allow_dash=True, readable=False)


def combined(*decorators: Decorator) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def examples(*lines: str) -> str:
    """An epilog. The manual pages show the same lines, and the tests run them."""
    return "Examples:\n\n\b\n" + "\n".join(f"  {line}" for line in lines)


def _integers(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    words = re.split(r"\s*[,xX]\s*|\s+", text.strip("()[], "))
    if not all(re.fullmatch(r"-?[0-9]{1,18}", word) for word in words):
        raise click.BadParameter(f"'{text}' is not a list of whole numbers, such as 1,28,28")
    return tuple(map(int, words))


def _each_integers(
    context: click.Context, parameter: click.Parameter, texts: Sequence[str]
) -> list[tuple[int, ...] | None]:
    return [_integers(context, parameter, text) for text in texts]


def _choice(names: Sequence[str]) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


output = click.option(
    "-o", "--output", type=PATH, metavar="FILE", help="Write FILE, replacing it. - is standard output."
)
force = click.option("-f", "--force", is_flag=True, help="Replace an output that -o or -d did not name.")
quiet = click.option("-q", "--quiet", is_flag=True, help="Print errors only.")
verbose = click.option("-v", "--verbose", is_flag=True, help="Name every output, and print every note.")
source_format = click.option(
    "--from",
    "from_",
    type=_choice(READABLE),
    metavar="FORMAT",
    help="Read as FORMAT, whatever the content suggests.",
)
var = click.option(
    "--var", multiple=True, metavar="PATTERN",
    help="Take only the items with this dotted name or glob. Can be repeated.",
)  # fmt: skip
weights = click.option(
    "--weights", is_flag=True, help="Take only a model's parameters and running statistics."
)
shaping: Decorator = combined(
    click.option(
        "--rename", multiple=True, metavar="OLD=NEW",
        help="Replace the leading steps of a name that match OLD. An empty NEW removes them. Can be repeated.",
    ),
    click.option("--stack", is_flag=True, help="Make one table, with a row for each input or each item of a list."),
    click.option("--concat", is_flag=True, help="Make one table of all the inputs' rows. Columns go by name."),
    click.option(
        "--explode", multiple=True, metavar="FIELD",
        help="Give a row for each element of this field, and repeat the others. A glob; can be repeated.",
    ),
    click.option("--columns", metavar="NAMES", help="Name a matrix's columns: a,b,c, or an item that holds texts."),
)  # fmt: skip
signals = click.option(
    "--signals", is_flag=True, help="Take only the time series and plotted curves, each as a table."
)
table = click.option(
    "--table",
    is_flag=True,
    help="Take a struct array, vectors of one length, or numbers under a heading as a table.",
)
text_input: Decorator = combined(
    click.option("--lines", metavar="A:B", help="Of text, read only lines A to B, from 1. Either end may be open."),
    click.option(
        "--heading", type=click.IntRange(min=0), metavar="N",
        help="Of text, the first N rows name the columns. 0 says that there is no heading.",
    ),
    click.option("--encoding", metavar="NAME", help="Read text in this encoding, such as cp1252, and not as UTF-8."),
)  # fmt: skip
input_shape = click.option(
    "--input-shape", multiple=True, metavar="SHAPE", callback=_each_integers,
    help="A network's input: as Torch7's forward() took it, or N,C,H,W or N,T,C or N,F for MATLAB. One for each.",
)  # fmt: skip
mat_version = click.option(
    "--mat-version", type=_choice(MAT_VERSIONS),
    help="6 is 5, and 7 is 5 with -z. The default is 5, or 7.3 once a variable reaches 2 GiB.",
)  # fmt: skip


def target_format(names: Sequence[str]) -> Decorator:
    return click.option(
        "--to", type=_choice(names), metavar="FORMAT", help=f"Write one of {', '.join(names)}."
    )


transforms: Decorator = combined(
    click.option("--slice", metavar="INDEX", help="Take a part, as in NumPy: 0:100,:,::2. Indices count from 0."),
    click.option("--permute", metavar="AXES", callback=_integers, help="Put the axes in this order: 0,2,1."),
    click.option("--reverse-axes", is_flag=True, help="Reverse the axes, as mattorch and lushio5 did."),
    click.option(
        "--reshape", metavar="SHAPE", callback=_integers, help="Reshape in row-major order; one size may be -1."
    ),
    click.option("--squeeze", is_flag=True, help="Drop the axes of length 1."),
    click.option("--part", type=_choice(PARTS), help="Of complex values. pair adds a last axis of 2."),
    click.option(
        "--rescale", metavar="LOW,HIGH",
        help="Map this range, or with auto the array's own, onto that of an integer --dtype: uint8 by default.",
    ),
    click.option(
        "--dtype", type=_choice((*ALL_TYPES, *ALIASES)), metavar="TYPE",
        help="Change the element type, such as to float32 or uint8. Floats may be rounded.",
    ),
    click.option("--lossy", is_flag=True, help="Let --dtype round and saturate values that do not fit."),
)  # fmt: skip


def conversion(*format_options: Decorator) -> Decorator:
    return combined(
        click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=PATH),
        output,
        click.option(
            "-d", "--directory", type=click.Path(file_okay=False, readable=False), metavar="DIR",
            help="Convert each input into DIR. An input directory is mirrored.",
        ),
        source_format,
        *format_options,
        click.option("-z", "--compress", is_flag=True, help="Compress inside the format, or else with gzip."),
        var,
        weights,
        signals,
        click.option("--tied-once", is_flag=True, help="Of an array that has several names, keep the first."),
        shaping,
        table,
        text_input,
        click.option("--join", is_flag=True, help="Merge the inputs' items side by side, not under the files' names."),
        click.option("--name", metavar="NAME", help="Store the result under this name."),
        transforms,
        click.option("--plain", is_flag=True, help="Write no objects, so that Octave and SciPy can load the file."),
        click.option("--verbatim", is_flag=True, help="In CSV, put no apostrophe before text like a formula."),
        click.option("--strict", is_flag=True, help="Refuse to lose anything: items, shapes, classes, attributes."),
        click.option("--verify", is_flag=True, help="Read each output back and compare it before it takes its name."),
        click.option("-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Use N cores. The default is all."),
        click.option("-u", "--update", is_flag=True, help="Skip outputs that are not older than their inputs."),
        force,
        quiet,
        verbose,
    )  # fmt: skip
