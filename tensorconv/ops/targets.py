"""Deciding the output format, and what outputs are called."""

import os
import re
from typing import NamedTuple

from tensorconv import registry
from tensorconv.core.compression import WRAPPER_SUFFIXES
from tensorconv.core.errors import TensorconvError
from tensorconv.core.outputs import STANDARD_STREAM, is_stream
from tensorconv.ops.options import TEXT_DIALECTS, Options
from tensorconv.ops.presets import Preset

DATA_SUFFIXES = frozenset(suffix for row in registry.FORMATS for suffix in row.suffixes)
_DROPPED_SUFFIXES = DATA_SUFFIXES | {".dat", ".bin", ".model", ".pat", ".des"}
_MNIST_NAME = re.compile(r"[-.]idx\d+-\w+\Z")


class Target(NamedTuple):
    format: registry.Format
    suffix: str  # without the wrapper's
    compress: bool  # inside the format
    wrapper: str | None
    may_upgrade: bool  # to MAT v7.3, since no version was demanded

    @property
    def ending(self) -> str:
        return self.suffix + (".gz" if self.wrapper else "")


def split_name(path: str) -> tuple[str, str, str | None]:
    """The stem of a file's name, its suffix if that is a usual one, and its compression wrapper."""
    name = "stdin" if path == STANDARD_STREAM else os.path.basename(path)
    inner, outer = os.path.splitext(name)
    wrapper = WRAPPER_SUFFIXES.get(outer.lower())
    stem, suffix = os.path.splitext(name := inner if wrapper else name)
    return (stem, suffix.lower(), wrapper) if suffix.lower() in _DROPPED_SUFFIXES else (name, "", wrapper)


def choose_target(output: str | None, options: Options, preset: Preset) -> Target:
    """The format comes from the command, then --to, then the suffix of `output`."""
    stem, suffix, wrapper = split_name(output or "")
    if (dialect := options.get("to")) in TEXT_DIALECTS:
        return choose_target(output, options | {"to": "text"}, preset)._replace(suffix=f".{dialect}")
    implied = registry.named("idx") if not suffix and _MNIST_NAME.search(stem) else registry.by_suffix(suffix)
    version = options.get("mat_version")
    name = options.get("to") or (
        implied.name if implied and implied.name in preset.writes else preset.default
    )
    name = name or ("mat" if version else None)
    if not name:
        cause = (
            f"{implied.title} is written by an export command" if implied else "the output format is unknown"
        )
        raise TensorconvError(f"{cause}; use --to with one of {', '.join(preset.writes)}", output)
    if version and name != "mat":
        raise TensorconvError(f"--mat-version applies to MAT output, and this output is {name}")
    row = registry.named(name, "5" if version in ("6", "7") else version or "")
    compress = options.get("compress", False) or version == "7"
    if compress and row.holds and not row.holds.compression:
        if output and not wrapper and not is_stream(output):
            raise TensorconvError(f"{row.title} has no compression of its own; end the name in .gz", output)
        compress, wrapper = False, wrapper or "gzip"
    return Target(
        row, suffix if output else row.suffixes[0], compress, wrapper, name == "mat" and not version
    )
