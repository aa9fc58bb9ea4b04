"""Shapes of data that users have and that no code was written for, each beside the script for it."""

import json
import os
import pickle
import sys

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.io

from tests.benchmark.cases import Case
from tests.benchmark.matlab import save_as_matlab
from tests.benchmark.peers import python

SCALE = float(os.environ.get("BENCHMARK_SCALE", 1))  # to see how time grows with the input
random = np.random.default_rng(0)


def _some(count):
    return range(int(count * SCALE))


def _words(count):
    return [f"w{number}" for number in random.integers(0, 5000, count)]


def _events(path):
    """A cell array of structs that differ in their fields."""
    kinds = (("time", "key"), ("time", "x", "y"), ("time", "note", "x"))
    events = [
        {field: [_words(1)[0] if field in ("key", "note") else random.random()] for field in kinds[kind]}
        for kind in random.integers(0, 3, len(_some(100_000)))
    ]
    save_as_matlab(path, events)


def _workspace(path):
    variables = {f"v{number}": random.random((1, 1 + number % 50)) for number in _some(20_000)}
    scipy.io.savemat(path, variables, do_compression=True)


def _names(path):
    scipy.io.savemat(path, {"s": np.array([f"images/{number:030}.jpg" for number in _some(500_000)])})


def _faces(path):
    faces = [random.integers(0, 256, (random.integers(60, 90), 64)).astype(float) for _ in _some(3000)]
    save_as_matlab(path, {"name": _words(len(faces)), "image": faces})


def _sentences():
    sizes = random.integers(1, 30, len(_some(100_000)))
    return [
        {"id": number, "words": _words(size), "tags": random.integers(0, 9, size).tolist()}
        for number, size in enumerate(sizes)
    ]


def _pickled(make):
    def write(path):
        with open(path, "wb") as file:
            pickle.dump(make(), file)

    return write


def _by_id(path):
    videos = {
        f"v_{number:08}": {"duration": random.random(), "subset": "train", "labels": _words(number % 4)}
        for number in _some(100_000)
    }
    with open(path, "w") as file:
        json.dump(videos, file)


def _log(path):
    with open(path, "w") as file:
        for number in _some(200_000):
            details = (
                {"loss": random.random()} if number % 3 else {"accuracy": random.random(), "set": "test"}
            )
            print(json.dumps({"step": number, "details": details}), file=file)


def _sweeps(path):
    with h5py.File(path, "w") as file:
        for number in _some(5000):
            file[f"sweep{number}/voltage"] = random.random(200 + number % 100)
            file[f"sweep{number}/voltage"].attrs["rate"] = 20_000


def _orders(path):
    sizes = random.integers(0, 6, len(_some(500_000)))
    lines = pa.StructArray.from_arrays([_words(sizes.sum()), random.random(sizes.sum())], ["item", "price"])
    lists = pa.ListArray.from_arrays(np.append(0, sizes.cumsum()).astype("i4"), lines)
    pq.write_table(pa.table({"id": np.arange(len(sizes)), "lines": lists}), path)


INPUTS = {
    "events.v7.mat": _events,
    "workspace.v7.mat": _workspace,
    "names.v5.mat": _names,
    "faces.v7.mat": _faces,
    "sentences.pkl": _pickled(_sentences),
    "embeddings.pkl": _pickled(lambda: {f"w{number}": random.random(64, "f4") for number in _some(50_000)}),
    "videos.json": _by_id,
    "log.jsonl": _log,
    "sweeps.h5": _sweeps,
    "orders.parquet": _orders,
}
_LOADMAT = "import scipy.io; x = {k: v for k, v in scipy.io.loadmat(src%s).items() if k[0] != '_'}"
_UNPICKLE = "import pickle; x = pickle.load(open(src, 'rb'))"
_SAVEMAT = "import scipy.io; scipy.io.savemat(dst, x)"
_TO_PARQUET = "import pyarrow as pa, pyarrow.parquet as pq; pq.write_table(pa.Table.from_pylist(x), dst)"
_TO_JSON = "import json; open(dst, 'w').write(json.dumps(x))"
# The script's reading, the output's suffix, and the script's writing.
_JOBS = {
    "events.v7.mat": (_LOADMAT % ", simplify_cells=True", ".json", _TO_JSON),
    "workspace.v7.mat": (_LOADMAT % "", ".npz", "np.savez(dst, **x)"),
    "names.v5.mat": (_LOADMAT % "", ".json", f"x['s'] = x['s'].tolist(); {_TO_JSON}"),
    "faces.v7.mat": (_LOADMAT % "", ".mat", _SAVEMAT),
    "sentences.pkl": (_UNPICKLE, ".parquet", _TO_PARQUET),
    "embeddings.pkl": (_UNPICKLE, ".npz", "np.savez(dst, **x)"),
    "videos.json": ("import json; x = json.load(open(src))", ".mat", _SAVEMAT),
    "log.jsonl": ("import json; x = list(map(json.loads, open(src)))", ".parquet", _TO_PARQUET),
    "sweeps.h5": (
        "import h5py; x = {k: {'voltage': g['voltage'][()], 'voltage_rate': g['voltage'].attrs['rate']}"
        " for k, g in h5py.File(src).items()}",
        ".mat",
        _SAVEMAT,
    ),
    "orders.parquet": ("import polars; x = polars.read_parquet(src)", ".jsonl", "x.write_ndjson(dst)"),
}


def cases():
    load = f"{sys.executable} -c \"import tensorconv; tensorconv.load('SRC')\""
    for source, (read, suffix, write) in _JOBS.items():
        reading = {"script": python(read)}
        # The scripts lose kinds and shapes, so that their outputs cannot be compared with ours.
        both = {
            "script": lambda src, dst, code=f"{read}\n{write}", suffix=suffix: python(code)(
                src, f"peer{suffix}"
            )
        }
        yield Case("shapes: convert", source, "tensorconv convert SRC -o DST -q", suffix, both)
        yield Case("shapes: inspect", source, "tensorconv inspect SRC", "", reading)
        yield Case("shapes: load", source, load, "", reading)
    rows = "import json; x = [{'key': key, **fields} for key, fields in json.load(open(src)).items()]"
    peers = {"script": python(f"{rows}\n{_TO_PARQUET}")}
    yield Case("shapes: table", "videos.json", "tensorconv convert SRC --table -o DST", ".parquet", peers)
