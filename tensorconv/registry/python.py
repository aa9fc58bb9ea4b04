"""The rows of NumPy's, PyTorch's and Python's own formats, and their rules for names."""

import re

from tensorconv.core.elements import ALL_TYPES, NARROW_FLOATS
from tensorconv.core.names import NameRule
from tensorconv.registry.holds import ARRAYS, Holds, Keeps, Layout
from tensorconv.registry.row import HEAD_BYTES, Evidence, Format, Probe, matches

_NOT_IN_ARCHIVES = r"[/\\\0-\x1f\x7f-\x9f\ud800-\udfff]|^\.|\.(?=npy\Z)|(?<=^\w):"
# The last two are names that a safetensors file has another use for.
_NOT_IN_SAFETENSORS = r"[\ud800-\udfff]|(?<=^__metadata__)\Z|(?<=^tensorconv\.strings)\Z"
_TORCH_MAGIC = (
    rb"(\x80.(\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19|L119547037146038801333356L)\.|"
    rb"(?=.{257}ustar)(.{1024})?sys_info\0"
)
# Protocols 0 and 1 have no header. They start with a container or a class, which goes into the memo.
_OLD_PICKLE = rb"\(*(\([dl]|[}\]]|c[\w.]+\n\w+\n)(p[01]\n|q[\0\1])"


def _is_zip_of_arrays(probe: Probe) -> bool:
    """Whether a zip archive is empty or starts with an npy file. Spreadsheets are zip archives too."""
    name_length = int.from_bytes(probe.head[26:28], "little")
    return probe.head.startswith(b"PK\x05\x06") or probe.head[30 : 30 + name_length].endswith(b".npy")


def _is_checkpoint(probe: Probe) -> bool:
    if not probe.head.startswith(b"PK\x03\x04"):
        return matches(_TORCH_MAGIC)(probe)
    ends = probe.head + probe.peek(max((probe.size or 0) - HEAD_BYTES, 0), HEAD_BYTES)
    return not _is_zip_of_arrays(probe) and re.search(rb"data\.pkl|/data/\d+(FB|PK|U[TX])", ends) is not None


def _is_safetensors(probe: Probe) -> bool:
    """A header whose length is a multiple of 65,536 begins like an IDX file, so it must be seen to fit."""
    length = int.from_bytes(probe.head[:8], "little")
    fits = probe.size is None or 8 + length <= probe.size
    return matches(rb'.{4}\0{4}\{\s*["}]')(probe) and (fits or length % 2**16 > 0)


def is_shard_index(probe: Probe) -> bool:
    return matches(rb'\s*\{\s*("metadata"\s*:\s*\{[^{}]*\}\s*,\s*)?"weight_map"\s*:\s*\{')(probe)


_NUMPY_KEEPS = ARRAYS | Keeps.TEXT | Keeps.TEXT_ARRAYS | Keeps.BYTE_ARRAYS | Keeps.TIMES | Keeps.DURATIONS
_PYTORCH_KEEPS = (
    ARRAYS | Keeps.ANY_TEXT | Keeps.NUMBERS | Keeps.SPARSE | Keeps.HOLES | Keeps.SHARING | Keeps.VIEWS
    | Keeps.MISSING | Keeps.MISSING_TEXT | Keeps.ANY_ROOT
)  # fmt: skip
_TORCH_TYPES = (*NARROW_FLOATS, *ALL_TYPES)

ROWS = (
    Format("npy", "NumPy array", "numpy.npy", (".npy",), matches(rb"\x93NUMPY"), Holds(keeps=_NUMPY_KEEPS)),
    Format(
        "pytorch", "PyTorch checkpoint", "pytorch", (".pt", ".pth"), _is_checkpoint,
        Holds(_TORCH_TYPES, Layout.NESTED, _PYTORCH_KEEPS, classes=("Python literal",)),
    ),
    Format(
        "npz", "NumPy archive", "numpy.npz", (".npz",), matches(rb"PK(\x03\x04|\x05\x06)"),
        Holds(
            layout=Layout.FLAT, keeps=_NUMPY_KEEPS,
            names=NameRule(lambda name: re.sub(_NOT_IN_ARCHIVES, "_", name) or "_", 4096), compression=True,
        ),
        is_data=_is_zip_of_arrays,
    ),
    Format(
        "sparse-npz", "SciPy sparse matrix", "numpy.sparse_npz", (".npz",), None,
        Holds(
            tuple(name for name in ALL_TYPES if name != "float16"), keeps=ARRAYS | Keeps.SPARSE, min_rank=2,
            max_rank=2, compression=True,
        ),
    ),
    Format(
        "safetensors", "safetensors", "safetensors", (".safetensors",), _is_safetensors,
        Holds(
            tuple(name for name in _TORCH_TYPES if name != "complex128"), Layout.FLAT,
            ARRAYS | Keeps.TEXT | Keeps.TEXT_ARRAYS,
            names=NameRule(lambda name: re.sub(_NOT_IN_SAFETENSORS, "_", name)),
        ),
    ),
    Format(
        "pickle", "Python pickle", "pickle", (".pkl", ".pickle"), matches(rb"\x80[\x02-\x05]|" + _OLD_PICKLE),
        evidence=Evidence.SHORT_MAGIC,
    ),
)  # fmt: skip
