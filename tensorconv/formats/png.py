"""PNG images, as height x width (grey) or height x width x channels, with the samples as stored.

    the signature, and then chunks: uint32 length, four letters, the data, CRC-32

Pillow's codec filters and deflates the samples. What the other chunks say becomes attributes, so an image with a
palette is its indices, as in MATLAB's `imread`. Pillow has no mode for colour of 16 bits, so such an image is
decoded once for each byte, and is written as its unfiltered rows.
"""

import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from tensorconv.core.errors import FormatError, LimitError, LossError, decoding
from tensorconv.core.files.source import CHUNK_BYTES, Cursor, Source
from tensorconv.core.limits import check_expansion
from tensorconv.core.names import by_name
from tensorconv.core.running.scope import remembered
from tensorconv.core.strings import encode
from tensorconv.core.tensors.copy import to_array
from tensorconv.core.tensors.storage import Array, Storage
from tensorconv.core.tensors.tensor import Tensor
from tensorconv.core.traits import Class, Traits
from tensorconv.core.tree import Contents, Node, Opaque, Record, Text, with_traits
from tensorconv.core.wording import counted
from tensorconv.formats import ReadOptions, WriteOptions

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER = struct.Struct(">IIBB2xB")
_GREY, _PALETTE = 0, 3
_MODES = {_GREY: "L", _PALETTE: "L", 4: "LA", 2: "RGB", 6: "RGBA"}  # Pillow's, by colour type
_FEW_BITS = {Class("PNG", f"grey of {bits} bits", builtin=True): bits for bits in (2, 4)}
# The attribute that each chunk becomes, in an order that the standard allows.
_NAMES = {
    b"cHRM": "chromaticities", b"cICP": "code_points", b"gAMA": "gamma", b"iCCP": "profile", b"sRGB": "srgb_intent",
    b"sBIT": "significant_bits", b"PLTE": "palette", b"tRNS": "transparency", b"bKGD": "background",
    b"pHYs": "resolution", b"eXIf": "exif", b"tIME": "modified", b"tEXt": "text",
}  # fmt: skip
_FIELDS = {b"gAMA": "I", b"cHRM": "8I", b"pHYs": "IIB", b"tIME": "H5B"}  # The others are runs of one type.
_OF_ANIMATIONS = (b"acTL", b"fcTL", b"fdAT")
_MAX_INFLATED_BYTES, _MAX_DEFLATION = 2**26, 1032


class _Header(NamedTuple):
    width: int
    height: int
    bits: int
    colour: int
    is_interlaced: int = 0


def read(source: Source, options: ReadOptions) -> Contents:
    places, cursor = defaultdict[bytes, list[tuple[int, int]]](list), Cursor(source, len(_SIGNATURE))
    while b"IEND" not in places:
        length, kind = cursor.unpack(">I4s", "a chunk")
        places[kind].append((cursor.skip(length + 4, "a chunk") - 8, length))

    def chunks(kind: bytes) -> Iterator[bytes]:
        return (_chunk(source, *place) for place in places[kind])

    with decoding("PNG image"):
        header = _Header(*_HEADER.unpack(b"".join(chunks(b"IHDR"))))
        width, height, bits, colour, _ = header
        if colour not in _MODES or bits not in ((1, 2, 4, 8, 16) if colour in (_GREY, _PALETTE) else (8, 16)):
            raise ValueError(f"there is no colour type {colour} of {bits} bits")
        others = {kind: list(chunks(kind)) for kind in places if kind[0] & 32 or kind == b"PLTE"}
        attributes = _attributes(others, colour)
        frames = sum(int.from_bytes(data[:4]) for data in others.get(b"acTL", ()))
    channels = len(_MODES[colour])
    shape = (height, width, channels) if channels > 1 else (height, width)
    dtype = np.dtype(np.uint16 if bits == 16 else np.bool_ if (bits, colour) == (1, _GREY) else np.uint8)

    def load() -> Storage:
        check_expansion(height * width * channels * dtype.itemsize, source.size, "the image")
        with decoding("or truncated PNG image", source.name):
            return Tensor.of(_samples(header, b"".join(chunks(b"IDAT"))).astype(dtype, copy=False)).storage

    tensor = Tensor.deferred(remembered(load), dtype, shape)
    cls = next((cls for cls, own in _FEW_BITS.items() if (own, _GREY) == (bits, colour)), None)
    return Contents(
        with_traits(tensor, Traits(cls, attributes=attributes)) if cls or attributes else tensor,
        losses=[f"skipped {counted(frames - 1, 'further frame')}"] if frames > 1 else [],
    )


def _chunk(source: Source, start: int, length: int) -> bytes:
    data = source.read(start + 4, length + 8)
    if zlib.crc32(data[:-4]) != int.from_bytes(data[-4:]):
        raise ValueError(f"the chunk at byte {start:,} has a wrong checksum")
    return data[4:-4]


def _samples(header: _Header, data: bytes) -> Array:
    def decoded(mode: str, layout: str) -> Array:
        if needed <= _MAX_DEFLATION * len(data):
            image = np.asarray(Image.frombytes(mode, header[:2], data, "zip", layout, header.is_interlaced))
            # Pillow leaves black the rows that the data lack.
            if image[-1].any() or len(zlib.decompressobj().decompress(data, needed)) == needed:
                return image
        raise ValueError("it has fewer rows than its header says")

    mode = _MODES[header.colour]
    needed = header.height * (1 + (header.width * len(mode) * header.bits + 7) // 8)
    if header.bits <= 8:
        return decoded(mode, mode) if header.bits == 8 else decoded("P", f"P;{header.bits}")
    if len(mode) <= 2:  # A mode of twice as many channels has room for all the bytes.
        return decoded(*["LA" if mode == "L" else "RGBA"] * 2).view(">u2")
    high, low = (decoded(mode, f"{mode};16{end}") for end in "BL")
    return np.asarray(high.astype(np.uint16) << 8 | low)


def _attributes(chunks: Mapping[bytes, list[bytes]], colour: int) -> dict[str, Node]:
    attributes, texts = dict[str, Node](), list[tuple[str, Node]]()
    for kind, (data, *others) in chunks.items():
        name = _NAMES.get(kind)
        if kind in (b"tEXt", b"zTXt", b"iTXt"):
            texts += [_text(kind, own) for own in (data, *others)]
        elif name == "profile":
            attributes[name] = Tensor.of(np.frombuffer(_inflated(data.partition(b"\0")[2][1:]), np.uint8))
        elif name and (name != "palette" or colour == _PALETTE):
            attributes[name] = Tensor.of(_numbers(kind, data, colour))
        elif kind not in _OF_ANIMATIONS:
            attributes[kind.decode("latin-1")] = Opaque("chunk")
    return attributes | ({"text": Record(by_name(texts))} if texts else {})


def _numbers(kind: bytes, data: bytes, colour: int) -> Array:
    if kind in _FIELDS:
        return np.array(struct.unpack(f">{_FIELDS[kind]}", data), np.uint32).squeeze()
    values = np.frombuffer(data, _element_type(kind, colour))
    if kind == b"tRNS":
        return values.astype(np.uint16).reshape(() if colour == _GREY else -1)
    return values.reshape(-1, 3) if kind == b"PLTE" else values


def _element_type(kind: bytes, colour: int) -> str:
    return ">u2" if kind in (b"tRNS", b"bKGD") and colour != _PALETTE else "u1"


def _text(kind: bytes, data: bytes) -> tuple[str, Node]:
    keyword, _, rest = data.partition(b"\0")
    if kind == b"iTXt":  # whether it is deflated, how, its language, and the keyword in that language
        body = rest[2:].split(b"\0", 2)[2]
        text = (_inflated(body) if rest[0] else body).decode(errors="surrogateescape")
    else:
        text = (rest if kind == b"tEXt" else _inflated(rest[1:])).decode("latin-1")
    return keyword.decode("latin-1"), Text((text,))


def _inflated(data: bytes) -> bytes:
    inflater = zlib.decompressobj()
    inflated = inflater.decompress(data, limit := min(_MAX_INFLATED_BYTES, _MAX_DEFLATION * len(data) + 1))
    if len(inflated) == limit:
        raise LimitError(f"a text or a profile takes {_MAX_INFLATED_BYTES:,} bytes or more")
    if not inflater.eof:
        raise FormatError("damaged PNG image: a text or a profile is cut short")
    return inflated


def write(root: Node, file: BinaryIO, options: WriteOptions) -> None:
    assert isinstance(root, Tensor)
    samples, attributes = to_array(root), root.traits.attributes
    header = _header(samples, root.traits)
    try:
        described = list(_described(attributes, header.colour))
    except (ValueError, struct.error) as error:
        raise LossError(
            f"its attributes do not fit PNG ({error}); write a format that keeps them, such as npz"
        ) from None
    data = _encoded(header, samples)
    pieces = [(b"IDAT", data[start : start + CHUNK_BYTES]) for start in range(0, len(data), CHUNK_BYTES)]
    file.write(_SIGNATURE)
    for kind, body in ((b"IHDR", _HEADER.pack(*header)), *described, *pieces, (b"IEND", b"")):
        file.write(struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body)))


def _header(samples: Array, traits: Traits) -> _Header:
    (height, width, *channels), bits = samples.shape, 8 * samples.itemsize
    if channels:
        if samples.dtype == np.bool_:
            raise LossError("PNG has no colour of 1 bit; use --dtype uint8")
        return _Header(
            width, height, bits, next(code for code, mode in _MODES.items() if [len(mode)] == channels)
        )
    if isinstance(palette := traits.attributes.get("palette"), Tensor):
        if not (bits == 8 and palette.shape[1:] == (3,) and samples.max() < palette.shape[0] <= 256):
            raise LossError(
                "the image no longer fits its palette; write a format that keeps both, such as npz"
            )
        return _Header(width, height, bits, _PALETTE)
    few = 1 if samples.dtype == np.bool_ else _FEW_BITS.get(traits.cls, bits) if traits.cls else bits
    return _Header(width, height, few if bits == 8 and samples.max() < 2**few else bits, _GREY)


def _encoded(header: _Header, samples: Array) -> bytes:
    if header.bits == 16 and samples.ndim == 3:
        rows = samples.astype(">u2").reshape(header.height, -1).view(np.uint8)
        return zlib.compress(np.pad(rows, ((0, 0), (1, 0))).data)
    if header.bits == 16:
        return Image.fromarray(samples).tobytes("zip", "I;16B")
    is_indexed = header.bits < 8 or header.colour == _PALETTE
    image = Image.frombytes("P" if is_indexed else _MODES[header.colour], header[:2], samples.tobytes())
    return image.tobytes("zip", f"P;{header.bits}" if header.bits < 8 else image.mode)


def _described(attributes: Mapping[str, Node], colour: int) -> Iterator[tuple[bytes, bytes]]:
    for kind, name in _NAMES.items():
        match attributes.get(name):
            case None:
                pass
            case Record(fields) if name == "text":
                yield from map(_text_chunk, fields, fields.values())
            case Tensor() as item if name != "text" and item.dtype.kind in "iu":
                values = item.values().ravel().tolist()
                layout = _FIELDS.get(kind) or f"{len(values)}{np.dtype(_element_type(kind, colour)).char}"
                data = struct.pack(f">{layout}", *values)
                yield kind, b"ICC profile\0\0" + zlib.compress(data) if name == "profile" else data
            case _:
                raise ValueError(f"'{name}' is of another kind")


def _text_chunk(keyword: str, item: Node) -> tuple[bytes, bytes]:
    if not (isinstance(item, Text) and item.is_string and 0 < len(keyword) < 80 and "\0" not in keyword):
        raise ValueError(f"'text.{keyword}' is no string under a keyword")
    kind, flags = (b"tEXt", b"\0") if item.rows[0].isascii() else (b"iTXt", bytes(5))
    return kind, keyword.encode("latin-1") + flags + encode(item.rows[0])
