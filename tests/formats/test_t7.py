import struct
from pathlib import Path

import numpy as np
import pytest

import tensorconv
from tensorconv.core.tree import Record, Scalar
from tensorconv.ops import convert
from tests.formats.torch7 import T7, torch_load
from tests.support import DATA, assert_same, bytes_read


@pytest.mark.parametrize(
    "name", ["byte", "char", "short", "int", "long", "half", "float", "double", "empty", "storage"]
)
def test_our_bytes_are_those_of_torch7(name):
    tensorconv.convert(DATA / "torch7" / f"{name}.t7", "out.t7")
    assert Path("out.t7").read_bytes() == (DATA / "torch7" / f"{name}.t7").read_bytes()


def test_complex_tensors_need_ztorch(cli):
    assert "ztorch" in cli("convert", DATA / "torch7/zfloat.t7", "-o", "a.t7", "--strict").err
    assert Path("a.t7").read_bytes() == (DATA / "torch7/zfloat.t7").read_bytes()


def test_torchfile_reads_our_tables():
    array = np.asfortranarray(np.arange(24, dtype="i2").reshape(2, 3, 4))
    tensorconv.save("a.t7", {"a": array, "list": [1.5, "two", True], "keys": {7: 1.0, "8": 2.0}})
    loaded = torch_load("a.t7")
    assert_same(loaded[b"a"], array)
    assert loaded[b"list"] == [1.5, b"two", True]
    assert dict(loaded[b"keys"]) == {7: 1, b"8": 2}


def test_a_matlab_workspace_becomes_a_table(cli):
    assert cli("convert", DATA / "matlab/octave_text.mat", "-o", "a.t7").status == 0
    loaded = tensorconv.load("a.t7")
    assert_same(loaded["b"], np.uint8([[1, 0, 1], [0, 0, 1]]))
    assert loaded["net"]["layers"][0]["w"].shape == (2, 3, 4)


def test_a_model_keeps_its_classes():
    tensorconv.convert(DATA / "models/lenet.t7", "a.t7")
    model = torch_load("a.t7")
    assert (model.torch_typename(), model.modules[6].torch_typename()) == (b"nn.Sequential", b"nn.Reshape")
    assert b"torch.LongStorage" in Path("a.t7").read_bytes()


def test_one_layer_comes_out_without_reading_the_rest():
    tensorconv.save("a.t7", {"large": np.zeros(2**22), "small": np.eye(2), "more": np.zeros(2**22)})
    tensorconv.load("a.t7", "small")  # imports
    before = bytes_read()
    assert_same(tensorconv.load("a.t7", "small"), np.eye(2))
    assert bytes_read() - before < 2**17


def test_a_string_of_bytes_is_not_lost(cli):
    Path("a.t7").write_bytes(struct.pack("<ii", 2, 3) + b"\xff\0a")
    assert "becomes its bytes" in cli("convert", "a.t7", "-o", "a.npz").err
    assert np.load("a.npz")["x"].tobytes() == b"\xff\0a"


def test_functions_are_named_and_strict_refuses_them(cli):
    done = cli("convert", DATA / "torch7/closure.t7", "-o", "a.npz")
    assert (done.status, "(function)" in done.err) == (0, True)
    assert cli("convert", DATA / "torch7/closure.t7", "-o", "b.npz", "--strict").status == 2


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"<!DOCTYPE html><html>404</html>", "HTML"),
        (b"", "empty"),
        ((DATA / "torch7/float.ascii.t7").read_bytes().replace(b"\n", b"\r\n"), "CRLF"),
    ],
)
def test_impostors_are_named(data, words, cli):
    Path("a.t7").write_bytes(data)
    assert words in cli("inspect", "a.t7").err


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ("3 1 1 1 1 1 7", [7]),
        ("3 1 2 1 1 3 2 1 1 1 1 8 1 2 3 3 1 1 1 5 1", [[8], [True]]),
        ("3 1 1 1 0 2 2 12", {"0": "12"}),
        ("2 2 hi", "hi"),
        ("3 1 2000 " + " ".join(f"1 {key} 1 0.5" for key in range(1, 2001)), [0.5] * 2000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_ascii_files_without_tensors_are_not_taken_for_text(fields, wanted):
    Path("a").write_text(fields.replace(" ", "\n") + "\n", newline="\n")
    assert tensorconv.load("a") == wanted


@pytest.mark.parametrize("keys", [range(1, 101), range(100, 0, -1)], ids=["in order", "as a hash"])
def test_a_long_list_of_numbers_is_a_list_of_numbers(keys, cli):
    entries = b"".join(struct.pack("<idid", 1, key, 1, key / 3) for key in keys)
    Path("a.t7").write_bytes(struct.pack("<3i", 3, 1, 100) + entries)
    assert tensorconv.load("a.t7") == [key / 3 for key in range(1, 101)]
    assert cli("inspect", "--json", "a.t7").json()["tensors"] == []
    assert cli("convert", "a.t7", "-o", "b.t7", "--verify").status == 0
    assert torch_load("b.t7") == [key / 3 for key in range(1, 101)]


def test_a_list_that_only_begins_with_numbers():
    values = [*map(float, range(99)), "end"]
    tensorconv.save("a.t7", [values, np.zeros(100)])
    assert tensorconv.load("a.t7", "1") == values


def test_an_integer_that_lua_would_round_is_refused():
    with pytest.raises(tensorconv.LossError, match="exactly"):
        convert.save(Record({"seed": Scalar(2**60 + 1)}), "a.t7", T7, {})


def test_what_comes_before_the_damage_can_be_saved(cli):
    source = DATA / "models/lenet.cleared.t7"
    Path("a.t7").write_bytes(source.read_bytes()[: source.stat().st_size * 3 // 4])
    assert "truncated" in cli("inspect", "a.t7").err
    for job in (["convert"], ["convert", "--weights"], ["convert", "--var", "modules"]):
        assert "pick the other items with --var" in cli(*job, "a.t7", "-o", "a.npz").err
    assert "truncated" in cli("export-onnx", "a.t7", "-o", "a.onnx").err
    assert cli("convert", "a.t7", "--var", "modules.1.weight", "-o", "a.npy").status == 0
    assert_same(np.load("a.npy"), tensorconv.load(source, "modules.1.weight"))


@pytest.mark.parametrize("name", ["copies/graph", "copies/closures", "torch7/long4", "torch7/tds"])
def test_no_cut_goes_unnoticed(name, cli):
    data = (DATA / f"{name}.t7").read_bytes()
    for length in range(9, len(data), len(data) // 40):
        Path("a.t7").write_bytes(data[:length])
        assert cli("convert", "a.t7", "-o", "a.npz").status == 2, length


def test_an_integer_that_lua_would_round_is_refused_by_name(cli):
    Path("in.json").write_text('{"run": {"step": 1, "seed": 9007199254740993}}')
    assert "9007199254740993 in 'run.seed'" in cli("convert", "in.json", "-o", "out.t7").err
