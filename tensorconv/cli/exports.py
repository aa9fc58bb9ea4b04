"""The commands that export a Torch7 network."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from tensorconv.cli import options as shared
from tensorconv.cli.messages import tell
from tensorconv.cli.progress_bar import showing_progress

_model = click.argument("model", type=shared.PATH)
_model_name = click.option(
    "--var", metavar="PATTERN", help="The model's dotted name, if the file holds several."
)
_one_output = shared.combined(
    _model,
    click.argument("second", metavar="[OUTPUT]", required=False, type=shared.PATH),
    shared.output,
    shared.input_shape,
    _model_name,
    shared.force,
    shared.quiet,
)


@click.command(
    epilog=shared.examples(
        "tensorconv export-ios samples/digits-net.t7 -o digits.t7ios --input-shape 1,16,16"
    )
)
@_one_output
def export_ios(**arguments: Any) -> None:
    """Export an nn model as torch2ios's .t7ios.

    The result computes what the model computes, or every layer in the way is named. Layers that the iOS engine
    is known to run wrongly are named too. --input-shape is needed if the model caches no shapes.
    """
    from tensorconv.ops import export

    _export(export.to_ios, "t7ios", **arguments)


@click.command(
    epilog=shared.examples(
        "tensorconv export-onnx samples/digits-net.t7 -o digits.onnx --input-shape 8,1,16,16"
    )
)
@_one_output
def export_onnx(**arguments: Any) -> None:
    """Export an nn or nngraph model as ONNX.

    The batch axis is dynamic, and so are height and width where the network allows it. Weights are float32 and
    keep their names. It needs the extra tensorconv[onnx].
    """
    from tensorconv.ops import export

    _export(export.to_onnx, "onnx", **arguments)


@click.command(epilog=shared.examples("tensorconv export-lush samples/digits-net.t7 -d layers --prefix net"))
@_model
@click.option(
    "-d", "--directory", required=True, type=click.Path(file_okay=False, readable=False), metavar="DIR",
    help="Write the files into DIR, replacing earlier ones.",
)  # fmt: skip
@click.option("--prefix", metavar="PREFIX", help="Start every file name so. The default is the model's stem.")
@click.option("--outputs", is_flag=True, help="Also write the output that each module has cached.")
@_model_name
@shared.quiet
def export_lush(
    model: str, directory: str, prefix: str | None, outputs: bool, var: str | None, quiet: bool
) -> None:
    """Export an nn model as lushexport's Lush files, a few for each layer.

    Names and bytes are lushexport's for the layers that it knew. Any other parameter or running statistic
    becomes PREFIX_CLASS_FIELD.mat.
    """
    from tensorconv.ops import export

    with showing_progress(quiet=quiet):
        notes = export.to_lush(model, directory, var, prefix, outputs)
    tell(notes, quiet=quiet)


def _export(
    export: Callable[[str, str, str | None, Sequence[int] | None], list[str]],
    kind: str,
    model: str,
    second: str | None,
    output: str | None,
    input_shape: Sequence[int] | None,
    var: str | None,
    force: bool,
    quiet: bool,
) -> None:
    from tensorconv.ops.jobs import implied_output

    if output and second:
        raise click.UsageError("name the output either with -o or as a second path")
    path = output or implied_output([model, second] if second else [model], f".{kind}", kind, force=force)
    with showing_progress(quiet=quiet):
        notes = export(model, path, var, input_shape)
    tell(notes, quiet=quiet, verbose=True)
