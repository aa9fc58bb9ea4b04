"""Signals as an exception, so that temporary files are removed on the way out."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.exit_status = 128 + number


@contextmanager
def raising_interrupts() -> Iterator[None]:
    def interrupt(number: int, frame: FrameType | None) -> None:
        for other in earlier:  # A second signal must not cut the cleaning short.
            signal.signal(other, signal.SIG_IGN)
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
