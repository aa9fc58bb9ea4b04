"""Saying what a file holds. Only single values and the first of a column are read, unless more is asked for."""

import math
import os
from collections.abc import Iterator
from collections.abc import Sequence as Listed
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tensorconv import registry
from tensorconv.core.errors import TensorconvError, UnknownNameError, blaming
from tensorconv.core.running import progress
from tensorconv.core.running.scope import job_scope
from tensorconv.core.tensors.copy import byte_blocks
from tensorconv.core.tensors.rows import masked
from tensorconv.core.tensors.sparse import Sparse
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import (
    Dense,
    Node,
    Scalar,
    Text,
    Texts,
    Unreadable,
    as_numbers,
    joined,
    stored_nodes,
    total_bytes,
    walk,
)
from tensorconv.core.wording import listing
from tensorconv.nn.models import find_models, network_of
from tensorconv.ops.inputs import Document, open_document, refuse_idle_options
from tensorconv.ops.jobs import inputs_in, labelled_inputs
from tensorconv.ops.listing import Line, first_values, fitted, kind_inside, lines_of
from tensorconv.ops.losses import Losses
from tensorconv.ops.options import Options, patterns
from tensorconv.ops.prepare import prepared, read_options
from tensorconv.ops.preview import Picture, preview
from tensorconv.ops.statistics import Statistics, statistics
from tensorconv.registry.presets import CONVERT

if TYPE_CHECKING:
    from tensorconv.nn.summary import LayerSummary

_INSPECT = CONVERT._replace(command="inspect")


class Details(NamedTuple):
    hash: bool = False
    stats: bool = False
    preview_width: int | None = None
    input_shapes: Listed[tuple[int, ...]] = ()
    every_item: bool = False
    depth: int | None = None
    room: int | None = None  # in lines, on a screen
    for_people: bool = True  # who get the first values of a column; a program gets all of an array of strings


@dataclass(slots=True)
class Item:
    name: str
    node: Node  # for its kind, shape and traits; its file is closed
    values: list[object] = field(default_factory=list)  # all of them, or the first
    remark: str = ""
    kind_inside: str = ""  # of the items of a list that is summed up, if they have one
    sha256: str | None = None
    stats: Statistics | None = None
    preview: str | Picture | None = None


class Report(NamedTuple):
    file: str
    format: str
    variant: str
    items: list[Item]
    models: "list[LayerSummary]"
    notes: list[str]
    arrays: int
    nbytes: int
    unlisted: int  # items
    damage: list[str]


def reports(
    paths: Listed[str], details: Details, options: Options, notes: list[str]
) -> Iterator[Report | TensorconvError]:
    """Of the files, and of those in the directories. Among several, --var passes over those that lack its items."""
    files, labels = map(list, labelled_inputs(paths, options, _INSPECT, notes))
    if labels:
        from tensorconv.ops.gathering import gathered

        with job_scope():
            document = gathered(files, labels, options, Losses())
            report = _report(listing(paths, 2), document, document.root, details, options)
        yield report
        return
    files = []
    for path in paths:
        try:
            is_folder = os.path.isdir(path) and not registry.foreign_folder(path)
            files += inputs_in(path, _INSPECT, notes) if is_folder else [path]
        except TensorconvError as error:
            yield error
    searches, passed_over = len(files) > 1 or files != list(paths), 0
    for path in files:
        try:
            yield describe(path, details, options, searches=searches)
        except TensorconvError as error:
            if searches and isinstance(error, UnknownNameError) and error.pattern in patterns(options):
                passed_over += 1
            else:
                yield error
    if files and passed_over == len(files):
        yield TensorconvError(f"no file has an item named {' or '.join(map(repr, patterns(options)))}")


@job_scope()
def describe(path: str, details: Details, options: Options, *, searches: bool = False) -> Report:
    """If it `searches`, the file need have only one of the items that --var names."""
    reads_values = details.hash or details.stats
    wanted = read_options(options)._replace(reads_values=reads_values)
    document = open_document(path, options.get("from_"), options=wanted)
    refuse_idle_options(wanted, [document.format], document.name)
    root = _prepared(document, options, reads_values=reads_values, searches=searches)
    return _report(path, document, root, details, options)


def _report(path: str, document: Document, root: Node, details: Details, options: Options) -> Report:
    progress.begin("reading", total_bytes(root) * (details.hash + 2 * details.stats) or None)
    with blaming(document.name):
        found = [] if options.get("weights") else find_models(root if patterns(options) else document.root)
        models = [network_of(name, model, details.input_shapes).summary() for name, model in found]
        summary = lines_of(root, every_item=False, room=details.room) if details.for_people else []
        lines, unlisted = _listed(root, summary, models, details, patterns(options))
        items = [_item(line, details) for line in lines]
        damaged = walk(root) if any(map(_is_damaged, stored_nodes(root))) else ()
        damage = [
            f"{document.name}: '{name}': {node.cause}"
            for name, node in damaged
            if isinstance(node, Unreadable) and node.is_damage
        ]
    return Report(
        path,
        document.format.name,
        document.variant,
        items,
        models,
        document.notes + document.losses,
        sum(isinstance(line.node, Dense | Sparse) for line in summary),
        sum(line.nbytes for line in summary),
        unlisted,
        damage,
    )


def _prepared(document: Document, options: Options, *, reads_values: bool, searches: bool) -> Node:
    try:
        return prepared(document, options, Losses(), reads_values=reads_values)
    except UnknownNameError as error:
        others = [glob for glob in patterns(options) if glob != error.pattern]
        if not (searches and 0 < len(others) < len(patterns(options))):
            raise
    return _prepared(document, options | {"var": others}, reads_values=reads_values, searches=True)


def _listed(
    root: Node, summary: list[Line], models: "list[LayerSummary]", details: Details, globs: Listed[str]
) -> tuple[list[Line], int]:
    """The lines to show, and how many items have none. What --var names is the first level."""
    first = max((glob.count(".") + 1 for glob in globs), default=0)
    depth = math.inf if details.depth is None else max(first - 1, 0) + details.depth
    shown = every = lines_of(root, every_item=True, depth=depth) if details.every_item else summary
    if models and not (details.every_item or globs):  # A model's tree sums up its settings and caches.
        shown = list(_with_parameters_only(shown, root, models))
    shown = [line for line in shown if line.depth <= depth]
    if details.room and not details.every_item and details.depth is None:
        shown = fitted(shown, details.room, first)
    return shown, max(len(every) - len(shown), 0) + sum(line.unlisted for line in every)


def _with_parameters_only(lines: list[Line], root: Node, models: "list[LayerSummary]") -> Iterator[Line]:
    """Of the items inside the models. Those that lie in a struct array or a long list have no line yet."""
    from tensorconv.ops.select import named_by

    places = {line.name: at for at, line in enumerate(lines)}
    by_start = {joined(model.path, ""): model for model in models}
    waiting = dict(by_start)

    def parameters(start: str) -> Iterator[Line]:
        names = dict.fromkeys(waiting.pop(start).parameter_names())
        own = [lines[at] for at in sorted(places[name] for name in names if name in places)]
        own += [
            Line(it.path, it.node, 0) for name in names if name not in places for it in named_by(name, root)
        ]
        return (line._replace(depth=start.count(".") + 1) for line in own)

    for line in lines:
        starts = accumulate((f"{step}." for step in line.name.split(".")[:-1]), initial="")
        if (start := next(filter(by_start.__contains__, starts), None)) is None:
            yield line
        elif start in waiting:
            yield from parameters(start)
    for start in list(waiting):
        yield from parameters(start)


def _is_damaged(node: Node) -> bool:
    return isinstance(node, Unreadable) and node.is_damage


def _item(line: Line, details: Details) -> Item:
    node = line.node
    item = Item(line.name, node, remark=line.remark, kind_inside=kind_inside(node) if line.is_column else "")
    if isinstance(node, Text):
        item.values = list(node.rows)
    elif isinstance(node, Texts) and not details.for_people:
        item.values = [text for strings in node.batches() for text in strings.tolist()]
    elif isinstance(node, Scalar) or (details.for_people and _shows_values(line)):
        item.values = first_values(node)
    if details.stats and (numbers := as_numbers(node)) and numbers.missing:  # A missing one counts as NaN.
        item.stats = statistics(masked(numbers.values.astype(np.dtype(np.float64)), numbers.missing, np.nan))
    if not isinstance(node, Tensor | Sparse):
        return item
    tensor = node.dense() if isinstance(node, Sparse) else node
    if details.hash:
        if isinstance(node, Sparse):
            node.check_growth(
                line.name, "a hash is of that, so pick other items with --var, or use --stats or diff"
            )
        item.sha256 = _sha256(tensor)
    if details.stats:
        item.stats = statistics(node)
    if details.preview_width and tensor.size:
        item.preview = preview(tensor, details.preview_width)
    return item


def _shows_values(line: Line) -> bool:
    node = line.node
    return line.is_column or (isinstance(node, Dense) and (node.size == 1 or not isinstance(node, Tensor)))


def _sha256(tensor: Tensor) -> str:
    from hashlib import sha256

    digest = sha256()
    for block in byte_blocks(tensor):
        digest.update(block)
    return digest.hexdigest()
