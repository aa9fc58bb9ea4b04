"""MAT v5 as other programs really write it, and what stays usable of a damaged file."""

import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import tensorconv
from tensorconv.core.files import scratch
from tests.formats.matlab import made
from tests.formats.matlab.made import cell, char, compressed, double, element, matrix, numbers, v5_file
from tests.support import assert_same, needs, octave

A, B = double([[1, 2], [3, 4.5]], name="a"), double(7, name="b")
LARGE = np.arange(300_003).astype("u1").reshape(1, -1)
both_ways = pytest.mark.parametrize("pack", [bytes, compressed], ids=["plain", "compressed"])


def others(cli, path):
    done = cli("inspect", "--json", path)
    return {item["name"]: item["kind"] for item in done._replace(status=0).json()["others"]}


def octets(values, **settings):
    return matrix(made.UINT8, np.shape(values), numbers(values, "u1"), **settings)


class TestLengthsThatAreOff:
    @both_ways
    @pytest.mark.parametrize("values", [[[1, 2, 3, 4, 5]], LARGE], ids=["small", "large"])
    @pytest.mark.parametrize(("counted", "written"), [(False, True), (False, False)])
    def test_padding_of_a_variable(self, pack, values, counted, written):
        gap = -np.size(values) % 8
        variable = octets(values, name="x", miscount=0 if counted else -gap)
        loaded = tensorconv.load(v5_file(pack(variable if written else variable[:-gap]), pack(B)))
        np.testing.assert_equal(dict(loaded), {"x": values, "b": 7})

    @both_ways
    @pytest.mark.parametrize("values", [[[1, 2, 3, 4, 5]], LARGE], ids=["small", "large"])
    def test_padding_that_the_end_of_the_file_lacks(self, pack, values):
        variable = octets(values, name="x")[: -(-np.size(values) % 8)]
        assert_same(tensorconv.load(v5_file(pack(variable)))["x"], np.uint8(values))

    @both_ways
    @pytest.mark.parametrize("count", [9, 100])
    @pytest.mark.parametrize(
        ("each", "is_summed"), [(-3, False), (-3, True), (4, True), (8, False), (8, True)]
    )
    def test_the_items_of_a_cell(self, pack, count, each, is_summed):
        items = [octets([[n] * 5], miscount=each) for n in range(count)]
        loaded = tensorconv.load(
            v5_file(pack(cell(*items, name="c", miscount=is_summed * each * count)), pack(B))
        )
        np.testing.assert_equal(dict(loaded), {"c": [[[n] * 5] for n in range(count)], "b": 7})

    @pytest.mark.parametrize("values", [[[1, 2, 3]], LARGE.repeat(5, 1)], ids=["small", "large"])
    @pytest.mark.parametrize("command", ["load", "inspect"])
    def test_too_large_inside_a_whole_stream(self, values, command, cli):
        path = v5_file(compressed(made.structs("a", octets(values), name="s", miscount=800)), compressed(B))
        if command == "load":
            assert_same(tensorconv.load(path)["s"]["a"], np.uint8(values))
        else:
            assert [item["name"] for item in cli("inspect", "--json", path).json()["tensors"]] == ["s.a", "b"]

    @both_ways
    @pytest.mark.parametrize("claimed", [2, 4])
    def test_a_wrong_number_of_items_is_damage(self, pack, claimed, cli):
        path = v5_file(pack(matrix(made.CELL, (1, claimed), *[double(1)] * 3, name="c")), pack(B))
        assert others(cli, path) == {"c": "damaged"}
        assert tensorconv.load(path, "b") == 7


class TestOneBadPart:
    @both_ways
    def test_every_cut_keeps_the_variables_before_it(self, pack, cli):
        last = pack(cell(char("text"), double([1, 2]), name="last"))
        for length in range(1, len(last), 5):
            path = v5_file(pack(A), last[:length])
            assert "damaged" in others(cli, path).values(), length
            assert_same(tensorconv.load(path, "a"), [[1, 2], [3, 4.5]])
            refused = cli("convert", path, "-o", "all.npz")
            assert (refused.status, "--var" in refused.err) == (2, True)

    def test_the_fields_before_a_cut_stay_usable(self, cli):
        path = v5_file(made.structs("xyz", double(1), double(2), double(3), name="s")[:-70])
        assert others(cli, path) == {"s.y": "damaged", "s.z": "damaged"}
        assert tensorconv.load(path, "s.x") == 1

    @pytest.mark.parametrize("tail", [b"\n", b"<html>not found</html>", bytes(512)])
    def test_stray_bytes(self, tail, cli):
        path = v5_file(A, B, tail)
        assert others(cli, path) == {"damaged_part": "damaged"}
        assert tensorconv.load(path, "b") == 7

    @pytest.mark.parametrize("inner", [double(1), octets(LARGE.repeat(5, 1))], ids=["small", "large"])
    def test_a_wrong_checksum_spoils_only_its_variable(self, inner, cli):
        bad = bytearray(compressed(cell(inner, name="c")))
        bad[-1] ^= 1
        path = v5_file(bad, compressed(B))
        assert others(cli, path) == {"c": "damaged"}
        assert tensorconv.load(path, "b") == 7
        assert cli("convert", path, "--var", "c.1", "-o", "c.npy").status == 2

    def test_a_wrong_checksum_is_an_error_though_only_the_first_value_is_wanted(self, cli):
        bad = bytearray(compressed(double(np.arange(400_000), name="a")))
        bad[-1] ^= 1
        done = cli("convert", v5_file(bad), "--slice", "0,0", "-o", "a.npy")
        assert (done.status, "damaged" in done.err, Path("a.npy").exists()) == (2, True, False)

    @pytest.mark.parametrize("data", [element(99, b"ab"), element(made.UTF32, b"\xff" * 8)])
    def test_text_that_cannot_be_decoded(self, data, cli):
        path = v5_file(made.structs("tx", matrix(made.CHAR, (1, 2), data), double(7), name="s"))
        assert others(cli, path) == {"s.t": "damaged"}
        assert tensorconv.load(path, "s.x") == 7

    def test_v4_and_octave_text(self, cli):
        scipy.io.savemat("v4.mat", {"a": np.eye(2), "b": np.eye(3)}, format="4")
        text = "".join(
            f"# name: {name}\n# type: matrix\n# rows: 2\n# columns: 2\n1 0\n0 1\n" for name in "ab"
        )
        for data in (Path("v4.mat").read_bytes(), text.encode()):
            Path("cut.mat").write_bytes(data[:-4])
            assert others(cli, "cut.mat") == {"b": "damaged"}
            assert_same(tensorconv.load("cut.mat", "a"), np.eye(2))


class TestText:
    def test_characters_beyond_16_bits_are_written_as_pairs(self):
        tensorconv.save("a.mat", {"t": "a😀"})
        assert Path("a.mat").read_bytes()[128:] == char("a😀", name="t")

    @needs("matdump")
    def test_matio_reads_them(self):
        tensorconv.save("a.mat", {"t": "a😀"})
        listed = subprocess.run(
            ["matdump", "-f", "whos", "a.mat"], capture_output=True, text=True, check=True
        )
        assert (listed.stdout.split()[-4:-2], listed.stderr) == (["t", "1x3"], "")

    def test_utf32_is_still_read(self):
        path = v5_file(matrix(made.CHAR, (1, 2), element(made.UTF32, "a😀".encode("utf-32-le")), name="t"))
        assert tensorconv.load(path) == {"t": "a😀"}

    @pytest.mark.parametrize("kind", [1, 2, made.UINT16])
    def test_narrow_text_whatever_its_tag(self, kind):
        path = v5_file(matrix(made.CHAR, (1, 4), element(kind, "café".encode("latin-1")), name="t"))
        assert tensorconv.load(path) == {"t": "café"}

    def test_rows_that_only_utf16_makes_equal_are_not_padded(self):
        rows = element(made.UTF16, np.array([0x61, 0xD83D, 0x62, 0xDE00], "<u2").tobytes())
        tensorconv.convert(v5_file(matrix(made.CHAR, (2, 2), rows, name="t")), "out.mat")
        assert tensorconv.load("out.mat") == {"t": ["ab", "😀"]}

    @pytest.mark.parametrize("version", ["4", "5", "7.3"])
    @pytest.mark.parametrize("shape", [(0, 0), (1, 0), (3, 0), (0, 3), (10**9, 0)])
    def test_empty_text_keeps_its_shape(self, shape, version, cli):
        path = v5_file(matrix(made.CHAR, shape, element(made.UINT16, b""), name="t"))
        assert cli("convert", path, "-o", "b.mat", "--mat-version", version, "--strict").status == 0
        assert cli("convert", "b.mat", "-o", "c.mat").status == 0
        assert struct.unpack_from("<2i", Path("c.mat").read_bytes(), 160) == shape


def test_the_newest_copy_has_the_name_in_v4_and_octave_text():
    with open("v4.mat", "wb") as file:
        for value in (1.0, 2.0):
            scipy.io.savemat(file, {"a": value}, format="4")
    Path("text.mat").write_text("# name: a\n# type: scalar\n1\n# name: a\n# type: scalar\n2\n")
    for path in ("v4.mat", "text.mat"):
        with pytest.warns(tensorconv.TensorconvWarning, match="the earlier item is 'a_2'"):
            assert tensorconv.load(path) == {"a": 2, "a_2": 1}


@pytest.mark.parametrize("value", [made.structs("k", double(3)), octets([list(b"\0\1IM and more")])])
def test_a_stream_with_a_short_header_holds_one_nameless_value(value, cli):
    Path("a.mxarray").write_bytes(b"\0\1IM" + bytes(4) + value)
    name = element(1, b"x")
    assert cli("diff", "a.mxarray", v5_file(value[:40] + name + value[48:])) == (0, "", "")


def test_stored_objects_are_written_back_as_they_were():
    data = octets([[1, 2, 3, 4, 5]])
    variables = (
        made.classdef("java.io.File", "java", data, "f"),
        matrix(16, (1, 1), made.structs(["function_handle"], char("sin", made.UTF8)), name="h"),
        matrix(
            made.OBJECT, (1, 2), element(1, b"net"), made.field_names("w"), double(1), double(2), name="o"
        ),
    )
    tensorconv.convert(v5_file(*variables), "out.mat", strict=True)
    ours, theirs = (scipy.io.loadmat(path) for path in ("out.mat", "made.mat"))
    assert ours["o"].classname == "net"
    assert [repr(ours[name]) for name in ("None", "h", "o")] == [
        repr(theirs[name]) for name in ("None", "h", "o")
    ]


@needs("octave-cli")
def test_octave_text_keeps_old_objects_and_empty_text(cli):
    Path("@net").mkdir()
    Path("@net/net.m").write_text("function n = net(), n = class(struct('w', [1 2]), 'net'); end")
    octave(
        "n = net(); rows = char(zeros(3, 0)); row = 'a'(2:end); none = '';"
        "save -text text.mat; save -v6 binary.mat"
    )
    assert cli("diff", "text.mat", "binary.mat") == (0, "", "")
    listed = {line.split()[0]: line for line in cli("inspect", "text.mat").out.splitlines()}
    assert "net" in listed["n"] and "3x0" in listed["rows"] and "1x0" in listed["row"]


@needs("octave-cli")
def test_in_octave_text_the_handle_of_a_subfunction_displaces_nothing(cli):
    Path("outer.m").write_text("function h = outer(), h = @inner; end\nfunction inner(), end\n")
    octave("s.h = outer(); s.after = 2; c = {outer(), 7}; save -text text.mat s c")
    names = [line.split()[0] for line in cli("inspect", "text.mat").out.splitlines()[2:]]
    assert names == ["s", "s.h", "s.after", "c", "c.1", "c.2"]
    assert tensorconv.load("text.mat", "c.2") == 7


class TestWorkThatIsLeftUndone:
    @pytest.fixture
    def no_scratch(self, monkeypatch):
        monkeypatch.setattr(scratch, "scratch_file", lambda: pytest.fail("a scratch file was made"))

    def test_a_listing_of_a_compressed_struct_needs_no_scratch(self, cli, no_scratch):
        fields = double(np.zeros((1000, 5000))), double(250), char("text")
        done = cli("inspect", v5_file(compressed(made.structs("xft", *fields, name="s"))))
        assert {"1000x5000", "250.0", "text"} <= set(done.out.split())

    def test_a_slice_from_the_front_needs_no_scratch(self, no_scratch):
        values = np.arange(5e6).reshape(1000, 5000, order="F")
        assert_same(
            tensorconv.load(v5_file(compressed(double(values, name="x"))), "x", slice=":,:3"), values[:, :3]
        )

    def test_a_variable_that_is_not_wanted_is_not_inflated(self, monkeypatch):
        unwanted = compressed(cell(double(np.random.default_rng(0).random(50_000)), name="c"))
        inflated = []

        def inflate(chunks, name):
            inflated.append(b"".join(chunks))
            yield zlib.decompressobj().decompress(inflated[-1])

        monkeypatch.setattr("tensorconv.formats.matlab.v5.compressed.inflate", inflate)
        assert tensorconv.load(v5_file(unwanted, compressed(B)), "b") == 7
        assert not inflated
        tensorconv.load("made.mat", "c")
        assert inflated
