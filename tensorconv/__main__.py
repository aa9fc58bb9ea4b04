"""The `tensorconv` program. It sets the process up for one short run, and ends it without teardown."""

import gc
import os
import sys


def main() -> None:
    # NumPy would start BLAS threads, which nothing here uses.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and trees of many items make objects by the million, and next to no cycles.
    gc.set_threshold(1_000_000)

    from tensorconv.cli.main import run

    os._exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
