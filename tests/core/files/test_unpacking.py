"""Reading a stream while it is being unpacked."""

import random
import threading
import zlib

import pytest

from tensorconv import FormatError
from tensorconv.core.files import scratch
from tensorconv.core.files.compression import inflate
from tensorconv.core.files.unpacking import UnpackedSource, queuing_streams
from tensorconv.core.running.parallel import parallel_map, using_threads
from tensorconv.core.running.scope import job_scope

DATA = random.Random(0).randbytes(6 * 2**20)
PACKED = zlib.compress(DATA, 0)


@pytest.fixture(autouse=True, params=[1, 2], ids=["one thread", "threads"])
def small_front(request, monkeypatch):
    monkeypatch.setattr(scratch, "IN_MEMORY_BYTES", 2**21 + 7)
    monkeypatch.setattr(scratch._memory, "amount", len(DATA))
    with using_threads(request.param):
        yield


def source_of(packed=PACKED, size=None):
    return UnpackedSource(lambda: inflate([packed], "a"), size or len(DATA), "a", "the stream")


def test_threads_read_anywhere():
    offsets = [5, 2**21, 2**22, 0, len(DATA) - 1000]
    with job_scope():
        source = source_of()
        read = list(parallel_map(lambda offset: source.read(offset, 1000), offsets))
        assert read == [DATA[offset : offset + 1000] for offset in offsets]
        assert source.stream().read() == DATA


def test_a_read_waits_only_for_its_own_bytes():
    was_read = threading.Event()

    def unpack():
        yield DATA[: 2**20]
        assert was_read.wait(30)
        yield DATA[2**20 :]

    with job_scope():
        source = UnpackedSource(unpack, len(DATA), "a", "the stream")
        source.opened().expect(len(DATA))
        assert source.read(0, 100) == DATA[:100]
        was_read.set()


def test_the_front_needs_no_scratch_file(monkeypatch):
    monkeypatch.delattr(scratch, "scratch_file")
    with job_scope():
        assert source_of().read(10, 1000) == DATA[10:1010]


def test_it_can_be_read_on_after_a_check():
    with job_scope():
        source = source_of()
        source.read(0, 10)
        source.check()
        assert source.read(0, len(DATA)) == DATA


@pytest.mark.parametrize(
    ("packed", "size", "cause"),
    [
        (PACKED[:-4] + bytes(4), None, "checksum"),
        (PACKED, len(DATA) - 1, "longer"),
        (PACKED, 2**30, "shorter"),
    ],
    ids=["checksum", "longer", "shorter"],
)
def test_damage_behind_a_slice_fails_the_job_but_damage_in_an_unread_stream_does_not(packed, size, cause):
    with pytest.raises(FormatError, match=cause), job_scope():
        source_of(packed, size).read(0, 10)
    with job_scope():
        source_of(packed, size).opened().expect(len(DATA))


def test_the_next_stream_starts_while_one_is_read():
    started = [threading.Event() for _ in range(3)]

    def source_that_signals(event):
        return UnpackedSource(lambda: event.set() or [DATA], len(DATA), "a", "the stream")

    with job_scope(), using_threads(2):
        sources = list(map(source_that_signals, started))
        with queuing_streams():
            for source in sources:
                source.expect(len(DATA))
        assert not any(event.is_set() for event in started)
        sources[0].read(0, 1)
        assert started[1].wait(30) and not started[2].is_set()
