"""Printing. Whatever comes from a file is escaped first, so that it cannot steer a terminal."""

import sys
from collections.abc import Iterable

_MAX_NOTES = 10


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else _escaped(character) for character in text)


def _escaped(character: str) -> str:
    # A byte that was not UTF-8 is held as a surrogate, and shown as the byte.
    return (
        f"\\x{ord(character) - 0xDC00:02x}" if "\udc80" <= character <= "\udcff" else ascii(character)[1:-1]
    )


def say(message: object) -> None:
    print(f"tensorconv: {printable(str(message))}", file=sys.stderr)


def tell(notes: list[str], *, quiet: bool = False, verbose: bool = False) -> None:
    """Print the notes of one job."""
    shown = [] if quiet else notes if verbose else notes[:_MAX_NOTES]
    for note in shown:
        say(note)
    if shown and len(notes) > len(shown):
        say(f"and {len(notes) - len(shown):,} more notes, which -v shows")


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(printable(line) + "\n" for line in lines)
