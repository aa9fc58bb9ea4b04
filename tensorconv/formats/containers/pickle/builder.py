"""The tree for a pickle's values, within the limits on depth, size and repetition."""

from collections.abc import Callable, Iterable, Iterator
from collections.abc import Sequence as Listed
from contextlib import contextmanager

from tensorconv.core.errors import FormatError
from tensorconv.core.names import by_name
from tensorconv.core.strings import Strings
from tensorconv.core.thresholds import is_large
from tensorconv.core.traits import Traits
from tensorconv.core.tree import (
    MISSING,
    BareKey,
    Keyed,
    Link,
    Missing,
    Node,
    Opaque,
    Record,
    Scalar,
    Sequence,
    Text,
    Texts,
    Times,
    Unreadable,
    kind_of,
    times,
    with_traits,
)
from tensorconv.core.visits import Visits
from tensorconv.formats.containers.pickle.columns import (
    MANY_VALUES,
    NEVER_NUMBERS,
    NUMBERS,
    STRINGS,
    column,
    vector,
)
from tensorconv.formats.containers.pickle.machine import Tally
from tensorconv.formats.containers.pickle.values import Dict, Pairs, Value, pairs_of, text_of

_MAX_KEY_PARTS, _MAX_KEY_DEPTH = 16, 1

Interpreter = Callable[[Value, "Builder"], Node | None]  # gives None for a value that it does not know


class Builder:
    def __init__(self, file_size: int, interpreters: Iterable[Interpreter], *, keeps_lists: bool) -> None:
        self.tally = Tally()
        self.notes: list[str] = []
        self.losses: list[str] = []
        self._interpreters = interpreters
        self._keeps_lists = keeps_lists
        self._visits = Visits(file_size)
        self._depth = 0
        self._is_linking = False

    def node(self, value: Value) -> Node:
        key, visits = id(value), self._visits
        if key not in self.tally.shared:
            return self._built(value)
        if visits.is_ancestor(key):
            return Link(Traits(identity=visits.identities[key]))
        if built := visits.finished.get(key):
            if self._is_linking and (identity := built.node.traits.identity) is not None:
                return Link(Traits(identity=identity))
            return visits.again(key, self._depth, repeated=built.extent.items > 1)
        visits.enter(key, self._depth)
        node = self._built(value)
        # Python itself shares what cannot change, so that means nothing.
        is_value = isinstance(node, Scalar | Text | Missing | Opaque) or (
            isinstance(node, Times) and not node.shape
        )
        can_change = not (is_value or isinstance(value, tuple | bytes))
        if key in visits.identities or (can_change and node.traits.identity is None):
            node = with_traits(node, node.traits._replace(identity=visits.identities[key]))
        visits.leave(key, node)
        return node

    @contextmanager
    def linking(self) -> Iterator[None]:
        """Inside, an item that is already in the tree is a `Link`."""
        was_linking, self._is_linking = self._is_linking, True
        try:
            yield
        finally:
            self._is_linking = was_linking

    @contextmanager
    def deeper(self) -> Iterator[None]:
        self._depth += 1
        try:
            self.spend(0)
            yield
        finally:
            self._depth -= 1

    def spend(self, items: int, *, text_bytes: int = 0, height: int = 0, repeated: bool = False) -> None:
        self._visits.spend(self._depth + height, items, text_bytes=text_bytes, repeated=repeated)

    def record(self, pairs: Pairs) -> Record:
        named = by_name(((self._key(key), value) for key, value in pairs), self.notes)
        values = list(named.values())
        if is_large(len(values), MANY_VALUES) and set(map(type, values)) == {Dict} and not self._keeps_lists:
            return Record(Keyed(list(named), column(values, self)))
        return Record({name: self.node(value) for name, value in named.items()})

    def named(self, value: Value) -> dict[str, Value]:
        """The entries of a dict or an OrderedDict that have text for a key."""
        pairs = pairs_of(value)
        self.spend(len(pairs))
        return {self._key(key): item for key, item in pairs if isinstance(key, str | bytes)}

    def items(self, values: Listed[Value]) -> Node:
        if not self._keeps_lists and (numbers := vector(values)):
            self.spend(len(values))
            return numbers
        if is_large(len(values), MANY_VALUES):
            types = set(map(type, values))
            if types <= NUMBERS | STRINGS or (types & NEVER_NUMBERS and not self._keeps_lists):
                return Sequence.of(column(values, self))
        nodes = list(map(self.node, values))
        if not self._keeps_lists:
            scalars = [node.value for node in nodes if isinstance(node, Scalar)]  # NumPy's among them
            return (len(scalars) == len(nodes) and vector(scalars)) or Sequence.of(nodes)
        has_layers = any(isinstance(node, Record) for node in nodes)  # where None is one without weights
        return Sequence.of(None if has_layers and node is MISSING else node for node in nodes)

    def texts(self, values: Listed[Value]) -> Texts | None:
        """The values as an array, if all are text."""
        kinds = set(map(type, values))
        if not kinds or not kinds <= STRINGS:
            return None
        self.spend(0, text_bytes=sum(map(len, values)))
        strings = Strings.of(values)
        if not strings.is_unicode() or (bytes in kinds and not strings.data.all()):
            return None
        self.spend(len(values))
        return Texts.of(strings)

    def _built(self, value: Value) -> Node:
        self._depth += 1
        try:
            self.spend(1, text_bytes=len(value) if isinstance(value, str | bytes) else 0)
            match value:
                case None:
                    return MISSING
                case str():  # A global is just its name.
                    return Text((str(value),))
                case int() if not -(2**63) <= value < 2**64:
                    return Opaque(f"integer of {value.bit_length():,} bits")
                case int() | float():
                    return Scalar(value)
                case list() | tuple():
                    return self.items(value)
                case Dict():
                    return self.record(value.pairs)
            for interpret in self._interpreters:
                if (node := interpret(value, self)) is not None:
                    return node
            return Opaque("Python object")
        except FormatError as error:
            return Unreadable(error.cause, is_damage=True)
        finally:
            self._depth -= 1

    def _key(self, key: Value, depth: int = 0) -> str:
        if (text := text_of(key)) is not None:
            self.spend(0, text_bytes=len(text))
            return str(text)
        if isinstance(key, tuple):
            if depth > _MAX_KEY_DEPTH or len(key) > _MAX_KEY_PARTS:
                return self._unspelled("tuple")
            parts = ",".join(self._key(part, depth + 1) for part in key)
            return f"({parts})" if depth or not parts else parts
        match self.node(key):
            case Scalar(bool(flag)):
                return BareKey(str(flag).lower())
            case Scalar(number):
                return BareKey(number)
            case Text(rows):
                return rows[0]
            case Missing():
                return BareKey("None")
            case Times(size=1) as time:
                spelled = (
                    times.seconds(time).values().item()
                    if time.is_duration
                    else times.spelled(time).strings().tolist()[0]
                )
                return str(spelled)
            case other:
                return self._unspelled(other.traits.cls.name if other.traits.cls else kind_of(other))

    def _unspelled(self, kind: str) -> str:
        self.losses.append(
            f"a key of the kind '{kind}' has no spelling, so its item is named after that kind"
        )
        return kind
