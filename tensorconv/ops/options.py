"""The options of a conversion, which are the same on the command line and in the Python API."""

import re
from collections.abc import Sequence, Sized
from typing import Literal, TypedDict

from tensorconv import registry
from tensorconv.core.elements import ALIASES, ALL_TYPES
from tensorconv.core.errors import TensorconvError
from tensorconv.core.wording import suggestion

PARTS = ("real", "imag", "abs", "angle", "conj", "pair")
AXIS_OPTIONS = ("slice", "permute", "reverse_axes", "reshape", "squeeze")
TRANSFORMS = (*AXIS_OPTIONS, "part", "rescale", "dtype")
MAT_VERSIONS = registry.option_values("mat_version")


class Options(TypedDict, total=False):
    """Each key is the command-line option of that name, and `from_` is `--from`."""

    from_: str | None
    var: str | Sequence[str]
    weights: bool
    signals: bool
    rename: str | Sequence[str]
    tied_once: bool
    stack: bool
    concat: bool
    explode: str | Sequence[str]
    columns: str | Sequence[str] | None
    name: str | None
    join: bool
    table: bool
    lines: str | None
    heading: int | None
    encoding: str | None
    slice: str | None
    permute: Sequence[int] | None
    reverse_axes: bool
    reshape: Sequence[int] | None
    squeeze: bool
    part: str | None
    rescale: str | Sequence[float] | None
    dtype: str | None
    lossy: bool
    to: str | None
    mat_version: str | None
    compress: bool
    plain: bool
    verbatim: bool
    strict: bool
    verify: bool
    update: bool
    jobs: int | None


_CHOICES = {
    "from_": registry.READABLE,
    "to": (*registry.WRITABLE, *registry.ALIASES),
    "part": PARTS,
    "mat_version": MAT_VERSIONS,
    "dtype": (*ALL_TYPES, *ALIASES),
}
_TYPES: dict[str, type] = dict.fromkeys((*_CHOICES, "slice", "name", "lines", "encoding"), str) | {
    "permute": Sequence,
    "reshape": Sequence,
}
# What a function would ignore, and so give something else than was asked for.
_IDLE = {
    "load": (("to", "mat_version", "compress", "plain"), "is for writing a file; give it to save or convert"),
    "save": (("from_", "lines", "heading", "encoding"), "is for reading a file; give it to load or convert"),
}
_NEVER_EMPTY = ("slice", "permute", "reshape", "rescale", "columns")


def check(options: Options, function: str = "") -> None:
    idle, reason = _IDLE.get(function, ((), ""))
    if not isinstance(rows := options.get("heading") or 0, int) or rows < 0:
        raise TypeError(f"heading must be a number of rows, not {rows!r}")
    for key, value in options.items():
        if key not in Options.__annotations__:
            raise TypeError(f"there is no option '{key}'{suggestion(key, Options.__annotations__)}")
        if value is not None and not isinstance(value, wanted := _TYPES.get(key, object)):
            raise TypeError(
                f"{key} must be {'a string' if wanted is str else 'a tuple or list'}, not {value!r}"
            )
        if key in _CHOICES and value is not None and value not in _CHOICES[key]:
            raise TensorconvError(
                f"{key} must be one of the strings {', '.join(_CHOICES[key])}; not {value!r}"
            )
        if key in idle and value is not None and value is not False:
            raise TensorconvError(f"{function} does not take {key}, which {reason}")
        if key in _NEVER_EMPTY and isinstance(value, Sized) and not len(value):
            raise TensorconvError(f"--{key} is empty; give it a value, or drop it")


def line_range(options: Options) -> tuple[int | None, int | None] | None:
    if (text := options.get("lines")) is None:
        return None
    found = re.fullmatch(r"([1-9][0-9]{0,17})?:([1-9][0-9]{0,17})?", text.strip())
    if not found or (found[1] and found[2] and int(found[1]) > int(found[2])):
        raise TensorconvError(f"--lines takes FIRST:LAST, counted from 1, such as 3:100 or 3:; not '{text}'")
    return int(found[1] or 0) or None, int(found[2] or 0) or None


def patterns(options: Options, key: Literal["var", "rename", "explode"] = "var") -> Sequence[str]:
    given = options.get(key) or ()
    return (given,) if isinstance(given, str) else given


def gathers(options: Options) -> str | None:
    """The option, if any, that makes one table of the inputs."""
    given = [f"--{key}" for key in ("stack", "concat", "join") if options.get(key)]
    if len(given) > 1:
        raise TensorconvError(f"give either {given[0]} or {given[1]}, not both")
    return given[0] if given and not options.get("join") else None


def renamings(options: Options) -> list[tuple[str, str]]:
    rules = [rule.rpartition("=") for rule in patterns(options, "rename")]
    for old, sign, new in rules:
        if not old or (new and not all(new.split("."))):
            raise TensorconvError(f"--rename takes OLD=NEW, such as '*_DE=DE'; not '{old}{sign}{new}'")
    return [(old, new) for old, _, new in rules]
