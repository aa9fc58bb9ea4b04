"""The installed command as a process: pipes, signals, terminals, full disks and make."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import tensorconv
from tensorconv.core.running.interrupts import Interrupted, raising_interrupts
from tensorconv.registry import FORMATS
from tests.support import ENVIRONMENT, SAMPLES, files_here, needs, shell

pty = pytest.importorskip("pty", reason="needs a POSIX shell")

DIGITS = SAMPLES / "digits.lush"


def linked(name, count):
    """Further names for a file."""
    names = [f"{number}{name}" for number in range(count)]
    for other in names:
        os.link(name, other)
    return names


def children(process):
    listed = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    return listed.read_text() if listed.exists() else os.path.exists("out")


def on_terminal(script, **environment):
    """Everything that `script` shows on a terminal."""
    ours, theirs = pty.openpty()
    settings = {key: value for key, value in ENVIRONMENT.items() if key != "NO_COLOR"}
    settings |= {"TERM": "xterm-256color", "COLUMNS": "100", **environment}
    with subprocess.Popen(["bash", "-c", script], env=settings, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 65536):
                shown += chunk
        except OSError:  # Linux's way to say that the other end is closed
            pass
    os.close(ours)
    return shown.decode()


@pytest.mark.slow
@pytest.mark.parametrize("row", [row for row in FORMATS if row.holds], ids=lambda row: row.name + row.version)
def test_every_format_goes_through_a_pipe(row):
    np.save("a.npy", np.arange(6, dtype="u1" if row.name == "png" else "f8").reshape(2, 3))
    version = f"--{row.option[0].replace('_', '-')} {row.version}" if row.option else ""
    done = shell(
        f"cat a.npy | tensorconv convert - --to {row.alias or row.name} {version} -o - | tensorconv diff - a.npy"
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_fifos_process_substitution_and_devices():
    done = shell(
        f"""mkfifo fifo; cat fifo > through.mat &
        tensorconv lush2mat <(gzip < {DIGITS}) -o fifo; wait
        tensorconv diff through.mat {DIGITS}
        tensorconv lush2mat {DIGITS} -o /dev/null; test -c /dev/null; test -p fifo
        echo first > log; tensorconv convert {DIGITS} --slice 0,0,:2 --to text -o /dev/stdout >> log"""
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert Path("log").read_text() == "first\n0\n0\n"


@pytest.mark.parametrize("command", ["convert a.npz --var v0 --to npy -o -", "inspect a.npz"])
def test_a_closed_pipe_ends_quietly(command):
    tensorconv.save("a.npz", {f"v{number}": np.zeros(1 if number else 10**6) for number in range(5000)})
    done = shell(f"tensorconv {command} | head -c 1 > /dev/null")
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, "")


def test_a_terminal_gets_colour_and_text_but_no_binary():
    assert "would go to a terminal" in on_terminal(f"tensorconv lush2mat {DIGITS} -o -")
    assert "0\r\n0\r\n" in on_terminal(f"tensorconv convert {DIGITS} --slice 0,0,:2 --to text -o -")
    coloured = on_terminal(f"tensorconv inspect {DIGITS} --show")
    assert "\x1b[36m" in coloured and "▀" in coloured
    plain = on_terminal(f"tensorconv inspect {DIGITS} --show", NO_COLOR="1")
    assert "\x1b[3" not in plain and "@" in plain


@pytest.mark.slow
def test_progress_shows_on_a_terminal_only():
    slow = f"(sleep 2; cat {DIGITS}) | tensorconv lush2mat - -o a.mat"
    assert "━" in on_terminal(slow)
    assert shell(slow).stderr == ""


def test_names_from_a_file_cannot_steer_a_terminal():
    tensorconv.save("a.t7", {"[bold]\x1b]0;x\a\u202e": np.eye(2)})
    assert r"[bold]\x1b]0;x\x07\u202e" in on_terminal("tensorconv inspect a.t7")


def test_cells_cannot_steer_a_terminal_and_reach_a_pipe_as_they_are():
    Path("a.csv").write_text("n,text\n" + "1,plain\n" * 9 + "2,café\x1b[2J\x9b\n")
    command = "tensorconv convert a.csv --slice=-1: --to csv -o -"
    assert on_terminal(command) == "n,text\r\n2,café\\x1b[2J\\x9b\r\n"
    assert shell(command).stdout == "n,text\n2,café\x1b[2J\x9b\n"


def test_a_missing_temporary_directory_is_named():
    done = shell(f"TMPDIR=nowhere tensorconv convert {DIGITS} -o a.npy.gz")
    assert (done.returncode, files_here()) == (2, []) and "TMPDIR" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_library_that_does_not_fit_the_limit_on_memory():
    done = shell(f"ulimit -v 60000; tensorconv convert {DIGITS} -o a.parquet")
    assert done.returncode == 2 and "not enough memory" in done.stderr


def test_completion_offers_format_names():
    done = shell(
        "_TENSORCONV_COMPLETE=bash_complete COMP_WORDS='tensorconv convert --to n' COMP_CWORD=3 tensorconv"
    )
    assert done.stdout.split() == ["plain,npy", "plain,npz"]
    assert "complete -o" in shell("_TENSORCONV_COMPLETE=bash_source tensorconv").stdout


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGXCPU, signal.SIGKILL])
@pytest.mark.parametrize("arguments", ["a.npy -o out/a.txt", "a.npy b.npy -d out --to text -j 2"])
def test_a_signal_leaves_the_old_output(number, arguments):
    np.save("a.npy", np.random.default_rng(0).random((4000, 1000)))
    os.link("a.npy", "b.npy")
    os.mkdir("out")
    Path("out/a.txt").write_text("old")
    with subprocess.Popen(
        ["tensorconv", "convert", *arguments.split()],
        env=ENVIRONMENT,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # A background job inherits it as ignored.
    ) as process:
        while len(os.listdir("out")) < 2 and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(number)
        assert process.stderr.read() == b""  # which also waits for the workers
    assert Path("out/a.txt").read_text() == "old"
    if number != signal.SIGKILL:
        assert (process.returncode, os.listdir("out")) == (128 + number, ["a.txt"])


def test_a_signal_while_orjson_loads_is_no_crash():
    program = """
import os, signal, sys, time, numpy, tensorconv
sys.addaudithook(lambda event, words: event == "import" and words[0] == "uuid" and os.kill(os.getpid(), signal.SIGINT))
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    tensorconv.save("a.csv", numpy.eye(2))
    time.sleep(30)
except KeyboardInterrupt:
    sys.exit(7)
"""
    assert subprocess.run([sys.executable, "-c", program], env=ENVIRONMENT).returncode == 7


def test_a_signal_that_lands_in_a_finaliser_is_not_lost():
    class Doomed:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(Interrupted), raising_interrupts():
        Doomed()
        time.sleep(30)


@pytest.mark.slow
@pytest.mark.parametrize(
    "output", ["o.mat", "o.mat -z", "o.mat --mat-version 7.3", "o.h5 -z", "o.npz", "o.t7.gz"]
)
@pytest.mark.parametrize("shape", [(1, 400_000), (400, 1000)])
def test_a_write_that_fails_gets_a_plain_message(output, shape):
    np.savez("a.npz", *np.random.default_rng(0).random(shape))
    done = shell(f"ulimit -f 500; tensorconv convert a.npz -o {output}")
    assert (done.returncode, files_here()) == (2, ["a.npz"])
    assert done.stderr.endswith(": File too large\n") and done.stderr.count("\n") == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", [f"lush2mat {DIGITS} -o -", f"inspect {DIGITS}"])
def test_a_full_standard_output(command):
    done = shell(f"tensorconv {command} > /dev/full")
    assert (done.returncode, done.stderr) == (2, "tensorconv: standard output: No space left on device\n")


def test_closed_streams_and_few_descriptors():
    done = shell(
        f"""tensorconv lush2mat {DIGITS} -o a.mat <&- >&- 2>&-
        for n in $(seq 100); do cp a.mat $n.mat; done
        ulimit -n 50; tensorconv convert [0-9]*.mat -o all.npz"""
    )
    assert (done.returncode, done.stderr, len(np.load("all.npz"))) == (0, "", 100)


def test_an_input_is_not_appended_to():
    done = shell(f"cp {DIGITS} a; chmod u+w a; tensorconv convert a --to lush -o - >> a")
    assert (done.returncode, Path("a").read_bytes()) == (2, DIGITS.read_bytes())


@needs("make")
def test_the_sample_makefile_does_nothing_the_second_time():
    shutil.copytree(SAMPLES, "samples", ignore=shutil.ignore_patterns("build"))
    first = shell("make -C samples -j4")
    assert first.returncode == 0, first.stderr
    assert {"samples/build/npy/digits.npy", "samples/build/workspace.labels.lush"} <= set(files_here())
    assert "tensorconv " not in shell("make -C samples --no-print-directory").stdout


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "scipy", "h5py", "rich"}),
        (["convert", "--help"], {"numpy", "scipy", "h5py", "rich"}),
        (
            ["convert", str(DIGITS), "-o", "a.npy"],
            {"scipy", "h5py", "rich", "onnx", "pyarrow", "tensorconv.nn"},
        ),
        (["inspect", str(SAMPLES / "workspace.mat")], {"scipy", "h5py", "rich", "onnx"}),
        (["lush2mat", str(DIGITS), "-o", "a.mat"], {"h5py", "pyarrow", "numpy.f2py.rules", "unittest"}),
    ],
)
def test_nothing_is_imported_before_it_is_needed(arguments, unwanted):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tensorconv", *arguments], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "click" in imported, imported & unwanted) == (0, True, set())


@pytest.mark.parametrize("delay", [0, 0.002, 0.005, 0.02, 0.1])
def test_ctrl_c_in_a_batch_is_quiet(delay):
    """A terminal sends it to the workers too, which may be starting, working or idle."""
    np.save("a.npy", np.random.default_rng(0).random((1000, 1000)))
    with subprocess.Popen(
        ["tensorconv", "convert", "a.npy", *linked("a.npy", 20), "-d", "out", "--to", "text", "-j", "4"],
        env=ENVIRONMENT,
        stderr=subprocess.PIPE,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not children(process) and process.poll() is None:
            time.sleep(0.001)
        time.sleep(delay)
        os.killpg(process.pid, signal.SIGINT)
        assert process.stderr.read() == b""
    assert process.returncode == 130 and not list(Path().glob("out/.*"))


def test_a_killed_worker_fails_one_file_and_leaves_nothing():
    np.save("a.npy", np.random.default_rng(0).random((2000, 1000)))
    command = ["tensorconv", "convert", "a.npy", *linked("a.npy", 2), "-d", "out", "--to", "text", "-j", "2"]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as process:
        while not (unfinished := list(Path().glob("out/.*"))) and process.poll() is None:
            time.sleep(0.001)
        os.kill(int(unfinished[0].name.split("-")[1]), signal.SIGKILL)
        error, summary = process.stderr.read().splitlines()
    assert ".npy: its worker was killed" in error and summary.endswith("2 converted, 0 up to date, 1 failed")
    assert (process.returncode, len(os.listdir("out"))) == (2, 2)


@pytest.mark.parametrize("output", ["-o o.npy.gz", "-o o.mat -z", "--to npy -o -", "--to hdf5 -o -"])
def test_a_full_temporary_directory_is_named_and_the_output_is_not(output):
    np.save("a.npy", np.zeros((1000, 1000)))
    done = shell(f"ulimit -f 2000; tensorconv convert a.npy {output} | cat > /dev/null")
    assert (
        done.stderr == "tensorconv: the temporary directory (set TMPDIR to choose another): File too large\n"
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.npy", "a.npy.gz", "a.npz", "a.mat"])
def test_a_merge_of_more_large_inputs_than_descriptors(name):
    """Together they are also more than is kept in memory."""
    tensorconv.save(name, np.zeros(2**18), compress=name != "a.npy")
    done = shell(f"ulimit -n 48; tensorconv convert {' '.join(linked(name, 100))} -z -o all.npz")
    assert (done.returncode, done.stderr, len(np.load("all.npz"))) == (0, "", 100)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["mat", "h5"])
def test_a_tree_just_within_the_limit_on_depth_converts(suffix):
    """In a process of its own, since Python's limit on calls stays as high as any earlier test has needed it."""
    Path("a.json").write_text("[" * 145 + '1,"a"' + ",1]" * 145)
    done = shell(f"tensorconv convert a.json --verify -o b.{suffix}")
    assert done.returncode == 0, done.stderr
