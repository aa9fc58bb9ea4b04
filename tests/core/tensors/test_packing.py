"""Values that netCDF's attributes pack."""

from pathlib import Path

import h5py
import numpy as np
import pytest

import tensorconv
from tests.support import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::tensorconv.TensorconvWarning")


def write(values, **attributes):
    with h5py.File("a.nc", "w") as file:
        file.create_dataset("v", data=values).attrs.update(attributes)


@pytest.mark.parametrize(
    ("stored", "attributes", "meant"),
    [
        (np.int16([3, -9]), {"scale_factor": [0.5], "add_offset": 280.0, "_FillValue": -9}, [281.5, np.nan]),
        (np.int8([-1, 2]), {"scale_factor": np.float32(2), "_Unsigned": "true"}, np.float32([510, 4])),
        (np.float32([1e20, -0.0]), {"missing_value": 1e20}, np.float32([np.nan, -0.0])),
        (np.int32([2**24 + 1, -1]), {"_FillValue": np.int32(-1)}, [2**24 + 1, np.nan]),
        (np.int32([1, 2]), {"_FillValue": np.int32(-1)}, np.int32([1, 2])),
    ],
)
def test_they_are_unpacked_where_the_attributes_are_lost(stored, attributes, meant, cli):
    write(stored, **attributes)
    tensorconv.convert("a.nc", "a.npy", verify=True)
    assert_same(np.load("a.npy"), meant)
    assert_same(tensorconv.load("a.nc", "v"), meant)
    assert cli("diff", "a.nc", "a.npy").status == 0


def test_they_stay_packed_beside_their_attributes_until_they_are_transformed():
    write(np.int16([3]), scale_factor=0.5)
    tensorconv.convert("a.nc", "a.npz")
    assert dict(np.load("a.npz")) == {"v": [3], "v@scale_factor": 0.5}
    tensorconv.convert("a.nc", "a.npz", dtype="float32")
    assert dict(np.load("a.npz")) == {"v": [1.5]}
    tensorconv.convert("a.nc", "a.csv")
    assert Path("a.csv").read_text() == "1.5\n"


def test_each_file_of_a_stack_has_its_own_scale():
    write(np.int16([2]), scale_factor=0.5)
    Path("a.nc").rename("b.nc")
    write(np.int16([2]), scale_factor=4.0)
    tensorconv.convert(["a.nc", "b.nc"], "a.npz", concat=True)
    assert np.load("a.npz")["v"].tolist() == [8, 1]


@pytest.mark.parametrize("output", ["b.npy", "b.h5"])
def test_an_integer_type_gets_the_values_that_are_meant(output, cli):
    write(np.int16([10, 20, -999]), scale_factor=0.5, _FillValue=np.int16(-999))
    assert "holds nan" in cli("convert", "a.nc", "--dtype", "int16", "-o", output).err
    assert cli("convert", "a.nc", "--slice", ":2", "--dtype", "int16", "-o", output) == (0, "", "")
    assert_same(tensorconv.load(output, "*"), np.int16([5, 10]))
    assert "missing values" in cli("convert", "a.nc", "--dtype", "uint8", "--lossy", "-o", output).err
    assert_same(tensorconv.load(output, "*"), np.uint8([5, 10, 0]))
    assert "missing values" in cli("convert", "a.nc", "--rescale", "auto", "-o", output).err


@pytest.mark.parametrize("options", ["--rescale auto", "--dtype uint8 --lossy"])
def test_no_value_becomes_a_missing_one(options, cli):
    write(np.int16([0, 300]), _FillValue=np.int16(255))
    assert cli("convert", "a.nc", *options.split(), "-o", "b.npy").err.endswith(
        "attributes: 'v@_FillValue'\n"
    )
    assert_same(np.load("b.npy"), np.uint8([0, 255]))
