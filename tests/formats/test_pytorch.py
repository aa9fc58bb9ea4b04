"""Checkpoints against PyTorch itself. Files that it wrote earlier are read in test_other_programs_files."""

import collections
import io
import pickle
import struct
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tensorconv
from tensorconv.core.elements import ALL_TYPES, NARROW_FLOATS
from tests.support import assert_same, bytes_read, files_here

torch = pytest.importorskip("torch")
safetensors_torch = pytest.importorskip("safetensors.torch")
nn = torch.nn
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

SAVERS = {
    "zip": torch.save,
    "zip of protocol 5": lambda value, path: torch.save(value, path, pickle_protocol=5),
    "older": lambda value, path: torch.save(value, path, _use_new_zipfile_serialization=False),
    "pickle": lambda value, path: Path(path).write_bytes(pickle.dumps(value)),
}
EVERY_LAYOUT = pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)


class Net(nn.Module):
    def __init__(self, activation=nn.ReLU, stride=1):
        super().__init__()
        torch.manual_seed(0)
        self.embed, self.head = nn.Embedding(5, 4), nn.Linear(4, 5, bias=False)
        self.head.weight = self.embed.weight
        self.features = nn.Sequential(nn.Conv2d(1, 2, 3, stride), nn.BatchNorm2d(2), activation())
        self.rnn = nn.LSTM(4, 3)
        self.position = nn.Parameter(torch.randn(2, 4))


def load(path):
    return torch.load(path, weights_only=True, mmap=True)


def assert_equal(got, wanted):
    torch.testing.assert_close(got, wanted, rtol=0, atol=0, equal_nan=True)


def every_pattern(name):
    bits = NARROW_FLOATS[name].bits
    return torch.from_numpy(np.arange(2**bits, dtype=f"u{bits // 8}")).view(getattr(torch, name))


@EVERY_LAYOUT
def test_views_flags_and_subclasses(save):
    whole = torch.arange(60.0).reshape(4, 5, 3)
    marked = torch.ones(2)
    marked.note = "an attribute"
    tensors = {
        "turned": whole.permute(2, 0, 1),
        "part": whole[1:, 2, ::2],
        "repeated": whole[0, 0].expand(4, 3),
        "scalar": whole[1, 1, 1],
        "empty": whole[:0],
        "conjugate": torch.tensor([1 + 2j]).conj(),
        "negative": torch.tensor([1 + 2j]).conj().imag,
        "parameter": nn.Parameter(torch.ones(3)),
        "marked": marked,
    }
    save(tensors, "a")
    loaded = tensorconv.load("a")
    for name, tensor in tensors.items():
        assert_same(loaded[name], tensor.numpy(force=True))


@pytest.mark.parametrize("layout", ["zip", "older"])
def test_every_type_both_ways(layout):
    tensors = {name: torch.arange(6).reshape(2, 3).to(getattr(torch, name)).T for name in ALL_TYPES}
    SAVERS[layout](tensors, "a")
    tensorconv.convert("a", "b.pt", strict=True, verify=True)
    for name, tensor in tensors.items():
        assert_same(tensorconv.load("a", name), tensor.numpy())
        assert_same(load("b.pt")[name].numpy(), tensor.numpy())


@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_narrow_floats_widen_exactly_and_keep_their_type(name):
    tensor = every_pattern(name)
    torch.save({"w": tensor}, "a.pt")
    widened, wanted = tensorconv.load("a.pt")["w"], tensor.float().numpy()
    assert_same(np.isnan(widened), np.isnan(wanted))
    assert_same(widened[~np.isnan(wanted)], wanted[~np.isnan(wanted)])
    tensorconv.convert("a.pt", "b.safetensors", strict=True, verify=True)
    tensorconv.convert("b.safetensors", "c.pt", strict=True, verify=True)
    for copy in (safetensors_torch.load_file("b.safetensors")["w"], load("c.pt")["w"]):
        assert copy.dtype == tensor.dtype
        assert torch.equal(copy.view(torch.uint8), tensor.view(torch.uint8))


@EVERY_LAYOUT
def test_a_whole_module_gives_its_state_dict(save):
    save(Net(), "net")
    tensorconv.convert("net", "net.safetensors")
    assert_equal(safetensors_torch.load_file("net.safetensors"), dict(Net().state_dict()))
    tensorconv.convert("net", "weights.pt", weights=True)
    assert_equal(load("weights.pt"), dict(Net().state_dict()))


def test_arrays_outside_the_state_dict_are_attributes():
    net = nn.Linear(1, 1)
    net.register_buffer("cache", torch.ones(2), persistent=False)
    net.mask = torch.zeros(3)
    torch.save({"net": net}, "a.pt")
    tensorconv.convert("a.pt", "a.npz")
    assert set(np.load("a.npz")) == {"net.weight", "net.bias", "net@cache", "net@mask"}


@pytest.mark.parametrize(("change", "words"), [({"activation": nn.Tanh}, "class"), ({"stride": 2}, "stride")])
def test_diff_sees_the_classes_and_settings_of_modules(change, words, cli):
    torch.save(Net(), "a.pt")
    SAVERS["older"](Net(), "same.pt")
    torch.save(Net(**change), "b.pt")
    assert cli("diff", "a.pt", "same.pt").status == 0
    done = cli("diff", "a.pt", "b.pt")
    assert done.status == 1 and words in done.out


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_what_was_shared_stays_shared(dtype):
    whole = torch.arange(12).reshape(3, 4).to(dtype)
    torch.save({"a": whole, "same": whole, "tied": whole.detach(), "row": whole[1], "own": whole + 0}, "a.pt")
    tensorconv.convert("a.pt", "b.pt", strict=True, verify=True)
    copy = load("b.pt")
    assert copy["a"] is copy["same"]
    copy["a"][1, 0] = 99
    assert (copy["tied"][1, 0], copy["row"][0], copy["own"][1, 0]) == (99, 99, 4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_untying_weights_is_reported(dtype, cli):
    torch.save(Net().to(dtype).state_dict(), "a.pt")
    assert "gets a copy: 'head.weight' (--tied-once" in cli("convert", "a.pt", "-o", "a.safetensors").err
    assert cli("convert", "a.pt", "-o", "a.safetensors", "--tied-once", "--strict") == (0, "", "")
    assert Net().state_dict().keys() - safetensors_torch.load_file("a.safetensors").keys() == {"head.weight"}
    safetensors_torch.load_model(Net().to(dtype), "a.safetensors")


def test_a_long_list_of_numbers_is_one_array_in_a_flat_format(cli):
    torch.save({"losses": [0.5] * 1000}, "a.pt")
    tensorconv.convert("a.pt", "a.npz", strict=True, verify=True)
    assert_same(np.load("a.npz")["losses"], np.full(1000, 0.5))
    assert cli("diff", "a.pt", "a.npz").status == 0


def test_a_small_view_is_written_without_the_rest_of_its_storage():
    torch.save({"row": torch.zeros(1000, 100)[5]}, "a.pt")
    tensorconv.convert("a.pt", "b.pt")
    assert load("b.pt")["row"].untyped_storage().nbytes() == 400


def test_training_resumes_from_a_copy():
    def model_and_optimizer():
        model = nn.Sequential(*(nn.Linear(1, 1) for _ in range(60)))
        return model, torch.optim.Adam(model.parameters())

    model, optimizer = model_and_optimizer()
    model(torch.ones(1)).backward()
    optimizer.step()
    torch.save({"epoch": 3, "model": model.state_dict(), "optimizer": optimizer.state_dict()}, "a.pt")
    tensorconv.convert("a.pt", "b.pt", strict=True, verify=True)
    copy, (resumed, resumed_optimizer) = load("b.pt"), model_and_optimizer()
    resumed.load_state_dict(copy["model"])
    resumed_optimizer.load_state_dict(copy["optimizer"])
    assert repr(copy["epoch"]) == "3"
    (group,), (wanted,) = copy["optimizer"]["param_groups"], optimizer.state_dict()["param_groups"]
    assert group == wanted | {"betas": list(wanted["betas"])}
    assert_equal(resumed_optimizer.state_dict()["state"], optimizer.state_dict()["state"])


def test_storages_are_aligned_and_checked():
    tensorconv.save("a.pt", {"odd": np.ones(3, "u1"), "é": np.eye(2), "large": np.ones(300_000)})
    assert zipfile.ZipFile("a.pt").testzip() is None
    assert [tensor.data_ptr() % 64 for tensor in load("a.pt").values()] == [0, 0, 0]


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "bsr", "bsc"])
def test_sparse_matrices(layout):
    dense = torch.tensor(
        [[0, 2.5, 0, 0], [3, 0, 0, 0], [0, 0, 0, 4], [0, 0, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0]]
    )
    blocksize = (3, 2) if layout.startswith("b") else None
    torch.save(dense.to_sparse(layout=getattr(torch, f"sparse_{layout}"), blocksize=blocksize), "a.pt")
    assert_same(tensorconv.load("a.pt").toarray(), dense.numpy())
    tensorconv.convert("a.pt", "b.pt", strict=True, verify=True)
    with torch.sparse.check_sparse_tensor_invariants():
        assert_equal(load("b.pt").to_dense(), dense)


def test_what_is_no_plain_array_is_a_record_of_its_parts():
    cube = torch.sparse_coo_tensor([[0], [1], [2]], [5.0], (1, 2, 3))
    quantized = torch.quantize_per_tensor(torch.tensor([1.0, -1.0]), 0.5, 10, torch.quint8)
    torch.save({"cube": cube, "quantized": quantized}, "a.pt")
    wanted = {
        "cube": {"coords": [[0], [1], [2]], "data": [5], "shape": [1, 2, 3]},
        "quantized": {"int_repr": [12, 8], "scale": 0.5, "zero_point": 10},
    }
    np.testing.assert_equal(tensorconv.load("a.pt"), wanted)


@pytest.mark.parametrize("layout", ["zip", "older"])
def test_only_what_is_asked_for_is_read(layout):
    SAVERS[layout]({"large": torch.ones(10**6), "small": torch.ones(2)}, "a.pt")
    tensorconv.load("a.pt", "small")
    before = bytes_read()
    assert tensorconv.load("a.pt", "small").tolist() == [1, 1]
    assert bytes_read() - before < 200_000


def test_a_damaged_storage_blocks_only_its_tensors(cli):
    torch.save({"bad": torch.full((9,), 7, dtype=torch.uint8), "good": torch.ones(2)}, "a.pt")
    Path("a.pt").write_bytes(Path("a.pt").read_bytes().replace(b"\7" * 9, b"\6" * 9))
    assert "checksum" in cli("convert", "a.pt", "-o", "a.npz").err
    assert files_here() == ["a.pt"]
    assert tensorconv.load("a.pt", "good").tolist() == [1, 1]


def test_an_archive_without_checksums():
    torch.serialization.set_crc32_options(False)
    try:
        torch.save(torch.ones(2), "a.pt")
    finally:
        torch.serialization.set_crc32_options(True)
    assert tensorconv.load("a.pt").tolist() == [1, 1]


def test_a_big_endian_archive_that_was_packed_again():
    torch.save(torch.tensor([1, 256], dtype=torch.int16), "a.pt")
    with zipfile.ZipFile("a.pt") as old, zipfile.ZipFile("b.pt", "w", zipfile.ZIP_DEFLATED) as new:
        for name in sorted(old.namelist(), reverse=True):
            new.writestr(name, b"big" if name.endswith("byteorder") else old.read(name))
    assert tensorconv.load("b.pt").tolist() == torch.load("b.pt").tolist() == [256, 1]


def test_torchscript_is_named(cli):
    torch.jit.script(nn.Linear(2, 2)).save("a.pt")
    assert "a TorchScript archive" in cli("inspect", "a.pt").err


def write_tar(path):
    """A matrix, and a vector on a part of its storage. PyTorch still reads this layout, but cannot write it."""

    def dumps(*values):
        return b"".join(pickle.dumps(value, 2) for value in values)

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return str(value) if isinstance(value, int) else None

    pickled = io.BytesIO()
    Pickler(pickled, 2).dump(collections.OrderedDict(matrix=30, vector=40))
    members = {
        "sys_info": dumps({"protocol_version": 1000, "little_endian": True}),
        "pickle": pickled.getvalue(),
        "tensors": dumps(2, (30, 10, torch.FloatTensor.__name__)) + struct.pack("<i4x5q", 2, 3, 2, 1, 3, 0)
        + dumps((40, 20, torch.FloatTensor.__name__)) + struct.pack("<i4x3q", 1, 2, 2, 1),
        "storages": dumps(1, (10, "cpu", torch.FloatStorage)) + struct.pack("<q6f", 6, *range(6))
        + dumps([(20, 10, 2, 4)]),
    }  # fmt: skip
    with tarfile.open(path, "w", format=tarfile.PAX_FORMAT) as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size, info.mtime = len(data), 0.5  # The fraction brings a PAX header, as in real files.
            archive.addfile(info, io.BytesIO(data))


def test_the_tar_layout():
    write_tar("a.pth")
    wanted = {name: tensor.numpy() for name, tensor in torch.load("a.pth", weights_only=False).items()}
    assert wanted["vector"].tolist() == [3, 5]
    np.testing.assert_equal(dict(tensorconv.load("a.pth")), wanted)


class Versioned(torch.nn.Linear):
    """It refuses a state_dict without versions, as MNASNet does."""

    _version = 2

    def _load_from_state_dict(self, state, prefix, notes, *rest):
        assert notes["version"] == 2
        super()._load_from_state_dict(state, prefix, notes, *rest)


@pytest.mark.parametrize("way", ["b.pt", "b.h5"])
@pytest.mark.parametrize("options", [{}, {"weights": True}, {"var": "*"}], ids=str)
def test_a_state_dict_keeps_the_versions_that_loading_needs(way, options):
    model = torch.nn.Sequential(Versioned(2, 3))
    torch.save(model.state_dict(), "a.pt")
    tensorconv.convert("a.pt", way, strict=True, verify=True, **options)
    tensorconv.convert(way, "c.pt", strict=True)
    assert not any(model.load_state_dict(torch.load("c.pt", weights_only=True)))


def test_only_versions_that_matter_are_a_loss(cli):
    norms = torch.nn.Sequential(
        torch.nn.BatchNorm1d(2),
        torch.nn.BatchNorm2d(2, track_running_stats=False),
        torch.nn.InstanceNorm2d(2, affine=True),
        torch.nn.InstanceNorm2d(2),
        torch.nn.utils.spectral_norm(torch.nn.Linear(2, 3)),
    )
    torch.save(norms.state_dict(), "norms.pt")
    assert cli("convert", "norms.pt", "-o", "a.pt") == (0, "", "")
    assert not any(norms.load_state_dict(torch.load("a.pt", weights_only=True)))
    assert cli("convert", "norms.pt", "-o", "a.safetensors") == (0, "", "")
    torch.save(torch.nn.Sequential(Versioned(2, 3)).state_dict(), "a.pt")
    assert "state_dict with versions" in cli("convert", "a.pt", "-o", "a.safetensors").err


def test_the_weights_of_a_checkpoint_that_is_a_tuple():
    model = nn.Sequential(nn.Linear(1, 1))
    torch.save((3, model.state_dict(), torch.optim.Adam(model.parameters()).state_dict()), "a.pt")
    tensorconv.convert("a.pt", "b.pt", weights=True)
    assert list(load("b.pt")) == list(model.state_dict())


def test_keys_that_are_no_text_stay_what_they_are():
    torch.save(scores := {0.5: 1, None: 2, True: 3, 7: 4, "0.75": 5, "None ": 6}, "in.pt")
    tensorconv.convert("in.pt", "out.pt")
    assert list(map(repr, torch.load("out.pt"))) == list(map(repr, scores))


def test_keys_that_only_python_takes_for_one_stay_apart():
    number, truth = struct.Struct("<id").pack, struct.pack("<ii", 5, 1)
    Path("in.t7").write_bytes(
        struct.pack("<3i", 3, 1, 2) + number(1, 1) + number(1, 10) + truth + number(1, 20)
    )
    tensorconv.convert("in.t7", "out.pt")
    assert torch.load("out.pt") == {1: 10, "true": 20}
