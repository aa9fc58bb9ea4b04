"""What a format can hold. `ops.adapt` fits a tree to this, so that no writer has to."""

from collections.abc import Callable, Mapping
from enum import Enum, Flag, auto
from functools import cache
from typing import NamedTuple

from tensorconv.core.elements import ALL_TYPES
from tensorconv.core.names import NameRule


class Layout(Enum):
    """What a writer gets as its root."""

    ONE = "one array"  # that array
    TABLE = "one table"  # a `Table`, or a lone array or list
    FLAT = "named arrays"  # a `Record` of leaves, under dotted names
    NESTED = "nested arrays"  # a plain `Record`, unless it keeps `ANY_ROOT`

    @property
    def is_one_item(self) -> bool:
        return self in (Layout.ONE, Layout.TABLE)


class Keeps(Flag):
    """What a format has a place for. Beside each stands what a writer gets if it has none."""

    NOTHING = 0
    TEXT = auto()  # no `Text`
    NUL_TEXT = auto()  # text without NULs at its end, and as uint8 if it has others
    RAW_TEXT = auto()  # text that is not UTF-8 as uint8
    CHAR_ARRAYS = auto()  # a `Text` of several rows as `Texts`, and none with an `empty_shape`
    TEXT_ARRAYS = auto()  # `Texts` as a list
    BYTE_ARRAYS = auto()  # as RAW_TEXT, for `Texts` alone
    MISSING_TEXT = auto()  # a missing string as an empty one
    TIMES = auto()  # points in time as `Texts`, and durations as seconds
    DURATIONS = auto()  # durations as seconds, though it has other times
    FRACTIONAL_TIMES = auto()  # `Times` with int64 counts
    ZONES = auto()  # `Times` in UTC
    CATEGORIES = auto()  # their labels as `Texts`; in a format without text, their codes
    CODES = auto()  # of categories: every code without a label as a missing value
    SPARSE = auto()  # a dense array
    NUMBERS = auto()  # a `Scalar` as an array of one element
    EMPTY_SHAPES = auto()  # every empty array as one of shape (0,), and an empty list as an empty struct
    COLUMN_NAMES = auto()  # no `traits.column_names`
    GRIDS = auto()  # containers with one axis
    RECORDS = auto()  # a struct array as a list of structs
    TABLES = auto()  # a table as a struct of columns
    MIXED_COLUMNS = auto()  # for `Layout.TABLE`: columns that are `uniform`
    NESTED_COLUMNS = auto()  # for `Layout.TABLE`: columns of single values
    HOLES = auto()  # a hole as [], and no field that every record lacks
    MISSING = auto()  # NaN among numbers; elsewhere a hole if it has those, and else []
    ATTRIBUTES = auto()  # an item NAME@ATTRIBUTE beside the item that had it
    TABLE_LABELS = auto()  # as ATTRIBUTES, for a table's description and its columns' descriptions and units
    SHARING = auto()  # no `Link` and no `traits.identity`
    VIEWS = auto()  # Without it, arrays that are views of the same values are read back as copies.
    SHARED_OBJECTS = auto()  # as SHARING, for the items whose class it keeps
    ANY_CLASS = auto()  # only the classes, and the `Opaque` items, of the systems in `Holds.classes`
    CLASS_NAMES = auto()  # as ANY_CLASS, for the name of a struct's class alone
    ANY_ROOT = auto()  # a plain `Record` of variables
    # The rest say what a file cannot tell apart, which `diff` then does not either.
    TYPES = auto()  # one type of number from another
    KINDS = auto()  # a list of like items from an array or a table, and a vector from a matrix of one row
    NANS = auto()  # NaN from a missing value
    SPELLINGS = auto()  # a number or a time from the text that spells it
    KEYS = auto()  # the key 1 from the key "1"

    ANY_TEXT = TEXT | NUL_TEXT | RAW_TEXT
    TYPED = TYPES | KINDS | NANS | SPELLINGS
    OBJECTS = (
        TEXT_ARRAYS
        | MISSING_TEXT
        | TIMES
        | CATEGORIES
        | TABLES
        | SHARING
        | ANY_CLASS
        | CLASS_NAMES
        | SHARED_OBJECTS
    )


@cache
def members(keeps: Keeps) -> frozenset[Keeps]:
    """A set answers faster than a flag."""
    return frozenset(keeps)


ARRAYS = Keeps.TYPED | Keeps.EMPTY_SHAPES
_PARTS = {
    Keeps.ANY_CLASS: Keeps.CLASS_NAMES,
    Keeps.ATTRIBUTES: Keeps.TABLE_LABELS,
    Keeps.RAW_TEXT: Keeps.BYTE_ARRAYS,
    Keeps.SHARING: Keeps.SHARED_OBJECTS,
}


class Holds(NamedTuple):
    dtypes: tuple[str, ...] = ALL_TYPES  # Narrow floats that are not listed are widened.
    layout: Layout = Layout.ONE
    keeps: Keeps = ARRAYS
    # The systems whose classes it holds, and whose field names it then takes as they are.
    classes: tuple[str, ...] = ()
    classes_are_types: bool = False  # such as a decimal, which an array that has lost its class is no more
    names: NameRule = NameRule()
    field_names: NameRule | None = None  # if a struct's differ from `names`
    column_names: NameRule | None = None  # if a table's differ from `names`
    category_names: NameRule = NameRule()
    sparse_dtypes: tuple[str, ...] | None = None  # if they are fewer than `dtypes`
    attributes: Callable[[str], object] | None = None  # for `Layout.ONE`: whether its array can have this one
    # The unit that it writes for a kind of time and a unit that it lacks.
    finer_units: Mapping[tuple[str, str], str] = {}
    compression: bool = False  # inside the format; any file can be wrapped in gzip
    empty_arrays: bool = True  # whether a file can be of an array without elements
    opens_in_spreadsheets: bool = False
    min_rank: int = 0  # The items of a column are left as they are.
    max_rank: int = 32
    is_stack: Callable[[tuple[int, ...]], bool] | None = None  # whether that shape is a file for each row
    max_extent: int | None = None
    max_variable_bytes: int | None = None
    max_variable_elements: int | None = None

    def plain(self) -> "Holds":
        """What --plain writes. A format of tables has no objects to begin with."""
        objects = Keeps.NOTHING if self.layout is Layout.TABLE else Keeps.OBJECTS
        return self._replace(keeps=self.keeps & ~objects, classes=())

    def shared_with(self, other: "Holds") -> "Holds":
        """What both can hold, as far as kinds of node go."""
        keeps = self._implied_keeps() & other._implied_keeps()
        either = [side.classes for side in (self, other) if Keeps.ANY_CLASS not in side.keeps]
        classes = tuple(set(either[0]).intersection(*either)) if either else ()
        return Holds(
            layout=min(self.layout, other.layout, key=list(Layout).index),
            keeps=keeps,
            classes=classes,
            min_rank=max(self.min_rank, other.min_rank),
            attributes=(self.attributes or other.attributes) if Keeps.ATTRIBUTES in keeps else None,
        )

    def _implied_keeps(self) -> Keeps:
        keeps = (
            self.keeps
            if self.layout is Layout.TABLE
            else self.keeps | Keeps.NESTED_COLUMNS | Keeps.MIXED_COLUMNS
        )
        for whole, part in _PARTS.items():
            keeps |= part if whole in keeps else Keeps.NOTHING
        return keeps


EVERYTHING = Holds(layout=Layout.NESTED, keeps=~Keeps.NOTHING)
