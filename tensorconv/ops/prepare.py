"""From an opened file to the tree that a command works on."""

from tensorconv.core.errors import blaming
from tensorconv.core.limits import check_expansion
from tensorconv.core.tree import Node, total_bytes
from tensorconv.ops.inputs import Document
from tensorconv.ops.options import Options
from tensorconv.ops.select import select
from tensorconv.ops.transform import transform


def prepared(document: Document, options: Options, *, reads_values: bool = True) -> Node:
    with blaming(document.name):
        root = transform(select(document.root, options), options)
        if reads_values:
            check_expansion(total_bytes(root), document.size, "its arrays")
        return root
