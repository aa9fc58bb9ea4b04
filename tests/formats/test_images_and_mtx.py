"""PNG against a decoder and an encoder that are written out here, and Matrix Market against its specification."""

import os
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from PIL import Image, PngImagePlugin

import tensorconv
from tests.support import SAMPLES, assert_same

COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(rows, width, bits, colour):
    # Each row is stored as its difference from the one above.
    filtered = np.pad(np.diff(rows, axis=0, prepend=np.uint8(0)), ((0, 0), (1, 0)), constant_values=2)
    header = struct.pack(">IIBB3x", width, len(rows), bits, colour)
    parts = chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(filtered.tobytes())), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("channels", COLOUR_TYPES)
def test_every_depth_and_colour_both_ways(dtype, channels):
    image = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (5, 7, channels), dtype).squeeze()
    rows = image.astype(">" + dtype).reshape(5, -1).view("u1")
    Path("theirs.png").write_bytes(png(rows, 7, 8 * image.itemsize, COLOUR_TYPES[channels]))
    assert_same(tensorconv.load("theirs.png"), image)
    tensorconv.save("ours.png", image)
    assert Path("ours.png").read_bytes()[16:26] == Path("theirs.png").read_bytes()[16:26]
    assert_same(tensorconv.load("ours.png"), image)


@pytest.mark.parametrize(("bits", "wanted"), [(1, [0, 0, 0, 1, 1, 0, 1, 1]), (2, [0, 1, 2, 3]), (4, [1, 11])])
def test_few_shades_are_not_stretched(bits, wanted):
    Path("a.png").write_bytes(png(np.uint8([[0b00011011]]), len(wanted), bits, 0))
    assert tensorconv.load("a.png").tolist() == [wanted]
    tensorconv.convert("a.png", "b.png", strict=True, verify=True)
    assert_same(Image.open("b.png"), Image.open("a.png"))  # which stretches them
    tensorconv.convert("a.png", "b.npy", strict=True)


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "I;16"])
def test_what_an_image_says_of_itself_is_kept_or_reported(mode, cli):
    chunks, profile = PngImagePlugin.PngInfo(), bytes(range(256)) * 8000
    chunks.add_text("Comment", "0.25 mm")
    chunks.add_text("Title", "café", zip=True)
    chunks.add_itxt("Author", "湯川", zip=True)
    chunks.add(b"gAMA", struct.pack(">I", 45455))
    image = Image.fromarray(np.uint8([[0, 200, 7]])).convert(mode)
    clear = (1, 2, 3) if mode == "RGB" else 7
    image.save("a.png", pnginfo=chunks, dpi=(300, 600), icc_profile=profile[:999], transparency=clear)
    assert cli("convert", "a.png", "-o", "b.png", "--strict", "--verify") == (0, "", "")
    assert Image.open("b.png").info == Image.open("a.png").info
    assert_same(Image.open("b.png").convert("RGBA"), Image.open("a.png").convert("RGBA"))
    assert "@gamma" in cli("convert", "a.png", "-o", "a.npy").err
    image.save("a.png", icc_profile=profile)
    assert tensorconv.load("a.png", "x@profile").tobytes() == profile


def test_an_interlaced_image():
    header, passes = struct.pack(">IIBB2xB", 2, 2, 8, 0, 1), zlib.compress(bytes([0, 1, 0, 2, 0, 3, 4]))
    parts = chunk(b"IHDR", header), chunk(b"IDAT", passes), chunk(b"IEND", b"")
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(parts))
    assert tensorconv.load("a.png").tolist() == [[1, 2], [3, 4]]


def test_a_palette_image_is_its_indices(cli):
    image = Image.fromarray(np.uint8([[0, 2], [1, 0]]))
    image.putpalette([9, 9, 9, 255, 0, 0, 0, 0, 255])
    image.save("a.png")
    assert cli("convert", "a.png", "-o", "a.npz").status == 0
    assert (np.load("a.npz")["x"].tolist(), np.load("a.npz")["x@palette"][1].tolist()) == (
        [[0, 2], [1, 0]],
        [255, 0, 0],
    )


def test_a_stack_gives_numbered_files(cli):
    assert cli("convert", SAMPLES / "digits.lush", "-d", "out", "--to", "png") == (0, "", "")
    assert sorted(os.listdir("out")) == [f"digits.{number:02}.png" for number in range(1, 41)]
    assert_same(Image.open("out/digits.03.png"), tensorconv.load(SAMPLES / "digits.lush")[2])
    assert "-d" in cli("convert", SAMPLES / "digits.lush", "-o", "a.png").err


def test_fractions_are_no_pixels(cli):
    np.save("a.npy", np.full((2, 2), 0.5))
    assert "holds 0.5" in cli("convert", "a.npy", "-o", "a.png").err


def test_a_damaged_image_is_refused(cli):
    data = bytearray(png(np.uint8([[1, 2]]), 2, 8, 0))
    data[-13] ^= 1
    Path("a.png").write_bytes(data)
    assert "damaged" in cli("convert", "a.png", "-o", "a.npy").err


@pytest.mark.parametrize("height", [2, 2**26])
def test_rows_that_are_lacking_are_not_black(height, cli):
    data = png(np.uint8([[1, 2]]), 2, 8, 0)
    Path("a.png").write_bytes(data[:8] + chunk(b"IHDR", struct.pack(">IIBB3x", 2, height, 8, 0)) + data[33:])
    assert "fewer rows" in cli("convert", "a.png", "-o", "a.npy").err


def test_without_pillow_the_command_says_how_to_install_it(cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "tensorconv.formats.png", raising=False)
    monkeypatch.setitem(sys.modules, "PIL", None)
    assert "pip install pillow" in cli("convert", SAMPLES / "digits.lush", "--slice", "0", "-o", "a.png").err


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("coordinate real symmetric\n% a comment\n2 2 2\n1 1 0.1\n2 1 -3", [[0.1, -3], [-3, 0]]),
        ("coordinate pattern general\r\n2 3 1\r\n1 3\r\n", [[0, 0, 1], [0, 0, 0]]),
        ("coordinate integer general\n1 1 2\n1 1 9007199254740992\n1 1 1\n", [[2**53 + 1]]),
        ("array complex general\n2 1\n1 2\n3 4\n", [[1 + 2j], [3 + 4j]]),
    ],
)
def test_matrix_market_is_read(text, wanted):
    Path("a.mtx").write_bytes(f"%%MatrixMarket matrix {text}".encode())
    matrix = tensorconv.load("a.mtx")
    assert (matrix.toarray() if "coordinate" in text else matrix).tolist() == wanted


@pytest.mark.parametrize(
    "banner",
    [
        "%MatrixMarket matrix",
        "\n%%matrixmarket MATRIX",
        "%% Matrix Market matrix",
        "% by hand\n% %MatrixMarket matrix",
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_other_banners_of_matrix_market(banner, line_end):
    Path("a").write_text(f"{banner} Coordinate Real General\n1 2 1\n1 2 1.5\n", newline=line_end)
    assert tensorconv.load("a").toarray().tolist() == [[0, 1.5]]


def test_matrix_market_is_written_exactly():
    matrix = scipy.sparse.random_array((30, 20), rng=np.random.default_rng(0), density=0.2)
    tensorconv.save("a.mtx", matrix, verify=True)
    assert Path("a.mtx").read_text().startswith("%%MatrixMarket matrix coordinate real general\n")
    assert_same(scipy.io.mmread("a.mtx").toarray(), matrix.toarray())


@pytest.mark.parametrize(
    "body",
    [
        "2 2 3\n1 1 5\n",
        "2 2 1\n3 1 5\n",
        "2 2 99999999999\n",
        "2 2 1\n1 1 1,5\n",
        "2 2 1\n1 1 1e999\n",
        "2 2 1\n1 1 -1e-999\n",
        "2 2 1\n1 1 5 6\n",
        "2 2 1\n1 1 5\0\n",
    ],
)
def test_a_damaged_matrix_is_refused(body):
    Path("a.mtx").write_text("%%MatrixMarket matrix coordinate real general\n" + body)
    with pytest.raises(tensorconv.FormatError):
        tensorconv.load("a.mtx")


@pytest.mark.parametrize(
    "text",
    [
        "coordinate unsigned-integer skew-symmetric\n2 2 1\n2 1 5\n",
        f"array integer skew-symmetric\n2 2\n{-(2**63)}\n",
    ],
)
def test_a_mirrored_integer_does_not_wrap_around(text):
    Path("a.mtx").write_text("%%MatrixMarket matrix " + text)
    with pytest.raises(tensorconv.FormatError, match="negative"):
        tensorconv.load("a.mtx")


@pytest.mark.parametrize("values", [[[-0.0, 1.5], [0.0, -0.25]], [[complex(-0.0, 0), complex(1, -0.0)]]])
def test_a_dense_matrix_keeps_the_sign_of_zero(values):
    tensorconv.save("a.mtx", np.array(values))
    assert_same(tensorconv.load("a.mtx"), np.array(values))


@pytest.mark.parametrize(
    ("kind", "lines", "wanted"),
    [
        ("real symmetric", "-0\n2\n0", [[-0.0, 2], [2, 0]]),
        ("real symmetric", "1\n-0\n3", [[1, -0.0], [-0.0, 3]]),
        ("real skew-symmetric", "-0", [[0, 0], [-0.0, 0]]),
        ("complex hermitian", "1 0\n-0 2\n3 0", [[1, complex(-0.0, -2)], [complex(-0.0, 2), 3]]),
    ],
)
def test_so_does_one_that_stores_a_triangle(kind, lines, wanted):
    Path("a.mtx").write_text(f"%%MatrixMarket matrix array {kind}\n2 2\n{lines}\n")
    assert_same(tensorconv.load("a.mtx"), np.array(wanted))


@pytest.mark.parametrize("shape", [(4, 5, 1), (1, 4, 5)])
def test_an_axis_that_an_image_lacks_is_reported(shape, cli):
    np.save("a.npy", np.zeros(shape, np.uint8))
    assert "axis of length 1: 'x'" in cli("convert", "a.npy", "-o", "a.png").err
    assert cli("convert", "a.npy", "-o", "a.png", "--strict", "--squeeze") == (0, "", "")
