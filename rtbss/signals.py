"""The ways in which a user stops a program: Ctrl-C, `kill`, and closing the terminal."""

import math
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

TIDYING_SECONDS = 2.0  # a second signal within this time does not cut the tidying short


class _Stopped(SystemExit):
    def __init__(self, number: int) -> None:
        super().__init__(128 + number)  # should it come too late to be caught, it is a quiet exit
        self.number = number


def stop_signals() -> set[signal.Signals]:
    """Under `nohup`, a closed terminal is no reason to stop."""
    hangs_up = hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
    return {signal.SIGINT, signal.SIGTERM} | ({signal.SIGHUP} if hangs_up else set())


@contextmanager
def on_stop(handler: Callable[[int], object]) -> Iterator[None]:
    """Call `handler` with the signal's number."""
    previous = {number: signal.signal(number, lambda number, _: handler(number)) for number in stop_signals()}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


@contextmanager
def tidy_on_stop() -> Iterator[None]:
    """Unwind, so that unfinished files are removed; then die of the signal, so that a shell's loop ends too."""
    raised = -math.inf

    def unwind(number: int) -> None:
        nonlocal raised
        if time.monotonic() > raised + TIDYING_SECONDS:
            raised = time.monotonic()
            raise _Stopped(number)

    with on_stop(unwind):
        try:
            yield
        except _Stopped as stop:
            with suppress(OSError):
                sys.stdout.flush()
            signal.signal(stop.number, signal.SIG_DFL)
            signal.raise_signal(stop.number)
