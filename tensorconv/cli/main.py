"""The command group, and the one place where errors become messages and exit statuses."""

import os
import re
import sys
from collections import UserDict
from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise
from typing import Any

import click

from tensorconv import __version__
from tensorconv.cli.messages import say
from tensorconv.cli.options import examples
from tensorconv.core.errors import TensorconvError, accessing
from tensorconv.core.running import system
from tensorconv.core.running.interrupts import Interrupted, raising_interrupts
from tensorconv.core.wording import spell_size

_COMPLETE = "_TENSORCONV_COMPLETE"
EXIT_STATUSES = {
    0: "Done.",
    1: "diff found a difference.",
    2: "An error. Every output is as it was before, or whole and new.",
    130: "Interrupted by Ctrl-C. Another signal, or a closed pipe, gives 128 plus the signal's number.",
}


class _Commands(UserDict[str, Any]):
    """It is given the module of each command, and imports that only when the command is wanted."""

    def __getitem__(self, word: str) -> Any:
        return getattr(import_module(f"tensorconv.cli.{self.data[word]}"), word.replace("-", "_"))


@click.group(
    "tensorconv",
    commands=_Commands(
        dict.fromkeys(("lush2mat", "mat2lush", "convert"), "conversions")
        | dict.fromkeys(("export-ios", "export-lush", "export-onnx", "export-pytorch"), "exports")
        | dict.fromkeys(("inspect", "diff", "formats"), "queries")
    ),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=examples(
        "tensorconv inspect samples/workspace.mat", "tensorconv lush2mat samples/digits.lush -o digits.mat"
    ),
)
@click.version_option(__version__, prog_name="tensorconv")
def group() -> None:
    """Convert Lush, MATLAB and Torch7 files exactly, and say what they hold.

    A conversion keeps every value or is refused. Outputs appear whole or not at all, and equal input gives equal
    bytes. Success is silent.
    """


def run(arguments: Sequence[str]) -> int:
    system.prepare_text_output()
    try:
        with raising_interrupts(), accessing("standard output"), system.writing_to_pipe():
            status = _invoke(arguments)
            sys.stdout.flush()
            return status
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "tensorconv"
        say(f"{error.format_message()} See '{command} --help'.")
    except TensorconvError as error:
        say(error)
    except MemoryError:
        say("not enough memory")
    except BrokenPipeError:
        return 128 + system.SIGPIPE
    except Interrupted as interrupt:
        return interrupt.exit_status
    except Exception as error:
        # Python's own status for this is 1, which would say that diff found a difference.
        say(_unforeseen(error))
    return 2


def _unforeseen(error: Exception) -> str:
    """Under a limit on memory, it is a library that cannot be loaded or a thread that cannot start."""
    words = f"{error} {error.__cause__}"  # Older NumPy hides why it failed to load.
    is_lack = re.search(r"failed to map|allocate|start new thread|launch worker|bad_alloc", words)
    if (is_lack or isinstance(error, SystemError)) and (limit := system.memory_limit()):
        return f"not enough memory within the limit of {spell_size(limit)}; raise it with ulimit, or use -j 1"
    return f"internal error, please report it: {error!r}"


def _invoke(arguments: Sequence[str]) -> int:
    """Like `group.main`, which would answer a closed pipe with diff's status 1."""
    if instruction := os.environ.get(_COMPLETE):
        from click.shell_completion import shell_complete

        return shell_complete(group, {}, "tensorconv", _COMPLETE, instruction)
    try:
        with group.make_context("tensorconv", _expanded(arguments)) as context:
            return int(group.invoke(context) or 0)
    except click.exceptions.Exit as stop:  # after --help or --version
        return stop.exit_code


def _expanded(arguments: Sequence[str]) -> list[str]:
    """Wildcards are expanded in paths alone. Click would also expand the pattern of `--var`."""
    command = group.commands.get(arguments[0], group) if arguments else group
    with_value = {
        name for it in command.params if isinstance(it, click.Option) and not it.is_flag for name in it.opts
    }
    expanded: list[str] = []
    for before, argument in pairwise(("", *arguments)):
        is_path = before not in with_value and not argument.startswith("-")
        expanded += system.expand_wildcards(argument) if is_path else [argument]
    return expanded
