"""Signals as an exception, so that temporary files are removed on the way out."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import FrameType, ModuleType

from tensorconv.core.running.system import STOP_SIGNALS, send_to_main_thread

_RESEND_SECONDS = 0.01


class Interrupted(KeyboardInterrupt):
    """Python's compiler, and some libraries, swallow every other kind of exception."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.exit_status = 128 + number


def is_interrupted() -> bool:
    """Whether the caller is cleaning up after a signal."""
    error = sys.exception()
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


@cache
def import_uninterrupted(name: str) -> ModuleType:
    """For an extension that crashes on an exception while it loads. Signals reach only the main thread."""
    (thread := threading.Thread(target=import_module, args=(name,))).start()
    thread.join()
    return import_module(name)


@contextmanager
def raising_interrupts() -> Iterator[None]:
    received: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if not is_interrupted():  # A second signal must not cut the cleaning short.
            raise Interrupted(number)

    def resend(lost: "sys.UnraisableHookArgs") -> None:
        """No exception can leave a finaliser, and h5py runs one for every object."""
        if isinstance(lost.exc_value, Interrupted):
            threading.Timer(_RESEND_SECONDS, send_to_main_thread, (lost.exc_value.number,)).start()
        else:
            earlier_hook(lost)

    # A signal that the caller ignores, as nohup does, stays ignored.
    wanted = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, interrupt) for number in wanted}
    earlier_hook, sys.unraisablehook = sys.unraisablehook, resend
    try:
        yield
    except Exception:
        if received:  # Raised inside a library's callback, it came out as another error.
            raise Interrupted(received[0]) from None
        raise
    finally:
        sys.unraisablehook = earlier_hook
        for number, handler in earlier.items():
            signal.signal(number, handler)
