"""Saying what a file holds. No values are read unless a hash, statistics or a preview is wanted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from tensorconv.core import progress
from tensorconv.core.copy import byte_blocks
from tensorconv.core.errors import blaming
from tensorconv.core.scope import job_scope
from tensorconv.core.sparse import Sparse
from tensorconv.core.tensor import DTYPE_NAMES, Tensor
from tensorconv.core.tree import Leaf, Opaque, Scalar, Text, leaves, total_bytes
from tensorconv.nn.parameters import find_models
from tensorconv.ops.inputs import open_document
from tensorconv.ops.options import Options, patterns
from tensorconv.ops.prepare import prepared
from tensorconv.ops.preview import Picture, preview
from tensorconv.ops.statistics import Statistics, statistics

if TYPE_CHECKING:
    from tensorconv.nn.summary import LayerSummary


class Details(NamedTuple):
    hash: bool = False
    stats: bool = False
    preview_width: int | None = None
    input_shape: Sequence[int] | None = None


@dataclass(slots=True)
class ArrayReport:
    name: str
    shape: tuple[int, ...]
    dtype: str
    nbytes: int
    is_sparse: bool
    sha256: str | None = None
    stats: Statistics | None = None
    preview: str | Picture | None = None


class OtherReport(NamedTuple):
    name: str
    kind: str
    value: str | float | bool | None


class Report(NamedTuple):
    file: str
    format: str
    variant: str
    items: list[ArrayReport | OtherReport]
    models: "list[LayerSummary]"
    notes: list[str]


@job_scope()
def describe(path: str, details: Details, options: Options) -> Report:
    document = open_document(path, options.get("from_"))
    reads_values = details.hash or details.stats
    root = prepared(document, options, reads_values=reads_values)
    progress.begin("reading", total_bytes(root) * (details.hash + 2 * details.stats) or None)
    with blaming(document.name):
        items = [_item(name, leaf, details) for name, leaf in leaves(root).items()]
        models = []
        if not options.get("weights") and (
            found := find_models(root if patterns(options) else document.root)
        ):
            from tensorconv.nn.summary import summarise

            models = [summarise(name, record, details.input_shape) for name, record in found]
    return Report(path, document.format.name, document.variant, items, models, document.notes)


def _item(name: str, leaf: Leaf, details: Details) -> ArrayReport | OtherReport:
    if isinstance(leaf, Text):
        return OtherReport(name, "text", "\n".join(leaf.rows))
    if isinstance(leaf, Scalar):
        return OtherReport(name, "boolean" if isinstance(leaf.value, bool) else "number", leaf.value)
    if isinstance(leaf, Opaque):
        return OtherReport(name, leaf.kind, None)
    report = ArrayReport(name, leaf.shape, DTYPE_NAMES[leaf.dtype], leaf.nbytes, isinstance(leaf, Sparse))
    tensor = leaf.dense() if isinstance(leaf, Sparse) else leaf
    if details.hash:
        report.sha256 = _sha256(tensor)
    if details.stats:
        report.stats = statistics(leaf)
    if details.preview_width and tensor.size:
        report.preview = preview(tensor, details.preview_width)
    return report


def _sha256(tensor: Tensor) -> str:
    from hashlib import sha256

    digest = sha256()
    for block in byte_blocks(tensor):
        digest.update(block)
    return digest.hexdigest()
