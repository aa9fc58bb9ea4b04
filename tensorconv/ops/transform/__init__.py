"""The lazy transforms, applied to every chosen array in this order:

--slice, --permute, --reverse-axes, --reshape, --squeeze, --part, --rescale, --dtype
"""

from collections.abc import Iterator
from contextlib import suppress

from tensorconv.core.errors import TensorconvError
from tensorconv.core.tree import Node
from tensorconv.ops.losses import Losses
from tensorconv.ops.options import Options
from tensorconv.ops.tabulate import tabulated
from tensorconv.ops.transform.axes import Permute, Reshape, ReverseAxes, Slice, Squeeze
from tensorconv.ops.transform.step import Step
from tensorconv.ops.transform.values import Cast, Rescale, TakePart
from tensorconv.ops.transform.walk import Walk


def transform(root: Node, options: Options, losses: Losses, *, into_table: bool) -> Node:
    """`into_table` says that all of it goes into one file of a format that holds a table."""
    steps = list(_steps(options))
    for step in steps:
        if isinstance(step, Rescale) and step.finder:
            Walk(step.finder, root, Losses(), into_table=into_table).result()
        walk = Walk(step, root, losses, into_table=into_table, is_alone=len(steps) == 1)
        result = walk.result()
        if not (walk.has_acted or isinstance(step, Squeeze)):
            what = "array" if step.moves_axes else "array of numbers"
            raise TensorconvError(f"{step.option} finds no {what}; {_way_on(step, root)}")
        root = result
    return root


def _steps(options: Options) -> Iterator[Step]:
    if spelled := options.get("slice"):
        yield Slice(spelled)
    if axes := options.get("permute"):
        yield Permute(axes)
    if options.get("reverse_axes"):
        yield ReverseAxes()
    if shape := options.get("reshape"):
        yield Reshape(shape)
    if options.get("squeeze"):
        yield Squeeze()
    if part := options.get("part"):
        yield TakePart(part, lossy=options.get("lossy", False))
    if bounds := options.get("rescale"):
        yield Rescale(bounds, options.get("dtype") or "uint8")
    elif dtype := options.get("dtype"):
        yield Cast(dtype, lossy=options.get("lossy", False))


def _way_on(step: Step, root: Node) -> str:
    with suppress(TensorconvError):
        (walk := Walk(step, tabulated(root, Losses()), Losses())).result()
        if walk.has_acted:
            return "add --table to take the records as a table"
    return f"pick one with --var, or drop {step.option}"
