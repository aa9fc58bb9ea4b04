"""The export commands and `inspect`, on models that Torch7 saved and its original exporters wrote."""

import json
from pathlib import Path

import numpy as np
import pytest

import tensorconv
from tensorconv.core.tree import Record
from tensorconv.ops import export
from tests.networks import Onnx, assert_close, assert_ios_computes, module, saved, spell
from tests.support import DATA, assert_same, files_here

MODELS = DATA / "models"
FACTS = json.loads((MODELS / "models.json").read_text())
FITS_IOS = [name for name, facts in FACTS.items() if facts["fits_t7ios"]]
LENET = MODELS / "lenet.t7"


def names_with(suffix):
    return [name for name in FACTS if (MODELS / f"{name}{suffix}").exists()]


def recorded(name):
    return np.load(MODELS / f"{name}.input.npy"), np.load(MODELS / f"{name}.output.npy")


def shape_option(name):
    return "--input-shape", spell(recorded(name)[0].shape)


def succeeded(done):
    assert done.status == 0, done.err
    return done


def refusal(done):
    assert (done.status, done.out) == (2, "")
    assert not [name for name in files_here() if not name.endswith(".t7")]
    return done.err


def linear(outputs=2, inputs=3):
    return module("Linear", weight=np.ones((outputs, inputs), np.float32), bias=np.zeros(outputs, np.float32))


def convolution(**settings):
    return module(
        "SpatialConvolution", weight=np.ones(4), nInputPlane=1, nOutputPlane=1, kW=2, kH=2, **settings
    )


def max_pooling(stride):
    return module("SpatialMaxPooling", kW=2, kH=2, dW=stride, dH=stride)


# export-ios


@pytest.mark.parametrize("name", names_with(".t7ios"))
def test_ios_bytes_are_those_of_torch2ios(cli, name):
    succeeded(cli("export-ios", MODELS / f"{name}.t7", "-o", "cached.t7ios"))
    succeeded(cli("export-ios", MODELS / f"{name}.cleared.t7", "-o", "cleared.t7ios", *shape_option(name)))
    golden = (MODELS / f"{name}.t7ios").read_bytes()
    assert Path("cached.t7ios").read_bytes() == Path("cleared.t7ios").read_bytes() == golden


@pytest.mark.parametrize("name", names_with(".equivalent.t7ios"))
def test_ios_rewrites_give_the_bytes_of_the_plain_model(cli, name):
    succeeded(cli("export-ios", MODELS / f"{name}.t7", "-o", "out.t7ios"))
    assert Path("out.t7ios").read_bytes() == (MODELS / f"{name}.equivalent.t7ios").read_bytes()


@pytest.mark.parametrize("name", FITS_IOS)
def test_ios_computes_what_torch_did(cli, name):
    succeeded(cli("export-ios", MODELS / f"{name}.t7", "-o", "out.t7ios"))
    x, wanted = recorded(name)
    assert_ios_computes("out.t7ios", x, wanted, batched=x.ndim in (2, 4))


@pytest.mark.parametrize("name", [name for name in FACTS if name not in FITS_IOS])
def test_ios_refuses_what_it_cannot_express(cli, name):
    message = refusal(cli("export-ios", MODELS / f"{name}.t7", "-o", "out.t7ios", *shape_option(name)))
    assert "cannot express" in message
    assert "export-onnx takes this model" in message


def test_ios_asks_for_a_shape_that_it_needs(cli):
    assert "--input-shape" in refusal(cli("export-ios", MODELS / "lenet.cleared.t7", "-o", "out.t7ios"))


@pytest.mark.parametrize(
    ("layers", "note"),
    [
        ([convolution(), module("ReLU"), max_pooling(2), module("Tanh")], None),
        ([convolution(dW=2)], "no stride or padding"),
        ([convolution(), max_pooling(1)], "without overlap"),
        ([max_pooling(2)], "no channels"),
        ([convolution(), module("LogSigmoid")], "skips it"),
        ([convolution(), module("Tanh"), module("ReLU")], "does not directly follow"),
        ([convolution(), module("HardTanh")], "scaled tanh"),
        ([convolution(), module("Threshold", threshold=1e-6, val=0)], "at most 1e-6"),
    ],
)
def test_ios_names_the_layers_that_the_engine_runs_wrongly(cli, layers, note):
    command = (
        "export-ios",
        saved(module("Sequential", *layers)),
        "-o",
        "out.t7ios",
        "--input-shape",
        "1,5,5",
    )
    lines = succeeded(cli(*command)).err.splitlines()
    assert len(lines) == bool(note)
    assert all(note in line and f"modules.{len(layers)} ({layers[-1].kind})" in line for line in lines)
    assert not succeeded(cli(*command, "-q")).err


def test_an_ios_file_exports_again(cli):
    succeeded(cli("export-ios", MODELS / "lenet.t7ios", "-o", "again.t7ios", *shape_option("lenet")))
    assert Path("again.t7ios").read_bytes() == (MODELS / "lenet.t7ios").read_bytes()
    succeeded(cli("export-onnx", "again.t7ios", "-o", "out.onnx", *shape_option("lenet")))
    x, wanted = recorded("lenet")
    assert_close(*Onnx.load("out.onnx")(x), wanted)


# export-onnx


@pytest.mark.parametrize("name", FACTS)
def test_onnx_computes_what_torch_did(cli, name):
    succeeded(cli("export-onnx", MODELS / f"{name}.t7", "-o", "out.onnx", *shape_option(name)))
    x, wanted = recorded(name)
    (got,) = Onnx.load("out.onnx")(x)
    assert_close(got / abs(wanted).max(), wanted / abs(wanted).max())


@pytest.mark.parametrize("name", names_with(".cleared.t7"))
def test_onnx_from_cached_shapes_has_the_same_bytes(cli, name):
    succeeded(cli("export-onnx", MODELS / f"{name}.t7", "-o", "cached.onnx"))
    succeeded(cli("export-onnx", MODELS / f"{name}.cleared.t7", "-o", "given.onnx", *shape_option(name)))
    assert Path("cached.onnx").read_bytes() == Path("given.onnx").read_bytes()


@pytest.mark.parametrize("name", ["style", "adain"])
def test_one_style_network_takes_any_picture(cli, name):
    succeeded(cli("export-onnx", MODELS / f"{name}.t7", "-o", "out.onnx"))
    network = Onnx.load("out.onnx")
    assert network.input_shape == ["batch", 3, "height", "width"]
    assert len(network(np.ones((3, 3, 36, 52)))[0]) == 3


def test_onnx_weights_are_float32_and_keep_their_names(cli):
    succeeded(cli("export-onnx", MODELS / "double.t7", "-o", "out.onnx"))
    weights = {tensor.name: tensor.raw_data for tensor in Onnx.load("out.onnx").model.graph.initializer}
    assert sorted(weights) == [f"modules.{n}.{field}" for n in (1, 4) for field in ("bias", "weight")]
    for name, data in weights.items():
        assert data == tensorconv.load(MODELS / "double.t7", name).astype("<f4").tobytes()


def test_without_the_onnx_package_it_says_how_to_get_it(cli, monkeypatch):
    monkeypatch.setattr(export, "find_spec", lambda name: None)
    assert "tensorconv[onnx]" in refusal(cli("export-onnx", LENET, "-o", "out.onnx"))


# Both of them

both_commands = pytest.mark.parametrize("command", ["export-ios", "export-onnx"])


@both_commands
def test_a_wrong_input_shape_names_the_layer(cli, command):
    message = refusal(cli(command, LENET, "-o", "out", "--input-shape", "3,16,16"))
    assert "modules.1 (nn.SpatialConvolution)" in message
    assert "3x16x16" in message


@both_commands
def test_one_of_several_models_is_picked_by_name(cli, command):
    path = saved(Record({"encoder": linear(2, 3), "decoder": linear(3, 2)}))
    assert "--var" in refusal(cli(command, path, "-o", "out"))
    succeeded(cli(command, path, "-o", "out", "--var", "decoder"))


@both_commands
def test_a_file_without_a_model_is_refused(cli, command):
    assert "no nn model" in refusal(cli(command, MODELS / "mlp.input.npy", "-o", "out"))


@both_commands
def test_weights_beyond_float32_are_refused(cli, command):
    path = saved(module("Sequential", module("Linear", weight=np.full((1, 1), 1e300))))
    assert "modules.1.weight" in refusal(cli(command, path, "-o", "out"))


@pytest.mark.parametrize(
    ("command", "output"), [("export-ios", "model.t7ios"), ("export-onnx", "model.onnx")]
)
def test_an_implied_output_is_replaced_only_by_force(cli, command, output):
    path = saved(linear())
    original = Path(path).read_bytes()
    succeeded(cli(command, path))
    assert files_here() == sorted([path, output])
    assert cli(command, path).status == 2
    succeeded(cli(command, path, "--force"))
    assert cli(command, path, "-o", path).status == 2
    assert Path(path).read_bytes() == original


# export-lush


@pytest.mark.parametrize("golden", sorted(MODELS.glob("*.lush*")), ids=lambda path: path.name)
def test_lush_files_are_those_of_lushexport(cli, golden):
    flags = ["--outputs"] * (golden.suffix == ".lush-outputs")
    succeeded(cli("export-lush", golden.with_suffix(".t7"), "-d", "out", "--prefix", "net", *flags))
    written = {path.name: path.read_bytes() for path in Path("out").iterdir()}
    for path in golden.iterdir():
        stem = path.name.removesuffix("noparam.mat")
        if stem != path.name and path.name not in written:  # lushexport dropped this layer's weights.
            assert any(name.startswith(stem) and data for name, data in written.items())
        else:
            assert written[path.name] == path.read_bytes()


def test_lush_keeps_the_weights_that_lushexport_dropped(cli):
    norm = module("BatchNormalization", running_mean=np.zeros(2), running_var=np.ones(2))
    succeeded(cli("export-lush", saved(module("ConcatTable", linear(), norm, module("Tanh"))), "-d", "out"))
    stem = "out/model_nn.ConcatTable_layer"
    assert files_here()[1:] == [
        f"{stem}1_nn.Linear_bias.mat",
        f"{stem}1_nn.Linear_weight.mat",
        f"{stem}2_nn.BatchNormalization_running_mean.mat",
        f"{stem}2_nn.BatchNormalization_running_var.mat",
        f"{stem}3_nn.Tanh_noparam.mat",
    ]
    assert_same(tensorconv.load(f"{stem}1_nn.Linear_weight.mat"), np.ones((2, 3), np.float32))


def test_lush_names_of_classes_that_left_nn(cli):
    encoder = module(
        "Sequential",
        module("Diag", weight=np.ones(2)),
        module("DivisiveNormalization", kernel=np.ones((3, 3))),
    )
    succeeded(
        cli("export-lush", saved(module("unsup.ConvPSD", encoder=encoder)), "-d", "out", "--prefix", "p")
    )
    assert files_here()[1:] == [
        "out/p_encoder_nn.Sequential_layer1_nn.Diag_diag_coeff.mat",
        "out/p_encoder_nn.Sequential_layer2_nn.DivisiveNormalization_kernel.mat",
    ]


def test_lush_says_which_outputs_are_not_cached(cli):
    done = succeeded(cli("export-lush", saved(linear()), "-d", "out", "--outputs"))
    assert "model_nn.Linear has no cached output" in done.err


def test_a_class_name_cannot_steer_a_lush_path(cli):
    done = succeeded(cli("export-lush", saved(module("nn./../../Odd", weight=np.ones(2))), "-d", "out"))
    assert [Path(name).parent.name for name in files_here()] == ["", "out"]
    assert "renamed" in done.err


# inspect and --weights


@pytest.mark.parametrize("name", FACTS)
def test_inspect_works_out_the_output_shape(cli, name):
    (model,) = cli("inspect", MODELS / f"{name}.t7", "--json", *shape_option(name)).json()["models"]
    assert tuple(model["output_shape"]) == recorded(name)[1].shape


def test_inspect_shows_layers_with_settings_and_counts(cli):
    path = saved(module("Sequential", convolution(dW=2, padH=1), module("Tanh"), module("Mystery")))
    (model,) = cli("inspect", path, "--json", "--input-shape", "1,4,4").json()["models"]
    assert [(layer["class"], layer["settings"], layer["output_shape"]) for layer in model["layers"]] == [
        ("nn.SpatialConvolution", "1 -> 1, 2x2, stride 1x2, pad 1x0, no bias", [1, 5, 2]),
        ("nn.Tanh", "", [1, 5, 2]),
        ("nn.Mystery", "", None),
    ]
    assert model["parameters"] == 4


def test_inspect_lists_a_tree_and_parameters_but_no_caches(cli):
    text = succeeded(cli("inspect", LENET)).out
    assert "1 nn.SpatialConvolution" in text
    assert "modules.1.weight" in text
    assert "gradWeight" not in text
    assert "gradWeight" in cli("inspect", LENET, "--all").out


def test_weights_keeps_parameters_and_running_statistics(cli):
    succeeded(cli("convert", MODELS / "batchnorm.t7", "-o", "out.npz", "--weights"))
    fields = {name.rpartition(".")[2] for name in np.load("out.npz")}
    assert fields == {"weight", "bias", "running_mean", "running_var"}
