"""Choosing between the things that text can be: a matrix of numbers, a table, or prose, which is refused.

The modules for tables are imported only when a file is no matrix, since they need pyarrow.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from dataclasses import replace

from tensorconv.core.errors import FormatError
from tensorconv.core.files.source import Source
from tensorconv.core.strings import decode
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.tree import Contents
from tensorconv.core.wording import counted
from tensorconv.formats import ReadOptions
from tensorconv.formats.text.blocks import Span, UnevenRowError, line_at
from tensorconv.formats.text.heading import Layout, find_layout, is_like_pairs
from tensorconv.formats.text.matrix import read_matrix
from tensorconv.formats.text.rows import BLANKS, LINE_END, excerpt
from tensorconv.formats.text.sample import Sample, likely_samples

_SUFFIX_OF_TABLES = re.compile(r"\.([ct])sv(?:\.\w{2,3})*$", re.IGNORECASE)
_SEPARATOR_LINE = re.compile(rb'"?sep=([\t;,|])"?[ \t]*(?:\r\n?|\n)')  # tells Excel the separator


def read(source: Source, options: ReadOptions) -> Contents:
    if options.written is not None and not isinstance(options.written, Tensor):
        from tensorconv.formats.text.reading_back import read_back

        return read_back(source, options.written)
    start = len(BOM_UTF8) * (source.peek(0, len(BOM_UTF8)) == BOM_UTF8)
    span = Span(source, start, source.size).lines(*options.lines or (None, None))
    suffix, told = _SUFFIX_OF_TABLES.search(source.name), _SEPARATOR_LINE.match(source.peek(span.start, 16))
    samples: Iterable[Sample]
    if told:
        span = span._replace(start=min(span.start + told.end(), span.end))
        samples = [Sample(span, told[1].decode(), options.heading or 0)]
    else:
        usual = {"c": ",", "t": "\t"}[suffix[1].lower()] if suffix else ""
        samples = likely_samples(span, usual, options.heading or 0)
    is_announced = bool(suffix or told or options.table or options.lines or options.heading is not None)
    refusals = []
    for sample in samples:
        try:
            return _read(sample, options, is_announced=is_announced)
        except UnevenRowError as error:
            refusals.append(FormatError(error.cause + _way_around(error, sample, options)))
    raise refusals[0]


def _way_around(error: UnevenRowError, sample: Sample, options: ReadOptions) -> str:
    """The row may begin a footer, or end a preamble."""
    span, (first, last) = sample.span.trimmed(sample.separator), options.lines or (None, None)
    above, ways = span._replace(end=error.start).trimmed(sample.separator), []
    if above.end > above.start:
        ways.append(f"above it with --lines {first or ''}:{line_at(span.source, above.end)}")
    if error.end < span.end:
        ways.append(f"below it with --lines {line_at(span.source, error.end)}:{last or ''}")
    return "; correct it" + f", or read the rows {' or '.join(ways)}" * bool(ways)


def _read(sample: Sample, options: ReadOptions, *, is_announced: bool) -> Contents:
    if all(row.is_empty for row in sample.rows):
        raise FormatError("--lines picks no rows" if options.lines else "text without any rows")
    if not is_announced and _may_be_prose(sample, has_heading=True):
        raise _no_table(sample)
    layout = find_layout(sample, options.heading, wants_names=options.table)
    if not is_announced and _may_be_prose(sample, has_heading=bool(layout.names)):
        raise _no_table(sample)
    first, last = options.lines or (None, None)
    if not last:
        layout = _without_empty_rows(layout, first)
    # Two columns of whole numbers look like one with decimal commas. Leading zeros and grouping are signs of that.
    is_bare = sample.is_numeric and not (layout.names or options.table) and options.heading is None
    if is_pair := is_bare and is_like_pairs(sample):
        layout = layout._replace(dialect=layout.dialect._replace(has_codes=True))
    as_table = options.table and bool(layout.names)
    texts = {at for at, name in enumerate(layout.names) if name in options.text_columns}
    if sample.is_numeric and not (as_table or texts) and layout.body.end > layout.body.start:
        filled = [at for at in range(sample.width) if not sample.is_unused(at)]
        if matrix := read_matrix(layout, layout.without_margins(filled)):
            return replace(matrix, changes=[*layout.doubts])
    from tensorconv.formats.text.table import TableReader

    reader = TableReader(layout, texts)
    contents = reader.read(as_table=as_table)
    if not (layout.dialect.has_codes or isinstance(contents.root, Tensor)):  # It is a table after all.
        reader = TableReader(layout._replace(dialect=layout.dialect._replace(has_codes=True)), texts)
        contents = reader.read(as_table=as_table)
    if is_bare and reader.faults:
        remedy = "--table reads its column as text, and --heading 1 the first row as names"
        raise FormatError(f"{reader.faults[0]}; {remedy}")
    if is_pair and (reader.grouped or not isinstance(contents.root, Tensor)):
        raise FormatError(
            "each line may be one number with a decimal comma; save the numbers with decimal points, "
            "or read two columns with --heading 0"
        )
    return replace(contents, changes=[*layout.doubts, *contents.changes])


def _without_empty_rows(layout: Layout, first: int | None) -> Layout:
    """Those at the end are a spreadsheet's leftovers, or an editor's."""
    source, start, end = layout.body
    body = layout.body.trimmed(layout.dialect.separator)
    rest = LINE_END.split(decode(source.read(body.end, end - body.end)))[body.end > start :]
    count = (
        max(len(rest) - 1, 0) if layout.dialect.width == 1 else sum(bool(row.strip(" \x1a")) for row in rest)
    )
    if not count:
        return layout._replace(body=body)
    last = line_at(source, end) - (not rest[-1])
    loss = f"skipped {counted(count, 'empty row')} at the end, which --lines {first or ''}:{last} reads"
    return layout._replace(body=body, losses=[*layout.losses, loss])


def _may_be_prose(sample: Sample, *, has_heading: bool) -> bool:
    """Prose, Markdown, programs and logs can have a separator in every line too."""
    if sample.typed and sample.is_numeric:
        return False
    if sample.width == 1 or (sample.separator == "|" and sample.is_unused(0)):
        return not (sample.typed and has_heading and sample.width == 1)
    if sample.typed:
        return not has_heading and (sample.separator == BLANKS or not sample.has_numbers)
    first = sample.full[0]
    is_short = len(sample.full) < max(3, len(sample.rows) - 1)
    return is_short or sample.separator + " " in first.text or sum(map(bool, first.words)) < 2


def _no_table(sample: Sample) -> FormatError:
    row = sample.rows[:2][-1]
    return FormatError(
        f"text, but no table, and no line is a row of numbers; line {row.line} is {excerpt(row.text)}. "
        "If it is a table, use --table"
    )
