"""From an opened file to the tree that a command works on."""

from tensorconv.core.errors import blaming
from tensorconv.core.limits import check_expansion
from tensorconv.core.tree import UNNAMED, Node, record_of, total_bytes, variables, walk
from tensorconv.ops.inputs import Document
from tensorconv.ops.options import Options, patterns
from tensorconv.ops.select import named_by, select
from tensorconv.ops.transform import transform


def prepared(document: Document, options: Options, *, reads_values: bool = True) -> Node:
    with blaming(document.name):
        root = transform(select(document.root, options), options)
        if reads_values:
            check_expansion(total_bytes(root), document.size, "its arrays")
        return root


def merged(names: list[str], documents: list[Document], options: Options, notes: list[str]) -> Node:
    """Several files as one record. Each --var must match in some file, and each file must match some --var."""
    globs = patterns(options)
    listings = (list(walk(document.root)) if globs else [] for document in documents)
    matched = [[glob for glob in globs if named_by(glob, nodes)] for nodes in listings]
    unmatched = [glob for glob in globs if not any(glob in own for own in matched)]
    pairs = []
    for name, document, own in zip(names, documents, matched, strict=True):
        tree = prepared(document, options | {"name": None, "var": unmatched or own or globs})
        # A lone item whose name says nothing takes the file's.
        pairs.append((name, variables(tree)[UNNAMED] if list(variables(tree)) == [UNNAMED] else tree))
    return select(record_of(pairs, notes), {"name": options.get("name")})
