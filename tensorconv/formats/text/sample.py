"""Finding the separator, by reading the first rows of a file with each."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import chain, pairwise, takewhile

from tensorconv.core.strings import decode
from tensorconv.formats.text.blocks import MAX_LINE_BYTES, Span, line_at
from tensorconv.formats.text.rows import (
    BLANKS,
    COMPLEX,
    DELIMITERS,
    NO_SEPARATOR,
    NO_VALUE,
    Row,
    is_number,
    rows,
)

SAMPLE_BYTES = 2**18
SAMPLE_ROWS = 1200
_ENOUGH_CELLS = 10_000
_FEWEST_ROWS = 8
_ENOUGH_BYTES = 2**22  # however few rows they hold
_JUDGED_ROWS, _JUDGED_COLUMNS = 30, 100
_WEIGHT_OF_VALUES = 100

_GROUPED = r"[+-]?\d{1,3}(?:(?:[,\s']\d{3})+\.\d+|(?:[.\s']\d{3})+,\d+|(?:[,\xa0\u202f']\d{3})+)"
_OTHER_NUMERAL = re.compile(f"{_GROUPED}|{COMPLEX}")
_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[- ][a-z]{3,9}[- ]\d{4}|[a-z]{3,9} \d\d?,? \d{4}"
_OTHER_VALUE = re.compile(rf"true|false|(?:{_DATE})(?:[ T]\d[\d:.+-]*(?:Z| ?[AP]M)?)?", re.I)
_DATE_AND_NUMBER = re.compile(rf"(?:{_DATE}) \d+\.?\d*", re.I)


def is_numeral(word: str) -> bool:
    return is_number(word) or bool(_OTHER_NUMERAL.fullmatch(word))


def is_value(word: str) -> bool:
    return is_numeral(word) or bool(_OTHER_VALUE.fullmatch(word))


def is_text(word: str) -> bool:
    return word not in NO_VALUE and not is_value(word)


class Sample:
    """The first rows under one separator. Titles stand at the top, so the later rows tell the types."""

    def __init__(self, span: Span, separator: str, heading_rows: int = 0) -> None:
        self.span, self.separator = span, separator
        self.text, self.rows = _first_rows(span, separator)
        self.content = [row for row in self.rows if not row.is_empty and not row.is_remark]
        below = [row for row in self.rows[heading_rows:] if not row.is_empty and not row.is_remark]
        data = [row for row in below if not row.is_comment] or below or self.rows
        widths = Counter(len(row.cells) for row in data)
        if len(widths) > 1:
            # Titles can outnumber the rows, but they seldom hold a value, and often have only one cell.
            widths[1] -= len(list(takewhile(lambda row: len(row.cells) == 1, data)))
            for row in data:
                widths[len(row.cells)] += _WEIGHT_OF_VALUES * any(
                    map(is_value, row.words[:2] + row.words[-1:])
                )
        self.width = max(widths, key=widths.__getitem__, default=1)
        self.full = [row for row in data if len(row.cells) == self.width]
        is_top_plain = self.full and all(map(is_number, self.full[0].words[:_JUDGED_COLUMNS]))
        later = self.full[(len(self.full) + 2) // 3 * (not is_top_plain) :] or self.full
        later = [row for row in later if self.width > 1 or row.words[0] not in NO_VALUE] or later
        judged = (row.words[:_JUDGED_COLUMNS] for row in later[:: 1 + len(later) // _JUDGED_ROWS])
        columns = [[word for word in words if word not in NO_VALUE] for words in zip(*judged, strict=True)]
        values = [sum(map(is_value, words)) for words in columns]
        self.typed = [at for at, words in enumerate(columns) if 2 * values[at] >= len(words) > 0]
        self.share = sum(values) / max(sum(map(len, columns)), 1)  # of the cells that are no text
        self.has_numbers = any(map(is_number, chain(*columns)))
        self.is_numeric = all(2 * sum(map(is_numeral, words)) >= len(words) for words in columns)

    @property
    def is_regular(self) -> bool:
        """As RFC 4180 has it."""
        return all(len(row.cells) == self.width and not row.has_stray_quote for row in self.content)

    @property
    def is_plausible(self) -> bool:
        """Whether most rows below the titles have several cells. Lines of text may hold a separator by chance."""
        if self.width < 2 or not self.content:
            return False
        below = [row for row in self.content if row.line >= self.full[0].line]
        if self.typed:
            return 2 * sum(len(row.cells) > 1 for row in below) >= len(below)
        is_most = 2 * len(self.full) > len(self.content) or all(len(row.cells) > 1 for row in self.content)
        return is_most or (self.is_set_apart and len(self.full) == len(below) > 1)

    @property
    def is_set_apart(self) -> bool:
        """Whether a comment or an empty line stands between the titles and the first full row."""
        above = [row for row in self.content if row.line <= self.full[0].line]
        return any(a.end < b.start for a, b in pairwise(above))

    def is_unused(self, column: int) -> bool:
        return not any((row.cells[column] or "").strip() for row in self.full)


def _first_rows(span: Span, separator: str) -> tuple[str, list[Row]]:
    """Whole rows that are not blank, however long their cells are."""
    size, line = SAMPLE_BYTES, line_at(span.source, span.start)
    while True:
        is_whole = span.start + size >= span.end
        text = decode(span.source.read(span.start, min(size, span.end - span.start)))
        found, cells = list[Row](), 0
        for row in rows(text, separator, line=line):
            if not row.is_blank and (is_whole or row.end < len(text)):
                found.append(row.without_comment() if separator == BLANKS else row)
                cells += len(row.cells) - row.cells.count(None)
            if len(found) >= SAMPLE_ROWS or (cells > _ENOUGH_CELLS and _is_steady(found)):
                return text, found
        is_filled = found and 2 * found[-1].end > len(text)  # or else short titles may be all that it has
        if is_whole or size > MAX_LINE_BYTES or (is_filled and (_is_steady(found) or size >= _ENOUGH_BYTES)):
            return text, found
        size *= 4


def _is_steady(found: list[Row]) -> bool:
    return len(found) >= _FEWEST_ROWS and len({len(row.cells) for row in found[-_FEWEST_ROWS:]}) == 1


def likely_samples(span: Span, usual: str, heading_rows: int) -> Iterator[Sample]:
    """The likeliest first. The others fit the first rows as well, so that only later ones can decide.

    `usual` is the separator that the file's name stands for, if any.
    """
    sample = cache(lambda separator: Sample(span, separator, heading_rows))
    lone = sample(usual or NO_SEPARATOR)
    is_column = bool(usual) and lone.width == 1 and lone.is_regular
    tried = (sample(mark) for mark in DELIMITERS if any(mark in row.text for row in lone.rows))
    found = [one for one in tried if one.is_plausible and not (is_column and _is_under_a_name(one))]
    found.sort(key=lambda one: (one.is_regular, len(one.full) * (1 + one.share)), reverse=True)
    if not found:
        is_settled = lone.typed and (usual or not _may_be_two_cells(lone))
        if not is_settled and _is_spaced(sample(BLANKS), is_column=is_column):
            yield sample(BLANKS)
        else:  # The lines of a list may hold commas.
            yield lone if lone.typed or lone.width > 1 else sample(NO_SEPARATOR)
        return
    best = found[0]
    may_be_spaced = (
        not (usual and best.is_regular) and best.share < 1 and any(" " in row.text for row in best.full)
    )
    if may_be_spaced and sample(BLANKS).is_numeric and sample(BLANKS).share > best.share:
        yield sample(BLANKS)  # as in "1,5 2,5"
    yield best
    yield from (one for one in found[1:] if one.is_regular)
    if best.separator == "\t" and sample(BLANKS).is_numeric and sample(BLANKS).width == best.width:
        yield sample(BLANKS)  # Typed by hand, tabs and spaces get mixed.


def _is_under_a_name(sample: Sample) -> bool:
    """A name with cells below it is a column of text by the standard, and only by a guess a table with a title."""
    has_heading = sample.typed and not any(map(is_value, sample.full[0].words))
    return len(sample.content[0].cells) == 1 and not sample.is_set_apart and not has_heading


def _may_be_two_cells(lone: Sample) -> bool:
    """A number may have grouped digits, and what follows a date may be its time."""
    return lone.is_numeric or any(_DATE_AND_NUMBER.fullmatch(row.text.strip()) for row in lone.full)


def _is_spaced(spaced: Sample, *, is_column: bool) -> bool:
    if is_column:
        return spaced.width > 1 and spaced.is_regular and spaced.is_numeric and spaced.share == 1
    return bool(spaced.typed) and (spaced.is_plausible or spaced.is_numeric)
