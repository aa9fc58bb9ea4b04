"""Reading a table that we have just written, for --verify. Its outline is known, so nothing is guessed."""

from tensorconv.core.files.source import Source
from tensorconv.core.strings import encode
from tensorconv.core.tree import Contents, Node, Table, Texts, is_vector, shape_of
from tensorconv.formats.text.blocks import Span
from tensorconv.formats.text.heading import Layout
from tensorconv.formats.text.rows import BLANKS, DELIMITERS, NO_SEPARATOR, Dialect
from tensorconv.formats.text.sample import Sample
from tensorconv.formats.text.table import TableReader


def read_back(source: Source, written: Node) -> Contents:
    if isinstance(written, Table):
        texts = {at for at, column in enumerate(written.columns.values()) if isinstance(column, Texts)}
        return TableReader(_layout(source, len(written.columns), has_heading=True), texts).read(as_table=True)
    shape = shape_of(written) or ()
    width = 1 if is_vector(shape) and not written.traits.nested_lists else shape[1]
    texts = set(range(width)) if isinstance(written, Texts) else set()
    return TableReader(_layout(source, width, has_heading=False), texts).read(as_table=True)


def _layout(source: Source, width: int, *, has_heading: bool) -> Layout:
    span = Span(source, 0, source.size)
    samples = (Sample(span, mark) for mark in (*DELIMITERS, BLANKS) if width > 1)
    fitting = (
        one for one in samples if all(len(row.cells) == width and not row.has_stray_quote for row in one.rows)
    )
    sample = next(fitting, None) or Sample(span, NO_SEPARATOR)
    dialect = Dialect(sample.separator, width)
    if not has_heading:  # Names keep a column that is all empty.
        return Layout(dialect, span, [f"Var{at + 1}" for at in range(width)] * (width > 1), [])
    heading = sample.rows[0]
    body = span._replace(start=len(encode(sample.text[: heading.end])))
    return Layout(dialect, body, [cell or "" for cell in heading.cells], [])
