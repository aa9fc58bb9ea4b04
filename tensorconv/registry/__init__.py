"""One row for each format. Its module is named by a string, and imported only when a file needs it."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, cast

from tensorconv.core.errors import FormatError, TensorconvError, suggestion
from tensorconv.registry import sniffers
from tensorconv.registry.holds import (
    ALL_TYPES,
    COMPLEX,
    FLOATS,
    SIGNED,
    UNSIGNED,
    Holds,
    Layout,
    Names,
    Strings,
)
from tensorconv.registry.sniffers import Sniffer, matches

if TYPE_CHECKING:
    from tensorconv.formats import Reader, Writer


class Format(NamedTuple):
    name: str
    title: str
    module: str  # below tensorconv.formats
    suffixes: tuple[str, ...]  # the first is the one that outputs get
    sniff: Sniffer
    holds: Holds | None = None  # None if it is only read
    version: str = ""
    is_text: bool = False

    def reader(self) -> "Reader":
        return cast("Reader", import_module(f"tensorconv.formats.{self.module}").read)

    def writer(self) -> "Writer":
        return cast("Writer", import_module(f"tensorconv.formats.{self.module}").write)


_INT32_MAX = 2**31 - 1
_LUSH_TYPES = ("uint8", "int8", "int16", "int32", *FLOATS)
_MATLAB = Holds(
    ("bool", *SIGNED, *UNSIGNED, *FLOATS, *COMPLEX),
    Layout.NESTED,
    Names.MATLAB,
    Strings.MATLAB,
    sparse=True,
    compression=True,
    min_rank=2,
)

# Formats with a magic number come first, because the first sniffer to accept a file decides.
FORMATS = (
    Format(
        "lush", "Lush binary matrix (NORB)", "lush.binary", (".lush",),
        matches(rb"[\x51-\x57]\x4c\x3d\x1e|\x1e\x3d\x4c[\x51-\x57]"),
        Holds(_LUSH_TYPES, max_rank=11, max_extent=_INT32_MAX),
    ),
    Format(
        "eblearn", "EBLearn matrix", "lush.eblearn", (".eblearn",),
        matches(rb"[\x58-\x5b]\x4c\x3d\x1e|\x1e\x3d\x4c[\x58-\x5b]"),
        Holds(("uint8", "int32", "int64", "uint32", "uint64", *FLOATS), max_rank=8, max_extent=_INT32_MAX),
    ),
    Format(
        "lush-ascii", "Lush ASCII matrix", "lush.ascii", (".lush-ascii",),
        matches(rb"(\xef\xbb\xbf)?\s*(\.MAT|TAM\.)\s"),
        Holds(("float64",), max_rank=11, max_extent=_INT32_MAX),
        is_text=True,
    ),
    Format(
        "idx", "IDX (MNIST)", "idx", (".idx",),
        matches(rb"\0\0[\x08\x09\x0b-\x0e][\0-\x20]"),
        Holds(_LUSH_TYPES, max_extent=_INT32_MAX),
    ),
    Format("npy", "NumPy array", "numpy.npy", (".npy",), matches(rb"\x93NUMPY"), Holds(ALL_TYPES)),
    Format(
        "npz", "NumPy archive", "numpy.npz", (".npz",),
        matches(rb"PK(\x03\x04|\x05\x06)"),
        Holds(ALL_TYPES, Layout.FLAT, Names.PATH, Strings.UNICODE, compression=True),
    ),
    Format(
        "mat", "MATLAB v5, v6 and v7", "matlab.v5", (".mat",),
        sniffers.matlab_version(1),
        _MATLAB._replace(max_extent=_INT32_MAX, max_variable_bytes=_INT32_MAX),
        version="5",
    ),
    Format("mat", "MATLAB v7.3", "matlab.v73", (".mat",), sniffers.matlab_version(2), _MATLAB, version="7.3"),
    Format(
        "hdf5", "HDF5", "hdf5", (".h5", ".hdf5", ".hdf"),
        sniffers.is_hdf5,
        Holds(ALL_TYPES, Layout.NESTED, Names.PATH, Strings.UNICODE, compression=True),
    ),
    Format(
        "safetensors", "safetensors", "safetensors", (".safetensors",),
        matches(rb".{4}\0{4}\{"),
        Holds(tuple(name for name in ALL_TYPES if name != "complex128"), Layout.FLAT, Names.UNICODE,
              Strings.UNICODE),
    ),
    Format(
        "mat", "MATLAB v4", "matlab.v4", (".mat",),
        sniffers.is_matlab_v4,
        _MATLAB._replace(dtypes=("float64", "complex128"), layout=Layout.FLAT, compression=False, max_rank=2,
                         max_extent=_INT32_MAX, max_variable_elements=10**8),
        version="4",
    ),
    Format("t7ios", "torch2ios network", "t7ios", (".t7ios",), sniffers.is_t7ios),
    Format(
        "t7", "Torch7", "t7", (".t7", ".net"),
        sniffers.is_t7,
        Holds(("uint8", *SIGNED, "float16", *FLOATS, *COMPLEX), Layout.NESTED, strings=Strings.BYTES,
              numbers=True, min_rank=1, empty_shapes=False),
    ),
    Format(
        "octave", "Octave text", "matlab.octave", (),
        matches(rb"(?:[#%][^\n]*\n|\s)*?[#%] name: [^\n]*\n[#%] type: "),
        is_text=True,
    ),
    Format(
        "text", "Text: save -ascii, CSV, TSV", "text", (".txt", ".csv", ".tsv"),
        lambda head: sniffers.is_text(head) and not sniffers.foreign_kind(head),
        Holds(("int64", "uint64", "float64"), min_rank=2, max_rank=2),
        is_text=True,
    ),
)  # fmt: skip

READABLE = tuple(dict.fromkeys(row.name for row in FORMATS))
WRITABLE = tuple(dict.fromkeys(row.name for row in FORMATS if row.holds))


def named(name: str, version: str = "") -> Format:
    """The format `name`, in its usual version unless another is given."""
    for row in FORMATS:
        if row.name == name and version in ("", row.version):
            return row
    raise TensorconvError(f"there is no format '{name}'{suggestion(name, READABLE)}")


def by_suffix(suffix: str) -> Format | None:
    return next((row for row in FORMATS if suffix.lower() in row.suffixes), None)


def detect(head: bytes, demanded: str | None = None) -> Format:
    """The format of a file that begins with `head`. A `demanded` format is taken whatever they say."""
    for row in FORMATS:
        if demanded in (None, row.name) and row.sniff(head):
            return row
    if demanded:
        return named(demanded)
    raise FormatError(
        sniffers.foreign_kind(head)
        or f"not in a known format (it begins with {head[:8].hex(' ')}); 'tensorconv formats' lists them"
    )
