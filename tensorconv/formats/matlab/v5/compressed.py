"""A compressed variable, which is inflated no further and no sooner than the job needs."""

import math
import zlib
from collections.abc import Iterable, Iterator

from tensorconv.core.errors import FormatError, decoding
from tensorconv.core.files.compression import inflate
from tensorconv.core.files.source import CHUNK_BYTES, MemorySource, Source
from tensorconv.core.files.unpacking import UnpackedSource, WrongSizeError
from tensorconv.core.running.scope import remembered
from tensorconv.core.tensors.storage import Storage
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.thresholds import is_large
from tensorconv.core.tree import Node, Unreadable
from tensorconv.formats.matlab import model
from tensorconv.formats.matlab.v5 import elements
from tensorconv.formats.matlab.v5.elements import BOOL, Elements
from tensorconv.formats.matlab.v5.parser import File, Parser

_FRONT_BYTES = 2**12  # ample for the head of its matrix
_SMALL_FILE_BYTES = 2**16  # whose variables are worth inflating that far at once


class CompressedVariable:
    def __init__(self, file: File, source: Source, start: int, length: int) -> None:
        self._file = file
        self._source, self._start, self._length = source, start, length
        # Taken as bare deflate, the front has no checksum to fail, so that damage can be given its name.
        most = _FRONT_BYTES if is_large(source.size, _SMALL_FILE_BYTES) else _SMALL_FILE_BYTES
        front = source.peek(start + 2, min(most, max(length - 2, 0)))
        bare = zlib.decompressobj(-zlib.MAX_WBITS)
        with decoding("compressed stream", source.name):
            self.front = MemorySource(data := bare.decompress(front, most), source.name)
        self._is_all_in_front = bare.eof and bare.unused_data[:4] == zlib.adler32(data).to_bytes(4)
        cursor = Elements(self.front, file.order)
        self.head = cursor.head()
        self.name = self.head.name if self.head else ""
        self.size = 8 + self.head.length if self.head else 8
        self.is_regular = False  # until all of it is found to be
        self._body = cursor.position

    def node(self, *, reads_values: bool) -> Node:
        head = self.head
        if (
            not head
            or not is_large(self.size, model.STREAMED_BYTES)
            or head.class_code not in elements.NUMERIC_CLASSES
        ):
            return self._parsed(keeps=reads_values)
        if head.part_count == 2:  # The tag of the imaginary part is far inside.
            dtype = model.value_type(head.class_type, head.class_type is not BOOL)
            return Tensor.deferred(remembered(self._complex_storage), dtype, head.view.shape, "F")
        if head.class_type is BOOL and not 0 < self.size - math.prod(head.view.shape) < _FRONT_BYTES:
            return self._parsed(keeps=reads_values)  # Octave's logical sparse matrix
        values, run = self.numbers()
        tensor = Parser(self._file, self.front, values).tensor(run, head.view)
        return model.of_class(head.class_type, [tensor], self.name)

    def numbers(self) -> tuple[Source, elements.Run]:
        """The variable up to the end of its first run of numbers, which must be its last, and that run."""
        run = Elements(self.front, self._file.order, self._body).run(self.size)
        end = run.start + run.length

        def without_padding() -> Iterator[bytes]:
            done = 0
            for chunk in self._chunks():
                # Past the declared size it is all handed on, to be refused.
                yield chunk if done + len(chunk) > self.size + 8 else chunk[: max(end - done, 0)]
                done += len(chunk)

        return UnpackedSource(without_padding, end, self._source.name, self._what), run

    @property
    def _what(self) -> str:
        return f"the variable '{self.name}'"

    def _chunks(self) -> Iterator[bytes]:
        return inflate(self._source.chunks(self._start, self._length), self._source.name)

    def _complex_storage(self) -> Storage:
        node = self._parsed(keeps=True)
        if isinstance(node, Tensor):
            return node.storage
        cause = node.cause if isinstance(node, Unreadable) else f"damaged: {self._what} is not what it says"
        raise FormatError(cause, self._source.name)

    def _parsed(self, *, keeps: bool) -> Node:
        """Unless it `keeps` the bytes that it walks through, large arrays are inflated again when wanted."""
        if self._is_all_in_front:
            return self._walk(Parser(self._file, self.front, self.front, name=self.name))
        try:
            return self._parsed_at(self.size, keeps=keeps)
        except WrongSizeError:  # The checksum shows whether a stream is whole, and some writers miscount.
            return self._parsed_at(sum(map(len, self._chunks())), keeps=keeps)

    def _parsed_at(self, size: int, *, keeps: bool) -> Node:
        values = UnpackedSource(self._chunks, size, self._source.name, self._what)
        walked = values if keeps and size > CHUNK_BYTES else _Passing(self._chunks(), size, self._source.name)
        try:
            node = self._walk(Parser(self._file, walked.opened(), values, name=self.name))
        except FormatError:
            _check(walked)  # A wrong size or checksum is the cause to name.
            raise
        _check(walked)
        return node

    def _walk(self, parser: Parser) -> Node:
        node = parser.matrix()
        if parser.remaining >= 8 and not isinstance(node, Unreadable):
            raise FormatError(f"damaged: {self._what} is longer than it says")
        self.is_regular = (
            bool(self.name) and parser.is_regular and parser.position == parser.source.size == self.size
        )
        return node


def _check(source: "UnpackedSource | _Passing") -> None:
    source.read(source.size - 1, 1)
    source.check()


class _Passing(Source):
    """A stream that is read from front to back. Only the bytes from a little before the latest read are held."""

    def __init__(self, chunks: Iterator[bytes], size: int, name: str) -> None:
        self.name, self.size = name, size
        self._chunks = chunks
        self._held = bytearray()
        self._start = 0
        self._error: FormatError | None = None

    def read_runs(self, offsets: Iterable[int], length: int, into: memoryview) -> None:
        for at, offset in zip(range(0, len(into), length), offsets, strict=True):
            if offset < self._start:
                raise FormatError("damaged: the lengths of its items do not agree", self.name)
            while self._start + len(self._held) < offset + length:
                self._advance(offset)
            into[at : at + length] = memoryview(self._held)[offset - self._start :][:length]

    def _advance(self, offset: int) -> None:
        dropped = min(max(offset - CHUNK_BYTES - self._start, 0), len(self._held))
        del self._held[:dropped]
        self._start += dropped
        try:
            self._held += next(self._chunks)
        except StopIteration:
            raise self._error or WrongSizeError("shorter than it says") from None
        except FormatError as error:
            self._error = error
            raise

    def check(self) -> None:
        if self._start + len(self._held) > self.size or any(self._chunks):
            raise WrongSizeError("longer than it says")
