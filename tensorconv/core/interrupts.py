"""Signals as an exception, so that temporary files are removed on the way out."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupted(KeyboardInterrupt):
    """Python's compiler, and some libraries, swallow every other kind of exception."""

    def __init__(self, number: int) -> None:
        self.exit_status = 128 + number


@contextmanager
def raising_interrupts() -> Iterator[None]:
    def interrupt(number: int, frame: FrameType | None) -> None:
        if not isinstance(sys.exception(), Interrupted):  # A second signal must not cut the cleaning short.
            raise Interrupted(number)

    # A signal that the caller ignores, as nohup does, stays ignored.
    earlier = {
        number: signal.getsignal(number) for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN
    }
    for number in earlier:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
