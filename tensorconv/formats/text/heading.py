"""Finding the heading and the first row, of a matrix or a table. Titles may stand above, and units between."""

import re
from itertools import chain, pairwise, takewhile
from typing import NamedTuple

from tensorconv.core.errors import FormatError
from tensorconv.core.files.encoding import not_unicode
from tensorconv.core.names import distinct
from tensorconv.core.strings import encode
from tensorconv.core.wording import counted
from tensorconv.formats.text.blocks import Span
from tensorconv.formats.text.rows import BLANKS, NO_VALUE, REMARK, Dialect, Row, excerpt, is_unicode
from tensorconv.formats.text.sample import Sample, is_numeral, is_text, is_value

_UNIT = re.compile(r"[(\[].*[)\]]|[-=]{2,}")  # or a rule below the names
_PAIR = re.compile(r"[-+]?\d{1,15}(?:[\xa0\u202f']\d{3})*,\d{1,15}")
_YEARS = range(1800, 2101)
_LIKE_A_VALUE = re.compile(r"(?:[^\w\s] ?)?[+-]?\.?\d")


class Layout(NamedTuple):
    """What the top of a file says."""

    dialect: Dialect
    body: Span
    names: list[str]  # none without a heading
    losses: list[str]
    doubts: tuple[str, ...] = ()  # on what was read by a guess

    def column_names(self, kept: range, notes: list[str]) -> list[str]:
        """A column without a name is called as MATLAB calls it."""
        given = [(self.names and self.names[at]) or f"Var{number}" for number, at in enumerate(kept, 1)]
        names = distinct(given)
        renamed = [(old, new) for old, new in zip(given, names, strict=True) if old != new]
        notes += [f"the name '{old}' is used again; that column is '{new}'" for old, new in renamed[:5]]
        return names

    def without_margins(self, filled: list[int]) -> range:
        """An empty column at either side belongs to the table only if it has a name."""
        used = [*filled, *(at for at, name in enumerate(self.names) if name)] or [0]
        return range(min(used), max(used) + 1)


def find_layout(sample: Sample, heading_rows: int | None, *, wants_names: bool) -> Layout:
    """If `heading_rows` is given, nothing is guessed."""
    if heading_rows is None:
        headings, start = _guess(sample, wants_names)
    else:
        headings = sample.rows[:heading_rows]
        start = headings[-1].end if headings else sample.rows[0].start
        if len(headings) < heading_rows:
            raise FormatError(f"--heading {heading_rows} is more than its {counted(len(headings), 'row')}")
    losses, doubts = [], []
    if skipped := [row for row in sample.rows if row.start < start and row not in headings]:
        where = f"from line {skipped[0].line}: {excerpt(skipped[0].text)}"
        losses.append(f"skipped {counted(len(skipped), 'line')} above the values, {where}")
    if heading_rows is None and headings and _is_doubtful(sample, headings[0]):
        row = headings[0]
        lines = f"--lines {row.line}: " * (row is not sample.rows[0])
        doubts.append(
            f"took line {row.line}, {excerpt(row.text)}, for the names of the columns, "
            f"which '{lines}--heading 1' confirms"
        )
    top = [*headings[:1], *[row for row in sample.full if row.start >= start][:1]]
    is_delimited = sample.separator != BLANKS and sample.width > 1
    dialect = Dialect(
        sample.separator,
        sample.width,
        is_padded=is_delimited and all(map(_is_padded, top)),
        quotes_all=sample.width > 1 and all(row.is_all_quoted for row in top),
        is_numeric=sample.is_numeric,
        has_codes=not sample.is_numeric or (bool(headings) and (is_delimited or sample.width == 1)),
    )
    parts = zip(*(_names(sample, row) for row in headings), strict=True)
    body = sample.span._replace(start=sample.span.start + len(encode(sample.text[:start])))
    return Layout(dialect, body, ["_".join(filter(None, names)) for names in parts], losses, tuple(doubts))


def _is_doubtful(sample: Sample, heading: Row) -> bool:
    is_short = _is_above_row_names(sample, heading) and not (heading.is_all_quoted or sample.is_unused(-1))
    return is_short or any(map(_LIKE_A_VALUE.match, _typed(sample, heading)))


def _is_padded(row: Row) -> bool:
    """As in "a, b, c" and "a  |b  |c". One name with a blank at its end is just that."""
    around = (a[-1:] == " " or b[:1] in ("", " ") for a, b in pairwise(cell or "" for cell in row.cells))
    is_spaced = all(around) and any(cell and cell != cell.strip() for cell in row.cells)
    return (
        row.text.endswith(" ")
        or (is_spaced and '" ' not in row.text)
        or bool(re.search(r'[,;|] +"', row.text))
    )


def _names(sample: Sample, row: Row) -> list[str]:
    if not is_unicode(row.text):
        raise not_unicode(row.line)
    cells = _aligned(sample, row) or [""] * _is_above_row_names(sample, row) + [
        cell or "" for cell in row.cells
    ]
    if any(cells[sample.width :]):
        raise _misfit(sample, row, row.line + 1)
    cells = (cells + [""] * sample.width)[: sample.width]
    return [cell.strip() for cell in cells] if '"' not in row.text and _is_padded(row) else cells


def _aligned(sample: Sample, row: Row) -> list[str]:
    """A cell for each column, or none if the row does not fit."""
    cells, width = [cell or "" for cell in row.cells], sample.width
    if row.is_remark and cells:
        cells = cells[1:] if sample.separator == BLANKS else [REMARK.sub("", cells[0], 1), *cells[1:]]
    if width == 1 and sample.separator == BLANKS and not row.is_remark and not all(map(is_value, cells)):
        return [" ".join(cells)]
    if len(cells) == width - 1 > 0 and not row.is_comment:
        # An empty column at the end needs no name, and R gives none to that of its row names.
        if sample.is_unused(-1):
            return [*cells, ""]
        lacks_first = row.is_all_quoted or (sample.separator == "\t" and _is_above_row_names(sample, row))
        return ["", *cells] if lacks_first else []
    return cells[:width] if len(cells) >= width and not "".join(cells[width:]).strip() else []


def _is_above_row_names(sample: Sample, row: Row) -> bool:
    """Whether the first line is a name short, and the rows below are counted, or have a word before their values."""
    if (
        not 1 < len(row.cells) == sample.width - 1
        or row is not sample.rows[0]
        or row.end != sample.full[0].start
    ):
        return False
    is_counted = len(sample.full) > 1 and all(
        own.words[0] == str(at) for at, own in enumerate(sample.full, 1)
    )
    return all(map(is_text, row.words)) and (is_counted or sample.typed[:2] == [1, 2])


def _typed(sample: Sample, row: Row) -> list[str]:
    """What the row has where the others have numbers, dates or booleans."""
    cells = _aligned(sample, row)
    return [word for at in sample.typed if cells and (word := cells[at].strip()) not in NO_VALUE]


def _count_names(sample: Sample, row: Row) -> int:
    """0 for too few. The first column does not count: it often has no name, and a title fills it."""
    cells = _aligned(sample, row)
    count = sum(bool(cell.strip()) for cell in cells[1:])
    is_enough = cells and 2 * count >= sample.width - 1 - (sample.width > 1 and sample.is_unused(-1))
    return 1 + count if is_enough else 0


def _is_heading(sample: Sample, row: Row) -> bool:
    words = _typed(sample, row)
    is_named = words or (sample.typed == [0] and sample.width > 1 and not sample.is_numeric)
    return bool(is_named and not any(map(is_value, words)) and _count_names(sample, row))


def _guess(sample: Sample, wants_names: bool) -> tuple[list[Row], int]:
    """The heading, if there is one, and where in the text the rows begin."""
    filled = [row for row in sample.rows if not row.is_empty]
    if not sample.typed:  # Where all is text, only its place tells a heading.
        is_list = sample.width == 1 and not wants_names
        wide = (row for row in filled if _count_names(sample, row) and not set(row.words) <= set(NO_VALUE))
        heading = None if is_list else next(wide, None)
        if heading:
            _check_titles(sample, heading)
        return ([heading], heading.end) if heading else ([], sample.rows[0].start)
    top, *below = sample.rows
    is_whole = all(top.words[1:]) and not top.is_remark and _is_heading(sample, top)
    if is_whole and sample.is_regular and below and below[0].start == top.end:  # as the standard has it
        return [top], _below_units(sample, top, below)
    run = _down_to_values(sample, _below_details(sample, filled))
    named = [row for row in run if _is_heading(sample, row)]
    if named := [row for row in named if not row.is_remark] or named[-1:]:
        heading = max(named, key=lambda row: _count_names(sample, row))
        return [heading], _below_units(sample, heading, run[run.index(heading) + 1 :])
    first = next((row for row in run if not _is_title(sample, row)), run[-1])
    if _has_values_for_names(sample, first, wants_names):
        return [first], first.end
    _check_titles(sample, first)
    return [], first.start


def _is_title(sample: Sample, row: Row) -> bool:
    words = _typed(sample, row)
    return (row.is_remark and sample.separator == BLANKS) or bool(words and not any(map(is_value, words)))


def _below_details(sample: Sample, filled: list[Row]) -> list[Row]:
    """Details such as "Exported,2024-01-31" look like rows, but a gap sets them apart from a later heading."""
    for at, (above, row) in enumerate(pairwise(filled), 1):
        if not is_text(above.words[0]) or (_is_heading(sample, above) and not above.is_comment):
            break
        if above.end < row.start and _is_heading(sample, row) and _count_names(sample, row) == sample.width:
            return filled[at:]
    return filled


def _down_to_values(sample: Sample, filled: list[Row]) -> list[Row]:
    """The first row with values in all typed columns, and those of its width that stand directly above."""
    full = [row for row in sample.full if row.line >= filled[0].line]
    clean = (row for row in full if (words := _typed(sample, row)) and all(map(is_value, words)))
    others = (row for row in (*full, *sample.full) if not _is_title(sample, row))
    run, has_names = [next(chain(clean, others, full))], False
    for row in reversed([row for row in filled if row.line < run[0].line]):
        if has_names and row.end < run[-1].start:
            break
        if _aligned(sample, row):
            run.append(row)
            has_names |= not row.is_remark and _is_heading(sample, row)
        elif not row.is_comment:
            break
    return run[::-1]


def _below_units(sample: Sample, heading: Row, below: list[Row]) -> int:
    """Words below the names may be units, more names or a row. Brackets show units, and a lone word a bad cell."""
    below = [row for row in below if not (row.is_remark and sample.separator == BLANKS)]
    wordy = list(takewhile(lambda row: _is_title(sample, row), below))
    if not wordy:
        return heading.end
    if all(_UNIT.fullmatch(word) for row in wordy for word in row.words if word):
        return wordy[-1].end
    words = _typed(sample, wordy[0])
    is_labelled = len(wordy) == 1 and all(wordy[0].words) and len(sample.typed) < sample.width
    if len(words) < 2 <= sample.width or (is_labelled and len(set(words)) == 1):
        return heading.end
    lines = f"--lines {heading.line}: " * (heading.line > 1)
    raise FormatError(
        f"line {wordy[0].line}, {excerpt(wordy[0].text)}, may be a row or belong to the heading; use "
        f"'{lines}--heading {1 + len(wordy)}' to join the names, '{lines}--heading 1' to read it as a row, "
        f"or '--lines {wordy[-1].line}:' to skip the lines above line {wordy[-1].line}"
    )


def _has_values_for_names(sample: Sample, first: Row, wants_names: bool) -> bool:
    """As in "nm,400,410", "country,2019,2020", pandas' ",0,1", and numbers in quotes above bare ones."""
    second = next((row for row in sample.full if row.line > first.line), None)
    words = _typed(sample, first)
    if not second or not words:
        return False
    has_label = not (is_value(first.words[0]) or _LIKE_A_VALUE.match(first.words[0]))
    texts = sum(map(is_text, words))
    is_quoted = all(f'"{word}"' in first.text for word in words if is_value(word)) and not any(
        f'"{word}"' in second.text for word in _typed(sample, second)
    )
    if (texts and has_label) or 2 * texts > len(words) or (is_quoted and _typed(sample, second)):
        return True
    if _are_dates_above_numbers(words, _typed(sample, second)):
        return True
    start, below = _count_from(first), _count_from(second)
    are_years = start and start in _YEARS and str(start + 1) in first.words and below not in _YEARS
    if start is None or (below is not None and not are_years):
        return False
    if start:
        return start > 1000 and len(words) > 1 and (has_label or wants_names)
    return bool(not first.words[0] and second.words[0]) or not (has_label or 0 in sample.typed)


def _are_dates_above_numbers(above: list[str], below: list[str]) -> bool:
    dates = sum(is_value(word) and not is_numeral(word) and word[-1].isdigit() for word in above)
    return 2 * dates > len(above) and bool(below) and all(map(is_numeral, below))


def _count_from(row: Row) -> int | None:
    """The first of the row's values, if they are rising years, or short whole numbers that go up in equal steps."""
    words = list(filter(is_value, row.words))
    if not words or not all(word.isdecimal() and len(word) <= 4 for word in words):
        return None
    steps = {int(b) - int(a) for a, b in pairwise(words)}
    are_years = len(words) > 2 and all(int(word) in _YEARS for word in words)
    is_counted = (
        (are_years or len(steps) == 1) and min(steps) > 0 if steps else words == ["0"] and not row.words[0]
    )
    return int(words[0]) if is_counted else None


def is_like_pairs(sample: Sample) -> bool:
    """Whether the two columns may be one, of numbers with decimal commas."""
    return sample.separator == "," and all(_PAIR.fullmatch(row.text) for row in sample.full)


def _check_titles(sample: Sample, first: Row) -> None:
    """Refuse to skip, as a title, what may be a damaged heading or row."""
    for row in takewhile(lambda row: row.line < first.line, sample.content):
        words, is_near = list(filter(None, row.words)), row.end == first.start
        if row.is_comment or not words:
            continue
        has_cells = sample.separator != BLANKS and len(words) > 1 and sample.separator + " " not in row.text
        if all(map(is_value, words)) or (has_cells and (is_near or _aligned(sample, row))):
            raise _misfit(sample, row, first.line)
        if is_near and " " not in row.text and is_like_pairs(sample):
            raise FormatError(
                f"line {first.line}, {excerpt(first.text)}, may be one number with a decimal comma; save the "
                f"numbers with decimal points, or read two columns with --lines {first.line}:"
            )


def _misfit(sample: Sample, row: Row, next_line: int) -> FormatError:
    return FormatError(
        f"line {row.line}, {excerpt(row.text)}, does not fit the rows below, which have "
        f"{counted(sample.width, 'cell')}; correct it, or skip it with --lines {next_line}:"
    )
