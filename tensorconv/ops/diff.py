"""The `diff` command's work: two files of any formats, compared."""

import os

from tensorconv import registry
from tensorconv.core.errors import TensorconvError, blaming
from tensorconv.core.running import progress
from tensorconv.core.running.scope import job_scope
from tensorconv.core.tree import total_bytes
from tensorconv.ops.compare import Criteria, Side, differences
from tensorconv.ops.inputs import Document, open_document, refuse_idle_options
from tensorconv.ops.losses import Losses
from tensorconv.ops.options import Options
from tensorconv.ops.prepare import prepared, read_options


@job_scope()
def diff(first: str, second: str, criteria: Criteria, options: Options) -> list[str]:
    for path in filter(os.path.isdir, (first, second)):
        raise TensorconvError(registry.foreign_folder(path) or "is a directory; name a file in it", path)
    documents = [open_document(path, options=read_options(options)) for path in (first, second)]
    refuse_idle_options(read_options(options), [one.format for one in documents], documents[0].name)
    a, b = (_side(document, options) for document in documents)
    progress.begin("comparing", total_bytes(a.root))
    with blaming(f"{a.file} or {b.file}"):
        # Of two files of one format, all that the reader gives can be compared.
        return list(differences(a, b, criteria, are_alike=documents[0].format is documents[1].format))


def _side(document: Document, options: Options) -> Side:
    losses = Losses()
    root = prepared(document, options, losses)
    unseen = document.skipped + [f"{document.name}: {line}" for line in losses.lines()]
    return Side(document.name, root, registry.as_read(document.format), unseen)
