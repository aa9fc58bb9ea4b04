"""HDF5 files that other programs wrote: every layout and type, damage, and what a file may not do."""

import gc
import struct
import sys
import zlib
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import tables
from hypothesis import given
from hypothesis import strategies as st

import tensorconv
from tensorconv.core.running.scope import job_scope
from tensorconv.core.tensors import copy
from tensorconv.core.tensors.copy import reshaped, to_array
from tensorconv.formats.containers.hdf5 import chunks, reading, storage
from tensorconv.ops.inputs import open_document
from tests.support import DATA, assert_same, bytes_read, files_here, shell

LARGE = np.random.default_rng(0).integers(0, 9, (300, 41, 50)).astype("f4")


def refusal(cli, *arguments):
    before = files_here()
    done = cli(*arguments)
    assert (done.status, files_here()) == (2, before)
    return done.err


def as_json(cli, *arguments):
    return cli("convert", *arguments, "--to", "json", "-o", "-").json()


class TestChunks:
    @pytest.mark.parametrize(
        "settings",
        [
            {},
            {"chunks": (64, 7, 50)},
            {"compression": "gzip"},
            {"compression": "gzip", "shuffle": True, "chunks": (33, 40, 9), "dtype": ">f4"},
            {"compression": "gzip", "chunks": (300, 1, 1)},
            {"compression": "gzip", "fletcher32": True},
            {"compression": "lzf"},
        ],
    )
    @pytest.mark.parametrize("band_bytes", [2**12, storage.BAND_BYTES])
    def test_every_layout(self, settings, band_bytes, monkeypatch):
        monkeypatch.setattr(storage, "BAND_BYTES", band_bytes)
        with h5py.File("a.h5", "w", userblock_size=512) as file:
            file.create_dataset("a", data=LARGE, **settings)
        assert_same(tensorconv.load("a.h5", "a"), LARGE)
        assert_same(tensorconv.load("a.h5", "a", reverse_axes=True), LARGE.T)
        assert_same(tensorconv.load("a.h5", "a", slice="7::2,1:,3:"), LARGE[7::2, 1:, 3:])
        assert_same(tensorconv.load("a.h5", "a", reshape=(500, 1230)), LARGE.reshape(500, 1230))

    @given(st.data())
    def test_any_view(self, data):
        values = np.arange(13 * 7 * 10, dtype="i2").reshape(13, 7, 10)
        chunk = tuple(data.draw(st.integers(1, extent)) for extent in values.shape)
        with h5py.File("a.h5", "w") as file:
            file.create_dataset("a", data=values, chunks=chunk, compression="gzip")
        with pytest.MonkeyPatch.context() as patch, job_scope():
            for module in (reading, storage, copy):
                patch.setattr(module, "BLOCK_BYTES", 256)
            patch.setattr(storage, "TILE_BYTES", 100)
            patch.setattr(storage, "UNPACKED_TILE_BYTES", 300)
            patch.setattr(storage, "BAND_BYTES", data.draw(st.sampled_from([20, 400, 4000])))
            patch.setattr(chunks, "_MIN_INFLATED_BYTES", 20)
            tensor = open_document("a.h5").root.fields["a"]
            for shape in data.draw(
                st.lists(st.sampled_from([values.shape, (91, 10), (14, 65)]), min_size=2, max_size=3)
            ):
                index = tuple(data.draw(st.slices(extent)) for extent in shape)
                axes = data.draw(st.permutations(range(len(shape))))
                got = to_array(reshaped(tensor, shape)[index].permuted(axes))
                assert_same(got, values.reshape(shape)[index].transpose(axes))

    @pytest.mark.parametrize("cut", ["100:200,100:200", ":,120:180", "::400,::400"])
    def test_a_slice_touches_only_its_chunks(self, cut, cli):
        values = np.arange(10**6, dtype="f8").reshape(1000, 1000)
        index = tuple(slice(*[int(n) if n else None for n in axis.split(":")]) for axis in cut.split(","))
        needed = np.zeros(values.shape, bool)
        needed[index] = True
        with h5py.File("a.h5", "w") as file:
            dataset = file.create_dataset("a", data=values, chunks=(50, 50), compression="gzip")
            for box in dataset.iter_chunks():
                if not needed[box].any():
                    dataset.id.write_direct_chunk([axis.start for axis in box], b"not deflated")
        assert_same(tensorconv.load("a.h5", "a", slice=cut), values[index])
        assert "damaged HDF5 dataset 'a'" in refusal(cli, "convert", "a.h5", "-o", "a.npy")

    def test_chunks_that_are_read_in_order_need_no_scratch(self, monkeypatch):
        with h5py.File("a.h5", "w") as file:
            file.create_dataset("a", data=LARGE, compression="gzip")
        monkeypatch.setattr(storage, "BAND_BYTES", LARGE.nbytes // 4)
        monkeypatch.delattr(storage, "assemble")
        tensorconv.convert("a.h5", "a.npy")
        assert_same(np.load("a.npy"), LARGE)

    def test_unwritten_chunks(self, cli):
        with h5py.File("a.h5", "w") as file:
            file.create_dataset("a", (2**20, 2**20), "i2", chunks=(64, 64), compression="gzip", fillvalue=7)
            file["a"][64, :2] = 1
        assert tensorconv.load("a.h5", "a", slice="63:65,1:3").tolist() == [[7, 7], [1, 7]]
        assert "the limit is" in refusal(cli, "convert", "a.h5", "-o", "a.npy")

    def test_edge_chunks_that_are_not_filtered(self):
        """h5py cannot ask for this, so the flag is set afterwards, in the layout message of a checksummed header."""
        values = np.arange(300_500, dtype="f4")
        with h5py.File("a.h5", "w", libver=("v110", "v110")) as file:
            dataset = file.create_dataset("a", data=values, chunks=(2000,), compression="gzip")
            dataset.id.write_direct_chunk((300_000,), np.resize(values[300_000:], 2000).tobytes())
            start = h5py.h5o.get_info(dataset.id).addr
            end = start + h5py.h5o.get_info(dataset.id).hdr.space.total - 4
        data = bytearray(Path("a.h5").read_bytes())
        data[data.index(b"\4\2\0\2", start) + 2] = 1
        data[end : end + 4] = struct.pack("<I", jenkins_hash(data[start:end]))
        Path("a.h5").write_bytes(data)
        with h5py.File("a.h5") as file:
            assert_same(file["a"][...], values)
        assert_same(tensorconv.load("a.h5", "a"), values)

    def test_a_chunk_of_the_wrong_size(self, cli):
        with h5py.File("a.h5", "w") as file:
            dataset = file.create_dataset("a", data=LARGE, chunks=(30, 41, 50), compression="gzip")
            dataset.id.write_direct_chunk((30, 0, 0), zlib.compress(bytes(100)))
        assert "a chunk has the wrong size" in refusal(cli, "convert", "a.h5", "-o", "a.npy")

    def test_a_filter_plug_in(self):
        with tables.open_file("a.h5", "w") as file:
            file.create_carray("/", "a", obj=np.arange(9000), filters=tables.Filters(5, "blosc"))
            file.create_array("/", "b", obj=np.arange(2))
        assert shell("tensorconv convert a.h5 --var a --slice 8998: --to csv -o -").stdout == "8998\n8999\n"
        program = "import sys; sys.modules['hdf5plugin'] = None; from tensorconv.__main__ import main; main()"
        without = f'{sys.executable} -c "{program}" convert a.h5 -o a.npz'
        error = shell(without).stderr
        assert "a.h5: the HDF5 filter blosc, with which 'a'" in error and "pip install hdf5plugin" in error
        assert shell(f"{without} --var b").returncode == 0


def jenkins_hash(data):
    """The checksum of HDF5's newer headers, known as lookup3."""

    def rotated(word, bits):
        return (word << bits | word >> 32 - bits) % 2**32

    state = [(0xDEADBEEF + len(data)) % 2**32] * 3
    blocks = list(struct.iter_unpack("<3I", data + bytes(-len(data) % 12)))
    for number, block in enumerate(blocks, 1):
        state = [(old + new) % 2**32 for old, new in zip(state, block, strict=True)]
        for step, bits in enumerate((4, 6, 8, 16, 19, 4) if number < len(blocks) else ()):
            a, b, c = step % 3, (step + 1) % 3, (step + 2) % 3
            state[a] = (state[a] - state[c]) % 2**32 ^ rotated(state[c], bits)
            state[c] = (state[c] + state[b]) % 2**32
    for step, bits in enumerate((14, 11, 25, 16, 4, 14, 24)):
        a, b = (step + 2) % 3, (step + 1) % 3
        state[a] = ((state[a] ^ state[b]) - rotated(state[b], bits)) % 2**32
    return state[2]


class TestTypes:
    @pytest.mark.parametrize("rows", [2, 50_000])
    def test_an_array_type(self, rows):
        values = np.arange(rows * 6.0).reshape(rows, 2, 3)
        with h5py.File("a.h5", "w") as file:
            for name, compression in (("a", None), ("b", "gzip")):
                file.create_dataset(name, (rows,), ("f8", (2, 3)), compression=compression)[...] = values
        for name in "ab":
            assert_same(tensorconv.load("a.h5", name), values)
            assert_same(tensorconv.load("a.h5", name, slice="1:,1:,::2"), values[1:, 1:, ::2])

    def test_records_are_a_table(self, cli):
        level, text = h5py.enum_dtype({"low": 5, "high": -1}, "i1"), h5py.string_dtype()
        members = [("n", ">u2"), ("what", text), ("level", level), ("xy", "f4", 2), ("code", "S3")]
        members += [("inner", [("name", text), ("ok", "?")]), ("run", h5py.vlen_dtype("i4"))]
        rows = [
            (1, "Zoë", 5, [1, 2], b"abc", ("x", True), np.int32([1, 2, 3])),
            (2, "", -1, [3, 4], b"d", ("y", False), np.int32([4, 5])),
        ]
        with h5py.File("a.h5", "w") as file:
            file["t"] = np.array(rows, members)
        assert as_json(cli, "a.h5")["t"] == [
            {"n": 1, "what": "Zoë", "level": "low", "xy": [1, 2], "code": "abc"}
            | {"inner": {"name": "x", "ok": True}, "run": [1, 2, 3]},
            {"n": 2, "what": "", "level": "high", "xy": [3, 4], "code": "d"}
            | {"inner": {"name": "y", "ok": False}, "run": [4, 5]},
        ]
        assert cli("convert", "a.h5", "-o", "b.h5", "--strict", "--verify") == (0, "", "")

    @pytest.mark.filterwarnings("ignore:.*does not keep a table")
    @pytest.mark.parametrize("compression", [None, "gzip"])
    def test_records_of_many_fields_are_read_a_few_times_at_most(self, compression):
        values = np.random.default_rng(0).random((2000, 500))
        with h5py.File("a.h5", "w") as file:
            records = values.view([(f"f{number}", "f8") for number in range(500)])[:, 0]
            file.create_dataset("t", data=records, compression=compression)
        before = bytes_read()
        tensorconv.convert("a.h5", "a.npz")
        assert bytes_read() - before < 6 * values.nbytes
        assert_same(np.load("a.npz")["t.f499"], values[:, 499])

    def test_strings_and_enums(self, cli):
        with h5py.File("a.h5", "w") as file:
            file["fixed"] = np.array([[b"a", b"bc"], [b"", b"d"]])
            file.create_dataset("free", data=[f"n{n}" for n in range(70_000)], chunks=(999,))
            file["enum"] = np.array([2, 0, 7], h5py.enum_dtype({"b": 0, "a": 2}, "u1"))
        found = as_json(cli, "a.h5")
        assert (found["fixed"], found["enum"]) == ([["a", "bc"], ["", "d"]], ["a", "b", None])
        assert found["free"] == [f"n{n}" for n in range(70_000)]
        tensorconv.convert("a.h5", "b.h5", strict=True)
        with h5py.File("b.h5") as file:
            assert h5py.check_enum_dtype(file["enum"].dtype) == {"b": 0, "a": 2}
            assert (file["enum"][...].tolist(), file["free"].asstr()[-1]) == ([2, 0, 7], "n69999")

    @pytest.mark.filterwarnings("ignore")
    @pytest.mark.parametrize("settings", [{}, {"complevel": 5}, {"format": "table", "data_columns": True}])
    def test_what_pandas_writes(self, settings, cli):
        frame = pd.DataFrame({"x": [0.5, 2], "ok": [True, False], "name": ["a", "bc"]})
        frame.index = pd.to_datetime(["2020-01-01", "2021-01-01"])
        frame.to_hdf("a.h5", key="df", **settings)
        assert cli("convert", "a.h5", "-o", "b.h5", "--strict", "--verify") == (0, "", "")
        assert "bool" in [item["dtype"] for item in cli("inspect", "--json", "a.h5").json()["tensors"]]
        if "format" in settings:
            assert tensorconv.load("a.h5", "df.table.ok").tolist() == [True, False]
        else:
            assert tensorconv.load("a.h5", "df.axis0@transposed")

    def test_a_bit_field_of_another_program_keeps_its_bits(self):
        with h5py.File("a.h5", "w") as file:
            dataset = h5py.h5d.create(file.id, b"a", h5py.h5t.STD_B8BE, h5py.h5s.create_simple((2,)))
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.uint8([6, 0]), mtype=h5py.h5t.STD_B8BE)
        assert_same(tensorconv.load("a.h5", "a"), np.uint8([6, 0]))


class TestFiles:
    @pytest.mark.parametrize("size", [512, 8192, 2**20])
    def test_any_user_block(self, size):
        with h5py.File("a", "w", userblock_size=size) as file:
            file["a"] = np.eye(2)
        assert_same(tensorconv.load("a", "a"), np.eye(2))

    def test_a_file_that_is_being_written(self):
        with h5py.File("a.h5", "w") as file:
            file["a"] = np.eye(2)
            file.flush()
            assert "has it open for writing" in shell("tensorconv convert a.h5 -o a.npy").stderr
        with h5py.File("a.h5"):
            assert shell("tensorconv convert a.h5 -o a.npy").returncode == 0

    def test_a_netcdf_dimension_is_no_array(self, cli):
        with h5py.File("a.nc", "w") as file:
            file["height"] = [1.5, 2, 3]
            file.create_dataset("n", (3,), ">f4").make_scale(
                f"This is a netCDF dimension but not a netCDF variable.{3:10}"
            )
            file["height"].dims[0].attach_scale(file["n"])
        done = cli("convert", "a.nc", "-o", "a.npz")
        assert "'n' is a netCDF dimension" in done.err and list(np.load("a.npz")) == ["height"]

    def test_attributes_stay_attributes(self):
        attributes = {"z": "metres", "scale": 0.5, "names": ["a", "b"], "large": np.arange(20_000.0)}
        with h5py.File("a.h5", "w", track_order=True) as file:
            file.create_dataset("T:1", data=np.eye(2), track_order=True)
            for item in (file, file["T:1"], file.create_group("g", track_order=True)):
                item.attrs.update(attributes)
        tensorconv.convert("a.h5", "b.h5", strict=True)
        with h5py.File("b.h5") as file:
            assert list(file) == ["T:1", "g"]
            for item in (file, file["T:1"], file["g"]):
                assert list(item.attrs) == list(attributes)
                np.testing.assert_equal(
                    dict(item.attrs), attributes | {"names": np.array(["a", "b"], object)}
                )

    def test_like_arrays_are_not_taken_for_each_other(self):
        with h5py.File("a.h5", "w") as file:
            for number, name in enumerate("abcdef"):
                file[name] = np.array([number], ">f4" if name == "f" else "<f4")
            file["c"].attrs["unit"], file["g"] = "m", file["d"]
        tensorconv.convert("a.h5", "b.h5")
        with h5py.File("b.h5") as file:
            assert [item[0] for item in file.values()] == [0, 1, 2, 3, 4, 5, 3]
            assert file["c"].attrs["unit"] == "m" and file["d"] == file["g"] != file["e"]

    def test_hard_links_stay_one_item(self, cli):
        with h5py.File("a.h5", "w") as file:
            file["g/a"] = np.eye(2)
            file["b"], file["g/loop"], file["soft"] = file["g/a"], file["/"], h5py.SoftLink("/b")
        assert "'soft' (soft link" in cli("convert", "a.h5", "-o", "b.h5", "--verify").err
        with h5py.File("b.h5") as file:
            assert file["b"] == file["g/a"] and file[file["g/loop"][()]] == file["/"]

    def test_one_bad_part_blocks_nothing_else(self, cli):
        with h5py.File("a.h5", "w") as file:
            file["a"], file["text"] = np.eye(2), b"caf\xe9"
            file["references"] = np.array([file["a"].ref], h5py.ref_dtype)
            h5py.h5a.create(file["a"].id, b"when", h5py.h5t.UNIX_D32LE, h5py.h5s.create_simple(()))
            file["broken"] = [1]
            at = h5py.h5o.get_info(file["broken"].id).addr
        with open("a.h5", "r+b") as file:
            file.seek(at)
            file.write(b"\xff")
        assert all(word in cli("inspect", "a.h5").out for word in ("2x2", "damaged", "references", "a@when"))
        assert "--var" in refusal(cli, "convert", "a.h5", "-o", "b.h5")
        done = cli("convert", "a.h5", "-o", "b.h5", "--var", "a", "--var", "text")
        assert "'a@when' (unreadable attribute)" in done.err
        with h5py.File("b.h5") as file:
            assert (file["a"][1, 1], file["text"][()]) == (1, b"caf\xe9")

    @pytest.mark.parametrize("compress", [False, True])
    @pytest.mark.parametrize("settings", [{"to": "hdf5"}, {"to": "mat", "mat_version": "7.3"}])
    def test_what_is_whole_of_a_truncated_file(self, settings, compress, cli):
        tensorconv.save("a", {"first": LARGE, "last": LARGE}, compress=compress, **settings)
        Path("a").write_bytes(Path("a").read_bytes()[:-9000])
        assert all(word in "".join(cli("inspect", "a")[1:]) for word in ("300x41x50", "truncated"))
        assert all(word in refusal(cli, "convert", "a", "-o", "a.npz") for word in ("'last'", "truncated"))
        assert cli("convert", "a", "--var", "first", "-o", "a.npy").status == 0
        assert_same(np.load("a.npy"), LARGE)

    def test_no_file_is_left_to_the_garbage_collector(self, cli):
        tensorconv.save("a.h5", {"g": {"large": LARGE, "small": LARGE[0]}}, compress=True)
        gc.collect()
        before = len(h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_GROUP))
        for command in (
            "inspect a.h5",
            "diff a.h5 a.h5",
            "convert a.h5 -o b.h5 --verify",
            "convert a.h5 -o b.npy",
        ):
            cli(*command.split())
            assert len(h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_GROUP)) == before, command

    def test_a_merge_does_not_keep_every_file_open(self, cli, monkeypatch):
        for number in range(150):
            with h5py.File(f"f{number}.h5", "w") as file:
                file.create_dataset("x", data=[number], compression="gzip")
        counts, opening = [], reading.File.__init__

        def counting(*arguments):
            counts.append(len(h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE)))
            opening(*arguments)

        monkeypatch.setattr(reading.File, "__init__", counting)
        gc.disable()  # The program itself next to never collects.
        try:
            assert cli("convert", *files_here(), "-o", "all.npz").status == 0
        finally:
            gc.enable()
        assert max(counts) < 75 and [np.load("all.npz")[f"f{n}"].item() for n in range(150)] == [*range(150)]


class TestHostileFiles:
    @pytest.mark.parametrize("kind", ["link", "storage", "virtual"])
    @pytest.mark.parametrize("settings", [{"to": "hdf5"}, {"to": "mat", "mat_version": "7.3"}])
    def test_no_other_file_is_read(self, kind, settings, cli):
        Path("secret").write_bytes(b"password")
        with h5py.File("other.h5", "w") as other:
            other["a"] = np.ones(8, "u1")
        tensorconv.save("bad", {"ok": np.eye(2)}, **settings)
        with h5py.File("bad", "r+") as file:
            if kind == "link":
                file["a"] = h5py.ExternalLink("other.h5", "a")
            elif kind == "storage":
                dataset = file.create_dataset("a", (8, 1), "u1", external=[("secret", 0, 8)])
                dataset.attrs["MATLAB_class"] = np.bytes_("uint8")
            else:
                layout = h5py.VirtualLayout((8,), "u1")
                layout[:] = h5py.VirtualSource("other.h5", "a", (8,))
                file.create_virtual_dataset("a", layout).attrs["MATLAB_class"] = np.bytes_("char")
        assert "may not refer to other files" in refusal(cli, "convert", "bad", "-o", "out.npz")
        assert_same(tensorconv.load("bad", "ok"), np.eye(2))

    @pytest.mark.parametrize("damage", [bytes(16), b"\1" + bytes(7) + struct.pack("<q", -16)])
    def test_a_heap_that_would_make_hdf5_loop(self, damage):
        tensorconv.save("a.h5", {"text": "held in a heap"})
        data = Path("a.h5").read_bytes()
        at = data.index(b"GCOL") + 16
        Path("a.h5").write_bytes(data[:at] + damage + data[at + 16 :])
        done = shell("timeout -s KILL 60 tensorconv convert a.h5 -o a.npz")
        assert (done.returncode, "heap" in done.stderr) == (2, True)

    def test_a_record_that_would_make_hdf5_overrun_its_buffer(self, cli):
        odd, record = h5py.h5t.IEEE_F32LE.copy(), h5py.h5t.create(h5py.h5t.COMPOUND, 16)
        odd.set_ebias(5000)  # which only a wider type can hold
        record.insert(b"real", 0, odd)
        record.insert(b"imag", 8, h5py.h5t.IEEE_F64LE)
        with h5py.File("a.h5", "w") as file:
            h5py.h5d.create(file.id, b"a", record, h5py.h5s.create_simple((3,)))
        cause = "a record has a member" if np.finfo(np.longdouble).bits > 64 else "Insufficient precision"
        assert cause in refusal(cli, "convert", "a.h5", "-o", "a.npz")

    def test_groups_that_are_shared_again_and_again(self, cli):
        with h5py.File("a.h5", "w") as file:
            group = file
            for _ in range(60):
                group["right"] = inner = group.create_group("left")
                group = inner
        assert "shared references" in refusal(cli, "inspect", "a.h5")

    @pytest.mark.parametrize("is_shared", [False, True])
    def test_groups_that_nest_too_deep(self, is_shared, cli):
        with h5py.File("a.h5", "w", track_order=True) as file:
            group = file
            for number in range(400):
                group = (file if is_shared else group).create_group(f"g{number}")
                if is_shared and number:
                    group["earlier"] = file[f"g{number - 1}"]
        assert "nested more than" in refusal(cli, "inspect", "a.h5")


def test_the_specimens_that_the_fuzzer_damages(cli):
    found = as_json(cli, DATA / "hdf5/types.h5", "--var", "ragged", "--var", "log.level")
    assert found == {"log": {"level": ["low", "high"]}, "ragged": [[1, 2, 3], []]}
    assert as_json(cli, DATA / "hdf5/cell.mat")["c"] == [[n, 1] if n % 7 else [] for n in range(32)]


@pytest.mark.parametrize(("codes", "is_lost"), [([0, 1, 2, 0], False), ([0, 1, 2, 3], True)])
def test_several_codes_without_a_label_are_a_loss(codes, is_lost, cli):
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("e", data=codes, dtype=h5py.enum_dtype({"read": 1, "write": 2}, "u1"))
    assert ("codes without a label" in cli("convert", "in.h5", "-o", "out.parquet").err) == is_lost
    assert cli("convert", "in.h5", "--strict", "-o", "out.h5").status == 0


def test_the_format_is_not_blamed_for_what_we_do_not_copy(cli):
    with h5py.File("in.h5", "w") as file:
        file["a"], file["e"] = [1], h5py.Empty("f4")
    assert "since tensorconv cannot copy 'e'" in cli("convert", "in.h5", "-o", "out.h5").err
