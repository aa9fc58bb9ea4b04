"""The rows of JSON and JSON lines."""

import re

from tensorconv.core.names import NameRule
from tensorconv.registry.holds import Holds, Keeps, Layout
from tensorconv.registry.python import is_shard_index
from tensorconv.registry.row import Evidence, Format, Probe

_LONGEST_FIRST_LINE = 2**20
_START = rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*([-\d"\[\]{]|true|false|null|NaN|Infinity))'
_TWO_LINES = rb"[^\n]*[\]}][ \t]*[\r\n]\s*([\[{]|null)"
_UNDER_COMMENTS = rb'((//|#|```).*\n)++\s*+\[?\s*+\{\s*"'  # It is refused as JSON, and not misread as CSV.
# It could be a cell of CSV too. A long string goes on after the head.
_ONE_VALUE = (
    rb'(\xef\xbb\xbf)?\s*+("([^"\\\n]++|\\.?)*+"?|true|false|null|-?\d++(\.\d++)?([eE][-+]?\d++)?)\s*+'
)
# A first line that is a whole value. A list of objects there is rather a document under the wrong name.
_A_LINE = (
    rb"(?=(\xef\xbb\xbf)?\s*+(\{|\[(?!\s*\{))(?![^\n]*[{\[,:]\s*\n|\s*\n))|" + _ONE_VALUE + rb"((?<=\n)|\Z)"
)
_NULL_LINES = rb"(null\r?\n)++[\[{]"
_NOT_IN_KEYS = r"[\ud800-\udfff]|^(?=\$class\Z)"


def _is_json(probe: Probe) -> bool:
    start = re.match(_START, probe.head) or re.match(_UNDER_COMMENTS, probe.head)
    is_named = re.search(r"(?i)\.json(\.(gz|xz|bz2))?$", probe.name)
    return bool(start or (is_named and re.fullmatch(_ONE_VALUE, probe.head))) and not is_shard_index(probe)


def _is_json_lines(probe: Probe) -> bool:
    """Within one value, no line that ends a list or an object is followed by the start of another."""
    if re.search(r"(?i)\.(jsonl|ndjson)(\.(gz|xz|bz2))?$", probe.name) and re.match(
        _A_LINE + rb"|\Z", probe.head
    ):
        return True
    if not _is_json(probe):
        return re.match(_NULL_LINES, probe.head) is not None
    head = probe.head if b"\n" in probe.head.strip() else probe.peek(0, _LONGEST_FIRST_LINE)
    return re.match(_TWO_LINES, head.lstrip()) is not None


_VALUES = (
    Keeps.TEXT | Keeps.NUL_TEXT | Keeps.TEXT_ARRAYS | Keeps.MISSING_TEXT | Keeps.NUMBERS | Keeps.EMPTY_SHAPES
    | Keeps.GRIDS | Keeps.RECORDS | Keeps.HOLES | Keeps.MISSING | Keeps.CLASS_NAMES | Keeps.TABLES
    | Keeps.NESTED_COLUMNS | Keeps.MIXED_COLUMNS | Keeps.SPELLINGS
)  # fmt: skip
_HOLDS = Holds(
    ("bool", "int64", "uint64", "float64", "complex128"),
    Layout.NESTED,
    _VALUES | Keeps.ANY_ROOT,
    names=NameRule(lambda name: re.sub(_NOT_IN_KEYS, "_", name)),
)
# In a directory they count by their suffix alone, since a log can begin with a bracket too.
_JSON = Format(
    "json", "JSON", "json.document", (".json",), _is_json, _HOLDS, Evidence.STRUCTURE, lambda _: False, True
)

ROWS = (
    _JSON._replace(
        name="jsonl", title="JSON lines", module="json.lines", suffixes=(".jsonl", ".ndjson"), sniff=_is_json_lines,
        holds=_HOLDS._replace(layout=Layout.TABLE),
    ),
    _JSON,
)  # fmt: skip
