"""Each layer class, exported and run, against what Torch7 computed."""

from pathlib import Path

import numpy as np
import pytest

from tensorconv.core.errors import LimitError, LossError, TensorconvError
from tensorconv.core.tree import Record, Sequence, stored_nodes, walk
from tensorconv.nn.models import network_of
from tensorconv.nn.torch7.classes import FAMILIES
from tensorconv.ops.export import export
from tensorconv.registry.exporters import EXPORTERS, LUSH, ONNX, T7IOS
from tests.nn.cases import (
    BUILT,
    CASES,
    EXPORTED,
    SQUARE_WINDOW,
    TANH,
    X,
    first_run,
    model_file,
    network_in,
    shapes_of,
)
from tests.nn.models import module, saved
from tests.nn.networks import RUNTIMES, assert_close, assert_ios_computes, exported

OVERWRITTEN = [name for name in CASES if name.startswith("overwritten")]
FITS_IOS, REFUSED_BY_IOS = (
    [name for name, case in CASES.items() if case.get("ios") == verdict] for verdict in ("fits", "refused")
)
STATES = ["fresh", "forward", "cleared"]


each_runtime = pytest.mark.parametrize("exporter", RUNTIMES)


def to_ios(path, shapes=()):
    return export(T7IOS, path, "out.t7ios", input_shapes=shapes)


def assert_computes_the_runs_it_takes(network, name):
    for run in CASES[name]["runs"]:
        if network.takes(*(x.shape for x in run["inputs"])):
            for got, wanted in zip(network(*run["inputs"]), run["outputs"], strict=True):
                assert_close(got, wanted)


@each_runtime
@pytest.mark.parametrize("name", EXPORTED)
def test_it_computes_what_torch_did(name, exporter):
    network = exported(exporter, model_file(name), shapes_of(name))
    assert network.takes(*shapes_of(name))
    assert_computes_the_runs_it_takes(network, name)


@pytest.mark.parametrize("name", EXPORTED)
def test_without_a_shape_it_is_right_or_asks_for_one(name):
    try:
        network = exported("onnx", model_file(name, "forward" if "ios" in CASES[name] else "cleared"))
    except TensorconvError as error:
        assert "--input-shape" in str(error)
    else:
        assert_computes_the_runs_it_takes(network, name)


@each_runtime
@pytest.mark.parametrize(
    ("name", "state"),
    [
        *((name, "trained") for name, case in CASES.items() if "trained" in case["files"]),
        *((name, "cleared") for name in CASES if name.startswith(("char-rnn", "torch-rnn", "LanguageModel"))),
        ("text convolution", "cleared"),
        ("Sequencer of a classifier", "cleared"),
    ],
)
def test_a_sequence_model_needs_no_shape_and_leaves_batch_and_length_open(name, state, exporter):
    network = exported(exporter, model_file(name, state))
    assert len(CASES[name]["runs"]) > 1
    assert all(network.takes(*(x.shape for x in run["inputs"])) for run in CASES[name]["runs"])
    assert_computes_the_runs_it_takes(network, name)


@pytest.mark.parametrize("name", OVERWRITTEN)
def test_a_value_overwritten_through_a_view_is_refused(name):
    with pytest.raises(LossError, match=r"in.place"):
        exported("onnx", model_file(name), shapes_of(name))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("trimmed", r"\(nn.FastLSTM\): its cell holds nn.TrimZero; .* \(nn.TrimZero\): unknown layer"),
        ("one pooling twice", "does not run exactly once"),
        ("batch normalisation in the cell", "its cell holds nn.BatchNormalization"),
        ("a cell alone", "nn.GRU: it keeps a state"),
        ("a cell in a branch", r"\(nn.GRU\): it keeps a state"),
    ],
)
def test_a_layer_that_computes_something_else_is_refused(name, reason):
    with pytest.raises(LossError, match=reason):
        exported("onnx", model_file(f"refused: {name}"), shapes_of(f"refused: {name}"))


@pytest.mark.parametrize(
    "name", ["ios, batch normalisation after an activation", "ios, weight normalisation", "ios, arithmetic"]
)
def test_weights_that_are_worked_out_come_right_in_blocks(name, tiny_blocks, monkeypatch):
    monkeypatch.setattr("tensorconv.nn.rows._BLOCK_ELEMENTS", 8)
    to_ios(model_file(name), shapes_of(name))
    assert_ios_is_right(name)


def assert_ios_is_right(name):
    (x,), (wanted,) = first_run(name)
    assert_ios_computes("out.t7ios", x, wanted, batched=x.ndim in (2, 4) or "without planes" in name)


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("name", FITS_IOS)
def test_ios_computes_what_torch_did(name, state):
    to_ios(model_file(name, state), shapes_of(name))
    assert_ios_is_right(name)


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("name", FITS_IOS)
def test_ios_without_a_shape_is_right_or_asks_for_one(name, state):
    try:
        to_ios(model_file(name, state))
    except TensorconvError as error:
        assert state != "forward"
        assert "--input-shape" in str(error)
    else:
        assert_ios_is_right(name)


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("name", REFUSED_BY_IOS)
def test_ios_never_writes_another_network(name, state):
    with pytest.raises(
        LossError, match=r"cannot express .*nn\..*'export-ios -o X.mlpackage' takes this model"
    ):
        to_ios(model_file(name, state), shapes_of(name))
    with pytest.raises(TensorconvError):
        to_ios("model.t7")
    assert not Path("out.t7ios").exists()


@pytest.mark.parametrize(
    ("name", "axes"),
    [
        ("LanguageModel lstm 1", ["batch", "length"]),
        ("torch-rnn LSTM", ["batch", "length", 3]),
        ("Sequencer of GRU", ["length", "batch", 3]),
        ("Sequencer of a language model", ["length", "batch"]),
        ("Sequencer of a classifier", ["batch", "length"]),
        ("Sequencer to a table", [5, "batch", 3]),
        ("siamese", ["input1_batch", 2, 4, 5]),
        ("Linear, batch", ["batch", 4]),
        ("Linear", [4]),
        ("SpatialConvolution, batch", ["batch", 2, "height", "width"]),
        ("SpatialConvolution", [2, "height", "width"]),
        ("SpatialAveragePooling ceil 3 3 2 2 1 1", ["batch", 1, "height", "width"]),
        ("SpatialContrastiveNormalization, batch", ["batch", 2, "height", "width"]),
        ("SpatialAdaptiveAveragePooling to one", ["batch", 2, "height", "width"]),
        ("SpatialAdaptiveAveragePooling, batch", ["batch", 1, 5, 7]),
        ("TemporalConvolution, batch", ["batch", "height", 3]),
        ("VolumetricConvolution, batch", ["batch", 2, "depth", "height", "width"]),
        ("DepthConcat", ["batch", 2, 4, 5]),
        ("ios, batch normalisation", ["batch", 2, 4, 5]),
        ("ios, batch of one", [1, 2, 4, 5]),
    ],
)
def test_axes_are_dynamic_where_the_network_allows(name, axes):
    assert exported("onnx", model_file(name), shapes_of(name)).inputs[0].shape == axes


def test_a_batch_that_must_stay_one_is_mentioned():
    (note,) = export(ONNX, model_file("ios, batch of one"), "out.onnx", input_shapes=[(1, 2, 4, 5)])
    assert "batch size is fixed" in note


def test_an_input_size_that_the_caches_leave_open_is_mentioned():
    (note,) = export(ONNX, model_file("ios, strided first layer", "forward"), "out.onnx")
    assert "fixed at 2x4x6" in note


@pytest.mark.parametrize("name", EXPORTED)
def test_inspect_and_lush_take_every_model(name):
    network = network_in(model_file(name))
    shape = network_of("", network.record, shapes_of(name)).summary().output
    assert shape is None or [shape] == [output.shape for output in first_run(name)[1]]
    learnt = [key for key, _ in walk(network.record) if key.rpartition(".")[2] in ("weight", "bias")]
    assert not learnt or any(LUSH.plan(network).files.values())


@each_runtime
@pytest.mark.parametrize("name", BUILT)
def test_classes_of_other_packages(name, exporter, monkeypatch):
    model, reference = BUILT[name]
    monkeypatch.setattr("tensorconv.ops.export._open_model", lambda *_: ("", model))
    assert_close(*exported(exporter, "unsaved.t7", [X.shape])(X), reference(X))
    assert bool(network_of("", model).remarks()) == name.endswith("never moved")


@pytest.mark.parametrize("frames", [2, 5])
def test_cudnn_temporal_convolution_has_time_as_its_height(frames):
    x, weight = X.reshape(2, 12, 5), np.cos(np.arange(3 * frames * 5)).reshape(3, -1)
    window = {"kW": 5, "kH": frames, "dW": 1, "dH": 2, "padH": 1}
    model = module("cudnn.TemporalConvolution", weight=weight, inputFrameSize=5, outputFrameSize=3, **window)
    padded = np.pad(x, ((0, 0), (1, 1), (0, 0)))
    steps = [padded[:, at : at + frames].reshape(2, -1) @ weight.T for at in range(0, 15 - frames, 2)]
    assert_close(*exported("onnx", saved(model), [x.shape])(x), np.stack(steps, axis=1))


def test_early_cudnn_response_normalisation_has_a_capital_k():
    model = module("cudnn.SpatialCrossMapLRN", size=5, alpha=0.5, beta=0.75, K=2)
    wanted = X / (2 + 0.1 * (X**2).sum(1, keepdims=True)) ** 0.75
    assert_close(*exported("onnx", saved(model), [X.shape])(X), wanted)


def test_ios_writes_groups_as_one_convolution():
    model, reference = BUILT["cudnn groups"]
    to_ios(saved(model))
    assert_ios_computes("out.t7ios", X, reference(X), batched=True)


def test_every_class_is_tested():
    models = [model for model, _ in BUILT.values()] + [network_in(model_file(name)).record for name in CASES]
    nodes = (node for model in models for node in stored_nodes(model))
    tested = {node.class_name.rpartition(".")[2] for node in nodes if isinstance(node, Record)}
    assert {name for family in FAMILIES.values() for name in family} <= tested


UNSUPPORTED = {
    "unknown layer": module("Mystery"),
    "it stays random at inference": module("Dropout", p=0.5, stochastic_inference=True),
    "it has its own updateOutput": module("Tanh", updateOutput=True),
    "it starts from a state that was set by hand": module("GRU", userPrevOutput=np.ones(2)),
    "its size is even": module("SpatialCrossMapLRN", size=4, alpha=1, beta=1),
    "its offset is negative": module("Narrow", dimension=1, index=-2, length=1),
    "its field 'weight' is not a real tensor": module("Linear"),
    "its field 'kW' is 0.5": module("SpatialAveragePooling", kH=2, kW=0.5),
    "its padding is more than half its window": module("SpatialMaxPooling", padW=2, **SQUARE_WINDOW),
    "its size is impossible": module("View", size=[-1, -1]),
    "its weight is 5, not 1x1x2x2": module(
        "SpatialConvolution", weight=np.ones(5), nInputPlane=1, nOutputPlane=1, **SQUARE_WINDOW
    ),
}


@pytest.mark.parametrize("exporter", [*RUNTIMES, "t7ios"])
@pytest.mark.parametrize("container", ["Sequential", "ConcatTable", "UnknownContainer"])
def test_one_refusal_names_every_offending_layer(exporter, container):
    path = saved(module("Sequential", TANH, module(container, *UNSUPPORTED.values())))
    with pytest.raises(LossError) as refusal:
        export(EXPORTERS[exporter], path, "out", input_shapes=[(3,)])
    for number, (reason, layer) in enumerate(UNSUPPORTED.items(), 1):
        assert f"modules.2.modules.{number} ({layer.class_name}): {reason}" in str(refusal.value)
    assert "takes this model" not in str(refusal.value)
    assert not Path("out").exists()


def test_a_class_is_named_once_with_all_its_reasons():
    pool = module("SpatialMaxPooling", kW=1, kH=1, dW=3, dH=3, ceil_mode=True)
    with pytest.raises(
        LossError, match=r"export modules.1 and 1 more .nn.SpatialMaxPooling.: its last window[^;]*$"
    ):
        exported("onnx", saved(module("ConcatTable", pool, pool)), [(1, 5, 5)])
    views = [module("View", size=[-1, -1])] * 99 + [module("View")]
    with pytest.raises(
        LossError, match=r"1 and 99 more .nn.View.: its size is impossible, and its field 'size' is nan$"
    ):
        exported("onnx", saved(module("Sequential", *views)))


def test_a_model_of_several_inputs_asks_for_a_shape_for_each():
    with pytest.raises(TensorconvError, match=r"nn\.CAddTable.*each input needs its own --input-shape"):
        exported("onnx", saved(module("CAddTable")), [(3,)])


def test_a_graph_that_has_lost_a_module_is_refused():
    record = network_in(model_file("nngraph, a skip")).record
    shortened = Record(record.fields | {"modules": Sequence.of([TANH])}, record.traits)
    with pytest.raises(LossError, match="a module or a node that is not there"):
        ONNX.plan(network_of("", shortened))


def test_a_network_of_endless_operations_is_refused(monkeypatch):
    monkeypatch.setattr("tensorconv.nn.graph.MAX_NODES", 100)
    with pytest.raises(LimitError, match="more than 100 operations"):
        exported("onnx", saved(module("SplitTable", dimension=1)), [(10**12, 2)])
