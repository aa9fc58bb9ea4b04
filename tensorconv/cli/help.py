"""--help with the options in sections. The manual pages use the same ones."""

import click

_SECTIONS = {
    "Input": ("from_", "lines", "heading", "encoding", "input_shape"),
    "What to take, in this order": (
        "var", "weights", "signals", "tied_once", "rename", "stack", "concat", "explode", "columns", "table",
    ),
    "Output": ("output", "directory", "to", "mat_version", "compress", "name", "join", "plain", "verbatim", "force",
        "prefix"),
    "What to show": ("as_json", "hashes", "stats", "show", "everything", "depth"),
    "What counts as equal": ("rtol", "atol", "any_type", "arrays"),
    "Transforms, applied in this order": (
        "slice", "permute", "reverse_axes", "reshape", "squeeze", "part", "rescale", "dtype", "lossy",
    ),
    "Checks": ("strict", "verify"),
    "Many files": ("jobs", "update"),
}  # fmt: skip
_REST = "Other options"


def sections(command: click.Command, context: click.Context) -> dict[str, list[tuple[str, str]]]:
    """Each option's spelling and help, under the title of its section."""
    titles = {name: title for title, names in _SECTIONS.items() for name in names}
    found: dict[str, list[tuple[str, str]]] = {title: [] for title in (*_SECTIONS, _REST)}
    for option in command.get_params(context):
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            found[titles.get(option.name or "", _REST)].append(record)
    used = {title: records for title, records in found.items() if records}
    return used if len(used) > 1 else {"Options": found[_REST]}


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, records in sections(self, ctx).items():
            with formatter.section(title):
                formatter.write_dl(records)
