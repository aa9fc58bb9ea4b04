import struct
from pathlib import Path

import numpy as np
import pytest
import torchfile

import tensorconv
from tests.support import DATA, assert_same, bytes_read


@pytest.fixture
def torch_load(monkeypatch):
    monkeypatch.setattr(torchfile, "xrange", range, raising=False)  # It was written for Python 2.
    return lambda path: torchfile.load(path, force_8bytes_long=True)


@pytest.mark.parametrize(
    "name", ["byte", "char", "short", "int", "long", "half", "float", "double", "empty", "storage", "zfloat"]
)
def test_our_bytes_are_those_of_torch7(name):
    tensorconv.convert(DATA / "torch7" / f"{name}.t7", "out.t7")
    assert Path("out.t7").read_bytes() == (DATA / "torch7" / f"{name}.t7").read_bytes()


def test_torchfile_reads_our_tables(torch_load):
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


def test_a_model_keeps_its_classes(torch_load):
    tensorconv.convert(DATA / "models/lenet.t7", "a.t7")
    model = torch_load("a.t7")
    assert (model.torch_typename(), model.modules[6].torch_typename()) == (b"nn.Sequential", b"nn.Reshape")
    assert b"torch.LongStorage" in Path("a.t7").read_bytes()


def test_weights_are_parameters_and_running_statistics(cli):
    listed = cli("inspect", "--json", "--hash", "--weights", DATA / "models/batchnorm.t7").tensors()
    assert {name.rpartition(".")[2] for name in listed} == {"weight", "bias", "running_mean", "running_var"}
    assert cli("convert", DATA / "models/batchnorm.t7", "--weights", "-o", "w.npz") == (0, "", "")
    assert cli("inspect", "--json", "--hash", "w.npz").tensors() == listed
    assert "no parameters" in cli("convert", DATA / "torch7/float.t7", "--weights", "-o", "w.npz").err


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
    Path("a").write_text(fields.replace(" ", "\n") + "\n")
    assert tensorconv.load("a") == wanted
