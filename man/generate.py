"""Write the manual pages from the click definitions. Run it with `make docs`."""

import inspect
from pathlib import Path

import click

from tensorconv import __version__
from tensorconv.cli.help import sections
from tensorconv.cli.main import EXIT_STATUSES, group

ENVIRONMENT = {
    "TMPDIR": "Where compressed inputs are unpacked, and where pipes are held until they are whole.",
    "NO_COLOR": "If set, nothing is printed in colour.",
    "_TENSORCONV_COMPLETE": (
        'Prints the script for shell completion. In bash: eval "$(_TENSORCONV_COMPLETE=bash_source tensorconv)". '
        "zsh_source and fish_source work too."
    ),
}


def roff(text):
    escaped = " ".join(text.split()).replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")
    return "\\&" + escaped if escaped.startswith(".") else escaped


def definitions(title, pairs):
    return [f".SH {title}", *(f".TP\n\\fB{roff(str(term))}\\fR\n{roff(meaning)}" for term, meaning in pairs)]


def summary(command):
    return command.get_short_help_str(limit=200).rstrip(".")


def page(name, command, context):
    lines = [f'.TH {name.upper()} 1 "" "tensorconv {__version__}" "User Commands"', ".nh", ".ad l"]
    lines += [".SH NAME", f"{roff(name)} \\- {roff(summary(command))}"]
    usage = " ".join(command.collect_usage_pieces(context))
    lines += [".SH SYNOPSIS", f"\\fB{roff(context.command_path)}\\fR {roff(usage)}"]
    lines += [".SH DESCRIPTION", "\n.PP\n".join(map(roff, inspect.cleandoc(command.help).split("\n\n")))]
    if command is group:
        lines += definitions(
            "COMMANDS", [(word, summary(each) + ".") for word, each in group.commands.items()]
        )
    for title, options in sections(command, context).items():
        lines += definitions(title.upper(), options)
    lines += [".SH EXAMPLES", ".nf", *map(roff, command.epilog.partition("\b\n")[2].splitlines()), ".fi"]
    lines += definitions(
        "EXIT STATUS",
        [item for item in EXIT_STATUSES.items() if item[0] != 1 or name in ("tensorconv", "tensorconv-diff")],
    )
    if command is group:
        lines += definitions("ENVIRONMENT", ENVIRONMENT.items())
    others = [f"tensorconv-{word}" for word in group.commands] if command is group else ["tensorconv"]
    lines += [".SH SEE ALSO", ", ".join(f"\\fB{roff(other)}\\fR(1)" for other in others)]
    return "\n".join(lines) + "\n"


def pages():
    """Each page's path and text."""
    top = click.Context(group, info_name="tensorconv", **group.context_settings)
    texts = {"tensorconv": page("tensorconv", group, top)}
    for word, command in group.commands.items():
        texts[f"tensorconv-{word}"] = page(f"tensorconv-{word}", command, click.Context(command, top, word))
    return {Path(__file__).parent / "man1" / f"{name}.1": text for name, text in texts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8", newline="\n")
