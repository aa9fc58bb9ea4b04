"""The `diff` command's work: two files of any formats, compared."""

from tensorconv.core import progress
from tensorconv.core.errors import blaming
from tensorconv.core.scope import job_scope
from tensorconv.core.tree import total_bytes
from tensorconv.ops.compare import Criteria, Side, differences
from tensorconv.ops.inputs import open_document
from tensorconv.ops.options import Options
from tensorconv.ops.prepare import prepared
from tensorconv.registry.holds import Strings


@job_scope()
def diff(first: str, second: str, criteria: Criteria, options: Options) -> list[str]:
    a, b = _side(first, options), _side(second, options)
    progress.begin("comparing", total_bytes(a.root))
    with blaming(f"{a.file} or {b.file}"):
        return list(differences(a, b, criteria))


def _side(path: str, options: Options) -> Side:
    document = open_document(path)
    holds = document.format.holds
    return Side(document.name, prepared(document, options), not holds or holds.strings is not Strings.NONE)
